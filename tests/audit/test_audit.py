"""The command, on the anonymiser's real output."""

import json
import os
import shutil
from types import SimpleNamespace

import numpy as np
import pytest

from irisjax.data.names import read_names
from irisjax.synth.render import recording
from tests.conftest import person, save, save_video


@pytest.fixture
def audit(cli, tmp_path):
    def call(original, anonymized, *options):
        out = tmp_path / "audit"
        result = cli("audit", original, anonymized, "-o", out, *options)
        report = json.loads((out / "report.json").read_text())
        return SimpleNamespace(code=result.code, out=result.out, report=report, page=(out / "report.html").read_text())

    return call


@pytest.fixture
def study(people, tmp_path):
    """Five people with three pictures each."""
    for number in range(5):
        shutil.copytree(people / f"images/p{number}", tmp_path / f"study/alice{number}", ignore=lambda *_: ["3.png"])
    return tmp_path / "study"


def test_default_output_passes_until_something_else_is_in_the_folder(audit, cli, study, tmp_path):
    shared = tmp_path / "shared"
    assert cli("anonymize", study, "-o", shared, "--key", "k", "--scope", "person").code == 0
    result = audit(study, shared)
    assert result.code == 0 and result.report["linking"] == "not found" and result.report["people"] == 5
    tried = {(attack["matcher"], attack["attacker"]) for attack in result.report["attacks"]}
    assert {("argus", "aware"), ("outlines", "retrained"), ("table", "retrained"), ("picture", "retrained")} <= tried
    assert "An anonymised eye" in result.page and "An original eye" not in result.page and "alice" not in result.page
    assert (tmp_path / "audit/report.json").stat().st_mode & 0o077 == 0
    kept = {path.name for path in (tmp_path / "audit").rglob("*") if path.is_file() and path.stat().st_size}
    assert kept == {"report.html", "report.json", "run.json"}

    one = shared / read_names(shared)[0].output
    result = audit(study / read_names(shared)[0].original, one)
    assert result.code == 0 and result.report["linking"] == "cannot tell"

    (one.parent / "notes.txt").write_text("Alice")
    result = audit(study / read_names(shared)[0].original.split("/")[0], one.parent)
    assert result.code == 1 and result.report["verdict"] == "not enough evidence" and "notes.txt" in result.out


def test_true_outlines_fail_unless_the_folder_says_that_it_keeps_them(audit, cli, study, tmp_path):
    shared = tmp_path / "shared"
    assert cli("anonymize", study, "-o", shared, "--key", "k", "--scope", "eye", "--no-neutral-names").code == 0
    settings = json.loads((shared / "run.json").read_text())
    (shared / "run.json").write_text(json.dumps(settings | {"scope": "person"}))
    result = audit(study, shared)
    assert (result.code, result.report["iris"], result.report["linking"]) == (1, "not found", "found")
    assert "<img" not in result.page


def test_a_very_large_audit_asks_for_a_higher_score_and_still_finds_a_copy(audit, people, monkeypatch):
    folder = people / "images/p0"
    assert audit(folder, folder).report["threshold"] == 0.73
    monkeypatch.setattr("irisjax.evaluation.audit.irises.USUAL_PICTURES", len(list(folder.iterdir())) / 100)
    result = audit(folder, folder)
    assert result.report["threshold"] == 0.76 and "0.76 or more is a match" in result.page
    assert all(file["shows_iris"] for file in result.report["files"])


def test_the_slow_recognisers_run_on_request(audit, people, backbone, tmp_path):
    for number in range(2):
        shutil.copytree(people / f"images/p{number}", tmp_path / f"two/p{number}", ignore=lambda *_: ["2.png", "3.png"])
    result = audit(tmp_path / "two", tmp_path / "two", "--vgg", "--backbone", backbone, "--show-eyes")
    assert result.code == 1 and all(file["shows_iris"] for file in result.report["files"])
    assert {"style", "cnn", "picture-style"} <= {attack["matcher"] for attack in result.report["attacks"]}
    assert "An original eye" in result.page and (tmp_path / "audit/report.html").stat().st_mode & 0o077 == 0


def test_a_video_passes(audit, cli, tmp_path):
    video = save_video(tmp_path / "in/a.mp4", [eye.image for eye, _ in recording(1_000_000, 40, rate=40)])
    assert cli("anonymize", video, "-o", tmp_path / "shared", "--key", "k").code == 0
    result = audit(video, tmp_path / "shared")
    assert result.code == 0 and result.report["files"][0]["frames"] == 40 and "Gaze before and after" in result.page


def test_strays_and_missing_outputs_are_named_whatever_their_names(audit, tmp_path):
    latin = os.fsdecode(b"caf\xe9.png")
    for name, number in ((latin, 0), ("b.png", 1)):
        save(tmp_path / "o" / name, person(number).image)
    save(tmp_path / "a" / latin, np.zeros((20, 20), np.uint8))
    result = audit(tmp_path / "o", tmp_path / "a")
    assert result.code == 0 and result.report["originals_without_output"] == ["b.png"] and "b.png" in result.out

    save(tmp_path / "a/backup" / latin, person(1).image)
    result = audit(tmp_path / "o", tmp_path / "a")
    assert result.report["verdict"] == "fail" and result.report["files"][0]["matched_original"] == "b.png"
    assert result.report["unchecked"] == [{"file": f"backup/{latin}", "reason": "it has no original"}]
    assert "backup/caf" in result.out and "caf" not in result.page


def test_an_earlier_report_never_outlives_a_later_run(audit, cli, tmp_path):
    out = tmp_path / "audit"
    (out / ".work/old").mkdir(parents=True)  # as a killed audit of release 0.2.0 left it
    (out / ".work/old/0.npz").write_text("templates")
    (out / "run.json").write_text('{"format": 1, "command": "audit", "segmenter": "UNet 0", "retrain_steps": 40}')
    original = save(tmp_path / "o.png", person(0).image)
    assert audit(original, save(tmp_path / "a.png", np.zeros((20, 20), np.uint8))).code == 0
    assert not (out / ".work/old").exists()

    result = cli("audit", original, original, "-o", out, "--matchers", "unheard-of")
    assert result.code != 0 and "unheard-of: no such matcher" in result.err
    assert not (out / "report.html").exists() and not (out / "report.json").exists()
