"""What a treatment costs: how far segmentation, outlines, pixels and gaze move from the original's."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from irisjax.evaluation.intervals import Estimate, mean_interval
from irisjax.evaluation.readings import at_original_place
from irisjax.eye import IRIS, Eye
from irisjax.ops.filters import ssim
from irisjax.ops.metrics import iou, psnr
from irisjax.parallel.devices import DeviceMap
from irisjax.segmentation.crops import iris_crop

CLASSES = ("skin", "sclera", "iris", "pupil")
COMPARED_SIDE = 128  # of the iris crops whose PSNR and SSIM are taken, in pixels


class Costs(NamedTuple):
    """One row for each treated picture. What could not be measured is NaN."""

    iou: np.ndarray  # [N, 4], for each of CLASSES
    labelled: np.ndarray  # whether the IoU is against a given mask, and not against the original's segmentation
    found: np.ndarray  # whether the segmenter still finds an open eye
    pupil_shift: np.ndarray  # of its centre, in pixels
    glint_shift: np.ndarray  # from the original's largest glint to the nearest one, in pixels
    psnr: np.ndarray  # in decibels
    ssim: np.ndarray


@dataclass(frozen=True)
class Utility:
    """The `Costs` of a data set: shifts as medians, and the rest as means. What could not be measured is None."""

    iou: dict[str, Estimate | None]
    iou_against: str
    gaze_error: dict[str, Estimate | None]  # in degrees, for each gaze model
    eye_found: float
    pupil_shift: float | None
    glint_shift: float | None
    psnr: float
    ssim: float


def overlaps(found: Eye, truth: np.ndarray) -> list[float]:
    """Return the IoU of each of `CLASSES` with a label map, or with a boolean mask, which knows the iris alone."""
    if found.labels.shape != truth.shape:
        return [np.nan] * len(CLASSES)
    if truth.dtype == bool:
        return [iou(found.labels == IRIS, truth) if label == IRIS else np.nan for label in range(len(CLASSES))]
    return [iou(found.labels == label, truth == label) for label in range(len(CLASSES))]


def _pupil_shift(original: Eye, found: Eye) -> float:
    if found.outline is None:
        return np.nan
    return float(np.linalg.norm(found.outline.pupil.centre - original.open_outline.pupil.centre))


def _glint_shift(original: Eye, found: Eye) -> float:
    if found.outline is None or len(found.outline.glints) == 0 or len(original.open_outline.glints) == 0:
        return np.nan
    largest_x, largest_y, _ = original.open_outline.glints[0]
    x, y, _ = found.outline.glints.T
    return float(np.hypot(x - largest_x, y - largest_y).min())


def measure_costs(originals: Sequence[Eye], found: Sequence[Eye], masks: Sequence[np.ndarray | None]) -> Costs:
    """Compare treated pictures with their originals.

    Args:
        originals: The open eye of each picture before its treatment.
        found: What a segmenter finds in each treated picture.
        masks: Each original's true label map or boolean iris mask, or None if it has none.
    """
    before = []
    after = []
    ious = []
    for original, eye, mask in zip(originals, found, masks, strict=True):
        before.append(iris_crop(original, COMPARED_SIDE))
        after.append(iris_crop(at_original_place(original, eye.image), COMPARED_SIDE, mask=original.iris))
        ious.append(overlaps(eye, original.labels if mask is None else mask))
    return Costs(
        iou=np.array(ious),
        labelled=np.array([mask is not None for mask in masks]),
        found=np.array([eye.status == "open" for eye in found]),
        pupil_shift=np.array(list(map(_pupil_shift, originals, found))),
        glint_shift=np.array(list(map(_glint_shift, originals, found))),
        psnr=psnr(np.stack(before), np.stack(after)),
        ssim=DeviceMap(ssim, cpu_batch=8, item_megabytes=4)(np.stack(before), np.stack(after)),
    )


def _median(values: np.ndarray) -> float | None:
    known = values[np.isfinite(values)]
    return float(np.median(known)) if len(known) else None


def summarise_costs(costs: Costs, gaze_errors: Mapping[str, np.ndarray], people: Sequence[str]) -> Utility:
    """Return a data set's utility, from its costs, each gaze model's `[N]` errors, and whose each picture is."""
    references = []
    if not costs.labelled.all():
        references.append("the original's segmentation")
    if costs.labelled.any():
        references.append("labels")
    return Utility(
        iou={label: mean_interval(values, people, (0, 1)) for label, values in zip(CLASSES, costs.iou.T, strict=True)},
        iou_against=" and ".join(references),
        gaze_error={kind: mean_interval(errors, people, (0, 180)) for kind, errors in gaze_errors.items()},
        eye_found=float(costs.found.mean()),
        pupil_shift=_median(costs.pupil_shift),
        glint_shift=_median(costs.glint_shift),
        psnr=float(costs.psnr.mean()),
        ssim=float(costs.ssim.mean()),
    )
