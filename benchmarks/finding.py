"""How often the right number of eyes is found, in rendered scenes from a generator that the detector never saw.

Training warps stored close-ups into small scenes. Here each camera is rendered at its own size, for people whom no
shipped model has seen, and the pictures without an eye are photographs and patterns that training never drew.
"""

from collections.abc import Callable
from typing import NamedTuple

import cv2
import numpy as np
from sklearn.datasets import load_sample_images

from irisjax.cli import run
from irisjax.data.datasets import FIRST_UNSEEN_PERSON
from irisjax.reports.tables import markdown
from irisjax.synth.camera import Camera
from irisjax.synth.render import random_camera, random_pose, render
from irisjax.weights.segmenters import load_segmenter

FIRST_PERSON = FIRST_UNSEEN_PERSON + 1000  # the costs of a layout were chosen on earlier people
VIEW_SHAPES = ((120, 160), (192, 192), (240, 320), (200, 320), (240, 240))
SHUT_CHANCE = 0.1  # for each view but the first
GREY_WEIGHTS = np.array([0.299, 0.587, 0.114])
SKINS = ((0.9, 0.72, 0.62), (0.72, 0.52, 0.4), (0.4, 0.27, 0.2))  # red, green and blue
IRISES = ((0.25, 0.14, 0.08), (0.35, 0.45, 0.55), (0.38, 0.4, 0.25))


class Scene(NamedTuple):
    """A picture, and how many eyes it shows."""

    image: np.ndarray
    eyes: int


def _camera(shape: tuple[int, int], radius: float, rng: np.random.Generator) -> Camera:
    offset = rng.uniform(-0.18, 0.18, 2) * shape[::-1]
    return random_camera(rng)._replace(
        shape=shape, iris_radius=radius, offset=tuple(offset), blur=rng.uniform(0.5, 1.3)
    )


def _shot(person: int, camera: Camera, rng: np.random.Generator, shut: bool = False) -> np.ndarray:
    pose = random_pose(rng, "any")
    return render(person, camera, pose._replace(openness=0) if shut else pose, rng).image


def _views(rows: int, columns: int) -> Callable[[int, np.random.Generator], Scene]:
    """Return a maker of like cameras' views in a grid. They differ in aim and gain, and some are upside down."""

    def make(person: int, rng: np.random.Generator) -> Scene:
        shape = VIEW_SHAPES[rng.integers(len(VIEW_SHAPES))]
        camera = _camera(shape, min(shape) * rng.uniform(0.11, 0.33), rng)
        views = []
        for number in range(rows * columns):
            aimed = camera._replace(offset=tuple(rng.uniform(-0.2, 0.2, 2) * shape[::-1]))
            view = _shot(person, aimed, rng, shut=number > 0 and rng.uniform() < SHUT_CHANCE)
            view = cv2.convertScaleAbs(view, alpha=rng.uniform(0.55, 1.1))
            views.append(cv2.flip(view, int(rng.integers(-1, 2))) if number % 2 else view)
        return Scene(np.vstack([np.hstack(row) for row in np.reshape(views, (rows, columns, *shape))]), len(views))

    return make


def _in_colour(camera: Camera, rng: np.random.Generator) -> Camera:
    """Return the camera with the greys that a colour photograph turns into."""
    skin, iris = (float(rng.choice(colours) @ GREY_WEIGHTS) for colours in (SKINS, IRISES))
    return camera._replace(tones=camera.tones._replace(skin=skin, sclera=0.8, iris=iris, pupil=0.05))


def _wide_crop(person: int, rng: np.random.Generator) -> Scene:
    camera = _camera((96, round(96 * rng.uniform(1.8, 3))), rng.uniform(24, 46), rng)
    return Scene(_shot(person, _in_colour(camera, rng) if rng.uniform() < 0.5 else camera, rng), 1)


