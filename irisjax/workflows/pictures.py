"""The eyes in the pictures and frames of the loop over files."""

from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

import numpy as np

from irisjax.data.media import Frame, Video, probe
from irisjax.eye import Eye
from irisjax.parallel.cores import with_answers
from irisjax.runs.reading import Picture
from irisjax.segmentation.masks import from_mask
from irisjax.segmentation.segmenter import Segmenter, can_wait, spread

FEWEST_KEY_FRAMES = 4


def sample_frames(path: Path) -> Iterator[np.ndarray]:
    """Yield frames from all through a video, as the `sample` of `Segmenter.each_eye`.

    They are key frames, which decode on their own, if there are enough. A short video needs no sample.
    """
    video = Video(path)
    if can_wait(video.frame_count, probe(path).pixels):
        return
    numbers = video.key_frames if len(video.key_frames) >= FEWEST_KEY_FRAMES else range(video.frame_count)
    for frame in video.frames({numbers[place] for place in spread(len(numbers))}):
        yield frame.image


def eyes_of_pictures(pictures: Sequence[Picture], segmenter: Segmenter) -> Iterator[list[Eye]]:
    """Yield the eyes of each picture. A mask describes one eye, but the segmenter may find several."""
    if pictures[0].mask is None:
        return segmenter.each_eye([picture.image for picture in pictures])
    return ([from_mask(picture.image, picture.mask)] for picture in pictures if picture.mask is not None)


def eyes_of_frames(frames: Iterator[Frame], segmenter: Segmenter, path: Path) -> Iterator[tuple[Frame, list[Eye]]]:
    """Yield each frame of the video at this path with its eyes."""
    find = partial(segmenter.each_eye, video=True, sample=sample_frames(path))
    return with_answers(lambda frames: find(frame.image for frame in frames), frames)
