"""Small recordings in each tracker's layout, written without irisjax's own code for side files."""

import json
import struct
import zlib

import msgpack
import numpy as np

from tests.conftest import jpeg, save_video
from tests.copying import copy_study

FIXED_DAY = 946_684_800
START = 1_728_546_105.25
START_NS = 1_728_546_105_870_000_123  # which no float holds
SHIFT_NS = FIXED_DAY * 10**9 - START_NS
FRAMES = 4
SECRETS = (b"Jane", b"404641", b"f46683b4", b"17285461", b"2024")
REAL_EYE = 61.8125  # stands wherever the real eye's geometry does
PUPIL = {"topic": "pupil.0", "timestamp": START, "id": 0, "diameter": REAL_EYE, "sphere": {"radius": REAL_EYE}}
TARGET = {"timestamp": START + 0.034, "screen_pos": [20.0, 10.0], "norm_pos": [0.25, 0.75]}
SCENE_CAMERA = {"camera_matrix": np.diag([70.0, 71, 1]).tolist(), "dist_coefs": [[0.1]] * 4, "cam_type": "fisheye"}
FIXATION = [
    ("event_type", "<i4"),
    ("start_timestamp_ns", "<i8"),
    ("mean_gaze_x", "<f4"),
    ("mean_gaze_y", "<f4"),
    ("pupil_mm", "<f4"),
]


def anonymize(original, out, scope="person", **keeps):
    """Write a recording's side files as the command does, and return how many failed."""
    return copy_study([original], out, scope=scope, neutral_names=False, **keeps)


def video(path, width=32, height=32):
    return save_video(path, np.random.default_rng(0).integers(0, 256, (FRAMES, height, width), np.uint8))


def write_pldata(path, entries):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(b"".join(msgpack.packb([entry["topic"], msgpack.packb(entry)]) for entry in entries))
    np.save(path.with_name(f"{path.stem}_timestamps.npy"), [entry["timestamp"] for entry in entries])


def read_pldata(path):
    with path.open("rb") as file:
        return [msgpack.unpackb(packed) for _, packed in msgpack.Unpacker(file)]


def gaze(number):
    return {
        "topic": "gaze.3d.01.",
        "timestamp": START + number / 4,
        "norm_pos": [0.5, number / 8],
        "confidence": 0.75,
        "eye_centers_3d": {0: [REAL_EYE] * 3},
        "gaze_point_3d": [REAL_EYE] * 3,
        "base_data": [msgpack.ExtType(13, msgpack.packb(PUPIL))],
    }


def notification(subject, **fields):
    return {"topic": f"notify.{subject}", "subject": subject, "timestamp": START + 1, **fields}


def annotation(label, **fields):
    return {"topic": "annotation", "timestamp": START + 2, "duration": 0.5, "label": label, **fields}


def _core_videos(folder):
    video(folder / "eye0.mp4", 192, 192)
    video(folder / "world.mp4", 80, 48)
    np.save(folder / "eye0_timestamps.npy", START + np.arange(FRAMES) / 128)
    np.save(folder / "world_timestamps.npy", START + np.arange(FRAMES) / 32)


def core(folder):
    _core_videos(folder)
    info = {"start_time_synced_s": START, "start_time_system_s": START, "system_info": "User: Jane", "duration_s": 3}
    (folder / "info.player.json").write_text(json.dumps(info | {"recording_software_version": "3.5.1-Jane"}))
    (folder / "user_info.csv").write_text("name,Jane")
    (folder / "world.intrinsics").write_bytes(msgpack.packb({"version": 1, "(80, 48)": SCENE_CAMERA | {"by": "Jane"}}))
    eye = SCENE_CAMERA | {"cam_type": "radial"}
    (folder / "eye0.intrinsics").write_bytes(msgpack.packb({"version": 1, "(192, 192)": eye}))
    write_pldata(folder / "gaze.pldata", [gaze(number) for number in range(3)])
    write_pldata(folder / "offline_data/gaze-mappings/Jane-f46683b4.pldata", [gaze(0)])
    write_pldata(folder / "pupil.pldata", [PUPIL])
    write_pldata(folder / "blinks.pldata", [PUPIL | {"topic": "blinks", "type": "onset", "base_data": [PUPIL]}])
    write_pldata(folder / "fixations.pldata", [gaze(1) | {"topic": "fixations", "duration": 200.0}])
    write_pldata(folder / "odometry.pldata", [{"topic": "odometry", "timestamp": START, "position": [1, 2, 3]}])
    typed = [annotation("Jane sneezed", trial=3, unix=START), annotation("go"), annotation("Jane sneezed")]
    write_pldata(folder / "annotation.pldata", typed)
    calibration = {"ref_list": [TARGET], "pupil_list": [PUPIL]}
    notifications = [
        notification("calibration.setup.v2", version=2, gazer_class_name="JanesGazer", calib_data=calibration),
        notification("calibration.result.v2", params={"eye": REAL_EYE}),
        notification("recording.started", rec_path="/home/Jane", session_name="Jane"),
        notification("Jane arrived"),
    ]
    write_pldata(folder / "notify.pldata", notifications)
    return folder


