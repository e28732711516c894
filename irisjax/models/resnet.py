"""ResNet50 (He et al. 2016) without its classifier, and with the style paper's head for gaze.

The names of its attributes are torchvision's.
"""

from typing import Any

import jax
import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, Float, UInt8

from irisjax.errors import check_range
from irisjax.models.heads import Head
from irisjax.models.layers import Model, exact_conv, frozen_norm, imagenet_input
from irisjax.ops.inputs import grey_images

DEPTHS = (3, 4, 6, 3)  # blocks in each stage
WIDTHS = (64, 128, 256, 512)  # channels inside each stage's blocks
STRIDES = (1, 2, 2, 2)
EXPANSION = 4  # a block's output has this many times its inner channels


class Bottleneck(nnx.Module):
    """Three convolutions, narrow in the middle, added to the block's input."""

    def __init__(self, inputs: int, width: int, stride: int, rngs: nnx.Rngs) -> None:
        outputs = EXPANSION * width
        self.conv1 = exact_conv(inputs, width, 1, rngs, use_bias=False)
        self.bn1 = frozen_norm(width, rngs)
        self.conv2 = exact_conv(width, width, 3, rngs, use_bias=False, strides=stride)
        self.bn2 = frozen_norm(width, rngs)
        self.conv3 = exact_conv(width, outputs, 1, rngs, use_bias=False)
        self.bn3 = frozen_norm(outputs, rngs)
        self.downsample: nnx.List[Any] = nnx.List()
        if inputs != outputs:
            self.downsample.append(exact_conv(inputs, outputs, 1, rngs, use_bias=False, strides=stride))
            self.downsample.append(frozen_norm(outputs, rngs))

    def __call__(self, x: Array) -> Array:
        y = nnx.relu(self.bn1(self.conv1(x)))
        y = nnx.relu(self.bn2(self.conv2(y)))
        y = self.bn3(self.conv3(y))
        for layer in self.downsample:
            x = layer(x)
        return nnx.relu(x + y)


class ResNet50(Model):
    """The network. `origin` says where its weights came from."""

    unused = r"^fc\."  # the tensors of a PyTorch file that the converter may leave out
    renames = ((r"^layers\.(\d)", r"layer\1"),)  # from our names to PyTorch's

    def __init__(self, origin: str = "", *, rngs: nnx.Rngs) -> None:
        super().__init__(origin=origin)
        self.origin = origin
        inputs = WIDTHS[0]
        self.conv1 = exact_conv(3, inputs, 7, rngs, use_bias=False, strides=2)
        self.bn1 = frozen_norm(inputs, rngs)
        stages = {}
        for number, (depth, width, stride) in enumerate(zip(DEPTHS, WIDTHS, STRIDES, strict=True), start=1):
            first = Bottleneck(inputs, width, stride, rngs)
            inputs = EXPANSION * width
            others = [Bottleneck(inputs, width, 1, rngs) for _ in range(depth - 1)]
            stages[str(number)] = nnx.List([first, *others])
        self.layers = nnx.Dict(stages)

    def __call__(self, images: Float[Array, "... H W"], stages: int = 4) -> Float[Array, "... h w C"]:
        """Return the feature maps of grey float images after that many stages. The fourth has 2,048 channels."""
        images = grey_images("images", images)
        check_range("stages", stages, at_least=0, at_most=len(DEPTHS))
        x = nnx.relu(self.bn1(self.conv1(imagenet_input(images))))
        x = nnx.max_pool(x, (3, 3), strides=(2, 2), padding=((1, 1), (1, 1)))
        for number in range(1, stages + 1):
            for block in self.layers[str(number)]:
                x = jax.checkpoint(Bottleneck.__call__)(block, x)  # so that 128 whole frames fit in training
        return x


class GazeNetwork(Model):
    """The style paper's appearance-based gaze model: ResNet50's last map, averaged, and a head. Both are trained."""

    def __init__(self, hidden: int, dropout: float, origin: str = "", *, rngs: nnx.Rngs) -> None:
        super().__init__(hidden=hidden, dropout=dropout, origin=origin)
        self.resnet = ResNet50(origin, rngs=rngs)
        self.head = Head(EXPANSION * WIDTHS[-1], hidden, 3, dropout, rngs=rngs)

    def features(self, images: UInt8[Array, "B H W"]) -> Float[Array, "B 2048"]:
        """Return what the head reads, of 8-bit pictures of any size."""
        return self.resnet(images / jnp.float32(255)).mean((-3, -2))
