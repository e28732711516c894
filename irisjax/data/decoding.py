"""Decoding a video so that every packet gives one frame, at its own place and time."""

import itertools
from collections import deque
from collections.abc import Container, Iterator, Set
from contextlib import contextmanager, suppress
from fractions import Fraction
from pathlib import Path
from typing import Any, TypeGuard

import av
import numpy as np

from irisjax.data.depth import eight_bit_gain
from irisjax.data.images import check_size
from irisjax.data.luma import GreyConverter, is_sixteen_bit, is_untagged, stored_luma, uses_full_range
from irisjax.data.timeline import FORMATS_WITHOUT_TIMES, holds_a_frame, read_timeline
from irisjax.errors import InputError

RANGE_SAMPLE_FRAMES = 32
MAX_REORDERED_FRAMES = 17  # H.264 shows a frame at most this far from where it is stored
DECODER_THREADS = 3
MAX_THREADED_PIXELS = 2_000_000  # each thread holds frames of its own
MAX_WAITING_PIXELS = 50_000_000


@contextmanager
def _opened(path: Path) -> Iterator[tuple[Any, list[Any]]]:
    """Yield a video's container and its video streams. FFmpeg is given the open file, so it follows no address."""
    try:
        options = {"protocol_whitelist": "none"}
        with path.open("rb") as file, av.open(file, "r", options=options) as container:
            streams = [s for s in container.streams.video if not s.disposition & av.stream.Disposition.attached_pic]
            if not streams:
                raise InputError(f"{path}: holds no video")
            codec = streams[0].codec_context
            if codec is None:
                raise InputError(f"{path}: its codec is unknown")
            if codec.width:
                check_size(path, codec.width, codec.height)
            yield container, streams
    except (av.FFmpegError, OSError) as error:
        raise InputError(f"{path}: cannot be read as video ({error.strerror})") from error
    except UnicodeDecodeError as error:
        raise InputError(f"{path}: its metadata is not UTF-8; copy the video without it") from error


def probe_video(path: Path) -> int:
    """Return how many pixels a video's frames have."""
    with _opened(path) as (_, streams):
        return streams[0].codec_context.width * streams[0].codec_context.height


