"""Style transfer by optimising a grey image: section 3.2 of the style paper."""

import math
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.tree_util import Partial
from jaxtyping import Array, ArrayLike, Float, Int

from irisjax.errors import InputError, check_range
from irisjax.models.fast_vgg import fastest_network
from irisjax.models.vgg import VGG, check_vgg
from irisjax.ops.display import png_of
from irisjax.ops.inputs import batch_shape, grey_images
from irisjax.ops.sharding import map_rows, over_items
from irisjax.parallel.devices import items_per_device
from irisjax.transfer.lbfgs import GUARDED, PLAIN, Minimisation, minimise
from irisjax.transfer.objective import ALPHA, BETA, Maps, StyleLoss, Terms
from irisjax.transfer.recipe import Recipe, make_recipe
from irisjax.transfer.start import Image, Variables, balanced_weights, matched, plain_pixels, preconditioned

PRECISION = "high"  # of VGG's float32 on an accelerator: TF32 on a GPU, as PyTorch has it
ROUNDING_LOSS = 1e-9  # for each unit of beta: what is left of the loss when the style is the content
NOISE_RANGE = (0.49, 0.51)  # faint, since deep layers do not see a start's grain, and leave it in the result
BRIGHTEST_INPUT = 2  # a brighter image surely runs to 255

Network = Callable[[Image], Maps]


class Transfer(NamedTuple):
    """The result of style transfer. Each field has the images' leading axes."""

    image: Float[Array, "... H W"]
    loss: Float[Array, "..."]
    status: Int[Array, "..."]  # a value of `irisjax.Status`
    steps: Int[Array, "..."]  # evaluations of the loss
    losses: Float[Array, "... S"]  # the start's loss, then the best after each evaluation
    kept: tuple[Float[Array, "... H W"], ...]  # the image after each of the `keep` counts

    def _repr_png_(self) -> bytes:
        return png_of(self.image)


class Loss(NamedTuple):
    """What makes up the loss, for all images of a batch."""

    network: Network
    alpha: Array
    beta: Array
    extra: Callable[..., Array] | None

    def extra_term(self, *arguments: object) -> Array:
        """Return the extra loss of one image, or zero if there is none."""
        loss = jnp.asarray(0 if self.extra is None else self.extra(*arguments), jnp.float32)
        if loss.shape != ():
            raise InputError(f"`extra_loss` must return one number for an image, not an array {list(loss.shape)}")
        return loss


def network_for(recipe: Recipe, vgg: VGG) -> Network:
    """Return VGG as the recipe runs it."""
    dtype = jnp.bfloat16 if recipe.is_quick else jnp.float32
    return fastest_network(vgg, recipe.objective.layers, precision=PRECISION, dtype=dtype)


class Goal:
    """The loss for one content and one style."""

    def __init__(self, recipe: Recipe, loss: Loss, content: Image, style: Image) -> None:
        self._network = jax.jit(lambda image: loss.network(image))  # traced once for all of its uses
        content_maps = self._network(content)
        targets = recipe.objective.targets(content=content_maps, style=self._network(style))
        self._terms = partial(recipe.objective.terms, targets=targets, alpha=loss.alpha, beta=loss.beta)
        self.at_content = self._terms(content_maps)
        self.rounding = ROUNDING_LOSS * loss.beta

    def terms(self, image: Image) -> Terms:
        """Return an image's loss, layer by layer."""
        return self._terms(self._network(image))


