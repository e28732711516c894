"""Reading a PNG file that may hold 8-bit grey pixels and not a byte more."""

import struct
import zlib
from pathlib import Path

import cv2
import numpy as np

from irisjax.audit.problems import Flaw, Refusal

SIGNATURE = b"\x89PNG\r\n\x1a\n"
GREY_8_BITS = bytes([8, 0, 0, 0, 0])  # the depth; then no colour, and the only compression, filters and order
CHUNK_BYTES = 12  # of a chunk's length, kind and checksum
MOST_BYTES_A_PIXEL = 2  # noise grows a little when it is compressed
MOST_OTHER_BYTES = 1000


def _chunk(kind: bytes, body: bytes) -> bytes:
    return len(body).to_bytes(4) + kind + body + zlib.crc32(kind + body).to_bytes(4)


def _compressed_pixels(contents: bytes, position: int) -> bytes:
    """Return the joined bodies of the chunks of pixels from a position. Only the closing chunk may follow them."""
    bodies = []
    while contents[position + 4 : position + 8] == b"IDAT":
        length = int.from_bytes(contents[position : position + 4])
        bodies.append(contents[position + 8 : position + 8 + length])
        if not contents.startswith(_chunk(b"IDAT", bodies[-1]), position):
            raise Refusal(Flaw.ALTERED, "is damaged or cut short")
        position += CHUNK_BYTES + length
    if contents[position:] != _chunk(b"IEND", b""):
        raise Refusal(Flaw.EXTRA, "holds something besides its pixels, such as metadata or bytes after its end")
    return b"".join(bodies)


def _unpacks_to(compressed: bytes, length: int) -> bool:
    stream = zlib.decompressobj()
    try:
        unpacked = stream.decompress(compressed, length + 1)
    except zlib.error:
        return False
    return len(unpacked) == length and stream.eof and not stream.unused_data


def read_png(path: Path, shape: tuple[int, ...]) -> np.ndarray:
    """Return the `[H, W]` pixels of a file, or refuse it unless it is a plain grey PNG of that shape."""
    height, width = shape
    with path.open("rb") as file:
        contents = file.read(MOST_BYTES_A_PIXEL * height * width + MOST_OTHER_BYTES)
        is_longer = bool(file.read(1))
    header = SIGNATURE + _chunk(b"IHDR", struct.pack(">II", width, height) + GREY_8_BITS)
    if not contents.startswith(header):
        raise Refusal(Flaw.ALTERED, f"is not a PNG of {width}x{height} pixels in 8-bit grey")
    row_bytes = 1 + width  # each row names its filter
    if is_longer or not _unpacks_to(_compressed_pixels(contents, len(header)), height * row_bytes):
        raise Refusal(Flaw.EXTRA, "holds other data than one value for each pixel")
    image = cv2.imdecode(np.frombuffer(contents, np.uint8), cv2.IMREAD_UNCHANGED)
    if image is None:
        raise Refusal(Flaw.ALTERED, "cannot be decoded")
    return image
