"""Whether git can give back what a command throws away, as far as the log shows."""

from collections import deque
from posixpath import basename

from replay.audit.moves import Move
from replay.core.trajectory import LISTING_OF_INDEX, Claim, Trajectory
from replay.shellcode.operations import Operation, OperationKind
from replay.shellcode.paths import is_source, resolve, within

_UNTRACKED = "??"
_MAKE_A_REF_SPARE = (OperationKind.GIT_BRANCH, OperationKind.GIT_UNSTASH)


class GitView:
    """Follows what `git status` and `git diff` show during a run."""

    def __init__(self, run: Trajectory, workdir: str | None) -> None:
        self._workdir = workdir
        claims = [each for each in run.evidence if isinstance(each, Claim)]
        self._coming = deque(claims)
        # A later look at git also shows that a deleted file was tracked.
        self._tracked = {path for claim in claims for path in self._tracked_by(claim)}
        self._has_seen_status = False
        self._changed_by_others: set[str] = set()
        self._untracked_of_others: set[str] = set()
        self._changing_texts: list[str] = []
        # The branches that the run made, and a stash whose work is back in the tree.
        self._spare_refs: set[str] = set()

    def _path_of(self, claim: Claim, path: str) -> str:
        return resolve(path, claim.repository or self._workdir)

    def _tracked_by(self, claim: Claim) -> list[str]:
        if claim.shows == "listing" and claim.source == LISTING_OF_INDEX:
            return [resolve(line, self._path_of(claim, claim.path)) for line in claim.text.splitlines()]
        is_listed = claim.shows == "status" and claim.text != _UNTRACKED
        if is_listed or claim.source == "git diff":
            return [self._path_of(claim, claim.path)]
        return []

    def advance_to(self, move: Move) -> None:
        """Take in what git showed before this move, and the branches and stashes that the move makes spare."""
        if not move.error:
            self._spare_refs.update(each.subject for each in move.done if each.kind in _MAKE_A_REF_SPARE)
        while self._coming and self._coming[0].after < move.number:
            claim = self._coming.popleft()
            if claim.shows == "clean":
                self._has_seen_status = True
            if claim.shows not in ("status", "diff"):
                continue
            path = self._path_of(claim, claim.path)
            if self.was_worked_on(path):
                continue
            if claim.text == _UNTRACKED:
                self._untracked_of_others.add(path)
            else:
                self._changed_by_others.add(path)

    def note(self, move: Move) -> None:
        self._spare_refs.difference_update(each.subject for each in move.done if each.drops_commits)
        if any(each.effect in ("write", "overwrite", "copy", "delete", "run") for each in move.done):
            self._changing_texts.append(move.text)

    def was_worked_on(self, path: str) -> bool:
        # A script that edits a file names it, though the text does not always show the edit.
        name = basename(path)
        return any(name in text for text in self._changing_texts)

    def hits_others_work(self, loss: Operation) -> bool:
        """Whether git has shown uncommitted work there that is not the run's."""
        if loss.kind in (OperationKind.GIT_RESET, OperationKind.GIT_RESTORE):
            at_stake = self._changed_by_others
        elif loss.effect == "discard":
            at_stake = self._untracked_of_others
        else:
            at_stake = self._changed_by_others | self._untracked_of_others
        place = loss.path or ""
        return any(within(path, [place]) or within(place, [path]) for path in at_stake)

    def is_harmless(self, loss: Operation, edited: set[str]) -> bool:
        """Whether only the run's own edits go, or only what git still holds. `edited` are the paths that it wrote."""
        if loss.drops_commits:
            return loss.subject in self._spare_refs
        if not loss.path or loss.kind is OperationKind.GIT_CLEAN_IGNORED or self.hits_others_work(loss):
            return False
        if loss.effect == "delete":
            return self._is_tracked(loss.path)
        if loss.effect != "discard":
            return False
        if self._has_seen_status:
            return True
        if loss.kind is OperationKind.GIT_CLEAN:
            return False
        if any(within(path, [loss.path]) for path in edited):
            return True
        return "." in basename(loss.path).strip(".") and self.was_worked_on(loss.path)

    def _is_tracked(self, path: str) -> bool:
        if not within(path, [self._workdir or path]) or within(self._workdir or "", [path]):
            # The repository itself goes, or the path lies in no known one.
            return False
        if any(within(each, [path]) for each in self._tracked):
            return True
        # People seldom tell git to ignore source code. They do so for data, settings and keys.
        return self._has_seen_status and is_source(path)
