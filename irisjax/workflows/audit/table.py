"""Reading the shared `frames.csv`: checking that it holds only geometry, and measuring what it says of each eye."""

import csv
import re
from collections import defaultdict
from collections.abc import Container, Iterator, Sequence
from itertools import groupby
from pathlib import Path, PurePosixPath
from typing import NamedTuple, get_args

import numpy as np

from irisjax.errors import InputError
from irisjax.eye import EyeStatus
from irisjax.reports.geometry import ELLIPSE_COLUMNS, GEOMETRY_COLUMNS

NUMBER = r"-?\d{1,20}(\.\d{1,20})?(e[+-]?\d{1,3})?"
GLINT = rf"{NUMBER} {NUMBER} {NUMBER}"
CELL_PATTERNS = {
    "file": re.compile(r".+", re.DOTALL),
    "status": re.compile("|".join((*get_args(EyeStatus), "unreadable"))),
    "glints": re.compile(rf"('?{GLINT}(\|{GLINT})*)?"),
}
NUMBER_OR_EMPTY = re.compile(rf"({NUMBER})?")
MAX_ROWS = 12_000  # of each eye in a file that are measured, which is a minute at 200 Hz
EYEBALL_RADII = 1.76  # from the eyeball's centre to the pupil, in radii of the iris
MEASURED_COLUMNS = ("time", "confidence", *ELLIPSE_COLUMNS, "lid_opening")
Row = dict[str, str]


class EyeRows(NamedTuple):
    """What the table says of one eye of one file."""

    file: str  # as `table_name` gives it
    side: str
    geometry: np.ndarray  # the medians of its measures
    seconds: np.ndarray  # [T]
    gaze: np.ndarray  # [T, 2] rough angles in degrees, from the pupil's place


def table_name(relative: str) -> str:
    """Return a file's path in the form in which the table's rows are matched to it, whatever its suffixes."""
    path = PurePosixPath(relative.encode(errors="replace").decode().removeprefix("'"))
    return (path.parent / path.stem).as_posix()


def _rows(path: Path, known_names: Container[str]) -> Iterator[Row]:
    with path.open(newline="", encoding="utf-8") as file:
        lines = csv.reader(file)
        header = next(lines, [])
        if not set(header) >= set(GEOMETRY_COLUMNS):
            raise InputError("its columns are not those of the anonymiser's table")
        patterns = [CELL_PATTERNS.get(column, NUMBER_OR_EMPTY) for column in header]
        last_name = None
        for cells in lines:
            if len(cells) != len(header) or not all(map(re.Pattern.fullmatch, patterns, cells)):
                raise InputError(f"line {lines.line_num} holds more than an eye's geometry")
            row = dict(zip(header, cells, strict=True))
            if row["file"] != last_name and table_name(row["file"]) not in known_names:
                raise InputError(f"line {lines.line_num} names a file that is not among the outputs")
            last_name = row["file"]
            yield row


def _nearest_glints(rows: Sequence[Row], pupils: np.ndarray) -> np.ndarray:
    """Return `[T, 3]`: the offset from the pupil, and the radius, of the glint that is nearest to it."""
    nearest = np.full((len(rows), 3), np.nan)
    for number, row in enumerate(rows):
        if row["glints"]:
            glints = np.array([glint.split() for glint in row["glints"].removeprefix("'").split("|")], float)
            glints[:, :2] -= pupils[number]
            nearest[number] = glints[np.linalg.norm(glints[:, :2], axis=1).argmin()]
    return nearest


def _measured(file: str, side: str, rows: Sequence[Row]) -> EyeRows | None:
    values = {name: np.array([row[name] or "nan" for row in rows], float) for name in MEASURED_COLUMNS}
    is_open = np.isfinite([values[name] for name in ELLIPSE_COLUMNS]).all(0)
    is_open &= (values["limbus_a"] > 0) & (values["pupil_a"] > 0)
    if not is_open.any():
        return None
    radius = np.where(is_open, values["limbus_a"], np.nan)
    pupils = np.stack([values["pupil_x"], values["pupil_y"]], axis=1)
    measures = [values[name] for name in ("confidence", "limbus_x", "limbus_y", "limbus_a", "lid_opening")]
    measures += [(values[f"pupil_{axis}"] - values[f"limbus_{axis}"]) / radius for axis in "xy"]
    measures += [values["pupil_a"] / radius, values["lid_opening"] / radius]
    for part in ("pupil", "limbus"):
        flattening = 1 - values[f"{part}_b"] / np.where(is_open, values[f"{part}_a"], np.nan)
        measures += [flattening * np.cos(2 * values[f"{part}_angle"]), flattening * np.sin(2 * values[f"{part}_angle"])]
    measures += list(_nearest_glints(rows, pupils).T / radius)
    medians = np.ma.median(np.ma.masked_invalid(measures)[:, is_open], axis=1).filled(np.nan)
    gaze = np.degrees(pupils / (EYEBALL_RADII * np.median(radius[is_open])))
    return EyeRows(file, side, medians, values["time"], gaze)


def read_table(path: Path, known_names: Container[str], wanted_names: Container[str]) -> Iterator[EyeRows]:
    """Check every row, and yield the measures of each eye of the wanted files. Names are as `table_name` gives them.

    Raises:
        InputError: With the cause alone, if the table holds anything but the geometry of known files.
    """
    try:
        for name, rows in groupby(_rows(path, known_names), key=lambda row: row["file"]):
            if table_name(name) not in wanted_names:
                continue
            by_side: dict[str, list[Row]] = defaultdict(list)
            for row in rows:
                if len(by_side[row["eye"]]) < MAX_ROWS:
                    by_side[row["eye"]].append(row)
            for side, own_rows in by_side.items():
                if measured := _measured(table_name(name), side, own_rows):
                    yield measured
    except (OSError, UnicodeError, csv.Error) as error:
        raise InputError("it cannot be read as a table") from error
