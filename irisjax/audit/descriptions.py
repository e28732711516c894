"""Checking the files by which a shared folder explains itself, and those that its owner has declared."""

import csv
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from irisjax import __version__
from irisjax.audit.folder import SharedFolder, portable_name
from irisjax.audit.problems import Checked, Finding, Flaw, OwnersFile, Problem, Refusal, finding_of
from irisjax.data.files import file_digest
from irisjax.data.shared_folder import DECLARED_FILE, TABLE
from irisjax.reports.shared_folder import descriptions

DESCRIPTION = "the folder's description of itself"


def _check_bytes(path: Path, expected: bytes, release: str) -> None:
    if path.read_bytes() == expected:
        return
    if release != __version__:
        raise Refusal(Flaw.OTHER_MAKER, f"is not what this irisjax writes; verify the folder with release {release}")
    raise Refusal(Flaw.EXTRA, "is not what the anonymiser writes for this table and these settings")


def check_descriptions(folder: SharedFolder) -> Iterator[Finding]:
    """Write the README, the dictionary of columns and the list of files again, and compare them."""
    release = folder.declared.release
    try:
        expected = descriptions(folder.files[TABLE], folder.settings, release)
    except (KeyError, IndexError, ValueError, OSError, csv.Error):
        return  # the check of the table names its fault
    for name, contents in expected.items():
        if name in folder.files:
            yield finding_of(name, DESCRIPTION, partial(_check_bytes, folder.files[name], contents, release))
        else:
            yield Problem(name, Flaw.MISSING, "is not there, so the run of `irisjax anonymize` may be unfinished")


def _check_digest(path: Path, digest: str) -> None:
    if file_digest(path) != digest:
        raise Refusal(Flaw.ALTERED, "has changed since its owner declared it")


def check_owners_files(folder: SharedFolder) -> Iterator[Finding]:
    """Check that each declared file is the one that was declared. What it holds is its owner's to answer for."""
    if DECLARED_FILE not in folder.files:
        yield Problem(DECLARED_FILE, Flaw.MISSING, "is not there, so the run of `irisjax anonymize` may be unfinished")
        return
    yield Checked(DECLARED_FILE, DESCRIPTION)  # `read_declared` refuses any other byte
    for declared, digest in folder.declared.files.items():
        if (name := portable_name(declared)) in folder.files:
            finding = finding_of(name, "declared", partial(_check_digest, folder.files[name], digest))
            yield finding if isinstance(finding, Problem) else OwnersFile(name)
        else:
            yield Problem(name, Flaw.MISSING, "is declared, but is not there")
