"""Resuming, refusing, devices and hosts."""

import errno
import json
import subprocess
import sys
import time

import numpy as np
import pytest

import irisjax
from irisjax.weights import store
from tests.conftest import finished, hosts, person, save, spawn, table


def test_importing_and_help_load_nothing_heavy():
    code = (
        "import sys, irisjax.cli, irisjax; assert 'jax' not in sys.modules; irisjax.style_loss, irisjax.polar_unwrap;"
    )
    code += "assert not {'orbax', 'grain', 'cv2', 'jaxopt'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
    assert all(getattr(irisjax, name) for name in irisjax.__all__)


@pytest.mark.parametrize("command", irisjax.cli.COMMANDS)
def test_every_command_has_help(cli, command):
    result = cli(*command.split(), "--help")
    assert result.code == 0 and f"irisjax {command}" in result.out


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("segment in -o in/out", "lies inside the input"),
        ("segment in/a.png -o in", "holds the input"),
        ("segment in -o full", "no irisjax run wrote"),
        ("segment full -o out", "no images or videos found"),
        ("segment in -o out --segmenter nope", "no such segmenter"),
        ("segment in -o out --masks nope", "no such folder of masks"),
        ("stylize in -o out --steps 0", "--steps must be"),
        ("stylize in -o out --backbone nope", "neither a file nor"),
        ("obfuscate in -o out --method smudge", "no such method"),
        ("obfuscate in -o out --method blur:-1", "must be above 0"),
        ("match in/a.png missing.png", "missing.png: cannot be read"),
        ("identify in full/notes.txt -o out.csv", "nor a file of templates"),
        ("train gaze -o out --data in", "no gaze labels"),
        ("frobnicate", "not a command"),
    ],
)
def test_a_bad_call_gets_one_line(cli, line, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save(tmp_path / "in/a.png", person(0).image)
    (tmp_path / "full").mkdir()
    (tmp_path / "full/notes.txt").write_text("mine")
    result = cli(*line.split())
    assert result.code == 2 and message in result.err and len(result.err.splitlines()) == 1
    assert sorted(f.name for f in tmp_path.rglob("*")) == ["a.png", "full", "in", "notes.txt"]


def test_a_full_disk_stops_cleanly_and_the_run_resumes(cli, people, tmp_path, monkeypatch):
    def full(path, content):
        with path.open("wb") as file:
            file.write(content[:10])
        raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr("pathlib.Path.write_bytes", full)
        result = cli("segment", people / "images", "-o", tmp_path)
    assert result.code == 2 and "No space left" in result.err and len(result.err.splitlines()) == 1
    assert [f.name for f in tmp_path.rglob("*") if f.is_file()] == ["run.json"]
    assert cli("segment", people / "images", "-o", tmp_path).code == 0


def test_changed_files_are_redone_and_changed_settings_refused(cli, tmp_path):
    source, out = tmp_path / "in", tmp_path / "out"
    for name in "abc":
        save(source / f"{name}.png", person(0).image)
    cli("segment", source, "-o", out)
    untouched = (out / "a.png").stat().st_mtime_ns
    save(source / "b.png", person(1, 0, "tracker").image), (out / "c.png").unlink()
    assert cli("segment", source, "-o", out).code == 0 and (out / "a.png").stat().st_mtime_ns == untouched
    assert irisjax.read_image(out / "b.png").shape == (192, 192) and (out / "c.png").exists()
    assert "other settings (overlays)" in cli("segment", source, "-o", out, "--overlays").err


def kill_when(process, happened):
    while not happened():
        assert process.poll() is None, process.stderr.read()
        time.sleep(0.005)
    process.kill()
    process.communicate()


def test_a_killed_run_resumes_without_redoing_anything(cli, tmp_path):
    out, image = tmp_path / "out", person(0, 0, "tracker").image
    for number in range(80):
        save(tmp_path / f"in/{number:03}.png", image)
    kill_when(spawn("anonymize", tmp_path / "in", "-o", out), lambda: len(list(out.glob(".receipts/*/[!.]*"))) >= 8)
    done = {file: file.read_bytes() for file in out.glob("[!.]*.png")}
    assert len(done) < 80 and cli("anonymize", tmp_path / "in", "-o", out).code == 0
    # Identities are random, so a redone file would differ. Only one that each thread was writing may.
    assert sum(file.read_bytes() != content for file, content in done.items()) <= irisjax.parallel.THREADS
    assert len(table(out / "frames.csv")) == 80 and not list(out.rglob(".partial-*"))


def weights(run):
    return np.concatenate([array.ravel() for _, array in sorted(store.load_arrays(run / "model")[0].items())])


def test_a_host_waits_for_a_slow_one_longer_than_a_collective_would(tmp_path):
    (tmp_path / "slow.py").write_text(
        "import time, jax; from irisjax import cli, parallel\n"
        "cli.run(lambda: time.sleep(6 * jax.process_index()) or parallel.sum_over_hosts(2) != 4)"
    )
    hosts(module="slow", PYTHONPATH=str(tmp_path), XLA_FLAGS="--xla_cpu_collective_timeout_seconds=3")


def test_training_is_the_same_killed_on_four_devices_and_on_two_hosts(cli, people, backbone, tmp_path):
    def line(name, epochs=40):
        options = f"--hidden 16 --epochs {epochs} --batch 8 --rate 1e-3 --standardise --segmenter masks".split()
        return "train", "classifier", "-o", tmp_path / name, "--data", people, "--backbone", backbone, *options

    assert cli(*line("plain")).code == 0
    kill_when(spawn(*line("killed"), IRISJAX_SAVE_SECONDS="0"), lambda: list(tmp_path.glob("killed/step-*")))
    assert not (tmp_path / "killed/model").exists() and cli(*line("killed")).code == 0
    np.testing.assert_array_equal(weights(tmp_path / "killed"), weights(tmp_path / "plain"))
    assert (tmp_path / "killed/metrics.jsonl").read_text() == (tmp_path / "plain/metrics.jsonl").read_text()
    finished(spawn(*line("four"), JAX_NUM_CPU_DEVICES="4"))
    hosts(*line("hosts"))
    for name in ("four", "hosts"):
        np.testing.assert_allclose(weights(tmp_path / name), weights(tmp_path / "plain"), atol=2e-3)


def test_stylising_is_the_same_on_four_devices_and_on_two_hosts(cli, backbone, tmp_path):
    for number in range(3):
        save(tmp_path / f"in/{number}.png", person(number).image)
    line = "stylize", tmp_path / "in", "--backbone", backbone, "--steps", 3, "-o"
    assert cli(*line, tmp_path / "one").code == 0
    finished(spawn(*line, tmp_path / "four", JAX_NUM_CPU_DEVICES="4"))
    hosts(*line, tmp_path / "hosts")
    for name in ("four", "hosts"):
        assert [row["file"] for row in table(tmp_path / name / "results.csv")] == ["0.png", "1.png", "2.png"]
        for number in range(3):
            ours, theirs = (irisjax.read_image(tmp_path / run / f"{number}.png").astype(int) for run in ("one", name))
            assert np.abs(ours - theirs).max() <= 1


def test_fine_tuning_the_segmenter_on_iris_masks(cli, people, tmp_path):
    for record in irisjax.open_dataset(str(people)):
        image, labels = record.read()
        save(tmp_path / "data/images" / record.name, image)
        save(tmp_path / "data/masks" / record.name, (labels == 2) * np.uint8(255))
    options = "--start", "default", "--steps", 3, "--batch", 4
    assert cli("train", "segmenter", "-o", tmp_path / "run", "--data", tmp_path / "data", *options).code == 0
    last = json.loads((tmp_path / "run/metrics.jsonl").read_text().splitlines()[-1])
    assert last["step"] == 3 and last["held-out iris IoU, set 0"] > 0.85 and (tmp_path / "run/metrics.png").exists()
    assert irisjax.load_segmenter(tmp_path / "run").name != irisjax.load_segmenter().name
