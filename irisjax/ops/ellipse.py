"""Ellipses, and the rubber sheet between two of them.

Lengths are in pixels, and angles run from +x towards +y, which is clockwise on screen. The functions take NumPy or
JAX arrays and answer in kind. This module does not import JAX, so worker processes start quickly.
"""

import math
from functools import cache
from typing import Any, NamedTuple

import numpy as np

TINY = 1e-12  # keeps roots and quotients, and their gradients, finite at zero
LEAST_REACH = 1.001  # the limbus is taken to lie outside the pupil, in pupil radii


class Ellipse(NamedTuple):
    """An ellipse. It unpacks, and `np.asarray` converts it, as five numbers."""

    x: float
    y: float
    major: float  # the longer semi-axis
    minor: float  # the shorter semi-axis
    angle: float = 0.0  # the direction of the major axis, in radians

    @classmethod
    def circle(cls, x: float, y: float, radius: float) -> "Ellipse":
        """Return the circle with this centre and radius."""
        return cls(float(x), float(y), float(radius), float(radius))

    @property
    def centre(self) -> np.ndarray:
        """The centre as `[x, y]`."""
        return np.array([self.x, self.y])

    def shifted(self, dx: float, dy: float) -> "Ellipse":
        """Return the same shape, moved by `dx` and `dy`."""
        return self._replace(x=self.x + float(dx), y=self.y + float(dy))

    def grown(self, pixels: float) -> "Ellipse":
        """Return the ellipse with both semi-axes longer by `pixels`."""
        return self._replace(major=self.major + float(pixels), minor=self.minor + float(pixels))

    def stretch(self, x: Any, y: Any, power: int = 1) -> tuple[Any, Any]:
        """Apply the map that gives the unit circle this shape without turning it. A `power` of -1 undoes it."""
        functions = math if isinstance(self.angle, int | float) else _namespace(self.angle)
        cos, sin = functions.cos(self.angle), functions.sin(self.angle)
        along, across = self.major**power, self.minor**power
        shear = (along - across) * cos * sin
        return (along * cos**2 + across * sin**2) * x + shear * y, shear * x + (along * sin**2 + across * cos**2) * y

    def radius_at(self, x: Any, y: Any) -> Any:
        """Return how far out the points lie: 0 at the centre and 1 on the outline."""
        u, v = self.stretch(x - self.x, y - self.y, -1)
        return (u * u + v * v) ** 0.5

    def points(self, count: int = 32) -> np.ndarray:
        """Return `[count, 2]` points round the outline."""
        dx, dy = self.stretch(*unit_circle(count))
        return np.array([self.x + dx, self.y + dy]).T


def _namespace(*values: Any) -> Any:
    """Return `jax.numpy` if any of the values is a JAX array, and NumPy otherwise."""
    for value in values:
        if not isinstance(value, int | float | np.ndarray | np.generic):
            return value.__array_namespace__()
    return np


@cache
def unit_circle(count: int) -> np.ndarray:
    """Return `[2, count]`: the x and y of evenly spaced points on the unit circle."""
    angle = np.arange(count) * (2 * np.pi / count)
    return np.array([np.cos(angle), np.sin(angle)])


def _limbus_reach(pupil: Ellipse, limbus: Ellipse, dx: Any, dy: Any) -> Any:
    """Return how many steps of (dx, dy) lead from the pupil's centre to the limbus."""
    xp = _namespace(dx, limbus.x)
    # Where the limbus is the unit circle, this is the positive root of |start + reach * step| = 1.
    start_x, start_y = limbus.stretch(pupil.x - limbus.x, pupil.y - limbus.y, -1)
    step_x, step_y = limbus.stretch(dx, dy, -1)
    step_squared = step_x * step_x + step_y * step_y + TINY
    along = start_x * step_x + start_y * step_y
    discriminant = along * along + step_squared * (1 - start_x * start_x - start_y * start_y)
    reach = (xp.sqrt(xp.maximum(discriminant, TINY)) - along) / step_squared
    return xp.maximum(reach, LEAST_REACH)


def sheet_to_image(pupil: Ellipse, limbus: Ellipse, radius: Any, angle: Any) -> tuple[Any, Any]:
    """Return the pixel `x, y` at a point of Daugman's rubber sheet.

    Args:
        pupil: The sheet's inner edge.
        limbus: Its outer edge.
        radius: From 0 at the pupil to 1 at the limbus.
        angle: In radians, as the eye would be seen from straight ahead. It broadcasts with `radius`.
    """
    xp = _namespace(angle)
    dx, dy = pupil.stretch(xp.cos(angle), xp.sin(angle))
    reach = 1 + radius * (_limbus_reach(pupil, limbus, dx, dy) - 1)
    return pupil.x + reach * dx, pupil.y + reach * dy


def image_to_sheet(pupil: Ellipse, limbus: Ellipse, x: Any, y: Any) -> tuple[Any, Any]:
    """Return the radius, and the angle in [-pi, pi], of pixels on the rubber sheet. It inverts `sheet_to_image`."""
    dx, dy = x - pupil.x, y - pupil.y
    u, v = pupil.stretch(dx, dy, -1)
    xp = _namespace(u)
    reach = xp.sqrt(u * u + v * v + TINY)
    radius = (reach - 1) / (_limbus_reach(pupil, limbus, dx / reach, dy / reach) - 1)
    return radius, xp.atan2(v, u + 1e-9)  # the offset keeps the gradient finite at the centre


def strip_grid(rows: int, columns: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the radius `[rows, 1]` and the angle `[columns]` at which a strip samples the rubber sheet."""
    radius = np.linspace(0, 1, rows, dtype=np.float32)[:, None]
    return radius, np.linspace(0, 2 * np.pi, columns, endpoint=False, dtype=np.float32)
