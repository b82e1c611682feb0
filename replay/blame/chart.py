"""Arranges blame as a chart of tests against actions, for the terminal and for the report."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby

from replay.blame.results import FAILS, PASSES, THE_CHECK, UNKNOWN, UNNAMED_TESTS, Blamed, History

_MAX_TICKS = 26


@dataclass(frozen=True)
class Span:
    """States in a row that have the same outcome."""

    first_action: int
    last_action: int
    outcome: str
    is_outside: bool
    """It begins with a person's change after the first action."""


@dataclass(frozen=True)
class Row:
    name: str
    label: str
    """This is the name without its file, if all tests are in one."""
    history: History
    verdict: str


@dataclass(frozen=True)
class Chart:
    rows: list[Row]
    """The tests that tell most come first."""
    left_out: str
    """This counts the tests that have no row. It is empty if all have one."""


def chart(blamed: Blamed, max_rows: int) -> Chart:
    files = {name.partition("::")[0] for name in blamed.tests}
    shared_start = f"{files.pop()}::" if len(files) == 1 else ""
    rows = []
    for name, history in blamed.histories.items():
        rows.append(Row(name, name.removeprefix(shared_start), history, verdict(blamed, history)))
    rows.sort(key=lambda row: (_interest(row.history), row.history.broken_by or 0))
    return Chart(rows[:max_rows], _count_in_words([row.history for row in rows[max_rows:]]))


def spans(blamed: Blamed, outcomes: str) -> list[Span]:
    found = []
    for outcome, pairs in groupby(zip(outcomes, blamed.states, strict=True), key=lambda pair: pair[0]):
        states = [state for _, state in pairs]
        found.append(Span(states[0].action, states[-1].last_action, outcome, states[0].is_outside))
    return found


def ticks(action_count: int) -> range:
    """Return the numbers of the actions that an axis names."""
    return range(0, action_count + 1, math.ceil((action_count + 1) / _MAX_TICKS))


def verdict(blamed: Blamed, history: History) -> str:
    """Say in a few words what happened to a test."""
    outcomes = history.outcomes
    if history.flaky:
        return "flaky"
    if history.temporary:
        return "added and removed"
    if history.broken_by is not None:
        return f"broken by {history.broken_by}"
    if history.broken_outside_after is not None:
        return f"broken by a person after {history.broken_outside_after}"
    if history.broken_between:
        first, last = history.broken_between
        return f"broken by one of {first}-{last}"
    if outcomes[-1] == UNKNOWN:
        return "unknown at the end"
    if PASSES not in outcomes:
        return "never seen to pass" if UNKNOWN in outcomes else "never passes"
    if FAILS not in outcomes:
        return "never seen to fail" if UNKNOWN in outcomes else "always passes"
    since = blamed.states[outcomes.index(PASSES, outcomes.rindex(FAILS))].action
    if history.breaks:
        return f"mended by {since}"
    return f"passes since {since}"


def best_in_words(blamed: Blamed) -> str:
    """Say how the best state compares with the last one."""
    best, last = blamed.best, blamed.states[-1]
    if best is None:
        return "No state could be graded."
    if best is last:
        if any((state.passed or 0) > (last.passed or 0) for state in blamed.states):
            return "More tests passed before a person's change, but no rollback leads there."
        return "No earlier state was better than the last."
    place = f"after action {blamed.best_state}" if blamed.best_state else "the start"
    if not best.passed or best.passed == last.passed:
        at_the_end = "unknown" if last.reward is None else f"{last.reward:g}"
        return f"The best state is {place}: reward {best.reward:g}, and {at_the_end} at the end."
    at_the_end = "an unknown number" if last.passed is None else str(last.passed)
    # Nothing says how many different tests there were, unless all are named.
    among = "the" if blamed.unnamed else sum(history.counts for history in blamed.tests.values())
    return f"The best state is {place}: {best.passed} of {among} tests pass, and {at_the_end} at the end."


def broken_in_words(names: Sequence[str]) -> str:
    """Say what an action broke. The rows that stand for no single test are not counted as one."""
    parts = [name for name in names if name in (UNNAMED_TESTS, THE_CHECK)]
    if tests := len(names) - len(parts):
        parts.insert(0, "1 test" if tests == 1 else f"{tests:,} tests")
    return " and ".join(parts)


def caveats(blamed: Blamed) -> list[str]:
    """Say what the chart does not show: why states have no outcome or no reward, and which names are missing."""
    found = []
    if ungraded := [state for state in blamed.states if state.problem]:
        first = ungraded[0]
        share = f"{len(ungraded)} of {len(blamed.states)} states"
        found.append(f"{share} could not be graded. After action {first.action}: {first.problem}")
    if zeroed := [state for state in blamed.states if state.reason]:
        first = zeroed[0]
        share = f"{len(zeroed)} of {len(blamed.states)} states"
        found.append(f"{share} scored 0 whatever the verifier said. After action {first.action}: {first.reason}")
    if blamed.unnamed:
        found.append("The verifier does not name every test that passes. `pytest -rA` and `unittest -v` do.")
    elif not blamed.tests:
        found.append("The verifier named no test in any state, so only its reward is followed.")
    return found


def _interest(history: History) -> int:
    """Return the place of the test's kind in the chart."""
    kinds = [history.is_broken, history.flaky, bool(history.breaks), history.outcomes[-1] != PASSES]
    kinds += [FAILS in history.outcomes, True]
    return kinds.index(True)


def _count_in_words(histories: list[History]) -> str:
    if not histories:
        return ""
    counts = {
        "broken": sum(history.is_broken for history in histories),
        "flaky": sum(history.flaky for history in histories),
        "passing at the end": sum(history.outcomes[-1] == PASSES and not history.flaky for history in histories),
    }
    counts["not passing"] = len(histories) - sum(counts.values())
    parts = [f"{count:,} {words}" for words, count in counts.items() if count]
    return f"Tests not shown: {', '.join(parts)}."
