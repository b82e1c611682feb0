"""Paired tests. They are exact, so the same data always gives the same verdict."""

import math
from collections.abc import Sequence

import numpy as np

from replay.analysis.estimates import Floats
from replay.analysis.standings import Tally

ALPHA = 0.05
_GRID = 360
_MAX_EXACT_PAIRS = 200
_COUNTS_SHARE = 0.02
"""The part of ALPHA that the test of the counts gets."""


def sign_flip(differences: Floats) -> float:
    """The chance of a sum at least this large, if each difference could as well have had the other sign."""
    steps = np.rint(np.asarray(differences) * _GRID).astype(int)
    steps = steps[steps != 0]
    if not len(steps):
        return 1.0
    steps //= np.gcd.reduce(steps)
    if len(steps) > _MAX_EXACT_PAIRS:
        return math.erfc((steps.sum() - 1) / math.sqrt(2 * (steps**2).sum())) / 2
    chances = np.ones(1)
    for step in np.abs(steps):
        chances = (np.pad(chances, (0, step)) + np.pad(chances, (step, 0))) / 2
    return min(1.0, float(chances[steps[steps > 0].sum() :].sum()))


def _counts_test(pairs: Sequence[tuple[Tally, Tally]]) -> float:
    """The chance of so few successes on the second side, if each pair's trials could be dealt to the sides anew."""
    chances = np.ones(1)
    for old, new in pairs:
        won, trials = old.successes + new.successes, old.trials + new.trials
        ways = [math.comb(won, k) * math.comb(trials - won, new.trials - k) for k in range(new.trials + 1)]
        chances = np.convolve(chances, [each / math.comb(trials, new.trials) for each in ways])
    return float(chances[: sum(new.successes for _, new in pairs) + 1].sum())


def regression_p(pairs: Sequence[tuple[Tally, Tally]]) -> float:
    """One-sided, for a drop from each pair's first tally to its second.

    The sign-flip test takes the pair as the unit, and needs five that changed. A small share of the error rate goes
    to a test of the counts, which also notices a few that collapsed.
    """
    by_signs, by_counts = sign_flip([old.rate - new.rate for old, new in pairs]), _counts_test(pairs)
    if any(old.trials != new.trials for old, new in pairs):
        # The difference of two rates from unequal numbers of trials is skewed, which misleads the signs alone.
        by_signs = max(by_signs, by_counts)
    return min(1.0, by_signs / (1 - _COUNTS_SHARE), by_counts / _COUNTS_SHARE)
