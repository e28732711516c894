"""The streams of the Companion app, which records for Neon and Pupil Invisible.

A stream's part `NAME psN.raw` is an array of records, with their times in `NAME psN.time`. Newer recordings list the
records' fields in `NAME.dtype`.
"""

import ast
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from irisjax.data.trackers.clock import COMPANION_CLOCK, ON_ANOTHER_CLOCK
from irisjax.data.trackers.fields import WRONG_VALUE
from irisjax.data.trackers.tracker import Draft, SideFile
from irisjax.errors import InputError

FieldTypes = Mapping[str, str]  # the type of each field, in order

PART = r" ps\d{1,4}"
TIME_ENDING = "timestamp_ns"  # of the names of fields that hold a time
GAZE: FieldTypes = {"x": "<f4", "y": "<f4"}
WORN: FieldTypes = {"worn": "u1"}
APPS_EVENTS = ("recording.begin", "recording.end")  # nobody typed these
MOST_RECORDS_FOR_EACH_TIME = 1.25  # with more, the records have other fields than we think
FORGIVEN_RECORDS = 2


def _layout_path(raw: Path) -> Path:
    return raw.with_name(raw.stem.partition(" ps")[0] + ".dtype")


def _stored_type(raw: Path, usual: FieldTypes) -> np.dtype:
    path = _layout_path(raw)
    if not path.is_file():
        return np.dtype(list(usual.items()))
    try:
        stored = np.dtype(ast.literal_eval(path.read_text()))
    except (*WRONG_VALUE, SyntaxError, RecursionError) as error:
        raise InputError(f"{path}: not a list of fields") from error
    if not stored.names or any(stored[name].kind not in "iuf" for name in stored.names):
        raise InputError(f"{path}: not a list of fields that hold numbers")
    return stored


def read_records(raw: Path, fields: FieldTypes, usual: FieldTypes | None = None) -> np.ndarray:
    """Return the allowed fields of a part's records. Without a `.dtype` file it holds `usual`, or else `fields`."""
    stored = np.fromfile(raw, _stored_type(raw, usual or fields))
    names = [name for name in stored.dtype.names or () if name in fields]
    if not names:
        raise InputError(f"{_layout_path(raw)}: lists none of the fields that irisjax knows")
    records = np.empty(len(stored), [(name, fields[name]) for name in names])
    for name in names:
        records[name] = stored[name]
    return records


def write_layout(raw: Path, records: np.ndarray, draft: Draft) -> None:
    """Write the `.dtype` file of a part with these records."""
    lines = [f'("{name}", "{records.dtype[name].name}"),\n' for name in records.dtype.names or ()]
    draft.write(_layout_path(raw).name, f"[\n{''.join(lines)}]\n".encode())


def _write_raw(original: Path, records: np.ndarray, time_count: int, draft: Draft) -> None:
    if len(records) > MOST_RECORDS_FOR_EACH_TIME * time_count + FORGIVEN_RECORDS:
        raise InputError(f"{original}: has {len(records)} records but {time_count} timestamps, and is left out")
    records = records[:time_count].copy()
    for name in records.dtype.names or ():
        if name.endswith(TIME_ENDING):
            records[name] = draft.scrubbing.moved(records[name])
    draft.write(original.name, records.tobytes())
    if _layout_path(original).is_file():
        draft.used.add(_layout_path(original))
        write_layout(original, records, draft)


def read_times(original: Path, draft: Draft) -> np.ndarray:
    """Return the times of a stream's part, in nanoseconds."""
    draft.used.add(COMPANION_CLOCK.path_for(original))
    return COMPANION_CLOCK.read(COMPANION_CLOCK.path_for(original))


def _write_times(original: Path, times: np.ndarray, draft: Draft) -> None:
    draft.write(COMPANION_CLOCK.path_for(original).name, COMPANION_CLOCK.to_bytes(draft.scrubbing.moved(times)))


def write_records(original: Path, records: np.ndarray, times: np.ndarray, draft: Draft) -> None:
    """Write a part with exactly one time for each record, since readers join the parts before they pair the two."""
    _write_raw(original, records, len(times), draft)
    _write_times(original, times[: len(records)], draft)
    if abs(len(records) - len(times)) > FORGIVEN_RECORDS:
        draft.failures.append(f"{original}: has {len(records)} records but {len(times)} timestamps; the pairs are kept")


def stream(
    name: str, description: str, fields: FieldTypes, usual: FieldTypes | None = None, is_head_motion: bool = False
) -> SideFile:
    """Return the side file for a stream whose records need no more than `read_records` does."""

    def rewrite(original: Path, draft: Draft) -> None:
        write_records(original, read_records(original, fields, usual), read_times(original, draft), draft)

    return SideFile(rf"{name}\.raw", description, rewrite, is_head_motion=is_head_motion)


def _rewrite_worn(original: Path, draft: Draft) -> None:
    """Write whether the glasses were worn at each sample of the gaze, whose times this stream shares."""
    gaze_times = COMPANION_CLOCK.path_for(draft.folder / original.name.replace("worn", "gaze"))
    if gaze_times.is_file():
        records = read_records(original, WORN)
        records["worn"][records["worn"] > 1] = 255
        time_count = len(COMPANION_CLOCK.read(gaze_times))
        _write_raw(original, records[:time_count], time_count, draft)


def _rewrite_events(original: Path, draft: Draft) -> None:
    times = read_times(original, draft)
    names = original.read_text("utf-8", errors="replace").splitlines()
    if len(names) != len(times):
        draft.failures.append(f"{original}: has {len(names)} events but {len(times)} timestamps; the pairs are kept")
    if (draft.scrubbing.moved(times)[times != 0] == 0).any():
        draft.note_failure(ON_ANOTHER_CLOCK)
    kept = [name if name in APPS_EVENTS else draft.label(name) for name in names[: len(times)]]
    draft.write(original.name, "".join(f"{name}\n" for name in kept).encode())
    _write_times(original, times[: len(kept)], draft)


# Each eye's own gaze (`gaze_left`, `gaze_right`) is not among these: how the two differ describes the real eyes.
SHARED_STREAMS = (
    stream(rf"gaze({PART}|_200hz)", "gaze in the scene", GAZE),
    SideFile(rf"worn({PART}|_200hz)\.raw", "when the glasses were worn", _rewrite_worn),
    SideFile(r"event\.txt", "events", _rewrite_events, holds_typed_text=True),
)
