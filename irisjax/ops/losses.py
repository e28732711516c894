"""Losses, with one value for each item. Leading axes broadcast."""

import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float

from irisjax.ops.inputs import check_alike, float_array
from irisjax.ops.statistics import ChannelStats, channel_stats, gram_matrix


def content_loss(
    features: Float[ArrayLike, "... H W C"], content: Float[ArrayLike, "... H W C"]
) -> Float[Array, "..."]:
    """Return the mean squared difference of two feature maps: equation 3 of the style paper.

    Args:
        features: One layer's maps of the image, `[..., H, W, C]`.
        content: The same layer's maps of the content image, of the same size.
    """
    features = float_array("features", features, "... H W C")
    content = float_array("content", content, "... H W C")
    check_alike(3, features=features, content=content)
    return jnp.square(features - content).mean((-3, -2, -1))


def style_loss(
    features: Float[ArrayLike, "... H W C"], style: Float[ArrayLike, "... h w C"] | ChannelStats
) -> Float[Array, "..."]:
    """Return how far apart the channels' means and deviations are: equation 4 of the style paper.

    Args:
        features: One layer's maps of the image, `[..., H, W, C]`.
        style: The same layer's maps of the style image, of any height and width, or their `channel_stats`.
    """
    own = channel_stats(features)
    wanted = style if isinstance(style, ChannelStats) else channel_stats(float_array("style", style, "... H W C"))
    check_alike(1, features=own.mean, style=wanted.mean)
    return (jnp.square(own.mean - wanted.mean) + jnp.square(own.deviation - wanted.deviation)).mean(-1)


def gram_distance(a: Float[Array, "... C C"], b: Float[Array, "... C C"]) -> Float[Array, "..."]:
    """Return a quarter of the mean squared difference of two Gram matrices, each `[..., C, C]`."""
    return jnp.square(a - b).mean((-2, -1)) / 4


def gram_loss(features: Float[ArrayLike, "... H W C"], style: Float[ArrayLike, "... h w C"]) -> Float[Array, "..."]:
    """Return how far apart the Gram matrices are: the style loss of Gatys et al. (2016).

    Args:
        features: One layer's maps of the image, `[..., H, W, C]`.
        style: The same layer's maps of the style image, of any height and width.
    """
    own = gram_matrix(features)
    wanted = gram_matrix(float_array("style", style, "... H W C"))
    check_alike(2, features=own, style=wanted)
    return gram_distance(own, wanted)


def triplet_loss(positive: Array, negative: Array, margin: float = 0.3) -> Array:
    """Return Argus's `L_triplet`, from the cosines of an anchor with a positive and with a negative.

    optax's triplet loss takes embeddings and measures their distance itself, so it cannot search over turns.
    """
    return jnp.maximum(negative - positive + margin, 0)
