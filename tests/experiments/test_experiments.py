"""Each experiment end to end, at a tiny size."""

import importlib
import json
import re
import shutil
from pathlib import Path

import numpy as np
import pytest

from experiments import published
from irisjax.cli import run
from irisjax.recognition.classifier import SMALL_CLASSIFIER
from irisjax.workflows.judging import Judge
from irisjax.workflows.methods import METHODS
from tests.conftest import finished, hosts, person, save, spawn, table
from tests.two_eyes import write_users_with_two_eyes

USERS_METHOD = """
from pathlib import Path

import numpy as np

def scaled():
    weight = np.load(Path(__file__).with_name("weight.npy"))
    return lambda eyes, donors, seeds: [np.uint8(np.where(eye.iris, weight, 1) * eye.image) for eye in eyes]
"""


@pytest.fixture(autouse=True)
def figures_are_not_drawn(monkeypatch):
    """They are still put together. Drawing them takes longer than the experiments."""
    monkeypatch.setattr("irisjax.reports.figures.save_figure", lambda *_: None)


@pytest.fixture
def small(backbone):
    return "--backbone", backbone, "--side", 32, "--epochs", 20, "--people", 4, "--shots", 3


@pytest.fixture
def experiment(small, tmp_path):
    def call(name, *options, status=0):
        arguments = list(map(str, ("-o", tmp_path / "run", *small, *options)))
        with pytest.raises(SystemExit) as stop:
            run(importlib.import_module(f"experiments.{name}").main, arguments)
        assert stop.value.code == status
        results = tmp_path / "run" / "results.json"
        return json.loads(results.read_text()) if results.exists() and not status else None

    return call


def write_people(folder, count):
    for number in range(count):
        for shot in range(3):
            save(folder / f"p{number}/{shot}.png", person(number, shot).image)
    return folder


def test_style_transfer_leaves_the_iris_code_matching(experiment, tmp_path, capsys):
    results = experiment("style_transfer", "--steps", 3)
    assert results["after"]["rank1"]["iriscode"] == 1 and len(results["images"]) == 3
    assert results["after"]["iris_code_distance"] != results["before"]["iris_code_distance"]
    assert all(image["losses"][-1] < image["losses"][0] for image in results["images"])
    assert len(list((tmp_path / "run" / "stylised").rglob("*.png"))) == 3
    assert "published after" in capsys.readouterr().out


def test_recognition_scores_a_picture_without_an_eye_as_an_error(experiment, tmp_path):
    data = write_people(tmp_path / "data", 4)
    save(data / "p0/2.png", 0 * person(0).image)
    results = experiment("recognition", "--data", data, "--matchers", "iriscode")
    assert results["iriscode"]["rank1"] == 11 / 12 and set(results["heads"]) == {"style", "cnn"}


def test_a_users_other_eye_is_no_missed_match(experiment, tmp_path):
    data = write_users_with_two_eyes(tmp_path / "data", users=3, pictures=4)
    code = experiment("recognition", "--data", data, "--matchers", "iriscode")["iriscode"]
    assert (code["rank1"], code["eer"]) == (1, 0)


def test_retrained_classifiers_learn_a_distortion_that_defeats_frozen_ones(experiment, monkeypatch):
    def quartered(strength, rng):
        return np.diag([1 - strength / 240, 1 - strength / 240, 1])  # the same for every picture

    monkeypatch.setattr("experiments.robustness.DISTORTIONS", {"rotation": quartered})
    results = experiment("robustness", "--every", 10, "--matchers", "style")["rotation"]
    assert results["0"]["style head, retrained"] == results["0"]["style head"]
    assert results["180"]["style head, retrained"]["accuracy"] > results["180"]["style head"]["accuracy"]


def test_the_iris_code_bears_small_turns_only_in_a_folder_that_0_2_0_began(experiment, tmp_path):
    """The folder is what this command left in release 0.2.0: its settings and its results under rotation."""
    out = Path(shutil.copytree(Path(__file__).with_name("robustness-0.2.0"), tmp_path / "run"))
    experiment("robustness", "--every", 10, "--seed", 1, status=2)
    turns = experiment("robustness", "--every", 10, "--protocol", "frozen", "--matchers", "iriscode")["rotation"]
    assert turns["0"]["iriscode"]["accuracy"] == 1 > turns["180"]["iriscode"]["accuracy"]
    assert turns["0"]["segmenter"]["iris IoU"] > 0.9 and "style head, retrained" not in turns["0"]
    assert not (out / "rotation").exists() and json.loads((out / "run.json").read_text())["format"] == 3


