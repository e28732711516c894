"""Which original each shared picture or video was made from, and whose it is."""

import logging
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cache
from itertools import islice
from pathlib import Path, PurePosixPath
from typing import NamedTuple, TypeVar

import numpy as np

from irisjax.audit.folder import name_in, portable_name
from irisjax.data.datasets import identity_of
from irisjax.data.files import file_digest
from irisjax.data.images import IMAGE_SUFFIXES, read_image
from irisjax.data.listing import scan
from irisjax.data.media import Video, is_media, probe
from irisjax.data.names import Renaming, read_names
from irisjax.data.recording_folder import is_scene_video, recording_in
from irisjax.data.trackers import camera_of, tracker_of_eye_video
from irisjax.errors import InputError
from irisjax.evaluation.trials import Provenance, plan_trials

log = logging.getLogger(__name__)
T = TypeVar("T")

MOST_PEOPLE = 150  # every sitting is compared with every other, so a larger study is sampled
MOST_SITTINGS = 6  # of each eye


class Pair(NamedTuple):
    """A shared picture or video and its original, each with its name below its folder."""

    name: str
    output: Path
    original_name: str
    original: Path
    source: Provenance


class Pairing(NamedTuple):
    """The pairs, and the names of what is left over on either side."""

    pairs: list[Pair]
    outputs_without_original: list[str]
    originals_without_output: list[str]
    left_out: list[str]  # originals in folders without any eye, such as stimuli, which need no output


def _eye_files(top: Path) -> dict[str, Path]:
    """Return the pictures and videos at or below `top` that should show eyes, by their names below it."""
    listing = scan(top)
    for error in listing.errors:
        log.error("%s", error)
    recording_at = cache(recording_in)
    files = {}
    for path in filter(is_media, listing.files):
        recording = recording_at(path.parent)
        is_picture_of_recording = recording and recording.is_certain and path.suffix.lower() in IMAGE_SUFFIXES
        if not is_picture_of_recording and not is_scene_video(path):
            files[name_in(top if top.is_dir() else top.parent, path)] = path
    return files


def _source_by_folders(name: str) -> Provenance:
    """Each first folder is a person. Folders such as `101L` and `101R` are one, and so is a folder without others."""
    relative = Path(name)
    identity, person = identity_of(relative) if len(relative.parts) > 1 else ("", "")
    sitting = relative.parent if tracker_of_eye_video(relative) else relative
    return Provenance((identity, camera_of(relative)), person, sitting)


def _source_by_row(row: Renaming) -> Provenance:
    relative = Path(row.original)
    eye, person, _, _ = _source_by_folders(row.original)
    if len(relative.parts) == 1:
        person = row.input
    elif row.participant != relative.parts[0]:  # the command named each participant's folder
        person = row.participant
    return Provenance(eye, person, row.sitting, row.synthetic_person)


def _originals_of(rows: Sequence[Renaming], originals: Mapping[str, Path]) -> Iterator[tuple[Renaming, str]]:
    """Find each row's original by its contents, so that it may have been moved or renamed, and may not have changed."""
    by_digest = defaultdict(list)
    for name, path in originals.items():
        with suppress(OSError):
            by_digest[file_digest(path)].append(name)
    for row in rows:
        if copies := by_digest[row.digest]:
            original = next((copy for copy in copies if copy.endswith(portable_name(row.original))), copies[0])
            copies.remove(original)
            yield row, original


def _by_names(outputs: Mapping[str, Path], originals: Mapping[str, Path]) -> dict[str, str]:
    """Pair files one to one by their paths: `a.jpg` with itself, or else `a.jpg.png`, or else `a.png`."""

    def stem(name: str) -> str:
        return str(PurePosixPath(name).with_suffix(""))

    paired: dict[str, str] = {}
    for output_key, original_key in ((str, str), (stem, str), (stem, stem)):
        taken = set(paired.values())
        free = {original_key(name): name for name in originals if name not in taken}
        for name in outputs:
            if name not in paired and output_key(name) in free:
                paired[name] = free.pop(output_key(name))
    return paired


def pair_files(original: Path, anonymized: Path, root: Path, but_not: Collection[str] = ()) -> Pairing:
    """Pair the files of two folders, or two files.

    Args:
        original: A file or a folder.
        anonymized: A file or a folder.
        root: The whole shared folder, which is `anonymized` or holds it.
        but_not: The names of shared files that are no outputs.
    """
    outputs = {name: path for name, path in _eye_files(root).items() if name not in but_not}
    if anonymized != root:
        outputs = {name: path for name, path in outputs.items() if path.is_relative_to(anonymized.resolve())}
    originals = _eye_files(original)
    if original.resolve() in (shared := root.resolve()).parents:
        originals = {name: path for name, path in originals.items() if not path.resolve().is_relative_to(shared)}
    if not originals:
        raise InputError(f"{original}: holds no picture or video")

    if rows := read_names(root):
        wanted = [row for row in rows if not row.output or portable_name(row.output) in outputs]
        found = [(portable_name(row.output), own, _source_by_row(row)) for row, own in _originals_of(wanted, originals)]
    else:
        are_files = original.is_file() and anonymized.is_file()
        by_name = dict(zip(outputs, originals, strict=False)) if are_files else _by_names(outputs, originals)
        found = [(name, own, _source_by_folders(own)) for name, own in by_name.items()]
    return Pairing(
        [Pair(name, outputs[name], own, originals[own], source) for name, own, source in sorted(found) if name],
        outputs_without_original=sorted(outputs.keys() - {name for name, _, _ in found}),
        originals_without_output=sorted(originals.keys() - {own for _, own, _ in found}),
        left_out=sorted(own for name, own, _ in found if not name),
    )


def sample_for_linking(pairs: Sequence[Pair], files_a_sitting: int) -> list[Pair]:
    """Return the pairs in which to tell people apart. There are none unless two people have two sittings each."""
    trials = plan_trials([pair.source for pair in pairs])
    people = np.random.default_rng(0).permutation(trials.person_count)[: MOST_PEOPLE if trials.rounds else 0]
    taken: dict[int, Counter[int]] = defaultdict(Counter)  # how many files of each eye's sittings
    chosen = []
    for number in np.flatnonzero(np.isin(trials.people, people)).tolist():
        sittings, sitting = taken[trials.identities[number]], trials.sittings[number]
        if (sitting in sittings or len(sittings) < MOST_SITTINGS) and sittings[sitting] < files_a_sitting:
            sittings[sitting] += 1
            chosen.append(pairs[number])
    return chosen


def spread_evenly(items: Sequence[T], count: int) -> list[T]:
    """Return up to `count` of the items, each from the middle of an equal share."""
    count = min(count, len(items))
    return [items[(2 * number + 1) * len(items) // (2 * count)] for number in range(count)]


def frames_at(path: Path, numbers: Sequence[int]) -> Iterator[np.ndarray]:
    """Yield a picture, or some frames of a video in order. What cannot be read is left off the end."""
    with suppress(InputError):
        if probe(path).is_video:
            yield from (frame.image for frame in islice(Video(path).frames(set(numbers)), len(numbers)))
        else:
            yield read_image(path)


def frame_count(path: Path) -> int:
    """Return how many frames a video has, 1 for a picture, and 0 for a video that cannot be opened."""
    with suppress(InputError):
        return Video(path).frame_count if probe(path).is_video else 1
    return 0
