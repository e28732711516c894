"""Recognition curves (Figures 4 and 8 of the style paper), and DET curves of four matchers.

python -m experiments.recognition     iris code and Argus lead
"""

from typing import Annotated

from experiments import published
from experiments.common import SHARED, Experiment, LongOptions, open_experiment
from experiments.recognition_study import RecognitionStudy
from irisjax.cli import run
from irisjax.recognition.scores import det_curve, fnmr_at
from irisjax.reports.figures import line_plots
from irisjax.reports.tables import Cell
from irisjax.workflows.options import Flag, Names

MATCHERS = ("iriscode", "argus", "style", "cnn")
PAPER_RATES = (1e-6, 1e-5, 1e-4, 1e-3, 1e-2)
TRAINING_FIGURES = {
    4: {"test loss": "test loss (nats)", "accuracy": "test accuracy (share)"},
    8: {"F1": "macro F1", "MCC": "Matthews correlation"},
}
LEAST_RATE_SHOWN = 1e-4


def draw_training(experiment: Experiment, study: RecognitionStudy) -> None:
    """Draw the classifiers' test results over the epochs."""
    for number, labels in TRAINING_FIGURES.items():
        panels: dict[str, dict[str, tuple[list[float], list[float]]]] = {label: {} for label in labels.values()}
        for kind, (_, history, _) in study.heads.items():
            epochs = [experiment.head.epochs * row["step"] / history[-1]["step"] for row in history]
            for quantity, label in labels.items():
                panels[label][kind] = (epochs, [row[quantity] for row in history])
        line_plots(experiment.out / f"figure{number}", experiment.title(f"Figure {number}"), "epoch", panels)


def write_results(experiment: Experiment, study: RecognitionStudy) -> None:
    """Write the figures and each matcher's rates, and print them."""
    draw_training(experiment, study)
    heads = {kind: trained.history[-1] | {"rate": trained.rate} for kind, trained in study.heads.items()}
    rows: list[dict[str, Cell]] = [
        {"figure": f"{kind} classifier's accuracy", "ours": head["accuracy"], "published": published.ACCURACY[kind]}
        for kind, head in heads.items()
    ]
    rates = {}
    curves = {}
    for matcher in study.matchers:
        found = study.search_all(matcher)
        fnmr = fnmr_at(found.genuine, found.impostor, 0.001)
        rates[matcher.name] = {"rank1": found.rank1, "eer": found.eer, "fnmr_at_fmr_0.001": fnmr}
        curve = det_curve(found.genuine, found.impostor)
        curves[matcher.name] = (curve.fmr.clip(LEAST_RATE_SHOWN), curve.fnmr.clip(LEAST_RATE_SHOWN))
        rows.append({"figure": f"{matcher.name} matcher's equal error rate", "ours": found.eer})
    panel = {"false non-match rate (share)": curves}
    title = experiment.title(f"DET curves, with rates of at least {LEAST_RATE_SHOWN:g}")
    line_plots(experiment.out / "det", title, "false match rate (share)", panel, xscale="log", yscale="log")
    experiment.finish({"heads": heads, **rates}, rows, published.STYLE_PAPER, "figure4.png")


def main(options: Annotated[LongOptions, SHARED], search_rate: Flag = False, matchers: Names = MATCHERS) -> None:
    """Train the style paper's two classifiers, and let the matchers search for every picture among the others.

    A picture scores against an identity by that identity's best other picture. One without an open eye is an error.

    Example: python -m experiments.recognition --data irises

    Args:
        search_rate: Try the paper's five learning rates and keep the best by test accuracy, as it does.
        matchers: Names, a trained Argus, or your own module.function. The paper's style and cnn are always scored.
    """
    with open_experiment("recognition", options, {"search_rate": search_rate}) as experiment:
        study = RecognitionStudy(experiment, matchers, PAPER_RATES if search_rate else ())
        experiment.conclude(lambda: write_results(experiment, study))


if __name__ == "__main__":
    run(main)
