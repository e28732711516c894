"""Examining stretches of frames, and summing up what a whole file shows."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from irisjax.evaluation.audit.comparison import Comparison, Seen, compare, seen_in
from irisjax.evaluation.audit.irises import SAME_IRIS, OriginalIndex, iris_of_strip, match_scores
from irisjax.evaluation.audit.stretches import Stretch
from irisjax.evaluation.audit.verdict import FileResult
from irisjax.eye import Eye
from irisjax.recognition.matchers import strips_of
from irisjax.segmentation.segmenter import Segmenter

SHOTS_KEPT = 3  # frames of each video, for telling people apart
TRACE_POINTS = 300
LEAST_SEEN_SHARE = 0.2  # a part of the iris counts in the average if it showed this often, beside the most seen part


class Shot(NamedTuple):
    """One open eye of an original, with the same eye as it was found in the output."""

    side: int  # its place among the picture's eyes
    original: Eye
    output: Eye  # it need not be open


class Look(NamedTuple):
    """What one stretch shows."""

    stretch: Stretch
    comparison: Comparison
    shots: list[Shot]
    mean_strips: dict[int, np.ndarray]  # by side, in a video: the original's strip, the output's, and their mask


class TracePoint(NamedTuple):
    """Where the pupil's centre is at one time, as `[x, y]` in pixels."""

    seconds: float
    before: np.ndarray
    after: np.ndarray


def _shots(original: Seen, output: Seen) -> list[Shot]:
    """Give each open eye of the original the output's eye that lies nearest to it."""
    shots = []
    scale = np.array(output.image.shape[::-1]) / original.image.shape[::-1]
    for side, eye in enumerate(original.eyes):
        if eye.outline is None:
            continue
        distances = [
            np.linalg.norm(one.open_outline.pupil.centre - scale * eye.outline.pupil.centre) for one in output.open_eyes
        ]
        if distances:
            found = output.open_eyes[int(np.argmin(distances))]
        else:
            found = Eye(output.image, np.zeros_like(output.image), None, confidence=0.0, status="no eye")
        shots.append(Shot(side, eye, found))
    return shots


def _mean_strips(stretch: Stretch, shots: Sequence[Shot]) -> dict[int, np.ndarray]:
    if not shots:
        return {}
    means = stretch.mean_frames()
    strips = {}
    for shot in shots:
        (before, after), (valid, _) = strips_of([shot.original.with_image(mean) for mean in means])
        strips[shot.side] = np.stack([before * valid, after * valid, valid])
    return strips


@dataclass(frozen=True)
class Examiner:
    """Looks for the originals in outputs.

    Attributes:
        picture_of: Gives the pixels of an enrolled original again, from the numbers of its file and its frame.
    """

    segmenter: Segmenter
    index: OriginalIndex
    picture_of: Callable[[int, int], np.ndarray]

    def _each_eye(self, images: Sequence[np.ndarray], video: bool) -> list[Seen]:
        found = self.segmenter.each_eye(images, video=video)
        return [seen_in(image, eyes) for image, eyes in zip(images, found, strict=True)]

    def _search(self, images: Sequence[np.ndarray]) -> list[Seen]:
        return [seen_in(image, eyes) for image, eyes in zip(images, self.segmenter.search(images), strict=True)]

    def _with_lookalike(self, comparison: Comparison, output: Seen, but_not: int | None) -> Comparison:
        """Also compare the output with another original that looks like it, which finds a misplaced copy."""
        if comparison.surroundings_copied:
            return comparison
        other = self.index.lookalike(output.image, but_not)
        if other is None:
            return comparison
        (original,) = self._each_eye([self.picture_of(other.file, other.frame)], video=False)
        second = compare(self.segmenter, self.index, original, output)
        return comparison._replace(
            iris_copied=comparison.iris_copied or second.iris_copied,
            picture_copied=comparison.picture_copied or second.picture_copied,
            surroundings_copied=second.surroundings_copied,
        )

    def examine(self, stretches: Sequence[Stretch], files: Sequence[int | None], video: bool) -> list[Look]:
        """Return what each stretch shows.

        Args:
            stretches: Consecutive stretches of one video, or lone pictures as stretches of one frame.
            files: For each, the number of its own original in the index, if it has one.
            video: Whether they are of a video.
        """
        firsts = [stretch.first for stretch in stretches]
        originals = iter(self._each_eye([pair.original for pair in firsts if pair.original is not None], video))
        searched = iter(self._search([stretch.first.output for stretch in stretches if stretch.new_scene]))
        followed = iter(self._each_eye([stretch.first.output for stretch in stretches if not stretch.new_scene], video))
        looks = []
        for stretch, file in zip(stretches, files, strict=True):
            original = None if stretch.first.original is None else next(originals)
            output = next(searched if stretch.new_scene else followed)
            comparison = compare(self.segmenter, self.index, original, output, thorough=stretch.new_scene)
            if stretch.new_scene:
                comparison = self._with_lookalike(comparison, output, but_not=None if video else file)
            shots = [] if original is None else _shots(original, output)
            looks.append(Look(stretch, comparison, shots, _mean_strips(stretch, shots) if video else {}))
        return looks


