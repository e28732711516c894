"""Moving a video's times, so that they tell neither the date nor how long the computer had been running."""

import itertools
from collections.abc import Iterator
from typing import TypeVar

from irisjax.data.recording_folder import Recording
from irisjax.data.trackers.clock import Scrubbing
from irisjax.runs.reading import Answered, Timing

T = TypeVar("T")

LATEST_START_SECONDS = 10  # a video that begins later than this runs on some clock other than its own


def _moved(file: Answered[T], scrubbing: Scrubbing | None) -> Iterator[tuple[T, Timing | None]]:
    frames = iter(file.frames)
    first = next(frames)
    _, start = first
    assert start is not None
    late_ticks = start.stamp.pts if start.stamp.seconds > LATEST_START_SECONDS else 0
    late_seconds = start.seconds if start.seconds and start.seconds > LATEST_START_SECONDS else 0.0
    for answer, timing in itertools.chain([first], frames):
        assert timing is not None
        stamp, seconds, readable = timing
        if seconds is not None:
            seconds = (scrubbing.moved_seconds(seconds) or None) if scrubbing else seconds - late_seconds
        yield answer, Timing(stamp._replace(pts=stamp.pts - late_ticks), seconds, readable)


def on_moved_clock(file: Answered[T], recording: Recording | None) -> Answered[T]:
    """Return a file with its times moved: with its recording to the fixed day, or else to begin at zero."""
    if not file.source.is_video:
        return file
    is_timed = recording and recording.tracker.clock.path_for(file.source.path).is_file()
    scrubbing = recording.scrubbing(keep_dates=False) if recording and is_timed else None
    return file._replace(frames=_moved(file, scrubbing))
