"""Recognition rates. Scores are similarities, and a failed comparison is `-inf`."""

from collections.abc import Sequence

import numpy as np


def pair_scores(scores: np.ndarray, identities: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
    """Genuine and impostor scores of a set compared with itself, without each image's own."""
    same = np.equal.outer(*[np.asarray(identities)] * 2)
    return scores[same & ~np.eye(len(same), dtype=bool)], scores[~same]


def det_curve(genuine: np.ndarray, impostor: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """False match and false non-match rates at each threshold. A failure is never accepted."""
    scores = np.concatenate([genuine, impostor])
    thresholds = np.append(np.unique(scores[np.isfinite(scores)]), [np.inf])
    below = [np.searchsorted(np.sort(s), thresholds) / len(s) for s in (impostor, genuine)]
    return 1 - below[0], below[1], thresholds


def crossing(fmr: np.ndarray, fnmr: np.ndarray) -> float:
    """Where a falling and a rising error rate meet."""
    return float(np.interp(0, fnmr - fmr, fnmr))


def equal_error_rate(genuine: np.ndarray, impostor: np.ndarray) -> float:
    return crossing(*det_curve(genuine, impostor)[:2])


def fnmr_at(genuine: np.ndarray, impostor: np.ndarray, fmr: float) -> float:
    rates, misses, _ = det_curve(genuine, impostor)
    return float(misses[rates <= fmr][0])


def best_per_identity(scores: np.ndarray, gallery: np.ndarray, count: int) -> np.ndarray:
    """`[probes, count]`: each probe's best score among the images of each numbered identity."""
    return np.stack([scores[:, gallery == i].max(1, initial=-np.inf) for i in range(count)], 1)


def first_place(scores: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """Whether each row's best is at that column; ties share the credit, and a failure gets none."""
    best = (scores == scores.max(1, keepdims=True)) & np.isfinite(scores)
    return best[np.arange(len(scores)), columns] / np.maximum(best.sum(1), 1)


def rank1(scores: np.ndarray, probes: Sequence[str], gallery: Sequence[str]) -> float:
    """The share of probes whose best match shows their own identity."""
    names, numbers = np.unique([*probes, *gallery], return_inverse=True)
    return float(
        first_place(best_per_identity(scores, numbers[len(probes) :], len(names)), numbers[: len(probes)]).mean()
    )


def identification(scores: np.ndarray, truth: np.ndarray, resamples: int = 300) -> dict[str, float | list[float]]:
    """Rank-1 and EER of `[probes, identities]` scores, with 95% intervals from resampling identities."""
    own = np.arange(scores.shape[1]) == truth[:, None]
    people = np.unique(truth)
    draws = np.random.default_rng(0).multinomial(len(people), np.full(len(people), 1 / len(people)), resamples)
    hits = first_place(scores, truth)
    ranks = draws @ np.bincount(truth, hits)[people] / (draws @ np.bincount(truth)[people])
    finite = scores[np.isfinite(scores)]
    cuts = np.append(np.quantile(finite if finite.size else [0], np.linspace(0, 1, 512)), np.inf)

    def below(chosen: np.ndarray) -> np.ndarray:
        groups = [np.sort(scores[truth == p][chosen[truth == p]]) for p in people]
        return draws @ np.stack([np.searchsorted(g, cuts) for g in groups]) / (draws @ list(map(len, groups)))[:, None]

    errors = list(map(crossing, 1 - below(~own), below(own)))
    return {
        "rank1": float(hits.mean()),
        "rank1_interval": np.quantile(ranks, [0.025, 0.975]).tolist(),
        "chance": 1 / scores.shape[1],
        "eer": equal_error_rate(scores[own], scores[~own]),
        "eer_interval": np.quantile(errors, [0.025, 0.975]).tolist(),
        "probes": len(truth),
    }


def classification(predicted: np.ndarray, truth: np.ndarray) -> dict[str, float]:
    """The paper's accuracy, macro F1 and Matthews correlation."""
    import warnings

    from sklearn.metrics import f1_score, matthews_corrcoef

    with warnings.catch_warnings(action="ignore", category=UserWarning):  # one test image per class is fine
        f1, mcc = f1_score(truth, predicted, average="macro"), matthews_corrcoef(truth, predicted)
    return {"accuracy": float(np.mean(predicted == truth)), "F1": float(f1), "MCC": float(mcc)}
