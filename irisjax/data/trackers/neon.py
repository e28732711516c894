"""Neon: both eyes side by side in one video, in parts, with timestamps in Unix nanoseconds."""

import re
import zlib
from contextlib import suppress
from pathlib import Path

import numpy as np

from irisjax.data.trackers import companion, descriptions, neon_imu
from irisjax.data.trackers.clock import COMPANION_CLOCK
from irisjax.data.trackers.fields import allowed, numbers, version
from irisjax.data.trackers.tracker import Draft, EyeCamera, Pinhole, SideFile, Size, Tracker
from irisjax.errors import InputError

EYE_VIDEO_SIZE = Size(384, 192)
USUAL_FOCAL_LENGTH = 140.7  # pixels
MEAN_INCLUDES_OFFSET_SINCE = (2, 9, 31)  # the app's version
CAMERA = [("matrix", "<f8", (3, 3)), ("distortion", "<f8", 8), ("extrinsics", "<f8", (4, 4))]
CALIBRATION = np.dtype(
    [("version", "u1"), ("serial", "S6"), ("scene", CAMERA), ("right", CAMERA), ("left", CAMERA), ("crc", "<u4")]
)
EYES = ("right", "left")
SPAN = {"start_timestamp_ns": "<i8", "end_timestamp_ns": "<i8"}
BLINKS = {"event_type": "<i4", **SPAN}
FIXATIONS = {  # and saccades, which have another `event_type`
    "event_type": "<i4",
    **SPAN,
    "start_gaze_x": "<f4",
    "start_gaze_y": "<f4",
    "end_gaze_x": "<f4",
    "end_gaze_y": "<f4",
    "mean_gaze_x": "<f4",
    "mean_gaze_y": "<f4",
    "amplitude_pixels": "<f4",
    "amplitude_angle_deg": "<f4",
    "mean_velocity": "<f4",
    "max_velocity": "<f4",
}


def _read_calibration(path: Path) -> np.ndarray:
    if path.stat().st_size != CALIBRATION.itemsize:
        raise InputError(f"{path}: not the calibration of Neon's cameras")
    return np.fromfile(path, CALIBRATION).reshape(())


def _rewrite_calibration(original: Path, draft: Draft) -> None:
    """Write the cameras' intrinsics without the serial number. A drawn eye's camera has no place in the frame."""
    calibration = _read_calibration(original)
    calibration["serial"] = b"000000"
    for both in draft.drawn_cameras.get("", ())[:1]:
        half = Pinhole(Size(both.size.width // 2, both.size.height), both.focal_length)
        for eye in EYES:
            calibration[eye]["matrix"] = half.matrix()
            calibration[eye]["distortion"] = 0
            calibration[eye]["extrinsics"] = np.eye(4)
    calibration["crc"] = zlib.crc32(calibration.tobytes()[: -CALIBRATION["crc"].itemsize])
    draft.write(original.name, calibration.tobytes())


def _focal_length(video: Path, size: Size) -> float | None:
    if size != EYE_VIDEO_SIZE:
        return None
    with suppress(InputError, OSError):  # rewriting a damaged file names it
        calibration = _read_calibration(video.with_name("calibration.bin"))
        focal_length = float(np.mean([np.diag(calibration[eye]["matrix"])[:2] for eye in EYES]))
        if 0 < focal_length < np.inf:
            return focal_length
    return USUAL_FOCAL_LENGTH


def _rewrite_fixations(original: Path, draft: Draft) -> None:
    """Write fixations and saccades. Older apps left the wearer's gaze offset out of the means, which would tell it."""
    records = companion.read_records(original, FIXATIONS)
    fields = {"app_version": version, "gaze_offset": numbers(2)}
    info = allowed(descriptions.stated(original.with_name("info.json")), fields)
    if info.keys() == fields.keys() and tuple(map(int, info["app_version"].split("."))) < MEAN_INCLUDES_OFFSET_SINCE:
        right, up = info["gaze_offset"]
        for name, offset in (("mean_gaze_x", right), ("mean_gaze_y", -up)):
            if offset and name in (records.dtype.names or ()):
                records[name] += offset
    companion.write_records(original, records, companion.read_times(original, draft), draft)


TRACKER = Tracker(
    name="Neon",
    eye_video=re.compile(r"Neon Sensor Module v\d ps\d{1,4}"),
    scene_video=re.compile(r"Neon Scene Camera v\d ps\d{1,4}"),
    clock=COMPANION_CLOCK,
    cameras={"": EyeCamera(("left", "right"))},
    side_files=(
        descriptions.COMPANION_INFO,
        descriptions.COMPANION_WEARER,
        SideFile(r"calibration\.bin", "the cameras' intrinsics", _rewrite_calibration),
        *companion.SHARED_STREAMS,
        SideFile(rf"fixations{companion.PART}\.raw", "fixations and saccades", _rewrite_fixations),
        companion.stream(f"blinks{companion.PART}", "blinks", BLINKS, usual=SPAN),
        *neon_imu.HEAD_MOTION,
    ),
    stated_start=descriptions.companion_start,
    scene_size=lambda folder: Size(1600, 1200),
    focal_length=_focal_length,
    markers=("wearer.json",),
    required_scene="Neon Scene Camera v1 ps1.mp4",
)
