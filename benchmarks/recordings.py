"""Whether the trackers' own software reads anonymised recordings, and whether any byte gives the original away.

python -m benchmarks.recordings --neon DIR --neon-python PYTHON
python -m benchmarks.recordings --player-source DIR --player-python PYTHON --people 3 [--recordings DIR...]
"""

import gzip
import re
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from benchmarks import rendered_core
from benchmarks.common import peer
from irisjax.anonymizer.table import Scope
from irisjax.cli import run
from irisjax.cli.anonymize import anonymize
from irisjax.data.listing import scan
from irisjax.data.trackers import tracker_of_eye_video
from irisjax.data.trackers.clock import FIXED_DAY_SECONDS, NANOSECONDS
from irisjax.data.trackers.descriptions import read_fields
from irisjax.reports.tables import markdown

DESCRIPTIONS = ("info.json", "wearer.json", "template.json", "info.player.json", "info.csv", "user_info.csv")
# The fields that name a person, a device, a recording or a date.
TELLING_FIELD = re.compile(r"(?<!software.)name|id$|serial|date|_at$|system.info|device", re.IGNORECASE)
SHORTEST_SEARCHED_TEXT = 4
SHORTEST_TEXT_IN_VIDEO = 6  # compressed video holds any shorter text by chance
SAME_DATE_SECONDS = 24 * 3600
SAME_TIME_SECONDS = 1e-6


def anonymized(original: Path, out: Path, scope: Scope) -> Path:
    """Anonymise one recording, and return the folder that holds its eye videos."""
    anonymize((original,), out, scope, key=f"benchmark {original.name}")
    return next(path.parent for path in scan(out).files if tracker_of_eye_video(path))


def _telling_texts(fields: dict[str, Any]) -> Iterator[str]:
    for name, value in fields.items():
        if isinstance(value, dict):
            yield from _telling_texts(value)
        elif isinstance(value, str) and TELLING_FIELD.search(name) and len(value) >= SHORTEST_SEARCHED_TEXT:
            yield value


def _wall_clock_start(fields: dict[str, Any]) -> float | None:
    if "start_time" in fields:
        return float(fields["start_time"]) / NANOSECONDS
    seconds = fields.get("start_time_system_s", fields.get("Start Time (System)"))
    return None if seconds is None else float(seconds)


def _binary_times(contents: bytes, start: float) -> int:
    """Count the 8-byte seconds and nanoseconds, at any offset and in either byte order, within a day of `start`."""
    count = 0
    for dtype, ticks_per_second in (("<f8", 1), (">f8", 1), ("<i8", NANOSECONDS), (">i8", NANOSECONDS)):
        values = np.ndarray(max(len(contents) - 7, 0), dtype, contents, strides=1)
        with np.errstate(invalid="ignore"):
            count += int(np.count_nonzero(np.abs(values / ticks_per_second - start) < SAME_DATE_SECONDS))
    return count


def search(original: Path, out: Path) -> dict[str, int]:
    """Count the original's names, identifiers and dates in every file below `out`, names of files included.

    Compressed video holds a binary date by chance, once in some 25,000 bytes, so there only texts are searched for.
    """
    descriptions = [read_fields(original / name) for name in DESCRIPTIONS if (original / name).is_file()]
    texts = {text for fields in descriptions for text in _telling_texts(fields)}
    start = next(filter(None, map(_wall_clock_start, descriptions)))
    texts |= {str(int(start))[:-2], str(np.datetime64(int(start), "s").astype("datetime64[D]"))}
    found = {"texts searched": len(texts), "texts found": 0, "binary dates found": 0}
    for path in scan(out, hidden=True).files:
        contents = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
        contents += str(path.relative_to(out)).encode()
        shortest = SHORTEST_TEXT_IN_VIDEO if path.suffix == ".mp4" else 0
        found["texts found"] += sum(text.encode() in contents for text in texts if len(text) >= shortest)
        if path.suffix != ".mp4":
            found["binary dates found"] += _binary_times(contents, start)
    return found


def _print_search(original: Path, out: Path) -> None:
    rows = [{"in": "the original", **search(original, original)}, {"in": "the output", **search(original, out)}]
    print(markdown(rows))


def _is_same(before: np.ndarray, after: np.ndarray) -> bool:
    if before.shape != after.shape:
        return False
    if before.dtype.kind != "f":
        return bool(np.array_equal(before, after))
    return bool(np.allclose(before, after, rtol=0, atol=SAME_TIME_SECONDS, equal_nan=True))


