"""Where the optimiser starts, and how far it moves each pixel."""

import jax.numpy as jnp
from jaxtyping import Array, Float

from irisjax.ops.filters import gaussian_blur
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


def mobility(image: Image) -> Image:
    """A diagonal preconditioner. VGG reacts far more to a change in a flat area than in a busy one."""
    detail = safe_sqrt(gaussian_blur(jnp.square(image - gaussian_blur(image, 1)), 3))
    return jnp.sqrt((detail / (detail.mean() + 1e-6) + 0.1) * jnp.where(image > BLACK, 1, 0.05))
