"""Making the folder that is handed over. Whatever is for the owner alone goes to `DIR.private` beside it."""

import secrets
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from irisjax.anonymizer.seeds import identity_seed
from irisjax.anonymizer.table import Scope
from irisjax.data.encoding import LOSSLESS
from irisjax.data.files import write_text
from irisjax.data.names import Renaming, private_folder, read_names, write_names
from irisjax.errors import InputError
from irisjax.runs import hosts
from irisjax.runs.file_loop import FileRun, find_files
from irisjax.runs.work import WorkFolder, recorded_settings, work_folder
from irisjax.segmentation.segmenter import Segmenter
from irisjax.workflows.anonymize import summary
from irisjax.workflows.anonymize.people import assign_people
from irisjax.workflows.anonymize.selection import Selection
from irisjax.workflows.anonymize.side_files import write_side_files
from irisjax.workflows.anonymize.task import AnonymizeTask

TABLE = "frames.csv"
DEFAULT_SCOPE: Scope = "person"
SMALL_QUALITY = 14  # x264's constant rate factor
KEY_CHECK_VALUES = 2**16  # enough to notice another key, and too few to give it away
# All that `run.json` holds. The audit accepts nothing else there.
SETTINGS = (
    "format",
    "command",
    "scope",
    "segmenter",
    "quality",
    "per_participant",
    "folders_are_sittings",
    "neutral_names",
    "keep_dates",
    "keep_text",
    "keep_head_motion",
    "key",
)


class Options(NamedTuple):
    """What `irisjax anonymize` lets the user choose. None means the default, or what the folder was begun with."""

    scope: Scope | None = None
    key: str | None = None
    per_participant: bool = False
    folders_are_sittings: bool = False
    neutral_names: bool | None = None
    keep_dates: bool = False
    keep_text: bool = False
    keep_head_motion: bool = False
    small: bool = False


def _settings(out: Path, options: Options, segmenter: Segmenter) -> dict[str, Any]:
    recorded = recorded_settings(out)
    neutral_names = recorded.get("neutral_names", True) if options.neutral_names is None else options.neutral_names
    key_check = None if options.key is None else f"check {identity_seed(options.key, chr(0)) % KEY_CHECK_VALUES}"
    return {
        "command": "anonymize",
        "scope": options.scope or recorded.get("scope", DEFAULT_SCOPE),
        "segmenter": segmenter.name,
        "quality": SMALL_QUALITY if options.small else LOSSLESS,
        "per_participant": options.per_participant,
        "folders_are_sittings": options.folders_are_sittings,
        "neutral_names": neutral_names,
        "keep_dates": options.keep_dates,
        "keep_text": options.keep_text,
        "keep_head_motion": options.keep_head_motion,
        "key": key_check,
    }


def _own_key(work: WorkFolder) -> str:
    """Return the random key of a run that was given none. It is kept, so that a sitting's parts stay one person."""
    path = work.private / "key"

    def make() -> None:
        if not path.exists():
            write_text(path, secrets.token_hex(32))

    work.on_leader(make)
    return path.read_text()


def _write_names(run: FileRun, task: AnonymizeTask) -> None:
    kept = {run.ledger.outputs[key] for key in run.kept}
    renamings = [renaming for renaming in read_names(run.work.out) or () if renaming.output in kept]
    for source in run.sources:
        if receipt := run.receipts.get(source.output):
            person = task.people[source.output]
            original = source.path.relative_to(source.given.path if source.given.is_folder else source.path.parent)
            renaming = Renaming(
                output=source.output,
                input=str(source.given.absolute),
                original=original.as_posix(),
                participant=person.participant,
                sitting=person.sitting,
                synthetic_person=person.seed_name,
                digest=receipt.digest,
            )
            renamings.append(renaming)
    write_names(run.work.out, sorted(renamings))


def anonymize_files(inputs: Sequence[Path], out: Path, segmenter: Segmenter, options: Options) -> int:
    """Write the redrawn files, the recordings' side files and `frames.csv`. Return how many files failed."""
    if options.per_participant and options.key is None:
        raise InputError("--per-participant needs --key")
    settings = _settings(out, options, segmenter)
    selection = Selection()
    task = AnonymizeTask(segmenter, selection, settings["scope"], settings["quality"], options.keep_dates)
    found = find_files(inputs, task, out)
    with work_folder(out, settings, inputs, private=private_folder(out)) as work:
        key = options.key or _own_key(work)
        secret = identity_seed(key, "\0names").to_bytes(32) if settings["neutral_names"] else None
        run = FileRun(work, found, task, secret)
        task.key = key
        task.people = assign_people(run, selection, options.per_participant, options.folders_are_sittings)
        work.on_leader(lambda: run.ledger.save(work.private))
        failures = run.treat()
        run.write_table(out / TABLE)
        if hosts.is_leader():
            used, failed_side_files = write_side_files(run, task)
            run.ledger.save(work.private)
            _write_names(run, task)
            failures += failed_side_files + summary.log_left_behind(found.inputs, selection, used)
            summary.log_results(run, task, settings)
    return failures
