"""Training pictures of an eye in profile, as a camera at the temple sees it.

From there the eyeball hides the far half of the opening. What is left is a wedge of sclera with a flat iris at its wide
end, which the renderer's lids cannot show. It is sketched here in the plane, with the near corner to the right and
lengths in iris radii.
"""

from typing import NamedTuple

import cv2
import numpy as np

from irisjax.eye import SCLERA, pixel_grid, to_uint8
from irisjax.ops.ellipse import Ellipse
from irisjax.segmentation.artefacts import smooth_noise

BLINK_CHANCE = 0.15
GLINT_CHANCE = 0.6


class _Wedge(NamedTuple):
    """The lids: two arcs that leave the near corner and part towards the far side."""

    corner_x: float
    corner_y: float
    upper: float  # its y at the iris
    lower: float
    bend: float  # 0 for straight lids

    def lid(self, height: float, x: np.ndarray) -> np.ndarray:
        """Return the y of the lid that has this height at the iris."""
        along = np.maximum(1 - x / self.corner_x, 0)
        return self.corner_y + (height - self.corner_y) * along * (1 + self.bend * (1 - along))


def _random_wedge(rng: np.random.Generator) -> _Wedge:
    upper = -rng.uniform(0.6, 1.3)
    lower = rng.uniform(0.8, 1.4)
    if rng.uniform() < BLINK_CHANCE:
        upper = lower + (upper - lower) * max(rng.uniform(-0.4, 0.7), 0)
    return _Wedge(rng.uniform(1.3, 3.3), rng.normal(0.2, 0.5), upper, lower, rng.uniform(0, 0.6))


def _random_iris(rng: np.random.Generator) -> tuple[Ellipse, Ellipse]:
    """Return a limbus and a pupil. The cornea makes the pupil look rounder, and moves it towards the far side."""
    flatness = rng.uniform(0.25, 0.9)
    angle = np.pi / 2 + rng.normal(0, 0.3)
    radius = rng.uniform(0.22, 0.55)
    shift = -rng.uniform(0, 0.3) * flatness * (1 - flatness)
    pupil = Ellipse(shift, rng.normal(0, 0.04), radius, radius * min(flatness * rng.uniform(1, 1.3), 1), angle)
    return Ellipse(0.0, 0.0, 1.0, flatness, angle), pupil


def _lashes(wedge: _Wedge, centre: np.ndarray, scale: float, side: int, rng: np.random.Generator) -> np.ndarray:
    """Return a gain that draws a fringe of lashes along each lid."""
    canvas = np.zeros((side, side), np.uint8)
    for height, outwards, count in ((wedge.upper, -1, 45), (wedge.lower, 1, 20)):
        x = rng.uniform(-1, wedge.corner_x, count)
        roots = np.stack([x, wedge.lid(height, x) + outwards * rng.uniform(0, 0.25)], -1)
        lean = np.array([rng.uniform(-0.7, 0.2), outwards * rng.uniform(-0.1, 0.5)])
        tips = roots + lean + rng.normal(0, 0.1, roots.shape)
        lines = (np.stack([roots, tips], 1) * scale + centre).astype(np.int32)
        cv2.polylines(canvas, list(lines), False, 255, 1, cv2.LINE_AA)
    return 1 - 0.7 * rng.uniform() ** 2 / 255 * canvas.astype(np.float32)


def _bump(distance: np.ndarray, width: float) -> np.ndarray:
    return 1 / (1 + np.square(distance / width))


def profile(side: int, rng: np.random.Generator) -> np.ndarray:
    """Return `[3, side, side]`: a random 8-bit picture of an eye in profile, its labels, and those without lids."""
    shape = (side, side)
    scale = side * float(np.exp(rng.uniform(np.log(0.085), np.log(0.25))))
    centre = side * rng.normal([0.44, 0.5], 0.08)
    columns, rows = pixel_grid(shape)
    x = (columns - float(centre[0])) / scale
    y = (rows - float(centre[1])) / scale
    wedge = _random_wedge(rng)
    limbus, pupil = _random_iris(rng)

    below_upper = y - wedge.lid(wedge.upper, x)
    above_lower = wedge.lid(wedge.lower, x) - y
    horizon = -limbus.minor * rng.uniform(0.9, 1.15 + limbus.minor / 2) + rng.uniform(0.1, 0.4) * y * y
    depth = np.minimum(np.minimum(below_upper, above_lower), np.minimum(x - horizon, wedge.corner_x - x))
    from_limbus = limbus.radius_at(x, y)
    opening = depth > 0
    in_pupil = pupil.radius_at(x, y) < 1
    whole = SCLERA + (from_limbus < 1).astype(np.uint8) + in_pupil

    sclera = rng.uniform(0.65, 1.3)
    iris = min(sclera, 1) * rng.uniform(0.35, 0.8) * (1 + rng.uniform(0, 0.08) * smooth_noise(rng, shape, side // 3))
    eyeball = iris + (sclera - iris) * np.clip(0.5 + (from_limbus - 1) / rng.uniform(0.08, 0.4), 0, 1)
    eyeball[in_pupil] = float(iris.mean()) * rng.uniform(0.15, 0.7)
    crease = 1 - rng.uniform(0, 0.3) * _bump(below_upper + rng.uniform(0.5, 1.5), rng.uniform(0.04, 0.3))
    image = np.where(opening, eyeball, crease * (1 + rng.uniform(0.05, 0.2) * smooth_noise(rng, shape, 5)))
    image *= 1 - rng.uniform(0, 0.4) * _bump(depth, rng.uniform(0.04, 0.4)) * np.clip(1.5 + x, 0, 1)  # lid margins
    image *= 1 - rng.uniform(0, 0.65) * _bump(np.hypot(x + rng.uniform(0, 2), y), rng.uniform(1, 3))  # the socket
    image *= _lashes(wedge, centre, scale, side, rng) * rng.uniform(0.35, 0.85)
    if rng.uniform() < GLINT_CHANCE:
        spot = np.hypot(x - rng.uniform(0, 1.6), y - rng.normal(0, 0.3))
        image[opening & (spot < rng.uniform(0.05, 0.18))] = 1
    image = cv2.GaussianBlur(image, (0, 0), rng.uniform(0.5, 1.3))
    return np.stack([to_uint8(image), whole * opening, whole])
