"""The edges of a label map's regions, as `[N, 2]` points `x, y`."""

import cv2
import numpy as np

from irisjax.ops.ellipse import Ellipse

MAX_POINTS = 100
LEAST_AREA_PIXELS = 3
HALF_PIXEL = 0.5  # a contour runs through a region's last pixels, and its true edge lies this much further out


def largest_contour(mask: np.ndarray, holding: np.ndarray | None = None) -> np.ndarray:
    """Return up to `MAX_POINTS` points round the largest region of a boolean mask, or none if it is all but empty.

    They run anticlockwise on screen. If the point `holding` is given, only the region that holds it counts.
    """
    contours, _ = cv2.findContours(mask.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)
    if holding is not None and len(contours) > 1:
        contours = [contour for contour in contours if cv2.pointPolygonTest(contour, holding.tolist(), False) >= 0]
    areas = [cv2.contourArea(contour) for contour in contours]
    largest = max(areas, default=0)
    if largest < LEAST_AREA_PIXELS:
        return np.zeros((0, 2), np.float32)
    points = contours[areas.index(largest)][:, 0]
    step = 1 + len(points) // MAX_POINTS
    return points[::step].astype(np.float32)


def pushed_out(points: np.ndarray, ellipse: Ellipse, pixels: float) -> np.ndarray:
    """Return the points, moved that many pixels away from the ellipse's centre."""
    away = points - ellipse.centre
    distances = np.hypot(*away.T)[:, None]
    return points + away * (pixels / np.maximum(distances, 1e-6))


def labels_beyond(labels: np.ndarray, points: np.ndarray, ellipse: Ellipse, cell: float) -> np.ndarray:
    """Return the class just outside each point of a region's edge. Beyond the picture it is skin.

    `ellipse` gives the region's centre, and `cell` the size in pixels of the detail that the labels resolve.
    """
    outside = pushed_out(points, ellipse, 1.5 + cell / 2)
    return cv2.remap(labels, outside[None].astype(np.float32), None, cv2.INTER_NEAREST)[0]


def circle_round(points: np.ndarray) -> Ellipse:
    """Return the smallest circle that holds the points."""
    (x, y), radius = cv2.minEnclosingCircle(points)
    return Ellipse.circle(x, y, radius)


def share_of(flags: np.ndarray) -> float:
    """Return the share of a boolean array that is true, or 0 if the array is empty."""
    return int(np.count_nonzero(flags)) / max(flags.size, 1)
