import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy.optimize import rosen

from irisjax.transfer.lbfgs import PLAIN, Minimisation, minimise
from irisjax.transfer.start import plain_pixels
from irisjax.transfer.stopping import Progress, Status, StoppingRule

RULE = StoppingRule.after(200)


def rosenbrock(x):
    return (100 * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2).sum()


def walled(x):
    return jnp.where(x[0] > 1.5, jnp.nan, (x[0] - 1) ** 2 + 20)


def hilly(x):
    return 2 + jnp.cos(x[0] + 0.1)


def misleading(x):
    return 1 + x @ x, x + 1


PROBLEMS = [*map(jax.value_and_grad, (rosenbrock, walled, hilly)), misleading]


@jax.jit
def solve(number):
    def objective(x):
        return jax.lax.switch(number, PROBLEMS, x)

    return minimise(Minimisation(objective, jnp.zeros(4), objective(jnp.zeros(4))[0]), RULE)


def test_the_solver_finds_rosenbrocks_minimum():
    assert rosen(np.asarray(solve(0).best)) < 1e-6


def test_the_solver_steps_back_from_nan():
    assert solve(1).best[0] == pytest.approx(1, abs=0.01)


def test_the_solver_leaves_a_hilltop():
    assert solve(2).progress.losses[-1] == pytest.approx(1, abs=1e-3)


def test_a_wrong_gradient_ends_in_a_stall():
    progress = solve(3).progress
    assert RULE.status(progress) == Status.STALLED and progress.steps == 8


def textbook_losses(loss_and_gradient, x, count):
    """L-BFGS by dense matrices, with PyTorch's first step, and pixels clamped before each evaluation."""
    loss, gradient = loss_and_gradient(x)
    losses, pairs = [loss], []
    inverse = np.eye(len(x)) / max(np.abs(gradient).sum(), 1)
    while len(losses) < count:
        step = -inverse @ gradient
        x = np.clip(x + step, 0, 1)
        loss, following = loss_and_gradient(x)
        losses.append(loss)
        change, gradient = following - gradient, following
        pairs.append((step, change))
        inverse = np.eye(len(x)) * (step @ change) / (change @ change)
        for s, y in pairs:
            turn = np.eye(len(x)) - np.outer(s, y) / (s @ y)
            inverse = turn @ inverse @ turn.T + np.outer(s, s) / (s @ y)
    return np.minimum.accumulate(losses)


def test_the_papers_stepping_is_plain_lbfgs_on_clamped_pixels():
    rng = np.random.default_rng(0)
    weights, goal, start = rng.uniform([1, -0.1, 0], [30, 1.1, 1], (20, 3)).T.astype(np.float32)

    def loss(x):
        return (weights * (x.ravel() - goal) ** 2).sum()

    @jax.jit
    def losses(image):
        variables = plain_pixels(image)
        evaluate = jax.value_and_grad(lambda point: loss(variables.image_at(point)))
        problem = Minimisation(evaluate, variables.guess, loss(image), variables.project)
        return minimise(problem, StoppingRule.after(8), PLAIN).progress.losses

    expected = textbook_losses(lambda x: (loss(x), 2 * weights * (x - goal)), start, 8)
    np.testing.assert_allclose(losses(start.reshape(4, 5))[1:], expected, rtol=1e-3)
    assert ((goal < 0) | (goal > 1)).any() and expected[-1] < expected[0] / 20


@pytest.mark.parametrize(
    ("losses", "idle", "rule", "status"),
    [
        (100 * 0.8 ** np.arange(15), 0, StoppingRule(), Status.STEP_LIMIT),
        (100 * 0.9 ** np.arange(15), 0, StoppingRule(), Status.GOOD_ENOUGH),
        (100 * 0.9 ** np.arange(14), 0, StoppingRule(), Status.STEP_LIMIT),
        (100 * 0.9 ** np.arange(15), 0, StoppingRule.after(20), Status.STEP_LIMIT),
        (np.ones(12), 7, StoppingRule(), Status.STEP_LIMIT),
        (np.ones(12), 8, StoppingRule(), Status.STALLED),
        (np.zeros(1), 0, StoppingRule(), Status.CONVERGED),
        (np.full(1, np.nan), 0, StoppingRule(), Status.NOT_FINITE),
        (-(1.2 ** np.arange(15)), 0, StoppingRule(non_negative=False), Status.STEP_LIMIT),
        (-(1.01 ** np.arange(15)), 0, StoppingRule(non_negative=False), Status.GOOD_ENOUGH),
    ],
)
def test_the_stopping_rule(losses, idle, rule, status):
    progress = Progress(np.pad(losses, (0, 21 - len(losses)), "edge"), len(losses) - 1, idle)
    assert rule.status(progress) == status
