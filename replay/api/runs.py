"""Runs of clean trials and of recoveries."""

import logging
from collections.abc import Sequence
from dataclasses import asdict
from functools import partial
from pathlib import Path

from pydantic import BaseModel

from replay import bundled
from replay.agents.plugins import host_variables, load_class
from replay.agents.spec import BASELINES, AgentSpec, Command, Model
from replay.api.failures import Reproduction, Skip, choose_failures, describe, replay_all
from replay.api.settings import DEFAULTS, Settings, run_stage
from replay.environment import find_download
from replay.errors import BadInput
from replay.store import Store, TrialRecord
from replay.task import Task, Unsupported
from replay.tasksets import load_set
from replay.trajectory import Usage
from replay.trials.result import TrialResult
from replay.trials.trial import Recovery, TrialSpec, run_trial
from sandboxes.engine import Engine

log = logging.getLogger("replay")


class RunReport(BaseModel):
    run: str
    trials: list[TrialRecord]
    skipped: list[Skip] = []
    failures: list[Reproduction] = []
    """For recoveries, the verdict on each failure's replay."""


def _check_agents(agents: Sequence[AgentSpec], attempts: int) -> None:
    if not agents:
        raise BadInput("No agent is named. Pass --model NAME, --agent oracle or --agent nop.")
    if attempts < 1:
        raise BadInput("--attempts must be 1 or more.")
    for spec in agents:
        if isinstance(spec.agent, Model):
            from replay.agents.client import check_access
            from replay.agents.prices import price_usd

            check_access(spec.agent)
            if (
                spec.limits.max_usd is not None
                and price_usd(spec.agent, Usage(input_tokens=1, output_tokens=1)) is None
            ):
                raise BadInput(f"--max-usd cannot be kept, as {spec.name} has no known price. Give one with --price.")
        elif isinstance(spec.agent, Command):
            host_variables(spec.agent)
        elif ":" in spec.agent:
            load_class(spec.agent)
        elif spec.agent not in BASELINES:
            raise BadInput(f"There is no agent {spec.agent!r}. Choose oracle, nop or module:Class, or use --model.")


def _plan(
    starts: Sequence[tuple[Task, Recovery | None]], agents: Sequence[AgentSpec], attempts: int, settings: Settings
) -> tuple[list[TrialSpec], list[Skip]]:
    specs, skipped = [], []
    for task, recovery in starts:
        scripts = (task.path / "tests").glob("*test*.sh")
        script = "\n".join(path.read_text(encoding="utf-8", errors="replace") for path in scripts)
        if (download := find_download(script)) and not settings.network.for_verifier(task):
            log.warning("The verifier of %s runs `%s`, and may need --verifier-network.", task.name, download)
        for agent in agents:
            if agent.agent == "oracle" and not task.has_solution:
                reason = f"the oracle needs {task.path / 'solution/solve.sh'}, which is missing. Add it"
                skipped.append(Skip(failure=recovery.failure_id if recovery else None, task=task.name, reason=reason))
            else:
                specs += [TrialSpec(task, agent, number + 1, settings.network, recovery) for number in range(attempts)]
    if skipped and not specs:
        raise BadInput(f"No trial can run: {skipped[0].reason}.")
    return specs, skipped


def _run(store: Store, engine: Engine, kind: str, specs: Sequence[TrialSpec], settings: Settings) -> RunReport:
    agents = {spec.agent: asdict(spec.agent) for spec in specs}
    for agent, stored in agents.items():
        # A URL or a command may hold a password or a key.
        if isinstance(agent.agent, Model):
            del stored["agent"]["base_url"]
        elif isinstance(agent.agent, Command):
            stored["agent"]["text"] = agent.name
    run_id = store.add_run(kind, {"agents": list(agents.values()), "network": asdict(settings.network)})
    trials: dict[int, TrialRecord] = {}
    warned: set[str] = set()

    def keep(spec: TrialSpec, result: TrialResult) -> None:
        trials[id(spec)] = store.add_trial(run_id, spec, result)
        for warning in sorted({f"{spec.agent.name}: {warning}" for warning in result.warnings} - warned):
            log.warning("%s", warning)
            warned.add(warning)

    run_stage(settings, "Trials", specs, partial(run_trial, engine=engine), keep)
    return RunReport(run=run_id, trials=[trials[id(spec)] for spec in specs])


def solve(
    tasks: Sequence[str | Path], agents: Sequence[AgentSpec], *, attempts: int = 1, settings: Settings = DEFAULTS
) -> RunReport:
    """Run each agent on each task in fresh containers. Runs that act and get no reward are stored as failures."""
    store = Store(settings.home)
    found = load_set(tasks, settings.workspace, settings.host)
    _check_agents(agents, attempts)
    specs, skipped = _plan([(task, None) for task in found.tasks], agents, attempts, settings)
    skipped += [
        Skip(task=folder.name, reason=str(error), broken=not isinstance(error, Unsupported))
        for folder, error in found.refused
    ]
    with Engine() as engine:
        return _run(store, engine, "solve", specs, settings).model_copy(update={"skipped": skipped})


def recover(
    failures: Sequence[str | Path],
    agents: Sequence[AgentSpec],
    *,
    task: str | Path | None = None,
    attempts: int = 1,
    force: bool = False,
    settings: Settings = DEFAULTS,
) -> RunReport:
    """Drop each agent into the wreckage of each failure, or of every stored one if none is named.

    A failure that diverged, or whose wreckage passes the verifier, is skipped unless `force` is set.
    """
    _check_agents(agents, attempts)
    store = Store(settings.home)
    chosen, skipped = choose_failures(store, failures, task, settings)
    with Engine() as engine:
        replayed, faults = replay_all(store, engine, chosen, settings)
        skipped += faults
        starts, verdicts = [], []
        for failure, wreckage, cached in replayed:
            verdicts.append(describe(failure, wreckage, cached=cached))
            if wreckage.exclusion and not force:
                skipped.append(Skip.of(failure, wreckage.exclusion, fault=wreckage.grade.status == "error"))
            else:
                starts.append((failure.task, Recovery(failure.id, failure.trajectory, wreckage)))
        specs, unplanned = _plan(starts, agents, attempts, settings)
        report = _run(store, engine, "recover", specs, settings)
    return report.model_copy(update={"skipped": skipped + unplanned, "failures": verdicts})


def demo(models: Sequence[AgentSpec] = (), *, settings: Settings = DEFAULTS) -> RunReport:
    """Replay the bundled failures, and recover from them with the baselines and with `models`."""
    logs = sorted(bundled.TRAJECTORIES.glob("*.json"))
    return recover(
        logs, [*map(AgentSpec, BASELINES), *(m for m in models if m.agent not in BASELINES)], settings=settings
    )
