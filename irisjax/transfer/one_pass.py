"""Style transfer in one pass of a small network, which both papers name as the next step."""

from collections.abc import Sequence
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float

from irisjax.errors import InputError
from irisjax.eye import Eye
from irisjax.models.style_network import StyleNetwork
from irisjax.ops.sharding import over_items
from irisjax.parallel.devices import DeviceMap
from irisjax.segmentation.crops import iris_crop
from irisjax.transfer.canvas import feathered, finished_picture, square_canvas
from irisjax.transfer.optimise import checked_images
from irisjax.transfer.pipeline import StylePair, check_pairs, on_each_pair, style_crop
from irisjax.transfer.start import BLACK, matched

PAIR_MEGABYTES = 13  # of an accelerator's memory: a third more than `benchmarks.accelerator` finds


def restyled(
    network: StyleNetwork, content: Float[Array, "H W"], style: Float[Array, "h w"], reach: Float[Array, "H W"]
) -> Float[Array, "H W"]:
    """Give one crop the style's brightness and contrast, and then the network's change, as far as `reach` allows."""
    return network(content + reach * (matched(content, style) - content), style, reach)


def _seamless(network: StyleNetwork, content: Array, style: Array, reach: Array) -> Float[Array, "H W"]:
    """Return the network's change, faded once more. Training teaches it to undo the fading that it is judged with."""
    return reach * (restyled(network, content, style, reach) - content)


def _restyled_crops(network: StyleNetwork, contents: Array, styles: Array) -> Array:
    reaches = jax.vmap(feathered)((contents > BLACK).astype(contents.dtype))
    return contents + jax.vmap(partial(_seamless, network))(contents, styles, reaches)


@jax.jit
def _restyled_batch(network: StyleNetwork, content: Array, style: Array) -> Array:
    return over_items(_restyled_crops, network, content=(content, 2), style=(style, 2))


def _restyled_pictures(network: StyleNetwork, pairs: StylePair) -> Float[Array, "N H W"]:
    def of_pair(pair: StylePair) -> Array:
        content, style = jnp.asarray(pair.content), jnp.asarray(pair.style)
        return pair.canvas.changed(_seamless(network, content, style, pair.canvas.reach(len(content))))

    return jax.vmap(of_pair)(pairs)


def _check_network(network: StyleNetwork) -> None:
    if not isinstance(network, StyleNetwork):
        raise InputError(f"the first argument must come from load_style_network, but is a {type(network).__name__}")


def fast_style_transfer(
    network: StyleNetwork, content: Float[ArrayLike, "... H W"], style: Float[ArrayLike, "... h w"]
) -> Float[Array, "... H W"]:
    """Give each content image its style image's look, in one pass and without VGG.

    It lowers the style paper's loss much less than `style_transfer` does, in a small part of the time. The change fades
    towards black, which is a crop's surround.

    Args:
        network: From `load_style_network`. The shipped one learnt from 224x224 crops, as `iris_crop` gives them.
        content: Grey floats in [0, 1], `[..., H, W]`.
        style: Likewise, of any height and width. Its leading axes broadcast with the content's.

    Returns:
        Grey floats in [0, 1], `[..., H, W]`.
    """
    _check_network(network)
    content = checked_images("content", content)
    style = checked_images("style", style)
    return _restyled_batch(network, content, style)


class FastStylizer:
    """Restyles the irises of eyes with a network from `load_style_network`, on all devices."""

    def __init__(self, network: StyleNetwork) -> None:
        _check_network(network)
        self._restyle = DeviceMap(_restyled_pictures, network, cpu_batch=1, item_megabytes=PAIR_MEGABYTES)

    def __call__(self, eyes: Sequence[Eye], styles: Sequence[Eye]) -> list[np.ndarray]:
        """Return each open eye's 8-bit picture, with its iris in the style of its partner in `styles`."""
        check_pairs(eyes, styles)
        canvases = list(map(square_canvas, eyes))
        pairs = list(map(StylePair, canvases, map(iris_crop, eyes), map(style_crop, styles)))
        return list(map(finished_picture, eyes, canvases, on_each_pair(self._restyle, pairs)))
