"""The anonymiser's folder: what it holds, and what it must not."""

import json
import re
import tracemalloc
from pathlib import Path

import av
import cv2
import numpy as np
import pytest

import irisjax
from irisjax.data.names import read_names
from irisjax.synth.render import recording
from tests.conftest import jpeg, person, save, save_jpegs, save_video, table

CLIP = [eye.image for eye, _ in recording(1_000_001, 8)]
NANOSECONDS = 1_728_546_105_870_000_001


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def files_in(folder):
    return sorted(path.relative_to(folder).as_posix() for path in Path(folder).rglob("*") if path.is_file())


def middle_of_largest_dark_patch(image):
    """A lid's shadow on a dark iris is a smaller patch than the pupil."""
    _, _, stats, middles = cv2.connectedComponentsWithStats(np.uint8(cv2.medianBlur(image, 9) < 35))
    return middles[1 + stats[1:, cv2.CC_STAT_AREA].argmax()]


def write_core(folder, frames=CLIP):
    save_video(folder / "eye0.mp4", [frame[::-1, ::-1] for frame in frames])
    np.save(folder / "eye0_timestamps.npy", 50 + np.arange(len(frames)) / 200)
    description = {"duration_s": 1.0, "start_time_system_s": 1728546105.87, "system_info": "User: Jane Doe"}
    (folder / "info.player.json").write_text(json.dumps(description))


def write_neon(folder):
    pairs = [np.hstack([frame, frame[:, ::-1]]) for frame in CLIP]
    for part in (1, 2):
        video = save_video(folder / f"Neon Sensor Module v1 ps{part}.mp4", pairs)
        (NANOSECONDS + part * 10**9 + np.arange(8) * 5_000_000).tofile(video.with_suffix(".time"))
    save_video(folder / "Neon Scene Camera v1 ps1.mp4", pairs)
    (folder / "info.json").write_text(json.dumps({"start_time": NANOSECONDS, "wearer_name": "Jane Doe"}))
    (folder / "wearer.json").write_text(json.dumps({"uuid": "1234", "name": "Jane Doe"}))


def test_the_folder_holds_no_name_date_key_or_hidden_file(cli, tmp_path):
    write_core(Path("in/Jane Doe/core")), write_neon(Path("in/Jane Doe/neon"))
    save_video(Path("in/Jane Doe/core/world.mp4"), CLIP), save(Path("in/Jane Doe/core/exports/Jane.png"), CLIP[0])
    save(Path("in/Jane Doe/Jane.png"), CLIP[0])
    result = cli("anonymize", tmp_path / "in", "-o", "out", "--key", "s3cret")
    assert result.code == 0 and all(name in result.err for name in ("world.mp4", "Scene Camera", "exports/Jane.png"))
    for name in files_in("out"):
        contents = name.encode() + Path("out", name).read_bytes()
        assert not any(word in contents for word in (b"Jane", b"s3cret", b"17285461", str(tmp_path).encode()))
        assert not any(part.startswith(".") for part in Path(name).parts)
    assert Path("out.private").stat().st_mode & 0o077 == 0
    names = {renaming.original: renaming for renaming in read_names(Path("out"))}
    first, second = (names[f"Jane Doe/neon/Neon Sensor Module v1 ps{part}.mp4"] for part in (1, 2))
    assert re.fullmatch(r"\d{4}/\d{6}\.png", names["Jane Doe/Jane.png"].output) and len(names) == 4
    assert first.synthetic_person == second.synthetic_person != names["Jane Doe/core/eye0.mp4"].synthetic_person
    times = np.fromfile(Path("out", second.output).with_suffix(".time"), "<i8")
    assert times.tolist() == [946_684_802_000_000_000 + 5_000_000 * frame for frame in range(8)]
    rows = [row for row in table(Path("out/frames.csv")) if row["file"] == second.output]
    assert [float(row["time"]) for row in rows[::2]] == pytest.approx(times / 1e9, abs=1e-5, rel=0)
    assert {row["status"] for row in rows} == {"open"}
    assert "other settings (key)" in cli("anonymize", "in", "-o", "out", "--key", "other").err


def test_a_withdrawn_recording_goes_with_all_its_files(cli):
    write_core(Path("anna")), write_core(Path("ben"), CLIP[:4])
    assert cli("anonymize", "anna", "ben", "-o", "out").code == 0
    gone = {r.participant: r.output for r in read_names(Path("out"))}["anna"].split("/")[0]
    assert cli("anonymize", "ben", "-o", "out").code == 0
    assert not Path("out", gone).exists() and [r.participant for r in read_names(Path("out"))] == ["ben"]
    assert len(table(Path("out/frames.csv"))) == 4


def test_what_may_be_an_eye_video_and_is_skipped_is_a_failure(cli):
    write_core(Path("in"))
    save_video(Path("in/clip.mp4"), CLIP), save_video(Path("in/eye1 (1).mp4"), CLIP)
    result = cli("anonymize", "in", "-o", "out")
    assert result.code == 1 and "irisjax: in/clip.mp4" in result.err
    names = {renaming.original: renaming.output for renaming in read_names(Path("out"))}
    assert len(names) == 2 and names["eye0.mp4"] == "eye0.mp4" and re.fullmatch(r"\d{6}\.mp4", names["eye1 (1).mp4"])


