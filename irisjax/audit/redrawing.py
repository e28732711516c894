"""Drawing a picture or a video again from its rows of the table, and comparing every pixel."""

import math
from collections.abc import Iterable, Iterator
from contextlib import closing
from itertools import chain, tee, zip_longest
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TypeVar

import cv2
import numpy as np

from irisjax.anonymizer.drawing import draw
from irisjax.anonymizer.table import same_figure
from irisjax.audit.mp4 import BLOCK, PlainVideo, open_video
from irisjax.audit.png import read_png
from irisjax.audit.problems import Flaw, Refusal
from irisjax.audit.table import FrameRows
from irisjax.data.encoding import LOSSLESS, video_writer
from irisjax.data.shared_folder import Settings
from irisjax.data.trackers import frame_seconds
from irisjax.data.trackers.clock import FIXED_DAY_SECONDS, LONGEST_RECORDING_SECONDS
from irisjax.errors import InputError
from irisjax.parallel.cores import read_ahead, weighed_chunks

T = TypeVar("T")
U = TypeVar("U")

SAME_GREY = 1  # processors round in different ways
SAME_SECONDS = 1e-5  # the table holds microseconds
FRAMES_AT_ONCE, PIXELS_AT_ONCE = 32, 4_000_000  # that are decoded ahead
NOT_REPRODUCED = (
    "is lossy, and encoding its drawing again gave other bytes. Either it was altered, or this machine's processor or "
    "x264 differs from its maker's. Verify it on that machine, or ask for a folder made without --small"
)


def _redrawn(frames: Iterable[FrameRows], shape: tuple[int, int], live: bool) -> Iterator[np.ndarray]:
    """Yield each frame's picture, once its rows are known to describe that picture."""

    def sized(frame: FrameRows) -> FrameRows:
        if frame.shape != shape:
            raise Refusal(Flaw.ALTERED, "has another size than the table gives")
        return frame

    given, to_draw = tee(map(sized, frames))
    for frame, drawn in zip(given, draw((frame.rows for frame in to_draw), live=live), strict=True):
        if not all(map(same_figure, frame.rows, drawn.rows)):
            raise Refusal(Flaw.EXTRA, "its rows in frames.csv give an outline that is not the drawn eye's")
        yield drawn.image


def _compare(stored: np.ndarray, drawn: np.ndarray, what: str) -> None:
    if stored.shape != drawn.shape:
        raise Refusal(Flaw.ALTERED, f"{what} has another size than the table gives")
    if cv2.norm(stored, drawn, cv2.NORM_INF) > SAME_GREY:
        ys, xs = np.nonzero(cv2.absdiff(stored, drawn) > SAME_GREY)
        where = f"{len(xs):,} pixels, the first at x = {xs[0]}, y = {ys[0]}"
        raise Refusal(Flaw.ALTERED, f"{what} differs from the table's drawing in {where}")


def check_png(path: Path, frame: FrameRows) -> None:
    """Refuse a picture unless it holds the drawing of its rows and nothing else."""
    stored = read_png(path, frame.shape)
    (drawn,) = _redrawn([frame], frame.shape, live=True)
    _compare(stored, drawn, "the picture")


def _side_by_side(stored: Iterable[T], described: Iterable[U]) -> Iterator[tuple[T, U]]:
    for one, other in zip_longest(stored, described):
        if one is None or other is None:
            raise Refusal(Flaw.ALTERED, f"has {'fewer' if one is None else 'more'} frames than the table describes")
        yield one, other


def _tells_a_date(seconds: float) -> bool:
    return min(abs(seconds), abs(seconds - FIXED_DAY_SECONDS)) > LONGEST_RECORDING_SECONDS


def _on_time(path: Path, frames: Iterable[FrameRows], keep_dates: bool) -> Iterator[FrameRows]:
    """Yield the frames while their times keep step with the video's: by the file beside it, or else by its own."""
    try:
        clock = frame_seconds(path)
    except InputError as error:
        raise Refusal(Flaw.ALTERED, "its file of timestamps is damaged") from error
    first_lead = None  # of the table's clock over the video's
    with open_video(path) as video:
        for number, (packet, frame) in enumerate(_side_by_side(video.packets(), frames)):
            seconds = packet.stamp.seconds
            if not keep_dates and (_tells_a_date(seconds) or _tells_a_date(frame.seconds or 0)):
                raise Refusal(Flaw.EXTRA, f"the time of frame {number} tells a date")
            if clock is not None:
                seconds = clock[number] if number < len(clock) else math.nan
            if frame.seconds is None:
                is_in_step = math.isnan(seconds)
            else:
                first_lead = frame.seconds - seconds if first_lead is None else first_lead
                is_in_step = abs(frame.seconds - seconds - first_lead) < SAME_SECONDS
            if not is_in_step:
                raise Refusal(Flaw.ALTERED, f"frame {number} has another time than the table gives")
            yield frame


def _check_lossless(video: PlainVideo, drawn: Iterable[np.ndarray]) -> None:
    if not video.spare_bytes_show:
        raise Refusal(Flaw.ALTERED, "is not encoded as the anonymiser encodes")
    height, width = video.shape
    runs = weighed_chunks(map(video.decode, video.packets()), FRAMES_AT_ONCE, np.size, PIXELS_AT_ONCE)
    with closing(read_ahead(runs)) as decoded:  # its thread must end before the file is closed
        for number, (image, stored) in enumerate(zip(drawn, chain.from_iterable(decoded), strict=True)):
            in_whole_blocks = cv2.copyMakeBorder(image, 0, -height % BLOCK, 0, -width % BLOCK, cv2.BORDER_REPLICATE)
            _compare(stored, in_whole_blocks, f"frame {number}")


def _check_lossy(path: Path, video: PlainVideo, drawn: Iterable[np.ndarray], quality: int) -> None:
    """Demand the very bytes that encoding the drawing gives. Any tolerance would leave room for a faint real eye."""
    with TemporaryDirectory() as temporary:
        again = Path(temporary, "again.mp4")
        with video_writer(again, quality) as write:
            for image, packet in zip(drawn, video.packets(), strict=True):
                write(image, packet.stamp)
        with open_video(path) as given, open_video(again) as made:
            if any(one.contents != other.contents for one, other in zip(given.packets(), made.packets(), strict=True)):
                raise Refusal(Flaw.LOSSY, NOT_REPRODUCED)


def check_video(path: Path, frames: Iterable[FrameRows], settings: Settings) -> None:
    """Refuse a video unless it holds the drawings of its rows, at their times, and nothing else."""
    with open_video(path) as video:
        drawn = _redrawn(_on_time(path, frames, settings.keep_dates), video.shape, live=False)
        if settings.quality == LOSSLESS:
            _check_lossless(video, drawn)
        else:
            _check_lossy(path, video, drawn, settings.quality)
