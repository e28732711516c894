"""Writing files whole or not at all, JSON and CSV, and digests."""

import csv
import hashlib
import itertools
import json
import logging
import os
import re
import shutil
import tokenize
import uuid
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import platformdirs

from irisjax.errors import InputError

log = logging.getLogger(__name__)

DRAFT_PREFIX = ".partial-"
DIGEST_LENGTH = 32
OWNER_ONLY = 0o700
FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
NUMBERS = re.compile(r"-?[\d.]+(e-?\d+)?([ |]-?[\d.]+(e-?\d+)?)*", re.ASCII)  # one, or a list of them: no formula
NPY_DAMAGE = (ValueError, EOFError, SyntaxError, TypeError, tokenize.TokenError)  # what `np.load` may raise
LARGE_NUMBER = 1000  # from here, nine digits would not hold a clock's microseconds

Cells = Mapping[str, object]  # a row of a table, by its columns' names


def cache_folder(name: str) -> Path:
    """Return a folder of the user's cache, which `IRISJAX_CACHE` can move."""
    return Path(os.environ.get("IRISJAX_CACHE") or platformdirs.user_cache_dir("irisjax")) / name


def file_digest(path: Path) -> str:
    """Return a digest of a file's contents."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:DIGEST_LENGTH]


def digest_of(value: object) -> str:
    """Return a digest of anything that `to_json` can write."""
    return hashlib.sha256(json.dumps(value, default=_plain, sort_keys=True).encode()).hexdigest()[:DIGEST_LENGTH]


def check_local(path: Path) -> None:
    """Refuse an address such as `gs://bucket/run`, which `pathlib` would take for the local folder `gs:`."""
    if path.parts and re.fullmatch(r"[A-Za-z][A-Za-z0-9+.-]+:", path.parts[0]):
        address = path.as_posix().replace(":/", "://", 1)
        raise InputError(f"{address}: irisjax writes to local folders only; mount the storage or copy the results")


def remove(path: Path) -> None:
    """Remove a file or a whole folder, if it is there."""
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path, ignore_errors=True)
    else:
        path.unlink(missing_ok=True)


def move(path: Path, target: Path) -> None:
    """Rename a file or a folder. Where folders cannot be renamed, as in a mounted bucket, one is copied."""
    if path.is_dir() and not target.exists():
        shutil.move(path, target)
    else:
        path.replace(target)


def keep_aside(out: Path, patterns: Iterable[str], reason: str) -> None:
    """Move a run's results into a new folder `earlier-N`, which only the owner can read, and say so."""
    folder = next(path for number in itertools.count(1) if not (path := out / f"earlier-{number}").exists())
    folder.mkdir(OWNER_ONLY)
    for pattern in patterns:
        for path in list(out.glob(pattern)):
            move(path, folder / path.name)
    log.warning("%s: %s; the earlier results are kept in %s", out, reason, folder)


def draft_in(folder: Path, suffix: str = "") -> Path:
    """Return a new hidden path for something unfinished. Opening a run's folder removes all such paths."""
    return folder / f"{DRAFT_PREFIX}{uuid.uuid4().hex}{suffix}"


@contextmanager
def atomic_write(path: Path) -> Iterator[Path]:
    """Yield a hidden path to write a file or a folder to. On success it becomes `path`, and otherwise it is removed."""
    check_local(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = draft_in(path.parent, path.suffix)
    try:
        yield draft
        move(draft, path)
    except OSError as error:
        if error.filename is None or DRAFT_PREFIX in str(error.filename):  # the user knows only the final name
            raise OSError(error.errno, error.strerror or str(error), str(path)) from error
        raise
    finally:
        remove(draft)


def write_text(path: Path, text: str) -> None:
    """Write a text file in UTF-8."""
    with atomic_write(path) as draft:
        draft.write_text(text, encoding="utf-8")


def _plain(value: Any) -> Any:
    return value.tolist() if hasattr(value, "tolist") else str(value)


def to_json(value: object, indent: int | None = None) -> str:
    """Return strict JSON. Arrays become lists, and other objects text."""
    return json.dumps(value, indent=indent, default=_plain, allow_nan=False)


def write_json(path: Path, value: object) -> None:
    """Write a JSON file, as `to_json` makes it."""
    write_text(path, to_json(value, indent=2) + "\n")


def read_json(path: Path) -> Any:
    """Return the contents of a JSON file."""
    try:
        return json.loads(path.read_bytes())
    except ValueError as error:
        raise InputError(f"{path}: not valid JSON ({error})") from error


def guarded(value: object) -> object:
    """Return a value as it is written to CSV. Text that a spreadsheet would run gets a leading apostrophe."""
    if isinstance(value, float):
        return f"{value:.9g}" if abs(value) < LARGE_NUMBER else f"{value:.6f}"
    if isinstance(value, str) and value.startswith(FORMULA_STARTS) and not NUMBERS.fullmatch(value):
        return "'" + value
    return value


def unguarded(cell: str) -> str:
    """Return a cell's text without the apostrophe that `guarded` gave it."""
    return cell[1:] if cell.startswith("'") and cell[1:].startswith(FORMULA_STARTS) else cell


@contextmanager
def csv_rows(path: Path, columns: Sequence[str]) -> Iterator[Callable[[Cells], None]]:
    """Yield `write(row)` for a CSV file without a header. A column that a row lacks stays empty."""
    with atomic_write(path) as draft, draft.open("w", newline="", encoding="utf-8", errors="replace") as file:
        writer = csv.writer(file)
        yield lambda row: writer.writerow([guarded(row.get(column)) for column in columns])


def write_csv(path: Path, columns: Sequence[str], rows: Iterable[Cells]) -> None:
    """Write a CSV file with a header."""
    with csv_rows(path, columns) as write:
        write({column: column for column in columns})
        for row in rows:
            write(row)
