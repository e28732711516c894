"""Help, refusals, resuming, devices and hosts."""

import errno
import io
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest

import irisjax
from irisjax.cli import COMMANDS, run
from tests.conftest import ROOT, finished, hosts, person, save, spawn, table


@pytest.mark.processes
def test_importing_and_help_load_nothing_heavy():
    code = """
import sys, irisjax, irisjax.cli
assert "jax" not in sys.modules
irisjax.style_loss, irisjax.polar_unwrap
assert not {"orbax", "grain", "cv2", "jaxopt"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", code], check=True)


def test_every_public_name_exists_and_is_documented():
    assert all(getattr(irisjax, name).__doc__ for name in irisjax.__all__)


@pytest.mark.parametrize("command", COMMANDS)
def test_every_command_has_plain_help_with_an_example(cli, command):
    result = cli(*command.split(), "--help")
    text = " ".join(result.out.replace("│", " ").split())
    assert result.code == 0 and f"Example: irisjax {command}" in text
    for riddle in ("{None}", "(default: )", "(default: None)", "PATH PATH", " STR"):
        assert riddle not in text


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("segment in -o in/out", "lies inside the input"),
        ("segment in/a.png -o in", "holds the input"),
        ("segment in -o full", "no irisjax run wrote"),
        ("segment full -o out", "no images or videos found"),
        ("segment nope -o out", "nope: cannot be read"),
        ("segment in -o out --segmenter nope", "no such segmenter"),
        ("segment in -o out --masks nope", "no such folder of masks"),
        ("segment in -o gs://bucket/run", "gs://bucket/run: irisjax writes to local folders only"),
        ("enroll in -o s3://bucket/g.npz", "local folders only"),
        ("gaze in -o gs://bucket/gaze.csv --model headset-model", "local folders only"),
        ("anonymize in -o out --per-participant", "needs --key"),
        ("stylize in -o out --steps 0", "--steps must be"),
        ("stylize in -o out --beta nan", "--beta must be"),
        ("stylize in -o out --backbone nope", "neither a file nor"),
        ("obfuscate in -o out --method smudge", "no such method"),
        ("obfuscate in -o out --method blur:-1", "must be above 0"),
        ("synth -o out --people 0", "--people must be"),
        ("match in/a.png missing.png", "missing.png: cannot be read"),
        ("match in/a.png in/a.png --threshold nan", "--threshold must be"),
        ("identify in full/notes.txt -o out.csv", "nor a file of templates"),
        ("identify in in -o full/notes.txt", "must be a .csv file"),
        ("train gaze -o out --data in", "no gaze label"),
        ("frobnicate", "not a command"),
    ],
)
def test_a_bad_call_gets_one_line_and_writes_nothing(cli, line, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save(Path("in/a.png"), np.zeros((16, 16), np.uint8))
    Path("full").mkdir()
    Path("full/notes.txt").write_text("mine")
    result = cli(*line.split())
    assert result.code == 2 and message in result.err and len(result.err.splitlines()) == 1
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["a.png", "full", "in", "notes.txt"]


def test_a_link_that_loops_gets_one_line_and_stops_nothing(cli, tmp_path):
    save(tmp_path / "in/a.png", person(0).image)
    (tmp_path / "loop.png").symlink_to("loop.png")
    result = cli("segment", tmp_path / "loop.png", tmp_path / "in", "-o", tmp_path / "out")
    assert result.code == 1 and result.err.count("irisjax: ") == result.err.count("loop.png: cannot be read") == 1
    assert (tmp_path / "out/a.png").exists()
    assert "other settings (overlays)" in cli("segment", tmp_path / "in", "-o", tmp_path / "out", "--overlays").err


def test_a_full_disk_stops_cleanly_and_the_run_resumes(cli, people, tmp_path, monkeypatch):
    def full(path, contents):
        with path.open("wb") as file:
            file.write(contents[:10])
        raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr("pathlib.Path.write_bytes", full)
        result = cli("segment", people / "images/p0", "-o", tmp_path)
    assert result.code == 2 and "No space left" in result.err and len(result.err.splitlines()) == 1
    assert not list(tmp_path.rglob("*.png"))
    assert cli("segment", people / "images/p0", "-o", tmp_path).code == 0 and len(list(tmp_path.glob("*.png"))) == 4


@pytest.mark.processes
def test_a_killed_run_resumes_without_redoing_anything(cli, tmp_path):
    out, image = tmp_path / "out", person(0, 0, "tracker").image
    for number in range(100):
        save(tmp_path / f"in/{number:03}.png", image)
    process = spawn("anonymize", tmp_path / "in", "-o", out)
    while len(list(out.glob("[!.]*.png"))) < 8:
        assert process.poll() is None, process.stderr.read()
        time.sleep(0.005)
    process.kill()
    process.wait()
    done = {file: file.stat().st_ino for file in out.glob("[!.]*.png")}
    assert len(done) < 100 and cli("anonymize", tmp_path / "in", "-o", out).code == 0
    redone = sum(file.stat().st_ino != written for file, written in done.items())
    assert redone == 0
    assert len(table(out / "frames.csv")) == 100 and not list(out.rglob(".*"))


@pytest.mark.processes
def test_a_damaged_compilation_cache_heals(tmp_path):
    (tmp_path / "double.py").write_text(
        "import jax; from irisjax import cli; cli.run(lambda: int(jax.jit(lambda x: 2 * x)(2) != 4))"
    )
    cache = tmp_path / "compiled"
    options = {"module": "double", "PYTHONPATH": str(tmp_path), "IRISJAX_CACHE": str(tmp_path)}
    finished(spawn(JAX_COMPILATION_CACHE_DIR="", **options))
    for entry in cache.iterdir():
        entry.write_bytes(entry.read_bytes()[:20])
    process = spawn(JAX_COMPILATION_CACHE_DIR="", **options)
    assert process.communicate()[1] == "" and process.returncode == 0
    assert max(entry.stat().st_size for entry in cache.iterdir()) > 20


@pytest.mark.processes
def test_a_host_waits_for_a_slow_one_longer_than_a_collective_would(tmp_path):
    (tmp_path / "slow.py").write_text(
        "import time, jax; from irisjax import cli; from irisjax.runs import hosts\n"
        "cli.run(lambda: time.sleep(6 * jax.process_index()) or hosts.wait_and_sum(2) != 4)"
    )
    hosts(module="slow", PYTHONPATH=str(tmp_path), XLA_FLAGS="--xla_cpu_collective_timeout_seconds=3")


@pytest.mark.processes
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


@pytest.mark.processes
def test_an_interrupt_during_start_up_gives_one_line():
    code = """
import os, signal, sys
from irisjax.cli import main
sys.addaudithook(lambda kind, what: kind == "import" and what[0] == "jax" and os.kill(os.getpid(), signal.SIGINT))
main(["segment", "in", "-o", "out"])
"""
    result = subprocess.run([sys.executable, "-c", code], cwd=ROOT, capture_output=True, text=True)
    assert result.returncode == 130 and len(result.stderr.splitlines()) == 1


def test_a_message_survives_a_console_that_lacks_its_letters(monkeypatch):
    console = io.TextIOWrapper(io.BytesIO(), "ascii")
    monkeypatch.setattr(sys, "stdout", console)
    with pytest.raises(SystemExit) as stop:
        run(lambda: print("Zoë"), [])
    console.seek(0)
    assert stop.value.code == 0 and console.read() == "Zo\\xeb\n"
