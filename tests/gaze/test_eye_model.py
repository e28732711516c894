"""The eye model, on the exact outlines of the renderer, which traces its rays by other means."""

import copy
import gc
import tracemalloc
from fractions import Fraction
from itertools import cycle, islice

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from irisjax import InputError, anonymize_frames
from irisjax.anonymizer.sitting import measure_video
from irisjax.gaze import eye_model
from irisjax.gaze.eye_fit import fit_eye
from irisjax.gaze.lone import lone_gaze
from irisjax.gaze.tracking import SETTLING_FRAMES, EyeTracker, SegmentedFrame
from irisjax.synth.anatomy import anatomy_of
from irisjax.synth.pose import Pose
from irisjax.synth.render import CAMERAS, recording, render
from tests.conftest import save, save_video, table
from tests.gaze.exact import ANATOMY, TRACKER, exact_eyes, looking_round, without_outline

UPSIDE_DOWN = TRACKER._replace(roll=180, offset=(15, -10))
FROM_ASIDE = TRACKER._replace(yaw=35, pitch=5, distance=24)


def outlines(poses, camera=TRACKER):
    return [eye.outline for eye in exact_eyes(poses, camera)]


def records(eyes, rate=30):
    return [SegmentedFrame(eye.image.shape, [eye], number / rate) for number, eye in enumerate(eyes)]


def frames_of(poses, camera=TRACKER):
    return records(exact_eyes(poses, camera))


def tracked(frames, focal_length=None):
    tracker = EyeTracker(focal_length)
    tracker.survey(frames)
    return [frame.eyes[0] for frame in tracker.track(frames)]


def movements(frames, focal_length=None):
    return [eye.movement for eye in tracked(frames, focal_length)]


def filmed(poses, person=1_000_010, camera=TRACKER):
    rng = np.random.default_rng(0)
    return [render(person, camera, pose, rng) for pose in poses]


def degrees_off(found, poses):
    """The angles that are left after the one rotation that brings the directions closest."""
    gaze = np.array([movement.direction for movement in found])
    truth = np.array([pose.gaze for pose in poses]) * [1, 1, -1]
    turned = Rotation.align_vectors(truth, gaze)[0].apply(gaze)
    return np.degrees(np.linalg.norm(turned - truth, axis=1))


def test_refraction_agrees_with_measurements_of_real_pupils():
    # Mathur, Gehrmann and Atchison (2013) found an axis ratio of cos(tilt / 1.12), and pupils look 13% larger.
    cornea = eye_model.refraction(np.radians([0.01, 15, 30, 45]))
    np.testing.assert_allclose(cornea.axis_ratio, np.cos(cornea.tilt / 1.12), atol=0.02)
    assert cornea.magnification[0] == pytest.approx(1.13, abs=0.04)


def test_the_equations_invert_the_renderer():
    camera = TRACKER._replace(yaw=0, pitch=0)
    poses = [pose._replace(dilation=0.2) for pose in looking_round(20, reach=30)]
    lens = eye_model.Lens(camera.focal_length, *eye_model.middle_of(camera.shape))
    pupils = eye_model.sight(lens, np.array([outline.pupil for outline in outlines(poses, camera)]))
    centre = np.array([0, 0, camera.lens[2]])
    angles = eye_model.yaw_and_pitch(eye_model.gaze_direction(centre, pupils.ray))
    np.testing.assert_allclose(angles, [(pose.yaw, pose.pitch) for pose in poses], atol=0.25)
    np.testing.assert_allclose(eye_model.pupil_elongation(centre, pupils.ray), pupils.elongation, atol=0.01)
    np.testing.assert_allclose(eye_model.pupil_radius(centre, pupils), 0.2 * ANATOMY.iris_radius, rtol=0.01)


def test_turned_is_the_smallest_rotation():
    start, end, *vectors = eye_model.unit(np.random.default_rng(0).normal(size=(6, 3)))
    expected = Rotation.align_vectors([end], [start])[0].apply(vectors)
    np.testing.assert_allclose(eye_model.turned(np.array(vectors), start, end), expected, atol=1e-9)


@pytest.mark.parametrize("camera", [TRACKER, UPSIDE_DOWN, FROM_ASIDE])
def test_gaze_and_pupil_size_need_no_calibration(camera):
    dilations = np.linspace(0.3, 0.4, 61)
    poses = [pose._replace(dilation=size) for pose, size in zip(looking_round(61), dilations, strict=True)]
    found = movements(frames_of(poses, camera), camera.focal_length)
    assert np.median(degrees_off(found, poses)) < 0.7
    np.testing.assert_allclose([movement.pupil_size for movement in found], dilations / 0.35, rtol=0.025)
    assert np.median(degrees_off(movements(frames_of(poses, camera)), poses)) < 1.2


