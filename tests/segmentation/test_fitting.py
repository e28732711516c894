"""Geometry from labels, without any network."""

import subprocess
import sys

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import irisjax
from irisjax.errors import InputError
from irisjax.eye import IRIS, PUPIL, SCLERA, pixel_grid
from irisjax.ops.ellipse import Ellipse
from irisjax.segmentation.ellipses import fit_ellipse, fit_ellipses
from irisjax.segmentation.fitting import Beliefs, Judgement, Prediction, make_task, measure
from irisjax.segmentation.glints import find_glints
from irisjax.segmentation.pupil import refine_pupils
from irisjax.synth.pose import Pose
from irisjax.synth.render import CAMERAS, render

seeds = st.integers(0, 2**32 - 1)


def apart(a, b):
    return np.abs(a.points() - b.points()).max()


def shot(camera="scanner", **pose):
    return render(1_000_002, CAMERAS[camera], Pose(**pose), np.random.default_rng(0))


def without_lids(outline, shape=(192, 192)):
    x, y = pixel_grid(shape)
    return SCLERA + (outline.limbus.radius_at(x, y) <= 1).astype(np.uint8) + (outline.pupil.radius_at(x, y) <= 1)


def measured(truth, prediction):
    return measure(make_task([truth.image], prediction, cell=1.5))[0]


def disc(ellipse, inside, outside, side=80):
    """An ellipse drawn by averaging 8 by 8 samples in each pixel."""
    x, y = ((axis + 0.5) / 8 - 0.5 for axis in pixel_grid((8 * side, 8 * side)))
    cover = (ellipse.radius_at(x, y) < 1).reshape(side, 8, side, 8).mean((1, 3))
    return np.rint(outside + (inside - outside) * cover).astype(np.uint8)


@given(seeds)
def test_an_ellipse_is_recovered_from_an_arc_among_strays(seed):
    rng = np.random.default_rng(seed)
    truth = Ellipse(*rng.uniform(-50, 50, 2), 30, rng.uniform(15, 29), rng.uniform(-1.5, 1.5))
    points = truth.points(100)[:75]
    points[rng.choice(75, 4)] += rng.normal(0, 5, (4, 2))
    guess = Ellipse.circle(truth.x + 2, truth.y - 1, 10)
    assert apart(fit_ellipse(points, guess, stiffness=1e-6, tolerance=0.02, rounds=5), truth) < 0.3


def test_each_set_of_points_is_fitted_on_its_own():
    first, second = Ellipse(0, 0, 10, 8, 0.3), Ellipse(1, 2, 11, 7, -0.5)
    points = np.stack([first.points().T, second.points().T, first.points().T])
    usable = np.ones((3, 32), bool)
    points[1, :, :6] = 99
    usable[1, :6] = False
    usable[2, 4:] = False
    found = fit_ellipses(points, usable, first, stiffness=1e-9, tolerance=0.1)
    assert apart(found[0], first) < 1e-3 and apart(found[1], second) < 1e-3 and found[2] is None


@pytest.mark.parametrize("inside", [20, 220], ids=["dark", "bright"])
def test_the_pupil_comes_from_the_pictures_edge_and_not_from_the_guess(inside):
    truth = Ellipse(40.3, 38.6, 14.2, 11.5, 0.4)
    guess = Ellipse.circle(41, 38, 13)
    labels = np.where(guess.radius_at(*pixel_grid((80, 80))) < 1, PUPIL, IRIS).astype(np.uint8)
    found, blank = refine_pupils([disc(truth, inside, 110), np.full((80, 80), 110, np.uint8)], labels, guess, reach=4)
    assert apart(found.ellipse, truth) < 0.15 and found.support > 0.95
    assert blank.support == 0


def test_glints_are_small_bright_spots_largest_first():
    spots = Ellipse.circle(30.4, 44.2, 2), Ellipse.circle(51.7, 35.5, 3.5)
    image = np.maximum(*(disc(spot, 255, 80) for spot in spots))
    image[10:14, 20:60] = 255  # glare
    found = find_glints(image, np.full((80, 80), IRIS, np.uint8), Ellipse.circle(40, 40, 35))
    assert found == pytest.approx(np.array([[51.7, 35.5, 3.5], [30.4, 44.2, 2]]), abs=0.5)


def test_masks_give_whole_ellipses_under_the_lids():
    truth = shot(openness=0.75)
    assert (truth.labels >= IRIS).sum() < 0.85 * np.pi * truth.outline.limbus.major**2
    for mask in (truth.labels, truth.labels == IRIS, truth.labels.astype(np.int64)):
        found = irisjax.from_mask(truth.image, mask).open_outline
        assert apart(found.pupil, truth.outline.pupil) < 1 and apart(found.limbus, truth.outline.limbus) < 4
    opening = irisjax.from_mask(truth.image, truth.labels).open_outline.lids.opening
    assert opening == pytest.approx(truth.outline.lids.opening, abs=3)


