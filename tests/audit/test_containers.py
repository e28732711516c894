"""PNG and mp4 files are accepted as irisjax writes them, and refused with anything more."""

import io
import zlib
from fractions import Fraction

import av
import numpy as np
import pytest
from PIL import Image, PngImagePlugin

from irisjax.audit.mp4 import open_video
from irisjax.audit.png import read_png
from irisjax.audit.problems import Refusal
from irisjax.data.images import write_image
from tests.conftest import save_video

NAME = b"Jane Q. Public"
FRAMES = np.random.default_rng(0).integers(0, 256, (3, 16, 32), np.uint8)


def decoded(path):
    with open_video(path) as video:
        return np.array([video.decode(packet) for packet in video.packets()])


def remuxed(source, path, change=lambda contents: contents, tags=(), sound=False, **options):
    with av.open(str(source)) as given, av.open(str(path), "w", options={"fflags": "+bitexact", **options}) as made:
        made.metadata.update(tags)
        stream = made.add_stream_from_template(given.streams.video[0])
        audio = made.add_stream("aac", 8000, layout="mono") if sound else None
        for packet in (packet for packet in given.demux() if packet.size):
            changed = av.Packet(change(bytes(packet)))
            changed.pts, changed.dts, changed.duration = packet.pts, packet.dts, packet.duration
            changed.time_base, changed.is_keyframe, changed.stream = packet.time_base, packet.is_keyframe, stream
            made.mux(changed)
        if audio:
            silence = av.AudioFrame.from_ndarray(np.zeros((1, 1024), np.float32), "fltp", "mono")
            silence.sample_rate = 8000
            made.mux([*audio.encode(silence), *audio.encode(None)])
    return path


def unit(contents):
    return len(contents).to_bytes(4) + contents


@pytest.fixture
def video(tmp_path):
    return save_video(tmp_path / "plain.mp4", FRAMES)


@pytest.mark.parametrize(
    ("ticks", "time_base"),
    [([0], Fraction(1, 25)), ([7, 8, 20], Fraction(1001, 30000)), ([2**31, 2**31 + 5, 2**31 + 9], Fraction(1, 10**6))],
)
def test_a_plain_video_is_read_whatever_its_times(tmp_path, ticks, time_base):
    path = save_video(tmp_path / "a.mp4", FRAMES[: len(ticks)], ticks, time_base)
    np.testing.assert_array_equal(decoded(path), FRAMES[: len(ticks)])
    with open_video(path) as video:
        assert [packet.stamp.seconds for packet in video.packets()] == [float(tick * time_base) for tick in ticks]


def test_a_video_of_more_ticks_than_four_bytes_hold_is_read(tmp_path):
    path = save_video(tmp_path / "a.mp4", FRAMES, [0, 2 * 10**9, 4 * 10**9], Fraction(1, 10**6))
    np.testing.assert_array_equal(decoded(path), FRAMES)


ADDITIONS = {
    "a title": {"tags": {"title": "Jane"}},
    "a date": {"tags": {"creation_time": "2024-05-06T07:08:09Z"}},
    "sound": {"sound": True},
    "fragments": {"movflags": "frag_keyframe"},
    "a message": {"change": lambda contents: unit(b"\x06\x05\x10" + NAME + b"..\x80") + contents},
    "a unit inside a slice": {"change": lambda contents: unit(contents[4:] + b"\0\0\1\x0c" + NAME)},
    "bytes behind a slice": {"change": lambda contents: unit(contents[4:] + NAME + b"\x80")},
}


@pytest.mark.parametrize("addition", ADDITIONS)
def test_a_video_with_any_addition_is_refused(video, tmp_path, addition):
    np.testing.assert_array_equal(decoded(remuxed(video, tmp_path / "same.mp4")), FRAMES)
    with pytest.raises(Refusal):
        decoded(remuxed(video, tmp_path / "changed.mp4", **ADDITIONS[addition]))


def test_no_place_in_either_container_can_hold_a_name(video, tmp_path):
    """The boxes that describe a video lie in its last 900 bytes."""
    write_image(tmp_path / "plain.png", FRAMES[0])
    for path, read, pixels in (
        (video, decoded, FRAMES),
        (tmp_path / "plain.png", lambda path: read_png(path, FRAMES[0].shape), FRAMES[0]),
    ):
        plain = path.read_bytes()
        np.testing.assert_array_equal(read(path), pixels)
        written_over = [
            plain[:start] + NAME + plain[start + len(NAME) :] for start in range(max(len(plain) - 900, 0), len(plain))
        ]
        for contents in (*written_over, plain + NAME, plain + unit(b"1234free")[:8], plain[:-1], b""):
            path.write_bytes(contents)
            try:
                assert not np.array_equal(read(path), pixels), contents.find(NAME)
            except Refusal:
                continue


def png_by_pillow(pixels, **options):
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, "PNG", **options)
    return file.getvalue()


def png_with_more_data(plain, more_pixels=b"", behind=b""):
    start = plain.index(b"IDAT")
    body = b"IDAT" + zlib.compress(zlib.decompress(plain[start + 4 : -16]) + more_pixels) + behind
    return plain[: start - 4] + (len(body) - 4).to_bytes(4) + body + zlib.crc32(body).to_bytes(4) + plain[-12:]


def test_a_picture_with_any_addition_is_refused(tmp_path):
    grey = FRAMES[0]
    plain = png_by_pillow(grey)
    text = PngImagePlugin.PngInfo()
    text.add_text("Author", "Jane")
    path = tmp_path / "a.png"
    path.write_bytes(png_with_more_data(plain))
    np.testing.assert_array_equal(read_png(path, grey.shape), grey)
    for contents in (
        png_by_pillow(grey, pnginfo=text),
        png_by_pillow(grey, transparency=3),
        png_by_pillow(grey, save_all=True, append_images=[Image.fromarray(FRAMES[1])]),
        png_by_pillow(np.dstack([grey] * 3)),
        png_by_pillow(np.dstack([grey, FRAMES[1]])),
        png_by_pillow(grey.astype(np.uint16)),
        png_with_more_data(plain, more_pixels=NAME),
        png_with_more_data(plain, behind=NAME),
    ):
        path.write_bytes(contents)
        with pytest.raises(Refusal):
            read_png(path, grey.shape)
