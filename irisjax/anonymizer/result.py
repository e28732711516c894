"""What the anonymiser returns for a picture."""

from typing import NamedTuple

import numpy as np

from irisjax.anonymizer.table import Row
from irisjax.eye import SKIN, Eye, Outline, pixel_grid
from irisjax.ops.display import png_of


class Anonymized(NamedTuple):
    """One redrawn picture. It is safe to pass on, since all of it follows from the rows."""

    image: np.ndarray
    rows: list[Row]  # as `frames.csv` holds them
    outlines: list[Outline | None]  # of each drawn eye that has a figure, in its window's pixels

    @property
    def eyes(self) -> list[Eye]:
        """The drawn eyes, with their labels."""
        eyes = []
        for (gaze, stage, _, _), outline in zip(self.rows, self.outlines, strict=True):
            image = self.image[stage.box]
            labels = np.full_like(image, SKIN) if outline is None else outline.labels(*pixel_grid(image.shape))
            status = "no eye" if gaze.status == "unreadable" else gaze.status
            eyes.append(Eye(image, labels, outline, gaze.confidence, status, origin=(stage.window_x, stage.window_y)))
        return eyes

    def _repr_png_(self) -> bytes:
        return png_of(self.image)
