"""Means with 95% intervals. Pictures of one person are not independent, so the people decide an interval's width."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

NORMAL_QUANTILE = 1.96  # 95% of a normal distribution lies within this many deviations


@dataclass(frozen=True)
class Estimate:
    """A figure and its 95% interval, which is None if a single person gave all the data."""

    value: float
    low: float | None
    high: float | None


def _variance_of_mean(values: np.ndarray, people: Sequence[object] | np.ndarray) -> tuple[float, int]:
    """Return the cluster-robust variance of the values' mean, and the number of people. One person gives infinity."""
    names, numbers = np.unique(np.asarray(people), return_inverse=True)
    count = len(names)
    if count < 2:
        return np.inf, count
    residuals = np.bincount(numbers, values - values.mean())
    return float(np.square(residuals).sum() * count / (count - 1) / len(values) ** 2), count


def share_interval(hits: np.ndarray, people: Sequence[object] | np.ndarray, trials: int | None = None) -> Estimate:
    """Return the mean of `[N]` values in [0, 1], with Wilson's interval for the effective number of trials.

    That number lies between the number of people and `trials`, which is N by default.
    """
    hits = np.asarray(hits, float)
    share = float(hits.mean())
    variance, person_count = _variance_of_mean(hits, people)
    effective = float(person_count)
    if variance > 0:
        effective = max(min(share * (1 - share) / variance, trials or len(hits)), person_count)
    pull = NORMAL_QUANTILE**2 / effective
    centre = (share + pull / 2) / (1 + pull)
    reach = np.sqrt(pull * share * (1 - share) + pull**2 / 4) / (1 + pull)
    return Estimate(share, float(np.clip(centre - reach, 0, share)), float(np.clip(centre + reach, share, 1)))


def mean_interval(
    values: np.ndarray, people: Sequence[object] | np.ndarray, within: tuple[float, float] = (-np.inf, np.inf)
) -> Estimate | None:
    """Return the mean of the finite ones among `[N]` values, with Student's interval, or None if there is none.

    The interval is cut off at `within`, the least and the most that a value can be.
    """
    from scipy.special import stdtrit

    known = np.isfinite(values)
    if not known.any():
        return None
    values = np.asarray(values, float)[known]
    mean = float(values.mean())
    variance, person_count = _variance_of_mean(values, np.asarray(people)[known])
    if person_count < 2:
        return Estimate(mean, None, None)
    reach = float(stdtrit(person_count - 1, 0.975) * np.sqrt(variance))
    least, most = within
    return Estimate(mean, max(mean - reach, least), min(mean + reach, most))
