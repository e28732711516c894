import cv2
import jax
import jax.numpy as jnp
import numpy as np
import pytest

import irisjax
from irisjax.reports import sheet
from tests.conftest import person

EYES = [person(0), person(1, 0, "tracker"), person(2)]
SHALLOW = {"style_layers": {"relu1_1": 1}, "content_layers": {}, "side": 32}
DARK = EYES[2].with_image(EYES[2].image // 2)


@jax.jit
def crop_loss(vgg, crop, style):
    return 128 * irisjax.style_loss(*(vgg(x, ["relu1_1"])["relu1_1"] for x in (crop, style)))


def picture_loss(vgg, picture, eye, style):
    crop = irisjax.iris_crop(eye.with_image(picture), 32, mask=eye.iris)
    return float(crop_loss(vgg, crop, irisjax.iris_crop(style, 32)))


def test_the_reported_losses_are_those_of_the_8_bit_pictures_of_any_size(vgg):
    large = irisjax.Eye(*(x.repeat(2, 0).repeat(2, 1) for x in (EYES[0].image, EYES[0].labels)), outline=None)
    eyes = [EYES[0], large, EYES[1]]
    images, result = irisjax.stylize(vgg, eyes, [DARK] * 3, steps=5, keep=(0, 2), **SHALLOW)
    for number, eye in enumerate(eyes):
        pictures = result.kept[0][number], result.kept[1][number], images[number]
        true_losses = [picture_loss(vgg, picture, eye, DARK) for picture in pictures]
        np.testing.assert_allclose([*result.losses[number, [0, 2]], result.loss[number]], true_losses, rtol=0.01)
        assert true_losses[2] < true_losses[0] / 4
        np.testing.assert_array_equal(pictures[0], eye.image)


def test_an_iris_takes_its_styles_brightness_without_a_seam_and_one_styled_as_itself_stays(vgg):
    eye = EYES[0]
    (darkened, same), result = irisjax.stylize(vgg, [eye, eye], [DARK, eye], **SHALLOW | {"side": 224})
    assert result.status.tolist() == [irisjax.Status.GOOD_ENOUGH, irisjax.Status.CONVERGED]
    np.testing.assert_array_equal(same, eye.image)
    np.testing.assert_array_equal(darkened[~eye.iris], eye.image[~eye.iris])
    assert darkened[eye.iris].mean() == pytest.approx(DARK.image[DARK.iris].mean(), rel=0.15)
    change = np.abs(darkened.astype(int) - eye.image)
    rim = eye.iris & ~cv2.erode(eye.iris.view(np.uint8), np.ones((3, 3), np.uint8)).view(bool)
    assert change[rim].mean() < change[eye.iris].mean() / 2


def test_what_is_brighter_than_the_glint_threshold_stays_and_no_new_glint_arises(vgg):
    eye = DARK.with_image(DARK.image.copy())
    spot = np.s_[150:154, 220:224]
    eye.image[spot] = 110
    assert eye.iris[spot].all()
    bright = irisjax.Eye(np.full((40, 40), 250, np.uint8), np.zeros((40, 40), np.uint8), None, status="no eye")
    [image], _ = irisjax.stylize(vgg, [eye], [bright], steps=5, keep=(0, 2), glint=0.4, **SHALLOW)
    iris = eye.iris & (eye.image <= 102)
    np.testing.assert_array_equal(image[~iris], eye.image[~iris])
    assert image[iris].max() == 102 and np.median(image[iris]) > 90


def test_the_papers_way_pastes_its_crop_whole_and_reports_the_pictures_loss(vgg):
    eye = EYES[0]
    [image], result = irisjax.stylize(vgg, [eye], [DARK], steps=8, paper=True, **SHALLOW)
    assert result.loss[0] == pytest.approx(picture_loss(vgg, image, eye, DARK), rel=0.01)
    assert result.losses[0, 1] == pytest.approx(result.losses[0, 0], rel=1e-4)  # it starts from the content
    assert result.losses[0, -1] < result.loss[0] < result.losses[0, 0]
    np.testing.assert_array_equal(image[~eye.iris], eye.image[~eye.iris])


def test_an_extra_loss_sees_each_whole_eye_and_its_outline(vgg):
    def extra_loss(image, eye):
        right = jnp.arange(image.shape[1]) > eye.outline.pupil.x
        goal = jnp.where(eye.iris & right, 0.1, 0)
        return jnp.square(image - eye.image - goal).sum()

    images, result = irisjax.stylize(vgg, EYES, EYES, beta=0, steps=8, extra_loss=extra_loss, **SHALLOW)
    for eye, image, start_loss in zip(EYES, images, result.losses[:, 0], strict=True):
        right = np.arange(image.shape[1]) > eye.outline.pupil.x
        change = (image.astype(int) - eye.image) / 255
        assert start_loss == pytest.approx(0.01 * (eye.iris & right).sum(), rel=1e-3)
        assert change[eye.iris & right].mean() == pytest.approx(0.1, abs=0.015)
        assert change[eye.iris & ~right].mean() == pytest.approx(0, abs=0.015)


def test_wrong_arguments_are_refused(vgg):
    shut = irisjax.Eye(EYES[0].image, 0 * EYES[0].labels, None, status="closed")
    for eyes, styles in ([EYES[0].image], EYES[:1]), (EYES[0], EYES[0]), (EYES, EYES[:1]), ([], []), ([shut], EYES[:1]):
        with pytest.raises(irisjax.InputError):
            irisjax.stylize(vgg, eyes, styles)


def test_the_sheet_shows_content_style_and_result(monkeypatch):
    drawn = {}
    monkeypatch.setattr(
        sheet, "picture_grid", lambda path, title, rows, columns: drawn.update(zip(columns, rows[0], strict=True))
    )
    eye, style = EYES[0], EYES[2]
    sheet.draw_sheet("unused.png", "", [eye], [style], [eye.image // 2])
    np.testing.assert_array_equal(drawn["eye"], eye.image)
    np.testing.assert_array_equal(drawn["style"], irisjax.iris_crop(style))
    np.testing.assert_allclose(drawn["result"], drawn["content"] / 2, atol=1 / 255)
    np.testing.assert_allclose(drawn["difference x4"], np.maximum(0.5 - 2 * drawn["content"], 0), atol=4 / 255)
    np.testing.assert_array_equal(drawn["stylised eye"], eye.image // 2)


def test_a_video_is_optimised_once_and_its_other_frames_follow(backbone):
    eye = EYES[0]
    dark = EYES[2].with_image(EYES[2].image // 2)
    flickered = eye.with_image(np.where(eye.iris, eye.image - 4, eye.image))
    method = irisjax.parse_method("style-transfer:5", video=True, backbone=backbone, **SHALLOW)
    first, second = method([eye, flickered], [dark, dark], [0, 1])
    change = (first.astype(int) - second)[eye.iris]
    assert first[eye.iris].mean() < 0.7 * eye.image[eye.iris].mean()
    assert change.mean() == pytest.approx(2, abs=0.7)  # optimised on its own, it would reach the same brightness
