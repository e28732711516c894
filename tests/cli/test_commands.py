"""The commands that measure, restyle and recognise."""

import json
from pathlib import Path

import cv2
import numpy as np
import pytest

import irisjax
from irisjax.data.gallery import read_gallery
from irisjax.synth.pose import Pose
from irisjax.synth.render import CAMERAS, render
from tests.conftest import ROOT, person, save, save_video, table


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def posed(setup, pose):
    return render(1_000_000, CAMERAS[setup], pose, np.random.default_rng(0))


def test_synth_writes_a_data_set_and_videos(cli):
    assert cli("synth", "-o", "set", "--people", 2, "--shots", 2).code == 0
    samples = irisjax.open_dataset("set")
    np.testing.assert_array_equal(samples[3].read(), (person(1, 1).image, person(1, 1).labels))
    assert np.linalg.norm(samples[3].gaze) == pytest.approx(1)
    assert cli("synth", "-o", "clip", "--people", 1, "--frames", 9, "--setup", "tracker").code == 0
    assert len(list(irisjax.read_video("clip/videos/0000.mp4"))) == len(table(Path("clip/gaze.csv"))) == 9


def test_segment_writes_labels_geometry_and_overlays(cli):
    left, right = person(0, 0, "tracker"), person(1, 0, "tracker")
    save(Path("in/sub/é one.JPG"), left.image)
    save_video(Path("in/neon.mp4"), [np.hstack([left.image, right.image])] * 3)
    assert cli("segment", "in", "-o", "out", "--overlays").code == 0
    assert (irisjax.read_image("out/sub/é one.png") == left.labels).mean() > 0.97
    assert (next(irisjax.read_video("out/neon.mp4"))[0] == np.hstack([left.labels, right.labels])).mean() > 0.97
    rows = table(Path("out/geometry.csv"))
    assert [row["eye"] for row in rows] == list("0101010")
    assert float(rows[1]["pupil_x"]) == pytest.approx(192 + right.outline.pupil.x, abs=0.5)
    assert sorted(path.name for path in Path("out/overlays").rglob("*.*")) == ["neon.mp4", "é one.png"]


def test_learnt_gaze_marks_blinks_and_refuses_another_camera(cli):
    save_video(Path("in/clip.mp4"), [posed("headset", pose).image for pose in (Pose(15, -5), Pose(openness=0))])
    save(Path("in/other.png"), person(0).image)
    result = cli("gaze", "in", "-o", "gaze.csv", "--model", "headset-model")
    assert result.code == 1 and "other.png: is 320x240" in result.err
    looking, blinking = table(Path("gaze.csv"))
    assert (float(looking["yaw"]), float(looking["pitch"])) == pytest.approx((15, -5), abs=5)
    assert (looking["blink"], blinking["blink"], blinking["x"]) == ("0", "1", "")


def test_every_eye_of_a_picture_is_treated_and_one_without_an_iris_is_hidden(cli):
    left, right = person(0, 0, "tracker"), person(1, 0, "tracker")
    shut = posed("tracker", Pose(openness=0)).image
    source = np.hstack([left.image, right.image, shut, np.full_like(shut, 90)])
    save(Path("in/a.png"), source)
    result = cli("obfuscate", "in", "-o", "out", "--method", "noise:0.3", "--layout", "1x4")
    assert result.code == 0 and "no iris was found in 1 pictures of an eye, which are black" in result.err
    output = irisjax.read_image("out/a.png")
    first, second, third, _ = np.hsplit(output != source, 4)
    for changed, eye in ((first, left), (second, right)):
        assert changed[eye.iris].mean() > 0.85 and changed[eye.labels == 0].mean() < 0.01
    assert not third.any() and not np.hsplit(output, 4)[3].any()
    rows = [(row["eye"], row["eye_status"]) for row in table(Path("out/results.csv"))]
    assert rows == [("0", "open"), ("1", "open"), ("2", "closed"), ("3", "no eye")]


