"""Training the style network on rendered irises, whose pictures and styles are computed once."""

from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path

from irisjax.errors import check_range
from irisjax.runs.training import training_run
from irisjax.segmentation.crops import CROP_SIDE
from irisjax.training.even import shared_evenly
from irisjax.transfer.learning import StyleJudge, StyleRecipe, style_plan, untaught
from irisjax.transfer.practice import practice_iris
from irisjax.weights.published import describe_backbone, load_vgg
from irisjax.weights.store import model_digest
from irisjax.weights.style_networks import load_style_network
from irisjax.workflows.options import OptionalName

MOST_PEOPLE = 100_000


@dataclass(frozen=True)
class StylizerTraining(StyleRecipe):
    """What to train on, and how."""

    people: int = 1200
    """How many irises to render."""
    backbone: OptionalName = None
    """The VGG that judges the style: vgg19, vgg16 or a path. By default, the one that `irisjax stylize` takes."""
    start: OptionalName = None
    """A network to train further: default or a path. Without one, training starts from random weights."""


def train_stylizer(out: Path, config: StylizerTraining) -> Path:
    """Train in the run folder `out`, and return the checkpoint."""
    config.check()
    config = replace(config, batch=shared_evenly(config.batch))
    check_range("people", config.people, at_least=2, at_most=MOST_PEOPLE)
    vgg = load_vgg(config.backbone)
    backbone = describe_backbone(vgg)
    start = untaught(config.seed, load_style_network(config.start) if config.start else None)
    people = range(config.people)

    weights = [backbone, model_digest(start)]
    with training_run(out, asdict(config), inputs=[config.backbone, config.start], weights=weights) as run:
        irises = run.work.remember_rows("irises", config.people, people, partial(map, practice_iris))
        judge = StyleJudge(vgg, CROP_SIDE)
        descriptions = run.work.remember_rows("descriptions", backbone, list(irises), partial(map, judge.describe))
        trained = run.fit(style_plan(start, judge, irises, descriptions, config))
        return run.finish(trained.model, backbone=backbone)
