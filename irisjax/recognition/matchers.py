"""The interface of every recogniser, and the two that read the unwrapped iris: the iris code and Argus.

A matcher turns eyes into codes, and compares codes to give scores, which are higher for eyes that are more alike.
`irisjax.weights.matchers` lists the matchers by name.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from enum import StrEnum
from itertools import compress
from typing import Any, NamedTuple

import cv2
import jax
import numpy as np

from irisjax.errors import InputError
from irisjax.eye import GLINT_LEVEL, IRIS, SKIN, Eye
from irisjax.models.argus import COLUMNS, ROWS, Argus, match_iris
from irisjax.ops.quality import strip_quality
from irisjax.parallel.devices import DeviceMap
from irisjax.recognition import iriscode
from irisjax.synth.render import portrait

MIN_QUALITY = 0.2  # of `strip_quality`
MIN_RADIUS_PIXELS = 24  # of the limbus
GLINT_CONTRAST = 1.5  # a glint is at least this many times as bright as the iris
GLINT_SPREADS = 4  # interquartile ranges above the iris's median, which its own texture does not reach
GALLERY_BLOCKS = (1, 128, 512)  # how many codes are compared at once
EDGE_INSIDE_PIXELS, EDGE_OUTSIDE_PIXELS = 2, 3  # the ring that `PupilEdge` reads


class Sees(StrEnum):
    """What a matcher recognises a person by."""

    TEXTURE = "iris texture"  # and nothing else
    SHAPE = "shape and surroundings"  # perhaps with the texture


class Place(StrEnum):
    """Where in a treated picture a matcher reads the eye."""

    ORIGINAL = "original's place"  # so that a confused segmenter cannot pass for privacy
    OWN = "own eye"  # where the segmenter finds it in the treated picture


class Templates(NamedTuple):
    """The codes `[N, ...]` of some pictures, and which of them are usable. The others' codes are zero."""

    codes: np.ndarray
    usable: np.ndarray


class Matcher(ABC):
    """A recogniser. A new one defines `codes` and `similarity`, and sets the attributes whose defaults do not fit.

    Attributes:
        name: What users call it. `load_matchers` sets it, and an empty version too.
        version: Codes of different versions cannot be compared.
        description: What it looks at, as a phrase for a report.
        sees: Whether that is the iris's texture alone.
        threshold: The least score that counts as a match. It is NaN if scores only rank the pictures of one set.
        places: Where an evaluation reads it. Without `Place.ORIGINAL`, `codes` must take eyes that are not open.
        needs_training: Whether it takes part in an evaluation only through `learnt_similarity`.
    """

    name: str = ""
    version: str = ""
    description: str = "a user's own recogniser"
    sees: Sees = Sees.SHAPE
    threshold: float = math.nan
    places: tuple[Place, ...] = (Place.ORIGINAL, Place.OWN)
    needs_training: bool = False

    @abstractmethod
    def codes(self, eyes: Sequence[Eye]) -> np.ndarray:
        """Return `[N, ...]`: one code for each open eye, whatever its quality."""

    @abstractmethod
    def similarity(self, probes: np.ndarray, gallery: np.ndarray) -> tuple[np.ndarray, np.ndarray | None]:
        """Return the `[P, G]` scores of codes, and the clockwise turns from probe to gallery in degrees, or None."""

    def learnt_similarity(self, probes: np.ndarray, gallery: np.ndarray, identities: np.ndarray) -> np.ndarray | None:
        """Learn from the gallery and its `[G]` identities, and return `[P, G]` scores. Return None if it cannot."""
        return None

    def threshold_among(self, count: int) -> float:
        """Return the threshold for a gallery of that many pictures."""
        return self.threshold

    def encode(self, eyes: Sequence[Eye]) -> Templates:
        """Return the templates of any eyes. Those that `problems` objects to are marked as unusable."""
        usable = np.array([problem is None for problem in problems(eyes)], bool)
        good_eyes = list(compress(eyes, usable))
        good_codes = self.codes(good_eyes or [portrait(0)])  # the stand-in gives the codes' shape
        codes = np.zeros((len(eyes), *good_codes.shape[1:]), good_codes.dtype)
        codes[usable] = good_codes[: len(good_eyes)]
        return Templates(codes, usable)

    def compare(self, probes: Templates, gallery: Templates) -> tuple[np.ndarray, np.ndarray]:
        """Return `[P, G]` scores and turns. An unusable picture scores `-inf`, and an unknown turn is NaN."""
        if probes.codes.shape[1:] != gallery.codes.shape[1:]:
            raise InputError("the probes' and the gallery's templates come from different matchers")
        shape = (len(probes.usable), len(gallery.usable))
        scores = np.full(shape, -np.inf, np.float32)
        turns = np.full(shape, np.nan, np.float32)
        if probes.usable.any() and gallery.usable.any():
            usable = np.ix_(probes.usable, gallery.usable)
            scores[usable], found_turns = self.similarity(probes.codes[probes.usable], gallery.codes[gallery.usable])
            if found_turns is not None:
                turns[usable] = found_turns
        return scores, turns


