"""Following the headset's slip by the skin about the eye, which moves with the head and not with the eyeball.

Each small picture of the skin is aligned with the sitting's median one by the method of Lucas and Kanade (1981).
Pixels count for less the more they differ among the aligned pictures, so lids and lashes drop out.
"""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from irisjax.eye import Eye
from irisjax.gaze.eye_model import length, shortened

SIDE = 48  # of a square with as many pixels as a thumbnail has
DARK_LEVELS = 16  # added before a logarithm is taken, so that the noise of black pixels stays small
FINE_BLUR, COARSE_BLUR = 0.8, 2.5  # in a thumbnail's pixels; what lies between them is neither noise nor lighting
BORDER = 3  # pixels that leave the picture as it shifts
LID_REACH = 2.0  # millimetres from the opening, within which skin moves as much with the lids as with the head
OPEN_SHARE = 0.1  # of the frames; a pixel that is between the lids as often belongs to the opening
LEAST_VARIANCE = 0.002**2  # of a pixel's detail
LEAST_EVIDENCE = 1 / 0.2**2  # skin that cannot be placed to a fifth of a pixel is mostly taken to stay put
ROUNDS = 3  # of aligning all thumbnails and taking their median
MOST_STEPS = 8
SMALLEST_STEP = 0.01  # pixels
GREATEST_DRAG = 0.4
EASING = 0.1  # millimetres times seconds: a slip of 1 mm is followed in a tenth of a second, and 0.1 mm in a second


class Thumbnail(NamedTuple):
    """A picture of an open eye that is too small to show its iris's pattern."""

    image: np.ndarray  # uint8
    opening: np.ndarray  # packed bits, true between the lids
    window: tuple[int, ...]  # the x, y, height and width of what it shows


def thumbnail(eye: Eye) -> Thumbnail:
    """Return the thumbnail of an eye's window."""
    height, width = eye.image.shape
    scale = SIDE / (height * width) ** 0.5
    size = (max(round(width * scale), 2), max(round(height * scale), 2))
    opening = cv2.resize(eye.labels, size, interpolation=cv2.INTER_NEAREST)
    image = cv2.resize(eye.image, size, interpolation=cv2.INTER_AREA)
    return Thumbnail(image, np.packbits(opening), (*eye.origin, height, width))


def _detail(small: Thumbnail) -> np.ndarray:
    brightness = np.log(small.image + np.float32(DARK_LEVELS))
    return cv2.GaussianBlur(brightness, (0, 0), FINE_BLUR) - cv2.GaussianBlur(brightness, (0, 0), COARSE_BLUR)


def _moved_back(detail: np.ndarray, shift: np.ndarray) -> np.ndarray:
    height, width = detail.shape
    return cv2.getRectSubPix(detail, (width, height), ((width - 1) / 2 + shift[0], (height - 1) / 2 + shift[1]))


class _Template:
    """The median of `[N, H, W]` aligned details, of which only the pixels in `is_skin` count."""

    def __init__(self, details: np.ndarray, is_skin: np.ndarray) -> None:
        self._median = np.median(details, 0)
        variance = cv2.blur(details.var(0), (5, 5)) + LEAST_VARIANCE
        down, across = np.gradient(self._median)
        slopes = np.stack([across.ravel(), down.ravel()])
        self._weighted_slopes = slopes * (is_skin / variance).ravel()
        self._covariance = np.linalg.inv(self._weighted_slopes @ slopes.T + LEAST_EVIDENCE * np.eye(2))

    def shift_of(self, detail: np.ndarray, start: np.ndarray) -> np.ndarray:
        """Return the `[2]` pixels by which the skin has moved right and down, searching from `start`."""
        shift = start
        for _ in range(MOST_STEPS):
            difference = _moved_back(detail, shift) - self._median
            step = self._covariance @ (self._weighted_slopes @ difference.ravel() + LEAST_EVIDENCE * shift)
            shift = shortened(shift - step, SIDE / 4)
            if length(step) < SMALLEST_STEP:
                break
        return shift


