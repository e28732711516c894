"""Reading files, and handing their pictures and frames to a command's functions. All of it is lazy."""

import itertools
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Generic, NamedTuple, TypeVar

import numpy as np

from irisjax.data.images import mask_path, read_image, read_mask
from irisjax.data.media import Frame, Video
from irisjax.data.timeline import Stamp
from irisjax.data.trackers.clock import LEAST_WALL_CLOCK_SECONDS
from irisjax.errors import InputError
from irisjax.parallel.cores import read_ahead, weighed_chunks
from irisjax.runs.inputs import Source
from irisjax.runs.spool import spool_in

T = TypeVar("T")
U = TypeVar("U")
Advance = Callable[[float], None]  # is told the share of a file that has just been done

BATCH_PIXELS = 16_000_000
READ_AHEAD_FRAMES, READ_AHEAD_PIXELS = 32, 4_000_000


class Picture(NamedTuple):
    """A picture that has been read, with its mask if the command was given masks."""

    source: Source
    image: np.ndarray
    mask: np.ndarray | None = None


class Timing(NamedTuple):
    """A video's `Frame` without its image."""

    stamp: Stamp
    seconds: float | None
    readable: bool


class Reader(NamedTuple, Generic[T]):
    """The functions by which a command answers what is read."""

    pictures: Callable[[Sequence[Picture]], Iterable[T | InputError]]  # answers each of a batch, in order
    video: Callable[[Source, Iterator[Frame]], Iterable[T]] | None = None  # answers each frame of one video
    masks: Path | None = None  # a folder with a mask at each picture's relative path


class Answered(NamedTuple, Generic[T]):
    """A file with the answer to its picture, or to each of its frames. If it is unusable, reading those raises."""

    source: Source
    frames: Iterable[tuple[T, Timing | None]]
    failures: Sequence[str] = ()  # these two are complete only once the frames have been read
    remarks: Sequence[str] = ()


class Records(Generic[T]):
    """A file of a group. Iterating over it reads the record of its picture, or of each of its frames, from the disk."""

    def __init__(self, file: Answered[T]) -> None:
        self.source = file.source
        self._frames = file.frames

    def __iter__(self) -> Iterator[T]:
        return (record for record, _ in self._frames)


def _failed(source: Source, error: InputError) -> Answered[T]:
    def frames() -> Iterator[tuple[T, None]]:
        yield from ()
        raise error

    return Answered(source, frames())


def _answer_pictures(sources: Iterable[Source], reader: Reader[T]) -> Iterator[Answered[T]]:
    unreadable: list[Answered[T]] = []

    def pictures() -> Iterator[Picture]:
        for source in sources:
            try:
                image = read_image(source.path)
                mask = read_mask(mask_path(reader.masks, Path(source.relative)), image.shape) if reader.masks else None
                yield Picture(source, image, mask)
            except InputError as error:
                unreadable.append(_failed(source, error))

    for batch in weighed_chunks(pictures(), None, lambda picture: picture.image.size, BATCH_PIXELS):
        for (source, *_), answer in zip(batch, reader.pictures(batch), strict=True):
            yield _failed(source, answer) if isinstance(answer, InputError) else Answered(source, [(answer, None)])
    yield from unreadable


def _answer_video(source: Source, reader: Reader[T], advance: Advance) -> Answered[T]:
    answer_frames = reader.video
    if answer_frames is None or reader.masks:
        raise InputError(f"{source.path}: a video or a stack, where single pictures are needed")
    video = Video(source.path)
    timings: deque[Timing] = deque()  # of the frames that have been taken and not yet answered

    def frames() -> Iterator[Frame]:
        runs = weighed_chunks(video.frames(), READ_AHEAD_FRAMES, lambda frame: frame.image.size, READ_AHEAD_PIXELS)
        start = None
        for frame in itertools.chain.from_iterable(read_ahead(runs)):
            assert frame.stamp is not None
            if start is None:  # an mp4 cannot begin as late as a wall clock does
                start = frame.stamp.pts if frame.stamp.seconds > LEAST_WALL_CLOCK_SECONDS else 0
            timings.append(Timing(frame.stamp._replace(pts=frame.stamp.pts - start), frame.seconds, frame.readable))
            yield frame

    def answers() -> Iterator[tuple[T, Timing]]:
        for answer in answer_frames(source, frames()):
            yield answer, timings.popleft()
            advance(1 / video.frame_count)

    return Answered(source, answers(), video.failures, video.remarks)


def read(reader: Reader[T], sources: Sequence[Source], advance: Advance) -> Iterator[Answered[T]]:
    """Yield each file with its answers: first the pictures, and then the videos."""
    for file in _answer_pictures((source for source in sources if not source.is_video), reader):
        yield file
        advance(1)
    for source in (source for source in sources if source.is_video):
        try:
            yield _answer_video(source, reader, advance)
        except InputError as error:
            yield _failed(source, error)


def _with_timings(file: Answered[T], answers: Iterable[U], count: int, advance: Advance) -> Answered[U]:
    def frames() -> Iterator[tuple[U, Timing | None]]:
        try:
            for answer, (_, timing) in zip(answers, file.frames, strict=True):
                yield answer, timing
                advance(1 / (2 * count))
        except InputError as error:
            raise InputError(f"{file.source.path}: {error}") from error

    return Answered(file.source, frames(), file.failures, file.remarks)


def read_twice(
    reader: Reader[T],
    finish: Callable[[Sequence[Records[T]]], Iterable[Iterable[U]]],
    folder: Path,
    sources: Sequence[Source],
    advance: Advance,
) -> Iterator[Answered[U]]:
    """Yield the files of a group, whose first answer depends on its last frame. Each file is decoded only once.

    Args:
        reader: Gives a small record, which can be pickled, for each picture and frame.
        finish: Sees the records of all usable files, in the order of `sources`, and yields each one's answers. It must
            not count on those being read. An `InputError` among them fails that file, and gets its name.
        folder: On whose disk the records are kept.
        sources: The group.
        advance: Is told of the progress.
    """
    with spool_in(folder) as spool:
        stored = {}
        for file in read(reader, sources, lambda share: advance(share / 2)):
            try:
                frames = spool.store(file.frames)
                stored[file.source.output] = file._replace(frames=frames), len(frames)
            except InputError as error:
                yield _failed(file.source, error)
        usable = [stored[source.output] for source in sources if source.output in stored]
        finished = finish([Records(file) for file, _ in usable]) if usable else ()
        for (file, count), answers in zip(usable, finished, strict=True):
            yield _with_timings(file, answers, count, advance)
