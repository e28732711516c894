"""The limbus, which is the border between iris and sclera, as a whole ellipse even where the lids hide it."""

import numpy as np

from irisjax.eye import IRIS, SCLERA
from irisjax.ops.ellipse import Ellipse
from irisjax.segmentation.contours import HALF_PIXEL, labels_beyond, largest_contour, pushed_out, share_of
from irisjax.segmentation.ellipses import fit_ellipse

# The limbus lies in nearly the pupil's plane. So it leans on the pupil's shape, and on its centre along the major axis,
# where depth does not part the two. These weights are against that of a point at which iris is seen to meet sclera.
STIFFNESS = 0.15  # if none of the limbus is seen. One that is seen all round keeps its own shape
HIDDEN_WEIGHT = 0.025  # of a point that the network has placed under a lid
LEAST_WEIGHT = 1e-3
FLATTENING = 0.35  # the cornea makes an oblique pupil look rounder than its limbus, by this power of its flatness

# In the limbus's radii:
TOLERANCE = 0.03
ON_LIMBUS = 0.15
LARGEST_PUPIL, FURTHEST_PUPIL = 0.92, 0.7


def _can_hold(limbus: Ellipse, pupil: Ellipse) -> bool:
    return pupil.major < LARGEST_PUPIL * limbus.major and limbus.radius_at(pupil.x, pupil.y) < FURTHEST_PUPIL


def find_limbus(labels: np.ndarray, whole: np.ndarray, pupil: Ellipse, cell: float) -> tuple[Ellipse, float]:
    """Return the limbus, and how well the labelled iris agrees with it, from 0 to 1.

    If none fits round the pupil, it is the pupil's shape, enlarged. `whole` may be the labels, or show what the lids
    hide too. `cell` is the size in pixels of the detail in both.
    """
    rim = largest_contour(whole >= IRIS)
    seen = labels_beyond(labels, rim, pupil, cell) == SCLERA
    placed = labels_beyond(whole, rim, pupil, cell) == SCLERA
    weights = np.where(seen, 1, np.where(placed, HIDDEN_WEIGHT, LEAST_WEIGHT))
    guess = pupil._replace(minor=pupil.minor * (pupil.minor / pupil.major) ** FLATTENING)
    rim = pushed_out(rim, pupil, HALF_PIXEL)
    stiffness = STIFFNESS * share_of(~seen) ** 2
    limbus = fit_ellipse(rim, guess, weights, stiffness=stiffness, centring=stiffness, tolerance=TOLERANCE)
    if limbus is None or not _can_hold(limbus, pupil) or limbus.major > 2 * max(labels.shape):
        scale = max(float(np.median(pupil.radius_at(*rim.T))), 1 / LARGEST_PUPIL)
        return pupil._replace(major=scale * pupil.major, minor=scale * pupil.minor), 0.0
    beyond = limbus.radius_at(*rim.T) - 1
    return limbus, share_of(np.abs(beyond[seen]) < ON_LIMBUS) * share_of(beyond[~placed | seen] < ON_LIMBUS)
