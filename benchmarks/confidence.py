"""Fits the weights in `irisjax/segmentation/confidence.py`. Run it again whenever the shipped segmenter changes."""

from collections.abc import Iterator

import numpy as np
from sklearn.linear_model import LogisticRegression

from benchmarks.segmentation import has_wrong_shape, shows_half_its_pupil
from irisjax.cli import run
from irisjax.eye import Eye
from irisjax.models.unet import SIDE
from irisjax.parallel.cores import chunks
from irisjax.segmentation.artefacts import other_camera
from irisjax.segmentation.confidence import Evidence
from irisjax.segmentation.fitting import make_task, measure
from irisjax.segmentation.views import training_view
from irisjax.weights.segmenters import load_segmenter

FIRST_PERSON = 500_000  # after the people of training, and before those of the benchmarks
SHOTS = 10
SPOILT_EVERY = 3  # shots; these get another camera's noise and exposure
INVERSE_PENALTY = 10


def open_eyes(people: int) -> Iterator[Eye]:
    """Yield rendered eyes that show their pupil, with their true outlines."""
    for person in range(FIRST_PERSON, FIRST_PERSON + people):
        rng = np.random.default_rng(person)
        for shot in range(SHOTS):
            eye = training_view(person, shot)
            if eye.outline is None or not shows_half_its_pupil(eye):
                continue
            if (shot + 1) % SPOILT_EVERY == 0:
                eye = eye.with_image(other_camera(eye.image / np.float32(255), eye.labels, rng))
            yield eye


def main(segmenter: str = "default", people: int = 400) -> None:
    """Print the weights.

    Args:
        segmenter: One of our U-Nets.
        people: How many people to render.
    """
    network = load_segmenter(segmenter)
    evidence, is_right = [], []
    for truths in chunks(open_eyes(people), network.batch):
        for truth, prediction in zip(truths, network.predict(eye.image for eye in truths), strict=True):
            task = make_task([truth.image], prediction, cell=max(truth.image.shape) / SIDE, with_glints=False)
            [found] = measure(task)
            if found.outline is not None:
                evidence.append(found.evidence)
                is_right.append(not has_wrong_shape(Eye(truth.image, prediction.labels, found.outline), truth))
    model = LogisticRegression(C=INVERSE_PENALTY, max_iter=1000).fit(evidence, is_right)
    print(f"# {sum(is_right)} of {len(is_right)} outlines were right")
    print(f"WEIGHTS = {Evidence(*model.coef_[0].round(2).tolist())}")
    print(f"BIAS = {model.intercept_[0]:.2f}")


if __name__ == "__main__":
    run(main)
