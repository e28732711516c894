"""The segmenter: a detector finds the eyes and a network labels them on the devices, and the cores fit outlines."""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from flax import nnx

from irisjax.errors import InputError
from irisjax.eye import Eye
from irisjax.models.unet import SIDE, Detector
from irisjax.ops.checks import check_grey
from irisjax.parallel.cores import process_map, thread_map, weighed_chunks, with_answers
from irisjax.segmentation.detection import EyeFinder, Spot
from irisjax.segmentation.fitting import Measurement, Task, make_task, measure_all
from irisjax.segmentation.following import follow_lost_pupils
from irisjax.segmentation.layout import Layout, Tile, layout_of, likely_spots, steady_spots
from irisjax.segmentation.networks import adapter_for
from irisjax.segmentation.stills import Run, still_runs
from irisjax.segmentation.windows import Window, parse_layout

LEAST_BATCH = 8  # pictures; fewer are not worth sending to a worker process
BATCH_PIXELS = 24_000_000  # a batch ends once it holds this many, and about five batches are under way at once
HUGE_PIXELS = 10_000_000  # larger pictures are measured one at a time
SAMPLED_FRAMES = 32  # of a video, to decide its layout
ENOUGH_FRAMES = 8  # with an eye; until then, a video without a sample may still change its layout
MAX_WAITING_FRAMES, MAX_WAITING_PIXELS = 1024, 80_000_000


class _Batch(NamedTuple):
    """Runs that have been through the network, with the labels and the task of each tile of each."""

    runs: list[Run]
    labels: list[np.ndarray]
    tasks: list[Task]


def spread(count: int) -> list[int]:
    """Return the numbers of the frames that stand for a video of this many."""
    return np.linspace(0, count - 1, min(count, SAMPLED_FRAMES)).astype(int).tolist()


def can_wait(frames: int, pixels: int) -> bool:
    """Return whether all frames of such a video can be held until their layout is known."""
    return frames <= MAX_WAITING_FRAMES and frames * pixels <= MAX_WAITING_PIXELS


