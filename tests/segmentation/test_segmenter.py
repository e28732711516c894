import cv2
import numpy as np
import pytest
from sklearn.datasets import load_sample_images

import irisjax
from irisjax.errors import InputError
from irisjax.eye import IRIS, PUPIL, pixel_grid
from irisjax.ops.metrics import iou
from irisjax.segmentation import segmenter as segmenter_module
from irisjax.segmentation.views import training_view
from irisjax.synth.geometry import outline_of
from irisjax.synth.pose import Pose
from irisjax.synth.render import CAMERAS, render
from irisjax.weights import store
from tests.conftest import person

TRACKER = CAMERAS["tracker"]
UNSEEN = 1_000_000


def apart(a, b):
    return np.abs(a.points() - b.points()).max()


def shot(number, camera=TRACKER, **pose):
    return render(UNSEEN + number, camera, Pose(**pose), np.random.default_rng(number))


@pytest.mark.parametrize("setup", ["scanner", "headset", "tracker"])
def test_unseen_eyes_are_found_to_a_fraction_of_a_pixel(segmenter, setup):
    truths = [person(number, 1, setup) for number in range(8)]
    found = segmenter([eye.image for eye in truths])
    assert np.mean([iou(a.labels == IRIS, b.labels == IRIS) for a, b in zip(found, truths, strict=True)]) > 0.88
    pairs = [(a.open_outline, b.open_outline) for a, b in zip(found, truths, strict=True)]
    assert np.median([apart(a.pupil, b.pupil) for a, b in pairs]) < 0.5
    assert np.median([apart(a.limbus, b.limbus) / b.limbus.major for a, b in pairs]) < 0.06
    assert np.median([eye.confidence for eye in found]) > 0.8


@pytest.mark.parametrize(
    "change",
    [
        lambda x, how: x[::-1, ::-1],
        lambda x, how: cv2.resize(x, (401, 399), interpolation=how),
        lambda x, how: cv2.resize(x, None, fx=4, fy=4, interpolation=how),
        lambda x, how: (255 * (x / 255) ** 2.0).astype(np.uint8) if how else x,
    ],
    ids=["upside down", "aspect", "scale", "gamma"],
)
def test_the_mask_follows_the_picture(segmenter, change):
    eye = person(3)
    [found] = segmenter([change(eye.image, cv2.INTER_LINEAR)])
    assert found.status == "open"
    assert iou(found.labels == IRIS, change(eye.labels, cv2.INTER_NEAREST) == IRIS) > 0.9


def test_a_faint_pupil_is_never_confidently_wrong(segmenter):
    scanner = CAMERAS["scanner"]
    camera = scanner._replace(tones=scanner.tones._replace(skin=0.25, sclera=0.25, iris=28 / 255, pupil=20 / 255))
    truths = [shot(number, camera) for number in range(6)]
    for found, truth in zip(segmenter([eye.image for eye in truths]), truths, strict=True):
        assert found.outline is None or apart(found.outline.pupil, truth.outline.pupil) < 3


def test_a_bright_pupil_is_measured(segmenter):
    truths = [shot(number, TRACKER._replace(tones=TRACKER.tones._replace(pupil=0.8))) for number in range(6)]
    pairs = zip(segmenter([eye.image for eye in truths]), truths, strict=True)
    misses = [apart(found.open_outline.pupil, truth.outline.pupil) for found, truth in pairs]
    assert np.median(misses) < 0.3 and max(misses) < 2.5  # lashes hang over one


def test_a_half_shut_eye_is_seldom_given_a_wrong_pupil(segmenter):
    cases = [(number, openness) for number in range(8) for openness in (0.3, 0.4, 0.5, 0.6)]
    found = segmenter([shot(number, openness=openness).image for number, openness in cases])
    misses = []
    for eye, (number, openness) in zip(found, cases, strict=True):
        if eye.outline is not None:
            pupil = outline_of(UNSEEN + number, TRACKER, Pose(openness=openness)).pupil
            misses.append(np.linalg.norm(eye.outline.pupil.centre - pupil.centre) / pupil.major)
    assert len(misses) > 8
    assert np.count_nonzero(np.array(misses) > 0.4) <= 1