def search(
    recipe: Recipe, goal: Goal, variables: Variables, start: Terms, outcome: Callable[[Image], tuple[Image, Array]]
) -> Transfer:
    """Optimise one image.

    Args:
        recipe: How to search.
        goal: The paper's loss.
        variables: What the optimiser moves.
        start: The paper's loss where the variables are zero.
        outcome: Gives, for an image that the variables make, the crop that VGG is shown and the extra loss.
    """
    steering = balanced_weights(start.style) if recipe.is_quick else 1

    @partial(jax.grad, has_aux=True)
    def gradient_and_loss(point: Array) -> tuple[Array, Array]:
        crop, extra = outcome(variables.image_at(point))
        terms = goal.terms(crop)
        return terms._replace(style=steering * terms.style).total() + extra, terms.total() + extra

    def evaluate(point: Array) -> tuple[Array, Array]:
        gradient, loss = gradient_and_loss(point)
        return loss, gradient

    _, extra_at_zero = outcome(variables.image_at(jnp.zeros_like(variables.guess)))
    loss_at_zero = jnp.where(start.total() < goal.rounding, 0, start.total()) + extra_at_zero
    problem = Minimisation(evaluate, variables.guess, loss_at_zero, variables.project)
    stepping = PLAIN if recipe.paper else GUARDED
    found = minimise(problem, recipe.rule, stepping, keep=recipe.keep, differentiable=recipe.differentiable)
    return Transfer(
        image=variables.image_at(found.best),
        loss=found.progress.losses[-1],
        status=recipe.rule.status(found.progress),
        steps=found.progress.steps,
        losses=found.progress.losses,
        kept=tuple(map(variables.image_at, found.kept)),
    )


def _optimise_crop(recipe: Recipe, loss: Loss, noise: Image | None, pair: tuple[Image, Image]) -> Transfer:
    content, style = pair
    goal = Goal(recipe, loss, content, style)
    origin = content if noise is None else noise + jnp.zeros_like(content)
    start = goal.at_content if noise is None else goal.terms(origin)
    if recipe.paper:
        variables = plain_pixels(origin)
    else:
        variables = preconditioned(origin, guess=matched(content, style) if noise is None else origin)
    return search(recipe, goal, variables, start, lambda image: (image, loss.extra_term(image)))


class _Shared(NamedTuple):
    """The arguments that all crops of a batch share."""

    vgg: VGG
    alpha: Array
    beta: Array
    extra_loss: Partial | None
    noise: Image | None  # the start, in place of the content


def _optimise_crops(recipe: Recipe, shared: _Shared, contents: Array, styles: Array) -> Transfer:
    """Optimise a batch: one image after another on a CPU, and as many at once as fit on an accelerator."""
    if recipe.differentiable:
        network: Network = partial(shared.vgg, layers=recipe.objective.layers, precision=PRECISION)
    else:
        network = network_for(recipe, shared.vgg)
    loss = Loss(network, shared.alpha, shared.beta, shared.extra_loss)
    at_once = items_per_device(1, recipe.pair_megabytes(math.prod(contents.shape[1:])))
    return map_rows(partial(_optimise_crop, recipe, loss, shared.noise), (contents, styles), at_once)


@partial(jax.custom_jvp, nondiff_argnums=(0,))
def _transfer_rows(recipe: Recipe, shared: _Shared, contents: Array, styles: Array) -> Transfer:
    return _optimise_crops(recipe, shared, contents, styles)


@_transfer_rows.defjvp
def _transfer_derivative(recipe: Recipe, primals: tuple, tangents: tuple) -> tuple[Transfer, Transfer]:
    """The fast path cannot be differentiated, so derivatives come from the same steps on plain convolutions."""
    return jax.jvp(partial(_optimise_crops, recipe._replace(differentiable=True)), primals, tangents)


@partial(jax.jit, static_argnums=0)
def _transfer(recipe: Recipe, shared: _Shared, content: Array, style: Array) -> Transfer:
    return over_items(partial(_transfer_rows, recipe), shared, content=(content, 2), style=(style, 2))


def checked_images(name: str, value: ArrayLike) -> Array:
    """Return grey images as float32, or raise `InputError` if they are not such, or plainly run to 255."""
    images = grey_images(name, value)
    if isinstance(value, np.ndarray) and (value > BRIGHTEST_INPUT).any() and np.isfinite(value).all():
        raise InputError(f"{name} must lie in [0, 1], but reaches {value.max():g}; divide 8-bit pictures by 255")
    return images.astype(jnp.float32)


