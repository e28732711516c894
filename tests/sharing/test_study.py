"""A study's design in the shared folder: labels, sittings, participants, and what the owner adds."""

import csv
import shutil
from pathlib import Path

import numpy as np
import pytest

import irisjax
from irisjax.anonymizer.table import COLUMNS
from irisjax.data.names import read_names
from irisjax.synth.pose import Pose
from irisjax.synth.render import CAMERAS, render
from irisjax.workflows.anonymize.owners_tables import read_facts
from tests.conftest import save, save_video, table
from tests.copying import copy_study
from tests.sharing.test_folder import holding, numbers, put
from tests.trackers import folders


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def below_participants():
    return {row.original: row.output.partition("/")[2] for row in read_names(Path("shared"))}


def name_labels(separator=",", **names):
    """Writes public names into the table of labels, and saves it as a spreadsheet does."""
    rows = [row | {"public_name": names.get(row["label"], "")} for row in table(Path("shared.private/labels.csv"))]
    with Path("shared.private/labels.csv").open("w", encoding="utf-8-sig", newline="") as file:
        writer = csv.DictWriter(file, rows[0], delimiter=separator)
        writer.writeheader()
        writer.writerows(rows)


def with_events(folder, *names):
    folders.neon(Path(folder))
    Path(folder, "event.txt").write_text("\n".join(["recording.begin", *names]) + "\n")
    (folders.START_NS + 10**7 * np.arange(1 + len(names))).tofile(Path(folder, "event.time"))


def events_of(participant):
    return next(Path("shared", numbers()[participant]).rglob("event.txt")).read_text().splitlines()[1:]


def test_a_label_has_one_number_for_everyone_also_where_it_holds_their_name():
    for grey, who in enumerate(("1", "2", "Anna")):
        for visit in ("ses-1", "ses-2"):
            for eye in ("left", "right"):
                put(f"study/{who}/{visit}/{who.lower()}_{eye}.png", grey)
    copy_study(["study"], "shared")
    names = below_participants()
    assert len(set(names.values())) == 4
    assert names["1/ses-2/1_left.png"] == names["2/ses-2/2_left.png"] == names["Anna/ses-2/anna_left.png"]
    assert {row["label"] for row in table(Path("shared.private/labels.csv"))} == {"ses-1", "ses-2", "*_left", "*_right"}


@pytest.mark.parametrize("separator", ",;")
def test_events_have_one_numbering_and_the_owner_can_name_any_label(separator):
    with_events("study/anna/before", "face", "house", "Anna sneezed")
    with_events("study/ben/before", "house", "face")
    copy_study(["study"], "shared")
    face, house, _ = events_of("anna")
    assert events_of("ben") == [house, face] and face != house and not holding("sneezed", "shared")
    name_labels(separator, face="face", before="pre")
    assert copy_study(["study"], "shared", seen=pytest.fail) == 0
    assert {row["file"].split("/")[1] for row in table(Path("shared/frames.csv"))} == {"pre"}
    assert events_of("ben") == [house, "face"] and Path("shared", numbers()["ben"], "pre").is_dir()
    shutil.rmtree("study/anna")
    copy_study(["study"], "shared")
    assert events_of("ben") == [house, "face"] and not holding("Anna", "shared.private")


@pytest.mark.parametrize("names", [{"a": "../up"}, {"a": "123456"}, {"a": "pre", "b": "PRE"}])
def test_a_public_name_that_cannot_serve_is_refused(names):
    put("study/anna/a.png", 1), put("study/anna/b.png", 2)
    copy_study(["study"], "shared")
    name_labels(**names)
    with pytest.raises(irisjax.InputError, match=r"labels\.csv: '"):
        copy_study(["study"], "shared")


def test_the_pictures_of_a_sitting_keep_their_order():
    for number in range(12):
        put(f"study/anna/frame{number}.png", number)
    copy_study(["study"], "shared", folders_are_sittings=True)
    assert [irisjax.read_image(path)[0, 0] for path in sorted(Path("shared").rglob("*.png"))] == list(range(1, 13))


def test_a_folder_without_eyes_is_no_participant_until_it_has_one(logged):
    put("study/anna/1.png", 1)
    save(Path("study/stimuli/grating.png"), np.zeros((16, 16), np.uint8))
    for seen in (lambda source: None, pytest.fail):
        assert copy_study(["study"], "shared", seen=seen) == 0
        assert len(list(Path("shared").glob("*/"))) == len(table(Path("shared/frames.csv"))) == 1
    assert logged.text.count("stimuli: no file in this folder shows an eye") == 2
    put("study/stimuli/eye.png", 2)
    copy_study(["study"], "shared")
    assert len(table(Path("shared/frames.csv"))) == 3


