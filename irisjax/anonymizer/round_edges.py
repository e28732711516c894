"""Dark discs found by their edges alone: evidence of a pupil or a limbus that needs no network.

This is the gradient Hough transform. Each edge pixel votes for the centre that lies one radius towards its dark side,
and the best centres are then checked all round.
"""

from collections.abc import Iterator
from typing import NamedTuple

import cv2
import numpy as np

from irisjax.ops.ellipse import unit_circle

RADII = (7.0, 8.1, 9.3, 10.7, 12.3)  # in pixels of each level of the pyramid, whose next level is half the size
EDGE_BLUR = 1.2  # in the same pixels
WEAK_EDGE, STRONG_EDGE = 0.6, 1.2  # Canny's thresholds, in grey levels to a pixel
SOBEL_GAIN = 8
FIXED_POINT = 16  # Canny takes whole-numbered gradients
CANDIDATES = 24  # for each radius
RAYS = 48
RADIAL_TOLERANCE = (-1.0, -0.5, 0.0, 0.5, 1.0)  # in pixels
LEAST_VOTES = 0.3  # after they are blurred
LEAST_SUPPORT = 0.5  # the share of a circle's visible outline that must lie on edges,
LEAST_IN_VIEW = 0.3  # counting at least this share of it as visible
LEAST_ALIGNMENT = 0.94  # the cosine between an edge's gradient and the ray


class Disc(NamedTuple):
    """A circle in the picture's pixels, with the shares of its outline that lie in the picture and on an edge."""

    x: float
    y: float
    radius: float
    in_view: float
    on_edge: float

    @property
    def support(self) -> float:
        """The share of the visible outline that lies on an edge. A short arc cannot reach 1."""
        return self.on_edge / max(self.in_view, LEAST_IN_VIEW)


def _edge_normals(level: np.ndarray, ignored: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the `[N, 2]` pixels that lie on edges, and for each the unit vector towards its bright side."""
    smooth = cv2.GaussianBlur(level, (0, 0), EDGE_BLUR)
    dx = cv2.Sobel(smooth, -1, 1, 0, scale=1 / SOBEL_GAIN)
    dy = cv2.Sobel(smooth, -1, 0, 1, scale=1 / SOBEL_GAIN)
    whole_dx, whole_dy = (dx * FIXED_POINT).astype(np.int16), (dy * FIXED_POINT).astype(np.int16)
    edges = cv2.Canny(whole_dx, whole_dy, WEAK_EDGE * FIXED_POINT, STRONG_EDGE * FIXED_POINT, L2gradient=True)
    on_edges = np.flatnonzero((edges > 0) & ~ignored)
    gradients = np.stack([dx.take(on_edges), dy.take(on_edges)], -1)
    lengths = np.hypot(*gradients.T) + 1e-6
    rows, columns = np.divmod(on_edges, level.shape[1])
    return np.stack([columns, rows], -1), gradients / lengths[:, None]


def _centres(points: np.ndarray, normals: np.ndarray, radius: float, shape: tuple[int, ...]) -> np.ndarray:
    """Return the `[N, 2]` centres with most votes from edge points. They may lie outside the picture."""
    border = int(radius) + 1
    height, width = shape[0] + 2 * border, shape[1] + 2 * border
    x, y = np.rint(points - radius * normals + border).astype(int).T
    counts = np.zeros(height * width, np.float32)
    np.add.at(counts, y * width + x, np.float32(1))
    votes = cv2.GaussianBlur(counts.reshape(height, width), (5, 5), 1.2)
    peaks = np.flatnonzero((votes == cv2.dilate(votes, None)) & (votes > LEAST_VOTES))
    best = peaks[np.argsort(-votes.flat[peaks])[:CANDIDATES]]
    return np.stack([best % width, best // width], -1) - border


def _support(normals: np.ndarray, centres: np.ndarray, radius: float) -> tuple[np.ndarray, np.ndarray]:
    """Return the share of each circle that lies in the picture, and the share that lies on a fitting edge."""
    rays = unit_circle(RAYS).T
    offsets = rays[:, None] * (radius + np.array(RADIAL_TOLERANCE))[:, None]
    points = (centres[:, None, None] + offsets).astype(np.float32)  # [N, rays, tolerance, 2]
    found = cv2.remap(normals, points.reshape(len(centres), -1, 2), None, cv2.INTER_NEAREST).reshape(points.shape)
    ray_x, ray_y = rays.T[:, :, None]
    normal_x, normal_y = np.moveaxis(found, -1, 0)
    cosines = normal_x * ray_x + normal_y * ray_y
    on_edge = (cosines > LEAST_ALIGNMENT).any(-1)
    x, y = np.moveaxis(centres[:, None] + radius * rays, -1, 0)
    height, width, _ = normals.shape
    in_view = (x >= 0) & (x <= width - 1) & (y >= 0) & (y <= height - 1)
    return in_view.mean(1), on_edge.mean(1)


def _discs_of_level(level: np.ndarray, ignored: np.ndarray) -> Iterator[Disc]:
    points, normals = _edge_normals(level, ignored)
    normal_map = np.zeros((*level.shape, 2), np.float32)
    columns, rows = points.T
    normal_map[rows, columns] = normals
    for radius in RADII:
        centres = _centres(points, normals, radius, level.shape)
        if len(centres) == 0:
            continue
        in_view, on_edge = _support(normal_map, centres, radius)
        for index in np.flatnonzero(on_edge >= LEAST_SUPPORT * np.maximum(in_view, LEAST_IN_VIEW)):
            x, y = centres[index].tolist()
            yield Disc(x, y, radius, float(in_view[index]), float(on_edge[index]))


def dark_discs(picture: np.ndarray, ignored: np.ndarray, least_radius: float) -> list[Disc]:
    """Return the circles that run along the edges of an 8-bit picture `[H, W]` for half their visible length or more.

    Edges where `ignored` is true do not count. A circle's centre may lie outside the picture.
    """
    discs = []
    scale = RADII[0] / least_radius
    method = cv2.INTER_AREA if scale < 1 else cv2.INTER_LINEAR
    level = picture.astype(np.float32)
    step = scale
    while min(picture.shape) * scale >= 2 * RADII[0]:
        level = cv2.resize(level, None, fx=step, fy=step, interpolation=method)
        mask = cv2.resize(ignored.view(np.uint8), level.shape[::-1], interpolation=cv2.INTER_NEAREST)
        for disc in _discs_of_level(level, mask.view(bool)):
            x, y = (disc.x + 0.5) / scale - 0.5, (disc.y + 0.5) / scale - 0.5
            discs.append(disc._replace(x=x, y=y, radius=disc.radius / scale))
        step, method = 0.5, cv2.INTER_AREA
        scale *= step
    return discs
