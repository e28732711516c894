"""Whether the scope `iris` may keep a picture's skin: only if every iris in it is one that will be replaced.

Any doubt counts against keeping it. The segmenter searches for other eyes, and plain geometry backs it up.
"""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from typing import TYPE_CHECKING

import cv2
import numpy as np

from irisjax.anonymizer.faint_irises import has_faint_iris
from irisjax.anonymizer.inlay import iris_zone
from irisjax.eye import IRIS, SKIN, Eye, pixel_grid, window
from irisjax.ops.ellipse import Ellipse
from irisjax.segmentation.search import SURE_DETECTION, iris_of
from irisjax.segmentation.windows import Window

if TYPE_CHECKING:  # the processes that only draw need not import JAX
    from irisjax.segmentation.segmenter import Segmenter

# An eye beyond these limits may be half shut, or its limbus misplaced.
LEAST_DETECTION = 0.7
LEAST_OPENING = 1.0  # in iris radii
MOST_HIDDEN_PUPIL = 0.35  # the share of its edge behind the lids
MOST_DECENTRED_PUPIL = 0.35  # in iris radii
LABEL_REACH = 0.25  # in iris radii; how far beyond the limbus pixels may be labelled iris

CLOSE_UP_REACH = 8  # in iris radii; a face's other iris begins about 9 radii away
STRAY_PIXELS = 12  # a find counts if more of its iris than this, and than the next share, would be left
STRAY_SHARE = 0.02
LASH_LENGTH = 0.6  # in iris radii; so far does an eye reach beyond its lids

SEAM_BANDS = 16
SEAM_NEIGHBOURS = np.array([[1, 1, 0, 0, 0, 1, 1]], np.uint8)  # not the nearest, into which a seam may be blurred
SEAM_SHARE = 0.4  # of the bands across the picture, in which a seam must show
SEAM_RATIO = 2  # how many times larger the step between two columns is at a seam than beside it,
SEAM_LEVELS = 1  # and by how many grey levels more
NARROWEST_VIEW = 5  # in pixels; less is a border, not a view
BLANK_LEVELS = 3  # a view whose pixels deviate less than this is blank

# A video is searched again when something has changed beside its eyes.
CELL = 0.3  # in iris radii; the size of the squares whose mean brightness is watched
SMALLEST_CELL_PIXELS = 4
CHANGE_LEVELS = 10
SEARCH_EVERY_FRAMES = 128  # at the least
PAUSE_FRAMES = 16  # after a stray iris, whole frames are drawn for this long between searches,
CLEAN_SEARCHES = 3  # until this many in a row have found none


def is_well_measured(eye: Eye) -> bool:
    """Return whether an eye is so plainly open that its outline can be trusted to hold all its iris."""
    if eye.outline is None:
        return False
    pupil, limbus, lids, _ = eye.outline
    hidden_share = np.mean(np.minimum.reduce(lids.depths(*pupil.points().T)) < 0)
    return bool(
        eye.detection_score >= LEAST_DETECTION
        and lids.opening >= LEAST_OPENING * limbus.major
        and hidden_share <= MOST_HIDDEN_PUPIL
        and limbus.radius_at(pupil.x, pupil.y) <= MOST_DECENTRED_PUPIL
    )


def window_of(eye: Eye) -> Window:
    """Return the part of the picture that an eye's record shows."""
    left, top = eye.origin
    height, width = eye.image.shape
    return Window(left, top, left + width, top + height)


def _holds_its_iris(eye: Eye, picture_shape: tuple[int, ...]) -> bool:
    """Return whether all that is labelled iris lies at the limbus, and none runs on beyond the eye's window."""
    limbus = eye.open_outline.limbus
    is_iris = eye.labels >= IRIS
    near_limbus = window(limbus, is_iris.shape, LABEL_REACH * limbus.major)
    if np.count_nonzero(is_iris[near_limbus]) < np.count_nonzero(is_iris):
        return False
    own, whole = window_of(eye), Window.whole(picture_shape)
    runs_out = (
        (own.left > whole.left and is_iris[:, 0].any())
        or (own.right < whole.right and is_iris[:, -1].any())
        or (own.top > whole.top and is_iris[0].any())
        or (own.bottom < whole.bottom and is_iris[-1].any())
    )
    return not runs_out


