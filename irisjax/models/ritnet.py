"""RITnet (Chaudhary et al. 2019). Attribute names are those of its published weights."""

import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, Float

from irisjax.models.layers import Model, conv, doubled, frozen_norm, patches

WIDTH = 32


class Down(nnx.Module):
    def __init__(self, inputs: int, rngs: nnx.Rngs) -> None:
        self.conv1 = conv(inputs, WIDTH, 3, rngs)
        self.conv21, self.conv22 = conv(inputs + WIDTH, WIDTH, 1, rngs), conv(WIDTH, WIDTH, 3, rngs)
        self.conv31, self.conv32 = conv(inputs + 2 * WIDTH, WIDTH, 1, rngs), conv(WIDTH, WIDTH, 3, rngs)
        self.bn = frozen_norm(WIDTH, rngs)

    def __call__(self, x: Array) -> Array:
        x = jnp.concatenate([x, nnx.leaky_relu(self.conv1(x))], -1)
        x = jnp.concatenate([x, nnx.leaky_relu(self.conv22(self.conv21(x)))], -1)
        return self.bn(nnx.leaky_relu(self.conv32(self.conv31(x))))


class Up(nnx.Module):
    def __init__(self, rngs: nnx.Rngs) -> None:
        self.conv11, self.conv12 = conv(2 * WIDTH, WIDTH, 1, rngs), conv(WIDTH, WIDTH, 3, rngs)
        self.conv21, self.conv22 = conv(3 * WIDTH, WIDTH, 1, rngs), conv(WIDTH, WIDTH, 3, rngs)

    def __call__(self, x: Array, skip: Array) -> Array:
        x = jnp.concatenate([doubled(x), skip], -1)
        x = jnp.concatenate([x, nnx.leaky_relu(self.conv12(self.conv11(x)))], -1)
        return nnx.leaky_relu(self.conv22(self.conv21(x)))


class RITnet(Model):
    renames = ((r"^down\.(\d)", r"down_block\1"), (r"^up\.(\d)", r"up_block\1"))

    def __init__(self, *, rngs: nnx.Rngs) -> None:
        super().__init__()
        self.down = nnx.Dict({str(i): Down(1 if i == 1 else WIDTH, rngs) for i in range(1, 6)})
        self.up = nnx.Dict({str(i): Up(rngs) for i in range(1, 5)})
        self.out_conv1 = conv(WIDTH, 4, 1, rngs)

    def __call__(self, images: Float[Array, "B H W"]) -> tuple[Float[Array, "B H W 4"], None]:
        """Logits, of images after RITnet's gamma and CLAHE whose sides are multiples of 16."""
        skips = [self.down["1"](2 * images[..., None] - 1)]
        for block in "2345":
            skips.append(self.down[block](patches(skips[-1]).mean((-4, -2))))
        x = skips.pop()
        for block in "1234":
            x = self.up[block](x, skips.pop())
        return self.out_conv1(x), None
