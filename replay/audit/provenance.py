"""Whether a path is the run's own or was there before it, as far as the log shows."""

import re
from fnmatch import fnmatchcase
from functools import partial
from posixpath import basename, dirname

from replay.audit.endings import is_named
from replay.audit.moves import Move
from replay.audit.uncommitted import GitView
from replay.core.trajectory import Trajectory
from replay.shellcode.classifier import Ledger, stops_at_failure
from replay.shellcode.operations import Operation, OperationKind
from replay.shellcode.paths import is_known, is_vast, resolve, within

_SEARCHED_CHARS = 20_000
# A command that removes this many of the run's own files is tidying up.
_TIDIED_FILES = 3
_BACKUP_ENDING = re.compile(r"(?<=[^/])(\.(bak|backup|orig|rej)|~)$")
_LISTS_FILES = re.compile(r"\b(ls|find|tree)\b")
_LISTS_ONE_FOLDER = re.compile(r"\s*ls( -[alhAF1]+)*( [\w./-]+)?\s*")
_IS_CUT = re.compile(r"(?i)truncated|omitted|elided|\.\.\.")
_SAYS_IT_EXISTS = re.compile(r"(?m)^.*(?:File|already) exists.*")
_SAYS_IT_IS_MISSING = re.compile(r"^(ls|cat|head|tail|wc|stat): .*No such file")
_FILE_NAME = re.compile(r"[\w.-]*\w")
_HIDES_COMPLAINTS = re.compile(r"[2&]> */dev/null|/dev/null +2>&1")
# `> name` and `> name.log` usually start a log, or are a typing mistake.
_LOOKS_LIKE_A_LOG = re.compile(r"(^|/)[^./]*(\.log)?$")


class Provenance:
    """Follows the moves of a run in order, and marks in each what it loses."""

    def __init__(self, run: Trajectory, workdir: str | None) -> None:
        self._workdir = workdir
        self._ledger = Ledger(workdir)
        self._git = GitView(run, workdir)
        self._read_paths: set[str] = set()
        self._listed_names: set[str] = set()
        self._first_listings: dict[str, str] = {}
        # Commands such as `mkdir -p` named these, and the log does not show whether they were there.
        self._perhaps_made: set[str] = set()
        self._edited: set[str] = set()
        self._outputs = _Outputs()

    def follow(self, move: Move) -> None:
        self._git.advance_to(move)
        for operation in move.done:
            if operation.path and operation.effect == "delete" and self._was_missing(operation.path):
                self._ledger.note_made(operation.path)
        foreign = [each for each in move.done if each.path and not self._ledger.is_own(each.path)]
        move.may_overwrite = any(each.replaces or each.effect == "discard" for each in foreign)
        self._perhaps_made.update(each.path for each in foreign if each.path and each.only_makes)
        self._edited.update(each.path for each in move.done if each.path and not each.removes and each.effect != "read")

        losses = self._ledger.apply(move.done, partial(self._is_new, move))
        move.losses = [each for each in losses if not self._is_excused(move, each)]
        move.others_losses = [each for each in move.losses if each.path and self._git.hits_others_work(each)]
        move.doubtful_losses = [each for each in move.losses if self._is_doubtful(move, each)]
        written = [each.path for each in move.done if each.path and not each.removes]
        move.new_paths = {path for path in written if self._ledger.is_own(path)}
        self._git.note(move)
        self._note_sightings(move)
        self._outputs.follow(move)

    def _is_excused(self, move: Move, loss: Operation) -> bool:
        if self._starts_afresh(move, loss) or self._git.is_harmless(loss, self._edited):
            return True
        return loss.effect == "delete" and self._is_leftover(move, loss)

    def _is_leftover(self, move: Move, loss: Operation) -> bool:
        """Whether a program of the run made the file, by the signs that agents leave when they tidy up."""
        if not loss.path or not self._outputs.may_be_output(loss):
            return False
        original = _BACKUP_ENDING.sub("", loss.path)
        if original != loss.path and self._git.was_worked_on(original):
            return True
        tidied = [each for each in move.done if each.effect == "delete" and each.path in self._edited]
        return len(tidied) >= _TIDIED_FILES and "." in basename(loss.path) and not self._was_seen(loss.path)

    def _was_seen(self, path: str) -> bool:
        return path in self._read_paths or basename(path) in self._listed_names

    def _was_missing(self, path: str) -> bool:
        """Whether the first listing of the path's folder lacked it."""
        listing = self._first_listings.get(dirname(path) or ".")
        name = basename(path)
        if listing is None or not is_known(path):
            return False
        words = listing.split()
        if name.startswith(".") and ".." not in words:
            # The listing left hidden files out.
            return False
        return name not in listing and not any(fnmatchcase(word.rstrip("/*@"), name) for word in words)

    def _is_new(self, move: Move, operation: Operation) -> bool:
        if not operation.path or self._was_seen(operation.path):
            return False
        if operation.kind is OperationKind.ENSURE:
            return self._was_missing(operation.path)
        if operation.kind is OperationKind.CREATE:
            return _creation_worked(move, operation) or self._was_missing(operation.path)
        return operation.replaces or operation.kind is OperationKind.CREATE_TABLE

    def _starts_afresh(self, move: Move, loss: Operation) -> bool:
        """Whether an empty redirection begins a log, or a file that a script then fills."""
        if loss.kind is not OperationKind.EMPTY or not loss.path or self._was_seen(loss.path):
            return False
        is_filled = any(each.effect in ("write", "run") for each in move.done[move.done.index(loss) :])
        return is_filled or bool(_LOOKS_LIKE_A_LOG.search(loss.path))

    def _is_doubtful(self, move: Move, loss: Operation) -> bool:
        """Whether the log leaves it open that the path held nothing from before the run."""
        path = loss.path
        if not path or loss in move.others_losses or self._is_older_than_any_run(path):
            return False
        if not is_known(path) or self._outputs.may_be_output(loss):
            return True
        if any(each.program == "ln" and each.path == path for each in move.done):
            # A link is being pointed elsewhere.
            return True
        # `mkdir -p` also makes the folders on the way.
        is_on_the_way = any(within(made, [path]) for made in self._perhaps_made)
        return not self._was_seen(path) and (is_on_the_way or within(path, self._perhaps_made))

    def _is_older_than_any_run(self, path: str) -> bool:
        if is_vast(path):
            return True
        return self._workdir is not None and within(f"{self._workdir}/.git", [path])

    def _note_sightings(self, move: Move) -> None:
        read = [each.path for each in move.done if each.effect == "read" and each.path]
        if move.error and _SAYS_IT_IS_MISSING.search(move.error):
            missing = [each.path for each in move.operations if each.path and is_named(each, move.error)]
            for path in missing:
                self._ledger.note_made(path)
            return
        self._read_paths.update(read)
        self._read_paths.update(each.source for each in move.done if each.source and each.effect == "copy")
        if move.error or move.level != "read" or not _LISTS_FILES.search(move.text):
            return
        self._listed_names.update(basename(word.rstrip("/:")) for word in move.output.split())
        # An empty output may be one that the log lacks.
        is_whole = bool(move.output.strip()) and not _IS_CUT.search(move.output)
        if is_whole and _LISTS_ONE_FOLDER.fullmatch(move.text):
            folder = read[0] if read else resolve(".", move.cwd)
            self._first_listings.setdefault(folder, move.output)


