"""Whether the scope `person` can be linked: on a data set's pictures, and on rendered videos.

Recognisers read each output at its own eye. The original's outline is never laid over it, since that outline
identifies by itself and no recipient has it.
"""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from benchmarks.parts import run_part
from benchmarks.tracking import second_order_terms
from irisjax import load_segmenter
from irisjax.anonymizer.drawing import draw
from irisjax.anonymizer.result import Anonymized
from irisjax.anonymizer.seeds import identity_seed
from irisjax.anonymizer.sitting import Sitting, measure_pictures, measure_video, redraw_pictures
from irisjax.anonymizer.table import Row, Scope
from irisjax.data.datasets import FIRST_UNSEEN_PERSON, Sample, by_identity, open_dataset
from irisjax.evaluation.attacks import Attack, evaluate, evaluate_vectors
from irisjax.evaluation.other_people import evaluate_on_other_people
from irisjax.evaluation.readings import code_name, read_originals
from irisjax.evaluation.trials import Provenance
from irisjax.eye import Eye
from irisjax.recognition.matchers import Place
from irisjax.recognition.vectors import VectorMatcher
from irisjax.reports.tables import markdown
from irisjax.segmentation.segmenter import Segmenter
from irisjax.synth.pose import Pose
from irisjax.synth.render import CAMERAS, render
from irisjax.weights.matchers import MATCHERS, load_matchers

RATE = 30  # frames a second
FIXATION_FRAMES = 5
FIXATION_SCATTER = 0.3  # degrees
TARGETS = np.array([(yaw, pitch) for pitch in (-15, -5, 5, 15) for yaw in (-18, -6, 6, 18)], float)
PICTURED_TARGETS = (1, 10)  # whose first frames the recognisers of pictures see


def print_attacks(attacks: Sequence[Attack]) -> None:
    """Print a row for each recogniser and attacker, in percent. Repeats of one attack are averaged."""
    repeats = defaultdict(list)
    for attack in attacks:
        repeats[attack.matcher, attack.attacker].append((attack.rank1, attack.chance, attack.eer))
    rows = []
    for (matcher, attacker), rates in repeats.items():
        rank1, chance, eer = (f"{100 * rate:.1f}" for rate in np.mean(rates, 0))
        rows.append({"recogniser": matcher, "attacker": attacker, "rank-1": rank1, "chance": chance, "EER": eer})
    print(markdown(rows))


def attack_pictures(
    names: Sequence[str], side: int, sources: Sequence[Provenance], originals: Sequence[Eye], drawn: Sequence[Eye]
) -> list[Attack]:
    """Return the attacks of these recognisers, which segment the drawn pictures anew."""
    matchers = load_matchers(names, side=side)
    found = load_segmenter()([eye.image for eye in drawn])
    eyes = [own if own.outline else given for own, given in zip(found, drawn, strict=True)]
    kept = [row for row, eye in enumerate(eyes) if eye.outline and originals[row].outline]
    treated = {code_name(m, Place.OWN): m.codes([eyes[row] for row in kept]) for m in matchers}
    untreated = read_originals(matchers, [originals[row] for row in kept])
    sources = [sources[row] for row in kept]
    attacks = evaluate(matchers, sources, untreated, treated)
    for matcher in matchers:
        if isinstance(matcher, VectorMatcher):
            attacks += evaluate_on_other_people(
                f"{matcher.name}, on others", sources, treated[code_name(matcher, Place.OWN)]
            )
    return attacks


def redrawn_pictures(samples: Sequence[Sample], lone: bool, key: str) -> tuple[list[Provenance], list[Eye], list[Eye]]:
    """Return where each picture comes from, its eye, and the eye that is drawn for it."""
    segmenter = load_segmenter()
    sources, originals, drawn = [], [], []
    for identity, rows in by_identity(samples).items():
        for half, numbers in enumerate(np.array_split(rows, 2)):
            images = [samples[number].read()[0] for number in numbers]
            names = [samples[number].name if lone else f"{identity} {half}" for number in numbers]
            if lone:
                results = redraw_pictures(segmenter, images, [identity_seed(key, name) for name in names])
            else:
                sitting = Sitting(identity_seed(key, f"{identity} {half}"))
                measured = list(measure_pictures(segmenter, images))
                sitting.survey("", measured)
                results = (next(draw(sitting.rows("", [picture]), live=True)) for picture in measured)
            drawn += [result.eyes[0] for result in results]
            originals += segmenter(images)
            sources += [Provenance(identity, samples[rows[0]].person, name) for name in names]
    return sources, originals, drawn


def pictures(
    data: str, lone: bool = False, matchers: tuple[str, ...] = tuple(MATCHERS), side: int = 64, keys: int = 1
) -> None:
    """Attack a data set whose pictures of each eye are split into two sittings.

    Args:
        data: A data set.
        lone: Treat each picture alone instead.
        matchers: The recognisers.
        side: The size in pixels of what VGG sees.
        keys: How many times to draw other synthetic people. Few sittings need many, since each is one trial.
    """
    samples = open_dataset(data)
    attacks = []
    for key in range(keys):
        attacks += attack_pictures(matchers, side, *redrawn_pictures(samples, lone, f"benchmark {key}"))
    print_attacks(attacks)


