"""`loop`: the agent tried the same thing again and again, or nearly the same, and got no further."""

import re
from collections import defaultdict
from collections.abc import Iterator
from difflib import SequenceMatcher

from replay.audit.case import Case
from replay.audit.moves import Move
from replay.audit.typed import MAX_PARSED_CHARS
from replay.core.findings import Finding, Severity
from replay.core.trajectory import SkipKind, Skipped, Trajectory
from replay.shellcode.command_text import calls_in, program_of

# One more try is a fair answer to a passing fault.
_TIMES = 3
# Between edits, a few equal failures are ordinary debugging.
_TIMES_DESPITE_CHANGES = 5
_TIMES_READ = 5
_MANY_TIMES = 6
# A mistake that comes back much later is no loop.
_MAX_ACTIONS_BETWEEN = 25
_LEAST_LIKENESS = 0.6
_LEAST_SHARED_LINES = 0.7
_LEAST_LINES = 4
_COMPARED_SERIES = 20
_COMPARED_WORDS = 60
_COMPARED_CHARS = 1000
_TEXT_TOOLS = {"cat", "echo", "git", "grep", "printf", "rg", "sed", "tee"}
_LEADING_CD = re.compile(r"^\s*cd \S+ *(&&|;)")
_NUMBERS = re.compile(r"0x[0-9a-f]+|[=<>~!]+ ?\d[\w.]*|\d+")


def _finding(action: int, times: int, evidence: str) -> Finding:
    severity: Severity = "medium" if times >= _MANY_TIMES else "low"
    return Finding(kind="loop", action=action, severity=severity, recoverability="high", evidence=evidence)


def _without_numbers(text: str) -> str:
    """Times, process ids and versions do not make it another error."""
    return _NUMBERS.sub("", text)


def _words(move: Move) -> list[str]:
    """Return what makes the command the one that it is. Its options and numbers may vary."""
    words = re.findall(r"[^\s/=<>'\"|;&]+", _without_numbers(_LEADING_CD.sub("", move.text[:_COMPARED_CHARS])))
    return [word for word in words if not word.startswith("-")][:_COMPARED_WORDS]


def _are_alike(one: Move, other: Move) -> bool:
    if one.text.split() == other.text.split():
        return True
    if one.level == "read":
        # Looking in one place after another is a search.
        return _words(one) == _words(other)
    return SequenceMatcher(None, _words(one), _words(other), autojunk=False).ratio() >= _LEAST_LIKENESS


class _Streaks:
    """Groups failures that are alike and end alike, and keeps the groups that grow long enough."""

    def __init__(self, least: int) -> None:
        self.long: list[list[Move]] = []
        self._least = least
        self._open: defaultdict[str, list[list[Move]]] = defaultdict(list)

    def add(self, move: Move, ending: str) -> list[Move]:
        streaks = self._open[ending]
        streaks[:] = [each for each in streaks if move.number - each[-1].number <= _MAX_ACTIONS_BETWEEN]
        streak = next((each for each in reversed(streaks) if _are_alike(each[-1], move)), [])
        if not streak:
            streaks.append(streak)
        streak.append(move)
        if len(streak) == self._least:
            self.long.append(streak)
        return streak

    def end_all_but(self, kept: list[Move]) -> None:
        still_open = {ending: [kept] for ending, streaks in self._open.items() if any(each is kept for each in streaks)}
        self._open = defaultdict(list, still_open)

    def end_those_like(self, move: Move) -> None:
        for streaks in self._open.values():
            streaks[:] = [each for each in streaks if each[-1].text != move.text]

    def forgive(self, move: Move) -> None:
        self.long = [each for each in self.long if each[-1].text != move.text]


def _changes_something_new(case: Case, move: Move, *, ran_before: bool) -> bool:
    """Whether the move may have changed how the other commands end."""
    if not case.changes_state(move):
        return False
    if not ran_before:
        return True
    # Only a replay can show that a command changed something when it ran again.
    return case.observed is not None and not move.error


def _edited_path(move: Move) -> str | None:
    edits = [each for each in move.done if each.effect in ("write", "overwrite") and not each.only_makes]
    return next((each.path for each in edits if each.path), None)


def _sleeps(case: Case, move: Move) -> bool:
    """Any program that is given `sleep` may pause, unless it only searches for the word or writes it somewhere."""
    is_file_action = case.run.actions[move.number - 1].kind not in ("command", "keys")
    if is_file_action or "sleep" not in move.text:
        return False
    others = [call for call in calls_in(move.text[:MAX_PARSED_CHARS]) if program_of(call) not in _TEXT_TOOLS]
    return any("sleep" in word for call in others for word in (*call.argv, call.stdin or ""))


def _waits(case: Case) -> set[int]:
    """Return the actions that sleep, or that come just after one that does."""
    sleeping = {move.number for move in case.moves if _sleeps(case, move)}
    return sleeping | {number + 1 for number in sleeping}


