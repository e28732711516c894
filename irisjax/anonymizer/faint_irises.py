"""A closer look for irises that the segmenter's search misses: faint reflections, and slivers at the picture's edge.

Round edges suggest places. Each is shown to the network enlarged, at full contrast, and mirrored where the picture
ends, which makes a whole eye of part of one.
"""

import math
from typing import NamedTuple

import cv2
import numpy as np

from irisjax.anonymizer.round_edges import Disc, dark_discs
from irisjax.eye import IRIS, Eye
from irisjax.segmentation.search import Segment

SMALLEST_DISC = 0.07  # in radii of the known iris,
SMALLEST_DISC_PIXELS = 4
LEAST_WHOLE_EDGE = 0.4  # the share of all its outline that a disc of any size must have on edges
WHOLE_FROM = 0.7  # a disc with less of its outline in view is cut by the picture's edge
CUT_RADII = (0.55, 1.4)  # and is looked at only if it is about as large as the known iris
WHOLE_DISCS = 4  # how many of each kind are looked at
CUT_DISCS = 2

VIEW_PIXELS = 128
AS_PUPIL, AS_LIMBUS, AS_CUT_LIMBUS = 12, 5, 4  # a view's side, in radii of its disc
VIEW_BLACK, VIEW_RANGE = 25, 160  # the grey levels to which the middle of a view is stretched
GREATEST_STRETCH = 6

LEAST_IRIS_SHARE = 0.3  # of the disc, that the network must call iris
MOST_KNOWN_SHARE = 0.3  # of what it calls iris; with more, it has only seen the known one again
ENOUGH_DETECTION = 0.6  # either the network must be as sure as this,
ENOUGH_SUPPORT = 0.8  # or the disc as round


class _View(NamedTuple):
    disc: Disc
    radius: float  # the disc's, in the view's pixels
    image: np.ndarray
    replaced: np.ndarray


def _best(discs: list[Disc], count: int) -> list[Disc]:
    """Return the first `count` discs that lie apart."""
    kept: list[Disc] = []
    for disc in discs:
        if all(math.hypot(disc.x - other.x, disc.y - other.y) > other.radius for other in kept):
            kept.append(disc)
    return kept[:count]


def _view(picture: np.ndarray, replaced: np.ndarray, disc: Disc, side: float) -> _View:
    step = side * disc.radius / VIEW_PIXELS
    if step > 1.3:
        picture = cv2.blur(picture, (math.ceil(step), math.ceil(step)))
    half = step * VIEW_PIXELS / 2
    to_picture = np.array([[step, 0, disc.x - half], [0, step, disc.y - half]])

    def cut(image: np.ndarray) -> np.ndarray:
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        return cv2.warpAffine(image, to_picture, (VIEW_PIXELS,) * 2, flags=flags, borderMode=cv2.BORDER_REFLECT)

    image = cut(picture)
    middle = slice(VIEW_PIXELS // 4, -VIEW_PIXELS // 4)
    darkest, brightest = np.quantile(image[middle, middle], [0.02, 0.95]).tolist()
    stretch = min(VIEW_RANGE / (brightest - darkest + 1), GREATEST_STRETCH)
    stretched = np.clip((image - darkest) * stretch + VIEW_BLACK, 0, 255).astype(np.uint8)
    return _View(disc, VIEW_PIXELS / side, stretched, cut(replaced.view(np.uint8)) > 0)


def _shows_iris(view: _View, eye: Eye) -> bool:
    is_sure = eye.outline is not None and eye.detection_score >= ENOUGH_DETECTION
    if not is_sure and view.disc.support < ENOUGH_SUPPORT:
        return False
    centre = (VIEW_PIXELS // 2, VIEW_PIXELS // 2)
    on_disc = cv2.circle(np.zeros_like(eye.labels), centre, round(view.radius), 1, cv2.FILLED) > 0
    is_iris = eye.labels >= IRIS
    if np.count_nonzero(is_iris & view.replaced) > MOST_KNOWN_SHARE * np.count_nonzero(is_iris):
        return False
    return bool(np.mean((is_iris & ~view.replaced)[on_disc]) >= LEAST_IRIS_SHARE)


def has_faint_iris(
    segment: Segment, picture: np.ndarray, replaced: np.ndarray, ignored: np.ndarray, iris_radius: float
) -> bool:
    """Return whether a picture shows an iris, or part of one, that will not be replaced.

    Args:
        segment: Gives an `Eye` for each of a list of close-ups.
        picture: 8-bit grey, `[H, W]`.
        replaced: `[H, W]` booleans, true on and near the known irises.
        ignored: `[H, W]` booleans, true where there is no need to look.
        iris_radius: The largest known iris's, in pixels.
    """
    discs = dark_discs(picture, replaced | ignored, max(SMALLEST_DISC * iris_radius, SMALLEST_DISC_PIXELS))
    smallest_cut, largest_cut = CUT_RADII
    whole = [disc for disc in discs if disc.on_edge >= LEAST_WHOLE_EDGE]
    cut = [
        disc for disc in discs if disc.in_view < WHOLE_FROM and smallest_cut < disc.radius / iris_radius < largest_cut
    ]
    whole.sort(key=lambda disc: -disc.on_edge)
    cut.sort(key=lambda disc: -disc.support)
    views = []
    for disc in _best(whole, WHOLE_DISCS):
        views.append(_view(picture, replaced, disc, AS_PUPIL))
        views.append(_view(picture, replaced, disc, AS_LIMBUS))
    for disc in _best(cut, CUT_DISCS):
        views.append(_view(picture, replaced, disc, AS_CUT_LIMBUS))
    eyes = segment([view.image for view in views])
    return any(_shows_iris(view, eye) for view, eye in zip(views, eyes, strict=True))
