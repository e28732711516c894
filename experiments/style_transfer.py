"""The style paper's experiment: stylised eyes, Table 1, loss curves, and what changed for recognisers.

python -m experiments.style_transfer     every iris code still matches
"""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Annotated, Any

from experiments import published
from experiments.common import SHARED, Experiment, Options, open_experiment
from experiments.recognition import MATCHERS
from irisjax.cli import run
from irisjax.cli.options import Inputs, Masks, Style
from irisjax.data.datasets import samples_of
from irisjax.data.images import write_image
from irisjax.errors import InputError, check_range
from irisjax.reports.figures import line_plots
from irisjax.reports.sheet import draw_sheet
from irisjax.transfer.objective import BETA
from irisjax.transfer.pipeline import Stylizer
from irisjax.weights.matchers import load_matchers
from irisjax.workflows.options import OptionalInt
from irisjax.workflows.restyling_study import Recognised, Restyled, RestylingStudy

SHEET_ROWS = 4
LOSS_CURVES = 8
MOST_STEPS = 100_000
PUBLISHED = f"{published.BENCHMARK_PAPER}. Its rates are those of trained classifiers, after 200 epochs"


def write_pictures(experiment: Experiment, study: RestylingStudy, restyled: Sequence[Restyled]) -> None:
    """Write the stylised eyes, Table 1 and the loss curves."""
    names = [probe.sample.name for probe in study.probes]
    for name, result in zip(names, restyled, strict=True):
        write_image(experiment.out / "stylised" / f"{name.removesuffix('.png')}.png", result.image)
    draw_sheet(
        experiment.out / "sheet.png",
        experiment.title("Table 1"),
        eyes=[probe.eye for probe in study.probes[:SHEET_ROWS]],
        styles=[donor.eye for donor in study.donors[:SHEET_ROWS]],
        images=[result.image for result in restyled[:SHEET_ROWS]],
    )
    shown = zip(names, restyled[:LOSS_CURVES], strict=False)
    curves = {name: (range(len(result.losses)), result.losses) for name, result in shown}
    title = experiment.title("Style transfer")
    line_plots(experiment.out / "losses.png", title, "evaluations", {"loss": curves}, yscale="log")


def beside_published(before: Recognised, after: Recognised, enrolled: int) -> list[dict[str, Any]]:
    """Return the rows that are printed."""
    untouched = published.TABLE_1["original"]
    restyled = published.TABLE_1["paper-style-transfer:200"]
    theirs = {"style": (untouched.style, restyled.style), "cnn": (untouched.cnn, restyled.cnn)}
    rows: list[tuple[Any, ...]] = [
        (f"identified among {enrolled} by {name}", before.rank1[name], rate, *theirs.get(name, (None, None)))
        for name, rate in after.rank1.items()
    ]
    rows.append(("iris-code distance", before.iris_code_distance, after.iris_code_distance, None, None))
    rows.append(("iris IoU", before.iou["iris"], after.iou["iris"], untouched.iris_iou, restyled.iris_iou))
    columns = ("figure", "ours before", "ours after", "published before", "published after")
    return [dict(zip(columns, row, strict=True)) for row in rows]


def write_results(experiment: Experiment, study: RestylingStudy, restyled: Sequence[Restyled]) -> None:
    """Write the pictures, and say who is recognised before and after."""
    write_pictures(experiment, study, restyled)
    matchers = load_matchers(MATCHERS, experiment.backbone, experiment.side)
    originals = [probe.eye.image for probe in study.probes]
    before, after = study.recognise(matchers, originals, [result.image for result in restyled])
    images = [
        {"image": probe.sample.name, "status": result.status.name.lower(), "losses": result.losses}
        for probe, result in zip(study.probes, restyled, strict=True)
    ]
    results = {"before": asdict(before), "after": asdict(after), "enrolled": len(study.enrolled), "images": images}
    experiment.finish(results, beside_published(before, after, len(study.enrolled)), PUBLISHED, "sheet.png")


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
        steps: How often the loss is evaluated. By default until it falls only slowly, or 200 with the paper's preset.
        beta: The weight of the style loss. 128 here equals the 1 that the style paper reports.
    """
    check_range("--count", count, at_least=1)
    check_range("--steps", steps, at_least=1, at_most=MOST_STEPS)
    check_range("--beta", beta, at_least=0)
    if masks and not inputs:
        raise InputError("--masks goes with INPUT; for a data set's own masks, give --segmenter masks")
    styles = [] if style is None else samples_of([style])
    own = {"style": style, "masks": masks, "count": count, "steps": steps, "beta": beta}
    with open_experiment(
        "style_transfer", options, own, side=224, inputs=inputs, other_inputs=[style, masks]
    ) as experiment:
        if count is None and not inputs:
            count = options.pick(3, None)
        study = RestylingStudy(experiment.samples, None if masks else experiment.segmenter, count, styles, options.seed)
        stylizer = Stylizer(experiment.vgg, beta=beta, steps=steps or options.pick(None, 200), side=experiment.side)
        restyled = study.restyle(experiment.work, stylizer)
        experiment.conclude(lambda: write_results(experiment, study, restyled))


if __name__ == "__main__":
    run(main)
