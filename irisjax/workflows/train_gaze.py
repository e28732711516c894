"""Training a gaze model for one camera set-up."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Annotated

import numpy as np
from tyro.conf import arg

from irisjax.data.datasets import Sample, limited, open_dataset, split_by_person
from irisjax.data.run_file import recorded_settings
from irisjax.errors import InputError, check_range
from irisjax.eye import Eye
from irisjax.gaze.fine_tuning import FINE_TUNING, FrameFeatures, fine_tuning_plan
from irisjax.gaze.learnt import (
    GAZE_HEADS,
    PAPER_GAZE_HEAD,
    TEST_ERROR,
    GazeExamples,
    GazeKind,
    fit_gaze,
    gaze_features,
    landmark_noise,
)
from irisjax.models.heads import Head
from irisjax.models.layers import Model
from irisjax.models.resnet import GazeNetwork, ResNet50
from irisjax.ops.metrics import angular_error
from irisjax.parallel.cores import chunks, thread_map
from irisjax.runs.training import training_run
from irisjax.runs.work import WorkFolder
from irisjax.segmentation.segmenter import Segmenter
from irisjax.training.even import shared_evenly
from irisjax.training.heads import HeadRecipe, predict
from irisjax.training.loop import Trained, Trainer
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
    """Use the style paper's network, training and features. For the kind appearance, that trains ResNet50 too."""
    epochs: OptionalInt = None
    """Passes over the data: 200 for the kind model and 40 for appearance, or 500 and 150 with --paper."""
    rate: OptionalFloat = None
    """The peak learning rate: by default 1e-2 for the kind model, 1e-3 for appearance, and 1e-5 with --paper."""
    people: int = 250
    """How many people to render, with 16 pictures each."""
    limit: OptionalInt = None
    """For a trial, learn from at most this many pictures, and test on at most as many."""
    seed: int = 42
    """Decides the first weights, the held-out people and the order of examples."""

    def recipe(self, fine_tuned: bool) -> HeadRecipe:
        """Return the recipe, with the options that were given, and a batch that the devices can share."""
        recipe = PAPER_GAZE_HEAD if self.paper else GAZE_HEADS[self.kind]
        if fine_tuned:
            recipe = FINE_TUNING
        if self.epochs is not None:
            recipe = replace(recipe, epochs=self.epochs)
        if self.rate is not None:
            recipe = replace(recipe, rate=self.rate)
        return replace(recipe, batch=shared_evenly(recipe.batch), seed=self.seed)


def gaze_split(samples: Sequence[Sample], limit: int | None, seed: int) -> tuple[list[Sample], list[Sample]]:
    """Return the samples with gaze labels that a model learns from, and those that it is tested on."""
    labelled = [sample for sample in samples if sample.gaze is not None]
    if not labelled:
        advice = "gaze.csv needs rows of file,x,y,z, as in person/1.png,0,0,1"
        raise InputError(f"{samples[0].name}: has no gaze label, nor has any other picture; {advice}")
    train, test = split_by_person(labelled, seed)
    return limited(train, limit), limited(test, limit)


def _window_for(eyes: Sequence[Eye]) -> int:
    """Return the side in pixels of a square that holds a typical iris, with a margin."""
    radii = [eye.outline.limbus.major for eye in eyes if eye.outline is not None]
    radius = np.median(radii) if radii else min(eyes[0].image.shape) / 4
    return int(WINDOW_IN_LIMBUS_RADII * radius)


def _directions(samples: Sequence[Sample]) -> np.ndarray:
    return np.array([sample.gaze for sample in samples], np.float32)


def _check_size(image: np.ndarray, shape: tuple[int, ...], config: GazeTraining) -> None:
    if image.shape != shape:
        raise InputError(f"{config.data}: holds images of several sizes; a gaze model is for one camera")


