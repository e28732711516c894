import json

import jax
import numpy as np
import pytest
from flax import nnx

import irisjax
from irisjax.errors import InputError
from irisjax.eye import IRIS, PUPIL, SCLERA, SKIN, UNKNOWN
from irisjax.models.unet import Detector, UNet
from irisjax.segmentation import augment, scenes
from irisjax.segmentation.learning import segmentation_loss
from irisjax.segmentation.views import training_planes
from irisjax.weights import store
from irisjax.workflows.train_segmenter import SegmenterTraining, train_segmenter
from tests.conftest import finished, person, save, spawn


@pytest.fixture(scope="module")
def pool():
    return np.stack([training_planes(0, shot, 176) for shot in range(24)])


def test_the_detectors_answers_lie_on_its_scenes_eyes():
    eye = person(0, 0, "tracker")
    pool = np.stack([np.where(eye.labels >= IRIS, 0, 200), eye.labels, np.maximum(eye.labels, SCLERA)])[None]
    darker, counts = [], set()
    for seed in range(150):
        example = scenes.example(pool.astype(np.uint8), np.random.default_rng(seed))
        image, answers = example["image"], example["answers"]
        counts.add(round((example["weights"] * answers[..., 0]).sum()))
        for row, column in np.argwhere(answers[..., 0]):
            x, y = 8 * (np.array([column, row]) + 0.5 + answers[row, column, 1:3] * np.exp(answers[row, column, 3]))
            darker.append(image[int(y), int(x)] < image.mean())
    assert counts >= {0, 1, 2, 4} and np.mean(darker) > 0.85


def test_examples_labels_lie_on_their_pictures(pool):
    examples = [augment.example(pool, (128, 128), np.random.default_rng(seed), True) for seed in range(300)]
    assert {int(example["status"]) for example in examples} >= {augment.OPEN, augment.CLOSED, augment.NO_EYE}
    darker = []
    for example in examples:
        image, labels = example["image"], example["labels"]
        assert image.dtype == labels.dtype == np.uint8 and image.shape == labels.shape == (128, 128)
        assert np.isin(example["whole"][labels == PUPIL], (PUPIL, UNKNOWN)).all()
        if example["status"] == augment.NO_EYE:
            assert labels.max() <= SCLERA
        if example["status"] == augment.OPEN and (labels == IRIS).sum() > 40 and (labels == SCLERA).sum() > 40:
            darker.append(np.median(image[labels == IRIS]) < np.median(image[labels == SCLERA]))
    assert len(darker) > 100 and np.mean(darker) > 0.8  # side light and burnt skin reverse a few


def test_the_loss_allows_what_a_label_leaves_open():
    @jax.jit
    def loss(answer, label, status):
        def model(images):
            return 30 * jax.nn.one_hot(jax.numpy.full((1, 2, 2), answer), 4), 30 * jax.numpy.eye(4)[:1]

        model.judges = False
        batch = {"image": np.zeros((1, 4, 4)), "labels": jax.numpy.full((1, 4, 4), label), "status": status[None]}
        return segmentation_loss(model, batch, None)[0]

    right = [(IRIS, IRIS, augment.OPEN), (SKIN, UNKNOWN, augment.OPEN), (SCLERA, UNKNOWN, augment.UNDECIDED)]
    wrong = [(PUPIL, IRIS, augment.OPEN), (IRIS, UNKNOWN, augment.OPEN), (SKIN, SKIN, augment.CLOSED)]
    assert max(loss(*case) for case in right) < 1e-3
    assert min(loss(*case) for case in wrong) > 4


def test_fine_tuning_on_iris_masks(cli, tmp_path):
    for number in range(5):
        eye = person(number)
        save(tmp_path / f"data/images/p{number}/0.png", eye.image)
        save(tmp_path / f"data/masks/p{number}/0.png", (eye.labels == IRIS) * np.uint8(255))
    start = UNet(widths=(4,), judges=True, rngs=nnx.Rngs(0))  # the shipped one would take ten times as long to compile
    store.save_model(tmp_path / "start", start)
    options = "--start", tmp_path / "start", "--steps", 20, "--batch", 2, "--rate", 0.03
    assert cli("train", "segmenter", "-o", tmp_path / "run", "--data", tmp_path / "data", *options).code == 0
    rows = [json.loads(line) for line in (tmp_path / "run/metrics.jsonl").read_text().splitlines()]
    losses = [row["loss"] for row in rows]
    assert rows[-1]["step"] == 20 and np.mean(losses[-5:]) < 0.8 * np.mean(losses[:3])
    assert 0 <= rows[-1]["held-out iris IoU, set 0"] <= 1 and (tmp_path / "run/metrics.png").exists()
    tuned = irisjax.load_segmenter(tmp_path / "run")
    assert tuned.model.config == start.config and store.model_digest(tuned.model) != store.model_digest(start)


def test_a_trained_detector_takes_the_shipped_ones_place(cli, segmenter, tmp_path):
    store.save_model(tmp_path / "start", Detector(widths=(4, 4, 4), rngs=nnx.Rngs(0)))
    options = "--start", tmp_path / "start", "--steps", 20, "--batch", 2, "--rate", 0.1, "--people", 2
    assert cli("train", "detector", "-o", tmp_path / "run", *options).code == 0
    losses = [json.loads(line)["loss"] for line in (tmp_path / "run/metrics.jsonl").read_text().splitlines()]
    assert np.mean(losses[-5:]) < 0.8 * np.mean(losses[:3])
    tuned = irisjax.load_segmenter(tmp_path / "run")
    assert tuned.model is segmenter.model and tuned.name.endswith(store.describe(tmp_path / "run/model")["digest"])


@pytest.mark.parametrize(
    "options", [{"shares": (1, 1)}, {"shares": (np.nan,)}, {"steps": 0}, {"rate": -1}, {"people": 0}, {"data": ()}]
)
def test_bad_options_are_refused_before_anything_is_written(tmp_path, options):
    with pytest.raises(InputError, match=f"`{next(iter(options))}`"):
        train_segmenter(tmp_path / "run", SegmenterTraining(**options))
    assert not (tmp_path / "run").exists()


@pytest.mark.processes
def test_the_default_batch_is_rounded_up_for_three_devices(tmp_path):
    store.save_model(tmp_path / "start", Detector(widths=(4, 4, 4), rngs=nnx.Rngs(0)))
    options = "--start", tmp_path / "start", "--steps", 1, "--people", 2
    finished(spawn("train", "detector", "-o", tmp_path / "run", *options, JAX_NUM_CPU_DEVICES="3"))
    assert json.loads((tmp_path / "run/run.json").read_text())["batch"] == 33
