"""Finds which action of a failure broke which test, and the best state that the run reached."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

from pydantic import BaseModel

from replay.blame.job import BlameJob, ImagesJob
from replay.blame.results import Blamed
from replay.core import ids
from replay.errors import BadInput
from replay.reproduce.tracing.diffs import FileDiff
from replay.runs.failures import Failure, load_failure
from replay.runs.replaying import Replayed, replay_all, verifier_error
from replay.runs.settings import DEFAULTS, Settings, open_executor, run_jobs
from replay.store import Store
from replay.trials.executors import Executor, Threads
from sandboxes.errors import SandboxError

RECHECKS = 3
# Raise this when the same gradings would give another result than the one that is stored.
_RULES = 2


class GuiltyAction(BaseModel):
    action: int
    text: str
    tests: list[str]
    """The action broke these, and they still fail at the end."""
    files: list[FileDiff]


class Blame(Blamed):
    failure: str
    task: str
    actions: int
    guilty: list[GuiltyAction] = []
    exclusion: str | None = None
    """This says why the failure's states were not graded."""
    cached: bool = False


class Found(NamedTuple):
    blamed: Blamed
    cached: bool
    """An earlier command had stored the result."""


@dataclass(frozen=True)
class Blamer:
    """Blames failures, and stores the results so that no state is graded for two commands."""

    store: Store
    executor: Executor
    settings: Settings
    rechecks: int = RECHECKS

    def blame(self, replays: Sequence[Replayed], *, fresh: bool = False) -> dict[str, Found]:
        """Return the result for each failure's id."""
        keys = self._keys([replayed.failure for replayed in replays])
        found = {} if fresh else self._stored(keys)
        wanted = [replayed for replayed in replays if replayed.failure.id not in found]
        if not wanted:
            return found

        def keep(index: int, blamed: Blamed) -> None:
            failure = wanted[index].failure
            found[failure.id] = Found(blamed, cached=False)
            if not blamed.error:
                self.store.add_blame(keys[failure.id], failure.id, blamed)

        jobs = [self._job(replayed, among=min(len(wanted), self.settings.workers)) for replayed in wanted]
        on_progress = self.settings.on_progress
        # A job on another machine cannot call back.
        if on_progress and len(jobs) == 1 and isinstance(self.executor, Threads):
            self.executor.run([replace(jobs[0], on_progress=partial(on_progress, "Grading"))], keep, lambda: True)
        else:
            run_jobs(self.settings, self.executor, "Blaming", jobs, keep)
        return found

    def _stored(self, keys: Mapping[str, ids.Key]) -> dict[str, Found]:
        found = {}
        for failure_id, key in keys.items():
            if blamed := self.store.blame(key):
                found[failure_id] = Found(blamed, cached=True)
                # `show` and the report draw the blame that was stored last.
                self.store.add_blame(key, failure_id, blamed)
        return found

    def _keys(self, failures: Sequence[Failure]) -> dict[str, ids.Key]:
        """Return for each failure's id a key of all that its blame depends on."""
        keys = {}

        def keep(index: int, images: str) -> None:
            failure, host = failures[index], self.settings.host
            asked = ids.blame_key(failure.id, failure.task.digest, self.rechecks, self.settings.network, host.image_map)
            keys[failure.id] = ids.Key(asked.id, images, host.values, _RULES)

        self.executor.run([ImagesJob(failure.task, failure.id) for failure in failures], keep, lambda: True)
        return keys

    def _job(self, replayed: Replayed, among: int) -> BlameJob:
        """Return a job that shares the workers and the disk with the others that run at the same time."""
        failure = replayed.failure
        return BlameJob(
            failure.task,
            failure.id,
            failure.trajectory,
            replayed.wreckage,
            self.settings.network,
            self.rechecks,
            workers=self.settings.workers // among,
            max_bytes=self.settings.cache_bytes // among,
        )


def blame(
    failure: str | Path,
    *,
    task: str | Path | None = None,
    rechecks: int = RECHECKS,
    fresh: bool = False,
    force: bool = False,
    settings: Settings = DEFAULTS,
) -> Blame:
    """Grade each distinct state of a failure, and store for each test the action that last broke it.

    The states before and after a break are graded `rechecks` more times, and a test that varies there is flaky.
    `fresh` grades again though a result is stored. A failure whose replay diverged is left alone unless `force` is set.
    """
    if rechecks < 0:
        raise BadInput("--rechecks must be 0 or more.")
    store = Store(settings.home)
    loaded = load_failure(store, failure, task, settings)
    result = Blame(failure=loaded.id, task=loaded.task.name, actions=len(loaded.trajectory.actions))

    with open_executor(settings) as executor:
        replays, faults = replay_all(store, executor, [loaded], settings)
        if faults:
            raise SandboxError(faults[0].reason)
        wreckage = replays[0].wreckage
        result.error = verifier_error(wreckage)
        if result.error:
            return result
        if wreckage.verdict.fidelity == "diverged" and not force:
            result.exclusion = wreckage.exclusion
            return result
        blamed, cached = Blamer(store, executor, settings, rechecks).blame(replays, fresh=fresh)[loaded.id]

    result = result.model_copy(update=dict(blamed))
    result.cached = cached
    result.guilty = _guilty_actions(blamed, replays[0])
    return result


def _guilty_actions(blamed: Blamed, replayed: Replayed) -> list[GuiltyAction]:
    actions = replayed.failure.trajectory.actions
    files = {changes.action: changes.files for changes in replayed.wreckage.changes or ()}
    return [
        GuiltyAction(action=number, text=actions[number - 1].summary, tests=tests, files=files.get(number, []))
        for number, tests in blamed.guilty_actions.items()
    ]
