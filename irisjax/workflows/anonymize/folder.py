"""Making the folder that is handed over. Whatever is for the owner alone goes to `DIR.private` beside it."""

import logging
from collections.abc import Sequence
from functools import partial
from pathlib import Path, PurePosixPath

from irisjax.data.listing import scan
from irisjax.data.names import KEY_FILE, LABELS_FILE, NUMBERING_FILE, Numbering, private_folder
from irisjax.data.shared_folder import PARTICIPANTS, TABLE, Settings
from irisjax.errors import InputError
from irisjax.runs import hosts
from irisjax.runs.file_loop import mirror, open_manifest, write_table
from irisjax.runs.inputs import Found, find_files
from irisjax.runs.manifest import Manifest
from irisjax.runs.work import work_folder
from irisjax.segmentation.segmenter import Segmenter
from irisjax.workflows.anonymize import summary
from irisjax.workflows.anonymize.declaring import describe
from irisjax.workflows.anonymize.labels import folder_of
from irisjax.workflows.anonymize.owners_tables import Facts, write_facts
from irisjax.workflows.anonymize.people import Member
from irisjax.workflows.anonymize.planning import Study, part_by_eyes, plan_study, write_table_of_names
from irisjax.workflows.anonymize.redrawing import COLUMNS, redrawing
from irisjax.workflows.anonymize.sealing import finish_turning, seal
from irisjax.workflows.anonymize.selection import Selection
from irisjax.workflows.anonymize.side_files import recordings_among, write_side_files

log = logging.getLogger(__name__)

LASTING = (NUMBERING_FILE, LABELS_FILE, KEY_FILE)  # all that a private folder keeps once its shared one is gone


def _without_eyeless_folders(manifest: Manifest, study: Study, selection: Selection) -> Study:
    """Take out the folders in which no file shows an eye, such as a study's stimuli. A recording always stays."""
    eyeless = {
        source.digest
        for source in study.sources
        if source.output in manifest.entries
        and manifest.entries[source.output].statuses.keys() == {"no eye"}
        and not selection.recording_with_eye_video(source.path)
    }
    members, found = part_by_eyes(study.members, eyeless)
    manifest.keep_only(manifest.entries.keys() - {member.source.output for member in found}, "they show no eye")
    for name in sorted({member.participant for member in study.without_eyes + found}):
        log.warning("%s: no file in this folder shows an eye, so it is no participant and is left out", name)
    return study._replace(members=members, without_eyes=study.without_eyes + found)


def _withdraw_added_files(manifest: Manifest, numbering: Numbering) -> None:
    """Move out what the owner had put into the folders of participants who have left."""
    for folder in (manifest.out / folder_of(number) for number in numbering.withdrawn):
        added = [path.relative_to(manifest.out).as_posix() for path in scan(folder, hidden=True).files]
        manifest.move_out(added, "their participant is no longer among the inputs")


def _top_of(member: Member) -> str:
    """Return the folder or the file that stands for a file's participant in the shared folder."""
    top, *below = PurePosixPath(member.source.output).parts
    return top if below or member.is_own_participant else "."


def _finish(
    manifest: Manifest, study: Study, found: Found, selection: Selection, settings: Settings, facts: Facts | None
) -> int:
    """Write all that goes with the redrawn files, tell the user what was done, and return how many files failed."""
    study = _without_eyeless_folders(manifest, study, selection)
    if settings.neutral_names:
        _withdraw_added_files(manifest, study.numbering)
    read, failures = write_side_files(manifest, recordings_among(study.sources, selection), settings, study.event_names)
    finished = [member for member in study.members if member.source.output in manifest.entries]
    write_table_of_names(manifest, study._replace(members=finished), selection, settings)
    manifest.write(TABLE, partial(write_table, manifest, COLUMNS))
    if facts is not None:
        tops = {member.participant: _top_of(member) for member in finished}
        manifest.write(PARTICIPANTS, partial(write_facts, facts, tops))
    describe(manifest, settings, study.public_names)
    seal(manifest.out)
    failures += summary.log_left_behind(found.inputs, selection, read)
    summary.log_results(manifest, study.members, settings)
    return failures


def anonymize_files(
    inputs: Sequence[Path],
    out: Path,
    segmenter: Segmenter,
    settings: Settings,
    key: str | None = None,
    facts: Facts | None = None,
) -> int:
    """Write the redrawn files, the recordings' side files and the tables. Return how many files failed."""
    if settings.per_participant and key is None:
        raise InputError("`per_participant` needs `key`")
    selection = Selection()
    found = find_files(inputs, selection.wants)
    with work_folder(out, settings._asdict(), inputs, private_folder(out), LASTING) as work:
        hosts.on_leader(lambda: finish_turning(out))
        manifest, sources = open_manifest(work, found, out)
        study = hosts.on_leader(lambda: plan_study(manifest, sources, selection, settings, key))
        command = redrawing(segmenter, study.seeds, selection, settings, work.private)
        failures = mirror(manifest, study.sources, command, also=recordings_among(study.sources, selection))
        failures += hosts.on_leader(lambda: _finish(manifest, study, found, selection, settings, facts))
    return failures + len(found.errors)
