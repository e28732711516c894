"""A loss that is high while a changed iris still matches its original, for `stylize(extra_loss=...)`."""

from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from irisjax.models.argus import Argus, match_iris
from irisjax.ops.checks import check_float
from irisjax.ops.polar import polar_unwrap
from irisjax.recognition.iriscode import soft_hamming, soft_iris_code

STRANGERS_DISTANCE = 0.45  # between the iris codes of different eyes, at their best turn
STRANGERS_COSINE = 0.1  # between their Argus codes


def identity_loss(argus: Argus, weight: Any, image: Float[Array, "H W"], eye: Any) -> Float[Array, ""]:
    """Return `weight` times how much more a picture is like its original than a stranger's is.

    The iris code and Argus each give a term that is about 1 for the original itself. Neither falls below 0, since an
    iris that is the opposite of the original would give it away too. Bind the first two arguments with
    `jax.tree_util.Partial`.

    Args:
        argus: The network to evade.
        weight: A number. The style paper's loss starts near 80 and ends near 4.
        image: The changed picture, as floats in [0, 1].
        eye: The original, with its float `image`, its `iris` mask and its `outline`, as `stylize` passes it.
    """
    check_float("image", image, "H W")
    pupil, limbus = jnp.asarray(eye.outline.pupil), jnp.asarray(eye.outline.limbus)
    strip, valid = polar_unwrap(image, pupil, limbus, mask=eye.iris)
    original, _ = polar_unwrap(eye.image, pupil, limbus, mask=eye.iris)

    distance = soft_hamming(soft_iris_code(strip, valid), soft_iris_code(original, valid))
    code, _ = argus.encode_polar(strip[None], valid[None])
    original_code, _ = argus.encode_polar(original[None], valid[None])
    cosine, _ = match_iris(code, original_code)

    by_iris_code = jax.nn.relu(STRANGERS_DISTANCE - distance) / STRANGERS_DISTANCE
    by_argus = jax.nn.relu(cosine.squeeze() - STRANGERS_COSINE) / (1 - STRANGERS_COSINE)
    return weight * (by_iris_code + by_argus)
