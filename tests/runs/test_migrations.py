"""Run folders of earlier releases open. Each archive holds rendered eyes, and what that release made of them."""

import json
import os
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import irisjax
from irisjax.data.listing import scan
from irisjax.data.names import read_names, read_numbering
from irisjax.runs.training import train
from tests.conftest import table
from tests.training.test_loop import linear_plan


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def unpack(release):
    shutil.unpack_archive(Path(__file__).with_name(f"runs-{release}.zip"))
    for file in Path("in").rglob("*.*"):
        os.utime(file, (1_700_000_000, 1_700_000_000))


def pictures(folder):
    """The pictures and videos of eyes, without a recording's blank scene video."""
    files = [path for path in scan(Path(folder)).files if path.suffix in (".png", ".mp4") and "Scene" not in path.name]
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


@pytest.mark.parametrize("release", ["0.2.0", "0.3.0"])
def test_results_stay_and_only_what_is_missing_is_made(cli, release):
    unpack(release)
    before, rows = pictures("labels"), table(Path("labels/geometry.csv"))
    Path("labels/ben/1.png").unlink()
    for _ in range(2):
        assert cli("segment", "in", "--overlays", "-o", "labels").code == 0
        after, new_rows = pictures("labels"), table(Path("labels/geometry.csv"))
        assert after.keys() == before.keys() and not Path("labels/.receipts").exists()
        assert all(after[name] == before[name] for name in before if "anna" in name or "carl" in name)
        assert new_rows[0] == rows[0] and [row["file"] for row in new_rows] == [row["file"] for row in rows]
    assert not list(Path("labels/.work/withdrawn").rglob("anna"))


@pytest.mark.parametrize(
    ("release", "out", "options"),
    [
        ("0.2.0", "named", []),
        ("0.2.0", "numbered", ["--neutral-names"]),
        ("0.3.0", "shared", []),
        ("0.3.0", "keyed", ["--key", "k", "--per-participant"]),
    ],
)
def test_a_shared_folder_is_drawn_anew_under_its_names_and_the_old_pictures_are_kept(cli, release, out, options):
    unpack(release)
    before, names = pictures(out), read_names(Path(out))
    old_table = Path(out, "frames.csv").read_bytes()
    for _ in range(2):
        result = cli("anonymize", "in", "--small", *options, "-o", out)
        assert result.code == 0 and "did not write" not in result.err
        assert pictures(out).keys() == before.keys() and pictures(f"{out}.private/withdrawn") == before
    assert Path(f"{out}.private/withdrawn/frames.csv").read_bytes() == old_table
    if names:
        assert [(row.output, row.original) for row in read_names(Path(out))] == [(r.output, r.original) for r in names]
    times = np.fromfile(next(Path(out).glob("*/Neon Sensor Module v1 ps1.time")), "<i8")
    assert times.tolist() == [946_684_801_000_000_000 + 5_000_000 * frame for frame in range(3)]


@pytest.mark.parametrize("is_deleted", [False, True])
def test_a_withdrawn_participant_loses_the_name_and_keeps_the_numbers_place(cli, is_deleted):
    unpack("0.3.0")
    key = Path("shared.private/key").read_text()
    if is_deleted:
        shutil.rmtree("shared")
    assert cli("anonymize", "in", "--small", "-o", "shared").code == 0
    numbering = read_numbering(Path("shared.private"))
    assert numbering.withdrawn == [1] and numbering.participants["anna"].number == 2
    assert Path("shared.private/key").read_text() == key
    assert not any(b"eve" in path.read_bytes() for path in Path("shared.private").glob("*.*"))


def test_no_number_of_0_2_0_comes_to_stand_for_another_person(cli):
    unpack("0.2.0")
    shutil.rmtree("in/anna")
    assert cli("anonymize", "in", "--small", "--neutral-names", "-o", "numbered").code == 0
    owners = {"0001": "anna", "0002": "ben", "0003": "carl", "0004": "dora"}
    rows = read_names(Path("numbered"))
    assert len(rows) == len(pictures("numbered")) == 3
    assert all(owners.get(row.output[:4], row.participant) == row.participant for row in rows)


def test_other_settings_are_refused_and_leave_the_folder_as_it_is(cli):
    unpack("0.3.0")
    before = {path: path.read_bytes() for path in scan(Path(), hidden=True).files}
    assert "other settings (segmenter)" in cli("segment", "in", "--overlays", "--layout", "1x2", "-o", "labels").err
    assert "other settings (keep_text)" in cli("anonymize", "in", "--small", "--keep-text", "-o", "shared").err
    assert {path: path.read_bytes() for path in scan(Path(), hidden=True).files} == before


def test_a_folder_of_ones_own_segmenter_goes_on_with_that_one_alone(cli):
    unpack("0.3.0")
    settings = json.loads(Path("labels/run.json").read_text())
    for name, code in (("UNet 0123456789abcdef", 2), (irisjax.load_segmenter().name.partition(",")[0], 0)):
        Path("labels/run.json").write_text(json.dumps(settings | {"segmenter": name}))
        assert cli("segment", "in", "--overlays", "-o", "labels").code == code


def test_a_table_of_0_3_0_is_written_again(cli):
    unpack("0.3.0")
    files = [row["file"] for row in table(Path("gaze.csv"))]
    assert cli("gaze", "in", "-o", "gaze.csv").code == 0
    assert [row["file"] for row in table(Path("gaze.csv"))] == files


def test_a_training_run_of_0_3_0_keeps_its_checkpoint_and_model():
    unpack("0.3.0")
    trained = train(replace(linear_plan(), example=lambda position, rng: pytest.fail()), "training", key="data 1")
    assert trained.history[-1]["step"] == 6 and not Path("training/earlier-1").exists()
