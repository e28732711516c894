"""Eyes from a user's own masks, which may mark all four classes or the iris alone."""

import cv2
import numpy as np

from irisjax.errors import InputError
from irisjax.eye import IRIS, PUPIL, SCLERA, SKIN, UNKNOWN, Eye, pixel_grid
from irisjax.ops.checks import check_dtype, check_grey
from irisjax.ops.ellipse import Ellipse
from irisjax.segmentation.contours import circle_round, largest_contour
from irisjax.segmentation.ellipses import fit_ellipse
from irisjax.segmentation.fitting import Prediction, make_task, measure

MASK_CELLS = 128  # a mask is taken to resolve the picture's longer side into this many cells
LEAST_IRIS_PIXELS = 20
LEAST_HOLE_DEPTH = 2  # pixels
CORE_DEPTH = 0.4  # of the deepest hole; narrow gaps, such as lashes leave, are shallower
SIDES_SLOPE, SIDES_SPREAD = 0.15, 0.5  # the lids leave the limbus free along these slopes below the level
SIDES_STIFFNESS = 0.1

# In the limbus's radii:
SIDES_TOLERANCE = 0.02
ON_LIMBUS = 0.035
SCLERA_WIDTH = 0.06
UNDER_LID = 0.97
HIDDEN_DOUBT = 0.1


def _pupil_region(mask: np.ndarray, hull: np.ndarray) -> np.ndarray | None:
    """Return the mask's deepest and most central hole, without the narrow gaps that lead into it."""
    depth = cv2.distanceTransform((hull & ~mask).view(np.uint8), cv2.DIST_L2, 3)
    if depth.max() < LEAST_HOLE_DEPTH:
        return None
    core_depth = CORE_DEPTH * depth.max()
    _, cores = cv2.connectedComponents((depth > core_depth).view(np.uint8))
    inwards = cv2.distanceTransform(np.pad(hull, 1).view(np.uint8), cv2.DIST_L2, 3)[1:-1, 1:-1]
    chosen = cores.flat[(depth * inwards).argmax()]
    if chosen == 0:
        return None
    from_core = cv2.distanceTransform((cores != chosen).view(np.uint8), cv2.DIST_L2, 5)
    return (from_core < core_depth + LEAST_HOLE_DEPTH) & (depth > 0)


def _limbus_from_sides(rim: np.ndarray, pupil: Ellipse) -> Ellipse | None:
    """Return the ellipse through the rim's left and right, where lids seldom cover it."""
    across = np.abs(rim[:, 0] - pupil.x)
    down = rim[:, 1] - pupil.y
    at_sides = np.abs(down - SIDES_SLOPE * across) < SIDES_SPREAD * across
    return fit_ellipse(rim[at_sides], pupil, stiffness=SIDES_STIFFNESS, tolerance=SIDES_TOLERANCE, rounds=5)


def _beside_limbus(rim: np.ndarray, limbus: Ellipse, shape: tuple[int, ...]) -> np.ndarray:
    """Return a mask of the pixels near those parts of the rim that lie on the limbus."""
    near = np.zeros(shape, np.uint8)
    on_limbus = np.abs(limbus.radius_at(*rim.T) - 1) < ON_LIMBUS
    for point in rim[on_limbus].astype(int).tolist():
        cv2.circle(near, point, int(SCLERA_WIDTH * limbus.major) + 3, 1, -1)
    return near.view(bool)


def complete_labels(mask: np.ndarray) -> np.ndarray:
    """Return uint8 labels `[H, W]` from a boolean mask of the iris alone.

    The pupil is the mask's largest hole. Where the mask's outer edge lies on one ellipse, sclera is beside it, and
    where it falls short of that ellipse, a lid covers the iris. All else is `UNKNOWN`, which is skin or sclera.
    """
    check_dtype("the mask", mask, "H W", bool)
    labels = np.where(mask, IRIS, UNKNOWN).astype(np.uint8)
    if np.count_nonzero(mask) < LEAST_IRIS_PIXELS:
        return labels
    corners = cv2.convexHull(cv2.findNonZero(mask.astype(np.uint8)))
    hull = cv2.fillConvexPoly(np.zeros(mask.shape, np.uint8), corners, 1).view(bool)
    pupil = _pupil_region(mask, hull)
    if pupil is None:
        return labels
    labels[pupil] = PUPIL

    rim = largest_contour(hull)
    height, width = mask.shape
    rim = rim[((rim > 1) & (rim < [width - 2, height - 2])).all(1)]  # the picture's edge is not the iris's
    limbus = _limbus_from_sides(rim, circle_round(largest_contour(pupil)))
    if limbus is None:
        return labels
    beside = _beside_limbus(rim, limbus, mask.shape)
    labels[~hull & beside] = SCLERA
    labels[~hull & ~beside & (limbus.radius_at(*pixel_grid(mask.shape)) < UNDER_LID)] = SKIN
    return labels


def from_mask(image: np.ndarray, mask: np.ndarray) -> Eye:
    """Return the `Eye` of an 8-bit grey picture `[H, W]` and a mask of the same size.

    The mask is either boolean and marks the iris, or holds the classes 0 to 3: skin, sclera, iris and pupil.
    """
    check_grey("the image", image)
    if np.shape(mask) != image.shape:
        raise InputError(f"the mask must have the image's size {list(image.shape)}, not {list(np.shape(mask))}")
    labels = complete_labels(mask) if mask.dtype == bool else mask
    if not np.issubdtype(labels.dtype, np.integer) or labels.min() < SKIN or labels.max() > UNKNOWN:
        raise InputError("the mask must be boolean, or hold the classes 0 to 3 as integers")
    labels = np.where(labels == UNKNOWN, SKIN, labels).astype(np.uint8, order="C")
    [found] = measure(make_task([image], Prediction(labels), cell=max(image.shape) / MASK_CELLS))
    return Eye(image, labels, found.outline, found.confidence, found.status, detection_score=found.detection_score)


def whole_labels(image: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Return the labels that an eye would have without lids, and `UNKNOWN` where its own labels leave that in doubt."""
    is_seen = (labels > SKIN) & (labels < UNKNOWN)
    whole = np.full_like(labels, UNKNOWN)
    if outline := from_mask(image, labels).outline:
        x, y = pixel_grid(labels.shape)
        from_limbus = outline.limbus.radius_at(x, y)
        whole[from_limbus > 1 + HIDDEN_DOUBT] = SCLERA
        whole[(from_limbus < 1 - HIDDEN_DOUBT) & (outline.pupil.radius_at(x, y) > 1 + HIDDEN_DOUBT)] = IRIS
    return np.where(is_seen, labels, whole)