def test_chosen_columns_of_the_participants_go_under_their_numbers(logged):
    put("study/anna/1.png", 1), put("study/ben/1.png", 2), put("study/carl/1.png", 3)
    Path("people.csv").write_text("id;name;group\r\nanna ;Anna Ash;=A\r\nben;Ben;B\r\ngone;Gone;C\r\n", "utf-8-sig")
    copy_study(["study"], "shared", facts=read_facts(Path("people.csv"), ["group"]))
    groups = {numbers()["anna"]: "'=A", numbers()["ben"]: "B", numbers()["carl"]: ""}
    assert table(Path("shared/participants.csv")) == [{"participant": n, "group": groups[n]} for n in sorted(groups)]
    assert "has no row for carl" in logged.text
    for columns in ([], ["id"], ["age"]):
        with pytest.raises(irisjax.InputError, match="choose among its columns name, group"):
            read_facts(Path("people.csv"), columns)


def test_the_owner_can_look_up_the_shift_of_a_clock():
    folders.neon(Path("study/anna/rec"))
    copy_study(["study"], "shared")
    assert {row["clock_shift"] for row in table(Path("shared.private/names.csv"))} == {"-781861305.870000123"}
    assert folders.SHIFT_NS == -781861305_870000123


def test_the_dictionary_explains_every_column_and_the_list_tells_the_eyes_apart():
    folders.core(Path("study/anna/rec"))
    copy_study(["study"], "shared")
    assert [row["column"] for row in table(Path("shared/columns.csv"))] == ["file", "frame", "time", *COLUMNS]
    (row,) = table(Path("shared/files.csv"))
    assert (Path(row["file"]).name, row["side"], row["frames"]) == ("eye0.mp4", "right", "4")


def film(path, person, poses):
    rng = np.random.default_rng(0)
    save_video(Path(path), [render(person, CAMERAS["tracker"], pose, rng).image for pose in poses])


def test_differences_between_the_clips_of_a_sitting_survive(cli):
    film("study/anna/dark.mp4", 6, [Pose(-10, 0, dilation=0.5)] * 6)
    film("study/anna/bright.mp4", 6, [Pose(10, 0, dilation=0.25)] * 6)
    assert cli("anonymize", "study", "-o", "shared", "--folders-are-sittings", "--no-neutral-names").code == 0
    rows = {Path(row["file"]).stem: row for row in table(Path("shared/frames.csv"))}
    assert float(rows["dark"]["pupil_size"]) / float(rows["bright"]["pupil_size"]) == pytest.approx(2, rel=0.1)
    assert float(rows["bright"]["yaw"]) - float(rows["dark"]["yaw"]) == pytest.approx(20, rel=0.15)


def test_the_owners_files_pass_once_declared_and_go_with_their_participant(cli):
    film("study/anna/task.mp4", 1, [Pose()] * 2), film("study/ben/task.mp4", 2, [Pose()] * 2)
    Path("people.csv").write_text("id,group\nanna,A\nben,B\n")
    line = "anonymize", "study", "-o", "shared", "--participants", "people.csv", "--columns", "group"
    cli(*line)
    name_labels(task="reading")
    assert cli(*line).code == 0 and irisjax.verify("shared").verified
    responses = Path("shared", numbers()["ben"], "responses.tsv")
    for path in (Path("shared/README.md"), responses):
        path.write_text("mine")
    assert len(irisjax.verify("shared").problems) == 2
    assert cli("declare", "shared", "shared/README.md", responses.parent).code == 0
    owners = irisjax.verify("shared").owners_files
    assert irisjax.verify("shared").verified and len(owners) == 3
    for refused in ("people.csv", "shared/frames.csv", "shared/missing.txt"):
        assert cli("declare", "shared", refused).code == 2

    shutil.rmtree("study/ben")
    assert "README.md" in cli(*line).err and not responses.exists() and irisjax.verify("shared").verified
    assert [row["group"] for row in table(Path("shared/participants.csv"))] == ["A"]
    for name in ("README.md", "README.txt", "files.csv", "participants.csv"):
        with Path("shared", name).open("a") as file:
            file.write("Jane")
        assert name in [problem.file for problem in irisjax.verify("shared").problems]
