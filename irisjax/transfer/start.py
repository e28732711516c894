"""Where the optimiser starts, and how far it moves each pixel."""

from collections.abc import Callable

import jax.numpy as jnp
from jax.flatten_util import ravel_pytree
from jaxtyping import Array, Float

from irisjax.ops.filters import blur_matrix, gaussian_blur
from irisjax.ops.statistics import safe_sqrt

BLACK = 0.02  # darker pixels are a crop's zeroed surround
Image = Float[Array, "H W"]


def _bands(image: Array) -> tuple[Array, Array, Array]:
    """Three bands of detail away from the surround, their strengths, and the brightness there."""
    core = (gaussian_blur((image > BLACK) * 1.0, 1.2) > 0.97) * 1.0
    levels = jnp.stack([image, *(gaussian_blur(image * core, s) / (gaussian_blur(core, s) + 1e-4) for s in (1, 3, 9))])
    bands, area = (levels[:-1] - levels[1:]) * core, core.sum() + 1e-6
    return bands, safe_sqrt(jnp.square(bands).sum((1, 2)) / area), (image * core).sum() / area


def matched(content: Image, style: Float[Array, "h w"]) -> Image:
    """The content with the style's brightness and its contrast at three scales."""
    bands, strength, brightness = _bands(content)
    _, wanted_strength, wanted_brightness = _bands(style)
    gain = (wanted_brightness + 1e-3) / (brightness + 1e-3)
    gains = jnp.clip((wanted_strength + 1e-6) / (strength + 1e-6), 0.3, 3)
    return jnp.clip(content * gain + jnp.tensordot(gains - gain, bands, 1), 0, 1)


def coordinates(origin: Image, guess: Image) -> tuple[Callable[[Array], Array], Array]:
    """A map from the optimiser's variables to images, with `origin` at zero, and the guess's variables.

    It is a preconditioner. VGG reacts far more to fine detail in a flat area than in a busy one,
    and little to smooth changes, so pixels are scaled by their surroundings' detail and two
    coarse layers of variables are added.
    """
    detail = safe_sqrt(gaussian_blur(jnp.square(guess - gaussian_blur(guess, 1)), 3))
    scale = jnp.sqrt((detail / (detail.mean() + 1e-6) + 0.1) * jnp.where(guess > BLACK, 1, 0.05))
    layers = [
        [blur_matrix(size, sigma)[:, ::stride] * (gain * stride) ** 0.5 for size in origin.shape]
        for sigma, stride, gain in ((1.4, 2, 1.0), (8.5, 8, 6.3))
    ]
    start, unravel = ravel_pytree([(guess - origin) / scale, *(jnp.zeros((a.shape[1], b.shape[1])) for a, b in layers)])

    def image_at(point: Array) -> Array:
        fine, *coarse = unravel(point)
        image = origin + scale * fine + sum(a @ z @ b.T for (a, b), z in zip(layers, coarse, strict=True))
        return jnp.where(image < 0, 0, jnp.where(image > 1, 1, image))  # a pixel on a bound can leave it

    return image_at, start
