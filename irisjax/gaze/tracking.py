"""From a video's segmented eyes to their movements: gaze, slip, pupil size and openness, in constant memory."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import NamedTuple, TypeVar

import numpy as np

from irisjax.errors import check_range
from irisjax.eye import EyeStatus, Outline
from irisjax.gaze import eye_model
from irisjax.gaze.eye_fit import EyeFit, fit_eye, focal_length_and_distance
from irisjax.gaze.eye_model import length, middle_of
from irisjax.gaze.observed import ObservedEye, SegmentedFrame
from irisjax.gaze.slip import Skin, Thumbnail, eased
from irisjax.gaze.table import DOUBTFUL, GOOD, LOST, Gaze, rounded_gaze
from irisjax.parallel.cores import chunks

__all__ = ["EyeTracker", "Movement", "SegmentedFrame", "TrackedEye", "TrackedFrame"]

Amount = TypeVar("Amount", float, np.ndarray)

SURVEY_FRAMES = 128  # the model is fitted to at least this many frames, if there are, and to under twice as many
FIRST_FRAMES = 256  # without a survey, the results wait for this many frames
SETTLING_FRAMES = 16  # failing both, an eye's rest is taken from this many open frames
RUN_FRAMES = 256  # the equations cost little more for a run of frames than for one

DOUBTFUL_MISFIT, LOST_MISFIT = 0.12, 0.25  # the share by which a pupil's shape or size differs from what it can be
FASTEST_DILATION = 2.0  # of the logarithm of a living pupil's size, in a second
SHUT_OPENNESS = 0.35  # an eye that shows more is not shut, though its pupil may be turned out of view
RESTING_OPENNESS = 0.8  # narrower lids may hide the pupil, and they pull on the skin

# Smaller changes are mostly errors of measuring, which follow from anatomy and would identify the person.
OPENNESS_ERROR = 0.06
SLIP_ERROR = 0.25  # millimetres; living skin moves so far on the head, beyond what the gaze explains

SKIN_DEPTH = 5.0  # millimetres by which the skin about an eye lies behind its iris
SWAY_SECONDS = 0.5
GREATEST_SWAY = 1.2  # millimetres; a camera is not fixed to a head that mostly moves by more within that time
FREE_HEAD = "the head moves against the camera, so gaze cannot be measured: that needs a camera fixed to the head"


class Movement(NamedTuple):
    """What an open eye does in one frame. All but `direction` is relative to the sitting's rest."""

    direction: np.ndarray  # [3], the eye's axis: x to the picture's right, y down, z away from the camera
    from_rest: np.ndarray  # [3], the same, turned so that the resting gaze is (0, 0, -1)
    yaw: float  # degrees from rest towards the picture's right
    pitch: float  # and towards its bottom
    slip: np.ndarray  # [2], how far the eye has moved right and down in the picture, in millimetres
    pupil_size: float
    limbus_scale: float  # the factor that gives this frame's limbus the size that it has over the whole sitting


class TrackedEye(NamedTuple):
    """One eye in one frame. It has a movement if its confidence is `GOOD` or `DOUBTFUL`."""

    origin: tuple[int, int]
    status: EyeStatus
    confidence: float = LOST
    movement: Movement | None = None
    openness: float | None = None  # the area between the lids, over what is usual at this gaze


class TrackedFrame(NamedTuple):
    """The movements of the eyes in the frame `observed`."""

    eyes: list[TrackedEye]
    observed: SegmentedFrame

    @property
    def gazes(self) -> list[Gaze]:
        """Each eye's row of a table."""
        rows = []
        for number, (_, status, confidence, movement, openness) in enumerate(self.eyes):
            gaze = Gaze(number, status, confidence, openness=openness)
            if movement is not None:
                slip_x, slip_y = movement.slip.tolist()
                gaze = gaze._replace(
                    yaw=movement.yaw, pitch=movement.pitch, slip_x=slip_x, slip_y=slip_y, pupil_size=movement.pupil_size
                )
            rows.append(rounded_gaze(gaze))
        return rows


