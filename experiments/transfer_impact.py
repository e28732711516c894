"""What style transfer does to recognition and utility: Figures 7, 11 and 12 and Tables 2 to 4 of the style paper.

python -m experiments.transfer_impact     the style classifier falls, and iris codes do not
"""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Annotated, NamedTuple

import numpy as np

from experiments import published
from experiments.bench import Bench, BenchOptions, open_privacy_experiment
from experiments.common import SHARED, Experiment
from experiments.panels import Axis, heat_maps, histograms
from experiments.restyling import restyling_treatment
from irisjax.cli import run
from irisjax.data.files import write_text
from irisjax.errors import InputError
from irisjax.evaluation.attacks import Attack
from irisjax.evaluation.report import Report
from irisjax.evaluation.utility import CLASSES
from irisjax.recognition.features import FEATURE_KINDS
from irisjax.reports.benchmark import BenchmarkResult, rank1_of
from irisjax.reports.tables import Cell, markdown
from irisjax.transfer.objective import BETA

QUICK_BETAS = (1e-4, 1e-2, 1.0, 1e2)  # as published: their 1 is BETA in the paper's equations
PAPER_BETAS = (1e-4, 1e-3, 1e-2, 1e-1, 1.0, 1e1, 1e2, 1e3, 1e4)
QUICK_STEPS = (2, 5, 10)
PAPER_STEPS = sorted(set(map(published.evaluations_of, (1, 5, 10, 20, 50, 100, 150, 200))))


class Findings(NamedTuple):
    """The classifiers' accuracy `[betas, steps]` by the kind of features, and all figures before and after."""

    is_papers_optimiser: bool
    betas: Sequence[float]
    steps: Sequence[int]
    sweep: dict[str, np.ndarray]  # with the original's mask, as in the paper
    sweep_own_eye: dict[str, np.ndarray]  # where the treated picture is segmented anew
    result: BenchmarkResult

    @property
    def reports(self) -> dict[str, Report]:
        """The reports `before` and `after`."""
        return dict(zip(("before", "after"), self.result, strict=True))


def measure(experiment: Experiment, options: BenchOptions) -> Findings:
    """Test the classifiers at every beta and count of steps, and everything at the published beta of 1."""
    is_paper = options.preset == "paper"
    betas: Sequence[float] = PAPER_BETAS if is_paper else QUICK_BETAS
    steps: Sequence[int] = PAPER_STEPS if is_paper else QUICK_STEPS
    name = "paper-style-transfer" if is_paper else "style-transfer"
    restyling = partial(restyling_treatment, vgg=experiment.vgg, side=experiment.side, paper=is_paper)
    last = partial(restyling, name, counts=steps[-1:])
    bench = Bench(experiment, options)
    result = bench.run([last(beta=BETA)], for_gaze=[last(beta=options.gaze_beta)])

    _, *cells = bench.classify([restyling(f"beta {beta:g}, {name}", counts=steps, beta=beta * BETA) for beta in betas])
    sweep: dict[str, np.ndarray] = {}
    sweep_own_eye: dict[str, np.ndarray] = {}
    for kind in FEATURE_KINDS:
        accuracies = [
            (cell.closed_set[kind].accuracy.value, cell.closed_set_own_eye[kind].accuracy.value) for cell in cells
        ]
        sweep[kind], sweep_own_eye[kind] = np.transpose(accuracies).reshape(2, len(betas), len(steps))
    return Findings(is_paper, betas, steps, sweep, sweep_own_eye, result)


def draw_figures(experiment: Experiment, findings: Findings) -> None:
    """Draw Figures 7 and 11, and Figure 12 if gaze was measured."""
    maps = {f"{kind}, original's mask": shares for kind, shares in findings.sweep.items()}
    maps |= {f"{kind}, segmented anew": shares for kind, shares in findings.sweep_own_eye.items()}
    axes = Axis("beta, as published", findings.betas), Axis("evaluations of the loss", findings.steps)
    heat_maps(experiment.out / "figure7", experiment.title("Figure 7: share named rightly"), maps, *axes)

    each_picture = {when: report.each_picture for when, report in findings.reports.items()}
    overlaps = {}
    for column, label in enumerate(CLASSES):
        overlaps[f"IoU, {label}"] = {when: each.costs.iou[:, column] for when, each in each_picture.items()}
    histograms(experiment.out / "figure11", experiment.title("Figure 11"), overlaps)

    errors = {}
    for kind in each_picture["before"].gaze_errors:
        errors[f"{kind}-based error (degrees)"] = {when: each.gaze_errors[kind] for when, each in each_picture.items()}
    if errors:
        histograms(experiment.out / "figure12", experiment.title("Figure 12"), errors)


