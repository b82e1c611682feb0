"""The rules that turn the gradings of a run's states into blame. They need no container."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise

from replay.blame.outcomes import Outcomes
from replay.blame.results import FAILS, PASSES, UNKNOWN, VARIES, Blamed, History, State
from replay.blame.silence import is_temporary, keeps_passes, places_of_absence
from replay.core.verifier_output import shortened_names


@dataclass(frozen=True)
class Graded:
    """A state with all its gradings. Equal states share one list of them."""

    action: int
    gradings: list[Outcomes]
    is_outside: bool = False


def conclude(run: Sequence[Graded], action_count: int) -> Blamed:
    """Return the history of each test, and the best state."""
    by_id = _test_histories(run)
    short_names = shortened_names(dict.fromkeys(by_id, ""))
    tests = dict(zip(short_names, by_id.values(), strict=True))
    unnamed = _unnamed_history(run)
    check = _history(run, "".join(_letter(each.of_check for each in graded.gradings) for graded in run))
    flaky = [test_id for test_id, history in by_id.items() if history.flaky]
    is_count_steady = not (unnamed and unnamed.flaky)

    states = []
    for at, graded in enumerate(run):
        first = graded.gradings[0]
        last_action = _last_action(run, at, action_count)
        state = State(action=graded.action, last_action=last_action, is_outside=graded.is_outside)
        state.reward, state.problem, state.reason = first.reward, first.problem, first.reason
        if first.counted and is_count_steady:
            state.passed = max(0, first.counted - sum(bool(first.of_test(test_id)) for test_id in flaky))
        elif not first.problem:
            state.passed = sum(history.outcomes[at] == PASSES for history in tests.values() if history.counts)
        states.append(state)

    if flaky or not is_count_steady:
        # One flaky test makes the whole check a matter of chance.
        check = History(outcomes=check.outcomes, flaky=True)
    best_state = _best_state(states, is_reward_steady=not check.flaky)
    return Blamed(tests=tests, unnamed=unnamed, check=check, states=states, best_state=best_state)


def states_in_doubt(run: Sequence[Graded]) -> set[int]:
    """Return the places of the states on both sides of each test's last break, unless the test is known to be flaky."""
    places: set[int] = set()
    for history in _telling_histories(run):
        falls = _falls(history.outcomes)
        if falls and history.counts:
            places.update(falls[-1])
    return places


def looks_unsteady(run: Sequence[Graded]) -> bool:
    """Say whether a test is flaky, or has broken as often as a flaky one would."""
    return any(history.flaky or len(_falls(history.outcomes)) > 1 for history in _telling_histories(run))


def _telling_histories(run: Sequence[Graded]) -> Iterable[History]:
    return conclude(run, run[-1].action).histories.values()


def _test_histories(run: Sequence[Graded]) -> dict[str, History]:
    test_ids: dict[str, bool] = {}
    for graded in run:
        for grading in graded.gradings:
            test_ids |= grading.named
    return {test_id: _test_history(run, test_id) for test_id in test_ids}


def _test_history(run: Sequence[Graded], test_id: str) -> History:
    firsts = [graded.gradings[0] for graded in run]
    letters = [_letter(each.of_test(test_id) for each in graded.gradings) for graded in run]
    if VARIES not in letters and is_temporary(test_id, firsts):
        return History(outcomes="".join(letters), temporary=True)
    for at in places_of_absence(test_id, firsts):
        if letters[at] == PASSES:
            letters[at] = UNKNOWN
    return _history(run, "".join(letters))


def _unnamed_history(run: Sequence[Graded]) -> History | None:
    """Follow the tests that are only counted as one, which fails while some that have passed are missing."""
    start = run[0].gradings[0]
    most: Outcomes | None = None
    letters = []
    for graded in run:
        first = graded.gradings[0]
        if first.counted and (most is None or first.passes >= most.passes):
            most = first
        if most:
            letters.append(_letter(keeps_passes(start, most, each) for each in graded.gradings))
        else:
            letters.append(UNKNOWN if first.unnamed is None else FAILS)
    if most is None:
        return None
    return _history(run, "".join(letters))


def _letter(outcomes: Iterable[bool | None]) -> str:
    """Sum up what the gradings of one state say."""
    known = set(outcomes) - {None}
    if len(known) > 1:
        return VARIES
    if not known:
        return UNKNOWN
    return PASSES if True in known else FAILS


def _falls(outcomes: str) -> list[tuple[int, int]]:
    """Return the places of each passing state and of the failing one that comes next among those with an outcome."""
    known = [at for at, letter in enumerate(outcomes) if letter != UNKNOWN]
    return [(one, two) for one, two in pairwise(known) if (outcomes[one], outcomes[two]) == (PASSES, FAILS)]


def _history(run: Sequence[Graded], outcomes: str) -> History:
    history = History(outcomes=outcomes, flaky=VARIES in outcomes)
    falls = _falls(outcomes)
    if history.flaky or not falls:
        return history
    history.breaks = [run[two].action for one, two in falls if two == one + 1 and not run[two].is_outside]
    if outcomes[-1] != FAILS:
        return history

    passing, failing = falls[-1]
    if failing > passing + 1:
        history.broken_between = run[passing + 1].action, run[failing].action
    elif run[failing].is_outside:
        history.broken_outside_after = run[failing].action
    else:
        history.broken_by = run[failing].action
    return history


def _last_action(run: Sequence[Graded], at: int, action_count: int) -> int:
    if at == len(run) - 1:
        return action_count
    following = run[at + 1]
    if following.is_outside:
        return following.action
    return following.action - 1


def _best_state(states: Sequence[State], is_reward_steady: bool) -> int | None:
    """Return the latest number of actions after which the most tests passed. The reward decides between equals."""
    candidates = []
    for state, following in zip(states, [*states[1:], None], strict=True):
        # Going back to an action brings a person's changes after it along, so they end the state one action earlier.
        last_action = following.action - 1 if following else state.last_action
        if state.passed is None or last_action < state.action:
            continue
        reward = state.reward if is_reward_steady else None
        candidates.append((state.passed, reward or 0, last_action))
    if not candidates:
        return None
    _, _, best = max(candidates)
    return best
