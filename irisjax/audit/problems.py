"""What can keep a shared folder from being verified."""

from collections.abc import Callable
from enum import StrEnum
from typing import NamedTuple


class Flaw(StrEnum):
    """A kind of problem."""

    FOREIGN = "foreign"
    ALTERED = "altered"
    EXTRA = "extra"
    MISSING = "missing"
    LITTER = "litter"
    UNREADABLE = "unreadable"
    LOSSY = "lossy"
    OTHER_MAKER = "other maker"


# These show that the folder is not as `anonymize` writes it. The other flaws only leave that open.
FAULTS = frozenset({Flaw.FOREIGN, Flaw.ALTERED, Flaw.EXTRA, Flaw.MISSING})
MEANINGS = {
    Flaw.FOREIGN: "Files or folders that the anonymiser does not write",
    Flaw.ALTERED: "Pictures or videos that are not what the table describes",
    Flaw.EXTRA: "Files that hold something outside their allowed fields",
    Flaw.MISSING: "Files that should be there and are not",
    Flaw.LITTER: "Files that an operating system or an interrupted program left behind",
    Flaw.UNREADABLE: "Files or folders that cannot be read",
    Flaw.LOSSY: "Lossy videos that did not come out the same on this machine",
    Flaw.OTHER_MAKER: "Folders or files of another tool, or of a release that writes them otherwise",
}


class Problem(NamedTuple):
    """Why one entry of a shared folder is not verified. The reason may quote the entry, so the page never shows it."""

    file: str
    flaw: Flaw
    reason: str


class Checked(NamedTuple):
    """A file that holds nothing but what it may, and what that is."""

    file: str
    kind: str


class OwnersFile(NamedTuple):
    """A file that is as its owner declared it. What it holds is unchecked."""

    file: str


Finding = Checked | OwnersFile | Problem


class Refusal(Exception):
    """Ends the check of one file."""

    def __init__(self, flaw: Flaw, reason: str) -> None:
        super().__init__(flaw, reason)
        self.flaw = flaw
        self.reason = reason


def finding_of(file: str, kind: str, check: Callable[[], object]) -> Finding:
    """Run the check of one file, and return how it ended."""
    try:
        check()
    except Refusal as refusal:
        return Problem(file, refusal.flaw, refusal.reason)
    except OSError as error:
        return Problem(file, Flaw.UNREADABLE, f"cannot be read ({error.strerror})")
    return Checked(file, kind)
