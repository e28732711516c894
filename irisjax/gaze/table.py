"""One eye's movement in one frame, exactly as the tables of `irisjax gaze` and `irisjax anonymize` hold it."""

import math
from collections.abc import Mapping
from typing import Literal, NamedTuple, cast, get_args

from irisjax.errors import InputError
from irisjax.eye import EyeStatus

RowStatus = EyeStatus | Literal["unreadable"]  # the last is for a frame that could not be decoded
STATUSES = (*get_args(EyeStatus), "unreadable")
GOOD, DOUBTFUL, LOST = 1.0, 0.5, 0.0  # the levels of confidence; finer ones would describe the eye's looks


class Number(NamedTuple):
    """The values that a cell can hold."""

    least: float
    most: float
    decimals: int

    def rounded(self, value: float) -> float:
        """Return the nearest of them."""
        least, most, decimals = self
        within = least if value < least else most if value > most else value
        return round(within * 10**decimals) / 10**decimals  # several times faster than `round(within, decimals)`


DEGREES = Number(-90, 90, 3)
MILLIMETRES = Number(-20, 20, 3)
COMPONENT = Number(-1, 1, 5)
MOVEMENTS = {
    "yaw": DEGREES,
    "pitch": DEGREES,
    "slip_x": MILLIMETRES,
    "slip_y": MILLIMETRES,
    "pupil_size": Number(0.1, 10, 4),
    "openness": Number(0, 2, 2),
}
DIRECTION_COLUMNS = ("eye", "status", "confidence", "blink", "x", "y", "z", "yaw", "pitch")
GAZE_COLUMNS = (*DIRECTION_COLUMNS, "slip_x", "slip_y", "pupil_size", "openness")


class Gaze(NamedTuple):
    """A row of the table. What was not measured is None, and there is a direction unless the confidence is `LOST`."""

    eye: int  # its number in the picture
    status: RowStatus
    confidence: float = LOST
    yaw: float | None = None  # degrees towards the picture's right
    pitch: float | None = None  # and towards its bottom
    slip_x: float | None = None  # millimetres
    slip_y: float | None = None
    pupil_size: float | None = None  # over its median
    openness: float | None = None  # 1 at rest, and 0 for a shut eye


def rounded_gaze(gaze: Gaze) -> Gaze:
    """Return the row with its values as the table holds them."""
    eye, status, confidence, *values = gaze
    numbers = zip(MOVEMENTS.values(), values, strict=True)
    return Gaze(eye, status, confidence, *(None if value is None else kind.rounded(value) for kind, value in numbers))


def gaze_cells(gaze: Gaze) -> dict[str, str]:
    """Return the text of each of `GAZE_COLUMNS`."""
    eye, status, confidence, *values = gaze
    cells = {"eye": str(eye), "status": status, "confidence": str(confidence), "blink": str(int(status == "closed"))}
    if gaze.yaw is None or gaze.pitch is None:
        cells["x"] = cells["y"] = cells["z"] = ""
    else:
        yaw, pitch = math.radians(gaze.yaw), math.radians(gaze.pitch)
        cells["x"] = str(COMPONENT.rounded(math.sin(yaw) * math.cos(pitch)))
        cells["y"] = str(COMPONENT.rounded(math.sin(pitch)))
        cells["z"] = str(COMPONENT.rounded(math.cos(yaw) * math.cos(pitch)))
    for column, value in zip(MOVEMENTS, values, strict=True):
        cells[column] = "" if value is None else str(value)
    return cells


def read_numbers(text: str, column: str, count: int | None = None) -> list[float]:
    """Return the finite numbers, parted by spaces, in a cell of this column. There must be `count`, if it is given."""
    try:
        values = [float(word) for word in text.split()]
    except ValueError:
        values = [math.nan]
    if not all(map(math.isfinite, values)) or count not in (None, len(values)):
        raise not_allowed(column, text)
    return values


def not_allowed(column: str, text: str) -> InputError:
    """Return the error for a cell that irisjax would not have written."""
    return InputError(f"the column {column} cannot hold {text[:40]!r} in this row")


def read_gaze(cells: Mapping[str, str], eye: int) -> Gaze:
    """Return the row of the eye with this number that is nearest to these cells, and that makes sense.

    Its `gaze_cells` are the given ones only if irisjax could have written those.
    """
    if cells["status"] not in STATUSES:
        raise not_allowed("status", cells["status"])
    status = cast(RowStatus, cells["status"])
    values = {column: read_numbers(cells[column], column, 1)[0] for column in MOVEMENTS if cells[column]}
    if status == "open" and "yaw" in values and "pitch" in values:
        confidence = DOUBTFUL if cells["confidence"] == str(DOUBTFUL) else GOOD
        return rounded_gaze(Gaze(eye, status, confidence, **values))
    return rounded_gaze(Gaze(eye, status, openness=0.0 if status == "closed" else values.get("openness")))