class Decoder:
    """Reads the first video stream of a file.

    Args:
        path: The file.
        full_range: Whether untagged values are known to span 0 to 255. Otherwise the first frames decide.

    Attributes:
        timeline: When each frame is shown.
        has_times: Whether those times are the file's own, and not a rate that FFmpeg assumes for a bare stream.
        streams: How many video streams the file has.
        resized: Whether the frames read so far changed their size.
    """

    def __init__(self, path: Path, full_range: bool = False) -> None:
        self.path = path
        self.resized = False
        self._full_range = full_range
        with _opened(path) as (container, streams):
            self.streams = len(streams)
            self.has_times = container.format.name not in FORMATS_WITHOUT_TIMES
            self._pixel_aspect = streams[0].sample_aspect_ratio or Fraction(1)
            codec = streams[0].codec_context
            self._reorders = codec.has_b_frames
            self._suits_threads = codec.width * codec.height <= MAX_THREADED_PIXELS and not codec.codec.intra_only
            self.timeline = read_timeline(container, streams[0])

    def _skips_to(self, wanted: Container[int] | None) -> TypeGuard[Set[int]]:
        """Return whether only key frames are wanted, so that no others need decoding."""
        return isinstance(wanted, Set) and wanted <= self.timeline.keys

    def _attempts(self, wanted: Container[int] | None, threaded: bool) -> Iterator[av.VideoFrame | None]:
        """Yield the frames in turn, and None at each sign of damage."""
        places = iter(self.timeline.places)
        skips = self._skips_to(wanted)
        with _opened(self.path) as (container, streams):
            codec = streams[0].codec_context
            if codec.name == "mjpeg":
                codec.options = {"err_detect": "explode"}  # or half a JPEG would pass for a whole one
            if threaded:
                codec.thread_type = "FRAME"
                codec.thread_count = DECODER_THREADS
            with suppress(av.FFmpegError):  # the timeline has noted where the file breaks off
                for packet in container.demux(streams[0]):
                    packet.pts = int(next(places, -1)) if holds_a_frame(packet) else -1
                    is_needed = wanted is None or packet.pts in wanted or not (skips or codec.codec.intra_only)
                    if packet.size > 0 and is_needed:
                        yield from self._frames_of(codec, packet)
            yield from self._frames_of(codec, None)

    def _frames_of(self, codec: Any, packet: av.Packet | None) -> Iterator[av.VideoFrame | None]:
        try:
            frames = codec.decode(packet)
        except av.FFmpegError:
            frames = [None]
        for frame in frames:
            if frame is not None:
                check_size(self.path, frame.width, frame.height)
            yield None if frame is None or frame.is_corrupt else frame

    def _decoded(self, wanted: Container[int] | None = None) -> Iterator[av.VideoFrame]:
        """Yield the frames that can be decoded. Each one's `pts` is the place that its packet has in the timeline.

        If only some are wanted, others may be left out.
        """
        return (frame for frame in self._attempts(wanted, threaded=False) if frame is not None)

    def _decoded_quickly(self, wanted: Container[int] | None) -> Iterator[av.VideoFrame]:
        """Yield what `_decoded` does, on several threads for as long as all goes well.

        Threads report damage late and lose sound frames with it, so a damaged file is then read again without them.
        """
        expected = len(wanted) if self._skips_to(wanted) else len(self.timeline.ticks)
        delivered = 0
        if self._suits_threads:
            for frame in self._attempts(wanted, threaded=True):
                if frame is None:
                    break
                delivered += 1
                yield frame
        if delivered < expected:
            yield from itertools.islice(self._decoded(wanted), delivered, None)

    def _converter(self, first: av.VideoFrame) -> GreyConverter:
        gain = eight_bit_gain(map(stored_luma, self._decoded())) if is_sixteen_bit(first) else 1.0
        sample = itertools.islice(self._decoded(), RANGE_SAMPLE_FRAMES)
        full_range = is_untagged(first) and (self._full_range or uses_full_range(sample))
        converter = GreyConverter(first, self._pixel_aspect, gain, full_range)
        check_size(self.path, *converter.shape[::-1])
        return converter

    def _placed(self, wanted: Container[int] | None) -> Iterator[av.VideoFrame | None]:
        """Yield one item for each place of the timeline: its frame, or None if the decoder did not deliver it."""
        decoded = self._decoded_quickly(wanted)
        waiting = deque(itertools.islice(decoded, 1))
        if waiting and self._reorders:
            room = MAX_WAITING_PIXELS // (waiting[0].width * waiting[0].height)
            waiting.extend(itertools.islice(decoded, min(room, MAX_REORDERED_FRAMES)))
        early: set[int | None] = set()  # places whose frames came before their turn
        for place in range(len(self.timeline.ticks)):
            delivered = place in early or any(frame.pts == place for frame in waiting)
            early.discard(place)
            if not waiting or (not delivered and (waiting[0].pts or 0) > place):
                yield None
                continue
            frame = waiting.popleft()
            if (frame.pts or 0) > place:
                early.add(frame.pts)
            yield frame
            waiting.extend(itertools.islice(decoded, 1))

    def pictures(self, wanted: Container[int] | None = None) -> Iterator[tuple[int, np.ndarray, bool]]:
        """Yield the number, the picture and the readability of every frame, or of those wanted.

        A frame that cannot be decoded is black.
        """
        first = next(self._decoded(), None)
        if first is None:
            raise InputError(f"{self.path}: holds no frame that can be decoded")
        convert = self._converter(first)
        first_size = first.width, first.height
        del first
        for number, frame in enumerate(self._placed(wanted)):
            if wanted is not None and number not in wanted:
                continue
            if frame is None:
                yield number, np.zeros(convert.shape, np.uint8), False
            else:
                self.resized = self.resized or (frame.width, frame.height) != first_size
                yield number, convert(frame), True
