"""Batches that every device has an equal share of."""

import jax


def shared_evenly(batch: int) -> int:
    """Return the least batch from this one up that all devices of all hosts can share."""
    return batch + -batch % jax.device_count()
