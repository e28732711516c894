"""The `train` commands: what they learn, what they refuse, and when they start again."""

import json
import os
import time
import zipfile
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import save_file

import irisjax
from irisjax.models.style_network import StyleNetwork
from irisjax.runs.migrations import _has_changed_since
from irisjax.transfer.practice import practice_iris
from irisjax.weights import store
from tests.conftest import finished, hosts, person, save, spawn
from tests.seeded import narrow_vgg

GAZE = ["train", "gaze", "--data", "data", "--segmenter", "masks", "--epochs", 3, "-o", "run"]
# Release 0.2.0 ran this with the narrow VGG on the same data, once to its end and once until step 8 of 20.
OLD_COMMAND = (
    "train classifier --data data --segmenter masks --hidden 4 --epochs 10 --batch 4 --rate 1e-2 --standardise"
)
OLD_RUNS = Path(__file__).with_name("runs-0.2.0.zip")


def weights(run):
    arrays, _ = store.load_arrays(Path(run, "model"))
    return np.concatenate([arrays[name].ravel() for name in sorted(arrays)])


def metrics(run):
    return [json.loads(line) for line in Path(run, "metrics.jsonl").read_text().splitlines()]


@pytest.mark.parametrize(
    "line",
    [
        "gaze --epochs -1",
        "gaze --epochs 0",
        "gaze --rate nan",
        "gaze --rate 0",
        "gaze --rate 1e39",
        "gaze --people 1",
        "gaze --seed 4294967296",
        "argus --seed -1",
        "argus --steps 0",
        "argus --batch 1",
        "argus --margin inf",
        "argus --phase-weight -1",
        "argus --people 2",
        "classifier --batch 0",
        "classifier --hidden 0",
        "classifier --dropout 1",
        "classifier --decay -1",
        "stylizer --steps 0",
        "stylizer --people 1",
        "stylizer --rate nan",
        "segmenter --steps 0",
        "segmenter --batch -2",
        "segmenter --rate nan",
        "segmenter --seed -1",
        "segmenter --people 0",
    ],
)
def test_an_option_out_of_range_gets_one_line_and_no_folder(cli, line, tmp_path):
    result = cli("train", *line.split(), "-o", tmp_path / "run")
    assert result.code == 2
    assert len(result.err.splitlines()) == 1
    assert line.split()[1] + " must be" in result.err
    assert not list(tmp_path.iterdir())


def test_corrected_labels_train_again_and_unchanged_ones_do_not(cli, data, no_figure):
    first = cli(*GAZE)
    first_weights = weights("run")
    os.utime(data / "gaze.csv")
    again = cli(*GAZE)
    assert (again.code, again.out, again.err) == (0, first.out, "")

    (data / "gaze.csv").write_text((data / "gaze.csv").read_text().replace(",2\n", ",1\n"))
    corrected = cli(*GAZE)
    assert corrected.code == 0
    assert "earlier results are kept in run/earlier-1" in corrected.err
    assert not np.allclose(weights("run"), first_weights)
    np.testing.assert_array_equal(weights("run/earlier-1"), first_weights)
    assert "other settings (seed)" in cli(*GAZE, "--seed", 1).err


def test_a_corrected_mask_gives_new_features(cli, data, no_figure):
    cli(*GAZE)
    for mask in data.glob("masks/*/0.png"):
        save(mask, np.roll(irisjax.read_image(mask), 9, axis=1))
    assert cli(*GAZE).code == 0
    assert not np.allclose(weights("run"), weights("run/earlier-1"))


def test_a_checkpoint_that_cannot_be_read_is_named_and_kept(cli, data, no_figure):
    first = cli(*GAZE)
    files = [file for file in Path("run/.work/checkpoints").rglob("*") if file.is_file()]
    largest = max(files, key=lambda file: file.stat().st_size)
    whole = largest.read_bytes()
    largest.write_bytes(b"cut")
    refused = cli(*GAZE)
    assert refused.code == 2 and "run/.work/checkpoints" in refused.err and all(map(Path.exists, files))
    largest.write_bytes(whole)
    assert cli(*GAZE).out == first.out
    assert not Path("run/earlier-1").exists()


@pytest.fixture
def old_runs(data, backbone, no_figure):
    with zipfile.ZipFile(OLD_RUNS) as archive:
        archive.extractall()
    return [*OLD_COMMAND.split(), "--backbone", backbone, "-o"]


def test_runs_of_0_2_0_resume_and_a_finished_one_keeps_its_result(cli, old_runs):
    expected_weights = weights("finished")
    expected_metrics = metrics("finished")
    for run in ("killed", "finished", "finished"):
        result = cli(*old_runs, run)
        assert (result.code, result.err) == (0, "")
        if run == "killed":  # its remaining steps drop other units than 0.2.0 did
            assert [row["step"] for row in metrics(run)] == [row["step"] for row in expected_metrics]
            assert metrics(run)[0] == pytest.approx(expected_metrics[0], abs=1e-5)
        else:
            np.testing.assert_allclose(weights(run), expected_weights, atol=1e-5)
            assert metrics(run) == [pytest.approx(row, abs=1e-5) for row in expected_metrics]
        assert sorted(entry.name for entry in Path(run).iterdir()) == [".work", "metrics.jsonl", "model", "run.json"]
    assert len(irisjax.load_classifier("finished").identities) == 4


