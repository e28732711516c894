"""Recognition curves (Figures 4 and 8 of the style paper), and DET curves of four matchers.

python -m experiments.recognition     iris code and Argus lead
"""

from typing import Annotated, Any

from experiments import published
from experiments.common import SHARED, Experiment, Options, open_experiment
from irisjax.cli import run
from irisjax.recognition.scores import det_curve, equal_error_rate, fnmr_at
from irisjax.reports.figures import line_plots
from irisjax.weights.matchers import load_matchers
from irisjax.workflows.options import Flag, Names
from irisjax.workflows.recognition_study import RecognitionStudy

MATCHERS = ("iriscode", "argus", "style", "cnn")
PAPER_RATES = (1e-6, 1e-5, 1e-4, 1e-3, 1e-2)
TRAINING_FIGURES = {4: ("test loss", "accuracy"), 8: ("F1", "MCC")}
LEAST_RATE_SHOWN = 1e-4


def study_of(experiment: Experiment, matchers: tuple[str, ...], rates: tuple[float, ...] = ()) -> RecognitionStudy:
    """Return the study of these matchers, and of the paper's two in any case."""
    loaded = load_matchers([*matchers, "style", "cnn"], experiment.backbone, experiment.side)
    judged = [matcher for matcher in loaded if not matcher.needs_training]
    return RecognitionStudy(experiment.work, experiment.samples, experiment.segmenter, judged, experiment.head, rates)


def draw_training(experiment: Experiment, study: RecognitionStudy) -> None:
    """Draw the classifiers' test results over the epochs."""
    for number, quantities in TRAINING_FIGURES.items():
        panels: dict[str, dict[str, Any]] = {quantity: {} for quantity in quantities}
        for kind, trained in study.heads.items():
            epochs = [row["step"] / study.steps_per_epoch for row in trained.history]
            for quantity in quantities:
                panels[quantity][kind] = (epochs, [row[quantity] for row in trained.history])
        line_plots(experiment.out / f"figure{number}.png", experiment.title(f"Figure {number}"), "epoch", panels)


def write_results(experiment: Experiment, study: RecognitionStudy) -> None:
    """Write the figures and each matcher's rates, and print them."""
    draw_training(experiment, study)
    heads = {kind: trained.history[-1] | {"rate": trained.rate} for kind, trained in study.heads.items()}
    figures = [
        {"figure": f"{kind} classifier's accuracy", "ours": head["accuracy"], "published": published.ACCURACY[kind]}
        for kind, head in heads.items()
    ]
    rates = {}
    curves = {}
    for matcher in study.matchers:
        found = study.all_pairs(matcher)
        genuine, impostor, rank1 = found.genuine, found.impostor, found.rank1
        eer = equal_error_rate(genuine, impostor)
        rates[matcher.name] = {"rank1": rank1, "eer": eer, "fnmr_at_fmr_0.001": fnmr_at(genuine, impostor, 0.001)}
        curve = det_curve(genuine, impostor)
        curves[matcher.name] = (curve.fmr.clip(LEAST_RATE_SHOWN), curve.fnmr.clip(LEAST_RATE_SHOWN))
        figures.append({"figure": f"{matcher.name} matcher's equal error rate", "ours": eer})
    panel = {f"false non-match rate (floor {LEAST_RATE_SHOWN:g})": curves}
    title = experiment.title("DET curves")
    line_plots(experiment.out / "det.png", title, "false match rate", panel, xscale="log", yscale="log")
    experiment.finish({"heads": heads, **rates}, figures, published.STYLE_PAPER, "figure4.png")


def main(options: Annotated[Options, SHARED], search_rate: Flag = False, matchers: Names = MATCHERS) -> None:
    """Train the style paper's two classifiers, and score the matchers on every pair of pictures.

    A picture that cannot be used counts as an error.

    Example: python -m experiments.recognition --data irises

    Args:
        search_rate: Try the paper's five learning rates and keep the best by test accuracy, as it does.
        matchers: Names, a trained Argus, or your own module.function. The paper's style and cnn are always scored.
    """
    with open_experiment("recognition", options, {"search_rate": search_rate}) as experiment:
        study = study_of(experiment, matchers, PAPER_RATES if search_rate else ())
        experiment.work.on_leader(lambda: write_results(experiment, study))


if __name__ == "__main__":
    run(main)
