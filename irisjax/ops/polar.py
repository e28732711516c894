"""Polar coordinates of the iris: Argus's fixed-centre unwrap and Daugman's rubber sheet.

A strip is `[R, A]`. Its rows run from the pupil to the limbus, and its columns once round the iris, clockwise on
screen from +x. An ellipse is an `Ellipse` or its five numbers, and leading axes broadcast.
"""

from typing import Any, Literal

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Bool, Float

from irisjax.errors import InputError
from irisjax.ops.ellipse import Ellipse, image_to_sheet, sheet_to_image, strip_grid
from irisjax.ops.inputs import bool_array, check_alike, ellipse_array, float_array, grey_images
from irisjax.ops.sharding import for_each_item

Preset = Literal["low_res", "default", "high_res"]
Ellipses = Ellipse | Float[ArrayLike, "... 5"]
PRESETS = {"low_res": (16, 128), "default": (32, 256), "high_res": (64, 512)}  # rows and columns
FIXED_PUPIL_RADIUS = 0.15  # of the picture's shorter side
FIXED_LIMBUS_RADIUS = 0.45
BRIGHTNESS_CONCENTRATION = 16  # of a von Mises window, which then spans about 14 degrees each way


def _bilinear(image: Array, x: Array, y: Array) -> Array:
    return jax.scipy.ndimage.map_coordinates(image, [y, x], order=1, mode="nearest")


def _two_sizes(name: str, sizes: Any) -> tuple[int, int]:
    is_pair = isinstance(sizes, tuple | list) and len(sizes) == 2
    if not (is_pair and all(isinstance(size, int | np.integer) and size > 0 for size in sizes)):
        raise InputError(f"{name} must be two positive whole numbers, rows and columns, not {sizes!r}")
    return sizes[0], sizes[1]


def _strip_size(size: Preset | tuple[int, int]) -> tuple[int, int]:
    if not isinstance(size, str):
        return _two_sizes("size", size)
    if size not in PRESETS:
        raise InputError(f"size must be {', '.join(PRESETS)} or (rows, columns), not {size!r}")
    return PRESETS[size]


def polar_unwrap(
    images: Float[ArrayLike, "... H W"],
    pupil: Ellipses | None = None,
    limbus: Ellipses | None = None,
    *,
    mask: Bool[ArrayLike, "... H W"] | None = None,
    size: Preset | tuple[int, int] = "default",
) -> tuple[Float[Array, "... R A"], Bool[Array, "... R A"]]:
    """Unwrap the ring between the pupil and the limbus into a strip.

    Without ellipses this is Argus's unwrap: about the image's centre, from 0.15 to 0.45 of the shorter side.

    Args:
        images: Grey floats, `[..., H, W]`.
        pupil: The ring's inner edge, `[..., 5]`.
        limbus: Its outer edge.
        mask: True where the images show iris, `[..., H, W]`.
        size: The strip's rows and columns, or the name of a preset.

    Returns:
        The strips `[..., R, A]`, and where they are valid: inside the picture and the mask.
    """
    images = grey_images("images", images)
    height, width = images.shape[-2:]
    if (pupil is None) != (limbus is None):
        raise InputError("give both the pupil and the limbus, or neither")
    if pupil is None:
        pupil = Ellipse.circle(width / 2, height / 2, FIXED_PUPIL_RADIUS * min(height, width))
        limbus = Ellipse.circle(width / 2, height / 2, FIXED_LIMBUS_RADIUS * min(height, width))
    pupils = ellipse_array("pupil", pupil)
    limbi = ellipse_array("limbus", limbus)
    masks = jnp.ones((height, width), bool) if mask is None else bool_array("mask", mask, "... H W")
    check_alike(2, images=images, mask=masks)
    radius, angle = strip_grid(*_strip_size(size))

    def unwrap(image: Array, mask: Array, pupil: Array, limbus: Array) -> tuple[Array, Array]:
        x, y = sheet_to_image(Ellipse(*pupil), Ellipse(*limbus), radius, angle)
        in_picture = (x >= 0) & (x <= width - 1) & (y >= 0) & (y <= height - 1)
        in_mask = _bilinear(mask.astype(jnp.float32), x, y) > 0.5
        return _bilinear(image, x, y), in_picture & in_mask

    return for_each_item(unwrap, images=(images, 2), mask=(masks, 2), pupil=(pupils, 1), limbus=(limbi, 1))


def polar_wrap(
    strips: Float[ArrayLike, "... R A"], pupil: Ellipses, limbus: Ellipses, shape: tuple[int, ...]
) -> tuple[Float[Array, "... H W"], Bool[Array, "... H W"]]:
    """Wrap strips into the ring between the pupil and the limbus. This inverts `polar_unwrap`.

    Args:
        strips: Floats, `[..., R, A]`.
        pupil: The ring's inner edge, `[..., 5]`.
        limbus: Its outer edge.
        shape: The height and width of the images to make.

    Returns:
        The images `[..., H, W]`, and the ring that the strips cover in them.
    """
    strips = float_array("strips", strips, "... R A")
    pupils = ellipse_array("pupil", pupil)
    limbi = ellipse_array("limbus", limbus)
    height, width = _two_sizes("shape", shape)
    rows, columns = strips.shape[-2:]
    x = np.arange(width, dtype=np.float32)
    y = np.arange(height, dtype=np.float32)[:, None]

    def wrap(strip: Array, pupil: Array, limbus: Array) -> tuple[Array, Array]:
        radius, angle = image_to_sheet(Ellipse(*pupil), Ellipse(*limbus), x, y)
        column = jnp.where(angle < 0, angle + 2 * jnp.pi, angle) * (columns / (2 * jnp.pi))
        return _bilinear(closed_strip(strip), column, radius * (rows - 1)), (radius >= 0) & (radius <= 1)

    return for_each_item(wrap, strips=(strips, 2), pupil=(pupils, 1), limbus=(limbi, 1))


def closed_strip(strips: Float[Array, "... R A"]) -> Float[Array, "... R A+1"]:
    """Return the strips with their first column again at the end, for interpolating across 360 degrees."""
    return jnp.concatenate([strips, strips[..., :1]], axis=-1)


def checked_strips(strips: Any, valid: Any) -> tuple[Float[Array, "... R A"], Bool[Array, "... R A"]]:
    """Return float strips and their masks as arrays of one shape. Without a mask, all of a strip is valid."""
    strips = grey_images("strips", strips)
    valid = jnp.ones(strips.shape, bool) if valid is None else bool_array("valid", valid, "... R A")
    check_alike(2, strips=strips, valid=valid)
    strips, valid = jnp.broadcast_arrays(strips, valid)
    return strips, valid


def flattened(strips: Float[Array, "... R A"], valid: Bool[Array, "... R A"]) -> Float[Array, "... R A"]:
    """Return the texture of `[..., R, A]` strips: each row less its local mean brightness, and zero where not valid."""
    strips, valid = checked_strips(strips, valid)
    columns = strips.shape[-1]
    angle_between = 2 * np.pi * (np.arange(columns)[:, None] - np.arange(columns)) / columns
    window = np.exp(BRIGHTNESS_CONCENTRATION * (np.cos(angle_between) - 1)).astype(np.float32)
    weight = valid.astype(jnp.float32)
    total, count = jnp.matmul(jnp.stack([strips * weight, weight]), window, precision="highest")
    brightness = total / (count + 1e-9)
    return (strips - brightness) * weight
