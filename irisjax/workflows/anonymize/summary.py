"""What the anonymiser tells its user at the end."""

import logging
import shlex
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

from irisjax.data.listing import scan, some_of
from irisjax.data.run_file import SETTINGS_FILE
from irisjax.data.shared_folder import TABLE, Settings, read_declared
from irisjax.runs.inputs import Input
from irisjax.runs.manifest import Manifest
from irisjax.workflows.anonymize.people import Member
from irisjax.workflows.anonymize.selection import FileKind, Selection

log = logging.getLogger(__name__)

NAMED_BLANK_FILES = 20
MANY_BLANK = 0.1  # the share of blank eyes from which a file is named
BLANK_STATUSES = ("no eye", "unreadable")
SKIPPED = {
    FileKind.UNKNOWN_VIDEO: "lies in a recording under a name that its tracker does not use, and was not treated; "
    "if it shows an eye, move it out of the recording",
    FileKind.UNKNOWN_FORMAT: "is in a format that irisjax does not read, and was not treated; convert it",
}


def log_left_behind(inputs: Sequence[Input], selection: Selection, used: Collection[Path]) -> int:
    """Sum up by kind the files that have no output. Return how many of them may be eye videos, which are failures."""
    by_kind = defaultdict(list)
    for given in inputs:
        for file in given.files:
            if given.path_of(file) not in used:
                by_kind[selection.kind_of(given, file)].append(given.path_of(file))
    by_kind.pop(FileKind.EYES, None)
    for kind, paths in by_kind.items():
        if kind in SKIPPED:
            for path in paths:
                log.error("%s: %s", path, SKIPPED[kind])
        else:
            log.info("Left behind, %s: %s", kind.value, some_of(paths))
    return sum(len(by_kind[kind]) for kind in SKIPPED)


def _log_blank_files(statuses: Mapping[Path, Counter[str]], table: Path) -> None:
    black = (*BLANK_STATUSES, "unmeasured")
    blank = {path: sum(counts[status] for status in black) for path, counts in statuses.items()}
    many = sorted(path for path, counts in statuses.items() if blank[path] >= MANY_BLANK * counts.total())
    for path in many[:NAMED_BLANK_FILES]:
        if statuses[path].total() == 1:
            log.warning("%s: no eye could be measured, so it is black", path)
        else:
            log.warning("%s: no pupil could be measured in %d of %d views", path, blank[path], statuses[path].total())
    if len(many) > NAMED_BLANK_FILES:
        log.warning(
            "%d more files lack a pupil in part or in whole; %s lists them", len(many) - NAMED_BLANK_FILES, table
        )


def log_results(manifest: Manifest, members: Sequence[Member], settings: Settings) -> None:
    """Say how many eyes were drawn, which files often lack a pupil, and what the output still gives away."""
    out = manifest.out
    sources = [member.source for member in members if member.source.output in manifest.entries]
    statuses = {source.path: Counter(manifest.entries[source.output].statuses) for source in sources}
    _log_blank_files(statuses, out / TABLE)
    total: Counter[str] = Counter()
    for counts in statuses.values():
        total.update(counts)
    blank = sum(total[status] for status in BLANK_STATUSES)
    unmeasured = f", {total['unmeasured']} that could not be measured" if total["unmeasured"] else ""
    log.info("%d eyes redrawn, %d drawn closed%s, %d blanked", total["open"], total["closed"], unmeasured, blank)
    if settings.scope == "eye":
        log.warning("The eyes' true outlines were kept, and can link these files to each other and to their originals.")
    elif lone := sum(member.is_lone_picture for member in members):
        log.info(
            "%d pictures belong to no sitting, so they keep only whether the eye is open and a coarse gaze direction. "
            "If each folder of pictures is one sitting, give --folders-are-sittings.",
            lone,
        )
    if not settings.neutral_names:
        log.warning("The files have their original names.")
    ours = {out / SETTINGS_FILE, *(out / name for entry in manifest.entries.values() for name in entry.files)}
    known = ours | {out / name for name in read_declared(out).files}
    if others := [path for path in scan(out).files if path not in known]:
        log.warning("irisjax did not write these files; remove them, or run `irisjax declare`: %s", some_of(others))
    inputs = {member.source.given.path for member in members}
    audit = shlex.join(
        ["irisjax", "audit", str(inputs.pop()) if len(inputs) == 1 else "ORIGINALS", str(out), "-o", "audit"]
    )
    log.info("Before you hand %s over, check it with `%s`. Keep %s to yourself.", out, audit, manifest.private)
