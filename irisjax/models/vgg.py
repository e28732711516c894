"""The convolutions of VGG16 and VGG19, with torchvision's layout."""

from collections.abc import Iterator, Sequence

import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, Float

from irisjax.errors import InputError
from irisjax.models.layers import Model, adaptive_average, conv, imagenet_input, patches
from irisjax.ops.statistics import channel_stats

DEPTHS = {"vgg16": (2, 2, 3, 3, 3), "vgg19": (2, 2, 4, 4, 4)}
WIDTHS = (64, 128, 256, 512, 512)
STYLE_LAYERS = ("relu1_1", "relu2_1", "relu3_1", "relu4_1")
CONTENT_LAYER = "relu4_2"


def layout(name: str) -> Iterator[tuple[str, str | None, int]]:
    """Each layer's name, its index among torchvision's `features` unless it pools, and its width."""
    index = 0
    for block, (depth, width) in enumerate(zip(DEPTHS[name], WIDTHS, strict=True), 1):
        for number in range(1, depth + 1):
            yield f"relu{block}_{number}", str(index), width
            index += 2
        yield f"pool{block}", None, width
        index += 1


class VGG(Model):
    unused = r"^(classifier|pre_logits|head)\."

    def __init__(self, name: str = "vgg19", widths: int = 64, origin: str = "", *, rngs: nnx.Rngs) -> None:
        """`widths` is that of the first block; `origin` names the weights."""
        super().__init__(name=name, widths=widths, origin=origin)
        self.name, self.origin = name, origin
        convolutions, inputs = {}, 3
        for _, index, width in layout(name):
            if index:
                convolutions[index] = conv(inputs, inputs := width * widths // 64, 3, rngs)
        self.features = nnx.Dict(convolutions)

    def steps(self, layers: Sequence[str]) -> list[tuple[str, nnx.Conv | None]]:
        """The layers to run to get those named, each with its convolution unless it pools."""
        steps = [(name, self.features[index] if index else None) for name, index, _ in layout(self.name)]
        names = [name for name, _ in steps]
        if unknown := set(layers) - set(names):
            raise InputError(f"{self.name} has no layer {', '.join(sorted(unknown))}; it has {', '.join(names)}")
        return steps[: max(map(names.index, layers)) + 1]

    def __call__(self, images: Float[Array, "... H W"], layers: Sequence[str] = ("pool5",)) -> dict[str, Array]:
        """The named feature maps, `[..., h, w, C]`."""
        x, maps = imagenet_input(jnp.asarray(images)), {}
        for name, convolution in self.steps(layers):
            x = maps[name] = nnx.relu(convolution(x)) if convolution else patches(x).max((-4, -2))
        return {name: maps[name] for name in layers}


def pooled_stats(maps: Sequence[Array]) -> Array:
    return jnp.concatenate([stat for features in maps for stat in channel_stats(features)], -1)


def flat_pool5(pool5: Array) -> Array:
    return jnp.moveaxis(adaptive_average(pool5, 7, 7), -1, -3).reshape(*pool5.shape[:-3], -1)


def style_features(
    vgg: VGG, images: Float[Array, "... H W"], *, layers: Sequence[str] = STYLE_LAYERS
) -> Float[Array, "... 1920"]:
    """For each layer in turn, the channel means and then the deviations."""
    return pooled_stats(list(vgg(images, layers).values()))


def cnn_features(vgg: VGG, images: Float[Array, "... H W"]) -> Float[Array, "... 25088"]:
    """pool5, averaged to 7x7 and flattened channel first."""
    return flat_pool5(vgg(images)["pool5"])
