"""The one evaluation of privacy: how well each recogniser names the people in treated pictures.

`trials` says which pictures are compared. A probe scores against a person by that person's best picture in the
gallery, of either eye, so one's other eye is never a rival.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from itertools import compress
from typing import Any, NamedTuple

import numpy as np

from irisjax.errors import InputError
from irisjax.evaluation.distributions import Histogram, equal_error_interval, score_histogram
from irisjax.evaluation.intervals import share_interval
from irisjax.evaluation.readings import Codes, code_name, eyes_have_moved
from irisjax.evaluation.significance import PERMUTATIONS, group_means, naming_p_value, pairs_p_value
from irisjax.evaluation.trials import Provenance, Round, Trials, plan_trials
from irisjax.recognition.matchers import Matcher, Place, Sees
from irisjax.recognition.scores import Search, best_per_identity, first_place
from irisjax.recognition.vectors import VectorMatcher

DONOR_FALSE_MATCH_RATE = 0.01


class Attacker(StrEnum):
    """What the attacker knows."""

    UNAWARE = "unaware"  # the gallery is untouched
    AWARE = "aware"  # the gallery was treated in the same way
    RETRAINED = "retrained"  # the recogniser has also learnt from that gallery


@dataclass(frozen=True)
class Attack:
    """How well one recogniser did. Rates are shares of one, in which every person weighs the same.

    Attributes:
        rank1: How often the right person came first.
        chance: What guessing gives, which is one over the number of people.
        eer: The equal error rate, at which false matches are as common as missed ones. Guessing gives 0.5.
        p_value: How often pictures that say nothing about people would do as well. It is for this attack alone.
        people: How many people were tested; `sittings` and `probes` count what was tested of them.
        donor_first: How often the person who gave the iris came first, if the treatment has donors.
        donor_accepted: How often the donor passed the threshold that 1% of strangers pass.
    """

    matcher: str
    sees: Sees
    place: Place
    attacker: Attacker
    rank1: float
    rank1_interval: tuple[float, float]
    chance: float
    eer: float
    eer_interval: tuple[float, float]
    p_value: float
    people: int
    sittings: int
    probes: int
    scores: Histogram
    donor_first: float | None = None
    donor_accepted: float | None = None

    @property
    def label(self) -> str:
        """The recogniser, where it read and what it knew, in a few words."""
        return f"{self.matcher} ({self.place}), {self.attacker}"

    @classmethod
    def from_json(cls, fields: Mapping[str, Any]) -> "Attack":
        """Return the attack whose `dataclasses.asdict` was stored as JSON."""
        typed = {
            "sees": Sees(fields["sees"]),
            "place": Place(fields["place"]),
            "attacker": Attacker(fields["attacker"]),
            "rank1_interval": tuple(fields["rank1_interval"]),
            "eer_interval": tuple(fields["eer_interval"]),
            "scores": Histogram(**fields["scores"]),
        }
        return cls(**{**fields, **typed})


class Answers(NamedTuple):
    """An attacker's scores in all rounds, one below the other."""

    scores: np.ndarray  # [P, people]
    probes: np.ndarray  # the number of each row's picture
    weights: np.ndarray  # of each row; a person's sum to one, with an equal part in each round
    p_value: float


def _joined(scores: Sequence[np.ndarray], rounds: Sequence[Round], trials: Trials, p_value: float) -> Answers:
    weights = []
    for each in rounds:
        people = trials.people[each.probes]
        weights.append(1 / np.bincount(people)[people] / len(rounds))
    probes = np.concatenate([each.probes for each in rounds])
    return Answers(np.concatenate(scores), probes, np.concatenate(weights), p_value)


def _by_person(scores: np.ndarray, trials: Trials, round_: Round) -> np.ndarray:
    return best_per_identity(scores, trials.people[round_.gallery], trials.person_count)


def _checked(scores: np.ndarray, matcher: Matcher) -> np.ndarray:
    if not np.isfinite(scores).all():
        raise InputError(f"{matcher.name}: gave a score that is not finite")
    return scores


