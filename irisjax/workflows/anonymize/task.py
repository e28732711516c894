"""The anonymiser as a task of the loop over files."""

import itertools
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from irisjax.anonymizer.drawing import draw
from irisjax.anonymizer.result import Anonymized
from irisjax.anonymizer.seeds import identity_seed
from irisjax.anonymizer.sitting import Measured, Mount, Sitting, measure_pictures, measure_video, redraw_pictures
from irisjax.anonymizer.table import COLUMNS, Scope, row_cells
from irisjax.data.media import Frame
from irisjax.data.trackers import camera_of
from irisjax.data.trackers.clock import shift_to_fixed_day
from irisjax.errors import InputError
from irisjax.runs.inputs import Input
from irisjax.runs.task import MeasuredFile, Picture, Result, Source, Task
from irisjax.segmentation.segmenter import Segmenter
from irisjax.workflows.anonymize.people import Person
from irisjax.workflows.anonymize.selection import FileKind, Selection
from irisjax.workflows.pictures import sample_frames


def _result(anonymized: Anonymized) -> Result:
    return Result(list(map(row_cells, anonymized.rows)), [anonymized.image])


def _camera(source: Source) -> str:
    return camera_of(source.path) if source.is_video else ""


def _mount(camera: str) -> Mount:
    return Mount("right" if camera in ("eye1", "ID1", "right") else "left", upside_down=camera in ("eye0", "ID0"))


class AnonymizeTask(Task):
    """Redraws pictures and videos. `key` and `people` must be set once the outputs have their names."""

    columns = ("file", "frame", "time", *COLUMNS)
    takes_video = True
    key: str
    people: dict[str, Person]

    def __init__(
        self, segmenter: Segmenter, selection: Selection, scope: Scope, quality: int, keep_dates: bool
    ) -> None:
        self.segmenter = segmenter
        self.selection = selection
        self.scope = scope
        self.quality = quality
        self.keep_dates = keep_dates
        self.batch = max(self.batch, segmenter.batch)
        self.trusts_format_1 = False

    def wants(self, given: Input, file: Path) -> bool:
        kind = self.selection.kind_of(given, file)
        if kind == FileKind.SCENE and not given.is_folder:
            raise InputError(f"{given.path}: has the name of a tracker's scene video, which is never treated")
        return kind == FileKind.EYES

    def key_of(self, source: Source) -> Any:
        recording = self.selection.recording_with_eye_video(source.path)
        seed_name = self.people[source.output].seed_name
        if recording is None:
            return seed_name, None
        shift = recording.scrubbing(self.keep_dates).shift_seconds
        return (seed_name, shift, recording.focal_length(source.path))

    def group_of(self, source: Source) -> str | None:
        person = self.people[source.output]
        return person.sitting if not person.is_lone_picture else None

    def _seed(self, source: Source) -> int:
        return identity_seed(self.key, self.people[source.output].seed_name)

    def _sitting(self, source: Source) -> Sitting:
        return Sitting(self._seed(source), self.scope)

    def clock_shift(self, source: Source, first_seconds: float) -> float:
        recording = self.selection.recording_with_eye_video(source.path)
        if recording and recording.tracker.clock.path_for(source.path).is_file():
            return recording.scrubbing(self.keep_dates).shift_seconds
        return 0.0 if self.keep_dates else shift_to_fixed_day(first_seconds)

    def treat_pictures(self, pictures: Sequence[Picture]) -> Iterable[Result]:
        images = [picture.image for picture in pictures]
        seeds = [self._seed(picture.source) for picture in pictures]
        return map(_result, redraw_pictures(self.segmenter, images, seeds, self.scope))

    def measure_pictures(self, pictures: Sequence[Picture]) -> Iterable[Measured]:
        return measure_pictures(self.segmenter, [picture.image for picture in pictures], self.scope)

    def measure_frames(self, source: Source, frames: Iterator[Frame]) -> Iterable[Measured]:
        timed = ((frame.image, frame.seconds) for frame in frames)
        return measure_video(self.segmenter, timed, self.scope, sample=sample_frames(source.path))

    def survey(self, files: Sequence[MeasuredFile]) -> Callable[[MeasuredFile], Iterable[Result]]:
        """Find the rest of each of a sitting's cameras from all its parts."""
        by_camera = defaultdict(list)
        for file in files:
            by_camera[_camera(file.source)].append(file)
        sitting = self._sitting(files[0].source)
        for camera, parts in by_camera.items():
            path = parts[0].source.path
            recording = self.selection.recording_with_eye_video(path)
            focal_length = recording.focal_length(path) if recording else None
            sitting.survey(camera, itertools.chain.from_iterable(part.frames for part in parts), focal_length)

        def results(file: MeasuredFile) -> Iterable[Result]:
            camera = _camera(file.source)
            return map(_result, draw(sitting.rows(camera, file.frames, _mount(camera))))

        return results