def test_a_nearly_still_eye_keeps_its_scale():
    poses = looking_round(40, reach=1)
    found = movements(frames_of(poses))
    assert degrees_off(found, poses).max() < 0.25
    assert np.abs([movement.slip for movement in found]).max() < 0.05


def test_openness_leaves_out_how_lids_follow_the_gaze():
    poses = [*looking_round(40), Pose(pitch=20), Pose(openness=0.7), Pose(openness=0)]
    *_, looking_down, squinting, shut = tracked(frames_of(poses, TRACKER._replace(pitch=0)))
    assert looking_down.openness == pytest.approx(1, abs=0.04)
    assert squinting.openness == pytest.approx(0.7, abs=0.08)
    assert shut.openness == 0 and shut.movement is None


@pytest.mark.parametrize("person", [1_000_010, 1_000_032])
def test_a_sudden_slip_is_not_taken_for_gaze_even_during_a_blink(person):
    poses = looking_round(60, reach=15)
    poses[30:] = [pose._replace(slip=(0.8, -0.6, 0)) for pose in poses[30:]]
    poses[28:32] = [Pose(openness=0)] * 4
    found = movements(records(filmed(poses, person), rate=10), TRACKER.focal_length)
    np.testing.assert_allclose(found[-1].slip - found[27].slip, [0.8, -0.6], atol=0.2)
    assert degrees_off(found[:28] + found[42:], poses[:28] + poses[42:]).mean() < 0.8  # unfollowed: 2.7


def test_an_hour_of_drift_is_followed():
    drift = np.linspace(0, 3, 40)
    poses = [pose._replace(slip=(0, down, 0)) for pose, down in zip(looking_round(40), drift, strict=True)]
    found = movements(records(filmed(poses), rate=40 / 3600), TRACKER.focal_length)
    assert found[-1].slip[1] - found[0].slip[1] == pytest.approx(2.8, abs=0.4)
    assert np.median(degrees_off(found, poses)) < 1.2  # unfollowed: 4


def test_skin_that_the_lids_pull_along_is_no_slip():
    poses = looking_round(40, reach=15)
    pulled = filmed([pose._replace(slip=(0, 0.04 * pose.pitch, 0)) for pose in poses])  # a fifth of the pupil's way
    eyes = [eye.with_image(skin.image) for eye, skin in zip(filmed(poses), pulled, strict=True)]
    assert np.abs([movement.slip for movement in movements(records(eyes, rate=1))]).max() < 0.12  # unheeded: 0.6


def test_a_camera_that_is_not_fixed_to_the_head_gets_a_message_and_no_gaze(cli, tmp_path):
    remote = TRACKER._replace(shape=(240, 320), iris_radius=30, yaw=0, pitch=10, distance=600)
    eyes = filmed([Pose(slip=(3 * np.sin(number / 4), 0, 0)) for number in range(26)], camera=remote)
    video = save_video(tmp_path / "remote.mp4", [eye.image for eye in eyes], time_base=Fraction(1, 10))
    message = cli("gaze", video, "-o", tmp_path / "gaze.csv").err
    assert "remote.mp4" in message and "fixed to the head" in message
    assert {(row["yaw"], row["status"]) for row in table(tmp_path / "gaze.csv")} == {("", "open")}
    with pytest.raises(InputError, match="fixed to the head"):
        list(anonymize_frames([eye.image for eye in eyes], rate=10))


@pytest.mark.parametrize("quarter_turns", [0, 1, 2])
def test_a_blink_makes_no_false_saccade_or_change_of_pupil_size(segmenter, quarter_turns):
    blink = [Pose(5, 3, openness=abs(openness)) for openness in np.linspace(-1, 1, 15)]
    poses = [*looking_round(12, reach=12), *blink]
    images = [np.rot90(eye.image, quarter_turns).copy() for eye in filmed(poses, 1_000_009)]
    found = tracked(records([eyes[0] for eyes in segmenter.each_eye(images, video=True)]))[12:]
    before = found[0].movement
    assert any(eye.status == "closed" for eye in found) and found[-1].confidence == 1
    for movement in (eye.movement for eye in found if eye.confidence == 1):
        assert np.hypot(movement.yaw - before.yaw, movement.pitch - before.pitch) < 1.5
        assert movement.pupil_size == pytest.approx(before.pupil_size, abs=0.08)


@pytest.mark.parametrize("person", range(4))
def test_the_shape_of_the_lids_does_not_show_in_the_openness(person):
    tracker = EyeTracker()
    frames = tracker.track(records(exact_eyes(looking_round(40), anatomy=anatomy_of(person))))
    assert {frame.gazes[0].openness for frame in frames} == {1}


def test_a_pupil_that_jumps_in_size_is_doubted_or_dropped():
    poses = [Pose(dilation=0.3 * size) for size in [1] * 10 + [1.25, 1, 1.6, 1]]
    assert [eye.confidence for eye in tracked(frames_of(poses))[10:]] == [0.5, 1, 0, 1]


