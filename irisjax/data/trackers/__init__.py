"""Eye trackers' recording folders. To add a tracker, describe it in a module here and list it in `TRACKERS`."""

from pathlib import Path

import numpy as np

from irisjax.data.trackers import core, invisible, mobile, neon
from irisjax.data.trackers.tracker import EyeCamera, Tracker

TRACKERS = (core.TRACKER, neon.TRACKER, invisible.TRACKER, mobile.TRACKER)


def tracker_of_eye_video(video: Path) -> Tracker | None:
    """Return the tracker that gives its eye videos this name, if any does."""
    return next((tracker for tracker in TRACKERS if tracker.eye_video.fullmatch(video.stem)), None)


def camera_of(video: Path) -> str:
    """Return the name of the camera behind an eye video. It is empty unless a tracker has several."""
    tracker = tracker_of_eye_video(video)
    match = tracker.eye_video.fullmatch(video.stem) if tracker else None
    return match.groupdict().get("camera", "") if match else ""


def eye_camera(video: Path) -> EyeCamera:
    """Return how the camera behind a video sits. Of one that no tracker named, nothing is known."""
    tracker = tracker_of_eye_video(video)
    return tracker.cameras[camera_of(video)] if tracker else EyeCamera()


def frame_seconds(video: Path) -> np.ndarray | None:
    """Return the time of each frame on the tracker's clock, or None if no file beside the video gives it.

    A stray time, such as a zero on a wall clock, is NaN. Shifted with the others, it would give the date away.
    """
    tracker = tracker_of_eye_video(video)
    if tracker is None or not tracker.clock.path_for(video).is_file():
        return None
    clock = tracker.clock
    ticks = clock.read_frame_times(clock.path_for(video))
    return np.where(clock.belong_together(ticks), ticks / clock.ticks_per_second, np.nan)
