"""The U-Net on EfficientNet-B0 to B7 of segmentation_models_pytorch, which the papers use on OpenEDS2020."""

import math

import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, Float

from irisjax.models.layers import Model, conv, doubled, frozen_norm, imagenet_input

# width and depth multipliers, and the picture size for which the padding was fixed
SCALES = (
    (1.0, 1.0, 224),
    (1.0, 1.1, 240),
    (1.1, 1.2, 260),
    (1.2, 1.4, 300),
    (1.4, 1.8, 380),
    (1.6, 2.2, 456),
    (1.8, 2.6, 528),
    (2.0, 3.1, 600),
)
# repeats, kernel, stride, expansion, channels
STAGES = (
    (1, 3, 1, 1, 16),
    (2, 3, 2, 6, 24),
    (2, 5, 2, 6, 40),
    (3, 3, 2, 6, 80),
    (3, 5, 1, 6, 112),
    (4, 5, 2, 6, 192),
    (1, 3, 1, 6, 320),
)
SKIPPED_STAGES = (1, 2, 4)
DECODER_WIDTHS = (256, 128, 64, 32, 16)


def scaled_width(channels: int, variant: int) -> int:
    exact = channels * SCALES[variant][0]
    rounded = int(exact + 4) // 8 * 8
    return rounded + 8 * (rounded < 0.9 * exact)


def block_count(variant: int) -> int:
    return sum(math.ceil(stage[0] * SCALES[variant][1]) for stage in STAGES)


def _padding(size: int, kernel: int, stride: int) -> list[tuple[int, int]]:
    total = (math.ceil(size / stride) - 1) * stride + kernel - size
    return [(total // 2, total - total // 2)] * 2


class MBConv(nnx.Module):
    def __init__(self, inputs: int, outputs: int, stage: tuple[int, int, int], size: int, rngs: nnx.Rngs) -> None:
        kernel, stride, expansion = stage
        width, squeezed = inputs * expansion, max(inputs // 4, 1)
        self.expands, self.residual = expansion > 1, stride == 1 and inputs == outputs
        if self.expands:
            self.expand_conv, self.bn0 = (conv(inputs, width, 1, rngs, use_bias=False), frozen_norm(width, rngs, 1e-3))
        options = {"strides": stride, "padding": _padding(size, kernel, stride), "feature_group_count": width}
        self.depthwise_conv = conv(width, width, kernel, rngs, use_bias=False, **options)
        self.bn1 = frozen_norm(width, rngs, 1e-3)
        self.se_reduce, self.se_expand = conv(width, squeezed, 1, rngs), conv(squeezed, width, 1, rngs)
        self.project_conv, self.bn2 = (conv(width, outputs, 1, rngs, use_bias=False), frozen_norm(outputs, rngs, 1e-3))

    def __call__(self, x: Array) -> Array:
        y = nnx.silu(self.bn0(self.expand_conv(x))) if self.expands else x
        y = nnx.silu(self.bn1(self.depthwise_conv(y)))
        y *= nnx.sigmoid(self.se_expand(nnx.silu(self.se_reduce(y.mean((1, 2), keepdims=True)))))
        y = self.bn2(self.project_conv(y))
        return x + y if self.residual else y


class DecoderBlock(nnx.Module):
    def __init__(self, inputs: int, outputs: int, rngs: nnx.Rngs) -> None:
        self.conv1 = nnx.List([conv(inputs, outputs, 3, rngs, use_bias=False), frozen_norm(outputs, rngs)])
        self.conv2 = nnx.List([conv(outputs, outputs, 3, rngs, use_bias=False), frozen_norm(outputs, rngs)])

    def __call__(self, x: Array) -> Array:
        for convolution, norm in (self.conv1, self.conv2):
            x = nnx.relu(norm(convolution(x)))
        return x


class EfficientUNet(Model):
    unused = r"^encoder\._(conv_head|bn1|fc)\."
    renames = (
        (r"^blocks\.(\d+)\.", r"encoder._blocks.\1._"),
        (r"^(conv_stem|bn0)", r"encoder._\1"),
        (r"^decoder", "decoder.blocks"),
        (r"^head", "segmentation_head.0"),
    )

    def __init__(self, variant: int = 7, *, rngs: nnx.Rngs) -> None:
        super().__init__(variant=variant)
        _, depth, size = SCALES[variant]
        channels = scaled_width(32, variant)
        self.conv_stem = conv(3, channels, 3, rngs, use_bias=False, strides=2, padding=_padding(size, 3, 2))
        self.bn0 = frozen_norm(channels, rngs, 1e-3)
        blocks, ends, skips, size = [], [], [0, channels], math.ceil(size / 2)
        for number, (repeats, kernel, first_stride, expansion, width) in enumerate(STAGES):
            for stride in [first_stride] + [1] * (math.ceil(repeats * depth) - 1):
                blocks.append(MBConv(channels, scaled_width(width, variant), (kernel, stride, expansion), size, rngs))
                channels, size = scaled_width(width, variant), math.ceil(size / stride)
            if number in SKIPPED_STAGES:
                ends.append(9 if (variant, number) == (0, 4) else len(blocks))  # B0 leaves this stage early
                skips.append(channels)
        self.blocks, self.ends = nnx.List(blocks), tuple(ends)
        widths = zip((channels, *DECODER_WIDTHS), skips[::-1], DECODER_WIDTHS, strict=False)
        self.decoder = nnx.List([DecoderBlock(below + skip, width, rngs) for below, skip, width in widths])
        self.head = conv(DECODER_WIDTHS[-1], 4, 3, rngs)

    def __call__(self, images: Float[Array, "B H W"]) -> tuple[Float[Array, "B H W 4"], None]:
        """Logits, of images whose sides are multiples of 32."""
        x = nnx.silu(self.bn0(self.conv_stem(imagenet_input(images))))
        skips = [x]
        for number, block in enumerate(self.blocks, 1):
            x = block(x)
            if number in self.ends:
                skips.append(x)
        for stage in self.decoder:
            x = stage(jnp.concatenate([doubled(x), skips.pop()], -1) if skips else doubled(x))
        return self.head(x), None
