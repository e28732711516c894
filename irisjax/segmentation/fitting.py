"""From a label map to an eye's outline, status and confidence.

Nothing here imports JAX, since worker processes do this work.
"""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from irisjax.eye import IRIS, PUPIL, SKIN, EyeStatus, Outline
from irisjax.segmentation.contours import largest_contour
from irisjax.segmentation.glints import find_glints, no_glints
from irisjax.segmentation.lids import find_lids, is_cap
from irisjax.segmentation.limbus import find_limbus
from irisjax.segmentation.pupil import Pupil, edge_reach, find_pupil, refine_pupils
from irisjax.segmentation.windows import Window

LEAST_TRUST = 0.5  # in the pupil; an eye with less has no outline
NO_SUPPORT, FULL_SUPPORT = 0.4, 0.8  # shares of the pupil's edge
FITTED_ODDS = 2  # the network judges its labels, and the fit to them is right so much more often
FOLLOWED_SUPPORT = 0.85  # of the first frame's support; a frame with less is measured on its own
SHUT_ASPECT = 0.24  # an opening that is narrower than this, and shows no pupil, is a shut eye's
CROP_MARGIN_CELLS = 8


def _with_odds(probability: float, factor: float) -> float:
    """Return the probability whose odds are greater by this factor."""
    return factor * probability / (factor * probability + 1 - probability)


class Beliefs(NamedTuple):
    """A network's probabilities that a picture shows an open eye, a closed eye and no eye."""

    open: float
    closed: float
    no_eye: float


class Judgement(NamedTuple):
    """What a network that sees through the lids adds to its labels."""

    whole: np.ndarray  # the labels that the eye would have without lids
    pupil: float  # the probability that the pupil is in view and right
    shape: float  # the probability that the limbus and the lids are right


class Prediction(NamedTuple):
    """What a network, or a user's mask, says about a picture."""

    labels: np.ndarray  # uint8, of the picture's size
    beliefs: Beliefs | None = None  # None if the labels are all there is to go by
    judgement: Judgement | None = None

    def doubted(self, factor: float) -> "Prediction":
        """Return the prediction with the odds of its pupil lowered by a factor, and those of any eye by its square.

        A right pupil is the stronger evidence: the network believes in an eye more readily than it finds one.
        """
        beliefs, judgement = self.beliefs, self.judgement
        if beliefs is not None:
            odds = np.multiply(beliefs, [factor**2, factor**2, 1])
            beliefs = Beliefs(*(odds / odds.sum()).tolist())
        if judgement is not None:
            judgement = judgement._replace(pupil=_with_odds(judgement.pupil, factor))
        return Prediction(self.labels, beliefs, judgement)


class Measurement(NamedTuple):
    """The fields of an `Eye` that fitting gives."""

    status: EyeStatus
    outline: Outline | None = None
    confidence: float = 0.0
    detection_score: float = 0.0


class Task(NamedTuple):
    """Frames that look alike, and the first one's prediction, all cut down to the eye so that they travel quickly."""

    images: Sequence[np.ndarray]
    prediction: Prediction
    origin: tuple[int, int]  # of the images, in the pixels that the outline is wanted in
    cell: float  # the size in pixels of the detail that the labels resolve
    with_glints: bool


def is_slit(opening: np.ndarray) -> bool:
    """Return whether a boolean mask of the space between the lids is empty or as narrow as a shut eye's."""
    points = cv2.findNonZero(opening.view(np.uint8))
    if points is None:
        return True
    _, sides, _ = cv2.minAreaRect(points)
    return min(sides) <= SHUT_ASPECT * max(sides)


def make_task(
    images: Sequence[np.ndarray],
    prediction: Prediction,
    cell: float,
    with_glints: bool = True,
    origin: tuple[int, int] = (0, 0),
) -> Task:
    """Return the task of measuring frames that look like the first, whose `prediction` resolves `cell` pixels."""
    labels, beliefs, judgement = prediction
    x, y, width, height = cv2.boundingRect(labels if judgement is None else labels | (judgement.whole >= IRIS))
    margin = round(CROP_MARGIN_CELLS * max(cell, 1))
    crop = Window(max(x - margin, 0), max(y - margin, 0), x + width + margin, y + height + margin)
    if judgement is not None:
        judgement = judgement._replace(whole=crop.cut(judgement.whole))
    return Task(
        images=[crop.cut(image) for image in images],
        prediction=Prediction(crop.cut(labels), beliefs, judgement),
        origin=(origin[0] + crop.left, origin[1] + crop.top),
        cell=cell,
        with_glints=with_glints,
    )


