"""Training Argus on a data set, from strips that are unwrapped once."""

from collections.abc import Hashable, Sequence
from dataclasses import asdict, dataclass, fields, replace
from functools import partial
from pathlib import Path
from typing import Annotated

import numpy as np
from flax import nnx

from irisjax.data.datasets import Sample, is_rendered, open_dataset, split_by_person
from irisjax.errors import InputError, check_range
from irisjax.eye import Eye
from irisjax.models.argus import COLUMNS, Argus, HeadKind
from irisjax.ops.polar import Preset
from irisjax.parallel.cores import chunks
from irisjax.recognition.argus_training import PUBLISHED_RECIPE, ArgusRecipe, fit_argus
from irisjax.recognition.irises import iris_numbers
from irisjax.recognition.matchers import ArgusMatcher, IrisCode, strips_of
from irisjax.recognition.scores import search_among
from irisjax.runs.training import training_run
from irisjax.training.even import shared_evenly
from irisjax.weights.matchers import load_argus
from irisjax.weights.store import model_digest
from irisjax.workflows.eyes import MASKS, feature_rows, segmenter_or_masks, version_of
from irisjax.workflows.options import NO_HINT, Flag, Name, OptionalFloat, OptionalInt, OptionalName

RENDERED_SHOTS = 3
MOST_TEST_IMAGES = 96
STRIPS_AT_ONCE = 512


@dataclass(frozen=True)
class ArgusTraining:
    """What to train on, and how."""

    data: Name = "rendered"
    """A folder with a subfolder for each eye, OpenEDS2019, or rendered[:SETUP]."""
    paper: Flag = False
    """Use the last layers, the loss and the settings of Argus's description. The options below override them."""
    head: Annotated[HeadKind | None, NO_HINT] = None
    """The last layers of a new Argus: sectors, which alone can match a turned eye, or published with --paper."""
    embed_dim: OptionalInt = None
    """The length of a new Argus's code: 3,072 or another multiple of 128 for sectors, and 128 for published."""
    polar: Annotated[Preset | None, NO_HINT] = None
    """The size of a new Argus's strips: 16x128, 32x256 by default, or 64x512."""
    start: OptionalName = None
    """An Argus to fine-tune: default or a path. Without one, training starts from random weights."""
    segmenter: OptionalName = None
    """A segmenter, or `masks`. By default rendered eyes use their masks and others the shipped segmenter."""
    people: int = 600
    """How many people to render, with three pictures each."""
    steps: OptionalInt = None
    """How many batches to learn from: 400, or 5,000 with --paper."""
    batch: OptionalInt = None
    """Eyes in a batch: 8, or 32 with --paper. It is rounded up to a multiple of the devices."""
    rate: OptionalFloat = None
    """The peak learning rate: 0.004, or 0.001 with --paper."""
    margin: OptionalFloat = None
    """How much nearer the same eye should be than a stranger: 0.8, or 0.3 with --paper."""
    phase_weight: float = 0.1
    """The weight of the loss which asks that turning an eye shifts its code."""
    seed: int = 0
    """Decides the first weights, the held-out people and the examples."""

    @property
    def recipe(self) -> ArgusRecipe:
        """The recipe, with the options that were given."""
        names = [field.name for field in fields(ArgusRecipe)]
        given = {name: value for name, value in asdict(self).items() if name in names and value is not None}
        return replace(PUBLISHED_RECIPE if self.paper else ArgusRecipe(), **given)


def _first_model(config: ArgusTraining, head: HeadKind) -> Argus:
    if config.start is None:
        return Argus(head, embed_dim=config.embed_dim, polar=config.polar or "default", rngs=nnx.Rngs(config.seed))
    if config.embed_dim is not None or config.polar is not None:
        raise InputError(f"{config.start}: a trained Argus keeps the length of its code and the size of its strips")
    return load_argus(config.start)


def _strips_with_masks(size: tuple[int, int], eyes: list[Eye]) -> np.ndarray:
    return np.stack(strips_of(eyes, size), axis=1)


def _irises(samples: Sequence[Sample], strips: np.ndarray, is_open: np.ndarray) -> list[Hashable]:
    """Return which iris each sample shows, or None if its eye is not open."""
    irises: list[Hashable] = [sample.identity if is_open[row] else None for row, sample in enumerate(samples)]
    mixed = [row for row, sample in enumerate(samples) if sample.either_eye and is_open[row]]
    if mixed:
        matcher = IrisCode()
        codes = []
        for rows in chunks(mixed, STRIPS_AT_ONCE):
            pairs = strips[rows].repeat(max(COLUMNS // strips.shape[-1], 1), axis=-1)  # an iris code's least width
            codes.append(matcher.codes_of_strips(pairs[:, 0], pairs[:, 1] > 0.5))
        numbers = iris_numbers(np.concatenate(codes), [samples[row].identity for row in mixed])
        for row, number in zip(mixed, numbers.tolist(), strict=True):
            irises[row] = number
    return irises


def _held_out_error(strips: np.ndarray, identities: Sequence[str], model: Argus) -> dict[str, float]:
    """Return the equal error rate, if the strips `[N, 2, R, A]` give both genuine and impostor scores."""
    if not 1 < len(set(identities)) < len(identities):
        return {}
    matcher = ArgusMatcher(model)
    codes = matcher.codes_of_strips(strips[:, 0], strips[:, 1] > 0.5)
    scores, _ = matcher.similarity(codes, codes)
    return {"held-out EER": search_among(scores, identities).eer}


def train_argus(out: Path, config: ArgusTraining) -> Path:
    """Train in the run folder `out`, and return the checkpoint."""
    config.recipe.check()
    recipe = replace(config.recipe, batch=shared_evenly(config.recipe.batch))
    check_range("people", config.people, at_least=3)  # two to tell apart, and one to hold out
    dataset = open_dataset(config.data, people=config.people, shots=RENDERED_SHOTS, first=0)
    train, test = split_by_person(dataset, config.seed)
    samples = train + test[:MOST_TEST_IMAGES]
    segmenter = segmenter_or_masks(config.segmenter or (MASKS if is_rendered(config.data) else "default"))
    head = config.head or ("published" if config.paper else "sectors")
    start = _first_model(config, head)

    settings = asdict(config) | asdict(recipe) | {"head": head}
    inputs = [config.data, config.segmenter, config.start]
    weights = [version_of(segmenter), model_digest(start) if config.start else None]
    with training_run(out, settings, datasets=[samples], inputs=inputs, weights=weights) as run:
        strips, is_open = feature_rows(run.work, "strips", samples, segmenter, partial(_strips_with_masks, start.size))
        test_rows = [row for row in range(len(train), len(samples)) if is_open[row]]
        evaluate = partial(_held_out_error, strips[test_rows], [samples[row].identity for row in test_rows])
        trained = fit_argus(start, strips, _irises(train, strips, is_open), recipe, evaluate, trainer=run.fit)
        return run.finish(trained.model, data=Path(config.data).name)