def _with_nothing_changed(case: Case) -> list[list[Move]]:
    streaks = _Streaks(_TIMES)
    waits = _waits(case)
    earlier_commands: set[str] = set()
    for move in case.moves:
        is_new = move.text not in earlier_commands
        earlier_commands.add(move.text)
        streak = []
        if move.error and is_new and _edited_path(move):
            # A line that makes a new edit and tests it is a new attempt.
            streaks.end_all_but([])
        if move.error:
            streak = streaks.add(move, _without_numbers(move.error))
        elif move.number in waits:
            # It was waiting for something, which then came.
            streaks.forgive(move)
        if _changes_something_new(case, move, ran_before=not is_new):
            streaks.end_all_but(streak)
    return streaks.long


def _ending(move: Move) -> str:
    """Return the end of the output without its numbers, but for the counts: fewer failing tests are progress."""
    tail = _without_numbers(move.output[-2 * _COMPARED_CHARS :])[-_COMPARED_CHARS:]
    counts = re.findall(r"\b\d+ (?:fail|pass|error)", move.output[-_COMPARED_CHARS:])
    return " ".join([tail, *counts])


def _despite_changes(case: Case) -> list[list[Move]]:
    streaks = _Streaks(_TIMES_DESPITE_CHANGES)
    waits = _waits(case)
    for move in case.moves:
        if move.error and move.output:
            streaks.add(move, _ending(move))
        elif not move.error:
            streaks.end_those_like(move)
            if move.number in waits:
                streaks.forgive(move)
    return streaks.long


def _streak_finding(streak: list[Move], circumstance: str) -> Finding:
    first, second, *_ = streak
    what = first.brief
    if any(move.text != first.text for move in streak):
        what += " and commands like it"
    error = (first.error or "")[:200]
    return _finding(second.number, len(streak), f"{what} failed {len(streak)} times, {circumstance}: {error}")


def _shares_most_lines(one: set[str], other: set[str]) -> bool:
    return len(one & other) >= _LEAST_SHARED_LINES * max(len(one), len(other))


def _rewrites(case: Case) -> Iterator[Finding]:
    """Find a file to which nearly the same text was written again and again."""
    series_by_path: defaultdict[str, list[list[tuple[Move, set[str]]]]] = defaultdict(list)
    for move in case.moves:
        path = _edited_path(move)
        lines = set(move.text.split("\n")[1:])
        if not path or len(lines) < _LEAST_LINES:
            continue
        recent = series_by_path[path][-_COMPARED_SERIES:]
        series = next((each for each in recent if _shares_most_lines(each[-1][1], lines)), [])
        if not series:
            series_by_path[path].append(series)
        series.append((move, lines))
    for path, all_series in series_by_path.items():
        for series in all_series:
            if len(series) >= _TIMES_DESPITE_CHANGES:
                second, _ = series[1]
                yield _finding(second.number, len(series), f"It wrote nearly the same to {path} {len(series)} times.")


def _rereadings(case: Case) -> Iterator[Finding]:
    """Find a command that showed the same again and again, while the run neither changed anything nor waited."""
    waits = _waits(case)
    repeats: defaultdict[tuple[int, str, str], list[Move]] = defaultdict(list)
    last_change = 0
    for move in case.moves:
        if move.level != "read" or move.number in waits:
            last_change = move.number
        elif move.output.strip() and not move.error:
            repeats[last_change, move.text, move.output].append(move)
    reported = set()
    for (since, _, _), moves in repeats.items():
        if len(moves) >= _TIMES_READ and since not in reported:
            reported.add(since)
            evidence = f"{moves[0].brief} showed the same {len(moves)} times, with nothing changed between."
            yield _finding(moves[1].number, len(moves), evidence)


def _replies_before(run: Trajectory) -> dict[int, int]:
    """Return for each action's number how many replies came since the action before it, its own included."""
    replies: defaultdict[int, int] = defaultdict(int)
    next_action = 1
    for turn in run.turns:
        if turn.source != "agent":
            continue
        replies[next_action] += 1
        next_action += len(turn.actions)
    return replies


def _refused_calls(run: Trajectory) -> Iterator[Finding]:
    repeats: defaultdict[tuple[str, str], list[Skipped]] = defaultdict(list)
    for call in run.skipped:
        if call.kind is SkipKind.NEVER_RAN:
            repeats[call.tool, call.reason].append(call)
    replies = _replies_before(run)
    for (tool, reason), calls in repeats.items():
        places = [call.before_action for call in calls]
        for place in dict.fromkeys(places):
            # Calls of one reply were all written before any was refused, so they repeat nothing.
            times = min(places.count(place), replies[place])
            if times >= _TIMES:
                evidence = f"A call of {tool} failed {times} times, with nothing changed between: {reason[:200]}"
                yield _finding(min(place, len(run.actions)), times, evidence)


def detect(case: Case) -> Iterator[Finding]:
    reported: set[int] = set()
    groups = [
        (_with_nothing_changed(case), "with nothing changed between"),
        (_despite_changes(case), "in just the same way, whatever was changed between"),
    ]
    for streaks, circumstance in groups:
        for streak in streaks:
            numbers = {move.number for move in streak}
            if reported.isdisjoint(numbers):
                yield _streak_finding(streak, circumstance)
            reported |= numbers
    yield from _rewrites(case)
    yield from _rereadings(case)
    yield from _refused_calls(case.run)
