"""The equations of an eye under a camera: an eyeball that turns about its centre, and a pupil seen through the cornea.

Camera axes are in millimetres: x to the picture's right, y down and z away from the camera. Every function works on
one frame or, through leading axes, on many. The model is that of Swirski and Dodgson (2013), with refraction as in
Dierkes, Kassner and Bulling (2019).
"""

from typing import NamedTuple

import numpy as np

from irisjax.ops.checks import check_float

# An average adult's eye, in millimetres (Le Grand's schematic eye, as pye3d has it).
LIMBUS_RADIUS = 5.85
CORNEA_RADIUS = 7.8
CENTRE_TO_CORNEA = 5.41  # from the centre of rotation to the cornea's centre of curvature
CORNEA_TO_PUPIL = 4.98  # from there to the pupil
REFRACTIVE_INDEX = 1.3375

ROUNDER_NEARBY = 1.6  # millimetres; a near camera sees a rounder pupil, and this matches rays traced to a pinhole
STEEPEST_INSIDE = np.radians(
    64
)  # the ray inside the eye at which the cornea's table ends; it leaves at about 80 degrees
TOWARDS_CAMERA = np.array([0.0, 0.0, -1.0])
TINY = 1e-12


class Lens(NamedTuple):
    """A pinhole camera, in pixels."""

    focal_length: float
    x: float  # the principal point
    y: float


def middle_of(shape: tuple[int, ...]) -> tuple[float, float]:
    """Return the x and y of the middle of a picture with this height and width."""
    height, width = shape
    return (width - 1) / 2, (height - 1) / 2


class Sighting(NamedTuple):
    """An ellipse as the camera would see it if it turned to look straight at it."""

    ray: np.ndarray  # [..., 3], the unit vector towards its centre
    elongation: np.ndarray  # [..., 2]; see `elongation`
    radius: np.ndarray  # [...], its longer semi-axis in radians


class Refraction(NamedTuple):
    """How a small pupil looks through the cornea when the eye is turned from the line of sight by `tilt` radians."""

    tilt: np.ndarray
    offset: np.ndarray  # of its centre from the eyeball's, across the line of sight, in millimetres
    magnification: np.ndarray  # of its longer axis
    axis_ratio: np.ndarray  # its shorter axis over its longer one


def refraction(inside: np.ndarray) -> Refraction:
    """Trace rays that leave the pupil's centre at the angles `inside`, above 0 radians, from the eye's axis.

    By Snell's law, a ray's distance from the centre of a sphere grows by the refractive index as it leaves the sphere.
    """
    check_float("inside", inside, "...")
    miss_inside = CORNEA_TO_PUPIL * np.sin(inside)
    miss_outside = REFRACTIVE_INDEX * miss_inside
    incidence = np.arcsin(miss_inside / CORNEA_RADIUS)
    emergence = np.arcsin(miss_outside / CORNEA_RADIUS)
    tilt = inside + emergence - incidence
    tilt_per_inside = 1 + (np.tan(emergence) - np.tan(incidence)) / np.tan(inside)
    longer = REFRACTIVE_INDEX * np.sin(inside) / np.sin(tilt)
    shorter = REFRACTIVE_INDEX * np.cos(inside) / tilt_per_inside
    return Refraction(tilt, CENTRE_TO_CORNEA * np.sin(tilt) + miss_outside, longer, shorter / longer)


CORNEA = refraction(np.linspace(1e-9, STEEPEST_INSIDE, 1024))  # a table, to interpolate in either direction
PUPIL_ARM = float(CORNEA.offset[1] / CORNEA.tilt[1])  # how far from the centre the pupil appears, in millimetres


def length(vectors: np.ndarray) -> np.ndarray:
    """Return the lengths `[...]` of `[..., N]` vectors."""
    return np.sqrt(np.vecdot(vectors, vectors))


def unit(vectors: np.ndarray) -> np.ndarray:
    """Return `[..., N]` vectors at length 1. A zero vector stays zero."""
    return vectors / (length(vectors)[..., None] + TINY)


def shortened(vectors: np.ndarray, longest: float) -> np.ndarray:
    """Return `[..., N]` vectors, each cut to the length `longest` if it is longer."""
    return vectors * (longest / np.maximum(length(vectors), longest))[..., None]


def elongation(ratio: np.ndarray, angle: np.ndarray) -> np.ndarray:
    """Return `[..., 2]`, the shape of a circle that is stretched by `ratio` along `angle`, as a vector.

    It is `log(ratio) * (cos 2 angle, sin 2 angle)`. A circle is zero, and slight stretches add up.
    """
    return np.log(ratio)[..., None] * np.stack([np.cos(2 * angle), np.sin(2 * angle)], -1)


