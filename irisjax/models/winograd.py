"""VGG for a CPU, by Winograd's F(4x4, 3x3) convolution (Lavin and Gray 2016): a quarter of the multiplications.

Each 4x4 tile of the output is `A^T [(G g G^T) * (B^T d B)] A`, for the 6x6 tile `d` of the input and the kernel `g`.
The gradient here is for the input alone and for reverse mode, so no public function exposes it.
"""

import math
from collections.abc import Callable, Sequence
from functools import partial, reduce

import jax
import jax.numpy as jnp
import numpy as np
from jax.custom_batching import custom_vmap
from jax.tree_util import Partial
from jax.typing import DTypeLike
from jaxtyping import Array, Float

from irisjax.models.layers import IMAGENET_DEVIATION, IMAGENET_MEAN, patches
from irisjax.models.vgg import VGG, Layer, check_size, plain_convolution
from irisjax.parallel import devices

TILE = 4  # pixels of the output, a side
INPUT_TILE = 6
PLAIN_LAYERS = ("relu1_1", "relu5_")  # with so few channels, or pixels, the transforms cost more than they save

POINTS = np.array([0, 0.75, -0.75, 1.5, -1.5])  # and infinity; they round half as badly as the usual 0, 1 and 2


def _evaluation(terms: int) -> np.ndarray:
    """Return the `[6, terms]` matrix that evaluates a polynomial at the points."""
    return np.vstack([np.vander(POINTS, terms, increasing=True), np.eye(terms)[-1]])


def _transforms() -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return B^T, G and A^T, by Toom and Cook's construction."""
    vanishing = [np.poly(POINTS[point != POINTS])[::-1] for point in [*POINTS, np.inf]]  # zero at all other points
    inputs = np.array([np.pad(polynomial, (0, INPUT_TILE - len(polynomial))) for polynomial in vanishing])
    at_own_point = (inputs * _evaluation(INPUT_TILE)).sum(1, keepdims=True)
    kernels = _evaluation(3) / at_own_point
    return inputs.astype(np.float32), kernels.astype(np.float32), _evaluation(TILE).T.astype(np.float32)


INPUT_TRANSFORM, KERNEL_TRANSFORM, OUTPUT_TRANSFORM = _transforms()


def _transformed(kernel: Float[Array, "3 3 C K"], dtype: DTypeLike) -> Float[Array, "36 C K"]:
    flat = jnp.matmul(np.kron(KERNEL_TRANSFORM, KERNEL_TRANSFORM), kernel.reshape(9, -1))
    return flat.reshape(INPUT_TILE**2, *kernel.shape[2:]).astype(dtype)


def _transform_lines(x: Array, tiles: int, transform: np.ndarray) -> Array:
    """Cut axis 1 into overlapping tiles and apply B^T to each. The six results come first on a new axis."""
    last = TILE * (tiles - 1)
    lines = [jax.lax.slice_in_dim(x, start, start + last + 1, stride=TILE, axis=1) for start in range(INPUT_TILE)]

    def combined(weights: np.ndarray) -> Array:
        terms = [weight * line for weight, line in zip(weights, lines, strict=True) if weight != 0]
        return sum(terms[1:], start=terms[0])

    return jnp.stack([combined(weights) for weights in transform])


@partial(jax.jit, static_argnames="backward")  # so that layers of one size are traced once
def _convolve(x: Array, kernel: Array, backward: bool) -> Array:
    """Convolve, or go `backward`: with the kernel mirrored and its channels swapped. Mirroring the tiles does that."""
    if kernel.shape[:2] == (3, 3):
        return plain_convolution(x, kernel[::-1, ::-1].swapaxes(2, 3) if backward else kernel, "highest")
    input_transform = INPUT_TRANSFORM[:, ::-1] if backward else INPUT_TRANSFORM
    output_transform = OUTPUT_TRANSFORM[::-1] if backward else OUTPUT_TRANSFORM
    height, width, channels = x.shape
    rows = math.ceil(height / TILE)
    columns = math.ceil(width / TILE)
    padded = jnp.pad(x, ((1, TILE * rows - height + 1), (1, TILE * columns - width + 1), (0, 0)))
    tiles = _transform_lines(padded, columns, input_transform)
    tiles = _transform_lines(tiles, rows, input_transform)  # [6, 6, rows, columns, C]
    tiles = tiles.reshape(INPUT_TILE**2, rows * columns, channels).astype(kernel.dtype)
    products = jnp.einsum("ptk,pck->ptc" if backward else "ptc,pck->ptk", tiles, kernel, preferred_element_type=x.dtype)
    pixels = jnp.matmul(np.kron(output_transform, output_transform), products.reshape(INPUT_TILE**2, -1))
    pixels = pixels.reshape(TILE, TILE, rows, columns, -1).transpose(2, 0, 3, 1, 4)
    return pixels.reshape(TILE * rows, TILE * columns, -1)[:height, :width]


