"""Blur, noise and resampling of `[..., H, W]` images."""

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float


def blur_matrix(size: int, sigma: float) -> np.ndarray:
    offsets = np.arange(-round(3 * sigma), round(3 * sigma) + 1)
    taps = np.exp(-0.5 * (offsets / sigma) ** 2)
    mirrored = np.pad(np.arange(size), offsets[-1], "reflect")
    rows, matrix = np.arange(size)[:, None], np.zeros((size, size), np.float32)
    np.add.at(matrix, (rows, mirrored[rows + offsets + offsets[-1]]), taps / taps.sum())
    return matrix


def gaussian_blur(images: Float[Array, "... H W"], sigma: float) -> Float[Array, "... H W"]:
    """With a kernel of 6 sigma + 1 pixels and mirrored borders."""
    down, across = (blur_matrix(size, sigma) for size in images.shape[-2:])
    return jnp.matmul(down, jnp.matmul(images, across.T, precision="highest"), precision="highest")


def gaussian_noise(key: Array, images: Float[Array, "... H W"], sigma: float) -> Float[Array, "... H W"]:
    return jnp.clip(images + sigma * jax.random.normal(key, images.shape), 0, 1)


def pixelate(images: Float[Array, "... H W"], factor: float) -> Float[Array, "... H W"]:
    """Down by `factor` and up again, both by nearest neighbour."""
    rows, columns = (np.ceil(np.arange(size) // factor * factor).astype(int) for size in images.shape[-2:])
    return jnp.asarray(images)[..., rows, :][..., columns]


def ssim(a: Float[Array, "... H W"], b: Float[Array, "... H W"]) -> Float[Array, "..."]:
    """Mean structural similarity (Wang et al. 2004) of images in [0, 1], with a Gaussian window."""
    mean_a, mean_b, squares, product = gaussian_blur(jnp.stack([a, b, a * a + b * b, a * b]), 1.5)
    means, mixed = mean_a**2 + mean_b**2, mean_a * mean_b
    structure = (2 * (product - mixed) + 0.03**2) / (squares - means + 0.03**2)
    return ((2 * mixed + 0.01**2) / (means + 0.01**2) * structure).mean((-2, -1))
