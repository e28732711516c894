"""Training pictures that show no eye. Images are float32 `[H, W]`, with white at 1.

The ranges of the random draws were chosen by eye, to vary widely. Nothing else depends on them.
"""

from functools import cache

import cv2
import numpy as np

from irisjax.eye import to_uint8
from irisjax.segmentation.artefacts import add_strokes, other_face, random_direction, smooth_noise

BLANK_CHANCE = 0.05
STRAPS_CHANCE = 0.15
ROUND_LENS_CHANCE = 0.15
ARTEFACTS_CHANCE = 0.6  # of further folds, hairs and glare, or those would be taken for signs of an eye
BACKDROPS = 4000  # each is drawn once, and rooms are views of them
BACKDROP_SIDE = 256  # pixels
BACKDROP_SHAPE = (BACKDROP_SIDE, BACKDROP_SIDE)
MOTIF_SIDE = 48  # pixels, of the heap that a pattern repeats
SURFACE_CHANCES = {"heap": 0.3, "rows": 0.25, "rings": 0.15, "marble": 0.3}
SHADOW_PIXELS = 3


def _blank(shape: tuple[int, ...], rng: np.random.Generator) -> np.ndarray:
    return rng.uniform() + rng.uniform(0, 0.3) * rng.uniform() * rng.random(shape, np.float32)


def _straps(shape: tuple[int, ...], rng: np.random.Generator) -> np.ndarray:
    """Return what a camera sees of a tracker that nobody wears: a blur, with straps, cables or edges across it."""
    lines = np.zeros(shape, np.uint8)
    reach = max(shape) * rng.uniform(0.5, 2) * random_direction(rng)
    add_strokes(lines, rng.uniform(0, shape[::-1], (rng.integers(1, 4), 2)) - reach / 2, reach, rng)
    lines = cv2.dilate(lines, None, iterations=int(rng.exponential(2)))
    image = rng.uniform(0.05, 0.7) * np.exp(rng.uniform(0.1, 0.5) * smooth_noise(rng, shape, int(rng.integers(2, 6))))
    return cv2.GaussianBlur(image * (1 + lines * np.float32(rng.uniform(-1, 0.7) / 255)), (0, 0), rng.uniform(0.5, 3))


def _add_things(image: np.ndarray, count: int, rng: np.random.Generator) -> None:
    """Heap up boxes, rods, shards and ovals with their shadows. As in photographs, most are small."""
    side = min(image.shape)
    middle = rng.uniform(0.2, 0.8, 2) * side
    sizes = np.minimum(side * rng.uniform(0.01, 0.08) * (1 + rng.pareto(1.5, count)), side / 2)
    places = rng.normal(middle, side * rng.uniform(0.15, 0.5), (count, 2))
    shades = rng.uniform(0.2, 0.8) + rng.uniform(0.2, 0.7) * rng.uniform(-1, 1, count)
    shadow = rng.uniform(0, 0.25) * random_direction(rng)
    slimness, tidiness, oval_share = rng.uniform(size=3)
    for place, size, shade in zip(places, sizes, shades.tolist(), strict=True):
        sides = size * rng.uniform(0.7, 1.4), size * rng.uniform(0.5, 1) ** (1 + 5 * slimness**2)
        angle = 90 * rng.integers(2) if rng.uniform() < tidiness else rng.uniform(0, 180)
        is_oval = rng.uniform() < oval_share
        for centre, tone in ((place + size * shadow, shade / 3), (place, shade)):
            box = centre.tolist(), sides, float(angle)
            if is_oval:
                cv2.ellipse(image, box, tone, -1)
            else:
                cv2.fillConvexPoly(image, cv2.boxPoints(box).astype(np.int32), tone)


def add_writing(image: np.ndarray, rng: np.random.Generator) -> None:
    """Write a few signs anywhere, as on a poster or in a recorder's time stamp."""
    ink = np.zeros(image.shape, np.uint8)
    text = "".join(rng.choice(list("0123456789:OoQ@eacD "), 10))
    corner = (rng.uniform([-0.2, 0], [0.7, 1]) * image.shape[::-1]).astype(int).tolist()
    cv2.putText(ink, text, corner, cv2.FONT_HERSHEY_SIMPLEX, rng.uniform(0.2, 0.6), 255, 1, cv2.LINE_AA)
    image += (rng.integers(2) - image) * ink / 255


def _marble(rng: np.random.Generator) -> np.ndarray:
    """Return a random landscape in which each height has a grey of its own."""
    height = sum(rng.uniform() ** 2 * smooth_noise(rng, BACKDROP_SHAPE, cells) for cells in (8, 16, 32, 64))
    tones = rng.uniform(0, 1, rng.integers(3, 9))
    return np.interp(height / np.std(height), np.linspace(-3, 3, len(tones)), tones).astype(np.float32)


