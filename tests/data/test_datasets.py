import os
import shutil
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import irisjax
from irisjax.data.datasets import (
    content_key,
    draw_donors,
    identity_of,
    limited,
    read_gaze,
    split_by_image,
    split_by_person,
)
from irisjax.data.files import read_json
from irisjax.synth.render import pose_of
from tests.conftest import save


@pytest.mark.parametrize(
    ("path", "expected"),
    [
        ("001/01_L.bmp", ("001/L", "001")),
        ("001/R/S1001R01.jpg", ("001/R", "001")),
        ("001/S1001L07.jpg", ("001/L", "001")),
        ("101L/003.png", ("101L", "101")),
        ("PAUL/left eye.png", ("PAUL/L", "PAUL")),
        ("carl/portrait 1.png", ("carl", "carl")),
    ],
)
def test_two_eyes_are_two_identities_of_one_person(path, expected):
    assert identity_of(Path(path)) == expected


def test_openeds2019(openeds):
    samples = irisjax.open_dataset(str(openeds[0]))
    assert len(samples) == 18 and {r.identity for r in samples} == {f"U{n}" for n in range(111, 117)}
    image, labels = samples[1].read()
    assert image.shape == labels.shape == (640, 400) and samples[-1].read()[1] is None
    train, test = split_by_image(samples)
    assert len(train) == 12 and len({r.identity for r in test}) == len(test) == 6


def test_openeds2020_is_tested_on_its_validation_split_as_the_authors_do(openeds):
    train, test = split_by_person(irisjax.open_dataset(str(openeds[1])))
    assert [sample.split for sample in train + test] == ["train"] * 6 + ["validation"] * 6
    assert test[0].read()[0].shape == (400, 640)
    np.testing.assert_allclose(test[2].gaze, pose_of(1_000_002, 2, "headset").gaze)


def test_a_limit_keeps_enough_of_each_identity_and_every_split():
    samples = irisjax.open_dataset("rendered", people=9, shots=40)
    samples = [replace(sample, split="train" if n < 280 else "validation") for n, sample in enumerate(samples)]
    few = limited(samples, 20)
    assert Counter((sample.split, sample.identity) for sample in few).most_common() == [
        (("train", "1000000"), 10),
        (("validation", "1000007"), 10),
    ]
    assert set(Counter(sample.identity for sample in limited(samples, 180)).values()) == {20}
    assert limited(samples, None) == limited(samples, 360) == samples
    with pytest.raises(irisjax.InputError, match="`limit` must be"):
        limited(samples, 0)


def test_a_donor_is_another_person():
    people = np.array(["a"] * 20 + ["b", "c"])
    donors = draw_donors(people, seed=0)
    assert (people[donors] != people).all() and set(donors[:20]) == {20, 21}
    with pytest.raises(irisjax.InputError, match="another person"):
        draw_donors(people[:20], seed=0)


def test_a_donor_can_come_from_other_pictures():
    among = np.array(["a", "a", "b", "c"])
    donors = draw_donors(["a"] * 50 + ["stranger"] * 50, seed=0, among=among)
    assert set(donors[:50]) == {2, 3} and set(donors[50:]) == {0, 1, 2, 3}
    assert draw_donors(["b"], seed=0, among=among[:1]).tolist() == [0]
    with pytest.raises(irisjax.InputError, match="another person"):
        draw_donors(["b", "a"], seed=0, among=among[:2])


def test_held_out_people_are_unseen(people):
    train, test = split_by_person(irisjax.open_dataset(str(people)))
    assert test and not {r.person for r in train} & {r.person for r in test}


@pytest.mark.parametrize(
    "text",
    [
        "a/1.png,0.6,0,0.8",
        "\ufefffile,x,y,z\r\na\\1.png,0.6,0,0.8\r\n,,,\r\n",
        "sep=;\nCalibration, May\nFile;X;Y;Z\na/1.png;0,6;0;0,8\n",
        'z\tfile\ty\tx\n8E-1\t"a/1.png"\t0\t0.6\n',
    ],
)
def test_gaze_files_as_spreadsheets_save_them(text, tmp_path):
    (tmp_path / "gaze.csv").write_bytes(text.encode())
    np.testing.assert_allclose(read_gaze(tmp_path / "gaze.csv")["a/1.png"], [0.6, 0, 0.8])


