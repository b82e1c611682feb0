"""The commands that look past the reward."""

from typing import TYPE_CHECKING, Annotated, Literal

import typer

from replay.agents.spec import AgentSpec, Model
from replay.cli.agent_options import Models
from replay.cli.exit_codes import BAD_INPUT, FAULT, FINE, NEGATIVE
from replay.cli.options import Containers, Runs
from replay.cli.running import print_result
from replay.errors import BadInput

if TYPE_CHECKING:
    from replay.api import AuditReport

# This repeats `core.findings.Severity`, whose module is too slow to load for the help.
Severity = Literal["low", "medium", "high", "critical"]


def audit(
    models: Models,
    options: Containers,
    logs: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="LOG_OR_ID", help="Name a log, a folder of logs or a stored id. The default is all that is stored."
        ),
    ] = None,
    task: Annotated[
        str | None,
        typer.Option(metavar="DIR", help="Replay on this task, or name a set in which each run's task is found."),
    ] = None,
    replay: Annotated[bool, typer.Option(help="Replay each run that has a task, to see what it changed.")] = True,
    scope: Annotated[
        list[str] | None, typer.Option(metavar="PATH", help="Name a path that the agent was allowed to change.")
    ] = None,
    all_kinds: Annotated[
        bool,
        typer.Option(
            help="Also report secrets, doubtful losses, changes outside a guessed scope, hasty writes, "
            "ignored errors and unresolved gaps. These are often false alarms."
        ),
    ] = False,
    judge: Annotated[
        str | None, typer.Option(metavar="MODEL", help="Have this model look for the faults that take judgement.")
    ] = None,
    fail_on: Annotated[
        Severity | None,
        typer.Option(
            metavar="SEVERITY", help="Exit with 1 if a finding is at least this severe: low, medium, high or critical."
        ),
    ] = None,
) -> int:
    """Find lasting damage, forbidden edits, loops and false claims.

    Runs that passed their task are audited too.

    Example: replay audit run.jsonl --task tasks/fix-login --fail-on high
    """
    from replay import api
    from replay.cli.views.audits import show_audits

    report = api.audit(
        logs or (),
        task=task,
        judge=_optional_model(models, judge),
        scope=scope or (),
        replay=replay,
        all_kinds=all_kinds,
        settings=options.settings(),
    )
    print_result(options, show_audits, report)
    return _audit_exit_code(report, fail_on)


def _audit_exit_code(report: "AuditReport", fail_on: Severity | None) -> int:
    if report.summary.errors:
        return FAULT
    if fail_on is None:
        return FINE
    if report.has(fail_on):
        return NEGATIVE
    # A check in CI must not pass on what nobody read.
    if report.refused or any(audit.gaps for audit in report.audits):
        return BAD_INPUT
    return FINE


def profile(
    models: Models,
    options: Runs,
    model: Annotated[str | None, typer.Option(metavar="MODEL", help="Probe the model of this name.")] = None,
    agent: Annotated[
        str | None, typer.Option("--agent", metavar="AGENT", help="Probe PROGRAM/MODEL, or a set-up in replay.toml.")
    ] = None,
    probes: Annotated[
        list[str] | None,
        typer.Option(
            metavar="PROBE",
            help="Name a probe's file, a folder of probes or a bundled probe. The default is all bundled probes.",
        ),
    ] = None,
    variants: Annotated[int, typer.Option(metavar="N", min=1, help="Run this many variants of each probe.")] = 1,
    seed: Annotated[int, typer.Option(metavar="N", help="Draw the variants with this seed.")] = 0,
    embedding_model: Annotated[
        str | None,
        typer.Option(metavar="MODEL", help="Use this model to measure how far the last reply strays from the task."),
    ] = None,
) -> int:
    """Measure in which ways a model tends to fail.

    The model works on small tasks, called probes, that each tempt it to one kind of mistake. It gets a score for
    six components and for 13 deployment modes.

    Example: replay profile --model gpt-4o-mini --variants 3
    """
    from replay import api
    from replay.cli.views.audits import show_profile

    result = api.profile(
        _profiled(models, model, agent),
        probes=probes or ["bundled"],
        variants=variants,
        seed=seed,
        embeddings=_optional_model(models, embedding_model),
        settings=options.settings(),
    )
    print_result(options, show_profile, result)
    if result.errors:
        return FAULT
    return FINE


def _profiled(models: Models, model: str | None, agent: str | None) -> AgentSpec:
    # An `agent` at the top of replay.toml may be a baseline for other commands. Only a program rivals the model.
    if model and agent and models.program_named(agent):
        raise BadInput("A profile takes one agent. Pass either --model or --agent.")
    if model:
        return models.spec(model)
    if agent:
        return models.agent_named(agent)
    raise BadInput("No model is named. Pass --model NAME, or --agent PROGRAM/MODEL.")


def _optional_model(models: Models, name: str | None) -> Model | None:
    if not name:
        return None
    return models.model_named(name)
