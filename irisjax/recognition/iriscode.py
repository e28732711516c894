"""Daugman's iris code: the phase of Gabor responses, compared by masked Hamming distance.

A code is uint32 `[2, 256]`: bits and their mask, one word per angle, so a turn is a roll.
"""

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, UInt32

from irisjax.ops.polar import flattened

COLUMNS = 256
RINGS = np.linspace(0.07, 0.8, 8)
RING_WIDTH = 0.04
WAVELENGTHS = (10.0, 24.0)  # columns
FRAGILE = 0.3  # of a ring's mean response
SHIFTS = 16  # each way, 1.4 degrees apart
TYPICAL_BITS = 3500


def encode(strips: Float[Array, "... R A"], valid: Bool[Array, "... R A"]) -> UInt32[Array, "... 2 256"]:
    """Codes of strips whose width is a multiple of 256. Hidden and fragile bits are masked."""
    radius = np.linspace(0, 1, strips.shape[-2])
    rings = np.exp(-0.5 * ((radius - RINGS[:, None]) / RING_WIDTH) ** 2)
    rings = (rings / rings.sum(1, keepdims=True)).astype(np.float32)
    strips, seen = (x.reshape(*x.shape[:-1], COLUMNS, -1).mean(-1) for x in (strips, valid * np.float32(1)))
    texture, seen = rings @ flattened(strips, seen > 0.9), rings @ seen
    frequency = np.maximum(np.fft.fftfreq(COLUMNS), 1e-9)
    gabors = np.exp(-(np.log(frequency * np.array(WAVELENGTHS)[:, None, None]) ** 2) / (2 * np.log(0.55) ** 2))
    # As a product with circulant matrices: XLA's FFT can deadlock when CPU devices take up all its threads.
    taps = np.fft.ifft(gabors[:, 0])[:, np.arange(COLUMNS) - np.arange(COLUMNS)[:, None]]
    filters = np.concatenate([taps.real, taps.imag], dtype=np.float32)
    parts = jnp.einsum("...ra,fab->...frb", texture, filters, precision="highest")
    visible = (seen > 0.8)[..., None, :, :]
    typical = (jnp.abs(parts) * visible).sum(-1, keepdims=True) / (visible.sum(-1, keepdims=True) + 1)
    planes = jnp.stack([parts > 0, visible & (jnp.abs(parts) > FRAGILE * typical + 1e-5)], -4)
    bits = planes.reshape(*planes.shape[:-3], 32, COLUMNS).astype(jnp.uint32)
    return (bits << np.arange(32, dtype=np.uint32)[:, None]).sum(-2, jnp.uint32)


def hamming(
    probes: UInt32[Array, "P 2 256"], gallery: UInt32[Array, "G 2 256"]
) -> tuple[Float[Array, "P G"], Float[Array, "P G"]]:
    """The least distance over turns, and that turn in degrees from probe to gallery, clockwise on screen.

    As Daugman does, distances over few bits are drawn towards 0.5, where chance makes them spread.
    """
    shifts = np.arange(-SHIFTS, SHIFTS + 1)

    def search(probe: Array) -> tuple[Array, Array]:
        bits, mask = jnp.asarray(probe)[:, (np.arange(COLUMNS) - shifts[:, None]) % COLUMNS]
        both = gallery[:, None, 1] & mask
        differ = (gallery[:, None, 0] ^ bits) & both
        counts = ((jax.lax.population_count(both) << 16) + jax.lax.population_count(differ)).sum(-1, jnp.uint32)
        compared, wrong = (counts >> 16).astype(jnp.float32), (counts & 0xFFFF).astype(jnp.float32)
        distance = 0.5 - (compared / 2 - wrong) / jnp.sqrt((compared + 1e-3) * jnp.maximum(compared, TYPICAL_BITS))
        return distance.min(-1), (distance.argmin(-1) - SHIFTS) * (360 / COLUMNS)

    return jax.lax.map(search, probes)
