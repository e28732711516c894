"""Style transfer on the iris within an eye: crop, optimise, paste back."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.tree_util import Partial
from jaxtyping import Array, Bool, Float

from irisjax.errors import InputError, check_range
from irisjax.eye import Eye, Outline
from irisjax.models.vgg import VGG, check_vgg
from irisjax.ops.crops import masked_paste
from irisjax.parallel.devices import DeviceMap, items_per_device
from irisjax.segmentation.crops import CROP_SIDE, check_eyes, iris_crop, paste_crop, resized
from irisjax.transfer.objective import ALPHA, BETA
from irisjax.transfer.optimise import PAIR_MEGABYTES, Pair, Shared, Transfer, optimise_pairs
from irisjax.transfer.recipe import Recipe, make_recipe

GLINTS_SHOWN = 8


class EyeArrays(NamedTuple):
    """An open eye before its transfer, as JAX arrays. An extra loss of `stylize` is given one."""

    image: Float[Array, "H W"]  # in [0, 1]
    iris: Bool[Array, "H W"]  # the pixels that may change
    outline: Outline  # its glints are the eight largest, filled up with zeros


EyeLoss = Callable[[Float[Array, "H W"], EyeArrays], Float[Array, ""]]
Optimiser = Callable[[Recipe, Shared, Pair], Transfer]


def style_crop(picture: Eye, side: int = CROP_SIDE) -> np.ndarray:
    """Return the `[side, side]` image that gives a style: the iris of an open eye, or all of any other picture."""
    if picture.status == "open":
        return iris_crop(picture, side)
    return resized(picture.image / 255, side, side)


def batch() -> int:
    """Return how many eyes `stylize` needs at once to fill all devices."""
    return jax.local_device_count() * items_per_device(1, PAIR_MEGABYTES)


def _eye_arrays(eye: Eye) -> EyeArrays:
    glints = eye.open_outline.glints[:GLINTS_SHOWN]
    outline = eye.open_outline._replace(glints=np.pad(glints, ((0, GLINTS_SHOWN - len(glints)), (0, 0))))
    image: Any = eye.image / np.float32(255)
    iris: Any = eye.iris
    return EyeArrays(image=image, iris=iris, outline=jax.tree.map(np.float32, outline))


def _loss_of_whole_eye(extra_loss: EyeLoss, crop: Array, eye: EyeArrays) -> Array:
    return extra_loss(masked_paste(eye.image, eye.iris, crop), eye)


@lru_cache(16)
def _with_recipe(optimiser: Optimiser, recipe: Recipe) -> Callable[[Shared, Pair], Transfer]:
    """Return the very same function for equal recipes, so that they share their compiled code."""
    return partial(optimiser, recipe)


class Stylizer:
    """`stylize` with its options fixed, for many calls: VGG's weights are placed on the devices only once.

    `optimiser` is the function that restyles a batch of crops on one device.
    """

    def __init__(
        self,
        vgg: VGG,
        *,
        alpha: float = ALPHA,
        beta: float = BETA,
        side: int = CROP_SIDE,
        extra_loss: EyeLoss | None = None,
        optimiser: Optimiser = optimise_pairs,
        **options: Any,
    ) -> None:
        check_vgg(vgg)
        check_range("alpha", alpha, at_least=0)
        check_range("beta", beta, at_least=0)
        crop_loss = None
        if extra_loss is not None:
            if not callable(extra_loss):
                raise InputError(f"extra_loss must be a function of a picture and an eye, not {extra_loss!r}")
            as_pytree = extra_loss if isinstance(extra_loss, Partial) else Partial(extra_loss)
            crop_loss = Partial(_loss_of_whole_eye, as_pytree)
        self.side = side
        self._sees_whole_eyes = extra_loss is not None
        shared = Shared(vgg=vgg, alpha=jnp.float32(alpha), beta=jnp.float32(beta), extra_loss=crop_loss)
        optimise = _with_recipe(optimiser, make_recipe(**options))
        self._transfer = DeviceMap(optimise, shared, cpu_batch=1, item_megabytes=PAIR_MEGABYTES)

    def __call__(self, eyes: Sequence[Eye], styles: Sequence[Eye]) -> tuple[list[np.ndarray], Transfer]:
        """Return each eye's picture with its iris restyled, and the optimiser's result on the crops."""
        check_pairs(eyes, styles)
        content_crops = np.stack([iris_crop(eye, self.side) for eye in eyes])
        style_crops = np.stack([style_crop(style, self.side) for style in styles])
        if self._sees_whole_eyes:
            result = self._transfer_by_size(eyes, content_crops, style_crops)
        else:
            result = self._transfer(Pair(content_crops, style_crops))
        return list(map(paste_crop, eyes, result.image)), result

    def _transfer_by_size(self, eyes: Sequence[Eye], contents: np.ndarray, styles: np.ndarray) -> Transfer:
        """Whole pictures go to the devices too, so each size of picture makes a batch of its own."""
        groups = defaultdict(list)
        for number, eye in enumerate(eyes):
            groups[eye.image.shape].append(number)
        results = []
        for numbers in groups.values():
            arrays = jax.tree.map(lambda *leaves: np.stack(leaves), *(_eye_arrays(eyes[n]) for n in numbers))
            results.append(self._transfer(Pair(contents[numbers], styles[numbers], context=(arrays,))))
        original_order = np.argsort(np.concatenate(list(groups.values())))
        return jax.tree.map(lambda *parts: np.concatenate(parts)[original_order], *results)


def check_pairs(eyes: Sequence[Eye], styles: Sequence[Eye]) -> None:
    """Raise `InputError` unless there are eyes that show an iris, and a style for each."""
    check_eyes("eyes", eyes)
    check_eyes("styles", styles)
    if len(eyes) == 0 or len(eyes) != len(styles):
        raise InputError(f"give one or more eyes and a style for each, not {len(eyes)} and {len(styles)}")
    for eye in eyes:
        if eye.outline is None and not eye.iris.any():
            raise InputError(f"style transfer needs an iris, but an eye's status is {eye.status!r}")


def stylize(
    vgg: VGG,
    eyes: Sequence[Eye],
    styles: Sequence[Eye],
    *,
    side: int = CROP_SIDE,
    extra_loss: EyeLoss | None = None,
    **options: Any,
) -> tuple[list[np.ndarray], Transfer]:
    """Crop each iris, give it a style as `style_transfer` does, and paste it back. All devices share the work.

    Args:
        vgg: The network, from `load_vgg`.
        eyes: Open eyes.
        styles: One for each eye. An open eye gives the style of its iris, and any other picture that of its whole.
        side: The crops' height and width in pixels.
        extra_loss: A JAX function `extra_loss(image, eye)` that gives a number to add to the loss. `image` is the
            whole `[H, W]` picture with the present crop pasted in, and `eye` is the original as `EyeArrays`.
        **options: `alpha`, `beta`, `steps`, `style_layers`, `content_layers`, `style_loss` and `keep`, as in
            `style_transfer`.

    Returns:
        The eyes' 8-bit pictures, in which only the iris has changed, and the optimiser's result on the crops.
    """
    return Stylizer(vgg, side=side, extra_loss=extra_loss, **options)(eyes, styles)
