"""How an attacker's genuine and impostor scores are distributed, and how far they overlap."""

from dataclasses import dataclass

import numpy as np

from irisjax.evaluation.intervals import Estimate
from irisjax.recognition.scores import Search, crossing, equal_error_rate, share_below

RESAMPLES = 300  # of the people, for the interval of the equal error rate
THRESHOLDS = 256  # quantiles of the genuine scores, and as many of the impostors', at which those errors are counted
HISTOGRAM_BINS = 40


@dataclass(frozen=True)
class Histogram:
    """The share of scores between each two edges, against the right person and against the others."""

    edges: list[float]
    genuine: list[float]
    impostor: list[float]


def equal_error_interval(found: Search, weights: np.ndarray) -> Estimate:
    """Return the equal error rate of a search for people, with its 95% interval from resampling them.

    The `[P]` weights of the probes sum to one for each person.
    """
    genuine = found.genuine
    impostor = found.impostor
    levels = np.linspace(0, 1, THRESHOLDS)
    quantiles = [np.quantile(scores, levels, method="nearest") for scores in (genuine, impostor)]
    thresholds = np.append(np.unique(quantiles), np.array([np.inf]))
    each_persons = [found.own == person for person in np.unique(found.own)]
    missed = np.array([share_below(genuine[rows], thresholds, weights[rows]) for rows in each_persons])
    falsely_matched = 1 - np.array([share_below(impostor[rows], thresholds, weights[rows]) for rows in each_persons])
    count = len(each_persons)
    draws = np.random.default_rng(0).multinomial(count, np.full(count, 1 / count), RESAMPLES) / count
    resampled = list(map(crossing, draws @ falsely_matched, draws @ missed))
    rate = equal_error_rate(genuine, impostor, weights)
    low, high = np.quantile(resampled, [0.025, 0.975]).tolist()
    return Estimate(rate, min(low, rate), max(high, rate))


def score_histogram(genuine: np.ndarray, impostor: np.ndarray) -> Histogram:
    """Return how the two kinds of scores are distributed, over the same bins."""
    edges = np.histogram_bin_edges(np.append(genuine, impostor).astype(np.float64), HISTOGRAM_BINS)

    def shares(scores: np.ndarray) -> list[float]:
        counts, _ = np.histogram(scores, edges)
        return (counts / scores.size).round(5).tolist()

    return Histogram(edges.tolist(), shares(genuine), shares(impostor))
