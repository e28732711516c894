"""Every frame of a video is read, at its own time and as a player shows it."""

from fractions import Fraction

import av
import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import irisjax
from irisjax.data.media import Video
from irisjax.data.timeline import made_increasing
from tests.conftest import jpeg, save_jpegs, save_video

SHAPE = (48, 64)
RAMP = np.tile(np.linspace(0, 255, 64).astype(np.uint8), (48, 1))


def numbered(count):
    """Frames whose top half tells their number, over a ramp of all greys."""
    return [np.vstack([np.full((24, 64), 30 + 5 * number, np.uint8), RAMP[24:]]) for number in range(count)]


def numbers_of(frames):
    return [round((frame.image[8, 8:56].mean() - 30) / 5) if frame.readable else None for frame in frames]


def encode(path, frames, codec="libx264", pixels="yuv420p", options=None, prepare=None, streams=1):
    """With PyAV's defaults, which give untagged video of limited range, with B-frames."""
    with av.open(str(path), "w", options={"movflags": "faststart"} if path.suffix == ".mp4" else {}) as container:
        added = [container.add_stream(codec, 30, options or {}) for _ in range(streams)]
        for stream in added:
            stream.codec_context.height, stream.codec_context.width = frames[0].shape
            stream.codec_context.pix_fmt = pixels
            if prepare:
                prepare(stream)
        for image in [*frames, None]:
            for stream in added:
                layout = "gray16le" if pixels == "gray16le" else "gray"
                frame = None if image is None else av.VideoFrame.from_ndarray(np.ascontiguousarray(image), layout)
                container.mux(stream.encode(frame))
    return path


def read(path):
    video = Video(path)
    return video, list(video.frames())


def difference(a, b):
    return np.abs(np.asarray(a, int) - b).mean()


