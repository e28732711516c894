"""Gaze models that are learnt for one camera set-up: fixed features, and a small head on them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple

import numpy as np
import optax
from jaxtyping import Array

from irisjax.errors import InputError
from irisjax.eye import Eye
from irisjax.gaze.features import LANDMARKS, PUPIL_LANDMARKS, CentredAppearance, WholeAppearance, landmarks
from irisjax.models.heads import Head
from irisjax.models.resnet import ResNet50
from irisjax.ops.checks import check_float
from irisjax.ops.metrics import angular_error
from irisjax.training.heads import HeadRecipe, fit_head, predict
from irisjax.training.loop import Trainer, fit

GazeKind = Literal["model", "appearance"]  # the paper's words for features from landmarks, and from pixels
GazeFeatures = Callable[[Sequence[Eye]], np.ndarray]

PAPER_GAZE_HEAD = HeadRecipe(hidden=64, epochs=500, batch=128, rate=1e-5)
_ANNEALED = replace(PAPER_GAZE_HEAD, dropout=0, standardise=True, anneal=True)
GAZE_HEADS: dict[GazeKind, HeadRecipe] = {
    "model": replace(_ANNEALED, epochs=200, rate=1e-2, decay=0.3),
    "appearance": replace(_ANNEALED, epochs=40, rate=1e-3, decay=20),
}
LANDMARK_NOISE_DEVIATIONS = 0.5
TEST_ERROR = "test error in degrees"
LEAST_LENGTH = 1e-6  # keeps the loss finite for an output of zero


def gaze_features(resnet: ResNet50 | None, window: int | None, tilts: bool) -> GazeFeatures:
    """Return the function from open eyes to a gaze model's features `[N, F]`.

    Args:
        resnet: The backbone of an appearance-based model. Without one, the features are landmarks.
        window: The side of the square that the backbone sees, in pixels, or None for the whole picture.
        tilts: As in `landmarks`.
    """
    if resnet is None:
        return lambda eyes: np.stack([landmarks(eye, tilts) for eye in eyes])
    if window is None:
        return WholeAppearance(resnet)
    return CentredAppearance(resnet, window)


@dataclass(eq=False)
class GazeModel:
    """Call it on eyes to get unit vectors `[N, 3]`, which are NaN where an eye is not open.

    Attributes:
        head: Maps features to directions.
        features: Gives the features of open eyes.
        notes: What was recorded in training. `camera` names the set-up, and `shape` is its pictures' height and width.
    """

    head: Head
    features: GazeFeatures
    notes: Mapping[str, Any]

    def refusal(self, eye: Eye) -> str | None:
        """Return why the picture cannot come from this model's camera, or None if it can."""
        height, width = eye.image.shape
        rows, columns = self.notes["shape"]
        if (height, width) == (rows, columns):
            return None
        return f"is {width}x{height}, but the gaze model is for the {columns}x{rows} camera '{self.notes['camera']}'"

    def __call__(self, eyes: Sequence[Eye]) -> np.ndarray:
        for eye in eyes:
            if refusal := self.refusal(eye):
                raise InputError(f"an image {refusal}")
        gaze = np.full((len(eyes), 3), np.nan, np.float32)
        open_rows = [row for row, eye in enumerate(eyes) if eye.status == "open"]
        if open_rows:
            directions = predict(self.head, self.features([eyes[row] for row in open_rows]))
            gaze[open_rows] = directions / np.linalg.norm(directions, axis=1, keepdims=True)
        return gaze


class GazeExamples(NamedTuple):
    """Features `[N, F]`, and the true direction of gaze `[N, 3]` for each row."""

    features: np.ndarray
    directions: np.ndarray


class FittedGaze(NamedTuple):
    """A trained head, its mean test error in degrees, and the error of always guessing the training set's mean."""

    head: Head
    error: float
    error_of_mean: float


def landmark_noise(features: np.ndarray) -> np.ndarray:
    """Return how much noise to add in training to each of the landmarks `[N, 19]`.

    The pupil's get none, since only they are fitted to the picture's own edge. So the head learns to trust them most.
    """
    check_float("features", features, f"N {LANDMARKS}")
    noise = LANDMARK_NOISE_DEVIATIONS * features.std(axis=0)
    noise[:PUPIL_LANDMARKS] = 0
    return noise


def cosine_loss(outputs: Array, directions: Array) -> Any:
    """Return one minus the cosine between each `[N, 3]` output and its true direction."""
    return optax.cosine_distance(outputs, directions, epsilon=LEAST_LENGTH)


def fit_gaze(
    recipe: HeadRecipe,
    train: GazeExamples,
    test: GazeExamples,
    noise: np.ndarray | None = None,
    trainer: Trainer[Head] = fit,
) -> FittedGaze:
    """Train a head to point in the direction of gaze, by the cosine loss. `noise` and `trainer` are `fit_head`'s."""
    check_float("the training directions", train.directions, "N 3")
    check_float("the test directions", test.directions, "N 3")

    def evaluate(head: Head) -> dict[str, float]:
        return {TEST_ERROR: angular_error(predict(head, test.features), test.directions).mean()}

    head, history = fit_head(
        recipe,
        train.features,
        train.directions,
        outputs=3,
        loss=cosine_loss,
        evaluate=evaluate,
        noise=noise,
        trainer=trainer,
    )
    mean_direction = np.broadcast_to(train.directions.mean(axis=0), test.directions.shape)
    error_of_mean = float(angular_error(mean_direction, test.directions).mean())
    return FittedGaze(head, error=history[-1][TEST_ERROR], error_of_mean=error_of_mean)
