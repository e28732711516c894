"""Data sets as lists of records that read their pixels on demand."""

import csv
import hashlib
import io
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from pathlib import Path
from typing import Any, cast, get_args
from unicodedata import normalize

import numpy as np

from irisjax.data.files import IMAGES, find, read_json, visible, walk
from irisjax.data.images import mask_path, read_image, read_mask
from irisjax.errors import InputError
from irisjax.synth.render import Setup, portrait, pose_of

SPLITS = ("train", "validation", "test")
FIRST_UNSEEN_PERSON = 1_000_000  # the shipped weights learnt from rendered people below this


@dataclass(frozen=True, eq=False)
class Record:
    name: str
    identity: str  # one eye, where the data set tells the two apart
    person: str
    read: Callable[[], tuple[np.ndarray, np.ndarray | None]]  # the image, and its mask as `read_mask` gives it
    gaze: np.ndarray | None = None
    split: str | None = None  # the publisher's


def _from_disk(image: Path, mask: Path | None) -> tuple[np.ndarray, np.ndarray | None]:
    pixels = read_image(image)
    return pixels, read_mask(mask, pixels.shape) if mask else None


@lru_cache(128)  # an evaluation reads each picture many times
def _drawn(person: int, shot: int, setup: Setup) -> tuple[np.ndarray, np.ndarray]:
    eye = portrait(person, shot, setup)
    return eye.image, eye.labels


def rendered(people: int, shots: int, setup: Setup = "scanner", first: int = FIRST_UNSEEN_PERSON) -> list[Record]:
    return [
        Record(f"{p}/{s:03}", str(p), str(p), partial(_drawn, p, s, setup), pose_of(p, s, setup).gaze)
        for p in range(first, first + people)
        for s in range(shots)
    ]


def identity_of(relative: Path) -> tuple[str, str]:
    """Identity and person, from `person/file`, `person/L/file` or `person/01_L.bmp`."""
    if len(relative.parts) < 2:
        raise InputError(f"{relative}: lies in no identity's folder")
    folder, *between, _ = relative.parts
    if named := re.fullmatch(r"(.*\d)[-_]?[LR]", folder):
        return folder, named[1]
    sides = [part[0] for part in between if part.lower() in ("l", "r", "left", "right")]
    sides += re.findall(r"(?:^|[\d_ -])(L|R|[lr](?=$|[_ -])|(?i:left|right))(?=$|[\d_ -])", relative.stem)
    return (f"{folder}/{sides[0][0].upper()}" if sides else folder), folder


def read_gaze(path: Path) -> dict[str, np.ndarray]:
    """Unit vectors by name, from rows of `name,x,y,z` with or without a header."""
    try:
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise InputError(f"{path}: not UTF-8 text; save it as 'CSV UTF-8'") from error
    delimiter = max(";\t,", key=lambda d: sum(line.count(d) >= 3 for line in text.splitlines()))
    gaze: dict[str, np.ndarray] = {}
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
    rows, order, start = [[cell.strip() for cell in row] for row in reader], [0, 1, 2, 3], 0
    for line, cells in enumerate(rows[:20], 1):  # a title may stand above the header
        if {"x", "y", "z"} <= set(header := [cell.lower() for cell in cells]):
            named = [i for i, cell in enumerate(header) if cell in ("file", "frame")]
            order, start = [named[0] if named else 0, *map(header.index, "xyz")], line
            break
    for line, cells in enumerate(rows[start:], start + 1):
        if not any(cells):
            continue
        try:
            name, *numbers = (cells[i] for i in order)
            vector = np.array([float(n.replace(",", ".").replace("\N{MINUS SIGN}", "-")) for n in numbers])
            if not 0 < (norm := np.linalg.norm(vector)) < np.inf:
                raise ValueError
        except (ValueError, IndexError) as error:
            raise InputError(f"{path}: line {line} is not a name and a direction's x, y and z: {cells[:8]}") from error
        if (name := normalize("NFC", name.replace("\\", "/"))) in gaze:
            raise InputError(f"{path}: line {line} gives {name} a second time")
        gaze[name] = vector / norm
    return gaze


def records_of(inputs: Sequence[Path], masks: Path | None = None) -> list[Record]:
    """Image files and folders. An image in no identity's folder is its own identity."""
    records = []
    for path, relative, _ in find(inputs):
        read = partial(_from_disk, path, mask_path(masks, relative) if masks else None)
        identity, person = identity_of(relative) if len(relative.parts) > 1 else (relative.stem,) * 2
        records.append(Record(relative.as_posix(), identity, person, read))
    if not records:
        raise InputError(f"{', '.join(map(str, inputs))}: no images found")
    return records


def identity_folders(root: Path) -> Iterator[Record]:
    """A folder per identity, directly or below `images`, beside optional `masks` and `gaze.csv`."""
    gaze = read_gaze(root / "gaze.csv") if (root / "gaze.csv").exists() else {}
    masks = None
    if (root / "images").is_dir():
        root, masks = root / "images", next(filter(Path.is_dir, [root / "masks"]), None)
    for record in records_of([root], masks):
        yield replace(record, gaze=gaze.get(normalize("NFC", record.name)))  # macOS stores accents apart


