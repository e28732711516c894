import shutil
from functools import cache

import cv2
import numpy as np
import pytest

from irisjax.anonymizer.table import DRAWING
from irisjax.data.shared_folder import Settings
from irisjax.synth.render import recording
from irisjax.workflows.anonymize.folder import anonymize_files
from tests.conftest import person, save, save_video


def anonymize(study, out, segmenter, **settings):
    chosen = Settings(segmenter=segmenter.name, drawing=DRAWING, **settings)
    assert anonymize_files([study], out, segmenter, chosen, key="a key for the tests of verify") == 0
    return out


@pytest.fixture(scope="session")
def study(tmp_path_factory):
    """Two people with a picture each. One also has a video, whose exposure drops and whose eye is then gone."""
    root = tmp_path_factory.mktemp("study")
    for number, name in enumerate(("Alice", "Zoë")):
        save(root / name / "still.png", person(number).image)
    frames = [cv2.resize(eye.image, (150, 150), interpolation=cv2.INTER_AREA) for eye, _ in recording(1_000_002, 8)]
    frames[:3] = [cv2.convertScaleAbs(frame, alpha=1.6) for frame in frames[:3]]
    save_video(root / "Zoë/film.mp4", [*frames, *[np.full((150, 150), 125, np.uint8)] * 4])
    return root


@pytest.fixture(scope="session")
def anonymized(study, segmenter, tmp_path_factory):
    """Returns the study's output with some settings, which no test may change."""

    @cache
    def make(**settings):
        return anonymize(study, tmp_path_factory.mktemp("anonymized") / "shared", segmenter, **settings)

    return make


@pytest.fixture
def shared(anonymized, tmp_path):
    """Returns a copy of that output, with its private folder beside it."""
    return lambda **settings: shutil.copytree(anonymized(**settings).parent, tmp_path / "copy") / "shared"