def old_core(folder):
    """As Capture 1.7 wrote it."""
    _core_videos(folder)
    rows = ["Recording Name,Jane", "Start Date,10.10.2024", f"Start Time (Synced),{START}", "Data Format Version,1.7"]
    (folder / "info.csv").write_text("\n".join(["key,value", *rows]))
    notifications = [
        notification("calibration.calibration_data", ref_list=[TARGET], pupil_list=[PUPIL]),
        notification("annotation", label="Jane", duration=0.0),
    ]
    streams = {"pupil_positions": [PUPIL] * 2, "gaze_positions": [gaze(0), gaze(1)], "notifications": notifications}
    (folder / "pupil_data").write_bytes(msgpack.packb(streams))
    return folder


def times(count, step=5_000_001):
    return START_NS + 7 + step * np.arange(count)


def _companion(folder):
    info = {"start_time": START_NS, "app_version": "2.9.18-prod", "gaze_offset": [27.5, 4], "wearer_ied": REAL_EYE}
    (folder / "info.json").write_text(json.dumps(info | {"module_serial_number": "404641", "wearer_id": "f46683b4"}))
    (folder / "wearer.json").write_text('{"name": "Jane", "uuid": "f46683b4"}')
    np.arange(10, dtype="<f4").tofile(folder / "gaze ps1.raw")
    times(5).tofile(folder / "gaze ps1.time")
    (folder / "worn ps1.raw").write_bytes(bytes([255, 0, 255, 255, 255, 0]))
    (folder / "event.txt").write_text("recording.begin\nJane sat down\nrecording.end\n")
    times(3).tofile(folder / "event.time")
    times(1).tofile(folder / "extimu ps1.time")
    return folder


def neon(folder):
    video(folder / "Neon Sensor Module v1 ps1.mp4", 384, 192)
    video(folder / "Neon Scene Camera v1 ps1.mp4", 80, 48)
    times(FRAMES).tofile(folder / "Neon Sensor Module v1 ps1.time")
    times(FRAMES, 33_000_000).tofile(folder / "Neon Scene Camera v1 ps1.time")
    calibration = b"\x01404641" + np.arange(1.0, 100).tobytes()
    (folder / "calibration.bin").write_bytes(calibration + struct.pack("<I", zlib.crc32(calibration)))
    np.full(14 * 5, REAL_EYE, "<f4").tofile(folder / "eye_state ps1.raw")
    times(5).tofile(folder / "eye_state ps1.time")
    np.array([(1, START_NS + 9, 100, 50, REAL_EYE)], FIXATION).tofile(folder / "fixations ps1.raw")
    (folder / "fixations.dtype").write_text(str(FIXATION))
    times(1).tofile(folder / "fixations ps1.time")
    # A protocol buffer with a time, an acceleration along y, and a turn about x.
    packet = b"\x08\xa0\x01" + b"\x12\x05\x15" + struct.pack("<f", 2) + b"\x1a\x05\x0d" + struct.pack("<f", 3)
    (folder / "extimu ps1.raw").write_bytes(struct.pack("<H", len(packet)) + packet)
    return _companion(folder)


def invisible(folder):
    for camera in ("left", "right", "world"):
        video(folder / f"PI {camera} v1 ps1.mp4")
        times(FRAMES).tofile(folder / f"PI {camera} v1 ps1.time")
    np.arange(6, dtype="<f4").tofile(folder / "extimu ps1.raw")
    return _companion(folder)


def mobile(folder):
    folder.mkdir()
    for camera in ("Pupil Cam3 ID0", "Pupil Cam1 ID2"):
        (folder / f"{camera}.mjpeg").write_bytes(jpeg(np.full((192, 192), 90, np.uint8)) * FRAMES)
        (START + np.arange(FRAMES) / 128).astype(">f8").tofile(folder / f"{camera}.time")
    rows = ["Capture Software,Pupil Mobile", "Recording Name,Jane", f"Start Time (System),{START}"]
    (folder / "info.csv").write_text("\n".join(["key,value", *rows]))
    return folder


LAYOUTS = {"core": core, "old core": old_core, "neon": neon, "invisible": invisible, "mobile": mobile}
