"""Style transfer with a term that pushes the iris code and Argus away from the original, against all attackers.

python -m experiments.identity_term     what the term does to the matchers that it did and did not optimise against
"""

from collections.abc import Sequence
from functools import partial
from typing import Annotated

from jax.tree_util import Partial

from experiments.bench import Bench, BenchOptions, open_privacy_experiment
from experiments.common import SHARED, Experiment
from experiments.identity_loss import identity_loss
from experiments.restyling import restyling_treatment
from irisjax.cli import run
from irisjax.errors import check_range
from irisjax.reports.benchmark import BenchmarkResult
from irisjax.reports.tables import Cell
from irisjax.weights.matchers import load_argus

PUBLISHED = "nothing; neither paper has such a term"


def write_results(experiment: Experiment, result: BenchmarkResult, columns: Sequence[str]) -> None:
    """Write the tables, and print every attack's rank-1 and EER for each treatment."""
    result.save(experiment.out, experiment.title("Identity term"), columns)
    blank = dict.fromkeys(report.name for report in result)
    cells: dict[str, dict[str, Cell]] = {}
    for report in result:
        for attack in report.attacks:
            cells.setdefault(attack.label, dict(blank))[report.name] = f"{attack.rank1:.3f} / {attack.eer:.3f}"
    cells["PSNR of the iris (dB)"] = {report.name: report.utility.psnr for report in result}
    rows = [{"our rank-1 / EER": label, **row} for label, row in cells.items()]
    experiment.finish({"methods": [report.as_json() for report in result]}, rows, PUBLISHED, "table.md", result.notes)


def main(options: Annotated[BenchOptions, SHARED], weight: float = 200, steps: int = 20) -> None:
    """Test whether style transfer hides an iris once its loss has a term against the iris code and Argus.

    Example: python -m experiments.identity_term --data irises

    Args:
        weight: The weight of that term. The term starts near 2, and the paper's loss falls from about 80 to 4.
        steps: How often the loss is evaluated for each picture.
    """
    check_range("weight", weight, above=0)
    check_range("steps", steps, at_least=1)
    with open_privacy_experiment("identity_term", options) as experiment:
        experiment.config.update(weight=weight, steps=steps)
        restyling = partial(restyling_treatment, vgg=experiment.vgg, counts=[steps], side=experiment.side)
        evading = restyling("with the identity term", extra_loss=Partial(identity_loss, load_argus(), weight))
        treatments = [restyling("style-transfer"), evading._replace(version=[evading.version, weight])]
        result = Bench(experiment, options).run(treatments, for_gaze=None)
        experiment.conclude(lambda: write_results(experiment, result, options.columns))


if __name__ == "__main__":
    run(main)
