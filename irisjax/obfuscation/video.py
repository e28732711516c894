"""Methods on video: treating every frame of one, and making a slow, unsteady method quick and steady."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import cv2
import numpy as np

from irisjax.eye import IRIS, Eye, Outline, ellipse_through
from irisjax.obfuscation.windows import Box, Method, eye_by_eye, iris_box, paste, wrapped
from irisjax.ops.ellipse import Ellipse, sheet_to_image, strip_grid
from irisjax.parallel.cores import weighed_chunks

SHEET = (128, 1024)  # the rows and columns on which a change is kept: finer than the pixels of most irises
SURVEY_SHEET = (16, 64)  # those on which it is judged how much of the iris has been seen
NEW_SHARE = 0.1  # of the whole ring: a frame that shows this much that no key frame did becomes one
SLACK = 0.012  # of the iris's radius: how far a change may trail the outline, whose fit jitters by as much
LIGHT_RATIO = 1.25  # an iris this much brighter or darker than in the first key frame is under other light
LIGHT_FRAMES = 15  # after this many such frames in a row, the key frames are made anew
GLINT_HALO = np.ones((7, 7), np.uint8)
EDGE_SHARE = 0.06  # of the iris's radius: this near a lid, a change fades, so a later key frame may replace it
EXPOSURE_RATIO = 1.1  # a donor is asked for anew once the iris is this much brighter or darker
INPAINT_PIXELS = 3
BATCH_FRAMES = 16
BATCH_PIXELS = 2**23


class Placement(NamedTuple):
    """A change as it lies on the picture, for one pupil and limbus."""

    pupil: Ellipse
    limbus: Ellipse
    change: np.ndarray  # [H, W] grey levels
    box: Box  # the part of the picture for which it has been worked out


def _on_sheet(plane: np.ndarray, outline: Outline, size: tuple[int, int]) -> np.ndarray:
    """Unwrap by nearest neighbour, which keeps the finest detail and the edge of a mask."""
    x, y = sheet_to_image(outline.pupil, outline.limbus, *strip_grid(*size))
    return cv2.remap(plane, np.float32(x), np.float32(y), cv2.INTER_NEAREST)


def _followed(shown: Ellipse, found: Ellipse, slack: float) -> Ellipse:
    """Return the shown ellipse, moved only as far as it takes to lie within `slack` pixels of the one found."""
    way = found.points() - shown.points()
    distance = np.hypot(*way.T).max()
    if distance <= slack:
        return shown
    return ellipse_through(found.points() - way * (slack / distance))


def _brightness(eye: Eye) -> float:
    """Return the iris's mean grey level, glints included, but never below 1."""
    return max(cv2.mean(eye.image, (eye.labels == IRIS).view(np.uint8))[0], 1.0)


def _without_glints(eye: Eye) -> Eye:
    """Paint over the glints. They do not move with the iris, so a change made round them would be left behind."""
    is_iris = eye.labels == IRIS
    glints = cv2.dilate((is_iris & ~eye.iris).view(np.uint8), GLINT_HALO)
    painted = np.minimum(cv2.inpaint(eye.image, glints, INPAINT_PIXELS, cv2.INPAINT_TELEA), eye.glint_level)
    return eye.with_image(np.where(is_iris, painted, eye.image))


def _holds(outer: Box, inner: Box) -> bool:
    return all(a.start <= b.start and b.stop <= a.stop for a, b in zip(outer, inner, strict=True))


