"""Trackers' timestamps, and how they are moved to one fixed day."""

import io
from fractions import Fraction
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from irisjax.data.files import NPY_DAMAGE
from irisjax.errors import InputError

NANOSECONDS = 10**9  # in a second
FIXED_DAY_SECONDS = 946_684_800  # the Unix time of 2000-01-01, to which every recording's start is moved
LEAST_WALL_CLOCK_SECONDS = 1e8  # a clock that shows more than three years counts from 1970, not from a boot
LONGEST_RECORDING_SECONDS = 7 * 24 * 3600
SLACK_SECONDS = 60  # by which a recording's times may lie before its start or behind its end
MOST_SHARE_BACKWARDS = 0.1  # of a file's steps, for its numbers to be the times of frames
FORGIVEN_STEPS_BACKWARDS = 2
ON_ANOTHER_CLOCK = "some of its events lie outside the recording, on an unknown clock, and are written at the time 0"


def _is_near_fixed_day(seconds: Any) -> Any:
    return abs(seconds - FIXED_DAY_SECONDS) < LONGEST_RECORDING_SECONDS


def tells_no_date(seconds: Any) -> Any:
    """Return whether a number, or each of an array, is too small to be a time on a wall clock."""
    return abs(seconds) < LEAST_WALL_CLOCK_SECONDS


class Scrubbing(NamedTuple):
    """How the files of one recording are written anew.

    The shift applies only to times of the recording. A stray time, such as a zero, would give the shift away, and with
    it the date or the hour. So it becomes zero.
    """

    shift_nanoseconds: int = 0  # a float could not hold it exactly
    keep_dates: bool = False
    keep_text: bool = False  # what a person typed into events and annotations
    keep_head_motion: bool = False
    length_seconds: float = LONGEST_RECORDING_SECONDS  # of the recording
    wall_clock_start: float | None = None  # its start in Unix time, if that is stated beside its own clock's

    @property
    def shift_seconds(self) -> float:
        """What is added to a time in seconds."""
        return self.shift_nanoseconds / NANOSECONDS

    def _belongs(self, seconds: Any) -> Any:
        """Return whether a time, or each of an array, is one of the recording's."""
        begins_at_zero = abs(self.shift_seconds - FIXED_DAY_SECONDS) < SLACK_SECONDS
        return _is_near_fixed_day(seconds + self.shift_seconds) & ((seconds != 0) | begins_at_zero)

    def moved_seconds(self, seconds: float) -> float:
        """Return one time in seconds on the shifted clock."""
        seconds = float(seconds)
        return seconds + self.shift_seconds if self.keep_dates or self._belongs(seconds) else 0.0

    def moved(self, ticks: np.ndarray) -> np.ndarray:
        """Return times on the shifted clock, in the same type. Integers are nanoseconds, and floats are seconds."""
        is_integer = ticks.dtype.kind == "i"
        moved = ticks + (self.shift_nanoseconds if is_integer else self.shift_seconds)
        if not self.keep_dates:
            moved = np.where(self._belongs(ticks / NANOSECONDS if is_integer else ticks), moved, 0)
        return moved.astype(ticks.dtype)

    def placed_seconds(self, seconds: float) -> float:
        """Return the shifted time of an annotation, which another program timed by the tracker's or the wall's clock.

        It is zero if neither puts the annotation within the recording.
        """
        readings = [self.moved_seconds(seconds)]
        if self.wall_clock_start is not None:
            readings.append(FIXED_DAY_SECONDS + (seconds - self.wall_clock_start))
        earliest, latest = FIXED_DAY_SECONDS - SLACK_SECONDS, FIXED_DAY_SECONDS + self.length_seconds + SLACK_SECONDS
        return next((reading for reading in readings if self.keep_dates or earliest <= reading <= latest), 0.0)


class Clock(NamedTuple):
    """How a tracker stores the time of each frame or sample, in a file beside the video or the data."""

    ending: str  # replaces the other file's suffix
    dtype: str  # integers are nanoseconds, and floats are seconds

    @property
    def ticks_per_second(self) -> int:
        """How many of the stored units make a second."""
        return NANOSECONDS if np.dtype(self.dtype).kind == "i" else 1

    def path_for(self, video: Path) -> Path:
        """Return where a video's timestamps lie."""
        return video.with_name(video.stem + self.ending)

    def read(self, path: Path) -> np.ndarray:
        """Return the timestamps of a file, in ticks. A last one that was only partly written is left out."""
        try:
            is_npy = path.suffix == ".npy"
            ticks = np.load(path, mmap_mode="r") if is_npy else np.fromfile(path, self.dtype)
        except OSError as error:
            raise InputError(f"{path}: cannot be read ({error.strerror})") from error
        except NPY_DAMAGE as error:
            raise InputError(f"{path}: not a list of timestamps") from error
        if not isinstance(ticks, np.ndarray) or ticks.ndim != 1 or ticks.dtype.kind not in "fi":
            raise InputError(f"{path}: not a list of timestamps")
        return np.array(ticks, self.dtype)

    def read_frame_times(self, path: Path) -> np.ndarray:
        """Return a video's timestamps, in ticks, and refuse numbers that are mostly out of order."""
        ticks = self.read(path)
        backwards = np.count_nonzero(ticks[1:] < ticks[:-1])
        if backwards > MOST_SHARE_BACKWARDS * len(ticks) + FORGIVEN_STEPS_BACKWARDS:
            raise InputError(f"{path}: not a list of timestamps, since its numbers are not in order")
        return ticks

    def belong_together(self, ticks: np.ndarray) -> np.ndarray:
        """Return which timestamps are not strays, far from all the others."""
        seconds = ticks / self.ticks_per_second
        finite = seconds[np.isfinite(seconds)]
        middle = np.sort(finite)[len(finite) // 2] if len(finite) else 0.0
        begins_at_zero = (np.abs(finite[finite != 0]) < SLACK_SECONDS).any() or middle == 0
        return (np.abs(seconds - middle) < LONGEST_RECORDING_SECONDS) & ((seconds != 0) | begins_at_zero)

    def nanoseconds(self, tick: float) -> int:
        """Return one timestamp in whole nanoseconds, without a float's rounding."""
        return round(Fraction(tick) * NANOSECONDS / self.ticks_per_second)

    def to_bytes(self, ticks: np.ndarray) -> bytes:
        """Return the contents of a file with these timestamps."""
        if not self.ending.endswith(".npy"):
            return ticks.astype(self.dtype).tobytes()
        file = io.BytesIO()
        np.save(file, ticks.astype(self.dtype))
        return file.getvalue()


CORE_CLOCK = Clock("_timestamps.npy", "<f8")
COMPANION_CLOCK = Clock(".time", "<i8")
