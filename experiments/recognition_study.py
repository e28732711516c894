"""The style paper's study of recognition: matchers and classifiers on untouched irises, and on distorted ones."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from experiments.common import Experiment
from experiments.distort import warp_crop, warp_eye, warp_picture
from irisjax.errors import InputError
from irisjax.evaluation.readings import Codes, join_codes
from irisjax.evaluation.utility import overlaps
from irisjax.eye import IRIS, Eye
from irisjax.models.heads import Head
from irisjax.recognition.classifier import NO_CLASS
from irisjax.recognition.features import FEATURE_KINDS, FeatureMatcher
from irisjax.recognition.matchers import Matcher
from irisjax.recognition.scores import Search, classification, search, search_among
from irisjax.segmentation.crops import iris_crop
from irisjax.training.heads import predict
from irisjax.training.loop import History
from irisjax.weights.matchers import load_matchers
from irisjax.weights.segmenters import load_segmenter
from irisjax.workflows.segmented import SegmentedSet, held_out
from irisjax.workflows.stores import in_batches

Distortion = Callable[[float, np.random.Generator], np.ndarray]  # gives a random homography of up to a strength
Rates = dict[str, dict[str, float]]  # by recogniser, and then by quantity
SEGMENTER = "segmenter"


class TrainedHead(NamedTuple):
    """A classifier, its reports during training, and the learning rate that it had."""

    head: Head
    history: History
    rate: float


def _distorted_codes(matcher: Matcher, eyes: Sequence[Eye], homographies: Sequence[np.ndarray]) -> np.ndarray:
    if isinstance(matcher, FeatureMatcher):  # the paper distorts the crop
        crops = [iris_crop(eye, matcher.side) for eye in eyes]
        return matcher.codes_of_crops(list(map(warp_crop, crops, homographies)))
    return matcher.codes(list(map(warp_eye, eyes, homographies)))


class RecognitionStudy:
    """Splits a data set as the style paper does, reads every matcher's codes, and trains the classifiers.

    Args:
        experiment: Gives the data, the networks and the work folder.
        matchers: The names of those to try beside `style` and `cnn`, which get a classifier too.
        rates: Learning rates to try in place of the recipe's. The best by test accuracy is kept, as in the paper.
    """

    def __init__(self, experiment: Experiment, matchers: Sequence[str], rates: Sequence[float] = ()) -> None:
        loaded = load_matchers([*matchers, "style", "cnn"], experiment.backbone, experiment.side)
        self.matchers = [matcher for matcher in loaded if not matcher.needs_training]
        self._paper_matchers = [matcher for matcher in loaded if matcher.name in FEATURE_KINDS]
        self._work = experiment.work
        self._recipe = experiment.head
        self._segmenter = experiment.segmenter or load_segmenter()
        samples = experiment.sized(experiment.samples)
        self._tested = held_out(samples, self._recipe.seed)
        self.pictures = SegmentedSet(experiment.work, "study", samples, experiment.segmenter)
        self._open = np.flatnonzero(self.pictures.is_open)
        self.probes = np.flatnonzero(self.pictures.is_open & self._tested)  # the numbers of the open test pictures
        if len(self.probes) == 0:
            raise InputError("no test picture shows an open eye")
        self._codes = self.pictures.codes(self.matchers)
        self.heads: dict[str, TrainedHead] = {}
        for matcher in self._paper_matchers:
            heads = (self._train(matcher, rate) for rate in rates or [self._recipe.rate])
            self.heads[matcher.name] = max(heads, key=lambda trained: trained.history[-1]["accuracy"])
        versions = [(matcher.name, matcher.version) for matcher in self.matchers]
        self._key = [self.pictures.key, versions, self._segmenter.name, asdict(self._recipe), list(rates)]

    def _train(self, matcher: Matcher, rate: float) -> TrainedHead:
        name = f"{matcher.name} head {rate:g}"
        recipe = replace(self._recipe, rate=rate)
        head, history = self.pictures.train_classifier(name, matcher.version, recipe, self._codes[matcher.name])
        return TrainedHead(head, history, rate)

    def search_all(self, matcher: Matcher) -> Search:
        """Search for every picture among all others. A picture without an open eye fails all its comparisons."""
        codes = self._codes[matcher.name]
        scores = np.full((len(self._tested),) * 2, -np.inf, np.float32)
        scores[np.ix_(self._open, self._open)], _ = matcher.similarity(codes, codes)
        return search_among(scores, self.pictures.classes)

    def _homographies(self, distortion: Distortion, strength: float, numbers: Sequence[int]) -> list[np.ndarray]:
        """Each picture has its own random numbers, so both protocols and the segmenter see the same distortion."""
        return [distortion(strength, np.random.default_rng([self._recipe.seed, number])) for number in numbers]

    def _read_distorted(
        self, distortion: Distortion, strength: float, matchers: Sequence[Matcher], numbers: np.ndarray
    ) -> Codes:
        def read(batch: list[int]) -> Codes:
            eyes = self.pictures.eyes(batch)
            homographies = self._homographies(distortion, strength, batch)
            return {matcher.name: _distorted_codes(matcher, eyes, homographies) for matcher in matchers}

        key = [self._key, distortion.__name__, strength, [matcher.name for matcher in matchers]]
        return join_codes(in_batches(self._work, "reading distorted irises", "study/distorted", key, numbers, read))

    def _rated(self, guesses: np.ndarray) -> dict[str, float]:
        """Rate a class for each probe. A test picture without an open eye is an error."""
        named = np.full(len(self._tested), NO_CLASS)
        named[self.probes] = guesses
        return classification(named[self._tested], self.pictures.classes[self._tested])

    def _frozen(self, distortion: Distortion, strength: float) -> Rates:
        codes = self._read_distorted(distortion, strength, self.matchers, self.probes)
        classes = self.pictures.classes
        is_known = ~self._tested[self._open]
        known_classes = classes[self._open][is_known]
        names = np.union1d(classes[self.probes], known_classes)
        rates = {}
        for matcher in self.matchers:
            scores, _ = matcher.similarity(codes[matcher.name], self._codes[matcher.name][is_known])
            found = search(scores, classes[self.probes], known_classes)
            rates[matcher.name] = self._rated(names[found.scores.argmax(1)])
        for kind, trained in self.heads.items():
            rates[f"{kind} head"] = self._rated(predict(trained.head, codes[kind]).argmax(1))
        return rates

    def _retrained(self, distortion: Distortion, strength: float) -> Rates:
        codes = self._read_distorted(distortion, strength, self._paper_matchers, self._open)
        rates = {}
        for kind, features in codes.items():
            key = [self._key, distortion.__name__, strength]
            head, _ = self.pictures.train_classifier(f"retrained {kind} head", key, self._recipe, features)
            guesses = predict(head, features[self._tested[self._open]]).argmax(1)
            rates[f"{kind} head, retrained"] = self._rated(guesses)
        return rates

    def _segmented(self, distortion: Distortion, strength: float) -> Rates:
        def segment(batch: list[int]) -> dict[str, np.ndarray]:
            images = []
            truths = []
            homographies = self._homographies(distortion, strength, batch)
            for (eye, mask), homography in zip(self.pictures.originals(batch), homographies, strict=True):
                image, truth = warp_picture(eye.image, eye.labels if mask is None else mask, homography)
                images.append(image)
                truths.append(truth)
            found = self._segmenter(images)
            ious = np.array(list(map(overlaps, found, truths)))
            return {"iris IoU": ious[:, IRIS], "eye found": np.array([eye.status == "open" for eye in found])}

        key = [self._key, distortion.__name__, strength]
        batches = in_batches(self._work, "segmenting distorted pictures", "study/segmented", key, self.probes, segment)
        return {SEGMENTER: {quantity: float(values.mean()) for quantity, values in join_codes(batches).items()}}

    def under(self, distortion: Distortion, strength: float, *, frozen: bool, retrained: bool) -> Rates:
        """Return how the segmenter and the recognisers do on test pictures that are distorted by up to `strength`.

        Args:
            distortion: Gives each picture's homography.
            strength: The most that it may distort.
            frozen: Whether to try the classifiers as they are, and each matcher's nearest untouched training picture.
            retrained: Whether to train new classifiers on training pictures that are distorted too, as the authors do.
        """

        def measured(protocol: str, measure: Callable[[Distortion, float], Rates]) -> Rates:
            name = f"study/results/{protocol} {distortion.__name__} {strength:g}"
            return self._work.remember(name, self._key, partial(measure, distortion, strength))

        rates: Rates = {}
        if frozen:
            rates |= measured("frozen", self._frozen)
        if retrained:
            rates |= measured("retrained", self._retrained)
        return rates | measured(SEGMENTER, self._segmented)
