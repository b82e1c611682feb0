"""The state of files in a container."""

import hashlib
import tarfile
from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any

from sandboxes.changes.archives import engine_path, open_download
from sandboxes.changes.entries import Entry, Listings, parse_listings
from sandboxes.control import rows
from sandboxes.file_details import FileDetails, parse_details
from sandboxes.file_state import MAX_HASHED_BYTES, FileState, Kind, small_files
from sandboxes.names import storable
from sandboxes.protocols import Sandbox

_KINDS: dict[str, Kind] = {"d": "directory", "l": "link"}
_EMPTY_DIGEST = hashlib.sha256().hexdigest()
_FEW_FILES = 10
_FEW_BYTES = 64_000


def has_content(entry: Entry) -> bool:
    """Say whether the path must be read to learn its state."""
    return entry.kind == "file" and 0 < entry.size <= MAX_HASHED_BYTES


class Files:
    """Asks GNU find inside the container, and the engine where the image lacks it or the agent broke it."""

    def __init__(self, sandbox: Sandbox) -> None:
        self._sandbox = sandbox
        self._call = sandbox.control.call

    @property
    def has_tools(self) -> bool:
        return bool(self._call("has_gnu_tools"))

    def is_touched(self, path: str) -> bool:
        """Say whether the path has been written since the container was made. Needs `has_tools`."""
        since = f"@{self._sandbox.disk.untouched_until}"
        return bool(self._call("find", path, "-maxdepth", "0", "-newerct", since, "-print0"))

    def changed_by_engine(self) -> set[str]:
        """List the touched and deleted paths outside of mounts. This is slow, but needs nothing in the container."""
        return self._sandbox.disk.changed_paths()

    def listings(self, directories: Collection[str]) -> Listings | None:
        """Return what lies directly in these directories, or None if the container lacks the tools that tell."""
        return parse_listings(directories, self._call("listings", *directories))

    def _ask_about(self, function: str, paths: Collection[str]) -> list[str]:
        # Given no paths, find would list the working directory.
        if not paths:
            return []
        return self._call(function, *paths)

    def states(self, paths: Collection[str]) -> dict[str, FileState]:
        """Return the states of those paths that exist."""
        if not paths:
            return {}
        if not self.has_tools:
            return self._states_from_export(set(paths))
        states = {}
        for path, letter, mode, owner, size, link_target in rows(self._call("describe", *paths), 6):
            if letter == "f":
                states[path] = FileState("file", mode, owner, int(size))
            else:
                states[path] = FileState(_KINDS.get(letter, "special"), mode, owner, 0, link_target)
        hashed = [path for path, state in states.items() if state.kind == "file" and state.size <= MAX_HASHED_BYTES]
        for path, digest in self._digests(hashed).items():
            states[path] = replace(states[path], digest=digest)
        return states

    def states_of(self, entries: Mapping[str, Entry]) -> dict[str, FileState]:
        """Return the states of paths that have just been listed. Those that have gone since are left out."""
        sizes = {path: entry.size for path, entry in entries.items() if has_content(entry)}
        digests = self._digests_of_few(sizes)
        digests |= self._digests(sizes.keys() - digests.keys())
        states = {}
        for path, entry in entries.items():
            if path in digests:
                states[path] = entry.state(digests[path])
            elif entry.kind == "file" and entry.size == 0:
                states[path] = entry.state(_EMPTY_DIGEST)
            elif not has_content(entry):
                states[path] = entry.state()
        return states | self.states(entries.keys() - states.keys())

    def _digests_of_few(self, sizes: Mapping[str, int]) -> dict[str, str]:
        """Hash a few small files on the host, which is quicker than starting a program in the container."""
        if not 0 < len(sizes) <= _FEW_FILES or sum(sizes.values()) > _FEW_BYTES:
            return {}
        fields = self._sandbox.scout.ask("contents", str(_FEW_BYTES), *sizes, may_restart=False) or []
        return {
            path: hashlib.sha256(bytes.fromhex(content)).hexdigest()
            for path, content in rows(fields, 2)
            if path in sizes
        }

    def _digests(self, paths: Collection[str]) -> dict[str, str]:
        lines = (line.partition("  ") for line in self._ask_about("digests", paths))
        wanted = set(paths)
        return {path: digest for digest, _, path in lines if path in wanted}

    def details(self, paths: Collection[str]) -> dict[str, FileDetails] | None:
        """Return the details of those paths that exist, or None if the container lacks the tools that tell."""
        if not paths:
            return {}
        if not self.has_tools:
            return None
        listing = self._call("attributes", *paths)
        if not listing:
            return None
        return parse_details(self._call("details", *paths), listing[0])

    def times_ns(self, paths: Collection[str]) -> dict[str, int]:
        """Return the modification times of those paths that exist, or none if the container lacks GNU find."""
        if not paths:
            return {}
        details = parse_details(self._call("details", *paths), "")
        return {path: each.modified_ns for path, each in details.items()}

    def texts(self, states: Mapping[str, FileState | None]) -> dict[str, str]:
        """Return the content of those files that are small and hold text."""
        fields = self._ask_about("texts", small_files(states))
        return dict(zip(fields[::2], fields[1::2], strict=True))

    def _states_from_export(self, paths: set[str]) -> dict[str, FileState]:
        # A hard link names an earlier entry, so the states of all entries are kept.
        seen: dict[str, FileState] = {}
        with open_download(self._sandbox.disk.export()) as tar:
            for entry in tar:
                if entry.islnk():
                    state = seen[engine_path(entry.linkname)]
                else:
                    state = _entry_state(tar, entry)
                seen[engine_path(entry.name)] = state
                # The engine and the container spell a name that is not UTF-8 differently.
                seen["/" + storable(entry.name).strip("/")] = state
        return {path: seen[path] for path in paths & seen.keys()}


def _entry_state(tar: tarfile.TarFile, entry: tarfile.TarInfo) -> FileState:
    mode = f"{entry.mode & 0o7777:o}"
    owner = f"{entry.uid}:{entry.gid}"
    if entry.isdir():
        return FileState("directory", mode, owner)
    if entry.issym():
        return FileState("link", mode, owner, 0, storable(entry.linkname))
    if not entry.isfile():
        return FileState("special", mode, owner)
    digest = ""
    if entry.size <= MAX_HASHED_BYTES:
        content: Any = tar.extractfile(entry)
        digest = hashlib.file_digest(content, "sha256").hexdigest()
    return FileState("file", mode, owner, entry.size, digest)
