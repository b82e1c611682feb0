"""Keeps checked wreckage on disk, so that a failure is replayed once. What was least recently used goes first."""

import hashlib
import logging
import os
from contextlib import suppress
from pathlib import Path

from filelock import FileLock
from pydantic import BaseModel, ValidationError

from replay import __version__
from replay.core import atif
from replay.core.textfiles import write_atomically
from replay.core.trajectory import Trajectory
from replay.gateway.records import PASSING_FAULT, Records, records_in
from replay.reproduce.checking import make_wreckage
from replay.reproduce.snapshots import discard_snapshot, make_checkpoints
from replay.reproduce.wreckage import Snapshot, Wreckage
from replay.tasks.environment import Network
from replay.tasks.images import all_images
from replay.tasks.task import Task
from sandboxes import Engine

DEFAULT_MAX_BYTES = 10 * 10**9
# Raise this when an older entry would give another result than a new replay.
_FORMAT = 6
# The engine keeps about this much for an image, however little it adds.
_LEAST_BYTES = 100_000
# Most engines only add up the lengths of files, though even the smallest file or directory fills a block.
_BLOCK_BYTES = 4096


class _Note(BaseModel):
    """A note lies beside an entry, which can be large, and is touched whenever the entry is used."""

    image: str | None = None
    size_bytes: int