class View(NamedTuple):
    """One of the eyes in pictures of one size. Each has a model of its own."""

    shape: tuple[int, ...]
    number: int
    eye_count: int


class _Sample(NamedTuple):
    eye: ObservedEye
    outline: Outline
    seconds: float | None


class _Model(NamedTuple):
    fit: EyeFit
    skins: dict[tuple[int, ...], Skin]  # by the window
    sways: bool


class _EvenSample:
    """Keeps every nth item of a stream of unknown length. It doubles n whenever it holds twice `SURVEY_FRAMES`."""

    def __init__(self) -> None:
        self.items: list[_Sample] = []
        self._step = 1
        self._offered = 0

    def offer(self, item: _Sample) -> None:
        if self._offered % self._step == 0:
            self.items.append(item)
        self._offered += 1
        if len(self.items) == 2 * SURVEY_FRAMES:
            self.items = self.items[::2]
            self._step *= 2


def _views(frame: SegmentedFrame) -> Iterator[tuple[View, ObservedEye]]:
    for number, eye in enumerate(frame.eyes):
        yield View(frame.shape, number, len(frame.eyes)), eye


def _untracked(eye: ObservedEye) -> TrackedEye:
    return TrackedEye(eye.origin, eye.status, openness=0.0 if eye.status == "closed" else None)


def _credible_share(size: Amount, error: float) -> Amount:
    """Return nearly 1 for a change that is twice as large as its usual error, and nearly 0 for one half as large."""
    return size**4 / (size**4 + error**4)


def _credible_slip(slips: np.ndarray) -> np.ndarray:
    return slips * _credible_share(length(slips), SLIP_ERROR)[:, None]


def _openness(eye: ObservedEye, usual_opening: float) -> float:
    change = eye.opening / usual_opening - 1
    return 1 + change * _credible_share(change, OPENNESS_ERROR)


