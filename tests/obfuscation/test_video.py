from dataclasses import replace

import numpy as np
import pytest
from scipy import ndimage

import irisjax
from irisjax.eye import pixel_grid
from irisjax.obfuscation.video import carried, treat_video
from irisjax.ops.ellipse import image_to_sheet
from irisjax.synth.pose import Pose
from irisjax.synth.render import CAMERAS, render
from tests.conftest import save_video, table


def frame(**pose):
    return render(1_000_000, CAMERAS["scanner"], Pose(**pose), np.random.default_rng(0))


OPEN = frame(openness=1.2)
MOVED = frame(yaw=8, dilation=0.5, slip=(1, 0.5, 0))
NARROW = frame(openness=0.55)
SHUT = frame(openness=0)


def pattern(eye):
    """Grey levels that are fixed on the rubber sheet."""
    radius, angle = image_to_sheet(eye.outline.pupil, eye.outline.limbus, *pixel_grid(eye.image.shape))
    return 15 + 10 * np.cos(5 * angle) * np.cos(6 * radius)


class Painter:
    """A method that adds the pattern, and counts its calls."""

    calls = 0

    def __call__(self, eyes, donors, seeds):
        self.calls += len(eyes)
        return [np.uint8(eye.image + np.rint(pattern(eye)) * eye.iris) for eye in eyes]


def error(image, eye):
    return np.abs(image.astype(float) - eye.image - pattern(eye))[eye.iris].mean()


def test_a_key_frames_change_stays_on_the_iris_as_it_moves_and_dilates():
    painter = Painter()
    eyes = [OPEN, MOVED, MOVED]
    first, moved, again = carried(painter)(eyes, eyes, [0, 1, 2])
    assert painter.calls == 1
    assert error(first, OPEN) < 0.5 and error(moved, MOVED) < 0.9
    assert np.abs(pattern(OPEN) - pattern(MOVED))[MOVED.iris].mean() > 2  # so a change fixed in the picture would fail
    np.testing.assert_array_equal(moved[~MOVED.iris], MOVED.image[~MOVED.iris])
    np.testing.assert_array_equal(again, moved)


def test_a_frame_that_shows_more_of_the_iris_becomes_a_key_frame():
    painter = Painter()
    eyes = [NARROW, OPEN, OPEN, NARROW]
    images = carried(painter)(eyes, eyes, [0] * 4)
    assert painter.calls == 2 and error(images[2], OPEN) < 0.6


def test_a_key_frame_is_treated_without_its_glints_and_keeps_them():
    def darken_round_glints(eyes, donors, seeds):
        return [np.where(ndimage.maximum_filter(eye.image * (eye.labels == 2), 5) > 204, 0, eye.image) for eye in eyes]

    spot = np.s_[150:154, 220:224]
    assert OPEN.iris[spot].all()
    glinting = OPEN.with_image(OPEN.image.copy())
    glinting.image[spot] = 255
    first, second = carried(darken_round_glints)([glinting, OPEN], [OPEN, OPEN], [0, 0])
    np.testing.assert_array_equal(first, glinting.image)
    np.testing.assert_array_equal(second, OPEN.image)


def test_an_outline_that_jitters_moves_nothing():
    jittered = replace(OPEN, outline=OPEN.outline._replace(limbus=OPEN.outline.limbus.shifted(0.6, -0.6)))
    first, second = carried(Painter())([OPEN, jittered], [OPEN, OPEN], [0, 0])
    np.testing.assert_array_equal(first, second)


def test_lasting_other_light_brings_a_new_key_frame_and_a_flash_does_not():
    painter = Painter()
    method = carried(painter)
    dim = OPEN.with_image(OPEN.image // 2)
    for eyes, calls in ([OPEN, *[dim] * 10, OPEN, *[dim] * 10], 1), ([dim] * 30, 2):
        method(eyes, eyes, [0] * len(eyes))
        assert painter.calls == calls


def test_a_darker_iris_is_darker_in_proportion_under_other_light():
    def halve(eyes, donors, seeds):
        return [np.where(eye.iris, eye.image // 2, eye.image) for eye in eyes]

    dim = OPEN.with_image(OPEN.image // 3)
    _, image = carried(halve)([OPEN, dim], [OPEN, OPEN], [0, 0])
    assert image[OPEN.iris].mean() == pytest.approx(dim.image[OPEN.iris].mean() / 2, abs=1)


def test_each_window_is_treated_in_its_place_and_a_half_blink_by_the_last_outline():
    width = OPEN.image.shape[1]
    unmeasured = replace(OPEN, outline=None, status="unmeasured")
    pairs = [(unmeasured, MOVED), (OPEN, MOVED), (unmeasured, SHUT)]
    frames = [
        (np.hstack([left.image, right.image]), [left, replace(right, origin=(width, 0))]) for left, right in pairs
    ]
    results = list(treat_video(Painter(), frames, lambda eye: eye, seed=0))
    assert [result.treated for result in results] == [[False, True], [True, True], [True, False]]
    assert error(results[1].image[:, width:], MOVED) < 0.5 and error(results[2].image[:, :width], OPEN) < 0.5
    np.testing.assert_array_equal(results[2].image[:, width:], SHUT.image)
    np.testing.assert_array_equal(frames[1][0][:, :width], OPEN.image)


def test_a_videos_donor_is_asked_for_again_only_under_other_light():
    asked = []
    eyes = [OPEN.with_image(np.uint8(gain * OPEN.image)) for gain in (1, 0.97, 0.5, 0.51)]
    list(treat_video(Painter(), [(eye.image, [eye]) for eye in eyes], lambda eye: asked.append(eye) or eye, seed=0))
    assert [eye.image.sum() for eye in asked] == [eyes[0].image.sum(), eyes[2].image.sum()]


def test_obfuscate_gives_a_video_one_donor_and_hides_what_it_cannot_treat(cli, tmp_path):
    blank = np.full_like(OPEN.image, 90)
    save_video(tmp_path / "in/eye.mp4", [OPEN.image, MOVED.image, blank, OPEN.image])
    save_video(tmp_path / "in/nothing.mp4", [blank, blank])
    result = cli("obfuscate", tmp_path / "in", "-o", tmp_path / "out", "--method", "rubber-sheet")
    assert result.code == 1 and "nothing.mp4: no frame shows an open eye" in result.err
    assert not (tmp_path / "out/nothing.mp4").exists()
    rows = table(tmp_path / "out/results.csv")
    assert [row["frame"] for row in rows] == ["0", "1", "2", "3"] and len({row["donor"] for row in rows}) == 1
    first, moved, hidden, _ = (image for image, _ in irisjax.read_video(tmp_path / "out/eye.mp4"))
    matcher = irisjax.load_matcher()
    codes = matcher.encode([OPEN.with_image(first), MOVED.with_image(moved), OPEN])
    scores, _ = matcher.compare(codes, codes)
    assert scores[0, 1] > matcher.threshold > scores[0, 2]
    assert not hidden.any()
