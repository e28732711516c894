"""Telling a person's two eyes apart, where a data set files both under one identity."""

import numpy as np

from irisjax.recognition.matchers import IrisCode
from irisjax.recognition.scores import Labels


def iris_numbers(codes: np.ndarray, identities: Labels) -> np.ndarray:
    """Return a number for each picture. Pictures share one if they are of one identity and their iris codes match.

    A picture that matches no other gets a number of its own. So these are labels to learn from. An error rate must not
    rest on them, since they leave out just what the iris code gets wrong.

    Args:
        codes: What `IrisCode` gives for untouched pictures.
        identities: Whose each picture is.
    """
    from sklearn.cluster import AgglomerativeClustering

    matcher = IrisCode()
    grouping = AgglomerativeClustering(
        None, metric="precomputed", linkage="average", distance_threshold=1 - matcher.threshold
    )
    numbers = np.full(len(codes), -1)
    for identity in np.unique(identities):
        rows = np.flatnonzero(np.asarray(identities) == identity)
        scores, _ = matcher.similarity(codes[rows], codes[rows])
        groups = grouping.fit_predict(1 - scores) if len(rows) > 1 else 0
        numbers[rows] = numbers.max() + 1 + groups
    return numbers


def with_lone_pictures_joined(irises: np.ndarray, identities: np.ndarray) -> np.ndarray:
    """Return what `iris_numbers` gave, with each picture that matches no other given its identity's commonest number.

    An evaluation can use these to leave out a probe whose eye the gallery lacks, and still count the hard pictures.
    """
    joined = irises.copy()
    for row in np.flatnonzero(np.bincount(irises)[irises] == 1):
        joined[row] = np.bincount(irises[identities == identities[row]]).argmax()
    return joined
