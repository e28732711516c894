"""Training and fine-tuning a segmenter, and training the detector."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import cv2
import numpy as np
import optax
from flax import nnx
from tyro.conf import arg

from irisjax.data.datasets import FIRST_UNSEEN_PERSON, Sample, open_dataset, split_by_person
from irisjax.errors import InputError, check_range
from irisjax.eye import IRIS
from irisjax.models.unet import SIDE, Detector, UNet
from irisjax.ops.metrics import iou
from irisjax.parallel.cores import thread_map
from irisjax.runs.training import TrainingRun, training_run
from irisjax.segmentation import augment, scenes
from irisjax.segmentation.augment import Shape
from irisjax.segmentation.learning import detection_loss, own_optimiser, published_optimiser, segmentation_loss
from irisjax.segmentation.masks import complete_labels, whole_labels
from irisjax.segmentation.networks import adapter_for
from irisjax.segmentation.views import training_planes
from irisjax.segmentation.windows import shrink
from irisjax.training.even import shared_evenly
from irisjax.training.loop import MAX_BATCH, MAX_STEPS, Plan, check_rate, check_seed, warm_cosine
from irisjax.weights.segmenters import load_network
from irisjax.workflows.options import OptionalFloat, OptionalName

STORED_SIDE = 176  # pixels; larger than our network's pictures, so that zooming in stays sharp
SIDE_MULTIPLE = 32  # of the published networks' pictures
SHOTS = 12  # of each rendered person
HELD_OUT_PICTURES = 64  # of each data set
RATE_ANEW, RATE_OWN, RATE_PUBLISHED = 4e-3, 1e-3, 2e-4


@dataclass(frozen=True)
class SegmenterTraining:
    """What to train on, and how."""

    data: Annotated[tuple[str, ...], arg(metavar="NAME|PATH...")] = ("rendered",)
    """Labelled data sets; masks of the iris alone will do."""
    shares: Annotated[tuple[float, ...], arg(help_behavior_hint="")] = ()
    """How often each data set is drawn from; equally by default."""
    start: OptionalName = None
    """A network to fine-tune: default, a path, or for a segmenter ritnet. Without one, ours is trained anew."""
    steps: int = 6000
    """How many batches to learn from."""
    batch: int = 32
    """Pictures in a batch, on all devices together. It is rounded up to a multiple of the devices."""
    rate: OptionalFloat = None
    """Peak learning rate: by default 4e-3 anew, 1e-3 to fine-tune ours and 2e-4 for other networks."""
    people: int = 1500
    """Rendered people, with 12 pictures each."""
    seed: int = 0
    """Decides the first weights, the held-out people and the examples."""


def _check(config: SegmenterTraining) -> None:
    check_range("steps", config.steps, at_least=1, at_most=MAX_STEPS)
    check_range("people", config.people, at_least=2, at_most=FIRST_UNSEEN_PERSON)
    check_range("batch", config.batch, at_least=1, at_most=MAX_BATCH)
    check_rate(config.rate)
    check_seed(config.seed)
    if not config.data:
        raise InputError("`data`: give at least one data set")
    are_positive = all(0 < share < math.inf for share in config.shares)
    if not are_positive or len(config.shares) not in (0, len(config.data)):
        raise InputError("`shares`: give one positive number for each data set")


def _read_view(person: int, shot: int) -> tuple[np.ndarray, np.ndarray]:
    """Return a rendered picture, and in place of its mask `[2, H, W]`: its labels and its whole labels."""
    planes = training_planes(person, shot, STORED_SIDE)
    return planes[0], planes[1:]


def _samples(data: str, people: int) -> list[Sample]:
    """Return a data set's samples. Plain `rendered` stands for views from every kind of camera."""
    if data != "rendered":
        return open_dataset(data, people=people, shots=SHOTS, first=0)
    return [
        Sample(
            name=f"{person}/{shot:03}",
            identity=str(person),
            person=str(person),
            read=partial(_read_view, person, shot),
            rendered_from=f"training view {person} {shot}",
        )
        for person, shot in np.ndindex(people, SHOTS)
    ]


def _planes(samples: Sequence[Sample], shape: Shape) -> Iterator[np.ndarray]:
    """Yield each sample's picture, labels and whole labels as `[3, H, W]`."""

    def planes(sample: Sample) -> np.ndarray:
        image, mask = sample.read()
        if mask is None:
            raise InputError(f"{sample.name}: has no mask; a labelled data set has `images` and `masks` folders")
        labels = complete_labels(mask) if mask.dtype == bool else mask
        both = (labels, whole_labels(image, labels)) if labels.shape == image.shape else labels
        resized = [cv2.resize(plane, shape[::-1], interpolation=cv2.INTER_NEAREST_EXACT) for plane in both]
        return np.stack([shrink(image, shape), *resized])

    return thread_map(planes, samples)