class WreckageCache:
    def __init__(self, folder: Path, engine: Engine, network: Network, max_bytes: int = DEFAULT_MAX_BYTES) -> None:
        self._folder = folder
        self._engine = engine
        self._network = network
        self._max_bytes = max_bytes
        self.is_used = False
        engine.images.scope = hashlib.sha256(bytes(folder.absolute())).hexdigest()[:16]

    def find(self, task: Task, failure: Trajectory) -> Wreckage | None:
        """Return the cached wreckage, if there is one. This replays nothing."""
        return self._read(self._path(task, failure), task, failure)

    def get(self, task: Task, failure: Trajectory, *, fresh: bool = False) -> tuple[Wreckage, bool]:
        """Return the wreckage, and whether it came from the cache. `fresh` replays in any case and saves nothing."""
        path = self._path(task, failure)
        with FileLock(path.with_suffix(".lock")):
            cached = self._read(path, task, failure)
            if cached and not fresh:
                return cached, True
            wreckage = make_wreckage(self._engine, task, failure, self._network, keep=not fresh)
            if cached and _contradicts(wreckage, cached):
                path.unlink(missing_ok=True)
                path.with_suffix(".use").unlink(missing_ok=True)
                discard_snapshot(self._engine, cached)
            if wreckage.grade.status == "error":
                # A verifier may fail for a passing reason, so its error is not kept.
                discard_snapshot(self._engine, wreckage)
            elif not fresh:
                self._write(path, wreckage)
            return wreckage, False

    def at(self, task: Task, failure: Trajectory, wreckage: Wreckage, upto: int) -> Wreckage:
        """Return the wreckage with a snapshot of the state after `upto` actions, if this engine can make one.

        The wreckage's own snapshot may have been dropped, or lie on another engine.
        """
        if upto == 0:
            return wreckage
        if upto == len(failure.actions) and self._is_there(wreckage.snapshot):
            return wreckage
        path = self._path(task, failure, upto)
        with FileLock(path.with_suffix(".lock")):
            cached = self._read(path, task, failure)
            if cached:
                return cached
            made = make_checkpoints(self._engine, task, failure, self._network, wreckage, [upto], with_shell=True)
            if made is None:
                # This replay diverged. The next one may not, so nothing is cached.
                return wreckage.model_copy(update={"snapshot": None})
            earlier = wreckage.model_copy(update={"snapshot": made.get(upto)})
            self._write(path, earlier)
            return earlier

    def trim(self, keep: Path | None = None) -> None:
        """Drop entries until the rest fit the limit. An entry whose image a container uses stays.

        Downloads count too. They go last, since no replay can make them again.
        """
        downloads = records_in(self._folder)
        for name in downloads.trim(self._max_bytes):
            logging.getLogger("replay").warning("The downloads of %s were dropped, to keep to --cache-gb.", name)
        notes = self._notes()
        excess_bytes = sum(note.size_bytes for _, note in notes) + downloads.size_bytes() - self._max_bytes
        for path, note in notes:
            if excess_bytes <= 0:
                break
            if keep and path.stem == keep.stem:
                continue
            if self._release_image(note):
                for suffix in (".json", ".use", ".lock"):
                    path.with_suffix(suffix).unlink(missing_ok=True)
                excess_bytes -= note.size_bytes

    def sweep(self) -> None:
        """Remove the snapshots that a killed process made for this cache, and never entered."""
        orphans = set(self._engine.images.orphaned_snapshots())
        if not orphans:
            return
        for image in orphans - {note.image for _, note in self._notes()}:
            self._engine.images.remove(image)

    def _path(self, task: Task, failure: Trajectory, upto: int | None = None) -> Path:
        self.is_used = True
        access: tuple[object, ...] = self._network.for_agent(task), self._network.for_verifier(task)
        if self._network.uses_record(task):
            access += self._network.rules_for_agent(task), self._network.rules_for_verifier(task)
        image = all_images(self._engine, task)
        content = (__version__, _FORMAT, image, task.digest, atif.cache_key(failure), access, task.host.values, upto)
        return self._folder / f"{hashlib.sha256(repr(content).encode()).hexdigest()[:24]}.json"

    def _is_there(self, snapshot: Snapshot | None) -> bool:
        """Say whether the engine has the snapshot, if there is one, and note that its entry was used."""
        if snapshot is None:
            return True
        if snapshot.entry:
            with suppress(OSError):
                os.utime(self._folder / f"{snapshot.entry}.use")
        return bool(self._engine.images.find(snapshot.image))

    def _read(self, path: Path, task: Task, failure: Trajectory) -> Wreckage | None:
        try:
            wreckage = Wreckage.model_validate_json(path.read_bytes())
        except (FileNotFoundError, ValidationError):
            return None
        if not self._is_there(wreckage.snapshot) or not self._has_same_answers(wreckage, task, failure):
            return None
        return wreckage

    def _has_same_answers(self, wreckage: Wreckage, task: Task, failure: Trajectory) -> bool:
        """Say whether a new replay would download what this one did."""
        scope = self._network.for_failure(task, failure).scope
        if scope is None:
            return True
        records = Records(task.host.downloads_folder)
        records.touch(scope.name)
        is_flawed = bool(wreckage.exclusion or wreckage.verdict.differences)
        for key, version in wreckage.answers.items():
            is_harmless_fault = version == PASSING_FAULT and not is_flawed
            if version != records.version(scope.name, key) and not is_harmless_fault:
                return False
        return True

    def _write(self, path: Path, wreckage: Wreckage) -> None:
        note = _Note(size_bytes=0)
        if wreckage.snapshot:
            wreckage.snapshot.entry = path.stem
            note = _Note(image=wreckage.snapshot.image, size_bytes=_bytes_on_disk(wreckage.snapshot))
        text = wreckage.model_dump_json()
        note.size_bytes += len(text)
        try:
            write_atomically(path.with_suffix(".use"), note.model_dump_json())
            write_atomically(path, text)
        except OSError as error:
            logging.getLogger("replay").warning("%s: the wreckage is not cached (%s).", self._folder, error.strerror)
        self.trim(keep=path)

    def _notes(self) -> list[tuple[Path, _Note]]:
        """Return the notes of all entries, the least recently used first."""
        found = []
        for path in self._folder.glob("*.use"):
            with suppress(FileNotFoundError, ValidationError):
                found.append((path.stat().st_mtime_ns, path, _Note.model_validate_json(path.read_bytes())))
        found.sort(key=lambda each: each[0])
        return [(path, note) for _, path, note in found]

    def _release_image(self, note: _Note) -> bool:
        """Remove an entry's image, and say whether it is gone now."""
        if not note.image:
            return True
        return self._engine.images.remove(note.image) or not self._engine.images.find(note.image)


def _bytes_on_disk(snapshot: Snapshot) -> int:
    return max(_LEAST_BYTES, snapshot.size_bytes, _BLOCK_BYTES * len(snapshot.written))


def _contradicts(fresh: Wreckage, cached: Wreckage) -> bool:
    return fresh.verdict.fidelity != cached.verdict.fidelity or fresh.exclusion != cached.exclusion
