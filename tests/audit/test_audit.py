"""The audit's verdict and its page."""

import datetime
import io
import json
import shutil
from types import SimpleNamespace

import cv2
import numpy as np
import pytest

import irisjax
from irisjax.audit.origins import Pair
from irisjax.audit.recognisers import FALSE_ALARM_RATE, identifies, permutations_for
from irisjax.audit.usefulness import trueness_of
from irisjax.data.images import read_image
from irisjax.evaluation.attacks import evaluate_vectors
from irisjax.evaluation.trials import Provenance
from irisjax.synth.pose import Pose
from irisjax.synth.render import CAMERAS, render
from tests.audit.conftest import anonymize
from tests.conftest import person, save, save_video


@pytest.fixture
def audit(cli, tmp_path):
    def call(original, anonymized, *options):
        out = tmp_path / "audit"
        result = cli("audit", original, anonymized, "-o", out, *options)
        report = json.loads((out / "report.json").read_text())
        assert result.code == (report["verdict"] != "pass")
        page = (out / "report.html").read_text(encoding="utf-8")
        return SimpleNamespace(verdict=report["verdict"], out=result.out, report=report, page=page)

    return call


def test_a_board_can_file_the_page_of_a_pass(audit, study, anonymized, tmp_path):
    result = audit(study, anonymized())
    assert result.verdict == "pass" and result.report["people"] == 2 and result.report["sittings"] == 3
    assert datetime.date.today().isoformat() in result.page and irisjax.verify(anonymized()).digest in result.page
    assert (
        "Of 14 frames, 4 came out black" in result.page and "pseudonymous" in result.page and "consent" in result.page
    )
    assert result.page.count("<img") == 3 and not any(name in result.page for name in ("Alice", "Zoë", "film"))
    assert (tmp_path / "audit/report.json").stat().st_mode & 0o077 == 0
    assert audit(study, anonymized(), "--show-eyes").page.count("<img") == 6
    assert (tmp_path / "audit/report.html").stat().st_mode & 0o077 == 0


def test_the_page_warns_of_what_the_settings_keep_and_still_names_nobody(audit, study, anonymized):
    result = audit(study, anonymized(scope="eye", neutral_names=False))
    assert result.verdict == "pass" and "true outlines" in result.page and "true outlines" in result.out
    assert "Zoë" not in result.page


def test_a_strangers_untreated_eye_fails_and_is_not_shown(audit, study, shared):
    folder = shared()
    save(min(folder.rglob("*.png")), person(77).image)
    (folder / "<b>Alice.txt").touch()
    result = audit(study, folder)
    assert result.verdict == "fail" and result.page.count("<img") == 2 and "Alice" not in result.page


def test_the_owners_files_are_listed_as_unchecked_and_never_shown(audit, cli, study, shared):
    folder = shared()
    poster = save(folder / "poster & talk.png", person(77).image)
    assert cli("declare", folder, poster).code == 0
    assert f"{poster}: is the owner's own, and is not checked" in cli("verify", folder).out
    result = audit(study, folder)
    assert result.verdict == "pass" and "apart from 1 file" in result.report["summary"]
    assert result.report["owners_files"] == [poster.name] and poster.name not in str(result.report["checked"])
    assert "poster &amp; talk.png" in result.page and result.page.count("<img") == 3
    save(poster, person(78).image)
    assert audit(study, folder).verdict == "fail"


def test_a_folder_without_eyes_is_neither_missing_nor_a_person(audit, segmenter, tmp_path):
    save(tmp_path / "in/Alice/1.png", person(0).image)
    save(tmp_path / "in/stimuli/grey.png", np.full((100, 100), 125, np.uint8))
    report = audit(tmp_path / "in", anonymize(tmp_path / "in", tmp_path / "out", segmenter)).report
    assert report["passed"] and report["people"] == 1
    assert report["left_out"] == ["stimuli/grey.png"] and report["originals_without_output"] == []


def test_litter_keeps_a_folder_from_passing(audit, study, shared):
    folder = shared()
    (folder / ".DS_Store").touch()
    result = audit(study, folder)
    assert result.verdict == "not enough evidence" and "To remove the litter" in result.out


def test_what_is_missing_on_either_side_is_named(audit, study, anonymized, tmp_path):
    moved = shutil.copytree(study, tmp_path / "moved")
    (moved / "Zoë").rename(moved / "renamed")
    save(moved / "Bob/new.png", person(5).image)
    result = audit(moved, anonymized())
    assert result.verdict == "pass" and result.report["originals_without_output"] == ["Bob/new.png"]
    (alice,) = (file["file"] for file in result.report["files"] if file["original"] == "Alice/still.png")
    assert audit(moved / "Alice/still.png", anonymized() / alice).verdict == "pass"
    shutil.rmtree(moved / "Alice")
    result = audit(moved, anonymized())
    assert result.verdict == "not enough evidence" and result.report["outputs_without_original"] == [alice]