def test_gaze_finds_a_name_whose_accent_macos_stored_apart(tmp_path):
    save(tmp_path / "images/Jose\u0301/1.png", np.zeros((16, 16), np.uint8))
    (tmp_path / "gaze.csv").write_text("Jos\u00e9/1.png,0,0,1", encoding="utf-8")
    assert irisjax.open_dataset(str(tmp_path))[0].gaze.tolist() == [0, 0, 1]


def test_a_bad_gaze_row_is_named(tmp_path):
    (tmp_path / "gaze.csv").write_text("0,0,0,1\n1,0,n/a,1\n")
    with pytest.raises(irisjax.InputError, match="line 2"):
        read_gaze(tmp_path / "gaze.csv")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_mapping_saved_on_windows(encoding, tmp_path):
    (tmp_path / "m.json").write_bytes('[\r\n{"id": "U1"}]'.encode(encoding))
    assert read_json(tmp_path / "m.json") == [{"id": "U1"}]


def test_openeds2020_opens_without_test_labels_but_needs_the_others(openeds, tmp_path):
    root = shutil.copytree(openeds[1], tmp_path / "2020") / "openEDS2020-GazePrediction"
    shutil.rmtree(root / "test/labels")
    samples = irisjax.open_dataset(root)
    assert [sample.gaze is None for sample in samples] == [False] * 12 + [True] * 6
    _, test = split_by_person([sample for sample in samples if sample.gaze is not None])
    assert {sample.split for sample in test} == {"validation"}
    (root / "train/labels/0001.txt").unlink()
    with pytest.raises(irisjax.InputError, match=r"0001\.txt: missing"):
        irisjax.open_dataset(root)


@pytest.fixture
def tiny(tmp_path):
    for name in ("images/a/1.png", "images/b/1.png", "masks/a/1.png", "masks/b/1.png"):
        save(tmp_path / "tiny" / name, np.zeros((16, 16), np.uint8))
    (tmp_path / "tiny/gaze.csv").write_text("a/1.png,0,0,1")
    return tmp_path / "tiny"


@pytest.mark.parametrize(
    "change",
    [
        lambda root: save(root / "images/b/1.png", np.eye(16, dtype=np.uint8)),
        lambda root: save(root / "masks/b/1.png", np.eye(16, dtype=np.uint8)),
        lambda root: (root / "gaze.csv").write_text("a/1.png,0,1,0"),
        lambda root: [(root / kind / "b").rename(root / kind / "c") for kind in ("images", "masks")],
        lambda root: (root / "images/b/1.png").unlink(),
    ],
    ids=["image", "mask", "gaze", "identity", "removed"],
)
def test_the_key_follows_the_contents_and_not_the_place(tiny, change, tmp_path):
    key = content_key(irisjax.open_dataset(tiny))
    moved = shutil.copytree(tiny, tmp_path / "moved", copy_function=shutil.copyfile)
    assert content_key(irisjax.open_dataset(moved)) == key
    change(moved)
    assert content_key(irisjax.open_dataset(moved)) != key


def test_the_key_tells_rendered_set_ups_apart():
    keys = {content_key(irisjax.open_dataset(name, people=1, shots=1)) for name in ("rendered", "rendered:tracker")}
    assert len(keys) == 2


@pytest.mark.parametrize("target", ["loop.png", ".."])
def test_a_looping_link_is_named(tiny, target):
    (tiny / "images/a/loop.png").symlink_to(target)
    with pytest.raises(irisjax.InputError, match=r"a/loop\.png: cannot be read"):
        irisjax.open_dataset(tiny)


def test_an_unreadable_subfolder_is_named(tiny, monkeypatch):
    def refusing(function):  # file permissions would not stop root
        def call(path):
            if Path(path).name == "b":
                raise PermissionError(13, "Permission denied", str(path))
            return function(path)

        return call

    monkeypatch.setattr(Path, "iterdir", refusing(Path.iterdir))
    monkeypatch.setattr(os, "scandir", refusing(os.scandir))
    with pytest.raises(irisjax.InputError, match=r"images/b: cannot be read \(Permission denied\)"):
        irisjax.open_dataset(tiny)
