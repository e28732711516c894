"""Each scope of the anonymiser, on lone pictures, against every recogniser and against open-iris."""

from collections.abc import Sequence
from itertools import combinations, product
from pathlib import Path

import numpy as np

from benchmarks.common import open_iris
from irisjax.cli import run
from irisjax.cli.options import Backbone, Out
from irisjax.data.datasets import by_identity, is_rendered, open_dataset
from irisjax.data.run_file import recorded_settings
from irisjax.errors import InputError
from irisjax.evaluation.attacks import Attacker
from irisjax.evaluation.readings import at_original_place
from irisjax.recognition.scores import equal_error_rate, first_place
from irisjax.reports.tables import markdown
from irisjax.runs.work import work_folder
from irisjax.weights.matchers import MATCHERS, load_matchers
from irisjax.weights.published import describe_backbone, load_vgg, recorded_backbone
from irisjax.weights.segmenters import load_segmenter
from irisjax.workflows.benchmark import Benchmark
from irisjax.workflows.treatments import UNTOUCHED, Treatment, method_treatment

Rates = tuple[float, float]  # rank-1 and EER


def against_open_iris(python: Path, benchmark: Benchmark, treatment: Treatment) -> dict[Attacker, Rates]:
    """Return open-iris's rates on the treated pictures' own eyes, or at the original's place where there is none.

    It is slow, so the EER has every genuine pair, but the impostors and rank-1 only two pictures of each eye.
    """
    numbers = range(len(benchmark.samples))
    originals = benchmark.eyes(numbers)
    (treated,) = benchmark.treat(treatment, numbers)
    eyes = []
    for original, found in zip(originals, load_segmenter()(treated.images), strict=True):
        eyes.append(found if found.outline else at_original_place(original, found.image))

    groups = [rows for rows in by_identity(benchmark.samples).values() if len(rows) > 1]
    genuine = np.vstack([list(combinations(rows, 2)) for rows in groups])
    searches = list(product([rows[0] for rows in groups], [rows[1] for rows in groups]))
    aware_pairs = np.vstack([genuine, searches])
    unaware_pairs = aware_pairs + np.array([0, len(eyes)])  # the originals follow the treated eyes
    all_scores = open_iris(python, eyes + originals, np.vstack([unaware_pairs, aware_pairs]))["scores"]

    rates = {}
    for attacker, scores in zip((Attacker.UNAWARE, Attacker.AWARE), np.split(all_scores, 2), strict=True):
        genuine_scores, search_scores = np.split(scores, [len(genuine)])
        matrix = search_scores.reshape(len(groups), len(groups))
        rank1 = float(first_place(matrix, np.arange(len(groups))).mean())
        rates[attacker] = (rank1, equal_error_rate(genuine_scores, matrix[~np.eye(len(groups), dtype=bool)]))
    return rates


def print_table(benchmark: Benchmark, scopes: Sequence[str], open_iris_python: Path | None) -> None:
    """Print a row for each recogniser, place and attacker, with a column for each scope."""
    rows: dict[str, dict[str, str]] = {}

    def note(row: str, column: str, rank1: float, eer: float) -> None:
        rows.setdefault(row, dict.fromkeys(["original", *scopes], "-"))[column] = f"{100 * rank1:.1f} / {100 * eer:.1f}"

    treatments = {scope: method_treatment(f"anonymize-{scope}") for scope in scopes}
    for column, treatment in {"original": UNTOUCHED, **treatments}.items():
        (report,) = benchmark.reports(treatment)
        if report.worst is None:
            raise InputError("the data needs two people or more with two pictures of one eye each")
        chance = report.worst.chance
        for attack in report.attacks:
            note(attack.label, column, attack.rank1, attack.eer)
    if open_iris_python is not None:
        for column, treatment in treatments.items():
            for attacker, rates in against_open_iris(open_iris_python, benchmark, treatment).items():
                note(f"open-iris (own eye; names eyes, not people), {attacker}", column, *rates)
    print(f"{benchmark.left_out} pictures have no confident open eye, and {len(benchmark.samples)} are tested")
    print(f"rank-1 / EER in percent; guessing the person gives {100 * chance:.1f} / 50")
    print("a dash: the own eye is at the original's place, or has moved so that this place says nothing")
    print(markdown([{"recogniser": label, **cells} for label, cells in rows.items()]))


def main(
    out: Out,
    data: str = "rendered",
    scopes: tuple[str, ...] = ("eye", "person"),
    matchers: tuple[str, ...] = tuple(MATCHERS),
    retrain_steps: int = 60,
    side: int = 128,
    backbone: Backbone = None,
    open_iris_python: Path | None = None,
) -> None:
    """Anonymise each picture on its own, and try to name its person. DIR is as sensitive as the data.

    Args:
        data: A folder per identity, or rendered[:setup].
        scopes: The anonymiser's scopes to try.
        matchers: The recognisers to try.
        retrain_steps: Of retraining Argus on anonymised pictures.
        side: The size in pixels of what VGG sees.
        open_iris_python: The interpreter of an environment with open-iris 1.11.
    """
    samples = open_dataset(data)
    backbone = backbone or recorded_backbone(recorded_settings(out).get("backbone"))
    loaded = load_matchers(matchers, backbone, side, retrain_steps)
    settings = {"experiment": "privacy", "backbone": describe_backbone(load_vgg(backbone))}
    with work_folder(out, settings, [] if is_rendered(data) else [Path(data)]) as work:
        print_table(Benchmark(work, samples, load_segmenter(), loaded), scopes, open_iris_python)


if __name__ == "__main__":
    run(main)
