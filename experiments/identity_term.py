"""Style transfer with a term that pushes the iris code and Argus away from the original, against all attackers.

python -m experiments.identity_term     what the term does to the matchers that it did and did not optimise against
"""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

from jax.tree_util import Partial

from experiments.bench import BenchOptions, benchmark_of, open_privacy_experiment
from experiments.common import SHARED, Experiment
from irisjax.cli import run
from irisjax.errors import check_range
from irisjax.evaluation.report import Report
from irisjax.recognition.identity_loss import identity_loss
from irisjax.reports.benchmark import write_tables
from irisjax.transfer.objective import BETA
from irisjax.weights.matchers import load_argus
from irisjax.workflows.options import NO_HINT
from irisjax.workflows.treatments import UNTOUCHED, restyling_treatment

PUBLISHED = "nothing; neither paper has such a term"


def write_results(experiment: Experiment, reports: Sequence[Report], open_iris: dict[str, Any]) -> None:
    """Write the tables, and print every attack's rank-1 and EER for each treatment."""
    write_tables(experiment.out, experiment.title("Identity term"), reports)
    blank = dict.fromkeys(report.name for report in reports)
    rows: dict[str, dict[str, Any]] = {}
    for report in reports:
        rates = {attack.label: (attack.rank1, attack.eer) for attack in report.attacks}
        rates |= {f"open-iris, {attacker}": pair for attacker, pair in open_iris.get(report.name, {}).items()}
        for label, (rank1, eer) in rates.items():
            rows.setdefault(label, dict(blank))[report.name] = f"{rank1:.3f} / {eer:.3f}"
    rows["PSNR of the iris"] = {report.name: report.utility.psnr for report in reports}
    figures = [{"our rank-1 / EER": label, **cells} for label, cells in rows.items()]
    results = {"methods": [report.as_json() for report in reports], "open_iris": open_iris}
    experiment.finish(results, figures, PUBLISHED, "table.md")


def main(
    options: Annotated[BenchOptions, SHARED],
    weight: float = 200,
    steps: int = 20,
    open_iris_python: Annotated[Path | None, NO_HINT] = None,
) -> None:
    """Test whether style transfer hides an iris once its loss has a term against the iris code and Argus.

    Example: python -m experiments.identity_term --data irises

    Args:
        weight: The weight of that term. The term starts near 2, and the paper's loss falls from about 80 to 4.
        steps: How often the loss is evaluated for each picture.
        open_iris_python: In a checkout, the interpreter of an environment with open-iris 1.11, to attack with too.
    """
    check_range("--weight", weight, above=0)
    check_range("--steps", steps, at_least=1)
    with open_privacy_experiment("identity_term", options) as experiment:
        experiment.config.update(weight=weight, steps=steps)
        benchmark = benchmark_of(experiment, options)
        plain = restyling_treatment(experiment.vgg, [steps], beta=BETA, side=experiment.side)
        term = Partial(identity_loss, load_argus(), weight)
        evading = restyling_treatment(experiment.vgg, [steps], beta=BETA, side=experiment.side, extra_loss=term)
        evading = evading._replace(names=("with the identity term",), version=[weight, steps])
        reports = [benchmark.reports(treatment)[0] for treatment in (UNTOUCHED, plain, evading)]
        open_iris = {}
        if open_iris_python is not None:
            from benchmarks.privacy import against_open_iris  # all else runs from a copy of `experiments` alone

            open_iris = {
                each.names[0]: against_open_iris(open_iris_python, benchmark, each) for each in (plain, evading)
            }
        experiment.work.on_leader(lambda: write_results(experiment, reports, open_iris))


if __name__ == "__main__":
    run(main)
