"""VGG on one image as fast as the device allows. Its gradient is for the image alone, and for reverse mode."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import reduce

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import DTypeLike
from jaxtyping import Array, Float

from irisjax.models import winograd
from irisjax.models.layers import IMAGENET_DEVIATION, IMAGENET_MEAN, patches
from irisjax.models.vgg import VGG, Layer, check_size, plain_convolution
from irisjax.parallel import devices

PLAIN_LAYERS = "relu5_"  # with so few pixels, Winograd's transforms cost more than they save


def _corners(x: Float[Array, "H W C"]) -> list[Array]:
    """Return each of the four pixels of all 2x2 patches."""
    height, width, _ = x.shape
    return [x[row : height - 1 + row : 2, column : width - 1 + column : 2] for row, column in np.ndindex(2, 2)]


@jax.custom_vjp
def _max_pool(x: Float[Array, "H W C"]) -> Float[Array, "h w C"]:
    """Return `layers.max_pool`, in a form that XLA fuses with the steps round it."""
    return reduce(jnp.maximum, _corners(x))


def _max_pool_forward(x: Array) -> tuple[Array, tuple[Array, Array]]:
    largest = _max_pool(x)
    return largest, (x, largest)


def _max_pool_backward(saved: tuple[Array, Array], gradient: Array) -> tuple[Array]:
    x, largest = saved
    ties = sum((corner == largest).astype(x.dtype) for corner in _corners(x))
    spread = jnp.where(patches(x) == largest[:, None, :, None], (gradient / ties)[:, None, :, None], 0)
    height, width, channels = x.shape
    spread = spread.reshape(height - height % 2, width - width % 2, channels)
    return (jnp.pad(spread, ((0, height % 2), (0, width % 2), (0, 0))),)


_max_pool.defvjp(_max_pool_forward, _max_pool_backward)


@jax.custom_jvp
def _relu(x: Array) -> Array:
    """Return ReLU. Its slope is read off its result, so cuDNN can fuse it into the convolution and keep one map."""
    return jnp.maximum(x, 0)


_relu.defjvps(lambda change, result, x: jnp.where(result > 0, change, 0))


def _first_layer(image: Float[Array, "H W"], kernel: Array, bias: Array, precision: str) -> Float[Array, "H W K"]:
    """Return the first convolution as one matrix product, with its bias and the normalisation of grey folded in."""
    height, width = image.shape
    slopes = (kernel / IMAGENET_DEVIATION[:, None]).sum(2)
    offsets = (kernel * (-IMAGENET_MEAN / IMAGENET_DEVIATION)[:, None]).sum(2).at[1, 1].add(bias)
    neighbours = []
    for plane in (jnp.pad(image, 1), np.pad(np.ones(image.shape, np.float32), 1)):
        neighbours += [plane[row : row + height, column : column + width] for row, column in np.ndindex(3, 3)]
    weights = jnp.stack([slopes, offsets]).reshape(len(neighbours), -1)
    return jnp.matmul(jnp.stack(neighbours, axis=-1), weights, precision=precision)


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class FastVGG:
    """A function from one `[H, W]` image to its maps by name, and a pytree of its weights."""

    kernels: dict[str, Array]  # `[3, 3, C, K]`, or `[36, C, K]` after Winograd's transform
    biases: dict[str, Array]
    path: tuple[Layer, ...] = field(metadata={"static": True})
    precision: str = field(metadata={"static": True})
    dtype: DTypeLike = field(metadata={"static": True})  # of the maps

    def _convolved(self, x: Array, kernel: Array) -> Array:
        if kernel.ndim == 3:
            return winograd.convolve(x, kernel)
        return plain_convolution(x, kernel, self.precision)

    def __call__(self, image: Float[Array, "H W"]) -> dict[str, Array]:
        """Return the maps of all layers on the path."""
        check_size(image, self.path)
        first, *others = self.path
        sums = _first_layer(image, self.kernels[first.name], self.biases[first.name], self.precision)
        x = _relu(sums.astype(self.dtype))
        maps = {first.name: x}
        for layer in others:
            if layer.key is None:
                sums = _max_pool(sums)  # the same as pooling after the bias and ReLU, which then see a quarter as much
            else:
                sums = self._convolved(x, self.kernels[layer.name])
                bias = self.biases[layer.name].astype(sums.dtype)
            x = maps[layer.name] = _relu(sums + bias)
        return maps


def fastest_network(
    vgg: VGG, layers: Sequence[str], precision: str = "highest", dtype: DTypeLike = jnp.float32
) -> FastVGG:
    """Return `vgg(image, layers)` as a function of one `[H, W]` image.

    Args:
        vgg: The network. A CPU runs it by Winograd's convolution.
        layers: The maps that the function must return. It may return others too.
        precision: That of float32 convolutions on an accelerator.
        dtype: That of the factors in all convolutions but the first. An accelerator also keeps its maps in it.
    """
    path = tuple(vgg.path_to(layers))
    kernels = {}
    biases = {}
    for layer in path:
        if layer.key is not None:
            kernels[layer.name], biases[layer.name] = vgg.weights_of(layer.key)
    for name in list(kernels)[1:]:
        if not devices.on_cpu():
            kernels[name] = kernels[name].astype(dtype)
        elif not name.startswith(PLAIN_LAYERS):
            kernels[name] = winograd.transformed(kernels[name], dtype)
    return FastVGG(kernels, biases, path, precision, jnp.float32 if devices.on_cpu() else dtype)
