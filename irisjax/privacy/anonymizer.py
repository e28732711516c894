"""The anonymiser: segment, keep a sketch, and draw somebody else's eye to it."""

import functools
import hashlib
import hmac
import secrets
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import Literal, NamedTuple

import cv2
import numpy as np

from irisjax import parallel
from irisjax.errors import InputError
from irisjax.geometry import IRIS, SKIN, Eye, ellipse_points, window
from irisjax.privacy.redraw import Scene, Stager, draw
from irisjax.privacy.sketch import Sketch, sketch
from irisjax.segmentation.segmenter import Segmenter, load_segmenter

Scope = Literal["eye", "iris"]
MARGIN = 0.1  # iris radii, plus three pixels


class Anonymized(NamedTuple):
    image: np.ndarray
    eyes: list[Eye]  # as found in the source, which they still hold: one, or two side by side


@functools.cache
def _stretched(key: str) -> bytes:
    return hashlib.scrypt(key.encode(errors="surrogateescape"), salt=b"irisjax", n=2**14, r=8, p=1)


def identity_seed(key: str | None, name: str = "") -> int:
    """Random without a key; with one, it follows from the key and the name and reveals neither."""
    if key is None:
        return secrets.randbits(256)
    if not key:
        raise InputError("the key is empty")
    return int.from_bytes(hmac.digest(_stretched(key), name.encode(errors="surrogateescape"), "sha256"))


def iris_zone(eye: Eye) -> np.ndarray:
    """What the iris scope replaces: every pixel near the open part of the limbus's ellipse or labelled iris."""
    limbus = eye.shape.limbus
    zone = np.zeros_like(eye.labels)
    cv2.fillConvexPoly(zone, np.rint(ellipse_points(limbus, 64)).astype(np.int32), 1)
    rows, columns = window(limbus, zone.shape, 0)
    lashes = int(0.2 * limbus[2])  # iris shows between lashes that are labelled skin
    near_opening = cv2.dilate(
        (eye.labels[rows, columns] != SKIN).view(np.uint8), np.ones((2 * lashes + 1,) * 2, np.uint8)
    )
    zone[rows, columns] &= near_opening
    outside = ((zone == 0) & (eye.labels < IRIS)).view(np.uint8)
    return cv2.distanceTransform(outside, cv2.DIST_L2, 3) <= MARGIN * limbus[2] + 3


def _finished(eye: Eye, scene: Scene | None, scope: Scope) -> np.ndarray:
    if scene is None:
        return np.zeros(eye.image.shape, np.uint8)
    if scope == "eye" or eye.outline is None:
        return draw(scene)
    return np.where(iris_zone(eye), draw(scene), eye.image)


def redrawn(eyes: Sequence[Eye], seed: int, scope: Scope = "eye") -> np.ndarray:
    """One picture, from the eyes that it holds side by side."""
    scenes = [Stager(seed + side, scope == "eye")(sketch(eye)) for side, eye in enumerate(eyes)]
    return np.hstack([_finished(eye, scene, scope) for eye, scene in zip(eyes, scenes, strict=True)])


def anonymize_frames(
    frames: Iterable[np.ndarray],
    *,
    scope: Scope = "eye",
    key: str | None = None,
    name: str = "",
    segmenter: Segmenter | None = None,
    batch: int = 16,
) -> Iterator[Anonymized]:
    """One video's uint8 grey frames, streamed in constant memory, as one synthetic person.

    The output lags a few times `batch` frames; with `batch=1` each frame is answered before the next is read.
    """
    if scope not in ("eye", "iris"):
        raise InputError(f"the scope must be 'eye' or 'iris', not {scope!r}")
    seed, segmenter = identity_seed(key, name), segmenter or load_segmenter()
    parts = parallel.chunks(frames, batch)
    if not (first := next(parts, None)):
        return
    opening = segmenter.each_eye(first)
    paired = any(len(eyes) == 2 for eyes in opening)  # then so are all frames
    stagers: dict[tuple[int, int], Stager] = defaultdict(lambda: Stager(seed + len(stagers), scope == "eye"))

    def find(part: list[np.ndarray]) -> list[list[tuple[Eye, Sketch]]]:
        found = opening if part is first and not paired else segmenter.each_eye(part, paired=paired)
        return [[(eye, sketch(eye)) for eye in eyes] for eyes in found]

    def stage(part: list[list[tuple[Eye, Sketch]]]) -> list[list[tuple[Eye, Scene | None]]]:
        return [[(eye, stagers[side, len(eyes)](s)) for side, (eye, s) in enumerate(eyes)] for eyes in part]

    def finish(part: list[list[tuple[Eye, Scene | None]]]) -> list[Anonymized]:
        return [Anonymized(np.hstack([_finished(*e, scope) for e in eyes]), [eye for eye, _ in eyes]) for eyes in part]

    threads = 0 if batch == 1 else max(parallel.THREADS // 2, 1)
    found = parallel.threaded(find, chain([first], parts), threads)
    for part in parallel.threaded(finish, map(stage, found), threads):
        yield from part


def anonymize(
    images: np.ndarray | Iterable[np.ndarray],
    *,
    scope: Scope = "eye",
    key: str | None = None,
    name: str = "",
    segmenter: Segmenter | None = None,
) -> np.ndarray | Iterator[np.ndarray]:
    """A uint8 grey image redrawn as nobody's eye; or, for a stream or `[T, H, W]` array, one video's frames.

    A picture without a confident eye comes out black. `scope="iris"` leaves the skin and lashes,
    from which the person stays recognisable. With a `key`, the synthetic person follows from it and `name`.
    """
    single = isinstance(images, np.ndarray) and images.ndim < 3
    frames = anonymize_frames(
        [np.asarray(images)] if single else images, scope=scope, key=key, name=name, segmenter=segmenter
    )
    stream = (frame.image for frame in frames)
    if not isinstance(images, np.ndarray):
        return stream
    return next(stream) if single else np.stack(list(stream))