def test_a_limbus_that_is_in_view_keeps_its_shape_round_a_deformed_pupil():
    x, y = pixel_grid((240, 320))
    limbus, pupil = Ellipse.circle(160, 120, 100), Ellipse(150, 100, 62, 44, -0.7)
    labels = (SCLERA + (limbus.radius_at(x, y) < 1) + (pupil.radius_at(x, y) < 1)) * (y > 45)
    found = irisjax.from_mask(np.uint8([150, 200, 100, 20])[labels], labels).outline.limbus
    assert np.abs(found.points() - limbus.points()).max() < 2


def test_a_mask_that_misses_the_pupil_is_unmeasured_and_only_a_shut_one_is_closed():
    truth = shot()
    shifted = irisjax.from_mask(truth.image, np.roll(truth.labels, 25, 1))
    assert shifted.status == "unmeasured" and shifted.confidence < 0.5
    assert irisjax.from_mask(truth.image, np.minimum(truth.labels, IRIS)).status == "unmeasured"
    shut = shot("tracker", openness=0.05)
    assert irisjax.from_mask(shut.image, shut.labels).status == "closed"


def test_confidence_falls_when_the_lids_or_the_network_are_in_doubt():
    truth = shot("tracker")
    spilt = truth.labels.copy()
    x, y = truth.outline.limbus.centre.astype(int)
    spilt[y : y + 80, x + 36 : x + 52] = np.maximum(spilt[y : y + 80, x + 36 : x + 52], SCLERA)  # a bright cheek

    def confidence(labels, shape=1.0):
        found = measured(truth, Prediction(labels, Beliefs(1, 0, 0), Judgement(without_lids(truth.outline), 1, shape)))
        assert found.status == "open"
        return found.confidence

    assert confidence(truth.labels) > 0.95
    assert confidence(spilt) < 0.8
    assert confidence(truth.labels, shape=0.1) < 0.35


def test_a_picture_that_may_show_no_eye_is_no_blink():
    truth = shot("tracker", openness=0)
    prediction = Prediction(truth.labels, Beliefs(0.05, 0.7, 0.25))
    assert measured(truth, prediction).status == "closed"
    assert measured(truth, prediction.doubted(0.1)).status == "no eye"


@pytest.mark.parametrize("fault", ["no larger than the pupil", "off centre"])
def test_a_plain_pupil_is_kept_although_the_limbus_is_impossible(fault):
    truth = shot("tracker")
    pupil, limbus, *_ = truth.outline
    wrong = pupil.grown(1) if fault != "off centre" else Ellipse.circle(pupil.x + 38, pupil.y, 1.5 * limbus.major)
    whole = without_lids(truth.outline._replace(limbus=wrong))
    found = measured(truth, Prediction(truth.labels, Beliefs(1, 0, 0), Judgement(whole, 0.9, 0.9)))
    assert apart(found.outline.pupil, pupil) < 0.5 and found.confidence == 0 and found.detection_score > 0.8
    assert found.outline.limbus.radius_at(*pupil.points().T).max() < 1


@pytest.mark.parametrize("degrees", range(0, 180, 30))
def test_lids_never_hide_the_pupil_of_an_eye_that_runs_out_of_the_picture(degrees):
    truth = shot("headset", yaw=-25)
    x, y = truth.outline.pupil.centre
    matrix = cv2.getRotationMatrix2D((x, y), degrees, 1) - [[0, 0, x - 25], [0, 0, y - 25]]
    image = cv2.warpAffine(truth.image, matrix, (250, 250))
    labels = cv2.warpAffine(truth.labels, matrix, (250, 250), flags=cv2.INTER_NEAREST)
    drawn = irisjax.from_mask(image, labels).open_outline.labels(*pixel_grid(image.shape))
    assert np.mean(drawn[labels == PUPIL] > 0) > 0.995
    assert np.mean((drawn > 0) == (labels > 0)) > 0.93


@given(seeds, st.booleans())
def test_any_mask_gives_a_record_and_no_crash(seed, binary):
    rng = np.random.default_rng(seed)
    coarse = rng.integers(0, 4, rng.integers(1, 9, 2), np.uint8)
    labels = cv2.resize(coarse, (70, 50), interpolation=int(rng.integers(2)))
    eye = irisjax.from_mask(rng.integers(0, 256, (50, 70), np.uint8), labels == IRIS if binary else labels)
    assert 0 <= eye.confidence <= 1 and (eye.outline is None) == (eye.status != "open")


@pytest.mark.parametrize("mask", [np.zeros((9, 8), bool), np.zeros((9, 9)), np.full((9, 9), 255, np.uint8)])
def test_a_mask_of_another_size_or_kind_is_refused(mask):
    with pytest.raises(InputError, match="the mask must"):
        irisjax.from_mask(np.zeros((9, 9), np.uint8), mask)


@pytest.mark.processes
def test_workers_that_fit_need_no_jax():
    program = "import sys, irisjax.segmentation.fitting; sys.exit('jax' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", program], check=False).returncode == 0
