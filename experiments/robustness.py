"""Robustness to rotation and perspective (Figures 5, 6, 9 and 10 of the style paper), for four matchers.

python -m experiments.robustness     iris code and Argus hold to 20 degrees
"""

from typing import Annotated, Any

import numpy as np

from experiments.common import SHARED, Experiment, Options, open_experiment
from experiments.recognition import MATCHERS, study_of
from irisjax.cli import run
from irisjax.errors import check_range
from irisjax.recognition.distort import perspective, random_rotation, rotation, warp_crop
from irisjax.reports.figures import line_plots, picture_grid
from irisjax.segmentation.crops import iris_crop
from irisjax.workflows.eyes import eyes_of
from irisjax.workflows.options import Names
from irisjax.workflows.recognition_study import RecognitionStudy

DISTORTIONS = {"rotation": random_rotation, "perspective": perspective}
DEGREES = {
    "rotation": (0, 5, 10, 20, 30, 45, 60, 90, 120, 150, 180),
    "perspective": (0, 0.01, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 1.0),
}
FIGURES = {6: "accuracy", 9: "F1", 10: "MCC"}
PUBLISHED = "curves without a table, on OpenEDS with VGG19, in which the style head leads the CNN head throughout"
ByDegree = dict[float, dict[str, dict[str, float]]]  # then by matcher or head, and then by quantity


def measure(study: RecognitionStudy, kind: str, every: int, seed: int) -> ByDegree:
    """Distort each test iris at random, by up to each degree, and recognise it."""
    cases = {}
    for degree in DEGREES[kind][::every]:
        rng = np.random.default_rng(seed)
        cases[degree] = [DISTORTIONS[kind](degree, rng) for _ in study.open_test_samples]
    return study.under_distortions(kind, cases)


def curves_of(results: ByDegree, quantity: str) -> dict[str, Any]:
    """Return each recogniser's line over the degrees."""
    curves = {}
    for name in results[0]:
        curves[name] = (list(results), [rates[name][quantity] for rates in results.values()])
    return curves


def write_results(experiment: Experiment, study: RecognitionStudy, results: dict[str, ByDegree]) -> None:
    """Draw the figures, and print the accuracies."""
    for number, quantity in FIGURES.items():
        panels = {f"{quantity} under {kind}": curves_of(by_degree, quantity) for kind, by_degree in results.items()}
        title = experiment.title(f"Figure {number}")
        line_plots(experiment.out / f"figure{number}.png", title, "degree", panels, ylim=(-0.05, 1.05))

    (eye,) = eyes_of(study.open_test_samples[:1], experiment.segmenter)
    crop = iris_crop(eye)
    shift = perspective(0.6, np.random.default_rng(experiment.head.seed))
    examples = {"raw": crop, "rotated": warp_crop(crop, rotation(40)), "perspective shifted": warp_crop(crop, shift)}
    picture_grid(
        experiment.out / "figure5.png", experiment.title("Figure 5"), [list(examples.values())], list(examples)
    )

    figures = []
    for kind, by_degree in results.items():
        for degree, rates in by_degree.items():
            accuracies = {name: each["accuracy"] for name, each in rates.items()}
            figures.append({"our accuracy, under up to": f"{kind} {degree:g}", **accuracies})
    experiment.finish(results, figures, PUBLISHED, "figure6.png")


def main(options: Annotated[Options, SHARED], every: int = 1, matchers: Names = MATCHERS) -> None:
    """Measure how recognition suffers when the test irises are turned, or seen in perspective, ever more strongly.

    Example: python -m experiments.robustness --data irises --every 3

    Args:
        every: Try only one in this many of the paper's strengths of distortion.
        matchers: Names, a trained Argus, or your own module.function. The paper's style and cnn are always scored.
    """
    check_range("--every", every, at_least=1)
    with open_experiment("robustness", options, {}) as experiment:
        study = study_of(experiment, matchers)
        results = {kind: measure(study, kind, every, options.seed) for kind in DISTORTIONS}
        experiment.work.on_leader(lambda: write_results(experiment, study, results))


if __name__ == "__main__":
    run(main)
