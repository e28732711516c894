"""Judging a treatment: its pictures are made and read a batch at a time, and `irisjax.evaluation` rates the readings.

Only one treatment's templates are stored at a time. Once they are rated, the next treatment's take their place.
"""

import hashlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np

from irisjax.data.datasets import draw_donors
from irisjax.data.files import digest_of
from irisjax.errors import InputError
from irisjax.evaluation.attacks import Attack, evaluate
from irisjax.evaluation.readings import (
    Codes,
    at_original_place,
    code_name,
    eyes_have_moved,
    join_codes,
    read_originals,
    read_treated,
)
from irisjax.evaluation.report import ClosedSet, EachPicture, Report, closed_set_rates
from irisjax.evaluation.trials import Provenance
from irisjax.evaluation.utility import Costs, measure_costs, summarise_costs
from irisjax.eye import Eye
from irisjax.gaze.learnt import GazeModel
from irisjax.models.heads import Head
from irisjax.ops.metrics import angular_error
from irisjax.recognition.features import FeatureMatcher
from irisjax.recognition.irises import iris_numbers, with_lone_pictures_joined
from irisjax.recognition.matchers import IrisCode, Matcher, Place
from irisjax.runs.work import Step
from irisjax.segmentation.crops import iris_crop
from irisjax.segmentation.segmenter import Segmenter
from irisjax.training.heads import HeadRecipe, predict
from irisjax.weights.matchers import MATCHERS
from irisjax.weights.segmenters import load_segmenter
from irisjax.workflows.segmented import SegmentedSet, held_out
from irisjax.workflows.stores import in_batches, leaders_digest
from irisjax.workflows.treatments import UNTOUCHED, Treated, Treatment

SEED_STREAM = 1  # sets the treatments' seeds apart from the donors' random numbers
FINGERPRINT_PICTURES = 4
EXAMPLE_SIDE = 224
PER_PICTURE = (*Costs._fields, "gaze_errors", "seconds")  # what a batch holds beside the codes and the example
Arrays = dict[str, np.ndarray]


@dataclass(frozen=True)
class Conditions:
    """How treatments are judged. The fields are `benchmark`'s arguments, with what they name loaded."""

    segmenter: Segmenter | None
    matchers: Sequence[Matcher]
    attacks: bool
    classifiers: HeadRecipe
    gaze_models: Mapping[str, GazeModel]
    donor: Eye | None
    seed: int

    @property
    def feature_matchers(self) -> list[FeatureMatcher]:
        """The matchers whose features the papers' classifiers read."""
        return [matcher for matcher in self.matchers if isinstance(matcher, FeatureMatcher)]


def _digest(arrays: Iterable[np.ndarray]) -> str:
    return digest_of([hashlib.sha256(np.ascontiguousarray(array).data).hexdigest() for array in arrays])


