"""One labelled image of a data set, and the key that tells when a data set has changed."""

import hashlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path

import numpy as np

from irisjax.data.files import digest_of, file_digest
from irisjax.data.images import IMAGE_SUFFIXES, read_image, read_mask
from irisjax.data.listing import scan
from irisjax.errors import InputError
from irisjax.ops.checks import check_grey

ImageAndMask = tuple[np.ndarray, np.ndarray | None]


@dataclass(frozen=True, eq=False)
class Sample:
    """An image's labels, and a function that reads its pixels when they are needed.

    Attributes:
        name: The image's path within the data set.
        identity: Whose eye it is. A person's two eyes are two identities, where the data set tells them apart.
        person: Who it is.
        read: Returns the 8-bit grey image, and its mask as `read_mask` gives it or None.
        gaze: The direction of gaze as a unit vector, if it is known.
        split: The publisher's split, if there is one: train, validation or test.
        either_eye: Whether the data set files both of the person's eyes under this identity, as OpenEDS2019 does.
        files: The files that `read` reads.
        rendered_from: For a rendered image, all that decides its pixels.
    """

    name: str
    identity: str
    person: str
    read: Callable[[], ImageAndMask]
    gaze: np.ndarray | None = None
    split: str | None = None
    files: tuple[Path, ...] = ()
    rendered_from: str | None = None
    either_eye: bool = False

    @cached_property
    def pixels_key(self) -> str:
        """A text that changes whenever the image or its mask does."""
        if self.rendered_from is not None:
            return self.rendered_from
        if self.files:
            return " ".join(map(_digest_of_input, self.files))
        arrays = [np.ascontiguousarray(array) for array in self.read() if array is not None]
        return digest_of([(array.shape, hashlib.sha256(array.data).hexdigest()) for array in arrays])


def _digest_of_input(path: Path) -> str:
    try:
        return file_digest(path)
    except OSError as error:
        raise InputError(f"{path}: cannot be read ({error.strerror})") from error


def _read_files(image: Path, mask: Path | None) -> ImageAndMask:
    pixels = read_image(image)
    if mask is None:
        return pixels, None
    return pixels, read_mask(mask, pixels.shape)


def sample_from_files(
    image: Path,
    mask: Path | None = None,
    *,
    name: str,
    identity: str,
    person: str,
    gaze: np.ndarray | None = None,
    split: str | None = None,
) -> Sample:
    """Return the sample of an image file, and of its mask's file if it has one."""
    files = (image,) if mask is None else (image, mask)
    return Sample(name, identity, person, partial(_read_files, image, mask), gaze=gaze, split=split, files=files)


def samples_in_memory(pictures: Mapping[str, Sequence[np.ndarray]]) -> list[Sample]:
    """Return the samples of 8-bit grey pictures, given by identity. Each identity is a person."""
    samples = []
    for identity, images in pictures.items():
        for number, image in enumerate(images):
            name = f"{identity}/{number}"
            check_grey(name, image)
            samples.append(Sample(name, str(identity), str(identity), partial(_without_mask, np.asarray(image))))
    return samples


def _without_mask(image: np.ndarray) -> ImageAndMask:
    return image.copy(), None


def images_in(path: Path) -> list[Path]:
    """Return a file, or the images below a folder. A data set must be whole, so what cannot be read is an error."""
    listing = scan(path)
    if listing.errors:
        raise listing.errors[0]
    return [file for file in listing.files if file == path or file.suffix.lower() in IMAGE_SUFFIXES]


def content_key(samples: Sequence[Sample]) -> str:
    """Return a digest that changes with any image, mask, name or label, and not when the data set is moved."""
    return digest_of([(s.name, s.identity, s.person, s.gaze, s.split, s.pixels_key) for s in samples])
