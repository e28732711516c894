"""What real faces, headsets and cameras add to a picture of an eye. Images are float32 `[H, W]`, with white at 1."""

import cv2
import numpy as np

from irisjax.eye import IRIS, PUPIL, SCLERA, SKIN, UNKNOWN

MASCARA_CHANCE = 0.12
BRIGHT_SKIN_CHANCE = 0.2
HEADSET_CHANCE = 0.3
CHEEK_CHANCE = 0.15
SIDE_LIGHT_CHANCE = 0.3
GLARE_CHANCE = 0.12
FOLDS_CHANCE = 0.45
HAIRS_CHANCE = 0.25
OTHER_TONES_CHANCE = 0.25

SHARPEN_CHANCE = 0.35
BLUR_CHANCE = 0.16
FEW_PIXELS_CHANCE = 0.08
SPECKS_CHANCE = 0.35
INTERLACE_CHANCE = 0.05
OVEREXPOSE_CHANCE = UNDEREXPOSE_CHANCE = 0.1
JPEG_CHANCE = 0.15
BRIGHTEST_IRIS = 0.8  # labels on a burnt-out iris would teach the network to guess


def smooth_noise(rng: np.random.Generator, shape: tuple[int, ...], cells: int) -> np.ndarray:
    """Return a random field with a deviation of about 1, and that many bumps along each side."""
    height, width = shape
    coarse = rng.standard_normal((cells, cells), np.float32)
    return cv2.resize(coarse, (width, height), interpolation=cv2.INTER_CUBIC)


def _soft(mask: np.ndarray, pixels: float) -> np.ndarray:
    """Return a mask as weights in [0, 1] that fade over about that many pixels."""
    side = 2 * round(pixels) + 1
    return cv2.blur(cv2.blur(mask.astype(np.float32), (side, side)), (side, side))


def _random_oval(centre: np.ndarray, size: float, shape: tuple[int, ...], rng: np.random.Generator) -> np.ndarray:
    mask = np.zeros(shape, np.uint8)
    diameters = size * rng.uniform(0.6, 1.6, 2)
    cv2.ellipse(mask, (centre.tolist(), diameters.tolist(), rng.uniform(0, 180)), 1, -1)
    return mask.view(bool)


def random_direction(rng: np.random.Generator) -> np.ndarray:
    """Return a unit vector `[2]`."""
    angle = rng.uniform(0, 2 * np.pi)
    return np.array([np.cos(angle), np.sin(angle)])


