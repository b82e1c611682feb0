"""Which files a container changed, compared with its image."""

from dataclasses import dataclass, replace
from functools import cached_property
from posixpath import dirname

from sandboxes.file_state import FileState
from sandboxes.files import NETWORK_FILES, Files
from sandboxes.sandbox import Sandbox, start_sandbox

_KERNEL_ROOTS = {"/proc", "/sys", "/dev"}


@dataclass(frozen=True)
class Change:
    """None stands for a path that does not exist."""

    before: FileState | None
    after: FileState | None


class ChangeTracker:
    """Finds candidates by change time, and compares them with an untouched container of the same image.

    So the cost follows the number of changes, apart from one `find`, and a file that was only touched is no change.
    """

    def __init__(self, sandbox: Sandbox) -> None:
        self._sandbox = sandbox
        self.files = Files(sandbox)
        self._paths: set[str] = set()
        self._listed: set[str] = set()
        self._original_children: set[str] = set()
        self._original: dict[str, FileState | None] = {}
        self._stamps: dict[str, tuple[float, str]] = {}
        self._current: dict[str, FileState] = {}
        self.revision = 0
        """Grows with each scan that finds anything touched since the last, be it only a file's time."""

    @cached_property
    def image_files(self) -> Files:
        """The files as the image has them."""
        spec = replace(self._sandbox.spec, network=False, run_entrypoint=False)
        return Files(self._sandbox.cleanup.enter_context(start_sandbox(self._sandbox.engine, spec)))

    def scan(self) -> dict[str, Change]:
        if self.files.has_tools:
            stamps = self.files.changed()
            paths = self._with_moved_and_deleted(set(stamps))
        else:
            stamps, paths = {}, self.files.changed_by_engine()
        paths -= {"/", *_KERNEL_ROOTS}
        stale = {path for path in paths if path not in stamps or stamps[path] != self._stamps.get(path)}
        current = {path: self._current[path] for path in (paths - stale) & self._current.keys()}
        current |= self.files.states(stale)
        self.revision += (stamps, current, paths) != (self._stamps, self._current, self._paths)
        self._stamps, self._current, self._paths = stamps, current, paths
        unknown = paths - self._original.keys()
        self._original |= dict.fromkeys(unknown) | (self.image_files.states(unknown) if unknown else {})
        return {
            path: Change(self._original[path], self._current.get(path))
            for path in sorted(paths)
            if self._original[path] != self._current.get(path)
        }

    def _with_moved_and_deleted(self, touched: set[str]) -> set[str]:
        """A deleted path has no change time, and a moved directory's content keeps its old one. Their parents tell."""
        if not self.image_files.has_tools:
            return touched | self.files.changed_by_engine()
        self._original_children |= self.image_files.children(touched - self._listed)
        self._listed |= touched
        before = {path for path in self._original_children if dirname(path) in touched}
        now = self.files.children(touched)
        deleted, moved_in = before - now, now - before - touched
        return touched | deleted | moved_in | self.image_files.descendants(deleted) | self.files.descendants(moved_in)

    def is_mounted(self, path: str) -> bool:
        """Whether a snapshot would lose a change to this path."""
        roots = ("/dev/shm", *NETWORK_FILES, *self._sandbox.volumes)
        return any(f"{path}/".startswith(f"{root.rstrip('/')}/") for root in roots)
