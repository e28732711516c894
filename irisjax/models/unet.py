"""Our two networks, which are small U-Nets (Ronneberger et al. 2015) that work on patches of 4 by 4 pixels."""

from collections.abc import Sequence
from itertools import pairwise

import jax
import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, Bool, Complex, Float

from irisjax.models.layers import Model, conv, depth_to_space, doubled, space_to_depth
from irisjax.ops.checks import check_float

SIDE = 128  # pixels, of the pictures that they take
WIDTHS = (32, 48, 64, 96)
PATCH = 4  # pixels that one position of the first layer stands for, along each side
LABELS_PER_PATCH = 2  # along each side
CLASSES = 4  # skin, sclera, iris and pupil
PICTURE_CLASSES = 4  # an open eye, a closed eye, no eye, and several eyes, which only networks without a judge learnt
JUDGE_INPUTS, JUDGE_WIDTH = 17, 32
DETECTOR_CELL = 2 * PATCH  # pixels that one of the detector's answers stands for, along each side
SUM_SCALE = 0.7  # about the root of a half, so that the sum of two branches keeps their variance
DARK_OFFSET = 0.01  # keeps the root's slope finite at black
LEAST_VARIANCE = 1e-4
LEAST_DOUBT = 0.01


def _standardised(images: Float[Array, "B H W"]) -> Float[Array, "B H W"]:
    """Brighten the dark parts, and give each picture a mean of 0 and a variance of 1."""
    x = jnp.sqrt(images + DARK_OFFSET)
    return (x - x.mean((1, 2), keepdims=True)) / jnp.sqrt(x.var((1, 2), keepdims=True) + LEAST_VARIANCE)


def _merged(branches: Array) -> Array:
    return nnx.relu(SUM_SCALE * branches)


def margins_of(logits: Float[Array, "B H W 4"]) -> Float[Array, "B 3 H W"]:
    """Return the logits of three regions: the opening between the lids, the disc within the limbus, and the pupil."""
    skin, sclera, iris, pupil = jnp.unstack(logits, axis=-1)
    disc = jnp.maximum(iris, pupil)
    return jnp.stack([jnp.maximum(sclera, disc) - skin, disc - sclera, pupil - iris], 1)


def _shape_of(region: Bool[Array, "B H W"]) -> tuple[Complex[Array, " B"], Array, Complex[Array, " B"]]:
    """Return a region's centre, its spread about that, and its flatness, whose angle is twice its long axis's."""
    rows, columns = jnp.indices(region.shape[1:], jnp.float32)
    places = columns + 1j * rows
    weights = region / jnp.maximum(region.sum((1, 2), keepdims=True), 1)
    centre = (weights * places).sum((1, 2))
    away = places - centre[:, None, None]
    variance = (weights * (away.real**2 + away.imag**2)).sum((1, 2)) + 1
    return centre, jnp.sqrt(variance), (weights * away * away).sum((1, 2)) / variance


def _likeness(disc: Bool[Array, "B H W"], pupil: Bool[Array, "B H W"]) -> Float[Array, "B 4"]:
    """Return how flat a disc and its pupil are, and how far their shapes and their centres differ.

    A true pupil has nearly its disc's shape and centre. The cap that a lid leaves of one has neither.
    """
    disc_centre, spread, disc_flatness = _shape_of(disc)
    pupil_centre, _, pupil_flatness = _shape_of(pupil)
    differences = [pupil_flatness - disc_flatness, (pupil_centre - disc_centre) / spread]
    return jnp.minimum(jnp.abs(jnp.stack([disc_flatness, pupil_flatness, *differences], -1)), 1)


class _Levels(Model):
    """The way down through levels of these `widths`, each half as fine as the last, and back up to level `top`."""

    def build(self, widths: Sequence[int], top: int, rngs: nnx.Rngs) -> None:
        """Make the layers."""
        first = conv(PATCH**2, widths[0], 3, rngs)
        halving = [conv(fine, coarse, 3, rngs, strides=2) for fine, coarse in pairwise(widths)]
        self.enter = nnx.List([first, *halving])
        self.down = nnx.List([conv(width, width, 3, rngs) for width in widths])
        self.bottom = conv(widths[-1], widths[-1], 3, rngs)
        self.narrow = nnx.List([conv(coarse, fine, 1, rngs) for fine, coarse in pairwise(widths[top:])])
        self.up = nnx.List([conv(width, width, 3, rngs) for width in widths[top:-1]])

    def descend(self, images: Float[Array, "B H W"]) -> list[Array]:
        """Return each level's features, the finest first."""
        x = space_to_depth(_standardised(images)[..., None], PATCH)
        levels = []
        for enter, down in zip(self.enter, self.down, strict=True):
            x = nnx.relu(enter(x))
            x = _merged(x + down(x))
            levels.append(x)
        return levels

    def ascend(self, x: Array, levels: list[Array]) -> Array:
        """Return the top level's features, from the coarsest ones and those of the finer levels."""
        for narrow, up, skip in zip(reversed(self.narrow), reversed(self.up), reversed(levels), strict=False):
            x = _merged(doubled(narrow(x)) + skip)
            x = _merged(x + up(x))
        return x


