"""Whether `verify` and the audit judge clean and altered folders rightly, and how long verifying takes.

python -m benchmarks.audit --clean STUDY... --keys 20
python -m benchmarks.audit --altered VIDEO
python -m benchmarks.audit --luck PICTURES...
python -m benchmarks.audit --speed RECORDING
"""

import contextlib
import io
import shutil
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from fractions import Fraction
from itertools import cycle, islice
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import irisjax
from irisjax import cli
from irisjax.audit.origins import frame_count, frames_at, spread_evenly
from irisjax.data.encoding import video_writer
from irisjax.data.listing import scan
from irisjax.data.media import is_media, read_video
from irisjax.data.timeline import Stamp
from irisjax.recognition.matchers import IrisCode

LONG_VIDEO_FRAMES = 10_000
PATCHED_FRAME = 7_777
PATCH = np.s_[100:104, 100:104]
PATCH_GREYS = 2  # the least change that is not allowed
BLEND = 0.05
LUCK_PICTURES = 200
SPEED_RUNS = 3
Change = Callable[[int, np.ndarray, np.ndarray], np.ndarray]


def _status(*words: object) -> int:
    """Run a command quietly in this process, and return its exit status."""
    with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
        try:
            cli.main(list(map(str, words)))
        except SystemExit as stop:
            return int(stop.code or 0)


def _clean(study: Path, keys: int, options: Sequence[str]) -> None:
    """Verify the output of each key, and audit that of the first."""
    passes = []
    for key in range(keys):
        with TemporaryDirectory() as temporary:
            shared = Path(temporary, "shared")
            _status("anonymize", study, "-o", shared, "--key", f"the benchmark's key {key}", *options)
            check = ("verify", shared) if key else ("audit", study, shared, "-o", Path(temporary, "audit"))
            passes.append(_status(*check) == 0)
    print(f"{study.name} {' '.join(options)}: {sum(passes)} of {keys} keys pass", flush=True)


def _patched(number: int, drawn: np.ndarray, real: np.ndarray) -> np.ndarray:
    if number == PATCHED_FRAME:
        drawn = drawn.copy()
        drawn[PATCH] = np.where(drawn[PATCH] > 127, drawn[PATCH] - PATCH_GREYS, drawn[PATCH] + PATCH_GREYS)
    return drawn


def _blended(number: int, drawn: np.ndarray, real: np.ndarray) -> np.ndarray:
    return np.rint((1 - BLEND) * drawn + BLEND * real).astype(np.uint8)


def _altered(video: Path, folder: Path) -> None:
    """Repeat a video until it is long, anonymise it, and change the output in each way."""
    original = folder / "long.mp4"
    with video_writer(original) as write:
        for number, (image, _) in enumerate(islice(cycle(read_video(video)), LONG_VIDEO_FRAMES)):
            write(image, Stamp(number, 1, Fraction(1, 200)))
    _status("anonymize", original, "-o", folder / "shared")
    (output,) = (folder / "shared").rglob("*.mp4")
    clean = shutil.copy(output, folder / "clean.mp4")
    changes: dict[str, Change] = {"unchanged": lambda number, drawn, real: drawn, "patch": _patched, "blend": _blended}
    for name, change in changes.items():
        with video_writer(output) as write:
            for number, ((drawn, stamp), (real, _)) in enumerate(
                zip(read_video(clean), read_video(original), strict=True)
            ):
                write(change(number, drawn, real), stamp)
        problems = irisjax.verify(folder / "shared").problems
        print(f"{name}: {problems[0].reason if problems else 'verified'}", flush=True)


def _pictures(source: Path) -> Iterator[np.ndarray]:
    if source.is_file():
        yield from frames_at(source, spread_evenly(range(frame_count(source)), LUCK_PICTURES))
    else:
        yield from map(irisjax.read_image, spread_evenly(list(filter(is_media, scan(source).files)), LUCK_PICTURES))


def _luck(source: Path) -> None:
    """Score irises that are drawn within the true outlines against all the real ones. Read at the real ones' place."""
    images = list(_pictures(source))
    real, drawn = [], []
    for number, (image, eyes) in enumerate(zip(images, irisjax.load_segmenter().each_eye(images), strict=True)):
        output = np.asarray(irisjax.anonymize(image, scope="eye", key="luck", name=str(number)))
        for eye in (eye for eye in eyes if eye.outline):
            real.append(eye)
            drawn.append(eye.with_image(output[eye.box]))
    matcher = IrisCode()
    scores, _ = matcher.similarity(matcher.codes(drawn), matcher.codes(real))
    own = np.diag(scores).max()
    print(f"{source.name}: the highest of {scores.size:,} scores is {scores.max():.3f}; against its own, {own:.3f}")


def _seconds(*words: object) -> float:
    start = time.perf_counter()
    subprocess.run([sys.executable, "-m", "irisjax", *map(str, words)], capture_output=True, check=True)
    return time.perf_counter() - start


def _speed(recording: Path, options: Sequence[str]) -> None:
    """Time both commands in new processes, start-up included."""
    runs = []
    for _ in range(SPEED_RUNS):
        with TemporaryDirectory() as temporary:
            shared = Path(temporary, "shared")
            runs.append((_seconds("anonymize", recording, "-o", shared, *options), _seconds("verify", shared)))
    anonymizing, verifying = np.median(runs, axis=0)
    print(f"{recording.name}: anonymize {anonymizing:.1f} s, verify {verifying:.1f} s, {verifying / anonymizing:.0%}")


def main(
    clean: tuple[Path, ...] = (),
    keys: int = 1,
    altered: Path | None = None,
    luck: tuple[Path, ...] = (),
    speed: tuple[Path, ...] = (),
    options: str = "",
) -> None:
    """Print the results of the parts that are asked for.

    Args:
        clean: Inputs whose output must pass.
        keys: With how many keys each of them is anonymised.
        altered: A video, whose output is altered.
        luck: Folders of pictures, or videos, against which unrelated irises are scored.
        speed: Inputs to time.
        options: For `anonymize`, with `clean` and `speed`, as in --options=--small.
    """
    for study in clean:
        _clean(study, keys, options.split())
    if altered:
        with TemporaryDirectory() as temporary:
            _altered(altered, Path(temporary))
    for source in luck:
        _luck(source)
    for recording in speed:
        _speed(recording, options.split())


if __name__ == "__main__":
    cli.run(main)
