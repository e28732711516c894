"""The papers' iris crop, and pasting it back, as pure functions that work under `jit`, `vmap` and `grad`."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Bool, Float

from irisjax.ops.checks import CROP_SIDE, check_side
from irisjax.ops.inputs import bool_array, check_alike, grey_images
from irisjax.ops.sharding import for_each_item

RIM_POWER = 4  # the higher, the less say a crop's pixel has that is partly surround
LEAST_WEIGHT = 1e-6  # a speck of iris too small to show in the crop is left as it is


class _Span(NamedTuple):
    """`length` pixels from `start`, on a line of `size` pixels."""

    start: Array | int
    length: Array | int
    size: int


def _whole(size: int) -> _Span:
    return _Span(start=0, length=size, size=size)


def _span(occupied: Bool[Array, " N"]) -> _Span:
    """Return the span from the first true pixel of a line to the last."""
    start = jnp.argmax(occupied)
    end = len(occupied) - jnp.argmax(occupied[::-1])
    return _Span(start=start, length=end - start, size=len(occupied))


def _resize_matrix(source: _Span, target: _Span) -> Float[Array, "target source"]:
    """Return the weights that resize one span to another, by antialiased bilinear filtering."""
    step = jnp.asarray(source.length / target.length, jnp.float32)
    source_centres = jnp.arange(source.size, dtype=jnp.float32) - source.start + 0.5
    target_centres = (jnp.arange(target.size, dtype=jnp.float32) - target.start + 0.5) * step
    distance = jnp.abs(target_centres[:, None] - source_centres) / jnp.maximum(step, 1)
    in_span = (source_centres > 0) & (source_centres < source.length)
    weights = jnp.where(in_span, jnp.maximum(1 - distance, 0), 0)
    total = weights.sum(axis=1, keepdims=True)
    return weights / jnp.where(total > 0, total, 1)


def _resize(image: Array, source: tuple[_Span, _Span], target: tuple[_Span, _Span]) -> Array:
    rows, columns = map(_resize_matrix, source, target)
    return jnp.einsum("ih,hw,jw->ij", rows, image, columns, precision="highest")


def _box(mask: Bool[Array, "H W"]) -> tuple[_Span, _Span]:
    return _span(mask.any(axis=1)), _span(mask.any(axis=0))


def _checked(images: ArrayLike, masks: ArrayLike) -> tuple[Array, Array]:
    images = grey_images("images", images)
    masks = bool_array("masks", masks, "... H W")
    check_alike(2, images=images, masks=masks)
    return images, masks


def masked_crop(
    images: Float[ArrayLike, "... H W"], masks: Bool[ArrayLike, "... H W"], side: int = CROP_SIDE
) -> Float[Array, "... S S"]:
    """Return what the masks cover on black, cut to its box and resized. This is `iris_crop` on arrays.

    Args:
        images: Grey floats in [0, 1], `[..., H, W]`.
        masks: True on the iris, `[..., H, W]`.
        side: The crops' height and width in pixels.

    Returns:
        The crops, `[..., side, side]`.
    """
    images, masks = _checked(images, masks)
    check_side(side)

    def crop_one(image: Array, mask: Array) -> Array:
        return _resize(jnp.where(mask, image, 0), source=_box(mask), target=(_whole(side), _whole(side)))

    return for_each_item(crop_one, images=(images, 2), masks=(masks, 2))


def masked_paste(
    images: Float[ArrayLike, "... H W"], masks: Bool[ArrayLike, "... H W"], crops: Float[ArrayLike, "... S S"]
) -> Float[Array, "... H W"]:
    """Put changed crops back where `masked_crop` cut them, with no loss of fine detail.

    Only the crop's change is resized, so a crop that has not changed changes nothing. At the rim, the crop's pixels
    are part iris and part black surround. Their change is divided by that part, so that it reaches the whole mask.

    Args:
        images: Grey floats in [0, 1], `[..., H, W]`.
        masks: True on the iris, `[..., H, W]`. Nothing else changes.
        crops: The changed crops, `[..., S, S]`.

    Returns:
        The pictures, `[..., H, W]` in [0, 1].
    """
    images, masks = _checked(images, masks)
    crops = grey_images("crops", crops)
    whole_crop = _whole(crops.shape[-2]), _whole(crops.shape[-1])

    def paste_one(image: Array, mask: Array, crop: Array) -> Array:
        inside = mask.astype(image.dtype)
        change = crop - _resize(image * inside, source=_box(mask), target=whole_crop)
        coverage = _resize(inside, source=_box(mask), target=whole_crop)
        weight = coverage**RIM_POWER
        change = uncropped(weight * change, mask) / (uncropped(weight * coverage, mask) + LEAST_WEIGHT)
        return clipped(image + inside * change)

    return for_each_item(paste_one, images=(images, 2), masks=(masks, 2), crops=(crops, 2))


def uncropped(crop: Float[Array, "S S"], mask: Bool[ArrayLike, "H W"]) -> Float[Array, "H W"]:
    """Return one crop resized to the box of the mask that it was cut with. Outside that box it means nothing."""
    return _resize(crop, source=(_whole(crop.shape[0]), _whole(crop.shape[1])), target=_box(jnp.asarray(mask)))


def clipped(images: Array, brightest: ArrayLike = 1) -> Array:
    """Clip to [0, `brightest`]. Unlike with `jnp.clip`, a pixel that lies on a bound keeps its whole gradient."""
    return jnp.where(images < 0, 0, jnp.where(images > brightest, brightest, images))


def with_gradient_of(image: Array, value: Array) -> Array:
    """Return `value`, which is the image rounded or clipped, with the gradient that the image itself would get."""
    return jax.lax.stop_gradient(value) + (image - jax.lax.stop_gradient(image))
