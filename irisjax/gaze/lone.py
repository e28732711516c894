"""A rough gaze direction from a single picture, without a rest to compare with and without training.

The pupil's shape tells how the eye is turned against the camera, and its place between the eye's corners tells how
much of that is the head's. The eye model predicts both for many candidates, and Bayes' rule weighs them.
"""

from functools import cache
from typing import NamedTuple

import numpy as np

from irisjax.eye import Eye, Outline
from irisjax.gaze import eye_model
from irisjax.gaze.eye_fit import USUAL_DISTANCE, lids_middle
from irisjax.gaze.eye_model import LIMBUS_RADIUS, PUPIL_ARM, TOWARDS_CAMERA, length, turned, unit
from irisjax.gaze.table import GOOD, Gaze, rounded_gaze

CORNERS = np.array([[-13.0, 0.8, -6.0], [13.0, 0.8, -6.0]])  # millimetres from the eyeball's centre, facing the camera
CORNERS_FOLLOW = 0.25  # the share of the pupil's rise and fall that the corners go along with
CANDIDATES = 12_000
EDGE_PIXELS = 2

# Standard deviations.
GAZE_SPREAD = 0.35  # of the gaze in the head, as a tangent
CAMERA_SPREAD = 0.28  # of the head against the camera, as a tangent
SHAPE_SPREAD = 0.025  # of the pupil's elongation
CORNERS_SPREAD = 0.5  # of the corners' middle, in millimetres
UNSEEN_CORNERS_SPREAD = 5.0  # the same, where a corner lies outside the picture


class _Candidates(NamedTuple):
    degrees: np.ndarray  # [N, 2], the yaw and pitch of the gaze in the head
    elongation: np.ndarray  # [N, 2]
    from_corners: np.ndarray  # [N, 2], the pupil's place in millimetres at the iris's distance


@cache
def _candidates() -> _Candidates:
    """Return random turns of eye and head, as a camera at the usual distance would see them."""
    tangents = np.random.default_rng(0).standard_normal((2, CANDIDATES // 2, 2))
    tangents = np.concatenate([tangents, -tangents], axis=1)  # so that they favour no side
    in_head = unit(np.insert(GAZE_SPREAD * tangents[0], 2, -1, axis=1))
    head = unit(np.insert(CAMERA_SPREAD * tangents[1], 2, -1, axis=1))
    centre = -USUAL_DISTANCE * TOWARDS_CAMERA - PUPIL_ARM * head
    pupil = centre + PUPIL_ARM * turned(in_head, TOWARDS_CAMERA, head)
    corners_in_head = CORNERS[:, None] + CORNERS_FOLLOW * PUPIL_ARM * in_head * [0, 1, 0]
    corners = centre + turned(corners_in_head, TOWARDS_CAMERA, head)
    towards_corners = (corners[..., :2] / corners[..., 2:]).mean(0)
    return _Candidates(
        degrees=eye_model.yaw_and_pitch(in_head),
        elongation=eye_model.pupil_elongation(centre, unit(pupil)),
        from_corners=pupil[:, :2] - towards_corners * pupil[:, 2:],
    )


def _shows_corners(outline: Outline, shape: tuple[int, ...]) -> bool:
    upper, _ = outline.lids.points()
    corners = upper[[0, -1]]
    height, width = shape
    return bool((corners > EDGE_PIXELS).all() and (corners < np.array([width, height]) - 1 - EDGE_PIXELS).all())


def lone_gaze(outline: Outline, shape: tuple[int, ...]) -> np.ndarray:
    """Return `[2]` degrees by which an eye is turned in the head, towards the right and the bottom of its picture.

    `shape` is the picture's height and width. Where the picture tells little, the answer is near zero.
    """
    pupil = outline.pupil
    elongation = eye_model.elongation(np.array(pupil.major / pupil.minor), np.array(pupil.angle))
    from_corners = (pupil.centre - lids_middle(outline)) * LIMBUS_RADIUS / outline.limbus.major
    corners_spread = CORNERS_SPREAD if _shows_corners(outline, shape) else UNSEEN_CORNERS_SPREAD
    candidates = _candidates()
    shape_errors = length(candidates.elongation - elongation) / SHAPE_SPREAD
    corner_errors = length(candidates.from_corners - from_corners) / corners_spread
    squared_errors = shape_errors**2 + corner_errors**2
    weights = np.exp((squared_errors.min() - squared_errors) / 2)
    return weights @ candidates.degrees / weights.sum()


def gaze_of_picture(eye: Eye, number: int) -> Gaze:
    """Return the table's row for the eye with this number in a lone picture."""
    if eye.outline is None:
        return Gaze(number, eye.status, openness=0.0 if eye.status == "closed" else None)
    yaw, pitch = lone_gaze(eye.outline, eye.image.shape).tolist()
    return rounded_gaze(Gaze(number, "open", GOOD, yaw, pitch))