class _IrisChange:
    """What a method did to one iris in its key frames, kept on the rubber sheet.

    A treated pixel is `gain` times the frame's pixel plus the change. A darker iris comes from the gain, so that lashes
    and shadows stay above black. A brighter one comes from the change, so that the sensor's noise does not grow.
    """

    def __init__(self) -> None:
        self._gain = 1.0
        self._change = np.zeros(SHEET, np.float32)
        self._known = np.zeros(SHEET, bool)
        self._surveyed = np.zeros(SURVEY_SHEET, bool)
        self._placement: Placement | None = None
        self._brightness: float | None = None  # of the iris in the first key frame
        self._frames_in_other_light = 0

    def is_outdated(self, eye: Eye) -> bool:
        """Take note of a frame, and return whether the light has changed for good, as when exposure settles."""
        if self._brightness is not None and eye.status == "open":
            is_alike = 1 / LIGHT_RATIO < _brightness(eye) / self._brightness < LIGHT_RATIO
            self._frames_in_other_light = 0 if is_alike else self._frames_in_other_light + 1
        return self._frames_in_other_light >= LIGHT_FRAMES

    def _survey(self, eye: Eye) -> np.ndarray:
        return _on_sheet(eye.iris.view(np.uint8), eye.open_outline, SURVEY_SHEET).view(bool)

    def needs_key_frame(self, eye: Eye) -> bool:
        """Return whether this frame shows enough of the iris that no key frame has shown."""
        if not self._surveyed.any():
            return bool(self._survey(eye).any())
        return eye.status == "open" and (self._survey(eye) & ~self._surveyed).mean() > NEW_SHARE

    def learn(self, frame: Eye, treat: Callable[[Eye], np.ndarray]) -> None:
        """Treat a key frame, and take its change wherever none is known yet."""
        eye = _without_glints(frame)
        treated = treat(eye)
        iris = eye.iris
        is_first = not self._surveyed.any()
        if is_first:
            self._brightness = _brightness(frame)
            self._gain = min(float(treated[iris].mean() / max(eye.image[iris].mean(), 1)), 1.0)
        change = treated - np.float32(self._gain) * eye.image
        if is_first:
            self._change[:] = change[iris].mean()
        visible = _on_sheet(iris.view(np.uint8), eye.open_outline, SHEET).view(bool)
        np.copyto(self._change, _on_sheet(change, eye.open_outline, SHEET), where=visible & ~self._known)
        from_edge = cv2.distanceTransform(iris.view(np.uint8), cv2.DIST_L2, 3)
        self._known |= _on_sheet(from_edge, eye.open_outline, SHEET) > EDGE_SHARE * eye.open_outline.limbus.major
        self._surveyed |= self._survey(eye)
        self._placement = None

    def _placed(self, eye: Eye, box: Box) -> np.ndarray:
        """Return the change on the pixels of the box. It is worked out anew only if the iris has moved."""
        outline = eye.open_outline
        last = self._placement
        if last is not None:
            slack = SLACK * outline.limbus.major
            pupil = _followed(last.pupil, outline.pupil, slack)
            outline = outline._replace(pupil=pupil, limbus=_followed(last.limbus, outline.limbus, slack))
        if last is None or (last.pupil, last.limbus) != (outline.pupil, outline.limbus) or not _holds(last.box, box):
            wider = iris_box(eye, margin=4)
            change = np.empty(eye.image.shape, np.float32)
            change[wider] = wrapped(self._change, outline, eye.image.shape, wider)
            last = self._placement = Placement(outline.pupil, outline.limbus, change, wider)
        return last.change[box]

    def apply(self, eye: Eye) -> np.ndarray:
        """Return the frame with the change on its iris."""
        image = eye.image.copy()
        box = iris_box(eye, margin=1)
        treated = cv2.addWeighted(image[box], self._gain, self._placed(eye, box), 1, 0, dtype=cv2.CV_8U)
        np.copyto(image[box], np.minimum(treated, eye.glint_level), where=eye.iris[box])
        return image


def carried(method: Method) -> Method:
    """Return a method for the frames of one video, in order, that runs `method` on a few key frames only.

    What it changes there is kept on the rubber sheet and laid on every frame, so it stays on the iris as that moves
    and dilates. The first frame is a key frame, and so is any that shows much more of the iris. All begins anew
    when the light has changed. Eyes in different windows of the frames are kept apart.
    """
    changes: dict[tuple, _IrisChange] = {}

    def treat(eye: Eye, donor: Eye, seed: int) -> np.ndarray:
        place = eye.origin, eye.image.shape
        if place not in changes or changes[place].is_outdated(eye):
            changes[place] = _IrisChange()
        change = changes[place]
        if change.needs_key_frame(eye):
            change.learn(eye, lambda key_frame: method([key_frame], [donor], [seed])[0])
        return change.apply(eye)

    return eye_by_eye(treat)


class TreatedFrame(NamedTuple):
    """One frame of a video after a method."""

    image: np.ndarray
    eyes: Sequence[Eye]  # as they were found in the original
    treated: Sequence[bool]  # for each eye


def treat_video(
    method: Method, frames: Iterable[tuple[np.ndarray, Sequence[Eye]]], donor_for: Callable[[Eye], Eye], seed: int
) -> Iterator[TreatedFrame]:
    """Apply a method to every iris of one video, with one donor.

    An iris that could not be measured, as in half a blink, is treated with the last outline that its window had.

    Args:
        method: The method. Wrap a slow or unsteady one with `carried`.
        frames: Each 8-bit frame with its eyes, as a segmenter's `each_eye` finds them.
        donor_for: Gives the donor for an eye. It is asked again for a window when the light there has changed.
        seed: Decides the seed that the method gets for each eye of each frame.
    """
    rng = np.random.default_rng(seed)
    last_outlines: dict[tuple, Outline] = {}
    last_donors: dict[tuple, tuple[float, Eye]] = {}  # with the brightness of the iris that each was asked for

    def donor_of(eye: Eye) -> Eye:
        place = eye.origin, eye.image.shape
        brightness = _brightness(eye)
        if place not in last_donors or not 1 / EXPOSURE_RATIO < brightness / last_donors[place][0] < EXPOSURE_RATIO:
            last_donors[place] = brightness, donor_for(eye)
        return last_donors[place][1]

    def with_outline(eye: Eye) -> Eye | None:
        place = eye.origin, eye.image.shape
        if eye.outline is not None:
            last_outlines[place] = eye.outline
        if place not in last_outlines or not eye.iris.any():
            return None
        return replace(eye, outline=last_outlines[place])

    for batch in weighed_chunks(frames, BATCH_FRAMES, lambda frame: frame[0].size, BATCH_PIXELS):
        results = []
        subjects = []
        pictures = []
        for image, eyes in batch:
            image = image.copy()
            usable = list(map(with_outline, eyes))
            results.append(TreatedFrame(image, eyes, [eye is not None for eye in usable]))
            for eye in filter(None, usable):
                subjects.append(eye)
                pictures.append(image)
        if subjects:
            donors = list(map(donor_of, subjects))
            seeds = rng.integers(2**32, size=len(subjects)).tolist()
            for picture, eye, treated in zip(pictures, subjects, method(subjects, donors, seeds), strict=True):
                paste(picture, eye, treated)
        yield from results
