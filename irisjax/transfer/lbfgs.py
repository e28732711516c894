"""jaxopt's L-BFGS at one evaluation per step, with the guards that a fixed step lacks."""

import warnings
from collections.abc import Callable
from enum import IntEnum
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array

with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
    from jaxopt import LBFGS

HISTORY = 12
WINDOW = 4  # evaluations over which progress is judged
PATIENCE = 8  # evaluations without a new best before giving up


class Status(IntEnum):
    CONVERGED = 0  # the stopping rule was met
    STEP_LIMIT = 1  # the steps asked for were taken
    STALLED = 2  # the loss stopped falling before either
    NOT_FINITE = 3  # the input gives no finite loss


class Search(NamedTuple):
    point: Array
    state: Any
    damping: Array
    best: Array
    kept: tuple[Array, ...]  # the best point after each of the `keep` counts
    losses: Array  # the best loss before the first evaluation and after each
    steps: Array
    idle: Array
    status: Array


def _select(condition: Array, a: Any, b: Any) -> Any:
    return jax.tree.map(lambda x, y: jnp.where(condition, x, y), a, b)


def minimise(
    value_and_gradient: Callable[[Array], tuple[Array, Array]],
    guess: Array,
    loss_at_zero: Array,
    *,
    steps: int,
    tolerance: float = 0.0,
    keep: tuple[int, ...] = (),
    differentiable: bool = False,
) -> Search:
    """Minimise a non-negative loss from `guess`, or from zero if that is much better.

    Stops once `WINDOW` evaluations lower the loss by less than the share `tolerance`. A step that
    is not finite or climbs is taken back and shortened; a pair without positive curvature is dropped.
    """

    def solver(function: Any, damping: Any) -> LBFGS:
        return LBFGS(function, True, stepsize=lambda _: damping, history_size=HISTORY, implicit_diff=False)

    def step(search: Search) -> Search:
        old, count, lowest = search.state, search.steps + 1, search.losses[-1]
        point, new = solver(value_and_gradient, search.damping).update(search.point, old)
        finite = jnp.isfinite(new.value) & jnp.isfinite(new.grad).all()
        accept = finite & (new.value <= 1.5 * old.value)
        s, y = point - search.point, jnp.where(finite, new.grad - old.grad, 0)
        sy, yy = jnp.vdot(s, y), jnp.vdot(y, y)
        curved = sy > 1e-6 * jnp.sqrt(yy * jnp.vdot(s, s)) + 1e-30
        sy, yy = jnp.where(curved, sy, 1), jnp.where(curved, yy, 1)
        learnt = old._replace(
            iter_num=new.iter_num,
            s_history=new.s_history,
            y_history=new.y_history,
            rho_history=old.rho_history.at[old.iter_num % HISTORY].set(1 / sy),
            gamma=sy / yy,
        )
        value, gradient = _select(accept, (new.value, new.grad), (old.value, old.grad))
        state = _select(curved, learnt, old)._replace(value=value, grad=gradient)
        polyak = 0.7 * value / (jnp.vdot(gradient, gradient) + 1e-12)  # the step while no curvature is known
        state = state._replace(gamma=jnp.where(state.iter_num == 0, polyak, state.gamma))
        better = finite & (new.value < lowest)
        losses = jnp.where(better & (jnp.arange(steps + 1) >= count), new.value, search.losses)
        best, idle = jnp.where(better, point, search.best), jnp.where(better, 0, search.idle + 1)
        slow = better & (count > 2 * WINDOW) & (new.value > (1 - tolerance) * losses[count - WINDOW])
        return Search(
            jnp.where(accept, point, search.point * (count > 1)),
            state,
            jnp.where(accept | (count == 1), 1, 0.3 * search.damping),
            best,
            tuple(jnp.where(count <= at, best, kept) for at, kept in zip(keep, search.kept, strict=True)),
            losses,
            count,
            idle,
            jnp.select([slow | (losses[-1] <= 0), idle >= PATIENCE], [Status.CONVERGED, Status.STALLED], search.status),
        )

    def running(search: Search) -> Array:
        return (search.status == Status.STEP_LIMIT) & (search.steps < steps)

    # With a zero gradient the first step evaluates the guess itself, so the loss is compiled once.
    zero = jnp.zeros_like(guess)
    search = Search(
        guess,
        solver(lambda _: (loss_at_zero, zero), 1.0).init_state(guess),
        jnp.float32(1),
        zero,
        (zero,) * len(keep),
        jnp.full(steps + 1, loss_at_zero),
        jnp.int32(0),
        jnp.int32(0),
        jnp.select(
            [~jnp.isfinite(loss_at_zero), loss_at_zero <= 0], [Status.NOT_FINITE, Status.CONVERGED], Status.STEP_LIMIT
        ),
    )
    if differentiable:
        guarded = jax.checkpoint(lambda _, s: jax.lax.cond(running(s), step, lambda s: s, s))
        return jax.lax.fori_loop(0, steps, guarded, search)
    return jax.lax.while_loop(running, step, search)
