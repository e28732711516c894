"""Reading a shared `frames.csv` strictly, one file and one frame at a time."""

import csv
import re
from collections.abc import Iterable, Iterator
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

from irisjax.anonymizer.table import COLUMNS, Row, read_frame
from irisjax.audit.folder import portable_name
from irisjax.audit.problems import Flaw, Refusal
from irisjax.data.files import unguarded
from irisjax.errors import InputError

HEADER = ["file", "frame", "time", *COLUMNS]
TIME = re.compile(r"(-?\d{1,12}(\.\d{1,13})?(e-\d\d)?)?", re.ASCII)

Line = dict[str, str]


class FrameRows(NamedTuple):
    """What the table says of one frame or picture."""

    seconds: float | None
    rows: list[Row]

    @property
    def shape(self) -> tuple[int, int]:
        """The height and width of its picture."""
        return self.rows[0].stage.height, self.rows[0].stage.width


def is_video(name: str) -> bool:
    """Return whether a file of the table is a video. Any other is a PNG."""
    return name.endswith(".mp4")


def _lines(path: Path) -> Iterator[Line]:
    with path.open(newline="", encoding="utf-8") as file:
        lines = csv.reader(file, strict=True)
        try:
            if next(lines, None) != HEADER:
                raise Refusal(Flaw.EXTRA, "has other columns than the anonymiser writes")
            for cells in lines:
                if len(cells) != len(HEADER):
                    raise Refusal(Flaw.EXTRA, f"has {len(cells)} cells in line {lines.line_num}, and not {len(HEADER)}")
                yield dict(zip(HEADER, cells, strict=True))
        except (csv.Error, UnicodeError) as error:
            raise Refusal(Flaw.EXTRA, f"is not a table in UTF-8 ({error})") from error


def lines_by_file(path: Path) -> Iterator[tuple[str, Iterator[Line]]]:
    """Yield each file's name and its lines. The table is refused where it is no table of the anonymiser's columns."""
    return groupby(_lines(path), lambda cells: portable_name(unguarded(cells["file"])))


def frames_of(name: str, lines: Iterable[Line], scope: str) -> Iterator[FrameRows]:
    """Yield the frames of one file. They are refused unless every cell is what the anonymiser could have written."""
    for number, ((frame, time), cells) in enumerate(groupby(lines, lambda line: (line["frame"], line["time"]))):
        where = f"its rows in frames.csv are not allowed at frame {number}"
        if is_video(name) and (frame != str(number) or not TIME.fullmatch(time)):
            raise Refusal(Flaw.EXTRA, f"{where}: frames count from 0, and each has one time")
        if not is_video(name) and (frame or time):
            raise Refusal(Flaw.EXTRA, f"{where}: a picture has no frames and no time")
        try:
            rows = read_frame(list(cells))
        except InputError as error:
            raise Refusal(Flaw.EXTRA, f"{where}: {error}") from error
        if rows[0].stage.scope != scope:
            raise Refusal(Flaw.EXTRA, f"{where}: run.json names another scope")
        yield FrameRows(float(time) if time else None, rows)
