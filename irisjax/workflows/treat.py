"""The treatments of `irisjax stylize` and `irisjax obfuscate`, and a demonstration on rendered eyes.

VGG and the style network are imported only by the treatments that use them, so that the others start sooner.
"""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from irisjax.data.run_file import recorded_settings
from irisjax.errors import InputError, check_range
from irisjax.eye import Eye
from irisjax.obfuscation.methods import fast_style_transfer
from irisjax.obfuscation.video import carried
from irisjax.obfuscation.windows import Method
from irisjax.runs.work import work_folder
from irisjax.segmentation.crops import with_glint
from irisjax.synth.render import portrait
from irisjax.transfer.stopping import Status
from irisjax.workflows.iris_task import IrisTask, IrisTreatment, TreatedPicture
from irisjax.workflows.methods import method_names, method_versions, needs_donor, parse_method

DEMONSTRATED_EYES = 3
METHODS_WITH_VGG = {"style-transfer", "paper-style-transfer"}


class Optimised(NamedTuple):
    """What the optimiser adds to a picture's row of the table."""

    status: str
    steps: int
    start_loss: float
    loss: float


def _pictures_alone(
    method: Method, eyes: Sequence[Eye], donors: Sequence[Eye], seeds: Sequence[int]
) -> list[TreatedPicture]:
    return [TreatedPicture(image, {}) for image in method(eyes, donors, seeds)]


def _backbone(name: str | None, out: Path) -> str | None:
    """Return the name of the VGG to load. Unless one is given, a resumed run keeps its own."""
    from irisjax.weights.published import recorded_backbone

    return name or recorded_backbone(recorded_settings(out).get("backbone"))


def optimiser_treatment(out: Path, backbone: str | None, steps: int | None, beta: float, paper: bool) -> IrisTreatment:
    """Return style transfer by the optimiser, for a run in the folder `out`."""
    from irisjax.transfer.pipeline import Stylizer
    from irisjax.weights.published import describe_backbone, load_vgg

    check_range("steps", steps, at_least=1)  # before VGG is downloaded
    check_range("beta", beta, at_least=0)
    vgg = load_vgg(_backbone(backbone, out))
    stylizer = Stylizer(vgg, beta=beta, steps=steps, paper=paper)

    def of_pictures(eyes: Sequence[Eye], donors: Sequence[Eye], seeds: Sequence[int]) -> list[TreatedPicture]:
        images, result = stylizer(eyes, donors)
        treated = []
        for number, image in enumerate(images):
            status = Status(int(result.status[number]))
            start_loss, loss = np.nan_to_num([result.losses[number, 0], result.loss[number]]).tolist()
            row = Optimised(status.name.lower(), int(result.steps[number]), start_loss, loss)
            warning = f"the optimiser ended as {row.status} after {row.steps} steps"
            has_failed = status in (Status.STALLED, Status.NOT_FINITE)
            treated.append(TreatedPicture(image, row._asdict(), warning if has_failed else None))
        return treated

    def of_key_frames(eyes: Sequence[Eye], donors: Sequence[Eye], seeds: Sequence[int]) -> list[np.ndarray]:
        images, _ = stylizer(eyes, donors)
        return images

    settings = {"command": "stylize", "backbone": describe_backbone(vgg), "steps": steps, "beta": beta, "paper": paper}
    return IrisTreatment(
        of_pictures, partial(carried, of_key_frames), settings, columns=Optimised._fields, batch=stylizer.batch
    )


def network_treatment(name: str) -> IrisTreatment:
    """Return style transfer by the shipped style network, or by the one in a folder."""
    from irisjax.weights.store import model_digest
    from irisjax.weights.style_networks import load_style_network

    network = load_style_network(name)
    method = fast_style_transfer(network)
    settings = {"command": "stylize --fast", "network": f"StyleNetwork {model_digest(network)}"}
    return IrisTreatment(partial(_pictures_alone, method), partial(carried, method), settings)


def method_treatment(out: Path, text: str, backbone: str | None) -> IrisTreatment:
    """Return the obfuscation method that `parse_method` makes of a text, for a run in the folder `out`."""
    names = method_names(text)
    if any(name.startswith("anonymize-") for name in names):
        raise InputError("`method`: use `irisjax anonymize`, whose synthetic identities are secret")
    described_backbone = batch = None
    if METHODS_WITH_VGG.intersection(names):
        from irisjax.transfer import pipeline
        from irisjax.weights.published import describe_backbone, load_vgg

        backbone = _backbone(backbone, out)
        described_backbone = describe_backbone(load_vgg(backbone))
        batch = pipeline.batch()
    return IrisTreatment(
        partial(_pictures_alone, parse_method(text, backbone=backbone)),
        video_method=partial(parse_method, text, video=True, backbone=backbone),
        settings={"command": "obfuscate", "method": text, "backbone": described_backbone},
        version=method_versions(text) or None,  # a user's method that was edited treats its files again
        needs_donor=needs_donor(text),
        donors_need_an_iris="rubber-sheet" in names,
        hides_untreated=True,
        batch=batch,
    )


def demonstrate(task: IrisTask, out: Path) -> Path:
    """Restyle a few rendered eyes, and return the path of the sheet that shows them."""
    from irisjax.reports.sheet import draw_sheet

    settings = task.settings
    with work_folder(out, settings | {"command": "stylize demonstration"}, [task.donors.style]):
        numbers = range(DEMONSTRATED_EYES)
        eyes = [with_glint(eye, task.glint) for eye in task.segmenter([portrait(person).image for person in numbers])]
        styles = [task.donors.for_eye(number % len(task.donors), eyes[number]) for number in numbers]
        images = [treated.image for treated in task.treatment.of_pictures(eyes, styles, numbers)]
        title = f"Style transfer on rendered eyes, {settings.get('backbone') or settings['network']}"
        draw_sheet(out / "sheet.png", title, eyes, styles, images)
    return out / "sheet.png"
