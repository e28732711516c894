"""Showing pictures in a notebook, which asks an object for a PNG through `_repr_png_`."""

import cv2
import numpy as np
from numpy.typing import ArrayLike

MOST_SHOWN = 8  # pictures of a batch


def png_of(pictures: ArrayLike) -> bytes:
    """Return a PNG of the first of `[..., H, W]` grey pictures side by side. They are 8-bit, or floats in [0, 1]."""
    pictures = np.asarray(pictures)
    row = np.hstack(list(pictures.reshape(-1, *pictures.shape[-2:])[:MOST_SHOWN]))
    greys = row if row.dtype == np.uint8 else np.rint(255 * row.astype(np.float32).clip(0, 1)).astype(np.uint8)
    return cv2.imencode(".png", greys)[1].tobytes()
