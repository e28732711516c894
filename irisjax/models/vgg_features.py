"""The style paper's two feature vectors, from VGG's maps."""

from collections.abc import Callable, Sequence
from functools import partial

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float

from irisjax.models.fast_vgg import fastest_network
from irisjax.models.layers import adaptive_average
from irisjax.models.vgg import STYLE_LAYERS, VGG, check_vgg
from irisjax.ops.inputs import grey_images
from irisjax.ops.sharding import map_rows, over_items
from irisjax.ops.statistics import channel_stats
from irisjax.parallel import devices

POOLED_SIDE = 7  # of the map that VGG's classifier takes

Summary = Callable[[list[Array]], Array]  # turns an image's maps into its feature vector


def pooled_stats(maps: Sequence[Array]) -> Array:
    """Return, for each of the `[..., h, w, C]` maps in turn, the channels' means and then their deviations."""
    parts: list[Array] = []
    for features in maps:
        parts.extend(channel_stats(features))
    return jnp.concatenate(parts, axis=-1)


def flat_pool5(pool5: Array) -> Array:
    """Return `[..., h, w, C]` maps averaged to 7x7 and flattened channel first, as PyTorch flattens them."""
    is_pooled = pool5.shape[-3:-1] == (POOLED_SIDE, POOLED_SIDE)
    pooled = pool5 if is_pooled else adaptive_average(pool5, POOLED_SIDE, POOLED_SIDE)
    return jax.lax.collapse(jnp.moveaxis(pooled, -1, -3), -3)


def _plain_features(layers: tuple[str, ...], summarise: Summary, vgg: VGG, images: Array) -> Array:
    return summarise(list(vgg(images, layers).values()))


@partial(jax.custom_jvp, nondiff_argnums=(0, 1))
def _fastest_features(layers: tuple[str, ...], summarise: Summary, vgg: VGG, images: Array) -> Array:
    """Return a summary of each image's maps. A CPU takes one image at a time, since a batch overflows its cache."""
    repays_transform = devices.on_cpu() and len(images) > 1  # Winograd's, of the kernels
    if not repays_transform or images.dtype != jnp.float32:
        return _plain_features(layers, summarise, vgg, images)

    def describe(image: Array) -> Array:
        maps = network(image)
        return summarise([maps[layer] for layer in layers])

    with jax.default_matmul_precision("highest"):
        network = fastest_network(vgg, layers)
        return map_rows(describe, images, at_once=1)


@_fastest_features.defjvp
def _features_derivative(layers: tuple[str, ...], summarise: Summary, primals: tuple, tangents: tuple) -> tuple:
    """Winograd's convolution has no derivative for the weights or for forward mode, so plain ones give them."""
    return jax.jvp(partial(_plain_features, layers, summarise), primals, tangents)


@partial(jax.jit, static_argnums=(0, 1))
def _features(layers: tuple[str, ...], summarise: Summary, vgg: VGG, images: Array) -> Array:
    return over_items(partial(_fastest_features, layers, summarise), vgg, images=(images, 2))


def _flat_last(maps: list[Array]) -> Array:
    return flat_pool5(maps[-1])


def style_features(
    vgg: VGG, images: Float[ArrayLike, "... H W"], *, layers: Sequence[str] = STYLE_LAYERS
) -> Float[Array, "... 1920"]:
    """Return the style paper's iris style feature (its section 3.1 and equation 1).

    Args:
        vgg: The network, from `load_vgg`.
        images: Grey floats in [0, 1], `[..., H, W]`.
        layers: The layers whose statistics are taken.

    Returns:
        For each layer in turn, the channels' means and then their deviations: `[..., 1920]` by default.
    """
    check_vgg(vgg)
    vgg.path_to(layers)  # refuses wrong names before they are hashed
    return _features(tuple(layers), pooled_stats, vgg, grey_images("images", images))


def cnn_features(vgg: VGG, images: Float[ArrayLike, "... H W"]) -> Float[Array, "... 25088"]:
    """Return the style paper's conventional feature: the input of VGG's own classifier.

    Args:
        vgg: The network, from `load_vgg`.
        images: Grey floats in [0, 1], `[..., H, W]`, of at least 32 pixels a side.

    Returns:
        `pool5`, averaged to 7x7 and flattened channel first: `[..., 25088]`.
    """
    check_vgg(vgg)
    return _features(("pool5",), _flat_last, vgg, grey_images("images", images))
