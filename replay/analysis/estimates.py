"""Rates and their 95% intervals, with the task as the unit."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.special import stdtrit

from replay.analysis.standings import Estimate

Floats = Sequence[float] | NDArray[np.float64]
_Z = 1.959964
_BOOTSTRAP_DRAWS = 1000


def rate(by_task: Floats, trials: int) -> Estimate:
    """The mean of the tasks' success rates, with Wilson's interval at the effective sample size (Korn and Graubard).

    That size lies between the number of tasks, if a task's trials always agree, and the number of trials.
    It is then reduced for the few degrees of freedom.
    """
    count, mean = len(by_task), float(np.mean(by_task))
    size = float(count)
    if count > 1 and 0 < mean < 1:
        variance = max(float(np.var(by_task, ddof=1)) / count, 1e-12)
        size = max(size, min(trials, mean * (1 - mean) / variance))
    if count > 1:
        size = max(1, size * (_Z / float(stdtrit(count - 1, 0.975))) ** 2)
    centre = (mean + _Z**2 / (2 * size)) / (1 + _Z**2 / size)
    half = _Z * math.sqrt(mean * (1 - mean) / size + _Z**2 / (4 * size**2)) / (1 + _Z**2 / size)
    return Estimate(value=mean, low=0 if mean == 0 else centre - half, high=1 if mean == 1 else centre + half)


def difference(first: Estimate, second: Estimate, first_by_task: Floats, second_by_task: Floats) -> Estimate:
    """`first` less `second` on the same tasks, with Newcombe's interval for pairs."""
    count, correlation = len(first_by_task), 0.0
    if np.ptp(first_by_task) > 1e-9 and np.ptp(second_by_task) > 1e-9:
        # Shrunk, or a few tasks that happen to agree would give an interval of no width.
        correlation = float(np.corrcoef(first_by_task, second_by_task)[0, 1]) * count / (count + 2)

    def reach(one: float, two: float) -> float:
        return math.sqrt(max(0, one**2 + two**2 - 2 * correlation * one * two))

    value = first.value - second.value
    return Estimate(
        value=value,
        low=max(-1, value - reach(first.value - first.low, second.high - second.value)),
        high=min(1, value + reach(first.high - first.value, second.value - second.low)),
    )


def pass_at(k: int, successes: int, trials: int) -> float:
    """The chance that one of k attempts succeeds, without bias."""
    return 1 - math.comb(trials - successes, k) / math.comb(trials, k)


def pass_all(k: int, successes: int, trials: int) -> float:
    """The chance that all of k attempts succeed, without bias."""
    return math.comb(successes, k) / math.comb(trials, k)


def _tau_b(first: NDArray[np.float64], second: NDArray[np.float64]) -> float | None:
    one, two = (np.sign(np.subtract.outer(rates, rates).round(9)) for rates in (first, second))
    scale = math.sqrt(np.abs(one).sum() * np.abs(two).sum())
    return float((one * two).sum() / scale) if scale else None


def kendall_tau(first: Sequence[Floats], second: Sequence[Floats]) -> Estimate | None:
    """Tau-b between two orders of the models, each given by its rates on the same tasks. None if either is all ties.

    The interval comes from resampling the tasks.
    """
    one, two = np.array(first), np.array(second)
    if len(one) < 2 or (value := _tau_b(one.mean(axis=1), two.mean(axis=1))) is None:
        return None
    random, count = np.random.default_rng(0), one.shape[1]
    lows, highs = [], []
    for _ in range(_BOOTSTRAP_DRAWS):
        weights = np.bincount(random.integers(count, size=count), minlength=count) / count
        drawn = _tau_b(one @ weights, two @ weights)
        lows.append(-1 if drawn is None else drawn)
        highs.append(1 if drawn is None else drawn)
    # Fewer tasks than this separate no two models, and resampling them only feigns certainty.
    if count < 6:
        return Estimate(value=value, low=-1, high=1)
    low, high = np.quantile(lows, 0.025, method="lower"), np.quantile(highs, 0.975, method="higher")
    return Estimate(value=value, low=min(value, float(low)), high=max(value, float(high)))
