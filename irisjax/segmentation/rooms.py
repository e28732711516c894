"""Training pictures that show no eye. Images are float32 `[H, W]`, with white at 1."""

import cv2
import numpy as np

from irisjax.segmentation.artefacts import add_strokes, random_direction, smooth_noise

BLANK_CHANCE = 0.06
STRAPS_CHANCE = 0.2
WRITING_CHANCE = 0.15
FOLIAGE_CHANCE = CROWD_CHANCE = 0.4
ROUND_LENS_CHANCE = 0.25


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


def _add_object(image: np.ndarray, rng: np.random.Generator) -> None:
    """Draw a box, a rod, a shard or an oval of any size and shade."""
    size = min(image.shape) * np.exp(rng.uniform(-3.5, -0.8))
    corners = (rng.uniform(0, image.shape[::-1]) + rng.normal(0, size, (4, 2))).astype(np.int32)
    first, second = corners[:2].tolist()
    shade = rng.uniform(0, 1.2)
    kind = ("box", "rod", "shard", "oval")[rng.integers(4)]
    if kind == "box":
        cv2.rectangle(image, first, second, shade, -1)
    elif kind == "rod":
        cv2.line(image, first, second, shade, int(rng.integers(1, 4)))
    elif kind == "shard":
        cv2.fillPoly(image, [corners], shade)
    else:
        cv2.ellipse(image, (first, np.ptp(corners, axis=0).tolist(), rng.uniform(0, 180)), shade, -1)


def add_writing(image: np.ndarray, rng: np.random.Generator) -> None:
    """Write a few signs anywhere, as on a poster or in a recorder's time stamp."""
    ink = np.zeros(image.shape, np.uint8)
    text = "".join(rng.choice(list("0123456789:OoQ@eacD "), 10))
    corner = (rng.uniform([-0.2, 0], [0.7, 1]) * image.shape[::-1]).astype(int).tolist()
    cv2.putText(ink, text, corner, cv2.FONT_HERSHEY_SIMPLEX, rng.uniform(0.2, 0.6), 255, 1, cv2.LINE_AA)
    image += (rng.integers(2) - image) * ink / 255


def _foliage(shape: tuple[int, ...], rng: np.random.Generator) -> np.ndarray:
    """Return a gain with detail at several scales, in patches."""
    detail = sum(rng.uniform(0, 0.35) * smooth_noise(rng, shape, cells) for cells in (12, 30, 80))
    return 1 + detail * np.clip(0.5 + smooth_noise(rng, shape, 4), 0, 1)


def _add_crowd(image: np.ndarray, rng: np.random.Generator) -> None:
    """Draw many like things with shaded rims: in rows, as windows or tiles are, or in a heap, as leaves or petals."""
    side = min(image.shape)
    sizes = side * np.exp(rng.uniform(-3.3, -1.3)) * rng.uniform([0.3, 1], [1, 1.6])
    middle = rng.uniform(0, image.shape[::-1])
    places = middle + rng.normal(0, side * rng.uniform(0.1, 0.35), (rng.integers(10, 90), 2))
    angles = np.degrees(np.arctan2(*(middle - places).T[::-1])) + rng.normal(90, 20, len(places))
    in_rows = rng.uniform() < 0.4
    if in_rows:
        places = np.round(places / (1.4 * sizes)) * 1.4 * sizes
    shade, rim = rng.uniform(0.05, 1, 2)
    for place, angle in zip(places.tolist(), angles.tolist(), strict=True):
        for scale, tone in ((1.2, rim), (1, shade)):
            box = place, (scale * sizes).tolist(), 0 if in_rows else angle
            if in_rows:
                cv2.fillConvexPoly(image, cv2.boxPoints(box).astype(np.int32), tone * rng.uniform(0.7, 1.2))
            else:
                cv2.ellipse(image, box, tone * rng.uniform(0.7, 1.2), -1)


def _round_lens(shape: tuple[int, ...], rng: np.random.Generator) -> np.ndarray:
    """Return a gain that is dark outside a wide oval, as through a fisheye lens or a window."""
    size = np.array(shape[::-1])
    gain = np.full(shape, rng.uniform(0.05, 0.6), np.float32)
    centre = size * rng.normal(0.5, 0.06, 2)
    cv2.ellipse(gain, (centre.tolist(), (size * rng.uniform(0.6, 1.3, 2)).tolist(), 0), 1, -1)
    return gain


def room(shape: tuple[int, ...], rng: np.random.Generator) -> np.ndarray:
    """Return a blank, a blur with straps across it, or a room or garden full of things."""
    if rng.uniform() < BLANK_CHANCE:
        return _blank(shape, rng)
    if rng.uniform() < STRAPS_CHANCE:
        return _straps(shape, rng)
    image = rng.uniform(0.1, 0.9) + 0.15 * smooth_noise(rng, shape, 3)
    for _ in range(int(np.exp(rng.uniform(0.5, 4)))):
        _add_object(image, rng)
    while rng.uniform() < CROWD_CHANCE:
        _add_crowd(image, rng)
    if rng.uniform() < WRITING_CHANCE:
        add_writing(image, rng)
    if rng.uniform() < FOLIAGE_CHANCE:
        image *= _foliage(shape, rng)
    if rng.uniform() < ROUND_LENS_CHANCE:
        image *= _round_lens(shape, rng)
    return cv2.GaussianBlur(np.maximum(image, 0), (0, 0), rng.uniform(0.3, 1.6))
