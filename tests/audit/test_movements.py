"""The recogniser of movements, on traces of people who differ in one habit each."""

import numpy as np
import pytest

from irisjax.anonymizer.table import Row, Stage, rounded_figure, row_cells
from irisjax.audit.habits import RATE, Trace, describe
from irisjax.audit.movements import WHOLE_SITTING, Habits, attacks_on_movements
from irisjax.audit.table import HEADER
from irisjax.audit.traces import habits_in
from irisjax.data.files import write_csv
from irisjax.evaluation.trials import Provenance
from irisjax.gaze.table import GOOD, Gaze, rounded_gaze


def trace(seed, places=0.0, timing=0.0, speed=0.0, blinks=0.0, pupil=0.0, seconds=120, rate=128):
    """Each habit runs from 0 to 1."""
    rng = np.random.default_rng(seed)
    times = np.arange(seconds * rate) / rate
    starts = np.cumsum(rng.uniform(0.8, 1.2, 5 * seconds) * (0.25 + 0.4 * timing))
    targets = rng.normal(0, [2 + 8 * places, 10 - 8 * places], (len(starts), 2))
    knots = np.column_stack([starts, starts + 0.03 + 0.06 * speed]).ravel()
    gaze = np.column_stack([np.interp(times, knots[1:], axis[:-1]) for axis in np.repeat(targets, 2, axis=0).T])
    gaze += rng.normal(0, 0.01, gaze.shape)
    sizes = 1 + 0.1 * np.sin(times * (1 + 5 * pupil) + rng.uniform(0, 7)) + rng.normal(0, 0.001, len(times))
    is_shut = (times + rng.uniform(0, 3)) % 3 < 0.1 + 0.4 * blinks
    return Trace(times, np.where(is_shut[:, None], np.nan, gaze), np.where(is_shut, np.nan, sizes))


def retrained_on_whole_sittings(sittings):
    attacks = {(attack.matcher, attack.attacker): attack for attack in attacks_on_movements(sittings)}
    return attacks[WHOLE_SITTING, "retrained"]


@pytest.mark.parametrize("habit", ["places", "timing", "speed", "blinks", "pupil"])
def test_each_habit_tells_people_apart(habit):
    sittings = [
        Habits(Provenance("eye", person, sitting), np.stack(describe(trace([person, sitting], **{habit: person / 3}))))
        for person in range(4)
        for sitting in range(2)
    ]
    assert retrained_on_whole_sittings(sittings).rank1 >= 0.75


def test_people_who_move_alike_are_named_by_chance_however_unequal_their_sittings():
    rng = np.random.default_rng(0)
    tiredness = rng.normal(size=(3, 20))  # each visit moves everyone alike
    rates = []
    for _ in range(12):
        sittings = [
            Habits(
                Provenance("eye", person, visit),
                rng.normal(size=(rng.integers(1, 2 + person % 3), 20)) + tiredness[visit],
            )
            for person in range(10)
            for visit in rng.permutation(2 + person % 2)
        ]
        rates.append(retrained_on_whole_sittings(sittings).rank1)
    assert np.mean(rates) == pytest.approx(0.1, abs=0.06)


@pytest.mark.parametrize("rate", [120, 1000])
def test_saccades_and_blinks_are_counted_at_any_rate(rate):
    windows = np.stack(describe(trace(0, timing=0.625, rate=rate, seconds=30)))
    saccades, blinks = RATE * np.square(windows[:, :2]).mean(0)
    assert saccades == pytest.approx(2, rel=0.15) and blinks == pytest.approx(1 / 3, rel=0.15)


def test_only_what_a_shared_table_holds_plays_a_part():
    seconds, gaze, pupil = trace(0, seconds=10)
    moved = describe(Trace(seconds + 8, gaze + 20, 3 * pupil))
    np.testing.assert_allclose(moved, describe(Trace(seconds, gaze, pupil)), atol=0.01)


def test_short_lost_or_interrupted_traces():
    seconds, gaze, pupil = trace(0, seconds=20)
    assert describe(Trace(seconds[:400], gaze[:400], pupil[:400])) == []
    assert (
        describe(Trace(seconds, gaze * np.nan, pupil * np.nan)) == describe(Trace(seconds * np.nan, gaze, pupil)) == []
    )
    assert len(describe(Trace(seconds + 1e9 * (seconds >= 10), gaze, pupil))) == 2
    assert len(describe(Trace(seconds, np.zeros_like(gaze), np.ones_like(pupil)))) == 2


def test_a_sittings_clips_are_read_from_the_table_as_one_trace(tmp_path):
    """Each clip is too short by itself, and its clock starts anew. A clip's first frame takes the last one's time."""
    seconds, gaze, pupil = trace(0, seconds=6)
    gaze, pupil = gaze.round(3), pupil.round(4)
    stage = Stage("person", 1, "left", 0, 64, 64, 0, 0, 64, 64)
    figure = rounded_figure((9, 9, 3, 3, 0), (9, 9, 6, 6, 0), 5, [])
    rows = []
    for name, samples in (("1.mp4", range(385)), ("2.mp4", range(384, 768))):
        for frame, sample in enumerate(samples):
            row = Row(Gaze(0, "closed", openness=0.0), stage)
            if np.isfinite(pupil[sample]):
                row = Row(rounded_gaze(Gaze(0, "open", GOOD, *gaze[sample], pupil_size=pupil[sample])), stage, figure)
            rows.append({"file": name, "frame": frame, "time": frame / 128, **row_cells(row)})
    write_csv(tmp_path / "frames.csv", HEADER, rows)
    source = Provenance("eye", "person", "sitting")
    (habits,) = habits_in(tmp_path / "frames.csv", {"1.mp4": source, "2.mp4": source}, "person")
    np.testing.assert_allclose(habits.windows, describe(Trace(seconds, gaze, pupil)), atol=1e-5)
