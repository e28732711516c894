"""Losses, one value per item. Feature maps are `[..., H, W, C]`."""

import jax.numpy as jnp
from jaxtyping import Array, Float

from irisjax.ops.statistics import channel_stats, gram_matrix


def content_loss(features: Float[Array, "... H W C"], content: Float[Array, "... H W C"]) -> Float[Array, "..."]:
    """Equation 3 of the style paper."""
    return jnp.square(features - content).mean((-3, -2, -1))


def stats_loss(a: tuple[Array, Array], b: tuple[Array, Array]) -> Array:
    """Equation 4 of the style paper, on means and deviations."""
    return (jnp.square(a[0] - b[0]) + jnp.square(a[1] - b[1])).mean(-1)


def style_loss(features: Float[Array, "... H W C"], style: Float[Array, "... h w C"]) -> Float[Array, "..."]:
    """Equation 4 of the style paper, on one layer's feature maps."""
    return stats_loss(channel_stats(features), channel_stats(style))


def gram_distance(a: Float[Array, "... C C"], b: Float[Array, "... C C"]) -> Float[Array, "..."]:
    return jnp.square(a - b).mean((-2, -1)) / 4


def gram_loss(features: Float[Array, "... H W C"], style: Float[Array, "... h w C"]) -> Float[Array, "..."]:
    """The style loss of Gatys et al., on one layer's feature maps."""
    return gram_distance(gram_matrix(features), gram_matrix(style))


def triplet_loss(positive: Array, negative: Array, margin: float = 0.3) -> Array:
    """The hinge on each triplet's cosine similarities to its anchor."""
    return jnp.maximum(negative - positive + margin, 0)
