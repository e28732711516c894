"""Label maps and geometry of pictures and videos."""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path

import numpy as np

from irisjax.data.media import Frame
from irisjax.eye import Eye
from irisjax.reports.geometry import GEOMETRY_COLUMNS, geometry_rows
from irisjax.reports.overlay import label_map, overlay
from irisjax.runs.file_loop import USUAL_BATCH, FileCommand, Result, run_to_folder
from irisjax.runs.inputs import Source
from irisjax.runs.reading import Picture, Reader, read
from irisjax.segmentation.segmenter import Segmenter
from irisjax.workflows.pictures import eyes_of_frames, eyes_of_pictures


def segment_files(inputs: Sequence[Path], out: Path, segmenter: Segmenter, masks: Path | None, overlays: bool) -> int:
    """Write a label map for each picture or video, and `geometry.csv`. Return how many files failed."""

    def result(image: np.ndarray, eyes: Sequence[Eye]) -> Result:
        images = [label_map(image.shape, eyes)]
        if overlays:
            images.append(overlay(image, eyes))
        return Result(geometry_rows(eyes), images)

    def of_pictures(pictures: Sequence[Picture]) -> Iterable[Result]:
        return map(result, (picture.image for picture in pictures), eyes_of_pictures(pictures, segmenter))

    def of_video(source: Source, frames: Iterator[Frame]) -> Iterable[Result]:
        return (result(frame.image, eyes) for frame, eyes in eyes_of_frames(frames, segmenter, source.path))

    command = FileCommand(
        partial(read, Reader(of_pictures, of_video, masks)),
        GEOMETRY_COLUMNS,
        folders=("", "overlays") if overlays else ("",),
        masks=masks,
        batch=max(segmenter.batch, USUAL_BATCH),
    )
    settings = {"command": "segment", "segmenter": "masks" if masks else segmenter.name, "overlays": overlays}
    return run_to_folder(inputs, out, settings, command, "geometry.csv")
