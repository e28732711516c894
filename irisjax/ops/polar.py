"""Polar coordinates of the iris: Argus's fixed-centre unwrap and Daugman's rubber sheet.

An ellipse is `[x, y, a, b, angle]`: centre, semi-axes in pixels, and the direction of `a`.
Angles run from +x towards +y, which is clockwise on screen. A strip's rows run from the pupil
(0) to the limbus (1). The coordinate functions take NumPy or JAX arrays and answer in kind.
"""

from typing import Any, Literal

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Bool, Float

Preset = Literal["low_res", "default", "high_res"]
PRESETS = {"low_res": (16, 128), "default": (32, 256), "high_res": (64, 512)}


def stretch(ellipse: Any, x: Any, y: Any, power: int = 1) -> tuple[Any, Any]:
    """The map that takes the unit circle to the ellipse's shape without turning it; -1 undoes it."""
    xp = ellipse.__array_namespace__()
    a, b, cos, sin = ellipse[2] ** power, ellipse[3] ** power, xp.cos(ellipse[4]), xp.sin(ellipse[4])
    shear = (a - b) * cos * sin
    return (a * cos**2 + b * sin**2) * x + shear * y, shear * x + (a * sin**2 + b * cos**2) * y


def ellipse_radius(ellipse: Any, x: Any, y: Any) -> Any:
    """0 at the centre and 1 on the outline."""
    u, v = stretch(ellipse, x - ellipse[0], y - ellipse[1], -1)
    return (u * u + v * v) ** 0.5


def _limbus_reach(pupil: Any, limbus: Any, dx: Any, dy: Any) -> Any:
    """How many steps of (dx, dy) lead from the pupil's centre to the limbus."""
    xp = pupil.__array_namespace__()
    qx, qy = stretch(limbus, pupil[0] - limbus[0], pupil[1] - limbus[1], -1)
    ex, ey = stretch(limbus, dx, dy, -1)
    square, along = ex * ex + ey * ey + 1e-12, qx * ex + qy * ey
    root = xp.sqrt(xp.maximum(along * along + square * (1 - qx * qx - qy * qy), 1e-12))
    return xp.maximum((root - along) / square, 1.001)


def sheet_to_image(pupil: Any, limbus: Any, radius: Any, angle: Any) -> tuple[Any, Any]:
    """The pixel at a point of the rubber sheet. Angles are those seen from straight ahead."""
    xp = pupil.__array_namespace__()
    dx, dy = stretch(pupil, xp.cos(angle), xp.sin(angle))
    reach = 1 + radius * (_limbus_reach(pupil, limbus, dx, dy) - 1)
    return pupil[0] + reach * dx, pupil[1] + reach * dy


def image_to_sheet(pupil: Any, limbus: Any, x: Any, y: Any) -> tuple[Any, Any]:
    """The inverse of `sheet_to_image`: radius, and angle in [-pi, pi]."""
    xp = pupil.__array_namespace__()
    dx, dy = x - pupil[0], y - pupil[1]
    u, v = stretch(pupil, dx, dy, -1)
    reach = xp.sqrt(u * u + v * v + 1e-12)
    return (reach - 1) / (_limbus_reach(pupil, limbus, dx / reach, dy / reach) - 1), xp.atan2(v, u + 1e-9)


def strip_grid(rows: int, columns: int) -> tuple[np.ndarray, np.ndarray]:
    """Radius `[rows, 1]` and angle `[columns]` of a strip's samples."""
    radius = np.linspace(0, 1, rows, dtype=np.float32)[:, None]
    return radius, np.linspace(0, 2 * np.pi, columns, endpoint=False, dtype=np.float32)


def bilinear(image: Array, x: Array, y: Array) -> Array:
    return jax.scipy.ndimage.map_coordinates(image, [y, x], order=1, mode="nearest")


def polar_unwrap(
    images: Float[ArrayLike, "... H W"],
    pupil: Float[ArrayLike, "... 5"] | None = None,
    limbus: Float[ArrayLike, "... 5"] | None = None,
    *,
    mask: Bool[ArrayLike, "... H W"] | None = None,
    size: Preset | tuple[int, int] = "default",
) -> tuple[Float[Array, "... R A"], Bool[Array, "... R A"]]:
    """Strips, and where they are valid: inside the picture and, if given, the mask.

    Without ellipses this is Argus's unwrap: about the image's centre, from 0.15 to 0.45 of
    the shorter side.
    """
    images = jnp.asarray(images)
    height, width = images.shape[-2:]
    if (pupil is None) != (limbus is None):
        raise ValueError("give both the pupil and the limbus, or neither")
    if pupil is None or limbus is None:
        radii = 0.15 * min(height, width), 0.45 * min(height, width)
        pupil, limbus = (jnp.array([width / 2, height / 2, r, r, 0]) for r in radii)
    radius, angle = strip_grid(*(PRESETS[size] if isinstance(size, str) else size))

    def unwrap(image: Array, keep: Array, pupil: Array, limbus: Array) -> tuple[Array, Array]:
        x, y = sheet_to_image(pupil, limbus, radius, angle)
        inside = (x >= 0) & (x <= width - 1) & (y >= 0) & (y <= height - 1)
        return bilinear(image, x, y), inside & (bilinear(keep, x, y) > 0.5)

    keep = jnp.ones((height, width)) if mask is None else jnp.asarray(mask, jnp.float32)
    return jnp.vectorize(unwrap, signature="(h,w),(h,w),(e),(e)->(r,a),(r,a)")(images, keep, pupil, limbus)


def polar_wrap(
    strips: Float[ArrayLike, "... R A"],
    pupil: Float[ArrayLike, "... 5"],
    limbus: Float[ArrayLike, "... 5"],
    shape: tuple[int, ...],
) -> tuple[Float[Array, "... H W"], Bool[Array, "... H W"]]:
    """The inverse of `polar_unwrap`: images of `shape`, and the ring that the strips cover."""
    y, x = (jnp.arange(n, dtype=jnp.float32) for n in shape)

    def wrap(strip: Array, pupil: Array, limbus: Array) -> tuple[Array, Array]:
        rows, columns = strip.shape
        radius, angle = image_to_sheet(pupil, limbus, x, y[:, None])
        column = jnp.where(angle < 0, angle + 2 * jnp.pi, angle) * (columns / (2 * jnp.pi))
        closed = jnp.concatenate([strip, strip[:, :1]], axis=1)
        return bilinear(closed, column, radius * (rows - 1)), (radius >= 0) & (radius <= 1)

    return jnp.vectorize(wrap, signature="(r,a),(e),(e)->(h,w),(h,w)")(strips, pupil, limbus)


def flattened(strips: Float[Array, "... R A"], valid: Bool[Array, "... R A"]) -> Float[Array, "... R A"]:
    """Texture alone: each row less its slowly changing brightness, and zero where not valid."""
    columns = strips.shape[-1]
    apart = np.cos(2 * np.pi * (np.arange(columns)[:, None] - np.arange(columns)) / columns)
    near = np.exp(16 * (apart - 1)).astype(np.float32)  # about 14 degrees each way
    weight = jnp.asarray(valid, jnp.float32)
    total, count = jnp.matmul(jnp.stack([strips * weight, weight]), near, precision="highest")
    return (strips - total / (count + 1e-9)) * weight
