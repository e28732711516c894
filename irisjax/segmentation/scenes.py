"""Training examples for the detector: views in rows and grids, faces, collages, and pictures without an eye."""

import math
from typing import NamedTuple

import cv2
import numpy as np

from irisjax.models.unet import DETECTOR_CELL, SIDE
from irisjax.segmentation import augment
from irisjax.segmentation.artefacts import other_camera, smooth_noise
from irisjax.segmentation.augment import Shape, disc_of, iris_place
from irisjax.segmentation.detection import level_shape, padded
from irisjax.segmentation.rooms import add_writing, room
from irisjax.segmentation.windows import Window, shrink

GRIDS = {(1, 1): 34, (1, 2): 24, (2, 1): 6, (1, 3): 3, (3, 1): 2, (1, 4): 2, (4, 1): 7, (2, 2): 5, (2, 3): 2, (3, 3): 1}
SOMETIMES = 0.12  # the chance of each rarity: an empty view, a wide crop, a gap between views, writing
LEAST_RADIUS = 2.5  # pixels; a smaller iris need not be found
LEAST_IN_VIEW = 0.15  # of an iris's area


class Mark(NamedTuple):
    """An eye in a scene, in pixels."""

    x: float
    y: float
    radius: float
    is_open: bool
    must_be_found: bool


Marked = tuple[np.ndarray, list[Mark]]


def _view(planes: np.ndarray, box: Window, centre: np.ndarray, linear: np.ndarray, rng: np.random.Generator) -> Marked:
    """Return what `augment.shoot` shows in a box of the scene, and the mark of its eye."""
    finer = 2 if max(box.width, box.height) <= SIDE // 2 else 1
    shot = augment.shoot(planes, (finer * box.height, finer * box.width), centre, linear / finer, rng)
    image = shrink(shot.image, (box.height, box.width))
    place, radius = iris_place(shot.whole)
    if radius == 0:
        return image, [Mark(*box.centre, box.width / 2, False, False)]
    is_open = np.count_nonzero(disc_of(shot.labels)) > LEAST_IN_VIEW * np.count_nonzero(disc_of(shot.whole))
    area = np.count_nonzero(disc_of(planes[2])) / abs(np.linalg.det(linear / finer))
    is_plain = radius > LEAST_RADIUS * finer and np.count_nonzero(disc_of(shot.whole)) > LEAST_IN_VIEW * area
    x, y = place / finer + box.origin
    return image, [Mark(x, y, radius / finer, bool(is_open), is_plain)]


def _camera_view(planes: np.ndarray, box: Window, stretch: np.ndarray, rng: np.random.Generator) -> Marked:
    """Return a box that one camera fills. `stretch` is how much the scene is stretched along x and y."""
    side = planes.shape[-1]
    sides = np.array([box.width, box.height]) / stretch
    step = side * np.exp(rng.uniform(-0.35, 0.15)) / (sides.max() ** 0.7 * sides.min() ** 0.3)
    iris, radius = iris_place(planes[2])
    centre = side / 2 + (iris - side / 2) * rng.uniform() * (radius > 0)
    turn = augment.random_turn(rng) * step
    centre += turn @ (sides * rng.normal(0, 0.3 if rng.uniform() < 2 * SOMETIMES else 0.08, 2).clip(-0.45, 0.45))
    return _view(planes, box, centre, turn / stretch, rng)


def _nothing(pool: np.ndarray, shape: Shape, rng: np.random.Generator) -> np.ndarray:
    if rng.uniform() < 2 * SOMETIMES:
        return augment.skin_alone(pool[rng.integers(len(pool))], shape, rng).image
    return room(shape, rng)


def _grid(pool: np.ndarray, rng: np.random.Generator) -> Marked:
    """Return one view, or several in a row, a column or a grid."""
    rows, columns = list(GRIDS)[rng.choice(len(GRIDS), p=np.divide(list(GRIDS.values()), sum(GRIDS.values())))]
    aspect = rng.uniform(1.7, 3.2) if rng.uniform() < 2 * SOMETIMES / columns else rng.choice([0.75, 1, 1, 1.33, 1.6])
    true_shape = (100 * rows, round(100 * aspect * columns))
    shape = level_shape(true_shape, SIDE)
    stretch = np.divide(shape, true_shape)[::-1]
    image = np.full(shape, rng.choice([0, 0, 0.5, 1]), np.float32)
    gap = int(rng.integers(1, 5)) if rng.uniform() < SOMETIMES else 0
    planes = augment.pick(pool, rng)
    is_one_person = rng.uniform() < 0.4  # then no seam gives the layout away
    marks = []
    for left, top, right, bottom in Window.whole(shape).grid(rows, columns):
        box = Window(left + gap, top + gap, right - gap, bottom - gap)
        view, own = _camera_view(planes if is_one_person else augment.pick(pool, rng), box, stretch, rng)
        if rows * columns > 1 and rng.uniform() < SOMETIMES / 3:
            view, own = _nothing(pool, view.shape, rng) * rng.uniform(), []
        box.cut(image)[:] = view * (0.45 / (view.mean() + 0.05)) ** rng.uniform(0, 1) if own else view
        marks += own
    return image, marks


