"""Reading an mp4 file that may hold one stream of H.264 pictures and not a byte more.

An mp4 file is a tree of boxes (ISO/IEC 14496-12). The three tables below list every box that may occur, and each of its
fields. Only sizes, durations and the codec's parameters are free; dates, names and tags have no place.
"""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import av
import numpy as np
from av.bitstream import BitStreamFilterContext

from irisjax.audit.problems import Flaw, Refusal
from irisjax.data.timeline import Stamp

# The boxes that hold others, and the kinds of those in order. The file itself has the kind "".
CHILDREN = {
    "": "ftyp (free )?mdat moov",
    "moov": "mvhd trak( udta)?",
    "trak": "tkhd (edts )?mdia",
    "edts": "elst",
    "mdia": "mdhd hdlr minf",
    "minf": "vmhd dinf stbl",
    "stbl": "stsd stts (stss )?stsc stsz (stco|co64)",
    "stsd": "avc1",
    "avc1": "avcC( colr)?( pasp)?( btrt)?",
}
# The fields of each box, in hexadecimal digits. A box of version 1 has times of eight bytes, and one of 0 of four.
UPRIGHT = "00010000 0{24} 00010000 0{24} 40000000"
FIELDS = {
    "ftyp": f"{b'isom'.hex()} 00000200 {b'isomiso2avc1mp41'.hex()}",
    "free": "",
    "mvhd": f"(00000000 0{{16}} .{{16}} | 01000000 0{{32}} .{{24}}) 00010000 0100 0{{20}} {UPRIGHT} 0{{48}} 00000002",
    "tkhd": "(00000003 0{16} 00000001 0{8} .{8} | 01000003 0{32} 00000001 0{8} .{16})"
    f"0{{32}} {UPRIGHT} (.{{4}} 0000){{2}}",
    "elst": "00000000 (00000001 | 00000002 .{8} f{8} 00010000) .{8} 0{8} 00010000"
    "| 01000000 (00000001 | 00000002 .{16} f{16} 00010000) .{16} 0{16} 00010000",
    "mdhd": "(00000000 0{16} .{16} | 01000000 0{32} .{24}) 55c4 0000",
    "hdlr": f"0{{16}} {b'vide'.hex()} 0{{24}} {b'VideoHandler'.hex()} 00",
    "vmhd": "00000001 0{16}",
    "dinf": f"0000001c {b'dref'.hex()} 00000000 00000001 0000000c {b'url '.hex()} 00000001",
    "stsd": "00000000 00000001",
    "avc1": "0{12} 0001 0{32} .{8} (00480000){2} 0{8} 0001 0{64} 0018 ffff",
    "avcC": "01 .{6} ff e1 00.. 67 (..){6,40} 01 000. 68 (..){2,6} (f[cd]f8f800)?",
    "colr": f"{b'nclx'.hex()} (000.){{3}} [08]0",
    "pasp": "(00000001){2}",
    "btrt": "0{8} .{16}",
    "udta": f"00000035 {b'meta'.hex()} 0{{8}} 00000021 {b'hdlr'.hex()} 0{{16}} {b'mdirappl'.hex()} 0{{18}}"
    f"00000008 {b'ilst'.hex()}",
}
# The boxes that index the frames, and the bytes of one entry.
INDEXES = {"stts": 8, "stss": 4, "stsc": 12, "stsz": 4, "stco": 4, "co64": 8}
BYTES_BEFORE_CHILDREN = {"stsd": 8, "avc1": 78}
LONGEST_FIELDS_BYTES = 200
MOST_CHILDREN = 8

PICTURE_UNITS = (1, 5)  # the kinds of H.264 unit that hold a slice of a picture, and no message
# Decode the margin that players cut off too, and refuse a slice with bytes left over.
STRICT_DECODING = {"flags2": "+ignorecrop", "err_detect": "explode+aggressive+bitstream+buffer"}
EIGHT_BIT_FORMATS = ("gray", "yuv420p", "yuvj420p")
NO_COLOUR = 128
BLOCK = 16  # H.264 stores whole blocks of this many pixels a side, and x264 fills them by repeating the edge


class Mp4Box(NamedTuple):
    """A box's kind, and where its contents begin and end."""

    kind: str
    start: int
    end: int


class Packet(NamedTuple):
    """One encoded frame."""

    contents: bytes
    stamp: Stamp


def _extra(what: str) -> Refusal:
    return Refusal(Flaw.EXTRA, f"holds something besides its frames, such as sound, a date or tags ({what})")


def _read(file: BinaryIO, start: int, end: int) -> bytes:
    file.seek(start)
    return file.read(end - start)


def _children(file: BinaryIO, start: int, end: int) -> list[Mp4Box]:
    """Return the boxes that fill a part of the file."""
    boxes: list[Mp4Box] = []
    while start < end:
        header = _read(file, start, start + 16)
        length = int.from_bytes(header[:4])
        header_bytes = 8
        if length == 1:
            length, header_bytes = int.from_bytes(header[8:]), 16
        if not header_bytes <= length <= end - start or len(boxes) == MOST_CHILDREN:
            raise Refusal(Flaw.EXTRA, "is not an mp4 file, is cut short, or has bytes after its end")
        boxes.append(Mp4Box(header[4:8].decode("latin-1"), start + header_bytes, start + length))
        start += length
    return boxes


