"""The benchmark of obfuscation methods on a data set: privacy, the risk of impersonation, utility and time."""

import logging
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from copy import copy
from dataclasses import replace
from itertools import compress
from pathlib import Path
from typing import Literal, get_args

import numpy as np

from irisjax.data.datasets import Sample, limited, open_dataset, samples_in_memory
from irisjax.errors import InputError
from irisjax.eye import Eye
from irisjax.gaze.learnt import GazeModel
from irisjax.recognition.classifier import SMALL_CLASSIFIER
from irisjax.recognition.matchers import Matcher
from irisjax.reports.benchmark import BenchmarkResult
from irisjax.runs.work import work_folder
from irisjax.segmentation.segmenter import Segmenter
from irisjax.training.heads import HeadRecipe
from irisjax.weights.matchers import SHIPPED_MATCHERS, load_matchers
from irisjax.workflows.eyes import segmenter_or_masks
from irisjax.workflows.judging import Conditions, Judge
from irisjax.workflows.segmented import SegmentedSet, held_out
from irisjax.workflows.stores import InMemory, Store
from irisjax.workflows.treatments import UNTOUCHED, Methods, treatments_of

log = logging.getLogger(__name__)

Split = Literal["all", "held-out", "train", "validation", "test"]
Data = str | Path | Sequence[Sample] | Mapping[str, Sequence[np.ndarray]]


def chosen_by(split: Split, samples: Sequence[Sample], seed: int) -> np.ndarray:
    """Return whether each sample lies in the split."""
    if split not in get_args(Split):
        raise InputError(f"`split` must be {', '.join(get_args(Split))}, not {split!r}")
    if split == "held-out":
        return held_out(samples, seed)
    chosen = np.array([split in ("all", sample.split) for sample in samples])
    if not chosen.any():
        raise InputError(f"`split`: the data set's publisher gives no split '{split}'; choose all or held-out")
    return chosen


def _samples_of(data: Data) -> Sequence[Sample]:
    if isinstance(data, str | Path):
        return open_dataset(data)
    samples = samples_in_memory(data) if isinstance(data, Mapping) else data
    if len(samples) == 0 or not all(isinstance(sample, Sample) for sample in samples):
        raise InputError("`data` must be a folder, what open_dataset returns, or a dictionary of pictures by identity")
    return samples


def _matchers_of(matchers: Sequence[str | Matcher]) -> list[Matcher]:
    if isinstance(matchers, str):
        matchers = [matchers]
    loaded = load_matchers([name for name in matchers if isinstance(name, str)])
    for number, matcher in enumerate(matchers, start=1):
        if isinstance(matcher, Matcher):
            loaded.append(copy(matcher))
            if matcher.name in ("", *(other.name for other in loaded[:-1])):
                loaded[-1].name = f"{matcher.name or 'matcher'} {number}"
        elif not isinstance(matcher, str):
            raise InputError(f"`matchers` must hold names and Matchers, not a {type(matcher).__name__}")
    return loaded


def benchmark(
    methods: Methods,
    data: Data = "rendered",
    *,
    matchers: Sequence[str | Matcher] = SHIPPED_MATCHERS,
    segmenter: str | Segmenter | None = "default",
    gaze_models: Mapping[str, GazeModel] | None = None,
    classifiers: HeadRecipe = SMALL_CLASSIFIER,
    attacks: bool = True,
    split: Split = "all",
    limit: int | None = None,
    donor: Eye | None = None,
    seed: int = 42,
    work: str | Path | Store | None = None,
    name: str = "benchmark",
) -> BenchmarkResult:
    """Measure how well methods hide who is in some pictures, and what that costs.

    Pictures without an open eye are left out.

    Args:
        methods: A list, or a dictionary by the rows' names. A method is a text that `parse_method` takes, a function
            from one `Eye` to its treated 8-bit picture, or a function `(eyes, donors, seeds)` that returns a list.
        data: What `open_dataset` takes or returns, or a dictionary with a list of 8-bit grey pictures for each eye.
        matchers: The recognisers that attack, as names or objects. `style` and `cnn` add the papers' classifiers.
        segmenter: Finds the eyes. With `"masks"` or None, the originals' come from the data set's own masks.
        gaze_models: Models such as `GazeEstimator`'s, by name, if the data has gaze labels.
        classifiers: How the papers' classifiers are trained.
        attacks: Whether the matchers attack. If not, only the classifiers and utility are measured.
        split: Which pictures are treated and scored: all, the classifiers' held-out fifth, or a publisher's split.
        limit: Use at most this many of the data set's pictures.
        donor: An open eye that lends its iris or style to all. By default each picture gets one of another person.
        seed: Decides the donors, the held-out pictures and the methods' seeds.
        work: A folder in which a long run can resume. It holds templates, so it is as sensitive as the data. Stored
            rows are used again until the data, a network or what a method makes of a few pictures changes.
        name: Tells apart several data sets in one such folder.

    Returns:
        A report on the untouched pictures, and one for each method.
    """
    treatments = treatments_of(methods)
    samples = limited(_samples_of(data), limit)
    conditions = Conditions(
        segmenter=segmenter_or_masks(segmenter) if isinstance(segmenter, str) else segmenter,
        matchers=_matchers_of(matchers),
        attacks=attacks,
        classifiers=replace(classifiers, seed=seed),
        gaze_models=gaze_models or {},
        donor=donor,
        seed=seed,
    )
    conditions.classifiers.check()
    chosen = chosen_by(split, samples, seed)
    has_mixed_eyes = any(sample.either_eye for sample in samples)
    if not conditions.feature_matchers and not has_mixed_eyes:  # only those need the pictures that are not scored
        samples = list(compress(samples, chosen))
        chosen = chosen[chosen]
    unlabelled = [sample for sample in compress(samples, chosen) if sample.gaze is None]
    if gaze_models and unlabelled:
        raise InputError(f"{unlabelled[0].name}: has no gaze label, which `gaze_models` needs")
    with ExitStack() as stack:
        if isinstance(work, str | Path):
            inputs = [Path(data)] if isinstance(data, str | Path) and Path(data).exists() else []
            work = stack.enter_context(work_folder(Path(work), {"command": "benchmark"}, inputs))
        judge = Judge(SegmentedSet(work or InMemory(), name, samples, conditions.segmenter), chosen, conditions)
        reports = judge.reports(UNTOUCHED)
        for done, treatment in enumerate(treatments, start=1):
            reports += judge.reports(treatment)
            log.info("%s: %d of %d methods are judged", name, done, len(treatments))
        return BenchmarkResult(tuple(reports), judge.donor_example)
