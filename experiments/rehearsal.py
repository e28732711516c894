"""The dry run: an experiment is rehearsed on a few pictures, and what each stage took is scaled to all of them."""

import sys
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import jax
import numpy as np

from irisjax.data.datasets import Sample, limited
from irisjax.data.datasets.splits import ONE_HELD_OUT_IN
from irisjax.parallel.devices import on_cpu
from irisjax.reports.tables import plain_text
from irisjax.runs.work import Step
from irisjax.training.loop import Loop, M, Plan, Trained, Trainer
from irisjax.workflows.stores import InMemory, pictures_at_once

PICTURES_ON_CPU = 20
TIMED_STEPS = 4  # of a training, after as many that compile it
COPIES_OF_A_TABLE = 3  # its batches, the table that joins them, and what is computed from it
GIGABYTE = 1e9
MINUTE, HOUR = 60, 3600  # seconds


def seconds_of(compute: Callable[[], object]) -> float:
    """Return how long a call takes. Call it once before, so that it is compiled."""
    start = time.perf_counter()
    jax.block_until_ready(compute())
    return time.perf_counter() - start


def _bytes_of(arrays: Any) -> int:
    return sum(getattr(leaf, "nbytes", 0) for leaf in jax.tree.leaves(arrays))


def _peak_memory_bytes() -> float:
    """Return the most that this process has held, or NaN on Windows."""
    if sys.platform == "win32":
        return np.nan
    import resource

    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)


def _duration(seconds: float) -> str:
    if seconds < 2 * MINUTE:
        return f"{seconds:.0f} s"
    if seconds < 2 * HOUR:
        return f"{seconds / MINUTE:.0f} min"
    return f"{seconds / HOUR:.1f} h"


class Rehearsal(InMemory):
    """Stands in for the work folder. It times each stage, trains for a few steps only, and writes nothing.

    Attributes:
        scale: How many times as many pictures the real run has as the stages that now follow.
        seconds: What each stage would take in the real run.
    """

    def __init__(self) -> None:
        super().__init__()
        self.scale = 1.0
        self.seconds: dict[str, float] = defaultdict(float)
        self._disk_bytes: dict[str, float] = defaultdict(float)  # the most that each name holds at a time
        self._table_bytes = 0.0  # of the largest table, or model in training

    def few_of(self, samples: Sequence[Sample]) -> list[Sample]:
        """Return the samples to rehearse on, and scale what follows to all. Their held-out fifth fills the devices."""
        few = limited(samples, PICTURES_ON_CPU if on_cpu() else ONE_HELD_OUT_IN * pictures_at_once())
        self.scale = len(samples) / len(few)
        return few

    def remember_each(self, title: str, steps: Sequence[Step]) -> Iterator[Any]:
        """Compute the steps that are new, and then time them, now that they are compiled."""
        new = [step for step in steps if not self.holds(step.name, step.key)]
        results = list(super().remember_each(title, steps))
        if not new:
            return iter(results)
        seconds = sum(seconds_of(step.compute) for step in new)
        size = self.scale * _bytes_of(results)
        if size == 0:  # no rows for pictures, so these are attacks, whose work for each pair is added apart
            self.seconds[title] += seconds
            return iter(results)
        self.seconds[title] += self.scale * seconds
        table, _, _ = steps[0].name.rpartition("/")
        self._disk_bytes[table] = max(self._disk_bytes[table], size)
        self._table_bytes = max(self._table_bytes, size)
        return iter(results)

    def trainer(self, name: str) -> Trainer:
        """Return a trainer that stops after a few steps."""

        def train(plan: Plan[M]) -> Trained[M]:
            loop = Loop(replace(plan, steps=2 * TIMED_STEPS, reports=2, evaluate=None), jax.local_devices())
            reports = loop.run()
            next(reports)
            seconds = seconds_of(lambda: list(reports)) / TIMED_STEPS * plan.steps
            model = loop.model()
            if (evaluate := plan.evaluate) is not None:
                loop.history[-1].update(evaluate(model))
                seconds += plan.reports * seconds_of(lambda: evaluate(model))
            self.seconds[f"training {name.rpartition('/')[2]}"] += self.scale * seconds
            self._disk_bytes[name] = 2 * _bytes_of(loop.state)  # a checkpoint is removed once the next is written
            self._table_bytes = max(self._table_bytes, _bytes_of(loop.state))
            return Trained(model, loop.history[-1:])

        return train

    def estimate(self) -> str:
        """Return the estimate as text."""
        rows = [{"stage": title, "time": _duration(seconds)} for title, seconds in self.seconds.items()]
        memory = _peak_memory_bytes() + COPIES_OF_A_TABLE * self._table_bytes
        text = f"{plain_text(rows)}\nOn this machine, the run would need about:\n"
        text += f"  time:   {_duration(sum(self.seconds.values()))}, and a little for compiling\n"
        text += f"  disk:   {sum(self._disk_bytes.values()) / GIGABYTE:.2f} GB\n"
        text += f"  memory: {memory / GIGABYTE:.1f} GB or somewhat more\n"
        if peak := (jax.local_devices()[0].memory_stats() or {}).get("peak_bytes_in_use"):
            text += f"  memory on each accelerator: {peak / GIGABYTE:.1f} GB\n"
        return f"{text}Nothing was written."
