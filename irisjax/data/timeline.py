"""When each frame of a video is shown, read from its packets before any is decoded."""

from array import array
from fractions import Fraction
from typing import Any, NamedTuple

import av
import numpy as np

FORMATS_WITHOUT_TIMES = ("mjpeg", "jpeg_pipe", "h264", "hevc", "m4v")  # bare streams, for which FFmpeg assumes a rate
LONGEST_FAULT_FRAMES = 8  # a longer run of times that go backwards is taken for a clock that was reset
FINER_TICKS = 1000  # into which a tick is divided where frames follow each other more quickly than ticks
LONGEST_STEP_TICKS = 2**30  # an mp4 cannot hold a much longer one
LONGEST_GAP_SECONDS = 3600  # a longer one is taken for a jump of the clock
LENGTH_SLACK_FRAMES, LENGTH_SLACK_SECONDS = 3, 0.05  # by which a whole file may fall short of its stated length


class Stamp(NamedTuple):
    """When a frame is shown and for how long, in ticks of `time_base` seconds."""

    pts: int
    duration: int
    time_base: Fraction

    @property
    def seconds(self) -> float:
        """When the frame is shown."""
        return self.pts * self.time_base.numerator / self.time_base.denominator


class Timeline(NamedTuple):
    """The frames of a video, in the order in which they are shown."""

    ticks: np.ndarray  # [frames], increasing
    last_duration: int
    time_base: Fraction
    places: np.ndarray  # [frames]: for each packet in the file's order, the number of its frame
    repaired: int = 0  # how many times were out of order
    cut_short: bool = False
    keys: frozenset[int] = frozenset()  # the numbers of the frames that can be decoded on their own

    def stamp(self, number: int) -> Stamp:
        """Return a frame's stamp. It lasts until the next frame."""
        pts = int(self.ticks[number])
        is_last = number == len(self.ticks) - 1
        return Stamp(pts, self.last_duration if is_last else int(self.ticks[number + 1]) - pts, self.time_base)


def typical_step(ticks: np.ndarray) -> int:
    """Return the median number of ticks from one frame to the next."""
    steps = np.diff(ticks)
    return int(np.median(steps[steps > 0])) if (steps > 0).any() else 1


def _sound_ends(ticks: np.ndarray, fault: int, step: int) -> tuple[int, int] | None:
    """Return the nearest two frames round a backward step whose times leave room for the frames between them."""
    for span in range(2, LONGEST_FAULT_FRAMES + 2):
        starts = range(max(fault - span + 1, 0), min(fault + 1, len(ticks) - span))
        lengths = {start: ticks[start + span] - ticks[start] for start in starts}
        roomy = [start for start in starts if lengths[start] >= max(span, span * step / 2)]
        if roomy:
            start = min(roomy, key=lengths.__getitem__)
            return start, start + span
    return None


def made_increasing(ticks: np.ndarray) -> tuple[np.ndarray, int]:
    """Return the times with those that are out of order set between their neighbours, and the number of faults.

    All other times stay as they are, except that those after a reset of the clock go on from the last one before it.
    """
    ticks = ticks.copy()
    step = typical_step(ticks)
    faults = np.flatnonzero(np.diff(ticks) <= 0).tolist()
    for fault in faults:
        if ticks[fault + 1] > ticks[fault]:
            continue  # it was mended with the one before
        if ends := _sound_ends(ticks, fault, step):
            first, last = ends
            ticks[first:last] = ticks[first] + np.arange(last - first) * (ticks[last] - ticks[first]) // (last - first)
        elif fault == 0 and ticks[0] > ticks[1]:
            ticks[0] = ticks[1] - step
        else:
            ticks[fault + 1 :] += ticks[fault] + step - ticks[fault + 1]
    return ticks - min(ticks[0], 0), len(faults)


def _in_finer_ticks(ticks: np.ndarray) -> np.ndarray:
    """Return times that were rounded to the same tick spread evenly about it, in ticks of `1 / FINER_TICKS`."""
    starts = np.flatnonzero(np.diff(ticks, prepend=ticks[0] - 1))
    lengths = np.diff(starts, append=len(ticks))
    sharing = np.repeat(lengths, lengths)
    place = np.arange(len(ticks)) - np.repeat(starts, lengths)
    return ticks * FINER_TICKS + (place - sharing // 2) * FINER_TICKS // sharing


def holds_a_frame(packet: av.Packet) -> bool:
    """Return whether a packet stands for a frame that is shown, even an empty or a damaged one."""
    ends_the_stream = packet.size == 0 and packet.dts is None
    return not ends_the_stream and not packet.is_discard


def _stated_seconds(stream: Any) -> float:
    """Return the length that an AVI or Matroska header gives, or zero."""
    if stream.frames:
        return float(stream.frames * stream.time_base)
    parts = stream.metadata.get("DURATION", "0").split(":")
    return sum(float(part) * 60**power for power, part in enumerate(reversed(parts)))


def read_timeline(container: Any, stream: Any) -> Timeline:
    """Read through a video stream's packets, and return its timeline. It has no frames if the stream has none."""
    # AVI stores only when each packet is decoded. Its frames are shown at those same times, in the decoder's order.
    by_decoding_time = container.format.name == "avi"
    times = array("q")
    key_packets = []
    packets = 0
    duration = 1
    broke_off = False
    try:
        for packet in container.demux(stream):
            packets += packet.size > 0 or packet.dts is not None
            if holds_a_frame(packet):
                time = packet.dts if by_decoding_time or packet.pts is None else packet.pts
                following = times[-1] + duration if times else 0
                if packet.is_keyframe:
                    key_packets.append(len(times))
                times.append(following if time is None else time)
                duration = packet.duration or duration
                broke_off = packet.is_corrupt
    except av.FFmpegError:
        broke_off = True
    ticks = np.array(times, np.int64)
    order = np.argsort(ticks, kind="stable") if stream.codec_context.has_b_frames else np.arange(len(ticks))
    if not len(ticks):
        return Timeline(ticks, duration, stream.time_base, order)
    ticks, time_base = ticks[order], stream.time_base
    steps = np.diff(ticks)
    if (steps == 0).any() and steps.any() and np.median(steps) <= 1 and not by_decoding_time:
        ticks, time_base = _in_finer_ticks(ticks), time_base / FINER_TICKS
        duration = typical_step(ticks)
    ticks, repaired = made_increasing(ticks)
    if "mp4" in container.format.name:
        too_few = packets < stream.frames
    else:  # these formats count dropped frames too, or none
        end = (ticks[-1] + LENGTH_SLACK_FRAMES * max(duration, typical_step(ticks))) * float(time_base)
        too_few = not repaired and end + LENGTH_SLACK_SECONDS < _stated_seconds(stream)
    places = np.argsort(order)
    keys = frozenset(places[key_packets].tolist())
    return Timeline(ticks, duration, time_base, places, repaired, bool(broke_off or too_few), keys)
