"""How a segmenter and the detector learn: their losses and optimisers."""

from functools import reduce
from typing import Any

import jax
import jax.numpy as jnp
import optax
from jaxtyping import Array, Bool, Float, Int

from irisjax.eye import IRIS, PUPIL, SCLERA, SKIN, UNKNOWN
from irisjax.models.unet import Detector, UNet, margins_of
from irisjax.segmentation.augment import CLOSED, UNDECIDED
from irisjax.training.loop import MUON_UPDATE_RMS

CONVOLUTION_KERNEL_RANK = 4
DICE_WEIGHT = 0.4
STATUS_WEIGHT = 0.15
JUDGE_WEIGHT = 0.05
DICE_SMOOTHING_PIXELS = 8
RIGHT_DICE = (0.86, 0.92, 0.78)  # from which the opening, the whole iris and the whole pupil count as right
LEAST_PUPIL_IN_VIEW = 0.4  # of its area
BACKGROUND_WEIGHT = 0.1  # of a cell without an eye, against all the cells of one eye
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
    probability = jnp.ones_like(skin)
    for label, choice in choices.items():
        probability = jnp.where(labels == label, choice, probability)
    return probability


def _dice(probabilities: Float[Array, "... H W"], truth: Array) -> Float[Array, "..."]:
    """Return the soft Dice coefficient (Milletari et al. 2016): 1 for a perfect overlap."""
    probabilities = probabilities.astype(jnp.float32)
    overlap = (probabilities * truth).sum((-2, -1))
    total = (probabilities + truth).sum((-2, -1))
    return (2 * overlap + DICE_SMOOTHING_PIXELS) / (total + DICE_SMOOTHING_PIXELS)


def _share_of_cells(mask: Bool[Array, "B H W"]) -> Float[Array, "B h w"]:
    """Return a mask at the half size of our network's answers."""
    shares = mask.astype(jnp.float32)
    return (shares[:, ::2, ::2] + shares[:, 1::2, ::2] + shares[:, ::2, 1::2] + shares[:, 1::2, 1::2]) / 4


def _whole_loss(model: UNet, logits: Array, status_logits: Array, batch: dict[str, Array]) -> tuple[Array, Array]:
    """Return the loss of the whole iris and pupil, and that of the judge, who learns from the network's own misses."""
    labels, whole = batch["labels"], batch["whole"]
    margins = margins_of(logits)
    has_lids = (labels != UNKNOWN).all((1, 2))
    is_known = (whole < UNKNOWN) & (batch["status"] != CLOSED)[:, None, None]
    regions = [labels > SKIN, is_known & (whole >= IRIS), is_known & (whole == PUPIL)]
    truths = jnp.stack(list(map(_share_of_cells, regions)), 1)
    known = jnp.stack(list(map(_share_of_cells, [labels < UNKNOWN, is_known, is_known])), 1) == 1
    cross_entropy = (optax.sigmoid_binary_cross_entropy(margins, truths) * known)[:, 1:].mean()
    dice = _dice(jax.nn.sigmoid(margins) * known, truths * known)

    margins, status_logits = jax.lax.stop_gradient((margins, status_logits))
    opening, disc, pupil = (_dice((margins > 0) & known, truths * known) > jnp.array(RIGHT_DICE)).T
    in_view = (labels == PUPIL).sum((1, 2)) > LEAST_PUPIL_IN_VIEW * (whole == PUPIL).sum((1, 2))
    verdicts = jnp.stack([pupil & in_view & (batch["status"] != CLOSED), opening & disc], -1)
    counts = jnp.stack([jnp.ones_like(in_view), in_view & has_lids], -1)
    misjudged = optax.sigmoid_binary_cross_entropy(model.judge(margins, status_logits), verdicts) * counts
    return cross_entropy + DICE_WEIGHT * (1 - dice[:, 1:]).mean(), misjudged.mean()


def segmentation_loss(model: Any, batch: dict[str, Array], keys: Array) -> tuple[Array, dict[str, Array]]:
    """Return the loss of a batch of `augment.example`s, and metrics. It uses no random `keys`.

    The loss is the cross-entropy over the classes that each label allows, and a Dice term that keeps the small iris and
    pupil from being outweighed. Our own network also learns the picture's class, what the lids hide, and to judge.
    """
    logits, status_logits = model(batch["image"] / jnp.float32(255))
    status = batch["status"]
    labels = batch["labels"]
    probabilities = _probabilities(logits, labels.shape)
    cross_entropy = -jnp.log(_probability_of_labels(probabilities, labels) + LEAST_PROBABILITY).mean()
    dice = jnp.stack([_dice(probabilities[label], labels == label) for label in (IRIS, PUPIL)])
    loss = cross_entropy + DICE_WEIGHT * (1 - dice).mean()
    if status_logits is None:
        return loss, {}
    undecided = status == UNDECIDED
    status_loss = optax.softmax_cross_entropy_with_integer_labels(status_logits, jnp.maximum(status, 0))
    loss += STATUS_WEIGHT * jnp.where(undecided, 0, status_loss).mean()
    metrics = {"status accuracy": (undecided | (status_logits.argmax(-1) == status)).mean()}
    if not model.judges:
        return loss, metrics
    whole_loss, judge_loss = _whole_loss(model, logits, status_logits, batch)
    return loss + whole_loss + JUDGE_WEIGHT * judge_loss, metrics | {"whole loss": whole_loss, "judge loss": judge_loss}


def detection_loss(model: Detector, batch: dict[str, Array], keys: Array) -> tuple[Array, dict[str, Array]]:
    """Return the loss of a batch of `scenes.example`s, and its parts. It uses no random `keys`."""
    answers = model(batch["image"] / jnp.float32(255))
    truths, weights = batch["answers"], batch["weights"]
    on_eye = truths[..., 0] * weights
    cross_entropy = optax.sigmoid_binary_cross_entropy(answers[..., 0], truths[..., 0])
    parts = {
        "missed": cross_entropy * on_eye,
        "invented": cross_entropy * (weights - on_eye) * BACKGROUND_WEIGHT,
        "place and size": jnp.abs(answers - truths)[..., 1:].mean(-1) * on_eye * 2,
    }
    means = {name: part.sum((1, 2)).mean() for name, part in parts.items()}
    return sum(means.values(), jnp.zeros(())), means


def _kernels_as_matrices(parameters: Any) -> Any:
    """Tell Muon which parameters are convolutions' kernels, and which of their axes are inputs and outputs."""
    axes = optax.contrib.MuonDimensionNumbers(reduction_axis=(0, 1, 2), output_axis=3)
    return jax.tree.map(lambda array: axes if array.ndim == CONVOLUTION_KERNEL_RANK else None, parameters)


def own_optimiser(rate: optax.Schedule) -> optax.GradientTransformation:
    """Return the optimiser of our networks: Muon for the convolutions, where it needs far fewer steps than Adam."""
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
