import os
import signal
import subprocess
import sys

import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from irisjax.parallel import cores, devices
from irisjax.parallel.devices import DeviceMap, plan_batches
from tests.conftest import ROOT


@pytest.fixture
def accelerator(monkeypatch):
    monkeypatch.setattr(devices, "on_cpu", lambda: False)
    monkeypatch.setattr(devices, "device_memory_bytes", lambda: 60e9)


def scaled(weights, items):
    return {"product": weights["gain"] * items}


@pytest.mark.parametrize(("megabytes", "largest"), [(4, 128), (400, 64), (1e6, 1)])
def test_on_eight_large_devices_none_idles_and_little_is_padding(accelerator, megabytes, largest):
    buckets = DeviceMap(scaled, cpu_batch=1, item_megabytes=megabytes).buckets
    assert buckets[-1] == largest and len(buckets) <= 8
    for count in [*range(1, 300), 1024, 1025, 3000]:
        layouts = list(plan_batches(count, 8, buckets))
        assert np.concatenate([rows[used] for rows, used in layouts]).tolist() == list(range(count))
        assert len(layouts) == -(-count // (8 * largest))
        for _, used in layouts:
            held = used.sum(1)
            assert held.max() - held.min() <= 1
            assert used.shape[1] == 1 or used.mean() > 0.5


def test_the_accelerators_branch_gives_each_item_its_own_result(accelerator):
    mapped = DeviceMap(scaled, {"gain": np.float32(3)}, cpu_batch=1, item_megabytes=7000)
    for count in (1, 3, 9):
        np.testing.assert_array_equal(mapped(np.arange(count, dtype="f"))["product"], 3 * np.arange(count))


def test_weights_are_placed_once_and_a_batch_is_sent_before_the_last_is_fetched(monkeypatch):
    events = []
    for name in ("_send", "_fetch"):
        method = getattr(DeviceMap, name)
        monkeypatch.setattr(DeviceMap, name, lambda *given, n=name, m=method: events.append(n) or m(*given))
    place = jax.device_put
    monkeypatch.setattr(jax, "device_put", lambda *given: events.append("place") or place(*given))
    mapped = DeviceMap(scaled, {"gain": np.float32(2)}, cpu_batch=4, item_megabytes=1)
    results = mapped.stream([np.full(4, number, "f")] for number in range(3))
    assert [result["product"][0] for result in results] == [0, 2, 4]
    assert events == ["_send", "place", "_send", "_fetch", "_send", "_fetch", "_fetch"]


@pytest.mark.processes
def test_eight_real_devices_get_even_shares():
    code = """
import jax, numpy as np
from irisjax.parallel import devices
devices.on_cpu, devices.device_memory_bytes = lambda: False, lambda: 60e9
where = lambda weights, items: (items * weights, 0 * items + jax.lax.axis_index(devices.AXIS))
values, homes = devices.DeviceMap(where, np.int32(2), cpu_batch=1, item_megabytes=400)(np.arange(29))
assert values.tolist() == list(range(0, 58, 2)) and np.bincount(homes).tolist() == [4] * 5 + [3] * 3
"""
    subprocess.run([sys.executable, "-c", code], check=True, cwd=ROOT, env=os.environ | {"JAX_NUM_CPU_DEVICES": "8"})


@given(st.lists(st.integers(1, 9)))
def test_weighed_chunks_keep_the_order_and_end_at_the_limit(weights):
    parts = list(cores.weighed_chunks(weights, 4, float, 10))
    assert [weight for part in parts for weight in part] == weights
    assert all(len(part) <= 4 and sum(part[:-1]) < 10 for part in parts)
    assert all(len(part) == 4 or sum(part) >= 10 for part in parts[:-1])


def test_maps_keep_the_order_and_read_only_a_little_ahead():
    taken = []
    results = cores.thread_map(abs, (taken.append(number) or -number for number in range(100)), threads=2)
    assert next(results) == 0 and len(taken) == 3 and list(results) == list(range(1, 100))
    assert list(cores.read_ahead([None, 0, 1])) == [None, 0, 1]


@pytest.mark.processes
def test_long_work_goes_to_other_processes(monkeypatch):
    monkeypatch.setattr(cores, "core_count", lambda: 2)
    monkeypatch.setattr(cores, "WORKERS_PAY_AFTER_SECONDS", 0)
    numbers, processes = zip(*cores.process_map(lambda number: (number, os.getpid()), range(20)), strict=True)
    assert numbers == tuple(range(20)) and os.getpid() not in processes


@pytest.mark.processes
def test_the_work_of_a_killed_worker_is_done_again(monkeypatch, logged):
    monkeypatch.setattr(cores, "core_count", lambda: 2)
    monkeypatch.setattr(cores, "WORKERS_PAY_AFTER_SECONDS", 0)
    parent = os.getpid()

    def dying(number):
        if number == 5 and os.getpid() != parent:
            os.kill(os.getpid(), signal.SIGKILL)
        return number

    assert list(cores.process_map(dying, range(20))) == list(range(20))
    assert len(logged.messages) == 1 and "was killed" in logged.text


@pytest.mark.processes
@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGTERM])
def test_no_worker_outlives_its_parent(ending):
    code = """
import itertools, os
from irisjax.parallel import cores
cores.core_count, cores.WORKERS_PAY_AFTER_SECONDS = lambda: 2, 0
for number in cores.process_map(abs, itertools.count()):
    if number == 100:
        print("working", flush=True)
"""
    parent = subprocess.Popen([sys.executable, "-c", code], cwd=ROOT, stdout=subprocess.PIPE, stderr=subprocess.PIPE)
    assert parent.stdout.readline() == b"working\n"
    parent.send_signal(ending)
    parent.communicate(timeout=20)  # the pipes close only once every worker has ended
    assert parent.returncode == -ending
