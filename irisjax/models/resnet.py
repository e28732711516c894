"""ResNet50 without its classifier. Attribute names are torchvision's."""

from typing import Any

import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, Float

from irisjax.models.layers import Model, conv, frozen_norm, imagenet_input


class Bottleneck(nnx.Module):
    def __init__(self, inputs: int, width: int, stride: int, rngs: nnx.Rngs) -> None:
        self.conv1, self.bn1 = conv(inputs, width, 1, rngs, use_bias=False), frozen_norm(width, rngs)
        self.conv2, self.bn2 = (conv(width, width, 3, rngs, use_bias=False, strides=stride), frozen_norm(width, rngs))
        self.conv3, self.bn3 = conv(width, 4 * width, 1, rngs, use_bias=False), frozen_norm(4 * width, rngs)
        self.downsample: nnx.List[Any] = nnx.List()
        if inputs != 4 * width:
            self.downsample.append(conv(inputs, 4 * width, 1, rngs, use_bias=False, strides=stride))
            self.downsample.append(frozen_norm(4 * width, rngs))

    def __call__(self, x: Array) -> Array:
        y = nnx.relu(self.bn2(self.conv2(nnx.relu(self.bn1(self.conv1(x))))))
        for layer in self.downsample:
            x = layer(x)
        return nnx.relu(x + self.bn3(self.conv3(y)))


class ResNet50(Model):
    unused = r"^fc\."
    renames = ((r"^layers\.(\d)", r"layer\1"),)

    def __init__(self, origin: str = "", *, rngs: nnx.Rngs) -> None:
        super().__init__(origin=origin)
        self.origin = origin
        self.conv1, self.bn1 = conv(3, 64, 7, rngs, use_bias=False, strides=2), frozen_norm(64, rngs)
        layers, inputs = {}, 64
        for number, (depth, width) in enumerate(zip((3, 4, 6, 3), (64, 128, 256, 512), strict=True), 1):
            first = Bottleneck(inputs, width, min(number, 2), rngs)
            inputs = 4 * width
            layers[str(number)] = nnx.List([first, *(Bottleneck(inputs, width, 1, rngs) for _ in range(depth - 1))])
        self.layers = nnx.Dict(layers)

    def __call__(self, images: Float[Array, "B H W"], stages: int = 4) -> Float[Array, "B h w C"]:
        """The feature map after that many stages; the fourth has 2,048 channels."""
        x = nnx.relu(self.bn1(self.conv1(imagenet_input(images))))
        height, width = x.shape[1:3]
        x = jnp.pad(x, ((0, 0), (1, 1), (1, 1), (0, 0)))  # zeros never win over a ReLU's output
        x = jnp.maximum(jnp.maximum(x[:, :height:2], x[:, 1 : height + 1 : 2]), x[:, 2::2])
        x = jnp.maximum(jnp.maximum(x[:, :, :width:2], x[:, :, 1 : width + 1 : 2]), x[:, :, 2::2])
        for number in range(1, stages + 1):
            for block in self.layers[str(number)]:
                x = block(x)
        return x
