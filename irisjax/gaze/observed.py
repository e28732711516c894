"""What the eye model reads of a frame. The records are small, so that a whole sitting's can wait in a file."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from irisjax.eye import Eye, EyeStatus, Outline
from irisjax.gaze.slip import Thumbnail, thumbnail

SKIN_SECONDS = 0.03  # thumbnails that come faster tell nothing new of the slip
UNTIMED_SECONDS = 1 / 25


class ObservedEye(NamedTuple):
    """One eye in one frame. Only an open eye has an outline, which is in the whole picture's pixels."""

    origin: tuple[int, int]
    shape: tuple[int, int]  # of its window
    status: EyeStatus
    opening: int  # how many pixels lie between the lids
    outline: Outline | None
    skin: Thumbnail | None


class SegmentedFrame:
    """The eyes of one frame, without their pictures.

    Args:
        shape: The whole picture's height and width.
        eyes: As the segmenter gives them.
        seconds: Pictures that are in no order have no time, and no slip.
        skin: Whether to keep a thumbnail of each open eye, by which slip is followed.
    """

    def __init__(
        self, shape: tuple[int, ...], eyes: Sequence[Eye], seconds: float | None = None, skin: bool = True
    ) -> None:
        self.shape = shape
        self.seconds = seconds
        self.eyes = [_observed_eye(eye, skin and seconds is not None) for eye in eyes]


def _observed_eye(eye: Eye, skin: bool) -> ObservedEye:
    height, width = eye.image.shape
    outline = eye.outline_in_picture
    small = thumbnail(eye) if skin and outline else None
    return ObservedEye(eye.origin, (height, width), eye.status, int(np.count_nonzero(eye.labels)), outline, small)


class Observer:
    """Makes the records of one video's frames, in order. In fast video, only some of them get thumbnails."""

    def __init__(self) -> None:
        self._seconds = 0.0
        self._skin_seconds = -math.inf

    def observe(self, shape: tuple[int, ...], eyes: Sequence[Eye], seconds: float | None) -> SegmentedFrame:
        """Return the next frame's record. A frame without a timestamp follows the last at the slowest usual rate."""
        self._seconds = self._seconds + UNTIMED_SECONDS if seconds is None else seconds
        is_due = abs(self._seconds - self._skin_seconds) >= SKIN_SECONDS
        if is_due:
            self._skin_seconds = self._seconds
        return SegmentedFrame(shape, eyes, self._seconds, skin=is_due)
