"""Recognition rates. Scores are similarities, and a comparison that failed scores `-inf`.

Genuine scores compare a picture with its own identity, and impostor scores with another.
"""

import warnings
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from irisjax.errors import InputError
from irisjax.ops.checks import check_float

Labels = Sequence[str] | np.ndarray


class ErrorCurve(NamedTuple):
    """The false match rate and the false non-match rate at each of the rising thresholds."""

    fmr: np.ndarray
    fnmr: np.ndarray
    thresholds: np.ndarray


def pair_scores(scores: np.ndarray, identities: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
    """Return the genuine and the impostor scores among the `[N, N]` of a set with itself, without the diagonal.

    Each identity must be one iris. Where it may stand for both of a person's eyes, use `search_among`.
    """
    check_float("scores", scores, f"{len(identities)} {len(identities)}")
    same = np.equal.outer(np.asarray(identities), np.asarray(identities))
    return scores[same & ~np.eye(len(same), dtype=bool)], scores[~same]


def share_below(scores: np.ndarray, thresholds: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
    """Return the share of `[P, ...]` scores below each threshold. `[P]` weights say how much each row counts."""
    if weights is None:
        return np.searchsorted(np.sort(scores, axis=None), thresholds) / scores.size
    order = np.argsort(scores, axis=None)
    each_weight = np.repeat(weights, scores.size // len(scores))
    weight_below = np.append(0, np.cumsum(each_weight[order]))
    return weight_below[np.searchsorted(scores.ravel()[order], thresholds)] / weight_below[-1]


def det_curve(genuine: np.ndarray, impostor: np.ndarray, weights: np.ndarray | None = None) -> ErrorCurve:
    """Return the detection error trade-off of two kinds of scores. A failed comparison is never accepted.

    With `[P]` weights, both kinds have a row for each probe.
    """
    if genuine.size == 0 or impostor.size == 0:
        raise InputError("error rates need two pictures of one eye, and two different eyes")
    scores = np.append(genuine, impostor)
    thresholds = np.append(np.unique(scores[np.isfinite(scores)]), np.array([np.inf]))
    fmr = 1 - share_below(impostor, thresholds, weights)
    fnmr = share_below(genuine, thresholds, weights)
    return ErrorCurve(fmr, fnmr, thresholds)


def crossing(fmr: np.ndarray, fnmr: np.ndarray) -> float:
    """Return the rate at which a falling and a rising error rate meet."""
    return float(np.interp(0, fnmr - fmr, fnmr))


def equal_error_rate(genuine: np.ndarray, impostor: np.ndarray, weights: np.ndarray | None = None) -> float:
    """Return the error rate at the threshold where false matches are as common as false non-matches."""
    curve = det_curve(genuine, impostor, weights)
    return crossing(curve.fmr, curve.fnmr)


def fnmr_at(genuine: np.ndarray, impostor: np.ndarray, fmr: float) -> float:
    """Return the false non-match rate at the lowest threshold whose false match rate is at most `fmr`."""
    curve = det_curve(genuine, impostor)
    return float(curve.fnmr[curve.fmr <= fmr][0])


def best_per_identity(scores: np.ndarray, gallery: np.ndarray, count: int) -> np.ndarray:
    """Return `[P, count]`: each probe's best of `[P, G]` scores for each identity. `gallery` holds their numbers."""
    return np.stack([scores[:, gallery == number].max(1, initial=-np.inf) for number in range(count)], axis=1)


def first_place(scores: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """Return whether the best of each row of scores is in its column. Ties share the credit; a failure gets none."""
    is_best = (scores == scores.max(1, keepdims=True)) & np.isfinite(scores)
    ties = np.maximum(np.count_nonzero(is_best, axis=1), 1)
    return np.where(is_best[np.arange(len(scores)), columns], 1 / ties, 0)


class Search(NamedTuple):
    """Each probe's score against each identity, `[P, I]`, and the number of the probe's own identity, `[P]`."""

    scores: np.ndarray
    own: np.ndarray

    @property
    def genuine(self) -> np.ndarray:
        """`[P]`, each probe's score against its own identity."""
        return self.scores[np.arange(len(self.own)), self.own]

    @property
    def impostor(self) -> np.ndarray:
        """`[P, I - 1]`, its scores against the others."""
        is_other = np.arange(self.scores.shape[1]) != self.own[:, None]
        return self.scores[is_other].reshape(len(self.own), -1)

    @property
    def hits(self) -> np.ndarray:
        """`[P]`, whether each probe's own identity comes first."""
        return first_place(self.scores, self.own)

    @property
    def rank1(self) -> float:
        """The share of probes whose own identity comes first."""
        return float(self.hits.mean())

    @property
    def eer(self) -> float:
        """The equal error rate."""
        return equal_error_rate(self.genuine, self.impostor)


def search(scores: np.ndarray, probes: Labels, gallery: Labels) -> Search:
    """Search a gallery for each probe, given their `[P, G]` scores and their identities.

    A probe scores against an identity by that identity's best picture. So where an identity holds both of a person's
    eyes, the other eye never counts as a missed match. The identities are numbered in their sorted order.
    """
    check_float("scores", scores, f"{len(probes)} {len(gallery)}")
    names, numbers = np.unique([*probes, *gallery], return_inverse=True)
    probe_numbers, gallery_numbers = np.split(numbers, [len(probes)])
    return Search(best_per_identity(scores, gallery_numbers, len(names)), probe_numbers)


def search_among(scores: np.ndarray, identities: Labels) -> Search:
    """Search for each picture among the others, given their `[N, N]` scores. An identity's only picture is no probe."""
    _, numbers, sizes = np.unique(identities, return_inverse=True, return_counts=True)
    is_probe = sizes[numbers] > 1
    without_diagonal = np.where(np.eye(len(scores), dtype=bool), -np.inf, scores)
    return search(without_diagonal[is_probe], numbers[is_probe], numbers)


def rank1(scores: np.ndarray, probes: Labels, gallery: Labels) -> float:
    """Return the share of probes whose best of `[P, G]` scores is for their own identity."""
    return search(scores, probes, gallery).rank1


def classification(predicted: np.ndarray, truth: np.ndarray) -> dict[str, float]:
    """Return the style paper's `accuracy`, macro `F1` and Matthews correlation `MCC` of `[N]` class numbers."""
    from sklearn.metrics import f1_score, matthews_corrcoef

    with warnings.catch_warnings(action="ignore", category=UserWarning):  # one test picture in a class is fine
        f1 = f1_score(truth, predicted, average="macro")
        mcc = matthews_corrcoef(truth, predicted)
    return {"accuracy": float(np.mean(predicted == truth)), "F1": float(f1), "MCC": float(mcc)}
