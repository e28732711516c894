"""The style network: its pure function, and what the shipped one has learnt."""

import jax
import numpy as np
import pytest
from flax import nnx

import irisjax
from irisjax.models.style_network import StyleNetwork
from irisjax.transfer.learning import untaught
from irisjax.transfer.start import matched
from irisjax.weights import store
from tests.conftest import person

CROPS = np.stack([irisjax.iris_crop(person(number))[90:135, :51] for number in range(3)])


@pytest.fixture(scope="module")
def network():
    return StyleNetwork(widths=(8, 8), passes=2, reads_mask=True, rngs=nnx.Rngs(0))


def test_an_image_in_its_own_style_stays_and_black_stays_black(network):
    same, other, _ = np.array(irisjax.fast_style_transfer(network, CROPS[0], CROPS))
    np.testing.assert_allclose(same, CROPS[0], atol=1e-5)
    assert np.abs(other - matched(CROPS[0], CROPS[1])).max() > 1e-3
    assert (CROPS[0] == 0).any() and (other[CROPS[0] == 0] == 0).all()


def test_it_ignores_its_batch_and_has_a_true_derivative(network):
    def brightness(gain):
        return irisjax.fast_style_transfer(network, CROPS[:2], gain * CROPS[2, :30]).mean((1, 2))

    alone = irisjax.fast_style_transfer(network, CROPS[1], CROPS[2, :30]).mean()
    values, slopes = jax.vmap(lambda gain: jax.jvp(brightness, [gain], [1.0]))(np.float32([0.99, 1, 1.01]))
    assert values[1, 1] == pytest.approx(float(alone), rel=1e-5)
    np.testing.assert_allclose(slopes[1], (values[2] - values[0]) / 0.02, rtol=0.02)


def test_a_network_of_release_0_3_0_loads_and_can_be_trained_further(tmp_path):
    """That release stored only the widths, and these layers."""
    shapes = {"encode.0.kernel": (36, 8), "encode.0.bias": (8,), "decode.0.kernel": (8, 36)}
    shapes |= {"summarise.kernel": (16, 96), "steer.0.kernel": (96, 24)}
    arrays = {name: np.random.default_rng(0).random(shape, np.float32) for name, shape in shapes.items()}
    store.save_arrays(tmp_path / "old", arrays, {"kind": "StyleNetwork", "config": {"widths": [8]}, "notes": {}})
    old = irisjax.load_style_network(tmp_path / "old")
    assert old.passes == 1 and store.model_digest(old) == store.digest(arrays)
    further = store.arrays_of(untaught(0, old))
    assert not further.pop("rim.0.kernel").any() and store.digest(further) == store.digest(arrays)


def test_wrong_arguments_are_refused(network, vgg):
    with pytest.raises(irisjax.InputError, match="load_style_network"):
        irisjax.fast_style_transfer(vgg, CROPS[0], CROPS[1])
    with pytest.raises(irisjax.InputError, match="divide 8-bit"):
        irisjax.fast_style_transfer(network, np.uint8(255 * CROPS[0]), CROPS[1])
    with pytest.raises(irisjax.InputError, match="broadcast"):
        irisjax.fast_style_transfer(network, CROPS[:2], CROPS)


def test_the_shipped_network_gives_neither_the_donors_iris_nor_a_change_outside_the_iris():
    eye, donor = person(0), person(1)
    dark = donor.with_image(donor.image // 2)
    [image] = irisjax.FastStylizer(irisjax.load_style_network())([eye], [dark])
    np.testing.assert_array_equal(image[~eye.iris], eye.image[~eye.iris])
    assert image[eye.iris].mean() == pytest.approx(dark.image[donor.iris].mean(), rel=0.15)
    matcher = irisjax.load_matcher("iriscode")
    [[to_own, to_donor]], _ = matcher.compare(matcher.encode([eye.with_image(image)]), matcher.encode([eye, donor]))
    assert to_own > matcher.threshold > to_donor
