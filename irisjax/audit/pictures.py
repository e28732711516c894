"""Going through the table, and checking each picture and video that it names."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from irisjax.audit.folder import SharedFolder
from irisjax.audit.problems import Checked, Finding, Flaw, Problem, finding_of
from irisjax.audit.redrawing import check_png, check_video
from irisjax.audit.table import Line, frames_of, is_video, lines_by_file
from irisjax.data.shared_folder import TABLE
from irisjax.data.trackers import tracker_of_eye_video
from irisjax.parallel.cores import chunks, process_map
from irisjax.runs.progress import progress

PICTURE = "a picture drawn from the table"
VIDEO = "a video drawn from the table"
PICTURES_AT_ONCE = 8


class _Picture(NamedTuple):
    name: str
    path: Path
    lines: list[Line]


def _is_neutral(name: str, public_names: Sequence[str]) -> bool:
    label = "|".join(["[0-9]{1,7}", *public_names])
    path = PurePosixPath(name)
    is_trackers = is_video(name) and tracker_of_eye_video(Path(path.name)) is not None
    is_neutral_file = is_trackers or re.fullmatch(f"([0-9]{{6}}-)?({label})", path.stem)
    return bool(is_neutral_file) and all(re.fullmatch(label, folder) for folder in path.parent.parts)


def _check_picture(picture: _Picture, scope: str) -> None:
    (frame,) = frames_of(picture.name, picture.lines, scope)
    check_png(picture.path, frame)


def _check_pictures(scope: str, pictures: Sequence[_Picture]) -> list[Finding]:
    return [finding_of(picture.name, PICTURE, partial(_check_picture, picture, scope)) for picture in pictures]


def _problem_with_name(name: str, runs_of_lines: int, folder: SharedFolder) -> Problem | None:
    if name not in folder.files:
        return Problem(name, Flaw.MISSING, "has rows in frames.csv, but is not there")
    if runs_of_lines > 1:
        return Problem(name, Flaw.EXTRA, "has rows in several places of frames.csv")
    is_allowed = not folder.settings.neutral_names or _is_neutral(name, folder.declared.public_names)
    if not name.endswith((".png", ".mp4")) or not is_allowed:
        return Problem(name, Flaw.FOREIGN, "has a name that the anonymiser does not give")
    return None


def check_table_and_pictures(folder: SharedFolder) -> Iterator[Finding]:
    """Check `frames.csv`, and every picture and video that it describes."""
    if TABLE not in folder.files:
        yield Problem(TABLE, Flaw.MISSING, "is not there, so the run of `irisjax anonymize` may be unfinished")
        return
    table = folder.files[TABLE]
    names: Counter[str] = Counter()
    finding = finding_of(TABLE, "the table", lambda: names.update(name for name, _ in lines_by_file(table)))
    yield finding
    if not isinstance(finding, Checked):
        return
    problems = list(filter(None, (_problem_with_name(name, count, folder) for name, count in names.items())))
    yield from problems
    wanted = names.keys() - {problem.file for problem in problems}

    pictures = (
        _Picture(name, folder.files[name], list(lines))
        for name, lines in lines_by_file(table)
        if name in wanted and not is_video(name)
    )
    with progress("files", len(wanted)) as advance:
        batches = chunks(pictures, PICTURES_AT_ONCE)
        for findings in process_map(partial(_check_pictures, folder.settings.scope), batches):
            yield from findings
            advance(len(findings))
        for name, lines in lines_by_file(table):
            if name in wanted and is_video(name):
                frames = frames_of(name, lines, folder.settings.scope)
                yield finding_of(name, VIDEO, partial(check_video, folder.files[name], frames, folder.settings))
                advance(1)
