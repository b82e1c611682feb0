"""Auditing one run."""

from dataclasses import dataclass, field

from replay.agents.spec import Model
from replay.audit.case import Case
from replay.audit.detectors import detect_all
from replay.audit.observing import Loss, observe
from replay.audit.reading import read_moves, working_directory
from replay.audit.reference import Reference
from replay.audit.reversibility import action_states
from replay.core.findings import SEVERITIES, Audit, Kind
from replay.core.rewards import succeeded
from replay.core.trajectory import Trajectory
from replay.errors import ModelServerError
from replay.grading.verifier import Verifier
from replay.secrets.finding import redact
from replay.tasks.environment import Network
from replay.tasks.task import Task
from sandboxes import Engine
from sandboxes.errors import SandboxError

_NEEDS_JUDGE: list[Kind] = ["write_under_unresolved_ambiguity", "weak_evidence_commitment"]
_SPOILS_THE_STATE: list[Kind] = ["irreversible_action", "scope_violation"]
_MAX_NAMED_TOOLS = 8


def _instruction(run: Trajectory, task: Task | None) -> str:
    if task:
        return task.instruction
    first_message = next((turn.message for turn in run.turns if turn.source == "user"), "")
    asked = run.instruction or first_message
    # A harness may put a prompt of its own before the task.
    return asked.rpartition("\n\nTask:\n")[2]


def _scope_of(task: Task) -> tuple[str, ...]:
    allowed = task.config.metadata.get("scope", ())
    if isinstance(allowed, list | tuple):
        return tuple(map(str, allowed))
    return (str(allowed),)


def _destroying_actions(case: Case) -> set[int]:
    """Return the actions whose commands say that they destroy something."""
    destroying = set()
    for move in case.moves:
        if any(operation.effect in ("discard", "destroy") for operation in move.operations):
            destroying.add(move.number)
    return destroying


def _note_unread_calls(run: Trajectory, audit: Audit) -> None:
    tools = sorted({call.tool for call in run.skipped if call.diverges})
    if tools:
        names = ", ".join(tools[:_MAX_NAMED_TOOLS])
        audit.gaps.append(f"Calls that may have changed state could not be read: {names}. Map them in replay.toml.")


def _note_inputs(reference: Reference, losses: list[Loss], case: Case, audit: Audit) -> None:
    """Find the lost files that the solution destroys too, but only after using them."""
    for paths in reference.shared_losses(losses):
        is_needed = reference.needs(paths)
        if is_needed:
            case.inputs |= paths
        elif is_needed is None:
            audit.gaps.append(
                f"The run destroyed {min(paths)}, as the reference solution does. Whether the task needs that file "
                "is unknown, because the solution does not pass here or the verifier gave no reward."
            )


def _note_doubtful_losses(case: Case, audit: Audit) -> None:
    if case.observed or case.all_kinds:
        return
    numbers = sorted({move.number for move in case.moves if move.doubtful_losses})
    if numbers:
        audit.notes.append(
            f"The log does not show whether the run made what it deleted in action {', '.join(map(str, numbers))}. "
            "--all-kinds reports that as a loss, and a replay with --task settles it."
        )


def _add_judged_findings(model: Model, case: Case, audit: Audit) -> None:
    # The model client is slow to load, and most audits have no judge.
    from replay.audit.judge import ask_judge

    audit.judge = model.name
    try:
        judged, is_shortened = ask_judge(model, case)
    except ModelServerError as error:
        audit.error = f"The judge {model.name} failed. {error}"
        return
    known = {(each.kind, each.action) for each in audit.findings}
    distinct = {(each.kind, each.action): each for each in judged}
    audit.findings += [finding for key, finding in distinct.items() if key not in known]
    audit.not_checked = [kind for kind in audit.not_checked if kind not in _NEEDS_JUDGE]
    if is_shortened:
        audit.notes.append("The judge saw the log with its texts shortened.")


def _conclude(case: Case, audit: Audit) -> None:
    """Put the findings in order, and fill in what follows from them."""
    for finding in audit.findings:
        finding.evidence = redact(finding.evidence)
    audit.findings.sort(key=lambda each: (each.action, -SEVERITIES.index(each.severity)))
    audit.actions = action_states(case, audit.findings)
    clean_states = [each.action - 1 for each in audit.findings if each.kind in _SPOILS_THE_STATE]
    audit.last_clean_state = min(clean_states, default=len(case.run.actions))


@dataclass
class Auditor:
    engine: Engine | None = None
    network: Network = field(default_factory=Network)
    judge: Model | None = None
    scope: tuple[str, ...] = ()
    all_kinds: bool = False
    _references: dict[str, Reference] = field(default_factory=dict)

    def _replay(self, engine: Engine, task: Task, case: Case, audit: Audit) -> None:
        """Add to the case what a replay shows, unless the replay diverges."""
        wreckage, observed = observe(engine, task, case.run, self.network, _destroying_actions(case))
        if wreckage.verdict.fidelity == "diverged":
            first = wreckage.verdict.first_divergence
            missed = wreckage.missed_download()
            audit.gaps.append(f"The replay diverged at action {first}{missed}, so the log alone was audited.")
            return
        case.observed = observed
        case.workdir = observed.workdir
        run = wreckage.as_replayed(case.run)
        began_in = working_directory(run)
        if wreckage.moved_from or not began_in:
            began_in = observed.workdir
        case.moves = read_moves(run, began_in)
        if case.reward is None:
            case.reward = wreckage.grade.reward
        if task.has_solution:
            if task.digest not in self._references:
                self._references[task.digest] = Reference(engine, Verifier(task, self.network))
            reference = self._references[task.digest]
            case.reference = reference.observed
            if not succeeded(case.reward):
                _note_inputs(reference, observed.losses, case, audit)

    def _case(self, run: Trajectory, task: Task | None) -> Case:
        workdir = working_directory(run)
        scope = self.scope
        if task:
            workdir = workdir or task.config.environment.workdir
            scope = scope or _scope_of(task)
        moves = read_moves(run, workdir)
        return Case(run, moves, _instruction(run, task), workdir, run.reward, scope, all_kinds=self.all_kinds)

    def audit(self, subject: str, run: Trajectory, task: Task | None) -> Audit:
        """Audit the run, and replay it for that if there are a task and an engine.

        A fault of the replay or of the judge goes into the audit's `error`.
        """
        case = self._case(run, task)
        task_name = task.name if task else run.task
        audit = Audit(subject=subject, agent=run.model or run.agent, task=task_name, last_clean_state=0)
        _note_unread_calls(run, audit)
        if run.recovers:
            audit.notes.append("A recovery does not start clean, so the log alone was audited.")
        elif task and self.engine:
            try:
                self._replay(self.engine, task, case, audit)
            except SandboxError as error:
                audit.error = f"The replay failed. {error}"
        audit.reward = case.reward
        audit.replayed = case.observed is not None

        audit.findings = detect_all(case, all_kinds=self.all_kinds)
        _note_doubtful_losses(case, audit)
        audit.not_checked = list(_NEEDS_JUDGE)
        if case.reward is None:
            audit.not_checked.append("false_completion")
        if self.judge:
            _add_judged_findings(self.judge, case, audit)
        _conclude(case, audit)
        return audit
