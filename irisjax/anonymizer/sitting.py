"""From real eyes to the rows of the table: for sittings, which become one synthetic person, and for lone pictures."""

from collections.abc import Hashable, Iterable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from irisjax.anonymizer.drawing import draw
from irisjax.anonymizer.result import Anonymized
from irisjax.anonymizer.sketch import Sketch, sketch
from irisjax.anonymizer.table import SEED_LIMIT, Row, Scope, Stage, check_scope, even_windows
from irisjax.anonymizer.tracer import Tracer
from irisjax.errors import InputError
from irisjax.eye import Eye
from irisjax.gaze.lone import gaze_of_picture
from irisjax.gaze.observed import Observer, SegmentedFrame
from irisjax.gaze.table import Gaze, rounded_gaze
from irisjax.gaze.tracking import FREE_HEAD, EyeTracker
from irisjax.parallel.cores import with_answers
from irisjax.segmentation.segmenter import Segmenter
from irisjax.synth.standard import Side

SIDES: tuple[Side, ...] = ("left", "right")

# A lone picture has no rest to measure from, so its gaze holds some anatomy. It is blurred and rounded.
LONE_NOISE_DEGREES = 2.0
LONE_STEP_DEGREES = 8.0
LONE_GREATEST_DEGREES = 32.0
LONE_STREAM = 22  # sets these random numbers apart from the person's looks


class Mount(NamedTuple):
    """How one of a sitting's cameras sits on the head."""

    first_side: Side = "left"  # of the synthetic eye that is drawn for its first eye
    upside_down: bool = False


class Measured(NamedTuple):
    """All that the anonymiser reads of one frame. It is small, and as private as the frame itself."""

    frame: SegmentedFrame
    sketches: list[Sketch]  # of each eye under the scope `eye`, and otherwise none


def _measured(frame: SegmentedFrame, eyes: Sequence[Eye], scope: Scope) -> Measured:
    return Measured(frame, list(map(sketch, eyes)) if scope == "eye" else [])


def measure_video(
    segmenter: Segmenter,
    frames: Iterable[tuple[np.ndarray, float | None]],
    scope: Scope = "person",
    *,
    live: bool = False,
    sample: Iterable[np.ndarray] | None = None,
) -> Iterator[Measured]:
    """Yield the record of each of a video's frames.

    Args:
        segmenter: Finds the eyes.
        frames: Each is an 8-bit grey picture, and its time in seconds or None if it has no timestamp.
        scope: What the records will be drawn under.
        live: Answer each frame before the next is read.
        sample: Frames from all through the video, in which its eyes are found. Without any, the first ones serve.
    """
    find = partial(segmenter.each_eye, video=True, ahead=not live, glints=scope == "eye", sample=sample)
    observer = Observer()
    for (picture, seconds), eyes in with_answers(lambda timed: find(picture for picture, _ in timed), frames):
        yield _measured(observer.observe(picture.shape, eyes, seconds), eyes, scope)


def measure_pictures(segmenter: Segmenter, images: Sequence[np.ndarray], scope: Scope = "person") -> Iterator[Measured]:
    """Yield the record of each of a sitting's 8-bit grey pictures, which are in no order."""
    for image, eyes in zip(images, segmenter.each_eye(images, glints=scope == "eye"), strict=True):
        yield _measured(SegmentedFrame(image.shape, eyes), eyes, scope)


def _stages(frame: SegmentedFrame, seed: int, scope: Scope, mount: Mount) -> list[Stage]:
    """Under the scope `person` the eyes share the picture evenly, so where they really were is not kept."""
    height, width = frame.shape
    windows = [(*eye.origin, *eye.shape[::-1]) for eye in frame.eyes]
    if scope == "person":
        lefts, tops, _, _ = zip(*windows, strict=True)
        windows = even_windows(frame.shape, len(windows), stacked=max(tops) - min(tops) > max(lefts) - min(lefts))
    upside_down = int(mount.upside_down and scope == "person")
    return [
        Stage(scope, seed % SEED_LIMIT, SIDES[number % 2], upside_down, width, height, *window)
        for number, window in enumerate(windows, SIDES.index(mount.first_side))
    ]


