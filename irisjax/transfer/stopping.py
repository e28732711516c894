"""When the optimiser stops. To change the rule, change `StoppingRule.status`."""

from enum import IntEnum
from typing import NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

MAX_STEPS = 60  # evaluations of the loss, unless the caller fixes their number
TOLERANCE = 0.45  # the share by which `WINDOW` evaluations must lower the loss for the search to go on
WINDOW = 4  # evaluations over which progress is judged
LEAST_STEPS = 14  # evaluations before progress is judged at all
PATIENCE = 8  # evaluations without a new best loss before giving up


class Status(IntEnum):
    """Why the optimiser stopped on one image."""

    CONVERGED = 0  # the loss is zero, so no image is better
    STEP_LIMIT = 1  # the steps asked for were taken
    STALLED = 2  # the loss stopped falling before either
    NOT_FINITE = 3  # the input gives no finite loss
    GOOD_ENOUGH = 4  # the loss fell slowly; more steps would still lower it


class Progress(NamedTuple):
    """All that a stopping rule may look at."""

    losses: Float[Array, " S"]  # the start's loss, then the best after each evaluation; the last is the best so far
    steps: Int[Array, ""]  # evaluations so far
    idle: Int[Array, ""]  # evaluations since the last new best


class StoppingRule(NamedTuple):
    """Stop when the loss falls slowly or not at all, and at the latest after `max_steps` evaluations."""

    max_steps: int = MAX_STEPS
    tolerance: float = TOLERANCE  # with zero, slow progress never ends the search
    least_steps: int = LEAST_STEPS
    patience: int = PATIENCE
    non_negative: bool = True  # whether a loss of zero is the least possible

    @classmethod
    def after(cls, steps: int | None) -> "StoppingRule":
        """Return the rule that takes this many steps, or for None the default rule."""
        return cls() if steps is None else cls(max_steps=steps, tolerance=0.0)

    def status(self, progress: Progress) -> Int[Array, ""]:
        """Return why the search should end. `STEP_LIMIT` means that nothing but `max_steps` would end it."""
        best = progress.losses[-1]
        earlier = progress.losses[jnp.maximum(progress.steps - WINDOW, 0)]
        is_judged = (progress.steps >= self.least_steps) & (progress.idle == 0)
        falls_slowly = is_judged & (earlier - best < self.tolerance * jnp.abs(earlier))
        is_solved = (best <= 0) & self.non_negative
        status = jnp.where(progress.idle >= self.patience, Status.STALLED.value, Status.STEP_LIMIT.value)
        status = jnp.where(falls_slowly, Status.GOOD_ENOUGH.value, status)
        status = jnp.where(is_solved, Status.CONVERGED.value, status)
        return jnp.where(jnp.isfinite(best), status, Status.NOT_FINITE.value)

    def goes_on(self, progress: Progress) -> Bool[Array, ""]:
        """Return whether to take another step."""
        return (self.status(progress) == Status.STEP_LIMIT.value) & (progress.steps < self.max_steps)
