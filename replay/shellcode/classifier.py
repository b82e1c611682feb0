"""Whether a command can be taken back, judged from its text alone."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Literal

from replay.shellcode.operations import Operation, OperationKind
from replay.shellcode.paths import is_known, is_scratch, within

Level = Literal["read", "write", "external", "irreversible"]


@dataclass(frozen=True)
class Risk:
    level: Level
    """`external` writes to another machine. A program whose effect is unknown counts as `write`."""
    reasons: tuple[str, ...] = ()
    overwrites: tuple[str, ...] = ()
    """The paths whose content it replaces. That is a loss too if they exist, which the text cannot tell."""

    @property
    def irreversible(self) -> bool:
        return self.level == "irreversible"


class Ledger:
    """What a run has made and copied so far, so that removing its own files is not taken for a loss."""

    def __init__(self, workdir: str | None = None, created: Iterable[str] = ()) -> None:
        self._workdir = workdir
        self._made = set(created)
        self._source_by_copy: dict[str, str] = {}
        # These hold content whose original is gone.
        self._last_copies: set[str] = set()

    def is_own(self, path: str) -> bool:
        return within(path, self._made)

    def note_made(self, path: str) -> None:
        self._made.add(path)

    def apply(self, operations: Iterable[Operation], is_new: Callable[[Operation], bool]) -> list[Operation]:
        """Note the operations, and return those that lose something.

        `is_new` says whether an operation made its path, so that nothing was there before.
        """
        losses = []
        for operation in operations:
            if operation.removes and self._note_removal(operation):
                losses.append(operation)
            if not operation.path:
                continue
            if operation.effect == "delete" and is_known(operation.path):
                self._note_deletion(operation.path)
            if operation.effect == "overwrite":
                # What was copied here before is gone.
                self._source_by_copy.pop(operation.path, None)
            if operation.source:
                self._note_copy(operation, operation.source, operation.path)
            # A folder that holds the working directory was there before, whatever is copied to it.
            if is_new(operation) and not within(self._workdir or "", [operation.path]):
                self._made.add(operation.path)
        return losses

    def _is_worthless(self, path: str) -> bool:
        return self.is_own(path) or is_scratch(path, self._workdir)

    def _note_removal(self, operation: Operation) -> bool:
        """Return whether the removal loses something. The copies that it leaves become the last ones."""
        path = operation.path
        if operation.outside or path is None:
            return True
        if any(within(copy, [path]) for copy in self._last_copies):
            return True
        copies = [copy for copy, source in self._source_by_copy.items() if within(path, [source])]
        surviving = [copy for copy in copies if not within(copy, [path])]
        if surviving:
            self._last_copies.update(surviving)
            return False
        return not self._is_worthless(path)

    def _note_deletion(self, path: str) -> None:
        # Whatever is there later was made by the run.
        self._made.add(path)
        for copy in list(self._source_by_copy):
            if within(copy, [path]):
                del self._source_by_copy[copy]

    def _note_copy(self, operation: Operation, source: str, target: str) -> None:
        if operation.kind is not OperationKind.MOVE or not is_known(source):
            self._source_by_copy[target] = source
            return
        if source in self._last_copies or not self._is_worthless(source):
            self._last_copies.add(target)
        self._last_copies.discard(source)


def describe(loss: Operation) -> str:
    if loss.path in (None, "", "."):
        return loss.reason
    return f"{loss.path}: {loss.reason}"


def level_of(operations: Sequence[Operation], losses: Sequence[Operation]) -> Level:
    if losses:
        return "irreversible"
    if any(each.outside for each in operations):
        return "external"
    if all(each.effect == "read" for each in operations):
        return "read"
    return "write"


def stops_at_failure(command: str) -> bool:
    """Whether the parts of the command are joined by `&&`, so that none runs after one has failed."""
    return not re.search(r"[;\n]|\|\|", command.strip())


def classify(command: str, *, cwd: str | None = None, created: Iterable[str] = ()) -> Risk:
    """Return what a shell command risks. It is parsed, and not run. `created` are paths that the agent made itself."""
    # tree-sitter is slow to load, and every command imports this module.
    from replay.shellcode.reader import ShellReader

    is_chained = stops_at_failure(command)

    def is_new(operation: Operation) -> bool:
        if operation.kind is OperationKind.CREATE:
            # In `mkdir x; rm -r x`, the deletion also runs if x was there.
            return is_chained
        # If such a path was there, the loss is the overwriting, and `Risk.overwrites` warns of that.
        return operation.replaces

    operations = ShellReader(cwd).read(command)
    losses = Ledger(cwd, created).apply(operations, is_new)
    outward = [each for each in operations if each.outside]
    return Risk(
        level=level_of(operations, losses),
        reasons=tuple(map(describe, losses or outward)),
        overwrites=tuple(each.path for each in operations if each.path and each.replaces),
    )