def test_the_benchmark_runs_what_is_asked_once_and_again_when_weights_or_data_change(experiment, tmp_path, monkeypatch):
    data, treated, treat = write_people(tmp_path / "data", 4), [], Judge._read_batch
    (tmp_path / "my_method.py").write_text(USERS_METHOD)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(Judge, "_read_batch", lambda *call: treated.extend(call[1].names) or treat(*call))

    def rows(*methods, weight=0.5):
        np.save(tmp_path / "weight.npy", np.float32(weight))
        treated.clear()
        experiment("obfuscation", "--data", data, "--matchers", "iriscode", "outlines", "style", "--methods", *methods)
        return {row["method"]: row for row in table(tmp_path / "run" / "table.csv")}

    first = rows("rubber-sheet", "anonymize-eye", "my_method.scaled")
    assert list(first) == treated == ["original", "rubber-sheet", "anonymize-eye", "my_method.scaled"]
    assert float(first["original"]["texture rank-1"]) == 1 and float(first["rubber-sheet"]["donor accepted"]) > 0.9
    assert float(first["anonymize-eye"]["texture rank-1"]) < 0.7
    assert float(first["rubber-sheet"]["IoU iris low"]) < float(first["rubber-sheet"]["IoU iris"]) < 1
    assert r"my\_method.scaled" in (tmp_path / "run" / "table.tex").read_text()
    names = [line.split("|")[1].strip() for line in (tmp_path / "run/published.md").read_text().splitlines()[4:9]]
    assert names == ["original", "(published)", "rubber-sheet", "(published)", "anonymize-eye"]

    retrained = rows("rubber-sheet", "my_method.scaled", weight=1)
    assert treated == ["my_method.scaled"] and retrained["rubber-sheet"] == first["rubber-sheet"]  # times included
    assert float(retrained["my_method.scaled"]["psnr"]) > 90 > float(first["my_method.scaled"]["psnr"])
    save(data / "p0/0.png", person(0, 9).image)
    rows("rubber-sheet")
    assert treated == ["original", "rubber-sheet"]


def test_a_dry_run_estimates_the_disk_and_writes_nothing(experiment, small, tmp_path, capsys, monkeypatch):
    monkeypatch.setattr("experiments.rehearsal.PICTURES_ON_CPU", 6)
    monkeypatch.setattr("experiments.rehearsal.GIGABYTE", 1e6)
    monkeypatch.setattr("experiments.bench.TIMED_CODES", 10)
    monkeypatch.setattr("experiments.obfuscation.write_results", lambda *_: None)
    data = write_people(tmp_path / "data", 4)
    options = "--data", data, "--matchers", "iriscode", "tuned-argus", "--retrain-steps", 0, "--methods", "blur:2"
    experiment("obfuscation", *options, "--dry-run")
    assert not (tmp_path / "run").exists()
    megabytes = float(re.search(r"disk: +(\S+)", capsys.readouterr().out)[1])
    experiment("obfuscation", *options)
    assert megabytes == pytest.approx(sum(path.stat().st_size for path in tmp_path.rglob("*.npz")) / 1e6, rel=0.35)


def test_the_papers_preset_asks_for_the_authors_segmenter(experiment, openeds, tmp_path, capsys):
    experiment("obfuscation", "--preset", "paper", "--data", openeds[0], "--gaze-data", openeds[1], status=2)
    assert "EfficientNet-B7" in capsys.readouterr().err and not (tmp_path / "run").exists()


def test_published_rows_are_those_of_the_same_work():
    assert [published.evaluations_of(epochs) for epochs in (1, 10, 20, 50, 200)] == [20, 20, 20, 60, 200]
    assert all(name.partition(":")[0] in (*METHODS, "original") for name in published.TABLE_1)
    assert not any(name.startswith("style-transfer") for name in published.TABLE_1)  # ours is another optimiser


