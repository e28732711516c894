"""Loading learnt gaze models."""

from pathlib import Path

from irisjax.errors import InputError
from irisjax.gaze.fine_tuning import FrameFeatures
from irisjax.gaze.learnt import GazeModel, gaze_features
from irisjax.models.resnet import GazeNetwork
from irisjax.weights import store
from irisjax.weights.published import check_backbone, describe_backbone, load_resnet, recorded_backbone

SHIPPED_GAZE_MODELS = ("headset-model", "headset-appearance")  # for the rendered headset alone


class GazeEstimator(GazeModel):
    """A stored gaze model. Call it on eyes to get unit vectors `[N, 3]`, which are NaN where an eye is not open.

    Args:
        path: The folder of `irisjax train gaze`, or `headset-model` or `headset-appearance`.
        backbone: Where to find ResNet50's weights. By default they are those that the model recorded, and no others
            are accepted.
    """

    def __init__(self, path: Path | str, backbone: str | Path | None = None) -> None:
        folder = store.shipped(f"gaze-{path}") if path in SHIPPED_GAZE_MODELS else Path(path)
        model, notes = store.load_model(folder, "Head", "GazeNetwork")
        if "camera" not in notes:
            raise InputError(f"{path}: not a gaze model")
        if isinstance(model, GazeNetwork):
            super().__init__(model.head, FrameFeatures(model), notes)
            return
        resnet = None
        if notes["kind"] == "appearance":
            resnet = load_resnet(backbone or recorded_backbone(notes["backbone"]))
            check_backbone(path, recorded=notes["backbone"], loaded=describe_backbone(resnet))
        super().__init__(model, gaze_features(resnet, notes["window"], notes.get("tilts", False)), notes)
