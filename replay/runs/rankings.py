"""Ranks the agents whose trials a home holds."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import TYPE_CHECKING

from replay.agents.spec import BASELINES
from replay.analysis.standings import RankReport, Unreproduced
from replay.errors import BadInput
from replay.runs.arguments import listed
from replay.runs.settings import DEFAULTS, Settings
from replay.runs.setup_names import ranked_name
from replay.store import RunRecord, Store

if TYPE_CHECKING:
    from replay.analysis.ranking import Row

SOURCE_RUN = "failures"
"""This is the kind of run that an experiment gets its failures from."""


def rank(
    runs: str | Sequence[str] = (),
    *,
    only: str | Sequence[str] = (),
    k: int | None = None,
    force: bool = False,
    without: Collection[str] = (),
    settings: Settings = DEFAULTS,
) -> RankReport:
    """Return clean and recovery rankings from the named runs, or from all, for the agents in `only`, or for all.

    Recoveries that were forced from an excluded failure are left out unless `force` is set. How the failure replays
    now does not matter. The runs whose ids are in `without` are left out too.
    """
    # This loads numpy and scipy, which other commands do not need.
    from replay.analysis.ranking import Row, rankings

    if k is not None and k < 1:
        raise BadInput("--k must be 1 or more.")
    runs, only, without = listed(runs), listed(only), set(listed(without))
    store = Store(settings.home)
    chosen = [run for run in chosen_runs(store, runs) if run.id not in without]
    rows = [Row(*values) for values in store.trial_columns(Row._fields, [run.id for run in chosen])]
    _check_agent_names(only, rows)

    counted = _on_first_tasks(store, rows)
    if not force:
        counted = [row for row in counted if not row.exclusion]
    unreproduced = _unreproduced(store, chosen, rows, counted, whole_home=not runs)
    if only:
        counted = [row for row in counted if row.agent in only]

    found = rankings(counted, k=k, baselines=BASELINES)
    ranked_agents: set[str] = set()
    for ranking in found:
        ranked_agents.update(standing.agent for standing in ranking.standings)
    return RankReport(rankings=found, unreproduced=unreproduced, notes=_notes(chosen, ranked_agents))


def chosen_runs(store: Store, references: Sequence[str]) -> list[RunRecord]:
    """Return the runs with these ids or names, or all that belong in a ranking if none is named."""
    runs = store.runs()
    if not references:
        # An experiment keeps the tasks that its weak model failed, so those trials would understate that model.
        return [run for run in runs if run.kind != SOURCE_RUN]
    ids = {store.require(reference) for reference in references}
    other_ids = ids - {run.id for run in runs}
    if other_ids:
        raise BadInput(f"{min(other_ids)} is no run. Name runs, whose ids begin with r-, or none for all.")
    return [run for run in runs if run.id in ids]


def _check_agent_names(names: Sequence[str], rows: Sequence["Row"]) -> None:
    known = {row.agent for row in rows}
    unknown = set(names) - known
    if unknown:
        choices = ", ".join(sorted(known)) or "none"
        raise BadInput(f"--only {min(unknown)}: no trial is of that agent. These have trials: {choices}.")


def _on_first_tasks(store: Store, rows: list["Row"]) -> list["Row"]:
    """Give each row its task's first digest, so that a task stays one task when a later reading rewords it."""
    reworded = store.reworded_tasks()
    if not reworded:
        return rows
    by_failure = {task.failure_id: task.first_digest for task in reworded}
    by_digest = {task.digest: task.first_digest for task in reworded}

    def first_digest(row: "Row") -> str:
        if row.failure_id in by_failure:
            return by_failure[row.failure_id]
        return by_digest.get(row.task_digest, row.task_digest)

    return [row._replace(task_digest=first_digest(row)) for row in rows]


def _unreproduced(
    store: Store, runs: Sequence[RunRecord], rows: Sequence["Row"], counted: Sequence["Row"], *, whole_home: bool
) -> list[Unreproduced]:
    """Return the failures that were excluded or passed over, and from which no trial counts."""
    found = {}
    for run in runs:
        for skip in run.options.left_out:
            if skip.failure:
                found[skip.failure] = Unreproduced(failure=skip.failure, task=skip.task, reason=skip.reason)

    exclusions_when_forced = {row.failure_id: row.exclusion for row in rows if row.exclusion}
    for failure in store.failures():
        reason = exclusions_when_forced.get(failure.id)
        if reason is None and whole_home:
            reason = failure.exclusion
        if reason:
            found[failure.id] = Unreproduced(failure=failure.id, task=failure.task, reason=reason)

    in_a_rate = {row.failure_id for row in counted if row.kind == "recovery"}
    return [entry for entry in found.values() if entry.failure not in in_a_rate]


def _notes(runs: Sequence[RunRecord], ranked_agents: set[str]) -> list[str]:
    notes = []
    for name, setups in _setups_by_model(runs).items():
        if name in ranked_agents and len(setups) > 1:
            notes.append(
                f"{name} ran with {len(setups)} servers or sets of options, which are pooled. "
                "Name runs to keep them apart."
            )
    for run in runs:
        # A run without options was cut short before it had planned any trial.
        if not run.finished and not run.options.is_empty:
            notes.append(f"Run {run.id} has not finished.")
    return notes


def _setups_by_model(runs: Sequence[RunRecord]) -> dict[str, list[object]]:
    """Return the different setups that each model ran with, under the name that its trials have."""
    setups: dict[str, list[object]] = defaultdict(list)
    for run in runs:
        for agent in run.options.agents:
            name = ranked_name(agent, run.options)
            if name and agent.setup not in setups[name]:
                setups[name].append(agent.setup)
    return setups
