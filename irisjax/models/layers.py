"""What the models share."""

import json
from typing import Any

import jax.numpy as jnp
import numpy as np
from flax import nnx
from jaxtyping import Array

IMAGENET_MEAN = np.array([0.485, 0.456, 0.406], np.float32)
IMAGENET_DEVIATION = np.array([0.229, 0.224, 0.225], np.float32)


class Model(nnx.Module):
    """A module that keeps its constructor's arguments, so that a checkpoint can rebuild it."""

    def __init__(self, **config: Any) -> None:
        self.config_json = json.dumps(config)

    @property
    def config(self) -> dict[str, Any]:
        return json.loads(self.config_json)


def imagenet_input(images: Array) -> Array:
    """Grey repeated over three channels and normalised."""
    return (images[..., None] - IMAGENET_MEAN) / IMAGENET_DEVIATION


def conv(inputs: int, outputs: int, size: int, rngs: nnx.Rngs, **options: Any) -> nnx.Conv:
    """A square convolution, padded as PyTorch's `padding=size // 2`."""
    options = {"padding": size // 2, "kernel_init": nnx.initializers.he_uniform(), **options}
    return nnx.Conv(inputs, outputs, (size, size), rngs=rngs, **options)


def frozen_norm(channels: int, rngs: nnx.Rngs, epsilon: float = 1e-5) -> nnx.BatchNorm:
    """Batch normalisation with stored statistics, so that an image never depends on its batch."""
    return nnx.BatchNorm(channels, use_running_average=True, epsilon=epsilon, rngs=rngs)


def patches(x: Array, size: int = 2) -> Array:
    """`[..., H, W, C]` as `[..., H / size, size, W / size, size, C]`, less any remainder."""
    *batch, height, width, channels = x.shape
    x = x[..., : height - height % size, : width - width % size, :]
    return x.reshape(*batch, height // size, size, width // size, size, channels)


def doubled(x: Array) -> Array:
    """Nearest-neighbour enlargement of `[..., H, W, C]`."""
    return jnp.repeat(jnp.repeat(x, 2, -3), 2, -2)


def adaptive_average(x: Array, rows: int, columns: int) -> Array:
    """PyTorch's adaptive average pooling of `[..., H, W, C]`."""

    def weights(size: int, bins: int) -> np.ndarray:
        i, at = np.arange(bins)[:, None], np.arange(size)
        inside = (at >= i * size // bins) & (at < -(-(i + 1) * size // bins))
        return (inside / inside.sum(1, keepdims=True)).astype(np.float32)

    return jnp.einsum("ih,...hwc,jw->...ijc", weights(x.shape[-3], rows), x, weights(x.shape[-2], columns))
