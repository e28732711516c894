"""Style transfer on files, and its demonstration on rendered eyes."""

import logging
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from irisjax.errors import InputError, check_range
from irisjax.eye import Eye
from irisjax.obfuscation.video import carried
from irisjax.obfuscation.windows import Method
from irisjax.runs.file_loop import run_to_folder
from irisjax.runs.traces import call_from_trace
from irisjax.runs.work import recorded_settings, work_folder
from irisjax.segmentation.segmenter import Segmenter
from irisjax.synth.render import portrait
from irisjax.transfer import pipeline
from irisjax.transfer.objective import BETA
from irisjax.transfer.one_pass import FastStylizer
from irisjax.transfer.optimise import Pair, Shared, Transfer, optimise_pairs
from irisjax.transfer.recipe import Recipe
from irisjax.transfer.stopping import Status
from irisjax.weights.published import describe_backbone, load_vgg, recorded_backbone
from irisjax.weights.store import model_digest
from irisjax.weights.style_networks import load_style_network
from irisjax.workflows.donors import Donors
from irisjax.workflows.iris_task import VIDEO_COLUMNS, IrisTask, Subject

log = logging.getLogger(__name__)

DEMONSTRATED_EYES = 3


class StyleOptions(NamedTuple):
    """What `irisjax stylize` lets the user choose."""

    style: Path | None
    backbone: str | None
    steps: int | None
    beta: float
    seed: int
    network: str | None = None  # a style network, to use in place of the optimiser


class _StylizeTask(IrisTask):
    """What the optimiser and the network share. A subclass has `restyle` and says what `origin` its weights have."""

    origin: str

    def __init__(self, segmenter: Segmenter, masks: Path | None, options: StyleOptions) -> None:
        check_range("--seed", options.seed, at_least=0)
        super().__init__(segmenter, masks, Donors(options.style, segmenter, options.seed), options.seed)

    def restyle(self, eyes: Sequence[Eye], donors: Sequence[Eye]) -> list[np.ndarray]:
        raise NotImplementedError

    def video_method(self) -> Method:
        return carried(lambda eyes, donors, seeds: self.restyle(eyes, donors))


def _optimise_from_trace(recipe: Recipe, shared: Shared, pairs: Pair) -> Transfer:
    """Return the result of `optimise_pairs`, from a stored trace. Tracing it anew takes about a second."""

    def optimise(shared: Shared, pairs: Pair) -> tuple[Any, ...]:
        return tuple(optimise_pairs(recipe, shared, pairs))

    return Transfer(*call_from_trace(optimise, ["optimise_pairs", recipe, shared.vgg.name], shared, pairs))


class _OptimiserTask(_StylizeTask):
    columns = ("file", "donor", "status", "steps", "start_loss", "loss", *VIDEO_COLUMNS)
    threads = 1  # the optimiser itself uses all cores

    def __init__(self, out: Path, segmenter: Segmenter, masks: Path | None, options: StyleOptions) -> None:
        check_range("--steps", options.steps, at_least=1)
        check_range("--beta", options.beta, at_least=0)
        super().__init__(segmenter, masks, options)
        self.options = options
        self.vgg = load_vgg(options.backbone or recorded_backbone(recorded_settings(out).get("backbone")))
        self.origin = self.vgg.origin
        self.stylizer = pipeline.Stylizer(
            self.vgg, beta=options.beta, steps=options.steps, optimiser=_optimise_from_trace
        )
        self.batch = pipeline.batch()

    @property
    def settings(self) -> dict[str, Any]:
        own = {"backbone": describe_backbone(self.vgg), "steps": self.options.steps, "beta": self.options.beta}
        return {"command": "stylize", **own, **super().settings}

    def restyle(self, eyes: Sequence[Eye], donors: Sequence[Eye]) -> list[np.ndarray]:
        images, _ = self.stylizer(eyes, donors)
        return images

    def treat_subjects(self, subjects: Sequence[Subject]) -> Iterable[tuple[np.ndarray, dict[str, Any]]]:
        images, result = self.stylizer([subject.eye for subject in subjects], [subject.donor for subject in subjects])
        for number, subject in enumerate(subjects):
            status = Status(int(result.status[number]))
            steps = int(result.steps[number])
            start_loss, *_, loss = np.nan_to_num(result.losses[number]).tolist()
            if status in (Status.STALLED, Status.NOT_FINITE):
                log.warning(
                    "%s: the optimiser ended as %s after %d steps", subject.source.path, status.name.lower(), steps
                )
            yield (
                images[number],
                {"status": status.name.lower(), "steps": steps, "start_loss": start_loss, "loss": loss},
            )


class _NetworkTask(_StylizeTask):
    columns = ("file", "donor", *VIDEO_COLUMNS)

    def __init__(self, name: str, segmenter: Segmenter, masks: Path | None, options: StyleOptions) -> None:
        if (options.backbone, options.steps, options.beta) != (None, None, BETA):
            raise InputError("--backbone, --steps and --beta belong to the optimiser, which the network replaces")
        super().__init__(segmenter, masks, options)
        network = load_style_network(name)
        self.origin = f"StyleNetwork {model_digest(network)}"
        self.stylizer = FastStylizer(network)

    @property
    def settings(self) -> dict[str, Any]:
        return {"command": "stylize --fast", "network": self.origin, **super().settings}

    def restyle(self, eyes: Sequence[Eye], donors: Sequence[Eye]) -> list[np.ndarray]:
        return self.stylizer(eyes, donors)

    def treat_subjects(self, subjects: Sequence[Subject]) -> Iterable[tuple[np.ndarray, dict[str, Any]]]:
        images = self.restyle([subject.eye for subject in subjects], [subject.donor for subject in subjects])
        return [(image, {}) for image in images]


def _task(out: Path, segmenter: Segmenter, masks: Path | None, options: StyleOptions) -> _StylizeTask:
    if options.network is None:
        return _OptimiserTask(out, segmenter, masks, options)
    return _NetworkTask(options.network, segmenter, masks, options)


def stylize_files(
    inputs: Sequence[Path], out: Path, segmenter: Segmenter, masks: Path | None, options: StyleOptions
) -> int:
    """Write each picture and video with its iris restyled, and `results.csv`. Return how many files failed."""
    task = _task(out, segmenter, masks, options)
    return run_to_folder(inputs, out, task.settings, task, "results.csv", also_read=options.style)


def demonstrate(out: Path, segmenter: Segmenter, options: StyleOptions) -> Path:
    """Restyle a few rendered eyes, and return the path of the sheet that shows them."""
    from irisjax.reports.sheet import draw_sheet

    task = _task(out, segmenter, None, options)
    assert task.donors is not None
    with work_folder(out, task.settings | {"command": "stylize demonstration"}, [options.style]):
        eyes = segmenter([portrait(person).image for person in range(DEMONSTRATED_EYES)])
        styles = [task.donors.numbered(number % len(task.donors)) for number in range(DEMONSTRATED_EYES)]
        images = task.restyle(eyes, styles)
        draw_sheet(out / "sheet.png", f"Style transfer on rendered eyes, {task.origin}", eyes, styles, images)
    return out / "sheet.png"
