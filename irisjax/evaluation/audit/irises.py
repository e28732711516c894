"""Matching an iris however it was turned, mirrored or inverted, and finding it among all the originals."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import jax
import numpy as np

from irisjax.evaluation.audit.pixels import thumbnail
from irisjax.ops.checks import check_dtype, check_float
from irisjax.recognition import iriscode

SAME_IRIS = 0.73  # the score that shows one iris; docs/audit.md has the highest that unrelated irises reached
USUAL_PICTURES = 10_000  # among more than these, luck could reach that score
TENFOLD_LUCK = 0.015  # how much higher unrelated irises score at best, among ten times as many
TYPICAL_LUCK = 0.055  # how far above 0.5 two sharp, unrelated irises score within one range of turns
SHORTLIST = 8  # how many of the originals' irises each output's iris is compared with in full
SPECTRUM_RINGS = 6
SPECTRUM_ROWS = slice(2, 26)  # of a strip's 32; the rest lie at the pupil's edge or are mostly under the lids
SPECTRUM_CYCLES = slice(6, 42)  # per turn; slower changes are mostly lighting
LOOKALIKE_CORRELATION = 0.98

_encode = jax.jit(iriscode.encode)
_hamming = jax.jit(iriscode.hamming)


class Iris(NamedTuple):
    """What the audit keeps of one iris."""

    code: np.ndarray  # uint32 [2, 256]
    mirrored_code: np.ndarray
    spectrum: np.ndarray  # a vector that stays the same when the iris is turned, mirrored or inverted


def iris_of_strip(strip: np.ndarray, valid: np.ndarray) -> Iris:
    """Describe an unwrapped iris, given as floats `[32, 256]` and a mask of where it is visible."""
    check_float("strip", strip, "32 256")
    check_dtype("valid", valid, "32 256", np.bool_)
    codes = np.asarray(_encode(np.stack([strip, strip[:, ::-1]]), np.stack([valid, valid[:, ::-1]])))
    return Iris(codes[0], codes[1], _spectrum(strip, valid))


def _spectrum(strip: np.ndarray, valid: np.ndarray) -> np.ndarray:
    """Return how strongly each ring of the iris varies at each angular frequency."""
    slope = (np.roll(strip, -1, axis=1) - strip) * (valid & np.roll(valid, -1, axis=1))
    rings = slope[SPECTRUM_ROWS].reshape(SPECTRUM_RINGS, -1, strip.shape[1]).mean(1)
    strength = np.abs(np.fft.rfft(rings))[:, SPECTRUM_CYCLES]
    return (strength / (strength.mean(1, keepdims=True) + 1e-9)).astype(np.float32).ravel()


def _score(distances: np.ndarray) -> float:
    """Return the best of many alignments' scores, drawn towards 0.5 if the other alignments show that luck runs high.

    It does for small or blurred irises, whose neighbouring bits repeat each other.
    """
    gains = 0.5 - distances
    luck = max(float(np.median(gains)), TYPICAL_LUCK)
    return 0.5 + float(gains.max()) * TYPICAL_LUCK / luck


def threshold_among(pictures: int) -> float:
    """Return the score that shows one iris. It rises in a very large audit, so that false alarms stay as rare."""
    tenfolds = math.log10(max(pictures / USUAL_PICTURES, 1))
    return round(SAME_IRIS + TENFOLD_LUCK * tenfolds, 3)


def match_scores(probe: Iris, gallery: Sequence[Iris]) -> list[float]:
    """Return a score from 0.5 to 1 against each iris of the gallery, at the best turn, mirroring and polarity."""
    turns = range(0, iriscode.COLUMNS, len(iriscode.SHIFTS) - 1)  # `hamming` searches between these
    turned = []
    for code in (probe.code, probe.mirrored_code):
        turned += [np.roll(code, turn, axis=-1) for turn in turns]
    positives = np.stack(turned)
    negatives = np.stack([~positives[:, 0], positives[:, 1]], axis=1)
    variants = jax.device_put(np.concatenate([positives, negatives]))
    distances = [_hamming(iris.code[None], variants)[0] for iris in gallery]
    return [_score(np.asarray(distance)) for distance in distances]


class Enrolled(NamedTuple):
    """One original picture or frame."""

    file: int
    frame: int
    thumbnail: np.ndarray
    irises: list[Iris]


class Match(NamedTuple):
    """The original that an iris is most like."""

    file: int
    score: float


class OriginalIndex:
    """The originals, kept so that an output can be looked up among all of them without comparing it with each."""

    def __init__(self, pictures: Sequence[Enrolled]) -> None:
        self.pictures = list(pictures)
        self._thumbnails = np.array([picture.thumbnail.ravel() for picture in pictures])
        self._irises: list[Iris] = []
        self._files: list[int] = []
        for picture in pictures:
            self._irises += picture.irises
            self._files += [picture.file] * len(picture.irises)
        if self._irises:
            spectra = np.stack([iris.spectrum for iris in self._irises])
            self._mean_spectrum = spectra.mean(0)
            spectra -= self._mean_spectrum
            self._spectra = spectra / (np.linalg.norm(spectra, axis=1, keepdims=True) + 1e-9)

    def best_match(self, probe: Iris) -> Match | None:
        """Return the best of the original irises whose spectra are nearest, or None if no iris is enrolled."""
        if not self._irises:
            return None
        likeness = self._spectra @ (probe.spectrum - self._mean_spectrum)
        shortlist = np.argsort(-likeness)[:SHORTLIST].tolist()
        scores = match_scores(probe, [self._irises[number] for number in shortlist])
        best = int(np.argmax(scores))
        return Match(self._files[shortlist[best]], scores[best])

    def lookalike(self, image: np.ndarray, but_not: int | None = None) -> Enrolled | None:
        """Return the original that looks nearly the same from afar, also if mirrored, inverted or quarter-turned.

        The result is None if none does, or if the one most alike is of the file `but_not`.
        """
        if not self.pictures:
            return None
        small = thumbnail(image)
        views = [np.rot90(small, quarter) for quarter in range(4)]
        views += [view[::-1] for view in views]
        correlations = np.abs(self._thumbnails @ np.reshape(views, (len(views), -1)).T).max(1)
        best = int(correlations.argmax())
        if correlations[best] < LOOKALIKE_CORRELATION or self.pictures[best].file == but_not:
            return None
        return self.pictures[best]
