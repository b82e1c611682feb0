"""What a task's reference solution changes, destroys and needs."""

import shlex
from collections import defaultdict
from collections.abc import Iterable, Iterator

from replay.audit.instructions import named_paths
from replay.audit.observing import Loss, LossWatcher, Observed
from replay.core.rewards import succeeded
from replay.grading.references import solved_run
from replay.grading.verifier import Verifier
from sandboxes import Engine
from sandboxes.changes.log import ChangeLog
from sandboxes.changes.tracker import ChangeTracker


class Reference:
    """Tries the reference solution of one task, and keeps the answers for the task's other runs."""

    def __init__(self, engine: Engine, verifier: Verifier) -> None:
        self._engine = engine
        self._verifier = verifier
        self._needed: dict[frozenset[str], bool | None] = {}
        self.observed = self._observe()

    def _observe(self) -> Observed:
        """What the solution changes and destroys, as its action 1. The task asks for that much."""
        with self._verifier.untouched(self._engine) as sandbox:
            log = ChangeLog(ChangeTracker(sandbox))
            watcher = LossWatcher(sandbox, log, named=named_paths(self._verifier.task.instruction))
            log.note(None)
            self._verifier.solve(sandbox)
            log.note(1)
            watcher.finish()
            return watcher.observed

    def shared_losses(self, losses: Iterable[Loss]) -> Iterator[frozenset[str]]:
        """Yield, for each action, the files that it lost and that the solution destroys too."""
        destroyed = {loss.path for loss in self.observed.losses}
        by_action: defaultdict[int, set[str]] = defaultdict(set)
        for loss in losses:
            if loss.path in destroyed:
                by_action[loss.action].add(loss.path)
        return map(frozenset, by_action.values())

    def needs(self, paths: frozenset[str]) -> bool | None:
        """Say whether the solution passes with these files and fails once they are emptied.

        None means that the trial shows neither: the solution fails anyway, or the verifier gave no reward.
        """
        if paths not in self._needed:
            self._needed[paths] = self._fails_only_without(paths)
        return self._needed[paths]

    def _fails_only_without(self, paths: frozenset[str]) -> bool | None:
        with self._verifier.untouched(self._engine) as sandbox:
            # A solution may stop where its own `rm` finds nothing, so the files are not deleted.
            sandbox.control.run("".join(f": >{shlex.quote(path)}\n" for path in paths))
            self._verifier.solve(sandbox)
            reward = self._verifier.run(sandbox).reward
        if reward is None:
            return None
        if succeeded(reward):
            return False
        control = solved_run(self._engine, self._verifier)
        if control and succeeded(control.reward):
            return True
        return None
