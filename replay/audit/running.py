"""Auditing logs and stored runs."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from pydantic import BaseModel

from replay.agents.kinds.command import ran_unseen
from replay.agents.spec import AgentSpec, Model
from replay.core.findings import SEVERITIES, Audit, AuditSummary, Finding, Kind, Severity, summarize
from replay.core.trajectory import Trajectory
from replay.errors import BadInput
from replay.importers import Found, find_logs, read_trajectory
from replay.runs.arguments import listed
from replay.runs.failures import named_task, stored_task
from replay.runs.import_results import Refusal
from replay.runs.planning import check_agents
from replay.runs.settings import DEFAULTS, Settings, run_stage
from replay.store import FailureRecord, Store
from replay.tasks.task import Task
from sandboxes import open_engine

_UNSEEN = (
    "none of this program's commands were seen, so the audit checked nothing. "
    "Run it with --base-url, or audit the program's own log."
)


class PlacedFinding(Finding):
    subject: str


class AuditReport(BaseModel):
    findings: list[PlacedFinding]
    audits: list[Audit]
    summary: AuditSummary
    not_checked: list[Kind]
    """The kinds that were not checked in at least one run."""
    refused: list[Refusal] = []
    switched_off: list[Kind] = []
    """The kinds that no rule looked for, because `all_kinds` was off."""

    def has(self, severity: Severity) -> bool:
        """Whether any finding is at least this severe."""
        return any(SEVERITIES.index(each.severity) >= SEVERITIES.index(severity) for each in self.findings)


# Subjects are told apart by identity, so that they can be the keys of their results.
@dataclass(frozen=True, eq=False)
class _Subject:
    """A run to audit."""

    name: str
    run: Trajectory
    task: Task | None
    stored_as: str | None = None
    """The name of its trajectory in the home, if it is stored there."""


class _Finder:
    """Turns the paths and ids that the user named into subjects."""

    def __init__(self, store: Store, task: str | Path | None, settings: Settings, *, will_replay: bool) -> None:
        self._store = store
        self._named_task = task
        self._settings = settings
        self._will_replay = will_replay
        self.refused: list[Refusal] = []

    def find(self, references: Sequence[str | Path]) -> list[_Subject]:
        """Return the subjects that the references name, or all stored ones."""
        if references:
            subjects = [subject for reference in references for subject in self._named(reference)]
        else:
            subjects = list(self._stored(None))
        if not subjects and self.refused:
            raise BadInput(self.refused[-1].reason)
        if not subjects:
            home = self._store.home
            raise BadInput(f"{home} holds no run with actions. Name a log, or store some with `replay import`.")
        # A clean trial and the failure that it became share one trajectory, which is audited once.
        distinct: dict[object, _Subject] = {}
        for subject in subjects:
            distinct.setdefault(subject.stored_as or subject, subject)
        return list(distinct.values())

    def _named(self, reference: str | Path) -> list[_Subject]:
        refused_before = len(self.refused)
        if Path(reference).exists():
            subjects = self._logs(Path(reference))
        else:
            stored_id = self._store.resolve(str(reference))
            if not stored_id:
                home = self._store.home
                raise BadInput(f"{reference}: neither a file nor an id in {home}. `replay failures` lists ids.")
            subjects = list(self._stored(stored_id))
        if subjects:
            return subjects
        if len(self.refused) > refused_before:
            raise BadInput(self.refused[-1].reason)
        raise BadInput(f"{reference} has no actions to audit. Name another.")

    def _logs(self, path: Path) -> list[_Subject]:
        subjects = []
        for log in find_logs(path, self._settings.tools):
            try:
                subjects.append(self._from_log(log))
            except BadInput as error:
                self.refused.append(Refusal(log.path, str(error)))
        return subjects

    def _from_log(self, log: Found) -> _Subject:
        imported = log.recovery or log.run
        if isinstance(imported, BadInput):
            raise imported
        return _Subject(str(log.path), imported.trajectory, self._task_of(imported.trajectory, None))

    def _stored(self, wanted: str | None) -> Iterator[_Subject]:
        """Yield the failure, the trial or the run's trials that have this id. None stands for all."""
        for name, path, failure in self._stored_trajectories(wanted):
            run = read_trajectory(path)
            if run.actions:
                yield _Subject(name, run, self._task_of(run, failure), stored_as=path.stem)
            elif ran_unseen(run):
                self.refused.append(Refusal(path, f"{name}: {_UNSEEN}"))

    def _stored_trajectories(self, wanted: str | None) -> Iterator[tuple[str, Path, FailureRecord | None]]:
        """Yield each id and trajectory, with a failure on the same task. Only failures store where their task is."""
        failures = self._store.failures()
        for failure in failures:
            if wanted in (None, failure.id):
                yield failure.id, failure.trajectory, failure
        failure_by_digest = {each.task_digest: each for each in failures}
        run_ids = [run.id for run in self._store.runs()]
        digest_by_trial = dict(self._store.trial_columns(["id", "task_digest"], run_ids))
        for trial in self._store.trials():
            if trial.trajectory and wanted in (None, trial.id, trial.run):
                yield trial.id, trial.trajectory, failure_by_digest.get(digest_by_trial[trial.id])

    def _task_of(self, run: Trajectory, failure: FailureRecord | None) -> Task | None:
        if self._named_task:
            return named_task(self._named_task, run.task, self._settings)
        can_replay = self._will_replay and not run.recovers
        if can_replay and failure and failure.task_path:
            return stored_task(failure, self._settings)
        return None


def _report(audits: list[Audit], refused: list[Refusal]) -> AuditReport:
    findings = []
    not_checked = []
    for each in audits:
        findings += [PlacedFinding(**dict(finding), subject=each.subject) for finding in each.findings]
        not_checked += each.not_checked
    return AuditReport(
        findings=findings,
        audits=audits,
        summary=summarize(audits),
        not_checked=list(dict.fromkeys(not_checked)),
        refused=refused,
    )


def audit(
    references: str | Path | Sequence[str | Path] = (),
    *,
    task: str | Path | None = None,
    judge: Model | None = None,
    scope: str | Sequence[str] = (),
    replay: bool = True,
    all_kinds: bool = False,
    settings: Settings = DEFAULTS,
) -> AuditReport:
    """Check logs, folders of them and stored ids, or all that is stored, and store the findings.

    A run that has a task is replayed, unless `replay` is off. Otherwise no Docker is needed.
    `all_kinds` adds the rules that raise many false alarms: some kinds, doubtful losses and a guessed scope.
    """
    # The shell parser is slow to load, and every command imports this module.
    from replay.audit.auditor import Auditor
    from replay.audit.detectors import NOISY_KINDS

    if judge:
        check_agents([AgentSpec(judge)], 1, settings)
    store = Store(settings.home)
    finder = _Finder(store, task, settings, will_replay=replay)
    subjects = finder.find(listed(references))
    done: dict[_Subject, Audit] = {}

    def keep(subject: _Subject, result: Audit) -> None:
        done[subject] = store.add_audit(result, subject.stored_as or subject.run)

    needs_engine = replay and any(each.task and not each.run.recovers for each in subjects)
    with ExitStack() as stack:
        engine = stack.enter_context(open_engine()) if needs_engine else None
        auditor = Auditor(engine, settings.network, judge, tuple(listed(scope)), all_kinds)
        run_stage(settings, "Auditing", subjects, lambda each: auditor.audit(each.name, each.run, each.task), keep)
    report = _report([done[each] for each in subjects], finder.refused)
    if not all_kinds:
        report.switched_off = list(NOISY_KINDS)
    return report
