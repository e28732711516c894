"""Paints video frames quickly, as 8-bit pictures without sensor noise.

Trackers measure the pupil and the glints, so these are drawn anew in every frame, to a fraction of a pixel. All the
rest is a backdrop. It is painted at a modest resolution, and can serve until the eye has visibly moved.
"""

import math
from collections.abc import Sequence
from functools import cached_property
from itertools import groupby

import cv2
import numpy as np

from irisjax.eye import Axes, Outline, pixel_grid, window
from irisjax.ops.ellipse import Ellipse
from irisjax.synth.painter import Scene, lid_edge_pixels, paint

BACKDROP_PIXELS = 320 * 240  # a larger picture's backdrop is painted at this size and enlarged,
BACKDROP_IRIS_RADIUS = 44  # unless its iris would then be smaller than this, in pixels
BACKDROP_BLUR_PIXELS = 0.6
EDGE_PIXELS = 2.2  # the width of the pupil's and the glints' edges, which no blur softens afterwards
LID_SOFTNESS = 0.07  # in iris radii; a sharp lid across the pupil would join its outline and mislead ellipse fits
IRIS_TOLERANCE = 0.02  # in iris radii; the pupil may move and grow by about so much on one backdrop
BLURRED_EDGE = 1.5  # of a blurred pupil, in its own radii


def _resized(scene: Scene, factor: float) -> Scene:
    """Return the scene for a picture with `factor` times as many pixels each way."""

    def moved(position: float) -> float:
        return (position + 0.5) * factor - 0.5

    def resized_axes(axes: Axes) -> Axes:
        return Axes(moved(axes.x), moved(axes.y), axes.angle, axes.scale * factor)

    def resized_ellipse(ellipse: Ellipse) -> Ellipse:
        x, y, major, minor, angle = ellipse
        return Ellipse(moved(x), moved(y), major * factor, minor * factor, angle)

    height, width = scene.shape
    pupil, limbus, lids, _ = scene.outline
    lids = lids._replace(axes=resized_axes(lids.axes))
    return scene._replace(
        shape=(math.ceil(height * factor) + 1, math.ceil(width * factor) + 1),
        outline=Outline(resized_ellipse(pupil), resized_ellipse(limbus), lids, np.zeros((0, 3))),
        look=scene.look._replace(iris_radius=scene.look.iris_radius * factor),
        face=resized_axes(scene.face),
    )


def _backdrop_image(scene: Scene) -> np.ndarray:
    height, width = scene.shape
    factor = max(math.sqrt(BACKDROP_PIXELS / (height * width)), BACKDROP_IRIS_RADIUS / scene.face.scale)
    factor = min(factor, 1)
    canvas = paint(_resized(scene, factor), pupil_and_glints=False)
    image = cv2.GaussianBlur(cv2.convertScaleAbs(canvas, alpha=255), (3, 3), BACKDROP_BLUR_PIXELS)
    if factor < 1:  # exact, or processors that differ by one grey level here would then differ by two
        image = cv2.resize(image, None, fx=1 / factor, fy=1 / factor, interpolation=cv2.INTER_LINEAR_EXACT)
    return image[:height, :width]


def _uncovered(scene: Scene, reach: float) -> np.ndarray | None:
    """Return how much of each pixel within `reach` of the pupil lies between the lids, or None if all of them do."""
    pupil, lids = scene.outline.pupil, scene.outline.lids
    edge = float(lid_edge_pixels(scene))
    if np.min(lids.depths(*pupil.points(16).T)) > edge / 2 + reach / 2:
        return None
    rows, columns = window(pupil, scene.shape, reach)
    x, y = pixel_grid(scene.shape)
    depth = np.minimum.reduce(lids.depths(x[:, columns], y[rows]))
    uncovered = np.zeros(scene.shape, np.float32)
    uncovered[rows, columns] = np.clip(0.5 + depth / edge, 0, 1)
    return uncovered


def fill(
    images: np.ndarray,
    ellipses: np.ndarray,
    tone: float,
    uncovered: np.ndarray | None = None,
    edge: float = EDGE_PIXELS,
) -> None:
    """Fill one of `[N, 5]` ellipses on each of `[N, H, W]` 8-bit images, to a fraction of a pixel.

    Args:
        images: They are changed in place.
        ellipses: They should lie near each other, since the work is done in one box round them all.
        tone: It is 1 for white.
        uncovered: `[H, W]`, the share of each pixel that may be drawn on.
        edge: The width in pixels over which the cover falls. It is a half exactly on the outline.
    """
    reach = ellipses[:, 2:4].max() * (1 + edge / ellipses[:, 2:4].min() / 2)
    left, top = np.maximum(ellipses[:, :2].min(0) - reach, 0).astype(int)
    right, bottom = np.maximum(ellipses[:, :2].max(0) + reach + 1, 0).astype(int)
    below = images[:, top:bottom, left:right]
    x, y = pixel_grid(images.shape[1:])
    each = Ellipse(*ellipses.T.astype(np.float32)[..., None, None])
    depth = (1 - each.radius_at(x[:, left:right], y[top:bottom])) * np.sqrt(each.major * each.minor)
    cover = (0.5 + depth / edge).clip(0, 1)
    if uncovered is not None:
        cover *= uncovered[top:bottom, left:right]
    below[:] = np.rint(below + (255 * tone - below.astype(np.float32)) * cover).clip(0, 255)


def fill_glints(images: np.ndarray, glints: Sequence[np.ndarray], tone: float) -> None:
    """Draw round spots on `[N, H, W]` 8-bit images. Each image has its own `[L, 3]`: x, y and radius."""
    start = 0
    for count, alike in groupby(glints, len):
        spots = np.array(list(alike))
        for light in range(count):
            x, y, radius = spots[:, light].T
            fill(images[start : start + len(spots)], np.column_stack([x, y, radius, radius, 0 * x]), tone)
        start += len(spots)


class Backdrop:
    """All of a scene but its pupil and glints. It serves the frames that look nearly like that scene."""

    def __init__(self, scene: Scene) -> None:
        can_show_pupil = scene.outline.lids.opening > 2 * scene.outline.pupil.minor
        self.scene = scene._replace(tones=scene.tones._replace(lid_softness=LID_SOFTNESS * can_show_pupil))
        self.image = _backdrop_image(self.scene)
        self._uncovered = _uncovered(self.scene, EDGE_PIXELS + 2 * IRIS_TOLERANCE * scene.face.scale)

    def with_pupils(self, pupils: Sequence[Ellipse], glints: Sequence[np.ndarray]) -> np.ndarray:
        """Return `[N, H, W]` pictures, each with a crisp pupil and its own `[L, 3]` glints."""
        images = np.repeat(self.image[None], len(pupils), axis=0)
        fill(images, np.array(pupils), self.scene.tones.pupil, self._uncovered)
        fill_glints(images, glints, self.scene.tones.glint)
        return images

    @cached_property
    def blurred(self) -> np.ndarray:
        """The picture with a faint pupil that has no edge for a tracker to find, and without glints."""
        pupil, tones = self.scene.outline.pupil, self.scene.tones
        edge = BLURRED_EDGE * pupil.minor + EDGE_PIXELS
        image = self.image.copy()
        fill(image[None], np.array([pupil]), (tones.pupil + tones.iris) / 2, _uncovered(self.scene, 2 * edge), edge)
        return image