def _is_plain_index(file: BinaryIO, box: Mp4Box) -> bool:
    """Return whether an index is as long as its count of entries says."""
    header = _read(file, box.start, box.start + (12 if box.kind == "stsz" else 8))
    has_one_size = box.kind == "stsz" and any(header[4:8])  # for all frames, and then no entries
    entries = 0 if has_one_size else int.from_bytes(header[-4:])
    return not any(header[:4]) and box.end - box.start == len(header) + entries * INDEXES[box.kind]


def _check_box(file: BinaryIO, box: Mp4Box) -> list[Mp4Box]:
    """Refuse a box unless the tables allow all that is in it, and return the boxes that it holds."""
    if box.kind in INDEXES and not _is_plain_index(file, box):
        raise _extra(f"in the box {box.kind}")
    fields_end = box.start + BYTES_BEFORE_CHILDREN.get(box.kind, 0) if box.kind in CHILDREN else box.end
    if box.kind in FIELDS:
        fields = _read(file, box.start, min(fields_end, box.start + LONGEST_FIELDS_BYTES))
        if not re.fullmatch(FIELDS[box.kind], fields.hex(), re.VERBOSE):
            raise _extra(f"in the box {box.kind}")
    if box.kind not in CHILDREN:
        return []
    children = _children(file, fields_end, box.end)
    kinds = " ".join(child.kind for child in children)
    if not re.fullmatch(CHILDREN[box.kind], kinds):
        raise _extra(f"it has the boxes {kinds!a}")
    for child in children:
        _check_box(file, child)
    return children


def _is_one_slice(contents: bytes) -> bool:
    """Return whether a packet is a single unit, behind its length in four bytes, that holds a picture."""
    is_one_unit = int.from_bytes(contents[:4]) == len(contents) - 4 and b"\0\0\1" not in contents[4:]
    return is_one_unit and len(contents) > 4 and contents[4] % 32 in PICTURE_UNITS and contents[-1] != 0


class PlainVideo:
    """The one stream of a file whose boxes are all allowed. `open_video` gives it.

    Attributes:
        shape: The height and width that a player shows.
        parameters: The codec's two sets of parameters, as the box `avcC` holds them.
    """

    def __init__(self, container: Any, media: Mp4Box) -> None:
        self._container = container
        self._media = media
        codec = container.streams.video[0].codec_context
        self.shape = (codec.height, codec.width)
        self.parameters: bytes = codec.extradata
        BitStreamFilterContext("h264_metadata", container.streams.video[0])  # parses the parameters to their last bit
        self._decoder: Any = av.CodecContext.create("h264", "r")
        self._decoder.extradata = self.parameters
        self._decoder.options = dict(STRICT_DECODING)
        self._decoder.thread_count = 1  # with more, frames come out late

    @property
    def spare_bytes_show(self) -> bool:
        """Whether decoding notices bytes behind a slice's end. It does unless the coding is arithmetic (CABAC)."""
        second_set = 11 + int.from_bytes(self.parameters[6:8])
        return self.parameters[second_set + 1 : second_set + 2] < b"\xe0"

    def packets(self) -> Iterator[Packet]:
        """Yield the frames as they are stored. They must fill the box of media without a gap."""
        position = self._media.start
        for packet in self._container.demux():
            if packet.size:
                contents = bytes(packet)
                if packet.pos != position or packet.is_discard or not _is_one_slice(contents):
                    raise _extra("in or between its frames")
                position += packet.size
                yield Packet(contents, Stamp(packet.pts, packet.duration, packet.time_base))
        if position != self._media.end:
            raise _extra("behind its last frame")

    def decode(self, packet: Packet) -> np.ndarray:
        """Return the next frame's greys, with the margin that fills its blocks. Refuse a frame with any colour."""
        frames = self._decoder.decode(av.Packet(packet.contents))
        if len(frames) != 1 or frames[0].is_corrupt or frames[0].format.name not in EIGHT_BIT_FORMATS:
            raise Refusal(Flaw.ALTERED, "is not a plain stream of frames in 8-bit grey")
        greys, *colours = (
            np.frombuffer(plane, np.uint8).reshape(plane.height, -1)[:, : plane.width] for plane in frames[0].planes
        )
        if any((colour != NO_COLOUR).any() for colour in colours):
            raise Refusal(Flaw.ALTERED, "has colour, where only greys are drawn")
        return greys


@contextmanager
def open_video(path: Path) -> Iterator[PlainVideo]:
    """Yield a file's stream, or refuse the file. Whatever FFmpeg cannot read in it is refused too."""
    with path.open("rb") as file:
        boxes = _check_box(file, Mp4Box("", 0, path.stat().st_size))
        (media,) = (box for box in boxes if box.kind == "mdat")
        file.seek(0)
        try:
            with av.open(file, "r", format="mp4") as container:
                yield PlainVideo(container, media)
        except av.FFmpegError as error:
            raise Refusal(Flaw.ALTERED, "is damaged, or a frame holds more than its pixels") from error