def test_writing_keeps_odd_sizes_pixels_and_times_under_a_colon(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    frames, ticks = list(np.random.default_rng(0).integers(0, 256, (5, 39, 41), np.uint8)), [7, 300, 655, 9000, 9327]
    path = save_video(type(tmp_path)("run-10:30/v.mp4"), frames, ticks, Fraction(1, 65535))
    found = list(irisjax.read_video(path))
    np.testing.assert_array_equal([frame for frame, _ in found], frames)
    assert [stamp.pts * stamp.time_base for _, stamp in found] == [Fraction(tick, 65535) for tick in ticks]
    assert cv2.VideoCapture(str(path.absolute())).read()[1].shape == (39, 41, 3)


@pytest.mark.parametrize("suffix", [".mp4", ".avi", ".mkv", ".h264"])
def test_b_frames_come_in_order_at_even_times(suffix, tmp_path):
    video, frames = read(encode(tmp_path / f"v{suffix}", numbered(40), options={"x264-params": "b-adapt=0:bframes=5"}))
    assert numbers_of(frames) == list(range(40)) and not video.failures and not video.remarks
    steps = np.diff([frame.seconds for frame in frames])
    np.testing.assert_allclose(steps, steps.mean() if suffix == ".h264" else 1 / 30, atol=1e-3)


@pytest.mark.parametrize("bad", [0, 4, 9])
@pytest.mark.parametrize("damage", [lambda good: bytes(300), lambda good: good[: len(good) * 3 // 4]])
def test_a_frame_that_cannot_be_decoded_is_black_and_moves_no_other(bad, damage, tmp_path):
    noise = np.random.default_rng(0).integers(0, 256, (24, 64), np.uint8)
    packets = [jpeg(np.vstack([frame[:24], noise])) for frame in numbered(10)]
    packets[bad] = damage(packets[bad])
    video, frames = read(save_jpegs(tmp_path / "v.mp4", packets, SHAPE))
    assert numbers_of(frames) == [None if number == bad else number for number in range(10)]
    assert frames[bad].image.shape == SHAPE and not frames[bad].image.any()
    assert not video.failures and "1 of its frames" in video.remarks[0]


@pytest.mark.parametrize("bad", [3, 17, 18])
def test_threads_lose_no_sound_frame_beside_a_damaged_one(bad, tmp_path):
    whole = encode(tmp_path / "whole.mkv", numbered(20), options={"x264-params": "keyint=1"})
    with av.open(str(whole)) as source, av.open(str(tmp_path / "damaged.mkv"), "w") as target:
        stream = target.add_stream_from_template(source.streams.video[0])
        for number, packet in enumerate(packet for packet in source.demux() if packet.size):
            if number == bad:
                packet.update(b"\xff" * packet.size)
            packet.stream = stream
            target.mux(packet)
    assert numbers_of(read(tmp_path / "damaged.mkv")[1]) == [None if number == bad else number for number in range(20)]


def test_frames_that_the_decoder_skips_are_black(tmp_path):
    whole = encode(tmp_path / "whole.mkv", numbered(20), options={"x264-params": "keyint=10:scenecut=0:bframes=0"})
    with av.open(str(whole)) as source, av.open(str(tmp_path / "late.mkv"), "w") as target:
        stream = target.add_stream_from_template(source.streams.video[0])
        for packet in [packet for packet in source.demux() if packet.size][1:]:  # without the first key frame
            packet.stream = stream
            target.mux(packet)
    assert numbers_of(read(tmp_path / "late.mkv")[1]) == [None] * 9 + list(range(10, 20))


@pytest.mark.parametrize("suffix", [".mp4", ".avi", ".mkv"])
def test_a_file_that_is_cut_short_gives_its_frames_and_then_an_error(suffix, tmp_path):
    noise = np.random.default_rng(0).integers(0, 256, (24, 64), np.uint8)
    path = encode(tmp_path / f"v{suffix}", [np.vstack([f[:24], noise]) for f in numbered(40)], "mjpeg", "yuvj420p")
    assert len(list(irisjax.read_video(path))) == 40
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3])
    kept = [number for number in numbers_of(read(path)[1]) if number is not None]
    assert 15 < len(kept) < 30 and kept == list(range(len(kept)))
    with pytest.raises(irisjax.InputError, match=f"{path.name}: is cut short"):
        list(irisjax.read_video(path))


@pytest.mark.parametrize("bits", [10, 12, 16])
def test_few_bits_stored_in_sixteen_even_after_a_dark_start(bits, tmp_path):
    frames = [RAMP // 8, RAMP]
    path = encode(tmp_path / "v.mkv", [f.astype(np.uint16) << (bits - 8) for f in frames], "ffv1", "gray16le")
    np.testing.assert_array_equal([frame for frame, _ in irisjax.read_video(path)], frames)


def test_untagged_video_is_read_in_the_range_that_it_uses(tmp_path):
    with av.open(str(tmp_path / "full.avi"), "w") as container:
        stream = container.add_stream("mpeg4", 30, {"qmax": "2"})
        stream.codec_context.height, stream.codec_context.width = SHAPE
        planes = np.vstack([RAMP, np.full((24, 64), 128, np.uint8)])
        container.mux(stream.encode(av.VideoFrame.from_ndarray(planes, "yuv420p")) + stream.encode(None))
    for path in (tmp_path / "full.avi", encode(tmp_path / "limited.mp4", [RAMP])):
        assert difference(next(irisjax.read_video(path))[0], RAMP) < 1.5


@pytest.mark.parametrize(("degrees", "mirrored"), [(90, False), (-90, False), (180, False), (0, True), (90, True)])
def test_a_turned_or_mirrored_video_is_read_as_it_is_shown(degrees, mirrored, tmp_path):
    stored = numbered(1)[0]
    path = encode(tmp_path / "v.mp4", [stored], prepare=lambda s: s.set_display_rotation(degrees, hflip=mirrored))
    shown = np.rot90(stored, degrees // 90)[:, :: -1 if mirrored else 1]
    assert difference(next(irisjax.read_video(path))[0], shown) < 3


def test_pixels_are_made_square(tmp_path):
    path = encode(
        tmp_path / "v.mp4", [RAMP], prepare=lambda s: setattr(s.codec_context, "sample_aspect_ratio", Fraction(3, 2))
    )
    assert next(irisjax.read_video(path))[0].shape == (48, 96)


def test_one_wrong_timestamp_moves_no_other(tmp_path):
    ticks = [33 * number + 20_000 * (number == 5) for number in range(12)]
    video, frames = read(save_jpegs(tmp_path / "v.mkv", map(jpeg, numbered(12)), SHAPE, ticks, Fraction(1, 1000)))
    assert numbers_of(frames) == list(range(12)) and "went backwards" in video.remarks[0]
    assert [frame.stamp.pts for frame in frames] == [33 * number for number in range(12)]


@given(st.integers(0, 29), st.integers(-10_000, 10_000), st.integers(0, 2**32 - 1))
def test_mending_times_keeps_all_but_the_wrong_one_and_its_neighbour(wrong, error, seed):
    true = 20_000 + np.random.default_rng(seed).integers(28, 36, 30).cumsum()
    mended, _ = made_increasing(true + error * (np.arange(30) == wrong))
    assert (np.diff(mended) > 0).all() and (mended == true)[np.abs(np.arange(30) - wrong) > 1].all()


def test_after_a_reset_of_the_clock_the_intervals_stay():
    mended, faults = made_increasing(np.tile(np.arange(0, 400, 10), 2))
    assert faults == 1 and (np.diff(mended) == 10).all()


def test_a_change_of_size_is_undone_and_checked_against_the_limit(tmp_path):
    small, large = numbered(2)
    packets = [jpeg(small), jpeg(cv2.resize(large, (128, 96))), jpeg(np.zeros((16, 16_016), np.uint8))]
    (tmp_path / "v.mjpeg").write_bytes(b"".join(packets))
    video, frames = read(tmp_path / "v.mjpeg")
    assert [frame.image.shape for frame in frames] == [SHAPE] * 2 and numbers_of(frames) == [0, 1]
    assert "over the limit" in video.failures[0]


@pytest.mark.parametrize("name", ["v.tif", "v.png", "v.webp", "v.gif"])
def test_stacks_and_animations_are_videos(name, tmp_path):
    first, *others = map(Image.fromarray, numbered(4))
    first.save(tmp_path / name, save_all=True, append_images=others, duration=[20, 50, 20, 20], lossless=True)
    frames = read(tmp_path / name)[1]
    assert numbers_of(frames) == [0, 1, 2, 3]
    assert [frame.seconds for frame in frames] == ([0, 0.04, 0.08, 0.12] if "tif" in name else [0, 0.02, 0.07, 0.09])


def test_a_deep_stack_has_one_scale(tmp_path):
    dark, bright = (Image.fromarray(page.astype(np.uint16) << 4) for page in (RAMP // 8, RAMP))
    dark.save(tmp_path / "v.tif", save_all=True, append_images=[bright])
    np.testing.assert_array_equal([page for page, _ in irisjax.read_video(tmp_path / "v.tif")], [RAMP // 8, RAMP])


def test_a_second_stream_is_named(tmp_path):
    assert "2 video streams" in read(encode(tmp_path / "v.mkv", numbered(2), "ffv1", "gray", streams=2))[0].failures[0]


def test_a_bare_stream_gets_its_trackers_clock_and_counts_are_checked(tmp_path):
    path = tmp_path / "Pupil Cam2 ID0.mjpeg"
    path.write_bytes(b"".join(map(jpeg, numbered(4))))
    np.array([50, 50.005, 50.01, 50.1], ">f8").tofile(path.with_suffix(".time"))
    video, frames = read(path)
    assert [frame.seconds for frame in frames] == [50, 50.005, 50.01, 50.1] and not video.failures
    assert [frame.stamp.seconds for frame in frames] == pytest.approx([0, 0.005, 0.01, 0.1])
    np.array([50, 50.005, 50.01], ">f8").tofile(path.with_suffix(".time"))
    video, frames = read(path)
    assert frames[3].seconds is None and "4 frames but 3 timestamps" in video.failures[0]


def test_frames_that_follow_each_other_within_a_tick_keep_their_duration(tmp_path):
    with av.open(str(tmp_path / "fast.mkv"), "w") as container:
        stream = container.add_stream("ffv1", 2000, width=16, height=16, pix_fmt="gray")
        for _ in range(120):
            container.mux(stream.encode(av.VideoFrame.from_ndarray(np.zeros((16, 16), np.uint8), "gray")))
        container.mux(stream.encode(None))
    seconds = [stamp.seconds for _, stamp in irisjax.read_video(tmp_path / "fast.mkv")]
    assert seconds == pytest.approx(np.arange(120) / 2000, abs=0.51e-3)  # half of a tick
