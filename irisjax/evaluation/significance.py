"""Permutation tests of whether scores link people. They hold for any number of probes, however few.

The unit is the sitting, since the pictures of one sitting are not independent. The statistic is the mean reciprocal
rank of the right answer, which notices both a few sure matches and a weak pull in many.
"""

from collections.abc import Callable

import numpy as np

PERMUTATIONS = 20_000  # the most that are tried by default, so the least p-value is 0.00005
PERMUTATIONS_AT_ONCE = 250
ENOUGH_AS_GOOD = 20  # the test stops once this many permutations have done as well (Besag and Clifford 1991)
MAX_PAIRS = 600  # of sittings of the same person; more would only cost time
ROUNDING = 1e-9


def group_means(scores: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Return the mean of the rows of `scores` in each group, in the order of the groups' numbers."""
    order = np.argsort(groups, kind="stable")
    _, starts, sizes = np.unique(groups[order], return_index=True, return_counts=True)
    return np.add.reduceat(scores[order], starts, axis=0, dtype=np.float64) / sizes[:, None]


def _reciprocal_ranks(scores: np.ndarray) -> np.ndarray:
    """Return one over each score's rank in its row. Equal scores share their mean rank."""
    scores = scores.astype(np.float32)  # so that means which differ only by rounding are equal
    ranks = np.empty(scores.shape)
    for row, values in enumerate(scores):
        ordered = np.sort(values)
        below = np.searchsorted(ordered, values, side="left")
        not_above = np.searchsorted(ordered, values, side="right")
        ranks[row] = len(values) - (below + not_above - 1) / 2
    return 1 / ranks


def _p_value(statistic: Callable[[np.ndarray], np.ndarray], count: int, permutations: int) -> float:
    """Return how often a random order of `count` things gives a statistic as high as their true order does."""
    rng = np.random.default_rng(0)
    true_order = np.arange(count)[None]
    observed = statistic(true_order).item()
    tried = 0
    as_good: list[int] = []  # how many orders had been tried when each did as well
    while tried < permutations:
        orders = rng.permuted(np.repeat(true_order, PERMUTATIONS_AT_ONCE, axis=0), axis=1)
        as_good += (tried + 1 + np.flatnonzero(statistic(orders) >= observed - ROUNDING)).tolist()
        tried += PERMUTATIONS_AT_ONCE
        if len(as_good) >= ENOUGH_AS_GOOD:
            return ENOUGH_AS_GOOD / as_good[ENOUGH_AS_GOOD - 1]
    return (len(as_good) + 1) / (tried + 1)


def pairs_p_value(
    scores: np.ndarray, people: np.ndarray, gallery_is_treated: bool, permutations: int = PERMUTATIONS
) -> float:
    """Return the p-value for sittings of one person being more alike than others.

    Args:
        scores: `[S, S]` mean scores of each treated sitting against each sitting of the gallery.
        people: `[S]`, whose each sitting is.
        gallery_is_treated: Whether the columns are the same pictures as the rows, and so move with them.
        permutations: The most orders to try. The p-value is at least one over this.
    """
    count = len(people)
    others = ~np.eye(count, dtype=bool)
    if gallery_is_treated:  # no order pairs a sitting with itself, so that score takes no rank from the others
        scores = np.where(others, scores, -np.inf)
    credit = _reciprocal_ranks(scores)
    pairs = np.argwhere(np.equal.outer(people, people) & others)
    rows, columns = np.random.default_rng(0).permutation(pairs)[:MAX_PAIRS].T

    def statistic(orders: np.ndarray) -> np.ndarray:
        return credit[orders[:, rows], orders[:, columns] if gallery_is_treated else columns].mean(1)

    return _p_value(statistic, count, permutations)


def naming_p_value(scores: np.ndarray, people: np.ndarray, permutations: int = PERMUTATIONS) -> float:
    """Return the p-value for `[S, people]` scores of probes' sittings favouring each one's own person, `people[s]`."""
    credit = _reciprocal_ranks(scores)
    return _p_value(lambda orders: credit[orders, people].mean(1), len(people), permutations)
