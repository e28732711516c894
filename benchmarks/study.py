"""Whether a stranger can analyse a shared study, before and after one participant leaves and another joins.

python -m benchmarks.study --bids-python PYTHON --recordings DIR...
"""

import csv
import itertools
import json
import shutil
import subprocess
from collections.abc import Iterator, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import irisjax
from benchmarks import rendered_study
from benchmarks.common import peer
from benchmarks.recordings import search
from benchmarks.rendered_study import Trace
from irisjax.cli import run
from irisjax.cli.anonymize import anonymize
from irisjax.data.files import write_csv
from irisjax.data.listing import scan
from irisjax.data.trackers import playback
from irisjax.reports.tables import markdown
from irisjax.workflows.export.bids import export_bids
from irisjax.workflows.gaze import write_gaze

FIRST_PERSON = 1_000_000  # no shipped model has seen these
SETTLED_SECONDS = 0.2
SACCADE_SPEED = 40  # degrees a second
LEAST_AMPLITUDE, TYPICAL_AMPLITUDE = 3, 10  # degrees
PUBLIC_NAMES = ("face", "house", *rendered_study.VISITS)


def _runs(flags: np.ndarray) -> np.ndarray:
    """Return the start and the end `[N, 2]` of each run of true values."""
    return np.flatnonzero(np.diff(flags, prepend=False, append=False)).reshape(-1, 2)


def analyse(traces: Sequence[Trace]) -> dict[str, float]:
    """Return the effect of the condition on the pupil, the main sequence of saccades, and the rate of blinks."""
    effects, saccades = [], []
    for seconds, gaze, pupil, _, trials in traces:
        sizes: dict[str, list[float]] = {"face": [], "house": []}
        for start, condition in trials:
            within = (seconds >= start + SETTLED_SECONDS) & (seconds < start + rendered_study.TRIAL_SECONDS)
            sizes[condition].append(np.nanmedian(pupil[within]))
        effects.append(np.mean(sizes["face"]) / np.mean(sizes["house"]) - 1)
        speeds = np.linalg.norm(np.diff(gaze, axis=0), axis=1) / np.diff(seconds)
        for first, last in _runs(speeds > SACCADE_SPEED):
            if (amplitude := np.linalg.norm(gaze[last] - gaze[first])) > LEAST_AMPLITUDE:
                saccades.append((amplitude, speeds[first:last].max()))
    log_amplitudes, log_speeds = np.log(saccades).T
    exponent, offset = np.polyfit(log_amplitudes, log_speeds, 1)
    minutes = sum(trace.seconds[-1] - trace.seconds[0] for trace in traces) / 60
    return {
        "wider pupil for faces, %": 100 * float(np.mean(effects)),
        "saccades": len(saccades),
        "peak speed at 10 degrees, deg/s": float(np.exp(offset) * TYPICAL_AMPLITUDE**exponent),
        "its exponent": float(exponent),
        "blinks a minute": sum(len(_runs(trace.is_shut)) for trace in traces) / minutes,
    }


def _measured(videos: Sequence[Path], table: Path) -> Iterator[Trace]:
    """Yield what `irisjax gaze` finds in each recording's video, with the recording's own annotations."""
    for video in videos:
        table.unlink(missing_ok=True)
        write_gaze([video], table, irisjax.load_segmenter())
        rows = np.genfromtxt(table, delimiter=",", names=True)
        trials = [(event.seconds, event.name) for event in playback.events(video.parent)]
        yield Trace(rows["time"], np.c_[rows["yaw"], rows["pitch"]], rows["pupil_size"], rows["blink"] == 1, trials)


