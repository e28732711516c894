"""Whole ellipses from their visible arcs.

In axes where a first guess is the unit circle, an ellipse is x^2 + y^2 = a (x^2 - y^2) + 2 b x y + c x + d y + e. That
is linear in its five coefficients. A penalty on a and b holds the guess's shape, and one on c and d its centre, where
the arcs leave them open. Reweighting with Cauchy's weights makes stray points count little.
"""

import math
from collections.abc import Sequence

import numpy as np

from irisjax.ops.ellipse import TINY, Ellipse

LEAST_POINTS = 5
PENALTY = np.diag([1, 1, 1 / 30, 1 / 30, 1e-6])  # on a, b, c, d and e
UNIT_X, UNIT_Y = np.eye(2)


def _ellipse_of(coefficients: Sequence[float], guess: Ellipse, to_unit: np.ndarray) -> Ellipse | None:
    """Return the ellipse in the picture's pixels, or None if the coefficients describe another conic."""
    a, b, c, d, e = coefficients
    determinant = 1 - a * a - b * b
    if determinant < TINY:
        return None
    u = ((1 + a) * c + b * d) / (2 * determinant)
    v = (b * c + (1 - a) * d) / (2 * determinant)
    level = e + (c * u + d * v) / 2
    if level < TINY:
        return None
    (xx, xy), (_, yy) = (to_unit @ [[1 - a, -b], [-b, 1 + a]] @ to_unit / level).tolist()
    mean = (xx + yy) / 2
    spread = math.hypot((xx - yy) / 2, xy)  # the quadratic form's eigenvalues are mean - spread and mean + spread
    if mean - spread < TINY:
        return None
    (p, q), (_, r) = to_unit.tolist()
    return Ellipse(
        x=guess.x + (r * u - q * v) / (p * r - q * q),
        y=guess.y + (p * v - q * u) / (p * r - q * q),
        major=(mean - spread) ** -0.5,
        minor=(mean + spread) ** -0.5,
        angle=math.atan2(-2 * xy, yy - xx) / 2,
    )


def fit_ellipses(
    points: np.ndarray,
    usable: np.ndarray,
    guess: Ellipse,
    *,
    stiffness: float | np.ndarray,
    tolerance: float,
    centring: float = 0.0,
    rounds: int = 3,
) -> list[Ellipse | None]:
    """Return an ellipse for each of several sets of points, or None for a set that gives none.

    Args:
        points: `[sets, 2, P]`, the x and the y of each set's points.
        usable: `[sets, P]`, how much each point counts, from 0 to 1.
        guess: Its shape and centre are kept where the points leave them open. Its size does not matter.
        stiffness: The weight of the guess against the points, for all sets or for each.
        tolerance: Points that miss by more than this many radii count little.
        centring: A further weight on the guess's centre, along its major axis.
        rounds: How often the points are weighed and fitted.
    """
    counts = np.count_nonzero(usable, axis=1)
    if counts.max() < LEAST_POINTS:
        return [None] * len(points)
    to_unit = np.array(guess.stretch(UNIT_X, UNIT_Y, -1))
    unit_points = to_unit @ (points - guess.centre[:, None])
    size = math.sqrt((np.square(unit_points).sum(1) * usable).sum() / usable.sum()) + TINY
    x, y = unit_points.swapaxes(0, 1) / size
    terms = np.array([x * x - y * y, 2 * x * y, x, y, np.ones_like(x)]).transpose(1, 2, 0)
    target = (x * x + y * y)[..., None]
    along = np.array([0, 0, math.cos(guess.angle), math.sin(guess.angle), 0])
    penalty = PENALTY * np.reshape(stiffness, (-1, 1, 1)) + centring * along * along[:, None]
    penalty = penalty * np.maximum(usable.sum(1), 1)[:, None, None]
    weights = usable[..., None]
    for _ in range(rounds):
        weighted = (terms * weights).swapaxes(1, 2)
        coefficients = np.linalg.solve(weighted @ terms + penalty, weighted @ target)
        misses = (terms @ coefficients - target) / 2  # in radii
        weights = usable[..., None] / (1 + np.square(misses / tolerance))
    return [
        _ellipse_of(row, guess, to_unit / size) if count >= LEAST_POINTS else None
        for row, count in zip(coefficients[..., 0].tolist(), counts, strict=True)
    ]


def fit_ellipse(
    points: np.ndarray, guess: Ellipse, weights: np.ndarray | None = None, *, rounds: int = 3, **options: float
) -> Ellipse | None:
    """Return `fit_ellipses` of one set of `[P, 2]` points, which count equally unless they have `weights`."""
    usable = np.ones(len(points)) if weights is None else weights
    return fit_ellipses(points.T[None], usable[None], guess, rounds=rounds, **options)[0]
