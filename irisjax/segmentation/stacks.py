"""Eyes as arrays, which `jit`, `vmap`, `grad` and a mesh of devices can take."""

from collections.abc import Sequence
from typing import NamedTuple

import jax
import numpy as np
from jaxtyping import Array, Bool, Float

from irisjax.errors import InputError
from irisjax.eye import Eye, Outline
from irisjax.segmentation.crops import check_eyes

GLINTS_SHOWN = 8


class EyeArrays(NamedTuple):
    """One open eye, or a stack of them, as a pytree of arrays."""

    image: Float[Array, "... H W"]  # in [0, 1]
    iris: Bool[Array, "... H W"]  # without its glints
    outline: Outline  # each number has the leading axes. The glints are the eight largest, filled up with zeros


def outline_arrays(eye: Eye) -> Outline:
    """Return an open eye's outline in float32, with shapes that are the same for all eyes."""
    glints = eye.open_outline.glints[:GLINTS_SHOWN]
    outline = eye.open_outline._replace(glints=np.pad(glints, ((0, GLINTS_SHOWN - len(glints)), (0, 0))))
    return jax.tree.map(np.float32, outline)


def stack_eyes(eyes: Sequence[Eye]) -> EyeArrays:
    """Return open eyes as one pytree, whose arrays have a row for each.

    Args:
        eyes: Open eyes. Smaller pictures are filled up with black on the right and below, so their outlines stay true.
    """
    check_eyes("eyes", eyes)
    if len(eyes) == 0:
        raise InputError("`eyes` must hold one eye or more")
    height, width = np.max([eye.image.shape for eye in eyes], axis=0)

    def arrays(eye: Eye) -> tuple[np.ndarray, np.ndarray, Outline]:
        padding = (0, height - eye.image.shape[0]), (0, width - eye.image.shape[1])
        return np.pad(eye.image / np.float32(255), padding), np.pad(eye.iris, padding), outline_arrays(eye)

    return EyeArrays(*jax.tree.map(lambda *leaves: np.stack(leaves), *map(arrays, eyes)))
