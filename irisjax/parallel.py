"""The one place that knows about devices, hosts and threads."""

import itertools
import math
import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from typing import Any, TypeVar

import jax
import numpy as np

T = TypeVar("T")
U = TypeVar("U")
AXIS = "devices"
THREADS = min(os.cpu_count() or 1, 8)
_MEETINGS = itertools.count()


def on_cpu() -> bool:
    return jax.default_backend() == "cpu"


def batch_size(cpu: int, megabytes: float) -> int:
    """Items per device: `cpu` on a CPU, else as many as fit at `megabytes` each, up to 128."""
    if on_cpu():
        return cpu
    memory = (jax.local_devices()[0].memory_stats() or {}).get("bytes_limit", 8e9)
    return 2 ** int(np.clip(np.log2(0.5e-6 * memory / megabytes), 0, 7))


def host_batch(cpu: int, megabytes: float) -> int:
    """How many items fill every device of this host."""
    return jax.local_device_count() * batch_size(cpu, megabytes)


def device_per_core(batch: int) -> None:
    """Split the CPU into devices, if JAX has not started. Convolutions' gradients run much faster that way."""
    if jax.config.values["jax_num_cpu_devices"] < 0 and not jax.distributed.is_initialized():
        with suppress(RuntimeError):
            jax.config.update("jax_num_cpu_devices", math.gcd(batch, 2 ** int(math.log2(THREADS))))


def _for_convolutions(function: Callable[..., Any]) -> Callable[..., Any]:
    """JAX 0.10 hands a CPU's convolutions to YNNPACK, which takes twice as long over narrow ones."""
    if not (on_cpu() and jax.__version__.startswith("0.10.")):
        return function
    return jax.jit(function, compiler_options={"xla_cpu_experimental_ynn_fusion_type": ""})


class Spread:
    """Runs `function(shared, *batch)` over this host's devices, on any number of items.

    Batches are padded to one size, so the function compiles once and gives an item the same
    result whatever its neighbours. `cpu` and `megabytes` are those of `batch_size`.
    """

    def __init__(self, function: Callable[..., Any], *, cpu: int, megabytes: float, convolves: bool = False) -> None:
        self.function, self.cpu, self.megabytes, self.convolves = function, cpu, megabytes, convolves
        self._mapped: Any = None

    @property
    def size(self) -> int:
        return host_batch(self.cpu, self.megabytes)

    def __call__(self, shared: Any, *items: Any) -> Any:
        devices, size, count = jax.local_devices(), self.size, len(jax.tree.leaves(items)[0])
        if self._mapped is None:
            mapped = jax.pmap(lambda s, b: self.function(s, *b), in_axes=(None, 0), devices=devices)
            self._mapped = _for_convolutions(mapped) if self.convolves else mapped
        if shared is None:
            shared = np.float32(0)  # pmap misplaces `in_axes` after an argument without arrays

        def launch(start: int) -> Any:
            rows = np.minimum(np.arange(start, start + size), count - 1).reshape(len(devices), -1)
            return self._mapped(shared, jax.tree.map(lambda x: np.asarray(x)[rows], items))

        parts = [jax.device_get(launch(start)) for start in range(0, count, size)]
        return jax.tree.map(lambda *xs: np.concatenate([np.concatenate(x) for x in xs])[:count], *parts)


def data_parallel(step: Callable[[Any, Any], Any], convolves: bool) -> Callable[[Any, Any], Any]:
    """Runs `step(state, batch)` on all devices of all hosts; the step reduces over `AXIS`."""
    mapped = jax.pmap(step, AXIS, in_axes=(None, 0), out_axes=None)
    mapped = _for_convolutions(mapped) if convolves and jax.process_count() == 1 else mapped
    devices = jax.local_device_count()
    return lambda state, batch: mapped(state, jax.tree.map(lambda x: x.reshape(devices, -1, *x.shape[1:]), batch))


def join_hosts() -> None:
    """Join the other hosts, by JAX's own detection or the three `JAX_*` variables in the docs."""
    if address := os.environ.get("JAX_COORDINATOR_ADDRESS"):
        count, index = (int(os.environ[name]) for name in ("JAX_NUM_PROCESSES", "JAX_PROCESS_ID"))
        bind = address if address.startswith("127.") else None
        jax.distributed.initialize(
            address, count, index, cluster_detection_method="deactivate", coordinator_bind_address=bind
        )
    else:
        jax.distributed.initialize()
    sum_over_hosts()  # connections time out unless they are made while all hosts are at the same point


def is_leader() -> bool:
    return jax.process_index() == 0


def my_share(items: Iterable[T]) -> Iterator[T]:
    return itertools.islice(items, jax.process_index(), None, jax.process_count())


def sum_over_hosts(count: int = 0) -> int:
    """Waits for every host."""
    if jax.process_count() == 1:
        return count
    from jax.experimental import multihost_utils
    from orbax.checkpoint import multihost

    # A collective gives up after half an hour, and one host's video may take far longer.
    multihost.get_barrier_sync_fn()(key=f"irisjax {next(_MEETINGS)}", timeout_ms=2**31 - 1)
    return int(multihost_utils.process_allgather(np.int32(count)).sum())


def chunks(items: Iterable[T], size: int) -> Iterator[list[T]]:
    items = iter(items)
    while chunk := list(itertools.islice(items, size)):
        yield chunk


def threaded(function: Callable[[T], U], items: Iterable[T], threads: int = THREADS) -> Iterator[U]:
    """`map` on threads, in order, with only a few items under way at once."""
    if not threads:
        yield from map(function, items)
        return
    pending: deque[Future[U]] = deque()
    pool = ThreadPoolExecutor(threads)
    try:
        for item in items:
            pending.append(pool.submit(function, item))
            if len(pending) > threads:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)
