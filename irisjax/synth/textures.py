"""What one rendered person looks like. Every texture is a gain about 1, measured in iris radii."""

from functools import cached_property, lru_cache

import cv2
import numpy as np

IRIS_SHAPE = (80, 512)
LID_DENSITY, LID_REACH = 80, (3.2, 1.6)  # texels per iris radius; half the width and height
SKIN_DENSITY, SKIN_REACH = 32, 5.0
SCLERA_DENSITY, SCLERA_REACH = 48, 2.5


def noise(rng: np.random.Generator, shape: tuple[int, int], rows: int, columns: int) -> np.ndarray:
    """Smooth noise with that many cells, seamless from right to left."""
    cells = rng.standard_normal((rows, columns), np.float32)
    pad = -(-2 * shape[1] // columns)
    wide = cv2.copyMakeBorder(cells, 0, 0, 2, 2, cv2.BORDER_WRAP)
    return cv2.resize(wide, (shape[1] + 2 * pad, shape[0]), interpolation=cv2.INTER_CUBIC)[:, pad:-pad]


def strokes(shape: tuple[int, int], curves: np.ndarray, thickness: int = 1) -> np.ndarray:
    """The coverage of `[N, points, 2]` polylines."""
    canvas = np.zeros(shape, np.uint8)
    cv2.polylines(canvas, list((curves * 16).astype(np.int32)), False, 255, thickness, cv2.LINE_AA, 4)
    return canvas / np.float32(255)


def hairs(roots: np.ndarray, lengths: np.ndarray, angles: np.ndarray, curls: np.ndarray) -> np.ndarray:
    turns = angles[:, None] + curls[:, None] * np.linspace(0, 1, 5)
    steps = np.stack([np.cos(turns), np.sin(turns)], -1) * lengths[:, None, None] / 4
    return roots[:, None] + steps.cumsum(1) - steps[:, :1]


def bump(x: np.ndarray, centre: float | np.ndarray, width: float) -> np.ndarray:
    return np.exp(-np.minimum(np.square((x - centre) / width), 30))


def iris_texture(rng: np.random.Generator) -> np.ndarray:
    """A strip from pupil to limbus: fibres, a collarette, crypts, furrows and freckles."""
    shape, uniform = IRIS_SHAPE, rng.uniform
    column, row = np.meshgrid(*(np.arange(n, dtype=np.float32) for n in shape[::-1]))
    radius = row / shape[0]
    collar = uniform(0.2, 0.42) + 0.035 * noise(rng, shape, 1, 32) + 0.02 * noise(rng, shape, 1, 8)
    inner = 1 / (1 + np.exp((radius - collar - uniform(0, 0.3)) * 9))
    fibres = 0.6 * noise(rng, shape, 7, 256) + 0.7 * noise(rng, shape, 9, 128) + 0.5 * noise(rng, shape, 6, 64)
    blotches = 0.6 * noise(rng, shape, 14, 64) + 0.5 * noise(rng, shape, 7, 32) + 0.3 * noise(rng, shape, 3, 16)
    holes = np.zeros(shape, np.uint8)
    for _ in range(rng.integers(6, 70)):
        x = int(rng.integers(shape[1]))
        y = int((collar[0, x] + rng.normal(0.06, 0.14)) * shape[0])
        axes, depth = (int(uniform(1, 7)), int(uniform(2, 10))), uniform(90, 255)
        for turn in (-shape[1], 0, shape[1]):
            cv2.ellipse(holes, (x + turn, y), axes, 0, 0, 360, depth, -1)
    crypts = cv2.GaussianBlur(holes / np.float32(255), (0, 0), 0.9)
    rims = cv2.GaussianBlur(crypts, (0, 0), 2.5)
    wobble = 0.012 * noise(rng, shape, 3, 16)
    furrows = sum(bump(radius + wobble, r, 0.014) for r in uniform(0.62, 0.92, 3).tolist())
    relief = (
        uniform(0.04, 0.13) * fibres * (0.35 + inner)
        + uniform(0.03, 0.08) * blotches
        + uniform(0.3, 0.8) * (0.85 * rims - crypts)
        + uniform(0.03, 0.2) * bump(radius, collar, 0.05)
        - uniform(0, 0.12) * furrows * np.clip(noise(rng, shape, 6, 8) + 0.6, 0, 1.5)
        - 0.25 * np.clip(noise(rng, shape, 16, 64) - 2.1, 0, 1)
    )
    sway = column + 1.5 * noise(rng, shape, 12, 64)
    relief = cv2.remap(relief, sway, row, cv2.INTER_LINEAR, borderMode=cv2.BORDER_WRAP)
    profile = uniform(-0.2, 0.2) * (inner - 0.4) - uniform(0, 0.25) * bump(radius, 1.0, uniform(0.08, 0.3))
    return np.exp(relief + profile).astype(np.float32)


def lid_textures(rng: np.random.Generator, upper: bool, tidy: bool = False) -> np.ndarray:
    """A lid's margin, folds, shadow and lashes, open and shut. Rows below the middle are on the eye."""
    uniform = rng.uniform
    width, height = tuple(int(2 * reach * LID_DENSITY) for reach in LID_REACH)
    shape = (height, width)
    away = np.linspace(LID_REACH[1], -LID_REACH[1], height, dtype=np.float32)[:, None]
    wavy = away + 0.02 * noise(rng, shape, 4, 8)
    margin = uniform(0.03, 0.14) if upper else uniform(0.08, 0.26)
    gain = (
        1
        - uniform(0.05, 0.55 if upper else 0.2) * bump(away, 0.0, uniform(0.08, 0.45)) * (away < 0)
        - uniform(0.3 * tidy, 0.5 if upper else 0.35) * bump(away, 0.0, 0.025)
        + uniform(-0.25 if upper else -0.1, 0.2) * bump(away, margin / 2, margin / 2)
        - uniform(0, 0.5 if upper else 0.15) * bump(wavy, uniform(0.3, 0.95), uniform(0.03, 0.12))
        - uniform(0, 0.15) * bump(wavy, uniform(0.4, 1.2), 0.04)
        - uniform(0, 0.7 if upper else 0.2) * uniform() * bump(wavy, margin + 0.04, uniform(0.04, 0.14))
    )
    count = rng.integers(90, 330) if upper else rng.integers(25, 130)
    x = uniform(0, width, count)
    roots = np.stack([x, height / 2 - (margin + rng.normal(0.02, 0.03, count)) * LID_DENSITY], -1)
    lengths = (uniform(0.3, 1.1) if upper else uniform(0.2, 0.6)) * LID_DENSITY * uniform(0.3, 1.1, count)
    clumps = noise(rng, (1, width), 1, 64)[0, x.astype(int)]
    lean = (x / width - uniform(0.3, 0.7)) * uniform(1, 3.5) + 0.22 * clumps + rng.normal(0, 0.13, count)
    curls, thickness = lean * 0.5 + rng.normal(0, 0.4, count), 1 + (upper and uniform() < 0.6)
    droop = upper * rng.choice([0, 0.1, 0.4, 0.9], p=[0.45, 0.25, 0.15, 0.15])
    darkness, textures = uniform(0.3, 0.97), []
    for share in (0 if tidy else droop, 0.95) if upper else (0,):
        sign = np.where(uniform(size=count) < share, -1, 1)
        curves = hairs(roots, lengths * np.where(sign < 0, 0.7, 1), sign * (lean - np.pi / 2), sign * curls)
        lashes = (strokes(shape, curves) + strokes(shape, curves[:, :4], thickness)) * 0.6
        texture = gain * (1 - min(darkness, 0.4 if tidy else 1) * np.minimum(lashes, 1))
        textures.append(np.maximum(texture, 0.55 if tidy else 0.01))
    return np.stack(textures).astype(np.float32)


def skin_texture(rng: np.random.Generator, tidy: bool = False) -> np.ndarray:
    """Pores, wrinkles, shine, the socket's shading and a brow."""
    uniform, side = rng.uniform, int(2 * SKIN_REACH * SKIN_DENSITY)
    shape = (side, side)
    u = np.linspace(-SKIN_REACH, SKIN_REACH, side, dtype=np.float32)
    grain = noise(rng, shape, 220, 220)
    relief = (
        uniform(0.05, 0.08 if tidy else 0.2) * noise(rng, shape, 5, 5)
        + uniform(0.01, 0.05) * noise(rng, shape, 16, 16)
        + uniform(0, 0.04) * noise(rng, shape, 110, 20)
        + uniform(0.005, 0.04) * grain
        + uniform(0, 0.15 if tidy else 0.9)
        * np.clip(grain - 0.8, 0, 1)
        * np.clip(noise(rng, shape, 10, 10) - 0.8, 0, 1)
        - uniform(0, 0.5) * bump(u, uniform(-3.2, 3.2), uniform(0.6, 1.5)) * bump(u[:, None], -0.5, 1.6)
    )
    count = rng.integers(150, 900)
    along = uniform(-3.6, 3.6, count)
    across = uniform(-4.3, -2.6) + 0.07 * along**2 + rng.normal(0, uniform(0.15, 0.35), count)
    roots = (np.stack([along, across], -1) + SKIN_REACH) * SKIN_DENSITY
    angles = rng.choice([-0.4, np.pi + 0.4]) + rng.normal(0, 0.25, count)
    brow = strokes(shape, hairs(roots, uniform(8, 26, count), angles, rng.normal(0, 0.4, count)))
    return (np.exp(relief) * (1 - uniform(0.2, 0.35 if tidy else 0.85) * brow)).astype(np.float32)


def sclera_texture(rng: np.random.Generator) -> np.ndarray:
    side = int(2 * SCLERA_REACH * SCLERA_DENSITY)
    paths = rng.uniform(0, side, (30, 1, 2)) + (rng.normal(0, 2.5, (30, 14, 2)) + np.array([3, 0])).cumsum(1)
    vessels = cv2.GaussianBlur(strokes((side, side), paths), (0, 0), 0.8)
    return (1 + rng.uniform(0.01, 0.07) * noise(rng, (side, side), 5, 5)) * (1 - rng.uniform(0, 0.22) * vessels)


class Look:
    """The textures of the person with this seed, smoothed for an iris of about `radius` pixels.

    A `tidy` person has nothing to mislead a tracker: no deep crypts, dark or hanging lashes, or shiny skin.
    """

    def __init__(self, seed: int, radius: float, tidy: bool) -> None:
        self.seed, self.radius, self.tidy = seed, radius, tidy

    def _rng(self, part: int) -> np.random.Generator:
        return np.random.default_rng([part, self.seed])

    def _smoothed(self, texture: np.ndarray, density: float) -> np.ndarray:
        sigma = 0.4 * density / self.radius
        return cv2.GaussianBlur(texture, (0, 0), sigma) if sigma > 0.45 else texture

    @cached_property
    def iris(self) -> np.ndarray:
        """With its first column repeated at the end."""
        texture = self._smoothed(iris_texture(self._rng(0)), 120)
        if self.tidy:  # and fibres that reach the pupil would break up its edge
            texture = np.maximum(texture, 0.72 + 0.15 * texture)
            smooth = cv2.GaussianBlur(texture, (0, 0), 7)
            texture = smooth + (texture - smooth) * np.linspace(-0.6, 6, len(texture), dtype="f").clip(0, 1)[:, None]
        return np.hstack([texture, texture[:, :1]])

    @cached_property
    def upper_lid(self) -> np.ndarray:
        return np.stack([self._smoothed(lid, LID_DENSITY) for lid in lid_textures(self._rng(1), True, self.tidy)])

    @cached_property
    def lower_lid(self) -> np.ndarray:
        return self._smoothed(lid_textures(self._rng(2), False, self.tidy)[0], LID_DENSITY)

    @cached_property
    def skin(self) -> np.ndarray:
        return self._smoothed(skin_texture(self._rng(3), self.tidy), SKIN_DENSITY)

    @cached_property
    def sclera(self) -> np.ndarray:
        return sclera_texture(self._rng(4))


_cached_look = lru_cache(maxsize=24)(Look)


def look(seed: int, radius: float, tidy: bool = False) -> Look:
    """A `Look` that is shared by irises of about the same size."""
    return _cached_look(seed, 2.0 ** round(np.log2(radius)), tidy)