def _print_comparison(before: dict[str, np.ndarray], after: dict[str, np.ndarray]) -> None:
    def shown(values: np.ndarray) -> str:
        return str(values.tolist()) if values.size <= 3 else f"{len(values)} rows"

    rows = []
    for name, values in before.items():
        is_same = _is_same(values, after[name])
        rows.append({"read": name, "original": shown(values), "output": "the same" if is_same else shown(after[name])})
    print(markdown(rows))


def _errors_degrees(gaze: np.ndarray, reference: np.ndarray) -> np.ndarray:
    """Return the angles between two gazes `[N, 4]` of time and direction, at the second's times after calibration."""
    reference = reference[reference[:, 0] >= rendered_core.CALIBRATION_END_SECONDS]
    nearest = np.abs(gaze[None, :, 0] - reference[:, None, 0]).argmin(1)
    cosines = (gaze[nearest, 1:] * reference[:, 1:]).sum(1)
    sines = np.linalg.norm(np.cross(gaze[nearest, 1:], reference[:, 1:]), axis=1)
    return np.degrees(np.arctan2(sines, cosines))


def gaze_anew(python: Path, source: Path, person: int, work: Path, scope: Scope) -> Iterator[dict[str, Any]]:
    """Yield how far Player's gaze from a rendered recording moves when the recording is anonymised."""
    original = work / f"rendered-{person}"
    rendered_core.render_recording(original, person)
    folders = (original, anonymized(original, work / f"output-{person}", scope))
    until = rendered_core.CALIBRATION_END_SECONDS
    shifts = (0, FIXED_DAY_SECONDS - rendered_core.START_SECONDS)
    before, after = (
        peer(python, "pupil_player.py", source=str(source), folder=str(folder), calibrate_until=until + shift)
        for folder, shift in zip(folders, shifts, strict=True)
    )
    degrees = rendered_core.gaze_degrees(person)
    seconds = rendered_core.START_SECONDS + np.arange(len(degrees)) / rendered_core.EYE_RATE
    truth = np.column_stack([seconds, [rendered_core.scene_direction(*row) for row in degrees]])
    for name in ("gaze_2d", "gaze_3d"):
        after[name][:, 0] -= shifts[1]
        moved = _errors_degrees(after[name], before[name])
        yield {
            "person": person,
            "calibration": name,
            "confident samples, original": len(before[name]),
            "output": len(after[name]),
            "output to original, median": np.median(moved),
            "95th percentile": np.percentile(moved, 95),
            "original to truth, median": np.median(_errors_degrees(before[name], truth)),
            "output to truth, median": np.median(_errors_degrees(after[name], truth)),
        }


def main(
    neon: Path | None = None,
    neon_python: Path = Path("python"),
    recordings: tuple[Path, ...] = (),
    people: int = 0,
    player_source: Path = Path("pupil"),
    player_python: Path = Path("python"),
    scope: Scope = "person",
) -> None:
    """Print what each reader finds before and after anonymising.

    Args:
        neon: A Neon recording.
        neon_python: An interpreter with pupil-labs-neon-recording.
        recordings: Recordings of Pupil Core, Invisible or Mobile, each with two eyes and a scene.
        people: How many rendered Core recordings to compute gaze from, in degrees.
        player_source: A checkout of pupil-labs/pupil.
        player_python: An interpreter with what `peers/pupil_player.py` lists.
        scope: The anonymiser's.
    """
    with TemporaryDirectory() as temporary:
        work = Path(temporary)
        for number, original in enumerate([*filter(None, [neon]), *recordings]):
            out = work / str(number)
            folders = (original, anonymized(original, out, scope))
            if original == neon:
                read = [peer(neon_python, "neon_reader.py", folder=str(folder)) for folder in folders]
            else:
                read = [
                    peer(player_python, "pupil_player.py", source=str(player_source), folder=str(folder))
                    for folder in folders
                ]
            print(f"\n{original.name}")
            _print_comparison(*read)
            _print_search(original, out)
        rows: list[dict[str, Any]] = []
        for person in range(1_000_000, 1_000_000 + people):  # no shipped model has seen these
            rows += gaze_anew(player_python, player_source, person, work, scope)
        if rows:
            print(markdown(rows))


if __name__ == "__main__":
    run(main)
