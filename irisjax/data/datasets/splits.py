"""Choosing from a data set: samples to learn from and to test on, a smaller set, and donors."""

import math
from collections import defaultdict
from collections.abc import Sequence
from itertools import zip_longest

import numpy as np

from irisjax.data.datasets.samples import Sample
from irisjax.errors import InputError, check_range

ONE_HELD_OUT_IN = 5
LEAST_IMAGES_PER_IDENTITY = 3
LEAST_KEPT_PER_IDENTITY = 10  # under a limit; two of them are then held out


def by_identity(samples: Sequence[Sample]) -> dict[str, list[int]]:
    """Return the places in `samples` of each identity's images."""
    groups = defaultdict(list)
    for index, sample in enumerate(samples):
        groups[sample.identity].append(index)
    return dict(groups)


def split_by_image(samples: Sequence[Sample], seed: int = 42) -> tuple[list[Sample], list[Sample]]:
    """Return the style paper's training and test sets: a fifth of each identity's images is for testing.

    Identities with under three images are left out.
    """
    groups = [group for group in by_identity(samples).values() if len(group) >= LEAST_IMAGES_PER_IDENTITY]
    if len(groups) < 2:
        raise InputError("the data needs two identities or more with at least three images each")
    rng = np.random.default_rng(seed)
    train: list[Sample] = []
    test: list[Sample] = []
    for group in groups:
        count = max(1, round(len(group) / ONE_HELD_OUT_IN))
        held_out = set(rng.choice(group, count, replace=False))
        train += [samples[index] for index in group if index not in held_out]
        test += [samples[index] for index in group if index in held_out]
    return train, test


def split_by_person(samples: Sequence[Sample], seed: int = 42) -> tuple[list[Sample], list[Sample]]:
    """Return samples to learn from, and those of other people to test on.

    These are the publisher's training split and its validation split, on which the papers' authors score gaze, or its
    test split if it has no other. Without such splits, a fifth of the people is held out.
    """
    published = {sample.split for sample in samples}
    if "train" in published and len(published) > 1:
        test_split = "validation" if "validation" in published else "test"
        train = [sample for sample in samples if sample.split == "train"]
        return train, [sample for sample in samples if sample.split == test_split]
    people = sorted({sample.person for sample in samples})
    if len(people) < 2:
        raise InputError("the data needs two people or more, so that one can be held out")
    count = max(1, len(people) // ONE_HELD_OUT_IN)
    held_out = set(np.random.default_rng(seed).choice(people, count, replace=False))
    train = [sample for sample in samples if sample.person not in held_out]
    return train, [sample for sample in samples if sample.person in held_out]


def limited(samples: Sequence[Sample], limit: int | None) -> list[Sample]:
    """Return at most `limit` samples in their order, with enough of each identity to learn from and to test on.

    The identities, and the publisher's splits, take turns. Each identity gives samples that are evenly spaced.
    """
    check_range("limit", limit, at_least=2 * LEAST_IMAGES_PER_IDENTITY)
    if limit is None or limit >= len(samples):
        return list(samples)
    by_split = defaultdict(list)
    for group in by_identity(samples).values():
        by_split[samples[group[0]].split].append(group)
    groups = [group for turn in zip_longest(*by_split.values()) for group in turn if group is not None]
    each = max(math.ceil(limit / len(groups)), min(LEAST_KEPT_PER_IDENTITY, limit // max(len(by_split), 2)))
    chosen = []
    for group in groups:
        places = np.linspace(0, len(group), min(each, len(group)), endpoint=False).astype(int)
        chosen += [group[place] for place in places]
    return [samples[index] for index in sorted(chosen[:limit])]


def draw_donors(people: Sequence[str] | np.ndarray, seed: int, among: np.ndarray | None = None) -> np.ndarray:
    """Return for each picture the number of a random one of another person, given whose each picture is.

    The donors come from the same pictures, or from others whose people are given as `among`.
    """
    people = np.asarray(people)
    among = people if among is None else among
    shows_one_person = len(among) > 0 and (among == among[0]).all()
    if len(among) == 0 or (shows_one_person and among[0] in people):
        raise InputError("a donor must be another person, and the pictures show only one")
    rng = np.random.default_rng(seed)
    donors = rng.integers(len(among), size=len(people))
    while (same := among[donors] == people).any():
        donors[same] = rng.integers(len(among), size=np.count_nonzero(same))
    return donors
