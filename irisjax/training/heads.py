"""Fitting a head to features that were extracted once."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax
from flax import nnx
from jaxtyping import Array

from irisjax.errors import InputError, check_range
from irisjax.models.heads import Head
from irisjax.ops.checks import check_float
from irisjax.training.batches import Example
from irisjax.training.loop import (
    MAX_BATCH,
    M,
    Metrics,
    Plan,
    Trained,
    Trainer,
    check_rate,
    check_seed,
    fit,
    warm_cosine,
)

MOST_REPORTS = 50
MOST_EPOCHS = 10**6
MOST_HIDDEN_UNITS = 2**15  # a layer between two such holds 4 GB
CONSTANT_BELOW = 1e-6  # a feature's deviation, as a share of the largest
LEAST_DEVIATION_QUANTILE = 0.1


@dataclass(frozen=True)
class HeadRecipe:
    """A head's size, and how it is trained."""

    hidden: int
    """Units in each of the two hidden layers."""
    epochs: int
    """Passes over the training set."""
    batch: int
    """Examples in one step."""
    rate: float
    """The learning rate."""
    dropout: float = 0.5
    """The share of hidden units that each example leaves out."""
    standardise: bool = False
    """Scale each feature by the training set's mean and deviation."""
    anneal: bool = False
    """AdamW with warm-up and a cosine schedule, in place of plain Adam."""
    decay: float = 0.1
    """AdamW's weight decay."""
    seed: int = 42
    """Decides the first weights, the order of the examples and the dropout."""

    def check(self) -> None:
        """Raise `InputError` if a value is out of range."""
        check_range("hidden", self.hidden, at_least=1, at_most=MOST_HIDDEN_UNITS)
        check_range("epochs", self.epochs, at_least=1, at_most=MOST_EPOCHS)
        check_range("batch", self.batch, at_least=1, at_most=MAX_BATCH)
        check_rate(self.rate)
        check_range("dropout", self.dropout, at_least=0, at_most=0.99)
        check_range("decay", self.decay, at_least=0)
        check_seed(self.seed)


@jax.jit
def _outputs(head: Head, features: Array) -> Array:
    with jax.default_matmul_precision("highest"):  # a class is decided by the largest output
        return head(features)


def predict(head: Head, features: np.ndarray) -> np.ndarray:
    """Return the head's outputs `[N, O]` for features `[N, F]`, without dropout."""
    check_float("features", features, f"N {head.config['inputs']}")
    return np.asarray(_outputs(head, features))


def _standardise(head: Head, features: np.ndarray) -> None:
    """Give the head the features' means and deviations, with a floor so that a rare feature is not blown up."""
    deviations = features.std(axis=0) + 1e-9
    varying = deviations[deviations > deviations.max() * CONSTANT_BELOW]
    floor = np.quantile(varying, LEAST_DEVIATION_QUANTILE)
    head.centre.set_value(jnp.asarray(features.mean(axis=0), jnp.float32))
    head.spread.set_value(jnp.asarray(deviations.clip(min=floor), jnp.float32))


def _optimiser(recipe: HeadRecipe, steps: int) -> optax.GradientTransformation:
    if recipe.anneal:
        return optax.adamw(warm_cosine(recipe.rate, steps), weight_decay=recipe.decay)
    return optax.adam(recipe.rate)


def plan_of_epochs(
    recipe: HeadRecipe,
    count: int,
    model: M,
    loss: Callable[[M, Any, Array], tuple[Array, Metrics]],
    example: Example,
    evaluate: Callable[[M], Metrics] | None,
) -> Plan[M]:
    """Return the plan that goes through `count` rows in another order each epoch. `example` is given a row's number."""

    @lru_cache(4)
    def order_in(epoch: int) -> np.ndarray:
        return np.random.default_rng([recipe.seed, epoch]).permutation(count)

    def example_at(position: int, rng: np.random.Generator) -> Any:
        epoch, place = divmod(position, count)
        return example(order_in(epoch)[place], rng)

    steps = math.ceil(recipe.epochs * count / recipe.batch)
    plan = partial(Plan, steps=steps, batch=recipe.batch, seed=recipe.seed, reports=min(recipe.epochs, MOST_REPORTS))
    return plan(model, loss, example_at, _optimiser(recipe, steps), evaluate=evaluate)


def fit_head(
    recipe: HeadRecipe,
    features: np.ndarray,
    targets: np.ndarray,
    *,
    outputs: int,
    loss: Callable[[Array, Array], Any],
    evaluate: Callable[[Head], Metrics] | None = None,
    noise: np.ndarray | None = None,
    trainer: Trainer[Head] = fit,
) -> Trained[Head]:
    """Train a new head.

    Args:
        recipe: The head's size and training.
        features: `[N, F]` floats.
        targets: One for each row of features.
        outputs: How many values the head gives.
        loss: `loss(outputs, targets)` gives one value for each row.
        evaluate: As in `Plan`.
        noise: `[F]`, the deviation of the Gaussian noise that is added to each feature in training.
        trainer: What carries out the plan. By default it is trained in memory.
    """
    recipe.check()
    check_float("features", features, "N F")
    count, inputs = features.shape
    if len(targets) != count:
        raise InputError(f"there are {count} rows of features but {len(targets)} targets")
    head = Head(inputs, recipe.hidden, outputs, recipe.dropout, rngs=nnx.Rngs(recipe.seed))
    if recipe.standardise:
        _standardise(head, features)

    def example(row: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        if noise is None:
            return features[row], targets[row]
        return features[row] + noise * rng.standard_normal(inputs, np.float32), targets[row]

    def mean_loss(head: Head, batch: tuple[Array, Array], keys: Array) -> tuple[Array, Metrics]:
        seen, wanted = batch
        return loss(head(seen, keys), wanted).mean(), {}

    return trainer(plan_of_epochs(recipe, count, head, mean_loss, example, evaluate))
