"""What can be known of passing tests when a runner counts them, and names only those that fail."""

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


def keeps_passes(earlier: Outcomes, later: Outcomes) -> bool | None:
    """Say whether as many tests pass as did earlier, apart from those that are named as failing since."""
    if later.unnamed is None:
        return None
    return later.passes + len(later.failing - earlier.failing) >= earlier.passes
