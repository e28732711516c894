"""Runs that span several hosts. Without `join`, this process is the only host and leads.

Hosts tell each other things through JAX and not through files, since a shared disk may show a new file late.
"""

import itertools
import os
import pickle
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import TypeVar

import numpy as np

from irisjax.errors import InputError

T = TypeVar("T")

LONGEST_WAIT_MS = 2**31 - 1  # 24 days. A collective gives up after half an hour, and one video may take longer.
LATE_FILE_SECONDS = 120  # NFS remembers for up to a minute that a file was not there
_meeting_numbers = itertools.count()


def join() -> None:
    """Join the other hosts. What the three `JAX_*` variables in the manual leave open, JAX asks of the cluster."""
    import jax

    # Only the first host writes JAX's cache. On a rerun, the others would wait a day for its share of the tuning.
    os.environ["XLA_FLAGS"] = f"--xla_gpu_shard_autotuning=false {os.environ.get('XLA_FLAGS', '')}"
    address = os.environ.get("JAX_COORDINATOR_ADDRESS", "")
    count, number = os.environ.get("JAX_NUM_PROCESSES"), os.environ.get("JAX_PROCESS_ID")
    is_stated = address and count and number and "SLURM_JOB_ID" not in os.environ
    jax.distributed.initialize(
        num_processes=int(count) if count else None,
        process_id=int(number) if number else None,
        cluster_detection_method="deactivate" if is_stated else None,
        coordinator_bind_address=address if address.startswith("127.") else None,
    )
    gather(None)  # connections time out unless they are made while all hosts are at the same point


def number_and_count() -> tuple[int, int]:
    """Return this host's number, from 0, and how many hosts there are. This does not import JAX."""
    jax = sys.modules.get("jax")
    return (jax.process_index(), jax.process_count()) if jax and jax.distributed.is_initialized() else (0, 1)


def is_leader() -> bool:
    """Return whether this host writes what only one host may write."""
    number, _ = number_and_count()
    return number == 0


def my_share(items: Iterable[T]) -> Iterator[T]:
    """Yield the items that this host is to work on. All hosts must pass the same items."""
    number, count = number_and_count()
    return itertools.islice(items, number, None, count)


def gather(value: T) -> list[T]:
    """Wait until every host has come here, and return the value that each gave."""
    _, count = number_and_count()
    if count == 1:
        return [value]
    from jax.experimental.multihost_utils import process_allgather
    from orbax.checkpoint import multihost

    multihost.get_barrier_sync_fn()(key=f"irisjax {next(_meeting_numbers)}", timeout_ms=LONGEST_WAIT_MS)
    message = np.frombuffer(pickle.dumps(value), np.uint8)
    longest = int(process_allgather(np.int32(len(message))).max())
    padded = np.pad(message, (0, 2 ** longest.bit_length() - len(message)))  # few sizes, so few compilations
    return [pickle.loads(row.tobytes()) for row in process_allgather(padded)]


def wait_and_sum(count: int = 0) -> int:
    """Wait until every host has come here, and return the sum of their counts."""
    return sum(gather(count))


def on_leader(action: Callable[[], T]) -> T:
    """Wait for all hosts, let one of them carry out `action`, and give all of them its result or its refusal."""
    gather(None)
    result = refusal = None
    try:
        result = action() if is_leader() else None
    except (InputError, OSError) as error:
        refusal = error
    (result, refusal), *_ = gather((result, refusal))
    if refusal is not None:
        raise refusal
    return result  # type: ignore[return-value]


def once_visible(path: Path) -> Path:
    """Wait until a file that another host has written shows on this one, and return its path."""
    deadline = time.monotonic() + LATE_FILE_SECONDS
    while not path.exists() and time.monotonic() < deadline:
        time.sleep(1)
    return path
