"""Clocks that count from a computer's start, that jump, or that differ within one recording."""

import json

import numpy as np
import pytest

import irisjax
from tests.conftest import save_video, table
from tests.trackers import folders
from tests.trackers.folders import FIXED_DAY, anonymize, read_pldata

WALL_CLOCK = 1_728_546_105.25


def booted(folder, start, seconds=(0, 0.25, 0.5, 0.75)):
    """A Pupil Core recording that began so long after its computer was started."""
    folders.video(folder / "eye0.mp4")
    for camera in ("eye0", "world"):
        np.save(folder / f"{camera}_timestamps.npy", start + np.array(seconds))
    (folder / "info.player.json").write_text(
        json.dumps({"start_time_synced_s": start, "start_time_system_s": WALL_CLOCK})
    )
    return folder


@pytest.mark.parametrize("start", [0.0, 2294.75, 86_000.5, -300.0])
def test_a_clock_that_counts_from_the_computers_start_is_moved(tmp_path, start):
    assert anonymize(booted(tmp_path / "in", start), tmp_path / "out") == 0
    expected = [FIXED_DAY + step / 4 for step in range(4)]
    assert np.load(tmp_path / "out/eye0_timestamps.npy").tolist() == expected
    assert [float(row["time"]) for row in table(tmp_path / "out/frames.csv")] == expected
    assert json.loads((tmp_path / "out/info.player.json").read_text())["start_time_synced_s"] == FIXED_DAY


def test_a_stray_zero_does_not_tell_when_the_computer_was_started(tmp_path):
    original = booted(tmp_path / "in", 2294.75, (-2294.75, 0, 0.25, 0.5))
    (original / "info.player.json").unlink()
    anonymize(original, tmp_path / "out")
    assert np.load(tmp_path / "out/eye0_timestamps.npy").tolist() == [0, FIXED_DAY, FIXED_DAY + 0.25, FIXED_DAY + 0.5]


def test_a_plain_video_that_begins_late_begins_at_zero(tmp_path):
    save_video(tmp_path / "in/a.mp4", np.zeros((3, 16, 16), np.uint8), ticks=[458_960, 458_961, 458_964])
    anonymize(tmp_path / "in", tmp_path / "out")
    assert [stamp.seconds for _, stamp in irisjax.read_video(tmp_path / "out/a.mp4")] == [0, 0.005, 0.02]
    assert [float(row["time"]) for row in table(tmp_path / "out/frames.csv")] == pytest.approx([0, 0.005, 0.02])


def test_annotations_on_another_clock_keep_their_place_or_are_named(tmp_path, logged):
    original = booted(tmp_path / "in", 2294.75)
    times = [2295.0, WALL_CLOCK + 0.5]
    folders.write_pldata(original / "annotation.pldata", [folders.annotation("a", timestamp=t) for t in times])
    assert anonymize(original, tmp_path / "out") == 0
    written = [entry["timestamp"] for entry in read_pldata(tmp_path / "out/annotation.pldata")]
    assert written == [FIXED_DAY + 0.25, FIXED_DAY + 0.5]
    folders.write_pldata(original / "annotation.pldata", [folders.annotation("a", timestamp=12.5)])
    assert anonymize(original, tmp_path / "out") == 1 and "annotation.pldata: some of its events" in logged.text
    assert read_pldata(tmp_path / "out/annotation.pldata")[0]["timestamp"] == 0


def test_a_clock_that_jumps_gets_one_line_and_keeps_its_times(tmp_path, logged):
    seconds = (0, 0.25, 8 * 3600, 8 * 3600 + 0.25)
    assert anonymize(booted(tmp_path / "in", 2294.75, seconds), tmp_path / "out") == 0
    assert logged.text.count("jumps by 8.0 hours") == 1
    assert (np.load(tmp_path / "out/eye0_timestamps.npy") - FIXED_DAY).tolist() == list(seconds)
    assert len(list(irisjax.read_video(tmp_path / "out/world.mp4"))) == 4


def test_timestamps_with_a_damaged_header_get_one_line(tmp_path, logged):
    path = booted(tmp_path / "in", 2294.75) / "eye0_timestamps.npy"
    path.write_bytes(path.read_bytes()[:40].ljust(path.stat().st_size, b"\0"))
    assert anonymize(tmp_path / "in", tmp_path / "out") == 1
    assert logged.text.count("not a list of timestamps") == 1 and len(table(tmp_path / "out/frames.csv")) == 4
