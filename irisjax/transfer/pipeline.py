"""Style transfer on the iris within an eye. The loss that is lowered is that of the finished 8-bit picture."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import lru_cache, partial
from operator import itemgetter
from typing import Any, NamedTuple, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jax.tree_util import Partial
from jaxtyping import Array, Float

from irisjax.errors import InputError, check_range
from irisjax.eye import Eye, Outline
from irisjax.models.vgg import VGG, check_vgg
from irisjax.ops.display import png_of
from irisjax.ops.sharding import map_rows
from irisjax.parallel.devices import DeviceMap, items_per_device
from irisjax.segmentation.crops import CROP_SIDE, check_eyes, iris_crop, resized, with_glint
from irisjax.segmentation.stacks import EyeArrays, outline_arrays
from irisjax.transfer.canvas import Canvas, finished_picture, square_canvas, whole_canvas
from irisjax.transfer.objective import ALPHA, BETA, StyleLoss
from irisjax.transfer.optimise import Goal, Loss, Transfer, network_for, search
from irisjax.transfer.recipe import Recipe, make_recipe
from irisjax.transfer.start import Image, matched, plain_pixels, preconditioned

LEAST_STEPS = 12  # on a picture, before progress is judged

Output = TypeVar("Output")
EyeLoss = Callable[[Float[Array, "H W"], EyeArrays], Float[Array, ""]]


class Stylized(NamedTuple):
    """What the optimiser says of each picture that `stylize` returns."""

    image: Float[np.ndarray, "N S S"]  # the picture's crop, as VGG sees it
    loss: Float[np.ndarray, " N"]  # of the 8-bit picture, cut with the original's mask
    status: np.ndarray  # values of `irisjax.Status`
    steps: np.ndarray  # evaluations of the loss
    losses: Float[np.ndarray, "N E"]  # the start's loss, then the best after each evaluation
    kept: tuple[list[np.ndarray], ...]  # the 8-bit pictures after each of the `keep` counts

    def _repr_png_(self) -> bytes:
        return png_of(self.image)


class StylePair(NamedTuple):
    """One eye and its style, as the devices get them."""

    canvas: Canvas
    content: np.ndarray  # the eye's crop
    style: np.ndarray
    outline: Outline | None = None  # for an extra loss


def style_crop(picture: Eye, side: int = CROP_SIDE) -> np.ndarray:
    """Return the `[side, side]` image that gives a style: the iris of an open eye, or all of any other picture."""
    if picture.status == "open":
        return iris_crop(picture, side)
    return resized(picture.image / 255, side, side)


def batch() -> int:
    """Return how many eyes the default `stylize` needs at once to fill all devices."""
    return jax.local_device_count() * items_per_device(1, make_recipe().pair_megabytes(CROP_SIDE**2))


def check_pairs(eyes: Sequence[Eye], styles: Sequence[Eye]) -> None:
    """Raise `InputError` unless there are eyes that show an iris, and a style for each."""
    check_eyes("eyes", eyes)
    check_eyes("styles", styles)
    if len(eyes) == 0 or len(eyes) != len(styles):
        raise InputError(f"give one or more eyes and a style for each, not {len(eyes)} and {len(styles)}")
    for eye in eyes:
        if eye.outline is None and not eye.iris.any():
            raise InputError(f"style transfer needs an iris, but an eye's status is {eye.status!r}")


def on_each_pair(function: Callable[[StylePair], Output], pairs: Sequence[StylePair]) -> list[Output]:
    """Return a batched function's result for each pair. Each size of canvas makes a batch of its own."""
    groups = defaultdict(list)
    for number, pair in enumerate(pairs):
        groups[np.shape(pair.canvas.image)].append(number)
    results = {}
    for numbers in groups.values():
        stacked = function(jax.tree.map(lambda *leaves: np.stack(leaves), *(pairs[number] for number in numbers)))
        for row, number in enumerate(numbers):
            results[number] = jax.tree.map(itemgetter(row), stacked)
    return [results[number] for number in range(len(pairs))]


def _optimise_picture(recipe: Recipe, loss: Loss, pair: StylePair) -> Transfer:
    """Optimise one eye. The result's images are those of its canvas."""
    canvas = pair.canvas
    content, style = jnp.asarray(pair.content), jnp.asarray(pair.style)
    goal = Goal(recipe, loss, content, style)

    def outcome(picture: Image) -> tuple[Image, Array]:
        original = EyeArrays(canvas.image, canvas.iris, pair.outline)  # type: ignore[arg-type]
        return canvas.crop_of(picture, content), loss.extra_term(picture, original)

    if not recipe.paper:
        variables = preconditioned(content, matched(content, style), canvas)
        return search(recipe, goal, variables, goal.at_content, outcome)

    def outcome_of_crop(crop: Image) -> tuple[Image, Array]:
        _, extra = outcome(canvas.replaced(crop))
        return crop, extra

    result = search(recipe, goal, plain_pixels(content), goal.at_content, outcome_of_crop)
    picture = canvas.replaced(result.image)
    crop, extra = outcome(picture)
    kept = tuple(map(canvas.replaced, result.kept))
    return result._replace(image=picture, loss=goal.terms(crop).total() + extra, kept=kept)