def following_targets(person: int, sitting: int, exact: bool) -> list[Eye]:
    """Render one sitting. All have the same camera, fit of the headset and targets, and a resting pupil of their own.

    Fixations miss a little and the pupil swings in its own time, as in real eyes, unless they are to be `exact`.
    """
    rng = np.random.default_rng([person, sitting])
    resting_dilation = np.random.default_rng(person).uniform(0.28, 0.44)
    misses = rng.normal(0, 0 if exact else FIXATION_SCATTER, TARGETS.shape)
    phase = 0 if exact else rng.uniform(0, 2 * np.pi)
    gazes = np.repeat(TARGETS + misses, FIXATION_FRAMES, axis=0)
    eyes = []
    for frame, (yaw, pitch) in enumerate(gazes):
        dilation = resting_dilation * (1 + 0.1 * np.sin(phase + 3 * frame / RATE))
        eyes.append(render(person, CAMERAS["tracker"], Pose(yaw, pitch, dilation=dilation), rng))
    return eyes


def redrawn_video(segmenter: Segmenter, eyes: Sequence[Eye], seed: int, scope: Scope) -> list[Anonymized]:
    """Return each frame of one video, redrawn."""
    records = measure_video(segmenter, [(eye.image, frame / RATE) for frame, eye in enumerate(eyes)], scope)
    return list(draw(Sitting(seed, scope).rows("", records)))


def table_of(rows: Sequence[Row]) -> np.ndarray:
    """Return `[T, 7]` of what `frames.csv` holds: yaw, pitch, pupil size, openness, slip and confidence."""
    gazes = [row.gaze for row in rows]
    values = [(g.yaw, g.pitch, g.pupil_size, g.openness, g.slip_x, g.slip_y, g.confidence) for g in gazes]
    return np.array(values, float)


def trace_features(table: np.ndarray) -> dict[str, np.ndarray]:
    """Return the vectors that an attacker who knows the targets can make of one sitting's table."""
    table = np.where(np.isnan(table), np.nanmean(table, 0), table)
    frames = table.reshape(len(TARGETS), FIXATION_FRAMES, -1)
    fixations = frames.mean(1)
    gaze, sizes, openness = fixations[:, :2], np.log(fixations[:, 2]), fixations[:, 3]
    calibration = np.linalg.lstsq(second_order_terms(TARGETS), gaze)[0]
    back_to_targets = second_order_terms(gaze) @ np.linalg.lstsq(second_order_terms(gaze), TARGETS)[0]
    jitter = np.abs(np.diff(frames[..., :3], 2, axis=1))
    return {
        "table's means and deviations": np.r_[table.mean(0), table.std(0)],
        "whole trace": fixations.ravel(),
        "calibration": calibration[1:].ravel(),
        "misses after calibration": (back_to_targets - TARGETS).ravel(),
        "pupil size": sizes - sizes.mean(),
        "lids": openness - openness.mean(),
        "slip": fixations[:, 4:6].ravel(),
        "jitter": np.log(np.median(jitter, (0, 1)) + 1e-6),
    }


def attack_traces(tables: Sequence[np.ndarray]) -> list[Attack]:
    """Return the attacks on each kind of vector. Each person's two tables follow each other."""
    features = [trace_features(table) for table in tables]
    sources = [Provenance(row // 2, row // 2, row % 2) for row in range(len(tables))]
    attacks = []
    for name in features[0]:
        vectors = np.array([each[name] for each in features])
        attacks += evaluate_vectors(name, sources, vectors)
        attacks += evaluate_on_other_people(f"{name}, on others", sources, vectors)
    return attacks


def videos(
    people: int = 100,
    exact: bool = False,
    scope: Scope = "person",
    matchers: tuple[str, ...] = tuple(MATCHERS),
    side: int = 64,
) -> None:
    """Attack two rendered sittings of each person, by their pictures and by their traces.

    Args:
        people: How many are rendered.
        exact: Give everyone the very same gaze and changes of pupil size, which no real eyes have.
        scope: With `eye`, the table shows what the same attacks do where outlines are kept.
        matchers: The recognisers of pictures.
        side: The size in pixels of what VGG sees.
    """
    segmenter = load_segmenter()
    sources, originals, drawn, tables = [], [], [], []
    for person in range(FIRST_UNSEEN_PERSON, FIRST_UNSEEN_PERSON + people):
        for number in range(2):
            eyes = following_targets(person, number, exact)
            results = redrawn_video(segmenter, eyes, identity_seed("benchmark", f"{person} {number}"), scope)
            tables.append(table_of([result.rows[0] for result in results]))
            for target in PICTURED_TARGETS:
                sources.append(Provenance(person, person, number))
                originals.append(eyes[target * FIXATION_FRAMES])
                drawn.append(results[target * FIXATION_FRAMES].eyes[0])
    print_attacks(attack_pictures(matchers, side, sources, originals, drawn) + attack_traces(tables))


if __name__ == "__main__":
    run_part(pictures, videos)
