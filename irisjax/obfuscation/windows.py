"""Turning a function of a window on one iris into a method that treats whole eyes."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, NamedTuple

import cv2
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float

from irisjax.errors import InputError
from irisjax.eye import IRIS, Eye, Outline, pixel_grid
from irisjax.ops.ellipse import image_to_sheet
from irisjax.ops.polar import PRESETS
from irisjax.parallel.devices import DeviceMap
from irisjax.segmentation.crops import check_eyes

Method = Callable[[Sequence[Eye], Sequence[Eye], Sequence[int]], list[np.ndarray]]
Box = tuple[slice, slice]

MARGIN_PIXELS = 15  # round the iris, for filters that read its neighbours
SIDE_STEP_PIXELS = 64  # a compiled function's window is a multiple of this, so a few sizes serve all irises
DONOR_EDGE = np.ones((3, 5), np.uint8)  # the rows and columns of a donor's strip that a lid or a glint may spoil
DONOR_TURNS = (1 / 2, 1 / 4, 1 / 8, 1 / 16)  # of a circle: where hidden texture is taken from, in this order


class Iris(NamedTuple):
    """A square window on an iris, with its geometry in the window's pixels."""

    image: Float[Array, "S S"]
    mask: Bool[Array, "S S"]  # what will be replaced: the iris without its glints
    pupil: Float[Array, "5"]
    limbus: Float[Array, "5"]
    donor: Any  # the donor's 64x512 strip, if the method asked for it


def checked(method: Method) -> Method:
    """Return the method, refusing any arguments but eyes with a donor and a seed for each."""

    def checked_method(eyes: Sequence[Eye], donors: Sequence[Eye], seeds: Sequence[int]) -> list[np.ndarray]:
        check_eyes("eyes", eyes)
        if not len(eyes) == len(donors) == len(seeds):
            counts = f"{len(donors)} and {len(seeds)} for {len(eyes)} eyes"
            raise InputError(f"each eye needs a donor and a seed, not {counts}")
        if not all(isinstance(seed, int | np.integer) and 0 <= seed < 2**32 for seed in seeds):
            raise InputError("seeds must be whole numbers from 0 to 2**32 - 1")
        return method(eyes, donors, seeds)

    return checked_method


def eye_by_eye(treat: Callable[[Eye, Eye, int], np.ndarray]) -> Method:
    """Return the method that calls `treat(eye, donor, seed)` for each eye in turn."""
    return checked(lambda eyes, donors, seeds: list(map(treat, eyes, donors, seeds)))


def paste(picture: np.ndarray, eye: Eye, treated: np.ndarray) -> None:
    """Put what a method changed in one of a picture's eyes into that picture. The eyes' windows may overlap."""
    if np.shape(treated) != eye.image.shape:
        raise InputError(f"a method must return its eye's shape {eye.image.shape}, not {np.shape(treated)}")
    np.copyto(picture[eye.box], treated, where=treated != eye.image)


def donor_strip(donor: Eye) -> np.ndarray:
    """Return an open eye's iris as a `[64, 512]` strip. What lids or glints hide is filled from across the ring."""
    rows, columns = PRESETS["high_res"]
    strip, valid = donor.strip(rows, columns)
    valid &= strip <= donor.glint_level / 255
    valid = cv2.erode(valid.view(np.uint8), DONOR_EDGE).view(bool)
    for turn in DONOR_TURNS:
        shift = round(turn * columns)
        np.copyto(strip, np.roll(strip, shift, axis=1), where=~valid)
        valid = valid | np.roll(valid, shift, axis=1)
    mean = cv2.mean(strip, valid.view(np.uint8))[0]
    return np.where(valid, strip, np.float32(mean))


def iris_box(eye: Eye, margin: int) -> Box:
    """Return the rows and columns of the iris and a margin. They may end beyond the picture."""
    x, y, width, height = cv2.boundingRect((eye.labels == IRIS).view(np.uint8))
    return slice(max(y - margin, 0), y + height + margin), slice(max(x - margin, 0), x + width + margin)


def wrapped(strip: np.ndarray, outline: Outline, shape: tuple[int, ...], box: Box) -> np.ndarray:
    """Return a box of the picture of that `shape` in which a strip fills the iris. It is `polar_wrap` on the host."""
    rows, columns = box
    x, y = pixel_grid(shape)
    radius, angle = image_to_sheet(outline.pupil, outline.limbus, x[:, columns], y[rows])
    height, width = strip.shape
    row = np.float32(radius.clip(0, 1) * (height - 1))
    column = np.float32(angle * (width / (2 * np.pi)))
    return cv2.remap(strip, column, row, cv2.INTER_LINEAR, borderMode=cv2.BORDER_WRAP)