def _is_close_up(shape: tuple[int, ...], irises: Sequence[Ellipse]) -> bool:
    """Return whether all of the picture is too near to a known eye to show the rest of a face or a room."""
    height, width = shape
    x, y = np.meshgrid(np.linspace(0, width, 17), np.linspace(0, height, 17))
    distances = [np.maximum(abs(x - iris.x), abs(y - iris.y)) / iris.major for iris in irises]
    return bool(np.min(distances, 0).max() <= CLOSE_UP_REACH)


def _views(picture: np.ndarray) -> list[slice]:
    """Return the columns of each view of a picture that was put together from several, side by side."""
    height, width = picture.shape
    # Averaging down the columns removes noise and lashes, and leaves a straight step as it is.
    bands = cv2.resize(picture.astype(np.float32), (width, min(SEAM_BANDS, height)), interpolation=cv2.INTER_AREA)
    steps = np.abs(np.diff(bands, axis=1))
    beside = cv2.dilate(steps, SEAM_NEIGHBOURS)
    stands_out = steps > SEAM_RATIO * beside + SEAM_LEVELS
    seams = np.flatnonzero(stands_out.mean(0) >= SEAM_SHARE) + 1
    bounds = [0, *seams.tolist(), picture.shape[1]]
    return [slice(start, stop) for start, stop in pairwise(bounds)]


def _has_unexplained_view(picture: np.ndarray, irises: Sequence[Ellipse]) -> bool:
    """Return whether a seam sets off a view that is not blank and holds no known iris's centre."""
    side_by_side = (picture, [iris.x for iris in irises])
    stacked = (picture.T, [iris.y for iris in irises])
    for image, centres in (side_by_side, stacked):
        last_column = image.shape[1] - 1
        for columns in _views(image):
            view = image[:, columns]
            is_known = any(columns.start <= np.clip(centre, 0, last_column) < columns.stop for centre in centres)
            if not is_known and view.shape[1] >= NARROWEST_VIEW and view.std() > BLANK_LEVELS:
                return True
    return False


def _would_be_left(found: Eye, replaced: np.ndarray) -> bool:
    """Return whether part of an iris that the search found lies outside what is replaced."""
    iris = iris_of(found)
    if iris is None:
        return False
    left, top = found.origin
    x, y = pixel_grid(found.labels.shape)
    pixels = (found.labels >= IRIS) & (iris.radius_at(x + left, y + top) < 1 + LABEL_REACH)
    left_over = np.count_nonzero(pixels & ~window_of(found).cut(replaced))
    return bool(left_over > max(STRAY_PIXELS, STRAY_SHARE * np.count_nonzero(pixels)))


def _is_part_of(found: Eye, known: Eye) -> bool:
    """Return whether a doubtful find is a known eye's corner or lashes, seen so closely that they look like an iris."""
    iris = iris_of(found)
    if iris is None or found.detection_score >= SURE_DETECTION:
        return False
    _, limbus, lids, _ = known.open_outline.shifted(*known.origin)
    depth = np.min(lids.depths(np.array(iris.x), np.array(iris.y)))
    is_beside_iris = limbus.radius_at(iris.x, iris.y) > 1
    return bool(is_beside_iris and iris.major < limbus.major and depth > -LASH_LENGTH * limbus.major)


def _searched(segmenter: "Segmenter", picture: np.ndarray, eyes: Sequence[Eye]) -> list[Eye]:
    """Return all that the search finds. Tiles are searched one by one, since their seams mislead the network."""
    if sum(eye.image.size for eye in eyes) != picture.size:
        return segmenter.search([picture])[0]
    finds = []
    for tile, in_tile in zip(eyes, segmenter.search([eye.image for eye in eyes]), strict=True):
        left, top = tile.origin
        for found in in_tile:
            x, y = found.origin
            finds.append(replace(found, origin=(left + x, top + y)))
    return finds


