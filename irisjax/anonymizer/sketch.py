"""What the scope `eye` reads of a picture besides the outline: the cornea's glints and five brightness values."""

from typing import NamedTuple

import cv2
import numpy as np

from irisjax.eye import IRIS, PUPIL, SCLERA, SKIN, Axes, Eye
from irisjax.ops.ellipse import unit_circle
from irisjax.synth.painter import Tones

SKIN_SAMPLES = 24  # along the picture's shorter side
IRIS_RINGS = (0.2, 0.45, 0.7)  # where the iris's brightness is read, from 0 at the pupil to 1 at the limbus
SCLERA_RING = 1.15  # in iris radii
WET_MARGIN = 0.08  # in iris radii; a bright spot as near to a lid as this is the tear film's, not the cornea's
WET_RIM = 0.75  # so is one this far above or below the iris's centre, where the lids lie even if they are not labelled
MANY_LIGHTS = 2
ALIKE_SIZES = 0.45  # the share by which the radii of one camera's glints may differ
CORNEA_REACH = 1.25  # in iris radii; seen from aside, the cornea bulges beyond the limbus

SATURATED = 0.9  # a glint this bright is taken to be brighter than the sensor could show
SATURATION_GAIN = 1.25
GLINT_GROWTH_PIXELS = 0.7  # what the painter's soft edge takes away from a glint's bright core
GLINT_GAP_PIXELS = 2
LEAST_GLINT_RADIUS = 1.9
LEAST_GLINT_DISTANCE = 4.5  # in pixels; of two glints closer than this, the smaller is dropped


class Sketch(NamedTuple):
    """The light in one eye's window."""

    tones: Tones
    glints: np.ndarray  # [N, 3]: x, y and radius, in the window's pixels


def _values_at(image: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Return the nearest pixels to `[N, 2]` points, with 0 beyond the picture."""
    return cv2.remap(image, points[None].astype(np.float32), None, cv2.INTER_NEAREST)[0]


def _median_tone(eye: Eye, points: np.ndarray, label: int, otherwise: float) -> float:
    """Return the median brightness, from 0 to 1, at those of the points that have this label."""
    values = np.sort(_values_at(eye.image, points)[_values_at(eye.labels, points) == label])
    return float(values[len(values) // 2]) / 255 if len(values) else otherwise


def _skin_tone(eye: Eye) -> float:
    step = max(min(eye.image.shape) // SKIN_SAMPLES, 1)
    samples = eye.image[::step, ::step][eye.labels[::step, ::step] == SKIN]
    return float(samples.mean() if samples.size else eye.image.mean()) / 255


def _is_on_open_cornea(eye: Eye, x: float, y: float, radius: float) -> bool:
    """Return whether a bright spot lies within the limbus, and well clear of the lids."""
    _, limbus, lids, _ = eye.open_outline
    _, towards_a_lid = Axes(limbus.x, limbus.y, lids.axes.angle, limbus.major).from_image(x, y)
    if limbus.radius_at(x, y) > 1 or abs(towards_a_lid) > WET_RIM:
        return False
    height, width = eye.labels.shape
    ring = np.array([x, y]) + unit_circle(8).T * (radius + max(WET_MARGIN * limbus.major, 1))
    return bool(np.all(_values_at(eye.labels, ring.clip(0, [width - 1, height - 1])) != SKIN))


def corneal_glints(eye: Eye) -> np.ndarray:
    """Return those of an open eye's `[N, 3]` glints that are the cornea's reflections, and not those of wet lids.

    A camera with many lights has some of them near the lids. These are known by being as large as the others.
    """
    _, limbus, _, glints = eye.open_outline
    is_sure = np.array([_is_on_open_cornea(eye, *glint) for glint in glints.tolist()], bool)
    if np.count_nonzero(is_sure) < MANY_LIGHTS:
        return glints[is_sure]
    x, y, radius = glints.T
    is_alike = np.abs(radius / np.median(radius[is_sure]) - 1) < ALIKE_SIZES
    is_on_eye = (limbus.radius_at(x, y) < CORNEA_REACH) & (_values_at(eye.labels, glints[:, :2]) != SKIN)
    return glints[is_sure | (is_alike & is_on_eye)]


def _separated(glints: np.ndarray) -> np.ndarray:
    """Return the glints, largest first, at the size to draw them: shrunk or dropped where two would merge."""
    if len(glints) == 0:
        return glints
    distances = np.linalg.norm(glints[:, None, :2] - glints[None, :, :2], axis=-1)
    np.fill_diagonal(distances, np.inf)
    is_near_a_larger = np.tril(distances < LEAST_GLINT_DISTANCE).any(1)
    kept = ~is_near_a_larger
    radii = glints[kept, 2] + GLINT_GROWTH_PIXELS
    room = (distances[kept][:, kept] - GLINT_GAP_PIXELS) / (radii[:, None] + radii)
    radii = np.maximum(radii * room.min(1, initial=1), LEAST_GLINT_RADIUS)
    return np.column_stack([glints[kept, :2], radii])


def sketch(eye: Eye) -> Sketch:
    """Return the brightness of an eye's parts, and its corneal glints."""
    skin = _skin_tone(eye)
    if eye.outline is None:
        return Sketch(Tones(skin, sclera=skin, iris=skin / 2, pupil=skin / 8), np.zeros((0, 3)))

    pupil, limbus = eye.outline.pupil, eye.outline.limbus
    inner, outer = pupil.points(), limbus.points()
    on_iris = np.vstack([inner + share * (outer - inner) for share in IRIS_RINGS])
    on_pupil = (inner + pupil.centre) / 2
    on_sclera = limbus.centre + SCLERA_RING * (outer - limbus.centre)
    glints = corneal_glints(eye)
    iris = _median_tone(eye, on_iris, IRIS, otherwise=skin / 2)
    tones = Tones(
        skin=skin,
        sclera=_median_tone(eye, on_sclera, SCLERA, otherwise=skin),
        iris=iris,
        pupil=_median_tone(eye, on_pupil, PUPIL, otherwise=iris / 4),
        glint=float(_values_at(eye.image, glints[:, :2]).max()) / 255 if len(glints) else 1.0,
    )
    if tones.glint > SATURATED:
        tones = tones._replace(glint=tones.glint * SATURATION_GAIN)
    return Sketch(tones, _separated(glints))
