"""The record of an eye that every segmenter yields and every capability reads.

Lengths are in pixels, with pixel centres at integers.
"""

from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple

import cv2
import numpy as np

from irisjax.errors import InputError
from irisjax.ops.display import png_of
from irisjax.ops.ellipse import Ellipse, sheet_to_image, strip_grid

SKIN, SCLERA, IRIS, PUPIL = range(4)  # the classes of a label map
UNKNOWN = 4  # skin or sclera, in labels made from a mask of the iris alone
GLINT_LEVEL = 204  # the papers set aside what is brighter than 0.8
# "unmeasured" is an eye that is not shut, but whose outline cannot be trusted. "two eyes" stands for two or more.
EyeStatus = Literal["open", "closed", "no eye", "two eyes", "unmeasured"]

LID_POINTS = np.linspace(-1, 1, 17)  # where a lid is sampled, from corner to corner
LID_POWERS = np.vander(LID_POINTS, 4, increasing=True)
LID_RIDGE = np.diag([1e-9, 1e-4, 1e-4, 1e-3])  # the penalty on each power of a lid's cubic
LID_REACH = 1.1  # beyond this `u`, a lid runs level, since a cubic would swing away
CORNER_REACH = 1.05  # the `u` at which the opening ends


class Axes(NamedTuple):
    """Axes in the picture: `u` runs along `angle` and `v` across it, both in units of `scale` pixels."""

    x: float
    y: float
    angle: float
    scale: float

    def from_image(self, x: Any, y: Any) -> tuple[Any, Any]:
        """Return the `u, v` of pixels."""
        cos, sin = float(np.cos(self.angle) / self.scale), float(np.sin(self.angle) / self.scale)
        dx, dy = x - float(self.x), y - float(self.y)
        return cos * dx + sin * dy, cos * dy - sin * dx

    def to_image(self, u: Any, v: Any) -> tuple[Any, Any]:
        """Return the pixels `x, y` at these coordinates."""
        cos, sin = np.cos(self.angle) * self.scale, np.sin(self.angle) * self.scale
        return self.x + cos * u - sin * v, self.y + sin * u + cos * v


def _cubic(coefficients: np.ndarray, u: np.ndarray) -> np.ndarray:
    constant, linear, square, cube = coefficients.tolist()
    return constant + u * (linear + u * (square + u * cube))


