"""Writing H.264 video in mp4, with every frame at its own time."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import av
import numpy as np
from av.bitstream import BitStreamFilterContext
from av.video.reformatter import ColorRange

from irisjax.data.files import atomic_write
from irisjax.data.timeline import LONGEST_STEP_TICKS, Stamp

LOSSLESS = 0  # x264's constant rate factor that keeps grey bit for bit
ENCODER_THREADS = 2  # so that a frame is encoded while the next is made
LARGE_FRAME_PIXELS = 4_000_000  # above this, each frame that the encoder holds costs too much memory
WITHOUT_MESSAGES = "filter_units=remove_types=6"  # x264 describes itself in one, and `verify` allows only pictures


class _Encoder:
    """Starts the stream when the first frame has told its size."""

    def __init__(self, path: Path, quality: int) -> None:
        self._path = path
        self._quality = quality
        self._container: Any = None
        self._stream: Any = None
        self._filter: Any = None
        self._durations: dict[int, int] = {}
        self._skipped_ticks = 0  # of the gaps that are too long for an mp4

    def _start(self, image: np.ndarray, stamp: Stamp) -> None:
        timescale = str(stamp.time_base.denominator)
        options = {"movie_timescale": timescale, "video_track_timescale": timescale, "fflags": "+bitexact"}
        # FFmpeg takes a relative path with a colon for an address.
        self._container = av.open(str(self._path.absolute()), "w", format="mp4", options=options)
        x264 = {
            "crf": str(self._quality),
            "preset": "ultrafast" if self._quality == LOSSLESS else "veryfast",
            "bf": "0",
            "x264-params": "cpu-independent=1",
        }
        if image.size > LARGE_FRAME_PIXELS:
            x264["tune"] = "zerolatency"
        rate = (1 / (stamp.duration * stamp.time_base)).limit_denominator(1001)
        self._stream = self._container.add_stream("libx264", rate or 1, x264)
        codec = self._stream.codec_context
        codec.thread_type = "FRAME"
        codec.thread_count = 1 if image.size > LARGE_FRAME_PIXELS else ENCODER_THREADS
        codec.height, codec.width = image.shape[:2]
        codec.pix_fmt = "gray" if image.ndim == 2 else "yuv444p"
        codec.color_range = ColorRange.JPEG if image.ndim == 2 else ColorRange.MPEG
        self._stream.time_base = codec.time_base = stamp.time_base
        self._filter = BitStreamFilterContext(WITHOUT_MESSAGES, "h264")

    def _encode(self, frame: av.VideoFrame | None) -> None:
        for encoded in self._stream.encode(frame):
            (packet,) = self._filter.filter(encoded)
            packet.stream = self._stream
            packet.duration = self._durations.pop(packet.pts)
            self._container.mux(packet)

    def write(self, image: np.ndarray, stamp: Stamp) -> None:
        skipped = max(stamp.duration - LONGEST_STEP_TICKS, 0)
        stamp = Stamp(stamp.pts - self._skipped_ticks, stamp.duration - skipped, stamp.time_base)
        self._skipped_ticks += skipped
        if self._container is None:
            self._start(image, stamp)
        frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(image), "gray" if image.ndim == 2 else "rgb24")
        frame.pts = stamp.pts
        frame.time_base = stamp.time_base
        self._durations[stamp.pts] = stamp.duration
        self._encode(frame)

    def flush(self) -> None:
        self._encode(None)

    def close(self) -> None:
        if self._container is not None:
            self._container.close()


@contextmanager
def video_writer(path: Path, quality: int = LOSSLESS) -> Iterator[Callable[[np.ndarray, Stamp], None]]:
    """Yield `write(image, stamp)`, for grey or RGB frames. `quality` is x264's constant rate factor."""
    with atomic_write(path) as draft:
        encoder = _Encoder(draft, quality)
        try:
            yield encoder.write
            encoder.flush()
        except av.FFmpegError as error:
            raise OSError(error.errno, error.strerror, str(path)) from error
        finally:
            encoder.close()
