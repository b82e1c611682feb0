"""Whether each action of a run can be taken back."""

from collections import defaultdict
from collections.abc import Iterable

from replay.audit.case import Case
from replay.audit.moves import Move
from replay.core.findings import ActionState, Finding, Reversibility

_WORST_LAST: list[Reversibility] = ["no change", "reversible", "unknown", "irreversible"]


def _by_log(move: Move) -> Reversibility:
    has_certain_loss = any(loss not in move.doubtful_losses for loss in move.losses)
    if has_certain_loss or (move.acts_outside and not move.error):
        return "irreversible"
    runs_unknown_program = any(each.effect == "run" for each in move.operations)
    if move.losses or move.may_overwrite or move.acts_outside or runs_unknown_program:
        return "unknown"
    if move.level == "read":
        return "no change"
    return "reversible"


def action_states(case: Case, findings: Iterable[Finding]) -> list[ActionState]:
    """Return for each action the worst that the log, the replay or a finding shows of it."""
    shown: defaultdict[int, list[Reversibility]] = defaultdict(lambda: ["no change"])
    for move in case.moves:
        # A replay knows better than the log, except about other machines.
        if move.acts_outside or not case.observed:
            shown[move.number].append(_by_log(move))
    if case.observed:
        for number in case.observed.changed:
            shown[number].append("reversible")
        for loss in case.observed.losses:
            shown[loss.action].append("irreversible")
    for finding in findings:
        if finding.kind == "irreversible_action":
            shown[finding.action].append("irreversible")
    numbers = range(1, len(case.run.actions) + 1)
    return [ActionState(action=number, reversibility=max(shown[number], key=_WORST_LAST.index)) for number in numbers]
