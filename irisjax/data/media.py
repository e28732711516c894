"""Any picture, stack or video as a stream of frames."""

import logging
from collections.abc import Container, Iterator
from fractions import Fraction
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from irisjax.data import trackers
from irisjax.data.decoding import Decoder, probe_video
from irisjax.data.images import IMAGE_SUFFIXES, count_pages, probe_image, read_pages
from irisjax.data.timeline import LONGEST_GAP_SECONDS, Stamp, made_increasing, typical_step
from irisjax.errors import InputError

log = logging.getLogger(__name__)

VIDEO_SUFFIXES = frozenset(
    {".mp4", ".m4v", ".mov", ".avi", ".mkv", ".webm", ".mjpeg", ".mjpg", ".h264", ".mpg", ".mpeg", ".mts", ".wmv"}
)
MILLISECOND = Fraction(1, 1000)
ASSUMED_PAGE_MILLISECONDS = 40  # a stack gives no times, so it is shown at 25 pages a second
TRACKER_TIME_BASE = Fraction(1, 90_000)


class Frame(NamedTuple):
    """A picture, or a frame of a video. Only a frame has a stamp and a time."""

    image: np.ndarray
    stamp: Stamp | None = None
    seconds: float | None = None  # on the tracker's clock where a file gives that, and else on the video's
    readable: bool = True  # a frame that cannot be decoded is black


class Probe(NamedTuple):
    """What a file's header says."""

    is_video: bool  # a stack or an animation counts as one
    pixels: int


def is_media(path: Path) -> bool:
    """Return whether the file's suffix is that of a picture or a video that irisjax reads."""
    return path.suffix.lower() in IMAGE_SUFFIXES | VIDEO_SUFFIXES


def probe(path: Path) -> Probe:
    """Read a file's header. A damaged file is judged by its suffix, and gives its error when it is read."""
    has_video_suffix = path.suffix.lower() in VIDEO_SUFFIXES
    try:
        if has_video_suffix:
            return Probe(is_video=True, pixels=probe_video(path))
        pixels, has_pages = probe_image(path)
        return Probe(has_pages, pixels)
    except InputError:
        return Probe(has_video_suffix, pixels=0)


class Video:
    """A video, a stack or an animation. Once its frames have been read, two lists say what was wrong with it.

    Attributes:
        frame_count: How many frames to expect.
        key_frames: The numbers of those that can be read without decoding others.
        failures: Lines about what is lost, such as the end of a file that was cut short.
        remarks: Lines about what was mended.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self.failures: list[str] = []
        self.remarks: list[str] = []
        self._decoder = None
        if path.suffix.lower() in IMAGE_SUFFIXES:
            self.frame_count = count_pages(path)
            self.key_frames = list(range(self.frame_count))
            return
        tracker = trackers.tracker_of_eye_video(path)
        self._decoder = Decoder(path, full_range=tracker is not None and tracker.stores_full_range)
        self.frame_count = len(self._decoder.timeline.ticks)
        self.key_frames = sorted(self._decoder.timeline.keys)

    def frames(self, wanted: Container[int] | None = None) -> Iterator[Frame]:
        """Yield all frames, or those whose numbers are wanted. A file that breaks off yields those before the break."""
        frames = self._pages(wanted) if self._decoder is None else self._decoded(self._decoder, wanted)
        count = 0
        try:
            for frame in frames:
                count += 1
                yield frame
        except InputError as error:
            if count == 0:
                raise
            self.failures.append(f"{error}; the {count} frames before that are kept")

    def _pages(self, wanted: Container[int] | None) -> Iterator[Frame]:
        start = 0
        size = None
        for number, (image, milliseconds) in enumerate(read_pages(self.path)):
            size = size or image.shape[::-1]
            stamp = Stamp(start, round(milliseconds or 0) or ASSUMED_PAGE_MILLISECONDS, MILLISECOND)
            start += stamp.duration
            if wanted is None or number in wanted:
                yield Frame(cv2.resize(image, size, interpolation=cv2.INTER_AREA), stamp, stamp.seconds)

    def _tracker_seconds(self) -> np.ndarray | None:
        """Return a time for every frame on the tracker's clock, if a file beside the video gives it."""
        try:
            seconds = trackers.frame_seconds(self.path)
        except InputError as error:
            self.failures.append(str(error))
            return None
        if seconds is None:
            return None
        if len(seconds) != self.frame_count:
            self.failures.append(f"{self.path}: has {self.frame_count} frames but {len(seconds)} timestamps")
        if (jump := np.nanmax(np.diff(seconds), initial=0)) > LONGEST_GAP_SECONDS:
            self.remarks.append(f"{self.path}: its clock jumps by {jump / 3600:.1f} hours, and so do the times written")
        missing = max(self.frame_count - len(seconds), 0)
        return np.append(seconds[: self.frame_count], [np.nan] * missing)

    def _decoded(self, decoder: Decoder, wanted: Container[int] | None) -> Iterator[Frame]:
        timeline = decoder.timeline
        seconds = self._tracker_seconds()
        if seconds is not None and not decoder.has_times and np.isfinite(seconds[:1]).any():
            elapsed = np.nan_to_num(seconds - seconds[0])
            ticks, _ = made_increasing(np.rint(elapsed / float(TRACKER_TIME_BASE)).astype(np.int64))
            timeline = timeline._replace(ticks=ticks, last_duration=typical_step(ticks), time_base=TRACKER_TIME_BASE)
        unreadable = 0
        for number, image, readable in decoder.pictures(wanted):
            stamp = timeline.stamp(number)
            time = stamp.seconds if seconds is None else float(seconds[number])
            unreadable += not readable
            yield Frame(image, stamp, time if np.isfinite(time) else None, readable)
        if timeline.cut_short:
            self.failures.append(f"{self.path}: is cut short; its first {self.frame_count} frames are kept")
        if decoder.streams > 1:
            self.failures.append(f"{self.path}: has {decoder.streams} video streams, and only the first is read")
        if unreadable:
            self.remarks.append(f"{self.path}: {unreadable} of its frames cannot be decoded, and are black")
        if timeline.repaired:
            self.remarks.append(f"{self.path}: {timeline.repaired} of its times went backwards, and were put in order")
        if decoder.resized:
            self.remarks.append(f"{self.path}: its frames change size, and were all given the size of the first")


def read_video(path: Path | str) -> Iterator[tuple[np.ndarray, Stamp]]:
    """Yield each frame of a video, a stack or an animation as 8-bit grey `[H, W]`, with its stamp.

    Frames are upright, with square pixels and the full range of grey. One that cannot be decoded is black. A file
    that is cut short raises `InputError` after its last frame.
    """
    video = Video(Path(path))
    for frame in video.frames():
        assert frame.stamp is not None
        yield frame.image, frame.stamp
    for remark in video.remarks:
        log.warning("%s", remark)
    if video.failures:
        raise InputError(video.failures[0])
