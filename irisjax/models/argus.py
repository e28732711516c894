"""Argus: iris identity by radial, angular and phase encoding of a polar strip.

A code is `[sectors, features]` with length one. The default head has 128 sectors and one
projection shared by all, so rolling the code by one sector turns the eye by 2.8 degrees. The
published head has a single sector: its dense projection leaves no angle to shift.
"""

from typing import Any, Literal

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jaxtyping import Array, Bool, Float

from irisjax.models.layers import Model, adaptive_average
from irisjax.ops.polar import PRESETS, flattened, polar_unwrap
from irisjax.ops.statistics import safe_sqrt, unit

ROWS, COLUMNS = PRESETS["default"]
SECTORS, RINGS = 128, 8
HeadKind = Literal["sectors", "published"]
Code = Float[Array, "... S F"]


class Argus(Model):
    def __init__(self, head: HeadKind = "sectors", features: int | None = None, *, rngs: nnx.Rngs) -> None:
        """`features` per sector: 24 by default, and 128 for the published head."""
        super().__init__(head=head, features=features)
        self.published = head == "published"

        def layer(inputs: int, outputs: int, size: tuple[int, int], padding: str) -> nnx.Conv:
            return nnx.Conv(inputs, outputs, size, padding=padding, kernel_init=nnx.initializers.he_normal(), rngs=rngs)

        self.radial = nnx.List([layer(1, 16, (5, 1), "SAME"), layer(16, 32, (3, 1), "SAME")])
        self.angular = nnx.List([layer(32, 48, (1, 7), "CIRCULAR"), layer(48, 48, (1, 5), "CIRCULAR")])
        self.phase = layer(48, 32, (1, 3), "CIRCULAR")
        self.reduce = layer(32, 8, (1, 1), "SAME")
        pooled = 8 * (4 * 8 if self.published else RINGS)
        self.projection = nnx.Linear(pooled, features or (128 if self.published else 24), rngs=rngs)
        self.uncertainty = nnx.Linear(pooled, 1, kernel_init=nnx.initializers.zeros, rngs=rngs)

    def encode_polar(
        self, strips: Float[Array, "... R A"], valid: Bool[Array, "... R A"] | None = None
    ) -> tuple[Code, Float[Array, "..."]]:
        """The code of each strip, and its log-variance, which rises on poor images."""
        valid = jnp.ones(strips.shape, bool) if valid is None else valid
        texture = flattened(strips, valid)
        energy = jnp.square(texture).sum((-2, -1), keepdims=True) / (valid.sum((-2, -1), keepdims=True) + 1)
        x = jnp.tanh(texture / jnp.sqrt(4 * energy + 1e-5))[..., None] * 2
        for convolution in (*self.radial, *self.angular):
            x = nnx.relu(convolution(x))
        x = nnx.relu(self.phase(jnp.abs(jnp.roll(x, -1, -2) - jnp.roll(x, 1, -2)) / 2))
        x, weight = nnx.relu(self.reduce(x)), jnp.asarray(valid, jnp.float32)[..., None]
        if self.published:
            summary = adaptive_average(x * weight, 4, 8).reshape(*x.shape[:-3], -1)
            return unit(self.projection(summary))[..., None, :], self.uncertainty(summary)[..., 0]
        x, weight = (adaptive_average(y, RINGS, SECTORS) for y in (x * weight, weight))
        summary = x.mean(-2)
        x -= weight * (summary / (weight.mean(-2) + 1e-6))[..., None, :]  # what all sectors share names nobody
        code = x.swapaxes(-3, -2).reshape(*x.shape[:-3], SECTORS, -1) @ self.projection.kernel[...]
        code /= (jnp.square(code).sum(-1, keepdims=True) + 1e-4) ** 0.25  # no sector drowns the others
        return unit(code, (-2, -1)), self.uncertainty(10 * summary.reshape(*x.shape[:-3], -1))[..., 0]

    def forward_full(self, images: Float[Array, "... H W"], *geometry: Any, **options: Any) -> tuple[Code, Array]:
        """From images. The other arguments are `polar_unwrap`'s: give the ellipses for a rubber sheet."""
        return self.encode_polar(*polar_unwrap(images, *geometry, **options))

    def extract_identity(self, images: Float[Array, "... H W"], *geometry: Any, **options: Any) -> Code:
        return self.forward_full(images, *geometry, **options)[0]

    def encode_multi_resolution(self, images: Array, *geometry: Any, **options: Any) -> tuple[Code, ...]:
        """Coarse, medium and fine codes: 8x64, 16x128 and 32x256 strips through the same weights."""

        def encode(size: tuple[int, int]) -> Code:
            strips, valid = polar_unwrap(images, *geometry, **options, size=size)
            times, closed = COLUMNS // size[1], jnp.concatenate([strips, strips[..., :1]], -1)
            at = np.arange(COLUMNS) / times
            wide = jnp.vectorize(lambda row: jnp.interp(at, np.arange(size[1] + 1), row), signature="(a)->(b)")(closed)
            full = (*strips.shape[:-2], ROWS, COLUMNS)
            return self.encode_polar(
                jax.image.resize(wide, full, "bilinear"), jax.image.resize(valid, full, "nearest")
            )[0]

        return tuple(map(encode, ((8, 64), (16, 128), (ROWS, COLUMNS))))

    def assess_quality(self, images: Float[Array, "... H W"], *geometry: Any, **options: Any) -> Float[Array, "..."]:
        return strip_quality(*polar_unwrap(images, *geometry, **options))


def strip_quality(strips: Float[Array, "... R A"], valid: Bool[Array, "... R A"]) -> Float[Array, "..."]:
    """In [0, 1]: the visible share of the iris times its texture's strength. A flat image scores 0."""
    texture, count = flattened(strips, valid), valid.sum((-2, -1)) + 1
    coherent = (texture[..., 1:, :] * texture[..., :-1, :]).sum((-2, -1)) / count
    return jnp.minimum(valid.mean((-2, -1)) / 0.7, 1) * jnp.tanh(safe_sqrt(coherent) / 0.012)


def match_iris(
    probes: Float[Array, "P S F"], gallery: Float[Array, "G S F"], degrees: float = 25.0
) -> tuple[Float[Array, "P G"], Float[Array, "P G"]]:
    """The best cosine over turns up to `degrees`, and that turn from probe to gallery, clockwise on screen."""
    sectors = probes.shape[-2]
    reach = min(round(degrees * sectors / 360), sectors // 2)
    shifts = np.arange(-reach, reach + 1)
    turned = probes[..., (np.arange(sectors) - shifts[:, None]) % sectors, :]
    scores = jnp.tensordot(turned, gallery, ((-2, -1), (-2, -1)))
    return scores.max(probes.ndim - 2), (scores.argmax(probes.ndim - 2) - reach) * (360 / sectors)


def fragile_bits(code: Array, threshold: float) -> Array:
    """True where a bit is reliable, as in the description: at least `threshold` from zero."""
    return jnp.abs(code) >= threshold


def match_hamming(a: Code, b: Code, reliable: Bool[Array, "... S F"] | None = None) -> Float[Array, "..."]:
    """The share of (reliable) signs that differ; 0.5 where none can be compared."""
    differ = (a > 0) != (b > 0)
    reliable = jnp.ones(differ.shape, bool) if reliable is None else reliable
    count = reliable.sum((-2, -1))
    return jnp.where(count > 0, (differ & reliable).sum((-2, -1)) / jnp.maximum(count, 1), 0.5)
