"""From one eye's outlines to the figures and tracings of its rows, under the scope `eye`."""

import numpy as np

from irisjax.anonymizer.sketch import Sketch
from irisjax.anonymizer.table import Figure, Tracing, figure_of, rounded_tracing
from irisjax.eye import LID_POINTS, Axes, Outline
from irisjax.gaze.observed import ObservedEye
from irisjax.gaze.table import Gaze
from irisjax.ops.ellipse import Ellipse
from irisjax.synth.landmarks import Landmarks, scaled_ellipse

FACE_STREAM = 10  # sets these random numbers apart from the others of the same seed
FACE_OFFSET = 0.3  # how far the synthetic skin may be moved against the eye, in iris radii
FACE_TURN = 0.09  # and turned, in radians
LIMBUS_POINTS = 12
SHUT_OVERLAP = 0.02  # by this share of their gap at rest, shut lids overlap

# Changes smaller than these are taken for the measurement's noise, and damped.
LID_TREMBLE = 0.05  # in iris radii
LIMBUS_TREMBLE = 0.04
TONE_TREMBLE = 0.1
SLOWEST_FOLLOWING = 0.1  # the share of the smallest change that is followed in one frame


class _Steadied:
    """An array that follows changes larger than a tremble at once, and damps smaller ones."""

    def __init__(self) -> None:
        self.value: np.ndarray | None = None

    def follow(self, new: np.ndarray, tremble: float) -> np.ndarray:
        if self.value is None:
            self.value = new
            return new
        change = new - self.value
        share = float(np.abs(change).mean()) / tremble
        self.value = self.value + change * min(max(share, SLOWEST_FOLLOWING), 1)
        return self.value


def _lids_of_a_stranger(face: Axes) -> Landmarks:
    """Return the lids of an eye that has not been seen open."""
    arch = 1 - LID_POINTS**2
    lids = np.stack([np.stack(face.to_image(2.3 * LID_POINTS, height * arch), -1) for height in (-1.0, 0.5)])
    iris = Ellipse.circle(face.x, face.y, face.scale)
    return Landmarks(iris, iris.points(LIMBUS_POINTS), lids, face.angle, np.zeros((0, 3)))


def _tracing(outline: Outline, face: Axes, exposure: float, glint_tone: float) -> Tracing:
    axes, upper, lower = outline.lids
    return rounded_tracing([*axes, *upper, *lower], face, exposure, glint_tone)


class Tracer:
    """Traces one eye's frames in order, for the synthetic person `seed`.

    The pupil and the glints pass as measured. Lids, limbus and exposure are steadied against flicker.
    """

    def __init__(self, seed: int) -> None:
        self._rng = np.random.default_rng([FACE_STREAM, seed])
        self._face: Axes | None = None  # fixed by the first open eye
        self._lids = _Steadied()
        self._limbus = _Steadied()  # from the pupil's centre
        self._exposure = _Steadied()
        self._last_open: tuple[Landmarks, float] | None = None  # with its openness

    def trace(
        self, eye: ObservedEye, sketch: Sketch, gaze: Gaze, limbus_scale: float = 1.0
    ) -> tuple[Figure | None, Tracing | None]:
        """Return the next frame's figure if the eye is open, and its tracing if the lids are known."""
        if eye.outline is not None and gaze.status == "open":
            glints = sketch.glints + np.array([*eye.origin, 0])
            outline = eye.outline._replace(limbus=scaled_ellipse(eye.outline.limbus, limbus_scale), glints=glints)
            return self._open(outline, sketch, gaze.openness or 1.0)
        if gaze.openness is None:
            return None, None
        return None, self._narrowed(eye, sketch, gaze.openness)

    def _open(self, outline: Outline, sketch: Sketch, openness: float) -> tuple[Figure, Tracing]:
        pupil, limbus, lids, glints = outline
        if self._face is None:
            dx, dy = (self._rng.uniform(-FACE_OFFSET, FACE_OFFSET, 2) * limbus.major).tolist()
            turn = self._rng.uniform(-FACE_TURN, FACE_TURN)
            self._face = Axes(lids.axes.x + dx, lids.axes.y + dy, lids.axes.angle + turn, limbus.major)
        from_pupil = self._limbus.follow(limbus.points(LIMBUS_POINTS) - pupil.centre, LIMBUS_TREMBLE * limbus.major)
        lid_points = self._lids.follow(np.stack(lids.points()), LID_TREMBLE * limbus.major)
        landmarks = Landmarks(pupil, pupil.centre + from_pupil, lid_points, lids.axes.angle, glints)
        self._last_open = (landmarks, openness)
        exposure = self._exposure.follow(np.array((sketch.tones.skin + sketch.tones.sclera) / 2), TONE_TREMBLE)
        steadied = landmarks.outline()
        return figure_of(steadied), _tracing(steadied, self._face, float(exposure), sketch.tones.glint)

    def _narrowed(self, eye: ObservedEye, sketch: Sketch, openness: float) -> Tracing:
        """Return the lids as they last lay, with the upper one brought down to this openness."""
        (left, top), (height, width) = eye.origin, eye.shape
        face = self._face or Axes(left + width / 2, top + height / 2, 0.0, min(height, width) / 5)
        landmarks, last_openness = self._last_open or (_lids_of_a_stranger(face), 1.0)
        upper, lower = landmarks.lids
        share = min(openness / last_openness, 1) - SHUT_OVERLAP
        narrowed = landmarks._replace(lids=np.stack([lower + share * (upper - lower), lower]))
        exposure = sketch.tones.skin if self._exposure.value is None else float(self._exposure.value)
        return _tracing(narrowed.outline(), face, exposure, sketch.tones.glint)