def test_names_are_printed_where_the_console_lacks_their_letters(cli, study, shared, tmp_path, monkeypatch):
    folder = shared()
    (folder / "Łukasz\x1b[2J").touch()
    console = io.TextIOWrapper(io.BytesIO(), "cp1252", write_through=True)
    monkeypatch.setattr("sys.stdout", console)
    assert cli("audit", study, folder, "-o", tmp_path / "Łódź").code == 1
    assert rb"\u0141ukasz\x1b[2J" in console.buffer.getvalue()


def test_an_earlier_report_is_gone_after_a_mistake(audit, cli, study, anonymized, tmp_path):
    audit(study, anonymized())
    assert cli("audit", "mistyped", anonymized(), "-o", tmp_path / "audit").code == 2
    assert not list((tmp_path / "audit").glob("report.*"))


def test_another_tools_file_fails_by_its_iris_and_never_passes(audit, tmp_path):
    original = save(tmp_path / "real.png", person(0).image)
    blurred = audit(original, save(tmp_path / "blurred.jpg", cv2.GaussianBlur(person(0).image, (0, 0), 1)))
    assert blurred.verdict == "fail" and blurred.report["files"][0]["shows_iris"] and "<img" not in blurred.page
    drawn = irisjax.anonymize(person(0).image, key="k")
    assert audit(original, save(tmp_path / "drawn.png", drawn)).verdict == "not enough evidence"
    assert audit(original, save(tmp_path / "blue.png", np.dstack([person(0).image, drawn, drawn]))).verdict != "pass"


def test_another_tools_folder_fails_by_linking(audit, people, tmp_path):
    """The tool paints each iris grey, and keeps the rest."""
    for path in people.glob("images/p[0-4]/[0-2].png"):
        image = read_image(path)
        labels = read_image(people / "masks" / path.parent.name / path.name)
        save(tmp_path / "in" / path.parent.name / path.name, image)
        save(tmp_path / "out" / path.parent.name / f"{path.stem}.jpg", np.where(labels == 2, np.uint8(110), image))
    result = audit(tmp_path / "in", tmp_path / "out")
    assert result.verdict == "fail" and not any(file["shows_iris"] for file in result.report["files"])
    assert any(attack["matcher"] == "picture" and attack["identifies"] for attack in result.report["attacks"])


def test_cameras_are_not_pooled(audit, tmp_path):
    for number, width in enumerate((200, 240, 280, 320)):
        for shot in range(3):
            for folder, eye in (("in", person(number, shot)), ("out", person(10 + 3 * number + shot))):
                save(tmp_path / folder / f"p{number}/{shot}.png", cv2.resize(eye.image, (width, width * 3 // 4)))
    result = audit(tmp_path / "in", tmp_path / "out")
    assert result.verdict == "not enough evidence" and "Linking was not tested" in result.out


def test_a_sure_attack_counts_among_any_number():
    attack_count = 400
    sources = [Provenance("eye", number // 3, number) for number in range(24)]
    vectors = np.repeat(np.eye(8), 3, axis=0) + np.random.default_rng(0).normal(0, 0.01, (24, 8))
    usual, *_ = evaluate_vectors("sure", sources, vectors)
    assert usual.rank1 == 1 and usual.p_value > FALSE_ALARM_RATE / attack_count
    patient, *_ = evaluate_vectors("sure", sources, vectors, permutations=permutations_for(attack_count))
    assert identifies(patient, attack_count) and not identifies(usual, attack_count)


def test_trueness_tells_the_same_movements_from_others(segmenter, tmp_path):
    rng = np.random.default_rng(0)
    poses = [Pose(*rng.uniform(-12, 12, 2), dilation=rng.uniform(0.3, 0.45)) for _ in range(32)]
    camera = CAMERAS["tracker"]
    real, drawn = ([render(who, camera, pose, rng).image for pose in poses] for who in (1_000_000, 1_000_001))
    original = save_video(tmp_path / "real.mp4", real)
    pairs = [
        Pair(name, save_video(tmp_path / name, frames), "real", original, Provenance("", "", ""))
        for name, frames in (("same.mp4", drawn), ("other.mp4", drawn[::-1]))
    ]
    same, other = trueness_of(pairs, segmenter)
    true_range = np.median([np.hypot(pose.yaw, pose.pitch) for pose in poses])
    assert same.gaze_range == pytest.approx(true_range, rel=0.25)
    assert same.gaze_error < 0.3 and same.pupil_error < 0.02
    assert other.gaze_error > 3 and other.pupil_error > 0.05
