"""Compiles the inference functions and training steps for H100s, and lowers them for a TPU. It needs neither.

Nothing is run on those devices. Each case starts some real work on the CPU, and is stopped where that work would go to
the devices, so what is compiled is what the library sends. Install the compiler first (570 MB):

    pip install --no-deps jax-cuda12-plugin jax-cuda12-pjrt nvidia-cuda-nvcc-cu12

The first two must have JAX's version.
"""

import importlib.util
import os
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple, NoReturn
from unittest import mock

import jax
import numpy as np
from flax import nnx
from jax.experimental import topologies
from jax.sharding import Mesh, NamedSharding, PartitionSpec

import irisjax
from irisjax import cli
from irisjax.data.images import write_image
from irisjax.errors import InputError
from irisjax.parallel.devices import AXIS, DeviceMap
from irisjax.reports.tables import markdown
from irisjax.training import loop

ITEMS_PER_DEVICE = 32
DEVICES = 8
COLLECTIVE = re.compile(r" (all-reduce|all-gather|all-to-all|reduce-scatter|collective-permute)(?:-start)?\(")
H100 = """
gpu_device_info {
  cuda_compute_capability { major: 9 minor: 0 }
  core_count: 132  fpus_per_core: 128  clock_rate_ghz: 1.98
  threads_per_warp: 32  threads_per_block_limit: 1024  threads_per_core_limit: 2048
  block_dim_limit_x: 2147483647  block_dim_limit_y: 65535  block_dim_limit_z: 65535
  registers_per_block_limit: 65536  registers_per_core_limit: 65536
  shared_memory_per_block: 49152  shared_memory_per_block_optin: 232448  shared_memory_per_core: 233472
  l2_cache_size: 52428800  device_memory_size: 84978434048  memory_bandwidth: 3352320000000
}
dnn_version_info { major: 9 minor: 10 }  platform_name: "CUDA"  device_description_str: "H100"
"""


class Sent(BaseException):
    """Stops a case where its work would go to the devices.

    Args:
        function: `function(shared, items)`, as one device computes it.
        shared: What every device holds.
        item: One item's arrays.
        assumed_megabytes: The memory for one item by which an inference function's batch is chosen. None for training.
    """

    def __init__(self, function: Callable, shared: object, item: object, assumed_megabytes: float | None) -> None:
        self.function = function
        self.shared = shared
        self.item = item
        self.assumed_megabytes = assumed_megabytes


def _stop_inference(self: DeviceMap, *arrays: object) -> NoReturn:
    def function(weights: object, items: tuple) -> object:
        return self._function(*items) if weights is None else self._function(weights, *items)

    raise Sent(function, self._weights, jax.tree.map(lambda array: array[0], arrays), self._item_megabytes)


def _stop_training(self: loop.Loop, plan: loop.Plan, devices: object) -> NoReturn:
    parameters, variables = nnx.state(plan.model, nnx.Param, ...)
    state = loop.State(parameters, jax.eval_shape(plan.optimiser.init, parameters), variables)
    item = plan.example(0, np.random.default_rng(0)), np.uint32(0)
    raise Sent(loop._step_of(plan, nnx.graphdef(plan.model)), state, item, assumed_megabytes=None)


def _inference(start: Callable[[], object]) -> Callable[[], None]:
    def case() -> None:
        def stream(self: DeviceMap, groups: Iterator[Sequence[object]]) -> NoReturn:
            _stop_inference(self, *next(iter(groups)))

        with mock.patch.object(DeviceMap, "stream", stream):
            start()

    return case


def _training(line: str) -> Callable[[], None]:
    def case() -> None:
        with TemporaryDirectory() as folder, mock.patch.object(loop.Loop, "__init__", _stop_training):
            cli.main(["train", *line.split(), "-o", str(Path(folder, "run"))])

    return case


def _cases(backbone: str, pictures: Path) -> dict[str, Callable[[], None]]:
    eyes = [irisjax.portrait(0)]
    for person, shot in np.ndindex(2, 3):
        write_image(pictures / str(person) / f"{shot}.png", irisjax.portrait(person, shot).image)

    def stylize(**options: object) -> object:
        return irisjax.stylize(irisjax.load_vgg(backbone), eyes, eyes, **options)  # type: ignore[arg-type]

    return {
        "stylize": _inference(stylize),
        "stylize, steps=20": _inference(lambda: stylize(steps=20)),
        "stylize, paper=True": _inference(lambda: stylize(paper=True)),
        "style network": _inference(lambda: irisjax.FastStylizer(irisjax.load_style_network())(eyes, eyes)),
        "style and cnn features": _inference(lambda: irisjax.load_matcher("cnn", backbone=backbone).codes(eyes)),
        "segmenter": _inference(lambda: irisjax.load_segmenter()([eyes[0].image])),
        "iris code": _inference(lambda: irisjax.load_matcher("iriscode").codes(eyes)),
        "Argus": _inference(lambda: irisjax.load_matcher("argus").codes(eyes)),
        "train stylizer": _training(f"stylizer --people 2 --backbone {backbone}"),
        "train segmenter": _training("segmenter --people 10"),
        "train argus": _training("argus --people 10"),
        "train classifier": _training(f"classifier --data {pictures} --backbone {backbone}"),
        "train gaze": _training("gaze --people 5"),
    }


