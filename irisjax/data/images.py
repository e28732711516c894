"""Pictures and masks on disk. In memory, a picture is 8-bit grey."""

import struct
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache
from pathlib import Path

import cv2
import numpy as np
from PIL import Image, ImageOps, ImageSequence

from irisjax.data.depth import eight_bit_gain, to_eight_bits
from irisjax.data.files import NPY_DAMAGE, atomic_write
from irisjax.errors import InputError
from irisjax.eye import IRIS, PUPIL, SCLERA

IMAGE_SUFFIXES = frozenset({".png", ".apng", ".jpg", ".jpeg", ".bmp", ".tif", ".tiff", ".pgm", ".ppm", ".webp", ".gif"})
MAX_PIXELS = 25_000_000
MIN_SIDE, MAX_SIDE = 16, 16_000
TIFF_SUBFILE_TYPE = 254  # the tag whose lowest bit marks a page as a thumbnail
WHITE_IN_MASK = 250  # a lossy file may fall this far short of 255
PILLOWS_ERRORS = (OSError, SyntaxError, ValueError, TypeError, EOFError, IndexError, KeyError, struct.error)
MAX_GREY_SHARE = 0.2  # of a mask's area; with more grey than its soft edges explain, it is a photograph


def check_size(name: object, width: int, height: int) -> None:
    """Raise `InputError` if a picture is outside the limits of size."""
    if width * height > MAX_PIXELS or max(width, height) > MAX_SIDE:
        raise InputError(f"{name}: {width}x{height} is over the limit of {MAX_PIXELS:,} pixels, {MAX_SIDE:,} a side")
    if min(width, height) < MIN_SIDE:
        raise InputError(f"{name}: {width}x{height} is too small; the least is {MIN_SIDE} pixels a side")


@contextmanager
def _opened(path: Path) -> Iterator[Image.Image]:
    """Open a picture's header, and turn whatever goes wrong while it is open into an `InputError`."""
    try:
        with warnings.catch_warnings(action="ignore", category=Image.DecompressionBombWarning):
            image = Image.open(path)
        with image:
            check_size(path, *image.size)
            yield image
    except InputError:
        raise
    except Image.DecompressionBombError as error:
        raise InputError(f"{path}: over the limit of {MAX_PIXELS:,} pixels") from error
    except Image.UnidentifiedImageError as error:
        raise InputError(f"{path}: not an image") from error
    except PILLOWS_ERRORS as error:
        raise InputError(f"{path}: cannot be read ({getattr(error, 'strerror', None) or error})") from error


def _is_deep(image: Image.Image) -> bool:
    return image.mode in ("I", "F") or image.mode.startswith("I;16")


def _grey(image: Image.Image, gain: float | None = None) -> np.ndarray:
    """Return a page upright and as 8-bit grey. A deep one is scaled by `gain`, or else by its own depth."""
    upright = ImageOps.exif_transpose(image)
    if not _is_deep(upright):
        return np.array(upright.convert("L"))
    pixels = np.asarray(upright)
    return to_eight_bits(pixels, gain or eight_bit_gain([pixels]))


def _pages(image: Image.Image) -> Iterator[Image.Image]:
    """Yield the pages of a stack or an animation. Thumbnails and a camera's previews are not pages."""
    if image.format == "MPO":
        yield image
        return
    for page in ImageSequence.Iterator(image):
        if not getattr(page, "tag_v2", {}).get(TIFF_SUBFILE_TYPE, 0) & 1:
            yield page


def _has_pages(image: Image.Image) -> bool:
    pages = _pages(image)
    several = next(pages, None) is not None and next(pages, None) is not None
    image.seek(0)
    return several


def probe_image(path: Path) -> tuple[int, bool]:
    """Return how many pixels a picture has, and whether it is a stack or an animation."""
    with _opened(path) as image:
        return image.width * image.height, getattr(image, "is_animated", False) and _has_pages(image)


def read_image(path: Path | str) -> np.ndarray:
    """Return a picture as 8-bit grey `[H, W]`, turned upright by its EXIF tag.

    A 16-bit file is scaled from the depth that it uses. A stack or an animation is refused: `read_video` reads those.
    """
    with _opened(Path(path)) as image:
        if getattr(image, "is_animated", False) and _has_pages(image):
            raise InputError(f"{path}: holds several pages, where a single picture is needed")
        return _grey(image)


