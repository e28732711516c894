import jax
import pytest
from flax import nnx

from irisjax.models import resnet


@pytest.fixture
def narrow_resnet(monkeypatch):
    """Gaze training gets a seeded ResNet of four narrow blocks, and draws no figure."""
    monkeypatch.setattr(resnet, "DEPTHS", (1, 1, 1, 1))
    monkeypatch.setattr(resnet, "WIDTHS", (2, 3, 4, 5))
    network = jax.jit(lambda: resnet.ResNet50("narrow", rngs=nnx.Rngs(0)))()
    monkeypatch.setattr("irisjax.workflows.train_gaze.load_resnet", lambda name: network)
    monkeypatch.setattr("irisjax.runs.training._plot_metrics", lambda *_: None)
    return network
