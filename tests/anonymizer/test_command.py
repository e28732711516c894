"""What `irisjax anonymize` publishes of the movements."""

import json

import msgpack
import numpy as np
import pytest

from irisjax import read_video
from irisjax.anonymizer.drawing import draw
from irisjax.anonymizer.table import read_frame
from irisjax.gaze.table import GAZE_COLUMNS
from irisjax.synth.pose import Pose
from irisjax.synth.render import CAMERAS, render
from tests.conftest import save_video, table

SMALL = CAMERAS["tracker"]
LARGE = SMALL._replace(shape=(400, 400), iris_radius=71)
POSES = [Pose(3 * step, -step) for step in range(-3, 4)] + [Pose(openness=0.4), Pose(openness=0)]


@pytest.fixture(scope="module")
def recording(tmp_path_factory):
    """A Pupil Core recording whose second part has another size."""
    folder, rng = tmp_path_factory.mktemp("core"), np.random.default_rng(0)
    (folder / "info.player.json").write_text(json.dumps({"start_time_synced_s": 100.0, "start_time_system_s": 1.6e9}))
    for name, camera, start in (("eye0", SMALL, 100), ("eye0_001", LARGE, 110)):
        save_video(folder / f"{name}.mp4", [render(1_000_001, camera, pose, rng).image for pose in POSES])
        np.save(folder / f"{name}_timestamps.npy", start + np.arange(len(POSES)) / 30)
    return folder


@pytest.mark.parametrize("scope", ["person", "eye"])
def test_the_table_has_the_gaze_of_the_originals_and_gives_the_videos(cli, recording, scope, tmp_path):
    out = tmp_path / "out"
    assert cli("anonymize", recording, "-o", out, "--scope", scope, "--no-neutral-names").code == 0
    assert cli("gaze", recording, "-o", tmp_path / "gaze.csv").code == 0
    rows = table(out / "frames.csv")
    published, measured = (
        [[row[column] for column in ("file", *GAZE_COLUMNS)] for row in each]
        for each in (rows, table(tmp_path / "gaze.csv"))
    )
    assert published == measured and sum(bool(row["yaw"]) for row in rows) >= 14

    for name in ("eye0.mp4", "eye0_001.mp4"):
        again = draw(read_frame([row]) for row in rows if row["file"] == name)
        assert all((new.image == old).all() for new, (old, _) in zip(again, read_video(out / name), strict=True))
    assert set(msgpack.unpackb((out / "eye0.intrinsics").read_bytes())) == {"version", "(192, 192)", "(400, 400)"}


def test_the_scope_iris_names_the_command_that_took_its_place(cli, recording, tmp_path):
    result = cli("anonymize", recording, "-o", tmp_path / "out", "--scope", "iris")
    assert result.code == 2 and "irisjax obfuscate --method synthetic-iris" in result.err
    assert not (tmp_path / "out").exists()
