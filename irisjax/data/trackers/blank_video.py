"""A grey video that stands in for the scene's, since players take the scene's size and frames from a video."""

from fractions import Fraction
from pathlib import Path
from typing import Any, BinaryIO

import av
import numpy as np

from irisjax.data.timeline import LONGEST_STEP_TICKS, made_increasing, typical_step
from irisjax.data.trackers.tracker import Size

GREY = 128  # in all three planes
GROUP_FRAMES = 30  # one group of frames is encoded, and its packets are repeated
TIME_BASE = Fraction(1, 90_000)
ENCODER_OPTIONS = {
    "preset": "ultrafast",
    "tune": "zerolatency",
    "x264-params": f"keyint={GROUP_FRAMES}:cabac=1:sliced-threads=0:threads=1",
}
PLAIN_TAGS = {
    "major_brand": "isom",
    "minor_version": "512",
    "compatible_brands": "isomiso2avc1mp41",
    "language": "und",
    "handler_name": "VideoHandler",
    "vendor_id": "[0][0][0][0]",
}
SLICE_UNITS = (1, 5)  # the kinds of H.264 unit that hold a picture, and no message
MOST_HEADER_BYTES = 1000
MOST_INDEX_BYTES_A_FRAME = 16


def _encoded_group(stream: Any) -> list[bytes]:
    """Return the packets of a group of frames. It is the second group, since the first names the encoder."""
    encoder = stream.codec_context
    planes = np.full((encoder.height * 3 // 2, encoder.width), GREY, np.uint8)
    frame = av.VideoFrame.from_ndarray(planes, "yuv420p")
    packets = []
    for number in range(2 * GROUP_FRAMES):
        frame.pts = number
        packets += stream.encode(frame)
    packets += stream.encode(None)
    return [bytes(packet) for packet in packets[GROUP_FRAMES:]]


def write_blank_video(file: BinaryIO, size: Size, seconds: np.ndarray) -> None:
    """Write an mp4 with one grey frame for each of the times `[N]`, which count from the first."""
    ticks, _ = made_increasing(np.rint(seconds / float(TIME_BASE)).astype(np.int64))
    durations = np.minimum(np.append(np.diff(ticks), typical_step(ticks)), LONGEST_STEP_TICKS)
    ticks = np.cumsum(durations) - durations
    with av.open(file, "w", format="mp4", options={"fflags": "+bitexact"}) as container:
        stream: Any = container.add_stream("libx264", GROUP_FRAMES, ENCODER_OPTIONS)
        stream.codec_context.width = size.width + size.width % 2
        stream.codec_context.height = size.height + size.height % 2
        stream.codec_context.pix_fmt = "yuv420p"
        stream.time_base = TIME_BASE
        container.start_encoding()
        group = _encoded_group(stream)
        for number, (tick, duration) in enumerate(zip(ticks.tolist(), durations.tolist(), strict=True)):
            packet = av.Packet(group[number % GROUP_FRAMES])
            packet.stream = stream
            packet.time_base = TIME_BASE
            packet.pts = packet.dts = tick
            packet.duration = duration
            packet.is_keyframe = number % GROUP_FRAMES == 0
            container.mux(packet)


def _is_one_slice(packet: bytes) -> bool:
    """Return whether a packet is a single unit, behind its length in four bytes, that holds a picture."""
    return len(packet) > 4 and int.from_bytes(packet[:4]) == len(packet) - 4 and packet[4] % 32 in SLICE_UNITS


def _holds_only_grey(container: Any, file_bytes: int) -> bool:
    if len(container.streams) != 1 or not container.streams.video:
        return False
    stream = container.streams.video[0]
    tags = container.metadata | stream.metadata
    if stream.codec_context.name != "h264" or not tags.items() <= PLAIN_TAGS.items():
        return False
    group: list[bytes] = []
    frames = []
    explained_bytes = MOST_HEADER_BYTES
    for number, packet in enumerate(packet for packet in container.demux(stream) if packet.size):
        explained_bytes += packet.size + MOST_INDEX_BYTES_A_FRAME
        if number >= GROUP_FRAMES:
            if bytes(packet) != group[number % GROUP_FRAMES]:
                return False
        elif _is_one_slice(bytes(packet)):
            group.append(bytes(packet))
            frames += [_is_grey(frame) for frame in stream.decode(packet)]
        else:
            return False
    frames += [_is_grey(frame) for frame in stream.decode(None)]
    return 0 < len(frames) == len(group) and all(frames) and file_bytes <= explained_bytes


def _is_grey(frame: Any) -> bool:
    return bool(frame.format.name == "yuv420p" and (frame.to_ndarray() == GREY).all())


def is_blank_video(path: Path) -> bool:
    """Return whether a video is one group of plain grey frames, repeated, with no sound, tags or other contents."""
    try:
        with av.open(str(path.absolute()), format="mp4") as container:
            return _holds_only_grey(container, path.stat().st_size)
    except (av.FFmpegError, OSError, ValueError):
        return False
