"""Our segmenter: a small U-Net behind a space-to-depth stem."""

from collections.abc import Sequence
from itertools import pairwise

import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, Float

from irisjax.models.layers import Model, conv, doubled, patches

SIDE = 128


class UNet(Model):
    def __init__(self, widths: Sequence[int] = (32, 48, 64, 96), *, rngs: nnx.Rngs) -> None:
        super().__init__(widths=widths)
        self.enter = nnx.List(
            [conv(16, widths[0], 3, rngs), *(conv(a, b, 3, rngs, strides=2) for a, b in pairwise(widths))]
        )
        self.down = nnx.List([conv(w, w, 3, rngs) for w in widths])
        self.bottom = conv(widths[-1], widths[-1], 3, rngs)
        self.context = nnx.Linear(widths[-1], widths[-1], rngs=rngs)
        self.narrow = nnx.List([conv(b, a, 1, rngs) for a, b in pairwise(widths)])
        self.up = nnx.List([conv(w, w, 3, rngs) for w in widths[:-1]])
        self.last = conv(widths[0], widths[0], 3, rngs)
        self.labels = nnx.Linear(widths[0], 16, rngs=rngs)
        self.status = nnx.Linear(2 * widths[-1], 4, rngs=rngs)

    def __call__(self, images: Float[Array, "B 128 128"]) -> tuple[Float[Array, "B 64 64 4"], Float[Array, "B 4"]]:
        """Logits of the four classes at half size, and of the four values of `Status`."""
        x = jnp.sqrt(images + 0.01)
        x = (x - x.mean((1, 2), keepdims=True)) / jnp.sqrt(x.var((1, 2), keepdims=True) + 1e-4)
        x = patches(x[..., None], 4).swapaxes(2, 3).reshape(len(x), SIDE // 4, SIDE // 4, 16)
        skips = []
        for enter, down in zip(self.enter, self.down, strict=True):
            x = nnx.relu(enter(x))
            x = nnx.relu(0.7 * (x + down(x)))
            skips.append(x)
        x = nnx.relu(0.7 * (x + self.bottom(x) + self.context(x.mean((1, 2), keepdims=True))))
        status = self.status(jnp.concatenate([x.mean((1, 2)), x.max((1, 2))], -1))
        for level in reversed(range(len(self.up))):
            x = nnx.relu(0.7 * (doubled(self.narrow[level](x)) + skips[level]))
            x = nnx.relu(0.7 * (x + self.up[level](x)))
        x = self.labels(nnx.relu(x + self.last(x))).reshape(*x.shape[:3], 2, 2, 4)
        return x.swapaxes(2, 3).reshape(len(x), SIDE // 2, SIDE // 2, 4), status
