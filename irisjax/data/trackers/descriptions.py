"""The files in which trackers describe a recording. Only numbers and versions are taken from them."""

import csv
import io
import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from irisjax.data.files import read_json, to_json
from irisjax.data.trackers.clock import CORE_CLOCK, FIXED_DAY_SECONDS
from irisjax.data.trackers.fields import allowed, text_like, version
from irisjax.data.trackers.tracker import Draft, SideFile
from irisjax.errors import InputError

DESCRIPTION = "a recording's description"
NOBODY = "00000000-0000-0000-0000-000000000000"  # in place of an identifier
LAST_CSV_FORMAT = "v1.16"  # the last format with `info.csv`; its other files are those that irisjax writes


def read_fields(path: Path) -> dict[str, Any]:
    """Return the fields of a JSON object, or of a CSV file of keys and values."""
    try:
        if path.suffix == ".csv":
            rows = csv.reader(io.StringIO(path.read_text("utf-8-sig", errors="replace")))
            return {row[0]: row[1] for row in rows if len(row) > 1}
        fields = read_json(path)
    except (csv.Error, RecursionError) as error:
        raise InputError(f"{path}: not {DESCRIPTION}") from error
    if not isinstance(fields, dict):
        raise InputError(f"{path}: not {DESCRIPTION}")
    return fields


def stated(path: Path) -> dict[str, Any]:
    """Return a description's fields, or none if it is missing or damaged. Rewriting it names the damage."""
    try:
        return read_fields(path) if path.is_file() else {}
    except (InputError, OSError):
        return {}


def json_bytes(fields: Mapping[str, Any]) -> bytes:
    """Return the contents of a JSON file with these fields."""
    return (to_json(fields, indent=2) + "\n").encode()


def _finite(value: Any) -> float:
    if not math.isfinite(float(value)):
        raise ValueError("not a finite number")
    return float(value)


def _int64(value: Any) -> int:
    return int(np.int64(int(value)))


def companion_start(folder: Path) -> int | None:
    """Return the nanosecond at which a recording of the Companion app, for Neon or Pupil Invisible, began."""
    return allowed(stated(folder / "info.json"), {"start_time": _int64}).get("start_time")


def capture_start(folder: Path) -> int | None:
    """Return the nanosecond at which a recording of Pupil Capture or Pupil Mobile began."""
    for name, field in (("info.player.json", "start_time_synced_s"), ("info.csv", "Start Time (Synced)")):
        if found := allowed(stated(folder / name), {field: _finite}):
            return CORE_CLOCK.nanoseconds(found[field])
    return None


def wall_clock_start(folder: Path) -> float | None:
    """Return the Unix time at which a recording of Pupil Capture began, whatever its own clock showed."""
    for name, field in (("info.player.json", "start_time_system_s"), ("info.csv", "Start Time (System)")):
        if found := allowed(stated(folder / name), {field: _finite}):
            return float(found[field])
    return None


def _rewrite_companion_info(original: Path, draft: Draft) -> None:
    fields = {
        "start_time": lambda start: int(draft.scrubbing.moved(np.array(_int64(start)))),
        "duration": _int64,
        "data_format_version": version,
        "app_version": version,
        "gaze_frequency": _int64,
        "gaze_offset": lambda offset: [0.0, 0.0],  # it was fitted to the wearer, and the gaze already includes it
    }
    kept = allowed(read_fields(original), fields)
    draft.write(original.name, json_bytes(kept | {"recording_id": NOBODY, "wearer_id": NOBODY}))


def _rewrite_wearer(original: Path, draft: Draft) -> None:
    draft.write(original.name, json_bytes({"uuid": NOBODY, "name": "anonymous"}))


def _rewrite_player_info(original: Path, draft: Draft) -> None:
    fields = {
        "duration_s": _finite,
        "start_time_synced_s": lambda start: draft.scrubbing.moved_seconds(_finite(start)),
        "start_time_system_s": _finite,
        "meta_version": version,
        "min_player_version": version,
        "recording_software_version": version,
    }
    kept = allowed(read_fields(original), fields)
    if not draft.scrubbing.keep_dates:
        kept["start_time_system_s"] = float(FIXED_DAY_SECONDS)
    kept.setdefault("recording_software_version", "0")  # Player requires one
    nobody = {"recording_name": "anonymous", "recording_uuid": NOBODY, "system_info": ""}
    draft.write(original.name, json_bytes(kept | nobody | {"recording_software_name": "Pupil Capture"}))


def _rewrite_csv_info(original: Path, draft: Draft, fixed: Mapping[str, str]) -> None:
    time_of_day = text_like(r"\d\d:\d\d:\d\d")
    fields = {
        "Start Time (Synced)": lambda start: draft.scrubbing.moved_seconds(_finite(start)),
        "Duration Time": time_of_day,
        "World Camera Resolution": text_like(r"\d{1,4}x\d{1,4}"),
        "Capture Software Version": version,
    }
    # Player reads the date and the time of day even where it has the exact time.
    start = {"Start Date": "01.01.2000", "Start Time": "00:00:00", "Start Time (System)": float(FIXED_DAY_SECONDS)}
    if draft.scrubbing.keep_dates:
        fields["Start Date"] = text_like(r"\d\d[.:]\d\d[.:]\d{4}")
        fields["Start Time"] = time_of_day
        fields["Start Time (System)"] = _finite
    kept = allowed(read_fields(original), fields)
    rows = {"key": "value", "Recording Name": "anonymous", **start, **kept, **fixed}
    draft.write(original.name, "".join(f"{key},{value}\n" for key, value in rows.items()).encode())


def _rewrite_capture_info(original: Path, draft: Draft) -> None:
    _rewrite_csv_info(original, draft, {"Data Format Version": LAST_CSV_FORMAT})


def _rewrite_mobile_info(original: Path, draft: Draft) -> None:
    _rewrite_csv_info(original, draft, {"Capture Software": "Pupil Mobile"})


COMPANION_INFO = SideFile(r"info\.json", DESCRIPTION, _rewrite_companion_info)
COMPANION_WEARER = SideFile(r"wearer\.json", DESCRIPTION, _rewrite_wearer)
PLAYER_INFO = SideFile(r"info\.player\.json", DESCRIPTION, _rewrite_player_info)
CAPTURE_INFO = SideFile(r"info\.csv", DESCRIPTION, _rewrite_capture_info)
MOBILE_INFO = SideFile(r"info\.csv", DESCRIPTION, _rewrite_mobile_info)