@jax.custom_vjp
def convolve(x: Float[Array, "H W C"], kernel: Array) -> Float[Array, "H W K"]:
    """Return the 3x3 convolution of one image's maps, padded with zeros.

    The kernel is `[36, C, K]` after Winograd's transform, or `[3, 3, C, K]` for a plain convolution.
    """
    return _convolve(x, kernel, backward=False)


def _convolve_forward(x: Array, kernel: Array) -> tuple[Array, Array]:
    return convolve(x, kernel), kernel


def _convolve_backward(kernel: Array, gradient: Array) -> tuple[Array, None]:
    return _convolve(gradient, kernel, backward=True), None


convolve.defvjp(_convolve_forward, _convolve_backward)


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


def _first_layer(image: Float[Array, "H W"], kernel: Float[Array, "3 3 3 K"]) -> Float[Array, "H W K"]:
    """Return the first convolution as one matrix product, with the normalisation of grey to colour folded into it."""
    height, width = image.shape
    slopes = (kernel / IMAGENET_DEVIATION[:, None]).sum(2)
    offsets = (kernel * (-IMAGENET_MEAN / IMAGENET_DEVIATION)[:, None]).sum(2)
    neighbours = []
    for plane in (jnp.pad(image, 1), np.pad(np.ones(image.shape, np.float32), 1)):
        neighbours += [plane[row : row + height, column : column + width] for row, column in np.ndindex(3, 3)]
    return jnp.stack(neighbours, axis=-1) @ jnp.stack([slopes, offsets]).reshape(len(neighbours), -1)


def _needs_transform(layer: Layer, kernel: Array) -> bool:
    return kernel.shape[:2] == (3, 3) and not layer.name.startswith(PLAIN_LAYERS)


@custom_vmap
def _zero_after(x: Array) -> Array:
    """Return 0, but only once the maps `x` have been computed.

    ReLU has left no value below zero, so the comparison is always false. XLA cannot know that, and waits for `x`.
    """
    return jnp.float32(x.ravel()[0] < 0)


@_zero_after.def_vmap
def _one_zero_for_a_batch(size: int, is_batched: Sequence[bool], x: Array) -> tuple[Array, bool]:
    """Keep the zero unbatched under `vmap`, or each image would get its own copy of the transformed kernels."""
    return _zero_after(x), False


def _transformed_after(x: Array, kernel: Array) -> Array:
    """Transform a kernel only once its layer's input `x` is there, so that all kernels can use the same memory."""
    return _transformed(kernel + _zero_after(x), x.dtype)


def _run(path: Sequence[Layer], kernels: dict, biases: dict, image: Float[Array, "H W"]) -> dict[str, Array]:
    check_size(image, path)
    x = image
    maps = {}
    for layer in path:
        if layer is path[0]:
            sums = _first_layer(x, kernels[layer.name])
            bias = biases[layer.name]
        elif layer.key is not None:
            kernel = kernels[layer.name]
            sums = convolve(x, _transformed_after(x, kernel) if _needs_transform(layer, kernel) else kernel)
            bias = biases[layer.name]
        else:
            sums = _max_pool(sums)  # the same as pooling after the bias and ReLU, which then see a quarter as much
        x = maps[layer.name] = jax.nn.relu(sums + bias)
    return maps


def fastest_network(
    vgg: VGG, layers: Sequence[str], precision: str = "highest", dtype: DTypeLike = jnp.float32, once: bool = False
) -> Callable[[Array], dict[str, Array]]:
    """Return `vgg(image, layers)` as a function of one `[H, W]` image. The function is a pytree of its weights.

    Args:
        vgg: The network. A CPU runs it by Winograd's convolution, and an accelerator as it is.
        layers: The maps that the function must return. It may return others too.
        precision: That of the convolutions on an accelerator.
        dtype: That of the factors of a CPU's matrix products. They are summed in float32.
        once: Whether the function will be called only once. It then works in float32, and in much less memory.
    """
    if not devices.on_cpu():
        return Partial(partial(VGG.__call__, layers=layers, precision=precision), vgg)
    path = vgg.path_to(layers)
    kernels = {}
    biases = {}
    for layer in path:
        if layer.key is not None:
            kernel, bias = vgg.weights_of(layer.key)
            if _needs_transform(layer, kernel) and not once:
                kernel = _transformed(kernel, dtype)
            kernels[layer.name] = kernel
            biases[layer.name] = bias
    return Partial(partial(_run, path), kernels, biases)
