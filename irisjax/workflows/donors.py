"""Whose iris a file is given."""

import os
from functools import lru_cache
from pathlib import Path

import numpy as np

from irisjax.data.datasets import FIRST_UNSEEN_PERSON, identity_of
from irisjax.data.files import digest_of, file_digest
from irisjax.data.images import IMAGE_SUFFIXES, read_image
from irisjax.data.listing import scan
from irisjax.errors import InputError
from irisjax.eye import Eye
from irisjax.runs.inputs import Source
from irisjax.segmentation.segmenter import Segmenter
from irisjax.synth.render import portrait

RENDERED_DONORS = 64
FIRST_RENDERED_DONOR = 2 * FIRST_UNSEEN_PERSON  # so that no rendered subject is their own donor


def _person_of(relative: Path) -> str:
    _, person = identity_of(relative) if len(relative.parts) > 1 else (None, relative.name)
    return person


class Donors:
    """Chooses a donor for each file.

    Args:
        style: One picture for all files, or a folder from which each gets a picture of another person. Without it,
            each file gets a rendered person.
        segmenter: Finds the donors' irises.
        seed: With a file's relative path, it decides the choice.
    """

    def __init__(self, style: Path | None, segmenter: Segmenter, seed: int) -> None:
        self.style = style
        self._segmenter = segmenter
        self._seed = seed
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
        return self._segmenter([read_image(self._paths[number])])[0]

    def _own_person(self, source: Source, folder: Path) -> str | None:
        """Return whom the source shows, if it lies among the donors' pictures."""
        for normalised in (os.path.abspath, os.path.realpath):
            path, root = Path(normalised(source.path)), normalised(folder)
            if path.is_relative_to(root):
                return _person_of(path.relative_to(root))
        return None

    def __call__(self, source: Source) -> tuple[str, Eye]:
        """Return the name and the picture of a file's donor."""
        rng = np.random.default_rng(source.seed(self._seed))
        if self.style is None:
            number = int(rng.integers(RENDERED_DONORS))
            return f"rendered {number}", self.numbered(number)
        if not self.style.is_dir():
            return self.style.name, self.numbered(0)
        own_person = self._own_person(source, self.style)
        for number in rng.permutation(len(self._paths)).tolist():
            relative = self._paths[number].relative_to(self.style)
            if _person_of(relative) != own_person:
                return relative.as_posix(), self.numbered(number)
        raise InputError(f"{source.path}: {self.style} holds no picture of another person")
