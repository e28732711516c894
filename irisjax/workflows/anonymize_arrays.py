"""The anonymiser for pictures and videos in memory, with the default segmenter."""

from collections.abc import Iterable, Iterator

import numpy as np

from irisjax.anonymizer.drawing import draw
from irisjax.anonymizer.result import Anonymized
from irisjax.anonymizer.seeds import identity_seed
from irisjax.anonymizer.sitting import Measured, Sitting, measure_video, redraw_pictures
from irisjax.anonymizer.table import Scope
from irisjax.errors import InputError, check_range
from irisjax.ops.checks import check_dtype, check_grey
from irisjax.segmentation.segmenter import Segmenter, spread
from irisjax.weights.segmenters import load_segmenter

MOST_CHANNELS = 4  # an array whose last axis is no longer than this is a colour picture, not a video
USUAL_RATE = 120.0  # frames a second


def _check_video(frames: np.ndarray) -> None:
    check_dtype("a video", frames, "T H W", np.uint8)
    if frames.shape[-1] <= MOST_CHANNELS:
        raise InputError(f"an array {list(frames.shape)} is a colour picture; convert it to grey, [H, W]")


def _timed(frames: Iterable[np.ndarray], rate: float) -> Iterator[tuple[np.ndarray, float]]:
    for number, frame in enumerate(frames):
        check_grey(f"frame {number}", frame)
        yield np.array(frame), number / rate  # a copy, since a camera may fill one buffer again and again


def anonymize_frames(
    frames: Iterable[np.ndarray],
    *,
    scope: Scope = "person",
    key: str | None = None,
    name: str = "",
    segmenter: Segmenter | None = None,
    live: bool = False,
    rate: float = USUAL_RATE,
    focal_length: float | None = None,
) -> Iterator[Anonymized]:
    """Redraw one video as one synthetic person. An iterator is redrawn in constant memory.

    Args:
        frames: 8-bit grey pictures `[H, W]` in order, or an array `[T, H, W]`. The eye's rest is taken from
            the whole of an array or list, and from the first frames of an iterator.
        scope: What is replaced. See `anonymize`.
        key: With a key, the synthetic person follows from it and `name`. Otherwise the person is random.
        name: Tells apart the people that one key makes.
        segmenter: By default the one that ships.
        live: Answer each frame before the next is read. This is slower.
        rate: Frames a second. It only sets how quickly slip and pupil size may change, so a rough value will do.
        focal_length: The camera's, in pixels, if it is known.

    Returns:
        For each frame, the drawn `image`, the `rows` that it was drawn from, and its drawn `eyes`.
        They are safe to pass on.
    """
    check_range("rate", rate, above=0)
    check_range("focal_length", focal_length, above=0)
    if isinstance(frames, np.ndarray):
        _check_video(frames)
    elif not isinstance(frames, Iterable):
        raise InputError(f"frames must be an array or an iterable of pictures, not a {type(frames).__name__}")
    sitting = Sitting(identity_seed(key, name), scope)
    whole = frames if isinstance(frames, np.ndarray | list | tuple) and not live else []
    sample = [frame for frame, _ in _timed((whole[number] for number in spread(len(whole))), rate)] or None
    timed = _timed(frames, rate)
    records: Iterable[Measured] = measure_video(segmenter or load_segmenter(), timed, scope, live=live, sample=sample)
    surveyed = []
    if len(whole):
        records = surveyed = list(records)
    sitting.survey("", surveyed, focal_length)
    return draw(sitting.rows("", records, live=live), live=live)


def anonymize(
    images: np.ndarray | Iterable[np.ndarray],
    *,
    scope: Scope = "person",
    key: str | None = None,
    name: str = "",
    segmenter: Segmenter | None = None,
) -> np.ndarray | Iterator[np.ndarray]:
    """Redraw a picture, or one video, as the eye of a synthetic person.

    Args:
        images: An 8-bit grey picture `[H, W]`, a video `[T, H, W]`, or an iterable of a video's frames.
        scope: With `person`, a synthetic person under a standard camera makes the eye's movements; of a single
            picture it keeps only whether the eye is open and roughly where it looks. `eye` redraws the whole picture
            on the true outlines, which can still be linked to the person.
        key: With a key, the synthetic person follows from it and `name`. Otherwise the person is random.
        name: Tells apart the people that one key makes.
        segmenter: By default the one that ships.

    Returns:
        An array of the same shape, or an iterator for an iterable. A picture without a confident eye is black.
    """
    if hasattr(images, "__array__"):
        images = np.asarray(images)
    if isinstance(images, np.ndarray) and images.ndim < 3:
        check_grey("a picture", images)
        return next(redraw_pictures(segmenter or load_segmenter(), [images], [identity_seed(key, name)], scope)).image
    results = anonymize_frames(images, scope=scope, key=key, name=name, segmenter=segmenter)
    pictures = (result.image for result in results)
    return np.stack(list(pictures)) if isinstance(images, np.ndarray) else pictures