def fine_tune(
    resnet: ResNet50, config: GazeTraining, train: Sequence[Sample], test: Sequence[Sample], trainer: Trainer
) -> Trained[GazeNetwork]:
    """Train ResNet50 and a head on whole frames. That needs no segmenter."""
    shape = train[0].read()[0].shape

    def image_of(sample: Sample) -> np.ndarray:
        image, _ = sample.read()
        _check_size(image, shape, config)
        return image

    def evaluate(network: GazeNetwork) -> dict[str, float]:
        features = FrameFeatures(network).of_images
        batches = ([np.stack(images)] for images in chunks(thread_map(image_of, test), features.capacity))
        outputs = np.concatenate([predict(network.head, rows) for rows in features.stream(batches)])
        return {TEST_ERROR: angular_error(outputs, _directions(test)).mean()}

    recipe = config.recipe(fine_tuned=True)
    return trainer(fine_tuning_plan(resnet, recipe, lambda row: image_of(train[row]), _directions(train), evaluate))


def _train_head(
    work: WorkFolder,
    trainer: Trainer,
    config: GazeTraining,
    train: list[Sample],
    test: list[Sample],
    segmenter: Segmenter | None,
    resnet: ResNet50 | None,
    tilts: bool,
) -> tuple[Head, dict[str, object]]:
    """Train a head on fixed features, and return it with its notes."""
    samples = train + test
    typical_eyes = list(eyes_of(train[:: len(train) // EYES_TO_SIZE_THE_WINDOW + 1], segmenter))
    window = None if config.paper else _window_for(typical_eyes)
    features = gaze_features(resnet, window, tilts)

    def describe(eyes: list[Eye]) -> np.ndarray:
        for eye in eyes:
            _check_size(eye.image, typical_eyes[0].image.shape, config)
        return features(eyes)

    table, is_open = feature_rows(work, "features", samples, segmenter, describe, key=window)
    tested = np.arange(len(samples)) >= len(train)
    train_rows = is_open & ~tested
    test_rows = is_open & tested
    if not train_rows.any() or not test_rows.any():
        raise InputError(f"{config.data}: needs open eyes both among the training and among the held-out people")
    directions = _directions(samples)
    train_set = GazeExamples(table[train_rows], directions[train_rows])
    test_set = GazeExamples(table[test_rows], directions[test_rows])
    noise = landmark_noise(train_set.features) if tilts and resnet is None else None
    fitted = fit_gaze(config.recipe(fine_tuned=False), train_set, test_set, noise, trainer=trainer)
    errors = {"error": fitted.error, "error_of_mean": fitted.error_of_mean, "found": is_open[tested].mean()}
    return fitted.head, {"window": window, "tilts": tilts, **errors}


def train_gaze(out: Path, config: GazeTraining, trainer: Trainer | None = None) -> Path:
    """Train in the run folder `out`, and return the checkpoint. A `trainer` replaces the folder's own."""
    recorded = recorded_settings(out)  # a run goes on with the features that it began with
    tilts = recorded.get("tilts", False) if recorded else not config.paper
    fine_tuned = recorded.get("fine_tuned", False) if recorded else config.paper and config.kind == "appearance"
    recipe = config.recipe(fine_tuned)
    recipe.check()
    check_range("people", config.people, at_least=2)
    samples = open_dataset(config.data, people=config.people, shots=RENDERED_SHOTS, first=0)
    train, test = gaze_split(samples, config.limit, config.seed)
    segmenter = None if fine_tuned else segmenter_or_masks(config.segmenter)
    resnet = None
    if config.kind == "appearance":
        resnet = load_resnet(config.backbone or recorded_backbone(recorded.get("backbone")))
    backbone = None if resnet is None else describe_backbone(resnet)

    settings = asdict(config) | {"backbone": backbone, "tilts": tilts, "fine_tuned": fine_tuned}
    del settings["limit"]  # it changes the data, and so trains anew
    weights = [version_of(segmenter)]
    if recipe.batch != PAPER_GAZE_HEAD.batch:
        weights.append(f"batch {recipe.batch}")  # a checkpoint's step counts batches
    inputs = [config.data, config.segmenter]
    with training_run(out, settings, datasets=[train + test], inputs=inputs, weights=weights) as run:
        model: Model
        if resnet is not None and fine_tuned:
            model, history = fine_tune(resnet, config, train, test, trainer or run.fit)
            notes: dict[str, object] = {"error": history[-1][TEST_ERROR]}
        else:
            model, notes = _train_head(run.work, trainer or run.fit, config, train, test, segmenter, resnet, tilts)
        camera = config.camera or Path(config.data).name
        shape = train[0].read()[0].shape
        return run.finish(model, camera=camera, shape=shape, kind=config.kind, backbone=backbone, **notes)
