"""What `irisjax stylize` and `irisjax obfuscate` do about light and glints."""

import numpy as np
import pytest

import irisjax
from irisjax.eye import IRIS, SCLERA
from tests.conftest import person, save, save_video


def test_on_a_dim_camera_the_default_donor_leaves_the_iris_as_dim(cli, tmp_path):
    eye = person(1)
    dim = eye.image // 4
    save(tmp_path / "in/picture.png", dim)
    save_video(tmp_path / "in/video.mp4", [dim] * 2)
    assert cli("stylize", tmp_path / "in", "-o", tmp_path / "out", "--fast").code == 0
    *_, (frame, _) = irisjax.read_video(tmp_path / "out/video.mp4")
    for image in irisjax.read_image(tmp_path / "out/picture.png"), frame:
        iris = image[eye.labels == IRIS]
        assert np.median(iris) == pytest.approx(np.median(dim[eye.labels == IRIS]), rel=0.25)
        assert np.median(iris) < np.median(image[eye.labels == SCLERA])
        assert (image != dim).any()


def test_the_glint_threshold_decides_what_stays(cli, tmp_path):
    image = person(1).image.copy()
    spot = np.s_[150:154, 220:224]
    image[spot] = 190
    save(tmp_path / "in/eye.png", image)
    for glint, stays in (0.8, False), (0.7, True):
        out = tmp_path / str(glint)
        assert cli("obfuscate", tmp_path / "in", "-o", out, "--method", "blur", "--glint", glint).code == 0
        assert (irisjax.read_image(out / "eye.png")[spot] == 190).all() == stays
    refused = cli("obfuscate", tmp_path / "in", "-o", tmp_path / "out", "--method", "blur", "--glint", 204)
    assert refused.code == 2 and "--glint must be" in refused.err and not (tmp_path / "out").exists()


def test_a_donor_with_two_eyes_gives_an_iris(cli, tmp_path):
    donor = person(2).image
    style = save(tmp_path / "donor.png", np.hstack([donor, donor]))
    picture = save(tmp_path / "in/eye.png", person(1).image)
    assert cli("obfuscate", picture, "-o", tmp_path / "out", "--method", "rubber-sheet", "--style", style).code == 0
    assert cli("match", tmp_path / "out/eye.png", style).out.startswith("match")
