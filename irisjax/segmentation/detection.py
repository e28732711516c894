"""Finding every eye of a picture of any shape, with the detector.

The detector is shown the picture reduced to one square. Unless a large eye fills that, it is shown finer levels too,
in overlapping squares of the same size, so that it is compiled for one shape alone.
"""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, UInt8

from irisjax.models.unet import DETECTOR_CELL, SIDE, Detector
from irisjax.parallel.devices import DeviceMap
from irisjax.segmentation.windows import Window, shrink

LEVELS = (SIDE, 320, 800)  # pixels along the picture's longer side
MOST_STRETCH = 1.5  # of a picture's shorter side, to fill the square
OVERLAP = 32  # pixels of a level
LARGE_RADIUS = 8  # pixels of a level; with such an eye, finer levels are left out
LEAST_SCORE = -0.5
SURE_SCORE = 6
APART_RADII = 1.6  # answers that lie closer together are of one eye


class Spot(NamedTuple):
    """An eye, as the centre and the radius of its iris in the picture's pixels."""

    x: float
    y: float
    radius: float
    score: float  # the logarithm of the odds that it is an eye
    travel: float = 0.0  # how far the centre moves in a video

    def distance_to(self, other: "Spot") -> float:
        """Return the pixels between the two centres."""
        return math.hypot(self.x - other.x, self.y - other.y)


def level_shape(shape: tuple[int, ...], side: int) -> tuple[int, int]:
    """Return the height and the width of a picture's level whose longer side is `side`."""
    lengths = [length * side / max(shape) for length in shape]
    height, width = (math.ceil(max(length, min(MOST_STRETCH * length, SIDE))) for length in lengths)
    return height, width


def padded(image: np.ndarray) -> np.ndarray:
    """Return a picture that fits in the detector's square as that square, with its mean grey below and to the right."""
    square = np.full((SIDE, SIDE), image.mean(), np.uint8)
    Window.whole(image.shape).cut(square)[:] = image
    return square


def _answers(model: Detector, squares: UInt8[Array, "B H W"]) -> Float[Array, "B h w 4"]:
    """Return each cell's answer as the fields of a `Spot`, in the square's pixels."""
    with jax.default_matmul_precision("highest"):
        on_eye, across, down, size = jnp.unstack(model(squares / jnp.float32(255)), axis=-1)
    y, x = (jnp.indices(size.shape[1:]) + 0.5) * DETECTOR_CELL
    radius = DETECTOR_CELL * jnp.exp(size)
    return jnp.stack([x + across * radius, y + down * radius, radius, on_eye], -1)


def _squares(level: Window) -> Iterator[tuple[Window, Window]]:
    """Yield squares that cover a level, each with the part of it that it answers for."""
    rows, columns = (max(math.ceil((side - OVERLAP) / (SIDE - OVERLAP)), 1) for side in (level.height, level.width))
    for part in level.grid(rows, columns):
        yield level.around(*part.centre, SIDE), part


def _distinct(answers: np.ndarray) -> list[Spot]:
    """Return one spot for each cluster of `[N, 4]` answers: its mean place and size, and its highest score."""
    spots = []
    while len(answers):
        best = answers[answers[:, 3].argmax()]
        is_same = np.hypot(*(answers[:, :2] - best[:2]).T) <= APART_RADII * np.maximum(answers[:, 2], best[2])
        cluster = answers[is_same]
        x, y, radius, _ = np.average(cluster, 0, weights=np.exp((cluster[:, 3] - best[3]) / 2)).tolist()
        spots.append(Spot(x, y, radius, float(best[3])))
        answers = answers[~is_same]
    return spots


class EyeFinder:
    """Runs a detector on all devices."""

    def __init__(self, model: Detector) -> None:
        self._devices = DeviceMap(_answers, model, cpu_batch=1, item_megabytes=2, convolves=True)

    def _level(self, images: Sequence[np.ndarray], side: int) -> list[np.ndarray]:
        """Return the `[N, 4]` answers that speak for an eye at one level of each picture, in the picture's pixels."""
        levels = [shrink(image, level_shape(image.shape, side)) for image in images]
        places = [list(_squares(Window.whole(level.shape))) for level in levels]
        squares = [padded(square.cut(level)) for level, own in zip(levels, places, strict=True) for square, _ in own]
        answers = iter(self._devices(np.stack(squares)))
        found = []
        for image, level, own in zip(images, levels, places, strict=True):
            kept = []
            for (square, part), cells in zip(own, answers, strict=False):
                cells = cells[cells[..., 3] > LEAST_SCORE] + [*square.origin, 0, 0]
                outside = np.abs(cells[:, :2] - part.centre) - (part.width / 2, part.height / 2)
                kept.append(cells[outside.max(1) < cells[:, 2] / 2])
            down, across = np.divide(image.shape, level.shape)
            found.append(np.vstack(kept) * [across, down, min(across, down), 1])
        return found

    def __call__(self, images: Sequence[np.ndarray]) -> list[list[Spot]]:
        """Return the eyes of each 8-bit picture `[H, W]`, the surest first."""
        answers = [np.zeros((0, 4))] * len(images)
        todo = list(range(len(images)))
        for side in LEVELS:
            if not todo:
                break
            for number, found in zip(todo, self._level([images[number] for number in todo], side), strict=True):
                answers[number] = np.vstack([answers[number], found])
            todo = [number for number in todo if _may_hide_more(images[number].shape, answers[number], side)]
        return list(map(_distinct, answers))


def _may_hide_more(shape: tuple[int, ...], answers: np.ndarray, side: int) -> bool:
    """Return whether a picture has much more detail than its level of this `side`, and no eye that is large there."""
    step = max(shape) / side
    return step > MOST_STRETCH and not np.any(answers[:, 2] > LARGE_RADIUS * step, where=answers[:, 3] > SURE_SCORE)
