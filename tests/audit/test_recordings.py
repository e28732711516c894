"""What lies beside a tracker's eye videos is accepted as the anonymiser writes it, and refused with anything more."""

import json
import shutil
from functools import cache
from types import SimpleNamespace

import numpy as np
import pytest

import irisjax
from irisjax.data.shared_folder import read_settings, settings_bytes
from irisjax.data.trackers import tracker_of_eye_video
from irisjax.data.trackers.blank_video import GROUP_FRAMES, write_blank_video
from irisjax.data.trackers.tracker import Size
from tests.audit.conftest import anonymize
from tests.audit.test_containers import remuxed
from tests.trackers.folders import LAYOUTS, read_pldata, video, write_pldata


@pytest.fixture(scope="module")
def made(segmenter, tmp_path_factory):
    @cache
    def make(layout, **settings):
        root = tmp_path_factory.mktemp("recording")
        return LAYOUTS[layout](root / "in"), anonymize(root / "in", root / "out", segmenter, **settings)

    return make


@pytest.fixture
def recording(made, tmp_path):
    """Returns a layout's original, a copy of its whole output, and the recording's folder in that."""

    def copy(layout, **settings):
        original, out = made(layout, **settings)
        root = shutil.copytree(out, tmp_path / layout)
        folder = next(path.parent for path in root.rglob("*.mp4") if tracker_of_eye_video(path))
        return SimpleNamespace(original=original, root=root, folder=folder)

    return copy


def refused(copy):
    return {problem.file.rpartition("/")[2] for problem in irisjax.verify(copy.root).problems}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_all_that_is_written_is_verified(made, layout):
    found = irisjax.verify(made(layout)[1])
    assert found.problems == [] and len(found.checked) >= 6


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
def test_an_original_put_back_is_refused(recording, layout, names):
    copy = recording(layout)
    for name in names:
        shutil.copy(copy.original / name, copy.folder)
    assert refused(copy) >= set(names)


def test_one_more_field_is_enough(recording):
    copy = recording("core")
    entries = read_pldata(copy.folder / "gaze.pldata")
    write_pldata(copy.folder / "gaze.pldata", entries)
    assert refused(copy) == set()
    entries[-1]["base_data"][0]["diameter"] = 30.0
    write_pldata(copy.folder / "gaze.pldata", entries)
    info = json.loads((copy.folder / "info.player.json").read_text())
    (copy.folder / "info.player.json").write_text(json.dumps(info | {"age": 30}, indent=2) + "\n")
    assert refused(copy) == {"gaze.pldata", "info.player.json"}


def test_other_numbers_cannot_pass_as_gaze_or_as_an_eye_cameras_intrinsics(recording):
    copy = recording("neon")
    shutil.copy(copy.original / "eye_state ps1.raw", copy.folder / "gaze ps1.raw")
    assert "gaze ps1.raw" in refused(copy)
    copy = recording("core")
    shutil.copy(copy.folder / "world.intrinsics", copy.folder / "eye0.intrinsics")
    assert refused(copy) == {"eye0.intrinsics"}


def test_a_videos_timestamps_must_be_the_tables(recording):
    copy = recording("neon")
    (copy.folder / "Neon Sensor Module v1 ps1.time").write_bytes(b"")
    assert refused(copy) == {"Neon Sensor Module v1 ps1.mp4"}


@pytest.mark.parametrize(
    ("layout", "option", "names"),
    [
        ("neon", "keep_text", {"event.txt"}),
        ("neon", "keep_head_motion", {"imu ps1.raw", "imu ps1.time", "imu.dtype"}),
        ("old core", "keep_dates", {"info.csv", "gaze.pldata", "eye0_timestamps.npy"}),
    ],
)
def test_what_an_option_keeps_is_allowed_only_with_that_option(recording, layout, option, names):
    copy = recording(layout, **{option: True})
    assert refused(copy) == set()
    (copy.root / "run.json").write_bytes(settings_bytes(read_settings(copy.root)._replace(**{option: False})))
    assert refused(copy) >= names


@pytest.mark.parametrize("changed_frame", [None, 3, GROUP_FRAMES + 3])
def test_every_frame_of_the_scene_must_be_blank(recording, tmp_path, changed_frame):
    copy = recording("core")
    with (tmp_path / "blank.mp4").open("wb") as file:
        write_blank_video(file, Size(63, 48), np.arange(2 * GROUP_FRAMES + 5) / 30)
    numbers = iter(range(1000))

    def change(contents):
        return (
            (len(contents) + 196).to_bytes(4) + contents[4:] + b"Jane" * 50
            if next(numbers) == changed_frame
            else contents
        )

    remuxed(tmp_path / "blank.mp4", copy.folder / "world.mp4", change)
    assert refused(copy) == (set() if changed_frame is None else {"world.mp4"})


@pytest.mark.parametrize("times", [[5.0, 5.1], [1.7e9, 0, 1.7e9 + 1, 1.7e9 + 2], [np.nan, 1, 2, 3, 4, 5], "damaged"])
def test_the_output_of_a_damaged_recording_is_verified(cli, tmp_path, times):
    video(tmp_path / "in/eye0.mp4")
    np.save(tmp_path / "in/eye0_timestamps.npy", times)
    cli("anonymize", tmp_path / "in", "-o", tmp_path / "out")
    found = irisjax.verify(tmp_path / "out")
    assert found.problems == [] and any(checked.file == "eye0.mp4" for checked in found.checked)
