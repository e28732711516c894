"""Gathering each eye's movements in each sitting from a verified table."""

from array import array
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from itertools import groupby
from pathlib import Path

import numpy as np

from irisjax.audit.habits import Trace, describe
from irisjax.audit.movements import Habits
from irisjax.audit.table import FrameRows, frames_of, lines_by_file
from irisjax.evaluation.trials import Provenance

MOST_SAMPLES = 240_000  # of each eye in a sitting, which is twenty minutes at 200 Hz
MOST_WINDOWS = 120
VALUES = 4  # of a sample: its time, yaw, pitch and pupil size


def _traces(files: Iterable[Iterable[FrameRows]]) -> dict[int, Trace]:
    """Join one camera's files into a trace for each eye. Each file follows on from the last, whatever its clock."""
    samples: dict[int, array[float]] = defaultdict(lambda: array("d"))
    clock = 0.0
    for frames in files:
        shift = None
        for frame in frames:
            if frame.seconds is None or len(samples[0]) >= VALUES * MOST_SAMPLES:
                continue
            shift = clock - frame.seconds if shift is None else shift
            clock = frame.seconds + shift
            for gaze in (row.gaze for row in frame.rows):
                values = (clock, gaze.yaw, gaze.pitch, gaze.pupil_size)
                samples[gaze.eye].extend(np.nan if value is None else value for value in values)
    tables = {eye: np.reshape(values, (-1, VALUES)) for eye, values in samples.items()}
    return {eye: Trace(table[:, 0], table[:, 1:3], table[:, 3]) for eye, table in tables.items()}


def habits_in(table: Path, sources: Mapping[str, Provenance], scope: str) -> Iterator[Habits]:
    """Yield the habits of each eye in the sittings of some videos, which are given by their names."""
    videos = ((name, lines) for name, lines in lines_by_file(table) if name in sources)
    for source, files in groupby(videos, lambda video: sources[video[0]]):
        for eye, trace in _traces(frames_of(name, lines, scope) for name, lines in files).items():
            if windows := describe(trace)[:MOST_WINDOWS]:
                yield Habits(source._replace(identity=(source.identity, eye)), np.stack(windows))