def replace_iris(eye: Eye, margin: int, make: Callable[[Box], np.ndarray]) -> np.ndarray:
    """Return the eye's picture with its iris, but not its glints, taken from `make(box)`, which is 8-bit."""
    box = iris_box(eye, margin)
    image = eye.image.copy()
    window = image[box]
    mask = (eye.labels[box] == IRIS) & (window <= eye.glint_level)
    cv2.copyTo(make(box), mask.view(np.uint8), window)
    return image


def on_host(function: Callable[[np.ndarray, int], np.ndarray], margin: int = MARGIN_PIXELS) -> Method:
    """Return the method that applies `function(window, seed)` to each iris's 8-bit box, with `margin` pixels more."""
    return eye_by_eye(lambda eye, donor, seed: replace_iris(eye, margin, lambda box: function(eye.image[box], seed)))


def _square_window(eye: Eye, donor: np.ndarray | None) -> tuple[Box, Iris]:
    """Return where an iris's window lies, and its 8-bit content. Beyond the picture's edge it is mirrored."""
    x, y, width, height = cv2.boundingRect((eye.labels == IRIS).view(np.uint8))
    needed = max(width, height) + 2 * MARGIN_PIXELS
    side = needed + -needed % SIDE_STEP_PIXELS
    left = max(x - MARGIN_PIXELS, 0)
    top = max(y - MARGIN_PIXELS, 0)
    box = slice(top, top + side), slice(left, left + side)

    def squared(plane: np.ndarray) -> np.ndarray:
        rows, columns = plane[box].shape
        return cv2.copyMakeBorder(plane[box], 0, side - rows, 0, side - columns, cv2.BORDER_REFLECT_101)

    pixels: Any = squared(eye.image)
    mask: Any = (squared(eye.labels) == IRIS) & (pixels <= eye.glint_level)
    pupil: Any = np.array(eye.open_outline.pupil.shifted(-left, -top), np.float32)
    limbus: Any = np.array(eye.open_outline.limbus.shifted(-left, -top), np.float32)
    return box, Iris(image=pixels, mask=mask, pupil=pupil, limbus=limbus, donor=donor)


def on_iris(function: Callable[[Array, Iris], Array], *, donor: bool = False) -> Method:
    """Make an obfuscation method of a pure JAX function. It is batched and compiled, and only the iris is changed.

    Args:
        function: `function(key, iris)` takes a random key and an `Iris`, and returns `[S, S]` floats in [0, 1].
        donor: Whether the function reads `iris.donor`.

    Returns:
        A method. It takes open eyes, with a donor and a seed for each, and returns their 8-bit pictures.
    """

    def treat(seed: Array, iris: Iris) -> Array:
        image = jnp.asarray(function(jax.random.key(seed), iris._replace(image=iris.image / np.float32(255))))
        if image.shape not in (iris.image.shape, ()):
            raise InputError(f"a method must return its window's shape {iris.image.shape}, not {image.shape}")
        levels = jnp.round(jnp.clip(image, 0, 1) * 255).astype(jnp.uint8)
        return jnp.where(iris.mask, levels, iris.image)

    treat_all = DeviceMap(jax.vmap(treat), cpu_batch=4, item_megabytes=10)

    def method(eyes: Sequence[Eye], donors: Sequence[Eye], seeds: Sequence[int]) -> list[np.ndarray]:
        if donor:
            check_eyes("donors", donors)
        strip_of = cache(donor_strip)
        images = [eye.image.copy() for eye in eyes]
        views = defaultdict(list)  # both by the window's side
        arguments = defaultdict(list)
        for eye, image, its_donor, seed in zip(eyes, images, donors, seeds, strict=True):
            box, iris = _square_window(eye, strip_of(its_donor) if donor else None)
            views[len(iris.image)].append(image[box])
            arguments[len(iris.image)].append((np.uint32(seed), iris))
        for side in views:
            batch = jax.tree.map(lambda *leaves: np.stack(leaves), *arguments[side])
            for view, treated in zip(views[side], treat_all(*batch), strict=True):
                rows, columns = view.shape
                view[:] = treated[:rows, :columns]
        return images

    return checked(method)