def _in_rows(motif: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    repeats = np.exp(rng.uniform(0.7, 2.8, 2)).astype(int)
    return cv2.resize(np.tile(motif, repeats), BACKDROP_SHAPE, interpolation=cv2.INTER_AREA)


def _in_rings(rows: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    centre = rng.uniform(0, BACKDROP_SIDE, 2).tolist()
    return cv2.warpPolar(rows, BACKDROP_SHAPE, centre, 1.5 * BACKDROP_SIDE, cv2.WARP_INVERSE_MAP | cv2.INTER_LINEAR)


def _weathered(image: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return a flat pattern in relief, bent and grainy."""
    soft = cv2.GaussianBlur(image, (0, 0), rng.uniform(1, 4))
    slope = soft - np.roll(soft, SHADOW_PIXELS, axis=0)
    image = image + rng.uniform() * (soft - image + 2 * slope)
    y, x = np.indices(BACKDROP_SHAPE, np.float32)
    for axis in (x, y):
        axis += 10 * rng.uniform() * smooth_noise(rng, BACKDROP_SHAPE, int(rng.integers(2, 16)))
    grain = sum(0.3 * rng.uniform() ** 4 * smooth_noise(rng, BACKDROP_SHAPE, cells) for cells in (4, 12, 40, 120))
    return cv2.remap(image, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT) * np.exp(grain)


def _surface(rng: np.random.Generator) -> np.ndarray:
    """Return things that lie in a heap, in rows as windows are, in rings as petals are, or marbled."""
    kind = rng.choice(list(SURFACE_CHANCES), p=list(SURFACE_CHANCES.values()))
    side, log_most_things = (BACKDROP_SIDE, 5.5) if kind == "heap" else (MOTIF_SIDE, 3.5)
    image = np.full((side, side), rng.uniform(0.1, 0.8), np.float32)
    _add_things(image, int(np.exp(rng.uniform(2, log_most_things))), rng)
    if kind == "marble":
        image = _marble(rng)
    elif kind == "rows":
        image = _in_rows(image, rng)
    elif kind == "rings":
        image = _in_rings(_in_rows(image, rng), rng)
    return _weathered(image, rng)


@cache
def _backdrop(number: int) -> np.ndarray:
    """Return an 8-bit room, street or garden: patches of several surfaces before a plain ground."""
    rng = np.random.default_rng(number)
    image = rng.uniform(0.05, 1) + 0.1 * smooth_noise(rng, BACKDROP_SHAPE, 3)
    for _ in range(rng.integers(1, 5)):
        patch = np.zeros(BACKDROP_SHAPE, np.float32)
        _add_things(patch, int(rng.integers(5, 40)), rng)
        cv2.fillConvexPoly(patch, cv2.convexHull(rng.integers(-60, BACKDROP_SIDE + 60, (5, 2), np.int32)), 1)
        clearness = rng.choice([1, 1, 1, rng.uniform(0.1, 0.6)])  # distant things are hazy
        image += np.float32(clearness) * (patch > 0) * (_surface(rng) - image)
    for _ in range(rng.poisson(0.4)):
        add_writing(image, rng)
    return to_uint8(cv2.GaussianBlur(image, (0, 0), 0.6))


def _round_lens(shape: tuple[int, ...], rng: np.random.Generator) -> np.ndarray:
    """Return a gain that is dark outside a wide oval, as through a fisheye lens or a window."""
    size = np.array(shape[::-1])
    gain = np.full(shape, rng.uniform(0.05, 0.6), np.float32)
    centre = size * rng.normal(0.5, 0.06, 2)
    cv2.ellipse(gain, (centre.tolist(), (size * rng.uniform(0.6, 1.3, 2)).tolist(), 0), 1, -1)
    return gain


def room(shape: tuple[int, ...], rng: np.random.Generator) -> np.ndarray:
    """Return a blank, a blur with straps across it, or a view of a room, a street or a garden."""
    if rng.uniform() < BLANK_CHANCE:
        return _blank(shape, rng)
    if rng.uniform() < STRAPS_CHANCE:
        return _straps(shape, rng)
    step = BACKDROP_SIDE / max(shape) * np.exp(rng.uniform(-1.2, 0.1))
    angle = rng.normal(0, 12) + 90 * rng.integers(4)
    view = cv2.getRotationMatrix2D((shape[1] / 2, shape[0] / 2), angle, step)
    view[:, 2] += rng.normal(BACKDROP_SIDE / 2, BACKDROP_SIDE / 7, 2) - np.array(shape[::-1]) / 2
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    backdrop = _backdrop(int(rng.integers(BACKDROPS)))
    image = cv2.warpAffine(backdrop, view, shape[::-1], flags=flags, borderMode=cv2.BORDER_REFLECT) / np.float32(255)
    while rng.uniform() < ARTEFACTS_CHANCE:
        image, _ = other_face(image, np.zeros(shape, np.uint8), rng)
    return image * _round_lens(shape, rng) if rng.uniform() < ROUND_LENS_CHANCE else image
