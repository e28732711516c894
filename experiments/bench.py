"""The benchmark as the experiments on privacy set it up. As in the papers, gaze may have a data set of its own."""

import logging
from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Annotated, get_args

import numpy as np

from experiments.common import Experiment, LongOptions, open_experiment
from experiments.rehearsal import Rehearsal, seconds_of
from irisjax.data.datasets import Sample, is_rendered, layout_of, limited, open_dataset
from irisjax.errors import InputError, check_range
from irisjax.evaluation.trials import MAX_ROUNDS
from irisjax.eye import Eye
from irisjax.gaze.learnt import GazeKind, GazeModel
from irisjax.recognition.features import FEATURE_KINDS
from irisjax.recognition.matchers import Matcher
from irisjax.reports.benchmark import BenchmarkResult, check_columns
from irisjax.synth.render import portrait
from irisjax.transfer.objective import BETA
from irisjax.weights.gaze import GazeEstimator
from irisjax.weights.matchers import MATCHERS, load_matchers
from irisjax.workflows.benchmark import Split, benchmark, chosen_by
from irisjax.workflows.eyes import eyes_of, segmenter_or_masks
from irisjax.workflows.options import NO_HINT, Names, OptionalInt, OptionalName
from irisjax.workflows.train_gaze import GazeTraining, gaze_split, train_gaze
from irisjax.workflows.treatments import Treatment

log = logging.getLogger("irisjax")

PEOPLE, SHOTS = 10, 7  # rendered at the scanner; the CNN classifier needs about six pictures of each to learn from
RENDERED_GAZE_DATA = "rendered:headset"  # the shipped gaze models are for this camera
RENDERED_GAZE_SHOTS = 2
AUTHORS_DONOR = "test/2577/023.png"  # of every frame of OpenEDS2020
DONORS_TRIED = 16
TIMED_CODES = 320  # a dry run compares so many with each other
NEEDS_SEGMENTER = (
    "--preset paper needs --gaze-segmenter. The authors use the EfficientNet-B7 U-Net of "
    "https://github.com/zeenolife/openeds_2020: give its checkpoint's file, or default for ours"
)


@dataclass(frozen=True)
class BenchOptions(LongOptions):
    """What the experiments on privacy take."""

    split: Annotated[Split | None, NO_HINT] = None
    """Which pictures are treated and scored. By default all, or the held-out fifth with the paper's preset."""
    gaze_data: OptionalName = None
    """A data set with gaze labels, such as OpenEDS2020. By default --data if it has them, or the rendered headset."""
    gaze_segmenter: OptionalName = None
    """The segmenter for that data set. The paper's preset asks for it, and otherwise it is that of --segmenter."""
    gaze_models: Annotated[Names, NO_HINT] = ()
    """Gaze models that are trained already, such as an earlier run's folders 'gaze model' and 'gaze appearance'."""
    retrain_steps: OptionalInt = None
    """For how many steps the attacker retrains Argus on treated pictures: 15, or 300 with the paper's preset."""
    matchers: Names = tuple(MATCHERS)
    """The recognisers to try: names, a trained Argus, or your own module.function."""
    columns: Annotated[Names, NO_HINT] = ()
    """The columns of table.tex, named as in table.md. By default the main ones, which fit the width of a page."""

    @property
    def gaze_beta(self) -> float:
        """The published beta of 1 on the gaze data, where the authors' batch, and so their weight, is doubled."""
        return self.pick(BETA, 2 * BETA)


def open_privacy_experiment(name: str, options: BenchOptions) -> AbstractContextManager[Experiment]:
    """Open an experiment as `open_experiment` does, with the defaults of those on privacy."""
    check_range("retrain_steps", options.retrain_steps, at_least=0)
    check_columns(options.columns)
    own = {"gaze_data": options.gaze_data, "gaze_segmenter": options.gaze_segmenter}
    gaze_folder = None
    if options.gaze_data is not None and not is_rendered(options.gaze_data):
        gaze_folder = Path(options.gaze_data)
    if options.preset == "paper" and options.gaze_segmenter is None:
        layout, _ = layout_of(options.gaze_data or options.data)
        if layout == "OpenEDS2020":
            raise InputError(NEEDS_SEGMENTER)
    return open_experiment(name, options, own, people=PEOPLE, shots=SHOTS, other_inputs=[gaze_folder])


def _seconds_for_each_pair(matcher: Matcher) -> float:
    """Return how long a matcher's attacks on one row take for each pair of pictures."""
    codes = matcher.codes([portrait(number) for number in range(MAX_ROUNDS)])
    identities = np.arange(TIMED_CODES) % MAX_ROUNDS
    codes = codes[identities]
    probes = TIMED_CODES // MAX_ROUNDS
    compare = partial(matcher.similarity, codes, codes)
    learn = partial(matcher.learnt_similarity, codes[:probes], codes[probes:], identities[probes:])
    compare()
    unaware_and_aware = 2 * seconds_of(compare)
    return len(matcher.places) * (unaware_and_aware + MAX_ROUNDS * seconds_of(learn)) / TIMED_CODES**2


