import jax.numpy as jnp
import numpy as np
import pytest

from irisjax.data.files import cache_folder
from irisjax.runs import traces
from irisjax.runs.traces import call_from_trace


@pytest.fixture
def scaled(tmp_path, monkeypatch):
    """A function that multiplies from a stored trace, and lists the factors for which it had to trace."""
    monkeypatch.setenv("IRISJAX_CACHE", str(tmp_path / "cache"))

    def call(factor, values):
        def multiply(named):
            call.traced.append(factor)
            return (factor * named["values"],)

        (result,) = call_from_trace(multiply, factor, {"values": jnp.array(values)})
        return np.asarray(result).tolist()

    call.traced = []
    return call


def test_a_trace_serves_other_values_but_no_other_key_shape_or_type(scaled):
    assert scaled(2, [1.0, 2.0]) == [2, 4]
    assert scaled(2, [5.0, 7.0]) == [10, 14]
    assert scaled.traced == [2]
    assert scaled(3, [1.0, 2.0]) == [3, 6]
    assert scaled(2, [1.0]) == [2]
    assert scaled(2, [1, 2]) == [2, 4]
    assert scaled.traced == [2, 3, 2, 2]


def test_an_edit_of_the_source_is_traced_anew(scaled, tmp_path, monkeypatch):
    monkeypatch.setattr(traces, "__file__", str(tmp_path / "package/runs/traces.py"))
    (tmp_path / "package").mkdir()
    for text in ("STEP = 1", "STEP = 1", "STEP = 2"):
        (tmp_path / "package/module.py").write_text(text)
        scaled(2, [1.0])
    assert scaled.traced == [2, 2]


def test_a_damaged_trace_is_made_again(scaled):
    scaled(2, [1.0])
    [path] = cache_folder("traces").iterdir()
    path.write_bytes(path.read_bytes()[:-9])
    assert scaled(2, [1.0]) == scaled(2, [1.0]) == [2]
    assert scaled.traced == [2, 2]


def test_a_cache_that_cannot_be_written_does_not_stop_the_work(scaled, tmp_path):
    (tmp_path / "cache").write_text("a file in the folder's place")
    assert scaled(2, [1.0]) == [2]
