"""Training and fine-tuning a segmenter."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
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
from irisjax.models.unet import SIDE, UNet
from irisjax.ops.metrics import iou
from irisjax.parallel.cores import thread_map
from irisjax.runs.training import check_batch, training_run
from irisjax.segmentation import augment
from irisjax.segmentation.learning import own_optimiser, published_optimiser, segmentation_loss
from irisjax.segmentation.masks import complete_labels
from irisjax.segmentation.networks import adapter_for
from irisjax.segmentation.views import training_view
from irisjax.segmentation.windows import shrink
from irisjax.training.loop import MAX_STEPS, Plan, check_rate, check_seed, warm_cosine
from irisjax.weights.segmenters import load_segmenter
from irisjax.workflows.options import OptionalFloat, OptionalName

STORED_SIDE = 176  # pixels; larger than our network's pictures, so that zooming in stays sharp
SIDE_MULTIPLE = 32  # of the published networks' pictures
SHOTS = 12  # of each rendered person
HELD_OUT_PICTURES = 64  # of each data set
RATE_ANEW, RATE_OWN, RATE_PUBLISHED = 4e-3, 1e-3, 2e-4

Shape = tuple[int, int]


@dataclass(frozen=True)
class SegmenterTraining:
    """What to train on, and how."""

    data: Annotated[tuple[str, ...], arg(metavar="NAME|PATH...")] = ("rendered",)
    """Labelled data sets; masks of the iris alone will do."""
    shares: Annotated[tuple[float, ...], arg(help_behavior_hint="")] = ()
    """How often each data set is drawn from; equally by default."""
    start: OptionalName = None
    """A segmenter to fine-tune: default, ritnet or a path. Without one, ours is trained anew."""
    steps: int = 6000
    """How many batches to learn from."""
    batch: int = 32
    """Pictures in a batch, on all devices together."""
    rate: OptionalFloat = None
    """Peak learning rate: by default 4e-3 anew, 1e-3 to fine-tune ours and 2e-4 for other networks."""
    people: int = 1500
    """Rendered people, with 12 pictures each."""
    seed: int = 0
    """Decides the first weights, the held-out people and the examples."""


def _check(config: SegmenterTraining) -> None:
    check_range("steps", config.steps, at_least=1, at_most=MAX_STEPS)
    check_range("people", config.people, at_least=2, at_most=FIRST_UNSEEN_PERSON)
    check_batch(config.batch)
    check_rate(config.rate)
    check_seed(config.seed)
    if not config.data:
        raise InputError("`data`: give at least one data set")
    are_positive = all(0 < share < math.inf for share in config.shares)
    if not are_positive or len(config.shares) not in (0, len(config.data)):
        raise InputError("`shares`: give one positive number for each data set")


def _read_view(person: int, shot: int) -> tuple[np.ndarray, np.ndarray]:
    eye = training_view(person, shot)
    return eye.image, eye.labels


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


def _pairs(samples: Sequence[Sample], shape: Shape) -> Iterator[np.ndarray]:
    """Yield each sample's picture and labels as `[2, H, W]`."""

    def pair(sample: Sample) -> np.ndarray:
        image, mask = sample.read()
        if mask is None:
            raise InputError(f"{sample.name}: has no mask; a labelled data set has `images` and `masks` folders")
        labels = complete_labels(mask) if mask.dtype == bool else mask
        return np.stack([shrink(image, shape), cv2.resize(labels, shape[::-1], interpolation=cv2.INTER_NEAREST_EXACT)])

    return thread_map(pair, samples)


def _shapes(model: Any, first: Sample) -> tuple[Shape, Shape]:
    """Return the size at which pictures are stored, and the size at which the model is shown them."""
    if isinstance(model, UNet):
        return (STORED_SIDE, STORED_SIDE), (SIDE, SIDE)
    image, _ = first.read()
    height, width = (math.ceil(side / SIDE_MULTIPLE) * SIDE_MULTIPLE for side in image.shape)
    return (height, width), (height, width)


def _optimiser(model: Any, config: SegmenterTraining) -> optax.GradientTransformation:
    if not isinstance(model, UNet):
        return published_optimiser(warm_cosine(config.rate or RATE_PUBLISHED, config.steps))
    default_rate = RATE_OWN if config.start else RATE_ANEW
    return own_optimiser(warm_cosine(config.rate or default_rate, config.steps))


def _held_out_scores(model: Any, held_out: Sequence[np.ndarray]) -> dict[str, float]:
    network = adapter_for(model)
    scores = {}
    for number, pairs in enumerate(held_out):
        images, labels = pairs.swapaxes(0, 1)
        found = np.stack([prediction.labels for prediction in network.predict(list(images))])
        scores[f"held-out iris IoU, set {number}"] = float(iou(found == IRIS, labels == IRIS).mean())
    return scores


def _plan(
    model: Any, pools: list[np.ndarray], held_out: list[np.ndarray], shape: Shape, config: SegmenterTraining
) -> Plan:
    shares = np.array(config.shares or [1.0] * len(pools))
    prepare = adapter_for(model).prepare

    def example(position: int, rng: np.random.Generator) -> dict[str, np.ndarray]:
        pool = pools[rng.choice(len(pools), p=shares / shares.sum())]
        drawn = augment.example(pool, shape, rng, one_eye_only=not isinstance(model, UNet))
        return drawn | {"image": prepare(drawn["image"])}

    return Plan(
        model,
        segmentation_loss,
        example,
        _optimiser(model, config),
        steps=config.steps,
        batch=config.batch,
        seed=config.seed,
        evaluate=partial(_held_out_scores, held_out=held_out),
    )


def train_segmenter(out: Path, config: SegmenterTraining) -> Path:
    """Train in the run folder `out`, or go on training there, and return the checkpoint."""
    _check(config)
    datasets = [_samples(data, config.people) for data in config.data]
    start = load_segmenter(config.start) if config.start else None
    model = start.model if start else UNet(rngs=nnx.Rngs(config.seed))
    stored_shape, shown_shape = _shapes(model, datasets[0][0])
    inputs = [*config.data, config.start]
    weights = [start.name if start else None]
    with training_run(out, asdict(config), datasets=datasets, inputs=inputs, weights=weights) as run:
        pools, held_out = [], []
        for number, samples in enumerate(datasets):
            labelled = [sample for sample in samples if sample.split != "test"]  # OpenEDS2019 came without test labels
            learnt, tested = split_by_person(labelled, config.seed)
            pools.append(run.rows(f"cache-{number}", learnt, partial(_pairs, shape=stored_shape)))
            spread = tested[:: max(len(tested) // HELD_OUT_PICTURES, 1)][:HELD_OUT_PICTURES]
            held_out.append(np.stack(list(_pairs(spread, stored_shape))))
        trained = run.fit(_plan(model, pools, held_out, shown_shape, config))
        return run.finish(trained.model, data=[Path(data).name for data in config.data])
