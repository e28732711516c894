"""Runs of video frames in which the eyes hardly move.

At 200 frames a second, most frames are all but the same as the one before. The network sees only the first frame of
each run. The pupil is still measured in every frame, from that frame's own pixels.
"""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import cv2
import numpy as np

from irisjax.segmentation.layout import Layout
from irisjax.segmentation.windows import shrink

MAX_RUN_FRAMES = 12
MAX_RUN_PIXELS = 8_000_000
SAMPLED_SIDE, THUMBNAIL_SIDE = 128, 32  # pixels
STILL_LEVELS = 12  # no pixel of a still run's thumbnails changes by more, which an edge does by moving 1% of the side
BRIGHTEN_DARK = (255 * np.linspace(0, 1, 256) ** 0.6).astype(np.uint8)  # so that a dim eye's movement counts too


class Run(NamedTuple):
    """Pictures that look alike, and the windows in which their eyes lie. A lone picture is a run of one."""

    frames: list[np.ndarray]
    layout: Layout

    @property
    def pixels(self) -> int:
        """How many pixels the frames hold."""
        return sum(frame.size for frame in self.frames)


def _thumbnail(frame: np.ndarray, layout: Layout) -> np.ndarray:
    sampled = np.vstack([shrink(tile.window.cut(frame), (SAMPLED_SIDE, SAMPLED_SIDE)) for tile in layout])
    small = cv2.resize(sampled, (THUMBNAIL_SIDE, THUMBNAIL_SIDE * len(layout)), interpolation=cv2.INTER_AREA)
    return cv2.LUT(small, BRIGHTEN_DARK)


def still_runs(frames: Iterable[tuple[np.ndarray, Layout]]) -> Iterator[Run]:
    """Yield a video's frames, given with their layouts, in runs that each look like their first frame."""
    run = None
    first_thumbnail = np.zeros(0)
    for frame, layout in frames:
        thumbnail = _thumbnail(frame, layout)
        if run is not None:
            has_room = len(run.frames) < min(MAX_RUN_FRAMES, MAX_RUN_PIXELS // frame.size)
            is_like = layout == run.layout and frame.shape == run.frames[0].shape
            if has_room and is_like and cv2.norm(thumbnail, first_thumbnail, cv2.NORM_INF) <= STILL_LEVELS:
                run.frames.append(frame)
                continue
            yield run
        run = Run([frame], layout)
        first_thumbnail = thumbnail
    if run is not None:
        yield run
