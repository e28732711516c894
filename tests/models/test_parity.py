"""Our networks against outputs recorded from PyTorch."""

import os
from functools import partial
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import ndimage

import irisjax
from irisjax.models.fast_vgg import fastest_network
from irisjax.segmentation.networks import adapter_for
from irisjax.transfer.objective import Objective
from irisjax.weights.convert import convert, recognise
from tests.seeded import IMAGE, LOGITS_STRIDE, recorded, recorded_shapes


def relative(found, expected):
    return np.linalg.norm(found - expected) / np.linalg.norm(expected)


def logits(model, images):
    return model(images)[0][:, ::LOGITS_STRIDE, ::LOGITS_STRIDE]


FORWARD = {
    "vgg19": lambda model, images: model(images)["pool5"],
    "resnet50": lambda model, images: model(images),
    "b0": logits,
    "b3": logits,
    "b7": logits,
}


@pytest.mark.parametrize("name", FORWARD)
def test_converted_seeded_weights_give_pytorchs_output(name):
    tensors, expected = recorded(name)
    assert relative(jax.jit(FORWARD[name])(convert(tensors, name), IMAGE), expected) < 1e-4


@pytest.mark.parametrize("variant", [1, 2, 4, 5, 6])
def test_every_efficientnet_is_recognised(variant):
    tensors = {name: np.broadcast_to(0, shape) for name, shape in recorded_shapes(f"b{variant}").items()}
    assert recognise(tensors, "").config == {"variant": variant}


@pytest.mark.parametrize(("dtype", "tolerance"), [("float32", 1e-4), ("bfloat16", 3e-2)])
def test_winograd_equals_plain_convolution_at_an_odd_size(vgg, dtype, tolerance):
    layers = ["relu1_2", "relu2_1"]

    def loss_and_gradient(network):
        def loss(image):
            maps = network(image)
            return sum(maps[layer].var() for layer in layers)

        return jax.jit(jax.value_and_grad(loss))(IMAGE[0, :45, :70])

    fast = loss_and_gradient(jax.jit(lambda vgg: fastest_network(vgg, layers, dtype=dtype))(vgg))
    plain = loss_and_gradient(lambda image: vgg(image, layers))
    assert relative(fast[0], plain[0]) < tolerance and relative(fast[1], plain[1]) < 10 * tolerance


def test_style_features_and_both_modes_of_their_derivative_are_those_of_the_plain_maps(vgg):
    images = IMAGE[:, :20, :27]

    def plain(vgg, images):
        maps = vgg(images, ["relu2_1"])["relu2_1"]
        return jnp.concatenate([maps.mean((1, 2)), maps.std((1, 2))], axis=-1)

    @partial(jax.jit, static_argnums=0)
    def results(features):
        _, forward = jax.jvp(partial(features, vgg), [images], [images])
        of_weights = jax.grad(lambda vgg: features(vgg, images).sum())(vgg)
        return features(vgg, images), forward, of_weights.features["2"].bias[...]

    ours = results(partial(irisjax.style_features, layers=["relu2_1"]))
    for found, expected in zip(ours, results(plain), strict=True):
        assert relative(found, expected) < 1e-3


@pytest.mark.parametrize("features", [irisjax.style_features, irisjax.cnn_features])
def test_no_accelerator_may_round_the_features(vgg, features):
    lines = jax.jit(features).lower(vgg, IMAGE).as_text().splitlines()
    products = [line for line in lines if "stablehlo.convolution" in line or "stablehlo.dot_general" in line]
    assert products and all("HIGHEST" in line for line in products)


@pytest.mark.parametrize("features", [irisjax.style_features, irisjax.cnn_features])
def test_wrong_images_are_refused(vgg, features):
    for wrong in (np.uint8(255 * IMAGE), np.dstack([IMAGE[0]] * 3), IMAGE[:, :7], IMAGE[0, 0]):
        with pytest.raises(irisjax.InputError):
            features(vgg, wrong)
    with pytest.raises(irisjax.InputError, match="must be a VGG"):
        features(IMAGE, vgg)


@pytest.fixture(scope="module")
def reference_folder():
    """Outputs of the style paper's own code. They show real eyes, so they are not in the repository."""
    if "IRISJAX_REFERENCE" not in os.environ:
        pytest.skip("set IRISJAX_REFERENCE to the folder that holds reference/ and ritnet/")
    return Path(os.environ["IRISJAX_REFERENCE"])


