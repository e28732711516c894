"""A data set that is segmented once, and the papers' classifiers on it."""

from collections.abc import Iterable, Sequence
from dataclasses import asdict, replace
from functools import cached_property
from typing import Any, NamedTuple

import cv2
import numpy as np

from irisjax import __version__
from irisjax.data.datasets import Sample, content_key, split_by_image
from irisjax.errors import InputError
from irisjax.evaluation.readings import Codes, join_codes, read_originals
from irisjax.eye import Axes, Eye, Lids, Outline
from irisjax.models.heads import Head
from irisjax.ops.ellipse import Ellipse
from irisjax.parallel.cores import thread_map
from irisjax.recognition.classifier import fit_classifier
from irisjax.recognition.matchers import Matcher
from irisjax.segmentation.segmenter import Segmenter
from irisjax.training.even import shared_evenly
from irisjax.training.heads import HeadRecipe
from irisjax.training.loop import Trained
from irisjax.workflows.eyes import eyes_of, version_of
from irisjax.workflows.stores import Store, in_batches, trainer_in

GEOMETRY = np.dtype(
    [
        ("pupil", float, 5),
        ("limbus", float, 5),
        ("axes", float, 4),
        ("upper", float, 4),
        ("lower", float, 4),
        ("confidence", float),
        ("glint_count", int),
        ("label_bytes", int),
    ]
)


class Original(NamedTuple):
    """An untouched picture's eye, and its true mask if the data set has one."""

    eye: Eye
    mask: np.ndarray | None


class _Found(NamedTuple):
    """An open eye without its picture, in a few kilobytes."""

    labels_as_png: np.ndarray
    outline: Outline
    confidence: float


def _packed(eyes: Sequence[Eye]) -> dict[str, np.ndarray]:
    """Return which eyes are open, and what was found of those."""
    geometry = []
    labels = [np.empty(0, np.uint8)]
    all_glints = [np.empty((0, 3))]
    for eye in eyes:
        if eye.status == "open":
            pupil, limbus, lids, glints = eye.open_outline
            _, png = cv2.imencode(".png", eye.labels)
            geometry.append((pupil, limbus, lids.axes, lids.upper, lids.lower, eye.confidence, len(glints), len(png)))
            labels.append(png)
            all_glints.append(glints)
    return {
        "is_open": np.array([eye.status == "open" for eye in eyes]),
        "geometry": np.array(geometry, GEOMETRY),
        "labels": np.concatenate(labels),
        "glints": np.concatenate(all_glints),
    }


def _unpacked(arrays: dict[str, np.ndarray]) -> list[_Found | None]:
    """Undo `_packed`."""
    geometry = arrays["geometry"]
    labels = np.split(arrays["labels"], geometry["label_bytes"].cumsum())
    glints = np.split(arrays["glints"], geometry["glint_count"].cumsum())
    found: list[_Found | None] = [None] * len(arrays["is_open"])
    for row, place in enumerate(np.flatnonzero(arrays["is_open"])):
        eye = geometry[row]
        lids = Lids(Axes(*eye["axes"].tolist()), eye["upper"], eye["lower"])
        outline = Outline(Ellipse(*eye["pupil"].tolist()), Ellipse(*eye["limbus"].tolist()), lids, glints[row])
        found[place] = _Found(labels[row], outline, float(eye["confidence"]))
    return found


def held_out(samples: Sequence[Sample], seed: int) -> np.ndarray:
    """Return whether the papers' classifiers are tested on each sample."""
    _, test = split_by_image(samples, seed)
    tested = set(test)
    return np.array([sample in tested for sample in samples])


class SegmentedSet:
    """Finds the eye in each sample once, and keeps its labels and outline. The pixels are read when they are needed.

    Args:
        store: Keeps the eyes, their codes and the classifiers, until the data, the segmenter or the release changes.
        name: Tells apart several data sets in one store.
        samples: The data set.
        segmenter: Finds the eyes, or None for the data set's own masks.

    Attributes:
        key: Changes with all that decides the eyes.
        is_open: Whether each sample shows an open eye.
    """

    def __init__(self, store: Store, name: str, samples: Sequence[Sample], segmenter: Segmenter | None) -> None:
        self.store = store
        self.name = name
        self.samples = samples
        self.key = [__version__, content_key(samples), version_of(segmenter)]

        def segment(numbers: list[int]) -> dict[str, np.ndarray]:
            return _packed(list(eyes_of([samples[number] for number in numbers], segmenter)))

        batches = in_batches(store, "segmenting", f"{name}/eyes", self.key, range(len(samples)), segment)
        self._found = [found for arrays in batches for found in _unpacked(arrays)]
        self.is_open = np.array([found is not None for found in self._found])
        if not self.is_open.any():
            raise InputError(f"{samples[0].name}: neither here nor in any other image was an open eye found")

    @cached_property
    def classes(self) -> np.ndarray:
        """The number of each sample's identity."""
        _, classes = np.unique([sample.identity for sample in self.samples], return_inverse=True)
        return classes

    def _original(self, number: int) -> Original:
        found = self._found[number]
        assert found is not None
        image, mask = self.samples[number].read()
        labels = cv2.imdecode(found.labels_as_png, cv2.IMREAD_UNCHANGED)
        return Original(Eye(image, labels, found.outline, found.confidence), mask)

    def originals(self, numbers: Iterable[int]) -> list[Original]:
        """Return the eyes and masks of some samples that show an open eye."""
        return list(thread_map(self._original, numbers))

    def eyes(self, numbers: Iterable[int]) -> list[Eye]:
        """Return the eyes of some samples that show an open eye."""
        return [original.eye for original in self.originals(numbers)]

    def codes(self, matchers: Sequence[Matcher], name: str = "codes") -> Codes:
        """Return the matchers' codes of the open eyes. They replace any others that are stored under this name."""
        key = [self.key, [(matcher.name, matcher.version) for matcher in matchers]]

        def read(numbers: list[int]) -> Codes:
            return read_originals(matchers, self.eyes(numbers))

        numbers = np.flatnonzero(self.is_open)
        return join_codes(in_batches(self.store, "reading codes", f"{self.name}/{name}", key, numbers, read))

    def train_classifier(self, name: str, key: Any, recipe: HeadRecipe, features: np.ndarray) -> Trained[Head]:
        """Train one of the papers' classifiers. A held-out picture without an open eye counts as an error.

        Args:
            name: Its checkpoint replaces any other of this name.
            key: All that decides the features apart from the eyes.
            recipe: How to train. Its seed splits the data, and its batch is rounded up to the devices.
            features: A row for each open eye.
        """
        recipe = replace(recipe, batch=shared_evenly(recipe.batch))
        tested = held_out(self.samples, recipe.seed)
        rows = np.full((len(self.samples), features.shape[1]), np.nan, np.float32)
        rows[self.is_open] = features
        rows[~np.isin(self.classes, self.classes[tested])] = np.nan  # identities with too few pictures to test
        trainer = trainer_in(self.store, f"{self.name}/{name}", [self.key, key, asdict(recipe)])
        return fit_classifier(recipe, rows, self.classes, tested, trainer)
