"""Drawing the scope `eye`: a synthetic eye on the outlines in the rows. It has the same functions as `person`."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from irisjax.anonymizer.table import Row, Tracing
from irisjax.eye import Outline
from irisjax.ops.ellipse import Ellipse
from irisjax.synth.frames import IRIS_TOLERANCE
from irisjax.synth.look import Look
from irisjax.synth.painter import Scene, Tones

TONES_STREAM = 9  # sets these random numbers apart from the others of the same seed

# The synthetic person's skin, sclera, iris and pupil, over the picture's exposure.
LEAST_TONE_RATIOS = (0.8, 1.2, 0.42, 0.01)
GREATEST_TONE_RATIOS = (0.95, 1.4, 0.6, 0.1)

# How far things may change on one backdrop.
LID_TOLERANCE = 0.03  # in iris radii
TONE_TOLERANCE = 0.005


def _tracing(row: Row) -> Tracing:
    assert row.tracing is not None, "a black row is not drawn"
    return row.tracing


@lru_cache(8)
def _tone_ratios(seed: int) -> np.ndarray:
    return np.random.default_rng([TONES_STREAM, seed]).uniform(LEAST_TONE_RATIOS, GREATEST_TONE_RATIOS)


def _tones(row: Row) -> Tones:
    """Return the person's tones at the row's exposure, or the nearest in which pupil and glints stand out."""
    skin, sclera, iris, pupil = (_tracing(row).exposure * _tone_ratios(row.stage.seed)).tolist()
    iris = min(max(iris, 0.22), 0.65)
    sclera = min(max(sclera, 1.3 * iris), 0.85)
    return Tones(min(skin, 0.75), sclera, iris, min(pupil, 0.2 * iris), _tracing(row).glint_tone)


def outline_of(row: Row) -> Outline:
    """Return the row's outline in its window's pixels. Without a figure, the iris lies out of sight."""
    stage, lids = row.stage, _tracing(row).lid_curves
    if row.figure is None:
        out_of_sight = Ellipse.circle(-stage.width, -stage.height, 2)
        outline = Outline(out_of_sight, out_of_sight.grown(2), lids, np.zeros((0, 3)))
    else:
        outline = Outline(row.figure.pupil, row.figure.limbus, lids, np.reshape(row.figure.glints, (-1, 3)))
    return outline.shifted(-stage.window_x, -stage.window_y)


def shows_pupil(row: Row) -> bool:
    """Return whether the row says where the pupil is."""
    return row.figure is not None


def with_eyeball_of(earlier: Row, row: Row) -> Row:
    """Return a row that has its own lids over an earlier row's eyeball."""
    return row._replace(figure=earlier.figure)


def look_alike(first: Row, second: Row) -> bool:
    """Return whether one backdrop can serve both rows."""
    old, new = _tracing(first), _tracing(second)
    if (
        old.face != new.face
        or max(abs(old.exposure - new.exposure), abs(old.glint_tone - new.glint_tone)) > TONE_TOLERANCE
    ):
        return False
    before, after = outline_of(first), outline_of(second)
    iris_changes = np.r_[
        before.pupil.points(4) - after.pupil.points(4), before.limbus.points(4) - after.limbus.points(4)
    ]
    if np.abs(iris_changes).max() > IRIS_TOLERANCE * old.face.scale:
        return False
    return bool(np.abs(np.subtract(before.lids.points(), after.lids.points())).max() < LID_TOLERANCE * old.face.scale)


def scenes(rows: Sequence[Row]) -> list[Scene]:
    """Return the scene of each of the rows, which have one stage."""
    stage = rows[0].stage
    found = []
    for row in rows:
        face = _tracing(row).face
        face = face._replace(x=face.x - stage.window_x, y=face.y - stage.window_y)
        look = Look(stage.seed, face.scale, tidy=True, other_eye=stage.side == "right")
        found.append(Scene(stage.window_shape, outline_of(row), _tones(row), look, face))
    return found


def pupils_and_glints(rows: Sequence[Row]) -> tuple[Sequence[Ellipse], Sequence[np.ndarray]]:
    """Return the pupil and the glints of each of the rows, which have one stage, in their window's pixels."""
    traced = [outline_of(row) for row in rows]
    return [outline.pupil for outline in traced], [outline.glints for outline in traced]


def outlines(scene: Scene, pupils: Sequence[Ellipse], glints: Sequence[np.ndarray]) -> list[Outline]:
    """Return the outline of each frame that has this backdrop."""
    return [scene.outline._replace(pupil=pupil, glints=spots) for pupil, spots in zip(pupils, glints, strict=True)]


def described(rows: Sequence[Row], drawn: Sequence[Outline]) -> Sequence[Row]:
    """Return the rows, which describe their eyes already."""
    return rows
