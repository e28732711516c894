"""The files of a data set in BIDS 1.11, with eye tracking (https://bids-specification.readthedocs.io)."""

import csv
import gzip
import io
import itertools
import logging
import os
import statistics
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from irisjax import __version__
from irisjax.data.files import atomic_write, check_local, unguarded, write_json, write_text
from irisjax.data.shared_folder import PARTICIPANTS, TABLE, read_settings
from irisjax.data.trackers import eye_camera, playback
from irisjax.errors import InputError
from irisjax.runs.progress import tracked
from irisjax.workflows.export.takes import Clip, Take, entities_of, rows_of, takes_in, top_of

log = logging.getLogger(__name__)

BIDS_VERSION = "1.11.0"
MISSING = "n/a"
UNKNOWN_SIDE = "cyclopean"  # BIDS requires a side, and has no word for one that is not known
STEPS_FOR_RATE = 1000
QUICK_COMPRESSION = 1
TIME = {"Description": "Seconds since the first frame of this task's eye videos.", "Units": "s"}
FROM_REST = "Direction of gaze from its median in the sitting, towards the {} of an upright picture of the eye."
EYE_COLUMNS = {
    "timestamp": TIME,
    "x_coordinate": {"Description": FROM_REST.format("right") + " That is the person's left.", "Units": "deg"},
    "y_coordinate": {"Description": FROM_REST.format("bottom"), "Units": "deg"},
    "pupil_size": {"Description": "The pupil's diameter over its median in the sitting.", "Units": "arbitrary"},
    "openness": {"Description": "The gap between the lids over its usual size.", "Units": "arbitrary"},
    "blink": {"Description": "1 where the eye is shut, and otherwise 0."},
    "confidence": {"Description": "1 for a good measurement, 0.5 for a doubtful one, and 0 for none."},
}
EVENT_COLUMNS = {"trial_type": {"Description": "The event's name. The same name is the same event for everyone."}}
README = f"""Eye movements, gaze and events that irisjax {__version__} exported from an anonymised folder.

Each recording-eyeN file is one eye, as irisjax measured it in the eye video, or the tracker's own gaze in the scene.
Its JSON file says which. An eye's direction and pupil size are relative to their medians in the sitting, so they
cannot be compared between sittings or people. Their changes can. Samples are not evenly spaced: use their timestamps.

Eye movements can identify people. This is pseudonymous personal data, so use it only as its owner permits.
"""

Reading = tuple[float, Sequence[object]]  # seconds, and the other columns


def _write_tsv(path: Path, rows: Iterable[Sequence[object]]) -> None:
    lines = ("\t".join(" ".join(str(cell).split()) or MISSING for cell in row) + "\n" for row in rows)
    write_text(path, "".join(lines))


def _write_physio(stem: Path, samples: Iterator[Reading], origin: float, fields: Mapping[str, object]) -> bool:
    """Write one stream and its description, and return whether it had the two samples that give it a rate."""
    first = list(itertools.islice(samples, STEPS_FOR_RATE))
    steps = [later - earlier for (earlier, _), (later, _) in itertools.pairwise(first) if later > earlier]
    if not steps:
        return False
    timing = {"SamplingFrequency": round(1 / statistics.median(steps), 2), "StartTime": round(first[0][0] - origin, 6)}
    write_json(Path(f"{stem}_physio.json"), {"PhysioType": "eyetrack", **timing, **fields})
    with (
        Path(f"{stem}_physio.tsv.gz").open("wb") as file,
        io.TextIOWrapper(gzip.GzipFile("", "wb", QUICK_COMPRESSION, file, mtime=0), "utf-8", newline="") as lines,
    ):
        for seconds, cells in itertools.chain(first, samples):
            lines.write("\t".join([f"{seconds - origin:.6f}", *(str(cell) or MISSING for cell in cells)]) + "\n")
    return True


def _eye_samples(folder: Path, clips: Sequence[Clip], eye: int) -> Iterator[Reading]:
    sign = -1 if eye_camera(Path(clips[0].name)).upside_down else 1
    for row in (row for clip in clips for row in rows_of(folder, clip) if int(row["eye"]) == eye):
        direction = [row[column] and sign * float(row[column]) for column in ("yaw", "pitch")]
        yield float(row["time"]), [*direction, row["pupil_size"], row["openness"], row["blink"], row["confidence"]]