def _checked(images: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
    for image in images:
        check_grey("each picture", image)
        yield np.asarray(image)


def _eye(frame: np.ndarray, window: Window, labels: np.ndarray, found: Measurement) -> Eye:
    image = np.ascontiguousarray(window.cut(frame))
    if found.status == "no eye":
        labels = np.zeros_like(labels)
    return Eye(image, labels, found.outline, found.confidence, found.status, window.origin, found.detection_score)


def _eyes_of_batch(batch: _Batch, measurements: list[list[Measurement]]) -> Iterator[list[Eye]]:
    """Yield the eyes of each frame, given the measurements of each task."""
    results = zip(batch.labels, measurements, strict=True)
    for run in batch.runs:
        windows = [(tile.window, *next(results)) for tile in run.layout]
        for number, frame in enumerate(run.frames):
            yield [_eye(frame, window, labels, found[number]) for window, labels, found in windows]


def _measured_on_all_cores(batches: Iterator[_Batch]) -> Iterator[list[list[Measurement]]]:
    return process_map(measure_all, (batch.tasks for batch in batches))


def clearest(eyes: Sequence[Eye]) -> Eye:
    """Return the one of a picture's eyes whose pupil is surest."""
    return max(eyes, key=lambda eye: (eye.detection_score, eye.status != "no eye"))


def _as_close_up(image: np.ndarray, eyes: list[Eye]) -> Eye:
    """Return the one record of a picture, given those of its tiles."""
    if sum(eye.status == "open" for eye in eyes) > 1:
        return Eye(image, np.zeros_like(image), None, 0.0, "two eyes", detection_score=0.0)
    best = clearest(eyes)
    return best if best.image.shape == image.shape else best.in_picture(image)


class Segmenter:
    """Finds and measures eyes in 8-bit grey pictures `[H, W]` of any sizes. `load_segmenter` makes one.

    Attributes:
        model: The network that labels an eye, of a class in `networks.ADAPTERS`.
        name: The kinds and checksums of the networks, and the stated layout. Results record it.
    """

    def __init__(self, model: nnx.Module, detector: Detector, name: str, layout: str | None = None) -> None:
        self.model = model
        self.name = name if layout is None else f"{name}, layout {layout}"
        self._grid = None if layout is None else parse_layout(layout)
        self._network = adapter_for(model)
        self._find = EyeFinder(detector)

    @property
    def batch(self) -> int:
        """How many pictures are taken at once. They fill all devices."""
        return max(self._network.devices.capacity, LEAST_BATCH)

    def __call__(self, images: Iterable[np.ndarray]) -> list[Eye]:
        """Return one `Eye` for each picture, which is taken as a close-up of one eye."""
        pictures = list(images)
        return list(map(_as_close_up, pictures, self.each_eye(pictures)))

    def each_eye(
        self,
        images: Iterable[np.ndarray],
        video: bool = False,
        ahead: bool = True,
        glints: bool = True,
        sample: Iterable[np.ndarray] | None = None,
    ) -> Iterator[list[Eye]]:
        """Yield each picture's eyes in reading order, wherever they are. A picture without one gets one record too.

        Each `Eye` holds a window of the picture, and its `box` says where that lies.

        Args:
            images: The pictures, which are read as they are needed.
            video: Whether they are a video's frames. These all get the same windows, and frames in which the eyes
                hold still share one label map, so that long videos are several times faster.
            ahead: Whether to read ahead. Without, each picture is answered before the next is read.
            glints: Whether to look for glints. Without, every outline has none.
            sample: Frames from all through the video, which decide where its eyes are. A list or an array of frames
                is its own sample. Otherwise the first frames decide.
        """
        if not video:
            pairs = self._with_spots(images, ahead)
            runs: Iterable[Run] = (Run([image], self._layout(image.shape, spots)) for image, spots in pairs)
        elif ahead:
            if sample is None and isinstance(images, Sequence | np.ndarray):
                sample = [images[number] for number in spread(len(images))]
            runs = still_runs(self._with_layouts(images, sample, ahead))
        else:
            runs = (Run([frame], layout) for frame, layout in self._with_layouts(images, sample, ahead))
        for is_huge, group in itertools.groupby(runs, lambda run: run.frames[0].size > HUGE_PIXELS):
            measured = self._side_by_side if ahead and not is_huge else self._one_by_one
            found = measured(group, glints)
            yield from follow_lost_pupils(found) if video else found

    def _layout(self, shape: tuple[int, ...], spots: Sequence[Spot]) -> Layout:
        if self._grid is not None and np.less(shape, self._grid).any():
            raise InputError(f"`layout` has more rows or columns than a picture of {shape[1]}x{shape[0]} pixels")
        return layout_of(shape, spots, self._grid)

    def _with_spots(self, images: Iterable[np.ndarray], ahead: bool) -> Iterator[tuple[np.ndarray, Sequence[Spot]]]:
        for chunk in weighed_chunks(_checked(images), self.batch if ahead else 1, np.size, BATCH_PIXELS):
            for image, spots in zip(chunk, self._find(chunk), strict=True):
                yield image, likely_spots(image.shape, spots)

    def _with_layouts(
        self, frames: Iterable[np.ndarray], sample: Iterable[np.ndarray] | None, ahead: bool
    ) -> Iterator[tuple[np.ndarray, Layout]]:
        """Yield each of a video's frames with its layout."""
        sampled = [(frame.shape, spots) for frame, spots in self._with_spots([] if sample is None else sample, True)]
        for shape, part in itertools.groupby(_checked(frames), np.shape):
            seen = [spots for size, spots in sampled if size == shape and spots]
            yield from self._of_one_size(part, shape, seen, ahead)

    def _of_one_size(
        self, frames: Iterator[np.ndarray], shape: tuple[int, ...], seen: list[Sequence[Spot]], ahead: bool
    ) -> Iterator[tuple[np.ndarray, Layout]]:
        """`seen` holds the eyes of each sampled frame. Without any, frames wait until they have shown the layout."""
        is_decided = bool(seen)
        layout = self._layout(shape, steady_spots(seen))
        chunks = weighed_chunks(frames, MAX_WAITING_FRAMES if ahead else 1, np.size, MAX_WAITING_PIXELS)
        while not is_decided and (waiting := next(chunks, None)):
            probes = [waiting[number] for number in spread(len(waiting))]
            seen += [spots for _, spots in self._with_spots(probes, True) if spots]
            is_decided = len(seen) >= ENOUGH_FRAMES
            layout = self._layout(shape, steady_spots(seen))
            while waiting:  # one at a time, so that each frame's memory is freed
                yield waiting.pop(0), layout
        yield from zip(frames, itertools.repeat(layout))

    def _view(self, tile: Tile) -> Window:
        return tile.about_eye if tile.about_eye and self._network.looks_closely else tile.window

    def _predicted(self, runs: list[Run], glints: bool) -> _Batch:
        """Show the network each eye of each run's first frame."""
        tiles = [(run, tile, self._view(tile)) for run in runs for tile in run.layout]
        predictions = self._network.predict([view.cut(run.frames[0]) for run, _, view in tiles])
        batch = _Batch(runs, [], [])
        for (run, tile, view), prediction in zip(tiles, predictions, strict=True):
            inner = view.within(tile.window)
            labels = np.zeros((tile.window.height, tile.window.width), np.uint8)
            inner.cut(labels)[:] = prediction.labels
            frames = [view.cut(frame) for frame in run.frames]
            cell = max(view.width, view.height) / SIDE
            batch.labels.append(labels)
            batch.tasks.append(make_task(frames, prediction.doubted(tile.odds), cell, glints, inner.origin))
        return batch

    def _one_by_one(self, runs: Iterable[Run], glints: bool) -> Iterator[list[Eye]]:
        """Live frames cannot wait for a batch, and huge ones would fill the memory."""
        for run in runs:
            batch = self._predicted([run], glints)
            yield from _eyes_of_batch(batch, measure_all(batch.tasks))

    def _side_by_side(self, runs: Iterable[Run], glints: bool) -> Iterator[list[Eye]]:
        """One thread runs the network a batch ahead, while worker processes fit."""
        chunks = weighed_chunks(runs, self.batch, lambda run: run.pixels, BATCH_PIXELS)
        batches = thread_map(partial(self._predicted, glints=glints), chunks, threads=1)
        for batch, measurements in with_answers(_measured_on_all_cores, batches):
            yield from _eyes_of_batch(batch, measurements)
