"""Winograd's F(4x4, 3x3) convolution (Lavin and Gray 2016), for a CPU: a quarter of the multiplications.

Each 4x4 tile of the output is `A^T [(G g G^T) * (B^T d B)] A`, for the 6x6 tile `d` of the input and the kernel `g`.
The gradient here is for the input alone and for reverse mode, so no public function exposes it.
"""

import math
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import DTypeLike
from jaxtyping import Array, Float

TILE = 4  # pixels of the output, a side
INPUT_TILE = 6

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


def transformed(kernel: Float[Array, "3 3 C K"], dtype: DTypeLike) -> Float[Array, "36 C K"]:
    """Return a kernel as `convolve` takes it. Its products are summed in float32, whatever the `dtype`."""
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
def convolve(x: Float[Array, "H W C"], kernel: Float[Array, "36 C K"]) -> Float[Array, "H W K"]:
    """Return the 3x3 convolution of one image's maps, padded with zeros, by a `transformed` kernel."""
    return _convolve(x, kernel, backward=False)


def _convolve_forward(x: Array, kernel: Array) -> tuple[Array, Array]:
    return convolve(x, kernel), kernel


def _convolve_backward(kernel: Array, gradient: Array) -> tuple[Array, None]:
    return _convolve(gradient, kernel, backward=True), None


convolve.defvjp(_convolve_forward, _convolve_backward)