@pytest.fixture
def authors(reference_folder, unoptimised_compilation):
    jax.config.update("jax_disable_most_optimizations", False)  # these tests compute much
    arrays = dict(np.load(reference_folder / "reference/expected.npz"))
    return arrays | {name: arrays[name] / np.float32(255) for name in ("content", "style")}


@pytest.fixture(scope="module")
def vgg16(reference_folder):
    return irisjax.load_vgg("vgg16")


def test_the_features_are_the_authors(authors, vgg16):
    for features in (irisjax.style_features, irisjax.cnn_features):
        assert relative(jax.jit(features)(vgg16, authors["content"]), authors[features.__name__]) < 2e-3


def test_the_loss_and_its_gradient_are_the_authors(authors, vgg16):
    objective = Objective()

    @jax.jit
    @jax.value_and_grad
    def loss_and_gradient(image, network, content, style):
        return objective.loss(network(image), objective.targets(network(content), network(style)))

    plain = jax.tree_util.Partial(lambda vgg, image: vgg(image, objective.layers), vgg16)
    for network in (plain, fastest_network(vgg16, objective.layers)):
        loss, gradient = loss_and_gradient(authors["probe"], network, authors["content"][0], authors["style"][0])
        assert relative(loss, authors["probe_loss"]) < 2e-3
        assert relative(gradient, authors["probe_gradient"]) < 2e-3


def test_the_default_transfer_delivers_a_lower_loss_than_the_authors(authors, vgg16):
    result = irisjax.style_transfer(vgg16, authors["content"], authors["style"])
    assert (result.loss < authors["delivered_loss"]).all()
    objective = Objective()
    crops = result.image[0], authors["content"][0], authors["style"][0]
    image, content, style = (vgg16(crop, objective.layers) for crop in crops)
    assert relative(result.loss[0], objective.loss(image, objective.targets(content, style))) < 0.01


def test_the_shipped_style_network_lowers_the_loss(authors, vgg16):
    content, style = authors["content"], authors["style"]
    objective = Objective()

    @jax.jit
    def loss(vgg, *crops):
        image, content, style = (vgg(crop, objective.layers) for crop in crops)
        return objective.loss(image, objective.targets(content, style))

    results = irisjax.fast_style_transfer(irisjax.load_style_network(), content, style)
    after = np.array([loss(vgg16, *crops) for crops in zip(results, content, style, strict=True)])
    assert (after < authors["start_loss"]).all() and after.sum() < 0.8 * authors["start_loss"].sum()


def test_a_deeper_layers_style_has_longer_edges_as_figure_3_says(vgg16):
    iris = irisjax.iris_crop(irisjax.portrait(0), 56)

    def alignment(layer):
        """Return how far the gradients within a few pixels of each other point one way, from 0 to 1."""
        options = {"style_layers": {layer: 1}, "content_layers": {}, "noise_key": jax.random.key(0), "steps": 30}
        down, right = np.gradient(np.asarray(irisjax.style_transfer(vgg16, iris, iris, paper=True, **options).image))
        doubled_angles = (right + 1j * down) ** 2
        return np.abs(ndimage.gaussian_filter(doubled_angles, 3)).sum() / np.abs(doubled_angles).sum()

    assert alignment("relu3_1") > 1.5 * alignment("relu1_1")


@pytest.mark.parametrize("size", ["small", "large"])
def test_ritnets_labels_are_the_authors(reference_folder, authors, size):
    ritnet = irisjax.load_segmenter(reference_folder / "ritnet/ritnet.safetensors")
    labels = adapter_for(ritnet.model).predict([authors[f"frame_{size}"]])[0].labels
    assert np.mean(labels == authors[f"labels_{size}"]) >= 0.999


def test_a_pictures_features_are_the_same_alone_in_a_batch_and_under_vmap_beside_a_damaged_one(vgg):
    images = np.concatenate([np.full_like(IMAGE, np.nan), IMAGE])
    alone = irisjax.style_features(vgg, images[1])
    for describe in (irisjax.style_features, jax.vmap(irisjax.style_features, (None, 0))):
        assert relative(describe(vgg, images)[1], alone) < 1e-5
