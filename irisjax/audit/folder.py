"""Listing all that lies in a shared folder, and its digest."""

import hashlib
import os
import unicodedata
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from irisjax.audit.problems import Flaw, Problem
from irisjax.data.files import DRAFT_PREFIX
from irisjax.data.listing import is_litter
from irisjax.data.shared_folder import Declared, Settings


class SharedFolder(NamedTuple):
    """A folder that says that `anonymize` wrote it. Nothing is opened but what `files` lists."""

    root: Path
    settings: Settings
    files: Mapping[str, Path]  # by `portable_name`
    declared: Declared


def portable_name(relative: str) -> str:
    """Return a path with slashes as it reads on every system. macOS may store an accent apart from its letter."""
    return unicodedata.normalize("NFC", relative.encode(errors="replace").decode())


def name_in(root: Path, path: Path) -> str:
    """Return the name by which the findings know an entry of a folder."""
    return portable_name(path.relative_to(root).as_posix())


def _entries(root: Path, folder: Path) -> Iterator[Path | Problem]:
    try:
        with os.scandir(folder) as listing:
            entries = sorted(listing, key=lambda entry: entry.name)
    except OSError as error:
        yield Problem(name_in(root, folder), Flaw.UNREADABLE, f"cannot be read ({error.strerror})")
        return
    if not entries and folder != root:
        yield Problem(name_in(root, folder), Flaw.FOREIGN, "is an empty folder")
    for entry in entries:
        path = Path(entry.path)
        if is_litter(entry.name) or entry.name.startswith(DRAFT_PREFIX):
            yield Problem(name_in(root, path), Flaw.LITTER, "is litter, which can hold names and small pictures")
        elif entry.is_dir(follow_symlinks=False):
            yield from _entries(root, path)
        elif entry.is_file(follow_symlinks=False):
            yield path
        else:
            yield Problem(name_in(root, path), Flaw.FOREIGN, "is a link or a device, and no plain file")


def list_folder(root: Path) -> tuple[dict[str, Path], list[Problem]]:
    """Return the plain files below a folder by their names, hidden ones included, and a problem for all else."""
    files: dict[str, Path] = {}
    problems = []
    for entry in _entries(root, root):
        if isinstance(entry, Problem):
            problems.append(entry)
        elif (name := name_in(root, entry)) in files:
            problems.append(Problem(name, Flaw.FOREIGN, "has a name that reads like another file's"))
        else:
            files[name] = entry
    return files, problems


def folder_digest(files: Mapping[str, Path]) -> str:
    """Return the SHA-256 of the lines that `sha256sum` prints for the readable files, in the order of their names."""
    digest = hashlib.sha256()
    for name in sorted(files):
        with suppress(OSError), files[name].open("rb") as file:
            digest.update(f"{hashlib.file_digest(file, 'sha256').hexdigest()}  ./{name}\n".encode())
    return digest.hexdigest()