def optimise_pictures(recipe: Recipe, loss: Loss, pairs: StylePair) -> Transfer:
    """Optimise the eyes that one device holds, all at once."""
    return map_rows(partial(_optimise_picture, recipe, loss), pairs, at_once=len(pairs.content))


@lru_cache(16)
def _optimiser(recipe: Recipe) -> Callable[[Loss, StylePair], Transfer]:
    """Return the very same function for equal recipes, so that they share their compiled code."""
    return partial(optimise_pictures, recipe)


_prepared_network = jax.jit(network_for, static_argnums=0)


class Stylizer:
    """`stylize` with its options fixed, for many calls: VGG's weights are placed on the devices only once."""

    def __init__(
        self,
        vgg: VGG,
        *,
        alpha: float = ALPHA,
        beta: float = BETA,
        steps: int | None = None,
        style_layers: Mapping[str, float] | None = None,
        content_layers: Mapping[str, float] | None = None,
        style_loss: StyleLoss = "stats",
        extra_loss: EyeLoss | None = None,
        keep: Sequence[int] = (),
        paper: bool = False,
        side: int = CROP_SIDE,
        glint: float | None = None,
    ) -> None:
        check_vgg(vgg)
        check_range("alpha", alpha, at_least=0)
        check_range("beta", beta, at_least=0)
        check_range("glint", glint, above=0, at_most=1)
        if extra_loss is not None and not callable(extra_loss):
            raise InputError(f"`extra_loss` must be a function of a picture and an eye, not {extra_loss!r}")
        if extra_loss is not None and not isinstance(extra_loss, Partial):
            extra_loss = Partial(extra_loss)
        recipe = make_recipe(
            steps=steps,
            style_layers=style_layers,
            content_layers=content_layers,
            style_loss=style_loss,
            keep=keep,
            paper=paper,
            has_extra_loss=extra_loss is not None,
        )
        recipe = recipe._replace(rule=recipe.rule._replace(least_steps=LEAST_STEPS))
        self.side = side
        self._glint = glint
        self._sees_whole_eyes = extra_loss is not None
        loss = Loss(_prepared_network(recipe, vgg), jnp.float32(alpha), jnp.float32(beta), extra_loss)
        megabytes = recipe.pair_megabytes(side * side)
        self._optimise = DeviceMap(_optimiser(recipe), loss, cpu_batch=1, item_megabytes=megabytes)

    @property
    def batch(self) -> int:
        """How many eyes fill all devices."""
        return self._optimise.capacity

    def _pair(self, eye: Eye, style: Eye) -> StylePair:
        crops = iris_crop(eye, self.side), style_crop(with_glint(style, self._glint), self.side)
        if self._sees_whole_eyes:
            return StylePair(whole_canvas(eye), *crops, outline_arrays(eye))
        return StylePair(square_canvas(eye), *crops)

    def __call__(self, eyes: Sequence[Eye], styles: Sequence[Eye]) -> tuple[list[np.ndarray], Stylized]:
        """Return each eye's picture with its iris restyled, and what the optimiser says of them."""
        check_pairs(eyes, styles)
        eyes = [with_glint(eye, self._glint) for eye in eyes]
        pairs = list(map(self._pair, eyes, styles))
        results = on_each_pair(self._optimise, pairs)

        def finished(images: Iterable[Array]) -> list[np.ndarray]:
            return list(map(finished_picture, eyes, [pair.canvas for pair in pairs], images))

        pictures = finished(result.image for result in results)
        crops = [iris_crop(eye.with_image(new), self.side, eye.iris) for eye, new in zip(eyes, pictures, strict=True)]
        return pictures, Stylized(
            image=np.stack(crops),
            loss=np.stack([result.loss for result in results]),
            status=np.stack([result.status for result in results]),
            steps=np.stack([result.steps for result in results]),
            losses=np.stack([result.losses for result in results]),
            kept=tuple(map(finished, zip(*(result.kept for result in results), strict=True))),
        )


def stylize(
    vgg: VGG,
    eyes: Sequence[Eye],
    styles: Sequence[Eye],
    *,
    side: int = CROP_SIDE,
    extra_loss: EyeLoss | None = None,
    **options: Any,
) -> tuple[list[np.ndarray], Stylized]:
    """Give each eye's iris a style, by lowering the paper's loss of the finished picture. All devices share the work.

    Args:
        vgg: The network, from `load_vgg`.
        eyes: Open eyes.
        styles: One for each eye. An open eye gives the style of its iris, and any other picture that of its whole.
        side: The height and width of the crops that VGG sees.
        extra_loss: A JAX function `extra_loss(image, eye)` that gives a number to add to the loss. `image` is the
            whole `[H, W]` picture as it now is, and `eye` is the original as `EyeArrays`.
        **options: `alpha`, `beta`, `steps`, `style_layers`, `content_layers`, `style_loss`, `keep` and `paper`, as in
            `style_transfer`. With `paper`, the crop is optimised and then pasted, so `losses` are the crop's.
            `glint` is the brightness above which a pixel is a glint and stays, in place of the eyes' own 0.8.

    Returns:
        The eyes' 8-bit pictures, in which only the iris has changed, and what the optimiser says of them.
    """
    return Stylizer(vgg, side=side, extra_loss=extra_loss, **options)(eyes, styles)
