"""Where eyes are found, in pictures and in video."""

import csv
from itertools import pairwise

import cv2
import numpy as np
import pytest

import irisjax
from irisjax.data.media import Video
from irisjax.errors import InputError
from irisjax.eye import IRIS, PUPIL
from irisjax.parallel import cores
from irisjax.parallel.devices import on_cpu
from irisjax.segmentation import segmenter as segmenter_module
from irisjax.segmentation.detection import Spot
from irisjax.segmentation.layout import layout_of, steady_spots
from irisjax.segmentation.windows import Window
from irisjax.synth.pose import Pose
from irisjax.synth.render import CAMERAS, recording, render
from irisjax.workflows.pictures import sample_frames
from tests.conftest import person, save, save_video

GOGGLES = CAMERAS["tracker"]._replace(shape=(120, 160), iris_radius=30, yaw=0, pitch=5, distance=45)


def shot(number, camera=GOGGLES, **pose):
    return render(1_000_000 + number, camera, Pose(**pose), np.random.default_rng(0)).image


def statuses(found):
    return [[eye.status for eye in eyes] for eyes in found]


@pytest.fixture(scope="module")
def eyes():
    """Four close-ups, each with its labels as a second channel."""
    return [np.dstack([eye.image, eye.labels]) for eye in (person(number, 0, "tracker") for number in range(4))]


@pytest.fixture(scope="module")
def clip():
    """Rest, saccades and a blink, at 200 frames a second."""
    return [eye for eye, _ in recording(1_000_001, 200)]


def on_skin(shape, *placed):
    picture = np.zeros((*shape, 2), np.uint8)
    picture[..., 0] = 140
    for eye, x, y in placed:
        picture[y : y + eye.shape[0], x : x + eye.shape[1]] = eye
    return picture


def centres(mask):
    _, _, statistics, found = cv2.connectedComponentsWithStats(mask.astype(np.uint8))
    return found[1:][statistics[1:, cv2.CC_STAT_AREA] > 30]


