"""The results of blame, as the API and `--json` give them."""

from pydantic import BaseModel

PASSES = "P"
FAILS = "F"
VARIES = "~"
"""Gradings of one state disagree."""
UNKNOWN = "?"
"""The state could not be graded, or the runner's output does not show whether the test ran."""
THE_CHECK = "the check"
UNNAMED_TESTS = "unnamed tests"


class State(BaseModel):
    """A state of the container, which lasts until something changes it."""

    action: int
    """This action led to the state. The start has 0."""
    last_action: int
    """The state still held after this action."""
    is_outside: bool = False
    """A person's change after `action` led to the state, and not that action."""
    reward: float | None = None
    passed: int | None = None
    """This counts the tests that pass, but for flaky and temporary ones. It is None if there is a problem."""
    problem: str | None = None
    """This says why the state could not be graded."""
    reason: str | None = None
    """This says why the reward is 0 though the verifier did not say so, as when it hung."""


class History(BaseModel):
    """How one test fared over a run."""

    outcomes: str
    """This has a letter for each state: `P` passes, `F` does not, `~` varies and `?` is unknown."""
    broken_by: int | None = None
    """The last action after which it went from passing to failing, if it still fails at the end."""
    flaky: bool = False
    temporary: bool = False
    """The run added the test, and removed it again."""
    breaks: list[int] = []
    """These are all actions that broke it, even if it was mended later."""
    broken_outside_after: int | None = None
    """It was last broken by a person's change after this action."""
    broken_between: tuple[int, int] | None = None
    """It was last broken by one of these actions or those between. The states that would tell have no outcome."""

    @property
    def counts(self) -> bool:
        """Whether it can blame an action, and has a say in the best state."""
        return not (self.flaky or self.temporary)

    @property
    def is_broken(self) -> bool:
        """Whether it passed once and fails at the end, whoever is to blame."""
        causes = (self.broken_by, self.broken_outside_after, self.broken_between)
        return any(cause is not None for cause in causes)


class Blamed(BaseModel):
    """What the gradings of a failure's states show."""

    tests: dict[str, History] = {}
    unnamed: History | None = None
    """This follows the tests that the runner counts and does not name. It fails while some of them are lost."""
    check: History | None = None
    """This is the history of the verifier as a whole, which passes if the reward is above zero."""
    best_state: int | None = None
    """After this many actions the most tests passed. It is the latest such state."""
    states: list[State] = []
    gradings: int = 0
    """There is one for each distinct state."""
    regradings: int = 0
    """These further gradings told broken tests from flaky ones."""
    replays: int = 0
    """One replay saves all states. A state that no image can hold takes another for each grading."""
    error: str | None = None

    @property
    def histories(self) -> dict[str, History]:
        """The named tests, with the unnamed ones and with the whole check where those tell more."""
        found = dict(self.tests)
        if self.unnamed and (self.unnamed.is_broken or self.unnamed.breaks or self.unnamed.flaky):
            found[UNNAMED_TESTS] = self.unnamed
        if self.check is None:
            return found
        broke_alone = self.check.is_broken and not any(test.is_broken for test in found.values())
        if broke_alone or not self.tests:
            found[THE_CHECK] = self.check
        return found

    @property
    def guilty_actions(self) -> dict[int, list[str]]:
        """The actions that are blamed, in their order, each with the tests that it broke."""
        found: dict[int, list[str]] = {}
        for name, history in self.histories.items():
            if history.broken_by is not None:
                found.setdefault(history.broken_by, []).append(name)
        return dict(sorted(found.items()))

    @property
    def best(self) -> State | None:
        if self.best_state is None:
            return None
        return [state for state in self.states if state.action <= self.best_state][-1]
