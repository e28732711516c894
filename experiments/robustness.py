"""Robustness to rotation and perspective (Figures 5, 6, 9 and 10 of the style paper), under both protocols.

python -m experiments.robustness     retrained classifiers bear what frozen ones do not
"""

import logging
from typing import Annotated, Literal

import numpy as np

from experiments.common import SHARED, Experiment, LongOptions, open_experiment
from experiments.distort import perspective, random_rotation, rotation, warp_crop
from experiments.recognition import MATCHERS
from experiments.recognition_study import SEGMENTER, Distortion, Rates, RecognitionStudy
from irisjax.cli import run
from irisjax.errors import check_range
from irisjax.reports.figures import draw_lines, figure, picture_grid
from irisjax.reports.tables import Cell
from irisjax.segmentation.crops import iris_crop
from irisjax.workflows.options import Names

log = logging.getLogger("irisjax")

DISTORTIONS: dict[str, Distortion] = {"rotation": random_rotation, "perspective": perspective}
STRENGTHS = {
    "rotation": (0, 5, 10, 20, 30, 45, 60, 90, 120, 150, 180),
    "perspective": (0, 0.01, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 1.0),
}
AXIS_LABELS = {"rotation": "rotation, up to (degrees)", "perspective": "corners' shift, up to (share of half a side)"}
FIGURES = {6: ("accuracy", "accuracy (share)"), 9: ("F1", "macro F1"), 10: ("MCC", "Matthews correlation")}
SHARES = (-0.05, 1.05)
PUBLISHED = (
    "curves without a table, on OpenEDS with VGG19, in which the style head leads the CNN head throughout. "
    "The authors' code makes them with retrained heads"
)
Results = dict[str, dict[float, Rates]]  # by the kind of distortion, and then by its strength


def protocol_of(recogniser: str) -> str:
    """Return the title of the panels that show a recogniser."""
    if recogniser.endswith("retrained"):
        return "retrained on distorted pictures, as the authors do"
    return "frozen classifiers" if recogniser.endswith("head") else "nearest untouched picture"


def draw_recognition(experiment: Experiment, results: Results, number: int) -> None:
    """Draw one of the paper's figures, with a row for each distortion and a column for each protocol."""
    quantity, label = FIGURES[number]
    recognisers = [name for name in results["rotation"][0] if name != SEGMENTER]
    protocols = sorted(set(map(protocol_of, recognisers)))
    title = experiment.title(f"Figure {number}")
    with figure(experiment.out / f"figure{number}", title, len(results), len(protocols)) as axes:
        for row, (kind, by_strength) in zip(axes, results.items(), strict=True):
            for ax, protocol in zip(row, protocols, strict=True):
                curves = {
                    name: (list(by_strength), [rates[name][quantity] for rates in by_strength.values()])
                    for name in recognisers
                    if protocol_of(name) == protocol
                }
                draw_lines(ax, curves, xlabel=AXIS_LABELS[kind], ylabel=label, ylim=SHARES)
                ax.set_title(protocol, fontsize=9)


def draw_segmenter(experiment: Experiment, results: Results) -> None:
    """Draw how the segmenter does on whole pictures under the same distortions."""
    with figure(experiment.out / "segmenter", experiment.title("The segmenter"), 1, len(results)) as axes:
        for ax, (kind, by_strength) in zip(axes.flat, results.items(), strict=True):
            curves = {
                quantity: (list(by_strength), [rates[SEGMENTER][quantity] for rates in by_strength.values()])
                for quantity in by_strength[0][SEGMENTER]
            }
            draw_lines(ax, curves, xlabel=AXIS_LABELS[kind], ylabel="share", ylim=SHARES)


def draw_examples(experiment: Experiment, study: RecognitionStudy) -> None:
    """Draw Figure 5."""
    (eye,) = study.pictures.eyes(study.probes[:1])
    crop = iris_crop(eye)
    shift = perspective(0.6, np.random.default_rng(experiment.head.seed))
    row = [crop, warp_crop(crop, rotation(40)), warp_crop(crop, shift)]
    headings = ["raw", "turned by 40 degrees", "perspective of up to 0.6"]
    picture_grid(experiment.out / "figure5", experiment.title("Figure 5"), [row], headings)


def write_results(experiment: Experiment, study: RecognitionStudy, results: Results) -> None:
    """Draw the figures, and print the accuracies."""
    draw_examples(experiment, study)
    for number in FIGURES:
        draw_recognition(experiment, results, number)
    draw_segmenter(experiment, results)
    rows: list[dict[str, Cell]] = []
    for kind, by_strength in results.items():
        for strength, rates in by_strength.items():
            accuracies = {name: each["accuracy"] for name, each in rates.items() if name != SEGMENTER}
            rows.append({"our accuracy, up to": f"{kind} {strength:g}", **accuracies, **rates[SEGMENTER]})
    experiment.finish({**results, "probes": len(study.probes)}, rows, PUBLISHED, "figure6.png")


def main(
    options: Annotated[LongOptions, SHARED],
    protocol: Literal["both", "frozen", "retrained"] = "both",
    every: int = 1,
    matchers: Names = MATCHERS,
) -> None:
    """Measure how recognition and segmentation suffer when pictures are turned, or seen in perspective.

    Example: python -m experiments.robustness --data irises --every 3

    Args:
        protocol: Keep the classifiers frozen, as the paper says, or retrain them at each strength, as its code does.
        every: Try only one in this many of the paper's strengths of distortion.
        matchers: Names, a trained Argus, or your own module.function. The paper's style and cnn are always scored.
    """
    check_range("every", every, at_least=1)
    wanted = {"frozen": protocol != "retrained", "retrained": protocol != "frozen"}
    with open_experiment("robustness", options, {}) as experiment:
        study = RecognitionStudy(experiment, matchers)
        results: Results = {}
        for kind, distortion in DISTORTIONS.items():
            results[kind] = {}
            for strength in STRENGTHS[kind][::every]:
                results[kind][strength] = study.under(distortion, strength, **wanted)
                log.info("%s of up to %g is measured", kind, strength)
        experiment.conclude(lambda: write_results(experiment, study, results))


if __name__ == "__main__":
    run(main)
