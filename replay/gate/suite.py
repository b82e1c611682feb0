"""A suite: a folder of failures, their tasks and a baseline, which can be committed."""

import re
import shutil
import stat
import tempfile
from collections.abc import Iterable
from datetime import datetime
from pathlib import Path
from posixpath import basename, dirname
from typing import Annotated, NamedTuple, TypeVar

from pydantic import BaseModel, Field, StringConstraints, TypeAdapter, ValidationError

from replay.core import atif, ids
from replay.core.textfiles import invalid, read_json, read_text, write_atomically
from replay.core.trajectory import Trajectory
from replay.errors import BadInput
from replay.gate.comparison import Result
from replay.gate.results import ModelOptions
from replay.gateway.records import Records
from replay.importers import read_trajectory
from replay.store.readings import has_same_actions, root_fields
from replay.tasks.checkouts import made_once
from replay.tasks.packing import PackedFile, pack_task, unpack_task
from replay.tasks.task import HostOptions, Task, load_task

INDEX = "replay-suite.json"
BASELINE = "baseline.json"
_VERSION = 1
_PACKED = "packed.json"
_PACKED_FILES = TypeAdapter(list[PackedFile])
# Git must neither change a task's line ends nor leave out its files.
_FOR_GIT = {".gitattributes": "tasks/** -text\n", ".gitignore": "!*\n__pycache__/\n"}

Name = Annotated[str, StringConstraints(pattern=r"^\w[\w.-]*$")]
Model = TypeVar("Model", bound=BaseModel)


class Entry(BaseModel):
    """One failure of the suite. The digests pin its task and its actions."""

    id: Name
    task: Name
    task_digest: Name
    actions_digest: str


class Index(BaseModel):
    version: int = _VERSION
    failures: list[Entry]


class Setup(NamedTuple):
    """How the results of a gate were measured."""

    agent: str
    context: str
    rollback: str
    attempts: int
    agent_digest: str | None = None
    model_options: ModelOptions | None = None


class Baseline(BaseModel):
    version: int = _VERSION
    created_at: datetime
    agent: str
    context: str
    rollback: str
    attempts: int = Field(gt=0)
    agent_digest: str | None = None
    """For a set-up of a program, the digest that tells it from others of the same name."""
    model_options: ModelOptions | None = None
    """The options that steer the agent's model. They are unknown in a file that lacks the key."""
    failures: dict[str, Result]

    def changed_options(self, now: ModelOptions | None) -> list[str]:
        """Return the names of the model's options that are known to differ."""
        then = self.model_options
        if then is None or now is None:
            return []
        return sorted(name for name in then.keys() | now.keys() if then.get(name) != now.get(name))

    def is_measured_like(self, setup: Setup) -> bool:
        """Say whether a single trial is the same on both sides. The number of attempts may differ."""
        is_same_agent = (self.agent, self.agent_digest) == (setup.agent, setup.agent_digest)
        is_same_mode = (self.context, self.rollback) == (setup.context, setup.rollback)
        return is_same_agent and is_same_mode and not self.changed_options(setup.model_options)


def _read(path: Path, kind: type[Model]) -> Model:
    document = read_json(path)
    version = document.get("version") if isinstance(document, dict) else None
    if isinstance(version, int) and version > _VERSION:
        raise BadInput(f"{path}: a newer release wrote this file (format {version}). Upgrade recovery-replay.")
    try:
        return kind.model_validate(document)
    except ValidationError as error:
        raise invalid(path, error) from error


def read_baseline(path: Path) -> Baseline | None:
    if not path.exists():
        return None
    return _read(path, Baseline)


def write_model(path: Path, document: Index | Baseline) -> None:
    # A baseline has these keys only if its agent has such a thing.
    left_out = {key for key in ("agent_digest", "model_options") if getattr(document, key, None) is None}
    try:
        write_atomically(path, document.model_dump_json(indent=2, exclude=left_out) + "\n")
    except OSError as error:
        raise BadInput(f"{path}: cannot be written ({error.strerror}). Check its folder's permissions.") from error


def _git_would_change(packed: list[PackedFile]) -> bool:
    """Git drops empty folders and inner repositories, and obeys a task's own rules."""
    parents = {dirname(file.name) for file in packed}
    has_empty_folder = any(stat.S_ISDIR(file.mode) and file.name not in parents for file in packed)
    has_git_files = any(basename(file.name) in (".git", ".gitignore", ".gitattributes") for file in packed)
    return has_empty_folder or has_git_files


def _copy_task(task: Task, folder: Path) -> None:
    packed = pack_task(task)
    with tempfile.TemporaryDirectory() as scratch:
        unpack_task(packed, Path(scratch))
        if load_task(Path(scratch)).digest != task.digest:
            raise BadInput(f"{task.path}: a link in it leads out of the task. Replace it with its file.")
    if _git_would_change(packed):
        (folder / _PACKED).write_bytes(_PACKED_FILES.dump_json(packed, indent=1))
    else:
        unpack_task(packed, folder)


def _unpacked(path: Path, task_name: str, workspace: Path) -> Path:
    """Return a folder in the workspace that has the files of a packed task."""
    text = read_text(path)
    folder = workspace / ids.short_digest(text) / task_name
    with made_once(folder) as made:
        if made:
            try:
                unpack_task(_PACKED_FILES.validate_json(text), made)
            except ValidationError as error:
                raise invalid(path, error) from error
    return folder


