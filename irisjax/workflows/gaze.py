"""A table of gaze directions for pictures and videos, from the eye model or from a trained model."""

import itertools
import logging
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path, PurePosixPath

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
from irisjax.runs.file_loop import FILE_COLUMNS, USUAL_BATCH, FileCommand, Result, run_to_table
from irisjax.runs.inputs import Source
from irisjax.runs.reading import Advance, Answered, Picture, Reader, Records, read, read_twice
from irisjax.segmentation.segmenter import Segmenter
from irisjax.workflows.pictures import eyes_of_frames, eyes_of_pictures, sample_frames

log = logging.getLogger(__name__)


def _result(gazes: Iterable[Gaze]) -> Result:
    return Result(list(map(gaze_cells, gazes)))


def _learnt_gaze(eye: Eye, number: int, direction: np.ndarray) -> Gaze:
    """Return the row of one eye. Its direction is a unit vector with z out of the face, or NaN if it has none."""
    if not np.isfinite(direction).all():
        return Gaze(number, eye.status)
    yaw, pitch = yaw_and_pitch(direction * [1, 1, -1]).tolist()
    return rounded_gaze(Gaze(number, eye.status, GOOD, yaw, pitch))


def _observed(path: Path, frames: Iterable[Frame], segmenter: Segmenter) -> Iterator[SegmentedFrame]:
    timed = ((frame.image, frame.seconds) for frame in frames)
    return (record.frame for record in measure_video(segmenter, timed, sample=sample_frames(path)))


def _focal_length_of(video: Path, stated: float | None) -> float | None:
    recording = recording_in(video.parent) if stated is None and tracker_of_eye_video(video) else None
    return recording.focal_length(video) if recording else stated


def _planned(focal_length: float | None, source: Source) -> Source:
    """The parts of a recording that one camera filmed at one size share their rest. Any other video has its own."""
    if not source.is_video:
        return source
    is_part = tracker_of_eye_video(source.path) and recording_in(source.path.parent)
    focal_length = _focal_length_of(source.path, focal_length)
    camera = f"{PurePosixPath(source.output).parent}, camera {camera_of(source.path)} of focal length {focal_length}"
    return source._replace(group=camera if is_part else source.output, depends_on=focal_length)


def _tracked(focal_length: float | None, files: Sequence[Records[SegmentedFrame]]) -> Iterator[Iterable[Result]]:
    tracker = EyeTracker(_focal_length_of(files[0].source.path, focal_length))
    tracker.survey(itertools.chain(*files))
    for file in files:
        if tracker.head_is_free:
            log.warning("%s: %s", file.source.path, FREE_HEAD)
        yield (_result(tracked.gazes) for tracked in tracker.track(file))


def write_gaze(inputs: Sequence[Path], table: Path, segmenter: Segmenter, focal_length: float | None = None) -> int:
    """Write what the eye model finds in each frame, and return how many files failed.

    A video's gaze is measured from its rest. A picture has no rest, so it gets a rough direction and nothing more.
    """
    check_range("focal_length", focal_length, above=0)

    def of_pictures(pictures: Sequence[Picture]) -> Iterable[Result]:
        return (
            _result(map(gaze_of_picture, eyes, itertools.count())) for eyes in eyes_of_pictures(pictures, segmenter)
        )

    def treat(sources: Sequence[Source], advance: Advance) -> Iterable[Answered[Result]]:
        if sources[0].group is None:
            return read(Reader(of_pictures), sources, advance)
        reader = Reader(lambda pictures: (), lambda source, frames: _observed(source.path, frames, segmenter))
        return read_twice(reader, partial(_tracked, focal_length), table.parent, sources, advance)

    command = FileCommand(treat, (*FILE_COLUMNS, *GAZE_COLUMNS), plan=partial(_planned, focal_length))
    settings = {"command": "gaze", "model": "eye model", "focal_length": focal_length, "segmenter": segmenter.name}
    return run_to_table(inputs, table, settings, command)


def write_learnt_gaze(inputs: Sequence[Path], table: Path, model: GazeModel, segmenter: Segmenter) -> int:
    """Write the direction that a trained model gives each eye, and return how many files failed."""

    def refusal_of(source: Source, eyes: Sequence[Eye]) -> InputError | None:
        reason = next(filter(None, map(model.refusal, eyes)), None)
        return InputError(f"{source.path}: {reason}") if reason else None

    def results(views: Sequence[Sequence[Eye]]) -> Iterator[Result]:
        """Answer each picture, given as its eyes, from one call of the model."""
        directions = iter(model([eye for eyes in views for eye in eyes]))
        for eyes in views:
            yield _result([_learnt_gaze(eye, number, next(directions)) for number, eye in enumerate(eyes)])

    def of_pictures(pictures: Sequence[Picture]) -> Iterable[Result | InputError]:
        views = list(eyes_of_pictures(pictures, segmenter))
        refusals = [refusal_of(picture.source, eyes) for picture, eyes in zip(pictures, views, strict=True)]
        answers = results([eyes for eyes, refusal in zip(views, refusals, strict=True) if not refusal])
        return [refusal or next(answers) for refusal in refusals]

    def of_video(source: Source, frames: Iterator[Frame]) -> Iterable[Result]:
        for views in chunks((eyes for _, eyes in eyes_of_frames(frames, segmenter, source.path)), USUAL_BATCH):
            if refusal := refusal_of(source, views[0]):
                raise refusal
            yield from results(views)

    command = FileCommand(partial(read, Reader(of_pictures, of_video)), (*FILE_COLUMNS, *DIRECTION_COLUMNS))
    settings = {"command": "gaze", "model": model.notes["digest"], "segmenter": segmenter.name}
    return run_to_table(inputs, table, settings, command)
