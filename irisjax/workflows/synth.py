"""Writing rendered eyes as a data set or as videos."""

from collections.abc import Iterator
from fractions import Fraction
from functools import partial
from pathlib import Path
from typing import Any

from irisjax.data.datasets import FIRST_UNSEEN_PERSON
from irisjax.data.encoding import video_writer
from irisjax.data.files import write_csv
from irisjax.data.images import write_image
from irisjax.data.timeline import Stamp
from irisjax.errors import check_range
from irisjax.eye import Eye
from irisjax.parallel.cores import thread_map
from irisjax.reports.geometry import GEOMETRY_COLUMNS, geometry_rows
from irisjax.runs.progress import tracked
from irisjax.runs.work import work_folder
from irisjax.synth.pose import Pose
from irisjax.synth.render import Setup, portrait, pose_of, recording

FRAMES_PER_SECOND = 200
COLUMNS = ("file", "x", "y", "z", *(column for column in GEOMETRY_COLUMNS if column != "file"))


def _row(name: str, eye: Eye, pose: Pose) -> dict[str, Any]:
    x, y, z = pose.gaze
    return {"file": name, "x": x, "y": y, "z": z, **geometry_rows([eye])[0]}


def _write_pictures(out: Path, setup: Setup, shots: int, number: int) -> list[dict[str, Any]]:
    person = FIRST_UNSEEN_PERSON + number
    rows = []
    for shot in range(shots):
        eye = portrait(person, shot, setup)
        name = f"{number:04}/{shot:03}.png"
        write_image(out / "images" / name, eye.image)
        write_image(out / "masks" / name, eye.labels)
        rows.append(_row(name, eye, pose_of(person, shot, setup)))
    return rows


def _write_video(out: Path, setup: Setup, frames: int, number: int) -> list[dict[str, Any]]:
    name = f"{number:04}.mp4"
    rows = []
    with video_writer(out / "videos" / name) as write_picture, video_writer(out / "labels" / name) as write_labels:
        for frame, (eye, pose) in enumerate(recording(FIRST_UNSEEN_PERSON + number, frames, setup, FRAMES_PER_SECOND)):
            stamp = Stamp(frame, 1, Fraction(1, FRAMES_PER_SECOND))
            write_picture(eye.image, stamp)
            write_labels(eye.labels, stamp)
            rows.append(_row(name, eye, pose) | {"frame": frame, "time": stamp.seconds})
    return rows


def write_rendered_eyes(out: Path, *, people: int, shots: int, frames: int, setup: Setup, first: int) -> None:
    """Write `shots` pictures of each person, or one video if `frames` is not zero, and `gaze.csv`."""
    check_range("people", people, at_least=1)
    check_range("shots", shots, at_least=1)
    check_range("frames", frames, at_least=0)
    check_range("seed", first, at_least=0)
    settings = {"command": "synth", "people": people, "shots": shots, "frames": frames, "setup": setup, "seed": first}
    write_person = partial(_write_video, out, setup, frames) if frames else partial(_write_pictures, out, setup, shots)

    def rows() -> Iterator[dict[str, Any]]:
        for person_rows in tracked(thread_map(write_person, range(first, first + people)), "people", people):
            yield from person_rows

    with work_folder(out, settings):
        write_csv(out / "gaze.csv", COLUMNS, rows())