def test_a_run_of_0_2_0_goes_on_from_its_checkpoint(cli, old_runs):
    description = Path("killed/step-000000008/model.json")
    marked = json.loads(description.read_text())
    marked["history"][0]["loss"] = 123.0
    description.write_text(json.dumps(marked))
    assert cli(*old_runs, "killed").code == 0
    assert metrics("killed")[0]["loss"] == 123
    assert "another command" in cli(*GAZE[:-1], "finished").err


@pytest.mark.parametrize("change", ["rewritten", "moved into place", "removed"])
def test_data_newer_than_a_run_of_0_2_0_is_noticed(old_runs, data, change):
    def is_unchanged():
        return not _has_changed_since([data], Path("finished/run.json"))

    assert is_unchanged()
    time.sleep(0.02)  # the file system's clock is coarse
    image = data / "images/p0/0.png"
    if change == "removed":
        image.unlink()
    else:
        image.write_bytes(b"another image")
    if change == "moved into place":
        os.utime(image, (0, 0))
    assert not is_unchanged()


def test_a_model_of_0_2_0_is_kept_aside_for_newer_data(cli, old_runs, data):
    old_weights = weights("finished")
    time.sleep(0.02)
    for image in data.glob("images/p0/*.png"):
        save(image, irisjax.read_image(image) // 2)
    result = cli(*old_runs, "finished")
    assert result.code == 0
    assert "earlier results are kept" in result.err
    np.testing.assert_array_equal(weights("finished/earlier-1"), old_weights)
    assert not np.allclose(weights("finished"), old_weights, atol=1e-4)


def test_a_classifier_learns_and_goes_on_with_its_backbone(cli, data, backbone, tmp_path):
    options = "--hidden 32 --epochs 12 --batch 4 --rate 2e-2 --standardise"
    line = f"train classifier --data data --segmenter masks {options} -o run"
    assert cli(*line.split(), "--backbone", backbone).code == 0
    assert Path("run/metrics.png").exists()
    names = irisjax.load_classifier("run")([person(number, 9) for number in range(4)])
    assert sum(name == f"p{number}" for number, name in enumerate(names)) >= 3
    save_file({name: 2 * tensor for name, tensor in narrow_vgg().items()}, tmp_path / "other.safetensors")
    with pytest.raises(irisjax.InputError, match="trained on"):
        irisjax.load_classifier("run", tmp_path / "other.safetensors")


def test_a_trained_argus_is_a_new_matcher(cli, data, no_figure):
    line = "train argus --data data --segmenter masks --start default --steps 1 --batch 2 -o run"
    assert cli(*line.split()).code == 0
    assert metrics("run")[0].keys() == {"step", "loss", "triplet", "phase", "uncertainty"}
    assert irisjax.load_matcher("run").version != irisjax.load_matcher("argus").version


def test_a_stylizer_learns_and_stylize_uses_it(cli, data, backbone, no_figure, monkeypatch):
    irises = [np.where(eye.iris, eye.image, np.uint8(255))[::8, ::8] for eye in map(person, range(2))]
    monkeypatch.setattr("irisjax.workflows.train_stylizer.practice_iris", irises.__getitem__)
    monkeypatch.setattr("irisjax.workflows.train_stylizer.CROP_SIDE", 32)
    monkeypatch.setattr("irisjax.transfer.learning.StyleNetwork", partial(StyleNetwork, widths=(8,)))
    assert cli("train", "stylizer", "--people", 2, "--steps", 150, "--backbone", backbone, "-o", "run").code == 0
    first, *_, last = metrics("run")
    assert last["style loss"] < 0.9 * first["style loss"]
    assert cli("stylize", data / "images/p0/0.png", "--network", "run", "-o", "out").code == 0
    assert store.model_digest(irisjax.load_style_network("run")) in Path("out/run.json").read_text()


def test_practice_irises_follow_from_the_person_and_lie_on_white():
    irises = [practice_iris(number) for number in (0, 0, 1)]
    np.testing.assert_array_equal(irises[0], irises[1])
    assert (irises[0] != irises[2]).mean() > 0.2
    assert all(iris.shape == (256, 256) and 0.1 < np.mean(iris < 255) < 0.7 for iris in irises)


@pytest.mark.processes
def test_training_is_the_same_killed_on_four_devices_and_on_two_hosts(cli, data, tmp_path, monkeypatch):
    monkeypatch.setenv("JAX_DISABLE_MOST_OPTIMIZATIONS", "1")  # the other processes compile as this one does

    def line(name):
        options = ["--segmenter", "masks", "--paper", "--epochs", 1400, "--rate", 1e-4]  # the paper's head has dropout
        return "train", "gaze", "--data", data, *options, "-o", tmp_path / name

    assert cli(*line("plain")).code == 0
    process = spawn(*line("killed"), IRISJAX_SAVE_SECONDS="0")
    while not Path("killed/metrics.jsonl").exists():
        assert process.poll() is None, process.stderr.read()
        time.sleep(0.005)
    process.kill()
    process.communicate()
    assert not Path("killed/model").exists()
    assert cli(*line("killed")).code == 0
    np.testing.assert_array_equal(weights("killed"), weights("plain"))
    assert metrics("killed") == metrics("plain")

    finished(spawn(*line("four"), JAX_NUM_CPU_DEVICES="4"))
    hosts(*line("hosts"))
    for name in ("four", "hosts"):
        np.testing.assert_allclose(weights(name), weights("plain"), atol=2e-4)