class GazeBench:
    """Measures gaze on the people, or the split, that the gaze models did not learn from. It may train those models."""

    def __init__(self, experiment: Experiment, options: BenchOptions, data: str) -> None:
        self._experiment = experiment
        self._options = options
        self._data = data
        self._segmenter_name = options.gaze_segmenter or options.segmenter or options.pick("default", "ritnet")
        self._segmenter = segmenter_or_masks(self._segmenter_name)
        self._all = open_dataset(data, people=experiment.config["people"], shots=RENDERED_GAZE_SHOTS)
        self._train, self._scored = gaze_split(self._all, options.limit, options.seed)
        if is_rendered(data):  # rendered people are new to the models in any case
            self._scored = limited(self._all, options.limit)
        elif options.split in ("train", "test"):
            labelled = [sample for sample in self._all if sample.gaze is not None]
            chosen = np.flatnonzero(chosen_by(options.split, labelled, options.seed))
            self._scored = limited([labelled[number] for number in chosen], options.limit)
        self._donor = self._one_donor() if options.preset == "paper" else None
        self._given_models = list(map(GazeEstimator, options.gaze_models))

    def _one_donor(self) -> Eye:
        """Return the authors' donor, or else the first open eye among the training pictures."""
        candidates = [sample for sample in self._all if sample.name == AUTHORS_DONOR] + self._train[:DONORS_TRIED]
        for sample, eye in zip(candidates, eyes_of(candidates, self._segmenter), strict=True):
            if eye.status == "open":
                if sample.name != AUTHORS_DONOR:
                    log.warning("The authors' donor %s is missing or unmeasured; taking %s", AUTHORS_DONOR, sample.name)
                self._experiment.config["gaze_donor"] = sample.name
                return eye
        raise InputError(f"{self._data}: no donor with an open eye was found; try another --gaze-segmenter")

    def _trained(self, kind: GazeKind) -> GazeModel:
        options = self._options
        if self._data == RENDERED_GAZE_DATA and options.preset == "quick":
            return GazeEstimator(f"headset-{kind}")
        is_paper = options.preset == "paper"
        config = GazeTraining(
            self._data,
            kind,
            segmenter=self._segmenter_name,
            paper=is_paper,
            epochs=options.epochs,
            limit=options.limit,
            seed=options.seed,
        )
        out = self._experiment.out / f"gaze {kind}"
        rehearsal = self._experiment.work
        if not isinstance(rehearsal, Rehearsal):
            return GazeEstimator(train_gaze(out, config))
        few = rehearsal.few_of(self._train)
        if len(few) < len(self._train):
            config = replace(config, limit=len(few))
        if kind == "model" or not is_paper:
            segment = partial(self._segment, few)
            segment()
            pictures = len(self._train) + len(self._scored)
            rehearsal.seconds["segmenting to train gaze"] += seconds_of(segment) * pictures / len(few)
        return GazeEstimator(train_gaze(out, config, rehearsal.trainer(out.name)))

    def _segment(self, samples: Sequence[Sample]) -> None:
        list(eyes_of(samples, self._segmenter))

    def run(self, treatments: Sequence[Treatment]) -> BenchmarkResult:
        """Return each treatment's gaze errors."""
        models: dict[str, GazeModel] = {model.notes["kind"]: model for model in self._given_models}
        models = models or {kind: self._trained(kind) for kind in get_args(GazeKind)}
        return benchmark(
            treatments,
            self._experiment.sized(self._scored),
            matchers=(),
            segmenter=self._segmenter,
            gaze_models=models,
            donor=self._donor,
            seed=self._options.seed,
            work=self._experiment.work,
            name="gaze",
        )


class Bench:
    """Calls `irisjax.benchmark` as an experiment's options say."""

    def __init__(self, experiment: Experiment, options: BenchOptions) -> None:
        self._experiment = experiment
        self._options = options
        steps = options.pick(15, 300) if options.retrain_steps is None else options.retrain_steps
        self._matchers = load_matchers(options.matchers, experiment.backbone, experiment.side, steps)
        self._split: Split = options.split or options.pick("all", "held-out")  # type: ignore[assignment]
        self._scored = np.count_nonzero(chosen_by(self._split, experiment.samples, options.seed))
        versions = [matcher.version for matcher in self._matchers]
        experiment.config.update(retrain_steps=steps, matchers=versions, split=self._split)

    @cached_property
    def _gaze(self) -> GazeBench | None:
        data = self._options.gaze_data
        if data is None and is_rendered(self._options.data):
            data = RENDERED_GAZE_DATA
        if data is None and any(sample.gaze is not None for sample in self._experiment.samples):
            data = self._options.data
        return None if data is None else GazeBench(self._experiment, self._options, data)

    def _benchmark(
        self, treatments: Sequence[Treatment], matchers: Sequence[Matcher], split: Split, attacks: bool
    ) -> BenchmarkResult:
        experiment = self._experiment
        return benchmark(
            treatments,
            experiment.sized(experiment.samples),
            matchers=matchers,
            segmenter=experiment.segmenter,
            classifiers=experiment.head,
            attacks=attacks,
            split=split,
            seed=self._options.seed,
            work=experiment.work,
        )

    def classify(self, treatments: Sequence[Treatment]) -> BenchmarkResult:
        """Return what the papers' classifiers make of their held-out pictures, without any attack or gaze."""
        matchers = [matcher for matcher in self._matchers if matcher.name in FEATURE_KINDS]
        return self._benchmark(treatments, matchers, "held-out", attacks=False)

    def run(self, treatments: Sequence[Treatment], for_gaze: Sequence[Treatment] | None) -> BenchmarkResult:
        """Return the result on the data. Gaze is measured too, if there are labels and treatments of the same names."""
        gaze = None if for_gaze is None else self._gaze  # its options are checked before any long work
        result = self._benchmark(treatments, self._matchers, self._split, attacks=True)
        if isinstance(rehearsal := self._experiment.work, Rehearsal):
            seconds = sum(_seconds_for_each_pair(matcher) for matcher in self._matchers if not matcher.needs_training)
            rehearsal.seconds["attacks"] += seconds * self._scored**2 * len(result.reports)
        return result if gaze is None or for_gaze is None else result.with_gaze_of(gaze.run(for_gaze))
