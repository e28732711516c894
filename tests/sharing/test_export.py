"""BIDS from a shared folder, read back as its recipient would."""

import gzip
import json
from pathlib import Path

import numpy as np
import pytest

from irisjax.data.names import read_names
from irisjax.synth.pose import Pose
from irisjax.synth.render import CAMERAS, render
from tests.conftest import save, save_video
from tests.trackers import folders

YAWS = (-6, -3, 0, 6)


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def stream(stem, number):
    description = json.loads(Path(f"{stem}_recording-eye{number}_physio.json").read_text())
    with gzip.open(f"{stem}_recording-eye{number}_physio.tsv.gz") as file:
        return description, np.genfromtxt(file, names=description["Columns"], missing_values="n/a")


def test_each_eye_the_trackers_gaze_events_and_participants_are_exported(cli):
    eyes = [render(3, CAMERAS["tracker"], Pose(yaw), np.random.default_rng(0)).image for yaw in YAWS]
    folders.core(Path("study/anna/ses-1/reading"))
    save_video(Path("study/anna/ses-1/reading/eye0.mp4"), [eye[::-1, ::-1] for eye in eyes])
    folders.neon(Path("study/ben/ses-1/reading"))
    for video in Path("study/ben").rglob("Neon Sensor*.mp4"):
        save_video(video, [np.hstack([eye, eye]) for eye in eyes])
    save_video(Path("study/carl/free view.mp4"), eyes), save(Path("study/carl/still.png"), eyes[0])
    Path("people.csv").write_text("id,age\nanna,31\nben,\ncarl,40\n")
    options = "--no-neutral-names", "--participants", "people.csv", "--columns", "age"
    assert cli("anonymize", "study", "-o", "shared", *options).code == 0 and len(read_names(Path("shared"))) >= 4
    Path("shared.private").rename("elsewhere")
    result = cli("export", "shared", "-o", "bids", "--sides", "left")
    assert result.code == 0 and "1 pictures or videos have no times" in result.err
    assert (
        Path("bids/participants.tsv").read_text() == "participant_id\tage\nsub-anna\t31\nsub-ben\tn/a\nsub-carl\t40\n"
    )

    core, neon = (f"bids/sub-{who}/ses-1/beh/sub-{who}_ses-1_task-reading" for who in ("anna", "ben"))
    plain = "bids/sub-carl/beh/sub-carl_task-freeview"
    for stem, number, side, rate in [
        (core, 1, "right", 128),
        (neon, 1, "left", 200),
        (neon, 2, "right", 200),
        (plain, 1, "left", 200),
    ]:
        description, samples = stream(stem, number)
        assert (description["RecordedEye"], description["SamplingFrequency"]) == (side, pytest.approx(rate, rel=1e-3))
        np.testing.assert_allclose(samples["timestamp"][:4], np.arange(4) / rate, atol=2e-6)
        assert samples["x_coordinate"][3] - samples["x_coordinate"][0] == pytest.approx(12, abs=2.5)  # also upside down

    _, gaze = stream(core, 2)
    assert [[x, y] for _, x, y in gaze.tolist()] == [folders.gaze(number)["norm_pos"] for number in range(3)]
    _, gaze = stream(neon, 3)
    assert gaze["x_coordinate"].tolist() == np.fromfile("study/ben/ses-1/reading/gaze ps1.raw", "<f4")[::2].tolist()
    events = np.genfromtxt(f"{core}_events.tsv", delimiter="\t", names=True, dtype=None)
    assert events["onset"].tolist() == [2] * 3 and len(set(events["trial_type"])) == 2

    assert "exists" in cli("export", "shared", "-o", "bids").err
    assert "not a folder that" in cli("export", "study", "-o", "other").err
    Path("shared/frames.csv").write_text(Path("shared/frames.csv").read_text()[:-40])
    assert cli("export", "shared", "-o", "other").code == 2 and not Path("other").exists()
