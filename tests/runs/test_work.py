import json

import numpy as np
import pytest

import irisjax
from irisjax.runs.work import Step, work_folder

SETTINGS = {"command": "test", "size": 1}


def test_work_is_kept_for_its_key_alone_and_for_the_owner_alone(tmp_path):
    calls = []

    def run(key):
        with work_folder(tmp_path, SETTINGS) as work:
            return work.remember("sum", key, lambda: calls.append(key) or [key, 1])

    assert [run("a"), run("a"), run("b"), run("a")] == [["a", 1], ["a", 1], ["b", 1], ["a", 1]]
    assert calls == ["a", "b", "a"] and len(list(tmp_path.glob(".work/sum/*"))) == 1
    assert (tmp_path / ".work").stat().st_mode & 0o077 == 0


def test_steps_and_tables_go_on_where_they_were_stopped(tmp_path):
    computed = []

    def squares(items):
        if len(computed) == 64 and "stopped" not in stopped:
            stopped["stopped"] = True
            raise KeyboardInterrupt
        computed.extend(items)
        return (np.array([item**2]) for item in items)

    stopped = {}
    with pytest.raises(KeyboardInterrupt), work_folder(tmp_path, SETTINGS) as work:
        work.remember_rows("squares", 0, range(100), squares)
    with work_folder(tmp_path, SETTINGS) as work:
        assert work.remember_rows("squares", 0, range(100), squares).ravel().tolist() == [n**2 for n in range(100)]
        steps = [Step(f"steps/{number}", 0, lambda number=number: {"x": np.full(2, number)}) for number in range(3)]
        assert [result["x"].sum() for result in work.remember_each("steps", steps)] == [0, 2, 4]
    assert computed == list(range(100))


def test_a_second_run_is_refused_and_touches_nothing(tmp_path):
    with work_folder(tmp_path, SETTINGS):
        (tmp_path / ".partial-1.mp4").touch()
        with pytest.raises(irisjax.InputError, match="another irisjax run"), work_folder(tmp_path, SETTINGS):
            pass
        assert (tmp_path / ".partial-1.mp4").exists()
    with work_folder(tmp_path, SETTINGS):
        assert not (tmp_path / ".partial-1.mp4").exists()


@pytest.mark.parametrize(
    ("recorded", "message"),
    [
        ({"format": 3, "command": "test", "size": 2}, r"other settings \(size\)"),
        ({"format": 2, "command": "test", "size": 2}, r"other settings \(size\)"),
        ({"format": 1, "command": "other"}, r"other settings \(command\)"),
        ({"format": 4, **SETTINGS}, "upgrade irisjax"),
        (["a list"], "no irisjax run wrote"),
    ],
)
def test_another_runs_folder_is_refused(recorded, message, tmp_path):
    (tmp_path / "run.json").write_text(json.dumps(recorded))
    with pytest.raises(irisjax.InputError, match=message), work_folder(tmp_path, SETTINGS):
        pass
