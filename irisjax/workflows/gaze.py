"""A table of gaze directions for pictures and videos, from the eye model or from a trained model."""

import itertools
import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from irisjax.anonymizer.sitting import measure_video
from irisjax.data.media import Frame
from irisjax.data.recording_folder import recording_in
from irisjax.data.trackers import camera_of, tracker_of_eye_video
from irisjax.errors import InputError, check_range
from irisjax.eye import Eye
from irisjax.gaze.eye_model import yaw_and_pitch
from irisjax.gaze.learnt import GazeModel
from irisjax.gaze.lone import gaze_of_picture
from irisjax.gaze.table import DIRECTION_COLUMNS, GAZE_COLUMNS, GOOD, Gaze, gaze_cells, rounded_gaze
from irisjax.gaze.tracking import FREE_HEAD, EyeTracker, SegmentedFrame
from irisjax.parallel.cores import chunks
from irisjax.runs.file_loop import run_to_table
from irisjax.runs.task import MeasuredFile, Picture, Result, Source, Task
from irisjax.segmentation.segmenter import Segmenter
from irisjax.workflows.pictures import all_eyes_each, eyes_of_frames, sample_frames

log = logging.getLogger(__name__)

FILE_COLUMNS = ("file", "frame", "time")


def _result(source: Source, gazes: Iterable[Gaze], columns: Sequence[str] = GAZE_COLUMNS) -> Result:
    rows = [gaze_cells(gaze) for gaze in gazes]
    return Result([{"file": source.name} | {column: row[column] for column in columns} for row in rows])


def _learnt_gaze(eye: Eye, number: int, direction: np.ndarray) -> Gaze:
    """Return the row of one eye. Its direction is a unit vector with z out of the face, or NaN if it has none."""
    if not np.isfinite(direction).all():
        return Gaze(number, eye.status)
    yaw, pitch = yaw_and_pitch(direction * [1, 1, -1]).tolist()
    return rounded_gaze(Gaze(number, eye.status, GOOD, yaw, pitch))


def _observed(path: Path, frames: Iterable[Frame], segmenter: Segmenter) -> Iterator[SegmentedFrame]:
    timed = ((frame.image, frame.seconds) for frame in frames)
    return (record.frame for record in measure_video(segmenter, timed, sample=sample_frames(path)))


class _EyeModelTask(Task):
    columns = (*FILE_COLUMNS, *GAZE_COLUMNS)
    folders = ()
    takes_video = True

    def __init__(self, segmenter: Segmenter, focal_length: float | None) -> None:
        self._segmenter = segmenter
        self._focal_length = focal_length

    def _focal_length_of(self, video: Path) -> float | None:
        recording = recording_in(video.parent)
        if self._focal_length is None and recording and tracker_of_eye_video(video):
            return recording.focal_length(video)
        return self._focal_length

    def key_of(self, source: Source) -> Any:
        return self._focal_length_of(source.path) if source.is_video else None

    def group_of(self, source: Source) -> str | None:
        """The parts of a recording that one camera filmed share their rest. Any other video has its own."""
        if not source.is_video:
            return None
        if tracker_of_eye_video(source.path) and recording_in(source.path.parent):
            return f"{source.key.parent}, camera {camera_of(source.path)}"
        return str(source.key)

    def treat_pictures(self, pictures: Sequence[Picture]) -> Iterable[Result]:
        for picture, eyes in zip(pictures, all_eyes_each(pictures, self._segmenter), strict=True):
            yield _result(picture.source, map(gaze_of_picture, eyes, itertools.count()))

    def measure_frames(self, source: Source, frames: Iterator[Frame]) -> Iterator[SegmentedFrame]:
        return _observed(source.path, frames, self._segmenter)

    def survey(self, files: Sequence[MeasuredFile]) -> Callable[[MeasuredFile], Iterable[Result]]:
        tracker = EyeTracker(self._focal_length_of(files[0].source.path))
        tracker.survey(itertools.chain.from_iterable(file.frames for file in files))

        def results(file: MeasuredFile) -> Iterator[Result]:
            if tracker.head_is_free:
                log.warning("%s: %s", file.source.path, FREE_HEAD)
            return (_result(file.source, tracked.gazes) for tracked in tracker.track(file.frames))

        return results


def write_gaze(inputs: Sequence[Path], table: Path, segmenter: Segmenter, focal_length: float | None = None) -> int:
    """Write what the eye model finds in each frame, and return how many files failed.

    A video's gaze is measured from its rest. A picture has no rest, so it gets a rough direction and nothing more.
    """
    check_range("--focal-length", focal_length, above=0)
    settings = {"command": "gaze", "model": "eye model", "focal_length": focal_length, "segmenter": segmenter.name}
    return run_to_table(inputs, table, settings, _EyeModelTask(segmenter, focal_length))


class _LearntGazeTask(Task):
    columns = (*FILE_COLUMNS, *DIRECTION_COLUMNS)
    folders = ()
    takes_video = True

    def __init__(self, model: GazeModel, segmenter: Segmenter) -> None:
        self._model = model
        self._segmenter = segmenter

    def _refusal(self, source: Source, eyes: Sequence[Eye]) -> InputError | None:
        reason = next(filter(None, map(self._model.refusal, eyes)), None)
        return InputError(f"{source.path}: {reason}") if reason else None

    def _results(self, views: Sequence[tuple[Source, Sequence[Eye]]]) -> Iterator[Result]:
        """Answer each picture, given with its eyes, from one call of the model."""
        directions = iter(self._model([eye for _, eyes in views for eye in eyes]))
        for source, eyes in views:
            gazes = [_learnt_gaze(eye, number, next(directions)) for number, eye in enumerate(eyes)]
            yield _result(source, gazes, DIRECTION_COLUMNS)

    def treat_pictures(self, pictures: Sequence[Picture]) -> Iterable[Result | InputError]:
        views = list(
            zip((picture.source for picture in pictures), all_eyes_each(pictures, self._segmenter), strict=True)
        )
        refusals = [self._refusal(*view) for view in views]
        results = self._results([view for view, refusal in zip(views, refusals, strict=True) if not refusal])
        return [refusal or next(results) for refusal in refusals]

    def treat_frames(self, source: Source, frames: Iterator[Frame]) -> Iterable[Result]:
        for run in chunks(eyes_of_frames(frames, self._segmenter), self.batch):
            views = [(source, eyes) for _, eyes in run]
            if refusal := self._refusal(*views[0]):
                raise refusal
            yield from self._results(views)


def write_learnt_gaze(inputs: Sequence[Path], table: Path, model: GazeModel, segmenter: Segmenter) -> int:
    """Write the direction that a trained model gives each eye, and return how many files failed."""
    settings = {"command": "gaze", "model": model.notes["digest"], "segmenter": segmenter.name}
    return run_to_table(inputs, table, settings, _LearntGazeTask(model, segmenter))
