"""The segmenter: pictures go through a network on the devices, and its labels are fitted on the cores."""

import itertools
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from irisjax.eye import Eye
from irisjax.models.unet import SIDE
from irisjax.ops.checks import check_grey
from irisjax.parallel.cores import process_map, thread_map, weighed_chunks
from irisjax.segmentation.fitting import Measurement, Prediction, Task, make_task, measure_all
from irisjax.segmentation.layout import find_layout, layout_by_shape, video_layouts
from irisjax.segmentation.neighbours import follow_lost_pupils
from irisjax.segmentation.networks import adapter_for
from irisjax.segmentation.search import search
from irisjax.segmentation.stills import Run, still_runs
from irisjax.segmentation.windows import Window, parse_layout

BATCH_PIXELS = 24_000_000  # a batch ends once it holds this many, and about five batches are under way at once
HUGE_PIXELS = 10_000_000  # larger pictures are measured one at a time
SEARCH_BATCH = 32  # pictures


class _Batch(NamedTuple):
    """Runs that have been through the network, with the labels and the task of each window of each."""

    runs: list[Run]
    labels: list[np.ndarray]
    tasks: list[Task]


def _checked(images: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
    for image in images:
        check_grey("each picture", image)
        yield np.asarray(image)


def _eye(frame: np.ndarray, window: Window, labels: np.ndarray, found: Measurement) -> Eye:
    image = np.ascontiguousarray(window.cut(frame))
    if found.status in ("no eye", "two eyes"):
        labels = np.zeros_like(labels)
    return Eye(
        image,
        labels,
        found.outline,
        found.confidence,
        found.status,
        origin=window.origin,
        detection_score=found.detection_score,
    )


def _eyes_of_batch(batch: _Batch, measurements: list[list[Measurement]]) -> Iterator[list[Eye]]:
    """Yield the eyes of each frame, given the measurements of each task."""
    results = zip(batch.labels, measurements, strict=True)
    for run in batch.runs:
        windows = [(window, *next(results)) for window in run.layout]
        for number, frame in enumerate(run.frames):
            yield [_eye(frame, window, labels, found[number]) for window, labels, found in windows]


def _as_one_eye(eye: Eye) -> Eye:
    """A window that was chosen for one eye cannot be measured if the network sees several in it."""
    return replace(eye, status="unmeasured") if eye.status == "two eyes" else eye


class Segmenter:
    """Finds and measures eyes in 8-bit grey pictures `[H, W]` of any sizes. `load_segmenter` makes one.

    Attributes:
        model: The network, of a class in `networks.ADAPTERS`.
        name: Its kind and checksum, which results record.
    """

    def __init__(self, model: Any, name: str, layout: str | None = None) -> None:
        self.model = model
        self.name = name if layout is None else f"{name}, layout {layout}"
        self._grid = None if layout is None else parse_layout(layout)
        self.network = adapter_for(model)

    @property
    def batch(self) -> int:
        """How many pictures fill all devices."""
        return self.network.devices.capacity

    def predict(self, images: Iterable[np.ndarray]) -> list[Prediction]:
        """Return what the network alone says of each picture, with a label map of the picture's size."""
        pictures = list(_checked(images))
        return self.network.predict(pictures) if pictures else []

    def __call__(self, images: Iterable[np.ndarray]) -> list[Eye]:
        """Return an `Eye` for each picture, taken as a close-up of one eye."""
        return list(self.stream(images))

    def stream(self, images: Iterable[np.ndarray], ahead: bool = True, glints: bool = True) -> Iterator[Eye]:
        """Yield what a call returns, reading the pictures as they are needed. The options are those of `each_eye`."""
        runs = (Run([image], (Window.whole(image.shape),)) for image in _checked(images))
        return itertools.chain.from_iterable(self._measured(runs, glints, live=not ahead))

    def each_eye(
        self,
        images: Iterable[np.ndarray],
        video: bool = False,
        ahead: bool = True,
        glints: bool = True,
        sample: Iterable[np.ndarray] | None = None,
    ) -> Iterator[list[Eye]]:
        """Yield each picture's eyes in reading order, wherever they are. A picture without one gets one record too.

        Each `Eye` holds a window of the picture, and its `origin` says where that lies.

        Args:
            images: The pictures, which are read as they are needed.
            video: Whether they are a video's frames. These all get the same windows, and frames in which the eyes
                hold still share one label map, so that long videos are several times faster. A pupil that the network
                loses is followed from the neighbouring frames.
            ahead: Whether to read ahead. Without, each picture is answered before the next is read.
            glints: Whether to look for glints. Without, every outline has none.
            sample: Frames from all through the video, which decide where its eyes are.
        """
        if (grid := self._grid) is not None:
            runs = (Run([image], tuple(Window.whole(image.shape).grid(*grid))) for image in _checked(images))
            for eyes in self._measured(runs, glints, live=not ahead):
                yield [_as_one_eye(eye) for eye in eyes]
        elif video:
            live = not ahead
            measured = self._measured(self._runs_of_video(_checked(images), live, sample), glints, live)
            for eyes in follow_lost_pupils(measured, glints, live):
                yield [_as_one_eye(eye) for eye in eyes]
        else:
            for whole in self.stream(images, ahead, glints):
                yield [_as_one_eye(eye) for eye in self._eyes_of_picture(whole, glints)]

    def search(self, images: Iterable[np.ndarray]) -> list[list[Eye]]:
        """Return every iris of each picture, whole or in part, even one that cannot be measured.

        Each `Eye` holds a window of the picture, with its `origin`, and the windows may overlap. This misses less than
        `each_eye`, takes about ten times as long, and at times takes something else for an iris.
        """
        found = []
        for batch in weighed_chunks(_checked(images), SEARCH_BATCH, np.size, BATCH_PIXELS):
            for finds in search(self, batch):
                found.append([find.eye for find in finds])
        return found

    def _eyes_of_picture(self, whole: Eye, glints: bool) -> list[Eye]:
        """Return the eyes of a lone picture, given its record as a close-up."""
        layout = find_layout(self, whole.image, whole)
        if layout is None and whole.status == "two eyes":
            layout = layout_by_shape(whole.image.shape)
        if layout is None or layout == (Window.whole(whole.image.shape),):
            return [whole]
        [eyes] = self._one_by_one([Run([whole.image], layout)], glints)
        return eyes

    def _runs_of_video(
        self, frames: Iterable[np.ndarray], live: bool, sample: Iterable[np.ndarray] | None
    ) -> Iterator[Run]:
        known = next(video_layouts(self, sample or (), live=False), None)
        for shape, part in itertools.groupby(frames, np.shape):
            with_layouts = video_layouts(self, part, live)
            if known is not None and known[0].shape == shape:
                with_layouts = zip(part, itertools.repeat(known[1]))  # noqa: B031
            if live:
                yield from (Run([frame], layout) for frame, layout in with_layouts)
            else:
                yield from still_runs(with_layouts)

    def _predicted(self, runs: list[Run], glints: bool) -> _Batch:
        """Show the network each window of each run's first frame."""
        views = []
        for run in runs:
            for window in run.layout:
                views.append([window.cut(frame) for frame in run.frames])
        predictions = self.network.predict([frames[0] for frames in views])
        tasks = [
            make_task(frames, prediction, cell=max(prediction.labels.shape) / SIDE, with_glints=glints)
            for frames, prediction in zip(views, predictions, strict=True)
        ]
        return _Batch(runs, [prediction.labels for prediction in predictions], tasks)

    def _measured(self, runs: Iterable[Run], glints: bool, live: bool) -> Iterator[list[Eye]]:
        """Yield the eyes of each frame in turn. Live frames cannot wait for a batch, and huge ones fill the memory."""
        for is_huge, group in itertools.groupby(runs, lambda run: run.frames[0].size > HUGE_PIXELS):
            if live or is_huge:
                yield from self._one_by_one(group, glints)
            else:
                yield from self._side_by_side(group, glints)

    def _one_by_one(self, runs: Iterable[Run], glints: bool) -> Iterator[list[Eye]]:
        for run in runs:
            batch = self._predicted([run], glints)
            yield from _eyes_of_batch(batch, measure_all(batch.tasks))

    def _side_by_side(self, runs: Iterable[Run], glints: bool) -> Iterator[list[Eye]]:
        """One thread runs the network a batch ahead, while worker processes fit."""
        predict = partial(self._predicted, glints=glints)
        under_way: deque[_Batch] = deque()

        def tasks() -> Iterator[list[Task]]:
            chunks = weighed_chunks(runs, self.batch, lambda run: run.pixels, BATCH_PIXELS)
            for batch in thread_map(predict, chunks, threads=1):
                under_way.append(batch)
                yield batch.tasks

        for measurements in process_map(measure_all, tasks()):
            yield from _eyes_of_batch(under_way.popleft(), measurements)
