"""Both scopes of the anonymiser against every recogniser, and against open-iris."""

from pathlib import Path

import numpy as np

from benchmarks.common import open_iris
from irisjax.cli import run
from irisjax.data.datasets import by_identity, fingerprint, open_dataset
from irisjax.data.files import claim
from irisjax.privacy.evaluation import Evaluation, Settings, untouched
from irisjax.privacy.methods import redraw
from irisjax.recognition.scores import identification
from irisjax.reports.tables import markdown


def main(
    out: Path, data: str = "rendered", retrain_steps: int = 60, side: int = 128, open_iris_python: Path | None = None
) -> None:
    """`out` keeps templates of `data`, so it is as sensitive as the data. VGG sees `side` pixels a side."""
    records = open_dataset(data)
    claim(out, {"files": fingerprint(records), "retrain_steps": retrain_steps, "side": side}, [Path(data)])
    evaluation = Evaluation(records, out, Settings(side=side, retrain_steps=retrain_steps), beyond_iris=True)
    print(f"{evaluation.left_out} of {len(records)} images have no confident open eye, so are blanked or drawn closed")
    methods = {"iris": redraw("iris"), "eye": redraw("eye")}
    treatments = {"original": untouched} | {
        name: evaluation.applying(method, False) for name, method in methods.items()
    }
    table: dict[tuple[str, str], dict[str, str]] = {}

    def note(key: tuple[str, str], column: str, rates: dict) -> None:
        table.setdefault(key, {})[column] = f"{100 * rates['rank1']:.1f} / {100 * rates['eer']:.1f}"

    for name, treatment in treatments.items():
        for attack in evaluation.report(name, treatment)["attacks"]:
            note((attack["matcher"], attack["attacker"]), name, attack)
    groups = [rows for rows in by_identity(evaluation.records).values() if len(rows) > 1]
    if open_iris_python:  # it is slow, so each identity has one probe and one enrolled image
        count, eyes = len(groups), evaluation.eyes([rows[i] for i in (0, 1) for rows in groups])
        pairs = np.argwhere(np.ones((count, count))) + np.array([0, count])
        for name, method in methods.items():
            drawn = [eye.showing(image) for eye, image in zip(eyes, method(eyes, eyes, range(len(eyes))), strict=True)]
            both = np.vstack([pairs, pairs + np.array([0, count])])
            found = open_iris(open_iris_python, drawn + eyes[count:], both)["scores"].reshape(2, count, count)
            for attacker, matrix in zip(("aware", "unaware"), found, strict=True):
                note(("open-iris", attacker), name, identification(matrix, np.arange(count)))
    print(f"rank-1 / EER in percent; guessing gives {100 / len(groups):.1f} / 50")
    print(
        markdown(
            [{"recogniser": matcher, "attacker": attacker, **cells} for (matcher, attacker), cells in table.items()]
        )
    )


if __name__ == "__main__":
    run(main)
