"""A shared folder's videos as takes: each is a recording with all its parts and cameras, or one plain video."""

import csv
import itertools
import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from irisjax.data.files import unguarded
from irisjax.data.shared_folder import TABLE, Settings
from irisjax.data.trackers import camera_of, tracker_of_eye_video

ONLY_PARTICIPANT, ONLY_TASK = "01", "recording"


class Clip(NamedTuple):
    """A video, and where its rows lie in the table."""

    first_seconds: float
    name: str
    start: int  # in bytes
    rows: int
    eyes: int


class Take(NamedTuple):
    """What BIDS calls one task of one session."""

    path: PurePosixPath  # of the recording's folder, or of the video without its suffix
    is_recording: bool
    cameras: dict[str, list[Clip]]  # the parts of each, in the order of time

    @property
    def first_seconds(self) -> float:
        """The time of its first frame."""
        return min(clips[0].first_seconds for clips in self.cameras.values())


def _lines(table: Path, start: int = 0) -> Iterator[tuple[int, dict[str, str]]]:
    """Yield each row with the byte at which it begins, from the first row or from that byte."""
    with table.open("rb") as file:
        columns = file.readline().decode().strip().split(",")
        start = file.seek(start) if start else file.tell()
        for cells in csv.reader(line.decode() for line in iter(file.readline, b"")):
            yield start, dict(zip(columns, cells, strict=True))
            start = file.tell()


def rows_of(folder: Path, clip: Clip) -> Iterator[dict[str, str]]:
    """Yield a video's rows that have a time."""
    rows = (row for _, row in itertools.islice(_lines(folder / TABLE, clip.start), clip.rows))
    return (row for row in rows if row["time"])


def takes_in(folder: Path) -> tuple[list[Take], int]:
    """Return the takes of a shared folder, and how many of its files have no times, as pictures have none."""
    cameras: dict[tuple[PurePosixPath, bool], dict[str, list[Clip]]] = defaultdict(lambda: defaultdict(list))
    untimed = 0
    for cell, lines in itertools.groupby(_lines(folder / TABLE), lambda line: line[1]["file"]):
        name = unguarded(cell)
        start = first_time = None
        rows = eyes = 0
        for place, row in lines:
            start, first_time = start or place, first_time or row["time"]
            rows, eyes = rows + 1, max(eyes, int(row["eye"]) + 1)
        if start is None or not first_time:
            untimed += 1
            continue
        is_recording = tracker_of_eye_video(Path(name)) is not None
        path = PurePosixPath(name).parent if is_recording else PurePosixPath(name).with_suffix("")
        cameras[path, is_recording][camera_of(Path(name))].append(Clip(float(first_time), name, start, rows, eyes))
    takes = [Take(*key, {camera: sorted(own[camera]) for camera in sorted(own)}) for key, own in cameras.items()]
    return takes, untimed


class Entities(NamedTuple):
    """A take's labels in BIDS, which hold only letters, digits and the plus sign."""

    subject: str
    session: str | None
    task: str

    @property
    def stem(self) -> PurePosixPath:
        """The path below the data set with which the names of the take's files begin."""
        folders = [f"sub-{self.subject}", *([f"ses-{self.session}"] if self.session else [])]
        return PurePosixPath(*folders, "beh", "_".join([*folders, f"task-{self.task}"]))


class Labels:
    """Turns names into labels. The same name gives the same label, and no two names do."""

    def __init__(self) -> None:
        self._labels: dict[str, str] = {}
        self._taken: set[str] = set()

    def __call__(self, name: str) -> str:
        if name not in self._labels:
            plain = re.sub("[^A-Za-z0-9]", "", re.sub("^(sub|ses|task)-", "", name)) or "x"
            labels = itertools.chain([plain], (f"{plain}x{number}" for number in itertools.count(2)))
            self._labels[name] = next(label for label in labels if label.casefold() not in self._taken)
            self._taken.add(self._labels[name].casefold())
        return self._labels[name]


def top_of(take: Take, settings: Settings) -> str | None:
    """Return the name of the folder or the file that stands for a take's participant. None is the folder itself."""
    if len(take.path.parts) > 1 or (take.path.parts and take.is_recording):
        return take.path.parts[0]
    is_own_participant = not (take.is_recording or settings.folders_are_sittings or settings.per_participant)
    return f"{take.path}.mp4" if is_own_participant else None


def entities_of(takes: list[Take], settings: Settings) -> list[Entities]:
    """Return each take's labels. Of several names below a participant, the first is the session."""
    subjects, sessions, tasks = Labels(), Labels(), Labels()
    entities = []
    for take in takes:
        top = top_of(take, settings)
        below = list(take.path.parts[1:] if top else take.path.parts)
        session = sessions(below.pop(0)) if len(below) > 1 else None
        task = "+".join(map(tasks, below or [ONLY_TASK]))
        entities.append(Entities(subjects((top or ONLY_PARTICIPANT).removesuffix(".mp4")), session, task))
    return entities