def _with_mascara(image: np.ndarray, opening: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Blacken the lashes and the lids' margins."""
    margin = np.minimum(3 * _soft(opening, rng.uniform(1, 5)), 1) * ~opening
    lashes = np.clip(6 * (cv2.blur(image, (7, 7)) / (image + 0.02) - 1), 0, 1)
    return image * (1 - margin * np.minimum(rng.uniform(0.1, 0.8) + lashes, 0.92))


def _with_bright_skin(image: np.ndarray, opening: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Light the cheek and brow more than the socket, often until they burn out."""
    away = 1 - np.minimum(3 * _soft(opening, rng.uniform(2, 12)), 1)
    patches = np.clip(0.7 + 0.5 * smooth_noise(rng, image.shape, 3), 0, 1.5)
    return image * (1 + rng.uniform(0.3, 1.6) * away * patches)


def _with_headset(image: np.ndarray, opening: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Add dark parts round the eye: the room beyond the face, a nose pad, the rim of a lens."""
    size = np.array(image.shape[::-1])
    parts = np.zeros(image.shape, np.uint8)
    for _ in range(rng.integers(1, 4)):
        direction = random_direction(rng)
        on_edge = size / 2 * (1 + rng.uniform(0.8, 1.2) * direction / np.abs(direction).max())
        if rng.uniform() < 0.2:
            ends = on_edge, size * rng.uniform(-0.3, 1.3, 2)
            cv2.line(parts, *np.array(ends, int).tolist(), 1, int(rng.integers(2, 9)))
        else:
            parts |= _random_oval(on_edge, size.min() * rng.uniform(0.12, 0.8), image.shape, rng)
    cover = _soft(parts, rng.uniform(0, 4)) * (1 - np.minimum(4 * _soft(opening, 3), 1))
    return image + cover * (float(image.mean()) * rng.uniform(0.02, 0.4) - image)


def _behind_a_cheek(image: np.ndarray, labels: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Hide one side of the opening behind smooth skin, as a cheek or the eyeball's own bulge does from the side."""
    x, y, width, height = cv2.boundingRect(((labels == IRIS) | (labels == PUPIL)).view(np.uint8))
    size = min(image.shape) * rng.uniform(0.7, 1.5)
    distance = size / 2 + max(width, height) * rng.uniform(0.2, 0.7)
    cheek = _random_oval(
        np.array([x + width / 2, y + height / 2]) + distance * random_direction(rng), size, image.shape, rng
    )
    if width == 0 or np.any(cheek & (labels == PUPIL)):
        return image, labels
    tone = float(image.mean()) * rng.uniform(0.45, 1.4) * (1 + 0.12 * smooth_noise(rng, image.shape, 3))
    return image + _soft(cheek, rng.uniform(0, 2)) * (tone - image), np.where(cheek, np.uint8(SKIN), labels)


def _lit_from_the_side(image: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    height, width = image.shape
    across, down = (rng.uniform(0.2, 1.2) * random_direction(rng)).tolist()
    columns = np.exp(np.linspace(-across, across, width, dtype=np.float32))
    rows = np.exp(np.linspace(-down, down, height, dtype=np.float32))
    return image * (0.8 * rows[:, None] * columns)


def _with_glare(image: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Add what the lens of a pair of glasses reflects."""
    centre = rng.uniform(0.1, 0.9, 2) * image.shape[::-1]
    size = min(image.shape) * rng.uniform(0.04, 0.5)
    strength = min(5 / size, 1) * rng.uniform(0.3, 1.5)  # a wide reflection is faint
    return image + strength * _soft(_random_oval(centre, size, image.shape, rng), rng.uniform(0, 3))


def add_strokes(canvas: np.ndarray, roots: np.ndarray, reach: np.ndarray, rng: np.random.Generator) -> None:
    """Draw a bent white line on an 8-bit canvas from each of the `[N, 2]` roots, about as far as the vector `reach`."""
    along = np.linspace(0, 1, 6)[:, None]
    length = np.hypot(*reach)
    spans = reach + rng.normal(0, 0.2 * length, (len(roots), 1, 2))
    lines = roots[:, None] + along * spans + along * (1 - along) * rng.normal(0, 0.5 * length, 2)
    cv2.polylines(canvas, list(lines.astype(np.int32)), False, 255, 1, cv2.LINE_AA)


def _with_folds(image: np.ndarray, opening: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Give the skin creases and bulges, lit from one side."""
    creases = np.zeros(image.shape, np.uint8)
    roots = rng.uniform(0, image.shape[::-1], (rng.integers(2, 12), 2))
    add_strokes(creases, roots, max(image.shape) * rng.uniform(0.3, 0.9) * random_direction(rng), rng)
    width = rng.uniform(0.5, 4)
    depth = np.minimum(_soft(creases, width) * (1 + width) / 255, 1)
    relief = depth - rng.uniform() * np.roll(depth, round(2 * width), rng.integers(2))
    return image * (1 - rng.uniform(0.1, 0.6) * relief * ~opening)


def _with_hairs(image: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Hang long lashes or hair, dark or lit, across anything."""
    hairs = np.zeros(image.shape, np.uint8)
    size = np.array(image.shape[::-1])
    roots = size * (rng.uniform(0.1, 0.9, 2) + rng.normal(0, 0.18, (rng.integers(3, 30), 1)) * random_direction(rng))
    add_strokes(hairs, roots, size * rng.uniform(0.08, 0.3) * random_direction(rng), rng)
    cover = _soft(hairs, rng.uniform(0, 1.2)) * (rng.uniform(0.3, 0.9) / 255)
    return image + cover * (float(image.mean()) * rng.choice([0.1, 0.3, 1.5]) - image)


def _with_tuft(image: np.ndarray, labels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Add a knot of lashes in a shadow, as at an eye's outer corner. It is dark and round, and yet no iris."""
    size = min(image.shape) * rng.uniform(0.08, 0.3)
    centre = rng.uniform(0, image.shape[::-1])
    hairs = np.zeros(image.shape, np.uint8)
    add_strokes(hairs, rng.normal(centre, size / 3, (rng.integers(8, 50), 2)), size * random_direction(rng), rng)
    shadow = _soft(_random_oval(centre, size, image.shape, rng), size / 6) + _soft(hairs, rng.uniform(0, 1.2)) / 255
    clear = 1 - _soft((labels == IRIS) | (labels == PUPIL), 2)
    return image * (1 - rng.uniform(0.2, 0.5) * shadow * clear)


def _with_other_tones(image: np.ndarray, labels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Make the iris darker or paler, and let the pupil glow unevenly, up to well beyond the iris's brightness."""
    iris, *_ = cv2.mean(image, (labels == IRIS).view(np.uint8))
    disc = _soft((labels == IRIS) | (labels == PUPIL), rng.uniform(1, 3))
    glow = iris * rng.choice([rng.uniform(0, 0.45), rng.uniform(1.2, 2.2)], p=[0.7, 0.3])
    pupil = cv2.GaussianBlur((labels == PUPIL).astype(np.float32), (0, 0), rng.uniform(0.5, 1.2))
    image = image + glow * pupil * (1 + 0.12 * smooth_noise(rng, image.shape, 6))
    return image * (1 + rng.uniform(-0.5, 0.3) * disc)


def other_face(image: np.ndarray, labels: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Return a picture and its labels with, by chance, each of the things that a face or a headset adds."""
    opening = (labels >= SCLERA) & (labels <= PUPIL)
    if rng.uniform() < OTHER_TONES_CHANCE:
        image = _with_other_tones(image, labels, rng)
    if not np.any(labels == UNKNOWN):  # these need to know where the skin is
        if rng.uniform() < FOLDS_CHANCE:
            image = _with_folds(image, opening, rng)
        if rng.uniform() < MASCARA_CHANCE:
            image = _with_mascara(image, opening, rng)
        if rng.uniform() < CHEEK_CHANCE:
            image, labels = _behind_a_cheek(image, labels, rng)
        if rng.uniform() < BRIGHT_SKIN_CHANCE:
            image = _with_bright_skin(image, opening, rng)
        if rng.uniform() < HEADSET_CHANCE:
            image = _with_headset(image, opening, rng)
        if rng.uniform() < HAIRS_CHANCE:
            image = _with_tuft(image, labels, rng)
        if rng.uniform() < HAIRS_CHANCE:
            image = _with_hairs(image, rng)
    if rng.uniform() < SIDE_LIGHT_CHANCE:
        image = _lit_from_the_side(image, rng)
    if rng.uniform() < GLARE_CHANCE:
        image = _with_glare(image, rng)
    return image, labels


def _other_lens(image: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    height, width = image.shape
    if rng.uniform() < SHARPEN_CHANCE:
        return image + rng.uniform(0, 1.6) * (image - cv2.GaussianBlur(image, (0, 0), rng.uniform(0.7, 2.2)))
    if rng.uniform() < BLUR_CHANCE:
        return cv2.GaussianBlur(image, (0, 0), rng.uniform(0.4, 1.3))
    if rng.uniform() < FEW_PIXELS_CHANCE:
        scale = rng.uniform(0.3, 0.6)
        small = cv2.resize(image, (round(scale * width), round(scale * height)), interpolation=cv2.INTER_AREA)
        return cv2.resize(small, (width, height))
    return image


def _add_specks(image: np.ndarray, rng: np.random.Generator) -> None:
    centre = rng.uniform(0.25, 0.75, 2) * image.shape[::-1]
    places = centre + rng.normal(0, rng.uniform(2, 22), (rng.integers(1, 14), 2))
    for x, y in places.astype(int).tolist():
        half_axes = int(rng.uniform(0, 3.3)), int(rng.uniform(0, 2))
        cv2.ellipse(image, (x, y), half_axes, 0, 0, 360, rng.uniform(0.8, 1.3), -1)


def _other_exposure(image: np.ndarray, labels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    black = rng.uniform(-0.06, 0.1) * float(image.mean())
    gamma = rng.lognormal(0, 0.28)
    gain = rng.lognormal(0, 0.25)
    if rng.uniform() < OVEREXPOSE_CHANCE:
        gain *= rng.uniform(1.2, 1.8)
    image = cv2.pow(np.maximum(image - black, 0), gamma)
    iris, *_ = cv2.mean(image, (labels == IRIS).view(np.uint8))
    if gain * iris > BRIGHTEST_IRIS:
        gain = BRIGHTEST_IRIS / iris * rng.uniform(0.7, 1)
    if rng.uniform() < UNDEREXPOSE_CHANCE:
        gain *= rng.uniform(0.15, 0.5)
    return gain * image


def other_camera(image: np.ndarray, labels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return the picture as 8-bit grey, with other light, sharpness, exposure and noise, interlaced or compressed."""
    image = image * (1 + rng.uniform(0, 0.16) * smooth_noise(rng, image.shape, int(rng.integers(2, 8))))
    image = _other_lens(image, rng)
    if rng.uniform() < SPECKS_CHANCE:
        _add_specks(image, rng)
    if rng.uniform() < INTERLACE_CHANCE:
        image[::2] = np.roll(image[::2], rng.choice([-1, 1]), axis=1)
    image = _other_exposure(image, labels, rng)
    noise = rng.uniform(0, 0.15) * rng.uniform() * float(image.mean())
    image += noise * (rng.random(image.shape, np.float32) - 0.5)
    pixels = cv2.convertScaleAbs(np.maximum(image, 0), alpha=255)
    if rng.uniform() < JPEG_CHANCE:
        _, encoded = cv2.imencode(".jpg", pixels, [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(30, 90))])
        pixels = np.asarray(cv2.imdecode(encoded, cv2.IMREAD_GRAYSCALE))
    return pixels
