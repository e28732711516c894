"""Fitting the eye model to the outlines of one sitting, without calibration.

A round pupil looks flatter the further it is turned from the camera, so the pupils' shapes place the eyeball. Where
the eye hardly moves, the limbus gives the scale and the lids tell on which side of the pupil the eyeball lies.
"""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from irisjax.errors import InputError, check_range
from irisjax.eye import Outline
from irisjax.gaze import eye_model
from irisjax.gaze.eye_model import CORNEA, LIMBUS_RADIUS, PUPIL_ARM, TOWARDS_CAMERA, Lens, Sighting, length, unit

USUAL_DISTANCE = 35.0  # millimetres from a head-mounted camera to the iris; it stands in for a missing focal length

# Standard deviations, which weigh each kind of evidence.
SHAPE_SPREAD = 0.02  # of the pupil's elongation at one direction of gaze, until a first fit has shown it
LEAST_SHAPE_SPREAD = 0.008
OVALNESS_SPREAD = 0.03  # of a person's own pupil, which is not quite round
SCALE_SPREAD = 0.05  # of the eyeball's size over the limbus's, as a logarithm
LIDS_SPREAD = 3.0  # millimetres between the eyeball's centre and the middle of the lids, as the camera sees them
OPENING_SPREAD = 0.05  # of the lids' opening at one direction of gaze, as a logarithm
OPENING_SLOPE_SPREAD = 0.5  # of that logarithm's change for each radian of gaze

SAME_DIRECTION = 0.7  # pupils within this many millimetres share their errors, so they count as one
DEVIATIONS_PER_MEDIAN = 1.4826  # a normal distribution's deviation over its median absolute value
FIT_STEPS = 12
LONGEST_STEP = 2.0  # standard deviations


class EyeFit(NamedTuple):
    """One eye under one camera, and its rest in one sitting. These numbers identify the person: keep them private."""

    lens: Lens
    centre: np.ndarray  # [3], of the eyeball, in millimetres
    ovalness: np.ndarray  # [2], the pupil's own elongation
    rest_gaze: np.ndarray  # [3], the median direction
    rest_pupil: float  # the median radius, in millimetres
    limbus: float  # its radius in millimetres, which is one number for the whole sitting
    rest_opening: float  # the area between the lids at the resting gaze, in pixels
    opening_slope: np.ndarray  # [5], how the logarithm of that area changes with each of `_gaze_terms`

    def from_rest(self, gaze: np.ndarray) -> np.ndarray:
        """Turn `[..., 3]` directions so that the resting gaze points at the camera."""
        return eye_model.levelled(gaze, self.rest_gaze)

    def usual_opening(self, from_rest: np.ndarray) -> np.ndarray:
        """Return the area `[N]` that the lids usually leave open at `[N, 3]` directions from rest."""
        return self.rest_opening * np.exp(_gaze_terms(from_rest) @ self.opening_slope)


def _gaze_terms(from_rest: np.ndarray) -> np.ndarray:
    """Return `[N, 5]` terms of first and second order. They are of like size for a gaze of 20 degrees."""
    x, y, _ = from_rest.T
    return np.column_stack([x, y, 3 * x * x, 3 * x * y, 3 * y * y])


def _least_squares(errors: Callable[[np.ndarray], np.ndarray], start: np.ndarray) -> np.ndarray:
    """Minimise the sum of squared errors by Gauss-Newton steps. Importing SciPy's solver would cost more."""
    nudge = 1e-5
    values = start
    for _ in range(FIT_STEPS):
        here = errors(values)
        slopes = np.array([errors(values + change) - here for change in nudge * np.eye(len(values))]) / nudge
        step = np.linalg.lstsq(slopes.T, -here)[0]
        while (errors(values + step) ** 2).sum() > (here**2).sum() and length(step) > nudge:
            step /= 2
        values = values + eye_model.shortened(step, LONGEST_STEP)
        if length(step) < 1e-3:
            break
    return values


def _robust(errors: np.ndarray) -> np.ndarray:
    """Shrink errors of many deviations, so that their squares are Cauchy's loss and outliers count little."""
    return np.sign(errors) * np.sqrt(4 * np.log1p(errors**2 / 4))


def lids_middle(outline: Outline) -> np.ndarray:
    """Return the pixel `[2]` halfway between the eye's corners."""
    upper, lower = outline.lids.points()
    return (upper[0] + upper[-1] + lower[0] + lower[-1]) / 4


def pupil_clearance(outline: Outline) -> float:
    """Return the gap between the pupil and the nearer lid, in pupil radii. It is -1 where a lid covers half of it."""
    pupil, lids = outline.pupil, outline.lids
    below_upper, above_lower, _ = lids.depths(np.array(pupil.x), np.array(pupil.y))
    angle = pupil.angle - lids.axes.angle
    half_height = math.hypot(pupil.major * math.sin(angle), pupil.minor * math.cos(angle))
    return float(min(below_upper, above_lower) / half_height - 1)


