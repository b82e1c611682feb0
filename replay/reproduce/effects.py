"""What each action did to the files, and which of that a recovery took back."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass

from pydantic import BaseModel

from replay.manifest import is_incidental
from sandboxes.changes import ChangeTracker
from sandboxes.file_state import FileState
from sandboxes.files import Files

_MAX_TEXT_FILES_PER_ACTION = 500


class Effect(BaseModel):
    action: int
    path: str
    before: FileState | None
    added_lines: list[str] = []
    """Digests of the lines that the action added to a text file."""


def _lines(text: str) -> set[str]:
    return {hashlib.sha256(line.encode()).hexdigest()[:12] for line in text.split("\n") if line.strip()}


class EffectTracer:
    def __init__(self, tracker: ChangeTracker) -> None:
        self.effects: list[Effect] = []
        self._tracker = tracker
        self._changes = tracker.scan()
        self._texts = tracker.files.texts({path: change.after for path, change in self._changes.items()})

    def note(self, action: int) -> None:
        """Credit `action` with all that changed since the last call."""
        earlier, changes = self._changes, self._tracker.scan()
        known = earlier | changes
        before = {path: earlier[path].after if path in earlier else change.before for path, change in known.items()}
        after = {path: changes[path].after if path in changes else change.before for path, change in known.items()}
        paths = [path for path in known if before[path] != after[path] and not is_incidental(path)]
        # Git's own files are rewritten by every commit, also by one that builds on the last.
        read = [path for path in paths if "/.git/" not in path][:_MAX_TEXT_FILES_PER_ACTION]
        texts = self._tracker.files.texts({path: after[path] for path in read})
        originals = {path: before[path] for path in texts if path not in earlier and before[path]}
        old_texts = self._texts | (self._tracker.image_files.texts(originals) if originals else {})
        for path in paths:
            comparable = path in texts and (path in old_texts or before[path] is None)
            added = _lines(texts[path]) - _lines(old_texts.get(path, "")) if comparable else set()
            self.effects.append(Effect(action=action, path=path, before=before[path], added_lines=sorted(added)))
            self._texts.pop(path, None)
        self._changes = changes
        self._texts |= texts


@dataclass(frozen=True)
class Undone:
    """The effects that do not stand in a container, by the rule that says so."""

    restored: frozenset[int]
    erased: frozenset[int]


def find_undone(effects: Sequence[Effect], files: Files) -> Undone:
    states = files.states({effect.path for effect in effects})
    texts = files.texts({effect.path: states.get(effect.path) for effect in effects if effect.added_lines})
    lines = {path: _lines(text) for path, text in texts.items()}

    def is_erased(effect: Effect) -> bool:
        readable = effect.path in lines or effect.path not in states
        return bool(effect.added_lines) and readable and lines.get(effect.path, set()).isdisjoint(effect.added_lines)

    return Undone(
        restored=frozenset(at for at, effect in enumerate(effects) if states.get(effect.path) == effect.before),
        erased=frozenset(at for at, effect in enumerate(effects) if is_erased(effect)),
    )


def undone_actions(effects: Sequence[Effect], at_start: Undone, at_end: Undone) -> list[int]:
    """The actions that a recovery undid. On a path where it undid nothing, the failure's own undoing is not its."""
    newly = (at_end.restored - at_start.restored) | (at_end.erased - at_start.erased)
    paths = {effects[at].path for at in newly}
    return sorted({effects[at].action for at in at_end.restored | at_end.erased if effects[at].path in paths})


def rollback_distance(action_count: int, undone: Sequence[int]) -> int:
    return action_count - min(undone) + 1 if undone else 0
