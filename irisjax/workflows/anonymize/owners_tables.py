"""The two tables that an owner writes: public names for the study's labels, and facts about its participants."""

import csv
import io
import logging
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from irisjax.data.files import Cells, write_csv
from irisjax.data.names import LABELS_FILE
from irisjax.data.shared_folder import PUBLIC_NAME
from irisjax.errors import InputError

log = logging.getLogger(__name__)

LABEL_COLUMNS = ("number", "label", "public_name")
SEPARATORS = ",;\t"  # a spreadsheet chooses one by its language
NUMBER_COLUMN = "participant"


def _read_table(path: Path, errors: str = "strict") -> tuple[list[str], list[dict[str, str]]]:
    """Return the columns and rows of a table as a spreadsheet saves it, without spaces round the cells."""
    try:
        text = path.read_bytes().decode("utf-8-sig", errors)
        header, _, _ = text.partition("\n")
        lines = csv.reader(io.StringIO(text, newline=""), delimiter=max(SEPARATORS, key=header.count))
        columns, *rows = [[cell.strip() for cell in line] for line in lines if any(line)]
    except (ValueError, csv.Error) as error:
        raise InputError(f"{path}: not a table; save it as CSV in UTF-8") from error
    return columns, [dict(zip(columns, row, strict=False)) for row in rows]


def public_names(private: Path, numbers: Mapping[str, int]) -> dict[str, str]:
    """Return the names that the owner has written into the table of labels, and write it anew for these labels.

    Rows are known by their numbers, since a spreadsheet may change a label such as `01`.
    """
    path = private / LABELS_FILE
    columns, rows = _read_table(path, errors="replace") if path.is_file() else (list(LABEL_COLUMNS), [])
    if not {"number", "public_name"} <= set(columns):
        raise InputError(f"{path}: must keep its columns number and public_name, and be saved as CSV in UTF-8")
    written = {row["number"]: row["public_name"] for row in rows if row.get("public_name")}
    names = {label: written[str(number)] for label, number in numbers.items() if str(number) in written}
    letters: dict[str, str] = {}
    for name in names.values():
        if not PUBLIC_NAME.fullmatch(name):
            raise InputError(f"{path}: '{name}' must begin with a letter, and hold up to 40 of A to Z, 0 to 9, - and _")
        if (key := re.sub("[_-]", "", name.casefold())) in letters:
            raise InputError(f"{path}: '{letters[key]}' and '{name}' are too alike; two labels need two names")
        letters[key] = name
    cells = [dict(zip(LABEL_COLUMNS, (n, label, names.get(label)), strict=True)) for label, n in numbers.items()]
    write_csv(path, LABEL_COLUMNS, cells)
    return names


class Facts(NamedTuple):
    """The chosen columns of the owner's table of participants."""

    path: Path
    columns: Sequence[str]
    rows: Mapping[str, Mapping[str, str]]  # by the first column, which holds the participants' names


def read_facts(path: Path, chosen: Sequence[str]) -> Facts:
    """Read a table with a row for each participant, whose first column holds the names of their folders."""
    (names, *columns), rows = _read_table(path)
    if not chosen or not set(chosen) <= set(columns) - {NUMBER_COLUMN}:
        raise InputError(f"{path}: choose among its columns {', '.join(columns)} with `columns`")
    by_name: dict[str, Mapping[str, str]] = {}
    for row in rows:
        if by_name.setdefault(row[names], row) is not row:
            raise InputError(f"{path}: has two rows for {row[names]}")
    for column in chosen:
        if len(rows) > 1 and all(row.get(column) == name for name, row in by_name.items()):
            raise InputError(f"{path}: its column {column} holds the participants' names")
    return Facts(path, chosen, by_name)


def write_facts(facts: Facts, shared_names: Mapping[str, str], path: Path) -> None:
    """Write the chosen columns under the participants' names in the shared folder, in the order of those."""
    if missing := sorted(shared_names.keys() - facts.rows.keys()):
        log.warning("%s: has no row for %s, whose cells stay empty", facts.path, ", ".join(missing))
    rows: list[Cells] = [
        {**facts.rows.get(name, {}), NUMBER_COLUMN: shared_names[name]}
        for name in sorted(shared_names, key=shared_names.__getitem__)
    ]
    write_csv(path, (NUMBER_COLUMN, *facts.columns), rows)