def _sways(slips: np.ndarray, times: Sequence[float | None]) -> bool:
    """Return whether `[N, 2]` slips at these times change as only those of a free head do."""
    if len(slips) < SETTLING_FRAMES:
        return False
    interval = float(np.median(np.abs(np.diff(np.array(times, float)))))
    lag = min(math.ceil(SWAY_SECONDS / (interval or SWAY_SECONDS)), len(slips) // 4)  # so one slip is a minority
    return bool(np.median(length(slips[lag:] - slips[:-lag])) > GREATEST_SWAY)


def _fit_model(view: View, samples: Sequence[_Sample], focal_length: float | None) -> _Model:
    """Find the slip in each sample, and fit the eye to the outlines as they would lie without it."""
    last = samples[-1].eye
    x, y = middle_of(view.shape)
    if view.eye_count > 1:  # each has a camera of its own
        x, y = np.add(last.origin, middle_of(last.shape)).tolist()
    outlines = [sample.outline for sample in samples]
    focal_length, distance = focal_length_and_distance(outlines, (x, y), focal_length)

    by_window: dict[tuple[int, ...], dict[int, Thumbnail]] = defaultdict(dict)
    for row, sample in enumerate(samples):
        if sample.eye.skin is not None:
            by_window[sample.eye.skin.window][row] = sample.eye.skin
    skins = {}
    sways = False
    for window, thumbnails in by_window.items():
        pupils = np.array([outlines[row].pupil.centre for row in thumbnails])
        skin = skins[window] = Skin(list(thumbnails.values()), pupils, focal_length / (distance + SKIN_DEPTH))
        sways |= _sways(skin.sampled_slips, [samples[row].seconds for row in thumbnails])
        for row, slip in zip(thumbnails, _credible_slip(skin.sampled_slips), strict=True):
            outlines[row] = outlines[row].shifted(*(-slip * focal_length / distance))
    return _Model(fit_eye(outlines, [sample.eye.opening for sample in samples], (x, y), focal_length), skins, sways)


class _Follower:
    """Follows one eye through one video."""

    def __init__(self, model: _Model) -> None:
        self._model = model
        self._usual_opening = model.fit.rest_opening  # at the last gaze that was measured
        self._slip = self._measured_slip = np.zeros(2)
        self._slip_seconds: float | None = None
        self._trusted: tuple[float, float] | None = None  # the last good pupil's size and time
        self._is_blinking: bool | None = None  # whether it was the lids that hid the pupil; None while it shows

    def follow(self, eyes: Sequence[ObservedEye], times: Sequence[float | None]) -> list[TrackedEye]:
        """Return the eye's next frames."""
        samples = [_Sample(eye, eye.outline, time) for eye, time in zip(eyes, times, strict=True) if eye.outline]
        measured = iter(self._measured(samples) if samples else ())
        tracked = []
        for eye, seconds in zip(eyes, times, strict=True):
            if eye.outline is None:
                tracked.append(self._without_movement(eye))
            elif self._model.sways:
                tracked.append(TrackedEye(eye.origin, "open", openness=_openness(eye, self._usual_opening)))
            else:
                tracked.append(self._judged(eye, seconds, *next(measured)))
        return tracked

    def _without_movement(self, eye: ObservedEye) -> TrackedEye:
        """A pupil that goes while the lids are wide has turned away, and what shows of the eye is then no openness."""
        if eye.status not in ("open", "closed", "unmeasured"):
            return _untracked(eye)
        openness = _openness(eye, self._usual_opening)
        if eye.status == "closed" and openness <= SHUT_OPENNESS:
            self._is_blinking = True
            return _untracked(eye)
        is_narrow = openness < RESTING_OPENNESS
        if self._is_blinking is None:
            self._is_blinking = is_narrow
        return TrackedEye(eye.origin, "unmeasured", openness=openness if self._is_blinking and is_narrow else None)

    def _judged(
        self, eye: ObservedEye, seconds: float | None, movement: Movement, shape_misfit: float, usual_opening: float
    ) -> TrackedEye:
        """A pupil that a lid cuts, or that was fitted to something else, has a shape or a size that it cannot have.

        The narrower the lids, the more a misfit counts, since one that they cause also moves the pupil's centre.
        """
        size_misfit = 0.0
        if self._trusted is not None and seconds is not None:
            size, then = self._trusted
            size_misfit = abs(math.log(movement.pupil_size / size)) - FASTEST_DILATION * abs(seconds - then)
        openness = _openness(eye, usual_opening)
        misfit = max(shape_misfit, size_misfit) / min(max(openness, SHUT_OPENNESS), 1) ** 2
        if misfit > LOST_MISFIT:
            return self._without_movement(eye)
        confidence = DOUBTFUL if misfit > DOUBTFUL_MISFIT else GOOD
        if confidence == GOOD and seconds is not None:
            self._trusted = (movement.pupil_size, seconds)
        self._usual_opening = usual_opening
        self._is_blinking = None
        return TrackedEye(eye.origin, "open", confidence, movement, openness)

    def _slip_in(self, sample: _Sample) -> np.ndarray:
        small, seconds = sample.eye.skin, sample.seconds
        if seconds is None:
            return np.zeros(2)
        skin = small and self._model.skins.get(small.window)
        if small and skin and sample.eye.opening > RESTING_OPENNESS * self._model.fit.rest_opening:
            self._measured_slip = skin.slip_in(small, sample.outline.pupil.centre, self._measured_slip)
        if self._slip_seconds is None:
            self._slip = self._measured_slip
        else:
            self._slip = eased(self._slip, self._measured_slip, abs(seconds - self._slip_seconds))
        self._slip_seconds = seconds
        return self._slip

    def _measured(self, samples: Sequence[_Sample]) -> Iterator[tuple[Movement, float, float]]:
        """Yield each open frame's movement, the misfit of its pupil's shape, and the usual opening at its gaze."""
        fit = self._model.fit
        pupils = eye_model.sight(fit.lens, np.array([sample.outline.pupil for sample in samples], float))
        limbi = eye_model.sight(fit.lens, np.array([sample.outline.limbus for sample in samples], float))
        slip = _credible_slip(np.array([self._slip_in(sample) for sample in samples]))
        centre = fit.centre + np.insert(slip, 2, 0, axis=1)
        direction = eye_model.gaze_direction(centre, pupils.ray)
        from_rest = fit.from_rest(direction)
        yaw, pitch = eye_model.yaw_and_pitch(from_rest).T.tolist()
        pupil_size = eye_model.pupil_radius(centre, pupils) / fit.rest_pupil
        limbus_scale = fit.limbus / (limbi.radius * eye_model.pupil_distance(centre, pupils.ray))
        movements = map(Movement, direction, from_rest, yaw, pitch, slip, pupil_size.tolist(), limbus_scale.tolist())

        expected = eye_model.pupil_elongation(centre, pupils.ray) + fit.ovalness
        roundness = np.exp(-np.minimum(length(expected), length(pupils.elongation)))
        shape_misfit = roundness * length(pupils.elongation - expected)  # as a share of the longer axis
        usual_opening = fit.usual_opening(from_rest)
        return zip(movements, shape_misfit.tolist(), usual_opening.tolist(), strict=True)


class EyeTracker:
    """The eye model for one camera in one sitting. The camera's pictures may show several eyes.

    `focal_length` is the camera's, in pixels, if it is known.
    """

    def __init__(self, focal_length: float | None = None) -> None:
        check_range("focal_length", focal_length, above=0)
        self.focal_length = focal_length
        self._models: dict[View, _Model] = {}
        self._has_looked = False

    @property
    def head_is_free(self) -> bool:
        """Whether the camera is plainly not fixed to the head. Such an eye gets its openness, but no movement."""
        return any(model.sways for model in self._models.values())

    def survey(self, frames: Iterable[SegmentedFrame]) -> None:
        """Fit the model to a sitting's frames, in order: all of them, or a hundred or more that are spread evenly."""
        samples: dict[View, _EvenSample] = defaultdict(_EvenSample)
        for frame in frames:
            self._has_looked = True
            for view, eye in _views(frame):
                if eye.outline is not None and (eye.skin is not None or frame.seconds is None):
                    samples[view].offer(_Sample(eye, eye.outline, frame.seconds))
        for view, sample in samples.items():
            self._models[view] = _fit_model(view, sample.items, self.focal_length)

    def track(self, frames: Iterable[SegmentedFrame], *, live: bool = False) -> Iterator[TrackedFrame]:
        """Yield the movements in each frame of one video.

        Without a survey, the first results wait until `FIRST_FRAMES` frames have been read. With `live` nothing
        waits. An eye that has no model by then has no movement until `SETTLING_FRAMES` frames have shown its skin.
        """
        frames = iter(frames)
        first = []
        if not self._has_looked and not live:
            first = list(islice(frames, FIRST_FRAMES))
            self.survey(first)
        followers: dict[View, _Follower] = {}
        settling: dict[View, list[_Sample]] = defaultdict(list)
        for run in chunks(chain(first, frames), 1 if live else RUN_FRAMES):
            results = [list(map(_untracked, frame.eyes)) for frame in run]
            for view, rows in self._with_a_model(run, settling).items():
                if view not in followers:
                    followers[view] = _Follower(self._models[view])
                eyes = [run[row].eyes[view.number] for row in rows]
                for row, eye in zip(
                    rows, followers[view].follow(eyes, [run[row].seconds for row in rows]), strict=True
                ):
                    results[row][view.number] = eye
            yield from map(TrackedFrame, results, run)

    def _with_a_model(
        self, run: Sequence[SegmentedFrame], settling: dict[View, list[_Sample]]
    ) -> dict[View, list[int]]:
        """Return the rows of a run in which each view has a model.

        An open eye without a model is kept in `settling`, until there are enough to fit one.
        """
        rows = defaultdict(list)
        for row, frame in enumerate(run):
            for view, eye in _views(frame):
                if view in self._models:
                    rows[view].append(row)
                elif eye.outline is not None and eye.skin is not None:
                    settling[view].append(_Sample(eye, eye.outline, frame.seconds))
                    if len(settling[view]) == SETTLING_FRAMES:
                        self._models[view] = _fit_model(view, settling.pop(view), self.focal_length)
        return rows
