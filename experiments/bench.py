"""The benchmark as the experiments on privacy set it up. As in the papers, gaze may have a data set of its own."""

from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple, get_args

from experiments.common import Experiment, Options, open_experiment
from irisjax.data.datasets import is_rendered, open_dataset, split_by_person
from irisjax.errors import check_range
from irisjax.evaluation.report import Report
from irisjax.gaze.learnt import GazeKind, GazeModel
from irisjax.weights.gaze import GazeEstimator
from irisjax.weights.matchers import MATCHERS, load_matchers
from irisjax.workflows.benchmark import Benchmark
from irisjax.workflows.eyes import segmenter_or_masks
from irisjax.workflows.options import Names, OptionalInt, OptionalName
from irisjax.workflows.train_gaze import GazeTraining, train_gaze
from irisjax.workflows.treatments import Treatment

PEOPLE, SHOTS = 10, 7  # rendered at the scanner; the CNN classifier needs about six pictures of each to learn from
RENDERED_GAZE_DATA = "rendered:headset"  # the shipped gaze models are for this camera
RENDERED_GAZE_SHOTS = 2


@dataclass(frozen=True)
class BenchOptions(Options):
    """What the experiments on privacy take."""

    gaze_data: OptionalName = None
    """A data set with gaze labels, such as OpenEDS2020. By default --data if it has them, or the rendered headset."""
    gaze_segmenter: OptionalName = None
    """The segmenter for that data set. The papers use an EfficientNet U-Net. By default that of --segmenter."""
    retrain_steps: OptionalInt = None
    """For how many steps the attacker retrains Argus on treated pictures: 15, or 300 with the paper's preset."""
    matchers: Names = tuple(MATCHERS)
    """The recognisers to try: names, a trained Argus, or your own module.function."""


class Bench(NamedTuple):
    """An experiment with its benchmark, and with another that measures only gaze if there is data for it."""

    experiment: Experiment
    main: Benchmark
    gaze: Benchmark | None

    def reports(self, treatment: Treatment) -> list[Report]:
        """Return the main benchmark's reports, with the other's gaze errors."""
        reports = self.main.reports(treatment)
        if self.gaze is None:
            return reports
        return [
            replace(report, utility=replace(report.utility, gaze_error=on_gaze.utility.gaze_error))
            for report, on_gaze in zip(reports, self.gaze.reports(treatment), strict=True)
        ]


def _gaze_data(options: BenchOptions, experiment: Experiment) -> str | None:
    data = options.gaze_data or options.data
    if data == "rendered" or (is_rendered(data) and options.gaze_data is None):
        return RENDERED_GAZE_DATA
    if options.gaze_data is None and all(sample.gaze is None for sample in experiment.samples):
        return None
    return data


def _gaze_model(kind: GazeKind, data: str, segmenter: str, options: BenchOptions, out: Path) -> GazeModel:
    if data == RENDERED_GAZE_DATA and options.preset == "quick":
        return GazeEstimator(f"headset-{kind}")
    is_paper = options.preset == "paper"
    config = GazeTraining(data, kind, segmenter=segmenter, paper=is_paper, epochs=options.epochs, seed=options.seed)
    return GazeEstimator(train_gaze(out / f"gaze {kind}", config))


def _gaze_benchmark(options: BenchOptions, experiment: Experiment) -> Benchmark | None:
    data = _gaze_data(options, experiment)
    if data is None:
        return None
    segmenter = options.gaze_segmenter or options.segmenter or options.pick("default", "ritnet")
    models = {kind: _gaze_model(kind, data, segmenter, options, experiment.out) for kind in get_args(GazeKind)}
    samples = open_dataset(data, people=experiment.config["people"], shots=RENDERED_GAZE_SHOTS)
    samples = [sample for sample in samples if sample.gaze is not None]
    if not is_rendered(data):  # rendered people are new to the models in any case
        _, samples = split_by_person(samples, options.seed)
    return Benchmark(
        experiment.work, samples, segmenter_or_masks(segmenter), gaze_models=models, seed=options.seed, name="gaze"
    )


def open_privacy_experiment(name: str, options: BenchOptions) -> AbstractContextManager[Experiment]:
    """Open an experiment as `open_experiment` does, with the defaults of those on privacy."""
    check_range("--retrain-steps", options.retrain_steps, at_least=0)
    own = {"gaze_data": options.gaze_data, "gaze_segmenter": options.gaze_segmenter}
    gaze_folder = None if options.gaze_data is None or is_rendered(options.gaze_data) else Path(options.gaze_data)
    return open_experiment(name, options, own, people=PEOPLE, shots=SHOTS, other_inputs=[gaze_folder])


def benchmark_of(experiment: Experiment, options: BenchOptions) -> Benchmark:
    """Set up the benchmark on the experiment's data, which this segments."""
    steps = options.pick(15, 300) if options.retrain_steps is None else options.retrain_steps
    matchers = load_matchers(options.matchers, experiment.backbone, experiment.side, steps)
    experiment.config.update(retrain_steps=steps, matchers=[matcher.version for matcher in matchers])
    return Benchmark(
        experiment.work, experiment.samples, experiment.segmenter, matchers, head=experiment.head, seed=options.seed
    )


def bench_of(experiment: Experiment, options: BenchOptions) -> Bench:
    """Set up that benchmark and the one for gaze. This may train gaze models."""
    return Bench(experiment, benchmark_of(experiment, options), _gaze_benchmark(options, experiment))
