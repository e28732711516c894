"""Listing the files below a folder."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from irisjax.errors import InputError

LITTER = (".DS_Store", "__MACOSX", "Thumbs.db", "ehthumbs.db", "desktop.ini", ".directory")


class Listing(NamedTuple):
    """The files that were found, in order, and an error for each folder or link that could not be read."""

    files: list[Path]
    errors: list[InputError]


def is_litter(name: str) -> bool:
    """Return whether a file manager or an archiver leaves a file or folder of this name by itself."""
    return name in LITTER or name.startswith("._")


def is_hidden(name: str) -> bool:
    """Return whether a file or folder of this name is passed over."""
    return name.startswith(".") or is_litter(name)


def _add(path: Path, listing: Listing, hidden: bool, above: frozenset[str]) -> None:
    try:
        path.stat()
        if path.is_file():
            listing.files.append(path)
            return
        if not path.is_dir():
            raise OSError(None, "it is neither a file nor a folder")
        real = os.path.realpath(path)
        if real in above:
            raise OSError(None, "the link leads back to a folder above it")
        entries = sorted(path.iterdir())
    except OSError as error:
        listing.errors.append(InputError(f"{path}: cannot be read ({error.strerror})"))
        return
    wanted = [entry for entry in entries if hidden or not is_hidden(entry.name)]
    for entry in sorted(wanted, key=os.path.isdir):  # a folder's own files come before its subfolders
        _add(entry, listing, hidden, above | {real})


def scan(path: Path, hidden: bool = False) -> Listing:
    """List a file, or all files below a folder. Links are followed, and what cannot be read stops nothing else."""
    listing = Listing([], [])
    _add(path, listing, hidden, frozenset())
    return listing


def some_of(paths: Sequence[Path], count: int = 3) -> str:
    """Return the first paths for a message, and how many more there are."""
    more = f" and {len(paths) - count} more" if len(paths) > count else ""
    return ", ".join(map(str, paths[:count])) + more
