"""Training Argus on a data set, from strips that are unwrapped once."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path

import numpy as np
from flax import nnx

from irisjax.data.datasets import is_rendered, open_dataset, split_by_person
from irisjax.errors import check_range
from irisjax.eye import Eye
from irisjax.models.argus import Argus, HeadKind
from irisjax.recognition.argus_training import ArgusRecipe, fit_argus
from irisjax.recognition.matchers import ArgusMatcher, strips_of
from irisjax.recognition.scores import equal_error_rate, pair_scores
from irisjax.runs.training import check_batch, training_run
from irisjax.weights.matchers import load_argus
from irisjax.weights.store import model_digest
from irisjax.workflows.eyes import MASKS, feature_rows, segmenter_or_masks, version_of
from irisjax.workflows.options import Name, OptionalName

RENDERED_SHOTS = 3
MOST_TEST_IMAGES = 96


@dataclass(frozen=True)
class ArgusTraining(ArgusRecipe):
    """What to train on, and how."""

    data: Name = "rendered"
    """A folder with a subfolder for each eye, OpenEDS2019, or rendered[:SETUP]."""
    head: HeadKind = "sectors"
    """The last layers of a new Argus. Only sectors can match an eye that is turned; published follows AxonML."""
    start: OptionalName = None
    """An Argus to fine-tune: default or a path. Without one, training starts from random weights."""
    segmenter: OptionalName = None
    """A segmenter, or `masks`. By default rendered eyes use their masks and others the shipped segmenter."""
    people: int = 600
    """How many people to render, with three pictures each."""


def _strips_with_masks(eyes: list[Eye]) -> np.ndarray:
    return np.stack(strips_of(eyes), axis=1)


def _held_out_error(strips: np.ndarray, identities: Sequence[str], model: Argus) -> dict[str, float]:
    """Return the equal error rate, if the strips `[N, 2, R, A]` make both genuine and impostor pairs."""
    if not 1 < len(set(identities)) < len(identities):
        return {}
    matcher = ArgusMatcher(model)
    codes = matcher.codes_of_strips(strips[:, 0], strips[:, 1] > 0.5)
    scores, _ = matcher.similarity(codes, codes)
    return {"held-out EER": equal_error_rate(*pair_scores(scores, identities))}


def train_argus(out: Path, config: ArgusTraining) -> Path:
    """Train in the run folder `out`, and return the checkpoint."""
    config.check()
    check_batch(config.batch)
    check_range("--people", config.people, at_least=3)  # two to tell apart, and one to hold out
    dataset = open_dataset(config.data, people=config.people, shots=RENDERED_SHOTS, first=0)
    train, test = split_by_person(dataset, config.seed)
    samples = train + test[:MOST_TEST_IMAGES]
    segmenter = segmenter_or_masks(config.segmenter or (MASKS if is_rendered(config.data) else "default"))
    start = load_argus(config.start) if config.start else Argus(config.head, rngs=nnx.Rngs(config.seed))

    inputs = [config.data, config.segmenter, config.start]
    weights = [version_of(segmenter), model_digest(start) if config.start else None]
    with training_run(out, asdict(config), datasets=[samples], inputs=inputs, weights=weights) as run:
        strips, is_open = feature_rows(run.work, "strips", samples, segmenter, _strips_with_masks)
        identities = [sample.identity if is_open[row] else None for row, sample in enumerate(train)]
        test_rows = [row for row in range(len(train), len(samples)) if is_open[row]]
        evaluate = partial(_held_out_error, strips[test_rows], [samples[row].identity for row in test_rows])
        trained = fit_argus(start, strips, identities, config, evaluate, trainer=run.fit)
        return run.finish(trained.model, data=Path(config.data).name)
