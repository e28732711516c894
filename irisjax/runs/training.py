"""Training in a folder: on all devices of all hosts, with checkpoints, metrics and a stored model.

The same call on the same folder goes on exactly where it was killed.
"""

import json
import logging
import os
import secrets
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import jax
import numpy as np
from flax import nnx

from irisjax.data.datasets import Sample, content_key
from irisjax.data.files import keep_aside, write_text
from irisjax.errors import InputError, check_range
from irisjax.runs import hosts
from irisjax.runs.checkpoints import load_checkpoint, save_checkpoint
from irisjax.runs.migrations.training import name_old_checkpoint
from irisjax.runs.progress import progress
from irisjax.runs.work import WorkFolder, work_folder
from irisjax.training.loop import MAX_BATCH, History, Loop, M, Plan, Trained, Trainer
from irisjax.weights import store

log = logging.getLogger(__name__)

METRICS_TABLE = "metrics.jsonl"
METRICS_FIGURE = "metrics.png"
RESULTS = "results"  # the piece of work whose key is that of the results in the output
SAVE_SECONDS = 30  # the least time between checkpoints, unless IRISJAX_SAVE_SECONDS gives another


def check_batch(batch: int) -> None:
    """Raise `InputError` unless all devices of all hosts can share this batch evenly."""
    check_range("batch", batch, at_least=1, at_most=MAX_BATCH)
    if batch % jax.device_count() != 0:
        raise InputError(f"`batch` must be a multiple of the {jax.device_count()} devices, not {batch}")


def _seconds_between_checkpoints() -> float:
    text = os.environ.get("IRISJAX_SAVE_SECONDS", SAVE_SECONDS)
    try:
        return float(text)
    except ValueError as error:
        raise InputError(f"IRISJAX_SAVE_SECONDS must be a number, not {text!r}") from error


def _loop_on_all_devices(plan: Plan[M]) -> Loop[M]:
    check_batch(plan.batch)
    return Loop(plan, jax.devices())


def _run_with_checkpoints(loop: Loop[M], folder: Path, after_report: Callable[[], object] = lambda: None) -> Trained[M]:
    """Go on from the checkpoint in the folder, if there is one. Only the leading host saves and reports."""
    interval = _seconds_between_checkpoints()
    if latest := load_checkpoint(folder, like=loop.state):
        loop.go_on_from(*latest)
    last_saved = time.monotonic()
    with progress("training", loop.plan.steps, loop.steps_done) as advance:
        for _ in loop.run(after_step=lambda: advance(1)):
            if not hosts.is_leader():
                continue
            if loop.steps_done == loop.plan.steps or time.monotonic() - last_saved >= interval:
                save_checkpoint(folder, loop.state, loop.history)
                last_saved = time.monotonic()
            after_report()
    return Trained(loop.model(), loop.history)


def resumable(work: WorkFolder, name: str, key: object) -> Trainer:
    """Return a trainer that keeps its checkpoints as a piece of work. All hosts must call it, and train together."""
    return lambda plan: _run_with_checkpoints(_loop_on_all_devices(plan), work.place(name, key))


def _write_metrics(out: Path, history: History) -> None:
    write_text(out / METRICS_TABLE, "".join(json.dumps(row) + "\n" for row in history))


def _plot_metrics(out: Path, history: History) -> None:
    from irisjax.reports.figures import line_plots

    panels = {}
    for name in history[-1]:
        if name != "step":
            rows = [row for row in history if name in row]
            panels[name] = {name: ([row["step"] for row in rows], [row[name] for row in rows])}
    line_plots(out / METRICS_FIGURE, "Training", "step", panels)


