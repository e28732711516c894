"""The one training loop. `fit` runs it in memory, and `irisjax.runs.training` adds checkpoints."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, Generic, NamedTuple, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
import optax
from flax import nnx
from jax.sharding import Mesh, NamedSharding, PartitionSpec
from jaxtyping import Array

from irisjax.errors import InputError, check_range
from irisjax.parallel.devices import AXIS, tuned_for_convolutions
from irisjax.training.batches import Example, batches

M = TypeVar("M", bound=nnx.Module)
Metrics = Mapping[str, Any]
History = list[dict[str, float]]

MAX_SEED = 2**32 - 1
MAX_BATCH = 2**20
MAX_STEPS = 10**9
MAX_RATE = 10
WARM_UP_SHARE = 0.06  # of the steps
LOWEST_RATE_DIVISOR = 100
MUON_UPDATE_RMS = 0.2  # that of Adam's updates, so that one learning rate suits both


def check_seed(seed: int) -> None:
    """Raise `InputError` unless both NumPy and JAX take this seed."""
    check_range("seed", seed, at_least=0, at_most=MAX_SEED)


def check_rate(rate: float | None) -> None:
    """Raise `InputError` unless this is None or can be a learning rate."""
    check_range("rate", rate, above=0, at_most=MAX_RATE)


def warm_cosine(rate: float, steps: int) -> optax.Schedule:
    """Return a learning rate that climbs from a hundredth of `rate` to `rate`, and falls back along a cosine."""
    lowest = rate / LOWEST_RATE_DIVISOR
    return optax.warmup_cosine_decay_schedule(
        init_value=lowest, peak_value=rate, warmup_steps=int(steps * WARM_UP_SHARE), decay_steps=steps, end_value=lowest
    )


@dataclass(frozen=True)
class Plan(Generic[M]):
    """All that decides a training run.

    Attributes:
        model: Any Flax module. Its `nnx.Param`s are learnt. Training works on a copy.
        loss: `loss(model, examples, keys)` returns the mean loss of a batch and a dictionary of other scalars to
            report. It sees one device's share of the batch, and one random key for each example.
        example: `example(position, rng)` makes one example on the host, as a pytree of NumPy arrays.
        optimiser: Any of optax's.
        steps: How many batches to learn from.
        batch: How many examples a batch holds, on all devices together.
        seed: Seeds `rng` and `keys`.
        evaluate: `evaluate(model)` returns scalars to add to each report, such as an error on held-out data.
        reports: About how often to report during the run. The last step always reports.
        narrow_convolutions: Whether the model is mostly convolutions of few channels. A CPU has quicker code for those.
    """

    model: M
    loss: Callable[[M, Any, Array], tuple[Array, Metrics]]
    example: Example
    optimiser: optax.GradientTransformation
    _: KW_ONLY
    steps: int
    batch: int
    seed: int = 0
    evaluate: Callable[[M], Metrics] | None = None
    reports: int = 20
    narrow_convolutions: bool = False

    def __post_init__(self) -> None:
        check_range("steps", self.steps, at_least=1, at_most=MAX_STEPS)
        check_range("batch", self.batch, at_least=1, at_most=MAX_BATCH)
        check_range("reports", self.reports, at_least=1)
        check_seed(self.seed)


class Trained(NamedTuple, Generic[M]):
    """A trained model, and a row for each report: the step, the means since the last report, and the evaluation."""

    model: M
    history: History


class State(NamedTuple):
    """What one step hands to the next."""

    parameters: nnx.State
    optimiser: optax.OptState
    variables: nnx.State  # the model's other arrays, such as batch statistics


Trainer = Callable[[Plan[M]], Trained[M]]


def host_copy(tree: Any) -> Any:
    """Return a pytree with NumPy copies of its arrays, which outlive a step that reuses the device's buffers."""

    def copy(leaf: Any) -> Any:
        if jnp.issubdtype(jnp.result_type(leaf), jax.dtypes.prng_key):
            bits = np.array(jax.random.key_data(leaf))
            return jax.random.wrap_key_data(jnp.asarray(bits), impl=jax.random.key_impl(leaf))
        return np.array(leaf)

    return jax.tree.map(copy, tree)


def _shared_variable(before: Array, after: Array) -> Array:
    """Average what each device made of a variable, such as a running mean, so that all go on with the same."""
    if after is before or not jnp.issubdtype(after.dtype, jnp.floating):
        return after
    return jax.lax.pmean(after, AXIS)