def has_stray_iris(
    segmenter: "Segmenter | None", picture: np.ndarray, eyes: Sequence[Eye], unchanged: np.ndarray
) -> bool:
    """Return whether a picture may show an iris, or part of one, besides those of its known eyes.

    Args:
        segmenter: Searches the picture. Without one, only its extent and its seams are judged.
        picture: 8-bit grey, `[H, W]`.
        eyes: Its known eyes, all open.
        unchanged: `[H, W]` booleans, true where an earlier frame was the same and showed no stray iris.
    """
    replaced = np.zeros(picture.shape, bool)
    for eye in eyes:
        window_of(eye).cut(replaced)[iris_zone(eye)] = True
    irises = [eye.open_outline.limbus.shifted(*eye.origin) for eye in eyes]
    if not _is_close_up(picture.shape, irises) or _has_unexplained_view(picture, irises):
        return True
    if segmenter is None:
        return False
    for found in _searched(segmenter, picture, eyes):
        if _would_be_left(found, replaced) and not any(_is_part_of(found, eye) for eye in eyes):
            return True
    return has_faint_iris(segmenter, picture, replaced, unchanged, max(iris.major for iris in irises))


def _changed(before: np.ndarray, after: np.ndarray, eyes: Sequence[Eye]) -> np.ndarray:
    """Return where two frames differ, outside the eyes' openings, in a patch that is large enough for an iris."""
    change = cv2.subtract(after, before, dtype=cv2.CV_16S)
    for eye in eyes:
        window_of(eye).cut(change)[eye.labels != SKIN] = 0
    side = max(round(CELL * max(eye.open_outline.limbus.major for eye in eyes)), SMALLEST_CELL_PIXELS)
    has_changed = cv2.convertScaleAbs(cv2.blur(change, (side, side))) > CHANGE_LEVELS
    if not has_changed.any():
        return has_changed
    return cv2.dilate(has_changed.view(np.uint8), np.ones((3 * side, 3 * side), np.uint8)).view(bool)


class IrisGuard:
    """Judges one video's frames in order, or one picture. A frame like the last one searched is not searched again."""

    def __init__(self, segmenter: "Segmenter | None") -> None:
        self._segmenter = segmenter
        self._clean_frame: np.ndarray | None = None  # the last one that was searched, while the skin is being kept
        self._frames_since_search = 0
        self._searches_owed = 0  # before the skin is kept again

    def has_every_iris(self, picture: np.ndarray, eyes: Sequence[Eye]) -> bool:
        """Return whether replacing the irises of `eyes` leaves none in the 8-bit picture `[H, W]`."""
        self._frames_since_search += 1
        if not eyes or not all(is_well_measured(eye) and _holds_its_iris(eye, picture.shape) for eye in eyes):
            return False
        if self._searches_owed > 0 and self._frames_since_search < PAUSE_FRAMES:
            return False
        unchanged = self._unchanged(picture, eyes)
        if unchanged.all():
            return True

        self._frames_since_search = 0
        if has_stray_iris(self._segmenter, picture, eyes, unchanged):
            self._searches_owed = CLEAN_SEARCHES
        elif self._searches_owed > 0:
            self._searches_owed -= 1
        is_clean = self._searches_owed == 0
        self._clean_frame = picture.copy() if is_clean else None
        return is_clean

    def _unchanged(self, picture: np.ndarray, eyes: Sequence[Eye]) -> np.ndarray:
        is_recent = self._frames_since_search < SEARCH_EVERY_FRAMES
        if self._clean_frame is None or self._clean_frame.shape != picture.shape or not is_recent:
            return np.zeros(picture.shape, bool)
        return ~_changed(self._clean_frame, picture, eyes)