def _streams(folder: Path, take: Take, stated: Sequence[str]) -> Iterator[tuple[Iterator[Reading], dict[str, object]]]:
    """Yield the samples and the description of each eye, and then of the tracker's own gaze."""
    for clips in take.cameras.values():
        count = max(clip.eyes for clip in clips)
        named = [take.path.name] if take.path.name in ("left", "right") else stated
        sides = eye_camera(Path(clips[0].name)).sides or named
        for eye in range(count):
            side = sides[eye] if len(sides) == count else None
            note = "One eye, from its video." + ("" if side else " It is not known which, whatever RecordedEye says.")
            fields = {"Description": note, "RecordedEye": side or UNKNOWN_SIDE, "SampleCoordinateSystem": "eye-in-head"}
            yield _eye_samples(folder, clips, eye), {**fields, "Columns": list(EYE_COLUMNS), **EYE_COLUMNS}
    if take.is_recording and (gaze := playback.scene_gaze(folder / take.path)):
        units = "pixel" if gaze.units == playback.PIXELS else "arbitrary"
        place = {"Description": f"Gaze in {gaze.units}.", "Units": units}
        columns = {"timestamp": TIME, "x_coordinate": place, "y_coordinate": place}
        fields = {
            "Description": "The tracker's own gaze in the picture of its scene camera, which moves with the head."
        }
        fields |= {"RecordedEye": "cyclopean", "SampleCoordinateSystem": "custom"}
        samples = ((seconds, (f"{x:.7g}", f"{y:.7g}")) for seconds, x, y in gaze.samples if seconds)
        yield samples, {**fields, "Columns": list(columns), **columns}


def _write_take(folder: Path, take: Take, stem: Path, task: str, sides: Sequence[str]) -> int:
    """Write a take's streams and events, and return for how many eyes the side is not known."""
    unknown_sides = 0
    for number, (samples, fields) in enumerate(_streams(folder, take, sides), start=1):
        recording = Path(f"{stem}_recording-eye{number}")
        if _write_physio(recording, samples, take.first_seconds, {"TaskName": task, **fields}):
            unknown_sides += (fields["RecordedEye"], fields["SampleCoordinateSystem"]) == (UNKNOWN_SIDE, "eye-in-head")
    if take.is_recording and (events := playback.events(folder / take.path)):
        rows = [(f"{event.seconds - take.first_seconds:.6f}", event.duration, event.name) for event in events]
        _write_tsv(Path(f"{stem}_events.tsv"), [("onset", "duration", *EVENT_COLUMNS), *rows])
        write_json(Path(f"{stem}_events.json"), {"TaskName": task, **EVENT_COLUMNS})
    return unknown_sides


def _write_participants(folder: Path, subjects: Mapping[str, str | None], out: Path) -> None:
    """Write a row for each subject, which is given with its name in the shared folder."""
    columns: list[str] = []
    facts = {}
    if (folder / PARTICIPANTS).is_file():
        with (folder / PARTICIPANTS).open(encoding="utf-8", newline="") as lines:
            (_, *columns), *rows = ([unguarded(cell) for cell in row] for row in csv.reader(lines))
        facts = {name: cells for name, *cells in rows}
    table = [
        [f"sub-{subject}", *facts.get(subjects[subject] or ".", [""] * len(columns))] for subject in sorted(subjects)
    ]
    _write_tsv(out / "participants.tsv", [["participant_id", *columns], *table])
    if columns:
        write_json(out / "participants.json", {column: {"Description": "As the owner gave it."} for column in columns})


def export_bids(folder: Path, out: Path, sides: Sequence[str] = ()) -> None:
    """Write a shared folder as a new BIDS data set. `sides` are those of the eyes in a plain video, from its left."""
    settings = read_settings(folder)
    check_local(out)
    if not (folder / TABLE).is_file():
        raise InputError(f"{folder / TABLE}: is not there, so the run of `irisjax anonymize` may be unfinished")
    if os.path.lexists(out):
        raise InputError(f"{out}: exists; remove it or choose another name")
    if out.resolve().is_relative_to(folder.resolve()):
        raise InputError(f"{out}: lies inside {folder}; choose another folder")
    try:
        takes, untimed = takes_in(folder)
        if not takes:
            raise InputError(f"{folder}: holds no video, and pictures have no times to export")
        with atomic_write(out) as draft:
            subjects = {}
            unknown_sides = 0
            for take, entities in tracked(zip(takes, entities_of(takes, settings), strict=True), "takes", len(takes)):
                unknown_sides += _write_take(folder, take, draft / entities.stem, entities.task, sides)
                if (draft / f"sub-{entities.subject}").exists():
                    subjects[entities.subject] = top_of(take, settings)
            _write_participants(folder, subjects, draft)
            made_by = [{"Name": "irisjax", "Version": __version__}]
            description = {"Name": "Eye movements", "BIDSVersion": BIDS_VERSION, "DatasetType": "raw"}
            write_json(draft / "dataset_description.json", {**description, "GeneratedBy": made_by})
            write_text(draft / "README", README)
    except InputError:
        raise
    except (ValueError, KeyError, TypeError, csv.Error) as error:
        raise InputError(f"{folder}: is not as it was written; `irisjax verify` names the files") from error
    if untimed:
        log.warning("%d pictures or videos have no times, and are left out.", untimed)
    if unknown_sides:
        log.warning("Eyes of unknown side, which are marked %s: %d. See --sides.", UNKNOWN_SIDE, unknown_sides)
    log.info("Wrote %d tasks of %d participants to %s.", len(takes), len(subjects), out)
