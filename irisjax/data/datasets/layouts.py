"""Telling the layouts of data sets apart. To add one, write its reader and list it in `LAYOUTS`."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple, cast, get_args

from irisjax.data.datasets.folders import read_identity_folders
from irisjax.data.datasets.openeds import read_openeds2019, read_openeds2020, splits_with
from irisjax.data.datasets.rendered_eyes import FIRST_UNSEEN_PERSON, rendered
from irisjax.data.datasets.samples import Sample
from irisjax.errors import InputError
from irisjax.synth.render import Setup

RENDERED = "rendered"


class FolderLayout(NamedTuple):
    """How a kind of data set lies on disk."""

    fits: Callable[[Path], object]  # true for a folder in this layout
    read: Callable[[Path], Iterator[Sample]]
    subfolder: str = ""  # where it starts in the publisher's archive


# The first that fits is taken.
LAYOUTS = {
    "OpenEDS2020": FolderLayout(
        lambda root: splits_with("sequences", root), read_openeds2020, "openEDS2020-GazePrediction"
    ),
    "OpenEDS2019": FolderLayout(
        lambda root: splits_with("images", root), read_openeds2019, "Semantic_Segmentation_Dataset"
    ),
    "folders": FolderLayout(Path.is_dir, read_identity_folders),
}


def is_rendered(data: str) -> bool:
    """Return whether `data` is `rendered` or `rendered:SETUP`, and so names no folder."""
    return data.partition(":")[0] == RENDERED


def layout_of(data: str) -> tuple[str, Path]:
    """Return the name of a data set's layout, and the folder at which that layout starts."""
    root = Path(data)
    if is_rendered(data):
        return RENDERED, root
    for name, layout in LAYOUTS.items():
        for folder in (root, root / layout.subfolder):
            if layout.fits(folder):
                return name, folder
    raise InputError(f"{data}: neither a folder nor rendered[:{'|'.join(get_args(Setup))}]")


def open_dataset(
    data: str | Path, *, people: int = 30, shots: int = 6, setup: Setup = "scanner", first: int = FIRST_UNSEEN_PERSON
) -> list[Sample]:
    """Return the samples of a data set, without reading any image yet.

    Args:
        data: A folder in any known layout, or `rendered`, or `rendered:SETUP`.
        people: How many people to render.
        shots: How many pictures of each to render.
        setup: The camera to render them with, unless `data` names one.
        first: The number of the first rendered person.
    """
    data = str(data)
    if is_rendered(data):
        chosen = data.partition(":")[2] or setup
        if chosen not in get_args(Setup):
            raise InputError(f"{data}: the set-ups are {', '.join(get_args(Setup))}")
        return rendered(people, shots, cast(Setup, chosen), first)
    try:
        name, root = layout_of(data)
        samples = list(LAYOUTS[name].read(root))
    except OSError as error:
        raise InputError(f"{error.filename or data}: cannot be read ({error.strerror})") from error
    if not samples:
        raise InputError(f"{data}: holds no images")
    return samples
