"""The method `synthetic-iris`: a synthetic iris, set into a real picture under its lids and lashes.

Even the old iris's coarse shading or a thin rim of its pupil identifies it. So none of its pixels is blurred or
blended into the new one. They give its brightness and its contrast, and show where lashes hang over it. The skin,
the outlines and any iris that was not found stay as they are, so the picture is not anonymous.
"""

import math
import zlib

import cv2
import numpy as np

from irisjax.anonymizer.sketch import sketch
from irisjax.eye import IRIS, PUPIL, SCLERA, SKIN, Eye, pixel_grid, window
from irisjax.obfuscation.windows import Method, eye_by_eye
from irisjax.ops.ellipse import Ellipse
from irisjax.synth.frames import fill, fill_glints
from irisjax.synth.look import Look
from irisjax.synth.painter import Tones, blend, iris_gain

FIRST_SEED = 2**64  # beyond the seeds of rendered people, so that the new iris is none of theirs

# Lengths are in iris radii, unless their names say otherwise.
MARGIN = 0.1  # for the errors of the labels and the limbus
MARGIN_PIXELS = 3
DOUBT_MARGIN = 0.5  # is added in proportion as the confidence falls short of 1
LASH_REACH = 0.2  # this far into what is labelled skin, iris may show between lashes
FEATHER = 0.06  # beyond the margin, the new pixels fade into the real ones
SURROUNDINGS = 0.35  # how much of the picture beyond the margin gives the light
LIMBUS_WIDTH = 0.16
IRIS_BLUR = 0.007
DETAIL_SIZE = 0.06  # the deviation of the blur that parts light from detail
LID_EDGE = 0.025
LID_SHADOW = 0.12  # the iris darkens this near to a lid,
LID_SHADOW_DEPTH = 0.35  # by half of this share at its edge
UPPER_SHADOW = 0.8  # how far the upper lid's own shadow may reach,
GREATEST_SHADOW_DEPTH = 0.5  # and what share of the light it may take
LASH_OVERHANG = 0.25  # how far real lashes are drawn over the new iris

TEXTURE_QUANTILE = 0.9  # of the detail on the old iris; above it lie glints and lashes
TEXTURE_SPARE = 1.4  # detail is bold from this many times that quantile
BRIGHTEST_QUANTILE = 0.95  # of the old iris's pixels; above it lie the glints
DARKEST_IRIS = 0.55  # even in a lid's shadow, as a share of the iris's brightness
UNLIKE_RAMP = 0.15  # in the same unit, how much further a pixel must lie to be surely no iris
GREATEST_LIGHT_SLOPE = 0.15  # the change of brightness over an iris radius, as a share of it
MEDIAN_RESIDUAL = 6 * 0.6745  # the median size of what the noise filter leaves of Gaussian noise, in deviations
QUANTILE_SAMPLES = 4000
FAINT_WEIGHT = 0.002  # of what stands in for a local mean where nothing is known


