"""A close look at one output picture: is any original's iris, or any other part of its original, still in it?"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import cv2
import numpy as np

from irisjax.evaluation.audit.alignment import Aligned, in_place, moved_back
from irisjax.evaluation.audit.irises import Iris, Match, OriginalIndex, iris_of_strip, match_scores
from irisjax.evaluation.audit.pixels import BROAD, COARSE, FINE, copied_pixels
from irisjax.eye import IRIS, Eye
from irisjax.recognition.matchers import strips_of
from irisjax.segmentation.search import iris_of, is_plainly_open
from irisjax.segmentation.segmenter import Segmenter

KEPT_SHARE = 0.1  # of a picture's pixels; with this many copied, its surroundings are the real ones
LEAST_KEPT_PIXELS = 1000  # of a moved copy, which may cover little of its original
SAME_SKIN_SHARE = 0.12  # of a picture's pixels; shared outlines alone make up to 0.05 agree broadly
KEPT_IRIS_SHARE = 0.2  # of an iris's pixels
LEAST_IRIS_PIXELS = 40
IRIS_RIM = np.ones((5, 5), np.uint8)  # an iris's outermost 2 pixels may be lid or sclera


class Seen(NamedTuple):
    """A picture with the eyes found in it. Each eye's labels and outline are in the whole picture's pixels."""

    image: np.ndarray
    eyes: list[Eye]
    windows: Sequence[Eye]  # the same eyes, as the segmenter gave them

    @property
    def open_eyes(self) -> list[Eye]:
        """The eyes that have an outline."""
        return [eye for eye in self.eyes if eye.outline is not None]


class Comparison(NamedTuple):
    """What one output picture shows. A score is an iris code's, and None where there was no iris to compare."""

    eyes: int = 0  # the open eyes of the original
    own_score: float | None = None  # against its own original
    match: Match | None = None  # the best among all originals
    iris_copied: bool = False  # pixels of an iris are the original's
    doubtful_copied: bool = False  # so are those of something that may be part of a further iris
    picture_copied: bool = False  # no eye could be outlined, and the pixels are the original's
    surroundings_copied: bool = False  # much of the picture is the original's, whether or not the iris is


def seen_in(image: np.ndarray, windows: Sequence[Eye]) -> Seen:
    """Return the picture with the eyes that a segmenter found in windows of it."""
    eyes = []
    for eye in windows:
        left, top = eye.origin
        height, width = eye.labels.shape
        labels = np.zeros(image.shape, np.uint8)
        labels[top : top + height, left : left + width] = eye.labels
        outline = None if eye.outline is None else eye.outline.shifted(left, top)
        eyes.append(replace(eye, image=image, labels=labels, outline=outline, origin=(0, 0)))
    return Seen(image, eyes, windows)


def irises_of(eyes: Sequence[Eye]) -> list[Iris]:
    """Describe the iris of each open eye."""
    if not eyes:
        return []
    return [iris_of_strip(strip, valid) for strip, valid in zip(*strips_of(eyes), strict=True)]


def _disguised_eyes(segmenter: Segmenter, output: Seen) -> list[Eye]:
    """Return the eyes that show once the picture is inverted or turned upright, if it shows no plain eye as it is."""
    if any(map(is_plainly_open, output.eyes)):
        return []
    turned = [np.ascontiguousarray(np.rot90(output.image, quarter)) for quarter in range(4)]
    views = turned[1:] + [255 - view for view in turned]
    return [eye for eye in segmenter(views) if eye.outline is not None]


def _copied(original: np.ndarray, aligned: Aligned) -> tuple[np.ndarray, np.ndarray]:
    """Return masks of where the output repeats the original exactly, and of where it does so at all."""
    exact = copied_pixels(original, aligned.image, FINE) & aligned.covered
    rough = copied_pixels(original, aligned.image, COARSE) & aligned.covered
    return exact, exact | rough


def _shows_same_skin(original: np.ndarray, moved: Aligned, copied: np.ndarray) -> bool:
    """Whether an output that keypoints laid over the original is a copy of it, or another real picture of that skin."""
    if copied.sum() >= max(KEPT_SHARE * moved.covered.sum(), LEAST_KEPT_PIXELS):
        return True
    return bool(np.mean(copied_pixels(original, moved.image, BROAD) & moved.covered) >= SAME_SKIN_SHARE)


