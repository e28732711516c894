"""Everything that lies in a shared folder, sorted by what the audit can do with it."""

import json
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from irisjax.data.listing import is_hidden
from irisjax.data.media import is_media
from irisjax.data.recording_folder import forbidden, harmless
from irisjax.data.run_file import SETTINGS_FILE
from irisjax.workflows.audit.pairing import absolute

TABLE_FILE = "frames.csv"
LONGEST_SETTINGS_BYTES = 2000
BOOLEAN = "true|false"
# What `run.json` may hold: for each key, a pattern of its value as JSON.
PLAIN_SETTINGS = {
    "format": r"\d",
    "command": '"anonymize"',
    "scope": '"(person|eye|iris)"',
    "segmenter": r'"\w{1,20} [0-9a-f]{16}"',
    "quality": r"\d{1,2}",
    "drawing": r"\d",
    "per_participant": BOOLEAN,
    "folders_are_sittings": BOOLEAN,
    "neutral_names": BOOLEAN,
    "keep_dates": BOOLEAN,
    "keep_text": BOOLEAN,
    "keep_head_motion": BOOLEAN,
}


@dataclass
class Inventory:
    """The entries of a shared folder.

    Attributes:
        root: The anonymiser's folder that holds the audited path, or that path itself.
        settings: What of that folder's `run.json` is plain. It is empty for another tool's output.
        media: Pictures and videos.
        table: The `frames.csv`, which is checked as it is read.
        harmless: What each of the files is that were recognised by their contents.
        forbidden: Why each of a tracker's files is one that must not be handed over.
        unchecked: Why each of the other entries cannot be vouched for.
    """

    root: Path
    settings: dict[str, Any]
    media: list[Path] = field(default_factory=list)
    table: Path | None = None
    harmless: dict[Path, str] = field(default_factory=dict)
    forbidden: dict[Path, str] = field(default_factory=dict)
    unchecked: dict[Path, list[str]] = field(default_factory=dict)

    def doubt(self, path: Path, *reasons: str) -> None:
        """Note why an entry cannot be vouched for, if there is a reason."""
        if reasons:
            self.unchecked.setdefault(path, []).extend(reasons)


def _read_settings(folder: Path) -> dict[str, Any]:
    """Return a folder's `run.json` if it is an anonymiser's, and otherwise nothing."""
    path = folder / SETTINGS_FILE
    try:
        is_small = path.is_file() and path.stat().st_size <= LONGEST_SETTINGS_BYTES
        settings = json.loads(path.read_bytes()) if is_small else None
    except (OSError, ValueError):
        return {}
    return settings if isinstance(settings, dict) and settings.get("command") == "anonymize" else {}


def _plain(settings: Mapping[str, Any]) -> dict[str, Any]:
    return {
        key: value for key, value in settings.items() if re.fullmatch(PLAIN_SETTINGS.get(key, ""), json.dumps(value))
    }


def _what_it_is(path: Path, settings: Mapping[str, Any]) -> str | None:
    """Return what a file is, if its contents are no more than the anonymiser writes with these settings."""
    if path.name == SETTINGS_FILE:
        contents = _read_settings(path.parent)
        return "the anonymiser's settings" if contents and contents == _plain(contents) else None
    return harmless(
        path,
        keep_dates=settings.get("keep_dates", False),
        keep_text=settings.get("keep_text", False),
        keep_head_motion=settings.get("keep_head_motion", False),
    )


def _sort_file(inventory: Inventory, path: Path) -> None:
    if path.name == TABLE_FILE and absolute(path.parent) == absolute(inventory.root):
        inventory.table = path
    elif kind := _what_it_is(path, inventory.settings):
        inventory.harmless[path] = kind
    elif reason := forbidden(path):
        inventory.forbidden[path] = reason
    elif is_media(path):
        inventory.media.append(path)
    else:
        inventory.doubt(path, "its contents are not recognised")


def _sort_folder(inventory: Inventory, folder: Path, hidden: bool) -> None:
    """Sort all that lies below a folder. A link is named, and a linked file is checked too."""
    try:
        entries = sorted(folder.iterdir())
    except OSError as error:
        inventory.doubt(folder, f"the folder cannot be read ({error.strerror})")
        return
    for path in entries:
        is_hidden_here = hidden or is_hidden(path.name)
        if os.path.islink(path):  # noqa: PTH114 (`Path` raises where a folder may be listed but not entered)
            inventory.doubt(path, "it is a link, which tells another path and may lead elsewhere later")
        elif os.path.isdir(path):  # noqa: PTH112
            _sort_folder(inventory, path, is_hidden_here)
        elif not os.path.isfile(path):  # noqa: PTH113
            inventory.doubt(path, "it cannot be read as a file")
        elif is_hidden_here:
            inventory.doubt(path, "it is hidden")
        if os.path.isfile(path) and (is_media(path) or path not in inventory.unchecked):  # noqa: PTH113
            _sort_file(inventory, path)


def take_inventory(anonymized: Path) -> Inventory:
    """List a shared folder or file, hidden entries included. It may lie anywhere inside an anonymiser's folder."""
    root = next(
        (folder for folder in (anonymized, *absolute(anonymized).parents) if _read_settings(folder)), anonymized
    )
    inventory = Inventory(root, _plain(_read_settings(root)))
    if anonymized.is_dir():
        _sort_folder(inventory, anonymized, hidden=False)
    else:
        _sort_file(inventory, anonymized)
    return inventory
