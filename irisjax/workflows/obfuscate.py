"""The benchmark paper's obfuscation methods, on files."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from irisjax.data.files import Cells
from irisjax.data.run_file import recorded_settings
from irisjax.errors import InputError, check_range
from irisjax.segmentation.segmenter import Segmenter
from irisjax.workflows.donors import Donors
from irisjax.workflows.iris_task import IrisTreatment, Subject, seed_of, treat_irises
from irisjax.workflows.methods import method_names, method_versions, needs_donor, parse_method


class ObfuscationOptions(NamedTuple):
    """What `irisjax obfuscate` lets the user choose."""

    method: str
    style: Path | None
    backbone: str | None
    seed: int


def obfuscate_files(
    inputs: Sequence[Path], out: Path, segmenter: Segmenter, masks: Path | None, options: ObfuscationOptions
) -> int:
    """Write each picture and video with its iris treated, and `results.csv`. Return how many files failed."""
    text, style, backbone, seed = options
    check_range("seed", seed, at_least=0)
    names = method_names(text)
    if any(name.startswith("anonymize-") for name in names):
        raise InputError("`method`: use `irisjax anonymize`, whose synthetic identities are secret")
    donors = Donors(style, segmenter, seed) if needs_donor(text) else None
    described_backbone = own_batch = None
    if "style-transfer" in names:
        from irisjax.transfer import pipeline
        from irisjax.weights.published import describe_backbone, load_vgg, recorded_backbone

        backbone = backbone or recorded_backbone(recorded_settings(out).get("backbone"))
        described_backbone = describe_backbone(load_vgg(backbone))
        own_batch = pipeline.batch()
    method = parse_method(text, backbone=backbone)

    def of_subjects(subjects: Sequence[Subject]) -> Iterable[tuple[np.ndarray, Cells]]:
        eyes = [subject.eye for subject in subjects]
        seeds = [seed_of(subject.source, seed) for subject in subjects]
        return [(image, {}) for image in method(eyes, [subject.donor for subject in subjects], seeds)]

    treatment = IrisTreatment(
        of_subjects,
        video_method=lambda: parse_method(text, video=True, backbone=backbone),
        settings={"command": "obfuscate", "method": text, "backbone": described_backbone},
        version=method_versions(text) or None,  # a user's method that was edited treats its files again
        donors_need_an_iris="rubber-sheet" in names,
        hides_untreated=True,
        own_batch=own_batch,
    )
    return treat_irises(inputs, out, treatment, segmenter, masks, donors, seed)
