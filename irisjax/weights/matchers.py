"""The registry of recognisers, for `match`, `identify`, the benchmark, the experiments and the audit.

To add one, write a `Matcher` in `irisjax/recognition/` and give it a line in `MATCHERS`.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from irisjax import __version__
from irisjax.data.files import atomic_write, cache_folder, digest_of
from irisjax.data.plugins import load_plugin
from irisjax.errors import InputError, check_range
from irisjax.models.argus import Argus
from irisjax.recognition.features import MAX_SIDE, MIN_SIDE, FeatureKind, FeatureMatcher, PictureStyle, VggFeatures
from irisjax.recognition.matchers import ArgusMatcher, IrisCode, Matcher, PupilEdge
from irisjax.recognition.measures import outline_measures, thumbnail
from irisjax.recognition.tuned_argus import TunedArgus
from irisjax.recognition.vectors import VectorMatcher
from irisjax.segmentation.crops import CROP_SIDE
from irisjax.weights import published, store

RETRAIN_STEPS = 40


def load_argus(path: str | Path = "default") -> Argus:
    """Return the shipped Argus, or the one that `irisjax train argus` wrote to a folder."""
    model, _ = store.load_model(store.shipped("argus") if path == "default" else Path(path), "Argus")
    return model


def _argus_matcher(path: str | Path = "default") -> ArgusMatcher:
    model = load_argus(path)
    return ArgusMatcher(model, f"argus {store.digest(store.arrays_of(model))}")


def _cached_reference(version: str, compute: Callable[[], np.ndarray]) -> np.ndarray:
    path = cache_folder("references") / f"{digest_of(version)}.npy"
    if not path.exists():
        with atomic_write(path) as draft:
            np.save(draft, compute())
    return np.load(path)


@dataclass
class Request:
    """What `load_matchers` was asked for. VGG is loaded once, and only if a matcher needs it."""

    names: Sequence[str]
    backbone: str | None
    side: int
    retrain_steps: int

    @cached_property
    def features(self) -> VggFeatures:
        return VggFeatures(published.load_vgg(self.backbone), cnn="cnn" in self.names)

    @cached_property
    def backbone_version(self) -> str:
        return published.describe_backbone(self.features.vgg)

    def feature_matcher(self, kind: FeatureKind) -> FeatureMatcher:
        return FeatureMatcher(kind, self.features, self.side, self.backbone_version, _cached_reference)


SHIPPED_MATCHERS: tuple[str, ...] = ("iriscode", "argus", "pupil-edge", "outlines", "picture")  # these need no download
MATCHERS: dict[str, Callable[[Request], Matcher]] = {
    "iriscode": lambda request: IrisCode(),
    "argus": lambda request: _argus_matcher(),
    "tuned-argus": lambda request: TunedArgus(load_argus(), request.retrain_steps),
    "style": lambda request: request.feature_matcher("style"),
    "cnn": lambda request: request.feature_matcher("cnn"),
    "pupil-edge": lambda request: PupilEdge(),
    "outlines": lambda request: VectorMatcher("outlines", "the eye's outlines and exposure", outline_measures),
    "picture": lambda request: VectorMatcher("picture", "the whole picture, shrunk", thumbnail),
    "picture-style": lambda request: PictureStyle(request.features.vgg, request.side, request.backbone_version),
}


def _users_matcher(name: str) -> Matcher:
    plugin = load_plugin(name)
    matcher = plugin.function()
    if not isinstance(matcher, Matcher):
        raise InputError(f"{name}: must return a matcher, such as irisjax.EmbeddingMatcher(embed, threshold=0.5)")
    matcher.name = name
    matcher.version = f"{name} {plugin.version} {matcher.version}".rstrip()
    return matcher


def _load(name: str, request: Request) -> Matcher:
    if name in MATCHERS:
        matcher = MATCHERS[name](request)
        matcher.name = name
        matcher.version = matcher.version or f"{name} {__version__}"
        return matcher
    if Path(name).is_dir():
        return _argus_matcher(name)
    if "." in name and all(part.isidentifier() for part in name.split(".")):
        return _users_matcher(name)
    raise InputError(
        f"{name}: no such matcher; give {', '.join(MATCHERS)}, the path of a trained Argus or module.function"
    )


def load_matchers(
    names: Sequence[str], backbone: str | None = None, side: int = CROP_SIDE, retrain_steps: int = RETRAIN_STEPS
) -> list[Matcher]:
    """Return a matcher for each different name. No two of them have the same `name`.

    Args:
        names: Each is a key of `MATCHERS`, the folder of a trained Argus, or `module.function`: a user's function
            that takes no arguments and returns a `Matcher`.
        backbone: VGG's weights, as `load_vgg` takes them.
        side: The size in pixels of what VGG sees.
        retrain_steps: For how many steps `tuned-argus` trains.
    """
    check_range("side", side, at_least=MIN_SIDE, at_most=MAX_SIDE)
    check_range("retrain_steps", retrain_steps, at_least=0)
    request = Request(names, backbone, side, retrain_steps)
    matchers: dict[str, Matcher] = {}
    for name in dict.fromkeys(names):
        matcher = _load(name, request)
        if matcher.name in matchers:  # two Argus models
            matcher.name = f"{matcher.name} {len(matchers) + 1}"
        matchers[matcher.name] = matcher
    return list(matchers.values())


def load_matcher(name: str | Path = "iriscode", backbone: str | None = None) -> Matcher:
    """Return a matcher that can decide whether two pictures show the same iris.

    Args:
        name: `iriscode`, `argus`, `style`, `cnn`, the folder of a trained Argus, or a user's `module.function`.
        backbone: VGG's weights for `style` and `cnn`, as `load_vgg` takes them.
    """
    (matcher,) = load_matchers([str(name)], backbone)
    if math.isnan(matcher.threshold):
        raise InputError(f"{name}: has no threshold, so it serves only the benchmark and the audit; try iriscode")
    return matcher
