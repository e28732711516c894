"""Running a function of single items on a batch that may lie on many devices, without moving any of it."""

import math
from collections.abc import Callable
from typing import TypeVar

import jax
import jax.numpy as jnp
from jax.sharding import NamedSharding, PartitionSpec
from jaxtyping import Array

from irisjax.ops.inputs import batch_shape

Shared = TypeVar("Shared")
Output = TypeVar("Output")
Tree = TypeVar("Tree")


def over_items(function: Callable[..., Output], shared: Shared, **arrays: tuple[Array, int]) -> Output:
    """Return `function(shared, *rows)`, with the leading axes of the arrays in place of its first axis.

    Args:
        function: Takes and returns arrays that have one row for each item. Each device calls it on its own items.
        shared: A pytree that all items share.
        **arrays: Each with the rank of one item. Their leading axes broadcast, and may be sharded over a mesh.
    """
    batch = batch_shape(**arrays)
    items = [jnp.broadcast_to(array, batch + array.shape[array.ndim - rank :]) for array, rank in arrays.values()]

    def on_one_device(shared: Shared, items: list[Array]) -> Output:
        own_batch = items[0].shape[: len(batch)]
        rows = [array.reshape(math.prod(own_batch), *array.shape[len(batch) :]) for array in items]
        return jax.tree.map(lambda array: array.reshape(own_batch + array.shape[1:]), function(shared, *rows))

    for array in items:
        mesh = jax.typeof(array).sharding.mesh
        spec = PartitionSpec(*jax.typeof(array).sharding.spec[: len(batch)])
        if any(spec):
            mapped = jax.shard_map(on_one_device, mesh=mesh, in_specs=(PartitionSpec(), spec), out_specs=spec)
            return mapped(shared, jax.reshard(items, NamedSharding(mesh, spec)))
    return on_one_device(shared, items)


def for_each_item(function: Callable[..., Output], **arrays: tuple[Array, int]) -> Output:
    """Return `over_items` for a function of one item of each array. Unlike `jnp.vectorize`, it takes any sharding."""
    return over_items(lambda _, *rows: jax.vmap(function)(*rows), None, **arrays)


def map_rows(function: Callable[[Tree], Output], rows: Tree, at_once: int) -> Output:
    """Return a function's result for each row of a pytree, computed for no more than `at_once` rows at a time.

    Where the compiler shards the rows, all go at once, since a loop over them would gather them on every device.
    """
    first = jax.tree.leaves(rows)[0]
    if jax.typeof(first).sharding.mesh.auto_axes or 1 < len(first) <= at_once:
        return jax.vmap(function)(rows)
    return jax.lax.map(function, rows, batch_size=at_once if 1 < at_once < len(first) else None)


def varying_like(tree: Tree, example: Array) -> Tree:
    """Mark a loop's first state as differing between devices wherever `example` does, as `shard_map` demands."""
    return jax.tree.map(lambda leaf: leaf + jnp.zeros_like(example, jnp.result_type(leaf), shape=()), tree)
