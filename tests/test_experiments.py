"""Each experiment end to end, at a tiny size."""

import importlib
import json
import re

import pytest

from irisjax.cli import run
from tests.conftest import ROOT, hosts, person, save, table


@pytest.fixture
def experiment(backbone, tmp_path):
    def call(name, *options):
        small = "-o", tmp_path, "--backbone", backbone, "--side", 32, "--epochs", 20, "--people", 4, "--shots", 3
        with pytest.raises(SystemExit) as stop:
            run(importlib.import_module(f"experiments.{name}").main, list(map(str, (*small, *options))))
        assert stop.value.code == 0
        return json.loads((tmp_path / "results.json").read_text())

    return call


def test_style_transfer_leaves_the_iris_code_matching(experiment):
    results = experiment("style_transfer", "--side", 112, "--steps", 3)
    assert results["after"]["rank1"]["iris code"] == 1 and len(results["images"]) == 3
    assert results["after"]["iris_code_distance"] > results["before"]["iris_code_distance"]


def test_reconstructions_approach_the_style(experiment):
    losses = experiment("reconstructions", "--steps", 6)["reconstruction_losses"]
    assert len(losses) == 5 and all(loss["end"] < loss["start"] for loss in losses.values())


def test_recognition_on_the_openeds_layout(experiment, openeds):
    results = experiment("recognition", "--data", openeds[0])
    assert results["iris code"]["rank1"] > 0.8 and set(results["heads"]) == {"style", "cnn"}


def test_the_iris_code_bears_small_turns_only(experiment):
    turns = experiment("robustness", "--every", 2)["rotation"]
    assert turns["10"]["iris code"]["accuracy"] == 1 > turns["180"]["iris code"]["accuracy"]


def test_transfer_impact_is_the_same_on_two_hosts_of_two_devices(experiment, backbone, tmp_path, tmp_path_factory):
    data, other = tmp_path_factory.mktemp("data"), tmp_path_factory.mktemp("hosts")
    for number in range(36):  # more than one host's chunk
        save(data / f"{number // 3}/{number}.png", person(number // 3, number % 3).image)
    options = "--data", data, "--retrain-steps", 2
    alone = experiment("transfer_impact", *options)
    assert alone["after"]["not_measured"] == ["gaze"] and alone["after"]["psnr"] < alone["before"]["psnr"]
    assert "Table 4" in (tmp_path / "tables.md").read_text()
    options += ("-o", other, "--backbone", backbone, "--side", 32, "--epochs", 20)
    hosts(*options, module="experiments.transfer_impact", JAX_NUM_CPU_DEVICES="2")
    spread = json.loads((other / "results.json").read_text())
    assert spread["hardware"].startswith("4 x") and spread["after"]["iou"] == pytest.approx(alone["after"]["iou"], 0.01)
    for ours, theirs in zip(spread["before"]["attacks"], alone["before"]["attacks"], strict=True):
        assert (ours["rank1"], ours["eer"]) == pytest.approx((theirs["rank1"], theirs["eer"]), abs=0.01)


def test_the_obfuscation_table_and_its_resumption(experiment, people, tmp_path):
    experiment("obfuscation", "--data", people, "--retrain-steps", 0)
    rows = {row["method"]: row for row in table(tmp_path / "table.csv")}
    assert float(rows["blur:2"]["texture rank-1"]) == 1 and float(rows["rubber-sheet"]["donor accepted"]) > 0.9
    assert float(rows["anonymize-eye"]["iris code, unaware: rank1"]) < 0.4
    experiment("obfuscation", "--data", people, "--retrain-steps", 0, "--methods", "blur:2+noise:0.1")
    again = {row["method"]: row for row in table(tmp_path / "table.csv")}
    assert again.pop("blur:2+noise:0.1") and again == rows  # measured times included


def test_the_examples_in_the_docs(vgg, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("irisjax.load_vgg", lambda name=None: vgg, raising=False)
    blocks, names = re.findall(r"```python\n(.*?)```", (ROOT / "docs/python.md").read_text(), re.DOTALL), {}
    assert len(blocks) > 3
    for block in blocks:
        exec(block, names)
