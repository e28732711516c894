import cv2
import numpy as np
import pytest

import irisjax
from irisjax.eye import Eye
from irisjax.ops.metrics import angular_error
from irisjax.weights.store import load_model
from irisjax.workflows.train_gaze import GazeTraining, train_gaze
from tests.conftest import save


def test_the_papers_appearance_model_trains_its_resnet_and_is_stored_whole(narrow_resnet, tmp_path):
    images = [cv2.circle(np.zeros((20, 32), np.uint8), (16, 10), 2 + 6 * n, 255, cv2.FILLED) for n in range(2)]
    directions = np.array([[0.6, 0, 0.8], [-0.6, 0, 0.8]])
    rows = []
    for name, shot in np.ndindex(2, 2):
        save(tmp_path / f"data/p{name}/{shot}.png", images[shot])
        rows.append(",".join(map(str, [f"p{name}/{shot}.png", *directions[shot]])))
    (tmp_path / "data/gaze.csv").write_text("\n".join(rows))

    config = GazeTraining(str(tmp_path / "data"), "appearance", paper=True, epochs=1, rate=1e-2)
    checkpoint = train_gaze(tmp_path / "run", config)
    network, notes = load_model(checkpoint, "GazeNetwork")
    change = network.resnet.conv1.kernel[...] - narrow_resnet.conv1.kernel[...]
    assert np.abs(change).max() == pytest.approx(1e-2, rel=0.01)  # Adam's first step
    found = irisjax.GazeEstimator(checkpoint)([Eye(image, image, None) for image in images])
    assert angular_error(found, directions).mean() == pytest.approx(notes["error"], abs=0.01)
