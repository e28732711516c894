"""Attacking pictures that are not verified, by the benchmark's own evaluation. This can fail them, and never pass."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

import numpy as np

from irisjax.audit.origins import Pair, frame_count, frames_at, sample_for_linking, spread_evenly
from irisjax.evaluation.attacks import Attack, Attacker, evaluate
from irisjax.evaluation.readings import Codes, code_name, join_codes, read_originals, read_treated
from irisjax.evaluation.significance import PERMUTATIONS
from irisjax.evaluation.trials import Provenance, people_tested
from irisjax.eye import Eye
from irisjax.parallel.cores import weighed_chunks
from irisjax.recognition.matchers import IrisCode, Matcher, Place
from irisjax.runs.progress import tracked
from irisjax.segmentation.segmenter import Segmenter

SAME_IRIS = 0.73  # the iris code's score; docs/results.md has the highest that unrelated irises reached
MOST_FILES = 500  # that are compared with their originals, besides those for linking. This bounds the luckiest score.
FILES_A_SITTING = 2
FRAMES_A_VIDEO = 3
BATCH_PICTURES, BATCH_PIXELS = 32, 4_000_000

FALSE_ALARM_RATE = 0.005  # for all the attacks of one audit together
LEAST_GAIN = 0.1  # an attack succeeds if its rank-1 is this far above chance,
LARGEST_EER = 0.35  # or its equal error rate is this low
HEADROOM = 4  # permutations for each that the bar needs, since a retrained attacker's p-value is doubled


class Findings(NamedTuple):
    """The highest score of each compared file's irises against its original's, by its name, and the attacks."""

    iris_scores: dict[str, float]
    attacks: list[Attack]


class _Shot(NamedTuple):
    """One open eye of an original, and what is found there in the output."""

    pair: Pair
    side: int  # its number in the picture
    original: Eye
    output: Eye  # it need not be open


def identifies(attack: Attack, attack_count: int) -> bool:
    """Return whether an attack's gain is large, and beyond luck among so many attacks (Bonferroni's correction)."""
    is_large = attack.rank1 >= attack.chance + LEAST_GAIN or attack.eer <= LARGEST_EER
    return is_large and attack.p_value <= FALSE_ALARM_RATE / attack_count


def permutations_for(attack_count: int) -> int:
    """Return how many orders a permutation test must try for one of so many attacks to be able to succeed."""
    return max(PERMUTATIONS, math.ceil(HEADROOM * attack_count / FALSE_ALARM_RATE))


def _pictures(pairs: Sequence[Pair]) -> Iterator[tuple[Pair, np.ndarray, np.ndarray]]:
    for pair in tracked(pairs, "originals", len(pairs)):
        numbers = spread_evenly(range(frame_count(pair.output)), FRAMES_A_VIDEO)
        for original, output in zip(frames_at(pair.original, numbers), frames_at(pair.output, numbers), strict=False):
            yield pair, original, output


def _nearest(original: Eye, eyes: Sequence[Eye]) -> Eye:
    """Return the output's open eye that lies nearest to an original's, or else its first. All hold whole pictures."""
    scale = np.divide(eyes[0].image.shape, original.image.shape)[::-1]
    place = scale * original.open_outline.pupil.centre
    return min(eyes, key=lambda eye: math.dist(eye.outline.pupil.centre, place) if eye.outline else math.inf)


def _shots(pictures: Sequence[tuple[Pair, np.ndarray, np.ndarray]], segmenter: Segmenter) -> Iterator[_Shot]:
    _, originals, outputs = zip(*pictures, strict=True)
    readings = zip(pictures, list(segmenter.each_eye(originals)), segmenter.each_eye(outputs), strict=True)
    for (pair, original, output), original_eyes, output_eyes in readings:
        found = [eye.in_picture(output) for eye in output_eyes]
        for side, eye in enumerate(eye.in_picture(original) for eye in original_eyes):
            if eye.outline is not None:
                yield _Shot(pair, side, eye, _nearest(eye, found))


def _read(matchers: Sequence[Matcher], shots: Sequence[_Shot]) -> tuple[Codes, Codes]:
    originals = [shot.original for shot in shots]
    return read_originals(matchers, originals), read_treated(matchers, originals, [shot.output for shot in shots])


def _own_scores(iris_code: Matcher, shots: Sequence[_Shot]) -> Iterator[float]:
    """Yield each output's score against its original: read at the original's place, or at its own if that is more."""
    originals, outputs = _read([iris_code], shots)
    for row, code in enumerate(originals[iris_code.name]):
        probes = np.stack([outputs[code_name(iris_code, place)][row] for place in Place])
        yield float(iris_code.similarity(probes, code[None])[0].max())


class _Lineup(NamedTuple):
    """The eyes in the originals of one size. Sizes are tested apart, since they tell the camera."""

    sources: list[Provenance]
    originals: list[Codes]
    outputs: list[Codes]

    def add(self, matchers: Sequence[Matcher], shots: Sequence[_Shot]) -> None:
        originals, outputs = _read(matchers, shots)
        self.originals.append(originals)
        self.outputs.append(outputs)
        self.sources.extend(one.pair.source._replace(identity=(one.pair.source.identity, one.side)) for one in shots)


def attack_pictures(pairs: Sequence[Pair], segmenter: Segmenter, matchers: Sequence[Matcher]) -> Findings:
    """Compare a sample of the outputs' irises with their originals', and try to tell the people in them apart."""
    iris_code = IrisCode()
    for_linking = set(sample_for_linking(pairs, FILES_A_SITTING))
    chosen = for_linking.union(spread_evenly(pairs, MOST_FILES))
    pictures = _pictures([pair for pair in pairs if pair in chosen])
    scores: dict[str, float] = {}
    lineups: dict[tuple[int, ...], _Lineup] = defaultdict(lambda: _Lineup([], [], []))
    for batch in weighed_chunks(pictures, BATCH_PICTURES, lambda one: one[1].size + one[2].size, BATCH_PIXELS):
        shots = list(_shots(batch, segmenter))
        for shot, score in zip(shots, _own_scores(iris_code, shots) if shots else (), strict=True):
            scores[shot.pair.name] = max(score, scores.get(shot.pair.name, 0))
        linked = [shot for shot in shots if shot.pair in for_linking]
        for shape, alike in groupby(linked, lambda shot: shot.original.image.shape):
            lineups[shape].add(matchers, list(alike))

    testable = [lineup for lineup in lineups.values() if people_tested(lineup.sources) > 1]
    permutations = permutations_for(len(testable) * len(matchers) * len(Place) * len(Attacker))
    attacks = []
    for sources, originals, outputs in testable:
        attacks += evaluate(matchers, sources, join_codes(originals), join_codes(outputs), permutations=permutations)
    return Findings(scores, attacks)