def _attack_cells(attack: Attack | None) -> dict[str, Cell]:
    if attack is None:
        return {"by": None, "rank-1": None, "chance": None}
    return {"by": attack.label, "rank-1": rank1_of(attack), "chance": attack.chance}


def _tables(report: Report, when: str) -> dict[str, tuple[Mapping[str, Cell], Mapping[str, float]]]:
    """Return our cells and the published ones, by the table's title."""
    accuracy = {kind: rates.accuracy for kind, rates in report.closed_set.items()}
    far = {kind: rates.far for kind, rates in report.closed_set.items()}
    return {
        "Accuracy": (accuracy, published.ACCURACY if when == "before" else {}),
        "Accuracy, segmented anew": ({kind: rates.accuracy for kind, rates in report.closed_set_own_eye.items()}, {}),
        "Table 2, IoU": (report.utility.iou, published.IOU[when]),
        "Table 3, gaze error in degrees": (report.utility.gaze_error or {"gaze": None}, published.GAZE_ERROR[when]),
        "Table 4, FAR": (far, published.FAR[when]),
        "Worst case": (_attack_cells(report.worst), {}),
        "Worst case on iris texture": (_attack_cells(report.worst_on_texture), {}),
    }


def paper_tables(findings: Findings) -> dict[str, list[dict[str, Cell]]]:
    """Return each table's rows. A published row follows ours only if that was treated in the same way."""
    tables: dict[str, list[dict[str, Cell]]] = {}
    for when, report in findings.reports.items():
        for title, (ours, theirs) in _tables(report, when).items():
            tables.setdefault(title, []).append({"": when, **ours})
            if theirs and (when == "before" or findings.is_papers_optimiser):
                tables[title].append({"": f"{when} (published)", **theirs})
    return tables


def beside_published(findings: Findings) -> list[dict[str, Cell]]:
    """Return the rows that are printed."""
    rows: list[dict[str, Cell]] = []
    for when, report in findings.reports.items():
        is_alike = when == "before" or findings.is_papers_optimiser
        for title, (ours, theirs) in _tables(report, when).items():
            for column, cell in ours.items():
                if cell is not None and (when == "after" or column in theirs):
                    figure = f"{when}: {title}, {column}"
                    rows.append({"figure": figure, "ours": cell, "published": theirs.get(column) if is_alike else None})
    if findings.is_papers_optimiser:
        for (kind, beta, epochs), accuracy in published.FIGURE_7.items():
            place = findings.betas.index(beta), findings.steps.index(published.evaluations_of(epochs))
            figure = f"Figure 7, {kind}, beta {beta:g}, {epochs} epochs"
            rows.append({"figure": figure, "ours": float(findings.sweep[kind][place]), "published": accuracy})
    return rows


def write_results(experiment: Experiment, findings: Findings, columns: Sequence[str]) -> None:
    """Write the figures and tables, and print the main results."""
    draw_figures(experiment, findings)
    sections = [f"## {experiment.title(title)}\n\n{markdown(rows)}" for title, rows in paper_tables(findings).items()]
    write_text(experiment.out / "tables.md", "\n".join([*sections, f"Published: {published.STYLE_PAPER}.\n"]))
    findings.result.save(experiment.out, experiment.title("Before and after"), columns)
    results = {
        "betas": findings.betas,
        "epochs": findings.steps,
        "figure7": {f"{kind} features": shares for kind, shares in findings.sweep.items()},
        "figure7_own_eye": {f"{kind} features": shares for kind, shares in findings.sweep_own_eye.items()},
        **{when: report.as_json() for when, report in findings.reports.items()},
    }
    experiment.finish(results, beside_published(findings), published.STYLE_PAPER, "figure7.png", findings.result.notes)


def main(options: Annotated[BenchOptions, SHARED]) -> None:
    """Measure what style transfer does to recognition, segmentation and gaze, as the style paper does.

    It tries several weights of the style loss (beta) and numbers of steps: of our optimiser, or with the paper's
    preset of the authors'.

    Example: python -m experiments.transfer_impact --data irises
    """
    if not set(FEATURE_KINDS) <= set(options.matchers):
        raise InputError("--matchers must include style and cnn, whose classifiers this experiment is about")
    with open_privacy_experiment("transfer_impact", options) as experiment:
        findings = measure(experiment, options)
        experiment.conclude(lambda: write_results(experiment, findings, options.columns))


if __name__ == "__main__":
    run(main)
