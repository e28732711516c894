"""The scope `person`. Most tests give the anonymiser exact outlines, so that they run no network."""

import pickle
from dataclasses import replace

import cv2
import numpy as np
import pytest

import irisjax
from irisjax import InputError
from irisjax.anonymizer.seeds import identity_seed
from irisjax.anonymizer.sitting import Mount, redraw_eyes
from irisjax.anonymizer.table import SEED_LIMIT
from irisjax.eye import PUPIL
from irisjax.gaze.tracking import SETTLING_FRAMES
from irisjax.synth.anatomy import anatomy_of
from irisjax.synth.pose import Pose
from irisjax.synth.render import recording
from tests.anonymizer.sittings import drawn
from tests.gaze.exact import TRACKER, exact_eyes, without_outline

BLACK = np.zeros(TRACKER.shape, np.uint8)
GRID = [Pose(yaw, pitch) for pitch in (-15, 0, 15) for yaw in (-20, -10, 0, 10, 20)]
RESTING = [Pose()] * 12
DARK = 40  # only a crisp pupil is darker


def dark_centres(results):
    return np.array([np.argwhere(result.image < DARK).mean(0)[::-1] for result in results])


def test_the_pictures_make_the_movements_that_the_rows_describe():
    results = drawn(exact_eyes(GRID))
    centres = dark_centres(results)
    np.testing.assert_allclose([result.rows[0].figure.pupil.centre for result in results], centres, atol=0.4)
    # A pupil appears 10.9 mm from the eyeball's centre, and the picture is 28 mm wide where it rests.
    across = (centres[5:10, 0] - 95.5) * 28 / 192
    np.testing.assert_allclose(np.degrees(np.arcsin(across / 10.9)), [-20, -10, 0, 10, 20], atol=0.8)
    (eye,) = results[7].eyes
    assert eye.confidence == 1 and np.mean(eye.image[eye.labels == PUPIL] < DARK) > 0.75


def test_no_pixel_or_confidence_of_the_source_reaches_the_result():
    noise = np.random.default_rng(0).integers(0, 256, TRACKER.shape, np.uint8)
    eyes = exact_eyes(GRID[:3])
    others = [
        replace(eye, image=noise, outline=eye.outline._replace(glints=np.ones((1, 3))), confidence=0.6) for eye in eyes
    ]
    assert pickle.dumps(drawn(eyes)) == pickle.dumps(drawn(others))


def test_a_still_eye_has_the_same_row_and_picture_whoever_it_is_and_wherever_the_camera_stands():
    other_camera = TRACKER._replace(yaw=10, pitch=5, roll=20, iris_radius=45, offset=(20, 9))
    _, first = drawn(exact_eyes([Pose(5, -8, dilation=0.3)] * 2))
    _, second = drawn(exact_eyes([Pose(-10, 3, dilation=0.5, openness=1.2)] * 2, other_camera, anatomy_of(4)))
    assert first.rows == second.rows and (first.image == second.image).all()
    assert np.abs(first.image.astype(int) - drawn(exact_eyes([Pose()]), seed=2)[0].image).mean() > 3


def test_two_eyes_that_move_alike_are_drawn_alike_whichever_way_up():
    eyes = exact_eyes(GRID)
    left, right, turned = (drawn(eyes, mount=mount) for mount in (Mount(), Mount("right"), Mount("left", True)))
    np.testing.assert_allclose(dark_centres(left), dark_centres(right), atol=0.1)
    np.testing.assert_allclose(dark_centres(left)[5:10, 0], dark_centres(turned)[5:10, 0], atol=0.3)
    assert np.corrcoef(dark_centres(left)[:, 1], dark_centres(turned)[:, 1])[0, 1] > 0.98
    upright, upside_down = (results[7].eyes[0].open_outline for results in (left, turned))
    assert upside_down.glints[0, 1] < upside_down.pupil.y and upright.glints[0, 1] > upright.pupil.y


def test_a_pupil_of_over_three_times_its_median_is_drawn_in_proportion():
    widening = [Pose(dilation=dilation) for dilation in np.geomspace(0.2, 0.66, 16)]
    eyes = exact_eyes([Pose(dilation=0.2)] * 20 + widening)
    growth = eyes[-1].outline.pupil.major / eyes[0].outline.pupil.major
    first, *_, last = drawn(eyes)
    assert growth > 3.1 and last.rows[0].gaze.pupil_size == pytest.approx(growth, rel=0.01)
    areas = [cv2.floodFill((result.image < 60).view(np.uint8), None, (96, 96), 2)[0] for result in (first, last)]
    assert (areas[1] / areas[0]) ** 0.5 == pytest.approx(growth, rel=0.02)


def test_the_lids_move_smoothly_through_a_half_blink():
    steps = [1, 0.9, 0.8, 0.7, 0.6, 0.5]
    results = drawn(exact_eyes(RESTING + [Pose(openness=step) for step in steps]))[len(RESTING) :]
    assert {result.rows[0].gaze.status for result in results} == {"open"}
    gaps = np.array([result.rows[0].figure.lid_opening for result in results])
    np.testing.assert_allclose(gaps / gaps[0], [result.rows[0].gaze.openness for result in results], atol=0.05)
    changes = [np.abs(result.image.astype(int) - results[0].image).mean() for result in results]
    assert np.diff(changes).min() > 0 and np.diff(changes).max() < changes[-1] / 2
    assert len({np.count_nonzero(result.image < DARK) for result in results}) == 1  # the pupil stays clear


