"""Rendered irises for the style network to learn from. The ranges of random numbers were chosen by eye.

The renderer's irises are softer than a real scanner's, so most are sharpened and given grain, lashes and compression.
Some are then dimmed and blurred, as a distant camera shows them.
"""

import cv2
import numpy as np

from irisjax.eye import IRIS, PUPIL, SKIN, Eye, to_uint8
from irisjax.synth.render import CAMERAS, portrait, random_pose, render
from irisjax.synth.textures import noise
from irisjax.transfer.canvas import LEAST_SIDE, square_canvas

PRACTICE_STREAM = 21  # sets these random numbers apart from others of the same seed
SCANNER_SHARE = 0.85  # the rest come from a headset, a small tracker or a random camera
OTHER_SETUPS = ("headset", "tracker", "any")
DIM_SHARE = 0.15
LEAST_IRIS_PIXELS = 300


def _blurred(image: np.ndarray, sigma: float) -> np.ndarray:
    return cv2.GaussianBlur(image, (0, 0), sigma)


def _mottled(shape: tuple[int, ...], least_cells: int, most_cells: int, rng: np.random.Generator) -> np.ndarray:
    rows = int(rng.integers(least_cells, most_cells))
    return noise(rng, (shape[0], shape[1]), rows, rows * shape[1] // shape[0])


def _with_crisp_fibres(eye: Eye, rng: np.random.Generator) -> np.ndarray:
    """Return the picture as floats, with sharp pits and fibres round the pupil that fade towards the limbus."""
    image = eye.image / np.float32(255)
    iris = eye.iris.astype(np.float32)
    sigma = rng.uniform(2, 5)
    shading = _blurred(image * iris, sigma) / (_blurred(iris, sigma) + 1e-3)
    detail = (image - shading) * iris
    pattern = detail / (detail[eye.iris].std() + 1e-6) + rng.uniform(0.2, 0.8) * _mottled(image.shape, 25, 130, rng)
    pattern = np.tanh(rng.uniform(0.5, 2.5) * (pattern + rng.uniform(0, 1.5)))
    relief = np.roll(pattern, 1, axis=0) - pattern  # lit from below
    pattern = pattern - rng.uniform(0.7, 1) * _blurred(pattern, rng.uniform(1, 2.5)) + rng.uniform(0, 0.7) * relief
    pattern += rng.uniform(0.1, 0.4) * _mottled(image.shape, 110, 220, rng)
    from_pupil = cv2.distanceTransform((eye.labels != PUPIL).view(np.uint8), cv2.DIST_L2, 3)
    envelope = np.exp(-np.square(from_pupil / rng.uniform(12, 55))) + rng.uniform(0.08, 0.35)
    crisp = shading * (1 + rng.uniform(0.1, 0.45) * envelope * pattern) + rng.uniform(0.1, 0.8) * detail
    crisp *= 1 + rng.uniform(0.01, 0.06) * _mottled(image.shape, 6, 30, rng)
    return np.where(eye.iris, crisp, image).astype(np.float32)


def _draw_lashes(image: np.ndarray, eye: Eye, rng: np.random.Generator) -> None:
    """Draw dark, tapering strokes down from the iris's upper edge, and the shadow that they cast."""
    columns = np.flatnonzero(eye.iris.any(0))
    shade = np.full(image.shape, 255, np.uint8)
    length = rng.uniform(8, 45)
    slant = rng.normal(0, 0.35)
    for column in rng.choice(columns, rng.integers(3, 70)):
        root = np.array([column, min(eye.iris[:, column].argmax(), eye.iris.any(1).argmax() + 30) - 8])
        fanning = (column - columns.mean()) / len(columns)
        tip = root + length * rng.uniform(0.4, 1) * np.array([rng.normal(slant + fanning, 0.2), 1])
        half_width = np.array([rng.uniform(0.5, 3), 0])
        corners = np.array([root - half_width, root + half_width, tip], np.int32)
        cv2.fillConvexPoly(shade, corners, int(rng.integers(5, 90)), cv2.LINE_AA)
    lashes = shade / np.float32(255)
    image *= _blurred(lashes, rng.uniform(0.4, 1.2)) * _blurred(lashes, rng.uniform(5, 15)) ** rng.uniform(0, 2)


def _add_wet_sparkle(image: np.ndarray, eye: Eye, rng: np.random.Generator) -> None:
    """Brighten specks near the iris's top or bottom, which the crop then leaves out as glints."""
    rows = np.flatnonzero(eye.iris.any(1))
    row = rows[-1] - rng.integers(2, 14) if rng.uniform() < 0.75 else rows[0] + rng.integers(2, 14)
    column = np.flatnonzero(eye.iris.any(0)).mean() + rng.normal(0, 10)
    y, x = np.indices(image.shape)
    spot = np.exp(-np.square((y - row) / rng.uniform(2, 7)) - np.square((x - column) / rng.uniform(4, 14)))
    specks = _blurred(rng.standard_normal(image.shape, np.float32), 0.7)
    image += rng.uniform(0.8, 2.5) * spot * np.maximum(specks, 0)


def _scanned(person: int, rng: np.random.Generator) -> Eye:
    """Return an eye as a sharp iris scanner shows it."""
    pose = random_pose(rng, "scanner")._replace(dilation=rng.uniform(0.25, 0.58), openness=rng.uniform(0.75, 1.3))
    eye = render(person, CAMERAS["scanner"]._replace(noise=0.0), pose, rng)
    if eye.iris.sum() < LEAST_IRIS_PIXELS:
        return eye
    uneven_light = np.exp(rng.uniform(0.02, 0.14) * _mottled(eye.image.shape, 3, 6, rng))
    image = _with_crisp_fibres(eye, rng) * uneven_light * rng.uniform(0.6, 1.05)
    if rng.uniform() < 0.55:
        _draw_lashes(image, eye, rng)
    if rng.uniform() < 0.6:
        _add_wet_sparkle(image, eye, rng)
    image += rng.uniform(0.002, 0.016) * _blurred(rng.standard_normal(image.shape, np.float32), rng.uniform(0.4, 0.9))
    image += rng.uniform(0, 0.8) * (image - _blurred(image, 1))
    _, encoded = cv2.imencode(".jpg", to_uint8(image), [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(70, 100))])
    return eye.with_image(cv2.imdecode(encoded, cv2.IMREAD_GRAYSCALE))


