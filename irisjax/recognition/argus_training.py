"""Training Argus on strips: mined triplets, phase consistency and uncertainty."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from functools import partial

import cv2
import jax
import jax.numpy as jnp
import numpy as np
import optax
from jaxtyping import Array

from irisjax.errors import InputError, check_range
from irisjax.eye import pixel_grid
from irisjax.models.argus import COLUMNS, ROWS, Argus, match_iris
from irisjax.ops.checks import check_float
from irisjax.ops.losses import triplet_loss
from irisjax.parallel.devices import AXIS
from irisjax.synth.textures import noise
from irisjax.training.loop import (
    MAX_BATCH,
    MAX_STEPS,
    Metrics,
    Plan,
    Trained,
    Trainer,
    check_rate,
    check_seed,
    fit,
    warm_cosine,
)

MAX_TURN_DEGREES = 20
LOWEST_COSINE = -1
VARIANCE_SCALE = 0.2  # of a log-variance of zero, in cosine distance
UNCERTAINTY_WEIGHT = 0.1

# The most that a strip is degraded by.
ANGULAR_WOBBLE_COLUMNS = 1.1
RADIAL_WOBBLE_ROWS = 0.9
RADIAL_STRETCH = (0.95, 1.05)
LEAST_BLUR_PIXELS, ADDED_BLUR_PIXELS = 0.3, 2.2
UNEVEN_LIGHT = 0.08  # as a share of the brightness
GRAIN = 0.05  # in grey values from 0 to 1
MOST_LASHES = 3
LASH_SLANT_COLUMNS = 8
LASH_TIP_ROWS = (4, 24)
LASH_GREY = 0.3
OCCLUSION_LEVELS = (0.3, 3)  # of unit noise, above which a place is hidden


@dataclass(frozen=True)
class ArgusRecipe:
    """How Argus is trained.

    Attributes:
        steps: How many batches to learn from.
        batch: Eyes in a batch. Each is compared with another picture of itself, a turned copy, and strangers.
        rate: The peak learning rate.
        margin: How much nearer the same eye should be than a stranger.
        phase_weight: The weight of the loss which asks that turning an eye shifts its code.
        seed: Decides the examples.
        plain: Train as the description does: on the strips as they are, against any stranger and not the most similar
            one, and without a loss for the uncertainty.
    """

    steps: int = 400
    batch: int = 8
    rate: float = 4e-3
    margin: float = 0.8  # the description's is too easy for rendered eyes
    phase_weight: float = 0.1
    seed: int = 0
    plain: bool = False

    def check(self) -> None:
        """Raise `InputError` if a value is out of range."""
        check_range("steps", self.steps, at_least=1, at_most=MAX_STEPS)
        check_range("batch", self.batch, at_least=2, at_most=MAX_BATCH)  # the negatives come from the batch
        check_rate(self.rate)
        check_range("margin", self.margin, at_least=0, at_most=2)
        check_range("phase_weight", self.phase_weight, at_least=0)
        check_seed(self.seed)


PUBLISHED_RECIPE = ArgusRecipe(steps=5000, batch=32, rate=1e-3, margin=0.3, plain=True)  # 50 epochs of 100 batches


def _warped(strip_and_mask: np.ndarray, rng: np.random.Generator) -> list[np.ndarray]:
    """Return a strip and its mask as slightly wrong outlines would unwrap them."""
    shape = strip_and_mask.shape[1:]
    x, y = pixel_grid(shape)
    x = x + rng.uniform(0, ANGULAR_WOBBLE_COLUMNS) * noise(rng, shape, 2, 6)
    y = y * rng.uniform(*RADIAL_STRETCH)
    y = y + rng.uniform(0, RADIAL_WOBBLE_ROWS) * noise(rng, shape, 2, 5)
    x %= shape[1]
    return [cv2.remap(plane, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE) for plane in strip_and_mask]


def _draw_lashes(strip: np.ndarray, rng: np.random.Generator) -> None:
    """Draw dark lines inwards from the limbus, like lashes that the mask missed."""
    rows, columns = strip.shape
    for _ in range(rng.integers(MOST_LASHES + 1)):
        root = int(rng.integers(columns))
        tip_column = root + int(rng.normal(0, LASH_SLANT_COLUMNS))
        tip_row = int(rng.uniform(*LASH_TIP_ROWS) * rows / ROWS)
        cv2.line(strip, (root, rows), (tip_column, tip_row), rng.uniform(0, LASH_GREY))


def degraded(strip_and_mask: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return a strip and its mask, `[2, R, A]` floats, as a worse camera and segmenter would give them."""
    strip, valid = _warped(strip_and_mask, rng)
    strip = cv2.GaussianBlur(strip, (0, 0), LEAST_BLUR_PIXELS + ADDED_BLUR_PIXELS * rng.uniform() ** 3)
    strip *= 1 + UNEVEN_LIGHT * rng.uniform() * noise(rng, strip.shape, 3, 12)
    strip += GRAIN * rng.uniform() ** 2 * noise(rng, strip.shape, 24, 192)
    _draw_lashes(strip, rng)
    visible = noise(rng, strip.shape, 2, 8) < rng.uniform(*OCCLUSION_LEVELS)
    return np.stack([strip, visible & (valid > 0.9)])