def _is_free(folder: Path) -> bool:
    """Whether a new suite may be made there."""
    if not folder.exists():
        return True
    return folder.is_dir() and all(each.name == ".git" for each in folder.iterdir())


class Suite:
    def __init__(self, folder: Path, *, create: bool = False) -> None:
        """Open the suite in `folder`, which may also be the path of its index."""
        if folder.name == INDEX:
            folder = folder.parent
        self.folder = folder
        self.downloads = folder / "downloads"
        """The recorded downloads of its failures, under their ids."""
        self.entries: list[Entry] = []
        if (folder / INDEX).exists():
            # A merge in git can list a failure twice.
            by_id = {entry.id: entry for entry in _read(folder / INDEX, Index).failures}
            self.entries = list(by_id.values())
        elif not create:
            raise BadInput(f"{folder}: not a suite, as it has no {INDEX}. `replay suite add {folder}` makes one.")
        elif not _is_free(folder):
            raise BadInput(f"{folder}: it holds other files, and is no suite. Choose a new or empty folder.")

    @property
    def name(self) -> str:
        return self.folder.resolve().name

    def _task_folder(self, entry: Entry) -> Path:
        return self.folder / "tasks" / entry.task_digest / entry.task

    def _log(self, entry: Entry) -> Path:
        return self.folder / "failures" / f"{entry.id}.json"

    def _save_index(self) -> None:
        write_model(self.folder / INDEX, Index(failures=sorted(self.entries, key=lambda each: (each.task, each.id))))

    def add(self, failure_id: str, trajectory: Trajectory, task: Task, *, first_digest: str | None = None) -> bool:
        """Add the failure, and return whether it is new. A known one gains the new evidence, and keeps its task.

        `first_digest` is that of the failure's task before a later reading of the log reworded it.
        """
        entry = Entry(
            id=failure_id,
            task=re.sub(r"[^\w.-]|^\W", "_", task.name),
            task_digest=task.digest,
            actions_digest=ids.suite_actions(trajectory.actions),
        )
        known = next((each for each in self.entries if each.id == failure_id), None)
        if known is None:
            self._add_new(entry, trajectory, task)
            return True
        is_same_task = known.task_digest in (task.digest, first_digest)
        if not is_same_task or not has_same_actions(self._log(known), trajectory):
            raise BadInput(f"{self.folder} has {failure_id} with another task or other actions. Remove it there first.")
        self._add_evidence(known, trajectory)
        return False

    def _add_new(self, entry: Entry, trajectory: Trajectory, task: Task) -> None:
        # With an index, the folder is still a suite if the copying is cut short.
        self._save_index()
        try:
            for name, text in _FOR_GIT.items():
                if not (self.folder / name).exists():
                    write_atomically(self.folder / name, text)
            with made_once(self._task_folder(entry)) as made:
                if made:
                    _copy_task(task, made)
            write_atomically(self._log(entry), atif.chunks(trajectory))
        except OSError as error:
            raise BadInput(f"{self.folder}: cannot be written ({error}). Choose another folder.") from error
        self.entries.append(entry)
        self._save_index()

    def _add_evidence(self, entry: Entry, trajectory: Trajectory) -> None:
        """A committed file changes only for a reading that shows more of the files."""
        known_evidence = root_fields(self._log(entry)).get("evidence", ())
        if len(trajectory.evidence) <= len(known_evidence):
            return
        try:
            write_atomically(self._log(entry), atif.chunks(trajectory))
        except OSError as error:
            raise BadInput(f"{self.folder}: cannot be written ({error}). Check its permissions.") from error
        # The new reading may have the same patches in a more exact form.
        entry.actions_digest = ids.suite_actions(trajectory.actions)
        self._save_index()

    def find_all(self, prefixes: Iterable[str]) -> list[Entry]:
        """Return the entries whose ids begin with the prefixes, each once. A prefix must name exactly one."""
        by_id = {}
        for prefix in prefixes:
            found = [entry for entry in self.entries if entry.id.startswith(prefix)]
            if len(found) != 1:
                raise BadInput(f"{prefix!r} begins {len(found)} ids in {self.folder}. `replay suite list` shows them.")
            by_id[found[0].id] = found[0]
        return list(by_id.values())

    def remove(self, entry: Entry) -> None:
        self.entries.remove(entry)
        self._save_index()
        self._log(entry).unlink(missing_ok=True)
        Records(self.downloads).remove(entry.id)
        if all(each.task_digest != entry.task_digest for each in self.entries):
            shutil.rmtree(self._task_folder(entry).parent, ignore_errors=True)

    def load_task(self, entry: Entry, workspace: Path, host: HostOptions) -> Task:
        """Load the entry's task. A packed one is unpacked into `workspace`."""
        folder = self._task_folder(entry)
        if (folder / _PACKED).is_file():
            folder = _unpacked(folder / _PACKED, entry.task, workspace)
        task = load_task(folder, host)
        if task.digest != entry.task_digest:
            raise BadInput(
                f"{self._task_folder(entry)}: its files are not those that the suite pinned. Restore them. "
                "To change a task, remove its failures from the suite and add them again."
            )
        return task

    def load_log(self, entry: Entry) -> Trajectory:
        trajectory = read_trajectory(self._log(entry))
        if ids.suite_actions(trajectory.actions) != entry.actions_digest:
            raise BadInput(f"{self._log(entry)}: its actions are not those that the suite pinned. Restore the file.")
        return trajectory
