"""An iris on the pixels of its picture, and how a change to its crop reaches them."""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Bool, Float

from irisjax.eye import Eye, to_uint8
from irisjax.ops.crops import clipped, masked_crop, uncropped, with_gradient_of
from irisjax.ops.filters import blur_reach, gaussian_blur
from irisjax.segmentation.crops import CROP_SIDE, mask_box

FEATHER_SIGMA_PIXELS = 2.5  # in a crop of the papers' size
LEAST_SIDE = 256  # pixels. A larger canvas is twice, four times ... as large, so a few compiled sizes serve all irises


def feathered(coverage: Float[Array, "H W"]) -> Float[Array, "H W"]:
    """Return how far each pixel of a crop may change, from 0 at the iris's edge to 1 within. So no seam can arise.

    `coverage` is the share of each pixel that is iris.
    """
    sigma = FEATHER_SIGMA_PIXELS * max(coverage.shape) / CROP_SIDE
    margin = blur_reach(sigma) + 1
    nearby_iris = gaussian_blur(jnp.pad(coverage, margin), sigma)[margin:-margin, margin:-margin]
    return coverage * jnp.maximum(2 * nearby_iris - 1, 0)


def _in_eight_bits(image: Array) -> Array:
    """Round to 256 grey levels, and pass the gradient on as if nothing had been rounded."""
    return with_gradient_of(image, value=jnp.round(image * 255) / 255)


class Canvas(NamedTuple):
    """A part of a picture that holds a whole iris."""

    image: Float[ArrayLike, "H W"]  # in [0, 1]
    iris: Bool[ArrayLike, "H W"]  # the pixels that may change
    brightest: Float[ArrayLike, ""]  # a brighter pixel would be a glint

    def reach(self, side: int) -> Float[Array, "S S"]:
        """Return `feathered` for the iris's crop."""
        return feathered(masked_crop(jnp.ones_like(self.image), self.iris, side))

    def changed(self, change: Float[Array, "S S"]) -> Float[Array, "H W"]:
        """Return the 8-bit picture with a change to its crop added. Detail that is too fine for the crop stays."""
        image = clipped(uncropped(change, self.iris) + self.image, self.brightest)
        return jnp.where(self.iris, _in_eight_bits(image), self.image)

    def replaced(self, crop: Float[Array, "S S"]) -> Float[Array, "H W"]:
        """Return the 8-bit picture with a resized crop in place of its iris, which is how the paper pastes."""
        return jnp.where(self.iris, _in_eight_bits(uncropped(crop, self.iris)), self.image)

    def crop_of(self, image: Float[Array, "H W"], content: Float[Array, "S S"]) -> Float[Array, "S S"]:
        """Return the crop of a changed picture. `content` is the original's, which stays exact if nothing changed."""
        return content + masked_crop(image - self.image, self.iris, len(content))


def whole_canvas(eye: Eye) -> Canvas:
    """Return all of an eye's picture as a canvas."""
    return Canvas(image=eye.image / np.float32(255), iris=eye.iris, brightest=np.float32(eye.glint_level / 255))


def square_canvas(eye: Eye) -> Canvas:
    """Return the smallest canvas of a standard size that holds an eye's iris, in its top left corner."""
    iris = eye.iris
    box = mask_box(iris)
    height, width = iris[box].shape
    side = max(LEAST_SIDE, 1 << (max(height, width) - 1).bit_length())
    padding = (0, side - height), (0, side - width)
    image = np.pad(eye.image[box] / np.float32(255), padding)
    return Canvas(image=image, iris=np.pad(iris[box], padding), brightest=np.float32(eye.glint_level / 255))


def finished_picture(eye: Eye, canvas: Canvas, image: ArrayLike) -> np.ndarray:
    """Return the eye's 8-bit picture, with its iris taken from a changed image of its canvas."""
    picture = eye.image.copy()
    picture[eye.iris] = to_uint8(np.asarray(image)[np.asarray(canvas.iris)])
    return picture
