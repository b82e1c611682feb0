"""What one grading says of each test, including the tests that it does not name."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

from replay.blame.runners import counted_passes, counted_skips, named_outcomes
from replay.core.rewards import succeeded
from replay.grading import Grade
from sandboxes.terminal.screen import plain_text

_PASSING = ("passed", "xpass")
# Pytest stops with `-x`, Go at a panic, and cargo after the first program with a failure.
_STOPPED_EARLY = re.compile(
    r"^!+ stopping after \d+ failures? !+$|^panic: |^error: test failed, to rerun |^Bail out!", re.MULTILINE
)
_COLLECTION_FAILED = re.compile(
    r"^ERROR \S+\.py(?: - |$)|^ERROR: \S+ \(unittest\.loader\.|\[build failed\]$", re.MULTILINE
)
# Go has no totals. These lines are a test that failed, and a package whose tests all passed.
_GO_RAN = re.compile(r"^--- FAIL: |^ok +\t", re.MULTILINE)
_CUT = re.compile(r"^\[\.\.\. \d+ \w+ omitted \.\.\.\]$", re.MULTILINE)


@dataclass(frozen=True)
class Outcomes:
    """One grading of one state. For a test, True means that it passes, and None that this is unknown."""

    reward: float | None = None
    named: Mapping[str, bool] = field(default_factory=dict)
    unnamed: bool | None = None
    """This is the outcome of every test that the verifier does not name."""
    problem: str | None = None
    counted: int | None = None
    """The runner's totals say that this many tests passed. It is None if their names say so, or if nothing does."""
    skipped: int | None = None
    """The runner passed over this many tests, and ran all others. It is None unless it is known to have found all."""
    reason: str | None = None
    """This says why the reward is 0 though the verifier did not say so, as when it hung."""

    def of_test(self, test_id: str) -> bool | None:
        return self.named.get(test_id, self.unnamed)

    @property
    def of_check(self) -> bool | None:
        if self.reward is None:
            return None
        return succeeded(self.reward)

    @cached_property
    def failing(self) -> set[str]:
        return {test_id for test_id, passes in self.named.items() if not passes}

    @property
    def passes(self) -> int:
        if self.counted is None:
            return len(self.named) - len(self.failing)
        return self.counted

    @property
    def ran(self) -> int:
        return self.passes + len(self.failing)


def outcomes_of(grade: Grade) -> Outcomes:
    if grade.status == "tampered":
        return Outcomes(problem=f"The verifier was tampered with: {grade.reason}")
    if grade.status == "error":
        return Outcomes(problem=grade.reason)

    output = plain_text(grade.longer_output or grade.output)
    named = {test_id: outcome in _PASSING for test_id, outcome in grade.tests_by_id.items()}
    # Other names than these come from the output, so more of them may have stood in a part that was cut.
    lacks_names = not named and bool(_CUT.search(output))
    named = named or named_outcomes(output)
    counted = None
    if lacks_names or not any(named.values()):
        counted = counted_passes(output)
    found = Outcomes(grade.reward, named, counted=counted, reason=grade.reason)
    if lacks_names:
        return replace(found, unnamed=found.of_check or None)
    skipped = None
    if not (grade.reason or _COLLECTION_FAILED.search(output) or _STOPPED_EARLY.search(output)):
        skipped = counted_skips(output)
    return replace(found, unnamed=_outcome_of_unnamed(found, output), skipped=skipped)


def _outcome_of_unnamed(found: Outcomes, output: str) -> bool | None:
    """A test that is gone has not passed, as when its module cannot be imported. But silence can mean other things."""
    lacks_module = bool(_COLLECTION_FAILED.search(output))
    if _STOPPED_EARLY.search(output) and not lacks_module:
        return None
    # By default, many runners name only the tests that fail.
    if found.counted is not None:
        return found.counted > 0
    if found.passes or found.reason:
        return False
    if _GO_RAN.search(output):
        # A test's name does not show whether it is in the package that failed to build.
        return None if lacks_module else True
    return (found.reward or 0) >= 1
