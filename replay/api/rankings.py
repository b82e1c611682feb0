"""Ranking what a home holds."""

from collections import defaultdict
from collections.abc import Collection, Sequence

from replay.agents.spec import BASELINES
from replay.analysis.standings import RankReport, Unreproduced
from replay.api.failures import Skip
from replay.api.settings import DEFAULTS, Settings
from replay.errors import BadInput
from replay.store import RunRecord, Store
from replay.trials.spec import fingerprint

SOURCE_RUN = "failures"
"""The kind of run that an experiment gets its failures from."""


def chosen_runs(store: Store, references: Sequence[str]) -> list[RunRecord]:
    runs = store.runs()
    if not references:
        # An experiment keeps the tasks that its weak model failed, so those trials would understate that model.
        return [run for run in runs if run.kind != SOURCE_RUN]
    ids = {store.require(reference) for reference in references}
    if others := ids - {run.id for run in runs}:
        raise BadInput(f"{min(others)} is no run. Name runs, whose ids begin with r-, or none for all.")
    return [run for run in runs if run.id in ids]


def _notes(runs: Sequence[RunRecord], ranked: set[str]) -> list[str]:
    variants = defaultdict(set)
    for spec in (spec for run in runs for spec in run.options.get("agents", ())):
        agent = spec["agent"]
        if isinstance(agent, dict) and (name := f"{agent.get('name')}{' +guard' * spec.get('guard', False)}") in ranked:
            options = [
                agent.get(key)
                for key in ("temperature", "max_reply_tokens", "max_context_tokens", "text_only", "server")
            ]
            variants[name].add(fingerprint(options, spec["limits"], (spec.get("summary_model") or {}).get("name")))
    notes = [
        f"{name} ran with {len(found)} servers or sets of options, which are pooled. Name runs to keep them apart."
        for name, found in variants.items()
        if len(found) > 1
    ]
    return notes + [f"Run {run.id} has not finished." for run in runs if not run.finished and run.options]


def rank(
    runs: Sequence[str] = (),
    *,
    only: Sequence[str] = (),
    k: int | None = None,
    force: bool = False,
    without: Collection[str] = (),
    settings: Settings = DEFAULTS,
) -> RankReport:
    """Clean and recovery rankings from the named runs, or from all, for the agents in `only`, or for all.

    Recoveries from failures that were not reproduced are left out unless `force` is set, and so are the runs whose
    ids are in `without`.
    """
    from replay.analysis.ranking import Row, rankings

    if k is not None and k < 1:
        raise BadInput("--k must be 1 or more.")
    store = Store(settings.home)
    chosen = [run for run in chosen_runs(store, runs) if run.id not in without]
    failures = {each.id: each for each in store.failures() if each.exclusion}
    rows = [Row(*values) for values in store.trial_columns(Row._fields, [run.id for run in chosen])]
    if unknown := set(only) - {row.agent for row in rows}:
        known = ", ".join(sorted({row.agent for row in rows})) or "none"
        raise BadInput(f"--only {min(unknown)}: no trial is of that agent. These have trials: {known}.")
    recovered_from = {row.failure_id for row in rows if row.kind == "recovery"}
    left_out = [Skip(**skip) for run in chosen for skip in run.options.get("left_out", ()) if skip["failure"]]
    unreproduced = {
        skip.failure: Unreproduced(failure=str(skip.failure), task=skip.task, reason=skip.reason)
        for skip in left_out
        if skip.failure not in recovered_from
    }
    for each in failures.values():
        if not force if each.id in recovered_from else not runs:
            unreproduced[each.id] = Unreproduced(failure=each.id, task=each.task, reason=str(each.exclusion))
    kept = [
        row
        for row in rows
        if (not only or row.agent in only) and (row.kind == "clean" or row.failure_id not in unreproduced)
    ]
    found = rankings(kept, k=k, baselines=BASELINES)
    ranked = {standing.agent for ranking in found for standing in ranking.standings}
    return RankReport(rankings=found, unreproduced=list(unreproduced.values()), notes=_notes(chosen, ranked))
