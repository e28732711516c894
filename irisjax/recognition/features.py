"""Recognition by the style paper's two feature vectors, which one pass through VGG gives."""

from collections.abc import Callable, Sequence
from functools import cached_property, partial
from typing import Literal

import jax
import numpy as np
from jaxtyping import Array

from irisjax.eye import Eye
from irisjax.models.fast_vgg import fastest_network
from irisjax.models.vgg import STYLE_LAYERS, VGG
from irisjax.models.vgg_features import flat_pool5, pooled_stats
from irisjax.ops.checks import check_float
from irisjax.parallel.devices import DeviceMap
from irisjax.recognition.matchers import Matcher, Place, Sees
from irisjax.recognition.vectors import ridge_scores, standardised_cosine
from irisjax.segmentation.crops import CROP_SIDE, iris_crop, resized
from irisjax.synth.render import portrait

FeatureKind = Literal["style", "cnn"]
FEATURE_KINDS: tuple[FeatureKind, ...] = ("cnn", "style")
MIN_SIDE = 32  # VGG halves a picture five times
MAX_SIDE = 1024
LARGE_GALLERY = 16  # from this many pictures on, a gallery standardises its own features
RENDERED_REFERENCES = 32  # how many rendered eyes standardise a smaller gallery
SMALL_GALLERY_THRESHOLDS = {"style": 0.96, "cnn": 0.42}
LARGE_GALLERY_THRESHOLDS = {"style": 0.72, "cnn": 0.26}
DESCRIPTIONS = {"style": "VGG's style statistics of the iris", "cnn": "VGG's last feature map of the iris"}


def _features(network: Callable[[Array], dict[str, Array]], images: Array) -> dict[str, Array]:
    with jax.default_matmul_precision("highest"):  # stored templates and the thresholds rest on these
        maps = jax.vmap(network)(images)
    features = {"style": pooled_stats([maps[layer] for layer in STYLE_LAYERS])}
    if "pool5" in maps:
        features["cnn"] = flat_pool5(maps["pool5"])
    return features


class VggFeatures:
    """Computes `style` features and, with `cnn`, those too, which needs the whole network.

    It keeps its last result, so that matchers which share it and read the same eyes pay for one pass.
    """

    def __init__(self, vgg: VGG, cnn: bool = True) -> None:
        self.vgg = vgg
        self._layers = [*STYLE_LAYERS, "pool5"] if cnn else list(STYLE_LAYERS)
        self._last: tuple[np.ndarray, dict[str, np.ndarray]] = (np.empty(0), {})

    @cached_property
    def _map(self) -> DeviceMap:
        network = jax.jit(partial(fastest_network, layers=self._layers))(self.vgg)
        return DeviceMap(_features, network, cpu_batch=4, item_megabytes=40)

    def __call__(self, images: Sequence[np.ndarray] | np.ndarray) -> dict[str, np.ndarray]:
        """Return `style` `[N, 1920]` and perhaps `cnn` `[N, 25088]`, of equally large float images in [0, 1]."""
        stacked = np.array(images)
        check_float("images", stacked, "N H W")
        last_images, features = self._last
        if not np.array_equal(stacked, last_images):
            features = self._map(stacked)
            self._last = (stacked, features)
        return dict(features)


class FeatureMatcher(Matcher):
    """The cosine of the iris crops' VGG features, standardised by the gallery. It can learn a linear classifier.

    Args:
        kind: Which of the two feature vectors to use.
        features: What computes them.
        side: The crops' size in pixels.
        backbone: Names VGG's weights, for the version.
        remember: Takes the version and a function that computes features of rendered eyes, and may cache its result.
    """

    sees = Sees.SHAPE  # a crop shows where the lids and the pupil cut the iris

    def __init__(
        self,
        kind: FeatureKind,
        features: VggFeatures,
        side: int = CROP_SIDE,
        backbone: str = "",
        remember: Callable[[str, Callable[[], np.ndarray]], np.ndarray] = lambda version, compute: compute(),
    ) -> None:
        self.name = kind
        self.version = f"{kind} {side} {backbone}"
        self.description = DESCRIPTIONS[kind]
        self.threshold = SMALL_GALLERY_THRESHOLDS[kind]
        self.vgg = features.vgg
        self.side = side
        self._features = features
        self._remember = remember

    def codes(self, eyes: Sequence[Eye]) -> np.ndarray:
        return self.codes_of_crops([iris_crop(eye, self.side) for eye in eyes])

    def codes_of_crops(self, crops: Sequence[np.ndarray]) -> np.ndarray:
        """Return the features of what `iris_crop` gives."""
        return self._features(crops)[self.name]

    def threshold_among(self, count: int) -> float:
        return LARGE_GALLERY_THRESHOLDS[self.name] if count >= LARGE_GALLERY else self.threshold

    @cached_property
    def _rendered_reference(self) -> np.ndarray:
        return self._remember(self.version, lambda: self.codes([portrait(n) for n in range(RENDERED_REFERENCES)]))

    def similarity(self, probes: np.ndarray, gallery: np.ndarray) -> tuple[np.ndarray, None]:
        reference = gallery if len(gallery) >= LARGE_GALLERY else self._rendered_reference
        return standardised_cosine(probes, gallery, reference), None

    def learnt_similarity(self, probes: np.ndarray, gallery: np.ndarray, identities: np.ndarray) -> np.ndarray:
        return ridge_scores(probes, gallery, identities)


class PictureStyle(Matcher):
    """The cosine of the whole pictures' style features, at `side` pixels square. It can learn a linear classifier."""

    name = "picture-style"
    description = "VGG's style statistics of the whole picture"
    sees = Sees.SHAPE
    places = (Place.OWN,)

    def __init__(self, vgg: VGG, side: int = CROP_SIDE, backbone: str = "") -> None:
        self.version = f"{self.name} {side} {backbone}"
        self._features = VggFeatures(vgg, cnn=False)
        self._side = side

    def codes(self, eyes: Sequence[Eye]) -> np.ndarray:
        return self._features([resized(eye.image / 255, self._side, self._side) for eye in eyes])["style"]

    def similarity(self, probes: np.ndarray, gallery: np.ndarray) -> tuple[np.ndarray, None]:
        return standardised_cosine(probes, gallery, gallery), None

    def learnt_similarity(self, probes: np.ndarray, gallery: np.ndarray, identities: np.ndarray) -> np.ndarray:
        return ridge_scores(probes, gallery, identities)
