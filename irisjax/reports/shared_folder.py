"""The files by which a shared folder explains itself. They follow from its table and settings, so they can be checked.

`verify` compares them byte for byte, so a change of their wording needs a new version of the drawing.
"""

import csv
import io
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import jinja2

from irisjax.data.files import guarded, unguarded
from irisjax.data.shared_folder import Settings
from irisjax.data.trackers import eye_camera

README, COLUMNS_FILE, FILES_FILE = "README.txt", "columns.csv", "files.csv"
SHARE_DECIMALS = 4


class EyeOfFile(NamedTuple):
    """A row of `files.csv`."""

    file: str
    eye: int
    side: str  # of the real eye, or empty if it is not known
    frames: int
    share_good: float  # with a confidence of 1
    share_doubtful: float
    share_closed: float
    share_lost: float  # neither with a direction nor shut


def _eyes_of_files(table: Path) -> Iterator[EyeOfFile]:
    counts: dict[tuple[str, str], Counter[str]] = defaultdict(Counter)
    with table.open(encoding="utf-8", newline="") as lines:
        rows = csv.reader(lines)
        file, eye, blink, confidence = map(next(rows, []).index, ("file", "eye", "blink", "confidence"))
        for row in rows:
            counts[row[file], row[eye]]["closed" if row[blink] == "1" else row[confidence]] += 1
    for (name, number), count in counts.items():
        sides = eye_camera(Path(name)).sides
        is_as_expected = sides and (name, str(len(sides) - 1)) in counts and (name, str(len(sides))) not in counts
        shares = (round(count[kind] / count.total(), SHARE_DECIMALS) for kind in ("1.0", "0.5", "closed", "0.0"))
        side = sides[int(number)] if is_as_expected else ""
        yield EyeOfFile(unguarded(name), int(number), side, count.total(), *shares)


def descriptions(table: Path, settings: Settings, release: str) -> dict[str, bytes]:
    """Return the README, the dictionary of columns and the list of files for a `frames.csv`, by their names."""
    here = Path(__file__).parent
    readme = jinja2.Template((here / "shared_readme.txt").read_text("utf-8"), keep_trailing_newline=True)
    files = io.StringIO()
    csv.writer(files).writerows([EyeOfFile._fields, *(map(guarded, row) for row in _eyes_of_files(table))])
    return {
        README: readme.render(release=release, **settings._asdict()).encode(),
        COLUMNS_FILE: (here / "shared_columns.csv").read_text("utf-8").encode(),
        FILES_FILE: files.getvalue().encode(),
    }
