"""The rows of `frames.csv`. They are all that the anonymiser keeps of a recording, and all that it draws from."""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from itertools import pairwise
from typing import Literal, NamedTuple, get_args

import numpy as np

from irisjax.errors import InputError
from irisjax.eye import Axes, Lids, Outline
from irisjax.gaze.table import GAZE_COLUMNS, Gaze, Number, gaze_cells, not_allowed, read_gaze, read_numbers
from irisjax.ops.ellipse import Ellipse
from irisjax.synth.standard import Side

Scope = Literal["person", "eye"]

DRAWING = 1  # the version of the drawing; it is raised whenever the same rows give other pixels
SEED_LIMIT = 2**48  # a spreadsheet keeps every digit of a smaller number
LARGEST_SIDE = 2**15  # pixels
SAME_PIXELS = 0.02  # processors that round in other ways place a point within this

PLACE = Number(-LARGEST_SIDE, 2 * LARGEST_SIDE, 3)
RADIUS = Number(0.5, LARGEST_SIDE, 3)
RADIANS = Number(-7, 7, 4)
COEFFICIENT = Number(-1000, 1000, 5)
TONE = Number(0, 2, 3)
ELLIPSE = (PLACE, PLACE, RADIUS, RADIUS, RADIANS)
AXES = (PLACE, PLACE, RADIANS, RADIUS)
LIDS = (*AXES, *[COEFFICIENT] * 8)
GLINT = (PLACE._replace(decimals=2), PLACE._replace(decimals=2), RADIUS._replace(decimals=2))
LID_OPENING = Number(0, LARGEST_SIDE, 2)


class Stage(NamedTuple):
    """Whose eye is drawn, and where in a picture of which size. Lengths are in pixels."""

    scope: Scope
    seed: int  # of the synthetic person
    side: Side
    upside_down: int  # 1 if the standard camera is, and otherwise 0
    width: int
    height: int
    window_x: int
    window_y: int
    window_width: int
    window_height: int

    @property
    def window_shape(self) -> tuple[int, int]:
        """The window's height and width."""
        return self.window_height, self.window_width

    @property
    def box(self) -> tuple[slice, slice]:
        """The window's rows and columns in the picture."""
        left, top = self.window_x, self.window_y
        return slice(top, top + self.window_height), slice(left, left + self.window_width)


class Figure(NamedTuple):
    """The drawn eye, in the picture's pixels. Under the scope `person` it follows from the rest of the row."""

    pupil: Ellipse
    limbus: Ellipse
    lid_opening: float
    glints: tuple[tuple[float, ...], ...]  # the x, y and radius of each


class Tracing(NamedTuple):
    """What else the scope `eye` draws from, in the picture's pixels."""

    lids: tuple[float, ...]  # the four numbers of their `Axes`, and the coefficients of the upper and the lower one
    face: Axes  # lays out the skin
    exposure: float  # from 0 to 1
    glint_tone: float

    @property
    def lid_curves(self) -> Lids:
        """The lids as an outline holds them."""
        return Lids(Axes(*self.lids[:4]), np.array(self.lids[4:8]), np.array(self.lids[8:]))


class Row(NamedTuple):
    """One eye in one frame."""

    gaze: Gaze
    stage: Stage
    figure: Figure | None = None
    tracing: Tracing | None = None


ELLIPSE_COLUMNS = tuple(f"{part}_{value}" for part in ("pupil", "limbus") for value in ("x", "y", "a", "b", "angle"))
FIGURE_COLUMNS = (*ELLIPSE_COLUMNS, "lid_opening", "glints")
COLUMNS = (*GAZE_COLUMNS, *FIGURE_COLUMNS, *Stage._fields, *Tracing._fields)
EMPTY_CELLS = dict.fromkeys(COLUMNS, "")


def check_scope(scope: str) -> None:
    """Raise `InputError` unless `scope` names a scope."""
    if scope == "iris":
        raise InputError(
            "the scope iris keeps real skin, so it does not anonymise; it is now the obfuscation method "
            "synthetic-iris, as in `irisjax obfuscate --method synthetic-iris`"
        )
    if scope not in get_args(Scope):
        raise InputError(f"the scope must be one of {', '.join(get_args(Scope))}, not {scope!r}")


def is_black(row: Row) -> bool:
    """Return whether the eye's window is left black, since any eye in it would be made up."""
    if row.stage.scope == "eye":
        return row.tracing is None
    return row.gaze.status != "open" and row.gaze.openness is None


