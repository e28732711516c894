"""Style as statistics of a feature map `[..., H, W, C]`."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float

from irisjax.ops.inputs import float_array

LEAST_SQUARED_LENGTH = 1e-12


class ChannelStats(NamedTuple):
    """Each channel's mean and standard deviation."""

    mean: Float[Array, "... C"]
    deviation: Float[Array, "... C"]


def safe_sqrt(x: Array) -> Array:
    """Return the square root, but zero with a gradient of zero wherever `x` is not positive."""
    is_zero = x <= 0
    return jnp.where(is_zero, 0, jnp.sqrt(jnp.where(is_zero, 1, x)))


def unit(x: Array, axis: int | tuple[int, ...] = -1) -> Array:
    """Return `x` scaled to length one along `axis`. Zero stays zero, with a finite gradient."""
    return x / jnp.sqrt(jnp.square(x).sum(axis, keepdims=True) + LEAST_SQUARED_LENGTH)


def channel_stats(features: Float[ArrayLike, "... H W C"]) -> ChannelStats:
    """Return each channel's mean and standard deviation over all positions: equation 1 of the style paper.

    Args:
        features: Feature maps, `[..., H, W, C]`.

    Returns:
        The means and the deviations, each `[..., C]`. The variance divides by `H * W`.
    """
    maps = float_array("features", features, "... H W C")
    sample = jax.lax.stop_gradient(maps[..., 0, 0, :])  # moments about it lose few digits, and need only one pass
    offsets = maps - sample[..., None, None, :]
    mean_offset = offsets.mean((-3, -2))
    variance = jnp.square(offsets).mean((-3, -2)) - jnp.square(mean_offset)
    return ChannelStats(sample + mean_offset, safe_sqrt(variance))


def gram_matrix(features: Float[ArrayLike, "... H W C"]) -> Float[Array, "... C C"]:
    """Return the products of all pairs of channels, averaged over positions (Gatys et al. 2016).

    Args:
        features: Feature maps, `[..., H, W, C]`.

    Returns:
        The Gram matrices, `[..., C, C]`.
    """
    maps = float_array("features", features, "... H W C")
    height, width = maps.shape[-3:-1]
    return jnp.einsum("...hwc,...hwd->...cd", maps, maps, precision="highest") / (height * width)
