import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import irisjax
from irisjax.ops.losses import triplet_loss

MAPS = np.ones((5, 6, 4), np.float32)


@given(st.integers(0, 2**32 - 1))
def test_losses_are_the_papers_equations(seed):
    a, b = np.random.default_rng(seed).normal(3, 2, (2, 5, 6, 4)).astype(np.float32)
    style = 0
    for channel in range(4):
        style += (a[..., channel].mean() - b[..., channel].mean()) ** 2 / 4
        style += (a[..., channel].std() - b[..., channel].std()) ** 2 / 4
    gram_a, gram_b = (x.reshape(30, 4).T @ x.reshape(30, 4) for x in (a, b))
    np.testing.assert_allclose(irisjax.style_loss(a, b), style, rtol=1e-3)
    np.testing.assert_allclose(irisjax.content_loss(a, b), ((a - b) ** 2).sum() / 120, rtol=1e-5)
    np.testing.assert_allclose(irisjax.gram_loss(a, b), ((gram_a - gram_b) ** 2).sum() / (4 * 4**2 * 30**2), rtol=1e-3)
    np.testing.assert_allclose(irisjax.style_loss(np.stack([b, a]), b), [0, style], rtol=1e-3, atol=1e-9)


def test_a_small_deviation_beside_a_large_mean_is_exact_and_statistics_may_stand_for_the_style():
    maps = np.random.default_rng(0).normal(1000, 0.01, (40, 40, 3)).astype(np.float32)
    stats = irisjax.channel_stats(maps)
    np.testing.assert_allclose(stats.deviation, np.float64(maps).std((0, 1)), rtol=1e-3)
    assert irisjax.style_loss(maps / 2, stats) == irisjax.style_loss(maps / 2, maps)


def test_a_flat_map_has_finite_first_and_second_derivatives():
    gradient = jax.grad(lambda x: irisjax.style_loss(x, jnp.arange(18.0).reshape(3, 3, 2)))
    flat = np.ones((3, 3, 2), np.float32)
    first, second = jax.jit(lambda x: (gradient(x), jax.jacfwd(gradient)(x)))(flat)
    assert np.isfinite(first).all() and np.isfinite(second).all()


@pytest.mark.parametrize("loss", [irisjax.content_loss, irisjax.style_loss, irisjax.gram_loss])
@pytest.mark.parametrize(
    "wrong",
    [MAPS.astype(np.uint8), MAPS > 0, MAPS[0], MAPS[..., :1], MAPS[:0], np.stack([MAPS] * 3), None, "maps"],
    ids=["8-bit", "boolean", "no channels", "other channels", "empty", "other batch", "none", "text"],
)
def test_wrong_maps_are_refused(loss, wrong):
    with pytest.raises(irisjax.InputError):
        loss(np.stack([MAPS, MAPS]), wrong)


def test_content_maps_must_have_one_size_and_half_precision_does_not_overflow():
    with pytest.raises(irisjax.InputError, match=r"features \[5, 6, 4\] and content \[1, 6, 4\]"):
        irisjax.content_loss(MAPS, MAPS[:1])
    assert irisjax.content_loss(np.float16(300 * MAPS), np.float16(0 * MAPS)) == pytest.approx(90_000)


def test_the_triplet_hinge_is_on_cosine_distances():
    hinges = triplet_loss(np.array([0.9, 0.6]), np.array([0.2, 0.5]), margin=0.3)
    np.testing.assert_allclose(hinges, [0, (1 - 0.6) - (1 - 0.5) + 0.3], atol=1e-6)
