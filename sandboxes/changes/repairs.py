"""What a container that starts from a snapshot needs, to behave like the one that was saved.

`docker commit` cuts times to whole seconds, and make and `test -nt` go by the rest. Hard links in any image part as
soon as one name is written to. And the engine unpacks a file from before 1970 or after 2262 with the time 0.
"""

import shlex
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from itertools import chain
from posixpath import dirname

from sandboxes.control import script
from sandboxes.file_details import NS_PER_SEC, FileDetails, as_seconds
from sandboxes.file_state import FileState
from sandboxes.protocols import Sandbox
from sandboxes.values import SCRATCH

_PATHS_PER_TOUCH = 200
_CLOCK_MARGIN_SEC = 0.001
_UNPACKED_TIMES_NS = range(1 << 63)


@dataclass(frozen=True)
class Repairs:
    links: dict[str, str] = field(default_factory=dict)
    """This maps each further name of a file to its first name."""
    times_ns: dict[str, int] = field(default_factory=dict)


def hard_links(states: Mapping[str, FileState], details: Mapping[str, FileDetails]) -> dict[str, str]:
    """Map each further name of a file to its first name."""
    first_names: dict[object, str] = {}
    links = {}
    for path in sorted(details):
        if states[path].kind != "file":
            continue
        # Layers can lie on several file systems, so an inode's number alone proves nothing.
        first = first_names.setdefault((details[path], states[path]), path)
        if first != path:
            links[path] = first
    return links


def plan_repairs(states: Mapping[str, FileState], details: Mapping[str, FileDetails], *, is_commit: bool) -> Repairs:
    """Plan the repairs from the paths that the saved container touched."""
    links = hard_links(states, details)
    retimed = set(links.values())
    retimed.update(path for path, each in details.items() if each.modified_ns not in _UNPACKED_TIMES_NS)
    if is_commit:
        retimed.update(path for path, each in details.items() if each.modified_ns % NS_PER_SEC)
    if is_commit or retimed:
        # A commit may leave out a directory of which only the time changed, and the other repairs can change that time.
        retimed.update(path for path in details if states[path].kind == "directory")
    return Repairs(links, {path: details[path].modified_ns for path in sorted(retimed)})


def _by_time(times_ns: Mapping[str, int]) -> list[str]:
    """Return the arguments of `set_times`. The clock for files moves in ticks, so many files share one `touch`."""
    paths_at: defaultdict[int, list[str]] = defaultdict(list)
    for path, time_ns in times_ns.items():
        paths_at[time_ns].append(path)
    words = []
    for time_ns, paths in paths_at.items():
        for at in range(0, len(paths), _PATHS_PER_TOUCH):
            words += [f"@{as_seconds(time_ns)}", *paths[at : at + _PATHS_PER_TOUCH]]
    return words


def _set_times_at_once(sandbox: Sandbox, times_ns: Iterable[tuple[str, int]]) -> bool:
    """Use one process of Perl, where `touch` takes one for each time. Returns False if that did not work."""
    words = (str(word) for path, time_ns in times_ns for word in (*divmod(time_ns, NS_PER_SEC), path))
    perl = f'exec -c perl -e {shlex.quote(script("changes/times.pl"))} "$HOSTTYPE"'
    return bool(sandbox.control.run(f"printf '%s\\0' {shlex.join(words)} | {perl}"))


def repair(sandbox: Sandbox, repairs: Repairs) -> bool:
    """Make the repairs in a new container. Returns False if its tools could not."""
    if not (repairs.links or repairs.times_ns):
        return True
    if not sandbox.control.call("relink", *chain.from_iterable(repairs.links.items())):
        return False
    # On fuse-overlayfs the first touch of a path in the image stamps its directory, so those get a second turn.
    parents = set(map(dirname, repairs.times_ns))
    again = {path: time_ns for path, time_ns in repairs.times_ns.items() if path in parents}
    left_to_touch = []
    if not _set_times_at_once(sandbox, chain(repairs.times_ns.items(), again.items())):
        left_to_touch = _by_time(repairs.times_ns) + _by_time(again)
    finished = sandbox.control.call("set_times", f"{SCRATCH}/clock", *left_to_touch)
    if not finished:
        return False
    # The repairs gave these files new change times. Without this, each scan would read them all.
    sandbox.disk.untouched_until = float(finished[0]) - _CLOCK_MARGIN_SEC
    return True