def _glint_level(greys: np.ndarray) -> float:
    """Return the brightness above which a pixel is a glint, given a sample of an iris's greys in [0, 1].

    In a dark picture, glints and their halos stay far below white. Left in, they outweigh the faint texture, and
    strangers under the same lamps match.
    """
    if greys.size == 0:
        return GLINT_LEVEL / 255
    low, median, high = np.percentile(greys, [25, 50, 75])
    above_texture = median + GLINT_SPREADS * (high - low)
    return max(GLINT_CONTRAST * median, min(above_texture, GLINT_LEVEL / 255))


def strip_of(eye: Eye, size: tuple[int, int] = (ROWS, COLUMNS)) -> tuple[np.ndarray, np.ndarray]:
    """Return an open eye's strip of that size, averaged down from a finer one, and where it shows iris and no glint."""
    rows, columns = size
    strip, valid = eye.strip(2 * rows, 2 * columns)
    sample = np.s_[::4, ::8]
    valid &= strip <= _glint_level(strip[sample][valid[sample]])
    valid_share = cv2.resize(valid.astype(np.float32), (columns, rows), interpolation=cv2.INTER_AREA)
    return cv2.resize(strip, (columns, rows), interpolation=cv2.INTER_AREA), valid_share > 0.9


def strips_of(eyes: Sequence[Eye], size: tuple[int, int] = (ROWS, COLUMNS)) -> tuple[np.ndarray, np.ndarray]:
    """Return `strip_of` each open eye, as two arrays `[N, rows, columns]`."""
    strips, valid = zip(*(strip_of(eye, size) for eye in eyes), strict=True)
    return np.stack(strips), np.stack(valid)


def _problem(eye: Eye, quality: float) -> str | None:
    if eye.status == "closed":
        return "the eye is closed"
    if eye.status in ("no eye", "two eyes"):
        return "no single eye was found"
    if eye.outline is None:
        return "the iris could not be outlined"
    if eye.outline.limbus.major < MIN_RADIUS_PIXELS:
        return f"the iris is under {2 * MIN_RADIUS_PIXELS} pixels across"
    if quality < MIN_QUALITY:
        return "too little iris texture is visible"
    return None


def problems(eyes: Sequence[Eye]) -> list[str | None]:
    """Return for each eye why it cannot be matched, or None if it can."""
    outlined = [number for number, eye in enumerate(eyes) if eye.outline is not None]
    qualities = np.zeros(len(eyes))
    if outlined:
        strips, valid = strips_of([eyes[number] for number in outlined])
        qualities[outlined] = DeviceMap(strip_quality, cpu_batch=1, item_megabytes=1)(strips, valid)
    return list(map(_problem, eyes, qualities))


def _blocks(codes: np.ndarray, sizes: Sequence[int]) -> list[np.ndarray]:
    """Cut codes into equal blocks, of the least size that holds them all or else of the largest. The last is padded."""
    size = min((size for size in sizes if size >= len(codes)), default=max(sizes))
    return [codes.take(range(start, start + size), axis=0, mode="clip") for start in range(0, len(codes), size)]