def even_windows(shape: tuple[int, ...], count: int, stacked: bool) -> list[tuple[int, int, int, int]]:
    """Return the x, y, width and height of `count` even shares of a picture, side by side or stacked."""
    height, width = shape
    edges = [number * (height if stacked else width) // count for number in range(count + 1)]
    spans = [(start, stop - start) for start, stop in pairwise(edges)]
    return [(0, start, width, size) if stacked else (start, 0, size, height) for start, size in spans]


def _rounded(kinds: Sequence[Number], values: Sequence[float]) -> tuple[float, ...]:
    return tuple(map(Number.rounded, kinds, values))


def rounded_figure(
    pupil: Sequence[float], limbus: Sequence[float], lid_opening: float, glints: Sequence[Sequence[float]]
) -> Figure:
    """Return the figure with these numbers as the table holds them."""
    return Figure(
        pupil=Ellipse(*_rounded(ELLIPSE, pupil)),
        limbus=Ellipse(*_rounded(ELLIPSE, limbus)),
        lid_opening=LID_OPENING.rounded(lid_opening),
        glints=tuple(_rounded(GLINT, glint) for glint in glints),
    )


def with_pupil_and_glints(figure: Figure, pupil: Ellipse, glints: Sequence[Sequence[float]]) -> Figure:
    """Return the figure with another pupil and other glints, as the table holds them."""
    spots = tuple(_rounded(GLINT, glint) for glint in glints)
    return Figure(Ellipse(*_rounded(ELLIPSE, pupil)), figure.limbus, figure.lid_opening, spots)


def figure_of(outline: Outline) -> Figure:
    """Return the figure of an outline that is in the picture's pixels."""
    return rounded_figure(outline.pupil, outline.limbus, outline.lids.opening, outline.glints.tolist())


def rounded_tracing(lids: Sequence[float], face: Sequence[float], exposure: float, glint_tone: float) -> Tracing:
    """Return the tracing with these numbers as the table holds them."""
    return Tracing(_rounded(LIDS, lids), Axes(*_rounded(AXES, face)), TONE.rounded(exposure), TONE.rounded(glint_tone))


def _text(values: Sequence[float]) -> str:
    return " ".join(map(str, values))


@lru_cache(16)
def _stage_cells(stage: Stage) -> dict[str, str]:
    return EMPTY_CELLS | dict(zip(Stage._fields, map(str, stage), strict=True))


def row_cells(row: Row) -> dict[str, str]:
    """Return the text of each of `COLUMNS`."""
    cells = _stage_cells(row.stage) | gaze_cells(row.gaze)
    if row.figure is not None:
        pupil, limbus, lid_opening, glints = row.figure
        cells.update(zip(ELLIPSE_COLUMNS, map(str, (*pupil, *limbus)), strict=True))
        cells.update(lid_opening=str(lid_opening), glints="|".join(map(_text, glints)))
    if row.tracing is not None:
        lids, face, exposure, glint_tone = row.tracing
        cells.update(lids=_text(lids), face=_text(face), exposure=str(exposure), glint_tone=str(glint_tone))
    return cells


@lru_cache(16)
def _read_stage(*texts: str) -> Stage:
    cells = dict(zip(Stage._fields, texts, strict=True))

    def whole(column: str, least: int, most: int) -> int:
        (value,) = read_numbers(cells[column], column, 1)
        return min(max(int(value), least), most)

    scope: Scope = "eye" if cells["scope"] == "eye" else "person"
    width, height = whole("width", 1, LARGEST_SIDE), whole("height", 1, LARGEST_SIDE)
    x, y = whole("window_x", 0, width - 1), whole("window_y", 0, height - 1)
    return Stage(
        scope,
        whole("seed", 0, SEED_LIMIT - 1),
        "right" if cells["side"] == "right" else "left",
        whole("upside_down", 0, int(scope == "person")),
        *(width, height, x, y),
        whole("window_width", 1, width - x),
        whole("window_height", 1, height - y),
    )


def _read_row(cells: Mapping[str, str], eye: int) -> Row:
    """Read the nearest row that makes sense, and accept it only if it is written as the very same text."""

    def number(column: str) -> float:
        return read_numbers(cells[column], column, 1)[0]

    row = Row(read_gaze(cells, eye), _read_stage(*(cells[column] for column in Stage._fields)))
    is_traced = row.stage.scope == "eye"
    if row.gaze.status == "open" if is_traced else row.gaze.yaw is not None:
        ellipses = [number(column) for column in ELLIPSE_COLUMNS]
        glints = [read_numbers(text, "glints", len(GLINT)) for text in cells["glints"].split("|") if text]
        row = row._replace(figure=rounded_figure(ellipses[:5], ellipses[5:], number("lid_opening"), glints))
    if is_traced and (cells["lids"] or row.figure):
        lids, face = read_numbers(cells["lids"], "lids", len(LIDS)), read_numbers(cells["face"], "face", len(AXES))
        row = row._replace(tracing=rounded_tracing(lids, face, number("exposure"), number("glint_tone")))
    for column, text in row_cells(row).items():
        if cells[column] != text:
            raise not_allowed(column, cells[column])
    return row


def read_frame(cells: Sequence[Mapping[str, str]]) -> list[Row]:
    """Return the rows of one frame or picture, given the text of each of their `COLUMNS`.

    Raises:
        InputError: If the anonymiser could not have written them. It names the column.
    """
    rows = [_read_row(each, eye) for eye, each in enumerate(cells)]
    stages = [row.stage for row in rows]
    if len({(stage.scope, stage.seed, stage.height, stage.width) for stage in stages}) != 1:
        raise InputError("the eyes of one picture must have the same scope, seed, width and height")
    shape = (stages[0].height, stages[0].width)
    windows = [(stage.window_x, stage.window_y, stage.window_width, stage.window_height) for stage in stages]
    if stages[0].scope == "person" and windows != even_windows(shape, len(rows), stacked=stages[-1].window_y > 0):
        raise InputError("under the scope person, the windows must be even shares of the picture")
    return rows


def same_figure(given: Row, drawn: Row) -> bool:
    """Return whether two rows describe the same drawn eye, as far as processors agree on it."""
    if given.figure == drawn.figure:
        return True
    if given.figure is None or drawn.figure is None or len(given.figure.glints) != len(drawn.figure.glints):
        return False
    first, second = (
        np.r_[pupil.points(4).ravel(), limbus.points(4).ravel(), lid_opening, np.ravel(glints)]
        for pupil, limbus, lid_opening, glints in (given.figure, drawn.figure)
    )
    return bool(np.abs(first - second).max() <= SAME_PIXELS)
