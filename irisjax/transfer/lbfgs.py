"""jaxopt's L-BFGS at one evaluation of the loss for each step, with the guards that a fixed step lacks.

A line search would cost about five evaluations a step. `stopping.py` says when the search ends.
"""

import math
import warnings
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, NamedTuple, TypeVar

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float

from irisjax.ops.sharding import varying_like
from irisjax.transfer.stopping import Progress, StoppingRule

if TYPE_CHECKING:
    from jaxopt import LBFGS
    from jaxopt._src.lbfgs import LbfgsState

BACKTRACK = 0.3  # a step that is taken back is tried again at this share of its length
LEAST_COSINE = 1e-6  # between a step and its change in gradient, for the curvature to count as positive

Tree = TypeVar("Tree")
Point = Float[Array, " N"]
LossAndGradient = Callable[[Point], tuple[Array, Point]]


class Stepping(NamedTuple):
    """How L-BFGS chooses its steps."""

    history: int  # pairs of a step and its change in gradient, from which it learns the curvature
    first_scale: Callable[[Array, Point], Array]  # of the gradient while no curvature is known, from loss and gradient
    stretch: float = 1.0  # of its usual guess at a step's length
    allowed_climb: float = math.inf  # the share by which a step may raise the loss and still be taken


def _polyaks_scale(loss: Array, gradient: Point) -> Array:
    """Aim to remove the whole loss."""
    return jnp.where(loss == 0, 1, jnp.abs(loss)) / (jnp.vdot(gradient, gradient, precision="highest") + 1e-12)


def _pytorchs_scale(loss: Array, gradient: Point) -> Array:
    return 1 / jnp.maximum(jnp.abs(gradient).sum(), 1)


GUARDED = Stepping(history=12, first_scale=_polyaks_scale, stretch=1.8, allowed_climb=0.5)  # ReLU's kinks shorten steps
PLAIN = Stepping(history=100, first_scale=_pytorchs_scale)  # PyTorch's, as the style paper uses it


class Minimisation(NamedTuple):
    """What to minimise, and from where."""

    evaluate: LossAndGradient
    guess: Point  # the first point to try. The search goes on from zero if that is much better
    loss_at_zero: Array  # the result never exceeds it
    project: Callable[[Point], Point] = lambda point: point  # brings a point back within its bounds


class Descent(NamedTuple):
    """The optimiser between two steps."""

    point: Point
    solver: "LbfgsState"  # at `point`: the loss as `value`, its `grad`, and the curvature learnt so far
    step_size: Float[Array, ""]  # 1, or less after a step was taken back
    best: Point
    kept: tuple[Point, ...]  # the best point after each of the `keep` counts
    progress: Progress


def _choose(condition: Array, if_true: Tree, if_false: Tree) -> Tree:
    return jax.tree.map(partial(jnp.where, condition), if_true, if_false)


def _jaxopt(evaluate: LossAndGradient, history: int, step_size: ArrayLike) -> "LBFGS":
    """Return jaxopt's solver. It is imported only now, since it brings SciPy, which the style network does not need."""
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        from jaxopt import LBFGS

    return LBFGS(evaluate, value_and_grad=True, stepsize=lambda _: step_size, history_size=history, implicit_diff=False)


def _first_search(problem: Minimisation, stepping: Stepping, rule: StoppingRule, keep: tuple[int, ...]) -> Descent:
    """Start with a gradient of zero. The first step then evaluates the guess, and the loss is compiled only once."""
    zero = jnp.zeros_like(problem.guess)
    solver = _jaxopt(lambda _: (problem.loss_at_zero, zero), stepping.history, step_size=1.0)
    losses = jnp.full(rule.max_steps + 1, problem.loss_at_zero)
    search = Descent(
        point=problem.guess,
        solver=solver.init_state(problem.guess),
        step_size=jnp.float32(1),
        best=zero,
        kept=(zero,) * len(keep),
        progress=Progress(losses=losses, steps=jnp.int32(0), idle=jnp.int32(0)),
    )
    return varying_like(search, problem.loss_at_zero)