def _higher(first: float | None, second: float | None) -> float | None:
    return max((score for score in (first, second) if score is not None), default=None)


class Tally:
    """Sums up one file's looks, which must come in order, in constant memory.

    Attributes:
        trace: The first eye's pupil, before and after, at the start of a video.
    """

    def __init__(self, has_original: bool, threshold: float = SAME_IRIS) -> None:
        self.trace: list[TracePoint] = []
        self._result = FileResult(has_original=has_original, threshold=threshold)
        self._strip_sums: dict[int, np.ndarray] = {}
        self._sample: list[tuple[float, list[Shot]]] = []
        self._rng = np.random.default_rng(0)

    def add(self, look: Look) -> None:
        """Take in the next stretch."""
        self._count(look)
        for side, strips in look.mean_strips.items():
            self._strip_sums[side] = self._strip_sums.get(side, 0) + look.stretch.length * strips
        if look.shots:
            # The shortest of these waits are a sample in which each frame is as likely as any other.
            self._sample.append((self._rng.exponential() / look.stretch.length, look.shots))
            self._sample = sorted(self._sample, key=lambda entry: entry[0])[:SHOTS_KEPT]
            self._extend_trace(look.stretch.first.seconds, look.shots[0])

    def _count(self, look: Look) -> None:
        seen = look.comparison
        result = self._result
        result = replace(
            result,
            frames=result.frames + look.stretch.length,
            frames_examined=result.frames_examined + 1,
            eyes=result.eyes + seen.eyes,
            own_score=_higher(result.own_score, seen.own_score),
            iris_copies=result.iris_copies + int(seen.iris_copied),
            doubtful_copies=result.doubtful_copies + int(seen.doubtful_copied),
            picture_copies=result.picture_copies + int(seen.picture_copied),
            surroundings_copies=result.surroundings_copies + int(seen.surroundings_copied),
        )
        if seen.match is not None and seen.match.score > (result.any_score or 0):
            most_like = seen.match.file if seen.match.score >= result.threshold else None
            result = replace(result, any_score=seen.match.score, most_like=most_like)
        if result.first_leak is None and result.surely_shows_iris:
            result = replace(result, first_leak=look.stretch.start)
        self._result = result

    def _extend_trace(self, seconds: float | None, shot: Shot) -> None:
        if seconds is None or shot.side != 0 or shot.output.outline is None or len(self.trace) >= TRACE_POINTS:
            return
        self.trace.append(
            TracePoint(seconds, shot.original.open_outline.pupil.centre, shot.output.outline.pupil.centre)
        )

    @property
    def shots(self) -> list[Shot]:
        """The open eyes of a few frames, drawn evenly from the whole file."""
        return [shot for _, shots in self._sample for shot in shots]

    def result(self) -> FileResult:
        """Return what the file shows. Averaging a video's aligned irises brings out traces that no one frame shows."""
        scores = []
        for before, after, count in self._strip_sums.values():
            valid = count > LEAST_SEEN_SHARE * count.max()
            original = iris_of_strip(before / count.clip(1), valid)
            output = iris_of_strip(after / count.clip(1), valid)
            scores += match_scores(output, [original])
        return replace(self._result, averaged_score=max(scores, default=None))
