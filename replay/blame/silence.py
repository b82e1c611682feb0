"""What a runner's totals say of the tests that it does not name."""

from bisect import bisect
from collections.abc import Sequence

from replay.blame.outcomes import Outcomes


def places_of_absence(test_id: str, gradings: Sequence[Outcomes]) -> list[int]:
    """Return the places of the gradings that are silent on a test, and may not have run it.

    Those ran fewer tests than the nearest ones that name it. So a new test that fails has not been broken, and a
    failing test that is deleted has not been mended.
    """
    naming = [at for at, grading in enumerate(gradings) if test_id in grading.named]
    places = []
    for at, grading in enumerate(gradings):
        if not grading.counted or test_id in grading.named:
            continue
        after = bisect(naming, at)
        nearest = naming[max(0, after - 1) : after + 1]
        if nearest and all(gradings[other].ran > grading.ran for other in nearest):
            places.append(at)
    return places


def is_temporary(test_id: str, gradings: Sequence[Outcomes]) -> bool:
    """Say whether the run added a test and took it away again, as an agent does with one that it tries things with."""
    start, end = gradings[0], gradings[-1]
    if start.counted or end.counted or test_id in start.named or test_id in end.named:
        return False
    naming = [grading for grading in gradings if test_id in grading.named]
    return bool(naming) and _lacks_only_removed_tests(end, naming[-1], start)


def keeps_passes(start: Outcomes, earlier: Outcomes, later: Outcomes) -> bool | None:
    """Say whether as many tests pass as did earlier, apart from temporary ones and those that are named as failing."""
    if later.unnamed is None:
        return None
    if later.ran >= start.ran and _lacks_only_removed_tests(later, earlier, start):
        return True
    return later.passes + len(later.failing - earlier.failing) >= earlier.passes


def _lacks_only_removed_tests(later: Outcomes, earlier: Outcomes, start: Outcomes) -> bool:
    """A test can also be missing at the start and again later because it is skipped, or cannot be imported."""
    if start.skipped is None or earlier.skipped is None or later.skipped is None:
        return False
    return later.skipped <= earlier.skipped
