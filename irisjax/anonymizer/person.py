"""Drawing the scope `person`: a synthetic person under a standard camera makes the movements in the rows."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from irisjax.anonymizer.table import Row, Stage, figure_of, with_pupil_and_glints
from irisjax.eye import Outline
from irisjax.gaze.table import Gaze
from irisjax.ops.ellipse import Ellipse
from irisjax.synth.painter import Scene
from irisjax.synth.pose import Pose
from irisjax.synth.standard import RESTING_DILATION, StandardEye

# How far things may change on one backdrop. Each moves the iris or a lid by about 2% of the iris's radius.
GAZE_TOLERANCE = 0.6  # degrees
SLIP_TOLERANCE = 0.1  # millimetres
SIZE_TOLERANCE = 0.07
OPENNESS_TOLERANCE = 0.03
TOLERANCES = (GAZE_TOLERANCE, GAZE_TOLERANCE, SLIP_TOLERANCE, SLIP_TOLERANCE, SIZE_TOLERANCE, OPENNESS_TOLERANCE)


@lru_cache(8)
def _standard_eye(stage: Stage) -> StandardEye:
    return StandardEye(stage.seed, stage.side, stage.window_shape, bool(stage.upside_down))


def _movements(gaze: Gaze) -> tuple[float, ...]:
    """Return the row's six movements, with an eye at rest standing in for what it lacks."""
    openness = 1.0 if gaze.openness is None else gaze.openness
    return gaze.yaw or 0.0, gaze.pitch or 0.0, gaze.slip_x or 0.0, gaze.slip_y or 0.0, gaze.pupil_size or 1.0, openness


def _pose(row: Row) -> Pose:
    yaw, pitch, slip_x, slip_y, pupil_size, openness = _movements(row.gaze)
    return Pose(yaw, pitch, 0.0, RESTING_DILATION * pupil_size, openness, (slip_x, slip_y, 0.0))


def shows_pupil(row: Row) -> bool:
    """Return whether the row says where the pupil is."""
    return row.gaze.yaw is not None


def with_eyeball_of(earlier: Row, row: Row) -> Row:
    """Return a row that has its own lids over an earlier row's eyeball."""
    return row._replace(gaze=earlier.gaze._replace(openness=row.gaze.openness))


def look_alike(first: Row, second: Row) -> bool:
    """Return whether one backdrop can serve both rows."""
    changes = zip(_movements(first.gaze), _movements(second.gaze), TOLERANCES, strict=True)
    return all(abs(before - after) < tolerance for before, after, tolerance in changes)


def scenes(rows: Sequence[Row]) -> list[Scene]:
    """Return the scene of each of the rows, which have one stage."""
    return _standard_eye(rows[0].stage).scenes([_pose(row) for row in rows])


def pupils_and_glints(rows: Sequence[Row]) -> tuple[Sequence[Ellipse], Sequence[np.ndarray]]:
    """Return the pupil and the glints of each of the rows, which have one stage, in their window's pixels."""
    pupils, glints = _standard_eye(rows[0].stage).pupils_and_glints([_pose(row) for row in rows])
    return pupils, list(glints)


def outlines(scene: Scene, pupils: Sequence[Ellipse], glints: Sequence[np.ndarray]) -> list[Outline]:
    """Return the outline of each frame that has this backdrop. Lids that hide its one glint hide theirs too."""
    _, limbus, lids, seen = scene.outline
    return [Outline(pupil, limbus, lids, spots[: len(seen)]) for pupil, spots in zip(pupils, glints, strict=True)]


def described(rows: Sequence[Row], drawn: Sequence[Outline]) -> list[Row]:
    """Return rows that have one backdrop, each with the figure of the outline that was drawn for it."""
    left, top = rows[0].stage.window_x, rows[0].stage.window_y
    shared = figure_of(drawn[0].shifted(left, top))
    results = []
    for row, ((x, y, *shape), _, _, glints) in zip(rows, drawn, strict=True):
        spots = [(spot_x + left, spot_y + top, radius) for spot_x, spot_y, radius in glints.tolist()]
        figure = with_pupil_and_glints(shared, Ellipse(x + left, y + top, *shape), spots)
        results.append(Row(row.gaze, row.stage, figure))
    return results
