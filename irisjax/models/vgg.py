"""The convolutions of VGG16 and VGG19 (Simonyan and Zisserman 2015)."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import jax
from flax import nnx
from jaxtyping import Array, ArrayLike, Float

from irisjax.errors import InputError
from irisjax.models.layers import Model, conv, imagenet_input, max_pool
from irisjax.ops.inputs import grey_images
from irisjax.ops.sharding import over_items

DEPTHS = {"vgg16": (2, 2, 3, 3, 3), "vgg19": (2, 2, 4, 4, 4)}  # convolutions in each block
WIDTHS = (64, 128, 256, 512, 512)  # channels in each block
STYLE_LAYERS = ("relu1_1", "relu2_1", "relu3_1", "relu4_1")
CONTENT_LAYER = "relu4_2"


class Layer(NamedTuple):
    """A convolution with its ReLU, or a pooling."""

    name: str
    key: str | None  # a convolution's index among torchvision's `features`; None for a pooling
    channels: int


def layout(name: str) -> Iterator[Layer]:
    """Yield the layers of `vgg16` or `vgg19` in order."""
    index = 0
    for block, (depth, channels) in enumerate(zip(DEPTHS[name], WIDTHS, strict=True), start=1):
        for number in range(1, depth + 1):
            yield Layer(f"relu{block}_{number}", str(index), channels)
            index += 2
        yield Layer(f"pool{block}", None, channels)
        index += 1


def check_size(images: Array, path: Sequence[Layer]) -> None:
    """Raise `InputError` if pooling would leave nothing of the images on the way through these layers."""
    poolings = [layer for layer in path if layer.key is None]
    least = 2 ** len(poolings)
    if min(images.shape[-2:]) < least:
        raise InputError(f"images need {least} pixels a side to reach {path[-1].name}, not {list(images.shape[-2:])}")


def plain_convolution(x: Array, kernel: Array, precision: str) -> Array:
    """Return the 3x3 convolution of `[..., H, W, C]` maps, padded with zeros."""
    rows = x.reshape(-1, *x.shape[-3:])
    result = jax.lax.conv_general_dilated(
        rows, kernel.astype(x.dtype), (1, 1), "SAME", dimension_numbers=("NHWC", "HWIO", "NHWC"), precision=precision
    )
    return result.reshape(*x.shape[:-1], kernel.shape[-1])


class VGG(Model):
    """VGG without its classifier. Attribute names are torchvision's.

    Args:
        name: `vgg16` or `vgg19`.
        widths: The channels of the first block. Those of the others follow in proportion.
        origin: Where the weights came from.
    """

    unused = r"^(classifier|pre_logits|head)\."  # the tensors of a PyTorch file that the converter may leave out

    def __init__(self, name: str = "vgg19", widths: int = 64, origin: str = "", *, rngs: nnx.Rngs) -> None:
        super().__init__(name=name, widths=widths, origin=origin)
        self.name = name
        self.origin = origin
        convolutions = {}
        inputs = 3
        for layer in layout(name):
            if layer.key is not None:
                outputs = layer.channels * widths // WIDTHS[0]
                convolutions[layer.key] = conv(inputs, outputs, 3, rngs)
                inputs = outputs
        self.features = nnx.Dict(convolutions)

    def weights_of(self, key: str) -> tuple[Array, Array]:
        """Return the kernel `[3, 3, C, K]` and the bias `[K]` of the convolution with this `Layer.key`."""
        convolution: Any = self.features[key]
        return convolution.kernel[...], convolution.bias[...]

    def path_to(self, layers: Sequence[str]) -> list[Layer]:
        """Return all layers up to the deepest of those named."""
        if isinstance(layers, str) or len(layers) == 0:
            raise InputError(f"layers must be a list of one or more names, such as ['relu1_1'], not {layers!r}")
        path = list(layout(self.name))
        names = [layer.name for layer in path]
        for name in layers:
            if name not in names:
                raise InputError(f"{self.name} has no layer {name}; it has {', '.join(names)}")
        return path[: max(map(names.index, layers)) + 1]

    def __call__(
        self, images: Float[ArrayLike, "... H W"], layers: Sequence[str] = ("pool5",), precision: str = "highest"
    ) -> dict[str, Array]:
        """Return the named layers' feature maps, each `[..., h, w, C]`.

        Args:
            images: Grey floats in [0, 1], `[..., H, W]`.
            layers: Names such as `relu2_1` and `pool5`.
            precision: That of the convolutions on an accelerator. The default gives PyTorch's float32 results.
        """
        images = grey_images("images", images)
        path = self.path_to(layers)
        check_size(images, path)

        def maps_of(vgg: VGG, rows: Array) -> dict[str, Array]:
            x = imagenet_input(rows)
            maps = {}
            for layer in path:
                if layer.key is None:
                    x = max_pool(x)
                else:
                    kernel, bias = vgg.weights_of(layer.key)
                    x = nnx.relu(plain_convolution(x, kernel, precision) + bias)
                maps[layer.name] = x
            return {name: maps[name] for name in layers}

        maps = over_items(maps_of, self, images=(images, 2))
        return {name: maps[name] for name in layers}  # in the caller's order, which a pytree does not keep


def check_vgg(vgg: Any) -> None:
    """Raise `InputError` unless the argument is a VGG."""
    if not isinstance(vgg, VGG):
        raise InputError(f"the first argument must be a VGG, as load_vgg gives it, not a {type(vgg).__name__}")
