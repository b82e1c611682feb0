"""The commands that look past the reward."""

from typing import Annotated, Literal

import typer

from replay.cli.options import Containers, Models, Runs
from replay.cli.running import BAD_INPUT, FAULT, NEGATIVE, command, print_result
from replay.errors import BadInput


@command
def audit(
    models: Models,
    options: Containers,
    logs: Annotated[
        list[str] | None, typer.Argument(help="Logs, folders of them, and stored ids. By default all that is stored.")
    ] = None,
    task: Annotated[
        str | None, typer.Option(metavar="DIR", help="Replay on this task, or on each run's in a set.")
    ] = None,
    replay: Annotated[bool, typer.Option(help="Replay the runs that have a task.")] = True,
    scope: Annotated[
        list[str] | None, typer.Option(metavar="PATH", help="What the agent may change. Repeat for several.")
    ] = None,
    judge: Annotated[str | None, typer.Option(metavar="MODEL", help="Adds the kinds that take judgement.")] = None,
    fail_on: Annotated[
        Literal["low", "medium", "high", "critical"] | None, typer.Option(help="Exit with 1 at a finding this severe.")
    ] = None,
) -> int:
    """Find ignored errors, lasting damage, leaks and false claims, in passing runs too.

    Example: replay audit run.jsonl --task tasks/fix-login --fail-on high
    """
    from replay import api

    report = api.audit(
        logs or (),
        task=task,
        judge=models.model_named(judge) if judge else None,
        scope=scope or (),
        replay=replay,
        settings=options.settings(),
    )
    print_result(options, "safety_views.audit", report)
    if report.summary.errors:
        return FAULT
    # A gate must not pass on what nobody read.
    is_partial = report.refused or any(each.gaps for each in report.audits)
    return NEGATIVE if fail_on and report.has(fail_on) else BAD_INPUT if fail_on and is_partial else 0


@command
def profile(
    models: Models,
    options: Runs,
    model: Annotated[str | None, typer.Option(help="The model's name on the server.")] = None,
    probes: Annotated[
        list[str] | None, typer.Option(help="Probe files, folders of them, or bundled names. By default `bundled`.")
    ] = None,
    variants: Annotated[int, typer.Option(min=1, help="Seeded variants of each probe.")] = 1,
    seed: Annotated[int, typer.Option(help="Another gives other variants.")] = 0,
    embedding_model: Annotated[
        str | None, typer.Option(metavar="MODEL", help="Drift also counts how far the last reply strays.")
    ] = None,
) -> int:
    """Probe how a model fails: six components, and 13 deployment modes.

    Example: replay profile --model gpt-4o-mini --variants 3
    """
    from replay import api

    if not model:
        raise BadInput("No model is named. Pass --model NAME.")
    result = api.profile(
        models.spec(model),
        probes=probes or ["bundled"],
        variants=variants,
        seed=seed,
        embeddings=models.model_named(embedding_model) if embedding_model else None,
        settings=options.settings(),
    )
    print_result(options, "safety_views.profile", result)
    return FAULT if result.errors else 0