def _with_curvature(stepping: Stepping, solver: "LbfgsState", trial: "LbfgsState", s: Point) -> "LbfgsState":
    """Add the step `s` to the history. If the loss does not curve upwards along it, its slot is left unused."""
    y = trial.grad - solver.grad
    s_y = jnp.vdot(s, y, precision="highest")
    y_y = jnp.vdot(y, y, precision="highest")
    s_s = jnp.vdot(s, s, precision="highest")
    curves_up = jnp.isfinite(trial.value) & (s_y > LEAST_COSINE * jnp.sqrt(y_y * s_s) + 1e-30)
    s_y, y_y = _choose(curves_up, (s_y, y_y), (jnp.float32(1), jnp.float32(1)))  # keeps derivatives finite
    return solver._replace(
        iter_num=solver.iter_num + curves_up,
        s_history=trial.s_history,
        y_history=trial.y_history,
        rho_history=solver.rho_history.at[solver.iter_num % stepping.history].set(curves_up / s_y),
        gamma=jnp.where(curves_up, stepping.stretch * s_y / y_y, solver.gamma),
    )


def _advanced(progress: Progress, loss: Array, is_best: Array) -> Progress:
    steps = progress.steps + 1
    from_now_on = jnp.arange(len(progress.losses)) >= steps
    losses = jnp.where(is_best & from_now_on, loss, progress.losses)
    return Progress(losses=losses, steps=steps, idle=jnp.where(is_best, 0, progress.idle + 1))


def _finite(evaluate: LossAndGradient, point: Point) -> tuple[Array, Point]:
    """Return the loss and its gradient, or if any of them is not finite, an infinite loss and no gradient."""
    loss, gradient = evaluate(point)
    is_finite = jnp.isfinite(loss) & jnp.isfinite(gradient).all()
    return jnp.where(is_finite, loss, jnp.inf), jnp.where(is_finite, gradient, 0)


def _step(problem: Minimisation, stepping: Stepping, keep: tuple[int, ...], search: Descent) -> Descent:
    """Evaluate the loss once, where L-BFGS proposes, and move there unless it climbs too far."""
    solver = search.solver
    lbfgs = _jaxopt(partial(_finite, problem.evaluate), stepping.history, search.step_size)
    trial_point, trial = lbfgs.update(search.point, solver)
    climb = trial.value - solver.value
    is_taken = (climb <= 0) | (climb < stepping.allowed_climb * jnp.abs(solver.value))
    is_best = trial.value < search.progress.losses[-1]
    is_guess = search.progress.steps == 0

    value, gradient = _choose(is_taken, (trial.value, trial.grad), (solver.value, solver.grad))
    solver = _with_curvature(stepping, solver, trial, s=trial_point - search.point)
    gamma = jnp.where(solver.iter_num == 0, stepping.first_scale(value, gradient), solver.gamma)

    fallback = jnp.where(is_guess, 0, search.point)
    best = jnp.where(is_best, trial_point, search.best)
    progress = _advanced(search.progress, trial.value, is_best)
    kept = [jnp.where(progress.steps <= count, best, point) for count, point in zip(keep, search.kept, strict=True)]
    return Descent(
        point=jnp.where(is_taken, problem.project(trial_point), fallback),
        solver=solver._replace(value=value, grad=gradient, gamma=gamma),
        step_size=jnp.where(is_taken | is_guess, 1, BACKTRACK * search.step_size),
        best=best,
        kept=tuple(kept),
        progress=progress,
    )


def minimise(
    problem: Minimisation,
    rule: StoppingRule,
    stepping: Stepping = GUARDED,
    *,
    keep: tuple[int, ...] = (),
    differentiable: bool = False,
) -> Descent:
    """Minimise a loss.

    Args:
        problem: The loss and where to start.
        rule: When to stop.
        stepping: How to choose the steps.
        keep: Numbers of steps after which the best point is kept.
        differentiable: Whether to run a loop of fixed length, which reverse-mode differentiation needs.

    Returns:
        The search as it ended. `rule.status(search.progress)` says why.
    """
    search = _first_search(problem, stepping, rule, keep)
    step = partial(_step, problem, stepping, keep)
    if not differentiable:
        return jax.lax.while_loop(lambda search: rule.goes_on(search.progress), step, search)

    @jax.checkpoint
    def step_unless_ended(_: Array, search: Descent) -> Descent:
        return jax.lax.cond(rule.goes_on(search.progress), step, lambda search: search, search)

    return jax.lax.fori_loop(0, rule.max_steps, step_unless_ended, search)
