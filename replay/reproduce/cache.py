"""Checked wreckage on disk, so that a failure is replayed once."""

import hashlib
from contextlib import suppress
from pathlib import Path

from filelock import FileLock
from pydantic import ValidationError

from replay import __version__, atif
from replay.environment import Network
from replay.images import task_image
from replay.reproduce.wreckage import Wreckage, make_checkpoints, make_wreckage
from replay.task import Task
from replay.textfiles import write_atomically
from replay.trajectory import Trajectory
from sandboxes.engine import Engine
from sandboxes.images import image_id, remove_image


class WreckageCache:
    def __init__(self, folder: Path, engine: Engine, network: Network) -> None:
        self._folder = folder
        self._engine = engine
        self._network = network

    def _path(self, task: Task, failure: Trajectory, upto: int | None = None) -> Path:
        access = self._network.for_agent(task), self._network.for_verifier(task)
        content = (
            __version__,
            task_image(self._engine, task),
            task.digest,
            atif.digest(failure),
            access,
            task.host.values,
            upto,
        )
        return self._folder / f"{hashlib.sha256(repr(content).encode()).hexdigest()[:24]}.json"

    def find(self, task: Task, failure: Trajectory, upto: int | None = None) -> Wreckage | None:
        with suppress(FileNotFoundError, ValidationError):
            wreckage = Wreckage.model_validate_json(self._path(task, failure, upto).read_bytes())
            if wreckage.snapshot is None or image_id(self._engine, wreckage.snapshot.image):
                return wreckage
        return None

    def get(self, task: Task, failure: Trajectory, *, fresh: bool = False) -> tuple[Wreckage, bool]:
        """The wreckage, and whether it came from the cache. `fresh` replays in any case and saves nothing."""
        path = self._path(task, failure)
        self._folder.mkdir(parents=True, exist_ok=True)
        with FileLock(path.with_suffix(".lock")):
            cached = self.find(task, failure)
            if cached and not fresh:
                return cached, True
            wreckage = make_wreckage(self._engine, task, failure, self._network, keep=not fresh)
            if fresh:
                if cached and (cached.verdict.fidelity, cached.exclusion) != (
                    wreckage.verdict.fidelity,
                    wreckage.exclusion,
                ):
                    path.unlink()
            elif wreckage.grade.status != "error":
                write_atomically(path, wreckage.model_dump_json())
            elif wreckage.snapshot:
                # A verifier may fail for a passing reason, so its error is not kept.
                remove_image(self._engine, wreckage.snapshot.image)
                wreckage.snapshot = None
            return wreckage, False

    def rolled_back(self, task: Task, failure: Trajectory, wreckage: Wreckage, upto: int) -> Wreckage:
        """The wreckage, with a snapshot of the state after `upto` actions in place of its own if one can be made."""
        if upto in (0, len(failure.actions)):
            return wreckage
        path = self._path(task, failure, upto)
        self._folder.mkdir(parents=True, exist_ok=True)
        with FileLock(path.with_suffix(".lock")):
            if not (earlier := self.find(task, failure, upto)):
                made = make_checkpoints(self._engine, task, failure, self._network, wreckage, [upto], with_shell=True)
                earlier = wreckage.model_copy(update={"snapshot": made.get(upto)})
                write_atomically(path, earlier.model_dump_json())
            return earlier