def test_wrong_outlines_from_odd_cameras_are_seldom_confident(segmenter):
    truths = [eye for eye in (training_view(UNSEEN + n // 12, n % 12) for n in range(180)) if eye.outline]
    right, wrong = [], []
    for found, truth in zip(segmenter([eye.image for eye in truths]), truths, strict=True):
        if found.outline is not None:
            is_wrong = apart(found.outline.limbus, truth.outline.limbus) > 0.2 * truth.outline.limbus.major
            (wrong if is_wrong else right).append(found.confidence > 0.8)
            assert found.confidence <= found.detection_score
    assert len(wrong) >= 8 and np.mean(wrong) < 0.3 and np.mean(right) > 0.5


def test_an_eye_in_the_pictures_corner_is_never_closed_and_keeps_its_pupil_clear(segmenter):
    camera = TRACKER._replace(shape=(450, 450), iris_radius=48, yaw=-10, pitch=30)
    measured = 0
    for number in range(4):
        truth = shot(number, camera, yaw=-25, pitch=-12)
        for margin in (0, 0.7, 1.5):
            x, y = (truth.outline.pupil.centre - margin * truth.outline.pupil.major).astype(int)
            [eye] = segmenter([truth.image[y : y + 200, x : x + 200]])
            assert eye.status != "closed"
            if eye.outline is not None:
                drawn = eye.outline.labels(*pixel_grid(eye.image.shape))
                assert np.mean(drawn[truth.labels[y : y + 200, x : x + 200] == PUPIL] == PUPIL) > 0.8
                measured += 1
    assert measured >= 6


def test_what_is_no_open_eye_says_so(segmenter):
    photos = [cv2.cvtColor(photo, cv2.COLOR_RGB2GRAY) for photo in load_sample_images().images]
    blanks = [np.full((99, 99), level, np.uint8) for level in (0, 128, 255)]
    noise = np.random.default_rng(0).integers(0, 256, (200, 200), np.uint8)
    assert [eye.status for eye in segmenter([*photos, *blanks, noise])] == ["no eye"] * 6
    assert [eye.status for eye in segmenter([shot(number, openness=0).image for number in range(3)])] == ["closed"] * 3


def test_an_open_eye_whose_pupil_is_out_of_the_picture_is_unmeasured(segmenter):
    truth = shot(0, yaw=-25)
    beyond_pupil = int(truth.outline.pupil.x + truth.outline.pupil.major) + 3
    [eye] = segmenter([truth.image[:, beyond_pupil:]])
    assert (eye.status, eye.outline) == ("unmeasured", None)


@pytest.mark.parametrize("shape", [(1, 1), (1, 300), (300, 2), (5, 40)])
def test_pictures_of_any_size_get_a_record(segmenter, shape):
    image = np.random.default_rng(0).integers(0, 256, shape, np.uint8)
    for video in (False, True):
        [eyes] = segmenter.each_eye([image], video=video)
        assert eyes and all(eye.outline is None and eye.labels.shape == eye.image.shape for eye in eyes)


@pytest.mark.parametrize("image", [np.zeros((9, 9)), np.zeros((9, 9, 3), np.uint8), np.zeros((0, 9), np.uint8), [[0]]])
def test_other_arrays_are_refused(segmenter, image):
    for call in (segmenter, lambda images: list(segmenter.each_eye(images))):
        with pytest.raises(InputError, match="8-bit grey"):
            call([image])


@pytest.mark.parametrize(("size", "video", "most"), [((3000, 2000), False, 4), ((4000, 3000), True, 8)])
def test_what_is_read_ahead_is_bounded_in_pixels(segmenter, monkeypatch, size, video, most):
    image = cv2.resize(person(0).image, size)
    monkeypatch.setattr(segmenter_module, "BATCH_PIXELS", image.size)
    frames = iter([image] * 40)
    next(segmenter.each_eye(frames, video=video, glints=False, sample=[image]))
    assert 40 - len(list(frames)) <= most


def test_a_segmenter_is_read_anew_when_its_folder_changes(tmp_path):
    (tmp_path / "model").symlink_to(irisjax.weights.store.shipped("segmenter"))
    assert irisjax.load_segmenter(tmp_path).name == irisjax.load_segmenter().name
    (tmp_path / "model").unlink()
    with pytest.raises(InputError, match="not a checkpoint"):
        irisjax.load_segmenter(tmp_path)


def test_a_checkpoint_without_a_judge_still_measures_eyes(tmp_path):
    arrays, _ = store.load_arrays(store.shipped("segmenter"))
    older = {name: array for name, array in arrays.items() if not name.startswith(("weigh.", "verdict."))}
    store.save_arrays(tmp_path / "old", older, {"kind": "UNet", "config": {"widths": [32, 48, 64, 96]}, "notes": {}})
    truth = person(0)
    [[first, second]] = irisjax.load_segmenter(tmp_path / "old").each_eye([np.hstack([truth.image] * 2)])
    assert max(apart(eye.open_outline.pupil, truth.outline.pupil) for eye in (first, second)) < 1