def _checked_weight(name: str, value: ArrayLike) -> Array:
    if jnp.ndim(value) != 0:
        raise InputError(f"{name} must be one number")
    if not isinstance(value, jax.Array):
        check_range(name, float(np.asarray(value)), at_least=0)
    return jnp.asarray(value, jnp.float32)


def _call_with_constants(function: Callable[..., Array], constants: list[Array], image: Array) -> Array:
    return function(image, *constants)


def _as_argument(extra_loss: Callable[[Array], Array], shape: tuple[int, ...]) -> Partial:
    """Return the loss as a pytree, whose leaves are the values in it that may be differentiated."""
    if not callable(extra_loss):
        raise InputError(f"extra_loss must be a function of an image, not a {type(extra_loss).__name__}")
    if isinstance(extra_loss, Partial):
        return extra_loss
    function, constants = jax.closure_convert(extra_loss, jnp.zeros(shape, jnp.float32))
    return Partial(_call_with_constants, Partial(function), constants)


def style_transfer(
    vgg: VGG,
    content: Float[ArrayLike, "... H W"],
    style: Float[ArrayLike, "... h w"],
    *,
    alpha: ArrayLike = ALPHA,
    beta: ArrayLike = BETA,
    steps: int | None = None,
    style_layers: Mapping[str, float] | None = None,
    content_layers: Mapping[str, float] | None = None,
    style_loss: StyleLoss = "stats",
    extra_loss: Callable[[Array], Array] | None = None,
    noise_key: Array | None = None,
    keep: Sequence[int] = (),
    paper: bool = False,
) -> Transfer:
    """Give each content image its style image's look, by lowering equation 2 of the style paper.

    Each image has a solver of its own. Derivatives are those of the unrolled optimiser.

    Args:
        vgg: The network, from `load_vgg`.
        content: Grey floats in [0, 1], `[..., H, W]`.
        style: Likewise, of any height and width. Its leading axes broadcast with the content's.
        alpha: The weight of the content loss.
        beta: The weight of the style loss. 128 here has the effect of the 1 that the paper reports.
        steps: How often to evaluate the loss. Without it, each image stops when its loss falls slowly, and VGG
            multiplies in bfloat16, so that the reported loss is approximate.
        style_layers: Each style layer's weight. By default `relu1_1` to `relu4_1` have 1.
        content_layers: Each content layer's weight. By default `relu4_2` has 1.
        style_loss: `"stats"` for the paper's equation 4, or `"gram"`.
        extra_loss: A JAX function from one `[H, W]` image to a number, of either sign, that is added to the loss.
        noise_key: A random key, to start from noise and not from the content.
        keep: Numbers of steps after which the image is kept.
        paper: Optimise as the paper does: plain L-BFGS on the pixels, in float32, and by default for 200 steps.

    Returns:
        A `Transfer`, whose `image` is `[..., H, W]`.
    """
    check_vgg(vgg)
    content = checked_images("content", content)
    style = checked_images("style", style)
    batch = batch_shape(content=(content, 2), style=(style, 2))
    if 0 in batch:
        raise InputError("there are no images to transfer a style to")
    recipe = make_recipe(
        steps=steps,
        style_layers=style_layers,
        content_layers=content_layers,
        style_loss=style_loss,
        keep=keep,
        paper=paper,
        has_extra_loss=extra_loss is not None,
    )
    size = content.shape[-2:]
    shared = _Shared(
        vgg=vgg,
        alpha=_checked_weight("alpha", alpha),
        beta=_checked_weight("beta", beta),
        extra_loss=None if extra_loss is None else _as_argument(extra_loss, size),
        noise=None if noise_key is None else jax.random.uniform(noise_key, size, jnp.float32, *NOISE_RANGE),
    )
    return _transfer(recipe, shared, content, style)
