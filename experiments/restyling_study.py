"""The style paper's experiment in small: restyle one picture of some identities, and see who is still recognised."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from irisjax import __version__
from irisjax.data.datasets import Sample, by_identity, content_key, draw_donors
from irisjax.errors import InputError
from irisjax.evaluation.readings import Codes, at_original_place, join_codes, read_originals
from irisjax.evaluation.utility import CLASSES, overlaps
from irisjax.eye import Eye
from irisjax.parallel.cores import chunks
from irisjax.recognition.matchers import IrisCode, Matcher
from irisjax.recognition.scores import search
from irisjax.runs.work import Step
from irisjax.segmentation.segmenter import Segmenter
from irisjax.transfer.pipeline import Stylizer
from irisjax.transfer.stopping import Status
from irisjax.weights.segmenters import load_segmenter
from irisjax.workflows.eyes import eyes_of, version_of
from irisjax.workflows.stores import Store

log = logging.getLogger(__name__)

BATCH_PICTURES = 32
MOST_ENROLLED = 8  # pictures of one identity, which may mix a person's two eyes
CONTRAST_WEIGHT = 2  # beside brightness, in how much two irises differ to look at


class Shot(NamedTuple):
    """A sample and the eye in it."""

    sample: Sample
    eye: Eye


class Restyled(NamedTuple):
    """A picture after style transfer with its loss, why its optimiser stopped, and the best loss after each step."""

    image: np.ndarray
    loss: float
    status: Status
    losses: list[float]


@dataclass(frozen=True)
class Recognised:
    """Each matcher's rank-1, the iris code's mean distance to the same eye, and each class's mean IoU."""

    rank1: dict[str, float]
    iris_code_distance: float | None
    iou: dict[str, float]


def _pictures(samples: Sequence[Sample], segmenter: Segmenter | None) -> list[Shot]:
    return list(map(Shot, samples, eyes_of(samples, segmenter)))


def _look(eye: Eye) -> np.ndarray:
    pixels = eye.image[eye.iris]
    return np.array([pixels.mean(), CONTRAST_WEIGHT * pixels.std()])


def _unlike_donors(probes: Sequence[Shot], others: Sequence[Shot], draws: int, seed: int) -> list[Shot]:
    """Return for each probe the one of a few random pictures of other people that looks least like it."""
    everyone = [*probes, *others]
    looks = np.array([_look(picture.eye) for picture in everyone])
    people = [picture.sample.person for picture in everyone]
    drawn = np.array([draw_donors(people, seed + draw) for draw in range(draws)])
    farthest = np.linalg.norm(looks[drawn] - looks, axis=-1).argmax(0)
    return [everyone[drawn[farthest[number], number]] for number in range(len(probes))]


