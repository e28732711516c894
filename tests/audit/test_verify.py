"""`verify` accepts what the anonymiser writes, and nothing else."""

import csv
import hashlib
import json
import os
import shutil
import subprocess
import unicodedata

import av
import numpy as np
import pytest

import irisjax
from irisjax.data.encoding import video_writer
from irisjax.data.images import read_image
from irisjax.data.media import read_video
from tests.conftest import person, save, table

SMALL = 18


def flaws(folder):
    return {(problem.file, problem.flaw) for problem in irisjax.verify(folder).problems}


def first(folder, pattern):
    path = min(folder.rglob(pattern))
    return path, path.relative_to(folder).as_posix()


def rewrite_video(path, change, quality=0):
    """`change` gets the `[T, H, W]` frames as floats and their stamps, and returns both."""
    frames, stamps = zip(*read_video(path), strict=True)
    with video_writer(path, quality) as write:
        for frame, stamp in zip(*change(np.array(frames, float), list(stamps)), strict=False):
            write(np.rint(frame).clip(0, 255).astype(np.uint8), stamp)


def rewrite_table(folder, change):
    rows = table(folder / "frames.csv")
    change(rows)
    with (folder / "frames.csv").open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, rows[0])
        writer.writeheader()
        writer.writerows(rows)


def patched(frames, stamps):
    frames[5, 70:74, 70:74] += 2
    return frames, stamps


@pytest.mark.parametrize("settings", [{}, {"scope": "eye", "neutral_names": False}, {"quality": SMALL}])
def test_clean_output_is_verified_without_originals_or_private_folder(anonymized, cli, tmp_path, settings):
    alone = shutil.copytree(anonymized(**settings), tmp_path / "download")
    result = cli("verify", alone)
    assert result.code == 0 and result.out.startswith("Verified") and "consent" in result.out
    assert ("true outlines" in result.out) == ("scope" in settings)


def test_the_digest_is_that_of_the_lines_of_sha256sum(anonymized):
    folder = anonymized()
    names = sorted(path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file())
    lines = "".join(f"{hashlib.sha256((folder / name).read_bytes()).hexdigest()}  ./{name}\n" for name in names)
    assert irisjax.verify(folder).digest == hashlib.sha256(lines.encode()).hexdigest()


@pytest.mark.parametrize(
    ("change", "passes"),
    [
        (lambda drawn, real: drawn + 1, True),
        (lambda drawn, real: drawn + 2 * (np.arange(drawn.size).reshape(drawn.shape) == 1000), False),
        (lambda drawn, real: 0.95 * drawn + 0.05 * real, False),
        (lambda drawn, real: np.dstack([real, drawn, drawn]), False),
        (lambda drawn, real: person(77).image, False),
    ],
    ids=["one grey level", "one pixel", "a faint blend", "the original in blue", "a stranger's eye"],
)
def test_every_pixel_of_a_picture_counts(shared, change, passes):
    folder = shared()
    path, name = first(folder, "*.png")
    save(path, np.rint(change(read_image(path).astype(float), person(0).image)).clip(0, 255).astype(np.uint8))
    assert flaws(folder) == (set() if passes else {(name, "altered")})


VIDEO_CHANGES = {
    "a patch in one frame": patched,
    "a lost frame": lambda frames, stamps: (frames[:-1], stamps),
    "one more frame": lambda frames, stamps: ([*frames, frames[-1]], [*stamps, stamps[-1]._replace(pts=99)]),
    "another speed": lambda frames, stamps: (frames, [stamp._replace(pts=2 * stamp.pts) for stamp in stamps]),
    "another size": lambda frames, stamps: (frames[:, :-2], stamps),
    "colour": lambda frames, stamps: (np.stack([frames, frames, 0 * frames], axis=-1), stamps),
}


@pytest.mark.parametrize("change", VIDEO_CHANGES)
def test_every_frame_of_a_video_counts(shared, change):
    folder = shared()
    path, name = first(folder, "*.mp4")
    rewrite_video(path, lambda frames, stamps: (frames, stamps))
    assert flaws(folder) == set()
    rewrite_video(path, VIDEO_CHANGES[change])
    assert {file for file, _ in flaws(folder)} == {name}


def test_the_margin_that_players_cut_off_counts_too(shared):
    """A frame of 150 pixels a side is stored as one of 160."""
    folder = shared()
    path, name = first(folder, "*.mp4")
    with av.open(str(path)) as container:
        parameters = container.streams.video[0].codec_context.extradata
    sizes = (150).to_bytes(2) * 2
    rewrite_video(path, lambda frames, stamps: (np.pad(frames, ((0, 0), (0, 9), (0, 0)), constant_values=99), stamps))
    with av.open(str(path)) as container:
        taller = container.streams.video[0].codec_context.extradata
    path.write_bytes(path.read_bytes().replace(taller, parameters).replace(sizes[:2] + (159).to_bytes(2), sizes))
    (problem,) = irisjax.verify(folder).problems
    assert problem.file == name and "frame 0 differs" in problem.reason and "y = 150" in problem.reason