LAYOUTS = {
    "side by side": lambda e: np.hstack(e[:2]),
    "narrow": lambda e: np.hstack([eye[:, 26:166] for eye in e[:2]]),
    "stacked": lambda e: np.vstack([eye[30:160] for eye in e[:2]]),
    "four stacked": np.vstack,
    "grid": lambda e: np.vstack([np.hstack(e[:2]), np.hstack(e[2:])]),
    "small in a wide view": lambda e: on_skin((720, 1280), (e[0], 900, 100)),
    "a face": lambda e: on_skin((900, 800), (e[0], 120, 250), (e[0][:, ::-1], 480, 265)),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_each_eye_is_found_once_in_reading_order(segmenter, eyes, layout):
    image, labels = np.moveaxis(LAYOUTS[layout](eyes), -1, 0)
    [found] = segmenter.each_eye([image])
    pupils = np.array([eye.outline_in_picture.pupil.centre for eye in found])
    truths = centres(labels == PUPIL)
    assert len(pupils) == len(truths)
    assert np.linalg.norm(pupils[:, None] - truths, axis=-1).min(0).max() < 3
    for first, second in pairwise(pupils):
        assert (second > first + 60).any()
    shown = np.zeros(image.shape, int)
    for eye in found:
        assert np.array_equal(eye.image, image[eye.box])
        shown[eye.box] += 1
    assert shown.max() == 1


@pytest.mark.parametrize("video", [False, True])
def test_one_eye_in_a_wide_crop_is_not_cut_in_two(segmenter, video):
    crops = [shot(number, GOGGLES._replace(shape=(96, 208), iris_radius=40)) for number in range(10)]
    for [eye] in segmenter.each_eye(crops, video=video):
        assert eye.status == "open" and eye.image.shape == (96, 208)


@pytest.mark.parametrize(
    "camera", [GOGGLES, GOGGLES._replace(shape=(240, 320), iris_radius=42)], ids=["small", "large"]
)
def test_two_views_of_four_by_three_are_two_eyes(segmenter, camera):
    frames = [np.hstack([shot(11, camera, yaw=yaw), shot(12, camera, yaw=yaw)]) for yaw in (-8, 0, 8)]
    for pair in segmenter.each_eye(frames, video=True):
        assert [(eye.status, eye.image.shape) for eye in pair] == [("open", camera.shape)] * 2


def test_a_dim_eye_beside_the_seam_is_not_lost(segmenter):
    left = shot(11, GOGGLES._replace(offset=(-25, 0)), dilation=0.55)
    right = cv2.convertScaleAbs(shot(12, GOGGLES._replace(offset=(-55, 0)), dilation=0.55), alpha=0.6)
    assert statuses(segmenter.each_eye([np.hstack([left, right])], video=True)) == [["open", "open"]]


def test_an_eye_that_stays_shut_keeps_its_place(segmenter):
    frames = [np.hstack([shot(11, openness=0), shot(12, yaw=yaw)]) for yaw in (-8, 0, 8)]
    assert statuses(segmenter.each_eye(frames, video=True)) == [["closed", "open"]] * 3


def test_a_close_up_is_one_record_whatever_it_shows(segmenter, eyes):
    pair, wide = (LAYOUTS[name](eyes) for name in ("side by side", "small in a wide view"))
    two, small = segmenter([pair[..., 0], wide[..., 0]])
    assert (two.status, two.outline) == ("two eyes", None)
    assert small.image.shape == small.labels.shape == wide.shape[:2] and small.origin == (0, 0)
    assert small.outline.pupil.centre == pytest.approx(centres(wide[..., 1] == PUPIL)[0], abs=2)


def test_a_stated_layout_is_obeyed(cli, tmp_path):
    save(tmp_path / "in/a.png", np.hstack([np.zeros(GOGGLES.shape, np.uint8), shot(11)]))
    assert cli("segment", tmp_path / "in", "-o", tmp_path / "out", "--layout", "1x2").code == 0
    rows = list(csv.DictReader((tmp_path / "out/geometry.csv").read_text().splitlines()))
    assert [(row["eye"], row["status"]) for row in rows] == [("0", "no eye"), ("1", "open")]
    assert float(rows[1]["pupil_x"]) == pytest.approx(240, abs=4)


@pytest.mark.parametrize("layout", ["2", "0x1", "1x2x3", "640x480", ""])
def test_what_is_no_layout_is_refused(layout):
    with pytest.raises(InputError, match="rows by columns"):
        irisjax.load_segmenter(layout=layout)


def test_cut_turned_and_small_irises_are_found_and_nothing_else(segmenter, eyes):
    scanner = np.dstack([person(1).image, person(1).labels])
    reflection = cv2.resize(scanner, None, fx=0.4, fy=0.4, interpolation=cv2.INTER_NEAREST)[:, ::-1]
    pictures = [
        np.rot90(eyes[0]),
        np.hstack([eyes[0], eyes[1][:, :115]]),
        on_skin((240, 480), (scanner, 0, 0), (reflection, 340, 60)),
        scanner[:, :150],
        on_skin((200, 300)),
    ]
    for picture, found in zip(pictures, segmenter.each_eye([picture[..., 0] for picture in pictures]), strict=True):
        truths = centres(picture[..., 1] >= IRIS)
        assert sum(eye.status != "no eye" for eye in found) == len(truths)
        labelled = np.any([eye.in_picture(picture[..., 0]).labels >= IRIS for eye in found], 0)
        assert all(labelled[round(y), round(x)] for x, y in truths)


@pytest.mark.parametrize("given", [list, iter])
def test_a_video_keeps_its_eyes_through_burnt_and_black_frames(segmenter, eyes, given):
    frames = [np.hstack(eyes[:2])[..., 0]] * 24
    frames[:10] = [np.full_like(frames[0], 255)] * 10
    frames[17] = np.zeros_like(frames[0])
    found = list(segmenter.each_eye(given(frames), video=True))
    assert [[eye.origin for eye in pair] for pair in found] == [[(0, 0), (192, 0)]] * 24
    expected = ["no eye"] * 10 + ["open"] * 7 + ["no eye"] + ["open"] * 6
    assert statuses(found) == [[status] * 2 for status in expected]


def test_a_camera_that_starts_late_has_its_number_from_the_first_frame(segmenter, tmp_path, monkeypatch):
    monkeypatch.setattr(segmenter_module, "MAX_WAITING_FRAMES", 10)
    right = shot(12)
    frames = [np.hstack([0 * right, right])] * 30 + [np.hstack([shot(11), right])] * 20
    path = save_video(tmp_path / "eyes.mp4", frames)
    found = segmenter.each_eye(iter(frames), video=True, sample=sample_frames(path))
    assert statuses(found) == [["no eye", "open"]] * 30 + [["open", "open"]] * 20


def test_a_sample_that_shows_no_eye_decides_nothing(segmenter):
    frame = np.hstack([shot(11), shot(12)])
    found = segmenter.each_eye(iter([frame] * 3), video=True, sample=[0 * frame] * 4)
    assert statuses(found) == [["open", "open"]] * 3


def test_one_of_a_few_sampled_frames_invents_no_eye():
    eye, stray = Spot(50, 50, 20, 9), Spot(150, 50, 20, 6)
    assert len(steady_spots([[eye], [eye, stray], [eye], [eye]])) == 1
    assert len(steady_spots([[eye], [eye, stray], [eye, stray], [eye]])) == 2


def test_key_frames_are_the_same_when_read_alone(tmp_path):
    frames = [np.full((16, 16), number % 251, np.uint8) for number in range(600)]
    video = Video(save_video(tmp_path / "ramp.mp4", frames))
    assert 1 < len(video.key_frames) < 100
    assert [frame.image[0, 0] for frame in video.frames(set(video.key_frames))] == [n % 251 for n in video.key_frames]


def test_live_frames_are_answered_before_the_next_is_read(segmenter, clip):
    frames = iter([np.zeros((192, 192), np.uint8), clip[0].image, clip[1].image[:180]])
    for left, _ in zip((2, 1, 0), segmenter.each_eye(frames, video=True, ahead=False), strict=True):
        assert frames.__length_hint__() == left


def test_still_frames_share_the_network_and_lose_no_precision(segmenter, clip):
    images = [eye.image for eye in clip]
    video = [eye for [eye] in segmenter.each_eye(images, video=True, glints=False)]
    alone = segmenter(images)
    assert len({id(eye.labels) for eye in video}) < len(video) / 2
    assert sum(a.status != b.status for a, b in zip(video, alone, strict=True)) <= 2

    def misses(found):
        pairs = [(a.outline, b.outline) for a, b in zip(found, clip, strict=True) if a.outline and b.outline]
        return [np.linalg.norm(a.pupil.centre - b.pupil.centre) for a, b in pairs]

    assert len(misses(video)) > 150
    assert np.median(misses(video)) < np.median(misses(alone)) + 0.02 < 0.2
    assert np.percentile(misses(video), 90) < np.percentile(misses(alone), 90) + 0.05


def test_a_drift_too_small_for_the_network_is_still_measured(segmenter, clip):
    shifts = np.linspace(0, 0.5, 6)
    frames = [cv2.warpAffine(clip[0].image, np.array([[1, 0, dx], [0, 1, 0]]), (192, 192)) for dx in shifts]
    found = [eye for [eye] in segmenter.each_eye([frame[:, 2:] for frame in frames], video=True)]
    assert found[1].labels is found[0].labels
    for centre in ([eye.outline.pupil.x for eye in found], [eye.outline.glints[:, 0].mean() for eye in found]):
        assert np.subtract(centre, centre[0]) == pytest.approx(shifts, abs=0.15)


@pytest.mark.processes
def test_worker_processes_give_the_same_outlines(segmenter, clip, monkeypatch):
    def pupils():
        found = segmenter.each_eye([eye.image for eye in clip], video=True)
        return [eye.outline and eye.outline.pupil for [eye] in found]

    monkeypatch.setattr(cores, "WORKERS_PAY_AFTER_SECONDS", np.inf)
    here = pupils()
    monkeypatch.setattr(cores, "WORKERS_PAY_AFTER_SECONDS", 0)
    assert pupils() == here


@pytest.mark.skipif(not on_cpu(), reason="accelerators take batches")
def test_on_a_cpu_a_picture_gets_the_same_bits_alone_and_in_any_batch(segmenter):
    images = [person(number, setup="tracker").image for number in range(11)]
    for together, image in zip(segmenter(images), images, strict=True):
        [alone] = segmenter([image])
        assert (alone.outline.pupil, alone.confidence) == (together.outline.pupil, together.confidence)
        assert np.array_equal(alone.labels, together.labels)


def test_a_grid_with_one_eye_missing_keeps_its_tile():
    layout = layout_of((400, 400), [Spot(x, y, 30, 1) for x, y in ((100, 90), (310, 110), (90, 300))])
    assert [tile.window for tile in layout] == Window(0, 0, 400, 400).grid(2, 2)
    assert [tile.about_eye is None for tile in layout] == [False, False, False, True]


def test_a_video_has_the_eyes_that_it_often_shows_wherever_they_move():
    frames = [[Spot(100 + shift, 90, 10, 1), Spot(300 + shift, 90, 10, 1)] for shift in range(0, 80, 4)]
    frames[3] = [*frames[3], Spot(200, 20, 10, 1)]
    frames += [[]] * 50 + [frames[0][:1]] * 20
    tiles = layout_of((200, 400), steady_spots(frames))
    assert len(tiles) == 2
    assert tiles[0].about_eye.left < 100 - 20 and tiles[0].about_eye.right > 176 + 20
