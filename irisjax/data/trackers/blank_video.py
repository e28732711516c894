"""A grey video that stands in for the scene's, since players take the scene's size and frames from a video."""

from fractions import Fraction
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
