"""Whose iris a file is given."""

import os
from dataclasses import replace
from functools import cached_property, lru_cache
from pathlib import Path

import numpy as np

from irisjax.data.datasets import FIRST_UNSEEN_PERSON, draw_donors, identity_of
from irisjax.data.files import digest_of, file_digest
from irisjax.data.images import IMAGE_SUFFIXES, read_image
from irisjax.data.listing import scan
from irisjax.errors import InputError
from irisjax.eye import Eye, to_uint8
from irisjax.runs.inputs import Source
from irisjax.segmentation.crops import with_glint
from irisjax.segmentation.segmenter import Segmenter, clearest
from irisjax.synth.render import portrait

RENDERED_DONORS = 64
FIRST_RENDERED_DONOR = 2 * FIRST_UNSEEN_PERSON  # so that no rendered subject is their own donor


def _person_of(relative: Path) -> str:
    _, person = identity_of(relative) if len(relative.parts) > 1 else (None, relative.name)
    return person


def exposed_like(donor: Eye, eye: Eye) -> Eye:
    """Return the donor under the light that makes its iris as bright as the eye's. Its glints stay glints."""
    gain = max(float(np.median(eye.image[eye.iris])), 1) / max(float(np.median(donor.image[donor.iris])), 1)
    glint_level = min(int(gain * donor.glint_level), 254)
    return replace(donor, image=to_uint8(gain / 255 * donor.image), glint_level=glint_level)


class Donors:
    """Chooses a donor for each file.

    Args:
        style: One picture for all files, or a folder from which each gets a picture of another person. Without it,
            each file gets a rendered person, who takes its exposure.
        segmenter: Finds the donors' irises.
        seed: With a file's relative path, it decides the choice.
        glint: The brightness, from 0 to 1, above which a pixel of the donors' pictures is a glint.
    """

    def __init__(self, style: Path | None, segmenter: Segmenter, seed: int, glint: float) -> None:
        self.style = style
        self._segmenter = segmenter
        self._seed = seed
        self._glint = glint
        self._paths = self._list_pictures(style) if style else []
        self.numbered = lru_cache(RENDERED_DONORS)(self._load)
        if len(self._paths) == 1:
            self.numbered(0)  # a bad style stops the run before it starts

    def _list_pictures(self, style: Path) -> list[Path]:
        files, errors = scan(style)
        if errors:
            raise errors[0]
        pictures = [file for file in files if file == style or file.suffix.lower() in IMAGE_SUFFIXES]
        if not pictures:
            raise InputError(f"{style}: no images found")
        return pictures

    def __len__(self) -> int:
        return len(self._paths) or RENDERED_DONORS

    @property
    def digest(self) -> str | None:
        """Changes when the donors' pictures do."""
        return digest_of(list(map(file_digest, self._paths))) if self.style else None

    def _load(self, number: int) -> Eye:
        if self.style is None:
            return portrait(FIRST_RENDERED_DONOR + number)
        image = read_image(self._paths[number])
        [eyes] = self._segmenter.each_eye([image])
        return with_glint(clearest(eyes).in_picture(image), self._glint)

    def for_eye(self, number: int, eye: Eye) -> Eye:
        """Return the donor with this number, as an eye that shows an iris is given it."""
        return self.numbered(number) if self.style else exposed_like(self.numbered(number), eye)

    def _own_person(self, source: Source, folder: Path) -> str | None:
        """Return whom the source shows, if it lies among the donors' pictures."""
        for normalised in (os.path.abspath, os.path.realpath):
            path, root = Path(normalised(source.path)), normalised(folder)
            if path.is_relative_to(root):
                return _person_of(path.relative_to(root))
        return None

    @cached_property
    def _names(self) -> list[Path]:
        """The paths of the donors' pictures below their folder."""
        return [path.relative_to(self.style or "") for path in self._paths]

    @cached_property
    def _people(self) -> np.ndarray:
        """Whom each of the donors' pictures shows."""
        return np.array(list(map(_person_of, self._names)))

    def choose(self, source: Source) -> tuple[str, int]:
        """Return the name and the number of a file's donor."""
        rng = np.random.default_rng(source.seed(self._seed))
        if self.style is None:
            number = int(rng.integers(RENDERED_DONORS))
            return f"rendered {number}", number
        if not self.style.is_dir():
            return self.style.name, 0
        person = self._own_person(source, self.style) or ""
        if (self._people == person).all():
            raise InputError(f"{source.path}: {self.style} holds no picture of another person")
        [number] = draw_donors([person], int(rng.integers(2**32)), among=self._people).tolist()
        return self._names[number].as_posix(), number