def _add_face(image: np.ndarray, planes: np.ndarray, rng: np.random.Generator) -> list[Mark]:
    """Draw hair, a head, nostrils and a mouth, and blend two eyes in. Lengths are in iris radii."""
    radius = np.exp(rng.uniform(np.log(LEAST_RADIUS + 0.5), np.log(11)))
    middle = rng.normal(0.5, 0.15, 2) * image.shape[::-1]
    roll = rng.normal(0, 0.2) + np.pi / 2 * rng.choice(4, p=[0.85, 0.05, 0.05, 0.05])
    turn = np.array([[np.cos(roll), -np.sin(roll)], [np.sin(roll), np.cos(roll)]])
    skin = rng.uniform(0.25, 0.8)
    hair, head = (0, -1, 29, 36, rng.uniform(0, 1.2)), (0, 3, 25, 33, 1)
    mouth = (0, 11.5, 9, rng.uniform(0.4, 3), rng.uniform())
    nostrils = [(x, 7, 1.7, rng.uniform(0.5, 1.5), rng.uniform(0.1, 0.7)) for x in (-1.5, 1.5)]
    for x, y, width, height, shade in (hair, head, mouth, *nostrils):
        oval = (middle + turn @ [x, y] * radius).tolist(), (width * radius, height * radius), math.degrees(roll)
        cv2.ellipse(image, oval, skin * shade, -1)
    image[:] = cv2.GaussianBlur(image * (1 + 0.1 * smooth_noise(rng, image.shape, 8)), (0, 0), radius / 6)

    iris, own_radius = iris_place(planes[2])
    apart = rng.uniform(4, 5.6)
    marks = []
    for side in (-1, 1):
        x, y = (middle + turn @ [side * apart, 0] * radius).tolist()
        box = Window.whole(image.shape).around(x, y, 7 * radius)
        linear = np.diag([side, 1]) @ turn.T * max(own_radius, 1) / radius
        from_eye = np.subtract(box.centre, (x, y))
        if np.abs(from_eye).max() > 3 * radius:
            continue
        view, own = _view(planes, box, iris + linear @ from_eye, linear, rng)
        rows, columns = np.ogrid[box.top : box.bottom, box.left : box.right]
        cover = np.clip(3.5 - np.hypot(columns - x, rows - y) / radius, 0, 1)
        box.cut(image)[:] += cover * (view * skin / (np.median(view) + 0.05) - box.cut(image))
        marks += own
    return marks


def _face(pool: np.ndarray, rng: np.random.Generator) -> Marked:
    image = room((rng.choice([SIDE, SIDE, SIDE // 2]), SIDE), rng)
    return image, _add_face(image, pool[rng.integers(len(pool))], rng)


def _collage(pool: np.ndarray, rng: np.random.Generator) -> Marked:
    """Return views of any sizes that lie anywhere on a room, or on a larger view."""
    whole = Window(0, 0, SIDE, SIDE)
    image = room((SIDE, SIDE), rng)
    marks: list[Mark] = []
    if rng.uniform() < 2 * SOMETIMES:
        image, marks = _camera_view(augment.pick(pool, rng), whole, np.ones(2), rng)
    for _ in range(rng.integers(1, 4)):
        box = whole.around(rng.uniform(0, SIDE), rng.uniform(0, SIDE), rng.uniform(20, 64))
        if all(box.distance_to(mark.x, mark.y) > mark.radius for mark in marks):
            box.cut(image)[:], own = _camera_view(augment.pick(pool, rng), box, np.ones(2), rng)
            marks += own
    return image, marks


def _empty(pool: np.ndarray, rng: np.random.Generator) -> Marked:
    return _nothing(pool, (rng.choice([SIDE, SIDE, int(rng.integers(SIDE // 3, SIDE))]), SIDE), rng), []


def _answers(marks: list[Mark]) -> tuple[np.ndarray, np.ndarray]:
    """Return what the detector should answer in each cell, and how much each cell counts.

    The cells about an iris's centre count once in all. A ring round them, where either answer will do, does not count.
    """
    y, x = (np.indices((SIDE // DETECTOR_CELL,) * 2) + 0.5) * DETECTOR_CELL
    answers = np.zeros((*x.shape, 4), np.float32)
    weights = np.ones(x.shape, np.float32)
    for mark in marks:
        weights[np.hypot(mark.x - x, mark.y - y) < mark.radius * (1 if mark.is_open else 1.6) + DETECTOR_CELL] = 0
    for mark in marks:
        if mark.must_be_found:
            near = np.hypot(mark.x - x, mark.y - y) < max(mark.radius / 2, 0.75 * DETECTOR_CELL)
            way = (mark.x - x) / mark.radius, (mark.y - y) / mark.radius
            values = np.broadcast_arrays(1, *way, math.log(mark.radius / DETECTOR_CELL))
            answers[near] = np.stack(values, -1)[near]
            weights[near] = 1 / near.sum()
    return answers, weights


def example(pool: np.ndarray, rng: np.random.Generator) -> dict[str, np.ndarray]:
    """Return a random scene's 8-bit `image`, with the detector's right `answers` and their `weights`.

    `pool` holds `[N, 3, H, W]` labelled pictures, as `augment` describes them.
    """
    make = (_grid, _face, _collage, _empty)[rng.choice(4, p=[0.5, 0.12, 0.06, 0.32])]
    image, marks = make(pool, rng)
    if rng.uniform() < SOMETIMES:
        add_writing(image, rng)
    pixels = other_camera(np.minimum(image, 1.2), np.zeros(image.shape, np.uint8), rng)
    answers, weights = _answers(marks)
    return {"image": padded(pixels), "answers": answers, "weights": weights}
