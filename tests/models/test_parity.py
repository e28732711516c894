"""Our networks against outputs recorded from PyTorch."""

import os
from pathlib import Path

import jax
import numpy as np
import pytest

import irisjax
from irisjax.models.vgg import STYLE_LAYERS
from irisjax.models.winograd import fastest_network
from irisjax.transfer.optimise import Recipe
from irisjax.weights.convert import convert, recognise
from tests.seeded import IMAGE, recorded

FORWARD = {
    "vgg19": lambda model, x: model(x)["pool5"],
    "resnet50": lambda model, x: model(x),
    **{f"b{variant}": lambda model, x: model(x)[0][:, ::5, ::5] for variant in (0, 3, 7)},
}


def relative(found, expected):
    return np.linalg.norm(found - expected) / np.linalg.norm(expected)


@pytest.mark.parametrize("name", FORWARD)
def test_converted_seeded_weights_give_pytorchs_output(name):
    tensors, expected = recorded(name)
    assert relative(jax.jit(FORWARD[name])(convert(tensors, name), IMAGE), expected) < 1e-4


@pytest.mark.parametrize("variant", [1, 2, 4, 5, 6])
def test_every_efficientnet_is_recognised(variant):
    assert recognise(recorded(f"b{variant}")[0], "").config == {"variant": variant}


def test_winograd_equals_plain_convolution_at_an_odd_size(vgg):
    image, layers = IMAGE[0, :45, :70], [*STYLE_LAYERS, "relu4_2"]
    fast, plain = (
        jax.jit(jax.value_and_grad(lambda x, f=network: sum(f(x)[layer].var() for layer in layers)))(image)
        for network in (fastest_network(vgg, layers), lambda x: vgg(x, layers))
    )
    assert relative(fast[0], plain[0]) < 1e-4 and relative(fast[1], plain[1]) < 1e-3


@pytest.fixture(scope="module")
def reference():
    """Outputs of the style paper's own code. They show real eyes, so they are not in the repository."""
    if not (folder := os.environ.get("IRISJAX_REFERENCE")):
        pytest.skip("set IRISJAX_REFERENCE to the folder that holds reference/ and ritnet/")
    return Path(folder), np.load(Path(folder, "reference/expected.npz"))


def test_features_loss_and_gradient_are_the_authors(reference):
    expected, vgg, recipe = reference[1], irisjax.load_vgg("vgg16"), Recipe()
    content, style = (expected[name] / np.float32(255) for name in ("content", "style"))
    assert relative(jax.jit(irisjax.style_features)(vgg, content), expected["style_features"]) < 2e-3
    assert relative(jax.jit(irisjax.cnn_features)(vgg, content), expected["cnn_features"]) < 2e-3
    for network in (lambda x: vgg(x, recipe.layers), fastest_network(vgg, recipe.layers)):
        aims = network(content[0]), recipe.style_of(network(style[0]))
        loss, gradient = jax.value_and_grad(lambda x, f=network, a=aims: recipe.loss(f(x), *a, 1, 128))(
            expected["probe"]
        )
        assert relative(loss, expected["probe_loss"]) < 2e-3 and relative(gradient, expected["probe_gradient"]) < 2e-3


def test_the_default_transfer_delivers_a_lower_loss_than_the_authors(reference):
    content, style = (reference[1][name] / np.float32(255) for name in ("content", "style"))
    assert (
        irisjax.style_transfer(irisjax.load_vgg("vgg16"), content, style).loss < reference[1]["delivered_loss"]
    ).all()


@pytest.mark.parametrize("size", ["small", "large"])
def test_ritnets_labels_are_the_authors(reference, size):
    folder, expected = reference
    ritnet = irisjax.load_segmenter(folder / "ritnet/ritnet.safetensors")
    assert np.mean(ritnet.predict([expected[f"frame_{size}"]])[0][0] == expected[f"labels_{size}"]) >= 0.999
