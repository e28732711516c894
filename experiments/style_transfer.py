"""The style paper's experiment: stylised eyes, Table 1, loss curves, and what changed for recognisers.

python -m experiments.style_transfer     every iris code still matches
"""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Annotated

from experiments import published
from experiments.common import SHARED, Experiment, Options, open_experiment
from experiments.recognition import MATCHERS
from experiments.restyling_study import Recognised, Restyled, RestylingStudy
from irisjax.cli import run
from irisjax.cli.options import Inputs, Masks, Style
from irisjax.data.datasets import samples_of
from irisjax.data.images import write_image
from irisjax.errors import InputError, check_range
from irisjax.reports.figures import line_plots
from irisjax.reports.sheet import draw_sheet
from irisjax.reports.tables import Rows
from irisjax.transfer.objective import BETA
from irisjax.transfer.pipeline import Stylizer
from irisjax.transfer.recipe import PAPERS_STEPS
from irisjax.weights.matchers import load_matchers
from irisjax.workflows.options import OptionalInt

SHEET_ROWS = 4
DONORS_DRAWN = 16  # with the quick preset, of which each eye gets the least alike; the paper draws one
LOSS_CURVES = 8
MOST_STEPS = 100_000
PUBLISHED = f"{published.BENCHMARK_PAPER}. Its rates are those of trained classifiers, after 200 epochs"

Sides = tuple[float | None, float | None]  # a figure before the transfer and after it


def write_pictures(experiment: Experiment, study: RestylingStudy, restyled: Sequence[Restyled]) -> None:
    """Write the stylised eyes, Table 1 and the loss curves."""
    names = [probe.sample.name for probe in study.probes]
    for name, result in zip(names, restyled, strict=True):
        write_image(experiment.out / "stylised" / f"{name.removesuffix('.png')}.png", result.image)
    draw_sheet(
        experiment.out / "sheet",
        experiment.title("Table 1"),
        eyes=[probe.eye for probe in study.probes[:SHEET_ROWS]],
        styles=[donor.eye for donor in study.donors[:SHEET_ROWS]],
        images=[result.image for result in restyled[:SHEET_ROWS]],
    )
    shown = zip(names, restyled[:LOSS_CURVES], strict=False)
    curves = {name: (range(len(result.losses)), result.losses) for name, result in shown}
    title = experiment.title("Style transfer")
    line_plots(experiment.out / "losses", title, "evaluations", {"loss": curves}, yscale="log")


def beside_published(study: RestylingStudy, before: Recognised, after: Recognised, as_paper: bool) -> Rows:
    """Return the rows that are printed. The published figures after the transfer go only with the paper's optimiser."""
    untouched = published.TABLE_1["original"]
    restyled = published.TABLE_1["paper-style-transfer:200"]
    theirs = {"style": (untouched.style, restyled.style), "cnn": (untouched.cnn, restyled.cnn)}

    def row(figure: str, ours: Sides, theirs: Sides = (None, None)) -> dict[str, object]:
        cells = {"figure": figure, "probes": len(study.probes), "ours before": ours[0], "ours after": ours[1]}
        return {**cells, "published before": theirs[0], "published after": theirs[1] if as_paper else None}

    rows = []
    for name, rate in after.rank1.items():
        figure = f"identified among {study.identities} by {name}"
        rows.append(row(figure, (before.rank1[name], rate), theirs.get(name, (None, None))))
    rows.append(row("iris-code distance", (before.iris_code_distance, after.iris_code_distance)))
    rows.append(row("iris IoU", (before.iou["iris"], after.iou["iris"]), (untouched.iris_iou, restyled.iris_iou)))
    return rows


def write_results(experiment: Experiment, study: RestylingStudy, restyled: Sequence[Restyled], as_paper: bool) -> None:
    """Write the pictures, and say who is recognised before and after."""
    write_pictures(experiment, study, restyled)
    matchers = load_matchers(MATCHERS, experiment.backbone, experiment.side)
    originals = [probe.eye.image for probe in study.probes]
    before, after = study.recognise(matchers, originals, [result.image for result in restyled])
    images = [
        {"image": probe.sample.name, "status": result.status.name.lower(), "loss": result.loss, "losses": result.losses}
        for probe, result in zip(study.probes, restyled, strict=True)
    ]
    results = {"before": asdict(before), "after": asdict(after), "enrolled": study.identities, "images": images}
    experiment.finish(results, beside_published(study, before, after, as_paper), PUBLISHED, "sheet.png")


def main(
    options: Annotated[Options, SHARED],
    inputs: Inputs = (),
    style: Style = None,
    masks: Masks = None,
    count: OptionalInt = None,
    steps: OptionalInt = None,
    beta: float = BETA,
) -> None:
    """Give some irises the styles of other people's, and test who is still recognised: the style paper's Table 1.

    Style transfer does not defeat iris codes.

    Example: python -m experiments.style_transfer --data irises --count 5

    Args:
        count: How many eyes to restyle. By default 3, or all with the paper's preset or with INPUT.
        steps: How often the loss is evaluated. By default until it falls only slowly, and 200 times with the paper's
            preset, which also takes the paper's optimiser.
        beta: The weight of the style loss. 128 here equals the 1 that the style paper reports.
    """
    check_range("count", count, at_least=1)
    check_range("steps", steps, at_least=1, at_most=MOST_STEPS)
    check_range("beta", beta, at_least=0)
    if masks and not inputs:
        raise InputError("--masks goes with INPUT; for a data set's own masks, give --segmenter masks")
    styles = [] if style is None else samples_of([style])
    own = {"style": style, "masks": masks, "count": count, "steps": steps, "beta": beta}
    with open_experiment(
        "style_transfer", options, own, side=224, inputs=inputs, other_inputs=[style, masks]
    ) as experiment:
        if count is None and not inputs:
            count = options.pick(3, None)
        segmenter = None if masks else experiment.segmenter
        draws = options.pick(DONORS_DRAWN, 1)
        study = RestylingStudy(experiment.sized(experiment.samples), segmenter, count, styles, draws, options.seed)
        paper = options.pick(False, True)
        stylizer = Stylizer(experiment.vgg, beta=beta, steps=steps, paper=paper, side=experiment.side)
        restyled = study.restyle(experiment.work, stylizer)
        as_paper = paper and steps in (None, PAPERS_STEPS) and beta == BETA
        experiment.conclude(lambda: write_results(experiment, study, restyled, as_paper))


if __name__ == "__main__":
    run(main)
