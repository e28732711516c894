"""Argus: iris identity by radial, angular and phase encoding of a polar strip.

A code is `[sectors, features]` with length one. The default head has 128 sectors and one projection shared by all,
so rolling the code by one sector turns the eye by 2.8 degrees. The published head has a single sector, since its
dense projection leaves no angle to shift.
"""

from typing import Any, Literal, get_args

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jaxtyping import Array, ArrayLike, Bool, Float

from irisjax.errors import InputError, check_range
from irisjax.models.layers import Model, adaptive_average
from irisjax.ops.inputs import any_array, bool_array, check_alike, check_last_axes, float_array
from irisjax.ops.polar import PRESETS, Preset, checked_strips, closed_strip, flattened, polar_unwrap
from irisjax.ops.quality import strip_quality, strip_sharpness
from irisjax.ops.statistics import unit

HeadKind = Literal["sectors", "published"]
Code = Float[Array, "... S F"]
Images = Float[ArrayLike, "... H W"]

ROWS, COLUMNS = PRESETS["default"]
REDUCTIONS = (4, 2, 1)  # of the coarse, medium and fine strips
CHANNELS = 8  # of the maps that the heads pool
PUBLISHED_GRID = (4, 8)  # the rows and columns to which the published head pools
PUBLISHED_FEATURES = 128
RINGS = 8  # the rows and columns to which the default head pools
SECTORS = 128
SECTOR_FEATURES = 24
DEFAULT_DEGREES = 25  # how far each way codes are turned to match
TEXTURE_LIMIT = 2  # in standard deviations: stronger texture, such as a lash, is squashed to this
UNCERTAINTY_GAIN = 10  # brings the pooled maps to the scale at which the uncertainty learns quickly


def _convolution(inputs: int, outputs: int, size: tuple[int, int], padding: str, rngs: nnx.Rngs) -> nnx.Conv:
    initialiser = nnx.initializers.he_normal()
    return nnx.Conv(inputs, outputs, size, padding=padding, kernel_init=initialiser, precision="highest", rngs=rngs)


def _standardised_texture(strips: Array, valid: Array) -> Array:
    """Return the strips' texture in units of its own standard deviation, softly limited."""
    texture = flattened(strips, valid)
    variance = jnp.square(texture).sum((-2, -1), keepdims=True) / (valid.sum((-2, -1), keepdims=True) + 1)
    return TEXTURE_LIMIT * jnp.tanh(texture / jnp.sqrt(TEXTURE_LIMIT**2 * variance + 1e-5))


def _angular_gradient(x: Float[Array, "... R A C"]) -> Float[Array, "... R A C"]:
    """Return the absolute central difference round the ring, which the description calls phase detection."""
    return jnp.abs(jnp.roll(x, -1, axis=-2) - jnp.roll(x, 1, axis=-2)) / 2


def _enlarged(strips: Array, valid: Array, size: tuple[int, int]) -> tuple[Array, Array]:
    """Return small strips at that size, interpolated across 360 degrees too."""
    columns = strips.shape[-1]
    positions = np.arange(size[1]) * (columns / size[1])

    def widen(row: Array) -> Array:
        return jnp.interp(positions, np.arange(columns + 1), row)

    wide = jnp.vectorize(widen, signature="(a)->(b)")(closed_strip(strips))
    shape = (*strips.shape[:-2], *size)
    return jax.image.resize(wide, shape, "bilinear"), jax.image.resize(valid, shape, "nearest")


def _features_of(embed_dim: int, sectors: int) -> int:
    check_range("embed_dim", embed_dim, at_least=1)
    if embed_dim % sectors:
        raise InputError(f"`embed_dim` must be a multiple of this head's {sectors} sectors, not {embed_dim}")
    return embed_dim // sectors


