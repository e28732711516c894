"""Where a study keeps what it has computed: in a work folder, or in memory."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import Any

import jax

from irisjax.data.files import digest_of
from irisjax.parallel.cores import chunks
from irisjax.parallel.devices import on_cpu
from irisjax.runs import hosts
from irisjax.runs.progress import tracked
from irisjax.runs.training import resumable
from irisjax.runs.work import Step, WorkFolder
from irisjax.training.even import shared_evenly
from irisjax.training.loop import Trainer, fit

PICTURES_ON_CPU = 32
PICTURES_PER_ACCELERATOR = 64


class InMemory:
    """Stands in for a `WorkFolder` on one host, and writes nothing. As there, a name holds one piece at a time."""

    def __init__(self) -> None:
        self._pieces: dict[str, tuple[str, Any]] = {}

    def holds(self, name: str, key: Any) -> bool:
        """Return whether a piece of that name and key has been computed."""
        return name in self._pieces and self._pieces[name][0] == digest_of(key)

    def remember(self, name: str, key: Any, compute: Callable[[], Any]) -> Any:
        """Return the result of `compute`, unless it is held already."""
        if not self.holds(name, key):
            self._pieces[name] = (digest_of(key), compute())
        return self._pieces[name][1]

    def remember_each(self, title: str, steps: Sequence[Step]) -> Iterator[Any]:
        """Return the result of each step."""
        return iter([self.remember(*step) for step in tracked(steps, title, len(steps))])

    def trainer(self, name: str) -> Trainer:
        """Return what trains the model of that name."""
        return fit


Store = WorkFolder | InMemory


def trainer_in(store: Store, name: str, key: Any) -> Trainer:
    """Return a trainer, which keeps checkpoints if the store is a folder. All hosts must train together."""
    return store.trainer(name) if isinstance(store, InMemory) else resumable(store, name, key)


def leaders_digest(store: Store, digest: str) -> str:
    """Return the leading host's digest, so that hosts whose arithmetic differs give their work one key."""
    return digest if isinstance(store, InMemory) else hosts.on_leader(lambda: digest)


def pictures_at_once() -> int:
    """Return how many pictures one host treats together. It is the same on all hosts, whatever their memory."""
    devices = jax.device_count() // jax.process_count()
    return shared_evenly(PICTURES_ON_CPU, devices) if on_cpu() else PICTURES_PER_ACCELERATOR * devices


def in_batches(
    store: Store, title: str, name: str, key: Any, numbers: Iterable[int], compute: Callable[[list[int]], Any]
) -> Iterator[Any]:
    """Return `compute`'s result for each batch of the numbers. One host computes it, and it is kept under `name`."""
    batches = enumerate(chunks(map(int, numbers), pictures_at_once()))
    steps = [Step(f"{name}/{place}", [key, batch], partial(compute, batch)) for place, batch in batches]
    return store.remember_each(title, steps)
