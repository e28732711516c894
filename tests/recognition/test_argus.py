from dataclasses import replace

import jax
import numpy as np
import pytest
from flax import nnx

import irisjax
from irisjax.recognition.argus_training import fit_argus
from irisjax.recognition.matchers import strips_of
from irisjax.synth.pose import Pose
from irisjax.synth.render import CAMERAS, render
from irisjax.workflows.train_argus import ArgusTraining, train_argus
from tests.conftest import person
from tests.two_eyes import write_users_with_two_eyes

encode = jax.jit(lambda model, strips, valid: model.encode_polar(strips, valid))


def test_the_published_argus_has_its_size_and_trains_every_layer():
    model = irisjax.Argus("published", rngs=nnx.Rngs(0))
    assert sum(leaf.size for leaf in jax.tree.leaves(model)) == 62_089
    images = np.stack([person(0).image / np.float32(255), np.zeros((240, 320), np.float32)])
    gradient = jax.jit(jax.grad(lambda m: m.extract_identity(images)[..., 0].sum()))(model)
    assert all(np.isfinite(leaf).all() for leaf in jax.tree.leaves(gradient))
    assert np.abs(gradient.radial[0].kernel[...]).max() > 0


def test_a_shift_of_the_code_is_a_rotation_whatever_the_batch():
    model, (strips, valid) = irisjax.load_argus(), strips_of([person(0), person(1)])
    codes, rolled = (encode(model, np.roll(strips, n, -1), np.roll(valid, n, -1))[0] for n in (0, 32))
    np.testing.assert_allclose(np.roll(codes, 16, -2), rolled, atol=1e-4)
    np.testing.assert_allclose(encode(model, strips[[1, 1]], valid[[1, 1]])[0][0], codes[1], atol=1e-5)
    score, turn = irisjax.match_iris(codes, rolled, degrees=180)
    assert (score[0, 0], turn[0, 0]) == pytest.approx((1, 45), abs=1e-3) and score[0, 1] < 0.3
    assert irisjax.match_hamming(codes[0], -codes[0], irisjax.fragile_bits(codes[0], 0.01)) == 1
    assert irisjax.match_hamming(codes[0], codes[1]) == pytest.approx(0.5, abs=0.15)


def test_quality_falls_and_uncertainty_rises_on_poor_images():
    model, rng = irisjax.load_argus(), np.random.default_rng(0)
    cases = (CAMERAS["scanner"], Pose()), (CAMERAS["scanner"]._replace(blur=5, noise=0.03), Pose(openness=0.7))
    good, poor = (encode(model, *strips_of([render(1_000_000 + n, *case, rng) for n in range(2)]))[1] for case in cases)
    assert (poor > good).all()
    eye = person(0)
    image, ellipses = eye.image / np.float32(255), (eye.outline.pupil, eye.outline.limbus)
    flat, sharp = jax.jit(irisjax.Argus.assess_quality)(model, np.stack([0 * image + 0.5, image]), *ellipses)
    assert flat < 0.01 and sharp > 0.5
    coarse, medium, fine = jax.jit(irisjax.Argus.encode_multi_resolution)(model, image, *ellipses)
    assert 0 < (coarse * fine).sum() < (medium * fine).sum() < 1


@pytest.mark.parametrize("shape", [(128, 3), (1, 128)])
def test_the_descriptions_shifts_are_evenly_spaced_round_the_circle(shape):
    a, b = np.random.default_rng(0).normal(size=(2, *shape)).astype(np.float32)
    rolls = [np.roll(a.ravel(), number * a.size // 16) for number in range(16)]
    assert irisjax.match_iris(a, b, 16)[0] == pytest.approx(max(rolled @ b.ravel() for rolled in rolls), abs=1e-4)
    assert irisjax.match_iris(a, rolls[4].reshape(shape), 16)[1] == 90
    with pytest.raises(irisjax.InputError, match="degrees="):
        irisjax.match_iris(a, b, 25)


def test_a_users_two_eyes_never_make_a_pair_for_the_descriptions_recipe(tmp_path, monkeypatch):
    lessons = []

    def learn_one_step(model, strips, irises, recipe, *options, **trainer):
        lessons.append((irises, recipe))
        return fit_argus(model, strips, irises, replace(recipe, steps=1, batch=2), *options, **trainer)

    monkeypatch.setattr("irisjax.workflows.train_argus.fit_argus", learn_one_step)
    monkeypatch.setattr("irisjax.runs.training._plot_metrics", lambda *_: None)
    data = write_users_with_two_eyes(tmp_path / "data", users=3, pictures=4)
    model = train_argus(tmp_path / "run", ArgusTraining(str(data), paper=True, embed_dim=64, polar="low_res"))
    ((irises, recipe),) = lessons
    assert irises[0:2] + irises[4:6] == irises[2:4] + irises[6:8] and len(set(irises)) == 4
    assert (recipe.steps, recipe.batch, recipe.rate, recipe.margin) == (50 * 100, 32, 1e-3, 0.3)
    matcher = irisjax.load_matcher(model)
    assert matcher.codes([person(0)]).shape == (1, 1, 64) and matcher.model.size == (16, 128)
