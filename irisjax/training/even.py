"""Batches that every device has an equal share of."""

import jax


def shared_evenly(batch: int, devices: int | None = None) -> int:
    """Return the least batch from this one up that so many devices can share: by default, those of all hosts."""
    return batch + -batch % (devices or jax.device_count())