@pytest.mark.parametrize(
    ("name", "option", "value"),
    [
        ("robustness", "--every", 0),
        ("recognition", "--side", 0),
        ("recognition", "--people", 0),
        ("recognition", "--epochs", 0),
        ("recognition", "--seed", -1),
        ("recognition", "--limit", 0),
        ("obfuscation", "--retrain-steps", -1),
        ("obfuscation", "--columns", "speed"),
        ("transfer_impact", "--matchers", "iriscode"),
        ("reconstructions", "--steps", 0),
        ("style_transfer", "--beta", "nan"),
        ("style_transfer", "--count", 0),
        ("identity_term", "--weight", 0),
    ],
)
def test_an_option_out_of_range_gets_one_line_and_leaves_no_folder(experiment, name, option, value, tmp_path, capsys):
    experiment(name, option, value, status=2)
    (line,) = capsys.readouterr().err.splitlines()
    assert option in line and not (tmp_path / "run").exists()


@pytest.mark.processes
def test_transfer_impact_on_two_hosts_of_two_devices_attacks_as_one_host_does(experiment, small, tmp_path):
    data = write_people(tmp_path / "data", 12)  # more than one host's batch
    options = "--data", data, "--matchers", "iriscode", "style", "cnn"
    hosts(*options, *small, "-o", tmp_path / "hosts", module="experiments.transfer_impact", JAX_NUM_CPU_DEVICES="2")
    spread = json.loads((tmp_path / "hosts" / "results.json").read_text())
    before, after = spread["before"], spread["after"]
    assert spread["hardware"].startswith("4 x") and "Table 4" in (tmp_path / "hosts" / "tables.md").read_text()
    assert after["not_measured"] == ["gaze"] and after["utility"]["psnr"] < before["utility"]["psnr"]

    alone, _ = experiment("obfuscation", *options, "--methods", "blur:2")["methods"]
    for ours, theirs in zip(before["attacks"], alone["attacks"], strict=True):
        assert (ours["rank1"], ours["eer"]) == pytest.approx((theirs["rank1"], theirs["eer"]), abs=0.01)


@pytest.mark.processes
def test_the_default_batches_suit_three_devices(small, tmp_path):
    data = "--data", write_people(tmp_path / "data", 4), "-o", tmp_path / "run"
    options = "--matchers", "style", "tuned-argus", "--retrain-steps", 1, "--methods", "noise"
    finished(spawn(*small, *data, *options, module="experiments.obfuscation", JAX_NUM_CPU_DEVICES="3"))
    results = json.loads((tmp_path / "run/results.json").read_text())
    (tuned,) = [attack for attack in results["methods"][0]["attacks"] if attack["matcher"] == "tuned-argus"]
    assert results["hardware"].startswith("3 x") and tuned["rank1"] == 1
    assert (tmp_path / "run/tradeoff.pdf").read_bytes().startswith(b"%PDF")


@pytest.mark.processes
def test_reconstructions_approach_the_style(small, tmp_path):
    finished(spawn(*small, "-o", tmp_path, "--steps", 4, "--layers", "relu1_1", module="experiments.reconstructions"))
    losses = json.loads((tmp_path / "results.json").read_text())["reconstruction_losses"]
    assert losses["relu1_1"]["end"] < losses["relu1_1"]["start"]


@pytest.mark.processes
def test_the_papers_preset_follows_the_authors_protocol(experiment, openeds, narrow_resnet, tmp_path, monkeypatch):
    donors_of = {}

    def note_donors():
        def method(eyes, donors, seeds):
            donors_of[eyes[0].image.shape] = [donor.image for donor in donors]
            return [eye.image for eye in eyes]

        return method

    monkeypatch.setitem(METHODS, "rubber-sheet", note_donors)
    monkeypatch.setattr("experiments.common.PAPER_CLASSIFIER", SMALL_CLASSIFIER)
    monkeypatch.setattr("experiments.bench.AUTHORS_DONOR", "test/0005/001.png")
    users = write_users_with_two_eyes(tmp_path / "users", users=2, pictures=3)
    data = "--data", users, "--gaze-data", openeds[1], "--segmenter", "default", "--gaze-segmenter", "default"
    options = "--preset", "paper", "--epochs", 1, "--matchers", "style", "--methods", "rubber-sheet"
    original, _ = experiment("obfuscation", *data, *options)["methods"]
    assert original["images"] == len(donors_of[240, 320]) == 2  # the held-out picture of each user
    np.testing.assert_array_equal(donors_of[400, 640], [person(5, 1, "headset").image] * 6)  # the validation split
    assert set(original["utility"]["gaze_error"]) == {"model", "appearance"}
    assert json.loads((tmp_path / "run/gaze appearance/model/model.json").read_text())["kind"] == "GazeNetwork"
