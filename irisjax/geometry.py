"""The one record of an eye that every segmenter yields and every capability reads.

Lengths are in pixels, with pixel centres at integers. Ellipses are as in `irisjax.ops.polar`.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Any, Literal, NamedTuple

import cv2
import numpy as np

from irisjax.ops.polar import ellipse_radius, sheet_to_image, stretch, strip_grid

SKIN, SCLERA, IRIS, PUPIL = range(4)
GLINT_LEVEL = 204  # the papers set aside what is brighter than 0.8
UNKNOWN = 4  # skin or sclera, in labels made from a mask of the iris alone
Status = Literal["open", "closed", "no eye", "two eyes"]
_RIDGE = np.diag([1e-9, 1e-4, 1e-4, 1e-3])
_ALONG, _AXES = np.linspace(-1, 1, 17), np.eye(2)
_POWERS = np.vander(_ALONG, 4, increasing=True)


class Frame(NamedTuple):
    """Axes in the picture: `u` along `angle`, `v` across it, both in units of `scale` pixels."""

    x: float
    y: float
    angle: float
    scale: float

    def from_image(self, x: Any, y: Any) -> tuple[Any, Any]:
        cos, sin = float(np.cos(self.angle) / self.scale), float(np.sin(self.angle) / self.scale)
        x, y = x - float(self.x), y - float(self.y)
        return cos * x + sin * y, cos * y - sin * x

    def to_image(self, u: Any, v: Any) -> tuple[Any, Any]:
        cos, sin = np.cos(self.angle) * self.scale, np.sin(self.angle) * self.scale
        return self.x + cos * u - sin * v, self.y + sin * u + cos * v


class Lids(NamedTuple):
    """Two cubics `v(u)`, lowest power first. The opening spans `u` from -1 to 1."""

    frame: Frame
    upper: np.ndarray
    lower: np.ndarray

    def depths(self, x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Pixels below the upper lid, above the lower lid, and inside the nearer corner."""
        u, v = self.frame.from_image(x, y)
        near, scale = np.clip(u, -1.1, 1.1), float(self.frame.scale)
        upper, lower = (
            a + near * (b + near * (c + near * d)) for a, b, c, d in (self.upper.tolist(), self.lower.tolist())
        )
        return (v - upper) * scale, (lower - v) * scale, (1.05 - np.abs(u)) * scale

    def points(self) -> tuple[np.ndarray, np.ndarray]:
        """Each lid as `[17, 2]` pixels, from corner to corner."""
        upper, lower = (self.frame.to_image(_ALONG, _POWERS @ c) for c in (self.upper, self.lower))
        return np.stack(upper, -1), np.stack(lower, -1)

    @property
    def opening(self) -> float:
        """The widest gap between the lids."""
        gaps = _POWERS @ (self.lower - self.upper)
        return max(float(gaps.max() * self.frame.scale), 0)


def fit_lids(frame: Frame, upper: np.ndarray, lower: np.ndarray) -> Lids:
    """Lids through `[N, 2]` points. A lid of which little is seen stays nearly straight."""

    def curve(points: np.ndarray) -> np.ndarray:
        u, v = frame.from_image(*points.T)
        terms = np.array([0 * u + 1, u, u * u, u * u * u], float)
        return cv2.solve(terms @ terms.T + _RIDGE * len(u), terms @ v[:, None])[1][:, 0]

    return Lids(frame, curve(upper), curve(lower))


