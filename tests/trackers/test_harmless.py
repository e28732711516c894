"""How the audit tells the anonymiser's side files from files that hold more."""

import json
import shutil

import av
import numpy as np
import pytest

from irisjax.data.recording_folder import forbidden, harmless
from irisjax.data.trackers import tracker_of_eye_video
from irisjax.data.trackers.blank_video import GROUP_FRAMES, is_blank_video, write_blank_video
from irisjax.data.trackers.tracker import Size
from tests.trackers import folders
from tests.trackers.folders import LAYOUTS, read_pldata, write_pldata


def doubted(folder, **keeps):
    """Return the names of the files, other than eye videos and settings, that are not harmless."""
    paths = [path for path in folder.rglob("*") if path.is_file() and path.name not in ("run.json", "frames.csv")]
    paths = [path for path in paths if not (path.suffix == ".mp4" and tracker_of_eye_video(path))]
    assert len(paths) >= 4
    return {path.name for path in paths if not harmless(path, **keeps)}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_all_that_is_written_is_harmless(made, layout):
    assert doubted(made(layout).out) == set()


@pytest.mark.parametrize(
    ("layout", "names"),
    [
        ("core", ["gaze.pldata", "notify.pldata", "annotation.pldata", "pupil.pldata", "blinks.pldata"]),
        ("core", ["world.mp4", "world.intrinsics", "info.player.json", "eye0_timestamps.npy", "gaze_timestamps.npy"]),
        ("old core", ["info.csv", "pupil_data"]),
        ("neon", ["info.json", "wearer.json", "calibration.bin", "event.txt", "event.time", "eye_state ps1.raw"]),
        ("neon", ["fixations ps1.raw", "fixations.dtype", "gaze ps1.time", "Neon Scene Camera v1 ps1.mp4"]),
    ],
)
def test_an_original_put_back_is_forbidden(made, copy_of_output, layout, names):
    out = copy_of_output(layout)
    for name in names:
        shutil.copy(made(layout).original / name, out)
    assert doubted(out) >= set(names)
    assert all(forbidden(out / name) for name in names)


def test_one_more_field_is_enough(copy_of_output):
    out = copy_of_output("core")
    entries = read_pldata(out / "gaze.pldata")
    write_pldata(out / "gaze.pldata", entries)
    assert doubted(out) == set()
    entries[-1]["base_data"][0]["diameter"] = 30.0
    write_pldata(out / "gaze.pldata", entries)
    info = json.loads((out / "info.player.json").read_text())
    (out / "info.player.json").write_text(json.dumps(info | {"age": 30}, indent=2) + "\n")
    assert doubted(out) == {"gaze.pldata", "info.player.json"}


def test_other_numbers_cannot_pass_as_gaze_or_timestamps(made, copy_of_output):
    out = copy_of_output("neon")
    shutil.copy(made("neon").original / "eye_state ps1.raw", out / "gaze ps1.raw")
    np.random.default_rng(0).integers(0, 1000, 50).tofile(out / "Neon Sensor Module v1 ps1.time")
    assert doubted(out) >= {"gaze ps1.raw", "Neon Sensor Module v1 ps1.time"}


def test_what_an_option_keeps_is_harmless_only_with_that_option(made):
    out = made("neon", keep_text=True, keep_head_motion=True).out
    assert doubted(out, keep_text=True, keep_head_motion=True) == set()
    assert doubted(out, keep_head_motion=True) == {"event.txt"}
    assert doubted(out, keep_text=True) == {"imu ps1.raw", "imu ps1.time", "imu.dtype"}
    dated = made("old core", keep_dates=True).out
    assert doubted(dated, keep_dates=True) == set()
    assert doubted(dated) >= {"info.csv", "gaze.pldata", "eye0_timestamps.npy"}


def test_a_file_outside_a_recording_is_neither_harmless_nor_forbidden(tmp_path):
    np.save(tmp_path / "numbers.npy", [1.0])
    assert harmless(tmp_path / "numbers.npy") is None and forbidden(tmp_path / "numbers.npy") is None


def blank(path, frames):
    with path.open("wb") as file:
        write_blank_video(file, Size(63, 48), np.arange(frames) / 30)
    return path


@pytest.mark.parametrize("frames", [1, 2 * GROUP_FRAMES + 5])
def test_a_blank_video_plays_to_its_end(tmp_path, frames):
    with av.open(str(blank(tmp_path / "world.mp4", frames))) as container:
        assert [np.ptp(frame.to_ndarray()) for frame in container.decode(video=0)] == [0] * frames
    assert is_blank_video(tmp_path / "world.mp4")


@pytest.mark.parametrize("change", [None, "title", "late frame", "appendix"])
def test_a_blank_video_with_anything_added_is_not_blank(tmp_path, change):
    path = tmp_path / "changed.mp4"
    source = blank(tmp_path / "world.mp4", GROUP_FRAMES + 3)
    with av.open(str(source)) as given, av.open(str(path), "w", options={"fflags": "+bitexact"}) as changed:
        if change == "title":
            changed.metadata["title"] = "Jane"
        stream = changed.add_stream_from_template(given.streams.video[0])
        packets = [packet for packet in given.demux(video=0) if packet.size]
        if change == "late frame":
            packets[-1].update(bytes(packets[-1])[:-1] + b"J")
        for packet in packets:
            packet.stream = stream
            changed.mux(packet)
    if change == "appendix":
        path.write_bytes(path.read_bytes() + bytes(2000))
    assert is_blank_video(path) == (change is None)
    assert not is_blank_video(folders.video(tmp_path / "real.mp4"))
