"""From a file's rows to its pictures. Nothing else reaches the drawing, so anyone can draw them again and compare.

One pass in order gives each row a cue, which names the row whose backdrop it shares. Any core can then draw any run of
cues, and the pixels do not depend on how the runs are cut.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, groupby
from typing import NamedTuple

import numpy as np

from irisjax.anonymizer import person, traced
from irisjax.anonymizer.result import Anonymized
from irisjax.anonymizer.table import Row, Stage, is_black
from irisjax.eye import Outline
from irisjax.gaze.table import DOUBTFUL
from irisjax.ops.ellipse import Ellipse
from irisjax.parallel.cores import process_map, thread_map, weighed_chunks
from irisjax.synth.frames import Backdrop
from irisjax.synth.painter import Scene

SCOPES = {"person": person, "eye": traced}
RUN_FRAMES = 128  # the geometry costs little more for a run of frames than for one
RUN_PIXELS = 6_000_000  # a run of large frames ends sooner
MOST_PIXELS_TO_SEND = 200_000  # sending a larger frame from another process costs as much as drawing it
DRAWING_THREADS = 2  # more would only wait for the interpreter's lock


class _Cue(NamedTuple):
    row: Row
    shown: Row  # the same, or its lids over an earlier eyeball
    backdrop: Row


def _cued(frames: Iterable[Sequence[Row]]) -> Iterator[list[_Cue]]:
    """Lids that hide the pupil close over the eyeball as it last lay."""
    last_with_pupil: dict[Stage, Row] = {}
    backdrops: dict[Stage, Row] = {}

    def cue(row: Row) -> _Cue:
        if is_black(row):
            return _Cue(row, row, row)
        stage, scope = row.stage, SCOPES[row.stage.scope]
        shown = row
        if scope.shows_pupil(row):
            last_with_pupil[stage] = row
        elif stage in last_with_pupil:
            shown = scope.with_eyeball_of(last_with_pupil[stage], row)
        if stage not in backdrops or not scope.look_alike(backdrops[stage], shown):
            backdrops[stage] = shown
        return _Cue(row, shown, backdrops[stage])

    for rows in frames:
        yield [cue(row) for row in rows]


class _DrawnEye(NamedTuple):
    image: np.ndarray  # of its window
    row: Row
    outline: Outline | None


def _on_backdrop(
    scene: Scene, rows: Sequence[Row], pupils: Sequence[Ellipse], glints: Sequence[np.ndarray]
) -> Iterator[_DrawnEye]:
    """A pupil that was not measured is left out, and a doubtful one is blurred, so no tracker takes them for true."""
    stage = rows[0].stage
    scope = SCOPES[stage.scope]
    backdrop = Backdrop(scene)
    outlines = scope.outlines(scene, pupils, glints)
    images = backdrop.with_pupils(pupils, [outline.glints for outline in outlines])
    for row, described, image, outline in zip(rows, scope.described(rows, outlines), images, outlines, strict=True):
        if not scope.shows_pupil(row):
            yield _DrawnEye(backdrop.image, row, None)
        else:
            yield _DrawnEye(backdrop.blurred if row.gaze.confidence == DOUBTFUL else image, described, outline)


def _drawn_eyes(stage: Stage, cues: Sequence[_Cue]) -> Iterator[_DrawnEye]:
    scope = SCOPES[stage.scope]
    pupils, glints = scope.pupils_and_glints([cue.shown for cue in cues])
    stretches = [(backdrop, [cue.row for cue in alike]) for backdrop, alike in groupby(cues, lambda cue: cue.backdrop)]
    start = 0
    for scene, (_, rows) in zip(scope.scenes([backdrop for backdrop, _ in stretches]), stretches, strict=True):
        stop = start + len(rows)
        yield from _on_backdrop(scene, rows, pupils[start:stop], glints[start:stop])
        start = stop


def _draw_run(frames: Sequence[list[_Cue]]) -> list[Anonymized]:
    by_stage = defaultdict(list)
    for cue in chain.from_iterable(frames):
        if not is_black(cue.row):
            by_stage[cue.row.stage].append(cue)
    drawn = {stage: _drawn_eyes(stage, cues) for stage, cues in by_stage.items()}
    results = []
    for cues in frames:
        first = cues[0].row.stage
        result = Anonymized(np.zeros((first.height, first.width), np.uint8), [], [])
        for row, _, _ in cues:
            outline = None
            if not is_black(row):
                image, row, outline = next(drawn[row.stage])
                result.image[row.stage.box] = image
            result.rows.append(row)
            result.outlines.append(outline)
        results.append(result)
    return results


def _pixels(cues: list[_Cue]) -> int:
    return cues[0].row.stage.width * cues[0].row.stage.height


def draw(frames: Iterable[Sequence[Row]], *, live: bool = False) -> Iterator[Anonymized]:
    """Yield the picture of each of a file's frames, given as their rows in order from the first.

    Runs of frames are drawn side by side. With `live`, each is drawn in the calling thread before the next is read.
    """
    runs = weighed_chunks(_cued(frames), 1 if live else RUN_FRAMES, _pixels, RUN_PIXELS)
    for pixels, alike in groupby(runs, lambda run: _pixels(run[0])):
        if live or pixels > RUN_PIXELS:  # several such frames under way would fill the memory
            results: Iterable[list[Anonymized]] = map(_draw_run, alike)
        elif pixels > MOST_PIXELS_TO_SEND:
            results = thread_map(_draw_run, alike, DRAWING_THREADS)
        else:
            results = process_map(_draw_run, alike)
        yield from chain.from_iterable(results)
