"""Training the style paper's closed-set classifiers, on style or CNN features."""

from dataclasses import asdict, dataclass, replace
from pathlib import Path

import numpy as np

from irisjax.data.datasets import open_dataset, split_by_image
from irisjax.data.run_file import recorded_settings
from irisjax.recognition.classifier import PAPER_CLASSIFIER, fit_classifier
from irisjax.recognition.features import FeatureKind
from irisjax.runs.training import training_run
from irisjax.training.even import shared_evenly
from irisjax.training.heads import HeadRecipe
from irisjax.weights.matchers import load_matcher
from irisjax.weights.published import recorded_backbone
from irisjax.workflows.eyes import feature_rows, segmenter_or_masks, version_of
from irisjax.workflows.options import Name, OptionalName


@dataclass(frozen=True)
class ClassifierTraining:
    """What to train on, and how."""

    data: Name = "rendered"
    """A folder with a subfolder for each eye, OpenEDS2019, or rendered[:SETUP]."""
    features: FeatureKind = "style"
    """Which of VGG's features the classifier reads."""
    backbone: OptionalName = None
    """The network VGG: vgg19, vgg16 or a file. By default vgg19, or vgg16 if Hugging Face refuses that."""
    segmenter: Name = "default"
    """A segmenter, or `masks` for the data set's own."""
    head: HeadRecipe = PAPER_CLASSIFIER


def train_classifier(out: Path, config: ClassifierTraining) -> Path:
    """Train in the run folder `out`, and return the checkpoint."""
    config.head.check()
    config = replace(config, head=replace(config.head, batch=shared_evenly(config.head.batch)))
    train, test = split_by_image(open_dataset(config.data), config.head.seed)
    samples = train + test
    identities, classes = np.unique([sample.identity for sample in samples], return_inverse=True)
    tested = np.arange(len(samples)) >= len(train)
    segmenter = segmenter_or_masks(config.segmenter)
    backbone = config.backbone or recorded_backbone(recorded_settings(out).get("backbone"))
    matcher = load_matcher(config.features, backbone)

    settings = asdict(config) | {"backbone": matcher.version}
    inputs = [config.data, config.segmenter]
    with training_run(out, settings, datasets=[samples], inputs=inputs, weights=[version_of(segmenter)]) as run:
        features, _ = feature_rows(run.work, "features", samples, segmenter, matcher.codes)
        trained = fit_classifier(config.head, features, classes, tested, trainer=run.fit)
        notes = {"features": config.features, "backbone": matcher.version, "identities": identities.tolist()}
        return run.finish(trained.model, **notes)
