"""From the receipts of earlier runs over files to a manifest, and from their names to a numbering."""

import csv
import hashlib
import itertools
import os
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path, PurePosixPath

from irisjax.data import shared_folder
from irisjax.data.files import csv_rows, digest_of, file_digest, read_json, remove, write_json
from irisjax.data.listing import scan
from irisjax.data.names import NUMBERING_FILE, Numbering, Participant, write_numbering
from irisjax.data.recording_folder import recording_in
from irisjax.runs.inputs import any_media, find_files
from irisjax.runs.manifest import LAST_INPUTS, Entry, Manifest

TABLES = (shared_folder.TABLE, "geometry.csv", "results.csv")
LEDGER = "ledger.json"  # of format 2, in the private folder
OLD_RECEIPTS = ".receipts"  # of format 1, in the output


def _receipt_of_format_1(out: Path, output: str) -> Path:
    name = hashlib.sha256(os.fsencode(output)).hexdigest()
    return out / OLD_RECEIPTS / name[:2] / name[2:32]


def _originals_of_format_1(out: Path, inputs: Sequence[Path], neutral: bool) -> Iterator[tuple[str, Path, Path]]:
    """Yield each output whose original has the size and date that its receipt holds, with the path of that original.

    The path is given in full and below its input. Release 0.2.0 numbered the files and folders in their order.
    """
    numbers: dict[Path, dict[str, int]] = defaultdict(dict)
    for given, file in find_files(inputs, any_media).files:
        recording = recording_in(given.folder / file.parent) if neutral else None
        is_eye_video = recording is not None and recording.is_certain and given.folder / file in recording.eye_videos
        if recording is not None and recording.is_certain and not is_eye_video:
            continue
        target = file
        if neutral:
            steps = [*reversed(file.parents[:-1]), file]
            *folders, last = (numbers[s.parent].setdefault(s.name, len(numbers[s.parent]) + 1) for s in steps)
            target = Path(*(f"{number:04}" for number in folders), file.name if is_eye_video else f"{last:06}")
        status = given.path_of(file).stat()
        version = hashlib.sha256(str([(status.st_size, status.st_mtime_ns)]).encode()).hexdigest()[:32]
        for output in (target.with_suffix(suffix).as_posix() for suffix in (".png", ".mp4")):
            if (receipt := _receipt_of_format_1(out, output)).exists() and version.encode() in receipt.read_bytes():
                yield output, given.path_of(file), file


def _write_numbering(private: Path, outputs: Mapping[str, str], used: Sequence[str], several_inputs: bool) -> None:
    """Keep the numbered outputs, which are given by their originals' paths in the study, and the numbers used."""
    names: dict[str, dict[str, str]] = defaultdict(dict)
    numbers = {}
    for original, output in outputs.items():
        participant, top = PurePosixPath(original).parts[0], PurePosixPath(PurePosixPath(output).parts[0]).stem
        if top.isdecimal():
            names[participant][str(PurePosixPath(original).with_suffix(PurePosixPath(output).suffix))] = output
            numbers[participant] = int(top)
    participants = {name: Participant(numbers[name], None, fixed) for name, fixed in names.items()}
    tops = {PurePosixPath(PurePosixPath(output).parts[0]).stem for output in used}
    withdrawn = sorted({int(top) for top in tops if top.isdecimal()} - set(numbers.values()))
    write_numbering(private, Numbering(participants, withdrawn, several_inputs))


def _write_manifest(out: Path, private: Path, originals: Mapping[str, str], files: Sequence[str]) -> None:
    """List the old files. An output stays if the table has its rows, and its original's digest is known and holds."""
    manifest = Manifest(out, private)
    unlisted = {name: file_digest(out / name) for name in (*files, *TABLES) if (out / name).is_file()}
    for table in (out / name for name in TABLES if (out / name).is_file()):
        if table.name != shared_folder.TABLE:  # that one describes pictures that are drawn anew, and goes with them
            manifest.add(Entry(table.name, files={table.name: unlisted.pop(table.name)}))
        with table.open(encoding="utf-8", newline="") as lines:
            reader = csv.DictReader(lines)
            for name, rows in itertools.groupby(reader, lambda row: row["file"]):
                if name not in originals or name not in unlisted:
                    continue
                statuses: Counter[str] = Counter()
                frames = 1
                with csv_rows(manifest.rows_path(name), reader.fieldnames or ()) as write:
                    for row in rows:
                        statuses[str(row.get("status"))] += 1
                        frames = int(row.get("frame") or 0) + 1
                        write(row)
                outputs = {path: unlisted.pop(path) for path in (name, f"overlays/{name}") if path in unlisted}
                decided_by = digest_of([originals[name], [], None, reader.fieldnames])
                rows_digest = file_digest(manifest.rows_path(name))
                manifest.add(Entry(name, originals[name], decided_by, outputs, rows_digest, frames, statuses))
    manifest.add(Entry("files of an earlier release", "unknown", files=unlisted))


def migrate_files(
    out: Path, private: Path, settings: Mapping[str, object], inputs: Sequence[Path], keep_outputs: bool
) -> None:
    """Migrate a run over files, if that is what the folders hold. Without `settings`, the output is gone."""
    neutral = bool(settings.get("neutral_names", not settings))
    if (private / LEDGER).exists():
        ledger = read_json(private / LEDGER)
        roots = [Path(root).name for root in ledger["roots"]]
        several_inputs = len(roots) > 1
        keys = {output: PurePosixPath(key).parts for key, output in ledger["outputs"].items()}
        outputs = {
            str(PurePosixPath(roots[int(root)] if several_inputs else "", *below)): output
            for output, (root, *below) in keys.items()
        }
        receipts = [read_json(path) for path in private.glob("receipts/*/*/[!.]*.json")]
        originals = {r["outputs"][0]: r["digest"] for r in receipts if r["outputs"] and not r["failures"]}
        files = [*(name for r in receipts for name in r["outputs"]), *keys, *ledger["side_files"]]
        used = [*keys, *(folder for folder in ledger["folders"].values() if folder != ".")]
        live = {name for receipt in receipts for name in receipt["outputs"]}
        outputs = {original: output for original, output in outputs.items() if output in live}
    elif (out / OLD_RECEIPTS).exists():
        several_inputs = False
        found = list(_originals_of_format_1(out, inputs, neutral))
        outputs = {below.as_posix(): output for output, _, below in found}
        originals = {output: file_digest(path) for output, path, _ in found}
        files = [path.relative_to(out).as_posix() for path in scan(out).files]
        used = [name for name in files if _receipt_of_format_1(out, name.removeprefix("overlays/")).exists()]
        recordings = {str(PurePosixPath(name).parent) for name in used if recording_in((out / name).parent)}
        files = [*used, *(name for name in files if str(PurePosixPath(name).parent) in recordings - {"."})]
    else:
        return
    if settings.get("command", "anonymize") == "anonymize" and neutral and not (private / NUMBERING_FILE).exists():
        _write_numbering(private, outputs, used, several_inputs)
    if settings:
        _write_manifest(out, private, originals if keep_outputs else {}, files)
        write_json(private / LAST_INPUTS, [])
    for path in (private / LEDGER, private / "receipts", private / "side files", out / OLD_RECEIPTS):
        remove(path)
