"""The record of which files a run changed."""

import bisect
import hashlib
import re
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime

from replay.masks import Masks
from replay.trajectory import FileChange, Manifest
from sandboxes.changes import Change
from sandboxes.files import Files

# Tools write these on their own, with content that depends on the machine or the moment.
_INCIDENTAL = re.compile(
    r"/(__pycache__|\.pytest_cache)(/|$)|/\.git/(index|COMMIT_EDITMSG|ORIG_HEAD|FETCH_HEAD)$"
    r"|/\.(\w+_history|lesshst|viminfo|wget-hsts)$|^/var/cache/ldconfig/"
)
_MAX_TEXT_FILES = 500
# A file's change time comes from a clock that lags by up to one kernel tick.
_TICK_SEC = 0.005


def is_incidental(path: str) -> bool:
    return bool(_INCIDENTAL.search(path))


def build_manifest(changes: Mapping[str, Change], files: Files, action_times: Sequence[float]) -> Manifest:
    """`action_times` are the Unix times at which the actions began."""
    kept = {path: change for path, change in changes.items() if not is_incidental(path)}
    texts = files.texts({path: change.after for path, change in list(kept.items())[:_MAX_TEXT_FILES]})
    masks = Masks([datetime.now(UTC)])
    manifest = {}
    for path, change in kept.items():
        began = bisect.bisect(action_times, change.changed_at + _TICK_SEC) if change.changed_at else 0
        manifest[path] = FileChange(state=change.after, action=began or None)
        if path in texts and (clockless := masks.clock(texts[path])) != texts[path]:
            manifest[path].clockless_digest = hashlib.sha256(clockless.encode()).hexdigest()[:16]
    return manifest
