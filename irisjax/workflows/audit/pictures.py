"""Looking at every picture and every frame of the shared folder."""

import math
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from itertools import chain, groupby
from pathlib import Path
from typing import NamedTuple

import numpy as np

from irisjax.data.images import read_image
from irisjax.data.media import Video, probe, read_frames
from irisjax.errors import InputError
from irisjax.evaluation.audit.comparison import irises_of, seen_in
from irisjax.evaluation.audit.examiner import Examiner, Look, Tally
from irisjax.evaluation.audit.irises import Enrolled, OriginalIndex, threshold_among
from irisjax.evaluation.audit.pixels import thumbnail
from irisjax.evaluation.audit.stretches import LONGEST_STRETCH, FramePair, Stretch, stretches_of
from irisjax.parallel.cores import thread_map, weighed_chunks
from irisjax.runs.progress import progress, tracked
from irisjax.segmentation.segmenter import Segmenter

ENROLLED_FRAMES = 8  # of each original video, spread evenly
BATCH_PICTURES = 24
BATCH_PIXELS = 4_000_000


class _Original(NamedTuple):
    file: int
    frame: int
    image: np.ndarray


def _sampled(paths: Sequence[Path]) -> Iterator[_Original]:
    """Yield each picture, and some frames of each video. What cannot be read is named when its output is checked."""
    for file, path in enumerate(tracked(paths, "originals", len(paths))):
        with suppress(InputError):
            if not probe(path).is_video:
                yield _Original(file, 0, read_image(path))
                continue
            video = Video(path)
            step = max(math.ceil(video.frame_count / ENROLLED_FRAMES), 1)
            wanted = range(step // 2, video.frame_count, step)
            for number, frame in zip(wanted, video.frames(wanted), strict=False):
                yield _Original(file, number, frame.image)


def _index_of(segmenter: Segmenter, originals: Sequence[Path]) -> OriginalIndex:
    """Enrol the originals. The index is held in memory and never written."""

    def enrol(batch: list[_Original]) -> list[Enrolled]:
        enrolled = []
        for (file, frame, image), eyes in zip(batch, segmenter.each_eye([one.image for one in batch]), strict=True):
            enrolled.append(Enrolled(file, frame, thumbnail(image), irises_of(seen_in(image, eyes).open_eyes)))
        return enrolled

    pictures = []
    batches = weighed_chunks(_sampled(originals), BATCH_PICTURES, lambda one: one.image.size, BATCH_PIXELS)
    for enrolled in thread_map(enrol, batches):
        pictures += enrolled
    return OriginalIndex(pictures)


def examiner_for(segmenter: Segmenter, originals: Sequence[Path]) -> Examiner:
    """Return an examiner that knows the originals, each under its place in the list."""

    @lru_cache(maxsize=ENROLLED_FRAMES)
    def picture_of(file: int, frame: int) -> np.ndarray:
        path = originals[file]
        return next(Video(path).frames([frame])).image if probe(path).is_video else read_image(path)

    return Examiner(segmenter, _index_of(segmenter, originals), picture_of)


@dataclass
class SharedFile:
    """A picture or video of the shared folder.

    Reading it notes in `problems` what kept it from a full check, in words that name no file.
    """

    path: Path
    original: Path | None
    original_number: int | None  # in the index
    problems: list[str] = field(default_factory=list)

    @cached_property
    def frame_count(self) -> int:
        """How many frames to expect. A file that cannot be opened is named when its frames are read."""
        with suppress(InputError):
            if probe(self.path).is_video:
                return max(Video(self.path).frame_count, 1)
        return 1

    def _original_frames(self) -> Iterator[np.ndarray]:
        if self.original is not None:
            with suppress(InputError):  # the anonymiser keeps what it can read of an original, and so does the audit
                yield from (frame.image for frame in read_frames(self.original))

    def pairs(self) -> Iterator[FramePair]:
        """Yield each of the output's frames with the original's frame of the same number."""
        originals = self._original_frames()
        paired = unpaired = damaged = 0
        try:
            for frame in read_frames(self.path):
                original = next(originals, None)
                paired += original is not None
                unpaired += original is None
                damaged += not frame.readable
                yield FramePair(original, frame.image, frame.seconds)
        except InputError as error:
            _, is_about_this_file, cause = str(error).partition(f"{self.path}: ")
            self.problems.append(cause if is_about_this_file else "its timestamps cannot be read")
            return
        if damaged:
            self.problems.append(f"{damaged} of its frames cannot be decoded")
        if self.original is None:
            return
        if not paired:
            self.problems.append("its original cannot be read")
        elif unpaired or next(originals, None) is not None:
            self.problems.append("it has another number of frames than its original")


class _Batch(NamedTuple):
    """Lone pictures, or consecutive stretches of one video."""

    numbers: list[int]  # of each stretch's file
    stretches: list[Stretch]
    is_video: bool


def _batches(files: Sequence[SharedFile]) -> Iterator[_Batch]:
    def stretches(numbers: Iterable[int]) -> Iterator[tuple[int, Stretch]]:
        for number in numbers:
            yield from ((number, stretch) for stretch in stretches_of(files[number].pairs()))

    def pixels(entry: tuple[int, Stretch]) -> int:
        _, stretch = entry
        original, output, _ = stretch.first
        return output.size if original is None else max(original.size, output.size)

    def own_group(number: int) -> int | None:
        return number if probe(files[number].path).is_video else None

    for video, numbers in groupby(range(len(files)), key=own_group):
        for chunk in weighed_chunks(stretches(numbers), BATCH_PICTURES, pixels, BATCH_PIXELS):
            yield _Batch([number for number, _ in chunk], [stretch for _, stretch in chunk], video is not None)


def examine_files(examiner: Examiner, files: Sequence[SharedFile]) -> Iterator[tuple[int, Tally]]:
    """Yield the number and the tally of each file that has a readable picture, in order. It uses all cores."""

    def examine(batch: _Batch) -> list[tuple[int, Look]]:
        originals = [files[number].original_number for number in batch.numbers]
        return list(zip(batch.numbers, examiner.examine(batch.stretches, originals, batch.is_video), strict=True))

    least_examined = sum(math.ceil(file.frame_count / LONGEST_STRETCH) for file in files)  # pictures and frames
    threshold = threshold_among(least_examined)
    looks = chain.from_iterable(thread_map(examine, _batches(files)))
    with progress("files", len(files)) as advance:
        for number, own_looks in groupby(looks, key=lambda entry: entry[0]):
            tally = Tally(has_original=files[number].original is not None, threshold=threshold)
            for _, look in own_looks:
                tally.add(look)
                advance(look.stretch.length / files[number].frame_count)
            yield number, tally
