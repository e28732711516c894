"""Style as statistics of a feature map `[..., H, W, C]`."""

import jax.numpy as jnp
from jaxtyping import Array, Float


def safe_sqrt(x: Array) -> Array:
    """A square root whose gradient at zero is zero."""
    return jnp.where(x <= 0, 0, jnp.sqrt(jnp.where(x <= 0, 1, x)))


def unit(x: Array, axis: int | tuple[int, ...] = -1) -> Array:
    """Scaled to length one; zero stays zero, with a finite gradient."""
    return x / jnp.sqrt(jnp.square(x).sum(axis, keepdims=True) + 1e-12)


def channel_stats(features: Float[Array, "... H W C"]) -> tuple[Float[Array, "... C"], Float[Array, "... C"]]:
    """Each channel's mean and standard deviation: equation 1 of the style paper."""
    mean = jnp.mean(features, (-3, -2))
    return mean, safe_sqrt(jnp.square(features - mean[..., None, None, :]).mean((-3, -2)))


def gram_matrix(features: Float[Array, "... H W C"]) -> Float[Array, "... C C"]:
    """The channels' products, averaged over positions."""
    return jnp.einsum("...hwc,...hwd->...cd", features, features) / (features.shape[-3] * features.shape[-2])
