"""The allowed fields of Pupil Core's streams.

Nearly every stream carries copies of the pupil data (`base_data`, `pupil_list`), and gaze in 3D tells where the eyes
lie. None of that is in these lists.
"""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import msgpack
import numpy as np

from irisjax.data.trackers import pldata
from irisjax.data.trackers.clock import CORE_CLOCK, ON_ANOTHER_CLOCK, Scrubbing, tells_no_date
from irisjax.data.trackers.fields import Fields, allowed, emptied, list_of, numbers, record_of, text_like
from irisjax.data.trackers.pldata import Datum
from irisjax.data.trackers.tracker import Draft
from irisjax.errors import InputError

TARGETS_FILE = "offline_data/reference_locations.msgpack"
FARTHEST_TARGET_SECONDS = 0.1  # from a frame of the scene, for the target to belong to it
PLAYERS_GAZERS = ("Gazer2D", "Gazer3D", "GazerHMD3D")  # another name is a plugin's, which a person chose
SUBJECTS = (
    r"(calibration|validation|accuracy_test)\.(started|stopped|successful|failed|data|calibration_data|setup\.v\d)"
    r"|recording\.(started|stopped)"
)


def write_gaze(name: str, entries: Iterable[Datum], draft: Draft) -> None:
    """Write where in the scene the wearer looked, and from which eye frames that was computed."""
    time = draft.scrubbing.moved_seconds
    fields: Fields = {
        "topic": text_like(r"gaze(\.pi|\.[23]d\.(0|1|01)\.?)?"),
        "timestamp": time,
        "norm_pos": numbers(2),
        "confidence": float,
        "base_data": list_of({"timestamp": time, "id": int}),
    }
    pldata.write_stream(name, pldata.with_fields(entries, fields, "gaze"), draft)


def write_fixations(name: str, entries: Iterable[Datum], draft: Draft) -> None:
    """Write when, where and for how long the gaze rested."""
    fields: Fields = {
        "timestamp": draft.scrubbing.moved_seconds,
        "id": int,
        "duration": float,
        "norm_pos": numbers(2),
        "dispersion": float,
        "confidence": float,
        "method": text_like(r"pupil|gaze|[23]d gaze"),
        "start_frame_index": int,
        "mid_frame_index": int,
        "end_frame_index": int,
        "base_data": emptied,
    }
    pldata.write_stream(name, pldata.with_fields(entries, fields, "fixations"), draft)


def write_blinks(name: str, entries: Iterable[Datum], draft: Draft) -> None:
    """Write when blinks began and ended."""
    fields: Fields = {
        "timestamp": draft.scrubbing.moved_seconds,
        "type": text_like("onset|offset"),
        "confidence": float,
        "base_data": emptied,
    }
    pldata.write_stream(name, pldata.with_fields(entries, fields, "blinks"), draft)


def write_odometry(name: str, entries: Iterable[Datum], draft: Draft) -> None:
    """Write the head's motion, as a tracking camera on the headset measured it."""
    fields: Fields = {
        "timestamp": draft.scrubbing.moved_seconds,
        "confidence": float,
        "position": numbers(3),
        "orientation": numbers(4),
        "linear_velocity": numbers(3),
        "angular_velocity": numbers(3),
    }
    pldata.write_stream(name, pldata.with_fields(entries, fields, "odometry"), draft)


def _is_typed_value(value: Any, scrubbing: Scrubbing) -> bool:
    if isinstance(value, int | float):
        return scrubbing.keep_dates or tells_no_date(value)
    return isinstance(value, str)