class Argus(Model):
    """The network. Methods that take images pass their other arguments to `polar_unwrap`.

    Args:
        head: `"sectors"`, whose codes can be turned, or the description's `"published"`.
        features: The length of each sector's code: by default 24, and 128 for the published head.
        embed_dim: The length of the whole code, as the description gives it, in place of `features`.
        polar: The size of the strips: `"low_res"` is 16x128, `"default"` 32x256 and `"high_res"` 64x512.
    """

    def __init__(
        self,
        head: HeadKind = "sectors",
        features: int | None = None,
        *,
        embed_dim: int | None = None,
        polar: Preset = "default",
        rngs: nnx.Rngs,
    ) -> None:
        super().__init__(head=head, features=features, embed_dim=embed_dim, polar=polar)
        if head not in get_args(HeadKind):
            raise InputError(f"Argus's head must be 'sectors' or 'published', not {head!r}")
        check_range("features", features, at_least=1)
        if polar not in PRESETS:
            raise InputError(f"`polar` must be {', '.join(PRESETS)}, not {polar!r}")
        self.published = head == "published"
        self.size = PRESETS[polar]
        if embed_dim is not None:
            if features is not None:
                raise InputError("give `features` or `embed_dim`, and not both")
            features = _features_of(embed_dim, sectors=1 if self.published else SECTORS)
        self.radial = nnx.List([_convolution(1, 16, (5, 1), "SAME", rngs), _convolution(16, 32, (3, 1), "SAME", rngs)])
        self.angular = nnx.List(
            [_convolution(32, 48, (1, 7), "CIRCULAR", rngs), _convolution(48, 48, (1, 5), "CIRCULAR", rngs)]
        )
        self.phase = _convolution(48, 32, (1, 3), "CIRCULAR", rngs)
        self.reduce = _convolution(32, CHANNELS, (1, 1), "SAME", rngs)
        if self.published:
            pooled = CHANNELS * PUBLISHED_GRID[0] * PUBLISHED_GRID[1]
            features = features or PUBLISHED_FEATURES
        else:
            pooled = CHANNELS * RINGS
            features = features or SECTOR_FEATURES
        self.projection = nnx.Linear(pooled, features, precision="highest", rngs=rngs)
        self.uncertainty = nnx.Linear(pooled, 1, kernel_init=nnx.initializers.zeros, rngs=rngs)

    def _maps(self, strips: Array, valid: Array) -> Float[Array, "... R A C"]:
        x = _standardised_texture(strips, valid)[..., None]
        for convolution in (*self.radial, *self.angular):
            x = nnx.relu(convolution(x))
        x = nnx.relu(self.phase(_angular_gradient(x)))
        return nnx.relu(self.reduce(x))

    def _published_head(self, maps: Array, weight: Array) -> tuple[Code, Array]:
        summary = jax.lax.collapse(adaptive_average(maps * weight, *PUBLISHED_GRID), -3)
        return unit(self.projection(summary))[..., None, :], self.uncertainty(summary)[..., 0]

    def _sector_head(self, maps: Array, weight: Array) -> tuple[Code, Array]:
        cells = adaptive_average(maps * weight, RINGS, SECTORS)
        visible = adaptive_average(weight, RINGS, SECTORS)
        # A ring's mean is much the same in all eyes, so only each cell's difference from it is encoded.
        ring_totals = cells.mean(-2)
        ring_means = ring_totals / (visible.mean(-2) + 1e-6)
        cells -= visible * ring_means[..., None, :]
        by_sector = jax.lax.collapse(cells.swapaxes(-3, -2), -2)
        code = jnp.matmul(by_sector, self.projection.kernel[...], precision="highest")
        # Each sector is divided by the root of its length, so that no single one decides a match.
        code /= (jnp.square(code).sum(-1, keepdims=True) + 1e-4) ** 0.25
        log_variance = self.uncertainty(UNCERTAINTY_GAIN * jax.lax.collapse(ring_totals, -2))
        return unit(code, (-2, -1)), log_variance[..., 0]

    def encode_polar(
        self, strips: Float[ArrayLike, "... R A"], valid: Bool[ArrayLike, "... R A"] | None = None
    ) -> tuple[Code, Float[Array, "..."]]:
        """Encode unwrapped irises.

        Args:
            strips: Floats in [0, 1], `[..., R, A]`. The shipped weights were trained at 32x256.
            valid: Where the strips show iris; by default everywhere.

        Returns:
            The codes `[..., sectors, features]`, and their log-variances `[...]`, which rise on poor images.
        """
        strips, valid = checked_strips(strips, valid)
        head = self._published_head if self.published else self._sector_head
        return head(self._maps(strips, valid), valid.astype(jnp.float32)[..., None])

    def forward_full(self, images: Images, *geometry: Any, **options: Any) -> tuple[Code, Float[Array, "..."]]:
        """Return the codes and the log-variances of `[..., H, W]` float images."""
        options.setdefault("size", self.size)
        return self.encode_polar(*polar_unwrap(images, *geometry, **options))

    def extract_identity(self, images: Images, *geometry: Any, **options: Any) -> Code:
        """Return the codes of `[..., H, W]` float images."""
        code, _ = self.forward_full(images, *geometry, **options)
        return code

    def encode_multi_resolution(self, images: Images, *geometry: Any, **options: Any) -> tuple[Code, ...]:
        """Return a coarse, a medium and a fine code, from strips of a quarter, a half and all of the model's size."""
        if "size" in options:
            raise InputError("encode_multi_resolution chooses its own three sizes")
        codes = []
        rows, columns = self.size
        for reduction in REDUCTIONS:
            size = (rows // reduction, columns // reduction)
            strips, valid = polar_unwrap(images, *geometry, **options, size=size)
            code, _ = self.encode_polar(*_enlarged(strips, valid, self.size))
            codes.append(code)
        return tuple(codes)

    def assess_quality(self, images: Images, *geometry: Any, **options: Any) -> Float[Array, "..."]:
        """Return a score in [0, 1] for each image, which falls as the iris is hidden, flat or blurred."""
        strips, valid = polar_unwrap(images, *geometry, **options)
        return strip_quality(strips, valid) * strip_sharpness(strips, valid)


def _shifts(sectors: int, features: int, n_shifts: int | None, degrees: float | None) -> np.ndarray:
    """Return by how many places to roll a flattened code."""
    if n_shifts is None:
        check_range("degrees", degrees, at_least=0)
        reach = round((DEFAULT_DEGREES if degrees is None else degrees) * sectors / 360)
        reach = min(reach, sectors // 2)
        return features * np.arange(-reach, reach + 1)
    if degrees is not None:
        raise InputError("give `n_shifts` or `degrees`, and not both")
    places = sectors if sectors > 1 else features
    if not isinstance(n_shifts, int) or n_shifts < 1 or places % n_shifts:
        raise InputError(f"`n_shifts` must divide {places}, which {n_shifts} does not; for an angle, give degrees=")
    return (np.arange(n_shifts) - n_shifts // 2) * (sectors * features // n_shifts)


def match_iris(
    probes: Float[ArrayLike, "P S F"],
    gallery: Float[ArrayLike, "G S F"],
    n_shifts: int | None = None,
    *,
    degrees: float | None = None,
) -> tuple[Float[Array, "P G"], Float[Array, "P G"]]:
    """Compare each probe with each code of a gallery, whatever the tilt of the head.

    Args:
        probes: Argus's codes, `[P, S, F]`, or one code without the first axis.
        gallery: Likewise, `[G, S, F]`.
        n_shifts: As in the description, try this many circular shifts, evenly spaced round the whole circle. A code of
            the published head is shifted along its features, which does not undo a turn.
        degrees: Or try every sector within this angle each way. Without either argument, that is 25 degrees.

    Returns:
        The best cosine over the turns, `[P, G]`, and that turn from probe to gallery in degrees, clockwise on screen.
    """
    probes = float_array("probes", probes, "... S F")
    gallery = float_array("gallery", gallery, "... S F")
    check_last_axes(2, probes=probes, gallery=gallery)
    sectors, features = probes.shape[-2:]
    shifts = _shifts(sectors, features, n_shifts, degrees)
    if sectors > 1:
        turned = probes[..., (np.arange(sectors) - shifts[:, None] // features) % sectors, :]
    else:
        turned = probes[..., 0, (np.arange(features) - shifts[:, None]) % features][..., None, :]
    scores = jnp.tensordot(turned, gallery, ((-2, -1), (-2, -1)), precision="highest")
    shift_axis = probes.ndim - 2
    turns = jnp.asarray(shifts * 360 / (sectors * features), jnp.float32)
    return scores.max(shift_axis), turns[scores.argmax(shift_axis)]


def fragile_bits(code: Float[ArrayLike, "..."], threshold: float) -> Bool[Array, "..."]:
    """Return where a code lies at least `threshold` from zero. As in the description, true means a reliable bit."""
    return jnp.abs(float_array("code", code, "... F")) >= threshold


def match_hamming(a: Code, b: Code, reliable: Bool[ArrayLike, "... S F"] | None = None) -> Float[Array, "..."]:
    """Return the share of two codes' signs that differ, or 0.5 where none can be compared.

    Args:
        a: Codes, `[..., S, F]`, or their bits.
        b: Likewise. Leading axes broadcast.
        reliable: The bits to compare, as `fragile_bits` gives them; by default all.
    """
    bits_a = bool_array("a", any_array("a", a) > 0, "... S F")
    bits_b = bool_array("b", any_array("b", b) > 0, "... S F")
    compared = jnp.ones_like(bits_a) if reliable is None else bool_array("reliable", reliable, "... S F")
    check_alike(2, a=bits_a, b=bits_b, reliable=compared)
    count = compared.sum((-2, -1))
    differing = ((bits_a != bits_b) & compared).sum((-2, -1))
    return jnp.where(count > 0, differing / jnp.maximum(count, 1), 0.5)