def _without_outline(prediction: Prediction, trust: float = 0.0) -> Measurement:
    """Tell a closed eye, and a picture without one, from an eye that is open but cannot be measured."""
    labels, beliefs, _ = prediction
    if beliefs is None:
        is_closed = not np.any(labels == PUPIL) and is_slit(labels > SKIN)
    elif beliefs.no_eye == max(beliefs):
        return Measurement("no eye")
    else:
        is_closed = beliefs.closed > beliefs.open + beliefs.no_eye
    return Measurement("closed") if is_closed else Measurement("unmeasured", confidence=trust, detection_score=trust)


def _trust_in(pupil: Pupil, prediction: Prediction) -> float:
    """Return how likely the pupil is to be right, by the network's word and by how well the picture's edge agrees."""
    _, beliefs, judgement = prediction
    belief = beliefs.open if beliefs else 1.0
    if judgement is not None:
        belief = _with_odds(judgement.pupil, FITTED_ODDS)
    return belief * float(np.interp(pupil.support, [NO_SUPPORT, FULL_SUPPORT], [0, 1]))


def _measure(image: np.ndarray, prediction: Prediction, cell: float) -> Measurement:
    """Return one picture's outline, without glints. The eye is open if its pupil can be trusted."""
    labels, _, judgement = prediction
    whole = labels if judgement is None else judgement.whole
    seen_edge = largest_contour(labels == PUPIL)
    pupil = find_pupil(image, labels, whole, cell) if len(seen_edge) else None
    if pupil is None:
        return _without_outline(prediction)
    trust = _trust_in(pupil, prediction)
    if trust < LEAST_TRUST:
        return _without_outline(prediction, trust)
    limbus, limbus_agreement = find_limbus(labels, whole, pupil.ellipse, cell)
    opening = largest_contour(labels > SKIN, holding=seen_edge[0])
    lids, lids_agreement = find_lids(opening, seen_edge, limbus, image.shape)
    if judgement is None and is_cap(pupil.ellipse, limbus, lids):
        return _without_outline(prediction)
    confidence = limbus_agreement * lids_agreement * (_with_odds(judgement.shape, FITTED_ODDS) if judgement else 1)
    return Measurement("open", Outline(pupil.ellipse, limbus, lids, no_glints()), min(confidence, trust), trust)


def _follow(task: Task, first: Measurement, outline: Outline) -> list[Measurement]:
    """Measure the pupil in each frame, starting from the first's. The limbus moves with it, and the lids stay."""
    reach = edge_reach(outline.pupil, task.cell)
    pupils = refine_pupils(task.images, task.prediction.labels, outline.pupil, reach)
    least_support = max(FOLLOWED_SUPPORT * pupils[0].support, NO_SUPPORT)
    measurements = []
    for image, (pupil, support) in zip(task.images, pupils, strict=True):
        if support < least_support:
            measurements.append(_measure(image, task.prediction, task.cell))
            continue
        limbus = outline.limbus.shifted(pupil.x - outline.pupil.x, pupil.y - outline.pupil.y)
        measurements.append(first._replace(outline=outline._replace(pupil=pupil, limbus=limbus)))
    return measurements


def _finished(measurement: Measurement, image: np.ndarray, task: Task) -> Measurement:
    """Add the glints, and move the outline out of the crop's pixels."""
    outline = measurement.outline
    if outline is None:
        return measurement
    if task.with_glints:
        outline = outline._replace(glints=find_glints(image, task.prediction.labels, outline.limbus))
    return measurement._replace(outline=outline.shifted(*task.origin))


def measure(task: Task) -> list[Measurement]:
    """Return a measurement for each of the task's frames."""
    first = _measure(task.images[0], task.prediction, task.cell)
    measurements = [first] * len(task.images)
    if first.outline is not None and len(task.images) > 1:
        measurements = _follow(task, first, first.outline)
    return [_finished(found, image, task) for found, image in zip(measurements, task.images, strict=True)]


def measure_all(tasks: Sequence[Task]) -> list[list[Measurement]]:
    """Return `measure` of each task. A worker process gets one such call at a time."""
    return [measure(task) for task in tasks]
