"""The style paper's study of recognition: matchers and classifiers on untouched irises, and on distorted ones."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from irisjax import __version__
from irisjax.data.datasets import Sample, content_key, split_by_image
from irisjax.errors import InputError
from irisjax.evaluation.readings import Codes, join_codes, read_originals
from irisjax.eye import Eye
from irisjax.models.heads import Head
from irisjax.parallel.cores import chunks
from irisjax.recognition.classifier import NO_CLASS, fit_classifier
from irisjax.recognition.distort import warp_crop, warp_eye
from irisjax.recognition.features import FeatureMatcher
from irisjax.recognition.matchers import Matcher, Templates
from irisjax.recognition.scores import Search, classification, search_among
from irisjax.runs.training import resumable
from irisjax.runs.work import Step, WorkFolder
from irisjax.segmentation.crops import iris_crop
from irisjax.segmentation.segmenter import Segmenter
from irisjax.training.heads import HeadRecipe, predict
from irisjax.training.loop import History
from irisjax.workflows.eyes import eyes_of, version_of

BATCH_PICTURES = 64
IS_OPEN = "is open"  # beside the matchers' names, in a batch's codes


class TrainedHead(NamedTuple):
    """A classifier, its reports during training, and the learning rate that it had."""

    head: Head
    history: History
    rate: float


class RecognitionStudy:
    """Splits a data set as the style paper does, reads every matcher's codes, and trains the classifiers.

    Args:
        work: Keeps the codes and the classifiers.
        samples: The data set.
        segmenter: Finds the eyes, or None for the data set's own masks.
        matchers: `style` and `cnn` among them get a classifier too.
        recipe: How to train it. Its seed also splits the data.
        rates: Learning rates to try in place of the recipe's. The best by test accuracy is kept, as in the paper.
    """

    def __init__(
        self,
        work: WorkFolder,
        samples: Sequence[Sample],
        segmenter: Segmenter | None,
        matchers: Sequence[Matcher],
        recipe: HeadRecipe,
        rates: Sequence[float] = (),
    ) -> None:
        self.matchers = matchers
        self._work = work
        self._segmenter = segmenter
        self._key = [__version__, content_key(samples), version_of(segmenter), recipe.seed]
        self._key += [[(matcher.name, matcher.version) for matcher in matchers]]
        train, test = split_by_image(samples, recipe.seed)
        self.samples = train + test
        self.tested = np.arange(len(self.samples)) >= len(train)
        _, self.classes = np.unique([sample.identity for sample in self.samples], return_inverse=True)
        self.is_open, self._codes = self._read_codes()
        self.heads: dict[str, TrainedHead] = {}
        for matcher in matchers:
            if isinstance(matcher, FeatureMatcher):
                heads = [self._train(matcher.name, replace(recipe, rate=rate)) for rate in rates or [recipe.rate]]
                self.heads[matcher.name] = max(heads, key=lambda trained: trained.history[-1]["accuracy"])
        self.steps_per_epoch = np.count_nonzero(self.is_open & ~self.tested) / recipe.batch
        self._key += [asdict(recipe), list(rates)]

    def _read_codes(self) -> tuple[np.ndarray, Codes]:
        """Return which samples show an open eye, and the codes of all samples, which are zero for the others."""

        def read(batch: list[Sample]) -> Codes:
            eyes = list(eyes_of(batch, self._segmenter))
            open_eyes = [eye for eye in eyes if eye.status == "open"]
            codes = read_originals(self.matchers, open_eyes) if open_eyes else {}
            return {IS_OPEN: np.array([eye.status == "open" for eye in eyes]), **codes}

        batches = enumerate(chunks(self.samples, BATCH_PICTURES))
        steps = [Step(f"codes/{number}", self._key, partial(read, batch)) for number, batch in batches]
        parts = list(self._work.remember_each("codes", steps))
        is_open = np.concatenate([part.pop(IS_OPEN) for part in parts])
        if not is_open.any():
            raise InputError(f"{self.samples[0].name}: neither here nor in any other image was an open eye found")
        codes = {}
        for name, rows in join_codes(part for part in parts if part).items():
            codes[name] = np.zeros((len(is_open), *rows.shape[1:]), rows.dtype)
            codes[name][is_open] = rows
        return is_open, codes

    def _train(self, kind: str, recipe: HeadRecipe) -> TrainedHead:
        features = np.where(self.is_open[:, None], self._codes[kind], np.nan)
        trainer = resumable(self._work, f"{kind} head {recipe.rate:g}", [self._key, asdict(recipe)])
        head, history = fit_classifier(recipe, features, self.classes, self.tested, trainer)
        return TrainedHead(head, history, recipe.rate)

    def all_pairs(self, matcher: Matcher) -> Search:
        """Compare every picture with every other. A picture without an open eye fails all its comparisons."""
        templates = Templates(self._codes[matcher.name], self.is_open)
        scores, _ = matcher.compare(templates, templates)
        return search_among(scores, [sample.identity for sample in self.samples])

    @property
    def open_test_samples(self) -> list[Sample]:
        """The test pictures that show an open eye."""
        return [self.samples[number] for number in np.flatnonzero(self.tested & self.is_open)]

    def _guesses(self, eyes: Sequence[Eye], homographies: Sequence[np.ndarray]) -> dict[str, np.ndarray]:
        """Return the class that each matcher, by its nearest training picture, and each head gives distorted eyes."""
        known = self.is_open & ~self.tested
        warped_eyes = list(map(warp_eye, eyes, homographies))
        nearest = {}
        by_head = {}
        for matcher in self.matchers:
            if isinstance(matcher, FeatureMatcher):  # the paper distorts the crop
                crops = [iris_crop(eye, matcher.side) for eye in eyes]
                codes = matcher.codes_of_crops(list(map(warp_crop, crops, homographies)))
                by_head[f"{matcher.name} head"] = predict(self.heads[matcher.name].head, codes).argmax(1)
            else:
                codes = matcher.codes(warped_eyes)
            scores, _ = matcher.similarity(codes, self._codes[matcher.name][known])
            nearest[matcher.name] = self.classes[known][scores.argmax(1)]
        return nearest | by_head

    def under_distortions(
        self, title: str, cases: Mapping[float, Sequence[np.ndarray]]
    ) -> dict[float, dict[str, dict[str, float]]]:
        """Return, for each case, every matcher's and head's `classification` of the distorted test pictures.

        Args:
            title: Names the kind of distortion.
            cases: By degree of distortion, a homography for each of `open_test_samples`.
        """
        samples = self.open_test_samples
        if not samples:
            raise InputError("no test picture shows an open eye")

        def guess(degree: float) -> dict[str, np.ndarray]:
            pairs = zip(eyes_of(samples, self._segmenter), cases[degree], strict=True)
            return join_codes(self._guesses(*zip(*batch, strict=True)) for batch in chunks(pairs, BATCH_PICTURES))

        steps = [Step(f"{title}/{degree:g}", [self._key, cases[degree]], partial(guess, degree)) for degree in cases]
        results: dict[float, dict[str, dict[str, float]]] = {}
        for degree, guesses in zip(cases, self._work.remember_each(title, steps), strict=True):
            results[degree] = {}
            for name, named in guesses.items():
                everyone = np.full(np.count_nonzero(self.tested), NO_CLASS)
                everyone[self.is_open[self.tested]] = named
                results[degree][name] = classification(everyone, self.classes[self.tested])
        return results