class RestylingStudy:
    """Chooses each identity's last picture, with a donor, to be restyled, and enrols its others.

    Args:
        samples: The data set.
        segmenter: Finds the eyes, or None for the data set's own masks.
        count: How many identities to restyle, or None for all.
        styles: Pictures of any kind to draw the styles from. By default they are other people's irises.
        draws: Of so many random donors, each probe gets the one that looks least like it.
        seed: For drawing them.
    """

    def __init__(
        self,
        samples: Sequence[Sample],
        segmenter: Segmenter | None,
        count: int | None = None,
        styles: Sequence[Sample] = (),
        draws: int = 1,
        seed: int = 42,
    ) -> None:
        self._segmenter = segmenter or load_segmenter()
        identities = list(by_identity(samples).values())
        others = [samples[row] for rows in identities for row in (rows[:-1] or rows)[:MOST_ENROLLED]]
        self.enrolled = [picture for picture in _pictures(others, segmenter) if picture.eye.status == "open"]
        self.identities = len({picture.sample.identity for picture in self.enrolled})
        self.probes = []
        for picture in _pictures([samples[rows[-1]] for rows in identities[:count]], segmenter):
            if picture.eye.status == "open":
                self.probes.append(picture)
            else:
                log.warning("%s: left out (%s)", picture.sample.name, picture.eye.status)
        if not self.probes or not self.enrolled:
            raise InputError(f"{samples[0].name}: neither here nor in any other chosen image was an open eye found")

        if styles:
            given = _pictures(styles, self._segmenter)
            self.donors = [
                given[row] for row in np.random.default_rng(seed).integers(len(given), size=len(self.probes))
            ]
        elif len({picture.sample.person for picture in self.probes + self.enrolled}) == 1:
            raise InputError(f"{samples[0].name}: a donor must be another person; add one, or give a `style`")
        else:
            self.donors = _unlike_donors(self.probes, self.enrolled, draws, seed)
        self._key = [__version__, version_of(segmenter), self._segmenter.name]

    def restyle(self, work: Store, stylizer: Stylizer) -> list[Restyled]:
        """Return the restyled probes. The stylizer's options must be among the work folder's settings."""

        def compute(probes: Sequence[Shot], donors: Sequence[Shot]) -> dict[str, np.ndarray]:
            images, transfer = stylizer([probe.eye for probe in probes], [donor.eye for donor in donors])
            arrays = {"status": transfer.status, "steps": transfer.steps, "losses": transfer.losses}
            arrays["loss"] = transfer.loss
            return arrays | {f"image {row}": image for row, image in enumerate(images)}

        steps = []
        for number, pairs in enumerate(chunks(zip(self.probes, self.donors, strict=True), stylizer.batch)):
            probes, donors = zip(*pairs, strict=True)
            key = [self._key, content_key([picture.sample for picture in probes + donors])]
            steps.append(Step(f"pictures/{number}", key, partial(compute, probes, donors)))
        restyled = []
        for arrays in work.remember_each("style transfer", steps):
            for row, taken in enumerate(arrays["steps"]):
                losses = arrays["losses"][row, : taken + 1].tolist()
                status = Status(arrays["status"][row])
                restyled.append(Restyled(arrays[f"image {row}"], float(arrays["loss"][row]), status, losses))
        return restyled

    def recognise(self, matchers: Sequence[Matcher], *versions: Sequence[np.ndarray]) -> list[Recognised]:
        """Search the enrolled eyes for the probes, once for each version of their pictures, at the originals' place."""
        gallery = _codes(matchers, [picture.eye for picture in self.enrolled])
        return [self._recognise(matchers, gallery, images) for images in versions]

    def _recognise(self, matchers: Sequence[Matcher], gallery: Codes, images: Sequence[np.ndarray]) -> Recognised:
        probe_names = [probe.sample.identity for probe in self.probes]
        gallery_names = [picture.sample.identity for picture in self.enrolled]
        codes = _codes(matchers, list(map(at_original_place, [probe.eye for probe in self.probes], images)))
        rates = {}
        distance = None
        for matcher in matchers:
            scores, _ = matcher.similarity(codes[matcher.name], gallery[matcher.name])
            found = search(scores, probe_names, gallery_names)
            rates[matcher.name] = found.rank1
            genuine = found.genuine[np.isfinite(found.genuine)]
            if matcher.name == IrisCode.name and len(genuine) > 0:
                distance = float(1 - genuine.mean())
        return Recognised(rates, distance, self._mean_overlaps(images))

    def _mean_overlaps(self, images: Sequence[np.ndarray]) -> dict[str, float]:
        rows = []
        for probe, found in zip(self.probes, self._segmenter(images), strict=True):
            _, mask = probe.sample.read()
            rows.append(overlaps(found, probe.eye.labels if mask is None else mask))
        means = np.mean(rows, axis=0).tolist()
        return {label: mean for label, mean in zip(CLASSES, means, strict=True) if np.isfinite(mean)}


def _codes(matchers: Sequence[Matcher], eyes: Sequence[Eye]) -> Codes:
    return join_codes(read_originals(matchers, batch) for batch in chunks(eyes, BATCH_PICTURES))