def _skin_mask(thumbnails: Sequence[Thumbnail], reach: float) -> np.ndarray:
    """Return which pixels lie over `reach` pixels from the opening, and not at the picture's border."""
    image = thumbnails[0].image
    open_shares = np.mean([np.unpackbits(small.opening, count=image.size) for small in thumbnails], 0)
    outside = (open_shares <= OPEN_SHARE).reshape(image.shape).view(np.uint8)
    is_skin = np.zeros(image.shape, bool)
    inner = np.s_[BORDER:-BORDER, BORDER:-BORDER]
    is_skin[inner] = cv2.distanceTransform(outside, cv2.DIST_L2, 3)[inner] > reach
    return is_skin


def _drag(skin: np.ndarray, pupil: np.ndarray) -> np.ndarray:
    """Return the `[2]` shares of the pupil's x and y that the skin goes along with, from `[N, 2]` places of each.

    The lids pull on the skin as the eye looks up and down. This is the median over the moves from one sample to the
    next, weighted by their squares. So it is the saccades that count, and not slips, which are few.
    """
    if len(skin) < 2:
        return np.zeros(2)
    skin_moves, pupil_moves = np.diff(skin, axis=0), np.diff(pupil, axis=0)
    weights = pupil_moves**2 + 1e-12
    shares = np.quantile(skin_moves * pupil_moves / weights, 0.5, axis=0, weights=weights, method="inverted_cdf")
    return shares.clip(0, GREATEST_DRAG)


class Skin:
    """The skin in one window over one sitting.

    Args:
        thumbnails: A sample of the sitting, in order of time.
        pupils: `[N, 2]`, the pupil's centre in each, in the picture's pixels.
        millimetre: How many of the picture's pixels span a millimetre of the skin.

    Attributes:
        sampled_slips: `[N, 2]` millimetres for the sample. Their median is zero.
    """

    def __init__(self, thumbnails: Sequence[Thumbnail], pupils: np.ndarray, millimetre: float) -> None:
        _, _, height, width = thumbnails[0].window
        self._millimetre = millimetre
        self._pixel = np.divide((width, height), thumbnails[0].image.shape[::-1]) / millimetre  # in millimetres
        is_skin = _skin_mask(thumbnails, LID_REACH / self._pixel[0])
        details = aligned = np.array([_detail(small) for small in thumbnails])
        shifts = np.zeros((len(details), 2))
        for _ in range(ROUNDS):
            self._template = _Template(aligned, is_skin)
            shifts = np.array(list(map(self._template.shift_of, details, shifts)))
            aligned = np.array(list(map(_moved_back, details, shifts)))
        self._drag = _drag(shifts * self._pixel, pupils / millimetre)
        self._rest = np.median(self._undragged(shifts, pupils), 0)
        self.sampled_slips = self._undragged(shifts, pupils) - self._rest

    def _undragged(self, shift: np.ndarray, pupil: np.ndarray) -> np.ndarray:
        return (shift * self._pixel - self._drag * pupil / self._millimetre) / (1 - self._drag)

    def slip_in(self, small: Thumbnail, pupil: np.ndarray, near: np.ndarray) -> np.ndarray:
        """Return the `[2]` millimetres of slip in a frame with this pupil's centre, searching from the slip `near`."""
        expected = (near + self._rest) * (1 - self._drag) + self._drag * pupil / self._millimetre
        shift = self._template.shift_of(_detail(small), expected / self._pixel)
        return self._undragged(shift, pupil) - self._rest


def eased(slip: np.ndarray, measured: np.ndarray, seconds: float) -> np.ndarray:
    """Return the slip some `seconds` later. A small change is mostly error, so it is followed slowly."""
    change = measured - slip
    return measured - change / (1 + seconds * length(change) / EASING)
