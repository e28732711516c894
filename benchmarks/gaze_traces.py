"""Reading public recordings of real people's gaze, which have no pictures. `benchmarks.movements` names the sources."""

import re
import tarfile
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np

from irisjax.audit.habits import RATE, Trace

SEARCH_PIXELS_A_DEGREE = 45.0  # as the files of the visual search state it
CUEING_PIXELS_A_DEGREE = 35.0
FAST_SHARE = 0.6  # of a saccade's way, which is taken to be made at its peak speed


class Recorded(NamedTuple):
    """One sitting of one person."""

    person: str
    sitting: str
    trace: Trace


class Knot(NamedTuple):
    """A point through which a trace runs. What is not known is NaN."""

    milliseconds: float
    x: float
    y: float
    pupil: float = np.nan


def _numbers(line: str) -> list[float]:
    return [np.nan if word == "." else float(word) for word in line.split()[2:]]


def _saccade_knots(line: str) -> list[Knot]:
    """Return a saccade that has the stated ends, length and peak speed."""
    start, end, _, x0, y0, x1, y1, degrees, peak_speed = _numbers(line)
    fast_milliseconds = min(1000 * FAST_SHARE * degrees / max(peak_speed, 1), FAST_SHARE * (end - start))
    times = [start, (start + end - fast_milliseconds) / 2, (start + end + fast_milliseconds) / 2, end]
    shares = [0, (1 - FAST_SHARE) / 2, (1 + FAST_SHARE) / 2, 1]
    return [
        Knot(time, x0 + share * (x1 - x0), y0 + share * (y1 - y0)) for time, share in zip(times, shares, strict=True)
    ]


def _trial_samples(lines: list[str], fixations_alone: bool) -> np.ndarray:
    """Return `[T, 3]`: the place and the pupil's size that an EyeLink's events describe, at `RATE`."""
    knots = []
    blinks = []
    for line in lines:
        if line.startswith("EFIX"):
            start, end, _, x, y, pupil = _numbers(line)
            knots += [Knot(start, x, y), Knot(end, x, y)] if fixations_alone else [Knot((start + end) / 2, x, y, pupil)]
        elif line.startswith("ESACC") and not fixations_alone:
            knots += _saccade_knots(line)
        elif line.startswith("EBLINK") and not fixations_alone:
            blinks.append(_numbers(line)[:2])
    if not knots:
        return np.empty((0, 3))
    milliseconds, *columns = np.array(knots).T
    times = np.arange(milliseconds[0], milliseconds[-1], 1000 / RATE)
    samples = np.full((len(times), 3), np.nan)
    for number, column in enumerate(columns):
        if (is_known := np.isfinite(column + milliseconds)).any():
            samples[:, number] = np.interp(times, milliseconds[is_known], column[is_known])
    for start, end in blinks:
        samples[(times >= start) & (times <= end)] = np.nan
    return samples


def _screen_width(path: Path) -> int:
    stated = re.search(r"GAZE_COORDS \S+ \S+ (\d+)", path.read_text(errors="replace"))
    return int(stated[1]) + 1 if stated else 0


def visual_search(folder: Path, screen_width: int, fixations_alone: bool) -> Iterator[Recorded]:
    """Yield both sittings of all who had this screen twice. The traces are drawn from recorded events."""
    paths = [path for path in sorted(folder.glob("*/lineseg/*.asc")) if _screen_width(path) == screen_width]
    sittings = Counter(path.parent for path in paths)
    for path in paths:
        if sittings[path.parent] == 2:
            trials = re.findall(r"^START.*?^END", path.read_text(errors="replace"), re.DOTALL | re.MULTILINE)
            samples = np.concatenate([_trial_samples(trial.splitlines(), fixations_alone) for trial in trials])
            trace = Trace(np.arange(len(samples)) / RATE, samples[:, :2] / SEARCH_PIXELS_A_DEGREE, samples[:, 2])
            yield Recorded(path.parents[1].name, path.stem, trace)


def _edf_samples(archive: Path) -> np.ndarray:
    """Return `[T, 4]`: time, place and the pupil's area. Reading takes seconds, so they are kept beside the archive."""
    kept = archive.with_suffix(".npy")
    if not kept.exists():
        import eyelinkio

        with TemporaryDirectory() as temporary, tarfile.open(archive) as files:
            files.extractall(temporary, filter="data")
            edf = eyelinkio.read_edf(next(Path(temporary).glob("*.edf")))
        samples = np.vstack([edf["times"], edf["samples"]]).T
        np.save(kept, samples[:: round(edf["info"]["sfreq"] / RATE)])
    return np.load(kept)


def cueing(folder: Path) -> Iterator[Recorded]:
    """Yield both sittings of everyone, at the rate of a head-mounted tracker."""
    for archive in sorted(folder.glob("*.edf.tar.lzma")):
        samples = _edf_samples(archive)
        sitting = archive.name.partition(".")[0]
        trace = Trace(samples[:, 0], samples[:, 1:3] / CUEING_PIXELS_A_DEGREE, np.sqrt(samples[:, 3]))
        yield Recorded(sitting[:-1], sitting, trace)