def test_scene_video_is_not_treated_even_without_timestamps(cli):
    save_video(Path("in/eye0.mp4"), CLIP), save_video(Path("in/world.mp4"), CLIP)
    assert cli("anonymize", "in", "-o", "out", "--scope", "eye").code == 0
    assert [renaming.original for renaming in read_names(Path("out"))] == ["eye0.mp4"]
    assert "never treated" in cli("anonymize", "in/world.mp4", "-o", "other").err


def test_sizes_times_and_duration_are_kept_and_metadata_is_not(cli):
    ticks = [*range(0, 1312, 328), *range(20000, 21312, 328)]
    save_jpegs(Path("in/gap.mp4"), map(jpeg, CLIP), (192, 192), ticks, title="Jane Doe")
    save_video(Path("in/odd.mp4"), [cv2.resize(frame, (401, 399)) for frame in CLIP])
    assert cli("anonymize", "in", "-o", "out", "--no-neutral-names", "--scope", "eye").code == 0
    for name in ("gap.mp4", "odd.mp4"):
        before, after = (list(irisjax.read_video(Path(folder, name))) for folder in ("in", "out"))
        assert [(f.shape, s.pts * s.time_base) for f, s in before] == [(f.shape, s.pts * s.time_base) for f, s in after]
        with av.open(f"in/{name}") as old, av.open(f"out/{name}") as new:
            assert old.duration == new.duration
        pupils = [middle_of_largest_dark_patch(frames[0][0]) for frames in (before, after)]
        np.testing.assert_allclose(*pupils, atol=1.5)
    assert b"Jane" in Path("in/gap.mp4").read_bytes() and b"Jane" not in Path("out/gap.mp4").read_bytes()
    assert cli("anonymize", "in/odd.mp4", "-o", "small", "--small", "--scope", "eye").code == 0
    assert next(Path("small").glob("*.mp4")).stat().st_size < Path("out/odd.mp4").stat().st_size / 2


def test_damaged_video_keeps_frames_and_timestamps_paired(cli):
    packets = list(map(jpeg, CLIP))
    save_jpegs(Path("in/bad/eye0.mp4"), [*packets[:3], bytes(500), *packets[4:]], (192, 192))
    cut = save_jpegs(Path("in/cut/eye0.avi"), packets, (192, 192), range(8))
    cut.write_bytes(cut.read_bytes()[: cut.stat().st_size * 2 // 3])
    for name in ("bad", "cut"):
        np.save(f"in/{name}/eye0_timestamps.npy", np.arange(8) / 200)
    for _ in range(2):  # a second run does nothing, but fails as the first did
        result = cli("anonymize", "in", "-o", "out", "--no-neutral-names")
        assert result.code == 1 and "cut/eye0.avi: is cut short" in result.err
    statuses = [row["status"] for row in table(Path("out/frames.csv")) if row["file"] == "bad/eye0.mp4"]
    frames = [frame for frame, _ in irisjax.read_video("out/bad/eye0.mp4")]
    assert statuses == ["open"] * 3 + ["unreadable"] + ["open"] * 4
    assert [frame.any() for frame in frames] == [status == "open" for status in statuses]
    assert 3 < len(list(irisjax.read_video("out/cut/eye0.mp4"))) == len(np.load("out/cut/eye0_timestamps.npy")) < 8


def test_a_file_that_comes_out_black_is_named(cli):
    save(Path("in/eye.png"), CLIP[0]), save(Path("in/wall.png"), 0 * CLIP[0] + 128)
    errors = cli("anonymize", "in", "-o", "out").err
    assert "in/wall.png" in errors and "in/eye.png" not in errors


def test_each_participant_is_one_synthetic_person(cli):
    for number, name in enumerate(("A", "B")):
        for shot in range(2):
            save(Path(f"{name}/day{shot}/eye.png"), person(number, shot).image)
    options = "--key", "k", "--per-participant", "--no-neutral-names", "--scope", "eye"
    assert cli("anonymize", "A", "B", "-o", "out", *options).code == 0
    assert cli("match", "out/A/day0/eye.png", "out/A/day1/eye.png").out.startswith("match")
    assert cli("match", "out/A/day0/eye.png", "out/B/day0/eye.png").out.startswith("no match")
    assert cli("anonymize", "A", "-o", "one", *options).code == 0
    assert [renaming.synthetic_person for renaming in read_names(Path("one"))] == ["day0", "day1"]


@pytest.mark.processes
def test_memory_does_not_grow_with_the_frames(cli):
    peaks = []
    for count in (400, 400, 1400):
        video = save_video(Path(f"{len(peaks)}.mp4"), (CLIP[number % 8] for number in range(count)))
        tracemalloc.start()
        assert cli("anonymize", video, "-o", f"out{len(peaks)}").code == 0
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] - peaks[1] < 0.4 * 1000 * 192 * 192
