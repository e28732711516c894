"""Which pictures an attacker may compare with which.

The attacker holds a gallery of known people, and has to name the person in a probe. In each round, some of every
person's sittings are the probes and the rest are the gallery, so the two never share a sitting. Everyone is probed in
every round, and weighs the same. An attacker who learns nothing is then right once in as many tries as there are
people, however unequal their galleries are.
"""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from typing import NamedTuple

import numpy as np

MAX_ROUNDS = 5
Fold = tuple[list[int], list[int]]  # one person's probes and gallery


class Provenance(NamedTuple):
    """Where a picture comes from. Identities, sittings and links are told apart within one person only.

    Attributes:
        identity: Which eye it shows.
        person: Whose eye that is.
        sitting: The video or recording that it is part of. A lone picture is a sitting of its own.
        link: Sittings with the same link were made alike on purpose, and count as one.
    """

    identity: Hashable
    person: Hashable
    sitting: Hashable
    link: Hashable | None = None


class Round(NamedTuple):
    """The numbers of the pictures that are probes, and of those in the gallery."""

    probes: np.ndarray
    gallery: np.ndarray


class Trials(NamedTuple):
    """The rounds, and each picture's person, identity and sitting as a number from 0.

    Those who cannot be tested, since no eye of theirs is in two sittings, have -1 for all three.
    """

    rounds: list[Round]
    people: np.ndarray
    identities: np.ndarray
    sittings: np.ndarray

    @property
    def person_count(self) -> int:
        """How many people are tested."""
        return int(self.people.max(initial=-1)) + 1


def _sittings(rows: Sequence[int], pictures: Sequence[Provenance]) -> list[list[int]]:
    """Group one person's pictures by sitting, and join the sittings that are linked. Each eye's come together."""
    by_sitting = defaultdict(list)
    for row in sorted(rows, key=lambda row: str(pictures[row].identity)):
        by_sitting[pictures[row].sitting].append(row)
    groups: list[tuple[set[Hashable], list[int]]] = []
    for members in by_sitting.values():
        links = {pictures[row].link for row in members} - {None}
        for group in [group for group in groups if group[0] & links]:
            groups.remove(group)
            links |= group[0]
            members = group[1] + members
        groups.append((links, members))
    return [members for _, members in groups]


def _splits(sittings: Sequence[list[int]], pictures: Sequence[Provenance]) -> list[Fold]:
    """Return the ways to split one person's sittings into probes and a gallery that holds each probe's eye."""
    splits = []
    for fold in range(min(len(sittings), MAX_ROUNDS)):
        held_out: list[int] = []
        gallery: list[int] = []
        for number, members in enumerate(sittings):
            if number % MAX_ROUNDS == fold:
                held_out += members
            else:
                gallery += members
        enrolled = {pictures[row].identity for row in gallery}
        probes = [row for row in held_out if pictures[row].identity in enrolled]
        if probes:
            splits.append((probes, gallery))
    return splits


def plan_trials(pictures: Sequence[Provenance]) -> Trials:
    """Return the trials for some pictures. There are no rounds unless two people or more can be tested."""
    by_person = defaultdict(list)
    for row, picture in enumerate(pictures):
        by_person[picture.person].append(row)
    people, identities, sitting_numbers = np.full((3, len(pictures)), -1)
    known_eyes: dict[tuple[Hashable, Hashable], int] = {}
    everyones_splits: list[list[Fold]] = []
    for person, rows in by_person.items():
        sittings = _sittings(rows, pictures)
        splits = _splits(sittings, pictures)
        if not splits:
            continue
        people[rows] = len(everyones_splits)
        everyones_splits.append(splits)
        for row in rows:
            identities[row] = known_eyes.setdefault((person, pictures[row].identity), len(known_eyes))
        for number, members in enumerate(sittings, start=sitting_numbers.max() + 1):
            sitting_numbers[members] = number

    rounds = []
    if len(everyones_splits) >= 2:
        for number in range(max(map(len, everyones_splits))):
            probes, gallery = zip(*(splits[number % len(splits)] for splits in everyones_splits), strict=True)
            rounds.append(Round(np.concatenate(probes), np.concatenate(gallery)))
    return Trials(rounds, people, identities, sitting_numbers)


def people_tested(pictures: Sequence[Provenance]) -> int:
    """Return how many people have one eye in two sittings that are not linked. An evaluation needs two such people."""
    return plan_trials(pictures).person_count
