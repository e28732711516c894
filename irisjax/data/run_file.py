"""`run.json`, which holds a run's settings. Its copy in the private folder says which run that folder serves."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from irisjax.data.files import digest_of, read_json, write_json
from irisjax.errors import InputError

FORMAT = 3
SETTINGS_FILE = "run.json"


class Owner(NamedTuple):
    """The run that a private folder serves."""

    settings: Mapping[str, object]
    salt: str  # goes into the names of its pieces of work


def recorded_settings(out: Path) -> dict[str, Any]:
    """Return the settings of the run in a folder, or nothing if it holds no run."""
    path = out / SETTINGS_FILE
    if not path.is_file():
        return {}
    settings = read_json(path)
    if not isinstance(settings, dict) or "format" not in settings:
        raise InputError(f"{out}: holds files that no irisjax run wrote; choose a new or empty folder")
    if settings["format"] not in range(1, FORMAT + 1):
        raise InputError(f"{out}: has format {settings['format']}, and this irisjax reads {FORMAT}; upgrade irisjax")
    return settings


def write_settings(out: Path, settings: Mapping[str, object]) -> None:
    """Write a run's settings."""
    write_json(out / SETTINGS_FILE, settings)


def read_owner(private: Path) -> Owner | None:
    """Return the run that a private folder serves, or None if it is new."""
    path = private / SETTINGS_FILE
    return Owner(**read_json(path)) if path.is_file() else None


def write_owner(private: Path, settings: Mapping[str, object], salt: str | None = None) -> Owner:
    """Give a private folder to the run with these settings, and return that record."""
    owner = Owner(settings, salt or digest_of(settings))
    write_json(private / SETTINGS_FILE, owner._asdict())
    return owner