def _dim_and_blurred(eye: Eye, rng: np.random.Generator) -> Eye:
    """Return the eye in weak light and out of focus, with little more than the sensor's grain left on its iris."""
    radius = eye.open_outline.limbus.major
    image = _blurred(eye.image / np.float32(255), radius * rng.uniform(0.02, 0.07))
    image *= rng.uniform(0.08, 0.4) / image[eye.iris].mean()
    grain = _blurred(rng.standard_normal(image.shape, np.float32), radius * rng.uniform(0.01, 0.025))
    return eye.with_image(to_uint8(image + rng.uniform(0, 0.004) * grain / grain.std()))


def _rough_mask(eye: Eye, rng: np.random.Generator) -> np.ndarray:
    """Return the iris as a segmenter would find it: with round corners, and an edge that strays by a few pixels."""
    sigma = eye.open_outline.limbus.major * rng.uniform(0.01, 0.05)
    inside = _blurred(np.isin(eye.labels, (IRIS, PUPIL)).astype(np.float32), sigma)
    straying = rng.uniform(0.03, 0.15) * _mottled(inside.shape, 4, 14, rng)
    straying += rng.uniform(0, 0.04) * _mottled(inside.shape, 20, 60, rng)
    return (inside > np.clip(rng.uniform(0.3, 0.55) + straying, 0.05, 0.95)) & (eye.labels != PUPIL)


def _practice_eye(person: int, rng: np.random.Generator) -> Eye:
    if rng.uniform() < SCANNER_SHARE:
        return _scanned(person, rng)
    return portrait(person, int(rng.integers(1000)), rng.choice(OTHER_SETUPS))


def practice_iris(person: int) -> np.ndarray:
    """Return the iris of the rendered person with this seed under a random camera: 8-bit `[256, 256]`, on white."""
    rng = np.random.default_rng([PRACTICE_STREAM, person])
    while True:
        eye = _practice_eye(person, rng)
        if eye.status != "open" or eye.iris.sum() < LEAST_IRIS_PIXELS:
            continue
        image = _dim_and_blurred(eye, rng).image if rng.uniform() < DIM_SHARE else eye.image
        canvas = square_canvas(Eye(image, np.where(_rough_mask(eye, rng), IRIS, SKIN), outline=None))
        if np.shape(canvas.image) == (LEAST_SIDE, LEAST_SIDE):
            return to_uint8(np.where(canvas.iris, canvas.image, 1))