class UNet(_Levels):
    """Labels a close-up of one eye.

    Args:
        widths: The channels of each level.
        judges: Whether it carries the iris and the pupil on under the lids, and can `judge` its own result. Networks
            from releases 0.2 and 0.3 do neither.
    """

    def __init__(self, widths: Sequence[int] = WIDTHS, judges: bool = False, *, rngs: nnx.Rngs) -> None:
        super().__init__(widths=widths, judges=judges)
        finest, coarsest = widths[0], widths[-1]
        self.build(widths, 0, rngs)
        self.context = nnx.Linear(coarsest, coarsest, rngs=rngs)
        self.last = conv(finest, finest, 3, rngs)
        self.labels = nnx.Linear(finest, LABELS_PER_PATCH**2 * CLASSES, rngs=rngs)
        self.status = nnx.Linear(2 * coarsest, PICTURE_CLASSES, rngs=rngs)
        self.judges = judges
        if judges:
            self.weigh = nnx.Linear(JUDGE_INPUTS, JUDGE_WIDTH, rngs=rngs)
            self.verdict = nnx.Linear(JUDGE_WIDTH, 2, rngs=rngs)

    def __call__(self, images: Float[Array, "B 128 128"]) -> tuple[Float[Array, "B 64 64 4"], Float[Array, "B 4"]]:
        """Return, for pictures in [0, 1], the logits of each pixel's class at half size, and of the picture's class."""
        check_float("images", images, f"B {SIDE} {SIDE}")
        *levels, x = self.descend(images)
        x = _merged(x + self.bottom(x) + self.context(x.mean((1, 2), keepdims=True)))
        status = self.status(jnp.concatenate([x.mean((1, 2)), x.max((1, 2))], -1))
        x = self.ascend(x, levels)
        x = nnx.relu(x + self.last(x))
        return depth_to_space(self.labels(x), LABELS_PER_PATCH), status

    def judge(self, margins: Float[Array, "B 3 H W"], status: Float[Array, "B 4"]) -> Float[Array, "B 2"]:
        """Return the logits that the pupil is in view and right, and that the limbus and the lids are right.

        The judge sees each region's size and shape, and how much of it is in doubt. It sees nothing of the picture,
        whose look differs from camera to camera.
        """
        opening, disc, pupil = jnp.unstack(jax.nn.sigmoid(margins), axis=1)
        regions = jnp.stack([opening, disc, pupil * disc, opening * disc, opening * pupil * disc], 1)
        areas = regions.sum((2, 3)) + 1
        doubts = (regions * (1 - regions)).sum((2, 3)) / areas
        sizes = jnp.log(areas / areas[:, 1:2]).at[:, 1].set(jnp.log(areas[:, 1] / SIDE))
        likeness = _likeness(disc > 0.5, pupil * disc > 0.5)
        evidence = [sizes, jnp.log(doubts + LEAST_DOUBT) + 2, jax.nn.softmax(status)[:, :3], 2 * likeness]
        return 4 * self.verdict(nnx.gelu(self.weigh(2 * jnp.concatenate(evidence, -1))))


class Detector(_Levels):
    """Finds eyes. It is fully convolutional, so it takes pictures whose sides are any multiples of 32 pixels."""

    def __init__(self, widths: Sequence[int] = WIDTHS, *, rngs: nnx.Rngs) -> None:
        super().__init__(widths=widths)
        self.build(widths, 1, rngs)
        self.answers = nnx.Linear(widths[1], 4, kernel_init=nnx.initializers.zeros, rngs=rngs)

    def __call__(self, images: Float[Array, "B H W"]) -> Float[Array, "B h w 4"]:
        """Return four numbers for each cell of 8 by 8 pixels of pictures in [0, 1].

        They are the logit that the cell lies on an eye, open or shut, the way to the iris's centre along x and y in
        iris radii, and the logarithm of that radius in cells.
        """
        check_float("images", images, "B H W")
        *levels, x = self.descend(images)
        return self.answers(self.ascend(_merged(x + self.bottom(x)), levels))
