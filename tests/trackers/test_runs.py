"""Side files over several runs, with damaged inputs, and in folders of other trackers."""

import pickle
import tracemalloc

import numpy as np
import pytest

from irisjax.data.trackers import core_streams, pldata
from irisjax.data.trackers.clock import Scrubbing
from irisjax.data.trackers.tracker import Draft
from irisjax.runs.inputs import list_inputs
from irisjax.workflows.anonymize.selection import FileKind, Selection
from tests.copying import AT_THE_TOP
from tests.trackers import folders
from tests.trackers.folders import anonymize, read_pldata


def errors(caplog):
    return [record.getMessage() for record in caplog.records if record.levelname == "ERROR"]


def inodes(folder):
    """A file that is written again gets a new inode while the old one exists."""
    paths = [path for path in folder.rglob("*") if path.is_file() and path.name not in AT_THE_TOP]
    return {path.name: path.stat().st_ino for path in paths}


def test_a_rerun_rewrites_only_what_changed_and_withdraws_what_is_gone(tmp_path):
    original, out = folders.core(tmp_path / "in"), tmp_path / "out"
    anonymize(original, out)
    first = inodes(out)
    anonymize(original, out)
    assert inodes(out) == first

    folders.write_pldata(original / "annotation.pldata", [folders.annotation("other")])
    (original / "blinks.pldata").unlink()
    anonymize(original, out)
    assert (
        inodes(out)["eye0.mp4"] == first["eye0.mp4"] and inodes(out)["annotation.pldata"] != first["annotation.pldata"]
    )
    assert first.keys() - inodes(out).keys() == {"blinks.pldata", "blinks_timestamps.npy"}


def test_a_users_file_is_never_lost(tmp_path, caplog):
    original, out = folders.old_core(tmp_path / "in"), tmp_path / "out"
    anonymize(original, out)
    (out / "world.mp4").write_text("the scene with its faces blurred")
    (out / "blinks.pldata").write_text("the user's own blinks")
    folders.write_pldata(original / "blinks.pldata", [folders.gaze(0)])
    assert anonymize(original, out) == 1 and "blinks.pldata: irisjax did not write" in errors(caplog)[0]
    assert (tmp_path / "out.private/withdrawn/world.mp4").read_text() == "the scene with its faces blurred"
    assert (out / "blinks.pldata").read_text() == "the user's own blinks"

    (out / "blinks.pldata").unlink()
    assert anonymize(original, out) == 0 and len(read_pldata(out / "blinks.pldata")) == 1


@pytest.mark.parametrize(
    ("layout", "names", "kept"),
    [
        (
            "core",
            ["gaze.pldata", "info.player.json", "world.intrinsics", "eye0.intrinsics", "world_timestamps.npy"],
            ["notify.pldata", "eye0.intrinsics"],
        ),
        ("neon", ["info.json", "calibration.bin", "fixations.dtype"], ["gaze ps1.raw", "event.txt"]),
    ],
)
def test_each_damaged_file_gets_one_line_in_every_run_and_stops_nothing(tmp_path, caplog, layout, names, kept):
    original, out = folders.LAYOUTS[layout](tmp_path / "in"), tmp_path / "out"
    for name in names:
        (original / name).write_bytes(b"\xc1 Jane \xff")
    for _ in range(2):
        caplog.clear()
        assert anonymize(original, out) == len(names)
        assert sorted(line.partition(":")[0] for line in errors(caplog)) == sorted(str(original / n) for n in names)
    assert all((out / name).is_file() for name in kept)
    assert not any((out / name).exists() for name in set(names) - set(kept))


@pytest.mark.parametrize(("layout", "name"), [("core", "gaze.pldata"), ("old core", "pupil_data")])
def test_a_stream_that_is_cut_short_keeps_its_first_entries(tmp_path, caplog, layout, name):
    original, out = folders.LAYOUTS[layout](tmp_path / "in"), tmp_path / "out"
    (original / name).write_bytes((original / name).read_bytes()[:-5])
    assert anonymize(original, out) == 1 and "cut short" in errors(caplog)[0]
    assert len(read_pldata(out / "gaze.pldata")) == len(np.load(out / "gaze_timestamps.npy")) == 2


def test_an_old_pickle_is_named_and_not_run(tmp_path, caplog):
    original = folders.old_core(tmp_path / "in")
    (original / "pupil_data").write_bytes(pickle.dumps({"gaze_positions": []}, protocol=2))
    assert anonymize(original, tmp_path / "out") == 1 and "pickle" in errors(caplog)[0]


def test_an_eye_video_named_alone_brings_no_gaze_along(made, tmp_path):
    anonymize(made("core").original / "eye0.mp4", tmp_path / "out")
    assert set(inodes(tmp_path / "out")) == {"eye0.mp4", "eye0_timestamps.npy", "eye0.intrinsics"}


def test_a_stream_is_not_held_in_memory(tmp_path):
    path = tmp_path / "gaze.pldata"
    folders.write_pldata(path, [folders.gaze(0) | {"padding": bytes(40_000)}] * 400)
    draft = Draft(tmp_path / "draft", Scrubbing())
    tracemalloc.start()
    core_streams.write_gaze("gaze", pldata.read_stream(path, draft), draft)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < path.stat().st_size / 2


def kinds(folder, names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()
    (given,), _ = list_inputs([folder])
    selection = Selection()
    return {file.name: selection.kind_of(given, file) for file in given.files}


def test_another_trackers_folder_gets_one_message_and_no_guess(tmp_path, caplog):
    found = kinds(tmp_path, ["recording.g3", "scenevideo.mp4", "eyevideo.mp4", "other.mp4", "meta/snap0.jpg"])
    assert [name for name, kind in found.items() if kind == FileKind.EYES] == ["eyevideo.mp4"]
    assert found["other.mp4"] == FileKind.UNKNOWN_VIDEO
    assert len(caplog.messages) == 1 and "Tobii Pro Glasses 3" in caplog.text


def test_the_video_of_a_cloud_download_is_the_scene(tmp_path):
    assert kinds(tmp_path, ["world_timestamps.csv", "8f3a_0.0-44.9.mp4"])["8f3a_0.0-44.9.mp4"] == FileKind.SCENE


def test_videos_with_unknown_data_get_a_message_and_plain_videos_none(tmp_path, caplog):
    kinds(tmp_path / "plain", ["a.mp4", "frames.csv", "notes.txt"])
    assert not caplog.messages
    kinds(tmp_path / "unknown", ["a.mp4", "b.mp4", "samples.idf"])
    assert len(caplog.messages) == 1 and "no recording that irisjax reads" in caplog.text


def test_head_motion_is_named_as_such(tmp_path):
    found = kinds(tmp_path, ["wearer.json", "extimu ps1.raw", "extimu ps1.time", "eye_state ps1.raw"])
    assert [name for name, kind in found.items() if kind == FileKind.HEAD_MOTION] == [
        "extimu ps1.raw",
        "extimu ps1.time",
    ]
