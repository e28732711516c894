"""The shared folder and its private one over many runs. Pictures are copied, so each output tells whose it is."""

import json
import os
import random
import shutil
from pathlib import Path

import numpy as np
import pytest

import irisjax
from irisjax.data.names import read_names
from irisjax.runs.manifest import Manifest
from irisjax.workflows.anonymize import sealing
from tests.conftest import save, table
from tests.copying import AT_THE_TOP, copy_study
from tests.trackers import folders

FIXED_DAY = 946_684_800


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def put(path, grey):
    save(Path(path), np.full((16, 16), 1 + grey, np.uint8))


def files_in(folder):
    return sorted(path.relative_to(folder).as_posix() for path in Path(folder).rglob("*") if path.is_file())


def outputs(out="shared"):
    return {f"{Path(row.input).name}/{row.original}": row.output for row in read_names(Path(out))}


def numbers(out="shared"):
    return {row.participant: row.output.split("/")[0] for row in read_names(Path(out))}


def holding(word, folder):
    return [name for name in files_in(folder) if word.encode() in name.encode() + Path(folder, name).read_bytes()]


def test_numbers_and_dates_do_not_tell_who_joined_when():
    for count in range(8):
        put(f"study/P{count}/1.png", count)
        copy_study(["study"], "shared", key="k")
    in_order_of_joining = [numbers()[f"P{count}"] for count in range(8)]
    assert in_order_of_joining != sorted(in_order_of_joining)
    copy_study(["study"], "at once", key="k")
    assert files_in("at once") == files_in("shared")
    assert {path.stat().st_mtime for path in (Path("shared"), *Path("shared").rglob("*"))} == {FIXED_DAY}


def test_entries_are_entered_in_the_order_of_their_names_and_a_killed_turn_loses_nothing(monkeypatch):
    for count in range(4):
        put(f"study/P{count}/1.png", count)
    copy_study(["study"], "shared")
    before = files_in("shared")
    entered = []
    rename = os.rename
    monkeypatch.setattr(os, "rename", lambda old, new: entered.append(Path(new).name) or rename(old, new))
    sealing.seal(Path("shared"))
    assert entered[1::2] == sorted({name.split("/")[0] for name in before} - {"run.json"})
    Path("shared", numbers()["P0"]).rename(f"shared/{sealing.TURNING}{numbers()['P0']}")
    copy_study(["study"], "shared", seen=pytest.fail)
    assert files_in("shared") == before


def test_a_guessed_key_gives_nothing_without_the_owners_secret(monkeypatch):
    for count in range(4):
        put(f"study/P{count}/1.png", count)
    copy_study(["study"], "shared", key="study2024")
    monkeypatch.setenv("IRISJAX_SECRET_FILE", "stranger/secret")
    copy_study(["study"], "guess", key="study2024")
    seeds = [{row["seed"] for row in table(Path(out, "frames.csv"))} for out in ("shared", "guess")]
    assert numbers() != numbers("guess") and seeds[0].isdisjoint(seeds[1])
    assert Path("shared/run.json").read_bytes() == Path("guess/run.json").read_bytes()
    assert Path("stranger/secret").stat().st_mode & 0o077 == 0
    copy_study(["study"], "shared", key="study2024", seen=pytest.fail)  # the private folder serves any account


def test_withdrawal_leaves_nothing_and_the_number_is_never_used_again():
    for name in ("anna", "Jane Doe"):
        folders.core(Path("study", name, f"{name} reads"))
    copy_study(["study"], "shared")
    first = numbers()
    Path("shared", first["Jane Doe"], "responses.tsv").write_text("added by the owner")
    shutil.rmtree("study/Jane Doe")
    assert copy_study(["study"], "shared", seen=pytest.fail) == 0
    assert numbers() == {"anna": first["anna"]} and not Path("shared", first["Jane Doe"]).exists()
    assert not holding("Jane Doe", "shared.private") and holding("added by the owner", "shared.private/withdrawn")
    put("study/Jane Doe/1.png", 9)
    copy_study(["study"], "shared")
    assert numbers()["Jane Doe"] != first["Jane Doe"]


def test_a_renamed_participant_and_the_last_of_several_inputs_keep_their_files():
    put("anna/1.png", 1), put("ben/1.png", 2), put("carl/1.png", 3)
    copy_study(["anna", "ben", "carl"], "shared")
    first = outputs()
    Path("ben").rename("P02")
    for inputs in (["anna", "P02"], ["P02"], ["P02"]):
        copy_study(inputs, "shared", seen=pytest.fail)
    assert outputs() == {"P02/1.png": first["ben/1.png"]} and not holding("ben", "shared.private")


@pytest.mark.parametrize("first", [{"neutral_names": False}, {"scope": "eye", "keep_dates": True}])
def test_only_numbering_and_key_outlast_a_deleted_folder(first):
    folders.core(Path("pilot/Real Name/rec"))
    put("study/Other Name/1.png", 1)
    copy_study(["pilot", "study"], "shared", **first)
    Path("shared.private/lock").unlink()  # as on Windows
    shutil.rmtree("shared")
    assert copy_study(["study/Other Name"], "shared") == 0
    assert len(table(Path("shared/frames.csv"))) == 1 and len(files_in("shared")) == 1 + len(AT_THE_TOP)
    assert not holding("Name", "shared") and not holding("Real", "shared.private")