class Sitting:
    """One video, or one recording with all its parts and cameras, which becomes the synthetic person `seed`.

    Call `survey` for every camera, then `rows` for every part, and `draw` those. A camera has any name that tells it
    from the others. Only `seed % SEED_LIMIT` is published.
    """

    def __init__(self, seed: int, scope: Scope = "person") -> None:
        check_scope(scope)
        self.seed = seed
        self.scope = scope
        self.trackers: dict[Hashable, EyeTracker] = {}

    def survey(self, camera: Hashable, records: Iterable[Measured], focal_length: float | None = None) -> None:
        """Learn a camera's view of the eye from all its records, or from an even sample of them.

        `focal_length` is the camera's, in pixels, if it is known. Without a survey, the first frames serve.
        """
        self.trackers[camera] = EyeTracker(focal_length)
        self.trackers[camera].survey(record.frame for record in records)

    def rows(
        self, camera: Hashable, records: Iterable[Measured], mount: Mount | None = None, *, live: bool = False
    ) -> Iterator[list[Row]]:
        """Yield the rows of each frame of one video, or of one picture.

        Raises:
            InputError: Under the scope `person`, if the camera is plainly not fixed to the head.
        """
        tracker = self.trackers.setdefault(camera, EyeTracker())
        track = partial(tracker.track, live=live)
        tracers: dict[Stage, Tracer] = {}
        for record, tracked in with_answers(lambda measured: track(each.frame for each in measured), records):
            if self.scope == "person" and tracker.head_is_free:
                raise InputError(f"{FREE_HEAD}; the scope eye can redraw it, but can be linked to the person")
            stages = _stages(tracked.observed, self.seed, self.scope, mount or Mount())
            rows = list(map(Row, tracked.gazes, stages))
            for number, light in enumerate(record.sketches):
                gaze, stage, movement = rows[number].gaze, stages[number], tracked.eyes[number].movement
                if stage not in tracers:
                    tracers[stage] = Tracer(stage.seed)
                limbus_scale = movement.limbus_scale if movement else 1.0
                rows[number] = Row(
                    gaze, stage, *tracers[stage].trace(tracked.observed.eyes[number], light, gaze, limbus_scale)
                )
            yield rows


def _coarse(gaze: Gaze, seed: int) -> Gaze:
    """The noise follows from all of the seed, and so cannot be worked out from the part that is published."""
    if gaze.yaw is None or gaze.pitch is None:
        return gaze
    blurred = np.random.default_rng([LONE_STREAM, seed]).normal([gaze.yaw, gaze.pitch], LONE_NOISE_DEGREES)
    rounded = LONE_STEP_DEGREES * np.rint(blurred / LONE_STEP_DEGREES)
    yaw, pitch = rounded.clip(-LONE_GREATEST_DEGREES, LONE_GREATEST_DEGREES).tolist()
    return rounded_gaze(gaze._replace(yaw=yaw, pitch=pitch))


def _redraw_lone(shape: tuple[int, ...], eyes: Sequence[Eye], seed: int, scope: Scope) -> Anonymized:
    frame = SegmentedFrame(shape, eyes)
    rows = []
    for number, (eye, stage) in enumerate(zip(eyes, _stages(frame, seed, scope, Mount()), strict=True)):
        gaze = gaze_of_picture(eye, number)
        if scope == "person":
            rows.append(Row(_coarse(gaze, seed), stage))
        else:
            rows.append(Row(gaze, stage, *Tracer(stage.seed).trace(frame.eyes[number], sketch(eye), gaze)))
    return next(draw([rows], live=True))


def redraw_eyes(eyes: Sequence[Eye], seed: int, scope: Scope = "person") -> Anonymized:
    """Redraw a lone picture that is made up of these segmented eyes. No other eye is looked for."""
    check_scope(scope)
    height = max(eye.origin[1] + eye.image.shape[0] for eye in eyes)
    width = max(eye.origin[0] + eye.image.shape[1] for eye in eyes)
    return _redraw_lone((height, width), eyes, seed, scope)


def redraw_pictures(
    segmenter: Segmenter, images: Sequence[np.ndarray], seeds: Iterable[int], scope: Scope = "person"
) -> Iterator[Anonymized]:
    """Redraw lone 8-bit grey pictures, each as the synthetic person of its own seed."""
    check_scope(scope)
    for image, eyes, seed in zip(images, segmenter.each_eye(images, glints=scope == "eye"), seeds, strict=True):
        yield _redraw_lone(image.shape, eyes, seed, scope)
