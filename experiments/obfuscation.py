"""The benchmark paper's Table I and Figure 1, with stronger attackers and with the anonymiser.

python -m experiments.obfuscation     only redrawing and swapping hide the iris, and only the scope person the person
"""

from collections.abc import Sequence
from functools import partial
from typing import Annotated, Literal

from experiments import published
from experiments.bench import Bench, BenchOptions, open_privacy_experiment
from experiments.common import SHARED, Experiment
from experiments.restyling import restyling_treatment
from irisjax.cli import run
from irisjax.data.files import write_text
from irisjax.reports.benchmark import BenchmarkResult
from irisjax.reports.tables import Cell, markdown
from irisjax.transfer.objective import BETA
from irisjax.workflows.methods import METHODS
from irisjax.workflows.options import NO_HINT, Names
from irisjax.workflows.treatments import Treatment, method_treatment

Grid = Literal["reduced", "full"]
STRENGTHS: dict[Grid, dict[str, tuple[float, ...]]] = {
    "reduced": {"blur": (2, 5), "noise": (0.05, 0.2), "downsample": (2, 5)},
    "full": {"blur": (1, 2, 3, 4, 5), "noise": (0.01, 0.05, 0.1, 0.2, 0.5), "downsample": (1.5, 2, 3, 4, 5)},
}
PAPER_EPOCHS: dict[Grid, tuple[int, ...]] = {"reduced": (10,), "full": (10, 50, 100, 200)}
OUR_STEPS = (10,)
LATER_METHODS = [name for name in METHODS if name.startswith(("fast-", "synthetic-", "anonymize-"))]
PUBLISHED = f"{published.BENCHMARK_PAPER}. Its code probably blurs and adds noise to one picture in 64 only"


def treatments_of(experiment: Experiment, grid: Grid, methods: Sequence[str], paper_beta: float) -> list[Treatment]:
    """Return the methods that were asked for, or else the grid's."""
    by_name = partial(method_treatment, backbone=experiment.backbone, side=experiment.side)
    if methods:
        return list(map(by_name, dict.fromkeys(methods)))
    filters = [f"{name}:{strength:g}" for name, strengths in STRENGTHS[grid].items() for strength in strengths]
    restyling = partial(restyling_treatment, vgg=experiment.vgg, side=experiment.side)
    evaluations = list(map(published.evaluations_of, PAPER_EPOCHS[grid]))
    return [
        *map(by_name, [*filters, "rubber-sheet"]),
        restyling("paper-style-transfer", counts=evaluations, beta=paper_beta, paper=True),
        restyling("style-transfer", counts=OUR_STEPS),
        *map(by_name, LATER_METHODS),
    ]


def beside_published(result: BenchmarkResult) -> list[dict[str, Cell]]:
    """Return our main columns, with the published row under each of ours that does the same."""
    rows = []
    for row in result.rows(intervals=False):
        rows.append(row)
        if theirs := published.TABLE_1.get(str(row["method"])):
            rows.append({"method": "  (published)", **dict(zip(published.COLUMNS, theirs, strict=True))})
    return rows


def write_results(experiment: Experiment, result: BenchmarkResult, columns: Sequence[str]) -> None:
    """Write the tables and figures, and print the main columns."""
    title = experiment.title("Table I")
    result.save(experiment.out, title, columns)
    rows = beside_published(result)
    write_text(experiment.out / "published.md", f"# {title}\n\n{markdown(rows)}\nPublished: {PUBLISHED}.\n")
    result.plot_examples(experiment.out / "figure1", experiment.title("Figure 1"))
    if result["original"].attacks or result["original"].closed_set:
        result.plot(experiment.out / "tradeoff", experiment.title("Privacy against utility"))
    experiment.finish({"methods": [report.as_json() for report in result]}, rows, PUBLISHED, "table.md", result.notes)


def main(
    options: Annotated[BenchOptions, SHARED],
    grid: Annotated[Grid | None, NO_HINT] = None,
    methods: Annotated[Names, NO_HINT] = (),
) -> None:
    """Measure how well each obfuscation method hides an iris, and what it costs: the benchmark paper's Table I.

    A method whose results the folder already holds is not run again, unless it now treats pictures differently.

    Example: python -m experiments.obfuscation --methods blur:2 noise:0.1 --matchers iriscode

    Args:
        grid: Whether to try each method at a few strengths, or at all of the paper's. By default the preset decides.
        methods: Run only these beside the untouched pictures, such as blur:2+noise:0.1 or your own module.function.
    """
    with open_privacy_experiment("obfuscation", options) as experiment:
        if grid is None:
            grid = "full" if options.preset == "paper" else "reduced"
        with_beta = partial(treatments_of, experiment, grid, methods)
        result = Bench(experiment, options).run(with_beta(BETA), for_gaze=with_beta(options.gaze_beta))
        experiment.conclude(lambda: write_results(experiment, result, options.columns))


if __name__ == "__main__":
    run(main)
