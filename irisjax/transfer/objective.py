"""The loss that style transfer lowers: equation 2 of the style paper, over several layers."""

from typing import Literal, NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float

from irisjax.models.vgg import CONTENT_LAYER, STYLE_LAYERS
from irisjax.ops.losses import content_loss, gram_distance, style_loss
from irisjax.ops.statistics import ChannelStats, channel_stats, gram_matrix

Maps = dict[str, Array]  # feature maps by their layer's name
LayerWeights = tuple[tuple[str, float], ...]  # pairs and not a dict, so that `jit` can hash them
LayerStyle = ChannelStats | Float[Array, "C C"]  # of one layer: its statistics, or its Gram matrix
StyleLoss = Literal["stats", "gram"]

EQUAL_STYLE_WEIGHTS = tuple((layer, 1.0) for layer in STYLE_LAYERS)
ALPHA = 1.0
BETA = 128.0  # the paper's published 1, since its code halves and averages the content loss over a batch of 64


class Targets(NamedTuple):
    """What an image should match, by layer."""

    content: Maps
    style: dict[str, LayerStyle]


class Terms(NamedTuple):
    """The loss, layer by layer."""

    content: Float[Array, " C"]
    style: Float[Array, " S"]

    def total(self) -> Float[Array, ""]:
        """Return the loss."""
        return self.content.sum() + self.style.sum()


def _distance(features: Array, style: LayerStyle) -> Array:
    if isinstance(style, ChannelStats):
        return style_loss(features, style)
    return gram_distance(gram_matrix(features), style)


class Objective(NamedTuple):
    """Which layers count, how much, and how their style is compared. The defaults are the paper's."""

    style_layers: LayerWeights = EQUAL_STYLE_WEIGHTS
    content_layers: LayerWeights = ((CONTENT_LAYER, 1.0),)
    style_loss: StyleLoss = "stats"

    @property
    def layers(self) -> list[str]:
        """The layers whose maps the loss reads."""
        return [layer for layer, _ in self.style_layers + self.content_layers]

    def _style_of(self, features: Array) -> LayerStyle:
        return gram_matrix(features) if self.style_loss == "gram" else channel_stats(features)

    def targets(self, content: Maps, style: Maps) -> Targets:
        """Return the targets that a content image's and a style image's maps set."""
        return Targets(
            content={layer: content[layer] for layer, _ in self.content_layers},
            style={layer: self._style_of(style[layer]) for layer, _ in self.style_layers},
        )

    def terms(self, maps: Maps, targets: Targets, alpha: ArrayLike = ALPHA, beta: ArrayLike = BETA) -> Terms:
        """Return each layer's part of equation 2, for an image's maps."""
        content = [weight * content_loss(maps[layer], targets.content[layer]) for layer, weight in self.content_layers]
        style = [weight * _distance(maps[layer], targets.style[layer]) for layer, weight in self.style_layers]
        return Terms(content=jnp.array(content, jnp.float32) * alpha, style=jnp.array(style, jnp.float32) * beta)

    def loss(self, maps: Maps, targets: Targets, alpha: ArrayLike = ALPHA, beta: ArrayLike = BETA) -> Float[Array, ""]:
        """Return equation 2 for an image's maps: `alpha` times the content loss plus `beta` times the style loss."""
        return self.terms(maps, targets, alpha, beta).total()