class Outline(NamedTuple):
    """Smooth geometry, and no pixels. The ellipses are whole even where lids hide them."""

    pupil: np.ndarray
    limbus: np.ndarray
    lids: Lids
    glints: np.ndarray  # [N, 3]: x, y, radius

    def labels(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        visible = np.minimum.reduce(self.lids.depths(x, y)) > 0
        iris = ellipse_radius(self.limbus, x, y) <= 1
        return visible * (1 + iris.astype(np.uint8) + (iris & (ellipse_radius(self.pupil, x, y) <= 1)))


@dataclass(frozen=True, eq=False)
class Eye:
    """A uint8 image with its label map. Only an open eye has an outline."""

    image: np.ndarray
    labels: np.ndarray
    outline: Outline | None
    confidence: float = 1.0
    status: Status = "open"

    @property
    def shape(self) -> Outline:
        """The outline of an eye that is known to be open."""
        if self.outline is None:
            raise ValueError(f"the image has no outline: its status is {self.status!r}")
        return self.outline

    @property
    def iris(self) -> np.ndarray:
        """The papers' iris mask: class 2 without glints."""
        return (self.labels == IRIS) & (self.image <= GLINT_LEVEL)

    def showing(self, image: np.ndarray) -> "Eye":
        """The same geometry over other pixels."""
        return replace(self, image=image)

    def strip(self, rows: int, columns: int) -> tuple[np.ndarray, np.ndarray]:
        """`polar_unwrap` on the host, where a new image size costs no compilation."""
        x, y = sheet_to_image(self.shape.pupil, self.shape.limbus, *strip_grid(rows, columns))
        strip = cv2.remap(self.image, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
        valid = cv2.remap(self.labels, x, y, cv2.INTER_NEAREST) == IRIS
        return strip / np.float32(255), valid


def pixel_grid(shape: tuple[int, ...]) -> tuple[np.ndarray, np.ndarray]:
    """`x` as a row and `y` as a column."""
    return np.arange(shape[1], dtype=np.float32)[None], np.arange(shape[0], dtype=np.float32)[:, None]


def ellipse_through(points: np.ndarray) -> np.ndarray:
    """The least-squares ellipse of `[N, 2]` points, with `a >= b` and the angle in [-pi/2, pi/2)."""
    (x, y), (width, height), degrees = cv2.fitEllipse(points.astype(np.float32))
    angle = np.radians(degrees + (90 if height > width else 0))
    axes = max(width, height) / 2, min(width, height) / 2
    return np.array([x, y, *axes, (angle + np.pi / 2) % np.pi - np.pi / 2], np.float32)


@cache
def unit_circle(count: int) -> np.ndarray:
    angle = np.arange(count) * (2 * np.pi / count)
    return np.array([np.cos(angle), np.sin(angle)])


def ellipse_points(ellipse: np.ndarray, count: int = 32) -> np.ndarray:
    return unit_circle(count).T @ stretch(ellipse, *_AXES) + ellipse[:2]


def window(ellipse: np.ndarray, shape: tuple[int, ...], margin: float) -> tuple[slice, slice]:
    """The rows and columns within `margin` of the ellipse's longer radius; never empty."""
    x, y, reach = ellipse[0], ellipse[1], max(ellipse[2:4]) + margin
    top, left = (min(max(int(c - reach), 0), n - 1) for c, n in zip((y, x), shape, strict=True))
    return slice(top, max(int(y + reach) + 2, top + 1)), slice(left, max(int(x + reach) + 2, left + 1))


_ELLIPSES = [f"{part}_{value}" for part in ("pupil", "limbus") for value in ("x", "y", "a", "b", "angle")]
COLUMNS = ("file", "frame", "time", "eye", "status", "confidence", *_ELLIPSES, "lid_opening", "glints")


def table_rows(eyes: Sequence[Eye]) -> list[dict[str, Any]]:
    """A row for each eye of one picture, in that picture's pixels. What was not measured stays empty."""
    rows, left = [], 0
    for number, eye in enumerate(eyes):
        row: dict[str, Any] = {"eye": number, "status": eye.status, "confidence": round(eye.confidence, 3)}
        if eye.outline:
            ellipses = np.array(eye.outline[:2], float) + np.array([left, 0, 0, 0, 0])
            row |= dict(zip(_ELLIPSES, ellipses.round(3).ravel().tolist(), strict=True))
            row["lid_opening"] = round(eye.outline.lids.opening, 2)
            row["glints"] = "|".join(f"{x + left:.2f} {y:.2f} {r:.2f}" for x, y, r in eye.outline.glints.tolist())
        rows.append(row)
        left += eye.image.shape[1]
    return rows