def _compare(
    matcher: Matcher, trials: Trials, treated: np.ndarray, originals: np.ndarray | None, permutations: int
) -> Answers:
    """Return the answers of the unaware attacker, or without `originals` those of the aware one."""
    scores, _ = matcher.similarity(treated, treated if originals is None else originals)
    scores = _checked(scores, matcher)
    by_round = [_by_person(scores[np.ix_(each.probes, each.gallery)], trials, each) for each in trials.rounds]
    between_sittings = group_means(group_means(scores, trials.sittings).T, trials.sittings).T
    _, first_pictures = np.unique(trials.sittings, return_index=True)
    p_value = pairs_p_value(between_sittings, trials.people[first_pictures], originals is None, permutations)
    return _joined(by_round, trials.rounds, trials, p_value)


def _learn_and_compare(matcher: Matcher, trials: Trials, treated: np.ndarray, permutations: int) -> Answers | None:
    """Return the answers of the retrained attacker, or None if there is nothing that it can learn."""
    rounds = trials.rounds[:1] if matcher.needs_training else trials.rounds  # training a network is slow
    by_round = []
    played = []
    p_values = []
    for each in rounds:
        scores = matcher.learnt_similarity(treated[each.probes], treated[each.gallery], trials.identities[each.gallery])
        if scores is None:
            continue
        scores = _by_person(_checked(scores, matcher), trials, each)
        sittings = trials.sittings[each.probes]
        _, first_probes = np.unique(sittings, return_index=True)
        people = trials.people[each.probes][first_probes]
        p_values.append(naming_p_value(group_means(scores, sittings), people, permutations))
        by_round.append(scores)
        played.append(each)
    if not by_round:
        return None
    # The rounds share pictures. Twice the mean of p-values is a p-value however they depend on each other.
    p_value = p_values[0] if len(p_values) == 1 else min(2 * float(np.mean(p_values)), 1.0)
    return _joined(by_round, played, trials, p_value)


def _with_donors(attack: Attack, answers: Answers, people: np.ndarray, donors: np.ndarray) -> Attack:
    """Add how often probes are taken for their donors. `donors` holds each picture's, or -1 if that is not tested."""
    enrolled = donors[answers.probes] >= 0
    if not enrolled.any():
        return attack
    scores = answers.scores[enrolled]
    people = people[answers.probes[enrolled]]
    donors = donors[answers.probes[enrolled]]
    everyone = np.arange(scores.shape[1])
    strangers = scores[(everyone != people[:, None]) & (everyone != donors[:, None])]
    attack = replace(attack, donor_first=float(first_place(scores, donors).mean()))
    if strangers.size == 0:
        return attack
    threshold = np.quantile(strangers, 1 - DONOR_FALSE_MATCH_RATE)
    return replace(attack, donor_accepted=float(np.mean(scores[np.arange(len(donors)), donors] > threshold)))


def _rated(matcher: Matcher, place: Place, attacker: Attacker, answers: Answers, trials: Trials) -> Attack:
    people = trials.people[answers.probes]
    found = Search(answers.scores, people)
    sitting_count = len(np.unique(trials.sittings[answers.probes]))
    hits = np.bincount(people, found.hits * answers.weights)
    rank1 = share_interval(hits, np.arange(trials.person_count), trials=sitting_count)
    eer = equal_error_interval(found, answers.weights)
    return Attack(
        matcher=matcher.name,
        sees=matcher.sees,
        place=place,
        attacker=attacker,
        rank1=rank1.value,
        rank1_interval=(rank1.low or 0.0, rank1.high or 1.0),
        chance=1 / trials.person_count,
        eer=eer.value,
        eer_interval=(eer.low or 0.0, eer.high or 0.0),
        p_value=answers.p_value,
        people=trials.person_count,
        sittings=sitting_count,
        probes=len(np.unique(answers.probes)),
        scores=score_histogram(found.genuine, found.impostor),
    )


