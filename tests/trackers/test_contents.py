"""What is kept of each tracker's files, and what is not."""

import ast
import json
import re
import struct
import zlib

import av
import msgpack
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from irisjax.data.recording_folder import recording_in
from irisjax.data.trackers import frame_seconds
from irisjax.data.trackers.clock import Scrubbing
from irisjax.synth import standard
from tests.trackers import folders
from tests.trackers.folders import FIXED_DAY, LAYOUTS, REAL_EYE, SHIFT_NS, START, START_NS, read_pldata

STANDARD_FOCAL_LENGTH = standard.focal_length((192, 192))


def leaks(folder):
    """Return the secrets, measures of the real eye and times near the real date that a folder's side files hold."""
    needles = [*folders.SECRETS, b"61.8", struct.pack("<f", REAL_EYE), struct.pack(">d", REAL_EYE)]
    needles += [struct.pack("<q", START_NS)[5:], struct.pack("<d", START)[4:], struct.pack(">d", START)[:4]]
    paths = [path for path in folder.rglob("*") if path.is_file()]
    contents = b"".join(path.name.encode() + (b"" if path.suffix == ".mp4" else path.read_bytes()) for path in paths)
    return [needle for needle in needles if needle in contents]


def camera(path, size):
    return msgpack.unpackb(path.read_bytes())[size]


@pytest.mark.parametrize("layout", LAYOUTS)
def test_no_name_date_or_measure_of_the_eye_is_left(made, layout):
    assert len(leaks(made(layout).original)) >= 3
    assert leaks(made(layout).out) == []


def test_core_keeps_gaze_fixations_and_blinks_in_step_with_its_frames(made):
    out = made("core").out
    assert np.load(out / "eye0_timestamps.npy").tolist() == [FIXED_DAY + frame / 128 for frame in range(4)]
    assert np.load(out / "world_timestamps.npy").tolist() == [FIXED_DAY + frame / 32 for frame in range(4)]
    assert np.load(out / "gaze_timestamps.npy").tolist() == [FIXED_DAY, FIXED_DAY + 0.25, FIXED_DAY + 0.5]
    assert read_pldata(out / "gaze.pldata")[2] == {
        "topic": "gaze.3d.01.",
        "timestamp": FIXED_DAY + 0.5,
        "norm_pos": [0.5, 0.25],
        "confidence": 0.75,
        "base_data": [{"timestamp": FIXED_DAY, "id": 0}],
    }
    assert len(read_pldata(out / "offline_data/gaze-mappings/gaze_001.pldata")) == 1
    assert read_pldata(out / "fixations.pldata")[0]["duration"] == 200
    assert read_pldata(out / "blinks.pldata")[0]["type"] == "onset"
    info = json.loads((out / "info.player.json").read_text())
    assert info["start_time_synced_s"] == info["start_time_system_s"] == FIXED_DAY
    assert info["recording_software_version"] == "3.5.1" and isinstance(info["duration_s"], float)


def test_core_keeps_calibration_targets_without_the_result(made):
    setup, started = read_pldata(made("core").out / "notify.pldata")
    target = folders.TARGET | {"timestamp": pytest.approx(FIXED_DAY + 0.034, abs=1e-6)}
    assert setup["calib_data"] == {"ref_list": [target], "pupil_list": []}
    assert started["topic"] == "notify.recording.started"


def test_the_old_layout_becomes_streams_that_player_reads(made):
    out = made("old core").out
    assert [entry["norm_pos"] for entry in read_pldata(out / "gaze.pldata")] == [[0.5, 0], [0.5, 0.125]]
    (annotation,) = read_pldata(out / "annotation.pldata")
    assert re.fullmatch(r"event \d{6}", annotation["label"])
    targets = msgpack.unpackb((out / "offline_data/reference_locations.msgpack").read_bytes())["data"]
    assert targets == [[[20, 10], 1, pytest.approx(FIXED_DAY + 0.034, abs=1e-6)]]
    assert {"Data Format Version,v1.16", "Start Date,01.01.2000"} <= set((out / "info.csv").read_text().splitlines())


def test_neon_is_moved_to_the_nanosecond(made):
    original, out = made("neon").original, made("neon").out
    assert json.loads((out / "info.json").read_text())["start_time"] == FIXED_DAY * 10**9
    for name in ("Neon Sensor Module v1 ps1", "Neon Scene Camera v1 ps1", "gaze ps1", "event", "fixations ps1"):
        before, after = (np.fromfile(folder / f"{name}.time", "<i8") for folder in (original, out))
        assert (after - before).tolist() == [SHIFT_NS] * len(before)
    assert (out / "gaze ps1.raw").read_bytes() == (original / "gaze ps1.raw").read_bytes()
    assert list((out / "worn ps1.raw").read_bytes()) == [255, 0, 255, 255, 255]


def test_neon_fixations_lose_unknown_fields_and_do_not_tell_the_gaze_offset(made):
    out = made("neon").out
    stored = np.dtype(ast.literal_eval((out / "fixations.dtype").read_text()))
    assert np.fromfile(out / "fixations ps1.raw", stored).tolist() == [(1, FIXED_DAY * 10**9 + 9, 127.5, 46)]
    assert json.loads((out / "info.json").read_text())["gaze_offset"] == [0, 0]


