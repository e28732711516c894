"""The eyes in the pictures and frames of the loop over files."""

from collections import deque
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from irisjax.data.media import Frame, Video
from irisjax.eye import Eye
from irisjax.runs.reading import Picture
from irisjax.segmentation.masks import from_mask
from irisjax.segmentation.segmenter import Segmenter

SAMPLED_FRAMES = 32


def sample_frames(path: Path) -> Iterator[np.ndarray]:
    """Yield frames from all through a video, as the `sample` of `Segmenter.each_eye`."""
    video = Video(path)
    wanted = np.linspace(0, video.frame_count - 1, SAMPLED_FRAMES).astype(int)
    for frame in video.frames(set(wanted.tolist())):
        yield frame.image


def one_eye_each(pictures: Sequence[Picture], segmenter: Segmenter) -> list[Eye]:
    """Return one record for each picture: from its mask if it has one, or else from the segmenter."""
    if pictures[0].mask is None:
        return segmenter([picture.image for picture in pictures])
    return [from_mask(picture.image, picture.mask) for picture in pictures if picture.mask is not None]


def all_eyes_each(pictures: Sequence[Picture], segmenter: Segmenter) -> Iterator[list[Eye]]:
    """Yield the eyes of each picture. A mask describes one eye, but the segmenter may find several."""
    if pictures[0].mask is None:
        return segmenter.each_eye([picture.image for picture in pictures])
    return ([eye] for eye in one_eye_each(pictures, segmenter))


def eyes_of_frames(
    frames: Iterator[Frame], segmenter: Segmenter, glints: bool = True
) -> Iterator[tuple[Frame, list[Eye]]]:
    """Yield each frame of one video with its eyes. Without `glints`, none are looked for."""
    waiting: deque[Frame] = deque()  # `itertools.tee` would hold dozens of frames more, however large

    def images() -> Iterator[np.ndarray]:
        for frame in frames:
            waiting.append(frame)
            yield frame.image

    for eyes in segmenter.each_eye(images(), video=True, glints=glints):
        yield waiting.popleft(), eyes