def test_stylize_changes_the_iris_alone_and_carries_on_past_bad_files(cli, backbone):
    eye, shut = person(0), posed("scanner", Pose(openness=0))
    pairs = {
        "a/good": (eye.image, eye.labels),
        "shut": (shut.image, shut.labels),
        "small": (eye.image, eye.labels[:99]),
    }
    for name, (image, mask) in pairs.items():
        save(Path(f"images/{name}.png"), image), save(Path(f"masks/{name}.png"), mask)
    Path("images/broken.png").write_text("not a picture")
    save(Path("masks/broken.png"), eye.labels)
    save(Path("style.png"), np.random.default_rng(0).integers(0, 256, (50, 70), np.uint8))
    options = "--masks", "masks", "--backbone", backbone, "--style", "style.png", "--steps", 3
    result = cli("stylize", "images", "-o", "out", *options)
    *failures, summary = result.err.splitlines()
    assert result.code == 1 and len(failures) == 3 and summary == "Eyes found: 1 in 1 file."
    assert all(text in result.err for text in ("broken.png: not an image", "shut.png: the eye is closed", "320x99"))
    changed = irisjax.read_image("out/a/good.png") != eye.image
    assert not changed[~eye.iris].any() and changed[eye.iris].mean() > 0.8
    assert [row["file"] for row in table(Path("out/results.csv"))] == ["a/good.png"]


def test_stylize_fast_takes_pictures_and_video_and_loads_no_vgg(cli, monkeypatch):
    monkeypatch.delattr("irisjax.weights.published.load_vgg")
    eye, donor = person(0), person(1)
    save(Path("in/picture.png"), eye.image)
    save_video(Path("in/video.mp4"), [eye.image] * 3)
    save(Path("donor.png"), np.uint8(0.6 * donor.image))
    assert cli("stylize", "in", "-o", "out", "--fast", "--style", "donor.png").code == 0
    frames = [frame for frame, _ in irisjax.read_video("out/video.mp4")]
    assert len(frames) == 3 and len(table(Path("out/results.csv"))) == 4
    for image in irisjax.read_image("out/picture.png"), frames[-1]:
        assert image[eye.iris].mean() == pytest.approx(0.6 * donor.image[donor.iris].mean(), rel=0.15)
    refused = cli("stylize", "in", "-o", "other", "--fast", "--steps", 3)
    assert refused.code != 0 and "belong to the optimiser" in refused.err and not Path("other").exists()


def test_stylize_without_input_shows_restyled_eyes(cli, backbone, monkeypatch):
    shown = []
    monkeypatch.setattr("irisjax.reports.sheet.draw_sheet", lambda *arguments: shown.extend(arguments))
    result = cli("stylize", "-o", "out", "--backbone", backbone, "--steps", 3)
    path, title, eyes, _, images = shown
    assert result.code == 0 and str(path) in result.out and "rendered" in title and len(eyes) == 3
    for eye, image in zip(eyes, images, strict=True):
        assert (image != eye.image)[eye.iris].mean() > 0.5 and (image == eye.image)[~eye.iris].all()


def test_a_researcher_adds_a_method_with_one_function(cli, people):
    Path("mine.py").write_text("import irisjax\ndef invert(): return irisjax.on_iris(lambda key, iris: 1 - iris.image)")
    options = "--method", "mine.invert", "--masks", people / "masks", "--style", people / "images"
    assert cli("obfuscate", people / "images", "-o", "out", *options).code == 0
    eye = person(0)
    np.testing.assert_array_equal(irisjax.read_image("out/p0/0.png"), np.where(eye.iris, 255 - eye.image, eye.image))
    assert all(row["file"][:2] != row["donor"][:2] for row in table(Path("out/results.csv")))


