"""Training a gaze model for one camera set-up."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Annotated

import numpy as np
from tyro.conf import arg

from irisjax.data.datasets import Sample, open_dataset, split_by_person
from irisjax.errors import InputError, check_range
from irisjax.eye import Eye
from irisjax.gaze.learnt import (
    GAZE_HEADS,
    PAPER_GAZE_HEAD,
    GazeExamples,
    GazeKind,
    fit_gaze,
    gaze_features,
    landmark_noise,
)
from irisjax.runs.training import check_batch, training_run
from irisjax.runs.work import recorded_settings
from irisjax.training.heads import HeadRecipe
from irisjax.weights.published import describe_backbone, load_resnet, recorded_backbone
from irisjax.workflows.eyes import eyes_of, feature_rows, segmenter_or_masks, version_of
from irisjax.workflows.options import Flag, Name, OptionalFloat, OptionalInt, OptionalName

RENDERED_SHOTS = 16
EYES_TO_SIZE_THE_WINDOW = 16
WINDOW_IN_LIMBUS_RADII = 2.7


@dataclass(frozen=True)
class GazeTraining:
    """What to train on, and how."""

    data: Name = "rendered:headset"
    """OpenEDS2020, folders of people with a gaze.csv, or rendered[:SETUP]."""
    kind: GazeKind = "model"
    """Whether to learn from the eye's landmarks (model) or from ResNet50's features (appearance)."""
    camera: Annotated[OptionalName, arg(metavar="NAME")] = None
    """A name for the camera set-up; the data's name by default."""
    segmenter: Name = "default"
    """A segmenter, or `masks` for the data set's own."""
    backbone: OptionalName = None
    """resnet50, resnet50-a1 or a file. By default the first, or the second if Hugging Face refuses it."""
    paper: Flag = False
    """Use the style paper's network, training and features, in place of ours."""
    epochs: OptionalInt = None
    """Passes over the data: by default 200 for the kind model, 40 for appearance, and 500 with --paper."""
    rate: OptionalFloat = None
    """The peak learning rate: by default 1e-2 for the kind model, 1e-3 for appearance, and 1e-5 with --paper."""
    people: int = 250
    """How many people to render, with 16 pictures each."""
    seed: int = 42
    """Decides the first weights, the held-out people and the order of examples."""

    @property
    def recipe(self) -> HeadRecipe:
        """The head's recipe, with the options that were given."""
        recipe = PAPER_GAZE_HEAD if self.paper else GAZE_HEADS[self.kind]
        if self.epochs is not None:
            recipe = replace(recipe, epochs=self.epochs)
        if self.rate is not None:
            recipe = replace(recipe, rate=self.rate)
        return replace(recipe, seed=self.seed)


def _labelled_samples(config: GazeTraining) -> list[Sample]:
    samples = open_dataset(config.data, people=config.people, shots=RENDERED_SHOTS, first=0)
    labelled = [sample for sample in samples if sample.gaze is not None]
    if not labelled:
        advice = "gaze.csv needs rows of file,x,y,z, as in person/1.png,0,0,1"
        raise InputError(f"{config.data}: has no gaze labels; {advice}")
    return labelled


def _window_for(eyes: Sequence[Eye]) -> int:
    """Return the side in pixels of a square that holds a typical iris, with a margin."""
    radii = [eye.outline.limbus.major for eye in eyes if eye.outline is not None]
    radius = np.median(radii) if radii else min(eyes[0].image.shape) / 4
    return int(WINDOW_IN_LIMBUS_RADII * radius)


def train_gaze(out: Path, config: GazeTraining) -> Path:
    """Train in the run folder `out`, and return the checkpoint."""
    config.recipe.check()
    check_batch(config.recipe.batch)
    check_range("--people", config.people, at_least=2)
    train, test = split_by_person(_labelled_samples(config), config.seed)
    samples = train + test
    directions = np.array([sample.gaze for sample in samples], np.float32)
    tested = np.arange(len(samples)) >= len(train)

    segmenter = segmenter_or_masks(config.segmenter)
    typical_eyes = list(eyes_of(train[:: len(train) // EYES_TO_SIZE_THE_WINDOW + 1], segmenter))
    shape = typical_eyes[0].image.shape
    window = None if config.paper else _window_for(typical_eyes)
    recorded = recorded_settings(out)
    tilts = recorded.get("tilts", False) if recorded else not config.paper  # release 0.1.0 began runs without them
    resnet = None
    if config.kind == "appearance":
        resnet = load_resnet(config.backbone or recorded_backbone(recorded.get("backbone")))
    backbone = None if resnet is None else describe_backbone(resnet)
    features = gaze_features(resnet, window, tilts)

    def describe(eyes: list[Eye]) -> np.ndarray:
        if any(eye.image.shape != shape for eye in eyes):
            raise InputError(f"{config.data}: holds images of several sizes; a gaze model is for one camera")
        return features(eyes)

    settings = asdict(config) | {"backbone": backbone, "tilts": tilts}
    inputs = [config.data, config.segmenter]
    with training_run(out, settings, datasets=[samples], inputs=inputs, weights=[version_of(segmenter)]) as run:
        table, is_open = feature_rows(run.work, "features", samples, segmenter, describe, key=window)
        train_rows = is_open & ~tested
        test_rows = is_open & tested
        if not train_rows.any() or not test_rows.any():
            raise InputError(f"{config.data}: needs open eyes both among the training and among the held-out people")
        train_set = GazeExamples(table[train_rows], directions[train_rows])
        test_set = GazeExamples(table[test_rows], directions[test_rows])
        noise = landmark_noise(train_set.features) if tilts and resnet is None else None
        fitted = fit_gaze(config.recipe, train_set, test_set, noise, trainer=run.fit)
        return run.finish(
            fitted.head,
            camera=config.camera or Path(config.data).name,
            shape=shape,
            kind=config.kind,
            window=window,
            tilts=tilts,
            backbone=backbone,
            error=fitted.error,
            error_of_mean=fitted.error_of_mean,
            found=is_open[tested].mean(),
        )
