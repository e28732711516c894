"""The papers' iris crop of an `Eye`, on the host, where a new size of picture costs no compilation."""

from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np
from PIL import Image

from irisjax.errors import InputError
from irisjax.eye import Eye
from irisjax.ops.checks import CROP_SIDE, check_dtype, check_grey, check_side


def check_eyes(name: str, eyes: Sequence[Eye]) -> None:
    """Raise `InputError` unless `eyes` is a list of `Eye`s, each with an 8-bit grey picture and labels of its size."""
    if not isinstance(eyes, Sequence | np.ndarray) or not all(isinstance(eye, Eye) for eye in eyes):
        raise InputError(f"{name} must be a list of Eye records, as a segmenter or from_mask gives them")
    for eye in eyes:
        _check_eye(eye)


def _check_eye(eye: Eye) -> None:
    if not isinstance(eye, Eye):
        raise InputError(f"eye must be an Eye, as a segmenter or from_mask gives it, not a {type(eye).__name__}")
    check_grey("an eye's image", eye.image)
    if eye.labels.shape != eye.image.shape:
        raise InputError(f"an eye's image is {list(eye.image.shape)}, but its labels are {list(eye.labels.shape)}")


def with_glint(eye: Eye, glint: float | None) -> Eye:
    """Return the eye with all that is brighter than `glint`, from 0 to 1, counted as glints. None changes nothing."""
    return eye if glint is None else replace(eye, glint_level=int(255 * glint))


def resized(image: np.ndarray, height: int, width: int) -> np.ndarray:
    """Return an `[H, W]` image at another size as float32, by antialiased bilinear filtering as torchvision's."""
    picture = Image.fromarray(image.astype(np.float32))
    return np.array(picture.resize((width, height), Image.Resampling.BILINEAR))


def mask_box(mask: np.ndarray) -> tuple[slice, slice]:
    """Return the rows and columns that hold a boolean mask. An empty mask gets one pixel."""
    x, y, width, height = cv2.boundingRect(mask.view(np.uint8))
    return slice(y, y + max(height, 1)), slice(x, x + max(width, 1))


def iris_crop(eye: Eye, side: int = CROP_SIDE, mask: np.ndarray | None = None) -> np.ndarray:
    """Return the iris without its glints on black, cut to its box and resized.

    Args:
        eye: The eye. One that shows no iris gives a black crop.
        side: The crop's height and width in pixels.
        mask: The `[H, W]` pixels to keep, in place of `eye.iris`.

    Returns:
        `[side, side]` floats in [0, 1].
    """
    _check_eye(eye)
    check_side(side)
    if mask is None:
        mask = eye.iris
    check_dtype("mask", mask, "{} {}".format(*eye.image.shape), np.bool_)
    box = mask_box(np.asarray(mask))
    return resized(eye.image[box] * mask[box] / np.float32(255), side, side)
