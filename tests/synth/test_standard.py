import cv2
import numpy as np
import pytest

import irisjax
from irisjax.eye import IRIS, Eye, pixel_grid
from irisjax.synth.pose import Pose
from irisjax.synth.standard import draw_person, focal_length

SMALL = (192, 192)


def as_eye(drawing):
    return Eye(drawing.image, drawing.outline.labels(*pixel_grid(drawing.image.shape)), drawing.outline)


def dark_spot(drawing):
    """The centroid and the area of the pupil, from the pixels about it alone."""
    pupil = drawing.outline.pupil
    x, y = pixel_grid(drawing.image.shape)
    image = drawing.image.astype(float)
    outside = pupil.grown(2).radius_at(x, y) > 1
    near = pupil.grown(3).radius_at(x, y) < 1
    iris, dark = np.median(image[near & outside]), image[round(pupil.y), round(pupil.x)]
    darkness = np.clip(((iris - image) / (iris - dark) - 0.1) / 0.8, 0, 1) * near
    return (darkness * x).sum() / darkness.sum(), (darkness * y).sum() / darkness.sum(), darkness.sum()


@pytest.mark.parametrize("shape", [SMALL, (480, 640), (301, 203)])
def test_the_pupil_is_drawn_to_a_small_fraction_of_a_pixel(shape):
    poses = [Pose(-10 + 0.1 * step, -4, dilation=0.33 + 0.0005 * step) for step in range(12)]
    drawings = draw_person(5, "left", shape, poses)
    for drawing in drawings:
        pupil = drawing.outline.pupil
        x, y, area = dark_spot(drawing)
        assert drawing.image.shape == shape
        assert (x, y) == pytest.approx((pupil.x, pupil.y), abs=0.05)
        assert area == pytest.approx(np.pi * pupil.major * pupil.minor, rel=0.01)
    assert np.diff([drawing.outline.pupil.x for drawing in drawings]).min() > 0.08


def test_slip_moves_the_iris_as_the_focal_length_says():
    still, slipped = draw_person(5, "left", (240, 320), [Pose(), Pose(slip=(2, 0, 0))])
    moved = slipped.outline.limbus.centre - still.outline.limbus.centre
    np.testing.assert_allclose(moved, np.array([2, 0]) * focal_length((240, 320)) / 35, atol=0.05)


def test_half_open_lids_spare_the_pupil_and_shut_ones_hide_it_at_any_gaze():
    rng = np.random.default_rng(0)
    for seed in range(6):
        directions, angles = rng.uniform(0, 2 * np.pi, 8), rng.uniform(0, 45, 8)
        gazes = zip(angles * np.cos(directions), angles * np.sin(directions), rng.uniform(0.15, 0.3, 8), strict=True)
        poses = [Pose(yaw, pitch, dilation=dilation, openness=0.55) for yaw, pitch, dilation in gazes]
        for drawing in draw_person(seed, "right", SMALL, poses):
            assert np.min(drawing.outline.lids.depths(*drawing.outline.pupil.points().T)) > 0
        for drawing in draw_person(seed, "right", SMALL, [pose._replace(openness=0) for pose in poses]):
            assert drawing.outline is None
            assert np.count_nonzero(drawing.image < 30) < 20


def test_an_enlarged_backdrop_lies_on_its_outline():
    (drawing,) = draw_person(5, "left", (960, 1280), [Pose(openness=1.3)])
    limbus = drawing.outline.limbus
    row = drawing.image[round(limbus.y)].astype(float)
    for edge, outwards in ((limbus.x - limbus.major, -1), (limbus.x + limbus.major, 1)):
        inside, on, outside = np.interp(edge + outwards * np.array([-14, 0, 14]), np.arange(len(row)), row)
        assert (on - inside) / (outside - inside) == pytest.approx(0.5, abs=0.1)


def test_two_eyes_are_one_person_with_two_irises():
    (left,), (right,) = (draw_person(5, side, (240, 320), [Pose()]) for side in ("left", "right"))
    (again,), (stranger,) = (draw_person(seed, "left", (240, 320), [Pose(4, 3)]) for seed in (5, 2**200 + 6))
    beside_iris = cv2.dilate((as_eye(left).labels >= IRIS).view(np.uint8), None, iterations=4) == 0
    assert cv2.absdiff(left.image, right.image[:, ::-1])[beside_iris].mean() < 2.5
    assert cv2.absdiff(left.image, right.image)[beside_iris].mean() > 4

    def likeness(drawing):
        """Steps along the ring hold the texture, and not the lids' shading, which both eyes share."""
        strips = [as_eye(one).strip(16, 128)[0][7:13] for one in (left, drawing)]
        first, second = (np.diff(strip).clip(-0.05, 0.05)[:, 54:74] for strip in strips)
        return np.corrcoef(first.ravel(), second.ravel())[0, 1]

    assert likeness(again) > 0.8 and max(likeness(right), likeness(stranger)) < 0.5


def test_any_size_can_be_drawn_and_a_wrong_side_is_refused():
    for shape in [(1, 1), (7, 300), (33, 9)]:
        assert draw_person(1, "left", shape, [Pose(), Pose(80, 80, slip=(30, 0, 0))])[1].image.shape == shape
    with pytest.raises(irisjax.InputError, match="side"):
        draw_person(1, 0, SMALL, [Pose()])