def _quantile(values: np.ndarray, share: float, otherwise: float) -> float:
    if len(values) == 0:
        return otherwise
    sample = np.sort(values[:: 1 + len(values) // QUANTILE_SAMPLES])
    return float(sample[int(share * len(sample))])


def _distance_to(mask: np.ndarray) -> np.ndarray:
    """Return how many pixels away the nearest true pixel is."""
    return cv2.distanceTransform((~mask).view(np.uint8), cv2.DIST_L2, 3)


def _distance_to_iris(labels: np.ndarray, limbus: Ellipse) -> np.ndarray:
    """Return the distance to what is labelled iris, or lies within the limbus and in or near the lids' opening."""
    disc = np.zeros_like(labels)
    cv2.fillConvexPoly(disc, np.rint(limbus.points(64)).astype(np.int32), 1)
    near_opening = _distance_to(labels != SKIN) <= LASH_REACH * limbus.major
    return _distance_to((labels >= IRIS) | (disc.view(bool) & near_opening))


def _margin_pixels(eye: Eye) -> float:
    return (MARGIN + DOUBT_MARGIN * (1 - eye.confidence)) * eye.open_outline.limbus.major + MARGIN_PIXELS


def _blurred(image: np.ndarray, sigma: float) -> np.ndarray:
    """Return a Gaussian blur, as float32. A wide one is computed at a lower resolution."""
    height, width = image.shape
    step = max(int(sigma / 1.5), 1)
    small_size = (math.ceil(width / step), math.ceil(height / step))
    small = cv2.resize(image.astype(np.float32), small_size, interpolation=cv2.INTER_AREA)
    return cv2.resize(cv2.GaussianBlur(small, (0, 0), sigma / step), (width, height))


def _continued(real: np.ndarray, known: np.ndarray, sigma: float, otherwise: np.ndarray | float) -> np.ndarray:
    """Return the local mean of the `known` pixels everywhere. Far from them all, it turns into `otherwise`."""
    return (_blurred(real * known, sigma) + FAINT_WEIGHT * otherwise) / (_blurred(known, sigma) + FAINT_WEIGHT)


def _light(real: np.ndarray, sclera: np.ndarray, limbus: Ellipse) -> np.ndarray:
    """Return a gain `[1, W]` that slopes across the iris as the sclera's brightness does from one side to the other."""
    x, _ = pixel_grid(real.shape)
    across = (x - limbus.x) / limbus.major
    left, right = real[sclera & (across < -0.5)], real[sclera & (across > 0.5)]
    if min(len(left), len(right)) < limbus.major:
        return np.ones_like(x)
    sides_apart = 2 * (1 + MARGIN + SURROUNDINGS / 2)
    slope = np.log((right.mean() + 0.01) / (left.mean() + 0.01)) / sides_apart
    return 1 + float(np.clip(slope, -GREATEST_LIGHT_SLOPE, GREATEST_LIGHT_SLOPE)) * across


def _shadow(real: np.ndarray, sclera: np.ndarray, eye: Eye) -> np.ndarray:
    """Return a gain that darkens the iris beside the lids, and under the upper one as far as it darkens the sclera."""
    _, limbus, lids, _ = eye.open_outline
    usual = 1 - LID_SHADOW_DEPTH * _blurred(eye.labels == SKIN, LID_SHADOW * limbus.major)
    below_upper, _, _ = lids.depths(*pixel_grid(real.shape))
    fading = np.clip(1 - below_upper / (UPPER_SHADOW * limbus.major), 0, 1) ** 2
    shaded, lit = sclera & (fading > 0.3), sclera & (fading == 0)
    if min(np.count_nonzero(shaded), np.count_nonzero(lit)) < limbus.major:
        return usual
    depth = (1 - real[shaded].mean() / (real[lit].mean() + 0.01)) / fading[shaded].mean()
    return np.minimum(usual, 1 - min(float(depth), GREATEST_SHADOW_DEPTH) * fading)


def _noise_level(real: np.ndarray, known: np.ndarray) -> float:
    """Return the deviation of the sensor's noise at the `known` pixels, from their second differences."""
    inside = cv2.erode(known.view(np.uint8), None).view(bool)
    second_difference = np.array([1, -2, 1], np.float32)
    residual = cv2.sepFilter2D(real, -1, second_difference, second_difference)
    return _quantile(np.abs(residual[inside]), 0.5, otherwise=0.0) / MEDIAN_RESIDUAL


def _bold_detail(detail: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Return what is bolder than the old iris's own texture, such as lashes, and 0 elsewhere."""
    threshold = TEXTURE_SPARE * _quantile(np.abs(detail[labels == IRIS]), TEXTURE_QUANTILE, otherwise=1.0) + 1 / 255
    return detail * np.maximum(1 - threshold**2 / np.maximum(detail**2, 1e-12), 0)


def _unlike_iris(real: np.ndarray, labels: np.ndarray, iris_tone: float) -> np.ndarray:
    """Return 1 where a pixel is far darker or brighter than the old iris, and 0 where it could be part of it."""
    brightest = _quantile(real[labels == IRIS], BRIGHTEST_QUANTILE, otherwise=1.0)
    ramp = UNLIKE_RAMP * iris_tone + 2 / 255
    beyond = np.maximum(DARKEST_IRIS * iris_tone - real, real - max(brightest, iris_tone) - ramp / 2)
    return np.clip(beyond / ramp, 0, 1)


def _overhanging_lashes(bold: np.ndarray, labels: np.ndarray, radius: float) -> np.ndarray:
    """Return the dark strands of bold detail that reach out from a lid over the eye, fading with the distance."""
    is_dark = bold < 0
    is_dark[_distance_to(labels == PUPIL) < MARGIN * radius + MARGIN_PIXELS] = False  # the pupil's edge identifies
    count, strands = cv2.connectedComponents(is_dark.view(np.uint8))
    touches_a_lid = np.zeros(count, bool)
    touches_a_lid[strands[is_dark & (labels == SKIN)]] = True
    nearness = np.clip(1 - _distance_to(labels == SKIN) / (LASH_OVERHANG * radius), 0, 1)
    return np.where(touches_a_lid[strands], bold * nearness, 0)


def _eyeball(real: np.ndarray, eye: Eye, outside: np.ndarray, tones: Tones, look: Look) -> np.ndarray:
    """Return the new iris, in the lids' shadow, on sclera that is continued inwards from `outside` the zone."""
    outline = eye.open_outline
    radius = outline.limbus.major
    known_sclera = outside & (eye.labels == SCLERA)
    anything_near = _continued(real, outside, _margin_pixels(eye), otherwise=tones.sclera)
    eyeball = _continued(real, known_sclera, _margin_pixels(eye) / 2, otherwise=anything_near)
    light = _shadow(real, known_sclera, eye) * _light(real, known_sclera, outline.limbus)
    brightness = tones.iris * light / _quantile(light[eye.labels == IRIS], 0.5, otherwise=1.0)
    rows, columns = window(outline.limbus, real.shape, LIMBUS_WIDTH * radius / 2)
    x, y = pixel_grid(real.shape)
    x, y = x[:, columns], y[rows]
    texture = cv2.GaussianBlur(iris_gain(outline, look, x, y), (0, 0), max(IRIS_BLUR * radius, 0.5))
    cover = 0.5 + (1 - outline.limbus.radius_at(x, y)) / LIMBUS_WIDTH
    blend(eyeball[rows, columns], texture * brightness[rows, columns], cover)
    return eyeball


def _cover_with_lids(canvas: np.ndarray, real: np.ndarray, eye: Eye, tones: Tones, uncovered: np.ndarray) -> None:
    """Draw the real lids and lashes over the new eyeball, of which the share `uncovered` stays in view.

    Iris may show where the labels say skin. So a pixel is kept only if it is far darker or brighter than the iris.
    The others keep their light and their bold detail, but nothing as faint as the iris's texture.
    """
    labels = eye.labels
    radius = eye.open_outline.limbus.major
    is_skin = labels == SKIN
    surely_lid = is_skin * _unlike_iris(real, labels, tones.iris)
    sigma = max(DETAIL_SIZE * radius, 1.5)
    smooth_lids = _continued(real, is_skin & (surely_lid == 0), sigma, otherwise=tones.iris)
    smooth_iris = _continued(real, labels == IRIS, sigma, otherwise=tones.iris)
    bold = _bold_detail(real - np.where(is_skin, smooth_lids, smooth_iris), labels)
    blend(canvas, smooth_lids, 1 - uncovered)
    lashes = np.maximum(_overhanging_lashes(bold, labels, radius), np.minimum(real - canvas, 0))  # no darker than real
    canvas += np.where(is_skin, bold, lashes)
    blend(canvas, real, surely_lid)


def _inlaid_box(eye: Eye, tones: Tones, look: Look, seed: int) -> np.ndarray:
    labels, outline = eye.labels, eye.open_outline
    radius = outline.limbus.major
    real = eye.image / np.float32(255)
    beyond_zone = _distance_to_iris(labels, outline.limbus) - _margin_pixels(eye)
    outside = beyond_zone > 0
    canvas = _eyeball(real, eye, outside, tones, look)
    uncovered = _blurred(labels != SKIN, max(LID_EDGE * radius, 1))
    _cover_with_lids(canvas, real, eye, tones, uncovered)

    drawn = cv2.convertScaleAbs(np.maximum(canvas, 0), alpha=255)
    fill(drawn[None], np.array([outline.pupil]), tones.pupil, uncovered)
    fill_glints(drawn[None], [outline.glints], tones.glint)

    noise = np.random.default_rng(seed).standard_normal(real.shape, np.float32)
    canvas = drawn + noise * (255 * _noise_level(real, outside))
    blend(canvas, eye.image, beyond_zone / (FEATHER * radius + 1))
    return cv2.convertScaleAbs(np.maximum(canvas, 0))


def _inlaid(eye: Eye, seed: int) -> np.ndarray:
    """Return an open eye's picture with another iris, pupil and glints. All beyond their surroundings is kept."""
    tones, glints = sketch(eye)
    limbus = eye.open_outline.limbus
    rows, columns = window(limbus, eye.image.shape, _margin_pixels(eye) + SURROUNDINGS * limbus.major)
    outline = eye.open_outline._replace(glints=glints).shifted(-columns.start, -rows.start)
    box = Eye(eye.image[rows, columns], eye.labels[rows, columns], outline, eye.confidence)
    look = Look(FIRST_SEED + int(seed), limbus.major, tidy=True)
    noise_seed = zlib.crc32(np.array(outline.pupil).tobytes())  # each frame of a video has its own noise
    image = eye.image.copy()
    image[rows, columns] = _inlaid_box(box, tones, look, noise_seed)
    return image


def synthetic_iris(*, video: bool = False) -> Method:
    """Return the method that replaces the iris and the pupil with those of a synthetic person, chosen by the seed.

    With `video`, it is for the frames of one video, and each of its eyes keeps the person of its first seed.
    """
    first_seeds: dict[tuple[int, int], int] = {}

    def treat(eye: Eye, donor: Eye, seed: int) -> np.ndarray:
        return _inlaid(eye, first_seeds.setdefault(eye.origin, seed) if video else seed)

    return eye_by_eye(treat)
