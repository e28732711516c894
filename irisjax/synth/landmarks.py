"""An eye's geometry as points in the picture, which are cheap to move, smooth and compare."""

from typing import NamedTuple

import numpy as np

from irisjax.eye import Axes, Outline, ellipse_through, fit_lids
from irisjax.ops.ellipse import Ellipse


class Landmarks(NamedTuple):
    """Lengths are in pixels."""

    pupil: Ellipse
    limbus: np.ndarray  # [P, 2]
    lids: np.ndarray  # [2, 17, 2]: the upper and the lower lid, from corner to corner
    angle: float  # the direction along the lids, in radians
    glints: np.ndarray  # [N, 3]: x, y and radius, including those that the lids hide

    @property
    def lid_axes(self) -> Axes:
        """The axes whose `u` is -1 at one corner of the eye and 1 at the other."""
        start, end = self.lids[:, 0].mean(0), self.lids[:, -1].mean(0)
        x, y = ((start + end) / 2).tolist()
        dx, dy = ((end - start) / 2).tolist()
        half_width = abs(dx * np.cos(self.angle) + dy * np.sin(self.angle))
        return Axes(x, y, self.angle, max(float(half_width), 1))

    def outline(self) -> Outline:
        """Return the curves through the points, with the glints that lie between the lids."""
        lids = fit_lids(self.lid_axes, *self.lids)
        is_seen = np.min(lids.depths(self.glints[:, 0], self.glints[:, 1]), axis=0) > 0
        return Outline(self.pupil, ellipse_through(self.limbus), lids, self.glints[is_seen])


def scaled_ellipse(ellipse: Ellipse, factor: float) -> Ellipse:
    """Return the ellipse with both axes `factor` times as long."""
    x, y, major, minor, angle = ellipse
    return Ellipse(x, y, float(factor * major), float(factor * minor), angle)
