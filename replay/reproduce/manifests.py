"""Comparing the files that a log's run changed with those that a replay changed."""

import re
from dataclasses import replace

from replay.masks import Masks
from replay.trajectory import FileChange, Manifest


def _same(one: FileChange | None, two: FileChange | None) -> bool:
    if (
        one
        and two
        and one.state
        and two.state
        and one.clockless_digest
        and one.clockless_digest == two.clockless_digest
    ):
        return _same_but_content(one, two)
    return one is not None and two is not None and one.state == two.state


def _same_but_content(one: FileChange, two: FileChange) -> bool:
    states = [change.state and replace(change.state, size=0, digest="") for change in (one, two)]
    return states[0] == states[1]


def _alike(one: str, two: str) -> bool:
    """Whether two paths could be the same one with another random or numbered name."""
    left, right = one.split("/"), two.split("/")
    return (
        len(left) == len(right)
        and (len(left) == 2 or left[1] == right[1])
        and all(
            len(a) == len(b) or re.sub(r"\d+", "", a) == re.sub(r"\d+", "", b) for a, b in zip(left, right, strict=True)
        )
    )


def _leaves(manifest: Manifest, masks: Masks) -> Manifest:
    """Without the directories that merely hold other changes: which of those exist can be a matter of chance."""
    parents = {path[: match.start()] for path in manifest for match in re.finditer("/", path)}
    by_chance = re.compile(r"/objects/[0-9a-f]{2}$")
    masked = {path: masks.clock(path) for path in manifest}
    unique = len(set(masked.values())) == len(masked)
    return {
        masked[path] if unique else path: change
        for path, change in manifest.items()
        if not (path in parents and by_chance.search(path))
    }


def differing_files(
    logged: Manifest, replayed: Manifest, second: Manifest | None, masks: Masks
) -> list[tuple[str, FileChange | None, FileChange | None]]:
    """Each path that differs, with both sides. What also differs between two replays is left out."""
    logged, replayed = _leaves(logged, masks), _leaves(replayed, masks)
    paths = sorted(path for path in logged.keys() | replayed.keys() if not _same(logged.get(path), replayed.get(path)))
    if second is not None:
        other = _leaves(second, masks)
        paths = [
            path for path in paths if not _has_volatile_content(logged.get(path), replayed.get(path), other.get(path))
        ]
        for random in [path for path in paths if path not in logged and path not in other]:
            twins = (path for path in paths if path not in replayed and _alike(path, random))
            if twin := next((path for path in twins if _same_but_content(logged[path], replayed[random])), None):
                paths = [path for path in paths if path not in (random, twin)]
    return [(path, logged.get(path), replayed.get(path)) for path in paths]


def _has_volatile_content(logged: FileChange | None, first: FileChange | None, second: FileChange | None) -> bool:
    if _same(logged, second):
        return True
    if not (logged and first and second):
        return False
    # Two texts that differ in clock times alone show nothing about the rest, which must then match the log.
    return not _same(first, second) and _same_but_content(logged, first)
