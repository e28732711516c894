"""Finding every eye of a picture, wherever it is and whatever its size.

The network knows close-ups of one eye. So it is shown the whole picture, then squares along it and a window about each
round spot, and at last a window centred on each iris that those showed. Only an iris that it still sees there counts.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import cv2
import numpy as np

from irisjax.eye import IRIS, Eye
from irisjax.ops.ellipse import Ellipse
from irisjax.segmentation.blobs import Blob, find_blobs
from irisjax.segmentation.windows import Window

Segment = Callable[[list[np.ndarray]], list[Eye]]

MAX_BLOBS = 48
SPARE_BLOBS = 6  # the search of a picture ends once this many spots have shown no new iris
BLOB_WINDOW_RADII = 12  # a window's side, in radii of a spot that may be a pupil or a whole iris
IRIS_WINDOW_RADII = 5  # a window's side, in radii of the iris at its centre
SQUARES_FROM_ASPECT = 1.4  # a picture longer than this is also shown as squares
SQUARE_OVERLAP = 0.3
MAX_SQUARES = 32
LEAST_IRIS_RADIUS = 5  # pixels
LEAST_IRIS_SHARE = 0.002  # of a window's pixels
LASH_SIZE = 0.35  # in radii of the picture's largest iris
SURE_DETECTION = 0.8  # an open eye with this detection score needs no second look


def is_plainly_open(eye: Eye) -> bool:
    """Return whether an eye has an outline, and a detection score that leaves no doubt."""
    return eye.outline is not None and eye.detection_score >= SURE_DETECTION


class Find(NamedTuple):
    """An iris that one window shows."""

    eye: Eye  # the window's record, with its origin
    iris: Ellipse  # in the picture's pixels; a circle round the labels if the eye has no outline

    @property
    def is_sure(self) -> bool:
        """Whether the eye is plainly an open one."""
        return is_plainly_open(self.eye)

    def covers(self, x: float, y: float) -> bool:
        """Return whether a point of the picture lies on this iris."""
        return math.hypot(x - self.iris.x, y - self.iris.y) < self.iris.major


def iris_of(eye: Eye) -> Ellipse | None:
    """Return the limbus in the picture's pixels, or a circle round the largest labelled iris, or None."""
    if eye.outline is not None:
        return eye.outline.limbus.shifted(*eye.origin)
    if eye.status in ("no eye", "two eyes"):
        return None
    contours, _ = cv2.findContours((eye.labels >= IRIS).view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    largest = max(contours, key=cv2.contourArea, default=None)
    if largest is None or cv2.contourArea(largest) < LEAST_IRIS_SHARE * eye.labels.size:
        return None
    (x, y), radius = cv2.minEnclosingCircle(largest)
    return Ellipse.circle(x, y, radius).shifted(*eye.origin)


def _look(segment: Segment, images: Sequence[np.ndarray], windows: list[list[Window]]) -> list[list[Find]]:
    """Return the irises that each picture's windows show. All windows go through the network together."""
    places = [(number, window) for number, own in enumerate(windows) for window in own]
    eyes = segment([window.cut(images[number]) for number, window in places])
    finds: list[list[Find]] = [[] for _ in images]
    for (number, window), eye in zip(places, eyes, strict=True):
        placed = replace(eye, origin=window.origin)
        iris = iris_of(placed)
        if iris is not None and iris.major >= LEAST_IRIS_RADIUS:
            finds[number].append(Find(placed, iris))
    return finds


def _distinct(finds: list[Find]) -> list[Find]:
    """Keep the best view of each iris: a measured one, the surest, and otherwise the earliest."""
    kept: list[Find] = []
    for find in sorted(finds, key=lambda find: (find.eye.outline is None, not find.is_sure)):
        if not any(other.covers(find.iris.x, find.iris.y) or find.covers(other.iris.x, other.iris.y) for other in kept):
            kept.append(find)
    return kept


def _without_lashes(finds: list[Find]) -> list[Find]:
    """Drop doubtful finds that are tiny beside a sure eye. Seen so closely, a knot of lashes can look like an iris."""
    largest = max((find.iris.major for find in finds if find.is_sure), default=0)
    return [find for find in finds if find.is_sure or find.iris.major > LASH_SIZE * largest]


class _Search:
    """The state of one picture's search."""

    def __init__(self, image: np.ndarray) -> None:
        self.whole = Window.whole(image.shape)
        self.blobs = find_blobs(image, MAX_BLOBS)
        self.finds: list[Find] = []
        self.spare_blobs = SPARE_BLOBS

    def wide_windows(self) -> list[Window]:
        """Return the whole picture, and squares along it if it is long."""
        aspect = max(self.whole.width, self.whole.height) / min(self.whole.width, self.whole.height)
        if SQUARES_FROM_ASPECT < aspect < MAX_SQUARES:
            return [self.whole, *self.whole.squares(SQUARE_OVERLAP)]
        return [self.whole]

    def blob_windows(self) -> list[Window]:
        """Return windows about the next few spots that lie on no known iris."""
        self.blobs = [blob for blob in self.blobs if not self._explains(blob)]
        chosen = self.blobs[: self.spare_blobs]
        self.blobs = self.blobs[self.spare_blobs :]
        self.spare_blobs -= len(chosen)
        return [self.whole.around(blob.x, blob.y, BLOB_WINDOW_RADII * blob.radius) for blob in chosen]

    def _explains(self, blob: Blob) -> bool:
        return any(find.is_sure and find.covers(blob.x, blob.y) for find in self.finds)

    def add(self, finds: list[Find]) -> None:
        """Take in what some windows showed. Each new iris earns the picture a longer search."""
        known = len(self.finds)
        self.finds = _distinct(self.finds + finds)
        if len(self.finds) > known:
            self.spare_blobs = min(self.spare_blobs + 2 * (len(self.finds) - known), SPARE_BLOBS)

    def take_doubtful(self) -> list[Window]:
        """Forget the irises that were not even measured, and return a window centred on each that is not sure."""
        doubtful = [find.iris for find in self.finds if not find.is_sure]
        self.finds = [find for find in self.finds if find.eye.outline is not None]
        return [self.whole.around(iris.x, iris.y, IRIS_WINDOW_RADII * iris.major) for iris in doubtful]


def search(segment: Segment, images: Sequence[np.ndarray]) -> list[list[Find]]:
    """Return every iris, whole or in part, of each 8-bit picture `[H, W]`.

    Args:
        segment: Gives an `Eye` for each of a list of close-ups.
        images: The pictures. Their windows are batched together.
    """
    searches = [_Search(image) for image in images]

    def look(windows: list[list[Window]]) -> None:
        for one, finds in zip(searches, _look(segment, images, windows), strict=True):
            one.add(finds)

    look([one.wide_windows() for one in searches])
    while any(windows := [one.blob_windows() for one in searches]):
        look(windows)
    look([one.take_doubtful() for one in searches])
    return [_without_lashes(one.finds) for one in searches]
