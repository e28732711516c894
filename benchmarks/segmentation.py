"""Segmenters' accuracy on labelled pictures, on hard rendered cases and on real video, and their speed."""

import itertools
import math
import time
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import av
import cv2
import numpy as np

from benchmarks.common import warm
from irisjax.cli import run
from irisjax.data.datasets import FIRST_UNSEEN_PERSON, open_dataset
from irisjax.eye import IRIS, PUPIL, SKIN, Eye, pixel_grid
from irisjax.ops.metrics import iou
from irisjax.reports.tables import markdown
from irisjax.segmentation.artefacts import other_camera
from irisjax.segmentation.rooms import room
from irisjax.segmentation.segmenter import Segmenter
from irisjax.segmentation.views import ODD_CAMERAS, training_view
from irisjax.synth.geometry import outline_of
from irisjax.synth.pose import Pose
from irisjax.synth.render import CAMERAS, Setup, random_pose, recording, render
from irisjax.weights.segmenters import load_segmenter
from irisjax.workflows.eyes import eyes_of

Peer = Callable[[np.ndarray], np.ndarray]

BADLY_WRONG_PUPIL = 0.4  # pupil radii between the found centre and the true one
WRONG_LIMBUS = 0.2  # iris radii between the found outline and the true one, at the worst point
WRONG_LIDS_IOU = 0.7  # of the opening
HALF_SHUT = (0.3, 0.4, 0.5, 0.6)  # the lids' openness
SURE = 0.8  # a confidence
SHEET_TILES, SHEET_COLUMNS, SHEET_TILE_SIDE = 64, 8, 192
GREEN, YELLOW, RED = (0, 255, 0), (0, 255, 255), (0, 0, 255)


def _fitted_labels(eye: Eye) -> np.ndarray:
    return eye.outline.labels(*pixel_grid(eye.image.shape)) if eye.outline else eye.labels


def iris_ious(data: str, segmenters: dict[str, Segmenter], ritnet: Peer | None) -> dict[str, Any]:
    """Return each segmenter's mean iris IoU on a data set, and that of the masks redrawn from their own outlines."""
    samples = open_dataset(data)
    images, masks = zip(*(sample.read() for sample in samples), strict=True)
    truths = [mask if mask.dtype == bool else mask == IRIS for mask in masks]

    def mean_iou(found: Any) -> float:
        return float(np.mean([iou(labels == IRIS, truth) for labels, truth in zip(found, truths, strict=True)]))

    row: dict[str, Any] = {"data": Path(data).name, "images": len(samples)}
    for name, segmenter in segmenters.items():
        row[name] = mean_iou(eye.labels for eye in segmenter(images))
    if ritnet is not None:
        row["RITnet"] = mean_iou(map(ritnet, images))
    row["the masks' own outlines"] = mean_iou(map(_fitted_labels, eyes_of(samples, None)))
    return row


def _count(flags: Sequence[bool]) -> str:
    return f"{sum(flags)} of {len(flags)}"


def _has_wrong_pupil(found: Eye, true_pupil: Any) -> bool:
    if found.outline is None:
        return False
    return math.dist(found.outline.pupil.centre, true_pupil.centre) > BADLY_WRONG_PUPIL * true_pupil.major


def has_wrong_shape(found: Eye, truth: Eye) -> bool:
    """Return whether an open eye's limbus or lids are wrong."""
    limbus = truth.open_outline.limbus
    miss = np.linalg.norm(found.open_outline.limbus.points() - limbus.points(), axis=1).max()
    return miss > WRONG_LIMBUS * limbus.major or iou(_fitted_labels(found) > SKIN, truth.labels > SKIN) < WRONG_LIDS_IOU


