"""Each set of options costs seconds to compile, so most tests use only VGG's first layers."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from flax import nnx

import irisjax
from irisjax.models.vgg import STYLE_LAYERS
from irisjax.ops.statistics import ChannelStats
from irisjax.parallel import devices
from irisjax.transfer.start import balanced_weights
from irisjax.transfer.stopping import Status
from tests.conftest import person

CROPS = np.stack([irisjax.iris_crop(person(number), 32) for number in range(4)])
SHALLOW = {"style_layers": {"relu1_1": 1}, "content_layers": {"relu1_1": 1}}


@jax.jit
def papers_loss(vgg, image, content, style):
    maps = vgg(jnp.stack([image, content, style]), [*STYLE_LAYERS, "relu4_2"])
    style_losses = [irisjax.style_loss(maps[layer][0], maps[layer][2]) for layer in STYLE_LAYERS]
    return irisjax.content_loss(maps["relu4_2"][0], maps["relu4_2"][1]) + 128 * sum(style_losses)


def test_the_result_has_the_loss_that_it_reports_and_ignores_its_batch(vgg):
    contents, styles = CROPS[:3], CROPS[[1, 1, 3]]
    result = jax.device_get(irisjax.style_transfer(vgg, contents, styles))
    true_loss = papers_loss(vgg, result.image, contents, styles)
    np.testing.assert_allclose(result.loss, true_loss, rtol=0.05, atol=1e-6)  # bfloat16, with few channels and pixels
    assert (result.loss <= 0.5 * papers_loss(vgg, contents, contents, styles) + 1e-6).all()
    assert result.status.tolist() == [Status.GOOD_ENOUGH, Status.CONVERGED, Status.GOOD_ENOUGH]
    np.testing.assert_array_equal(result.image[1], CROPS[1])  # its style is itself
    among_others = irisjax.style_transfer(vgg, CROPS[[2, 3, 1]], CROPS[3])
    np.testing.assert_allclose(among_others.image[0], result.image[2], atol=1e-5)


def test_with_steps_the_reported_loss_is_exact(vgg):
    result = irisjax.style_transfer(vgg, CROPS[0], CROPS[1], steps=12)
    assert result.loss == pytest.approx(float(papers_loss(vgg, result.image, CROPS[0], CROPS[1])), rel=2e-3)


def test_the_public_functions_do_the_work(vgg, monkeypatch):
    def without_deviations(features):
        return ChannelStats(features.mean((-3, -2)), jnp.zeros(features.shape[-1]))

    monkeypatch.setattr("irisjax.ops.losses.channel_stats", without_deviations)
    monkeypatch.setattr("irisjax.transfer.objective.channel_stats", without_deviations)
    monkeypatch.setattr("irisjax.transfer.objective.content_loss", lambda features, content: 7)
    content, style = CROPS[:2, :9]  # a size that no other test compiles
    result = irisjax.style_transfer(vgg, content, style, steps=1, beta=1, **SHALLOW)
    means = vgg(CROPS[:2, :9], ["relu1_1"])["relu1_1"].mean((1, 2))
    assert result.losses[0] == pytest.approx(7 + np.square(means[0] - means[1]).mean(), rel=1e-5)


def test_balanced_weights_favour_small_losses_and_keep_the_sum():
    losses = np.float32([0, 1, 10, 100])
    weights = balanced_weights(losses)
    assert weights[0] == weights[1] > weights[2] > 1 > weights[3]
    assert weights @ losses == pytest.approx(losses.sum())


def test_flat_saturated_and_broken_inputs(vgg):
    contents = np.stack([np.full((32, 32), value) for value in (1, 0, np.nan)])
    result = jax.device_get(irisjax.style_transfer(vgg, contents, CROPS[:3], beta=1e4))
    assert result.image[:2].min() >= 0 and result.image[:2].max() <= 1
    assert (result.loss[:2] < result.losses[:2, 0]).all()
    assert result.status[2] == Status.NOT_FINITE


def test_layers_gram_noise_and_kept_steps_on_an_accelerator_with_64_bits(vgg, monkeypatch):
    monkeypatch.setattr(devices, "on_cpu", lambda: False)  # so plain convolutions, and all images in step
    options = {"style_layers": {"relu1_2": 2.0}, "content_layers": {}, "style_loss": "gram", "beta": 1}
    with jax.enable_x64():
        result = irisjax.style_transfer(
            vgg, CROPS[0], np.float64(CROPS[1:3]), steps=12, keep=(3, 12), noise_key=jax.random.key(0), **options
        )
    result = jax.device_get(result)

    @jax.jit
    def gram_loss(images):
        return 2 * irisjax.gram_loss(*(vgg(x, ["relu1_2"])["relu1_2"] for x in (images, CROPS[1:3])))

    np.testing.assert_allclose(gram_loss(np.stack(result.kept)), result.losses[:, [3, 12]].T, rtol=2e-3)
    assert (result.status == Status.STEP_LIMIT).all() and (result.steps == 12).all()
    assert (result.loss < result.losses[:, 3]).all()
    assert abs(np.corrcoef(result.image[0].ravel(), CROPS[0].ravel())[0, 1]) < 0.3


def test_an_accelerator_convolves_in_bfloat16_by_default_and_reports_nearly_the_true_loss(vgg, monkeypatch):
    monkeypatch.setattr(devices, "on_cpu", lambda: False)
    transfer = jax.jit(partial(irisjax.style_transfer, style_layers={"relu2_1": 1}, content_layers={}))
    lowered = transfer.lower(vgg, CROPS[0], CROPS[1])
    convolutions = [line for line in lowered.as_text().splitlines() if "stablehlo.convolution" in line]
    assert convolutions and not any("f32>" in line for line in convolutions)
    result = lowered.compile()(vgg, CROPS[0], CROPS[1])
    maps = vgg(jnp.stack([result.image, CROPS[1]]), ["relu2_1"])["relu2_1"]
    assert result.loss == pytest.approx(128 * float(irisjax.style_loss(*maps)), abs=float(result.losses[0]) / 200)
    assert result.loss < result.losses[0] / 4


def test_an_extra_loss_may_be_negative_and_is_compiled_once(vgg, caplog):
    goal = CROPS[2] / 2 + 0.2

    def extra_loss(image):
        return jnp.square(image - goal).sum() - 5

    def transfer():
        return irisjax.style_transfer(
            vgg, CROPS[0], CROPS[1], alpha=0, beta=0, steps=40, extra_loss=extra_loss, **SHALLOW
        )

    with jax.enable_x64():
        result = transfer()
        with jax.log_compiles():
            transfer()
    assert "Compiling" not in caplog.text
    assert result.losses[0] == pytest.approx(((CROPS[0] - goal) ** 2).sum() - 5, rel=1e-4)
    assert result.loss == pytest.approx(float(extra_loss(result.image)), rel=1e-4) and result.loss < -4.5


def test_derivatives_are_those_of_the_unrolled_optimiser_under_jit_and_vmap(vgg):
    # A finite difference counts the jumps of ReLU's gradient and a derivative does not, so no ReLU here may switch.
    linear = nnx.clone(vgg)
    linear.features["0"].bias[...] += 10
    content, style = CROPS[:2, 8:24, 8:24] / 2 + 0.25

    def brightness(gain):
        def extra_loss(image):
            return 200 * (image.mean() - gain**2 / 2) ** 2

        result = irisjax.style_transfer(
            linear, content, style * gain, steps=3, keep=(1,), extra_loss=extra_loss, **SHALLOW
        )
        both = jnp.array([result.kept[0].mean(), result.image.mean()])
        return both, both

    slopes, values = jax.device_get(
        jax.jit(jax.vmap(jax.jacrev(brightness, has_aux=True)))(np.array([1.19, 1.2, 1.21]))
    )
    np.testing.assert_allclose(slopes[1], (values[2] - values[0]) / 0.02, rtol=0.02)
    assert abs(slopes[1, 1] / slopes[1, 0] - 1) > 0.04


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"content": np.uint8(255 * CROPS[0])}, "divide 8-bit"),
        ({"content": 255 * CROPS[0]}, "must lie in"),
        ({"style": np.dstack([CROPS[0]] * 3)}, "no axis for colour"),
        ({"content": CROPS[0, :6, :6]}, "8 pixels a side"),
        ({"content": CROPS[:2], "style": CROPS[:3]}, "broadcast"),
        ({"content": CROPS[:0]}, "no images"),
        ({"style_layers": {"relu9": 1}}, "no layer relu9"),
        ({"style_layers": ["relu1_1"]}, "each layer's weight"),
        ({"style_layers": {}, "content_layers": {}}, "one or more names"),
        ({"style_loss": "other"}, "'stats' or 'gram'"),
        ({"steps": 0}, "steps.? must be"),
        ({"beta": -1}, "beta.? must be"),
        ({"beta": float("nan")}, "beta.? must be"),
        ({"extra_loss": lambda image: image, **SHALLOW}, "one number"),
    ],
)
def test_wrong_arguments_are_refused(vgg, arguments, cause):
    with pytest.raises(irisjax.InputError, match=cause):
        irisjax.style_transfer(vgg, **{"content": CROPS[0], "style": CROPS[1]} | arguments)
