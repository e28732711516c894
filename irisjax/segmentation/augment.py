"""Training examples for segmenters: labelled pictures in other framings, and pictures without an eye.

A labelled picture is three 8-bit planes `[3, H, W]`: the picture, its labels, and its whole labels, which are those
that it would have without lids.
"""

from typing import NamedTuple

import cv2
import numpy as np

from irisjax.eye import IRIS, PUPIL, SCLERA, SKIN, UNKNOWN
from irisjax.segmentation.artefacts import other_camera, other_face
from irisjax.segmentation.fitting import is_slit
from irisjax.segmentation.profiles import profile
from irisjax.segmentation.rooms import room
from irisjax.segmentation.windows import VIEW_RADII

OPEN, CLOSED, NO_EYE = range(3)  # the network's classes of picture
UNDECIDED = -1  # a picture that may be of any class

ROOM_CHANCE = 0.07
SKIN_CHANCE = 0.04
PROFILE_CHANCE = 0.1  # in place of a fully labelled picture
BLINK_CHANCE = 0.25  # of taking the most hidden of several pupils, since blinks are rare in the pool and hard to tell
BLINK_DRAWS = 5
UNCROPPED_CHANCE = 0.25
SQUASHED_CHANCE = 0.12
QUARTER_TURN_CHANCE = 0.4
ANY_ANGLE_CHANCE = 0.2

LEAST_PUPIL_PIXELS = 8
LEAST_IRIS_PIXELS = 40

Shape = tuple[int, int]


class Shot(NamedTuple):
    """A float32 picture with white at 1, its labels, its whole labels and its class."""

    image: np.ndarray
    labels: np.ndarray
    whole: np.ndarray
    status: int


def disc_of(labels: np.ndarray) -> np.ndarray:
    """Return a mask of the iris and the pupil."""
    return (labels == IRIS) | (labels == PUPIL)


def iris_place(whole: np.ndarray) -> tuple[np.ndarray, float]:
    """Return the centre `[2]` and the radius of the iris in whole labels. The radius is 0 if they have none."""
    x, y, width, height = cv2.boundingRect(disc_of(whole).view(np.uint8))
    return np.array([x + width / 2, y + height / 2]), max(width, height) / 2


def random_turn(rng: np.random.Generator, boldness: float = 1.0) -> np.ndarray:
    """Return a 2x2 map that turns, stretches a little or at times a lot, and mirrors half of the time."""
    angle = rng.normal(0, 0.12)
    if rng.uniform() < boldness * ANY_ANGLE_CHANCE:
        angle = rng.uniform(0, 2 * np.pi)
    elif rng.uniform() < boldness * QUARTER_TURN_CHANCE:
        angle += np.pi / 2 * rng.choice([1, 2, 2, 3])
    turn = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
    stretch = rng.lognormal(0, 0.3 if rng.uniform() < boldness * SQUASHED_CHANCE else 0.09)
    return turn * [rng.choice([-1, 1]) * stretch, 1 / stretch]


def _is_shut(labels: np.ndarray) -> bool:
    shows_pupil = np.count_nonzero(labels == PUPIL) >= 2 * LEAST_PUPIL_PIXELS  # counted before any zoom
    return not shows_pupil and is_slit((labels >= SCLERA) & (labels <= PUPIL))


def shoot(planes: np.ndarray, shape: Shape, centre: np.ndarray, linear: np.ndarray, rng: np.random.Generator) -> Shot:
    """Return a labelled picture on another face, in `shape` about `centre`. `linear` maps its pixels to the planes'."""
    matrix = np.column_stack([linear, centre - 0.5 - linear @ (np.array(shape[::-1]) - 1) / 2])

    def warp(plane: np.ndarray, interpolation: int, border: int) -> np.ndarray:
        flags = interpolation | cv2.WARP_INVERSE_MAP
        return cv2.warpAffine(plane, matrix, shape[::-1], flags=flags, borderMode=border, borderValue=UNKNOWN)

    image = warp(planes[0], cv2.INTER_LINEAR, cv2.BORDER_REPLICATE) / np.float32(255)
    labels = warp(planes[1], cv2.INTER_NEAREST, cv2.BORDER_REPLICATE)
    whole = warp(planes[2], cv2.INTER_NEAREST, cv2.BORDER_CONSTANT)
    image, labels = other_face(image, labels, rng)
    if np.count_nonzero(labels == PUPIL) >= LEAST_PUPIL_PIXELS:
        return Shot(image, labels, whole, OPEN)
    if _is_shut(planes[1]):
        return Shot(image, labels, whole, CLOSED)
    return Shot(image, labels, whole, OPEN if np.count_nonzero(labels == IRIS) >= LEAST_IRIS_PIXELS else UNDECIDED)