class HardCases:
    """Rendered pictures of people whom no shipped model has seen."""

    def __init__(self, people: int) -> None:
        persons = range(FIRST_UNSEEN_PERSON, FIRST_UNSEEN_PERSON + people)
        tracker = CAMERAS["tracker"]
        bright = tracker._replace(tones=tracker.tones._replace(pupil=0.8))
        rng = np.random.default_rng(0)
        self.half_shut, self.half_shut_pupils = [], []
        for person, openness in itertools.product(persons, HALF_SHUT):
            pose = random_pose(rng, "tracker")._replace(openness=openness)
            self.half_shut.append(render(person, tracker, pose, rng).image)
            self.half_shut_pupils.append(outline_of(person, tracker, pose).pupil)
        self.shut = [render(person, tracker, Pose(openness=0), rng).image for person in persons]
        self.bright = [render(person, bright, random_pose(rng, "tracker"), rng) for person in persons]
        views = itertools.starmap(training_view, itertools.product(persons, range(4)))
        self.open = [eye for eye in views if eye.outline and shows_half_its_pupil(eye)]
        rooms = [room(image.shape, rng) for image in self.half_shut]
        self.empty = [other_camera(image, np.zeros(image.shape, np.uint8), rng) for image in rooms]
        self.odd = {}
        for odd in ODD_CAMERAS:
            eyes = (training_view(person, 4, odd) for person in persons)
            self.odd[odd] = [eye for eye in eyes if eye.outline and shows_half_its_pupil(eye)]

    def scores(self, segmenter: Segmenter) -> dict[str, str]:
        """Return how often the segmenter gets each kind of case right or wrong."""
        half_shut = segmenter(self.half_shut)
        wrong_half_shut = list(map(_has_wrong_pupil, half_shut, self.half_shut_pupils))
        found = segmenter(eye.image for eye in self.open)
        empty = segmenter(self.empty)
        measured = [(eye, truth) for eye, truth in zip(found, self.open, strict=True) if eye.outline]
        wrong_shapes = [eye for eye, truth in measured if has_wrong_shape(eye, truth)]
        right_shapes = [eye for eye, truth in measured if not has_wrong_shape(eye, truth)]
        return {
            "half-shut eyes that are measured": _count([eye.status == "open" for eye in half_shut]),
            "half-shut eyes with a badly wrong pupil": _count(wrong_half_shut),
            "shut eyes called closed": _count([eye.status == "closed" for eye in segmenter(self.shut)]),
            "bright pupils found": _count(_right_pupils(segmenter(eye.image for eye in self.bright), self.bright)),
            "open eyes under any camera with the right pupil": _count(_right_pupils(found, self.open)),
            "those measured with the right limbus and lids": f"{len(right_shapes)} of {len(measured)}",
            "those called closed": _count([eye.status == "closed" for eye in found]),
            f"wrong limbi or lids with confidence over {SURE}": _count([e.confidence > SURE for e in wrong_shapes]),
            f"right ones with confidence over {SURE}": _count([e.confidence > SURE for e in right_shapes]),
            "empty pictures called closed": _count([eye.status == "closed" for eye in empty]),
            "empty pictures called open": _count([eye.status == "open" for eye in empty]),
        } | {
            f"{odd}: the right pupil": _count(_right_pupils(segmenter(eye.image for eye in truths), truths))
            for odd, truths in self.odd.items()
        }


def shows_half_its_pupil(eye: Eye) -> bool:
    """Return whether over half of an open eye's pupil is in view."""
    pupil = eye.open_outline.pupil
    return int(np.count_nonzero(eye.labels == PUPIL)) > np.pi * pupil.major * pupil.minor / 2


def _right_pupils(found: Sequence[Eye], truths: Sequence[Eye]) -> list[bool]:
    return [
        eye.status == "open" and not _has_wrong_pupil(eye, truth.open_outline.pupil)
        for eye, truth in zip(found, truths, strict=True)
    ]


def _tile(eye: Eye) -> np.ndarray:
    """Return the eye with its status and dots on its outline, which leave the true edges in view."""
    scale = SHEET_TILE_SIDE / np.array(eye.image.shape[::-1])
    tile = cv2.cvtColor(cv2.resize(eye.image, (SHEET_TILE_SIDE, SHEET_TILE_SIDE)), cv2.COLOR_GRAY2BGR)
    if eye.outline is not None:
        pupil, limbus, lids, _ = eye.outline
        curves = {GREEN: pupil.points(8), YELLOW: limbus.points(16), RED: np.vstack(lids.points())}
        for colour, points in curves.items():
            for point in np.rint((points + 0.5) * scale - 0.5).astype(int).tolist():
                cv2.circle(tile, point, 1, colour, -1)
    cv2.putText(tile, eye.status, (3, SHEET_TILE_SIDE - 5), cv2.FONT_HERSHEY_SIMPLEX, 0.5, (0, 120, 255))
    return tile