def openeds2019(root: Path) -> Iterator[Record]:
    """A user's two eyes are unlabelled, so here the identity is the user."""
    for split in (s for s in SPLITS if (root / s / "images").is_dir()):
        name = f"OpenEDS_{split}_userID_mapping_to_images.json"
        mapping = next(filter(Path.exists, [root / name]), root.parent / name)
        if not mapping.exists():
            raise InputError(f"{mapping}: missing; it says whose eye each image shows")
        try:
            users = {
                Path(image).stem: user["id"]
                for user in read_json(mapping)
                for image in user.get("semantic_segmenation_images") or user.get("semantic_segmentation_images", [])
            }
        except (AttributeError, KeyError, TypeError) as error:
            raise InputError(f"{mapping}: not a list of users with an id and their images") from error
        for path, _, _ in walk(root / split / "images", IMAGES):
            if path.stem not in users:
                raise InputError(f"{mapping}: names no user for {path.name}")
            labels = root / split / "labels" / f"{path.stem}.npy"
            read = partial(_from_disk, path, labels if labels.exists() else None)
            yield Record(f"{split}/{path.name}", users[path.stem], users[path.stem], read, None, split)


def openeds2020(root: Path) -> Iterator[Record]:
    """Users are not published, so a sequence stands for one."""
    for split in (s for s in SPLITS if (root / s / "sequences").is_dir()):
        for sequence in filter(Path.is_dir, visible(root / split / "sequences")):
            labels, name = root / split / "labels" / f"{sequence.name}.txt", f"{split}/{sequence.name}"
            gaze = {Path(frame).stem.lstrip("0"): vector for frame, vector in read_gaze(labels).items()}
            for path, _, _ in walk(sequence, IMAGES):
                if (vector := gaze.get(path.stem.lstrip("0"))) is None:
                    raise InputError(f"{labels}: has no row for {path.name}")
                yield Record(f"{name}/{path.name}", name, name, partial(_from_disk, path, None), vector, split)


def layout_of(data: str) -> tuple[str, Path]:
    """Which reader fits `data`, and the folder that it starts from."""
    root = Path(data)
    if data.partition(":")[0] == "rendered":
        return "rendered", root
    if not root.is_dir():
        raise InputError(f"{data}: neither a folder nor rendered[:scanner|headset|tracker|any]")
    for folder in (root, root / "Semantic_Segmentation_Dataset", root / "openEDS2020-GazePrediction"):
        if any((folder / split / "sequences").is_dir() for split in SPLITS):
            return "OpenEDS2020", folder
        if any((folder / split / "images").is_dir() for split in SPLITS):
            return "OpenEDS2019", folder
    return "folders", root


def open_dataset(data: str, *, people: int = 30, shots: int = 6, setup: Setup = "scanner", **more: Any) -> list[Record]:
    """`data` is a folder in any known layout, or `rendered[:setup]`, to which the other arguments apply."""
    layout, root = layout_of(data)
    if layout == "rendered":
        if (chosen := data.partition(":")[2] or setup) not in get_args(Setup):
            raise InputError(f"{data}: the set-ups are {', '.join(get_args(Setup))}")
        return rendered(people, shots, cast(Setup, chosen), **more)
    readers: dict[str, Callable[[Path], Iterator[Record]]] = {"OpenEDS2019": openeds2019, "OpenEDS2020": openeds2020}
    if not (records := list(readers.get(layout, identity_folders)(root))):
        raise InputError(f"{data}: holds no images")
    return records


def fingerprint(records: Sequence[Record]) -> str:
    """Changes when files are added, removed or renamed, so that a resumed run can tell."""
    return hashlib.sha256("\n".join(record.name for record in records).encode(errors="replace")).hexdigest()[:16]


def by_identity(records: Sequence[Record]) -> dict[str, list[int]]:
    groups = defaultdict(list)
    for index, record in enumerate(records):
        groups[record.identity].append(index)
    return dict(groups)


def split_by_image(records: Sequence[Record], seed: int = 42) -> tuple[list[Record], list[Record]]:
    """The paper's split for recognition: a fifth of each identity's images, if it has three, are for testing."""
    rng, train, test = np.random.default_rng(seed), list[Record](), list[Record]()
    for indices in by_identity(records).values():
        if len(indices) > 2:
            held = set(rng.choice(indices, max(1, round(len(indices) / 5)), replace=False))
            for index in indices:
                (test if index in held else train).append(records[index])
    if len(test) < 2 or test[0].identity == test[-1].identity:
        raise InputError("the data needs two identities or more with at least three images each")
    return train, test


def split_by_person(records: Sequence[Record], seed: int = 42) -> tuple[list[Record], list[Record]]:
    """The publisher's training and test splits, or else a fifth of the people held out."""
    present = {record.split for record in records}
    if "train" in present and len(present) > 1:
        held = "test" if "test" in present else "validation"
        return [r for r in records if r.split == "train"], [r for r in records if r.split == held]
    people = sorted({record.person for record in records})
    if len(people) < 2:
        raise InputError("the data needs two people or more, so that one can be held out")
    unseen = set(np.random.default_rng(seed).choice(people, max(1, len(people) // 5), replace=False))
    return [r for r in records if r.person not in unseen], [r for r in records if r.person in unseen]
