"""Where the optimiser starts, how far it moves each pixel, and how much each layer steers it."""

from collections.abc import Callable
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax.flatten_util import ravel_pytree
from jaxtyping import Array, Float

from irisjax.ops.crops import clipped, with_gradient_of
from irisjax.ops.filters import blur_matrix, gaussian_blur
from irisjax.ops.statistics import safe_sqrt
from irisjax.transfer.canvas import Canvas

Image = Float[Array, "H W"]

BLACK = 0.02  # darker pixels are a crop's surround
RIM_SIGMA_PIXELS = 1.2
CORE_SHARE = 0.97  # of a pixel's neighbourhood that must be iris for it to lie off the rim
BAND_SIGMAS_PIXELS = (1, 3, 9)  # the blurs that part an image's detail into bands
GAIN_RANGE = (0.3, 3)  # of a band's contrast

DETAIL_SIGMA_PIXELS = 1.5
NEIGHBOURHOOD_SIGMA_PIXELS = 1
DETAIL_POWER = 0.8
FLAT_MOBILITY = 0.05  # of a pixel amid no detail, where one amid average detail has 1 more
SURROUND_MOBILITY = 0.1  # of the black surround, as a share of the iris's
SMOOTHING_SIGMA_PIXELS = 0.9
SMOOTHING_GAIN = 1.0  # how far a pixel's variable moves its neighbours, all together
PATCH_SIGMA_PIXELS = 8.5  # of the Gaussian patch that one coarse variable moves
PATCH_STRIDE_PIXELS = 8
PATCH_GAIN = 7.0  # along each axis

BALANCE_POWER = 0.3  # at 0 the style layers count as they are, and at 1 all count equally
LEAST_BALANCED_SHARE = 0.01  # of the largest layer's loss; a smaller loss gets no more weight than this one


class Bands(NamedTuple):
    """An iris's detail at three scales, away from the crop's rim."""

    details: Float[Array, "3 H W"]
    contrasts: Float[Array, "3"]  # each band's root mean square
    brightness: Float[Array, ""]


def bands_of(crop: Image) -> Bands:
    """Return the bands of detail of one crop."""
    is_iris = (crop > BLACK).astype(crop.dtype)
    core = (gaussian_blur(is_iris, RIM_SIGMA_PIXELS) > CORE_SHARE).astype(crop.dtype)
    levels = [crop]
    for sigma in BAND_SIGMAS_PIXELS:
        total, weight = gaussian_blur(jnp.stack([crop * core, core]), sigma)
        levels.append(total / (weight + 1e-4))
    details = -jnp.diff(jnp.stack(levels), axis=0) * core
    area = core.sum() + 1e-6
    contrasts = safe_sqrt(jnp.square(details).sum((1, 2)) / area)
    return Bands(details=details, contrasts=contrasts, brightness=(crop * core).sum() / area)


def matched(content: Image, style: Float[Array, "h w"]) -> Image:
    """Return the content with the style's brightness, and with its contrast at three scales."""
    own = bands_of(content)
    wanted = bands_of(style)
    gain = (wanted.brightness + 1e-3) / (own.brightness + 1e-3)
    band_gains = jnp.clip((wanted.contrasts + 1e-6) / (own.contrasts + 1e-6), *GAIN_RANGE)
    correction = jnp.tensordot(band_gains - gain, own.details, 1, precision="highest")
    return jnp.clip(content * gain + correction, 0, 1)


def _pixel_scale(guess: Image) -> Image:
    """Return how far a variable moves its pixel: further where there is more detail round it."""
    fine = guess - gaussian_blur(guess, DETAIL_SIGMA_PIXELS)
    energy = gaussian_blur(jnp.square(fine), NEIGHBOURHOOD_SIGMA_PIXELS) + 1e-12
    detail = jnp.sqrt(energy)
    mobility = (detail / detail.mean()) ** DETAIL_POWER + FLAT_MOBILITY
    return jnp.sqrt(jnp.where(guess > BLACK, mobility, SURROUND_MOBILITY * mobility))


def _patches(size: int) -> np.ndarray:
    """Return `[size, variables]`: how far each coarse variable of a line moves each of its pixels."""
    return blur_matrix(size, PATCH_SIGMA_PIXELS)[:, ::PATCH_STRIDE_PIXELS] * PATCH_GAIN


class Variables(NamedTuple):
    """What the optimiser moves. At zero they give the image that it starts from."""

    image_at: Callable[[Array], Image]
    guess: Float[Array, " N"]  # the first values to try
    project: Callable[[Array], Array] = lambda point: point  # brings values back within their bounds


def plain_pixels(origin: Image) -> Variables:
    """Return one variable for each pixel, which is clamped to [0, 1] as the paper's code clamps it."""
    pixels = origin.ravel()

    def project(point: Array) -> Array:
        return jnp.clip(pixels + point, 0, 1) - pixels

    def image_at(point: Array) -> Image:
        image = (pixels + point).reshape(origin.shape)
        return with_gradient_of(image, value=jnp.clip(image, 0, 1))

    return Variables(image_at, jnp.zeros_like(pixels), project)


def preconditioned(origin: Image, guess: Image, canvas: Canvas | None = None) -> Variables:
    """Return variables that change the crop `origin`, or the picture on the `canvas` that it was cut from.

    VGG reacts far more to fine detail in a flat area than in a busy one, and little to smooth changes. So each pixel's
    variable also moves its neighbours, and is scaled by the detail round it. A coarse grid of variables moves broad
    patches, and one more variable leads from the origin to the guess.
    """
    scale = _pixel_scale(guess)
    rows, columns = map(_patches, origin.shape)
    grid = jnp.zeros((rows.shape[1], columns.shape[1]), origin.dtype)
    distance = jnp.sqrt(jnp.square((guess - origin) / scale).sum() + 1e-12)
    start, unravel = ravel_pytree([distance, jnp.zeros_like(origin), grid])

    def crop_at(point: Array) -> Image:
        travelled, fine, coarse = unravel(point)
        crop = origin + travelled / distance * (guess - origin)
        crop += scale * (fine + SMOOTHING_GAIN * gaussian_blur(fine, SMOOTHING_SIGMA_PIXELS))
        crop += jnp.einsum("hi,ij,wj->hw", rows, coarse, columns, precision="highest")
        return clipped(crop)

    if canvas is None:
        return Variables(crop_at, start)
    reach = canvas.reach(len(origin))
    return Variables(lambda point: canvas.changed(reach * (crop_at(point) - origin)), start)


def balanced_weights(losses: Float[Array, " S"]) -> Float[Array, " S"]:
    """Return a weight for each style layer that brings their losses closer together, and keeps their sum.

    The deepest layer starts with most of the loss. Followed as it is, the gradient neglects the others for many steps.
    """
    shares = (losses + 1e-12) / (losses.max(initial=0) + 1e-12)
    weights = jnp.maximum(shares, LEAST_BALANCED_SHARE) ** -BALANCE_POWER
    return weights * shares.sum() / (weights * shares).sum()