def test_a_pupil_that_is_doubtful_or_unmeasured_is_never_crisp():
    *resting, narrow, shut = exact_eyes([*RESTING, Pose(openness=0.45), Pose(openness=0)])
    wide = resting[0]
    squashed = wide.outline.pupil._replace(minor=0.82 * wide.outline.pupil.minor)
    doubtful = replace(wide, outline=wide.outline._replace(pupil=squashed))
    lost, lidded = without_outline(wide, "unmeasured"), without_outline(narrow, "unmeasured")
    results = drawn([*resting, doubtful, lost, wide, lidded, shut, without_outline(wide, "no eye")])[len(resting) :]
    assert [result.rows[0].gaze.confidence for result in results] == [0.5, 0, 1, 0, 0, 0]
    assert [result.image.any() for result in results] == [True, False, True, True, True, False]
    assert [results[number].image.min() > DARK for number in (0, 2, 3, 4)] == [True, False, True, True]


def test_live_use_shows_a_resting_eye_without_a_pupil_until_it_knows_the_rest():
    results = drawn(exact_eyes([Pose(15, -10)] * (SETTLING_FRAMES + 1) + [Pose(5, -10)]), live=True)
    assert [result.image.min() > DARK for result in results] == [True] * SETTLING_FRAMES + [False, False]
    assert dark_centres(results[-2:])[:, 0] == pytest.approx([95.5, 82.5], abs=2)


@pytest.mark.parametrize(
    ("origins", "windows"),
    [
        ([(13, 4), (209, 1)], [(0, 0, 200, 196), (200, 0, 201, 196)]),
        ([(0, 0), (2, 200), (0, 408)], [(0, 0, 194, 200), (0, 200, 194, 200), (0, 400, 194, 200)]),
    ],
)
def test_eyes_are_laid_out_evenly_wherever_they_were(origins, windows):
    (eye,) = exact_eyes([Pose()])
    assert [row.stage[-4:] for row in redraw_eyes([replace(eye, origin=at) for at in origins], 1).rows] == windows


def test_a_lone_picture_keeps_only_whether_it_is_open_and_a_coarse_gaze():
    def gaze(pose, seed=1):
        return redraw_eyes(exact_eyes([pose]), seed).rows[0].gaze

    left, right = gaze(Pose(-20, 0, dilation=0.5, openness=0.8)), gaze(Pose(20, 0, dilation=0.25))
    assert left.yaw < 0 < right.yaw and left.yaw % 8 == right.pitch % 8 == 0 and set(left[5:] + right[5:]) == {None}
    assert len({gaze(Pose(), seed=1 + number * SEED_LIMIT) for number in range(12)}) > 1  # the blur is not published
    shut = redraw_eyes(exact_eyes([Pose(openness=0)]), 1)
    assert shut.image.min() > DARK and shut.eyes[0].status == "closed"


@pytest.mark.parametrize("scope", ["person", "eye"])
def test_a_camera_may_fill_one_buffer_again_and_again(scope):
    images = [eye.image for eye, _ in recording(1_000_001, 8, rate=10)]

    def camera():
        buffer = np.empty_like(images[0])
        for image in images:
            buffer[:] = image
            yield buffer

    fresh, reused = (irisjax.anonymize_frames(frames, scope=scope, key="k") for frames in (iter(images), camera()))
    assert [result.rows for result in fresh] == [result.rows for result in reused]


def test_a_video_of_two_eyes_goes_through_the_default_segmenter():
    images, poses = zip(*((eye.image, pose) for eye, pose in recording(1_000_001, 12, rate=20)), strict=True)
    results = list(irisjax.anonymize_frames(iter([np.hstack([image, image]) for image in images]), key="k"))
    assert all(result.image.shape == (192, 384) for result in results)
    assert [eye.origin for eye in results[0].eyes] == [(0, 0), (192, 0)]
    pairs = [(r.eyes[1].outline.pupil.x, pose.yaw) for r, pose in zip(results, poses, strict=True) if r.eyes[1].outline]
    assert np.corrcoef(np.transpose(pairs))[0, 1] > 0.9


def test_the_person_is_random_or_follows_from_key_and_name():
    assert identity_seed("k", "a") == identity_seed("k", "a")
    assert len({identity_seed(*given) for given in (("k", "a"), ("k", "b"), ("j", "a"), (None,), (None,))}) == 5
    image = irisjax.portrait(1_000_001).image
    first, same, other = (irisjax.anonymize(image, key="k", name=name) for name in "aab")
    assert (first == same).all() and (first != other).mean() > 0.5


@pytest.mark.parametrize(
    ("images", "options", "message"),
    [
        (np.zeros((64, 64, 3), np.uint8), {}, "colour picture"),
        (np.zeros((2, 64, 64, 3), np.uint8), {}, "a video must be"),
        (np.zeros((0, 64, 64), np.uint8), {}, "a video must be"),
        (np.zeros((64, 64)), {}, "8-bit grey"),
        ([np.zeros((64, 64), np.uint16)], {}, "frame 0"),
        (5, {}, "frames must be"),
        (BLACK, {"scope": "face"}, "scope"),
        (BLACK, {"scope": "iris"}, "obfuscate --method synthetic-iris"),
        (BLACK, {"key": ""}, "key is empty"),
    ],
)
def test_wrong_arrays_and_options_are_refused(images, options, message):
    with pytest.raises(InputError, match=message):
        list(irisjax.anonymize(images, **options))
