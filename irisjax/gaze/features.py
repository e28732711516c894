"""What the two gaze estimators look at."""

from collections.abc import Sequence
from functools import cache

import cv2
import numpy as np
from jaxtyping import Array

from irisjax import parallel
from irisjax.geometry import SKIN, Eye
from irisjax.models.layers import adaptive_average
from irisjax.models.resnet import ResNet50


def landmarks(eye: Eye) -> np.ndarray:
    """The paper's 19 values.

    The pupil's and the limbus's ellipse; the opening's left, right, top and bottom; its width,
    height and their ratio; and the pupil's offset from its centre over width and height.
    """
    left, top, width, height = cv2.boundingRect((eye.labels != SKIN).view(np.uint8))
    pupil = eye.shape.pupil
    offset = (pupil[0] - left) / width - 0.5, (pupil[1] - top) / height - 0.5
    box = left, left + width - 1, top, top + height - 1, width, height, height / width
    return np.array([*pupil, *eye.shape.limbus, *box, *offset], np.float32)


@cache
def _spread(stages: int, grid: int) -> parallel.Spread:
    def features(resnet: ResNet50, images: Array) -> Array:
        return adaptive_average(resnet(images / np.float32(255), stages), grid, grid).reshape(len(images), -1)

    return parallel.Spread(features, cpu=4, megabytes=60)


def appearance(resnet: ResNet50, images: Sequence[np.ndarray], side: int, stages: int, grid: int) -> np.ndarray:
    """ResNet50's feature map after `stages`, averaged over `grid` x `grid` cells. The paper has 4 and 1."""
    small = [cv2.resize(image, (side, side), interpolation=cv2.INTER_AREA) for image in images]
    return _spread(stages, grid)(resnet, np.stack(small))
