"""The loop over files, with a command that copies its pictures, so that each output tells whose it is."""

import errno
import os
import shutil
import time
from functools import partial
from pathlib import Path

import numpy as np
import pytest

import irisjax
from irisjax.runs import file_loop, hosts
from irisjax.runs.file_loop import FileCommand, Result, run_to_folder, run_to_table
from irisjax.runs.inputs import Source
from irisjax.runs.reading import Reader, read, read_twice
from irisjax.runs.spool import spool_in
from tests.conftest import save, table

COLUMNS = ("file", "grey")


def copying(treated, images=1):
    def of_pictures(pictures):
        treated.extend(picture.image[0, 0] for picture in pictures)
        return [Result([{"grey": picture.image[0, 0]}], [picture.image] * images) for picture in pictures]

    return FileCommand(partial(read, Reader(of_pictures)), COLUMNS)


def above_darkest(treated):
    """Each folder is a group, and each output is its picture less the group's darkest."""

    def measure(pictures):
        treated.extend(picture.image[0, 0] for picture in pictures)
        return [int(picture.image[0, 0]) for picture in pictures]

    def finish(files):
        darkest = min(grey for file in files for grey in file)
        for file in files:
            yield [Result([{"grey": grey - darkest}], [np.full((16, 16), grey - darkest, np.uint8)]) for grey in file]

    treat = partial(read_twice, Reader(measure), finish, Path())
    return FileCommand(treat, COLUMNS, plan=lambda source: source._replace(group=str(source.relative.parent)))


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def put(**greys):
    """Files named with `__` for a slash and `_` for a dot, all of one size and date."""
    for name, grey in greys.items():
        path = save(Path(name.replace("__", "/").replace("_", ".")), np.full((16, 16), grey, np.uint8))
        os.utime(path, (1_700_000_000, 1_700_000_000))


def run(*inputs, kind=copying):
    """Returns the grey of each output, which the table must list truly, and the greys that were treated."""
    treated = []
    run_to_folder(list(map(Path, inputs)), Path("out"), {}, kind(treated), "table.csv")
    paths = [path for path in Path("out").rglob("*.png") if ".work" not in path.parts]
    outputs = {path.relative_to("out").as_posix(): irisjax.read_image(path)[0, 0] for path in paths}
    assert {row["file"]: int(row["grey"]) for row in table(Path("out/table.csv"))} == outputs
    return outputs, sorted(treated)


def test_a_group_is_read_once_and_its_results_depend_on_all_its_files():
    put(a__x_png=50, a__y_png=30, a__z_png=40)
    expected = {"x.png": 20, "y.png": 0, "z.png": 10}
    assert run("a", kind=above_darkest) == (expected, [30, 40, 50])
    assert run("a", kind=above_darkest) == (expected, [])
    Path("out/x.png").unlink()
    assert run("a", kind=above_darkest) == (expected, [30, 40, 50])
    put(a__z_png=10)
    Path("a/bad.png").write_text("no picture")
    assert run("a", kind=above_darkest)[0] == {"x.png": 40, "y.png": 20, "z.png": 0}


def test_a_spool_gives_its_items_back_to_several_readers_and_shows_no_file(tmp_path):
    with spool_in(tmp_path) as spool:
        first, empty, second = (spool.store(iter(items)) for items in (range(700), [], "abc"))
        assert list(zip(first, first, strict=True)) == [(number, number) for number in range(700)]
        assert (list(second), list(empty), len(first)) == (["a", "b", "c"], [], 700)
        assert not list(tmp_path.iterdir())


def test_no_two_originals_share_an_output():
    put(a__c_jpg=1, a__c_png=2, a__c_jpg_png=3, a__s__y_bmp=4, a__s__Y_png=5, b__z_png=6)
    Path("a/Thumbs.db").touch()
    outputs, _ = run("a", "b", "a/s", "b/z.png")
    assert outputs == {"c.jpg.png": 1, "c.png.png": 2, "c.jpg-2.png": 3, "s/y.bmp.png": 4, "s/Y.png.png": 5, "z.png": 6}


def test_inputs_with_a_name_in_common_are_told_apart_without_their_paths():
    put(home__account__clinic__a_png=1, usb__day2__a_png=2, disk__day2__a_png=3)
    Path("day1").symlink_to("home/account/clinic")
    assert run("day1", "usb/day2/a.png", "disk/day2")[0] == {"day1/a.png": 1, "day2/a.png": 2, "day2-2/a.png": 3}


def test_only_what_changed_is_redone_even_at_the_same_size_and_date():
    put(in__a_bmp=1, in__b_bmp=2, in__c_bmp=3)
    run("in")
    put(in__b_bmp=9)
    os.utime("in/a.bmp")
    Path("out/c.png").unlink()
    assert run("in") == ({"a.png": 1, "b.png": 9, "c.png": 3}, [3, 9])


def test_outputs_and_rows_that_a_power_cut_emptied_are_made_again():
    put(in__a_png=1, in__b_png=2, in__c_png=3)
    first, _ = run("in")
    Path("out/a.png").write_bytes(b"")
    next(path for path in Path("out/.work/rows").iterdir() if "b.png" in path.read_text()).write_bytes(b"")
    assert run("in") == (first, [1, 2])


