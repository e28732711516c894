"""The style paper's two feature vectors, from one pass through VGG."""

from collections.abc import Sequence
from typing import Literal

import jax
import numpy as np
from jaxtyping import Array

from irisjax import parallel
from irisjax.models.vgg import STYLE_LAYERS, VGG, flat_pool5, pooled_stats
from irisjax.models.winograd import fastest_network

Kind = Literal["style", "cnn"]


def _spread(deep: bool) -> parallel.Spread:
    def features(vgg: VGG, crops: Array) -> dict[str, Array]:
        network = fastest_network(vgg, [*STYLE_LAYERS, *["pool5"] * deep])

        def one(crop: Array) -> dict[str, Array]:
            maps = network(crop)
            style = {"style": pooled_stats([maps[layer] for layer in STYLE_LAYERS])}
            return style | ({"cnn": flat_pool5(maps["pool5"])} if deep else {})

        return jax.lax.map(one, crops, batch_size=1 if parallel.on_cpu() else len(crops))

    return parallel.Spread(features, cpu=8, megabytes=100)


_SPREADS = {deep: _spread(deep) for deep in (False, True)}


def vgg_features(vgg: VGG, crops: Sequence[np.ndarray], cnn: bool = True) -> dict[str, np.ndarray]:
    """`style` and, unless declined, `cnn` features of equally large float images."""
    return _SPREADS[cnn](vgg, np.stack(crops))


def standardised_cosine(probes: np.ndarray, gallery: np.ndarray, reference: np.ndarray) -> np.ndarray:
    """Cosines after scaling each feature by the reference set's mean and deviation."""
    mean, deviation = reference.mean(0), reference.std(0)
    a, b = ((x - mean) / (deviation + 0.1 * deviation.mean() + 1e-9) for x in (probes, gallery))
    return (a @ b.T) / (np.outer(np.linalg.norm(a, axis=1), np.linalg.norm(b, axis=1)) + 1e-9)
