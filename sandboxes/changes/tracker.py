"""Which files a container changed, compared with its image."""

import time
from collections.abc import Collection, Mapping
from dataclasses import dataclass

from sandboxes.changes.entries import Entry, is_directory
from sandboxes.changes.files import Files
from sandboxes.changes.originals import Originals
from sandboxes.changes.walker import CannotList, News, Walker
from sandboxes.file_details import NS_PER_SEC, FileDetails
from sandboxes.file_state import NETWORK_FILES, FileState
from sandboxes.protocols import Sandbox
from sandboxes.values import DESK, SHELF

# The kernel changes these folders by itself, and the engine makes the mount points.
_IGNORED = {"/", "/proc", "/sys", "/dev", SHELF, DESK}
# The clock for files moves in ticks of at most half of this.
_SETTLING_SEC = 0.02
# To hash a larger file takes longer than a tick.
_MAX_UNSETTLED_BYTES = 4 << 20


@dataclass(frozen=True)
class Change:
    """A path's state in the image and now. None stands for a path that does not exist."""

    before: FileState | None
    after: FileState | None


class ChangeTracker:
    """Compares the paths that a container touched with the image's, so a file that was only touched is no change.

    Each look reads only the paths of which the walker has news. In a container that cannot list its own files, the
    engine is asked for all of them each time.
    """

    def __init__(self, sandbox: Sandbox) -> None:
        self._sandbox = sandbox
        self.files = Files(sandbox)
        self.image_files = Originals(sandbox)
        self.changes: dict[str, Change] = {}
        """The paths that differed from the image at the last look."""
        self.touched: dict[str, FileState] = {}
        """The paths that the last look found written in any way, be it only their time or an attribute."""
        self.journal: list[tuple[str, Change | None]] = []
        """Each path whose item in `changes` was ever set or removed, with the item that it had until then."""
        self.revision = 0
        """This grows with each look that finds anything touched since the last, be it only a file's time."""
        self._from_engine: set[str] = set()
        """The paths that the engine listed, if it was asked at the last look."""
        self._start_over()

    def _start_over(self) -> None:
        self._walker = Walker(self._sandbox)
        self._compared: set[str] = set()
        """The listed directories that have been searched for deleted paths."""
        self._unsettled: dict[str, float] = {}
        """The files that may be written again without a new change time, and the moment until which that is so."""

    def scan(self) -> dict[str, Change]:
        """Return the paths that differ from the image now, in order. This relies on no notice."""
        self.look(trusts_notices=False)
        return dict(sorted(self.changes.items()))

    def look(self, *, trusts_notices: bool) -> None:
        """Bring `changes` and `touched` up to date.

        With `trusts_notices`, the time that this takes follows what changed since the last look. The kernel gives no
        notice of a write through a memory map that is still open, or through a hard link that is gone again. The next
        look without `trusts_notices` finds those, unless the mapped page was already waiting to be written out.
        """
        noted = len(self.journal)
        try:
            is_touched = self._look_inside(trusts_notices=trusts_notices)
        except CannotList:
            self._start_over()
            is_touched = self._ask_engine()
        if is_touched or len(self.journal) > noted:
            self.revision += 1

    def lately_written(self) -> dict[str, int] | None:
        """Return, with its change time in nanoseconds, at least each file that was written in the last second.

        This reads no file, and is no look. The result is None if the container cannot tell.
        """
        try:
            entries = self._walker.peek()
        except CannotList:
            return None
        started_ns = self._sandbox.facts.started_at * NS_PER_SEC
        times_ns = {path: entry.changed_ns for path, entry in entries.items() if entry.kind != "directory"}
        return {path: time_ns for path, time_ns in times_ns.items() if time_ns > started_ns}

    def details(self) -> dict[str, FileDetails] | None:
        """Return the details of the touched paths that are on no mount, or None if they cannot be read."""
        return self.files.details([path for path in self.touched if not self.is_mounted(path)])

    def is_mounted(self, path: str) -> bool:
        """Say whether the path lies on a mount, so that a snapshot would lose a change to it."""
        roots = ("/dev/shm", *NETWORK_FILES, *self._sandbox.facts.volumes)
        return any(f"{path}/".startswith(f"{root.rstrip('/')}/") for root in roots)

    def _look_inside(self, *, trusts_notices: bool) -> bool:
        paths = set(self._unsettled)
        paths.update(self._from_engine)
        self._from_engine = set()
        news = self._with_moved_content(self._walker.look(trusts_notices=trusts_notices))
        paths.update(news, self._maybe_deleted(news))
        paths -= _IGNORED

        originals = self.image_files.entries(paths)
        written = {}
        untouched = set()
        for path in paths:
            entry = self._walker.entries.get(path)
            if entry is None:
                if self._walker.is_unlisted(path):
                    untouched.add(path)
            elif self._is_original(path, entry, originals.get(path)):
                untouched.add(path)
            else:
                written[path] = entry
        written |= self._walker.stale_names(written)
        self._note_unsettled(written, news)
        self._record(paths | written.keys(), self.files.states_of(written), untouched - written.keys())
        return bool(news)

    def _ask_engine(self) -> bool:
        paths = self.files.changed_by_engine() - _IGNORED
        states = self.files.states(paths)
        is_touched = states != self.touched
        untouched = (self.changes.keys() | self.touched.keys()) - paths
        self._record(paths | untouched, states, untouched)
        self._from_engine = paths
        return is_touched

    def _is_original(self, path: str, entry: Entry, original: Entry | None) -> bool:
        if original is None:
            return False
        if entry == original:
            return True
        facts = self._sandbox.facts
        changed_at = entry.changed_ns / NS_PER_SEC
        if path in NETWORK_FILES and changed_at <= facts.started_at:
            return True
        was_repaired = facts.created_at < changed_at <= self._sandbox.disk.untouched_until
        # A repaired file keeps its change time when its directory is renamed, and can so take another's place.
        return was_repaired and entry.inode == original.inode

    def _with_moved_content(self, news: News) -> News:
        """Add what lies in an old directory that is in a new place. Some storage drivers move one without a copy."""
        latest = news
        while True:
            unlisted = {
                path: entry
                for path, entry in latest.items()
                if entry and entry.kind == "directory" and path not in self._walker.listed
            }
            originals = self.image_files.entries(unlisted)
            moved = [path for path, entry in unlisted.items() if entry != originals.get(path)]
            if not moved:
                return news
            latest = self._walker.enter(moved)
            news = news | latest

    def _maybe_deleted(self, news: News) -> set[str]:
        """Return the image's paths that the news may have taken away or brought back, without naming them."""
        listed = self._walker.listed
        self._compared.difference_update(path for path in news if path not in listed)
        newly_listed = [path for path in news if path in listed and path not in self._compared]
        self._compared.update(newly_listed)
        missing = self.image_files.children(newly_listed).keys() - _IGNORED
        missing = {path for path in missing if path not in self._walker.entries}

        replaced = [path for path, entry in news.items() if not is_directory(entry)]
        brought_back = [path for path in news if path in self.changes and path not in listed]
        originals = self.image_files.entries({*missing, *replaced, *brought_back})
        return missing | self.image_files.descendants([path for path, each in originals.items() if is_directory(each)])

    def _note_unsettled(self, written: Mapping[str, Entry], news: News) -> None:
        """Have the files of the latest tick read again, until one reading has begun after that tick."""
        now = time.monotonic()
        self._unsettled = {path: until for path, until in self._unsettled.items() if until > now}
        files = {path: entry for path, entry in written.items() if path in news and entry.kind == "file"}
        newest_ns = max((entry.changed_ns for entry in files.values()), default=0)
        for path, entry in files.items():
            if entry.changed_ns == newest_ns and 0 < entry.size <= _MAX_UNSETTLED_BYTES:
                self._unsettled[path] = now + _SETTLING_SEC

    def _record(self, paths: set[str], states: Mapping[str, FileState], untouched: Collection[str]) -> None:
        """Take in these paths. Those that are not `untouched`, and have no state, do not exist."""
        originals = self.image_files.states(paths.difference(untouched))
        for path in paths:
            before, after = originals.get(path), states.get(path)
            if after:
                self.touched[path] = after
            else:
                self.touched.pop(path, None)
            change = Change(before, after) if before != after else None
            if change == self.changes.get(path):
                continue
            self.journal.append((path, self.changes.pop(path, None)))
            if change:
                self.changes[path] = change