class TrainingRun:
    """The folder of one model's training, as `training_run` opens it.

    Attributes:
        work: The work folder.
        key: All that decides the model apart from the settings.
    """

    def __init__(self, work: WorkFolder, key: object) -> None:
        self.work = work
        self.key = key

    def retire_stale_results(self, reason: str) -> None:
        """Clear the output of results that another key gave. A finished model is kept aside."""
        had_key = (self.work.private / RESULTS).exists()
        marker = self.work.place(RESULTS, self.key)
        out = self.work.out
        if had_key and not marker.exists():
            message = f"{reason}, so training starts again"
            if (out / store.MODEL_FOLDER).exists():
                keep_aside(out, [METRICS_TABLE, METRICS_FIGURE, store.MODEL_FOLDER], message)
            elif (out / METRICS_TABLE).exists():
                log.warning("%s: %s", out, message)
                (out / METRICS_TABLE).unlink()
        marker.touch()

    def rows(self, name: str, samples: Sequence[Sample], compute: Callable[[Any], Iterable[np.ndarray]]) -> np.ndarray:
        """Return a table with a row for each sample. `compute` takes a slice of the samples and yields their rows."""
        return self.work.remember_rows(name, content_key(samples), samples, compute)

    def fit(self, plan: Plan[M]) -> Trained[M]:
        """Train, or go on training, and keep the metrics in the output up to date."""
        out = self.work.out
        loop = _loop_on_all_devices(plan)
        folder = self.work.place("checkpoints", self.key)
        hosts.on_leader(lambda: name_old_checkpoint(out, folder, loop))
        trained = _run_with_checkpoints(loop, folder, after_report=lambda: _write_metrics(out, loop.history))
        if hosts.is_leader():
            _write_metrics(out, trained.history)
            _plot_metrics(out, trained.history)
        return trained

    def finish(self, model: nnx.Module, /, **notes: Any) -> Path:
        """Store the trained model with its notes, unless it is there already, and return its checkpoint."""
        checkpoint = self.work.out / store.MODEL_FOLDER

        def save() -> None:
            if checkpoint.exists() and not _holds(checkpoint, model):
                keep_aside(self.work.out, [store.MODEL_FOLDER], "training gave another model than the stored one")
            if not checkpoint.exists():
                store.save_model(checkpoint, model, **notes)

        hosts.on_leader(save)
        return checkpoint


def _holds(checkpoint: Path, model: nnx.Module) -> bool:
    try:
        _, description = store.load_arrays(checkpoint)
    except InputError:
        return False
    return description["digest"] == store.model_digest(model)


@contextmanager
def training_run(
    out: Path,
    settings: Mapping[str, Any],
    *,
    datasets: Sequence[Sequence[Sample]] = (),
    inputs: Iterable[str | Path | None] = (),
    weights: Sequence[str | None] = (),
) -> Iterator[TrainingRun]:
    """Open the folder of a `train` command. Other settings are refused, and other data or weights train anew.

    Args:
        out: A new or empty folder, or that of a run with the same settings.
        settings: The command's options.
        datasets: The samples that are learnt from and tested on.
        inputs: The options that may name files or folders which the run reads.
        weights: The checksum of each network that the result depends on, such as the one that it starts from.
    """
    paths = [Path(name) for name in inputs if name is not None and Path(name).exists()]
    key = [list(map(content_key, datasets)), weights]
    with work_folder(out, settings, paths) as work:
        run = TrainingRun(work, key)
        hosts.on_leader(lambda: run.retire_stale_results("its data or weights have changed"))
        yield run


def train(plan: Plan[M], out: Path | str, *, key: object = None, **notes: Any) -> Trained[M]:
    """Train any Flax module on all devices, and store it as `out/model`, where `load_parameters` finds it.

    Args:
        plan: What to train.
        out: A new or empty folder, or one that this function wrote. An earlier model in it is kept aside.
        key: Anything that JSON can hold and that changes with your data, loss and optimiser, which cannot be compared
            from one call to the next. With the same key, a killed run resumes. Without one, training starts afresh.
        notes: What to record with the model.
    """
    check_batch(plan.batch)
    out = Path(out)
    key = hosts.on_leader(secrets.token_hex) if key is None else key
    full_key = [key, store.model_digest(plan.model), plan.steps, plan.batch, plan.seed, plan.reports]
    with work_folder(out, {"command": "train", "model": type(plan.model).__name__}) as work:
        run = TrainingRun(work, full_key)
        hosts.on_leader(lambda: run.retire_stale_results("this call has no key, or another one"))
        trained = run.fit(plan)
        run.finish(trained.model, **notes)
    return trained
