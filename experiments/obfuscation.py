"""The benchmark paper's Table I and Figure 1, with stronger attackers and with the anonymiser.

python -m experiments.obfuscation     only redrawing and swapping hide the iris, and only the scope person the person
"""

from collections.abc import Sequence
from functools import partial
from typing import Annotated, Any, Literal

from experiments import published
from experiments.bench import Bench, BenchOptions, bench_of, open_privacy_experiment
from experiments.common import SHARED, Experiment
from irisjax.cli import run
from irisjax.evaluation.report import Report
from irisjax.reports.benchmark import table_row, write_tables
from irisjax.reports.figures import labelled_scatter, picture_grid
from irisjax.segmentation.crops import iris_crop
from irisjax.transfer.objective import BETA
from irisjax.workflows.options import NO_HINT, Names
from irisjax.workflows.treatments import UNTOUCHED, Treatment, method_treatment, restyling_treatment

Grid = Literal["reduced", "full"]
STRENGTHS: dict[Grid, dict[str, tuple[float, ...]]] = {
    "reduced": {"blur": (2, 5), "noise": (0.05, 0.2), "downsample": (2, 5)},
    "full": {"blur": (1, 2, 3, 4, 5), "noise": (0.01, 0.05, 0.1, 0.2, 0.5), "downsample": (1.5, 2, 3, 4, 5)},
}
TRANSFER_STEPS: dict[Grid, tuple[int, ...]] = {"reduced": (1, 20), "full": (1, 10, 50, 100, 200)}
OTHER_METHODS = ("rubber-sheet", "fast-style-transfer", "synthetic-iris", "anonymize-eye", "anonymize-person")
MOST_SHOWN = 9  # methods in Figure 1
UTILITIES = ("IoU iris", "gaze model", "gaze appearance")
PRINTED_COLUMNS = {
    "any rank-1": "worst rank-1",
    "texture rank-1": "texture rank-1",
    "CNN": "accuracy c1",
    "style": "accuracy c2",
    "iris IoU": "IoU iris",
}


def treatments_of(experiment: Experiment, grid: Grid, methods: Sequence[str]) -> list[Treatment]:
    """Return the methods that were asked for, or else the grid's."""
    by_name = partial(method_treatment, backbone=experiment.backbone, side=experiment.side)
    if methods:
        return list(map(by_name, dict.fromkeys(methods)))
    treatments = []
    for name, strengths in STRENGTHS[grid].items():
        treatments += [by_name(f"{name}:{strength:g}") for strength in strengths]
    restyling = restyling_treatment(experiment.vgg, TRANSFER_STEPS[grid], beta=BETA, side=experiment.side)
    return [*treatments, *map(by_name, OTHER_METHODS), restyling]


def draw_tradeoff(experiment: Experiment, reports: Sequence[Report]) -> None:
    """Plot each method's privacy against each kind of utility that was measured."""
    panels: dict[str, dict[str, tuple[float, float]]] = {UTILITIES[0]: {}}
    for row in map(table_row, reports):
        for utility in UTILITIES:
            if row[utility] and row["texture rank-1"]:
                panels.setdefault(utility, {})[row["method"]] = (row[utility].value, row["texture rank-1"].value)
    title = experiment.title("Privacy against utility")
    labelled_scatter(experiment.out / "tradeoff.png", title, "worst rank-1 on iris texture", panels)


def draw_examples(bench: Bench, treatments: Sequence[Treatment]) -> None:
    """Draw Figure 1: one iris, its donor, and what the strongest form of each method makes of it."""
    eye, donor = bench.main.eyes([0, bench.main.donors[0]])
    crops = {"raw": iris_crop(eye), "donor": iris_crop(donor)}
    strongest = {treatment.names[-1].partition(":")[0]: treatment for treatment in treatments}
    for treatment in list(strongest.values())[:MOST_SHOWN]:
        (image,) = bench.main.treat(treatment, [0])[-1].images
        crops[treatment.names[-1]] = iris_crop(eye.with_image(image), mask=eye.iris)
    experiment = bench.experiment
    picture_grid(experiment.out / "figure1.png", experiment.title("Figure 1"), [list(crops.values())], list(crops))


def beside_published(report: Report) -> dict[str, Any]:
    """Return the row that is printed for a method. The files have its other columns, and the intervals."""
    row = table_row(report)
    printed = {"method": report.name, "chance": row["chance"]}
    for heading, column in PRINTED_COLUMNS.items():
        printed[heading] = None if row[column] is None else row[column].value
    if report.name in published.TABLE_1:  # the first row is, and so gives the table these columns
        theirs = published.TABLE_1[report.name]
        printed |= {"published CNN": theirs.cnn, "published style": theirs.style, "published IoU": theirs.iris_iou}
    return printed


def write_results(bench: Bench, treatments: Sequence[Treatment], reports: Sequence[Report]) -> None:
    """Write the tables and figures, and print the main columns."""
    experiment = bench.experiment
    write_tables(experiment.out, experiment.title("Table I"), reports)
    draw_tradeoff(experiment, reports)
    draw_examples(bench, treatments)
    results = {"methods": [report.as_json() for report in reports]}
    experiment.finish(results, list(map(beside_published, reports)), published.BENCHMARK_PAPER, "table.md")


def main(
    options: Annotated[BenchOptions, SHARED],
    grid: Annotated[Grid | None, NO_HINT] = None,
    methods: Annotated[Names, NO_HINT] = (),
) -> None:
    """Measure how well each obfuscation method hides an iris, and what it costs: the benchmark paper's Table I.

    A method whose results the folder already holds is not run again.

    Example: python -m experiments.obfuscation --methods blur:2 noise:0.1 --matchers iriscode

    Args:
        grid: Whether to try each method at a few strengths, or at all of the paper's. By default the preset decides.
        methods: Run only these beside the untouched pictures, such as blur:2+noise:0.1 or your own module.function.
    """
    with open_privacy_experiment("obfuscation", options) as experiment:
        if grid is None:
            grid = "full" if options.preset == "paper" else "reduced"
        treatments = treatments_of(experiment, grid, methods)
        bench = bench_of(experiment, options)
        reports = []
        for treatment in (UNTOUCHED, *treatments):
            reports += bench.reports(treatment)
        experiment.work.on_leader(lambda: write_results(bench, treatments, reports))


if __name__ == "__main__":
    run(main)
