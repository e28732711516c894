"""Times every command on rendered eyes, with start-up and peak memory, and beside an earlier release.

python -m benchmarks.speed --part commands [--beside PYTHON] [--only anonymize] [--recording FOLDER]
"""

import itertools
import os
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import suppress
from fractions import Fraction
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Literal, NamedTuple

import av
import cv2
import numpy as np
import psutil

from irisjax.cli import run
from irisjax.data.encoding import LOSSLESS, video_writer
from irisjax.data.images import write_image
from irisjax.data.timeline import Stamp
from irisjax.reports.tables import markdown
from irisjax.synth.render import Setup, portrait, recording

FIRST_PERSON = 3_000_000  # nothing was trained or tuned on these people
SHOTS = 5
LOOP_FRAMES = 500  # a video runs through this many frames, forwards and backwards
FRAME_SECONDS = Fraction(1, 200)
HOUR_FRAMES = 720_000
TRACKERS_QUALITY = 18  # x264's constant rate factor; an hour without loss would take 14 GB
MEMORY_SAMPLE_SECONDS = 0.2
SHARE = "anonymize {} -o shared"


class Case(NamedTuple):
    """A command, with `{}` for its input. The first input is also timed without compiled code on disk."""

    line: str
    inputs: list[str]
    prepare: str = ""  # a command to run first, which is not timed


CASES = [
    Case("--help", [""]),
    Case("segment {} -o out", ["1 picture", "100 pictures", "100 of mixed sizes", "1000 pictures"]),
    Case("anonymize {} -o out", ["1 picture", "100 pictures", "1000 small frames", "10000 small frames"]),
    Case("anonymize {} -o out", ["1000 large frames", "recording"]),
    Case("verify shared", ["100 pictures", "1000 small frames", "10000 small frames", "recording"], SHARE),
    Case("export shared -o out", ["1000 small frames", "10000 small frames"], SHARE),
    Case("audit {} shared -o out", ["30 pictures", "300 pictures", "recording"], SHARE),
    Case("gaze {} -o out/gaze.csv", ["1000 small frames", "10000 small frames"]),
    Case("gaze {} -o out/gaze.csv --model headset-model", ["100 pictures"]),
    Case("obfuscate {} -o out --method blur", ["1 picture", "100 pictures"]),
    Case("stylize {} -o out --backbone vgg16", ["1 picture"]),
    Case("stylize {} -o out --fast", ["1 picture", "100 pictures"]),
    Case("match {0} {0}", ["1 picture"]),
    Case("identify {0} {0} -o out/found.csv", ["100 pictures"]),
    Case("synth -o out", [""]),
]


def _write_pictures(folder: Path, count: int, mixed_sizes: bool) -> None:
    rng = np.random.default_rng(0)
    for number in range(count):
        person, shot = divmod(number, SHOTS)
        image = portrait(FIRST_PERSON + person, shot, "headset").image
        scale = rng.uniform(0.5, 1.3) if mixed_sizes else 1
        write_image(folder / f"{person}/{shot}.png", cv2.resize(image, None, fx=scale, fy=scale))


def _write_video(path: Path, count: int, setup: Setup, size: tuple[int, int], quality: int = LOSSLESS) -> None:
    """Encode one loop of frames, and repeat its packets."""
    frames = [cv2.resize(eye.image, size) for eye, _ in recording(FIRST_PERSON, LOOP_FRAMES, setup)]
    loop = path.with_stem("loop")
    with video_writer(loop, quality) as write:
        for number, frame in enumerate(frames + frames[::-1]):
            write(frame, Stamp(number, 1, FRAME_SECONDS))
    with av.open(str(loop)) as source, av.open(str(path), "w") as video:
        stream = video.add_stream_from_template(source.streams.video[0])
        packets = [(bytes(packet), packet.is_keyframe) for packet in source.demux() if packet.size]
        for number, (contents, is_key) in zip(range(count), itertools.cycle(packets)):
            packet = av.Packet(contents)
            packet.stream, packet.time_base, packet.is_keyframe = stream, FRAME_SECONDS, is_key
            packet.pts = packet.dts = number
            packet.duration = 1
            video.mux(packet)


def _input_path(root: Path, name: str) -> Path:
    """Return the input that a name describes, and render it if this is its first use."""
    count = int(name.split()[0])
    suffix = ".mp4" if name.endswith("frames") else ".png" if count == 1 else ""
    path = root / (name.replace(" ", "-") + suffix)
    if path.exists():
        return path
    if name.endswith("small frames"):
        _write_video(path, count, "tracker", (192, 192))
    elif name.endswith("large frames"):
        _write_video(path, count, "headset", (640, 480))
    elif count == 1:
        write_image(path, portrait(FIRST_PERSON, 0, "headset").image)
    else:
        _write_pictures(path, count, mixed_sizes="mixed" in name)
    return path