def test_looking_away_is_not_a_blink():
    """The pupil is lost while the lids are wide, and less of the eye shows as it turns on."""
    *seen, wide, less = exact_eyes([*looking_round(20), Pose(), Pose(openness=0.5)])
    away = [without_outline(wide, "unmeasured"), without_outline(less, "unmeasured"), without_outline(less, "closed")]
    assert {(eye.status, eye.openness) for eye in tracked(records(seen + away))[20:]} == {("unmeasured", None)}


def test_the_rest_comes_from_all_of_a_long_sitting():
    early, middle, late = frames_of([Pose(-10, 0), Pose(0, 0), Pose(10, 0)])
    tracker = EyeTracker(TRACKER.focal_length)
    tracker.survey([early] * 1300 + [middle] * 400 + [late] * 1300)
    (result,) = tracker.track([middle])
    assert abs(result.eyes[0].movement.yaw) < 0.1


def test_memory_does_not_grow_with_the_frames():
    frames = frames_of(looking_round(20))
    tracker = EyeTracker()
    tracker.survey(frames)

    def endless():
        for number, frame in enumerate(cycle(frames)):
            later = copy.copy(frame)
            later.seconds = number / 30
            yield later

    results = tracker.track(endless())
    sizes = []
    tracemalloc.start()
    for _ in islice(results, 256, 769, 512):
        gc.collect()
        sizes.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    assert sizes[1] - sizes[0] < 512 * 100  # bytes; one outline takes more than that


def test_live_tracking_answers_at_once_and_takes_its_rest_from_the_first_frames():
    frames = iter(frames_of([Pose(10, 5)] * SETTLING_FRAMES + [Pose(10, 5), Pose(20, 5), Pose()]))
    results = list(islice(EyeTracker().track(frames, live=True), SETTLING_FRAMES + 2))
    *settling, at_rest, turned = (frame.eyes[0].movement for frame in results)
    assert len(list(frames)) == 1
    assert settling == [None] * SETTLING_FRAMES
    assert (at_rest.yaw, at_rest.pitch) == pytest.approx((0, 0), abs=0.05)
    assert (turned.yaw, turned.pitch) == pytest.approx((10, 0), abs=1.5)


def test_a_lone_picture_gives_a_rough_gaze_and_none_without_the_corners():
    poses = looking_round(30, reach=25)
    camera = TRACKER._replace(yaw=-5, pitch=10)
    found = np.array([lone_gaze(outline, camera.shape) for outline in outlines(poses, camera)])
    truth = np.array([(pose.yaw, pose.pitch) for pose in poses])
    assert np.median(np.linalg.norm(found - truth, axis=1)) < 7  # straight ahead: 19
    (close_up,) = outlines([Pose()], CAMERAS["scanner"])
    assert np.abs(lone_gaze(close_up, CAMERAS["scanner"].shape)).max() < 3


def test_bad_values_are_refused():
    with pytest.raises(InputError, match="open eye"):
        fit_eye([], [], (0, 0))
    with pytest.raises(InputError, match="focal_length"):
        EyeTracker(focal_length=0)
    with pytest.raises(InputError, match="ellipses"):
        eye_model.sight(eye_model.Lens(100, 0, 0), np.ones((3, 4)))


def test_the_command_needs_no_model(cli, tmp_path):
    eyes, poses = zip(*recording(1_000_001, 48, rate=15), strict=True)
    video = save_video(tmp_path / "eye.mp4", [eye.image for eye in eyes])
    picture = save(tmp_path / "still.png", eyes[0].image)
    assert cli("gaze", video, picture, "-o", tmp_path / "gaze.csv").code == 0
    *rows, still = table(tmp_path / "gaze.csv")
    assert still["yaw"] and not still["pupil_size"]
    assert all(row["blink"] == "1" for row, pose in zip(rows, poses, strict=True) if pose.openness == 0)
    measured = [(row, pose) for row, pose in zip(rows, poses, strict=True) if row["yaw"]]
    assert len(measured) > 40
    for column, field in (("yaw", "yaw"), ("pitch", "pitch"), ("pupil_size", "dilation")):
        pairs = np.array([(float(row[column]), getattr(pose, field)) for row, pose in measured])
        assert np.corrcoef(pairs.T)[0, 1] > 0.95
    assert "--focal-length" in cli("gaze", video, "-o", tmp_path / "other.csv", "--focal-length", "0").err


def test_frames_without_a_timestamp_still_belong_to_their_video(segmenter):
    poses = [Pose(slip=(0, float(number >= 10), 0)) for number in range(24)]
    records = measure_video(segmenter, [(eye.image, None) for eye in filmed(poses)])
    found = movements([record.frame for record in records])
    assert found[-1].slip[1] - found[0].slip[1] > 0.6  # pictures in no order have no slip