def _compare_in_blocks(
    compare: Callable[[Any, Any], Any], probes: np.ndarray, gallery: np.ndarray, probes_at_once: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return `compare`'s two `[P, G]` results. Blocks of a few sizes bound both memory and compilations."""
    gallery_blocks = jax.device_put(_blocks(gallery, GALLERY_BLOCKS))
    rows = []
    for probe_block in _blocks(probes, (1, probes_at_once)):
        results = jax.device_get([compare(probe_block, block) for block in gallery_blocks])
        rows.append(np.concatenate(results, axis=-1))
    scores, turns = np.concatenate(rows, axis=-2)[:, : len(probes), : len(gallery)]
    return scores, turns


class IrisCode(Matcher):
    """Daugman's iris code. The score is one minus the Hamming distance."""

    name = "iriscode"
    version = "iriscode 1"
    description = "the classical iris code"
    sees = Sees.TEXTURE
    threshold = 0.68
    _hamming = staticmethod(jax.jit(iriscode.hamming))

    def __init__(self) -> None:
        self._encode = DeviceMap(iriscode.encode, cpu_batch=1, item_megabytes=1)

    def codes(self, eyes: Sequence[Eye]) -> np.ndarray:
        return self.codes_of_strips(*strips_of(eyes))

    def codes_of_strips(self, strips: np.ndarray, valid: np.ndarray) -> np.ndarray:
        """Return the codes of what `strips_of` gives."""
        return self._encode(strips, valid)

    def similarity(self, probes: np.ndarray, gallery: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        distances, turns = _compare_in_blocks(self._hamming, probes, gallery, probes_at_once=8)
        return 1 - distances, turns


def _edge_as_iris(eye: Eye) -> Eye:
    """Return the eye with a thin ring round the pupil's edge outlined in place of its iris."""
    outline = eye.open_outline
    inner = outline.pupil.grown(-min(EDGE_INSIDE_PIXELS, outline.pupil.minor - 0.5))
    outer = outline.pupil.grown(EDGE_OUTSIDE_PIXELS)
    labels = np.where(eye.labels >= IRIS, np.uint8(IRIS), np.uint8(SKIN))
    return Eye(eye.image, labels, outline._replace(pupil=inner, limbus=outer))


class PupilEdge(IrisCode):
    """An iris code of the pupil's edge, whose ragged shape identifies even when the iris is replaced."""

    name = "pupil-edge"
    version = "pupil-edge 1"
    description = "an iris code of the pupil's edge"
    sees = Sees.SHAPE
    threshold = math.nan

    def codes(self, eyes: Sequence[Eye]) -> np.ndarray:
        return super().codes([_edge_as_iris(eye) for eye in eyes])


def _argus_codes(model: Argus, strips: jax.Array, valid: jax.Array) -> jax.Array:
    with jax.default_matmul_precision("highest"):  # stored templates and the threshold rest on these
        codes, _ = model.encode_polar(strips, valid)
    return codes


class ArgusMatcher(Matcher):
    """Argus's codes, compared by their best cosine over turns. `version` names the weights."""

    name = "argus"
    description = "Argus, a neural network for irises"
    sees = Sees.TEXTURE
    _match = staticmethod(jax.jit(match_iris))

    def __init__(self, model: Argus, version: str = "argus") -> None:
        self.model = model
        self.version = version
        self.threshold = 0.92 if model.published else 0.42
        self._encode = DeviceMap(_argus_codes, model, cpu_batch=4, item_megabytes=10, convolves=True)

    def codes(self, eyes: Sequence[Eye]) -> np.ndarray:
        return self.codes_of_strips(*strips_of(eyes, self.model.size))

    def codes_of_strips(self, strips: np.ndarray, valid: np.ndarray) -> np.ndarray:
        """Return the codes of what `strips_of` gives."""
        return self._encode(strips, valid)

    def similarity(self, probes: np.ndarray, gallery: np.ndarray) -> tuple[np.ndarray, np.ndarray | None]:
        with jax.default_matmul_precision("highest"):
            scores, turns = _compare_in_blocks(self._match, probes, gallery, probes_at_once=16)
        return scores, None if self.model.published else turns
