"""Rectangular windows of a picture, in which the network is shown one eye at a time."""

import math
import re
from typing import NamedTuple

import cv2
import numpy as np

from irisjax.errors import InputError

VIEW_RADII = 6.4  # the side of the view about an eye that our network is shown, in iris radii


class Window(NamedTuple):
    """A rectangle of whole pixels. `right` and `bottom` are the first column and row beyond it."""

    left: int
    top: int
    right: int
    bottom: int

    @classmethod
    def whole(cls, shape: tuple[int, ...]) -> "Window":
        """Return the window that is all of a picture."""
        height, width = shape
        return cls(0, 0, width, height)

    @property
    def width(self) -> int:
        """In pixels."""
        return self.right - self.left

    @property
    def height(self) -> int:
        """In pixels."""
        return self.bottom - self.top

    @property
    def origin(self) -> tuple[int, int]:
        """The x and y of the first pixel."""
        return self.left, self.top

    @property
    def centre(self) -> tuple[float, float]:
        """The x and y of the middle."""
        return (self.left + self.right) / 2, (self.top + self.bottom) / 2

    def within(self, outer: "Window") -> "Window":
        """Return the same rectangle in the pixels of a window that holds it."""
        return Window(self.left - outer.left, self.top - outer.top, self.right - outer.left, self.bottom - outer.top)

    def cut(self, image: np.ndarray) -> np.ndarray:
        """Return this part of the picture, as a view."""
        return image[self.top : self.bottom, self.left : self.right]

    def distance_to(self, x: float, y: float) -> float:
        """Return how many pixels a point lies outside, or 0 if it lies inside."""
        return math.hypot(max(self.left - x, 0, x - self.right), max(self.top - y, 0, y - self.bottom))

    def around(self, x: float, y: float, side: float) -> "Window":
        """Return a square about a point, moved and trimmed as far as it must be to lie within this window."""
        width = min(max(round(side), 1), self.width)
        height = min(max(round(side), 1), self.height)
        left = min(max(round(x - width / 2), self.left), self.right - width)
        top = min(max(round(y - height / 2), self.top), self.bottom - height)
        return Window(left, top, left + width, top + height)

    def grid(self, rows: int, columns: int) -> list["Window"]:
        """Return this window cut into equal tiles, in reading order. Earlier tiles get the spare pixels."""
        xs = [self.left + math.ceil(self.width * column / columns) for column in range(columns + 1)]
        ys = [self.top + math.ceil(self.height * row / rows) for row in range(rows + 1)]
        return [Window(xs[column], ys[row], xs[column + 1], ys[row + 1]) for row, column in np.ndindex(rows, columns)]


def parse_layout(layout: str) -> tuple[int, int]:
    """Return the rows and the columns of a layout such as `1x2`."""
    match = re.fullmatch(r"([1-9]\d?)x([1-9]\d?)", layout)
    if match is None:
        raise InputError(f"`layout` must be rows by columns, such as 1x2 for two eyes side by side, not {layout!r}")
    return int(match[1]), int(match[2])


def shrink(image: np.ndarray, shape: tuple[int, int]) -> np.ndarray:
    """Return the picture resized without aliasing. It halves first, which is much faster than averaging over areas."""
    height, width = shape
    while image.shape[0] >= 2 * height and image.shape[1] >= 2 * width:
        image = cv2.resize(image, (image.shape[1] // 2, image.shape[0] // 2))
    return cv2.resize(image, (width, height))
