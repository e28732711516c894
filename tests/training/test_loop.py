"""The training loop, on modules that irisjax knows nothing of."""

import errno
import os
import shutil
from dataclasses import replace
from pathlib import Path

import jax
import numpy as np
import optax
import pytest
from flax import nnx

from irisjax.errors import InputError
from irisjax.runs.training import train
from irisjax.training.loop import Loop, Plan, fit
from irisjax.weights.store import arrays_of, load_parameters

SLOPES = np.array([2.0, -1.0], np.float32)


class Noisy(nnx.Module):
    """Has every kind of state: parameters, running statistics and random keys."""

    def __init__(self, seed=0):
        rngs = nnx.Rngs(seed)
        self.norm = nnx.BatchNorm(2, momentum=0.5, rngs=rngs)
        self.dropout = nnx.Dropout(0.2, rngs=rngs)
        self.linear = nnx.Linear(2, 1, rngs=rngs)

    def __call__(self, x):
        return self.linear(self.dropout(self.norm(x)))


def example(position, rng):
    x = rng.normal(3, 1, 2).astype(np.float32)
    return x, x @ SLOPES


def squared_error(model, batch, keys):
    x, y = batch
    return ((model(x)[:, 0] - y) ** 2).mean(), {}


def linear_plan(**changes):
    plan = Plan(
        nnx.Linear(2, 1, rngs=nnx.Rngs(0)), squared_error, example, optax.sgd(0.01), steps=6, batch=8, reports=2
    )
    return replace(plan, **changes)


def test_the_loop_is_plain_gradient_descent():
    plan = linear_plan(seed=5, evaluate=lambda model: {"bias": model.bias[0]})
    start = np.array(plan.model.kernel[...])
    weights = np.append(start.astype(float), 0)
    losses = []
    for step in range(6):
        pairs = [example(at, np.random.default_rng([5, at])) for at in range(8 * step, 8 * step + 8)]
        inputs = np.array([[*x, 1] for x, _ in pairs])
        errors = inputs @ weights - [y for _, y in pairs]
        losses.append(np.mean(errors**2))
        weights -= 0.01 * 2 * errors @ inputs / 8
    model, history = fit(plan)
    np.testing.assert_allclose(np.append(model.kernel[...], model.bias[...]), weights, rtol=1e-4)
    assert history[-1] == pytest.approx({"step": 6, "loss": np.mean(losses[3:]), "bias": weights[-1]}, rel=1e-4)
    assert [row["step"] for row in history] == [3, 6]
    np.testing.assert_array_equal(plan.model.kernel[...], start)


@pytest.mark.parametrize("convolves", [False, True])
def test_steps_reuse_the_states_buffers_and_only_reports_wait(convolves, monkeypatch):
    plan = linear_plan()
    if convolves:
        model = nnx.Conv(2, 1, (1, 1), rngs=nnx.Rngs(0))
        plan = linear_plan(
            model=model, loss=lambda model, batch, keys: (model(batch[0][:, None, None]).mean() ** 2, {})
        )
    loop = Loop(replace(plan, optimiser=optax.adam(0.01)), jax.local_devices()[:1])
    events = []
    addresses = []

    def after_step():
        events.append("step")
        addresses.append({leaf.unsafe_buffer_pointer() for leaf in jax.tree.leaves(loop.state)})

    array_type = type(jax.numpy.zeros(1))
    value = array_type._value
    monkeypatch.setattr(array_type, "_value", property(lambda array: events.append("wait") or value.fget(array)))
    for name in ("block_until_ready", "__array__", "__buffer__"):
        if method := getattr(array_type, name, None):
            monkeypatch.setattr(array_type, name, lambda *a, f=method, **k: events.append("wait") or f(*a, **k))
    list(loop.run(after_step))
    assert events[:4] == ["step", "step", "step", "wait"]
    assert all(later == addresses[1] for later in addresses[2:])


def test_a_loss_that_is_not_finite_stops_the_run():
    with pytest.raises(InputError, match="not finite"):
        fit(linear_plan(optimiser=optax.sgd(1e30)))


def test_any_module_is_trained_resumed_stored_and_loaded(tmp_path, monkeypatch, no_figure):
    monkeypatch.setenv("IRISJAX_SAVE_SECONDS", "0")
    plan = linear_plan(model=Noisy(), optimiser=optax.adam(0.1))
    whole = train(plan, tmp_path / "whole", purpose="a test")
    assert whole.model.norm.mean[...] == pytest.approx([3, 3], abs=0.6)
    assert whole.model.dropout.rngs.count[...] == 6

    made = []

    def failing(position, rng):
        if position >= 4 * 8 and not made:
            raise OSError("the disk has gone")
        return example(position, rng)

    with pytest.raises(OSError, match="disk"):
        train(replace(plan, example=failing), tmp_path / "killed", key="data 1")
    counting = replace(plan, example=lambda position, rng: made.append(position) or example(position, rng))
    resumed = train(counting, tmp_path / "killed", key="data 1")
    assert min(made) == 3 * 8
    assert resumed.history == whole.history

    loaded = load_parameters(Noisy(seed=1), tmp_path / "killed")
    for name, array in arrays_of(whole.model).items():
        assert (arrays_of(loaded)[name] == array).all()
    with pytest.raises(InputError, match="does not fit"):
        load_parameters(plan.model.linear, tmp_path / "killed")

    changed = train(replace(plan, optimiser=optax.adam(0.2)), tmp_path / "whole")
    assert changed.history != whole.history
    assert (tmp_path / "whole/earlier-1/model").is_dir()


def test_training_ends_and_resumes_where_no_folder_can_be_renamed(tmp_path, monkeypatch):
    def as_in_a_bucket(real):
        def rename(old, new):
            if Path(old).is_dir():
                raise OSError(errno.EMFILE, "Too many open files", str(old))
            real(old, new)

        return rename

    monkeypatch.setattr(os, "rename", as_in_a_bucket(os.rename))
    monkeypatch.setattr(os, "replace", as_in_a_bucket(os.replace))
    first = train(linear_plan(), tmp_path, key=1)
    (step,) = tmp_path.glob(".work/checkpoints/*/6")
    unfinished = shutil.copytree(step, step.with_name("9"), ignore=shutil.ignore_patterns("commit_success.txt", "d"))
    assert unfinished.exists()
    again = train(linear_plan(example=lambda position, rng: pytest.fail()), tmp_path, key=1)
    np.testing.assert_array_equal(again.model.kernel[...], first.model.kernel[...])
    train(linear_plan(), tmp_path, key=2)
    assert (tmp_path / "earlier-1/model/model.json").exists() and (tmp_path / "model/model.json").exists()