def write_annotations(name: str, entries: Iterable[Datum], draft: Draft) -> None:
    """Write the annotations' times. Their labels, and the fields that an experiment added, count as typed text."""
    scrubbing = draft.scrubbing
    fields: Fields = {
        "topic": lambda topic: "annotation",
        "timestamp": lambda seconds: scrubbing.placed_seconds(float(seconds)),
        "duration": float,
        "label": draft.label,
        "added_in_capture": bool,
        "added_in_player": bool,
    }

    def annotations() -> Iterator[Datum]:
        for entry in entries:
            kept = {"topic": "annotation"} | allowed(entry, fields)
            if kept.get("timestamp") == 0 and entry["timestamp"] != 0:
                draft.note_failure(ON_ANOTHER_CLOCK)
            if scrubbing.keep_text:
                added = [key for key in entry if isinstance(key, str) and key not in fields]
                kept |= {key: entry[key] for key in added if _is_typed_value(entry[key], scrubbing)}
            yield kept

    pldata.write_stream(name, annotations(), draft)


def _notification_fields(scrubbing: Scrubbing) -> Fields:
    time = scrubbing.moved_seconds
    target: Fields = {"timestamp": time, "norm_pos": numbers(2), "screen_pos": numbers(2), "mm_pos": numbers(3)}
    calibration: Fields = {"ref_list": list_of(target), "pupil_list": emptied}
    return {
        "subject": text_like(SUBJECTS),
        "timestamp": time,
        "record": bool,
        "version": int,
        "gazer_class_name": lambda name: name if name in PLAYERS_GAZERS else PLAYERS_GAZERS[0],
        "calib_data": record_of(calibration),
        **calibration,
    }


def write_notifications(name: str, entries: Iterable[Datum], draft: Draft) -> None:
    """Write when calibrations took place and where their targets were, without their results.

    Capture before 1.9 stored annotations among the notifications, and those get a stream of their own. Player does not
    read the targets of Capture before 2.0, and cannot find them in a blank video, so they also go into its own file.
    """
    fields = _notification_fields(draft.scrubbing)
    notifications = []
    annotations = []
    targets = []
    for entry in entries:
        kept = allowed(entry, fields)
        if entry.get("subject") == "annotation":
            annotations.append(entry)
        elif "subject" in kept:
            notifications.append({"topic": f"notify.{kept['subject']}"} | kept)
        if kept.get("subject") == "calibration.calibration_data":
            targets += kept.get("ref_list", [])
    pldata.write_stream(name, notifications, draft)
    if annotations and "annotation.pldata" not in draft.written:
        write_annotations("annotation", annotations, draft)
    if TARGETS_FILE not in draft.written:
        _write_targets(_targets_by_frame(targets, draft), draft)


def _targets_by_frame(targets: Iterable[Datum], draft: Draft) -> list[list[Any]]:
    """Return the targets as Player stores those that it finds in the scene video, at most one for each frame."""
    parts = [CORE_CLOCK.read(path) for path in sorted(draft.folder.glob(f"world*{CORE_CLOCK.ending}"))]
    scene_seconds = np.concatenate([np.empty(0), *parts])
    by_frame = {}
    for target in targets:
        if "screen_pos" in target and "timestamp" in target and len(scene_seconds):
            gaps = np.abs(scene_seconds - target["timestamp"])
            frame = int(gaps.argmin())
            if gaps[frame] < FARTHEST_TARGET_SECONDS:
                by_frame[frame] = [target["screen_pos"], frame, target["timestamp"]]
    return [by_frame[frame] for frame in sorted(by_frame)]


def _write_targets(targets: list[list[Any]], draft: Draft) -> None:
    if targets:
        draft.write(TARGETS_FILE, msgpack.packb({"version": 1, "data": targets}))


def _target(row: Any, scrubbing: Scrubbing) -> list[Any]:
    """Return a target's pixel, frame and time, and its place in space if it has one."""
    pixel, frame, seconds, *more = row
    place = [numbers(3)(more[0])] if more and more[0] is not None else []
    return [numbers(2)(pixel), int(frame), scrubbing.moved_seconds(seconds), *place]


def rewrite_targets(original: Path, draft: Draft) -> None:
    """Write the calibration targets that Player found in the scene, or that were marked there."""
    try:
        targets = [_target(row, draft.scrubbing) for row in msgpack.unpackb(original.read_bytes())["data"]]
    except (*pldata.DAMAGE, KeyError) as error:
        raise InputError(f"{original}: not a list of calibration targets") from error
    _write_targets(targets, draft)
