"""Reading the gaze and the events of a recording that the anonymiser has written, in constant memory."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from irisjax.data.trackers import companion, core, pldata
from irisjax.data.trackers.clock import COMPANION_CLOCK, NANOSECONDS
from irisjax.data.trackers.tracker import files_in

SAMPLES_AT_ONCE = 4096
PIXELS = "pixels of the scene's video, from its top left corner"
SHARES = "shares of the scene's width and height, from its bottom left corner"


class SceneGaze(NamedTuple):
    """Where the tracker says that the wearer looked."""

    samples: Iterator[tuple[float, float, float]]  # seconds, x and y
    units: str


class Event(NamedTuple):
    """An event or an annotation."""

    seconds: float
    duration: float
    name: str


def _companion_samples(parts: list[Path]) -> Iterator[tuple[float, float, float]]:
    for part in (part for part in parts if part.stat().st_size):
        points = np.memmap(part, list(companion.GAZE.items()), "r")
        times = np.memmap(COMPANION_CLOCK.path_for(part), COMPANION_CLOCK.dtype, "r")
        for start in range(0, len(points), SAMPLES_AT_ONCE):
            some = slice(start, start + SAMPLES_AT_ONCE)
            columns = times[some] / NANOSECONDS, points["x"][some], points["y"][some]
            yield from zip(*(column.tolist() for column in columns), strict=True)


def scene_gaze(folder: Path) -> SceneGaze | None:
    """Return a recording's gaze: the Companion app's at its highest rate, or Pupil Capture's, or else Player's."""
    numbered = {int(m[1]): path for path in files_in(folder) if (m := re.fullmatch(r"gaze ps(\d+)\.raw", path.name))}
    if parts := list(folder.glob("gaze_200hz.raw")) or [numbered[number] for number in sorted(numbered)]:
        return SceneGaze(_companion_samples(parts), PIXELS)
    if streams := [*folder.glob("gaze.pldata"), *core.GAZE_MAPPINGS.originals_in(folder)]:
        entries = (entry for entry in pldata.stream_entries(streams[0]) if "norm_pos" in entry)
        return SceneGaze(((entry["timestamp"], *entry["norm_pos"]) for entry in entries), SHARES)
    return None


def events(folder: Path) -> list[Event]:
    """Return a recording's events in the order of time, without those whose time is unknown."""
    found = []
    for path in folder.glob("event.txt"):
        times = (COMPANION_CLOCK.read(COMPANION_CLOCK.path_for(path)) / NANOSECONDS).tolist()
        names = path.read_text("utf-8").splitlines()
        found += [Event(seconds, 0.0, name) for seconds, name in zip(times, names, strict=True)]
    for path in folder.glob("annotation*.pldata"):
        found += [
            Event(e["timestamp"], e.get("duration", 0.0), e.get("label", "")) for e in pldata.stream_entries(path)
        ]
    return sorted(event for event in found if event.seconds)