def test_a_lossy_video_must_be_the_very_encoding_of_its_drawing(shared, anonymized):
    folder = shared(quality=SMALL)
    path, name = first(folder, "*.mp4")
    real = person(0).image[:150, :150]
    for share, expected in ((0, set()), (0.05, {(name, "lossy")})):
        shutil.copy(anonymized() / name, path)
        rewrite_video(path, lambda frames, stamps, share=share: (frames + share * (real - frames), stamps), SMALL)
        assert flaws(folder) == expected


@pytest.mark.parametrize(
    ("column", "text"),
    [
        ("status", "Alice"),
        ("yaw", "1.23456"),
        ("pupil_x", "1.0"),
        ("time", "1715000000.0"),
        ("frame", "7"),
        ("seed", "5"),
    ],
)
def test_every_cell_counts(shared, column, text):
    folder = shared()
    _, name = first(folder, "*.mp4")
    rewrite_table(folder, lambda rows: None)
    assert flaws(folder) == set()
    rewrite_table(folder, lambda rows: next(row for row in rows if row["file"] == name).update({column: text}))
    assert {file for file, _ in flaws(folder)} == {name}


def test_the_table_has_no_other_column_and_no_row_without_a_file(shared):
    folder = shared()
    path, name = first(folder, "*.png")
    path.unlink()
    assert (name, "missing") in flaws(folder)
    rewrite_table(folder, lambda rows: rows.append(rows[0] | {"file": "../shared.private/key"}))
    assert ("../shared.private/key", "missing") in flaws(folder)
    rewrite_table(folder, lambda rows: rows[0].update(age="30"))
    assert ("frames.csv", "extra") in flaws(folder)


@pytest.mark.parametrize("pattern", ["*.png", "*.mp4", "frames.csv", "run.json"])
def test_an_emptied_file_is_not_trusted(shared, cli, pattern):
    folder = shared()
    first(folder, pattern)[0].write_bytes(b"")
    assert cli("verify", folder).code == 1


def test_nothing_else_may_be_in_the_folder(shared):
    folder = shared()
    path, _ = first(folder, "*.png")
    shutil.copy(path, folder / "123456.png")
    (folder / ".notes").write_text("Alice")
    (folder / "Alice").mkdir()
    (folder / "link").symlink_to(folder.parent)
    assert flaws(folder) == {(name, "foreign") for name in ("123456.png", ".notes", "Alice", "link")}


def test_a_name_passes_only_where_the_settings_keep_names(shared):
    folder = shared()
    path, name = first(folder, "*.png")
    path.rename(path.with_name("Alice.png"))
    renamed = name.replace(path.name, "Alice.png")
    rewrite_table(folder, lambda rows: next(row for row in rows if row["file"] == name).update(file=renamed))
    assert flaws(folder) == {(renamed, "foreign"), ("files.csv", "extra")}


def test_accents_may_be_stored_as_macos_does(shared, anonymized):
    settings = {"scope": "eye", "neutral_names": False}
    folder = shared(**settings)
    (folder / "Zoë").rename(folder / unicodedata.normalize("NFD", "Zoë"))
    assert irisjax.verify(folder) == irisjax.verify(anonymized(**settings))


@pytest.mark.skipif(os.name != "posix", reason="runs the POSIX command")
def test_litter_is_named_with_a_command_that_removes_it(shared, cli):
    folder = shared()
    folder = folder.rename(folder.with_name("Jane's study"))
    litter = [".DS_Store", "__MACOSX/0001/._1.png", f"{first(folder, '*.png')[1].partition('/')[0]}/Thumbs.db", "._x"]
    for name in litter:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(b"Bud1")
    result = cli("verify", folder)
    assert result.code == 1 and all(name in result.out for name in (".DS_Store", "__MACOSX", "Thumbs.db"))
    subprocess.run(result.out.partition("run: ")[2].splitlines()[0], shell=True, check=True)
    assert cli("verify", folder).code == 0


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"format": 2}, "0.3.0 or earlier, whose pictures do not follow from their table; running `irisjax anonymize`"),
        ({"drawing": 999}, "use the release that made it"),
        ({"owner": "Jane"}, "other than the anonymiser's settings"),
        ({"scope": "eye"}, "another scope"),
    ],
)
def test_other_settings_are_explained(shared, cli, change, words):
    path = shared() / "run.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | change, indent=2) + "\n")
    result = cli("verify", path.parent)
    assert result.code == 1 and words in result.out


def test_only_a_whole_folder_is_verified(anonymized, cli, study):
    result = cli("verify", first(anonymized(), "*.png")[0].parent)
    assert result.code == 2 and "only as a whole" in result.err
    assert cli("verify", study).code == 1 and cli("verify", study / "absent").code == 2
