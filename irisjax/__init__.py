"""Iris style transfer, recognition, segmentation, gaze and anonymisation in JAX.

Each public name's module is imported when the name is first used, so importing the package is quick.
"""

import importlib
from typing import Any

__version__ = "0.4.0"

# The public names, by topic and by module. `docs/make_reference.py` writes `__init__.pyi` and the reference from them.
TOPICS = {
    "Eyes": {
        "eye": ["Eye", "Outline", "Lids", "Axes"],
        "ops.ellipse": ["Ellipse"],
        "segmentation.stacks": ["stack_eyes", "EyeArrays"],
        "weights.segmenters": ["load_segmenter"],
        "segmentation.masks": ["from_mask"],
        "synth.render": ["portrait"],
        "segmentation.segmenter": ["Segmenter"],
        "models.unet": ["Detector"],
    },
    "Files": {
        "data.images": ["read_image"],
        "data.media": ["read_video"],
        "data.datasets": ["open_dataset"],
        "errors": ["InputError"],
        "data.timeline": ["Stamp"],
        "data.datasets.samples": ["Sample"],
    },
    "Anonymising": {
        "workflows.anonymize_arrays": ["anonymize", "anonymize_frames"],
        "audit.verification": ["verify", "Verification"],
        "anonymizer.result": ["Anonymized"],
        "anonymizer.table": ["Row", "Stage", "Figure", "Tracing"],
        "audit.problems": ["Checked", "Problem", "Flaw"],
        "data.shared_folder": ["Settings"],
    },
    "Style": {
        "weights.published": ["load_vgg", "load_resnet", "describe_backbone"],
        "models.vgg_features": ["style_features", "cnn_features"],
        "ops.statistics": ["channel_stats", "ChannelStats", "gram_matrix"],
        "ops.losses": ["content_loss", "style_loss", "gram_loss"],
        "segmentation.crops": ["iris_crop"],
        "ops.crops": ["masked_crop", "masked_paste"],
        "transfer.optimise": ["style_transfer", "Transfer"],
        "transfer.stopping": ["Status"],
        "transfer.pipeline": ["stylize", "Stylizer", "Stylized"],
        "weights.style_networks": ["load_style_network"],
        "transfer.one_pass": ["fast_style_transfer", "FastStylizer"],
        "models.vgg": ["VGG", "Layer"],
        "models.resnet": ["ResNet50"],
        "models.style_network": ["StyleNetwork"],
    },
    "Obfuscation": {
        "workflows.methods": ["parse_method"],
        "obfuscation.methods": ["on_iris"],
        "obfuscation.windows": ["Iris"],
    },
    "The benchmark": {
        "workflows.benchmark": ["benchmark"],
        "reports.benchmark": ["BenchmarkResult"],
        "evaluation.report": ["Report", "ClosedSet", "EachPicture"],
        "evaluation.attacks": ["Attack", "Attacker"],
        "evaluation.utility": ["Utility", "Costs"],
        "evaluation.intervals": ["Estimate"],
        "training.heads": ["HeadRecipe"],
        "evaluation.distributions": ["Histogram"],
        "workflows.treatments": ["Treatment", "Treated"],
        "workflows.stores": ["InMemory"],
        "runs.work": ["WorkFolder", "Step"],
    },
    "Recognition": {
        "weights.matchers": ["load_matcher", "load_argus"],
        "recognition.matchers": ["Matcher", "Sees", "Templates", "Place"],
        "recognition.vectors": ["EmbeddingMatcher"],
        "ops.polar": ["polar_unwrap", "polar_wrap"],
        "recognition.iriscode": ["soft_iris_code", "soft_hamming", "SoftCode"],
        "models.argus": ["Argus", "match_iris", "fragile_bits", "match_hamming"],
        "weights.classifiers": ["load_classifier"],
        "recognition.classifier": ["Classifier"],
    },
    "Gaze": {
        "gaze.tracking": ["EyeTracker", "SegmentedFrame", "TrackedFrame", "TrackedEye", "Movement"],
        "weights.gaze": ["GazeEstimator"],
        "gaze.table": ["Gaze"],
        "gaze.learnt": ["GazeModel"],
        "models.heads": ["Head"],
    },
    "Training": {
        "training.loop": ["Plan", "fit", "Trained"],
        "runs.training": ["train"],
        "weights.store": ["load_parameters"],
    },
}
_MODULE_OF = {name: module for topic in TOPICS.values() for module, names in topic.items() for name in names}
__all__ = sorted(_MODULE_OF)


def __getattr__(name: str) -> Any:
    if name not in _MODULE_OF:
        raise AttributeError(f"module 'irisjax' has no attribute {name!r}")
    return getattr(importlib.import_module(f"irisjax.{_MODULE_OF[name]}"), name)


def __dir__() -> list[str]:
    return __all__
