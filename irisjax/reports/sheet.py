"""The style paper's Table 1: content, style and result side by side."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from irisjax.eye import Eye
from irisjax.reports.figures import picture_grid
from irisjax.segmentation.crops import iris_crop
from irisjax.transfer.pipeline import style_crop

DIFFERENCE_GAIN = 4
COLUMNS = ("eye", "content", "style", "result", f"difference x{DIFFERENCE_GAIN}", "stylised eye")


def draw_sheet(
    path: Path, title: str, eyes: Sequence[Eye], styles: Sequence[Eye], images: Sequence[np.ndarray]
) -> None:
    """Save a picture with one row for each eye, its style, and the image that `stylize` made of them."""
    rows = []
    for eye, style, image in zip(eyes, styles, images, strict=True):
        result = iris_crop(eye.with_image(image), mask=eye.iris)
        content = iris_crop(eye)
        difference = np.clip(0.5 + DIFFERENCE_GAIN * (result - content), 0, 1)  # middle grey where nothing changed
        rows.append([eye.image, content, style_crop(style), result, difference, image])
    picture_grid(path, title, rows, COLUMNS)