def _shapes(model: Any, first: Sample) -> tuple[Shape, Shape]:
    """Return the size at which pictures are stored, and the size at which the model is shown them."""
    if isinstance(model, UNet | Detector):
        return (STORED_SIDE, STORED_SIDE), (SIDE, SIDE)
    image, _ = first.read()
    height, width = (math.ceil(side / SIDE_MULTIPLE) * SIDE_MULTIPLE for side in image.shape)
    return (height, width), (height, width)


def _optimiser(model: Any, config: SegmenterTraining) -> optax.GradientTransformation:
    if not isinstance(model, UNet | Detector):
        return published_optimiser(warm_cosine(config.rate or RATE_PUBLISHED, config.steps))
    default_rate = RATE_OWN if config.start else RATE_ANEW
    return own_optimiser(warm_cosine(config.rate or default_rate, config.steps))


def _held_out_scores(model: Any, held_out: Sequence[np.ndarray]) -> dict[str, float]:
    network = adapter_for(model)
    scores = {}
    for number, planes in enumerate(held_out):
        images, labels, _ = planes.swapaxes(0, 1)
        found = np.stack([prediction.labels for prediction in network.predict(list(images))])
        scores[f"held-out iris IoU, set {number}"] = float(iou(found == IRIS, labels == IRIS).mean())
    return scores


class _Data:
    """The data sets' labelled pictures at one size: a pool of each to learn from, and a few of each to test on."""

    def __init__(self, run: TrainingRun, datasets: list[list[Sample]], shape: Shape, config: SegmenterTraining) -> None:
        shares = np.array(config.shares or [1.0] * len(datasets))
        self._shares = shares / shares.sum()
        self._pools, self.held_out = [], []
        for number, samples in enumerate(datasets):
            labelled = [sample for sample in samples if sample.split != "test"]  # OpenEDS2019 came without test labels
            learnt, tested = split_by_person(labelled, config.seed)
            self._pools.append(run.rows(f"pool-{number}", learnt, partial(_planes, shape=shape)))
            spread = tested[:: max(len(tested) // HELD_OUT_PICTURES, 1)][:HELD_OUT_PICTURES]
            self.held_out.append(np.stack(list(_planes(spread, shape))))

    def pool(self, rng: np.random.Generator) -> np.ndarray:
        """Return one data set's pool, drawn by the shares."""
        return self._pools[rng.choice(len(self._pools), p=self._shares)]


def _plan(model: Any, data: _Data, shape: Shape, config: SegmenterTraining) -> Plan:
    plan = partial(Plan, model, steps=config.steps, batch=config.batch, seed=config.seed)
    if isinstance(model, Detector):
        return plan(detection_loss, lambda _, rng: scenes.example(data.pool(rng), rng), _optimiser(model, config))
    prepare = adapter_for(model).prepare

    def example(position: int, rng: np.random.Generator) -> dict[str, np.ndarray]:
        drawn = augment.example(data.pool(rng), shape, rng, own_network=isinstance(model, UNet))
        return drawn | {"image": prepare(drawn["image"])}

    evaluate = partial(_held_out_scores, held_out=data.held_out)
    return plan(segmentation_loss, example, _optimiser(model, config), evaluate=evaluate)


def _train(out: Path, config: SegmenterTraining, model: Any, weights: str | None) -> Path:
    config = replace(config, batch=shared_evenly(config.batch))
    datasets = [_samples(data, config.people) for data in config.data]
    stored_shape, shown_shape = _shapes(model, datasets[0][0])
    inputs = [*config.data, config.start]
    with training_run(out, asdict(config), datasets=datasets, inputs=inputs, weights=[weights]) as run:
        trained = run.fit(_plan(model, _Data(run, datasets, stored_shape, config), shown_shape, config))
        return run.finish(trained.model, data=[Path(data).name for data in config.data])


def train_segmenter(out: Path, config: SegmenterTraining) -> Path:
    """Train in the run folder `out`, or go on training there, and return the checkpoint."""
    _check(config)
    if config.start is None:
        return _train(out, config, UNet(judges=True, rngs=nnx.Rngs(config.seed)), weights=None)
    return _train(out, config, *load_network(config.start, "segmenter"))


def train_detector(out: Path, config: SegmenterTraining) -> Path:
    """Do the same for the detector. A new one takes its way down through the levels from the shipped segmenter."""
    _check(config)
    if config.start is not None:
        return _train(out, config, *load_network(config.start, "detector"))
    segmenter, name = load_network("default", "segmenter")
    model = Detector(rngs=nnx.Rngs(config.seed))
    model.enter, model.down = nnx.clone((segmenter.enter, segmenter.down))
    return _train(out, config, model, f"Detector from {name}")