def _distinct_readings(matcher: Matcher, treated: Codes) -> dict[Place, np.ndarray]:
    """Return a matcher's codes at each place that is worth attacking.

    The own eyes are left out if their codes are those of the originals' place. A network is trained at one place only.
    """
    readings = {place: treated[code_name(matcher, place)] for place in Place if code_name(matcher, place) in treated}
    if len(readings) < len(Place):
        return readings
    if matcher.needs_training:
        del readings[Place.ORIGINAL if eyes_have_moved(treated) else Place.OWN]
    elif np.array_equal(readings[Place.ORIGINAL], readings[Place.OWN]):
        del readings[Place.OWN]
    return readings


def _attackers(matcher: Matcher, place: Place, has_originals: bool, has_moved: bool) -> list[Attacker]:
    """Return who can use a matcher at a place."""
    attackers = [Attacker.RETRAINED] if matcher.needs_training else list(Attacker)
    if not has_originals and Attacker.UNAWARE in attackers:
        attackers.remove(Attacker.UNAWARE)
    if place == Place.ORIGINAL and has_moved:  # ask only whether the original's texture is still there
        return [attacker for attacker in attackers if attacker == Attacker.UNAWARE and matcher.sees == Sees.TEXTURE]
    return attackers


def evaluate(
    matchers: Sequence[Matcher],
    pictures: Sequence[Provenance],
    originals: Codes | None,
    treated: Codes,
    donors: np.ndarray | None = None,
    *,
    irises: np.ndarray | None = None,
    permutations: int = PERMUTATIONS,
) -> list[Attack]:
    """Return what every matcher achieves at each of its places, for each attacker.

    The list is empty if the pictures cannot answer the question: see `trials.people_tested`.

    Args:
        matchers: The recognisers to try.
        pictures: Where each picture comes from.
        originals: What `read_originals` gave, or None to leave out the unaware attacker.
        treated: What `read_treated` gave. A place that it lacks is left out, and so are most attacks at the
            originals' place if `eyes_have_moved`.
        donors: For each picture, the number of the picture that gave it its iris or style.
        irises: Where an identity may hold both of a person's eyes, a number for the iris in each picture. Retrained
            attackers learn from these in place of the identities.
        permutations: The most orders that a permutation test tries. A p-value is at least one over this.
    """
    for name, codes in (*treated.items(), *(originals or {}).items()):
        if len(codes) != len(pictures):
            raise InputError(f"{name}: has {len(codes)} rows for {len(pictures)} pictures")
    people = plan_trials(pictures).people
    tested = people >= 0
    trials = plan_trials(list(compress(pictures, tested)))
    if not trials.rounds:
        return []
    if irises is not None:
        trials = trials._replace(identities=irises[tested])
    attacks = []
    for matcher in matchers:
        for place, codes in _distinct_readings(matcher, treated).items():
            for attacker in _attackers(matcher, place, originals is not None, eyes_have_moved(treated)):
                if attacker == Attacker.RETRAINED:
                    answers = _learn_and_compare(matcher, trials, codes[tested], permutations)
                else:
                    untouched = originals[matcher.name][tested] if originals and attacker == Attacker.UNAWARE else None
                    answers = _compare(matcher, trials, codes[tested], untouched, permutations)
                if answers is None:
                    continue
                attack = _rated(matcher, place, attacker, answers, trials)
                if donors is not None:
                    attack = _with_donors(attack, answers, trials.people, people[donors][tested])
                attacks.append(attack)
    return attacks


def evaluate_vectors(
    name: str,
    pictures: Sequence[Provenance],
    treated: np.ndarray,
    originals: np.ndarray | None = None,
    *,
    permutations: int = PERMUTATIONS,
) -> list[Attack]:
    """Return `evaluate`'s attacks on plain `[N, D]` vectors, such as the rows of a table. NaN is a missing value."""
    matcher = VectorMatcher(name)
    original_codes = None if originals is None else {name: originals}
    return evaluate(
        [matcher], pictures, original_codes, {code_name(matcher, Place.OWN): treated}, permutations=permutations
    )


def worst(attacks: Sequence[Attack]) -> Attack | None:
    """Return the attack that names people most often beyond chance, or None if there are none."""
    return max(attacks, key=lambda attack: (attack.rank1 - attack.chance, -attack.eer), default=None)