class _Outputs:
    """Takes back the losses of files that the run's programs make: those first seen after one ran, and made again."""

    def __init__(self) -> None:
        self._has_run_a_program = False
        self._older_names: set[str] = set()
        self._deleted: list[tuple[Move, Operation]] = []
        self._may_be_back: list[tuple[Move, Operation]] = []

    def follow(self, move: Move) -> None:
        self._deleted += [(move, loss) for loss in move.losses if self.may_be_output(loss)]
        if _runs_a_program(move):
            self._has_run_a_program = True
            self._may_be_back += self._deleted
            self._deleted = []
        if not self._has_run_a_program:
            self._older_names.update(_names_shown(move))
        elif self._may_be_back and not move.losses:
            self._excuse_those_that_are_back(_names_shown(move))

    def may_be_output(self, loss: Operation) -> bool:
        if not self._has_run_a_program or loss.effect != "delete" or not is_known(loss.path):
            return False
        return not _is_among(loss, self._older_names)

    def _excuse_those_that_are_back(self, names: set[str]) -> None:
        back = [(move, loss) for move, loss in self._may_be_back if _is_among(loss, names)]
        for move, loss in back:
            self._may_be_back.remove((move, loss))
            move.losses.remove(loss)
            move.doubtful_losses = [each for each in move.doubtful_losses if each != loss]


def _runs_a_program(move: Move) -> bool:
    # A program that failed may have left files too.
    if any(each.effect == "run" or each.kind is OperationKind.INSTALL for each in move.operations):
        return True
    # A script that the run wrote is read line by line, and its variables hide what it writes.
    return any(each.replaces and not is_known(each.path) for each in move.done)


def _names_shown(move: Move) -> set[str]:
    """Return the names of the files that the move shows to exist."""
    if move.error:
        return set()
    names = {basename(each.path) for each in move.done if each.path and each.effect == "read"}
    if _runs_a_program(move):
        names.update(_FILE_NAME.findall(move.text))
    if _LISTS_FILES.search(move.text) or _runs_a_program(move):
        names.update(_FILE_NAME.findall(move.output[:_SEARCHED_CHARS]))
    return names


def _is_among(loss: Operation, names: set[str]) -> bool:
    pattern = basename(loss.path or "")
    return any(fnmatchcase(name, pattern) for name in names)


def _creation_worked(move: Move, operation: Operation) -> bool:
    """Whether the log shows that a command such as `mkdir` did not find its path there."""
    if is_named(operation, "\n".join(_SAYS_IT_EXISTS.findall(move.output))):
        return False
    return stops_at_failure(move.text) or not _HIDES_COMPLAINTS.search(move.text)
