"""From a command's files to the study: who is who, and what each output and each event is called."""

import logging
from collections import defaultdict
from collections.abc import Collection, Sequence
from decimal import Decimal
from typing import NamedTuple

from irisjax.data.files import digest_of
from irisjax.data.names import Numbering, Renaming, read_names, read_numbering, write_names, write_numbering
from irisjax.data.run_file import SETTINGS_FILE
from irisjax.data.shared_folder import TABLE, Settings, read_declared
from irisjax.data.trackers import camera_of
from irisjax.runs.inputs import Source
from irisjax.runs.manifest import Manifest
from irisjax.runs.naming import output_names
from irisjax.workflows.anonymize import labels, people
from irisjax.workflows.anonymize.owners_tables import public_names
from irisjax.workflows.anonymize.people import Member
from irisjax.workflows.anonymize.renaming import follow_new_names
from irisjax.workflows.anonymize.secret import folder_secret
from irisjax.workflows.anonymize.selection import Selection
from irisjax.workflows.anonymize.side_files import EventNames, event_texts

log = logging.getLogger(__name__)


class Study(NamedTuple):
    """The plan of a shared folder."""

    members: list[Member]  # in the order of their participants' numbers
    without_eyes: list[Member]  # the files of folders that are no participants
    seeds: dict[str, int]  # of each output's synthetic person
    event_names: EventNames
    public_names: list[str]
    numbering: Numbering

    @property
    def sources(self) -> list[Source]:
        """The files to treat."""
        return [member.source for member in self.members]


def part_by_eyes(members: Sequence[Member], eyeless: Collection[str]) -> tuple[list[Member], list[Member]]:
    """Return the files of participants, and those of folders in which every file's digest is among `eyeless`."""
    with_eyes = {m.participant for m in members if m.source.digest not in eyeless or len(m.path.parts) == 1}
    parts: dict[bool, list[Member]] = defaultdict(list)
    for member in members:
        parts[member.participant in with_eyes].append(member)
    return parts[True], parts[False]


def write_table_of_names(manifest: Manifest, study: Study, selection: Selection, settings: Settings) -> None:
    """Write the owner's table, with a row for each of the study's files."""
    renamings = []
    for member in study.members + [m._replace(source=m.source._replace(output="")) for m in study.without_eyes]:
        source, _, participant, sitting, _ = member
        sitting_name = str(sitting) if sitting.parts else participant
        recording = selection.recording_with_eye_video(source.path)
        shift = recording.scrubbing(settings.keep_dates).shift_nanoseconds if recording else None
        renaming = Renaming(
            output=source.output,
            input=str(source.given.absolute),
            original=str(source.relative),
            participant=participant,
            sitting=sitting_name,
            synthetic_person=participant if settings.per_participant else sitting_name,
            digest=source.digest,
            clock_shift="" if shift is None else f"{Decimal(shift).scaleb(-9):f}",
        )
        renamings.append(renaming)
    write_names(manifest.out, sorted(renamings))


def _planned(member: Member, output: str, seed: int, selection: Selection, settings: Settings) -> Member:
    path = member.source.path
    recording = selection.recording_with_eye_video(path)
    camera = recording and [recording.scrubbing(settings.keep_dates).shift_nanoseconds, recording.focal_length(path)]
    group = None if member.is_lone_picture else str(member.sitting)
    return member._replace(
        source=member.source._replace(output=output, group=group, depends_on=digest_of([seed, camera, camera_of(path)]))
    )


def plan_study(
    manifest: Manifest, sources: Sequence[Source], selection: Selection, settings: Settings, key: str | None
) -> Study:
    """Plan a shared folder, and store its numbering and its table of names before any output can appear."""
    secret = folder_secret(manifest, key)
    earlier = read_numbering(manifest.private)
    table = read_names(manifest.out) or []
    apart = people.inputs_are_participants(sources, earlier)
    own_folders = people.needs_own_folder(sources)
    everyone = people.members_of(sources, apart or own_folders, selection, settings)
    members, without_eyes = part_by_eyes(everyone, {row.digest for row in table if not row.output})

    recordings = {r.folder: r for m in members if (r := selection.recording_with_eye_video(m.source.path))}
    texts = {
        folder: set() if settings.keep_text else event_texts(r, manifest.private) for folder, r in recordings.items()
    }
    names = labels.labels_of(members) if settings.neutral_names else []
    numbers = labels.label_numbers(set().union(*names, *texts.values()), earlier.labels, secret)
    numbering = people.numbered(members, earlier, table, secret)._replace(inputs_are_participants=apart, labels=numbers)
    public = public_names(manifest.private, numbers)
    write_numbering(manifest.private, numbering)
    if len(numbering.withdrawn) > len(earlier.withdrawn) and (added := read_declared(manifest.private).files):
        log.warning("A participant has left. Take their data out of the files that you added: %s", ", ".join(added))

    if settings.neutral_names:
        shown_as = {label: str(number) for label, number in numbers.items()} | public
        outputs = labels.neutral_names(members, numbering.participants, shown_as)
    else:
        outputs = output_names([member.source for member in members], [SETTINGS_FILE, TABLE], own_folders)
    seeds = {
        output: people.seed_of(member, numbering.participants[member.participant], settings.per_participant)
        for member, output in zip(members, outputs, strict=True)
    }
    planned = [
        _planned(m, output, seeds[output], selection, settings) for m, output in zip(members, outputs, strict=True)
    ]
    events = {folder: {text: public.get(text, f"event {numbers[text]}") for text in texts[folder]} for folder in texts}
    planned.sort(key=lambda member: (numbering.participants[member.participant].number, member.path))
    study = Study(planned, without_eyes, seeds, events, sorted(public.values()), numbering)
    follow_new_names(manifest, table, study.sources)
    write_table_of_names(manifest, study, selection, settings)
    return study
