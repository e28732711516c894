"""The probability that a fitted limbus and lids are right: a logistic regression on evidence that is cheap to gather.

`python -m benchmarks.confidence` fits the weights, on rendered eyes whose true outlines are known.
"""

import cmath
import math
from typing import NamedTuple

import cv2
import numpy as np

from irisjax.eye import IRIS, SCLERA, Outline
from irisjax.ops.ellipse import Ellipse, unit_circle

RAYS = 32
INSIDE_AND_OUTSIDE = np.array([[0.85], [1.15]])  # where each ray is read, in the limbus's radii
DARK_LEVELS = 3  # added to both sides of a ratio of brightness, so that black has one
MOST_CONTRAST = 0.6
USUAL_SHAPE_GAP = 0.2  # by up to this, a living pupil's shape differs from its limbus's
LEAST_DOUBT = 0.01


class Evidence(NamedTuple):
    """What tells a right outline from a wrong one. The weights are a record of the same kind."""

    iris_doubt: float  # the logarithm of how much of the iris the network expects to have mislabelled
    pupil_doubt: float  # the logarithm of how far the trust in the pupil falls short of 1
    seen: float  # the share of the limbus along which iris meets sclera
    one_sided: float  # 0 if those parts lie all round, and 1 if they lie together
    cut_off: float  # the share of the limbus that lies beyond an edge of the picture that the iris touches
    contrast: float  # the logarithm of the sclera's brightness over the iris's
    size: float  # the logarithm of the limbus's radius, in cells that the labels resolve
    roundness: float  # the limbus's minor axis over its major
    decentring: float  # of the pupil, in the limbus's radii
    shape_gap: float  # how much more than usual the pupil's shape differs from the limbus's


WEIGHTS = Evidence(
    iris_doubt=-1.61,
    pupil_doubt=-0.27,
    seen=2.37,
    one_sided=-1.32,
    cut_off=-2.46,
    contrast=1.06,
    size=0.88,
    roundness=2.13,
    decentring=-1.57,
    shape_gap=-4.02,
)
BIAS = -8.81


def _shape(ellipse: Ellipse) -> complex:
    """Return a point of the plane that is 0 for a circle, and lies near for ellipses of like flatness and direction."""
    return cmath.rect(math.log(ellipse.major / ellipse.minor), 2 * ellipse.angle)


def _share_cut_off(labels: np.ndarray, x: np.ndarray, y: np.ndarray) -> float:
    """Return the share of the points that lie beyond those edges of the label map that the iris touches."""
    height, width = labels.shape
    sides = ((labels[:, 0], x < 0), (labels[:, -1], x > width), (labels[0], y < 0), (labels[-1], y > height))
    cut_off = np.zeros(len(x), bool)
    for edge, beyond in sides:
        if beyond.any() and edge.max() >= IRIS:
            cut_off |= beyond
    return int(np.count_nonzero(cut_off)) / len(x)


def gather_evidence(
    image: np.ndarray, labels: np.ndarray, outline: Outline, *, cell: float, expected_iou: float, trust: float
) -> Evidence:
    """Return the evidence on an outline.

    Args:
        image: The 8-bit picture `[H, W]`.
        labels: The network's labels `[H, W]`.
        outline: What was fitted to them.
        cell: The size in pixels of the detail that the labels resolve.
        expected_iou: The overlap that the network expects its iris to have with the true one.
        trust: In the pupil, from 0 to 1.
    """
    pupil, limbus = outline.pupil, outline.limbus
    directions = unit_circle(RAYS)
    spoke_x, spoke_y = limbus.stretch(*directions)
    x = (limbus.x + INSIDE_AND_OUTSIDE * spoke_x).astype(np.float32)
    y = (limbus.y + INSIDE_AND_OUTSIDE * spoke_y).astype(np.float32)
    label_inside, label_outside = cv2.remap(labels, x, y, cv2.INTER_NEAREST)
    seen = (label_inside >= IRIS) & (label_outside == SCLERA)
    seen_rays = int(np.count_nonzero(seen))
    iris, sclera = (cv2.remap(image, x, y, cv2.INTER_LINEAR) @ seen.astype(float) / max(seen_rays, 1)).tolist()
    contrast = math.log((sclera + DARK_LEVELS) / (iris + DARK_LEVELS))
    (inside_x, _), (inside_y, _) = x, y
    return Evidence(
        iris_doubt=math.log(1 - expected_iou + LEAST_DOUBT),
        pupil_doubt=math.log(1 - trust + LEAST_DOUBT),
        seen=seen_rays / RAYS,
        one_sided=(math.hypot(*directions @ seen) + 1) / (seen_rays + 1),
        cut_off=_share_cut_off(labels, inside_x, inside_y),
        contrast=min(max(contrast, 0), MOST_CONTRAST),
        size=math.log(limbus.major / cell),
        roundness=limbus.minor / limbus.major,
        decentring=float(limbus.radius_at(pupil.x, pupil.y)),
        shape_gap=max(abs(_shape(pupil) - _shape(limbus)) - USUAL_SHAPE_GAP, 0),
    )


def probability_of_right_outline(evidence: Evidence) -> float:
    """Return how often, from 0 to 1, a rendered eye with this evidence has the right limbus and lids."""
    log_odds = BIAS + sum(weight * value for weight, value in zip(WEIGHTS, evidence, strict=True))
    return (1 + math.tanh(log_odds / 2)) / 2  # the logistic function, in a form that cannot overflow
