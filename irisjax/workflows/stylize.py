"""Style transfer on files, and its demonstration on rendered eyes."""

import logging
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from irisjax.data.files import Cells
from irisjax.data.run_file import recorded_settings
from irisjax.errors import InputError, check_range
from irisjax.eye import Eye
from irisjax.obfuscation.video import carried
from irisjax.runs.work import work_folder
from irisjax.segmentation.segmenter import Segmenter
from irisjax.synth.render import portrait
from irisjax.transfer import pipeline
from irisjax.transfer.objective import BETA
from irisjax.transfer.one_pass import FastStylizer
from irisjax.transfer.stopping import Status
from irisjax.weights.published import describe_backbone, load_vgg, recorded_backbone
from irisjax.weights.store import model_digest
from irisjax.weights.style_networks import load_style_network
from irisjax.workflows.donors import Donors
from irisjax.workflows.iris_task import IrisTreatment, Subject, run_settings, treat_irises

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


class Optimised(NamedTuple):
    """What the optimiser adds to a picture's row of the table."""

    status: str
    steps: int
    start_loss: float
    loss: float


class Restyling(NamedTuple):
    """The optimiser or the network, for files and for eyes."""

    treatment: IrisTreatment
    restyle: Callable[[Sequence[Eye], Sequence[Eye]], list[np.ndarray]]  # takes eyes and their donors
    origin: str  # of its weights


def _optimiser(out: Path, options: StyleOptions) -> Restyling:
    check_range("steps", options.steps, at_least=1)
    check_range("beta", options.beta, at_least=0)
    vgg = load_vgg(options.backbone or recorded_backbone(recorded_settings(out).get("backbone")))
    stylizer = pipeline.Stylizer(vgg, beta=options.beta, steps=options.steps)

    def restyle(eyes: Sequence[Eye], donors: Sequence[Eye]) -> list[np.ndarray]:
        images, _ = stylizer(eyes, donors)
        return images

    def of_subjects(subjects: Sequence[Subject]) -> Iterable[tuple[np.ndarray, Cells]]:
        images, result = stylizer([subject.eye for subject in subjects], [subject.donor for subject in subjects])
        for number, subject in enumerate(subjects):
            status = Status(int(result.status[number]))
            start_loss, loss = np.nan_to_num([result.losses[number, 0], result.loss[number]]).tolist()
            row = Optimised(status.name.lower(), int(result.steps[number]), start_loss, loss)
            if status in (Status.STALLED, Status.NOT_FINITE):
                log.warning("%s: the optimiser ended as %s after %d steps", subject.source.path, row.status, row.steps)
            yield images[number], row._asdict()

    treatment = IrisTreatment(
        of_subjects,
        video_method=lambda: carried(lambda eyes, donors, seeds: restyle(eyes, donors)),
        settings={
            "command": "stylize",
            "backbone": describe_backbone(vgg),
            "steps": options.steps,
            "beta": options.beta,
        },
        columns=Optimised._fields,
        own_batch=pipeline.batch(),
    )
    return Restyling(treatment, restyle, vgg.origin)


def _network(name: str, options: StyleOptions) -> Restyling:
    if (options.backbone, options.steps, options.beta) != (None, None, BETA):
        raise InputError("`backbone`, `steps` and `beta` belong to the optimiser, which the network replaces")
    network = load_style_network(name)
    origin = f"StyleNetwork {model_digest(network)}"
    restyle = FastStylizer(network)

    def of_subjects(subjects: Sequence[Subject]) -> Iterable[tuple[np.ndarray, Cells]]:
        images = restyle([subject.eye for subject in subjects], [subject.donor for subject in subjects])
        return [(image, {}) for image in images]

    treatment = IrisTreatment(
        of_subjects,
        video_method=lambda: carried(lambda eyes, donors, seeds: restyle(eyes, donors)),
        settings={"command": "stylize --fast", "network": origin},
    )
    return Restyling(treatment, restyle, origin)


def _restyling(out: Path, options: StyleOptions) -> Restyling:
    check_range("seed", options.seed, at_least=0)
    return _optimiser(out, options) if options.network is None else _network(options.network, options)


def stylize_files(
    inputs: Sequence[Path], out: Path, segmenter: Segmenter, masks: Path | None, options: StyleOptions
) -> int:
    """Write each picture and video with its iris restyled, and `results.csv`. Return how many files failed."""
    treatment, _, _ = _restyling(out, options)
    donors = Donors(options.style, segmenter, options.seed)
    return treat_irises(inputs, out, treatment, segmenter, masks, donors, options.seed)


def demonstrate(out: Path, segmenter: Segmenter, options: StyleOptions) -> Path:
    """Restyle a few rendered eyes, and return the path of the sheet that shows them."""
    from irisjax.reports.sheet import draw_sheet

    treatment, restyle, origin = _restyling(out, options)
    donors = Donors(options.style, segmenter, options.seed)
    settings = run_settings(treatment, segmenter, None, donors, options.seed)
    with work_folder(out, settings | {"command": "stylize demonstration"}, [options.style]):
        eyes = segmenter([portrait(person).image for person in range(DEMONSTRATED_EYES)])
        styles = [donors.numbered(number % len(donors)) for number in range(DEMONSTRATED_EYES)]
        draw_sheet(out / "sheet.png", f"Style transfer on rendered eyes, {origin}", eyes, styles, restyle(eyes, styles))
    return out / "sheet.png"