def test_a_deleted_folder_comes_back_with_the_same_numbers_and_people():
    put("study/A/1.png", 1), put("study/B/1.png", 2)
    copy_study(["study"], "shared")
    before = Path("shared/frames.csv").read_bytes()
    shutil.rmtree("shared")
    copy_study(["study"], "shared")
    assert Path("shared/frames.csv").read_bytes() == before


def test_nothing_private_lands_inside_a_shared_folder():
    put("wave1/A/1.png", 1), put("wave2/B/1.png", 2)
    copy_study(["wave1"], "shared")
    before = files_in("shared")
    with pytest.raises(irisjax.InputError, match="is to be handed over"):
        copy_study(["wave2"], "shared/later/wave2")
    assert files_in("shared") == before and not Path("shared/later").exists()


def test_litter_blocks_no_run():
    put("study/A/1.png", 1)
    Path("shared").mkdir()
    for name in (".DS_Store", "Thumbs.db", "desktop.ini"):
        Path("shared", name).write_bytes(b"litter")
    assert copy_study(["study"], "shared") == 0


def test_all_outputs_get_the_folders_group():
    group = 4242 if os.geteuid() == 0 else next((g for g in os.getgroups() if g != os.getegid()), os.getegid())
    Path("lab").mkdir()
    os.chown("lab", -1, group)
    Path("lab").chmod(0o2770)
    folders.neon(Path("study/A/rec"))
    copy_study(["study"], "lab/shared")
    assert {path.stat().st_gid for path in Path("lab/shared").rglob("*")} == {group}


class Killed(BaseException):
    """Stands for a run's sudden end."""


def killed_after(monkeypatch, renames):
    """Every file appears or goes by being renamed, so this stops a run between any two of its steps."""
    left = [renames]

    def counted(real):
        def rename(*arguments, **options):
            left[0] -= 1
            if left[0] < 0:
                raise Killed
            return real(*arguments, **options)

        return rename

    with monkeypatch.context() as patch:
        patch.setattr(os, "rename", counted(os.rename))
        patch.setattr(os, "replace", counted(os.replace))
        try:
            copy_study(["study"], "shared", key="k")
        except Killed:
            return True
    return False


def test_a_participant_who_withdraws_after_an_interrupted_run_leaves_nothing(monkeypatch):
    put("study/anna/1.png", 1)
    folders.core(Path("study/Jane Doe/rec"))
    renames = 0
    while not list(Path("shared").rglob("gaze.pldata")):
        renames += 3
        assert killed_after(monkeypatch, renames)
    shutil.rmtree("study/Jane Doe")
    assert copy_study(["study"], "shared") == 0
    assert files_in("shared") == [outputs()["study/anna/1.png"], *AT_THE_TOP]
    assert not holding("Jane Doe", "shared.private")


def up_to_names(out):
    """Returns each file's contents by its original's path, and the table's rows likewise, without their seeds."""
    names = {row.output: row.original for row in read_names(Path(out))}
    places = {Path(output).parent: Path(original).parent for output, original in names.items()}
    rows = [row | {"file": names[row["file"]], "seed": ""} for row in table(Path(out, "frames.csv"))]
    contents = {}
    for name in set(files_in(out)) - {"frames.csv", "files.csv"}:
        place = names.get(name) or str(places.get(Path(name).parent, Path(name).parent) / Path(name).name)
        contents[place] = Path(out, name).read_bytes()
    empty = [path for path in Path(out).rglob("*") if path.is_dir() and not any(path.iterdir())]
    return contents, sorted(json.dumps(row) for row in rows), empty


def change_something(rng, monkeypatch, step):
    originals = [path for path in Path("study").rglob("*.png") if "stays" not in path.parts]
    written = [path for path in Path("shared").rglob("*") if path.is_file() and path.name != "run.json"]
    people = [path for path in Path("study").iterdir() if path.name != "stays"]
    action = rng.choice(
        ["add", "add", "record", "remove", "withdraw", "damage", "spoil", "lose", "interrupt", "delete"]
    )
    if action == "add":
        put(f"study/P{rng.randrange(4)}/visit {rng.randrange(2)}/{rng.randrange(2)}.png", step)
    elif action == "record":
        folders.invisible(Path(f"study/P{rng.randrange(4)}/recording {step}"))
    elif action == "remove" and originals:
        rng.choice(sorted(originals)).unlink()
    elif action == "withdraw" and people:
        shutil.rmtree(rng.choice(sorted(people)))
    elif action == "damage" and originals:
        rng.choice(sorted(originals)).write_text("damaged")
    elif action == "spoil" and written:
        rng.choice(sorted(written)).write_text("")
    elif action == "lose" and written:
        rng.choice(sorted(written)).unlink()
    elif action == "interrupt":
        killed_after(monkeypatch, rng.randrange(30))
    elif action == "delete":
        shutil.rmtree("shared", ignore_errors=True)


@pytest.mark.parametrize("seed", range(6))
def test_after_any_history_the_folder_is_what_a_fresh_run_gives(monkeypatch, seed):
    rng = random.Random(seed)
    put("study/stays/1.png", 254)
    holders = {}
    for turn in range(8):
        for step in range(4):
            change_something(rng, monkeypatch, 4 * turn + step)
        assert copy_study(["study"], "shared", key="k") == copy_study(["study"], f"fresh {turn}", key="k")
        assert up_to_names("shared") == up_to_names(f"fresh {turn}")
        for participant, number in numbers().items():
            assert holders.setdefault(number, participant) == participant
        listed = {
            name for entry in Manifest(Path("shared"), Path("shared.private")).entries.values() for name in entry.files
        }
        assert listed == set(files_in("shared")) - {"run.json"}
