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
from irisjax.anonymizer.table import Row, Stage, figure_of, is_black
from irisjax.eye import Outline
from irisjax.gaze.table import DOUBTFUL
from irisjax.parallel.cores import process_map, thread_map, weighed_chunks
from irisjax.synth.frames import Backdrop, Drawing
from irisjax.synth.landmarks import with_glints

SCOPES = {"person": person, "eye": traced}
RUN_FRAMES = 64  # the geometry costs little more for a run of frames than for one
RUN_PIXELS = 6_000_000  # a run of large frames ends sooner
MOST_PIXELS_TO_SEND = 200_000  # sending a larger frame from another process costs as much as drawing it
DRAWING_THREADS = 2  # more would only wait for the interpreter's lock


class _Cue(NamedTuple):
    row: Row
    backdrop: Row | None  # None leaves the window black


def _cued(frames: Iterable[Sequence[Row]]) -> Iterator[list[_Cue]]:
    """Lids that hide the pupil close over the eyeball as it last lay."""
    last_with_pupil: dict[Stage, Row] = {}
    backdrops: dict[Stage, Row] = {}

    def cue(row: Row) -> _Cue:
        if is_black(row):
            return _Cue(row, None)
        stage, scope = row.stage, SCOPES[row.stage.scope]
        shown = row
        if scope.shows_pupil(row):
            last_with_pupil[stage] = row
        elif stage in last_with_pupil:
            shown = scope.with_eyeball_of(last_with_pupil[stage], row)
        if stage not in backdrops or not scope.look_alike(backdrops[stage], shown):
            backdrops[stage] = shown
        return _Cue(row, backdrops[stage])

    for rows in frames:
        yield [cue(row) for row in rows]


def _drawings(stage: Stage, cues: Sequence[_Cue]) -> Iterator[Drawing]:
    """Draw one eye. A pupil that is doubtful, or that was not measured, is blurred, so no tracker takes it for true."""
    scope = SCOPES[stage.scope]
    spots = zip(*scope.pupils_and_glints([cue.row for cue in cues]), strict=True)
    stretches = [(shown, [cue.row for cue in alike]) for shown, alike in groupby(cues, lambda cue: cue.backdrop)]
    for scene, (_, rows) in zip(scope.scenes([shown for shown, _ in stretches]), stretches, strict=True):
        backdrop = Backdrop(scene)
        _, limbus, lids, _ = scene.outline
        for row, (pupil, glints) in zip(rows, spots, strict=False):
            outline = with_glints(Outline(pupil, limbus, lids, glints), glints) if scope.shows_pupil(row) else None
            if outline is None or row.gaze.confidence == DOUBTFUL:
                yield Drawing(backdrop.with_blurred_pupil(), outline)
            else:
                yield Drawing(backdrop.with_pupil(pupil, outline.glints), outline)


def _draw_run(frames: Sequence[list[_Cue]]) -> list[Anonymized]:
    by_stage = defaultdict(list)
    for cue in chain.from_iterable(frames):
        if cue.backdrop is not None:
            by_stage[cue.row.stage].append(cue)
    drawings = {stage: _drawings(stage, cues) for stage, cues in by_stage.items()}
    results = []
    for cues in frames:
        result = Anonymized(np.zeros((cues[0].row.stage.height, cues[0].row.stage.width), np.uint8), [], [])
        for row, backdrop in cues:
            stage, outline = row.stage, None
            left, top = stage.window_x, stage.window_y
            if backdrop is not None:
                image, outline = next(drawings[stage])
                result.image[top : top + stage.window_height, left : left + stage.window_width] = image
            if outline is not None and stage.scope == "person":
                row = row._replace(figure=figure_of(outline.shifted(left, top)))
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
