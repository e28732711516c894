"""The style paper's appearance-based gaze model, whose ResNet50 is trained further on whole frames."""

from collections.abc import Callable, Sequence

import numpy as np
from flax import nnx
from jaxtyping import Array

from irisjax.eye import Eye
from irisjax.gaze.learnt import cosine_loss
from irisjax.models.heads import Head
from irisjax.models.resnet import GazeNetwork, ResNet50
from irisjax.parallel.devices import DeviceMap
from irisjax.training.heads import HeadRecipe, plan_of_epochs
from irisjax.training.loop import Metrics, Plan

FINE_TUNING = HeadRecipe(hidden=64, epochs=150, batch=128, rate=1e-5)  # as in the authors' code
FRAME_MEGABYTES = 200  # of one 640x400 frame in the network


class FrameFeatures:
    """What a trained network's head reads, for pictures at their own size."""

    def __init__(self, network: GazeNetwork) -> None:
        self.of_images = DeviceMap(GazeNetwork.features, network, cpu_batch=1, item_megabytes=FRAME_MEGABYTES)

    def __call__(self, eyes: Sequence[Eye]) -> np.ndarray:
        return self.of_images(np.stack([eye.image for eye in eyes]))


def _loss(network: GazeNetwork, batch: tuple[Array, Array], keys: Array) -> tuple[Array, Metrics]:
    images, directions = batch
    outputs = network.head(network.features(images), keys)
    return cosine_loss(outputs, directions).mean(), {}


def fine_tuning_plan(
    resnet: ResNet50,
    recipe: HeadRecipe,
    read: Callable[[int], np.ndarray],
    directions: np.ndarray,
    evaluate: Callable[[GazeNetwork], Metrics] | None = None,
) -> Plan[GazeNetwork]:
    """Return the plan that trains a copy of `resnet` and a new head together, by Adam and the cosine loss.

    Args:
        resnet: Where training starts. Its batch normalisation keeps its statistics, so the devices do not matter.
        recipe: The head's size, and the epochs, batch and learning rate.
        read: Returns the 8-bit picture of that number. All have one size.
        directions: `[N, 3]`, the gaze in each picture.
        evaluate: As in `Plan`.
    """
    network = nnx.eval_shape(lambda: GazeNetwork(recipe.hidden, recipe.dropout, resnet.origin, rngs=nnx.Rngs(0)))
    network.resnet = resnet
    network.head = Head(**network.head.config, rngs=nnx.Rngs(recipe.seed))
    return plan_of_epochs(
        recipe, len(directions), network, _loss, lambda row, _: (read(row), directions[row]), evaluate
    )