class Lids(NamedTuple):
    """The lids' edges as two cubics `v(u)`, lowest power first. The opening spans `u` from -1 to 1."""

    axes: Axes
    upper: np.ndarray
    lower: np.ndarray

    def depths(self, x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return how many pixels points lie below the upper lid, above the lower lid and inside the nearer corner."""
        u, v = self.axes.from_image(x, y)
        along = np.clip(u, -LID_REACH, LID_REACH)
        scale = float(self.axes.scale)
        below_upper = (v - _cubic(self.upper, along)) * scale
        above_lower = (_cubic(self.lower, along) - v) * scale
        return below_upper, above_lower, (CORNER_REACH - np.abs(u)) * scale

    def points(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the upper and the lower lid as `[17, 2]` pixels, from corner to corner."""
        upper = self.axes.to_image(LID_POINTS, LID_POWERS @ self.upper)
        lower = self.axes.to_image(LID_POINTS, LID_POWERS @ self.lower)
        return np.stack(upper, -1), np.stack(lower, -1)

    @property
    def opening(self) -> float:
        """The widest gap between the lids, in pixels."""
        gaps = LID_POWERS @ (self.lower - self.upper)
        return max(float(gaps.max() * self.axes.scale), 0)


def fit_lids(axes: Axes, upper: np.ndarray, lower: np.ndarray) -> Lids:
    """Return the lids through two sets of `[N, 2]` points. A lid of which little is seen stays nearly straight."""

    def fit_cubic(points: np.ndarray) -> np.ndarray:
        u, v = axes.from_image(*points.T)
        powers = np.array([np.ones_like(u), u, u * u, u * u * u], float)
        _, coefficients = cv2.solve(powers @ powers.T + LID_RIDGE * len(u), powers @ v[:, None])
        return coefficients.ravel()

    return Lids(axes, fit_cubic(upper), fit_cubic(lower))


class Outline(NamedTuple):
    """An eye's smooth geometry, without any pixels. The ellipses are whole even where the lids hide them."""

    pupil: Ellipse
    limbus: Ellipse
    lids: Lids
    glints: np.ndarray  # [N, 3]: x, y and radius, largest first

    def labels(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        """Return the class at each of the points, as uint8."""
        visible = np.minimum.reduce(self.lids.depths(x, y)) > 0
        in_limbus = self.limbus.radius_at(x, y) <= 1
        in_pupil = in_limbus & (self.pupil.radius_at(x, y) <= 1)
        return visible * (SCLERA + in_limbus.astype(np.uint8) + in_pupil)

    def shifted(self, dx: float, dy: float) -> "Outline":
        """Return the same outline, moved by `dx` and `dy`."""
        axes = self.lids.axes._replace(x=self.lids.axes.x + dx, y=self.lids.axes.y + dy)
        return Outline(
            pupil=self.pupil.shifted(dx, dy),
            limbus=self.limbus.shifted(dx, dy),
            lids=self.lids._replace(axes=axes),
            glints=self.glints + np.array([dx, dy, 0]),
        )


@dataclass(frozen=True, eq=False)
class Eye:
    """An 8-bit grey image of one eye, with its label map. Only an open eye has an outline.

    `confidence`, from 0 to 1, is how likely the whole outline is to be right. `detection_score` is never lower. It says
    how plainly this is an open eye with that pupil, even if too little of the limbus shows to be sure of its shape.
    """

    image: np.ndarray
    labels: np.ndarray
    outline: Outline | None
    confidence: float = 1.0
    status: EyeStatus = "open"
    origin: tuple[int, int] = (0, 0)  # the x and y of the image's corner in a picture that shows several eyes
    detection_score: float = 1.0
    glint_level: int = GLINT_LEVEL  # a brighter pixel of the iris is a glint

    @property
    def box(self) -> tuple[slice, slice]:
        """The rows and columns that the image takes up in its picture."""
        left, top = self.origin
        height, width = self.image.shape
        return slice(top, top + height), slice(left, left + width)

    @property
    def outline_in_picture(self) -> Outline | None:
        """The outline in the pixels of the whole picture."""
        return None if self.outline is None else self.outline.shifted(*self.origin)

    def in_picture(self, picture: np.ndarray) -> "Eye":
        """Return the same eye with the whole picture as its image, and skin all round its own labels."""
        labels = np.zeros(picture.shape, np.uint8)
        labels[self.box] = self.labels
        return replace(self, image=picture, labels=labels, outline=self.outline_in_picture, origin=(0, 0))

    @property
    def open_outline(self) -> Outline:
        """The outline of an eye that must be open."""
        if self.outline is None:
            raise InputError(f"this needs an open eye, but the image's status is {self.status!r}")
        return self.outline

    @property
    def iris(self) -> np.ndarray:
        """The papers' iris mask: the pixels of class iris, without glints."""
        return (self.labels == IRIS) & (self.image <= self.glint_level)

    def _repr_png_(self) -> bytes:
        """A notebook shows the image beside its labels."""
        return png_of([self.image, self.labels.astype(np.uint8) * (255 // PUPIL)])

    def with_image(self, image: np.ndarray) -> "Eye":
        """Return the same geometry over other pixels."""
        return replace(self, image=image)

    def strip(self, rows: int, columns: int) -> tuple[np.ndarray, np.ndarray]:
        """Return the iris unwrapped to `[rows, columns]` floats in [0, 1], and where it is visible.

        This is `polar_unwrap` on the host, where a new image size costs no compilation.
        """
        outline = self.open_outline
        x, y = sheet_to_image(outline.pupil, outline.limbus, *strip_grid(rows, columns))
        strip = cv2.remap(self.image, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
        valid = cv2.remap(self.labels, x, y, cv2.INTER_NEAREST) == IRIS
        return strip / np.float32(255), valid


def pixel_grid(shape: tuple[int, ...]) -> tuple[np.ndarray, np.ndarray]:
    """Return the pixels' `x` as a row `[1, W]` and their `y` as a column `[H, 1]`."""
    height, width = shape[:2]
    return np.arange(width, dtype=np.float32)[None], np.arange(height, dtype=np.float32)[:, None]


def ellipse_through(points: np.ndarray) -> Ellipse:
    """Return the least-squares ellipse of `[N, 2]` points, with its angle in [-pi/2, pi/2)."""
    (x, y), (width, height), degrees = cv2.fitEllipse(points.astype(np.float32))
    if height > width:
        degrees += 90
    angle = float(np.radians((degrees + 90) % 180 - 90))
    return Ellipse(x, y, max(width, height) / 2, min(width, height) / 2, angle)


def window(ellipse: Ellipse, shape: tuple[int, ...], margin: float) -> tuple[slice, slice]:
    """Return the rows and columns of a picture that hold the ellipse and `margin` pixels more. Neither is empty."""
    reach = max(ellipse.major, ellipse.minor) + margin

    def span(centre: float, size: int) -> slice:
        start = min(max(int(centre - reach), 0), size - 1)
        return slice(start, max(int(centre + reach) + 2, start + 1))

    height, width = shape[:2]
    return span(ellipse.y, height), span(ellipse.x, width)


def to_uint8(image: np.ndarray) -> np.ndarray:
    """Return a float image in [0, 1] as 8-bit grey."""
    return np.rint(np.clip(image, 0, 1) * 255).astype(np.uint8)