def _pupil_in_view(planes: np.ndarray) -> float:
    _, labels, whole = planes
    return (np.count_nonzero(labels == PUPIL) + 1) / (np.count_nonzero(whole == PUPIL) + 1)


def pick(pool: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return one of the pool's `[N, 3, H, W]` labelled pictures, or at times a sketch of an eye in profile."""
    draws = rng.integers(len(pool), size=BLINK_DRAWS if rng.uniform() < BLINK_CHANCE else 1)
    planes = min((pool[number] for number in draws), key=_pupil_in_view)
    if rng.uniform() < PROFILE_CHANCE and planes[1].max() < UNKNOWN:
        return profile(planes.shape[-1], rng)
    return planes


def _close_up(planes: np.ndarray, shape: Shape, rng: np.random.Generator, closely: bool) -> Shot:
    """Return all of the picture or, if `closely`, mostly the view about the eye that the detector would choose."""
    size = np.array(planes.shape[:0:-1])
    centre, radius = iris_place(planes[2])
    span = size
    if closely and radius > 0 and rng.uniform() > UNCROPPED_CHANCE:
        span = np.minimum(VIEW_RADII * radius * rng.lognormal(0.05, 0.15), size)
    centre = np.clip(centre, span / 2, size - span / 2) + span * rng.normal(0, 0.07, 2)
    boldness = 0.3 if planes[1].max() == UNKNOWN else 1.0  # masks of the iris come from scanners, and teach fine detail
    linear = span[:, None] * random_turn(rng, boldness) * np.exp(rng.uniform(-0.22, 0.08)) / shape[::-1]
    return shoot(planes, shape, centre, linear, rng)


def without_eye(image: np.ndarray) -> Shot:
    """Return the labels of a picture that shows no eye."""
    return Shot(image, np.full(image.shape, SKIN, np.uint8), np.full(image.shape, SCLERA, np.uint8), NO_EYE)


def skin_alone(planes: np.ndarray, shape: Shape, rng: np.random.Generator) -> Shot:
    """Return a close view of lashes, a brow or the eye's corner. Where none is found, return a room."""
    side = min(planes.shape[1:])
    for _ in range(4):
        span = side * rng.uniform(0.15, 0.5)
        centre = rng.uniform(span / 2, side - span / 2, 2)
        shot = shoot(planes, shape, centre, random_turn(rng) * span / max(shape), rng)
        if shot.status != CLOSED and not disc_of(shot.whole).any():
            return shot._replace(status=NO_EYE)
    return without_eye(room(shape, rng))


def example(pool: np.ndarray, shape: Shape, rng: np.random.Generator, own_network: bool) -> dict[str, np.ndarray]:
    """Return one random training example: its 8-bit `image`, `labels` and `whole` labels in `shape`, and its `status`.

    Args:
        pool: `[N, 3, H, W]` labelled pictures.
        shape: The example's height and width.
        rng: Decides everything.
        own_network: Other networks are shown whole pictures, and cannot say that one shows no eye.
    """
    draw = rng.uniform()
    if not own_network:
        shot = _close_up(pool[rng.integers(len(pool))], shape, rng, closely=False)
    elif draw < ROOM_CHANCE:
        shot = without_eye(room(shape, rng))
    elif draw < ROOM_CHANCE + SKIN_CHANCE:
        shot = skin_alone(pick(pool, rng), shape, rng)
    else:
        shot = _close_up(pick(pool, rng), shape, rng, closely=True)
    image = other_camera(shot.image, shot.labels, rng)
    return {"image": image, "labels": shot.labels, "whole": shot.whole, "status": np.array(shot.status, np.int32)}