def _exported(bids: Path) -> Iterator[Trace]:
    for events in bids.glob("*/ses-*/beh/*_events.tsv"):
        stem = str(events).replace("_events.tsv", "_recording-eye1_physio")
        rows = np.genfromtxt(f"{stem}.tsv.gz", names=json.loads(Path(f"{stem}.json").read_text())["Columns"])
        with events.open() as lines:
            trials = [(float(row["onset"]), row["trial_type"]) for row in csv.DictReader(lines, delimiter="\t")]
        gaze = np.c_[rows["x_coordinate"], rows["y_coordinate"]]
        yield Trace(rows["timestamp"], gaze, rows["pupil_size"], rows["blink"] == 1, trials)


def _share(work: Path) -> None:
    """Anonymise the study with a table of participants, name its labels, and anonymise it again."""
    names = sorted(path.name for path in (work / "study").iterdir())
    write_csv(work / "people.csv", ("name", "age"), [{"name": name, "age": 20 + n} for n, name in enumerate(names)])
    labels = work / "shared.private/labels.csv"
    for _ in range(2):
        anonymize((work / "study",), work / "shared", participants=work / "people.csv", columns=("age",))
        with labels.open() as lines:
            rows = [
                row | {"public_name": row["label"] * (row["label"] in PUBLIC_NAMES)} for row in csv.DictReader(lines)
            ]
        write_csv(labels, list(rows[0]), rows)


def _report(work: Path, truth: Sequence[Trace], left: Sequence[str], python: Path) -> None:
    study, shared, bids = work / "study", work / "shared", work / "bids"
    shutil.rmtree(bids, ignore_errors=True)
    export_bids(shared, bids)
    sources = {
        "the truth": truth,
        "the originals": list(_measured(sorted(study.glob("Rendered*/*/*/eye1.mp4")), work / "gaze.csv")),
        "the export": list(_exported(bids)),
        "the drawn videos": list(_measured(sorted(shared.glob("*/[a-z]*/*/eye1.mp4")), work / "gaze.csv")),
    }
    print(markdown([{"analysis of": name, **analyse(traces)} for name, traces in sources.items()]))

    validator = [str(python.with_name("bids-validator-deno")), str(bids), "--json"]
    issues = json.loads(subprocess.run(validator, capture_output=True, check=False).stdout)["issues"]["issues"]
    read = peer(python, "bids_reader.py", folder=str(bids))
    described = {path.parent for name in ("info.json", "info.player.json") for path in study.rglob(name)}
    searches = [search(recording, out) for recording, out in itertools.product(described, (shared, bids))]
    private = scan(work / "shared.private", hidden=True).files
    checks = {
        "verified": irisjax.verify(shared).verified,
        "validator's errors": [issue["code"] for issue in issues if issue["severity"] == "error"],
        "streams that pymovements loads whole": f"{(read['loaded'] == read['written']).sum()} of {len(read['loaded'])}",
        "names and written dates found": sum(found["texts found"] for found in searches),
        "binary dates found": sum(found["binary dates found"] for found in searches),
        "private files that name who left": sum(
            name.encode() in path.read_bytes() for name in left for path in private
        ),
    }
    print(*(f"{name}: {value}" for name, value in checks.items()), sep="\n")


def main(bids_python: Path, recordings: tuple[Path, ...] = (), people: int = 3) -> None:
    """Print the analyses and the checks, and then again with one participant replaced.

    Args:
        bids_python: An interpreter with pymovements and bids-validator-deno.
        recordings: Real recordings, each of which joins the study as one more participant.
        people: How many rendered people take part.
    """
    with TemporaryDirectory() as temporary:
        work = Path(temporary)
        for number, recording in enumerate(recordings):
            shutil.copytree(recording, work / f"study/Real {number}/{recording.name}")
        names = [f"Rendered {number}" for number in range(people + 1)]
        truth = {}
        for number, name in enumerate(names):
            truth[name] = rendered_study.render_participant(work / "study" / name, FIRST_PERSON + number)
            left = [names[0]] if number == people else []
            for gone in left:
                shutil.rmtree(work / "study" / gone)
                del truth[gone]
            if len(truth) == people:
                _share(work)
                _report(work, list(itertools.chain(*truth.values())), left, bids_python)


if __name__ == "__main__":
    run(main)
