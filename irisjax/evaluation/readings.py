"""Reading the codes of original and treated pictures, for all matchers of an evaluation."""

from collections.abc import Iterable, Sequence
from itertools import compress

import cv2
import numpy as np

from irisjax.errors import InputError
from irisjax.eye import IRIS, Eye
from irisjax.ops.metrics import iou
from irisjax.recognition.matchers import Matcher, Place

# Arrays with one row for each picture. An original's are under the matcher's name, a treated one's under `code_name`.
Codes = dict[str, np.ndarray]
IRIS_OVERLAP = "iris overlap"  # a treated picture's entry beside its codes
MOVED_BELOW_IOU = 0.8


def code_name(matcher: Matcher, place: Place) -> str:
    """Return the key of treated pictures' codes."""
    return f"{matcher.name} at {place.name.lower()}"


def join_codes(parts: Iterable[Codes]) -> Codes:
    """Return the parts' rows one below the other."""
    parts = list(parts)
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def at_original_place(original: Eye, treated: np.ndarray) -> Eye:
    """Return the original's outline over a treated picture, which is first brought to the original's size."""
    if treated.shape != original.image.shape:
        height, width = original.image.shape
        treated = cv2.resize(treated, (width, height))
    return original.with_image(treated)


def read_originals(matchers: Sequence[Matcher], originals: Sequence[Eye]) -> Codes:
    """Return the codes of open, untouched eyes, which are the unaware attacker's gallery."""
    return {matcher.name: matcher.codes(originals) for matcher in matchers if not matcher.needs_training}


def _iris_overlap(original: Eye, found: Eye) -> float:
    """Return the IoU of the original's iris with the one that was found, or NaN if no open eye was found."""
    if found.outline is None:
        return np.nan
    if found.labels.shape != original.labels.shape:
        return 0.0
    return float(iou(original.labels == IRIS, found.labels == IRIS))


def eyes_have_moved(treated: Codes) -> bool:
    """Return whether a treatment gave most eyes another place or shape.

    The original's outline, laid over such a picture, then identifies by itself, and no attacker has it.
    """
    return IRIS_OVERLAP in treated and bool(np.mean(treated[IRIS_OVERLAP] < MOVED_BELOW_IOU) > 0.5)


def read_treated(matchers: Sequence[Matcher], originals: Sequence[Eye], found: Sequence[Eye]) -> Codes:
    """Return the codes of treated pictures, at each of the matchers' places.

    Args:
        matchers: Whose codes to read.
        originals: The open eye of each picture before its treatment.
        found: What a segmenter finds in each treated picture. Where that is no open eye, an iris is read at the
            original's place in both cases.
    """
    if len(originals) != len(found):
        raise InputError(f"there are {len(originals)} originals for {len(found)} treated pictures")
    placed = [at_original_place(original, eye.image) for original, eye in zip(originals, found, strict=True)]
    overlaps = np.array(list(map(_iris_overlap, originals, found)))
    is_another = np.array([eye is not original for original, eye in zip(originals, found, strict=True)])
    differs = is_another & np.isfinite(overlaps)
    codes = {IRIS_OVERLAP: overlaps}
    for matcher in matchers:
        if Place.ORIGINAL in matcher.places:
            codes[code_name(matcher, Place.ORIGINAL)] = matcher.codes(placed)
    for matcher in matchers:
        if Place.OWN not in matcher.places:
            continue
        if Place.ORIGINAL not in matcher.places:
            codes[code_name(matcher, Place.OWN)] = matcher.codes(found)
            continue
        own = codes[code_name(matcher, Place.ORIGINAL)].copy()
        if differs.any():
            own[differs] = matcher.codes(list(compress(found, differs)))
        codes[code_name(matcher, Place.OWN)] = own
    return codes
