"""Which original each file of a shared folder was made from, and whose it is."""

import os
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from irisjax.data.datasets import identity_of
from irisjax.data.files import file_digest
from irisjax.data.media import is_media
from irisjax.data.names import Renaming, read_names
from irisjax.data.recording_folder import is_scene_video, recording_in
from irisjax.data.trackers import camera_of

_recording_in = lru_cache(maxsize=64)(recording_in)


class Origin(NamedTuple):
    """Where an output came from."""

    original: Path
    participant: str  # the same for all originals if the folders tell no people apart
    eye: str  # which of the participant's eyes or cameras, as far as the names tell
    sitting: str
    link: str | None  # the same for outputs that were drawn as one person on purpose


def absolute(path: Path) -> Path:
    """Return the absolute path. A link keeps its own name."""
    return Path(os.path.abspath(path))  # noqa: PTH100


def below(path: Path, top: Path) -> Path:
    """Return a file's path below `top`, or its name if it is `top` itself."""
    return Path(path.name) if absolute(path) == absolute(top) else absolute(path).relative_to(absolute(top))


def eye_files(paths: Iterable[Path]) -> list[Path]:
    """Return the pictures and videos that should show eyes. Of a tracker's recording, those are its eye videos."""
    _recording_in.cache_clear()
    chosen = []
    for path in filter(is_media, paths):
        recording = _recording_in(path.parent)
        is_other_camera = recording is not None and recording.is_certain and path not in recording.eye_videos
        if not is_other_camera and not is_scene_video(path):
            chosen.append(path)
    return chosen


def _eye_and_person(relative: Path) -> tuple[str, str]:
    identity, person = identity_of(relative) if len(relative.parts) > 1 else ("", "")
    return f"{identity}/{camera_of(relative)}", person


def _origin_by_folders(original: Path, top: Path, per_participant: bool) -> Origin:
    relative = below(original, top)
    eye, person = _eye_and_person(relative)
    recording = _recording_in(original.parent)
    sitting = relative.parent if recording and original in recording.eye_videos else relative
    return Origin(original, person, eye, sitting.as_posix(), link=person if per_participant else None)


class _Originals:
    """Finds the original that a row of the owner's table speaks of, even if it has been moved since."""

    def __init__(self, paths: Sequence[Path], top: Path) -> None:
        self._paths = paths
        self._by_place = {os.path.realpath(path): path for path in paths}
        self._by_relative = {below(path, top).as_posix(): path for path in paths}
        self._by_digest: dict[str, list[Path]] | None = None

    def _with_digest(self, digest: str) -> list[Path]:
        if self._by_digest is None:
            self._by_digest = defaultdict(list)
            for path in self._paths:
                with suppress(OSError):
                    self._by_digest[file_digest(path)].append(path)
        return self._by_digest.get(digest, [])

    def find(self, row: Renaming) -> Path | None:
        given = Path(row.input)
        for place in (given / row.original, given):
            if found := self._by_place.get(os.path.realpath(place)):
                return found
        copies = self._with_digest(row.digest)
        at_same_path = self._by_relative.get(row.original)
        if copies:
            return at_same_path if at_same_path in copies else copies[0]
        return None if given.exists() else at_same_path  # an input that is still there was simply not given


def _participant_of(row: Renaming) -> str:
    """Return the person of a row. A flat input counts as one, and so do folders such as `101L` and `101R`."""
    relative = Path(row.original)
    if len(relative.parts) == 1:
        return row.input
    _, person = identity_of(relative)
    return person if row.participant == relative.parts[0] else row.participant


def _by_table(
    outputs: Sequence[Path], root: Path, table: Sequence[Renaming], originals: _Originals
) -> dict[Path, Origin]:
    rows = {row.output: row for row in table}
    origins = {}
    for output in outputs:
        row = rows.get(below(output, root).as_posix())
        if row is not None and (original := originals.find(row)):
            eye, _ = _eye_and_person(Path(row.original))
            origins[output] = Origin(original, _participant_of(row), eye, row.sitting, row.synthetic_person)
    return origins


def _by_names(outputs: Mapping[Path, Path], originals: Mapping[Path, Path]) -> dict[Path, Path]:
    """Pair files one to one by their keys, the relative paths: `a.jpg` with itself, `a.jpg.png` or `a.png`."""
    free = dict(originals)
    paired = {}
    for relative, output in outputs.items():
        if relative in free:
            paired[output] = free.pop(relative)
    for relative, output in outputs.items():
        if output not in paired and relative.with_suffix("") in free:
            paired[output] = free.pop(relative.with_suffix(""))
    by_stem = {relative.with_suffix(""): original for relative, original in free.items()}
    for relative, output in outputs.items():
        if output not in paired and relative.with_suffix("") in by_stem:
            paired[output] = by_stem.pop(relative.with_suffix(""))
    return paired


def pair_files(
    originals: Sequence[Path],
    outputs: Sequence[Path],
    *,
    original: Path,
    anonymized: Path,
    root: Path,
    settings: Mapping[str, Any],
) -> dict[Path, Origin]:
    """Return the origin of each output that has one.

    Args:
        originals: The pictures and videos below `original`.
        outputs: Those below `anonymized`.
        original: A file or a folder.
        anonymized: A file or a folder.
        root: The anonymiser's folder that holds `anonymized`, or `anonymized` itself.
        settings: That folder's `run.json`, or nothing for another tool's output.
    """
    table = read_names(root) if root.is_dir() else None
    origins = _by_table(outputs, root, table or [], _Originals(originals, original))
    unpaired = [output for output in outputs if output not in origins]
    taken = {origin.original for origin in origins.values()}
    free = [path for path in originals if path not in taken]

    if original.is_file() and anonymized.is_file():
        paired = dict(zip(unpaired, originals, strict=False))
    elif not settings.get("neutral_names"):
        names = {below(path, original): path for path in free}
        paired = _by_names({below(output, root): output for output in unpaired}, names)
        paired = paired or _by_names({below(output, anonymized): output for output in unpaired}, names)
    else:
        paired = {}  # neutral names say nothing without their table
    per_participant = bool(settings.get("per_participant"))
    return origins | {output: _origin_by_folders(path, original, per_participant) for output, path in paired.items()}
