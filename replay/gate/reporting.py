"""From the trials of a gate's run to its report."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from replay.analysis import rates
from replay.core.verifier_output import NOT_RUN
from replay.gate.comparison import GateLimits, Result, judge, mean_if_known
from replay.gate.results import GatedFailure, GateReport
from replay.gate.suite import Baseline, Entry, Setup
from replay.runs.failures import Failure
from replay.runs.running import RunReport
from replay.store import TrialRecord


def _mean_cost(costs: Sequence[float | None]) -> float | None:
    mean = mean_if_known(costs)
    # Rounding keeps the noise of floats out of a file that is committed.
    return None if mean is None else round(mean, 9)


def _result(trials: Sequence[TrialRecord]) -> Result | None:
    counted = [trial for trial in trials if rates.counts(trial)]
    if not counted:
        return None
    return Result(
        recovered=rates.tally(counted).successes,
        trials=len(counted),
        usd=_mean_cost([trial.cost.usd for trial in counted]),
        tokens=_mean_cost([trial.cost.tokens for trial in counted]),
    )


def _first_problem(trials: Sequence[TrialRecord]) -> str | None:
    for trial in trials:
        if trial.status != "scored" and trial.reason:
            what = trial.cause or trial.status
            return f"{what}: {trial.reason}"
    return None


def _failed_tests(trials: Sequence[TrialRecord]) -> list[str]:
    names: set[str] = set()
    for trial in trials:
        if trial.failed:
            names.update(name for name, outcome in trial.tests.items() if outcome in ("failed", "error", NOT_RUN))
    return sorted(names)


def gated_failures(
    entries: Sequence[Entry], failures: Mapping[str, Failure], run: RunReport, baseline: Baseline | None
) -> list[GatedFailure]:
    """Sum up the trials of each entry. `failures` has the entries that could be loaded, by their ids in the suite."""
    trials_by_failure = defaultdict(list)
    for trial in run.trials:
        trials_by_failure[trial.failure].append(trial)
    skip_reasons = {skip.failure: skip.reason for skip in run.skipped}
    old_results = baseline.failures if baseline else {}

    gated = []
    for entry in entries:
        id_in_home = failures[entry.id].id if entry.id in failures else entry.id
        trials = trials_by_failure[id_in_home]
        problem = _first_problem(trials) if trials else skip_reasons.get(id_in_home, run.stopped)
        gated.append(
            GatedFailure(
                failure=entry.id,
                task=entry.task,
                baseline=old_results.get(entry.id),
                result=_result(trials),
                errors=sum(trial.status == "error" for trial in trials),
                tampered=sum(trial.status == "tampered" for trial in trials),
                problem=problem,
                failed_tests=_failed_tests(trials),
                trials=[trial.id for trial in trials],
            )
        )
    return gated


def results_of(failures: Sequence[GatedFailure]) -> dict[str, Result]:
    return {each.failure: each.result for each in failures if each.result}


def make_report(
    suite: Path, failures: list[GatedFailure], run_id: str, setup: Setup, baseline: Baseline | None, limits: GateLimits
) -> GateReport:
    old_results = baseline.failures if baseline else None
    judgement = judge(old_results, results_of(failures), len(failures) * setup.attempts, limits)
    report = GateReport(**dict(judgement), **setup._asdict(), suite=suite, run=run_id, failures=failures)
    if report.verdict == "regressed":
        report.regressed = [each.failure for each in failures if each.dropped]
    return report


def _notes_on_baseline(report: GateReport, baseline: Baseline | None) -> Iterator[str]:
    if not baseline:
        yield "There was no baseline to compare with."
        return
    for name, old, new in (
        ("agent", baseline.agent, report.agent),
        ("context", baseline.context, report.context),
        ("rollback", baseline.rollback, report.rollback),
    ):
        if old != new:
            yield f"The baseline has the {name} {old}, and this run {new}."
    if baseline.agent == report.agent and baseline.agent_digest != report.agent_digest:
        yield f"The set-up {report.agent} has changed since the baseline: its version, model, arguments or files."
    for name in baseline.changed_options(report.model_options):
        old_value, new_value = ((each.model_options or {}).get(name, "at its default") for each in (baseline, report))
        yield f"The baseline has the {name} {old_value}, and this run {new_value}."
    unknown = sum(each.baseline is None for each in report.failures)
    if unknown:
        yield f"Not in the baseline, and so not compared: {unknown} of the failures."


def notes_on(report: GateReport, run: RunReport, baseline: Baseline | None, *, is_update: bool) -> Iterator[str]:
    """Yield what the reader should know besides the verdict. `is_update` says that a new baseline was asked for."""
    yield from _notes_on_baseline(report, baseline)
    if run.stopped:
        yield f"The run stopped early: {run.stopped}."
    if run.resumed:
        yield f"{run.resumed} of the trials are from an earlier command of this run."
    rate_to_hold = report.rate if is_update else report.baseline_rate
    if rate_to_hold == 0:
        yield "The baseline recovers from nothing, so no drop can show. Try other failures, or --rollback auto."
    if is_update and not report.has_enough_trials:
        yield "The baseline was left as it is, because too many trials gave no result."
