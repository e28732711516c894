"""Meta's OpenEDS2019 (segmentation) and OpenEDS2020 (gaze)."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import groupby
from pathlib import Path

from irisjax.data.datasets.gaze_labels import read_gaze
from irisjax.data.datasets.samples import Sample, images_in, sample_from_files
from irisjax.data.files import read_json
from irisjax.errors import InputError

SPLITS = ("train", "validation", "test")
IMAGE_LIST_NAMES = ("semantic_segmenation_images", "semantic_segmentation_images")  # both spellings occur


def splits_with(subfolder: str, root: Path) -> list[str]:
    """Return the splits below `root` that have a subfolder of this name."""
    return [split for split in SPLITS if (root / split / subfolder).is_dir()]


def _mapping_path(root: Path, split: str) -> Path:
    name = f"OpenEDS_{split}_userID_mapping_to_images.json"
    for folder in (root, root.parent):
        if (folder / name).exists():
            return folder / name
    raise InputError(f"{root.parent / name}: missing; it says whose eye each image shows")


def _users_by_image(mapping: Path) -> dict[str, str]:
    users = {}
    try:
        for user in read_json(mapping):
            for name in IMAGE_LIST_NAMES:
                for image in user.get(name) or ():
                    users[Path(image).stem] = user["id"]
    except (AttributeError, KeyError, TypeError) as error:
        raise InputError(f"{mapping}: not a list of users with an id and their images") from error
    return users


def read_openeds2019(root: Path) -> Iterator[Sample]:
    """Read OpenEDS2019. It does not say which of a user's eyes an image shows, so the identity is the user."""
    for split in splits_with("images", root):
        mapping = _mapping_path(root, split)
        users = _users_by_image(mapping)
        for image in images_in(root / split / "images"):
            if image.stem not in users:
                raise InputError(f"{mapping}: names no user for {image.name}")
            user = users[image.stem]
            labels = root / split / "labels" / f"{image.stem}.npy"
            mask = labels if labels.exists() else None
            name = f"{split}/{image.name}"
            sample = sample_from_files(image, mask, name=name, identity=user, person=user, split=split)
            yield replace(sample, either_eye=True)


def _frame_number(name: str) -> str:
    return Path(name).stem.lstrip("0")


def _read_sequence(sequence: str, images: Iterable[Path], labels: Path, split: str) -> Iterator[Sample]:
    is_labelled = split != "test" or labels.exists()  # the challenge's release has no test labels
    if is_labelled and not labels.exists():
        raise InputError(f"{labels}: missing; it holds the gaze of the sequence {sequence}")
    rows = read_gaze(labels) if is_labelled else {}
    directions = {_frame_number(frame): direction for frame, direction in rows.items()}
    person = f"{split}/{sequence}"
    for image in images:
        gaze = directions.get(_frame_number(image.name))
        if is_labelled and gaze is None:
            raise InputError(f"{labels}: has no row for {image.name}")
        name = f"{person}/{image.name}"
        yield sample_from_files(image, name=name, identity=person, person=person, gaze=gaze, split=split)


def read_openeds2020(root: Path) -> Iterator[Sample]:
    """Read OpenEDS2020. Its users are not published, so each sequence stands for one."""
    for split in splits_with("sequences", root):
        folder = root / split / "sequences"
        names = [image.relative_to(folder) for image in images_in(folder) if image.parent != folder]
        for sequence, members in groupby(names, key=lambda name: name.parts[0]):
            images = [folder / name for name in members]
            yield from _read_sequence(sequence, images, root / split / "labels" / f"{sequence}.txt", split)