def test_typed_text_and_head_motion_are_kept_only_when_asked_for(made):
    keeps = {"keep_text": True, "keep_head_motion": True}
    first, second, third = (entry["label"] for entry in read_pldata(made("core").out / "annotation.pldata"))
    assert first == third != second and re.fullmatch(r"event \d{6}", first)
    assert re.fullmatch(r"recording.begin\nevent \d{6}\nrecording.end\n", (made("neon").out / "event.txt").read_text())
    for layout in ("core", "neon", "invisible"):
        assert not [path for path in made(layout).out.iterdir() if "imu" in path.name or "odometry" in path.name]

    typed = read_pldata(made("core", **keeps).out / "annotation.pldata")[0]
    assert typed["label"] == "Jane sneezed" and typed["trial"] == 3 and "unix" not in typed
    assert read_pldata(made("core", **keeps).out / "odometry.pldata")[0]["position"] == [1, 2, 3]
    out = made("neon", **keeps).out
    assert "Jane sat down" in (out / "event.txt").read_text()
    assert struct.unpack("<q10f", (out / "imu ps1.raw").read_bytes()) == (
        FIXED_DAY * 10**9 + 7,
        3,
        0,
        0,
        0,
        2,
        *[0] * 5,
    )


def test_dates_are_kept_when_asked_for(made):
    kept = made("old core", keep_dates=True)
    assert np.load(kept.out / "gaze_timestamps.npy")[0] == START
    assert "Start Date,10.10.2024" in (kept.out / "info.csv").read_text()


def test_intrinsics_fit_the_drawn_pictures(made):
    drawn = camera(made("core").out / "eye0.intrinsics", "(192, 192)")
    assert drawn["camera_matrix"] == [[STANDARD_FOCAL_LENGTH, 0, 96], [0, STANDARD_FOCAL_LENGTH, 96], [0, 0, 1]]
    assert not np.any(drawn["dist_coefs"])
    assert camera(made("core").out / "world.intrinsics", "(80, 48)") == folders.SCENE_CAMERA | {"resolution": [80, 48]}
    small = camera(made("invisible").out / "eye1.intrinsics", "(32, 32)")
    assert small["camera_matrix"][0][0] == standard.focal_length((32, 32))
    assert camera(made("core", scope="eye").out / "eye0.intrinsics", "(192, 192)")["camera_matrix"][0][0] == 70
    assert camera(made("mobile", scope="eye").out / "eye0.intrinsics", "(192, 192)")["camera_matrix"][0][0] == 140


def test_neons_calibration_describes_each_half_of_the_drawn_pictures(made):
    contents = (made("neon").out / "calibration.bin").read_bytes()
    scene, right, left = np.frombuffer(contents[7:-4]).reshape(3, 33)
    assert scene.tolist() == list(range(1, 34))
    assert right[:6].tolist() == left[:6].tolist() == [STANDARD_FOCAL_LENGTH, 0, 96, 0, STANDARD_FOCAL_LENGTH, 96]
    assert struct.unpack("<I", contents[-4:])[0] == zlib.crc32(contents[:-4])


@pytest.mark.parametrize(
    ("layout", "focal_length"),
    [("core", 70.5), ("old core", 283), ("neon", 52.5), ("invisible", None), ("mobile", 140)],
)
def test_the_sources_focal_length_is_the_recorded_one_or_else_the_makers(made, layout, focal_length):
    recording = recording_in(made(layout).original)
    assert recording.focal_length(recording.eye_videos[0]) == focal_length


def test_the_blank_scene_has_the_scenes_size_and_times(made):
    with av.open(str(made("core").out / "world.mp4")) as container:
        frames = list(container.decode(video=0))
    assert [frame.time for frame in frames] == pytest.approx(np.arange(4) / 32, abs=1e-4)
    assert frames[-1].to_ndarray(format="gray").shape == (48, 80) and np.ptp(frames[-1].to_ndarray()) == 0


def test_neon_gets_a_scene_even_if_none_was_recorded(tmp_path):
    original = folders.neon(tmp_path / "in")
    for path in original.glob("Neon Scene*"):
        path.unlink()
    folders.anonymize(original, tmp_path / "out")
    assert np.fromfile(tmp_path / "out/Neon Scene Camera v1 ps1.time", "<i8")[0] == FIXED_DAY * 10**9 + 7
    with av.open(str(tmp_path / "out/Neon Scene Camera v1 ps1.mp4")) as container:
        assert container.streams.video[0].codec_context.width == 1600


@given(st.integers(10**18, 2 * 10**18), st.integers(-(10**12), 10**13))
def test_a_shift_keeps_intervals_exactly_and_strays_do_not_give_it_away(start, elapsed):
    scrubbing = Scrubbing(FIXED_DAY * 10**9 - start)
    moved = scrubbing.moved(np.array([start + elapsed, 0, 5, start + 10**16]))
    assert moved.tolist() == [FIXED_DAY * 10**9 + elapsed, 0, 0, 0]
    assert Scrubbing().moved(moved).tolist() == moved.tolist()
    seconds = np.array([start + elapsed, 0, 5, start + 10**16]) / 1e9
    assert [scrubbing.moved_seconds(value) for value in seconds] == scrubbing.moved(seconds).tolist()


def test_a_stray_timestamp_is_no_time_for_the_table(tmp_path):
    np.save(tmp_path / "eye0_timestamps.npy", [START, 0, START + 2])
    assert np.isnan(frame_seconds(tmp_path / "eye0.mp4")).tolist() == [False, True, False]


def test_frames_timed_by_another_clock_than_the_description_keep_their_intervals(tmp_path):
    original = folders.old_core(tmp_path / "in")
    (original / "info.csv").write_text("key,value\nStart Time (Synced),12.5\n")
    assert recording_in(original).scrubbing(keep_dates=False).shift_seconds == FIXED_DAY - START