def phase_loss(codes: Array, turned_codes: Array, turns: Array) -> Array:
    """Return the cosine distance of shifted codes `[B, S, F]` and those of strips turned by `[B]` of 256 columns."""
    sectors = codes.shape[-2]
    shifts = jnp.round(turns * sectors / COLUMNS).astype(int)
    shifted = jax.vmap(partial(jnp.roll, axis=0))(codes, shifts)
    return 1 - (shifted * turned_codes).sum(axis=(1, 2)).mean()


def uncertainty_loss(distances: Array, log_variances: Array) -> Array:
    """Return how badly the log-variances `[B, 2]` of pairs of images explain the pairs' distances `[B]`."""
    variances = VARIANCE_SCALE * jnp.exp(log_variances).sum(axis=1)
    return (jax.lax.stop_gradient(distances) / variances + jnp.log(variances)).mean()


def _loss(recipe: ArgusRecipe, model: Argus, batch: dict[str, Array], keys: Array) -> tuple[Array, Metrics]:
    strips, masks = jnp.unstack(batch["strips"], axis=2)
    codes, log_variances = model.encode_polar(strips, masks > 0.5)
    anchors, positives, turned = jnp.unstack(codes, axis=1)
    positive_scores, _ = jax.vmap(match_iris)(anchors, positives)

    # Every other identity's positive, on any device, serves as a negative.
    candidates, identities = jax.lax.all_gather((positives, batch["identity"]), AXIS, tiled=True)
    candidate_scores, _ = match_iris(anchors, candidates)
    negative_scores = jnp.where(batch["identity"][:, None] == identities, LOWEST_COSINE, candidate_scores)
    hinges = triplet_loss(positive_scores[:, None], negative_scores, recipe.margin)
    # Mining the hardest negative alone would collapse the published head's codes to one point.
    triplet = hinges.mean() if model.published or recipe.plain else hinges.max(axis=1).mean()

    phase = phase_loss(anchors, turned, batch["turn"])
    uncertainty = uncertainty_loss(1 - positive_scores, log_variances[:, :2])
    total = triplet + recipe.phase_weight * phase
    if not recipe.plain:
        total += UNCERTAINTY_WEIGHT * uncertainty
    return total, {"triplet": triplet, "phase": phase, "uncertainty": uncertainty}


def _rows_by_identity(identities: Sequence[Hashable]) -> list[list[int]]:
    """Return the rows of each identity that has at least two."""
    rows = defaultdict(list)
    for row, identity in enumerate(identities):
        if identity is not None:
            rows[identity].append(row)
    return [group for group in rows.values() if len(group) > 1]


def fit_argus(
    model: Argus,
    strips: np.ndarray,
    identities: Sequence[Hashable],
    recipe: ArgusRecipe,
    evaluate: Callable[[Argus], Metrics] | None = None,
    trainer: Trainer[Argus] = fit,
) -> Trained[Argus]:
    """Train a copy of Argus to tell identities apart.

    Args:
        model: Where training starts.
        strips: `[N, 2, R, A]` floats, each a strip of the model's size and its mask.
        identities: Which iris each strip shows. Those with None, or beyond the end of this list, are left out.
        recipe: How to train.
        evaluate: As in `Plan`.
        trainer: What carries out the plan. By default it is trained in memory.
    """
    recipe.check()
    check_float("strips", strips, "N 2 R A")
    columns = strips.shape[-1]
    most_turn = MAX_TURN_DEGREES * columns // 360
    groups = _rows_by_identity(identities)
    if len(groups) < 2:
        raise InputError("Argus needs two identities or more with two usable images each")

    def example(position: int, rng: np.random.Generator) -> dict[str, np.ndarray]:
        identity = rng.integers(len(groups))
        turn, positive_turn = rng.integers(-most_turn, most_turn + 1, size=2)
        anchor_row, positive_row = rng.choice(groups[identity], size=2, replace=False)
        anchor = strips[anchor_row]
        positive = strips[positive_row]
        if not recipe.plain:
            anchor = degraded(anchor, rng)
            positive = np.roll(degraded(positive, rng), positive_turn // 2, axis=-1)
        turned = np.roll(anchor, turn, axis=-1)
        return {
            "strips": np.stack([anchor, positive, turned]),
            "identity": np.array(identity, np.int32),
            "turn": np.array(turn * COLUMNS / columns, np.float32),
        }

    plan = Plan(
        model,
        partial(_loss, recipe),
        example,
        optax.adamw(warm_cosine(recipe.rate, recipe.steps)),
        steps=recipe.steps,
        batch=recipe.batch,
        seed=recipe.seed,
        evaluate=evaluate,
        narrow_convolutions=True,
    )
    return trainer(plan)
