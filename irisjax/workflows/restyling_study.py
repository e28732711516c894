"""The style paper's experiment in small: restyle one picture of some identities, and see who is still recognised."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from irisjax import __version__
from irisjax.data.datasets import Sample, by_identity, content_key
from irisjax.errors import InputError
from irisjax.evaluation.readings import Codes, at_original_place, join_codes, read_originals
from irisjax.evaluation.utility import CLASSES, overlaps
from irisjax.eye import Eye
from irisjax.parallel.cores import chunks
from irisjax.recognition.matchers import IrisCode, Matcher
from irisjax.recognition.scores import rank1
from irisjax.runs.work import Step
from irisjax.segmentation.segmenter import Segmenter
from irisjax.transfer import pipeline
from irisjax.transfer.stopping import Status
from irisjax.weights.segmenters import load_segmenter
from irisjax.workflows.eyes import eyes_of, version_of
from irisjax.workflows.stores import Store

log = logging.getLogger(__name__)

BATCH_PICTURES = 32


class Picture(NamedTuple):
    """A sample and the eye in it."""

    sample: Sample
    eye: Eye


class Restyled(NamedTuple):
    """A picture after style transfer, why its optimiser stopped, and its best loss after each step."""

    image: np.ndarray
    status: Status
    losses: list[float]


@dataclass(frozen=True)
class Recognised:
    """Each matcher's rank-1, the iris code's mean distance to the same eye, and each class's mean IoU."""

    rank1: dict[str, float]
    iris_code_distance: float | None
    iou: dict[str, float]


def _pictures(samples: Sequence[Sample], segmenter: Segmenter | None) -> list[Picture]:
    return list(map(Picture, samples, eyes_of(samples, segmenter)))


class RestylingStudy:
    """Enrols each identity's first picture, and chooses its last one, with a donor, to be restyled.

    Args:
        samples: The data set.
        segmenter: Finds the eyes, or None for the data set's own masks.
        count: How many identities to restyle, or None for all.
        styles: Pictures of any kind to draw the styles from. By default they are other people's enrolled irises.
        seed: For drawing them.
    """

    def __init__(
        self,
        samples: Sequence[Sample],
        segmenter: Segmenter | None,
        count: int | None = None,
        styles: Sequence[Sample] = (),
        seed: int = 42,
    ) -> None:
        self._segmenter = segmenter or load_segmenter()
        identities = list(by_identity(samples).values())
        firsts = _pictures([samples[rows[0]] for rows in identities], segmenter)
        self.enrolled = [picture for picture in firsts if picture.eye.status == "open"]
        self.probes = []
        for picture in _pictures([samples[rows[-1]] for rows in identities[:count]], segmenter):
            if picture.eye.status == "open":
                self.probes.append(picture)
            else:
                log.warning("%s: left out (%s)", picture.sample.name, picture.eye.status)
        if not self.probes or not self.enrolled:
            raise InputError(f"{samples[0].name}: neither here nor in any other chosen image was an open eye found")

        given_styles = _pictures(styles, self._segmenter)
        rng = np.random.default_rng(seed)
        self.donors: list[Picture] = []
        for probe in self.probes:
            choices = given_styles or [other for other in self.enrolled if other.sample.person != probe.sample.person]
            if not choices:
                raise InputError(f"{probe.sample.name}: a donor must be another person; add one, or give a --style")
            self.donors.append(choices[rng.integers(len(choices))])
        self._key = [__version__, version_of(segmenter), self._segmenter.name]

    def restyle(self, work: Store, stylizer: pipeline.Stylizer) -> list[Restyled]:
        """Return the restyled probes. The stylizer's options must be among the work folder's settings."""

        def compute(probes: Sequence[Picture], donors: Sequence[Picture]) -> dict[str, np.ndarray]:
            images, transfer = stylizer([probe.eye for probe in probes], [donor.eye for donor in donors])
            arrays: dict[str, Any] = {"status": transfer.status, "steps": transfer.steps, "losses": transfer.losses}
            arrays |= {f"image {row}": image for row, image in enumerate(images)}
            return {name: np.asarray(array) for name, array in arrays.items()}

        steps = []
        for number, pairs in enumerate(chunks(zip(self.probes, self.donors, strict=True), pipeline.batch())):
            probes, donors = zip(*pairs, strict=True)
            key = [self._key, content_key([picture.sample for picture in probes + donors])]
            steps.append(Step(f"restyled/{number}", key, partial(compute, probes, donors)))
        restyled = []
        for arrays in work.remember_each("style transfer", steps):
            for row, taken in enumerate(arrays["steps"]):
                losses = arrays["losses"][row, : taken + 1].tolist()
                restyled.append(Restyled(arrays[f"image {row}"], Status(arrays["status"][row]), losses))
        return restyled

    def recognise(self, matchers: Sequence[Matcher], *versions: Sequence[np.ndarray]) -> list[Recognised]:
        """Search the enrolled eyes for the probes, once for each version of their pictures, at the originals' place."""
        gallery = _codes(matchers, [picture.eye for picture in self.enrolled])
        return [self._recognise(matchers, gallery, images) for images in versions]

    def _recognise(self, matchers: Sequence[Matcher], gallery: Codes, images: Sequence[np.ndarray]) -> Recognised:
        probe_names = [probe.sample.identity for probe in self.probes]
        gallery_names = [picture.sample.identity for picture in self.enrolled]
        same_eye = np.equal.outer(probe_names, gallery_names)
        codes = _codes(matchers, list(map(at_original_place, [probe.eye for probe in self.probes], images)))
        rates = {}
        distance = None
        for matcher in matchers:
            scores, _ = matcher.similarity(codes[matcher.name], gallery[matcher.name])
            rates[matcher.name] = rank1(scores, probe_names, gallery_names)
            if matcher.name == IrisCode.name and same_eye.any():
                distance = float(1 - scores[same_eye].mean())
        return Recognised(rates, distance, self._mean_overlaps(images))

    def _mean_overlaps(self, images: Sequence[np.ndarray]) -> dict[str, float]:
        rows: list[Any] = []
        for probe, found in zip(self.probes, self._segmenter(images), strict=True):
            _, mask = probe.sample.read()
            rows.append(overlaps(found, probe.eye.labels if mask is None else mask))
        means = np.mean(rows, axis=0).tolist()
        return {label: mean for label, mean in zip(CLASSES, means, strict=True) if np.isfinite(mean)}


def _codes(matchers: Sequence[Matcher], eyes: Sequence[Eye]) -> Codes:
    return join_codes(read_originals(matchers, batch) for batch in chunks(eyes, BATCH_PICTURES))
