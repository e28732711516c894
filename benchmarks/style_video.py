"""Style transfer on video: its speed from file to file, how steady it is, and how much of the style it keeps."""

import itertools
import subprocess
import sys
import time
from fractions import Fraction
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import irisjax
from benchmarks.style import papers_losses
from irisjax.cli import run
from irisjax.data.encoding import video_writer
from irisjax.data.media import read_video
from irisjax.data.timeline import Stamp
from irisjax.eye import Eye
from irisjax.models.vgg import VGG
from irisjax.reports.tables import markdown
from irisjax.synth.render import portrait, recording
from irisjax.workflows.donors import FIRST_RENDERED_DONOR, exposed_like

RATE = 200  # frames a second of the rendered video
LOOP_FRAMES = 300  # that many are rendered, and then played back and forth
JUDGED_FRAMES = 300
LOSS_FRAMES = 4
OPTIONS = {"optimiser": ["--backbone", "vgg16"], "network": ["--fast"]}


def _render(path: Path, frames: int) -> Path:
    loop = [eye.image for eye, _ in recording(3, min(frames, LOOP_FRAMES), "headset", RATE)]
    with video_writer(path) as write:
        for number, image in zip(range(frames), itertools.cycle(loop + loop[::-1]), strict=False):
            write(image, Stamp(number, 1, Fraction(1, RATE)))
    return path


def _first_frames(video: Path) -> list[np.ndarray]:
    return [image for image, _ in itertools.islice(read_video(video), JUDGED_FRAMES)]


def _change_between_frames(images: list[np.ndarray], eyes: list[Eye]) -> float:
    """Return the mean absolute difference of consecutive frames, over the pixels that are iris in both."""
    changes = []
    for number in range(len(images) - 1):
        iris = eyes[number].iris & eyes[number + 1].iris
        changes.append(np.abs(images[number + 1][iris].astype(int) - images[number][iris]))
    return float(np.concatenate(changes).mean())


def _share_of_fall(vgg: VGG, images: list[np.ndarray], eyes: list[Eye], donor: Eye) -> float:
    """Return the fall in loss on some frames, as a share of the fall that stylising each on its own gives."""
    open_frames = [number for number, eye in enumerate(eyes) if eye.status == "open"]
    chosen = open_frames[:: max(len(open_frames) // LOSS_FRAMES, 1)][1:]
    donors = [exposed_like(donor, eyes[number]) for number in chosen]
    alone, _ = irisjax.stylize(vgg, [eyes[number] for number in chosen], donors)
    falls = []
    for number, own, style in zip(chosen, alone, donors, strict=True):
        eye = eyes[number]
        crops = [irisjax.iris_crop(eye.with_image(image), mask=eye.iris) for image in (eye.image, images[number], own)]
        start, in_video, on_its_own = papers_losses(vgg, np.stack(crops), crops[0], irisjax.iris_crop(style))
        falls.append((start - in_video, start - on_its_own))
    in_video, on_its_own = np.sum(falls, axis=0)
    return float(in_video / on_its_own)


def _measure(video: Path, method: str, out: Path) -> dict[str, object]:
    command = [sys.executable, "-m", "irisjax", "stylize", str(video), "-o", str(out), *OPTIONS[method]]
    start = time.perf_counter()
    subprocess.run(command, check=True)
    seconds = time.perf_counter() - start
    source = _first_frames(video)
    styled = _first_frames(next(out.glob("*.mp4")))
    eyes = irisjax.load_segmenter()(source)
    rows = (out / "results.csv").read_text().splitlines()[1:]
    donor = portrait(FIRST_RENDERED_DONOR + int(rows[0].split(",")[1].removeprefix("rendered ")))
    return {
        "video": video.name,
        "method": method,
        "frames": len(rows),
        "frames a second": len(rows) / seconds,
        "change, over the source's": _change_between_frames(styled, eyes) / _change_between_frames(source, eyes),
        "share of the fall in loss": _share_of_fall(irisjax.load_vgg("vgg16"), styled, eyes, donor),
    }


def main(videos: tuple[Path, ...] = (), frames: int = 3000) -> None:
    """Time `irisjax stylize`, with and without `--fast`, on a rendered video of 640x400 and on any others.

    Args:
        videos: Videos of one eye each.
        frames: The length of the rendered video, or 0 for none.
    """
    with TemporaryDirectory() as folder:
        rendered = [_render(Path(folder, "rendered.mp4"), frames)] if frames else []
        cases = itertools.product([*rendered, *videos], OPTIONS)
        rows = [_measure(video, method, Path(folder, str(number))) for number, (video, method) in enumerate(cases)]
    print(markdown(rows))


if __name__ == "__main__":
    run(main)
