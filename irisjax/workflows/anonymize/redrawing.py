"""The anonymiser as a command of the loop over files."""

import itertools
import logging
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import cast

from irisjax.anonymizer import table
from irisjax.anonymizer.drawing import draw
from irisjax.anonymizer.result import Anonymized
from irisjax.anonymizer.sitting import Measured, Mount, Sitting, measure_pictures, measure_video, redraw_pictures
from irisjax.anonymizer.table import Scope
from irisjax.data.media import Frame
from irisjax.data.shared_folder import Settings
from irisjax.data.trackers import EyeCamera, camera_of, eye_camera
from irisjax.gaze.tracking import FREE_HEAD
from irisjax.runs.file_loop import FILE_COLUMNS, USUAL_BATCH, FileCommand, Result
from irisjax.runs.inputs import Source
from irisjax.runs.reading import Advance, Answered, Picture, Reader, Records, read, read_twice
from irisjax.segmentation.segmenter import Segmenter
from irisjax.workflows.anonymize.clocks import on_moved_clock
from irisjax.workflows.anonymize.selection import Selection
from irisjax.workflows.pictures import sample_frames

log = logging.getLogger(__name__)

COLUMNS = (*FILE_COLUMNS, *table.COLUMNS)


def _result(anonymized: Anonymized) -> Result:
    return Result(list(map(table.row_cells, anonymized.rows)), [anonymized.image])


def _camera(source: Source) -> str:
    return camera_of(source.path) if source.is_video else ""


def _redrawn(
    seed: int, scope: Scope, selection: Selection, files: Sequence[Records[Measured]]
) -> Iterator[Iterable[Result]]:
    """Find the rest of each of a sitting's cameras from all its files, and then yield each file's results."""

    def lens_of(source: Source) -> tuple[str, float | None]:
        """A camera's parts of another size have another focal length."""
        recording = selection.recording_with_eye_video(source.path)
        return _camera(source), recording.focal_length(source.path) if recording else None

    lenses = [lens_of(file.source) for file in files]
    sitting = Sitting(seed, scope)
    for lens in dict.fromkeys(lenses):
        parts = [file for file, own in zip(files, lenses, strict=True) if own == lens]
        _, focal_length = lens
        sitting.survey(lens, itertools.chain(*parts), focal_length)
        if scope == "eye" and sitting.trackers[lens].head_is_free:
            log.warning("%s: %s", parts[0].source.path, FREE_HEAD)
    for file, lens in zip(files, lenses, strict=True):
        sides, upside_down = eye_camera(file.source.path) if file.source.is_video else EyeCamera()
        mount = Mount(sides[0] if sides else "left", upside_down)
        yield map(_result, draw(sitting.rows(lens, file, mount)))


def redrawing(
    segmenter: Segmenter, seeds: Mapping[str, int], selection: Selection, settings: Settings, private: Path
) -> FileCommand:
    """Return the command that redraws lone pictures and sittings. `seeds` has each output's synthetic person."""
    scope = cast(Scope, settings.scope)

    def redraw_lone(pictures: Sequence[Picture]) -> Iterable[Result]:
        own_seeds = [seeds[picture.source.output] for picture in pictures]
        return map(_result, redraw_pictures(segmenter, [picture.image for picture in pictures], own_seeds, scope))

    def of_pictures(pictures: Sequence[Picture]) -> Iterable[Measured]:
        return measure_pictures(segmenter, [picture.image for picture in pictures], scope)

    def of_video(source: Source, frames: Iterator[Frame]) -> Iterable[Measured]:
        timed = ((frame.image, frame.seconds) for frame in frames)
        return measure_video(segmenter, timed, scope, sample=sample_frames(source.path))

    def treat(sources: Sequence[Source], advance: Advance) -> Iterable[Answered[Result]]:
        if sources[0].group is None:
            return read(Reader(redraw_lone), sources, advance)
        finish = partial(_redrawn, seeds[sources[0].output], scope, selection)
        files = read_twice(Reader(of_pictures, of_video), finish, private, sources, advance)
        if settings.keep_dates:
            return files
        return (on_moved_clock(file, selection.recording_with_eye_video(file.source.path)) for file in files)

    return FileCommand(treat, COLUMNS, batch=max(segmenter.batch, USUAL_BATCH), quality=settings.quality)