def _fit_eyeball(pupils: Sighting, weights: np.ndarray, distance: float, lids: np.ndarray) -> tuple[np.ndarray, ...]:
    """Return the eyeball's centre and the pupil's ovalness, given the iris's distance and the ray to the lids' middle.

    The five unknowns are in standard deviations: the centre's x and y from the lids' middle, the scale, and ovalness.
    """
    typical_ray = unit(np.median(pupils.ray, 0))
    flatness = np.exp(-length(np.median(pupils.elongation, 0)))
    tilt = np.interp(-flatness, -CORNEA.axis_ratio, CORNEA.tilt)
    depth = distance + PUPIL_ARM * np.cos(tilt)
    behind_lids = lids * depth / (lids @ typical_ray)
    axes = eye_model.turned(np.eye(3)[:2], -TOWARDS_CAMERA, typical_ray)

    def model(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        centre = (behind_lids + LIDS_SPREAD * values[:2] @ axes) * np.exp(SCALE_SPREAD * values[2])
        return centre, OVALNESS_SPREAD * values[3:]

    def misses(values: np.ndarray) -> np.ndarray:
        centre, ovalness = model(values)
        return pupils.elongation - ovalness - eye_model.pupil_elongation(centre, pupils.ray)

    def errors(values: np.ndarray, spread: float = SHAPE_SPREAD) -> np.ndarray:
        return np.concatenate([(weights[:, None] * _robust(misses(values) / spread)).ravel(), values])

    # A pupil that is turned one way looks like one that is turned the opposite way, so try both.
    along, across = np.median(pupils.elongation, 0)
    minor_axis = np.arctan2(across, along) / 2 + np.pi / 2
    offset = PUPIL_ARM * np.sin(tilt) * np.array([np.cos(minor_axis), np.sin(minor_axis)])
    behind_pupil = axes @ (typical_ray * depth - behind_lids)
    starts = [np.r_[(behind_pupil + side * offset) / LIDS_SPREAD, 0, 0, 0] for side in (-1, 1)]
    best = min((_least_squares(errors, start) for start in starts), key=lambda values: length(errors(values)))

    # The better the shapes fit, the more they count against what is assumed of the eye's size.
    spread = math.hypot(DEVIATIONS_PER_MEDIAN * np.median(np.abs(misses(best))), LEAST_SHAPE_SPREAD)
    return model(_least_squares(partial(errors, spread=spread), best))


def _fit_opening(openings: np.ndarray, gaze: np.ndarray) -> tuple[float, np.ndarray]:
    """Return the opening's area at rest and its slope, given `[N]` areas and the `[N, 5]` terms of the gaze."""
    logarithms = np.log(np.maximum(openings, 1))
    median = np.median(logarithms)

    def errors(values: np.ndarray) -> np.ndarray:
        expected = median + OPENING_SPREAD * values[0] + OPENING_SLOPE_SPREAD * gaze @ values[1:]
        return np.concatenate([_robust((logarithms - expected) / OPENING_SPREAD), values[1:]])

    values = _least_squares(errors, np.zeros(1 + gaze.shape[1]))
    return float(np.exp(median + OPENING_SPREAD * values[0])), OPENING_SLOPE_SPREAD * values[1:]


def guess_focal_length(limbus_radius: float) -> float:
    """Return the focal length at which a camera at the usual distance sees a limbus of this radius, both in pixels."""
    return USUAL_DISTANCE * limbus_radius / LIMBUS_RADIUS


def focal_length_and_distance(
    outlines: Sequence[Outline], principal_point: tuple[float, float], focal_length: float | None
) -> tuple[float, float]:
    """Return the focal length in pixels, guessed if it is None, and the millimetres from the camera to the iris."""
    limbi = np.array([outline.limbus for outline in outlines], float)
    if focal_length is None:
        focal_length = guess_focal_length(float(np.median(limbi[:, 2])))
    angles = eye_model.sight(Lens(focal_length, *principal_point), limbi).radius
    return focal_length, LIMBUS_RADIUS / float(np.median(angles))


def fit_eye(
    outlines: Sequence[Outline],
    openings: Sequence[int],
    principal_point: tuple[float, float],
    focal_length: float | None = None,
) -> EyeFit:
    """Fit the eye model.

    Args:
        outlines: Of one open eye under one camera, in order of time. One is enough, and about a hundred are best.
        openings: For each, how many pixels lie between the lids.
        principal_point: The pixel on the camera's axis, which is about the middle of its pictures.
        focal_length: The camera's, in pixels, if it is known.
    """
    check_range("focal_length", focal_length, above=0)
    if not outlines:
        raise InputError("the eye model needs at least one open eye")
    focal_length, distance = focal_length_and_distance(outlines, principal_point, focal_length)
    lens = Lens(focal_length, *principal_point)
    pupils = eye_model.sight(lens, np.array([outline.pupil for outline in outlines], float))
    limbi = eye_model.sight(lens, np.array([outline.limbus for outline in outlines], float))
    lids = eye_model.ray_through(lens, np.median([lids_middle(outline) for outline in outlines], 0))

    neighbours = (distance * length(pupils.ray[:, None] - pupils.ray) < SAME_DIRECTION).sum(1)
    seen_whole = np.clip([1 + 2 * pupil_clearance(outline) for outline in outlines], 0.2, 1)
    centre, ovalness = _fit_eyeball(pupils, seen_whole / np.sqrt(neighbours), distance, lids)

    gaze = eye_model.gaze_direction(centre, pupils.ray)
    rest_gaze = unit(np.median(gaze, 0))
    from_rest = eye_model.levelled(gaze, rest_gaze)
    rest_opening, opening_slope = _fit_opening(np.array(openings), _gaze_terms(from_rest))
    return EyeFit(
        lens=lens,
        centre=centre,
        ovalness=ovalness,
        rest_gaze=rest_gaze,
        rest_pupil=float(np.median(eye_model.pupil_radius(centre, pupils))),
        limbus=float(np.median(limbi.radius * eye_model.pupil_distance(centre, pupils.ray))),
        rest_opening=rest_opening,
        opening_slope=opening_slope,
    )
