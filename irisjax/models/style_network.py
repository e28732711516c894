"""A small network that changes an iris towards a style.

An encoder describes an image by its channels' means and deviations, as the style paper does with VGG. The difference
between the style's description and the image's steers a decoder, which turns the image's own maps into a change. So the
style's pixels never reach the result, and an image in its own style stays as it is.
"""

from collections.abc import Sequence
from itertools import pairwise

import jax.numpy as jnp
import numpy as np
from flax import nnx
from jaxtyping import Array, Float

from irisjax.models.layers import Model, depth_to_space, doubled, max_pool, patches, space_to_depth
from irisjax.models.vgg_features import pooled_stats
from irisjax.ops.crops import clipped

PATCH = 2  # pixels that one position of the first level stands for, along each side
CODE_SIZE = 96  # numbers that steer the decoder
INPUT_GAIN = 8.0
MIDDLE_GREY = 0.25
DIFFERENCE_GAIN = 8.0  # brings a usual difference between two descriptions near one
OUTPUT_GAIN = 0.02
TAPS = tuple(np.ndindex(3, 3))


def _neighbours(x: Float[Array, "H W C"]) -> Float[Array, "H W 9*C"]:
    """Return each position's 3x3 neighbourhood. With a linear layer, this trains faster on a CPU than `nnx.Conv`."""
    height, width, _ = x.shape
    padded = jnp.pad(x, ((1, 1), (1, 1), (0, 0)))
    return jnp.concatenate([padded[row : row + height, column : column + width] for row, column in TAPS], axis=-1)


def _scattered(x: Float[Array, "H W 9*C"]) -> Float[Array, "H W C"]:
    """Send a ninth of each position's channels to each of its neighbours, and add them up."""
    parts = jnp.split(x, len(TAPS), axis=-1)
    moved = [jnp.pad(part, ((r, 2 - r), (c, 2 - c), (0, 0))) for part, (r, c) in zip(parts, TAPS, strict=True)]
    return sum(moved[1:], start=moved[0])[1:-1, 1:-1] / len(TAPS) ** 0.5


class StyleNetwork(Model):
    """The network's parameters. A checkpoint that states only `widths` makes one pass and reads no mask.

    Args:
        widths: The channels of each level. Each level has half the resolution of the one before.
        passes: How often it looks at its result and changes it.
        reads_mask: Whether the decoder is told which pixels may change.
    """

    def __init__(
        self, widths: Sequence[int] = (32, 64, 96, 96), passes: int = 1, reads_mask: bool = False, *, rngs: nnx.Rngs
    ) -> None:
        super().__init__(widths=widths, passes=passes, reads_mask=reads_mask)
        self.passes = passes
        steps = list(pairwise([PATCH**2, *widths]))
        self.encode = nnx.List([nnx.Linear(len(TAPS) * narrow, wide, rngs=rngs) for narrow, wide in steps])
        self.decode = nnx.List(
            [nnx.Linear(wide, len(TAPS) * narrow, use_bias=False, rngs=rngs) for narrow, wide in steps]
        )
        self.summarise = nnx.Linear(2 * sum(widths), CODE_SIZE, use_bias=False, rngs=rngs)
        self.steer = nnx.List([nnx.Linear(CODE_SIZE, 3 * width, use_bias=False, rngs=rngs) for width in widths])
        blank = nnx.initializers.zeros
        self.rim = nnx.List(
            [nnx.Linear(len(TAPS), width, use_bias=False, kernel_init=blank, rngs=rngs) for width in widths]
            if reads_mask
            else []
        )

    def _patches(self, image: Float[Array, "H W"]) -> Float[Array, "h w 4"]:
        height, width = image.shape
        coarsest = PATCH * 2 ** (len(self.encode) - 1)
        padded = jnp.pad(image, ((0, -height % coarsest), (0, -width % coarsest)), mode="edge")
        return space_to_depth(padded[..., None], PATCH)

    def _maps(self, image: Float[Array, "H W"]) -> list[Array]:
        x = INPUT_GAIN * (self._patches(image) - MIDDLE_GREY)
        maps: list[Array] = []
        for layer in self.encode:
            x = nnx.relu(layer(_neighbours(max_pool(x) if maps else x)))
            maps.append(x)
        return maps

    def _rims(self, reach: Float[Array, "H W"]) -> list[Array]:
        """Return what each level of the decoder is told of the pixels that may not change."""
        fixed = 1 - self._patches(reach).mean(-1, keepdims=True)
        rims = [jnp.zeros(())] * len(self.encode)
        for level, layer in enumerate(self.rim):
            rims[level] = layer(_neighbours(patches(fixed, 2**level).mean((1, 3))))
        return rims

    def _change(self, maps: list[Array], wanted: Array, rims: list[Array]) -> Array:
        code = self.summarise(DIFFERENCE_GAIN * (wanted - pooled_stats(maps)))
        code = code / jnp.sqrt(1 + jnp.square(code).mean())
        change = jnp.zeros_like(maps[-1])
        for level in reversed(range(len(maps))):
            features = maps[level]
            shift, gain, passed = jnp.split(self.steer[level](code), 3)
            change = change * (1 + passed / 2) + shift + gain * features
            change = change * jnp.minimum(2 * features, 1) * (1 + rims[level])
            change = _scattered(self.decode[level](change))
            if level > 0:
                change = doubled(change)
        return OUTPUT_GAIN * depth_to_space(change, PATCH)[..., 0]

    def __call__(
        self, image: Float[Array, "H W"], style: Float[Array, "h w"], reach: Float[Array, "H W"]
    ) -> Float[Array, "H W"]:
        """Return one grey image in the style of another. `reach`, from 0 to 1, is how far each pixel may change."""
        height, width = image.shape
        wanted = pooled_stats(self._maps(style))
        rims = self._rims(reach)
        for _ in range(self.passes):
            change = self._change(self._maps(image), wanted, rims)
            image = clipped(image + reach * change[:height, :width])
        return image
