"""Which files show one participant, which belong to one sitting, and the number that each participant has."""

import itertools
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from pathlib import PurePosixPath
from typing import NamedTuple

from irisjax.data.names import Numbering, Participant, Renaming
from irisjax.data.shared_folder import Settings
from irisjax.data.trackers import tracker_of_eye_video
from irisjax.runs.inputs import Source
from irisjax.runs.naming import output_names
from irisjax.workflows.anonymize.secret import derived
from irisjax.workflows.anonymize.selection import Selection

LEAST_NUMBERS = 10_000  # from which a participant's is drawn
ROOM = 2  # there are at least so many times more numbers than are taken


class Member(NamedTuple):
    """A file's place in the study."""

    source: Source
    path: PurePosixPath  # below the study's folder, with the suffix of its output
    participant: str
    sitting: PurePosixPath  # the path of the file, or of the folder whose files make up the sitting
    is_lone_picture: bool

    @property
    def is_own_participant(self) -> bool:
        """Whether this file lies directly in the study's folder, and stands for a participant by itself."""
        return str(self.path) == self.participant


def inputs_are_participants(sources: Sequence[Source], earlier: Numbering) -> bool:
    """Return whether each input's folder is a participant: if there are several, or this one is left of several."""
    if len({source.given.folder for source in sources}) > 1:
        return True
    return earlier.inputs_are_participants and sources[0].given.folder_name in earlier.participants


def needs_own_folder(sources: Sequence[Source]) -> bool:
    """Return whether an input is itself a recording that can share its folder with no other input, or no table."""
    trackers = [tracker_of_eye_video(source.path) for source in sources if len(source.relative.parts) == 1]
    several = len({source.given.folder for source in sources}) > 1
    return any(tracker and (several or tracker.needs_own_folder) for tracker in trackers)


def members_of(sources: Sequence[Source], own_folders: bool, selection: Selection, settings: Settings) -> list[Member]:
    """Place each file in the study, whose folders are its participants. With `own_folders`, so is each input.

    A sitting is a recording with all its parts and cameras, or one video, or one picture. With the setting
    `folders_are_sittings`, the files of each folder are one.
    """
    paths = list(map(PurePosixPath, output_names(sources, own_folders=own_folders)))
    tops = {path.parts[0] for path in paths}
    members = []
    for source, path in zip(sources, paths, strict=True):
        is_joined = settings.folders_are_sittings or selection.recording_with_eye_video(source.path) is not None
        participant = path.parts[0]
        if len(path.parts) == 1 and (is_joined or settings.per_participant):  # the input's folder is the participant
            name = source.given.folder_name
            participant = f"{name}/." if name in tops else name
        sitting = path.parent if is_joined else path
        members.append(Member(source, path, participant, sitting, not (is_joined or source.is_video)))
    return members


def _renamed(members: Sequence[Member], earlier: Numbering, table: Sequence[Renaming]) -> dict[str, Participant]:
    """Return the earlier participants whose files have all moved to a new name, by that name."""
    files_now = defaultdict(set)
    for member in members:
        files_now[member.participant].add(member.source.digest)
    files_before = defaultdict(set)
    for row in table:
        if row.participant in earlier.participants and row.participant not in files_now:
            files_before[row.participant].add(row.digest)
    newcomers = {m.source.digest: m.participant for m in members if m.participant not in earlier.participants}
    renamed = {}
    for old_name, files in files_before.items():
        new_name = newcomers.get(min(files))
        if new_name is not None and files <= files_now[new_name]:
            renamed[new_name] = earlier.participants[old_name]
    return renamed


def free_number(secret: int, name: str, numbers: range, taken: Collection[int]) -> int:
    """Return one of the numbers that is not taken. It follows from the name, and tells nothing of it or of its turn."""
    draws = (numbers[derived(secret, "number", name, attempt) % len(numbers)] for attempt in itertools.count())
    return next(number for number in draws if number not in taken)


def numbered(members: Sequence[Member], earlier: Numbering, table: Sequence[Renaming], secret: int) -> Numbering:
    """Return the numbering of the study as it is now. Those who have left keep nothing but their number's place.

    Args:
        members: All files of the study.
        earlier: The numbering of the last run.
        table: The last run's table of names.
        secret: The folder's.
    """
    known: Mapping[str, Participant] = {**earlier.participants, **_renamed(members, earlier, table)}
    taken = {*earlier.withdrawn, *(participant.number for participant in earlier.participants.values())}
    names = sorted({member.participant for member in members})
    needed = ROOM * (len(taken) + len(set(names) - known.keys()))
    numbers = range(1, max(LEAST_NUMBERS, 10 ** len(str(needed))))
    participants = {}
    for name in names:
        participant = known.get(name) or Participant(free_number(secret, name, numbers, taken))
        taken.add(participant.number)
        participants[name] = participant._replace(seed=participant.seed or derived(secret, "person", name))
    withdrawn = taken - {participant.number for participant in participants.values()}
    return earlier._replace(participants=participants, withdrawn=sorted(withdrawn))


def seed_of(member: Member, participant: Participant, per_participant: bool) -> int:
    """Return the seed of a file's synthetic person: its participant's, or one for its sitting."""
    assert participant.seed is not None
    return participant.seed if per_participant else derived(participant.seed, *member.sitting.parts[1:])
