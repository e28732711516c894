"""Accounting for a shared folder's files, and pairing them with their originals."""

import json
import os

import av
import numpy as np
import pytest
from PIL import Image, PngImagePlugin

from irisjax.data.files import file_digest, write_csv
from irisjax.data.names import Renaming, write_names
from irisjax.data.shared_folder import Settings
from irisjax.errors import InputError
from irisjax.reports.geometry import GEOMETRY_COLUMNS, geometry_rows
from irisjax.workflows.audit.containers import extras_in
from irisjax.workflows.audit.inventory import PLAIN_SETTINGS, take_inventory
from irisjax.workflows.audit.pairing import pair_files
from irisjax.workflows.audit.table import read_table
from tests.conftest import person, save, save_video

NOISE = np.random.default_rng(0).integers(0, 256, (8, 32, 48), np.uint8)


def append(path, data=b"a hidden picture" * 40):
    path.write_bytes(path.read_bytes() + data)


@pytest.mark.parametrize("suffix", [".png", ".jpg", ".bmp", ".tif", ".webp", ".pgm", ".mp4"])
def test_bytes_after_the_end_are_noticed(tmp_path, suffix):
    path = save_video(tmp_path / "a.mp4", NOISE) if suffix == ".mp4" else save(tmp_path / f"a{suffix}", NOISE[0])
    assert extras_in(path) == []
    append(path)
    assert extras_in(path) == ["bytes after its end"]


def test_what_a_picture_carries_is_noticed(tmp_path):
    picture = Image.fromarray(NOISE[0])
    text = PngImagePlugin.PngInfo()
    text.add_text("Author", "Alice")
    picture.save(tmp_path / "a.png", pnginfo=text)
    picture.save(tmp_path / "a.jpg", comment="Alice")
    picture.save(tmp_path / "a.tif", description="Alice")
    for name in ("a.png", "a.jpg", "a.tif"):
        assert extras_in(tmp_path / name) == ["metadata"]
    Image.merge("LA", [picture, picture]).save(tmp_path / "b.png")
    assert extras_in(tmp_path / "b.png") == ["a channel of transparency"]


def test_what_a_video_carries_is_noticed(tmp_path):
    with av.open(str(tmp_path / "a.mp4"), "w") as container:
        container.metadata["title"] = "Alice"
        videos = [container.add_stream("mpeg4", 25, width=48, height=32) for _ in range(2)]
        audio = container.add_stream("aac", 8000, layout="mono")
        silence = av.AudioFrame.from_ndarray(np.zeros((1, 1024), np.float32), "fltp", "mono")
        silence.sample_rate = 8000
        for video in videos:
            container.mux(video.encode(av.VideoFrame.from_ndarray(NOISE[0], "gray")) + video.encode(None))
        container.mux(audio.encode(silence) + audio.encode(None))
    assert extras_in(tmp_path / "a.mp4") == ["sound", "further streams", "metadata"]


def test_every_entry_is_sorted_by_its_contents(tmp_path):
    settings = {"format": 2, "command": "anonymize", "scope": "eye"}
    shared = tmp_path / "shared"
    for name in ("a.png", ".cache/b.png", "more/c.png"):
        save(shared / name, NOISE[0])
    (shared / "run.json").write_text(json.dumps(settings))
    (shared / "more/run.json").write_text(json.dumps(settings | {"owner": "Alice"}))
    save_video(shared / "eye1.mp4", NOISE[:5])
    save_video(shared / "world.mp4", NOISE[:5])
    (shared / "notes.txt").write_bytes((shared / "a.png").read_bytes())
    np.save(shared / "eye1_timestamps.npy", np.arange(5) / 200)
    (shared / "link.png").symlink_to(shared / "a.png")
    (shared / "loop").symlink_to(shared)
    os.mkfifo(shared / "pipe.png")

    inventory = take_inventory(shared)

    def names(paths):
        return {path.relative_to(shared).as_posix() for path in paths}

    assert names(inventory.media) == {"a.png", ".cache/b.png", "more/c.png", "link.png", "eye1.mp4"}
    assert names(inventory.forbidden) == {"world.mp4"}
    assert names(inventory.harmless) == {"run.json", "eye1_timestamps.npy"}
    doubted = {".cache/b.png", "more/run.json", "notes.txt", "link.png", "loop", "pipe.png"}
    assert names(inventory.unchecked) == doubted
    assert take_inventory(shared / "a.png").settings == settings


def test_all_the_anonymisers_settings_are_known():
    assert {"format", *Settings._fields} == set(PLAIN_SETTINGS)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({}, None),
        ({"status": "Alice"}, "more than"),
        ({"pupil_x": "Alice"}, "more than"),
        ({"file": "Alice.png"}, "names"),
    ],
)
def test_the_table_may_hold_only_geometry(tmp_path, change, cause):
    eye = person(0)
    (row,) = geometry_rows([eye])
    write_csv(tmp_path / "frames.csv", GEOMETRY_COLUMNS, [row | {"file": "a/b.jpg"} | change])
    rows = read_table(tmp_path / "frames.csv", {"a/b"}, {"a/b"})
    if cause:
        with pytest.raises(InputError, match=cause):
            list(rows)
    else:
        assert eye.outline.limbus.major == pytest.approx(next(rows).geometry[3], abs=0.01)


def paired(original, anonymized):
    """Return each output's name with the name of its original and its participant."""
    inventory = take_inventory(anonymized)
    originals = sorted(original.rglob("*.*")) if original.is_dir() else [original]
    origins = pair_files(
        originals,
        inventory.media,
        original=original,
        anonymized=anonymized,
        root=inventory.root,
        settings=inventory.settings,
    )
    return {path.name: (origin.original.name, origin.participant) for path, origin in origins.items()}


def test_files_pair_one_to_one_by_their_paths(tmp_path):
    for name in ("o/7L/a.jpg", "o/7R/b.png", "o/7R/b.jpg", "a/7L/a.png", "a/7R/b.png", "a/7R/b.jpg.png", "a/7R/b.bmp"):
        save(tmp_path / name, NOISE[0])
    expected = {"a.png": ("a.jpg", "7"), "b.png": ("b.png", "7"), "b.jpg.png": ("b.jpg", "7")}
    assert paired(tmp_path / "o", tmp_path / "a") == expected


def test_the_owners_table_pairs_moved_originals_and_parts_of_either_side(tmp_path):
    given, shared = tmp_path / "study/in", tmp_path / "shared"
    rows = []
    for number, name in enumerate(["ann/x.png", "bob/y.png"]):
        digest = file_digest(save(given / name, NOISE[number]))
        rows.append(
            Renaming(save(shared / f"{number}.png", NOISE[5]).name, str(given), name, name[:3], name, name, digest)
        )
    write_names(shared, rows)
    (shared / "run.json").write_text('{"format": 2, "command": "anonymize", "neutral_names": true}')
    expected = {"0.png": ("x.png", "ann"), "1.png": ("y.png", "bob")}

    assert paired(given, shared) == paired(given.parent, shared) == expected
    assert paired(given / "bob", shared) == paired(given, shared / "1.png") == {"1.png": expected["1.png"]}
    moved = given.rename(tmp_path / "moved")
    (moved / "ann").rename(moved / "renamed")
    assert paired(moved, shared) == expected