class Judge:
    """Reports on treatments of those `chosen` pictures that show an open eye. Each counts as a sitting of its own."""

    def __init__(self, pictures: SegmentedSet, chosen: np.ndarray, conditions: Conditions) -> None:
        self._pictures = pictures
        self._store = pictures.store
        self._conditions = conditions
        self._segmenter = conditions.segmenter or load_segmenter()
        self._numbers = np.flatnonzero(chosen & pictures.is_open)  # in the data set; a place is an index into these
        self._left_out = int(np.count_nonzero(chosen & ~pictures.is_open))
        self._samples = [pictures.samples[number] for number in self._numbers.tolist()]
        if not self._samples:
            raise InputError(f"{pictures.samples[0].name}: in this data set, no picture to be scored shows an open eye")
        self._people = np.array([sample.person for sample in self._samples])
        self._donors = draw_donors(self._people, conditions.seed) if conditions.donor is None else None
        # Not the pictures' numbers: those run by person, and a method may make neighbouring seeds look alike.
        self._seeds = np.random.default_rng([SEED_STREAM, conditions.seed]).integers(2**32, size=len(self._samples))
        self._tried = np.unique(np.linspace(0, len(self._samples) - 1, FINGERPRINT_PICTURES).astype(int)).tolist()
        self._key = [
            pictures.key,
            digest_of(self._numbers),
            self._segmenter.name,
            list(map(self._matchers_version, conditions.matchers)),
            {name: model.notes["digest"] for name, model in conditions.gaze_models.items()},
            None if conditions.donor is None else _digest([conditions.donor.image]),
            conditions.seed,
        ]

    def _eyes(self, places: Sequence[int]) -> list[Eye]:
        return self._pictures.eyes(self._numbers[list(places)])

    def _matchers_version(self, matcher: Matcher) -> list[object]:
        """A user's matcher may read weights that its version does not name, so it is known by its codes too."""
        if matcher.name in MATCHERS:
            return [matcher.name, matcher.version]
        codes = matcher.codes(self._eyes(self._tried))
        return [matcher.name, matcher.version, leaders_digest(self._store, _digest([codes]))]

    def _treatments_version(self, treatment: Treatment) -> list[object]:
        """A method is known by what it makes of a few pictures, which changes with its weights wherever they lie."""
        if treatment.is_pinned:
            return [treatment.names, treatment.version]
        rows = self._treat(treatment, self._eyes(self._tried), self._tried)
        digest = _digest(image for row in rows for image in row.images)
        return [treatment.names, treatment.version, leaders_digest(self._store, digest)]

    def _donor_eyes(self, places: Sequence[int]) -> list[Eye]:
        if self._conditions.donor is not None:
            return [self._conditions.donor] * len(places)
        assert self._donors is not None
        return self._eyes(self._donors[list(places)].tolist())

    def _treat(self, treatment: Treatment, eyes: Sequence[Eye], places: list[int]) -> list[Treated]:
        donors = self._donor_eyes(places) if treatment.has_donor else eyes
        return treatment.apply(eyes, donors, self._seeds[places].tolist())

    @property
    def donor_example(self) -> np.ndarray:
        """The iris of the first picture's donor."""
        return iris_crop(self._donor_eyes([0])[0], EXAMPLE_SIDE)

    def _gaze_errors(self, found: Sequence[Eye], places: list[int]) -> np.ndarray:
        """Return `[pictures, models]` errors in degrees."""
        errors = np.empty((len(places), len(self._conditions.gaze_models)))
        for column, model in enumerate(self._conditions.gaze_models.values()):
            errors[:, column] = angular_error(model(found), np.array([self._samples[place].gaze for place in places]))
        return errors

    def _read_batch(self, treatment: Treatment, places: list[int]) -> Arrays:
        """Return the codes, the costs and an example. Each array's first axis is the treatment's rows."""
        eyes, masks = zip(*self._pictures.originals(self._numbers[places]), strict=True)
        is_segmented = treatment is UNTOUCHED and self._conditions.segmenter is not None
        rows = []
        for images, seconds in self._treat(treatment, eyes, places):
            found = eyes if is_segmented else self._segmenter(images)
            row = read_treated(self._conditions.matchers, eyes, found) | measure_costs(eyes, found, masks)._asdict()
            row["gaze_errors"] = self._gaze_errors(found, places)
            row["seconds"] = np.full(len(places), seconds / len(places))
            shown = found[0] if found[0].status == "open" else at_original_place(eyes[0], images[0])
            row["example"] = iris_crop(shown, EXAMPLE_SIDE)[None][: int(places[0] == 0)]  # of the first batch alone
            rows.append(row)
        return {name: np.stack([row[name] for row in rows]) for name in rows[0]}

    def _readings(self, treatment: Treatment, key: Any, row: int) -> Arrays:
        name = f"{self._pictures.name}/treated"
        read = partial(self._read_batch, treatment)
        batches = in_batches(self._store, treatment.names[-1], name, key, range(len(self._samples)), read)
        return join_codes({name: arrays[name][row].copy() for name in arrays} for arrays in batches)

    @cached_property
    def _gallery(self) -> Codes:
        def read(places: list[int]) -> Codes:
            return read_originals(self._conditions.matchers, self._eyes(places))

        name = f"{self._pictures.name}/gallery"
        return join_codes(in_batches(self._store, "enrolling", name, self._key, range(len(self._samples)), read))

    @cached_property
    def _irises(self) -> tuple[np.ndarray, np.ndarray]:
        """For each scored picture, the iris that a gallery must hold to probe it, and the iris to learn it as."""
        pictures = self._pictures
        if not any(sample.either_eye for sample in self._samples):
            return pictures.classes[self._numbers], pictures.classes[self._numbers]
        identities = pictures.classes[pictures.is_open]
        irises = iris_numbers(pictures.codes([IrisCode()], "iris codes")[IrisCode.name], identities)
        scored = np.isin(np.flatnonzero(pictures.is_open), self._numbers)
        return with_lone_pictures_joined(irises, identities)[scored], irises[scored]

    def _attacks(self, treatment: Treatment, key: Any, row: int) -> list[dict[str, object]]:
        readings = self._readings(treatment, key, row)
        probed_as, learnt_as = self._irises
        pictures = list(map(Provenance, probed_as.tolist(), self._people, range(len(self._samples))))
        donors = self._donors if treatment.has_donor else None
        del readings["example"]
        attack_with = partial(
            evaluate, pictures=pictures, originals=self._gallery, treated=readings, donors=donors, irises=learnt_as
        )

        def attack(matcher: Matcher) -> list[dict[str, object]]:
            return list(map(asdict, attack_with([matcher])))

        steps = [
            Step(f"{self._pictures.name}/attacks/{number}", [key, row], partial(attack, matcher))
            for number, matcher in enumerate(self._conditions.matchers)
        ]
        return [fields for found in self._store.remember_each("attacks", steps) for fields in found]

    @cached_property
    def _heads(self) -> list[Head]:
        matchers = self._conditions.feature_matchers
        codes = self._pictures.codes(matchers) if matchers else {}
        train = partial(self._pictures.train_classifier, recipe=self._conditions.classifiers)
        return [train(f"{each.name} head", each.version, features=codes[each.name]).model for each in matchers]

    def _measures(self, treatment: Treatment, key: Any, row: int) -> Arrays:
        """Return what is kept of a row: all but its codes, and the classifiers' guesses `[classifiers, pictures]`."""
        heads = self._heads
        readings = self._readings(treatment, key, row)

        def guesses_at(place: Place) -> np.ndarray:
            features = [readings[code_name(matcher, place)] for matcher in self._conditions.feature_matchers]
            return np.array([logits.argmax(1) for logits in map(predict, heads, features)])

        measures = {name: readings[name] for name in (*PER_PICTURE, "example")}
        measures["guesses"] = guesses_at(Place.OWN if eyes_have_moved(readings) else Place.ORIGINAL)
        measures["own_guesses"] = guesses_at(Place.OWN)
        return measures

    def _closed_set(self, guesses: np.ndarray) -> dict[str, ClosedSet]:
        if len(guesses) == 0:
            return {}
        tested = held_out(self._pictures.samples, self._conditions.classifiers.seed)[self._numbers]
        if not tested.any():
            return {}
        classes = self._pictures.classes[self._numbers]
        donors = None if self._donors is None else classes[self._donors[tested]]
        return {
            matcher.name: closed_set_rates(named[tested], classes[tested], donors, self._people[tested])
            for matcher, named in zip(self._conditions.feature_matchers, guesses, strict=True)
        }

    def reports(self, treatment: Treatment) -> list[Report]:
        """Return the report on each of the treatment's rows."""
        conditions = self._conditions
        key = [self._key, self._treatments_version(treatment)]
        reports = []
        for row, name in enumerate(treatment.names):
            kept_as = f"{self._pictures.name}/results/{digest_of([name, len(self._samples), conditions.attacks])}"
            measure = partial(self._measures, treatment, key, row)
            measures = self._store.remember(f"{kept_as}/measures", [key, asdict(conditions.classifiers)], measure)
            attacks = []
            if conditions.attacks and conditions.matchers:
                attacks = self._store.remember(f"{kept_as}/attacks", key, partial(self._attacks, treatment, key, row))
            each = EachPicture(
                costs=Costs(*(measures[field] for field in Costs._fields)),
                gaze_errors=dict(zip(conditions.gaze_models, measures["gaze_errors"].T, strict=True)),
                example=measures["example"][0],
            )
            report = Report(
                name=name,
                attacks=list(map(Attack.from_json, attacks)),
                closed_set=self._closed_set(measures["guesses"]),
                closed_set_own_eye=self._closed_set(measures["own_guesses"]),
                utility=summarise_costs(each.costs, each.gaze_errors, self._people.tolist()),
                seconds_per_image=float(np.median(measures["seconds"])),
                images=len(self._samples),
                images_without_an_open_eye=self._left_out,
                each_picture=each,
            )
            reports.append(report)
        return reports
