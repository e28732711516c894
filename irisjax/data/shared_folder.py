"""What the folder that `anonymize` writes says of itself."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from irisjax import __version__
from irisjax.data.files import read_json, to_json
from irisjax.data.run_file import FORMAT, SETTINGS_FILE, recorded_settings
from irisjax.errors import InputError

COMMAND = "anonymize"
TABLE = "frames.csv"
PARTICIPANTS = "participants.csv"
DECLARED_FILE = "declared.json"
DECLARED_FORMAT = 1
PUBLIC_NAME = re.compile(r"[A-Za-z][A-Za-z0-9_-]{0,39}")
RELEASE = re.compile(r"[0-9]{1,3}(\.[0-9]{1,3}){2}(\.dev[0-9])?")
TEXT_SETTINGS = {
    "command": COMMAND,
    "scope": "person|eye",
    "segmenter": r"[A-Za-z]{1,20} [0-9a-f]{16}(, Detector [0-9a-f]{16})?(, layout \d{1,2}x\d{1,2})?",
}


class Settings(NamedTuple):
    """All that a shared folder's `run.json` holds beside its format. The command's help explains the options."""

    command: str = COMMAND
    scope: str = "person"
    segmenter: str = ""  # the network's kind and checksum
    drawing: int = 0  # the version of the drawing
    quality: int = 0  # x264's constant rate factor
    per_participant: bool = False
    folders_are_sittings: bool = False
    neutral_names: bool = True
    keep_dates: bool = False
    keep_text: bool = False
    keep_head_motion: bool = False


class Declared(NamedTuple):
    """What the owner has put into a shared folder, and answers for. Nobody else can check it."""

    release: str = __version__  # of irisjax, when the folder was last written
    public_names: Sequence[str] = ()  # which stand for labels in place of their numbers
    files: Mapping[str, str] = {}  # the `file_digest` of each, by its path below the folder


def declared_bytes(declared: Declared) -> bytes:
    """Return the contents of the `declared.json` with this record."""
    fields = declared._replace(public_names=sorted(declared.public_names), files=dict(sorted(declared.files.items())))
    return (to_json({"format": DECLARED_FORMAT, **fields._asdict()}, indent=2) + "\n").encode()


def read_declared(folder: Path) -> Declared:
    """Return what a folder's `declared.json` holds, or nothing without one. Any other byte raises `InputError`."""
    path = folder / DECLARED_FILE
    if not path.is_file():
        return Declared()
    with suppress(TypeError, KeyError, AttributeError):
        fields = read_json(path)
        declared = Declared(*(fields[name] for name in Declared._fields))
        is_plain = RELEASE.fullmatch(declared.release) and all(map(PUBLIC_NAME.fullmatch, declared.public_names))
        if is_plain and declared_bytes(declared) == path.read_bytes():
            return declared
    raise InputError(f"{path}: holds something other than the owner's names and files")


def is_shared(folder: Path) -> bool:
    """Return whether `anonymize` wrote a folder."""
    try:
        return recorded_settings(folder).get("command") == COMMAND
    except (InputError, OSError):
        return False


def settings_bytes(settings: Settings) -> bytes:
    """Return the contents of the `run.json` with these settings."""
    return (to_json({"format": FORMAT, **settings._asdict()}, indent=2) + "\n").encode()


def read_settings(folder: Path) -> Settings:
    """Return a shared folder's settings. Raise `InputError` unless its `run.json` holds them and nothing else."""
    path = folder / SETTINGS_FILE
    recorded = recorded_settings(folder)
    if recorded.get("command") != COMMAND:
        raise InputError(f"{folder}: not a folder that `irisjax anonymize` wrote")
    if recorded["format"] < FORMAT:
        raise InputError(f"{folder}: an earlier release drew it; its owner can run `irisjax anonymize` on it again")
    settings = Settings(**{name: value for name, value in recorded.items() if name in Settings._fields})
    has_types = all(type(value) is type(default) for value, default in zip(settings, Settings(), strict=True))
    has_plain_text = has_types and all(re.fullmatch(form, getattr(settings, n)) for n, form in TEXT_SETTINGS.items())
    if not has_plain_text or settings_bytes(settings) != path.read_bytes():
        raise InputError(f"{path}: holds something other than the anonymiser's settings")
    return settings
