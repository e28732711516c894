"""The owner's records of an anonymised folder: each output's original, and each participant's number."""

import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from irisjax.data.files import read_json, write_csv, write_json
from irisjax.errors import InputError

FORMAT = 2  # of the table of names. Format 1 lacks `clock_shift`, and has no row without an output.
NUMBERING_FORMAT = 1
NAMES_FILE = "names.json"
NUMBERING_FILE = "numbering.json"
KEY_FILE = "key"
LABELS_FILE = "labels.csv"


class Renaming(NamedTuple):
    """One original picture or video, and the file that the anonymiser made of it."""

    output: str  # the path below the anonymised folder; empty for a file of a folder that shows no eye
    input: str  # the absolute path of the file or folder that was given to the command
    original: str  # the path below that input; for an input that is a file, its name
    participant: str  # the same for all files of one real person, as far as the folders tell
    sitting: str  # the same for all files of one sitting
    synthetic_person: str  # the same for files that were drawn as one person, and so are linked on purpose
    digest: str  # the original's `file_digest`
    clock_shift: str = ""  # the seconds that were added to the times of its recording, exactly


class Participant(NamedTuple):
    """What a participant keeps for as long as they are in the study."""

    number: int
    seed: int | None = None  # from which their synthetic people follow; None until it is drawn
    fixed_names: Mapping[str, str] = {}  # outputs whose names were handed over, by the files' paths in the study


class Numbering(NamedTuple):
    """The participants of a study."""

    participants: Mapping[str, Participant] = {}  # by name
    withdrawn: Sequence[int] = ()  # numbers that are never given again
    inputs_are_participants: bool = False  # as they are when a command names several folders
    labels: Mapping[str, int] = {}  # the number of each name of a folder, a file or an event


def read_numbering(private: Path) -> Numbering:
    """Return the numbering in a private folder, or an empty one."""
    if not (private / NUMBERING_FILE).is_file():
        return Numbering()
    numbering = Numbering(**read_json(private / NUMBERING_FILE)["numbering"])
    return numbering._replace(participants={name: Participant(*kept) for name, kept in numbering.participants.items()})


def write_numbering(private: Path, numbering: Numbering) -> None:
    """Write the numbering to a private folder."""
    write_json(private / NUMBERING_FILE, {"format": NUMBERING_FORMAT, "numbering": numbering._asdict()})


def private_folder(anonymized: Path) -> Path:
    """Return the folder beside an anonymised one, in which its owner's files are kept."""
    absolute = Path(os.path.abspath(anonymized))  # noqa: PTH100 (a link keeps its own name)
    named = anonymized if anonymized.name == absolute.name else absolute
    return named.with_name(f"{absolute.name}.private")


def write_names(anonymized: Path, renamings: Iterable[Renaming]) -> None:
    """Write `names.json` for programs, which holds any file name exactly, and `names.csv` for people."""
    rows = [renaming._asdict() for renaming in renamings]
    write_json(private_folder(anonymized) / NAMES_FILE, {"format": FORMAT, "files": rows})
    write_csv(
        private_folder(anonymized) / "names.csv", ("output", "input", "original", "participant", "clock_shift"), rows
    )


def read_names(anonymized: Path) -> list[Renaming] | None:
    """Return the table of an anonymised folder, or None if it has none."""
    path = private_folder(anonymized) / NAMES_FILE
    if not path.is_file():
        return None
    table = read_json(path)
    if not isinstance(table, dict) or table.get("format") not in range(1, FORMAT + 1):
        raise InputError(f"{path}: not a table of names in format {FORMAT}; upgrade irisjax")
    return [Renaming(**row) for row in table["files"]]
