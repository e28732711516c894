"""Making the folder that is handed over. Whatever is for the owner alone goes to `DIR.private` beside it."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

from irisjax.data.files import digest_of
from irisjax.data.listing import scan
from irisjax.data.names import (
    KEY_FILE,
    NUMBERING_FILE,
    Numbering,
    Renaming,
    private_folder,
    read_names,
    read_numbering,
    write_names,
    write_numbering,
)
from irisjax.data.run_file import SETTINGS_FILE
from irisjax.data.shared_folder import TABLE, Settings
from irisjax.errors import InputError
from irisjax.runs import hosts
from irisjax.runs.file_loop import mirror, open_manifest, write_table
from irisjax.runs.inputs import Found, Source, find_files
from irisjax.runs.manifest import Manifest
from irisjax.runs.naming import output_names
from irisjax.runs.work import work_folder
from irisjax.segmentation.segmenter import Segmenter
from irisjax.workflows.anonymize import labels, people, summary
from irisjax.workflows.anonymize.people import Member
from irisjax.workflows.anonymize.redrawing import COLUMNS, redrawing
from irisjax.workflows.anonymize.sealing import finish_turning, seal
from irisjax.workflows.anonymize.secret import folder_secret
from irisjax.workflows.anonymize.selection import Selection
from irisjax.workflows.anonymize.side_files import recordings_among, write_side_files


class Study(NamedTuple):
    """A command's files with their outputs' names, in the order of those, which tells nothing of the originals'."""

    members: list[Member]
    seeds: dict[str, int]  # of each output's synthetic person
    numbering: Numbering


def _outputs(
    members: Sequence[Member], numbering: Numbering, secret: int, settings: Settings, own_folders: bool
) -> list[str]:
    if not settings.neutral_names:
        return output_names([member.source for member in members], [SETTINGS_FILE, TABLE], own_folders)
    numbers = labels.label_numbers((label for path in labels.labels_of(members) for label in path), secret)
    return labels.neutral_names(members, numbering.participants, {label: str(n) for label, n in numbers.items()})


def _plan(
    manifest: Manifest, sources: Sequence[Source], selection: Selection, settings: Settings, key: str | None
) -> Study:
    """Name the outputs, and store the numbering before any of them can appear."""
    finish_turning(manifest.out)
    secret = folder_secret(manifest, key)
    earlier = read_numbering(manifest.private)
    apart = people.inputs_are_participants(sources, earlier)
    own_folders = people.needs_own_folder(sources)
    members = people.members_of(sources, apart or own_folders, selection, settings)
    table = read_names(manifest.out) or []
    numbering = people.numbered(members, earlier._replace(inputs_are_participants=apart), table, secret)
    write_numbering(manifest.private, numbering)
    named, seeds = [], {}
    for member, output in zip(members, _outputs(members, numbering, secret, settings, own_folders), strict=True):
        seeds[output] = people.seed_of(member, numbering.participants[member.participant], settings.per_participant)
        recording = selection.recording_with_eye_video(member.source.path)
        camera = recording and [recording.scrubbing(settings.keep_dates), recording.focal_length(member.source.path)]
        group = None if member.is_lone_picture else str(member.sitting)
        source = member.source._replace(output=output, group=group, depends_on=digest_of([seeds[output], camera]))
        named.append(member._replace(source=source))
    study = Study(sorted(named, key=lambda member: member.source.output), seeds, numbering)
    _write_names(manifest, study, settings)
    return study


def _write_names(manifest: Manifest, study: Study, settings: Settings, finished_only: bool = False) -> None:
    """Write the owner's table. While a run is under way, it also lists the outputs that are still to come."""
    renamings = []
    for source, _, participant, sitting, _ in study.members:
        if source.output in manifest.entries or not finished_only:
            sitting_name = str(sitting) if sitting.parts else participant
            person = participant if settings.per_participant else sitting_name
            original = str(source.given.absolute), str(source.relative)
            renamings.append(Renaming(source.output, *original, participant, sitting_name, person, source.digest))
    write_names(manifest.out, renamings)


def _withdraw_added_files(manifest: Manifest, numbering: Numbering) -> None:
    """Move out what the owner had put into the folders of participants who have left."""
    for folder in (manifest.out / labels.folder_of(number) for number in numbering.withdrawn):
        added = [path.relative_to(manifest.out).as_posix() for path in scan(folder, hidden=True).files]
        manifest.move_out(added, "its participant is no longer among the inputs")


def _finish(manifest: Manifest, study: Study, found: Found, selection: Selection, settings: Settings) -> int:
    """Write all that goes with the redrawn files, tell the user what was done, and return how many files failed."""
    sources = [member.source for member in study.members]
    if settings.neutral_names:
        _withdraw_added_files(manifest, study.numbering)
    read, failures = write_side_files(manifest, recordings_among(sources, selection), settings)
    manifest.write(TABLE, partial(write_table, manifest, COLUMNS))
    _write_names(manifest, study, settings, finished_only=True)
    seal(manifest.out)
    failures += summary.log_left_behind(found.inputs, selection, read)
    summary.log_results(manifest, study.members, settings)
    return failures


def anonymize_files(
    inputs: Sequence[Path], out: Path, segmenter: Segmenter, settings: Settings, key: str | None = None
) -> int:
    """Write the redrawn files, the recordings' side files and `frames.csv`. Return how many files failed."""
    if settings.per_participant and key is None:
        raise InputError("`per_participant` needs `key`")
    selection = Selection()
    found = find_files(inputs, selection.wants)
    with work_folder(out, settings._asdict(), inputs, private_folder(out), lasting=[NUMBERING_FILE, KEY_FILE]) as work:
        manifest, sources = open_manifest(work, found, out)
        study = hosts.on_leader(lambda: _plan(manifest, sources, selection, settings, key))
        sources = [member.source for member in study.members]
        command = redrawing(segmenter, study.seeds, selection, settings, work.private)
        failures = mirror(manifest, sources, command, also=recordings_among(sources, selection))
        return (
            len(found.errors) + failures + hosts.on_leader(lambda: _finish(manifest, study, found, selection, settings))
        )