def _is_iris_copied(eye: Eye, copied: np.ndarray) -> bool:
    iris = cv2.erode((eye.labels == IRIS).view(np.uint8), IRIS_RIM).view(bool)
    count = np.count_nonzero(iris & copied)
    return bool(count >= LEAST_IRIS_PIXELS and count >= KEPT_IRIS_SHARE * np.count_nonzero(iris))


def _further_eyes(segmenter: Segmenter, original: Seen) -> tuple[list[Eye], list[Eye]]:
    """Search a picture for irises besides those of its open eyes, and return the sure finds and the doubtful ones."""
    sure, doubtful = [], []
    for find in seen_in(original.image, segmenter.search([original.image])[0]).eyes:
        iris = iris_of(find)
        if iris is None or any(eye.open_outline.limbus.radius_at(iris.x, iris.y) < 1 for eye in original.open_eyes):
            continue
        if is_plainly_open(find):
            sure.append(find)
        else:
            doubtful.append(find)
    return sure, doubtful


def _scores_in_place(eyes: Sequence[Eye], irises: Sequence[Iris], aligned: Aligned) -> list[float]:
    """Read the output where the original has each iris, so that a confused segmenter cannot pass for privacy."""
    placed = [replace(eye, image=aligned.image, labels=eye.labels * aligned.covered) for eye in eyes]
    return [match_scores(probe, [iris])[0] for probe, iris in zip(irises_of(placed), irises, strict=True)]


def compare(
    segmenter: Segmenter, index: OriginalIndex, original: Seen | None, output: Seen, *, thorough: bool = True
) -> Comparison:
    """Compare an output with its own original and with all the others.

    Args:
        segmenter: For a further search, where the pictures call for one.
        index: All the originals.
        original: The output's own original, or None if it has none.
        output: The picture to be shared, of any size.
        thorough: Whether also to undo shifts, turns and the like. A video needs that only when its scene changes.
    """
    if np.ptp(output.image) == 0:
        return Comparison(eyes=0 if original is None else len(original.open_eyes))
    found = output.open_eyes + (_disguised_eyes(segmenter, output) if thorough else [])
    probes = irises_of(found)
    matches = [match for match in map(index.best_match, probes) if match is not None]
    best_match = max(matches, key=lambda match: match.score, default=None)
    if original is None:
        return Comparison(match=best_match)
    return _compare_with_own(segmenter, original, output, probes, thorough)._replace(match=best_match)


def _compare_with_own(
    segmenter: Segmenter, original: Seen, output: Seen, probes: Sequence[Iris], thorough: bool
) -> Comparison:
    views = [in_place(original.image, output.image)]
    exact, copied = _copied(original.image, views[0])
    surroundings_copied = copied.mean() >= KEPT_SHARE
    if thorough and not surroundings_copied and (moved := moved_back(original.image, output.image)):
        views.append(moved)
        moved_exact, moved_copied = _copied(original.image, moved)
        exact |= moved_exact
        copied |= moved_copied
        surroundings_copied = _shows_same_skin(original.image, moved, moved_copied)

    sure: list[Eye] = []
    doubtful: list[Eye] = []
    if surroundings_copied or exact.any():  # a second eye, or part of one, may lie in what was kept
        sure, doubtful = _further_eyes(segmenter, original)
    eyes = original.open_eyes + sure
    irises = irises_of(eyes)
    scores = []
    for view in views:
        scores += _scores_in_place(eyes, irises, view)
    for probe in probes:
        scores += match_scores(probe, irises)

    iris_copied = any(_is_iris_copied(eye, exact if eye.outline else copied) for eye in original.eyes + sure)
    doubtful_copied = any(_is_iris_copied(eye, copied) for eye in doubtful)
    return Comparison(
        eyes=len(eyes),
        own_score=max(scores, default=None),
        iris_copied=iris_copied,
        doubtful_copied=doubtful_copied,
        picture_copied=bool(surroundings_copied and not eyes and not _has_redrawn_eye(output, copied)),
        surroundings_copied=bool(surroundings_copied),
    )


def _has_redrawn_eye(output: Seen, copied: np.ndarray) -> bool:
    """Whether the output has an open eye of its own, drawn where none could be outlined in the original."""
    if output.image.shape != copied.shape or not output.open_eyes:
        return False
    return not any(_is_iris_copied(eye, copied) for eye in output.open_eyes)
