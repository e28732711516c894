"""The style paper's variations of a picture, as `[3, 3]` homographies of the unit square round the iris."""

from functools import partial

import cv2
import numpy as np

from irisjax.eye import Eye, ellipse_through
from irisjax.ops.checks import check_float
from irisjax.ops.ellipse import Ellipse

CORNERS = np.array([[0, 0], [1, 0], [1, 1], [0, 1]], np.float32)
MARGIN_PIXELS = 2  # between the limbus and its square


def rotation(degrees: float) -> np.ndarray:
    """Return a turn about the square's centre, clockwise on screen."""
    return np.vstack([cv2.getRotationMatrix2D((0.5, 0.5), -degrees, 1), [0, 0, 1]])


def random_rotation(degrees: float, rng: np.random.Generator) -> np.ndarray:
    """Return a turn of up to `degrees` either way."""
    return rotation(rng.uniform(-degrees, degrees))


def perspective(scale: float, rng: np.random.Generator) -> np.ndarray:
    """Return torchvision's `RandomPerspective`: each corner moves inwards by up to `scale` of half a side."""
    inwards = 1 - 2 * CORNERS
    moved = CORNERS + inwards * rng.uniform(0, scale / 2, (4, 2))
    return cv2.getPerspectiveTransform(CORNERS, moved.astype(np.float32))


def _onto_square(left: float, top: float, side: float) -> np.ndarray:
    """Return the homography from the unit square to a square of pixels."""
    return np.array([[side, 0, left], [0, side, top], [0, 0, 1]])


def warp_crop(crop: np.ndarray, homography: np.ndarray) -> np.ndarray:
    """Return a square float crop, warped.

    As in torchvision, a rotation takes the nearest pixel, so that it does not blur, and a perspective interpolates.
    """
    check_float("crop", crop, f"S {len(crop)}")
    square = _onto_square(-0.5, -0.5, len(crop))
    has_perspective = homography[2, :2].any()
    interpolation = cv2.INTER_LINEAR if has_perspective else cv2.INTER_NEAREST
    return cv2.warpPerspective(crop, square @ homography @ np.linalg.inv(square), crop.shape, flags=interpolation)


def warp_eye(eye: Eye, homography: np.ndarray) -> Eye:
    """Return the square round an open eye's iris, warped with its labels and ellipses, but not its lids and glints."""
    outline = eye.open_outline
    side = int(2 * (outline.limbus.major + MARGIN_PIXELS))
    source = _onto_square(outline.limbus.x - side / 2, outline.limbus.y - side / 2, side)
    matrix = _onto_square(0, 0, side) @ homography @ np.linalg.inv(source)

    def warped(ellipse: Ellipse) -> Ellipse:
        return ellipse_through(cv2.perspectiveTransform(ellipse.points()[None], matrix)[0])

    image = cv2.warpPerspective(eye.image, matrix, (side, side))
    labels = cv2.warpPerspective(eye.labels, matrix, (side, side), flags=cv2.INTER_NEAREST)
    return Eye(
        image, labels, outline._replace(pupil=warped(outline.pupil), limbus=warped(outline.limbus)), eye.confidence
    )


def warp_picture(image: np.ndarray, labels: np.ndarray, homography: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return a whole picture and its label map or mask, warped with the square round them. Edges are continued."""
    height, width = image.shape
    side = max(height, width)
    square = _onto_square((width - side - 1) / 2, (height - side - 1) / 2, side)
    matrix = square @ homography @ np.linalg.inv(square)
    warp = partial(cv2.warpPerspective, M=matrix, dsize=(width, height), borderMode=cv2.BORDER_REPLICATE)
    return warp(image), warp(labels.astype(np.uint8), flags=cv2.INTER_NEAREST).astype(labels.dtype)
