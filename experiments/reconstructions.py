"""Whole-image transfers (Figure 1) and single-layer style reconstructions (Figure 3) of the style paper.

python -m experiments.reconstructions     deeper layers hold larger shapes: specks, strokes, edges, arcs and discs
"""

from functools import partial
from typing import Annotated, Any

import jax
import numpy as np

from experiments.common import SHARED, Experiment, Options, open_experiment
from irisjax import __version__
from irisjax.cli import run
from irisjax.cli.options import Style
from irisjax.data.datasets import samples_of
from irisjax.errors import InputError, check_range
from irisjax.reports.figures import picture_grid
from irisjax.runs.work import Step
from irisjax.segmentation.crops import resized
from irisjax.transfer.optimise import style_transfer
from irisjax.transfer.pipeline import style_crop
from irisjax.workflows.eyes import eyes_of
from irisjax.workflows.options import Names, OptionalInt

LAYERS = ("relu1_1", "relu2_1", "relu3_1", "relu4_1", "relu5_1")
MOST_STEPS = 100_000
PUBLISHED = "pictures alone, with no figure to compare"
Arrays = dict[str, np.ndarray]


def wavy_stripes() -> np.ndarray:
    """Return an 8-bit picture whose style is nothing like an eye's."""
    y, x = np.mgrid[:224, :224]
    return 127 + 100 * np.sin(np.hypot(x, y - 112) / 2.5 + 2 * np.sin(y / 14))


def transfer_step(name: str, experiment: Experiment, content: np.ndarray, style: np.ndarray, **options: Any) -> Step:
    """Return one call of `style_transfer`, with the paper's own optimisation, as a piece of work."""

    def compute() -> Arrays:
        result = style_transfer(experiment.vgg, content, style, paper=True, **options)
        return {
            "image": np.asarray(result.image),
            "start": np.asarray(result.losses[..., 0]),
            "end": np.asarray(result.loss),
        }

    return Step(name, [__version__, "paper", content, style], compute)


def write_results(experiment: Experiment, pictures: Arrays, whole: Arrays, by_layer: dict[str, Arrays]) -> None:
    """Draw both figures, and print the losses."""
    rows = [[pictures["content"], *pair] for pair in zip(pictures["styles"], whole["image"], strict=True)]
    picture_grid(experiment.out / "figure1", experiment.title("Figure 1"), rows, ("content", "style", "result"))
    row = [pictures["iris"], *(result["image"] for result in by_layer.values())]
    picture_grid(experiment.out / "figure3", experiment.title("Figure 3"), [row], ("raw", *by_layer))
    losses = {
        layer: {"start": float(result["start"]), "end": float(result["end"])} for layer, result in by_layer.items()
    }
    figures = [{"our loss at": layer, **loss} for layer, loss in losses.items()]
    results = {"whole_image_losses": whole["end"], "reconstruction_losses": losses}
    experiment.finish(results, figures, PUBLISHED, "figure3.png")


def main(
    options: Annotated[Options, SHARED], style: Style = None, steps: OptionalInt = None, layers: Names = LAYERS
) -> None:
    """Draw Figures 1 and 3 of the style paper: a style transfer, and the style that each layer of VGG holds.

    Example: python -m experiments.reconstructions --layers relu1_1 relu2_1

    Args:
        steps: How often the loss is evaluated: 50 times, or 200 with the paper's preset.
        layers: VGG's layers whose style Figure 3 shows.
    """
    check_range("steps", steps, at_least=1, at_most=MOST_STEPS)
    if not layers or len(set(layers)) < len(layers):
        raise InputError("`layers` must name one or more layers, each once")
    second_style = wavy_stripes() if style is None else samples_of([style])[0].read()[0]
    own = {"style": style, "steps": steps}
    with open_experiment("reconstructions", options, own, other_inputs=[style]) as experiment:
        experiment.vgg.path_to(layers)  # refuses a layer that it lacks
        steps = steps or options.pick(50, 200)
        first, last = eyes_of([experiment.samples[0], experiment.samples[-1]], experiment.segmenter)
        shrunk = partial(resized, height=experiment.side, width=experiment.side)
        content = shrunk(first.image / 255)
        styles = np.stack([shrunk(last.image / 255), shrunk(second_style / 255)])
        iris = style_crop(first, experiment.side)

        jobs = [transfer_step("whole", experiment, content, styles, steps=steps)]
        from_noise = {"alpha": 0, "content_layers": {}, "noise_key": jax.random.key(options.seed), "steps": steps}
        jobs += [
            transfer_step(layer, experiment, iris, iris, style_layers={layer: 1}, **from_noise) for layer in layers
        ]
        whole, *by_layer = experiment.work.remember_each("transfers", jobs)
        pictures = {"content": content, "styles": styles, "iris": iris}
        reconstructions = dict(zip(layers, by_layer, strict=True))
        experiment.conclude(lambda: write_results(experiment, pictures, whole, reconstructions))


if __name__ == "__main__":
    run(main)