def _step_of(plan: Plan, graph: nnx.GraphDef) -> Callable[[State, Any], tuple[State, Metrics]]:
    """Return one step of gradient descent, as each device takes it on its share of the batch."""

    def objective(parameters: nnx.State, variables: nnx.State, examples: Any, keys: Array) -> tuple[Array, Any]:
        model = nnx.merge(graph, parameters, variables, copy=True)
        loss, metrics = plan.loss(model, examples, keys)
        return loss, ({"loss": loss, **metrics}, nnx.state(model, nnx.Not(nnx.Param)))

    def step(state: State, batch: Any) -> tuple[State, Metrics]:
        examples, positions = batch
        keys = jax.vmap(jax.random.fold_in, in_axes=(None, 0))(jax.random.key(plan.seed), positions)
        differentiate = jax.grad(objective, has_aux=True)
        gradient, (metrics, variables) = differentiate(state.parameters, state.variables, examples, keys)
        gradient, metrics = jax.lax.pmean((gradient, metrics), AXIS)
        updates, optimiser = plan.optimiser.update(gradient, state.optimiser, state.parameters)
        following = State(
            parameters=optax.apply_updates(state.parameters, updates),
            optimiser=optimiser,
            variables=jax.tree.map(_shared_variable, state.variables, variables),
        )
        return following, metrics

    return step


class Loop(Generic[M]):
    """A training run under way. Its state stays on the devices, and each step writes over the last one's.

    Args:
        plan: What to train.
        devices: The devices that share each batch evenly. They may belong to several hosts, which all run the loop.

    Attributes:
        state: The present state. The next step invalidates its arrays, so keep a `host_copy` of it instead.
        history: The reports so far.
    """

    def __init__(self, plan: Plan[M], devices: Sequence[Any]) -> None:
        self.plan = plan
        self._graph = nnx.graphdef(plan.model)
        parameters, variables = nnx.state(plan.model, nnx.Param, ...)
        is_local = [device in jax.local_devices() for device in devices]
        self._rows = np.arange(plan.batch).reshape(len(devices), -1)[is_local]
        self._everywhere = NamedSharding(Mesh(np.array(devices)[is_local], AXIS), PartitionSpec())
        step = _step_of(plan, self._graph)
        self._step = jax.pmap(step, AXIS, in_axes=(None, 0), out_axes=None, devices=devices, donate_argnums=0)
        if plan.narrow_convolutions and all(is_local):
            self._step = tuned_for_convolutions(self._step, donate_argnums=0)
        self.go_on_from(State(parameters, jax.jit(plan.optimiser.init)(parameters), variables), history=[])

    def go_on_from(self, state: State, history: History) -> None:
        """Take up the run where the last row of `history` was reported."""
        self.state = jax.device_put(host_copy(state), self._everywhere)
        self.history = list(history)

    @property
    def steps_done(self) -> int:
        """The step of the last report."""
        return int(self.history[-1]["step"]) if self.history else 0

    def model(self) -> M:
        """Return a copy of the model as it is now."""
        arrays = jax.device_put(host_copy((self.state.parameters, self.state.variables)))
        return nnx.merge(self._graph, *arrays)

    def run(self, after_step: Callable[[], object] = lambda: None) -> Iterator[dict[str, float]]:
        """Take the remaining steps and yield each report. Only a report waits for the devices."""
        plan = self.plan
        remaining = range(self.steps_done, plan.steps)
        if not remaining:
            return
        steps_per_report = max(plan.steps // plan.reports, 1)
        data = batches(plan.example, remaining, batch=plan.batch, rows=self._rows, seed=plan.seed)
        pending = []
        for number, batch in enumerate(data, remaining.start + 1):
            self.state, metrics = self._step(self.state, batch)
            pending.append(metrics)
            after_step()
            if number % steps_per_report == 0 or number == plan.steps:
                self.history.append(self._report(number, jax.device_get(pending)))
                pending = []
                yield self.history[-1]

    def _report(self, step: int, metrics: Sequence[Metrics]) -> dict[str, float]:
        row: dict[str, float] = {"step": step}
        for name in metrics[0]:
            row[name] = float(np.mean([values[name] for values in metrics]))
        if not math.isfinite(row["loss"]):
            raise InputError(f"the loss is not finite at step {step}; try a lower learning rate")
        if self.plan.evaluate is not None:
            row |= {name: float(value) for name, value in self.plan.evaluate(self.model()).items()}
        return row


def fit(plan: Plan[M]) -> Trained[M]:
    """Train in memory, on as many of this machine's devices as can share the batch evenly."""
    count = max(count for count in range(1, jax.local_device_count() + 1) if plan.batch % count == 0)
    loop = Loop(plan, jax.local_devices()[:count])
    history = list(loop.run())
    return Trained(loop.model(), history)