def read_pages(path: Path) -> Iterator[tuple[np.ndarray, float | None]]:
    """Yield each page of a stack or an animation as 8-bit grey, with its duration in milliseconds if it has one."""
    with _opened(path) as image:
        gain = eight_bit_gain(np.asarray(page) for page in _pages(image)) if _is_deep(image) else None
        for page in _pages(image):
            check_size(path, *page.size)
            grey = _grey(page, gain)
            yield grey, page.info.get("duration")


def count_pages(path: Path) -> int:
    """Return how many pages a stack or an animation says that it has, thumbnails included."""
    with _opened(path) as image:
        return getattr(image, "n_frames", 1)


def write_image(path: Path, image: np.ndarray) -> None:
    """Write a grey or RGB picture as a PNG without metadata."""
    _, png = cv2.imencode(".png", image if image.ndim == 2 else cv2.cvtColor(image, cv2.COLOR_RGB2BGR))
    with atomic_write(path) as draft:
        draft.write_bytes(png.tobytes())


def _mask_values(path: Path) -> np.ndarray:
    if path.suffix.lower() == ".npy":
        try:
            return np.squeeze(np.load(path, mmap_mode="r", allow_pickle=False))
        except (OSError, *NPY_DAMAGE) as error:
            raise InputError(f"{path}: not a plain NumPy array") from error
    with _opened(path) as image:
        if image.has_transparency_data and image.mode != "P":
            alpha = np.array(ImageOps.exif_transpose(image).convert("RGBA").getchannel("A"))
            if alpha.min() < alpha.max() and np.ptp(_grey(image)[alpha > 0]) == 0:
                return alpha  # one colour on a transparent ground
            if alpha.min() < alpha.max() and _grey(image)[alpha == 0].any():
                raise InputError(f"{path}: both its colours and its transparency could be the mask; save one of them")
        if image.mode != "P":
            return _grey(image)
        indices = np.array(ImageOps.exif_transpose(image))
        background_comes_second = indices.max() == 1 and indices.mean() > 0.5
        if indices.max() > PUPIL or background_comes_second:
            return _grey(image)  # the palette holds greys, and its indices are no classes
        return indices


@lru_cache(maxsize=64)
def _has_classes(folder: Path, changed_at: int) -> bool:
    for path in sorted(folder.iterdir()):
        with suppress(InputError):
            if path.suffix.lower() in {".npy", *IMAGE_SUFFIXES} and _mask_values(path).max() in (IRIS, PUPIL):
                return True
    return False


def _holds_label_maps(folder: Path) -> bool:
    """Return whether any mask in a folder has the class of the iris or the pupil."""
    return _has_classes(folder, folder.stat().st_mtime_ns)


def read_mask(path: Path, shape: tuple[int, ...]) -> np.ndarray:
    """Return a uint8 label map from a file of four classes, or a boolean iris mask from one of 0/1 or 0/255.

    A file of 0/1 may also be the label map of an eye that shows only skin and sclera. The masks beside it decide.
    """
    values = _mask_values(path)
    if values.shape != shape:
        size = "x".join(map(str, values.shape[::-1]))
        raise InputError(f"{path}: the mask is {size} but its image is {shape[1]}x{shape[0]}")
    top = values.max()
    if values.min() >= 0 and (top in (IRIS, PUPIL) or (top == SCLERA and _holds_label_maps(path.parent))):
        return np.array(values, np.uint8)
    mask = np.asarray(values > top / 2)
    grey_pixels = np.count_nonzero((values > top * 0.25) & (values < top * 0.75))
    if 1 < top < WHITE_IN_MASK or grey_pixels > MAX_GREY_SHARE * mask.sum():
        raise InputError(f"{path}: a mask must hold 0/1, 0/255 or the classes 0 to 3")
    return mask


def mask_path(folder: Path, relative: Path) -> Path:
    """Return the mask that lies at a picture's relative path below `folder`, whatever its suffix."""
    for stem in (relative.name, relative.stem):
        for suffix in (".png", ".npy", *sorted(IMAGE_SUFFIXES)):
            for cased in (suffix, suffix.upper()):
                path = folder / relative.with_name(stem + cased)
                if path.is_file():
                    return path
    raise InputError(f"{folder / relative.with_suffix('.png')}: no such mask (nor as .npy)")
