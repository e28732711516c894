import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy.optimize import rosen

import irisjax
from irisjax import Status
from irisjax.models.vgg import STYLE_LAYERS
from irisjax.synth.pose import Pose
from irisjax.synth.render import CAMERAS, render
from irisjax.transfer.lbfgs import minimise
from tests.conftest import person, save, table

CROPS = np.stack([irisjax.iris_crop(person(number), 48) for number in range(4)])


def public_loss(vgg, image, content, style):
    x, c, s = (vgg(picture, [*STYLE_LAYERS, "relu4_2"]) for picture in (image, content, style))
    return irisjax.content_loss(x["relu4_2"], c["relu4_2"]) + 128 * sum(
        irisjax.style_loss(x[k], s[k]) for k in STYLE_LAYERS
    )


def solve(function, guess, **options):
    return minimise(jax.value_and_grad(function), guess, function(0 * guess), **options)


def test_the_solver_finds_rosenbrocks_minimum():
    search = solve(lambda x: (100 * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2).sum(), jnp.zeros(4), steps=200)
    assert rosen(np.asarray(search.best)) < 1e-6


def test_the_solver_survives_nan_and_negative_curvature_and_reports_a_stall():
    walled = solve(lambda x: jnp.where(x[0] > 1.5, jnp.nan, (x[0] - 1) ** 2 + 20), jnp.zeros(1), steps=30)
    hilly = solve(lambda x: 2 + jnp.cos(x[0] + 0.1), jnp.zeros(1), steps=40)
    assert walled.best[0] == pytest.approx(1, abs=0.01) and hilly.losses[-1] == pytest.approx(1, abs=1e-3)
    misled = minimise(lambda x: (1 + x @ x, x + 1), jnp.zeros(2), jnp.float32(1), steps=50, tolerance=0.2)
    assert misled.status == Status.STALLED and misled.steps < 50


def test_the_result_has_the_loss_that_it_reports_and_ignores_its_batch(vgg):
    styles = CROPS[[1, 1, 3]]
    batch, alone = irisjax.style_transfer(vgg, CROPS[:3], styles), irisjax.style_transfer(vgg, CROPS[2], CROPS[3])
    np.testing.assert_allclose(batch.loss, public_loss(vgg, batch.image, CROPS[:3], styles), rtol=2e-3, atol=1e-6)
    assert (batch.loss[::2] < 0.5 * public_loss(vgg, CROPS[:3], CROPS[:3], styles)[::2]).all()
    assert (batch.status == Status.CONVERGED).all()
    np.testing.assert_array_equal(batch.image[1], CROPS[1])  # its style is itself
    np.testing.assert_allclose(batch.image[2], alone.image, atol=1e-5)


def test_flat_saturated_and_broken_inputs(vgg):
    content = np.stack([np.ones((48, 48)), np.zeros((48, 48)), np.full((48, 48), np.nan)])
    result = irisjax.style_transfer(vgg, content, CROPS[:3], beta=1e4)
    assert (
        (result.image[:2] >= 0).all()
        and (result.image[:2] <= 1).all()
        and (result.loss[:2] < result.losses[:2, 0]).all()
    )
    assert result.status[2] == Status.NOT_FINITE


def test_layers_gram_noise_and_kept_steps(vgg):
    options = {
        "style_layers": {"relu2_1": 2.0},
        "content_layers": {},
        "style_loss": "gram",
        "noise_key": jax.random.key(0),
    }
    result = irisjax.style_transfer(vgg, CROPS[0], CROPS[1], beta=1, steps=12, keep=(3, 12), **options)
    for image, loss in zip(result.kept, result.losses[np.array([3, 12])], strict=True):
        np.testing.assert_allclose(
            loss, 2 * irisjax.gram_loss(*(vgg(x, ["relu2_1"])["relu2_1"] for x in (image, CROPS[1]))), rtol=2e-3
        )
    assert (result.status, result.steps) == (Status.STEP_LIMIT, 12) and result.loss < result.losses[3]
    with pytest.raises(irisjax.InputError, match="no layer relu9"):
        irisjax.style_transfer(vgg, CROPS[0], CROPS[1], style_layers={"relu9": 1})


def test_style_transfer_differentiates_under_jit_and_vmap(vgg):
    def brightness(gain):
        options = {"style_layers": {"relu1_1": 1}, "content_layers": {"relu1_1": 1}}
        result = irisjax.style_transfer(vgg, CROPS[0], CROPS[1] * gain, steps=3, keep=(1,), **options)
        both = jnp.array([result.kept[0].mean(), result.image.mean()])
        return both, both

    slopes, values = map(
        np.array, jax.jit(jax.vmap(jax.jacrev(brightness, has_aux=True)))(jnp.array([1.19, 1.2, 1.21]))
    )
    assert slopes[1, 0] == pytest.approx((values[2, 0] - values[0, 0]) / 0.02, rel=0.02)
    # Later steps follow ReLU's gradient, whose jumps a finite difference counts and a derivative does not.
    assert 0 < slopes[1, 1] < 1 and slopes[1, 1] != slopes[1, 0]


def test_stylize_changes_the_iris_alone_and_carries_on_past_bad_files(cli, backbone, tmp_path):
    eye, images, masks = person(0), tmp_path / "images", tmp_path / "masks"
    shut = render(1, CAMERAS["scanner"], Pose(openness=0), np.random.default_rng(0))
    for name, image, mask in (
        ("a/good", eye.image, eye.labels),
        ("shut", shut.image, shut.labels),
        ("small", eye.image, eye.labels[:99]),
    ):
        save(images / f"{name}.png", image), save(masks / f"{name}.png", mask)
    (images / "broken.png").write_text("not a picture")
    style = save(tmp_path / "style.png", np.random.default_rng(0).integers(0, 256, (50, 70), np.uint8))
    result = cli(
        "stylize",
        images,
        "-o",
        tmp_path / "out",
        "--masks",
        masks,
        "--backbone",
        backbone,
        "--style",
        style,
        "--steps",
        3,
    )
    assert result.code == 1 and len(result.err.splitlines()) == 3
    assert all(text in result.err for text in ("broken.png: not an image", "shut.png: the eye is closed", "320x99"))
    changed = irisjax.read_image(tmp_path / "out/a/good.png") != eye.image
    assert not changed[~eye.iris].any() and changed[eye.iris].mean() > 0.8
    assert [row["file"] for row in table(tmp_path / "out/results.csv")] == ["a/good.png"]


def test_stylize_without_input_draws_a_sheet(cli, backbone, tmp_path):
    assert cli("stylize", "-o", tmp_path, "--backbone", backbone, "--steps", 3).code == 0
    assert irisjax.read_image(tmp_path / "sheet.png").std() > 30