def _megabytes(process: psutil.Process) -> float:
    """Return the memory of a process and its workers, with pages that they share counted once."""
    try:
        members = [process, *process.children(recursive=True)]
        return (
            process.memory_info().rss + sum(m.memory_info().rss - m.memory_info().shared for m in members[1:])
        ) / 1e6
    except psutil.Error:
        return 0.0


def _call(python: Path, line: str, path: Path | None, folder: Path) -> tuple[float, float] | None:
    """Run a command in a folder, and return its seconds and peak megabytes, or None if it could not run."""
    shutil.rmtree(folder / "out", ignore_errors=True)
    shutil.rmtree(folder / "out.private", ignore_errors=True)
    command = [str(python), "-m", "irisjax", *(word.format(path) for word in line.split())]
    compiled = {
        "JAX_COMPILATION_CACHE_DIR": str(folder / "compiled"),
        "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": "0",
    }
    start = time.perf_counter()
    process = psutil.Popen(
        command, cwd=folder, env=os.environ | compiled, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    )
    peak = 0.0
    while process.poll() is None:
        peak = max(peak, _megabytes(process))
        with suppress(psutil.TimeoutExpired):
            process.returncode = process.wait(MEMORY_SAMPLE_SECONDS)
    seconds = time.perf_counter() - start
    return (seconds, peak) if process.returncode == 0 else None


def _measure(python: Path, case: Case, path: Path | None, folder: Path, first: bool) -> dict[str, Any]:
    folder.mkdir(exist_ok=True)
    if case.prepare:
        shutil.rmtree(folder / "shared", ignore_errors=True)
        shutil.rmtree(folder / "shared.private", ignore_errors=True)
        _call(python, case.prepare, path, folder)
    cold = None
    if first:
        shutil.rmtree(folder / "compiled", ignore_errors=True)
        cold = _call(python, case.line, path, folder)
    warm = _call(python, case.line, path, folder)
    return {"cold s": cold and cold[0], "s": warm and warm[0], "MB": warm and round(warm[1])}


def time_commands(root: Path, only: str, beside: Path | None, real: Path | None) -> Iterator[dict[str, Any]]:
    """Yield a row for each command and input."""
    for case in CASES:
        names = [name for name in case.inputs if only in f"{case.line} {name}" and (real or name != "recording")]
        for name in names:
            path = real.absolute() if real and name == "recording" else _input_path(root, name) if name else None
            row = {"command": case.line.replace("{}", "INPUT").replace("{0}", "INPUT"), "input": name}
            row |= _measure(Path(sys.executable), case, path, root / "ours", first=name == names[0])
            if beside:
                theirs = _measure(beside, case, path, root / "theirs", first=name == names[0])
                row |= {f"earlier {column}": value for column, value in theirs.items()}
            print(row, file=sys.stderr)
            yield row


def time_an_hour(root: Path) -> Iterator[dict[str, Any]]:
    """Yield a row for each step of sharing a hundredth of an hour of video at 200 Hz, and then a whole hour."""
    for count in (HOUR_FRAMES // 100, HOUR_FRAMES):
        folder = root / str(count)
        _write_video(folder / "eye.mp4", count, "tracker", (192, 192), TRACKERS_QUALITY)
        for line in (SHARE, "verify shared", "export shared -o out"):
            seconds, megabytes = _call(Path(sys.executable), line, folder / "eye.mp4", folder) or (None, None)
            row = {"command": line.split()[0], "frames": count, "s": seconds, "MB": megabytes}
            print(row, file=sys.stderr)
            yield row


def main(
    part: Literal["commands", "functions", "both", "hour"] = "both",
    only: str = "",
    beside: Path | None = None,
    recording: Path | None = None,
) -> None:
    """Print the tables of times.

    Args:
        only: Keeps the rows whose command, function or input holds this text.
        beside: The interpreter of an environment with an earlier release, which is timed on the same inputs.
        recording: A real tracker's recording, to anonymise and audit too.
    """
    if part == "hour":
        with TemporaryDirectory() as folder:
            print(markdown(list(time_an_hour(Path(folder)))))
    if part in ("commands", "both"):
        with TemporaryDirectory() as folder:
            print(markdown(list(time_commands(Path(folder), only, beside, recording))))
    if part in ("functions", "both"):
        from benchmarks.function_speed import functions

        print(markdown(list(functions(only))))


if __name__ == "__main__":
    run(main)