def video_row(path: Path, segmenter: Segmenter, sheets: Path | None) -> dict[str, Any]:
    """Return a video's statuses and CPU time, and write a contact sheet of evenly spaced frames."""
    with av.open(str(path)) as container:
        frames = [frame.to_ndarray(format="gray") for frame in container.decode(video=0)]
    start = time.process_time()
    eyes = list(itertools.chain.from_iterable(segmenter.each_eye(frames, video=True, glints=False)))
    seconds = time.process_time() - start
    eyes_in_frame = len(eyes) // len(frames)
    if sheets is not None:
        numbers = np.linspace(0, len(frames) - 1, SHEET_TILES // eyes_in_frame).astype(int)
        chosen = (numbers[:, None] * eyes_in_frame + np.arange(eyes_in_frame)).ravel()
        tiles = [_tile(eyes[number]) for number in np.resize(chosen, SHEET_TILES)]
        rows = [np.hstack(tiles[first : first + SHEET_COLUMNS]) for first in range(0, SHEET_TILES, SHEET_COLUMNS)]
        sheets.mkdir(parents=True, exist_ok=True)
        cv2.imwrite(str(sheets / f"{path.stem}.png"), np.vstack(rows))
    statuses = Counter(eye.status for eye in eyes)
    row: dict[str, Any] = {"video": path.name, "frames": len(frames), "eyes in each": eyes_in_frame}
    row |= {status: statuses[status] for status in ("open", "unmeasured", "closed", "no eye")}
    return row | {"this process's CPU, ms a frame": 1e3 * seconds / len(frames)}


def speed_row(setup: Setup, segmenter: Segmenter, ritnet: Peer | None) -> dict[str, Any]:
    """Return how many rendered frames a second are segmented and fitted, as lone pictures and as a video."""
    frames = [eye.image for eye, _ in recording(7, 256, setup)] * 4
    height, width = frames[0].shape
    return {
        "frames": f"{width}x{height}",
        "lone pictures": round(len(frames) / warm(segmenter, frames)),
        "video at 200 Hz": round(len(frames) / warm(lambda: list(segmenter.each_eye(frames, video=True)))),
        "RITnet": 1 / warm(ritnet, frames[0], repeats=5) if ritnet else None,
    }


def main(
    data: tuple[str, ...] = (),
    segmenters: tuple[str, ...] = ("default",),
    ritnet: Path | None = None,
    people: int = 0,
    videos: tuple[Path, ...] = (),
    sheets: Path | None = None,
    speed: bool = False,
) -> None:
    """Print a table for each kind of input that is given.

    Args:
        data: Data sets with masks.
        segmenters: What to compare. Only the first is run on the videos and timed.
        ritnet: RITnet's published weights, to run in PyTorch beside ours.
        people: How many people to render for the hard cases.
        videos: Real trackers' videos. With LOKY_MAX_CPU_COUNT=1, the CPU time includes all fitting.
        sheets: A folder for the videos' contact sheets.
        speed: Whether to time rendered frames.
    """
    loaded = {Path(name).name: load_segmenter(name) for name in segmenters}
    first = next(iter(loaded.values()))
    peer = None
    if ritnet is not None:
        from benchmarks.peers.torch_ritnet import TorchRITnet

        peer = TorchRITnet(ritnet)
    if data:
        print(markdown([iris_ious(name, loaded, peer) for name in data]))
    if people:
        cases = HardCases(people)
        scores = {name: cases.scores(segmenter) for name, segmenter in loaded.items()}
        kinds = next(iter(scores.values()))
        print(markdown([{"rendered": kind} | {name: scores[name][kind] for name in scores} for kind in kinds]))
    if videos:
        first([np.zeros((1, 1), np.uint8)] * (first.batch + 1))  # compiles both sizes of batch
        print(markdown([video_row(path, first, sheets) for path in videos]))
    if speed:
        print(markdown([speed_row("headset", first, peer), speed_row("tracker", first, peer)]))


if __name__ == "__main__":
    run(main)