def test_outputs_of_withdrawn_and_damaged_originals_are_moved_out_and_named(logged):
    put(in__p__a_png=1, in__q__b_png=2, in__c_png=3)
    run("in")
    shutil.rmtree("in/p")
    Path("in/q/b.png").write_text("damaged")
    Path("out/p/.DS_Store").touch()
    assert run("in") == ({"c.png": 3}, [])
    assert sorted(path.name for path in Path("out").iterdir()) == [".work", "c.png", "run.json", "table.csv"]
    for name in ("p/a.png", "q/b.png"):
        assert f"out/{name}" in logged.text and Path("out/.work/withdrawn", name).exists()


def test_a_folder_mirrors_its_last_command():
    put(a__x_png=1, b__y_png=2, c__z_png=3)
    run("a", "b")
    assert run("b", "c") == ({"y.png": 2, "z.png": 3}, [3])


@pytest.mark.parametrize(
    ("inputs", "message"),
    [(["c"], "wholly other inputs"), (["a", "gone"], "gone: cannot be read"), (["empty"], "no images or videos")],
)
def test_a_command_that_would_withdraw_by_mistake_is_refused(inputs, message):
    put(a__x_png=1, b__y_png=2, c__z_png=3)
    Path("empty").mkdir()
    first, _ = run("a", "b")
    with pytest.raises(irisjax.InputError, match=message):
        run(*inputs)
    assert run("a", "b") == (first, [])


def test_an_input_that_has_moved_is_not_redone():
    put(in__p__a_png=1, in__q__a_png=2)
    first, _ = run("in")
    Path("in").rename("elsewhere")
    assert run("elsewhere") == (first, [])


def test_a_file_that_somebody_put_there_or_edited_is_not_lost(logged):
    put(in__a_png=1)
    run("in")
    put(in__b_png=2, out__b_png=7)
    Path("out/table.csv").write_text("my notes")
    assert run_to_folder([Path("in")], Path("out"), {}, copying([]), "table.csv") == 1
    assert irisjax.read_image("out/b.png")[0, 0] == 7 and "out/b.png: irisjax did not write this" in logged.text
    assert Path("out/.work/withdrawn/table.csv").read_text() == "my notes"


def test_a_folder_without_its_private_one_is_refused():
    put(in__a_png=1)
    run("in")
    shutil.rmtree("out/.work")
    with pytest.raises(irisjax.InputError, match="cannot be resumed without"):
        run("in")


def test_a_table_replaces_only_itself():
    put(in__a_png=1, other__b_png=2)
    treated = []
    command = copying(treated, images=0)
    for settings in ({"level": 1}, {"level": 1}, {"level": 2}):
        assert run_to_table([Path("in")], Path("t.csv"), settings, command) == 0
    assert treated == [1, 1] and table(Path("t.csv")) == [{"file": "a.png", "grey": "1"}]
    with pytest.raises(irisjax.InputError, match=r"t\.csv: holds the results of wholly other inputs"):
        run_to_table([Path("other")], Path("t.csv"), {"level": 2}, command)
    Path("t.csv").unlink()
    assert run_to_table([Path("other")], Path("t.csv"), {"level": 2}, command) == 0
    for name in ("t.csv", "labels.csv"):
        Path(name).write_text("mine")
        with pytest.raises(irisjax.InputError, match="not as irisjax wrote it"):
            run_to_table([Path("in")], Path(name), {"level": 2}, command)
        assert Path(name).read_text() == "mine"


def refuse(number):
    def call(*arguments, **options):
        raise OSError(number, os.strerror(number))

    return call


@pytest.mark.parametrize(
    ("call", "number", "said"),
    [
        ("fcntl.flock", errno.ENOSYS, "no locks"),
        ("fcntl.flock", errno.ENOLCK, "no locks"),
        ("os.chmod", errno.EPERM, ""),
    ],
)
def test_a_share_without_locks_or_modes_serves(monkeypatch, logged, call, number, said):
    put(in__a_png=1)
    monkeypatch.setattr(call, refuse(number))
    assert run("in") == ({"a.png": 1}, [1]) and said in logged.text
    Path("out/.work/lock").write_text("1\nanother node\n")  # as a run that was killed there might leave it
    assert run("in") == ({"a.png": 1}, [])


def test_a_private_folder_that_others_can_read_is_named(monkeypatch, logged):
    put(in__a_png=1)
    Path("out/.work").mkdir(parents=True)
    Path("out/.work").chmod(0o755)
    monkeypatch.setattr("os.chmod", refuse(errno.EPERM))
    run("in")
    assert "cannot make it private" in logged.text


def pictures(count):
    return [Source(Path(), None, None, False, 0, "", f"{number}.png") for number in range(count)]


def test_hosts_share_files_the_same_way_whatever_their_batches_and_keep_all_threads_busy(monkeypatch):
    sources = pictures(1000)
    shares = []
    for host, batch in enumerate((48, 2048)):
        monkeypatch.setattr(hosts, "number_and_count", lambda host=host: (host, 2))
        jobs = file_loop._jobs(sources, {source.output for source in sources}, copying([])._replace(batch=batch), 8)
        assert len(jobs) >= 8
        shares += [source.output for job in jobs for source in job]
    assert sorted(shares) == sorted(source.output for source in sources)


def test_a_file_that_shows_late_is_waited_for(monkeypatch):
    monkeypatch.setattr(time, "sleep", lambda seconds: Path("late").touch())
    assert hosts.once_visible(Path("late")).exists()
