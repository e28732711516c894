"""The method `synthetic-iris`."""

from dataclasses import replace

import cv2
import numpy as np
import pytest

import irisjax
from irisjax.eye import IRIS, PUPIL, SCLERA, SKIN, pixel_grid
from irisjax.obfuscation.inlay import synthetic_iris
from tests.conftest import person


def redrawn(eye, seed=7):
    return synthetic_iris()([eye], [eye], [seed])[0]


def without_glints(eye):
    return replace(eye, outline=eye.outline._replace(glints=np.zeros((0, 3))))


@pytest.mark.parametrize("label_error", [0, 8])
def test_neither_texture_nor_shading_nor_pupil_rim_reaches_the_new_iris(label_error):
    """Two opposite patterns on one iris give the same picture, even where the labels take the iris for skin."""
    truth = without_glints(person(0))
    x, y = pixel_grid(truth.image.shape)
    fine = np.sign(np.sin(x * 1.1) * np.sin(y * 0.9))
    in_middle = truth.outline.limbus.radius_at(x, y) < 0.6
    pattern = (8 * fine + 6 * np.sign(np.sin(x / 9)) * in_middle) * (truth.labels >= IRIS)
    flat = np.array([180, 210, 120, 20])[truth.labels]
    opening = cv2.erode((truth.labels != SKIN).view(np.uint8), None, iterations=label_error)
    eye = replace(truth, labels=truth.labels * opening)
    first, second = (redrawn(eye.with_image((flat + sign * pattern).astype(np.uint8))) for sign in (1, -1))
    difference = (first.astype(float) - second) / 2
    for part in (truth.labels == IRIS, (truth.labels == IRIS) & (eye.labels == SKIN), truth.labels == PUPIL):
        if part.any():
            assert abs(np.polyfit(pattern[part], difference[part], 1)[0]) < 0.02


def test_the_new_iris_leaves_no_patch_and_takes_the_picture_s_light():
    eye = person(1)
    x, _ = pixel_grid(eye.image.shape)
    eye = eye.with_image((eye.image * (0.45 + 0.3 * x / 320)).astype(np.uint8))
    output = redrawn(eye)
    change = cv2.blur(output.astype(float) - eye.image, (7, 7))
    distance = cv2.distanceTransform((eye.labels < IRIS).view(np.uint8), cv2.DIST_L2, 3)
    beside_iris = (distance > 9) & (distance < 13)
    for part in (SKIN, SCLERA):
        assert np.abs(change[beside_iris & (eye.labels == part)]).mean() < 5
    left, right = ((eye.labels == IRIS) & side for side in (x < 110, x > 210))
    assert output[right].mean() > 1.06 * output[left].mean()
    assert abs(change[eye.labels == IRIS].mean()) < 4


def test_real_lashes_hang_over_the_new_iris():
    eye = person(0)
    column = round(eye.outline.limbus.x) + 55
    lid = int(np.argmax(eye.labels[:, column] != SKIN))
    lashed = cv2.line(eye.image.copy(), (column, lid - 15), (column, lid + 20), 10, 2)
    darkening = redrawn(eye).astype(int) - redrawn(eye.with_image(lashed))
    assert darkening[lid - 12 : lid + 6, column].min() > 15


def test_the_iris_goes_and_the_pupil_and_the_skin_stay(segmenter):
    eyes, matcher = [person(number) for number in range(3)], irisjax.load_matcher()
    images = [redrawn(eye, seed) for seed, eye in enumerate(eyes)]
    treated = [eye.with_image(image) for eye, image in zip(eyes, images, strict=True)]
    scores, _ = matcher.compare(matcher.encode(treated), matcher.encode(eyes))
    assert np.isfinite(scores).all() and scores.diagonal().max() < matcher.threshold
    for eye, found, image in zip(eyes, segmenter(images), images, strict=True):
        np.testing.assert_allclose(found.open_outline.pupil[:4], eye.open_outline.pupil[:4], atol=0.6)
        far = cv2.distanceTransform((eye.labels < IRIS).astype(np.uint8), cv2.DIST_L2, 3) > 50
        assert (image[far] == eye.image[far]).all()


def test_a_video_keeps_one_iris_whatever_seeds_its_frames_get():
    eyes = [person(0)] * 2
    first, second = synthetic_iris(video=True)(eyes, eyes, [1, 2])
    assert (first == second).all() and (first != redrawn(eyes[0], seed=2)).any()