class Sharded(NamedTuple):
    """Some work as a function over a mesh, with the shapes of its arguments."""

    function: jax.stages.Wrapped
    arguments: tuple[object, object]


def _sharded(sent: Sent, devices: Sequence[jax.Device]) -> Sharded:
    mesh = Mesh(np.array(devices), AXIS)
    everywhere, by_item = PartitionSpec(), PartitionSpec(AXIS)

    def shapes(tree: object, spec: PartitionSpec, leading: tuple[int, ...]) -> object:
        def shape(leaf: jax.Array) -> jax.ShapeDtypeStruct:
            dtype = jax.dtypes.canonicalize_dtype(leaf.dtype, allow_extended_dtype=True)
            return jax.ShapeDtypeStruct(leading + leaf.shape, dtype, sharding=NamedSharding(mesh, spec))

        return jax.tree.map(shape, tree)

    results = everywhere if sent.assumed_megabytes is None else by_item
    mapped = jax.shard_map(sent.function, mesh=mesh, in_specs=(everywhere, by_item), out_specs=results, check_vma=False)
    items = shapes(sent.item, by_item, leading=(ITEMS_PER_DEVICE * len(devices),))
    return Sharded(jax.jit(mapped), (shapes(sent.shared, everywhere, leading=()), items))


def _row(name: str, sent: Sent, h100s: Sequence[jax.Device], texts: Path | None) -> dict[str, object]:
    row: dict[str, object] = {"work": name}
    for count in 1, DEVICES:
        function, arguments = _sharded(sent, h100s[:count])
        compiled = function.lower(*arguments).compile()
        memory = compiled.memory_analysis()
        assert memory is not None
        total = memory.argument_size_in_bytes + memory.output_size_in_bytes + memory.temp_size_in_bytes
        row[f"MB on each of {count}"] = round(total / 1e6)
    shared = sum(leaf.size * leaf.dtype.itemsize for leaf in jax.tree.leaves(arguments[0]))
    row["MB an item"] = round((total - shared) / 1e6 / ITEMS_PER_DEVICE, 1)
    row["assumed"] = sent.assumed_megabytes and round(sent.assumed_megabytes, 1)
    text = str(compiled.as_text())
    collectives = Counter(COLLECTIVE.findall(text))
    row["collectives"] = ", ".join(f"{count} {kind}" for kind, count in collectives.items()) or "none"
    if texts is not None:
        texts.mkdir(parents=True, exist_ok=True)
        (texts / f"{name}.txt").write_text(text)
    function, arguments = _sharded(sent, jax.devices()[:1])
    row["lowers for"] = ", ".join(jax.export.export(function, platforms=["tpu"])(*arguments).platforms)
    return row


@contextmanager
def _imagined_h100s() -> Iterator[Sequence[jax.Device]]:
    """Yield devices to compile for, while the library takes its paths for an accelerator."""
    compiler = importlib.util.find_spec("nvidia") and importlib.util.find_spec("nvidia.cuda_nvcc")
    if compiler is None or compiler.submodule_search_locations is None:
        raise InputError("install jax-cuda12-plugin, jax-cuda12-pjrt and nvidia-cuda-nvcc-cu12, with pip's --no-deps")
    [folder] = compiler.submodule_search_locations
    os.environ["XLA_FLAGS"] = f"--xla_gpu_autotune_level=0 --xla_gpu_cuda_data_dir={folder}"
    jax.config.update("jax_platforms", "cpu")
    jax.config.update("jax_enable_compilation_cache", False)
    jax.devices()
    topology = topologies.get_topology_desc("h100", platform="cuda", target_config=H100, topology=f"1x1x{DEVICES}")
    with mock.patch.object(jax, "default_backend", lambda: "gpu"):
        yield topology.devices


def main(only: tuple[str, ...] = (), backbone: str = "vgg16", texts: Path | None = None) -> None:
    """Print the memory and the collectives of each piece of work, with 32 items on each of one and of eight H100s.

    The memory leaves out cuDNN's workspace. `assumed` is the memory for one item by which the batch is chosen.

    Args:
        only: The names of the rows to make. By default all.
        backbone: The VGG.
        texts: A folder for the compiled programs, as text.
    """
    rows = []
    with _imagined_h100s() as h100s, TemporaryDirectory() as pictures:
        for name, start in _cases(backbone, Path(pictures)).items():
            if only and name not in only:
                continue
            try:
                start()
            except Sent as sent:
                rows.append(_row(name, sent, h100s, texts))
            else:
                raise RuntimeError(f"{name} sent nothing to the devices")
    print(markdown(rows))


if __name__ == "__main__":
    cli.run(main)
