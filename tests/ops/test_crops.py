import cv2
import jax
import numpy as np
import pytest

import irisjax
from irisjax.ops.crops import masked_crop, masked_paste
from tests.conftest import person

EYE = person(0)
PICTURE = EYE.image / np.float32(255)
RIM = EYE.iris & ~cv2.erode(EYE.iris.view(np.uint8), np.ones((3, 3), np.uint8)).view(bool)


def pasted(crop):
    return np.rint(255 * np.asarray(jax.jit(masked_paste)(PICTURE, EYE.iris, crop)))


@pytest.mark.parametrize("side", [48, 224])
def test_a_crop_that_has_not_changed_changes_nothing(side):
    np.testing.assert_array_equal(pasted(irisjax.iris_crop(EYE, side)), EYE.image)


@pytest.mark.parametrize("side", [48, 224])
def test_a_brighter_crop_brightens_the_rim_as_much_as_the_rest_and_keeps_the_fine_detail(side):
    brighter = EYE.with_image(EYE.image + np.uint8(20) * EYE.iris)
    change = pasted(irisjax.iris_crop(brighter, side, mask=EYE.iris)) - EYE.image
    assert not change[~EYE.iris].any()
    assert np.mean(change[RIM] == 20) > 0.99 and np.mean(change[EYE.iris] == 20) > 0.999


@pytest.mark.parametrize("side", [48, 224])
def test_the_pure_crop_is_the_hosts_which_pillow_resizes(side):
    crop = jax.jit(masked_crop, static_argnums=2)(PICTURE, EYE.iris, side)
    np.testing.assert_allclose(crop, irisjax.iris_crop(EYE, side), atol=1e-4)


def test_cropping_and_pasting_differentiate_for_a_batch_of_masks_one_of_them_empty():
    images = np.random.default_rng(0).uniform(0.2, 0.6, (2, 12, 16)).astype(np.float32)
    masks = np.zeros(images.shape, bool)
    masks[0, 2:9, 3:13] = True

    def total(gain):
        return masked_paste(images, masks, gain * masked_crop(images, masks, 8)).sum((1, 2))

    slopes = jax.jit(jax.jacrev(total))(1.0)
    np.testing.assert_allclose(slopes, [images[masks].sum(), 0], rtol=0.01)


def test_wrong_arguments_are_refused():
    for call in (
        lambda: irisjax.iris_crop(EYE.image),
        lambda: irisjax.iris_crop(EYE.with_image(PICTURE)),
        lambda: irisjax.iris_crop(EYE, 0),
        lambda: irisjax.iris_crop(EYE, mask=EYE.labels),
        lambda: irisjax.iris_crop(EYE, mask=EYE.iris[:9]),
        lambda: masked_paste(PICTURE, EYE.iris, np.ones((8, 8), np.uint8)),
        lambda: masked_crop(EYE.image, EYE.iris),
        lambda: masked_paste(PICTURE, EYE.labels, np.ones((8, 8))),
    ):
        with pytest.raises(irisjax.InputError):
            call()


def test_eyes_of_any_size_stack_into_arrays_that_the_pure_functions_take():
    eyes = [EYE, person(1, 0, "tracker")]
    stack = irisjax.stack_eyes(eyes)

    @jax.jit
    def read(eyes):
        strips, _ = irisjax.polar_unwrap(eyes.image, eyes.outline.pupil, eyes.outline.limbus)
        return masked_crop(eyes.image, eyes.iris, 48), strips

    for eye, crop, strip in zip(eyes, *read(stack), strict=True):
        np.testing.assert_allclose(crop, irisjax.iris_crop(eye, 48), atol=1e-4)
        assert np.abs(strip - eye.strip(32, 256)[0]).mean() < 0.003
