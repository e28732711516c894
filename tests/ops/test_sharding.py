"""The pure functions on a batch that lies on four devices. The test runs this file in a process that has them."""

import re
import sys

import jax
import numpy as np
import pytest
from flax import nnx
from jax.sharding import AxisType, NamedSharding, PartitionSpec

import irisjax
from irisjax.models.style_network import StyleNetwork
from irisjax.ops import filters, metrics, quality
from tests.conftest import finished, spawn

RNG = np.random.default_rng(0)
IMAGES = RNG.uniform(0.1, 0.8, (8, 32, 32)).astype(np.float32)
PUPILS = np.float32(RNG.normal([16, 16, 4, 4, 0], 0.3, (8, 5)))
LIMBUS = np.float32([16, 16, 14, 14, 0])
SHALLOW = {"style_layers": {"relu1_2": 1}, "content_layers": {}}


def of_ops(weights, images, pupils):
    masks = images > 0.2
    others = images**2
    maps, other_maps = images[..., None] * np.arange(4), others[..., None] * np.arange(4)
    crops = irisjax.masked_crop(images, masks, 16)
    strips, valid = irisjax.polar_unwrap(images, pupils, LIMBUS, mask=masks, size=(8, 32))
    return [
        [irisjax.channel_stats(maps), irisjax.gram_matrix(maps), irisjax.style_loss(maps, np.ones((2, 2, 4)))],
        [loss(maps, other_maps) for loss in (irisjax.content_loss, irisjax.style_loss, irisjax.gram_loss)],
        [crops, irisjax.masked_paste(images, masks, crops / 2), irisjax.masked_crop(images, IMAGES[0] > 0.3, 8)],
        [strips, irisjax.polar_unwrap(images, size=(8, 32))[0], irisjax.polar_wrap(strips, pupils, LIMBUS, (9, 9))[0]],
        [filters.gaussian_blur(images, 2), filters.ssim(images, others), filters.ssim(images, IMAGES[0])],
        [metrics.psnr(images, others), metrics.iou(masks, others > 0.2), metrics.angular_error(*2 * [pupils[:, :3]])],
        [quality.strip_quality(strips, valid), quality.strip_sharpness(strips, valid)],
    ]


def of_gradients(weights, images, pupils):
    def total(images):
        masks = images > 0.2
        pasted = irisjax.masked_paste(images, masks, irisjax.masked_crop(images, masks, 16) ** 2)
        strips, _ = irisjax.polar_unwrap(pasted, pupils, LIMBUS, size=(8, 32))
        return irisjax.style_loss(strips[..., None], np.ones((2, 2, 1))).sum()

    return jax.grad(total)(images)


def of_networks(weights, images, pupils):
    vgg, network = weights
    return [
        irisjax.style_features(vgg, images, layers=["relu2_1"]),
        vgg(images, ["relu2_1"]),
        irisjax.fast_style_transfer(network, images, IMAGES[0] / 2),
    ]


def of_transfer(weights, images, pupils):
    result = irisjax.style_transfer(weights[0], images, IMAGES[0] / 2, steps=2, **SHALLOW)
    return result.image, result.loss


def compare(function, weights):
    """Return the ways of sharding in which the function moves data, after checking its results in each."""
    expected = jax.jit(function)(weights, IMAGES, PUPILS)
    everywhere, by_item = PartitionSpec(), PartitionSpec("items")
    explicit = jax.make_mesh((4,), ("items",))
    automatic = jax.make_mesh((4,), ("items",), axis_types=(AxisType.Auto,))
    mapped = jax.shard_map(function, mesh=automatic, in_specs=(everywhere, by_item, by_item), out_specs=by_item)
    ways = {"explicit": (explicit, function), "automatic": (automatic, function), "shard_map": (automatic, mapped)}
    moving = []
    for way, (mesh, sharded) in ways.items():
        arguments = (
            jax.device_put(weights, NamedSharding(mesh, everywhere)),
            *jax.device_put((IMAGES, PUPILS), NamedSharding(mesh, by_item)),
        )
        with jax.set_mesh(mesh):
            compiled = jax.jit(sharded).lower(*arguments).compile()
        for found, wanted in zip(jax.tree.leaves(compiled(*arguments)), jax.tree.leaves(expected), strict=True):
            np.testing.assert_allclose(found, wanted, rtol=1e-3, atol=1e-4, err_msg=f"{function.__name__}, {way}")
        if re.search("all-gather|all-to-all|collective-permute", compiled.as_text()):
            moving.append(way)
    return moving


@pytest.mark.processes
def test_on_four_devices_the_results_are_those_on_one_and_nothing_is_gathered(backbone):
    finished(
        spawn(backbone, module="tests.ops.test_sharding", JAX_NUM_CPU_DEVICES="4", JAX_DISABLE_MOST_OPTIMIZATIONS="1")
    )


if __name__ == "__main__":
    weights = irisjax.load_vgg(sys.argv[1]), StyleNetwork((4, 4), reads_mask=True, rngs=nnx.Rngs(0))
    for function in of_ops, of_gradients, of_networks, of_transfer:
        assert compare(function, weights) == [], function.__name__
