import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

import irisjax
from irisjax.ops import filters, metrics, polar

seeds = st.integers(0, 2**32 - 1)


@given(seeds)
def test_losses_are_the_papers_equations(seed):
    a, b = np.random.default_rng(seed).normal(3, 2, (2, 5, 6, 4)).astype(np.float32)
    style = np.mean(
        [(a[..., c].mean() - b[..., c].mean()) ** 2 + (a[..., c].std() - b[..., c].std()) ** 2 for c in range(4)]
    )
    grams = [x.reshape(30, 4).T @ x.reshape(30, 4) for x in (a, b)]
    np.testing.assert_allclose(irisjax.style_loss(a, b), style, rtol=1e-3)
    np.testing.assert_allclose(irisjax.content_loss(a, b), ((a - b) ** 2).sum() / 120, rtol=1e-5)
    np.testing.assert_allclose(
        irisjax.gram_loss(a, b), ((grams[0] - grams[1]) ** 2).sum() / (4 * 4**2 * 30**2), rtol=1e-3
    )
    np.testing.assert_allclose(irisjax.style_loss(np.stack([b, a]), b), [0, style], rtol=1e-3, atol=1e-9)


def test_a_flat_map_has_finite_first_and_second_derivatives():
    loss = jax.grad(lambda x: irisjax.style_loss(x, jnp.arange(18.0).reshape(3, 3, 2)))
    assert np.isfinite(loss(jnp.ones((3, 3, 2)))).all()
    assert np.isfinite(jax.jacfwd(loss)(jnp.ones((3, 3, 2)))).all()


@given(seeds)
def test_the_rubber_sheet_runs_between_the_ellipses_and_inverts(seed):
    rng = np.random.default_rng(seed)
    pupil, limbus = (
        rng.uniform([45, 45, 10, 8, -2], [55, 55, 14, 12, 2]),
        rng.uniform([48, 48, 35, 28, -2], [52, 52, 40, 35, 2]),
    )
    radius, angle = rng.uniform([0, -3], [1, 3], (50, 2)).T
    back = polar.image_to_sheet(pupil, limbus, *polar.sheet_to_image(pupil, limbus, radius, angle))
    np.testing.assert_allclose(back, [radius, angle], atol=1e-6)
    for edge, (cx, cy, a, b, turn) in enumerate((pupil, limbus)):
        x, y = polar.sheet_to_image(pupil, limbus, edge, angle)
        z = (x - cx + 1j * (y - cy)) * np.exp(-1j * turn)
        np.testing.assert_allclose((z.real / a) ** 2 + (z.imag / b) ** 2, 1, atol=1e-6)


@pytest.mark.parametrize(("size", "shape"), [("low_res", (16, 128)), ("default", (32, 256)), ("high_res", (64, 512))])
def test_the_default_unwrap_is_arguss(size, shape):
    image = np.random.default_rng(0).random((64, 80), np.float32)
    radius, angle = np.linspace(0.15, 0.45, shape[0])[:, None] * 64, np.arange(shape[1]) * 2 * np.pi / shape[1]
    expected = ndimage.map_coordinates(image, [32 + radius * np.sin(angle), 40 + radius * np.cos(angle)], order=1)
    strips, valid = irisjax.polar_unwrap(np.stack([image, image]), size=size)
    np.testing.assert_allclose(strips[1], expected, atol=1e-4)
    assert valid.all()


def test_wrapping_undoes_unwrapping_and_both_differentiate():
    image = ndimage.gaussian_filter(np.random.default_rng(1).random((90, 100), np.float32), 2)
    pupil, limbus = np.array([52, 44, 12, 10, 0.3]), np.array([50, 45, 38, 33, 0.5])
    again, ring = irisjax.polar_wrap(
        irisjax.polar_unwrap(image, pupil, limbus, size="high_res")[0], pupil, limbus, image.shape
    )
    assert ring.sum() == pytest.approx(np.pi * (38 * 33 - 12 * 10), rel=0.01)
    assert np.abs(again - image)[ring].max() < 0.005
    gradient = jax.grad(lambda p: irisjax.polar_unwrap(image, p, limbus)[0].var())(pupil)
    assert np.isfinite(gradient).all() and np.abs(gradient).max() > 0


def test_a_strip_is_not_valid_outside_the_mask_or_picture():
    mask = np.arange(64)[:, None] > np.full(64, 31.5)
    valid = irisjax.polar_unwrap(np.ones((64, 64)), mask=mask)[1]
    assert valid[:, 5:123].all() and not valid[:, 135:250].any()
    assert not irisjax.polar_unwrap(np.ones((64, 64)), np.array([0, 32, 5, 5, 0.0]), np.array([0, 32, 20, 20, 0.0]))[1][
        :, 128
    ].any()


def test_filters_agree_with_scipy():
    image = np.random.default_rng(2).random((40, 50), np.float32)
    np.testing.assert_allclose(
        filters.gaussian_blur(image, 2), ndimage.gaussian_filter(image, 2, mode="mirror", truncate=3), atol=1e-5
    )
    np.testing.assert_array_equal(filters.pixelate(image, 5), np.kron(image[::5, ::5], np.ones((5, 5))))
    assert filters.gaussian_noise(jax.random.key(0), np.full((99, 99), 0.5), 0.1).std() == pytest.approx(0.1, rel=0.05)
    assert filters.ssim(image, image) == pytest.approx(1) and filters.ssim(image, image[::-1]) < 0.2


def test_metrics():
    a, b = np.array([[1, 1, 0]], bool), np.array([[0, 1, 1]], bool)
    assert (metrics.iou(a, b), metrics.iou(a & ~a, b & ~b)) == (pytest.approx(1 / 3), 1)
    assert metrics.angular_error(np.array([0, 0, 2.0]), np.array([0, 1.0, 1])) == pytest.approx(45)
    assert metrics.psnr(np.zeros((2, 2)), np.full((2, 2), 0.1)) == pytest.approx(20)
