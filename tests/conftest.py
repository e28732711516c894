"""The tests download nothing: their eyes are rendered and their VGG is narrow and seeded."""

import csv
import json
import os
import random
import secrets
import socket
import subprocess
import sys
from contextlib import ExitStack
from fractions import Fraction
from pathlib import Path
from types import SimpleNamespace

import av
import cv2
import jax
import numpy as np
import pytest
from hypothesis import settings
from safetensors.numpy import save_file

import irisjax
from irisjax.cli import main
from irisjax.data.encoding import video_writer
from irisjax.data.timeline import Stamp
from irisjax.synth.render import pose_of
from tests.seeded import narrow_vgg

ROOT = Path(__file__).parents[1]
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=20, database=None)
settings.load_profile("seeded")
DRAWS = random.Random()  # in place of the system's, from which secrets and so synthetic people come


def pytest_addoption(parser):
    parser.addoption("--seed", default="0", help="decides the secrets, and so the synthetic people, in every test")


def pytest_configure(config):
    secrets.randbits, secrets.token_bytes = DRAWS.getrandbits, lambda count=None: DRAWS.randbytes(count or 32)


@pytest.hookimpl(tryfirst=True)
def pytest_fixture_setup(fixturedef, request):
    DRAWS.seed(f"{request.config.option.seed} {fixturedef.argname}")


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_call(item):
    DRAWS.seed(f"{item.config.option.seed} {item.nodeid}")


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    """Each of pytest's workers has its own cache of weights. They share compiled code, with the commands they start."""
    os.environ["IRISJAX_CACHE"] = str(tmp_path_factory.mktemp("cache"))
    secret = tmp_path_factory.mktemp("account") / "secret"
    secret.write_text(secrets.token_hex())
    os.environ["IRISJAX_SECRET_FILE"] = str(secret)
    base = tmp_path_factory.getbasetemp()
    compiled = (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / "compiled"
    for name, value in {
        "jax_compilation_cache_dir": str(compiled),
        "jax_persistent_cache_min_compile_time_secs": 0,
    }.items():
        os.environ.setdefault(name.upper(), str(value))
        jax.config.update(name, type(value)(os.environ[name.upper()]))


@pytest.fixture(autouse=True)
def no_workers_unless_marked(request, monkeypatch):
    if not request.node.get_closest_marker("processes"):
        monkeypatch.setattr("irisjax.parallel.cores.WORKERS_PAY_AFTER_SECONDS", float("inf"))


@pytest.fixture(autouse=True)
def no_lines_of_progress(monkeypatch):
    """What a command prints must not depend on how slow the machine is."""
    monkeypatch.setattr("irisjax.runs.progress.SECONDS_BETWEEN_LINES", float("inf"))


@pytest.fixture(scope="session")
def backbone(tmp_path_factory):
    path = tmp_path_factory.mktemp("weights") / "narrow.safetensors"
    save_file(narrow_vgg(), path)
    return path


@pytest.fixture(scope="session")
def vgg(backbone):
    return irisjax.load_vgg(backbone)


@pytest.fixture(scope="session")
def segmenter():
    return irisjax.load_segmenter()


def person(number, shot=0, setup="scanner"):
    """A rendered person whom no shipped model has seen."""
    return irisjax.portrait(1_000_000 + number, shot, setup)


def save(path, image):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(cv2.imencode(path.suffix.lower(), image)[1].tobytes())
    return path


def save_video(path, frames, ticks=None, time_base=Fraction(1, 200)):
    with video_writer(path) as write:
        for number, frame in enumerate(frames):
            write(frame, Stamp(ticks[number] if ticks else number, 1, time_base))
    return path


def jpeg(image):
    return cv2.imencode(".jpg", cv2.cvtColor(image, cv2.COLOR_GRAY2BGR), [cv2.IMWRITE_JPEG_QUALITY, 98])[1].tobytes()


def save_jpegs(path, packets, shape, ticks=None, time_base=Fraction(1, 65535), title=""):
    """JPEGs, whole or damaged, in a container, as Pupil Core records them."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(str(path), "w") as container:
        container.metadata["title"] = title
        stream = container.add_stream("mjpeg", 200)
        stream.codec_context.height, stream.codec_context.width = shape
        stream.codec_context.pix_fmt, stream.time_base = "yuvj420p", time_base
        for number, contents in enumerate(packets):
            packet = av.Packet(contents)
            packet.stream, packet.time_base, packet.is_keyframe = stream, time_base, True
            packet.pts = ticks[number] if ticks else number * time_base.denominator // 200
            packet.dts = number if path.suffix == ".mkv" else packet.pts
            container.mux(packet)
    return path


def table(path):
    with path.open(encoding="utf-8") as file:
        return list(csv.DictReader(file))


def spawn(*arguments, module="irisjax", **environment):
    command = [sys.executable, "-m", module, *map(str, arguments)]
    return subprocess.Popen(command, cwd=ROOT, env=os.environ | environment, stderr=subprocess.PIPE, text=True)


def finished(process):
    errors = process.communicate(timeout=400)[1]
    assert process.returncode == 0, errors


def hosts(*arguments, **options):
    """Runs a command as two hosts, on loopback."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{probe.getsockname()[1]}"
    options |= {"JAX_COORDINATOR_ADDRESS": address, "JAX_NUM_PROCESSES": "2"}
    with ExitStack() as stack:
        processes = [spawn(*arguments, "--distributed", JAX_PROCESS_ID=str(i), **options) for i in range(2)]
        for process in processes:
            stack.callback(process.kill)
        for process in processes:
            finished(process)


@pytest.fixture
def cli(capsys):
    def call(*arguments):
        with pytest.raises(SystemExit) as stop:
            main(list(map(str, arguments)))
        out, err = capsys.readouterr()
        return SimpleNamespace(code=stop.value.code, out=out, err=err)

    return call


@pytest.fixture(scope="session")
def people(tmp_path_factory):
    """Eight people with four pictures each, as `images` and `masks`."""
    root = tmp_path_factory.mktemp("people")
    for number in range(8):
        for shot in range(4):
            eye = person(number, shot)
            save(root / "images" / f"p{number}" / f"{shot}.png", eye.image)
            save(root / "masks" / f"p{number}" / f"{shot}.png", eye.labels)
    return root


def write_openeds(root):
    """Rendered eyes in both OpenEDS layouts."""
    old, new = root / "2019", root / "2020" / "openEDS2020-GazePrediction"
    for offset, split in enumerate(("train", "validation", "test")):
        folder, users = old / "Semantic_Segmentation_Dataset" / split, []
        (folder / "labels").mkdir(parents=True)
        for user in (2 * offset, 2 * offset + 1):
            names = [f"{10 * user + shot:012}.png" for shot in range(3)]
            key = "semantic_segmentation_images" if offset == 1 else "semantic_segmenation_images"
            users.append({"id": f"U{111 + user}", key: names})
            labels = []
            for shot, name in enumerate(names):
                eye = person(user, shot, "headset")
                image, classes = (np.pad(x[:, 120:520], ((120, 120), (0, 0)), "edge") for x in (eye.image, eye.labels))
                save(folder / "images" / name, np.dstack([image] * 3) if shot == 1 else image)
                if split != "test":
                    np.save(folder / "labels" / name.replace("png", "npy"), classes)
                save(new / split / "sequences" / f"{user:04}" / f"{shot:03}.png", eye.image)
            for shot in range(3 + 5 * (split == "test")):
                labels.append(",".join(map(str, [shot, *pose_of(1_000_000 + user, shot, "headset").gaze])))
            (new / split / "labels").mkdir(exist_ok=True)
            (new / split / "labels" / f"{user:04}.txt").write_text("\n".join(labels))
        (old / f"OpenEDS_{split}_userID_mapping_to_images.json").write_text(json.dumps(users))
    return old, new.parent


@pytest.fixture(scope="session")
def openeds(tmp_path_factory):
    return write_openeds(tmp_path_factory.mktemp("openeds"))


@pytest.fixture
def logged(caplog, monkeypatch):
    """What the library logs, also after a command has taken its logger over."""
    monkeypatch.setattr("logging.Logger.callHandlers", lambda _, record: caplog.handler.emit(record))
    return caplog
