import cv2
import numpy as np
import pytest

import irisjax
from irisjax.synth.pose import Pose
from irisjax.synth.render import CAMERAS, render
from tests.conftest import person, table


def drawn(pose, camera="scanner"):
    return render(1_000_003, CAMERAS[camera], pose, np.random.default_rng(0))


def test_a_seed_fixes_the_picture():
    assert (person(1).image == person(1).image).all() and (person(1).image != person(2).image).mean() > 0.9


def test_labels_and_geometry_describe_the_pixels():
    eye = drawn(Pose(8, -5, openness=1.2))
    dark = cv2.moments(((eye.image < 35) & (eye.labels > 1) | (eye.image > 100) & (eye.labels == 3)).astype(np.uint8))
    x, y, a, b, _ = eye.outline.pupil
    assert (dark["m10"] / dark["m00"], dark["m01"] / dark["m00"]) == pytest.approx((x, y), abs=0.3)
    assert (eye.labels == 3).sum() == pytest.approx(np.pi * a * b, rel=0.01)
    assert eye.image[round(eye.outline.glints[0, 1]), round(eye.outline.glints[0, 0])] > 230


def test_the_pupil_moves_with_the_gaze_and_foreshortens():
    ahead, right, down = (drawn(pose).outline.pupil for pose in (Pose(), Pose(yaw=30), Pose(pitch=15)))
    assert right[0] > ahead[0] + 50 and down[1] > ahead[1] + 25
    assert right[3] / right[2] == pytest.approx(np.cos(np.radians(32)), abs=0.04)


def test_the_texture_stretches_with_the_pupil():
    (a, seen_a), (b, seen_b) = (drawn(Pose(dilation=d, openness=1.2)).strip(32, 256) for d in (0.25, 0.55))
    both = (seen_a & seen_b & (a < 0.8) & (b < 0.8))[3:26]
    assert np.corrcoef(a[3:26][both], b[3:26][both])[0, 1] > 0.7


def test_a_shut_eye_has_no_outline():
    eye = drawn(Pose(openness=0))
    assert (eye.status, eye.outline, eye.labels.max()) == ("closed", None, 0)


def test_synth_writes_a_data_set_and_videos(cli, tmp_path):
    assert cli("synth", "-o", tmp_path / "set", "--people", 2, "--shots", 2).code == 0
    records = irisjax.open_dataset(str(tmp_path / "set"))
    np.testing.assert_array_equal(records[3].read(), (person(1, 1).image, person(1, 1).labels))
    assert np.linalg.norm(records[3].gaze) == pytest.approx(1)
    assert cli("synth", "-o", tmp_path / "clip", "--people", 1, "--frames", 9, "--setup", "tracker").code == 0
    assert (
        len(list(irisjax.read_video(tmp_path / "clip/videos/0000.mp4"))) == len(table(tmp_path / "clip/gaze.csv")) == 9
    )
