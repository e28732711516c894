"""How much of the originals was lost, and how true the shared movements are."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from irisjax.anonymizer.table import is_black
from irisjax.audit.origins import Pair, frame_count, frames_at, spread_evenly
from irisjax.audit.table import FrameRows
from irisjax.eye import Eye
from irisjax.gaze.table import DOUBTFUL
from irisjax.segmentation.segmenter import Segmenter

COMPARED_VIDEOS = 4
COMPARED_FRAMES = 100  # of each, spread evenly
FEWEST_FRAMES = 30  # with an open eye on both sides, since the calibration has six terms
EYEBALL_RADII = 1.76  # from the eyeball's centre to the pupil, in radii of the iris


class Shortfall(NamedTuple):
    """What became of one file. A frame counts as black, closed or doubtful if any of its eyes is."""

    frames: int
    original_frames: int
    black: int
    closed: int
    doubtful: int


class Trueness(NamedTuple):
    """One eye of a shared video beside its original, as the segmenter reads both. Each figure is a median."""

    file: str
    eye: int
    frames: int  # how many were compared
    gaze_range: float  # degrees from the middle of the original's gaze
    gaze_error: float  # degrees, after calibration
    pupil_error: float  # a share of the pupil's size


def loss_of(pair: Pair, frames: Iterable[FrameRows]) -> Shortfall:
    """Count the frames of a verified file, given what the table says of it."""
    count = black = closed = doubtful = 0
    for frame in frames:
        count += 1
        black += any(map(is_black, frame.rows))
        closed += any(row.gaze.status == "closed" for row in frame.rows)
        doubtful += any(row.gaze.confidence == DOUBTFUL for row in frame.rows)
    return Shortfall(count, frame_count(pair.original), black, closed, doubtful)


def _measures(eyes: Sequence[Eye]) -> list[tuple[float, ...] | None]:
    """Return the place and the radius of each open eye's pupil, and the radius of its iris."""
    outlines = [eye.outline_in_picture for eye in eyes]
    return [one and (one.pupil.x, one.pupil.y, one.pupil.major, one.limbus.major) for one in outlines]


def _trueness(file: str, eye: int, original: np.ndarray, shared: np.ndarray) -> Trueness:
    """Calibrate as a tracker does, by a quadratic map from the shared pupil's place. Both are `[T, 4]` measures."""
    degrees = np.degrees(
        (original[:, :2] - np.median(original[:, :2], 0)) / (EYEBALL_RADII * np.median(original[:, 3]))
    )
    x, y = (shared[:, :2] - shared[:, :2].mean(0)).T
    terms = np.column_stack([np.ones_like(x), x, y, x * x, x * y, y * y])
    errors = degrees - terms @ np.linalg.lstsq(terms, degrees)[0]
    ratios = shared[:, 2] / original[:, 2]
    return Trueness(
        file,
        eye,
        frames=len(original),
        gaze_range=float(np.median(np.linalg.norm(degrees, axis=1))),
        gaze_error=float(np.median(np.linalg.norm(errors, axis=1))),
        pupil_error=float(np.median(np.abs(ratios / np.median(ratios) - 1))),
    )


def trueness_of(videos: Sequence[Pair], segmenter: Segmenter) -> Iterator[Trueness]:
    """Read the eyes of a few shared videos and of their originals, and yield how well they agree."""
    for pair in spread_evenly(videos, COMPARED_VIDEOS):
        numbers = spread_evenly(range(frame_count(pair.output)), COMPARED_FRAMES)
        readings = [
            list(map(_measures, segmenter.each_eye(frames_at(path, numbers), video=True, glints=False)))
            for path in (pair.original, pair.output)
        ]
        by_eye = defaultdict(list)
        for originals, shared in zip(*readings, strict=False):
            for eye, both in enumerate(zip(originals, shared, strict=False)):
                if len(originals) == len(shared) and all(both):
                    by_eye[eye].append(both)
        for eye, measures in sorted(by_eye.items()):
            if len(measures) >= FEWEST_FRAMES:
                yield _trueness(pair.name, eye, *np.array(measures).swapaxes(0, 1))
