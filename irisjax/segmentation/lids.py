"""The lids' curves, from the edge of the labelled opening."""

import math
from typing import NamedTuple

import cv2
import numpy as np

from irisjax.eye import LID_POINTS, Axes, Lids, fit_lids
from irisjax.ops.ellipse import Ellipse
from irisjax.segmentation.contours import share_of

ROUND_OPENING = 0.25  # an opening whose second moments differ by less has no direction of its own
MUCH_CUT = 0.3  # share of the opening's edge that is the picture's edge
STEEP_RADIANS = 0.6
LEAST_LID_POINTS = 8
CORNER_WEIGHT = 8  # in points
UNSEEN_LID_HEIGHT = 0.6  # how far from the middle an unseen lid is put, in heights of the opening
TOLERANCE = 0.15  # iris radii
GOOD_AGREEMENT = 0.85
OTHER_ANGLES = np.radians([0, 30, -30, 60, -60, 90]).tolist()
BETTER_BY = 0.1  # another direction must agree this much better, so that a video's lids do not flip to and fro
PUPIL_CLEARANCE = 0.5  # pixels

# A lid over the pupil leaves a flat cap of it. These were chosen on rendered blinks and real trackers' video.
CAP_LIMIT, CAP_OPENING_WEIGHT = 1.15, 0.35  # on the pupil's height over its width, plus the weighted opening
CAP_GAP = 0.4  # pupil radii between a cap and the lid
LONG_LIDS = 1.3  # iris radii from the opening's middle to a corner; an eye in profile has shorter ones
LEAST_OPENING = 0.85  # iris radii; through less, too little of the pupil's edge is seen


class FittedLids(NamedTuple):
    """Lids, and the share of the labelled opening's edge that lies on them."""

    lids: Lids
    agreement: float


def _direction(edge: np.ndarray, cut: np.ndarray) -> float:
    """Return the angle of the opening's long axis, or 0 if its shape does not tell."""
    moments = cv2.moments(edge)
    cosine = moments["mu20"] - moments["mu02"]
    sine = 2 * moments["mu11"]
    angle = math.atan2(sine, cosine) / 2
    is_round = math.hypot(sine, cosine) < ROUND_OPENING * moments["mu20"]
    shaped_by_picture = share_of(cut) > MUCH_CUT and abs(angle) > STEEP_RADIANS
    return 0.0 if is_round or shaped_by_picture else angle


def _depth(lids: Lids, points: np.ndarray) -> np.ndarray:
    """Return how many pixels each point lies inside the nearer lid."""
    below_upper, above_lower, _ = lids.depths(*points.T)
    return np.minimum(below_upper, above_lower)


def _lids_along(angle: float, edge: np.ndarray, cut: np.ndarray, tolerance: float) -> FittedLids:
    """Return the lids whose corners are the edge's two ends in this direction."""
    turned = Axes(0, 0, angle, 1)
    u, v = turned.from_image(*edge.T)
    left, right = int(u.argmin()), int(u.argmax())
    x, y = turned.to_image(float(u[left] + u[right]) / 2, float(v.mean()))
    axes = Axes(float(x), float(y), angle, max(float(u[right] - u[left]) / 2, 1))
    is_lower = (np.arange(len(edge)) - left) % len(edge) < (right - left) % len(edge)  # the edge runs anticlockwise
    corners = edge[[end for end in (left, right) if not cut[end]]].repeat(CORNER_WEIGHT, 0)

    def points_of(side: np.ndarray, known: np.ndarray, outwards: int) -> np.ndarray:
        if np.count_nonzero(side & ~cut) >= LEAST_LID_POINTS:
            return np.vstack([edge[side & known], corners])
        height = outwards * UNSEEN_LID_HEIGHT * np.ptp(v) / axes.scale
        return np.stack(axes.to_image(LID_POINTS, height), -1)

    def through(known: np.ndarray) -> Lids:
        return fit_lids(axes, points_of(~is_lower, known, -1), points_of(is_lower, known, 1))

    lids = through(~cut)
    depth = _depth(lids, edge)
    # Where the opening leaves the picture, the lid lies at least as far out as the picture's edge.
    if (covered := cut & (depth < -tolerance / 2)).any():
        lids = through(~cut | covered)
        depth = _depth(lids, edge)
    return FittedLids(lids, share_of((depth > -tolerance) & (cut | (depth < tolerance))))


def clear_of(lids: Lids, pupil_edge: np.ndarray) -> Lids:
    """Return the lids, each moved back as far as it must be to hide nothing of the labelled pupil."""
    below_upper, above_lower, _ = lids.depths(*pupil_edge.T)
    raised = max(PUPIL_CLEARANCE - float(below_upper.min()), 0) / lids.axes.scale
    lowered = max(PUPIL_CLEARANCE - float(above_lower.min()), 0) / lids.axes.scale
    constant_term = np.array([1, 0, 0, 0])
    return Lids(lids.axes, lids.upper - raised * constant_term, lids.lower + lowered * constant_term)


def find_lids(edge: np.ndarray, pupil_edge: np.ndarray, limbus: Ellipse, shape: tuple[int, ...]) -> FittedLids:
    """Return the lids round an opening. They never hide a part of the pupil that is labelled as seen.

    Args:
        edge: `[N, 2]` points that run anticlockwise round the labelled opening.
        pupil_edge: `[M, 2]` points round the labelled pupil.
        limbus: Gives the eye's size.
        shape: The picture's height and width. Where the opening meets its edge, no lid is seen.
    """
    height, width = shape
    x, y = edge.T
    cut = (x <= 0) | (y <= 0) | (x >= width - 1) | (y >= height - 1)
    tolerance = TOLERANCE * limbus.major
    best = _lids_along(_direction(edge, cut), edge, cut, tolerance)
    if best.agreement < GOOD_AGREEMENT:
        others = [_lids_along(angle, edge, cut, tolerance) for angle in OTHER_ANGLES]
        other = max(others, key=lambda fitted: fitted.agreement)
        if other.agreement > best.agreement + BETTER_BY:
            best = other
    return best._replace(lids=clear_of(best.lids, pupil_edge))


def is_cap(pupil: Ellipse, limbus: Ellipse, lids: Lids) -> bool:
    """Return whether the ellipse may be only the part of a rounder pupil that a low lid leaves in view."""
    cos = math.cos(pupil.angle - lids.axes.angle)
    sin = math.sin(pupil.angle - lids.axes.angle)
    height = math.hypot(pupil.major * sin, pupil.minor * cos)
    width = math.hypot(pupil.major * cos, pupil.minor * sin)
    opening = lids.opening / limbus.major
    is_flat = height / width + CAP_OPENING_WEIGHT * opening < CAP_LIMIT
    if lids.axes.scale > LONG_LIDS * limbus.major:
        return is_flat or opening < LEAST_OPENING
    return is_flat and float(_depth(lids, pupil.points(8)).min()) < CAP_GAP * pupil.major