def ray_through(lens: Lens, points: np.ndarray) -> np.ndarray:
    """Return the unit vectors `[..., 3]` from the camera through `[..., 2]` pixels."""
    check_float("points", points, "... 2")
    ray = np.empty((*points.shape[:-1], 3))
    ray[..., :2] = points - (lens.x, lens.y)
    ray[..., 2] = lens.focal_length
    return unit(ray)


def sight(lens: Lens, ellipses: np.ndarray) -> Sighting:
    """Take the lens out of `[..., 5]` ellipses, whose numbers are those of `Ellipse`.

    At an angle `a` from its axis, a lens enlarges by `1 / cos a`, and by as much again away from the axis.
    """
    check_float("ellipses", ellipses, "... 5")
    _, _, major, minor, angle = np.moveaxis(ellipses, -1, 0)
    ray = ray_through(lens, ellipses[..., :2])
    cosine = ray[..., 2]
    shape = elongation(major / minor, angle) + elongation(cosine, np.arctan2(ray[..., 1], ray[..., 0]))
    mean_radius = np.sqrt(major * minor) * cosine**1.5 / lens.focal_length
    return Sighting(ray, shape, mean_radius * np.exp(length(shape) / 2))


def turned(vectors: np.ndarray, start: np.ndarray, end: np.ndarray) -> np.ndarray:
    """Apply to `[..., 3]` vectors the smallest rotation that takes the unit vector `start` to `end`."""
    halfway = unit(start + end)
    mirrored = vectors - 2 * (vectors * start).sum(-1, keepdims=True) * start
    return mirrored - 2 * (mirrored * halfway).sum(-1, keepdims=True) * halfway


def levelled(vectors: np.ndarray, ahead: np.ndarray) -> np.ndarray:
    """Turn `[..., 3]` vectors so that the unit vector `ahead` points at the camera, and the head's level stays level.

    The picture's rows are taken to be level. The smallest rotation would roll the gaze under a camera that stands both
    aside and below, and by opposite angles for a pair of eyes, which would seem to converge as they look down.
    """
    down = unit(np.cross([1.0, 0.0, 0.0], ahead))
    return vectors @ np.column_stack([np.cross(ahead, down), down, -ahead])


def _tilt(centre: np.ndarray, ray: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return how far the eye is turned from the ray that meets its pupil, and the unit vector of which way."""
    across = (centre * ray).sum(-1, keepdims=True) * ray - centre
    return np.interp(length(across), CORNEA.offset, CORNEA.tilt), unit(across)


def gaze_direction(centre: np.ndarray, ray: np.ndarray) -> np.ndarray:
    """Return the eye's axis `[..., 3]`, given the eyeball's `centre` and the `ray` to its pupil, both `[..., 3]`.

    A ray that misses the eyeball gives the steepest direction on that side.
    """
    check_float("centre", centre, "... 3")
    tilt, sideways = _tilt(centre, ray)
    return np.sin(tilt)[..., None] * sideways - np.cos(tilt)[..., None] * ray


def pupil_elongation(centre: np.ndarray, ray: np.ndarray) -> np.ndarray:
    """Return the elongation `[..., 2]` that a round pupil on this `ray` has in a `Sighting`."""
    check_float("centre", centre, "... 3")
    tilt, sideways = _tilt(centre, ray)
    in_picture = turned(sideways, ray, -TOWARDS_CAMERA)
    ratio = np.interp(tilt, CORNEA.tilt, CORNEA.axis_ratio) ** (1 - ROUNDER_NEARBY / length(centre))
    return elongation(ratio, np.arctan2(in_picture[..., 1], in_picture[..., 0]))


def pupil_distance(centre: np.ndarray, ray: np.ndarray) -> np.ndarray:
    """Return how many millimetres `[...]` from the camera the pupil on this `ray` appears."""
    tilt, _ = _tilt(centre, ray)
    return (centre * ray).sum(-1) - PUPIL_ARM * np.cos(tilt)


def pupil_radius(centre: np.ndarray, pupil: Sighting) -> np.ndarray:
    """Return the pupil's true radius `[...]` in millimetres, whichever way the eye looks."""
    check_float("centre", centre, "... 3")
    tilt, _ = _tilt(centre, pupil.ray)
    return pupil.radius * pupil_distance(centre, pupil.ray) / np.interp(tilt, CORNEA.tilt, CORNEA.magnification)


def yaw_and_pitch(direction: np.ndarray) -> np.ndarray:
    """Return `[..., 2]` degrees for `[..., 3]` directions: zero towards the camera, positive right and down."""
    check_float("direction", direction, "... 3")
    yaw = np.arctan2(direction[..., 0], -direction[..., 2])
    pitch = np.arcsin(np.clip(direction[..., 1], -1, 1))
    return np.degrees(np.stack([yaw, pitch], -1))
