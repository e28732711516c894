"""From a command's inputs to the files that it is to treat."""

import hashlib
import os
from collections.abc import Callable, Sequence
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from irisjax.data.images import IMAGE_SUFFIXES
from irisjax.data.listing import scan
from irisjax.data.media import is_media
from irisjax.errors import InputError


class Input(NamedTuple):
    """A file or folder that was given to a command."""

    path: Path  # as it was typed
    folder: Path  # the folder itself, or the one that holds the file, with links resolved
    files: list[Path]  # below that folder
    is_folder: bool

    @property
    def absolute(self) -> Path:
        """The input's absolute path."""
        return self.folder if self.is_folder else self.folder / self.path.name

    @property
    def folder_name(self) -> str:
        """What the user calls the folder. It is never taken from where a link leads, nor from the user's account."""
        typed = Path(os.path.abspath(self.path if self.is_folder else self.path.parent))  # noqa: PTH100
        return "input" if typed.name in ("", Path.home().name) else typed.name

    def path_of(self, file: Path) -> Path:
        """Return the path of one of its files, as the user would type it."""
        return self.path / file if self.is_folder else self.path


class Source(NamedTuple):
    """A file to treat. The loop over files reads the first fields off it, and a command plans the last three."""

    path: Path  # as the user would type it
    given: Input  # the input that it belongs to
    relative: PurePosixPath  # its path below that input's folder
    is_video: bool
    pixels: int  # of one frame
    digest: str  # of its contents, or empty if they cannot be read
    output: str = ""  # the path of its output below the run's folder
    group: str | None = None  # shared by files whose results depend on each other
    depends_on: object = None  # what decides its result beside its files and the settings, as JSON can hold it

    def seed(self, seed: int) -> list[int]:
        """Return entropy for random choices that follow from `seed` and the relative path alone."""
        return [seed, *hashlib.sha256(str(self.relative).encode(errors="replace")).digest()[:12]]


class Found(NamedTuple):
    """A command's inputs, the files among them that it wants, and an error for whatever cannot be listed."""

    inputs: list[Input]
    files: list[tuple[Input, Path]]
    errors: list[InputError]


def any_media(given: Input, file: Path) -> bool:
    """Want the pictures and videos of a folder, and any file that is named itself."""
    return not given.is_folder or is_media(file)


def any_picture(given: Input, file: Path) -> bool:
    """Want the pictures of a folder, and any file that is named itself."""
    return not given.is_folder or file.suffix.lower() in IMAGE_SUFFIXES


def list_inputs(paths: Sequence[Path]) -> tuple[list[Input], list[InputError]]:
    """List the inputs' files, and return them with an error for whatever cannot be read.

    An input that repeats another, or lies within one, is left out.
    """
    inputs: dict[Path, Input] = {}
    errors = []
    for path in paths:
        is_folder = os.path.isdir(path)  # noqa: PTH112 (pathlib raises where it may not look)
        typed_folder = path if is_folder else path.parent
        listing = scan(path)
        files = [file.relative_to(typed_folder) for file in listing.files]
        given = Input(path, Path(os.path.realpath(typed_folder)), files, is_folder)
        inputs.setdefault(given.absolute, given)
        errors += listing.errors
    outermost = [given for absolute, given in inputs.items() if inputs.keys().isdisjoint(absolute.parents)]
    return outermost, list({str(error): error for error in errors}.values())


def find_files(paths: Sequence[Path], wants: Callable[[Input, Path], bool]) -> Found:
    """List the inputs' files that a command wants. Raise `InputError` if there is none."""
    if not paths:
        raise InputError("give at least one INPUT")
    inputs, errors = list_inputs(paths)
    files = [(given, file) for given in inputs for file in given.files if wants(given, file)]
    if not files:
        kinds = "images" if wants is any_picture else "images or videos"
        raise errors[0] if errors else InputError(f"{', '.join(map(str, paths))}: no {kinds} found")
    return Found(inputs, files, errors)
