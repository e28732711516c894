"""The options of style transfer that shape the compiled code, checked and in a form that `jit` can hash."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple, get_args

import numpy as np

from irisjax.errors import InputError, check_range
from irisjax.transfer.objective import LayerWeights, Objective, StyleLoss
from irisjax.transfer.stopping import StoppingRule

PAPERS_STEPS = 200
QUICK_BYTES_PER_PIXEL = 1200  # of an accelerator's memory: a third more than `benchmarks.accelerator` finds
EXACT_BYTES_PER_PIXEL = 3000


class Recipe(NamedTuple):
    """What to minimise, how, and after which numbers of steps to keep the image."""

    objective: Objective
    rule: StoppingRule
    keep: tuple[int, ...]
    is_quick: bool  # whether to aim at a low loss soon, and not at the lowest in the end
    paper: bool  # whether to run plain L-BFGS on the pixels
    differentiable: bool = False

    def pair_megabytes(self, pixels: int) -> float:
        """Return how much of an accelerator's memory one pair of crops with so many pixels each needs."""
        return pixels * (QUICK_BYTES_PER_PIXEL if self.is_quick else EXACT_BYTES_PER_PIXEL) / 1e6


def _layer_weights(name: str, layers: Mapping[str, float] | None, default: LayerWeights) -> LayerWeights:
    if layers is None:
        return default
    if not isinstance(layers, Mapping):
        raise InputError(f"`{name}` must give each layer's weight, as in {{'relu1_1': 1.0}}")
    for layer, weight in layers.items():
        check_range(f"the weight of {layer}", weight, at_least=0)
    return tuple((layer, float(weight)) for layer, weight in layers.items())


def _count(name: str, count: object, at_least: int) -> int:
    if not isinstance(count, int | np.integer) or count < at_least:
        raise InputError(f"`{name}` must be a whole number of at least {at_least}, not {count!r}")
    return int(count)


def make_recipe(
    *,
    steps: int | None = None,
    style_layers: Mapping[str, float] | None = None,
    content_layers: Mapping[str, float] | None = None,
    style_loss: StyleLoss = "stats",
    keep: Sequence[int] = (),
    paper: bool = False,
    has_extra_loss: bool = False,
) -> Recipe:
    """Return the recipe for these options of `style_transfer`, or raise `InputError`."""
    if style_loss not in get_args(StyleLoss):
        raise InputError(f"`style_loss` must be 'stats' or 'gram', not {style_loss!r}")
    objective = Objective(
        style_layers=_layer_weights("style_layers", style_layers, Objective().style_layers),
        content_layers=_layer_weights("content_layers", content_layers, Objective().content_layers),
        style_loss=style_loss,
    )
    if paper and steps is None:
        steps = PAPERS_STEPS
    rule = StoppingRule.after(None if steps is None else _count("steps", steps, at_least=1))
    if paper:
        rule = rule._replace(patience=rule.max_steps + 1)
    return Recipe(
        objective=objective,
        rule=rule._replace(non_negative=not has_extra_loss),
        keep=tuple(_count("keep", count, at_least=0) for count in keep),
        is_quick=steps is None,
        paper=bool(paper),
    )
