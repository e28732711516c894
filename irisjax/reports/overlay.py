"""Labels and geometry, drawn over a picture."""

from collections.abc import Sequence

import cv2
import numpy as np

from irisjax.eye import Eye, Outline
from irisjax.ops.ellipse import Ellipse

PICTURE_BRIGHTNESS = 0.8  # leaves room for the tints
TINTS = np.array([[0, 0, 0], [0, 50, 0], [0, 10, 51], [51, 0, 0]], np.uint8)  # RGB, for each class
LINE_COLOUR = (255, 220, 0)
SUBPIXEL_BITS = 4
GLINT_MARGIN_PIXELS = 2


def label_map(shape: tuple[int, ...], eyes: Sequence[Eye]) -> np.ndarray:
    """Return the labels of a whole picture of that shape, from the eyes that it shows."""
    labels = np.zeros(shape, np.uint8)
    for eye in eyes:
        labels[eye.box] = np.maximum(labels[eye.box], eye.labels)
    return labels


def _curves(outline: Outline) -> list[np.ndarray]:
    upper, lower = outline.lids.points()
    glints = [Ellipse.circle(x, y, radius + GLINT_MARGIN_PIXELS).points() for x, y, radius in outline.glints]
    return [outline.pupil.points(64), outline.limbus.points(64), np.vstack([upper, lower[::-1]]), *glints]


def overlay(image: np.ndarray, eyes: Sequence[Eye]) -> np.ndarray:
    """Return a grey picture as RGB, with its eyes' classes tinted and their outlines drawn."""
    picture = (image * PICTURE_BRIGHTNESS).astype(np.uint8)[..., None] + TINTS[label_map(image.shape, eyes)]
    for eye in eyes:
        if outline := eye.outline_in_picture:
            lines = [np.rint(curve * 2**SUBPIXEL_BITS).astype(np.int32) for curve in _curves(outline)]
            cv2.polylines(picture, lines, isClosed=True, color=LINE_COLOUR, lineType=cv2.LINE_AA, shift=SUBPIXEL_BITS)
    return picture