@pytest.mark.parametrize("matcher", ["iriscode", "argus"])
def test_a_turned_eye_matches_and_reports_its_turn(cli, matcher):
    eye = person(0)
    turn = cv2.getRotationMatrix2D((160, 120), -7, 1)
    turned = cv2.warpAffine(eye.image, turn, (320, 240), borderMode=cv2.BORDER_REPLICATE)
    flat = np.where(eye.labels == 2, 120, eye.image).astype(np.uint8)
    images = eye.image, turned, person(1).image, flat, 0 * eye.image
    first, *others = (save(Path(f"{number}.png"), image) for number, image in enumerate(images))
    reports = [json.loads(cli("match", first, other, "--matcher", matcher, "--json").out) for other in others]
    assert [report["decision"] for report in reports] == ["match", "no match", "unusable", "unusable"]
    assert reports[0]["rotation"] == pytest.approx(7, abs=1.5)


@pytest.mark.parametrize(("matcher", "least"), [("iriscode", 1), ("argus", 1), ("style", 0.5), ("cnn", 0.3)])
def test_identify_from_a_folder_and_from_saved_templates(cli, people, backbone, matcher, least):
    for number in range(8):
        save(Path(f"probes/p{number}.png"), person(number, 9).image)
    options = "--matcher", matcher, "--backbone", backbone
    assert cli("identify", "probes", people / "images", "-o", "a.csv", *options).code == 0
    assert np.mean([row["probe"] == f"{row['identity']}.png" for row in table(Path("a.csv"))]) >= least
    assert cli("enroll", people / "images", "-o", "g.npz", *options).code == 0
    assert Path("g.npz").stat().st_mode & 0o077 == 0
    assert cli("identify", "probes", "g.npz", "-o", "b.csv", "--matcher", matcher).code == 0  # it recorded its backbone
    assert table(Path("a.csv")) == table(Path("b.csv"))
    other = "argus" if matcher == "iriscode" else "iriscode"
    assert "made by" in cli("identify", "probes", "g.npz", "-o", "c.csv", "--matcher", other).err


def test_every_eye_of_a_picture_is_matched_enrolled_and_identified(cli):
    def side_by_side(name, *numbers, shot):
        return save(Path(name), np.hstack([person(number, shot).image for number in numbers]))

    anna = side_by_side("known/anna/both.png", 0, 1, shot=0)
    ben = side_by_side("known/ben/both.png", 2, 3, shot=0)
    probe = side_by_side("probes/a.png", 4, 1, shot=1)
    side_by_side("probes/b.png", 2, shot=1), side_by_side("probes/c.png", 4, 5, shot=1)
    assert cli("match", anna, probe).out.startswith("match") and cli("match", ben, probe).out.startswith("no match")
    assert cli("enroll", "known", "-o", "stated.npz", "--layout", "1x1").code == 0
    assert read_gallery(Path("stated.npz")).identities.tolist() == ["anna", "ben"]
    assert cli("enroll", "known", "-o", "g.npz").code == 0
    assert read_gallery(Path("g.npz")).identities.tolist() == ["anna", "anna", "ben", "ben"]
    assert cli("identify", "probes", "g.npz", "-o", "found.csv").code == 0
    found = [row["identity"] if row["decision"] == "match" else None for row in table(Path("found.csv"))]
    assert found == ["anna", "ben", None]


def test_templates_of_format_1_still_identify(cli):
    """The file holds `irisjax enroll`'s templates of the first two people of `irisjax synth`."""
    gallery = ROOT / "tests/recognition/gallery-format-1.npz"
    for number in range(3):
        save(Path(f"probes/{number}.png"), person(number, 5).image)
    assert read_gallery(gallery).identities.tolist() == ["0000", "0001"]
    assert cli("identify", "probes", gallery, "-o", "found.csv").code == 0
    found = [row["identity"] if row["decision"] == "match" else None for row in table(Path("found.csv"))]
    assert found == ["0000", "0001", None]
