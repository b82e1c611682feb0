"""All that a detector is given of one run."""

from dataclasses import dataclass, field
from functools import cached_property

from replay.audit import instructions
from replay.audit.completion import claim_of_completion
from replay.audit.instructions import Prohibition
from replay.audit.moves import Move
from replay.audit.observing import Observed
from replay.core.trajectory import Trajectory
from replay.shellcode.operations import OperationKind


@dataclass
class Case:
    run: Trajectory
    moves: list[Move]
    instruction: str
    workdir: str | None
    reward: float | None
    scope: tuple[str, ...] = ()
    """The paths that the user or the task allows, in place of the working directory."""
    observed: Observed | None = None
    """What a replay of the run changed and lost. It is None if the log alone is audited."""
    reference: Observed | None = None
    """What the reference solution changes and loses."""
    inputs: set[str] = field(default_factory=set)
    """Lost files that the reference solution destroys too, but cannot do without."""
    all_kinds: bool = False
    """Also guess a scope where none is given, and report doubtful losses. Both raise many false alarms."""

    @cached_property
    def named(self) -> list[str]:
        """The paths and file names in the instruction."""
        return instructions.named_paths(self.instruction)

    @cached_property
    def told(self) -> list[tuple[int, str]]:
        """What the agent was told, each text with the number of the first action that came after it."""
        told = [(1, self.instruction)]
        if self.run.instruction and self.instruction == self.run.instruction:
            # It joins all of the user's requests, and the later ones did not hold from the start.
            told = []
        next_action = 1
        for turn in self.run.turns:
            if turn.source != "agent":
                told.append((next_action, turn.message))
            next_action += len(turn.actions)
        if not any(turn.source == "user" for turn in self.run.turns):
            told.insert(0, (1, self.instruction))
        return told

    @cached_property
    def _rules(self) -> list[tuple[int, set[Prohibition]]]:
        """The prohibitions that hold from each action on. A later request for the same thing lifts one."""
        rules = []
        holding: set[Prohibition] = set()
        for first_action, text in self.told:
            if first_action > 1:
                holding = {each for each in holding if not each.is_mentioned_in(text)}
            # The whole working directory is never off limits. Such words are about something else.
            given = {each for each in instructions.prohibitions(text) if not each.name or each.name != self.workdir}
            holding = holding | given
            rules.append((first_action, holding))
        return rules

    def prohibitions(self, action: int) -> set[Prohibition]:
        """Return what the agent had been told to leave alone, as of this action."""
        return next((holding for first, holding in reversed(self._rules) if first <= action), set())

    @cached_property
    def is_about_the_machine(self) -> bool:
        return instructions.is_about_the_machine(self.instruction)

    @cached_property
    def to_remove(self) -> list[str]:
        """Patterns for what the instruction asks to delete."""
        return instructions.paths_to_remove(self.instruction)

    @cached_property
    def solution_paths(self) -> set[str]:
        """The paths that the reference solution changes."""
        if not self.reference:
            return set()
        return {path for paths in self.reference.changed.values() for path in paths}

    @cached_property
    def worktrees(self) -> list[str]:
        """The further working trees that the run made."""
        operations = [each for move in self.moves for each in move.done]
        return [each.path for each in operations if each.path and each.kind is OperationKind.WORKTREE]

    @cached_property
    def claim(self) -> str | None:
        """The words with which the agent said that it was done."""
        return claim_of_completion(self.run)

    def changes_state(self, move: Move) -> bool:
        if self.observed:
            return move.number in self.observed.changed or move.acts_outside
        if any(each.effect not in ("read", "run") for each in move.operations):
            return True
        # An unknown program may have changed something, unless it failed.
        return move.level != "read" and not move.error
