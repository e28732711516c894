"""Eyes' geometry as the rows of `geometry.csv`."""

from collections.abc import Sequence
from typing import Any

from irisjax.anonymizer.table import ELLIPSE_COLUMNS, FIGURE_COLUMNS
from irisjax.eye import Eye

PICTURE_COLUMNS = ("file", "frame", "time", "eye", "status", "confidence")
GEOMETRY_COLUMNS = (*PICTURE_COLUMNS, *FIGURE_COLUMNS)


def geometry_rows(eyes: Sequence[Eye]) -> list[dict[str, Any]]:
    """Return a row for each eye of one picture, in that picture's pixels. What was not measured is left out."""
    rows = []
    for number, eye in enumerate(eyes):
        row: dict[str, Any] = {"eye": number, "status": eye.status, "confidence": round(eye.confidence, 3)}
        if outline := eye.outline_in_picture:
            pupil, limbus, lids, glints = outline
            values = (*pupil, *limbus)
            row |= {column: round(float(value), 3) for column, value in zip(ELLIPSE_COLUMNS, values, strict=True)}
            row["lid_opening"] = round(lids.opening, 2)
            row["glints"] = "|".join(f"{x:.2f} {y:.2f} {radius:.2f}" for x, y, radius in glints.tolist())
        rows.append(row)
    return rows
