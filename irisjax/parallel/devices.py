"""One streaming map over the devices of this machine."""

import math
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

import jax
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from irisjax.errors import InputError
from irisjax.parallel.cores import core_count

AXIS = "devices"  # the name of pmap's axis
MAX_ITEMS_PER_DEVICE = 128
USABLE_SHARE_OF_MEMORY = 0.5
ASSUMED_MEMORY_BYTES = 8e9  # of an accelerator that reports none
MAX_CPU_DEVICES = 8


def on_cpu() -> bool:
    """Return whether JAX computes on the CPU, and not on a GPU or TPU."""
    return jax.default_backend() == "cpu"


def device_memory_bytes() -> float:
    """Return how much memory one accelerator has."""
    statistics = jax.local_devices()[0].memory_stats() or {}
    return statistics.get("bytes_limit", ASSUMED_MEMORY_BYTES)


def items_per_device(cpu_batch: int, item_megabytes: float) -> int:
    """Return `cpu_batch` on a CPU. On an accelerator, return the largest power of two of items that fits."""
    if on_cpu():
        return cpu_batch
    fitting = USABLE_SHARE_OF_MEMORY * device_memory_bytes() / (item_megabytes * 1e6)
    return 2 ** int(math.log2(min(max(fitting, 1), MAX_ITEMS_PER_DEVICE)))


def split_cpu_into_devices(batch: int) -> None:
    """Make one device of each core, as far as `batch` divides, unless JAX has started already.

    The gradients of convolutions run much faster that way.
    """
    if jax.config.values["jax_num_cpu_devices"] >= 0 or jax.distributed.is_initialized():
        return
    cores = 2 ** int(math.log2(min(core_count(), MAX_CPU_DEVICES)))
    os.environ.setdefault("PJRT_NPROC", str(2 * core_count()))  # without spare threads, XLA's devices can deadlock
    with suppress(RuntimeError):
        jax.config.update("jax_num_cpu_devices", math.gcd(batch, cores))


def tuned_for_convolutions(function: Callable[..., Any], **jit_options: Any) -> Callable[..., Any]:
    """Keep JAX 0.10 from handing a CPU's convolutions to YNNPACK, which takes twice as long over narrow ones."""
    if not (on_cpu() and jax.__version__.startswith("0.10.")):
        return function
    return jax.jit(function, compiler_options={"xla_cpu_experimental_ynn_fusion_type": ""}, **jit_options)


class Slots(NamedTuple):
    """Where the items of one batch lie. Both arrays are `[devices, slots]`."""

    rows: np.ndarray  # the number of the item in each slot
    used: np.ndarray  # false where the slot is padding, which repeats an item


def _layout(start: int, count: int, devices: int, slots: int) -> Slots:
    """Deal `count` items, numbered from `start`, so that no device has two more than another."""
    held = count // devices + (np.arange(devices) < count % devices)
    used = np.arange(slots) < held[:, None]
    rows = start + np.cumsum(used).reshape(used.shape) - 1
    return Slots(rows, used)


def plan_batches(count: int, devices: int, buckets: Sequence[int]) -> Iterator[Slots]:
    """Split `count` items into batches. Each takes the largest bucket that its items fill by more than half.

    Args:
        count: How many items there are.
        devices: How many devices share each batch.
        buckets: The allowed numbers of slots on one device, which must include 1.
    """
    start = 0
    while start < count:
        left = count - start
        slots = max((size for size in buckets if 2 * left > size * devices), default=1)
        taken = min(left, slots * devices)
        yield _layout(start, taken, devices, slots)
        start += taken


@lru_cache(64)
def _compiled(function: Callable[..., Any], structure: Any, convolves: bool) -> Callable[..., Any]:
    """Return `function` under pmap. It takes the weights as flat arguments, which are much quicker to pass."""

    def on_one_device(batch: tuple[Any, ...], *leaves: Any) -> Any:
        weights = jax.tree.unflatten(structure, leaves)
        return function(*batch) if weights is None else function(weights, *batch)

    in_axes = (0, *[None] * structure.num_leaves)
    mapped = jax.pmap(on_one_device, AXIS, in_axes=in_axes, devices=jax.local_devices())
    return tuned_for_convolutions(mapped) if convolves else mapped


class DeviceMap:
    """Runs a batched function on any number of items, over all devices of this machine.

    Items are dealt evenly to the devices and padded to one of a few sizes, so that the function is compiled only a
    few times. The weights are placed on the devices once, and each batch is sent before the last one is fetched.

    Args:
        function: `function(weights, *batch)`, or `function(*batch)` without weights. Every array of the batch and of
            the result has the items on its first axis. Maps of the very same function share their compiled code.
        weights: A pytree that all items share, such as a Flax module.
        cpu_batch: How many items a CPU takes at once.
        item_megabytes: The memory that one item needs, which decides how many an accelerator takes at once.
        convolves: Whether the function is mostly convolutions with few channels.
    """

    def __init__(
        self,
        function: Callable[..., Any],
        weights: Any = None,
        *,
        cpu_batch: int,
        item_megabytes: float,
        convolves: bool = False,
    ) -> None:
        self._function = function
        self._weights = weights
        self._cpu_batch = cpu_batch
        self._item_megabytes = item_megabytes
        self._convolves = convolves

    @cached_property
    def buckets(self) -> list[int]:
        """The sizes of one device's batch. A CPU has only two, since it gains little from a batch."""
        largest = items_per_device(self._cpu_batch, self._item_megabytes)
        if on_cpu():
            return [1, largest]
        return [2**power for power in range(largest.bit_length())]

    @property
    def capacity(self) -> int:
        """How many items fill all devices."""
        return jax.local_device_count() * self.buckets[-1]

    @cached_property
    def _run(self) -> Callable[[Any], Any]:
        leaves, structure = jax.tree.flatten(self._weights)
        everywhere = NamedSharding(Mesh(jax.local_devices(), AXIS), PartitionSpec())
        placed = jax.device_put(leaves, everywhere)
        compiled = _compiled(self._function, structure, self._convolves)
        return lambda batch: compiled(batch, *placed)

    def _send(self, arrays: Any, layout: Slots) -> Any:
        return self._run(jax.tree.map(lambda array: array[layout.rows], arrays))

    def _fetch(self, result: Any, layout: Slots) -> Any:
        return jax.tree.map(lambda array: np.asarray(array)[layout.used], result)

    def _sent(self, groups: Iterable[Sequence[Any]]) -> Iterator[tuple[Any, Slots, bool]]:
        """Start each batch, and yield its future result, its layout and whether it ends a group."""
        for group in groups:
            arrays = jax.tree.map(np.asarray, tuple(group))
            count = len(jax.tree.leaves(arrays)[0])
            if count == 0:
                raise InputError("there are no items to compute")
            layouts = list(plan_batches(count, jax.local_device_count(), self.buckets))
            for layout in layouts:
                yield self._send(arrays, layout), layout, layout is layouts[-1]

    def stream(self, groups: Iterable[Sequence[Any]]) -> Iterator[Any]:
        """Yield the result for each group of arguments, as NumPy arrays. The devices work one batch ahead."""
        sent = self._sent(groups)
        current = next(sent, None)
        parts = []
        while current is not None:
            following = next(sent, None)
            result, layout, ends_group = current
            parts.append(self._fetch(result, layout))
            if ends_group:
                yield jax.tree.map(lambda *arrays: np.concatenate(arrays), *parts)
                parts = []
            current = following

    def __call__(self, *arrays: Any) -> Any:
        """Return the function's result for all items, as NumPy arrays."""
        return next(self.stream([arrays]))
