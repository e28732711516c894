"""The table is all that pictures are drawn from, and it can be read back."""

import csv
import io
import subprocess
import sys
from contextlib import suppress

import numpy as np
import pytest

from irisjax import InputError
from irisjax.anonymizer import drawing
from irisjax.anonymizer.drawing import draw
from irisjax.anonymizer.sitting import redraw_eyes
from irisjax.anonymizer.table import COLUMNS, DRAWING, Figure, Row, Stage, Tracing, read_frame, row_cells, same_figure
from irisjax.eye import Axes
from irisjax.gaze.table import Gaze
from irisjax.ops.ellipse import Ellipse
from irisjax.synth.pose import Pose
from tests.anonymizer.sittings import drawn
from tests.gaze.exact import exact_eyes, without_outline


@pytest.fixture(scope="module", params=["person", "eye"])
def results(request):
    """A drift that shares backdrops, a saccade, a blink, and a frame without an eye."""
    poses = [Pose(0.1 * step, dilation=0.3 + 0.001 * step) for step in range(14)]
    eyes = exact_eyes([*poses, Pose(12, 5), Pose(12, 5, openness=0.4), Pose(openness=0), Pose()])
    eyes[15] = without_outline(eyes[15], "unmeasured")
    return drawn([*eyes, without_outline(eyes[0], "no eye")], seed=2**200 + 5, scope=request.param)


def through_a_file(results):
    file = io.StringIO()
    writer = csv.DictWriter(file, COLUMNS)
    writer.writerows(row_cells(result.rows[0]) for result in results)
    return list(csv.DictReader(io.StringIO(file.getvalue()), COLUMNS))


@pytest.mark.parametrize("run_frames", [1, 5])
def test_the_written_table_gives_the_same_bytes_however_the_runs_are_cut(results, run_frames, monkeypatch):
    monkeypatch.setattr(drawing, "RUN_FRAMES", run_frames)
    again = draw(read_frame([cells]) for cells in through_a_file(results))
    for first, second in zip(results, again, strict=True):
        assert first.rows == second.rows and (first.image == second.image).all()


@pytest.mark.parametrize(
    "change",
    [
        {"yaw": "1.00001"},
        {"yaw": "nan"},
        {"yaw": "Ann"},
        {"yaw": ""},
        {"x": "0.5"},
        {"blink": "1"},
        {"confidence": "0.77"},
        {"status": "Ann"},
        {"eye": "1"},
        {"seed": str(2**60)},
        {"side": "Ann"},
        {"width": "0"},
        {"window_x": "5"},
        {"pupil_a": "0.0"},
        {"glints": "1.0 2.0"},
        {"lids": "1.0"},
        {"exposure": "Ann"},
    ],
)
def test_a_cell_that_the_anonymiser_would_not_write_is_refused(results, change):
    with pytest.raises(InputError, match="column"):
        read_frame([row_cells(results[0].rows[0]) | change])


def test_under_the_scope_person_a_window_cannot_say_where_the_eye_was():
    (row,) = redraw_eyes(exact_eyes([Pose()]), 1).rows
    with pytest.raises(InputError, match="even shares"):
        read_frame([row_cells(row) | {"window_x": "5", "window_width": "187"}])


def test_whatever_numbers_are_accepted_can_be_drawn(results):
    rng = np.random.default_rng(0)
    cells = row_cells(results[0].rows[0])
    columns = [column for column in COLUMNS if "." in cells[column]]
    drawn_count = 0
    for column in columns * 2:
        words = cells[column].split()
        words[rng.integers(len(words))] = str(rng.choice([-1000.0, -7.0, 0.0, 0.5, 2.0, 10.0, 30000.0]))
        with suppress(InputError):
            assert next(draw([read_frame([cells | {column: " ".join(words)}])])).image.shape == (192, 192)
            drawn_count += 1
    assert drawn_count > 10


def test_a_figure_may_differ_by_rounding_only(results):
    (row,) = results[0].rows
    nudged, moved = (
        row._replace(figure=row.figure._replace(pupil=row.figure.pupil.shifted(x, 0))) for x in (0.001, 0.1)
    )
    assert same_figure(row, nudged) and not same_figure(row, moved) and not same_figure(row, results[-1].rows[0])


def test_the_drawing_has_not_changed_since_its_version_was_set():
    """If this fails, folders that were published no longer verify. Raise `DRAWING`, and record the new values."""
    stage = Stage("person", 123456789, "right", 1, 400, 300, 0, 0, 400, 300)
    looking, blinking = Gaze(0, "open", 1.0, 12, -5, 0.3, -0.2, 1.4, 0.9), Gaze(0, "unmeasured", openness=0.4)
    figure = Figure(Ellipse(200, 150, 25, 22, 0.3), Ellipse(198, 151, 70, 64, 0.3), 100, ((210, 160, 4),))
    tracing = Tracing((200, 150, 0.1, 150, -0.4, 0, 0.4, 0, 0.3, 0, -0.3, 0), Axes(205, 155, 0.05, 70), 0.6, 1.2)
    traced = Row(looking, stage._replace(scope="eye", upside_down=0), figure, tracing)
    weights = np.random.default_rng(0).standard_normal((300, 400)) / 300
    sums = [
        (result.image * weights).sum() for result in draw([[Row(looking, stage)], [Row(blinking, stage)], [traced]])
    ]
    assert sums == pytest.approx({1: [-90.44, -67.85, -112.77]}[DRAWING], abs=0.05)


@pytest.mark.processes
def test_drawing_does_not_import_jax():
    code = "import sys, irisjax.anonymizer.drawing; sys.exit('jax' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
