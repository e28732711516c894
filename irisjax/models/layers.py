"""What the models share. Feature maps are `[..., H, W, C]`."""

import json
import math
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jaxtyping import Array, Float

IMAGENET_MEAN = np.array([0.485, 0.456, 0.406], np.float32)
IMAGENET_DEVIATION = np.array([0.229, 0.224, 0.225], np.float32)


class Model(nnx.Module):
    """A module that keeps its constructor's arguments, so that a checkpoint can rebuild it."""

    def __init__(self, **config: Any) -> None:
        self.config_json = json.dumps(config)

    @property
    def config(self) -> dict[str, Any]:
        """The constructor's arguments, without `rngs`."""
        return json.loads(self.config_json)

    def __repr__(self) -> str:
        """Flax would print every layer's options, which for VGG is hundreds of lines. `nnx.display` still does."""
        arguments = ", ".join(f"{name}={value!r}" for name, value in self.config.items())
        count = sum(math.prod(array.shape) for array in jax.tree.leaves(nnx.state(self, nnx.Param)))
        return f"{type(self).__name__}({arguments}) with {count:,} parameters"

    __str__ = __repr__


class ShapesOnly:
    """Stands in for `nnx.Rngs` where a model's arrays will be loaded. Tracing random ones doubles the time to load."""

    def __init__(self) -> None:
        self._key = jax.random.key(0)

    def params(self) -> Array:
        """Return the same key each time."""
        return self._key


def imagenet_input(images: Float[Array, "... H W"]) -> Float[Array, "... H W 3"]:
    """Return grey images repeated over three channels and normalised, as networks trained on ImageNet take them."""
    return (images[..., None] - IMAGENET_MEAN) / IMAGENET_DEVIATION


def conv(inputs: int, outputs: int, size: int, rngs: nnx.Rngs, **options: Any) -> nnx.Conv:
    """Return a square convolution, padded as by PyTorch's `padding=size // 2`. The options are `nnx.Conv`'s."""
    options = {"padding": size // 2, "kernel_init": nnx.initializers.he_uniform(), **options}
    if isinstance(rngs, ShapesOnly):
        options["kernel_init"] = nnx.initializers.zeros
    return nnx.Conv(inputs, outputs, (size, size), rngs=rngs, **options)


def exact_conv(inputs: int, outputs: int, size: int, rngs: nnx.Rngs, **options: Any) -> nnx.Conv:
    """Return a `conv` that no accelerator rounds below float32, so that published weights give PyTorch's results."""
    return conv(inputs, outputs, size, rngs, precision="highest", **options)


def frozen_norm(channels: int, rngs: nnx.Rngs, epsilon: float = 1e-5) -> nnx.BatchNorm:
    """Return batch normalisation with stored statistics, so that an image never depends on its batch."""
    return nnx.BatchNorm(channels, use_running_average=True, epsilon=epsilon, rngs=rngs)


def patches(x: Array, size: int = 2) -> Array:
    """Return `[..., H, W, C]` as `[..., H / size, size, W / size, size, C]`, less any remainder."""
    *batch, height, width, channels = x.shape
    x = x[..., : height - height % size, : width - width % size, :]
    return x.reshape(*batch, height // size, size, width // size, size, channels)


def space_to_depth(x: Array, size: int) -> Array:
    """Return `[..., H, W, C]` as `[..., H / size, W / size, size * size * C]`: each patch becomes one position."""
    return jax.lax.collapse(patches(x, size).swapaxes(-4, -3), -3)


def depth_to_space(x: Array, size: int) -> Array:
    """Undo `space_to_depth`."""
    *batch, height, width, _ = x.shape
    blocks = x.reshape(*batch, height, width, size, size, -1).swapaxes(-4, -3)
    return blocks.reshape(*batch, height * size, width * size, -1)


def max_pool(x: Array) -> Array:
    """Return the largest value of each 2x2 patch. On a CPU, the gradient of `nnx.max_pool` took ten times as long."""
    return patches(x).max((-4, -2))


def doubled(x: Array) -> Array:
    """Return the maps at twice their height and width, by nearest neighbour."""
    return jnp.repeat(jnp.repeat(x, 2, axis=-3), 2, axis=-2)


def _bin_means(x: Array, bins: int, axis: int) -> Array:
    """Return the means along an axis within each of PyTorch's bins, which may overlap."""
    size = x.shape[axis]
    means = []
    for number in range(bins):
        start = math.floor(number * size / bins)
        end = math.ceil((number + 1) * size / bins)
        means.append(jax.lax.slice_in_dim(x, start, end, axis=axis).mean(axis))
    return jnp.stack(means, axis)


def adaptive_average(x: Array, rows: int, columns: int) -> Array:
    """Return the maps averaged to `[..., rows, columns, C]`, as by PyTorch's adaptive average pooling."""
    return _bin_means(_bin_means(x, rows, axis=-3), columns, axis=-2)
