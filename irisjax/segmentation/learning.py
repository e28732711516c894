"""How a segmenter learns: its loss and its optimiser."""

from functools import reduce
from typing import Any

import jax
import jax.numpy as jnp
import optax
from jaxtyping import Array, Bool, Float, Int

from irisjax.eye import IRIS, PUPIL, SCLERA, SKIN, UNKNOWN
from irisjax.segmentation.augment import SEVERAL_EYES, UNDECIDED
from irisjax.training.loop import MUON_UPDATE_RMS

CONVOLUTION_KERNEL_RANK = 4
DICE_WEIGHT = 0.3
STATUS_WEIGHT = 0.15
DICE_SMOOTHING_PIXELS = 8
LEAST_PROBABILITY = 1e-7
MAX_GRADIENT_NORM = 1.0
MUON_WEIGHT_DECAY = 0.03


def _probabilities(logits: Float[Array, "B h w 4"], shape: tuple[int, ...]) -> list[Float[Array, "B H W"]]:
    """Return each class's probability at the labels' size.

    The softmax is spelt out over four separate planes, since a CPU is slow to reduce an axis of length four.
    """
    planes = [jax.image.resize(plane, shape, "bilinear") for plane in jnp.unstack(logits, axis=-1)]
    largest = jax.lax.stop_gradient(reduce(jnp.maximum, planes))
    weights = [jnp.exp(plane - largest) for plane in planes]
    total = sum(weights)
    return [weight / total for weight in weights]


def _probability_of_labels(
    probabilities: list[Float[Array, "B H W"]], labels: Int[Array, "B H W"]
) -> Float[Array, "B H W"]:
    """Return each pixel's summed probability of the classes that its label allows."""
    skin, sclera, iris, pupil = probabilities
    choices = {SKIN: skin, SCLERA: sclera, IRIS: iris, PUPIL: pupil, UNKNOWN: skin + sclera}
    probability = jnp.ones_like(skin)  # an ignored label allows any class
    for label, choice in choices.items():
        probability = jnp.where(labels == label, choice, probability)
    return probability


def _dice(probabilities: Float[Array, "... H W"], truth: Bool[Array, "... H W"]) -> Float[Array, "..."]:
    """Return the soft Dice coefficient (Milletari et al. 2016): 1 for a perfect overlap."""
    overlap = (probabilities * truth).sum((-2, -1))
    total = (probabilities + truth).sum((-2, -1))
    return (2 * overlap + DICE_SMOOTHING_PIXELS) / (total + DICE_SMOOTHING_PIXELS)


def segmentation_loss(model: Any, batch: dict[str, Array], keys: Array) -> tuple[Array, dict[str, Array]]:
    """Return the loss of a batch of `augment.example`s, and metrics. It uses no random `keys`.

    The loss is the cross-entropy over the classes that each label allows, a Dice term that keeps the small iris and
    pupil from being outweighed, and, for a network that also classes the whole picture, that class's cross-entropy.
    """
    logits, status_logits = model(batch["image"] / jnp.float32(255))
    status = batch["status"]
    labels = batch["labels"]
    probabilities = _probabilities(logits, labels.shape)
    cross_entropy = -jnp.log(_probability_of_labels(probabilities, labels) + LEAST_PROBABILITY).mean()
    dice = jnp.stack([_dice(probabilities[label], labels == label) for label in (IRIS, PUPIL)])
    loss = cross_entropy + DICE_WEIGHT * jnp.where(status == SEVERAL_EYES, 0, 1 - dice).mean()
    if status_logits is None:
        return loss, {}
    undecided = status == UNDECIDED
    status_loss = optax.softmax_cross_entropy_with_integer_labels(status_logits, jnp.maximum(status, 0))
    loss += STATUS_WEIGHT * jnp.where(undecided, 0, status_loss).mean()
    return loss, {"status accuracy": (undecided | (status_logits.argmax(-1) == status)).mean()}


def _kernels_as_matrices(parameters: Any) -> Any:
    """Tell Muon which parameters are convolutions' kernels, and which of their axes are inputs and outputs."""
    axes = optax.contrib.MuonDimensionNumbers(reduction_axis=(0, 1, 2), output_axis=3)
    return jax.tree.map(lambda array: axes if array.ndim == CONVOLUTION_KERNEL_RANK else None, parameters)


def own_optimiser(rate: optax.Schedule) -> optax.GradientTransformation:
    """Return the optimiser of our U-Net: Muon for the convolutions, where it needs far fewer steps than Adam."""
    muon = optax.contrib.muon(
        rate,
        weight_decay=MUON_WEIGHT_DECAY,
        consistent_rms=MUON_UPDATE_RMS,
        muon_weight_dimension_numbers=_kernels_as_matrices,
    )
    return optax.chain(optax.clip_by_global_norm(MAX_GRADIENT_NORM), muon)


def published_optimiser(rate: optax.Schedule) -> optax.GradientTransformation:
    """Return the optimiser that fine-tunes a published network: AdamW."""
    return optax.chain(optax.clip_by_global_norm(MAX_GRADIENT_NORM), optax.adamw(rate))
