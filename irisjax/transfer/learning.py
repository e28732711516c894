"""How the style network learns: it restyles an iris, and VGG judges the finished picture by the style loss."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import optax
from flax import nnx
from jax.flatten_util import ravel_pytree
from jaxtyping import Array, Float, UInt8

from irisjax.errors import check_range
from irisjax.eye import GLINT_LEVEL
from irisjax.models.fast_vgg import fastest_network
from irisjax.models.style_network import StyleNetwork
from irisjax.models.vgg import VGG
from irisjax.ops.crops import masked_crop
from irisjax.training.loop import (
    MAX_BATCH,
    MAX_STEPS,
    MUON_UPDATE_RMS,
    Metrics,
    Plan,
    check_rate,
    check_seed,
    warm_cosine,
)
from irisjax.transfer.canvas import Canvas
from irisjax.transfer.objective import Objective, Targets
from irisjax.transfer.one_pass import restyled
from irisjax.transfer.optimise import PRECISION
from irisjax.transfer.start import matched

STYLE_ALONE = Objective(content_layers=())  # the network changes too little for the content loss to matter
CHANGE_WEIGHT = 10.0  # of the mean squared change of the pixels, beside the logarithm of the style loss
MAX_GRADIENT_NORM = 1.0
PASSES = 2
STYLES_DRAWN = (1, 4, 16, 64)  # for one example, each as often


@dataclass(frozen=True)
class StyleRecipe:
    """How the style network is trained."""

    steps: int = 8000
    """How many batches to learn from."""
    batch: int = 2
    """How many pairs of irises a batch holds."""
    rate: float = 5e-3
    """The peak learning rate."""
    seed: int = 0
    """Decides the first weights and the pairs."""

    def check(self) -> None:
        """Raise `InputError` if a value is out of range."""
        check_range("steps", self.steps, at_least=1, at_most=MAX_STEPS)
        check_range("batch", self.batch, at_least=1, at_most=MAX_BATCH)
        check_rate(self.rate)
        check_seed(self.seed)


def _canvas(iris: UInt8[Array, "H W"]) -> Canvas:
    return Canvas(image=iris / jnp.float32(255), iris=iris <= GLINT_LEVEL, brightest=GLINT_LEVEL / 255)


def _crop(iris: UInt8[Array, "H W"], side: int) -> Float[Array, "S S"]:
    canvas = _canvas(iris)
    return masked_crop(canvas.image, canvas.iris, side)


class StyleJudge:
    """VGG's style loss on crops of one `side`. An iris's style is kept as one row of numbers, its description."""

    def __init__(self, vgg: VGG, side: int) -> None:
        self.side = side
        prepare = partial(fastest_network, layers=STYLE_ALONE.layers, precision=PRECISION, dtype=jnp.bfloat16)
        self._vgg = jax.jit(prepare)(vgg)
        shapes = jax.eval_shape(self._targets, self._vgg, jnp.zeros((side, side), jnp.uint8))
        _, self._unravel = ravel_pytree(jax.tree.map(lambda leaf: np.zeros(leaf.shape, leaf.dtype), shapes))
        self._describe = jax.jit(lambda vgg, iris: ravel_pytree(self._targets(vgg, iris))[0])

    def _targets(self, vgg: Callable[[Array], dict[str, Array]], iris: Array) -> Targets:
        return STYLE_ALONE.targets(content={}, style=vgg(_crop(iris, self.side)))

    def describe(self, iris: np.ndarray) -> np.ndarray:
        """Return the description of a `practice_iris`."""
        return np.asarray(self._describe(self._vgg, iris))

    def loss(self, image: Float[Array, "H W"], description: Array) -> Float[Array, ""]:
        """Return an image's style loss against a description."""
        return STYLE_ALONE.loss(self._vgg(image), self._unravel(description))


def _loss(judge: StyleJudge, network: StyleNetwork, pairs: tuple[Array, ...], keys: Array) -> tuple[Array, Metrics]:
    """The logarithm lets a pair that is alike already teach as much as one that differs greatly."""

    def of_pair(content_iris: Array, style_iris: Array, description: Array) -> tuple[Array, Array]:
        canvas = _canvas(content_iris)
        content = _crop(content_iris, judge.side)
        style = _crop(style_iris, judge.side)
        picture = canvas.changed(restyled(network, content, style, canvas.reach(judge.side)) - content)
        image = canvas.crop_of(picture, content)
        style_loss = judge.loss(image, description)
        change = jnp.square(image - matched(content, style)).mean()
        return jnp.log1p(style_loss) + CHANGE_WEIGHT * change, style_loss

    losses, style_losses = jax.vmap(of_pair)(*pairs)
    return losses.mean(), {"style loss": style_losses.mean()}


def untaught(seed: int, start: StyleNetwork | None) -> StyleNetwork:
    """Return the network that training begins with. It has the layers of `start`, if there is one."""
    widths = {} if start is None else {"widths": start.config["widths"]}
    network = StyleNetwork(**widths, passes=PASSES, reads_mask=True, rngs=nnx.Rngs(seed))
    if start is not None:
        nnx.update(network, nnx.state(start))
    return network


def style_plan(
    network: StyleNetwork, judge: StyleJudge, irises: np.ndarray, descriptions: np.ndarray, recipe: StyleRecipe
) -> Plan[StyleNetwork]:
    """Return the plan that trains a network on pairs of `practice_iris`es `[N, H, W]`, with their descriptions.

    Each style is the most alike of a few random ones, since most pairs in use come from one camera.
    """

    def example(position: int, rng: np.random.Generator) -> tuple[np.ndarray, ...]:
        count = min(rng.choice(STYLES_DRAWN) + 1, len(irises))
        content, *styles = rng.choice(len(irises), count, replace=False)
        style = styles[np.square(descriptions[styles] - descriptions[content]).sum(1).argmin()]
        mirrored = irises[content, :, :: rng.choice([1, -1])]
        return mirrored, irises[style], descriptions[style]

    muon = optax.contrib.muon(warm_cosine(recipe.rate, recipe.steps), consistent_rms=MUON_UPDATE_RMS)
    optimiser = optax.chain(optax.clip_by_global_norm(MAX_GRADIENT_NORM), muon)
    loss = partial(_loss, judge)
    return Plan(network, loss, example, optimiser, steps=recipe.steps, batch=recipe.batch, seed=recipe.seed)