def _photograph(shape: tuple[int, ...], rng: np.random.Generator) -> np.ndarray:
    """Return a part of one of scikit-learn's two photographs, a temple and a flower."""
    photo = cv2.cvtColor(PHOTOGRAPHS[rng.integers(2)], cv2.COLOR_RGB2GRAY)
    height, width = (np.array(photo.shape) * rng.uniform(0.25, 1)).astype(int)
    top, left = rng.integers(np.subtract(photo.shape, (height, width)) + 1)
    return cv2.resize(photo[top : top + height, left : left + width], shape[::-1])


def _face(person: int, rng: np.random.Generator) -> Scene:
    """Return two mirrored halves of a face, cut out as an oval before a photograph."""
    radius = rng.uniform(9, 22)
    camera = _in_colour(_camera((round(30 * radius), round(12 * radius)), radius, rng), rng)
    half = _shot(person, camera._replace(yaw=0, pitch=0, roll=0, offset=(0.7 * radius, -3 * radius), vignette=0), rng)
    face = np.pad(np.hstack([half, half[:, ::-1]]), [(0, 0), (round(8 * radius),) * 2])
    height, width = face.shape
    oval = cv2.ellipse(np.zeros_like(face), ((width / 2, height / 2), (23 * radius, 29 * radius), 0), 1, -1)
    return Scene(np.where(oval, face, _photograph(face.shape, rng)), 2)


def _pattern(shape: tuple[int, int], rng: np.random.Generator) -> np.ndarray:
    """Return a dim blur with straight bands across it."""
    y, x = np.indices(shape) / min(shape)
    image = rng.uniform(15, 120) * (1 + 0.5 * np.sin(rng.normal(0, 2) * x + rng.normal(0, 2) * y))
    for angle, offset in rng.uniform([0, -0.3], [np.pi, 0.3], (rng.integers(1, 4), 2)):
        across = (x - x.mean()) * np.cos(angle) + (y - 0.5) * np.sin(angle) - offset
        image *= 1 + rng.uniform(-0.8, 0.6) * np.exp(-np.square(across / rng.uniform(0.01, 0.1)))
    return cv2.convertScaleAbs(image + rng.normal(0, 2, shape))


def _no_eye(person: int, rng: np.random.Generator) -> Scene:
    height, width = VIEW_SHAPES[rng.integers(len(VIEW_SHAPES))]
    return Scene((_photograph if person % 2 else _pattern)((height, width * int(rng.integers(1, 3))), rng), 0)


PHOTOGRAPHS = load_sample_images().images
KINDS = {
    "one view": _views(1, 1),
    "two views side by side": _views(1, 2),
    "two views stacked": _views(2, 1),
    "four views stacked": _views(4, 1),
    "four views in a square": _views(2, 2),
    "a wide crop of one eye": _wide_crop,
    "a face before a photograph": _face,
    "no eye": _no_eye,
}


def scenes(count: int) -> dict[str, list[Scene]]:
    """Return about this many scenes, equally many of each kind."""
    made: dict[str, list[Scene]] = {kind: [] for kind in KINDS}
    for person in range(FIRST_PERSON, FIRST_PERSON + count // len(KINDS)):
        rng = np.random.default_rng(person)
        for kind, make in KINDS.items():
            made[kind].append(make(person, rng))
    return made


def main(count: int = 2000, segmenter: str = "default") -> None:
    """Print how many scenes of each kind get the right number of eyes.

    Args:
        count: How many scenes to render.
        segmenter: What finds the eyes.
    """
    loaded = load_segmenter(segmenter)
    rights = {}
    for kind, own in scenes(count).items():
        found = loaded.each_eye((scene.image for scene in own), glints=False)
        counts = (sum(eye.status != "no eye" for eye in eyes) for eyes in found)
        rights[kind] = [number == scene.eyes for number, scene in zip(counts, own, strict=True)]
    rights["all"] = [right for own in rights.values() for right in own]
    print(markdown([{"scenes": kind, "right": f"{sum(own)} of {len(own)}"} for kind, own in rights.items()]))


if __name__ == "__main__":
    run(main)
