"""Eyes with the renderer's exact outlines, so that tests of what comes after the segmenter run no network."""

from dataclasses import replace

import cv2
import numpy as np

from irisjax.eye import SCLERA, Eye
from irisjax.synth.anatomy import anatomy_of
from irisjax.synth.geometry import landmarks_of
from irisjax.synth.pose import Pose
from irisjax.synth.render import CAMERAS

TRACKER = CAMERAS["tracker"]
ANATOMY = anatomy_of(3)._replace(kappa=(0, 0), decentring=(0, 0), upper_height=6.0)


def looking_round(count, reach=20):
    return [Pose(*gaze) for gaze in np.random.default_rng(0).uniform(-reach, reach, (count, 2))]


def without_outline(eye, status):
    return replace(eye, outline=None, status=status)


def exact_eyes(poses, camera=TRACKER, anatomy=ANATOMY):
    """The pictures are flat grey, and the labels mark only what lies between the lids."""
    image = np.full(camera.shape, 140, np.uint8)
    eyes = []
    for pose, landmarks in zip(poses, landmarks_of(anatomy, camera, poses), strict=True):
        upper, lower = np.rint(16 * landmarks.lids).astype(np.int32)
        labels = cv2.fillPoly(np.zeros_like(image), [np.vstack([upper, lower[::-1]])], SCLERA, shift=4)
        eye = Eye(image, labels, landmarks.outline(), 0.77)
        eyes.append(eye if pose.openness > 0.3 else without_outline(eye, "closed"))
    return eyes
