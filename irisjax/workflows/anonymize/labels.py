"""Neutral names that keep a study's design: the same label has the same number for every participant."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from pathlib import PurePosixPath

from irisjax.data.names import Participant
from irisjax.data.trackers import tracker_of_eye_video
from irisjax.workflows.anonymize.people import ROOM, Member, free_number

LABEL_DIGITS = 6
ANY_PARTICIPANT = "*"  # stands for the participant's name within a label


def _names_below_participant(member: Member) -> list[str]:
    """Return the names, without the suffix, that need a number. Players look for an eye video by its tracker's name."""
    if member.is_own_participant:
        return []
    *folders, stem = member.path.with_suffix("").parts
    keeps_name = member.source.is_video and tracker_of_eye_video(member.source.path) and stem == member.source.path.stem
    return folders[1:] if keeps_name else [*folders[1:], stem]


def labels_of(members: Sequence[Member]) -> list[list[str]]:
    """Return the label of each folder below a file's participant, and of the file.

    A label is a name without the participant's own, so `anna_left` and `ben_left` are one. A name that others have
    too, such as `ses-1` of the participant `1`, stays as it is.
    """
    holders = defaultdict(set)
    for member in members:
        for name in _names_below_participant(member):
            holders[name].add(member.participant)

    def label(name: str, participant: str) -> str:
        if len(holders[name]) > 1 or participant.casefold() not in name.casefold():
            return name
        whole = rf"(?<![^\W_]){re.escape(participant)}(?![^\W_])"  # with no letter or digit beside it
        return re.sub(whole, ANY_PARTICIPANT, name, count=1, flags=re.IGNORECASE)

    return [[label(name, member.participant) for name in _names_below_participant(member)] for member in members]


def label_numbers(labels: Iterable[str], earlier: Mapping[str, int], secret: int) -> dict[str, int]:
    """Return a number for each label: the one that it had, or a new one that tells nothing of it."""
    wanted = sorted(set(labels))
    digits = max(LABEL_DIGITS, len(str(ROOM * (len(wanted) + len(earlier)))))
    taken = set(earlier.values())
    numbers = {}
    for label in wanted:
        numbers[label] = earlier.get(label) or free_number(secret, label, range(10 ** (digits - 1), 10**digits), taken)
        taken.add(numbers[label])
    return numbers


def _in_natural_order(name: str) -> list[object]:
    return [int(part) if place % 2 else part for place, part in enumerate(re.split(r"([0-9]+)", name))]


def _places_in_sittings(members: Sequence[Member]) -> dict[PurePosixPath, int]:
    """Return the place, from 1, of each picture that belongs to a sitting. `9.png` comes before `10.png`."""
    pictures = [member for member in members if not member.source.is_video and not member.is_lone_picture]
    counts: Counter[PurePosixPath] = Counter()
    places = {}
    for member in sorted(pictures, key=lambda member: _in_natural_order(member.path.name)):
        counts[member.sitting] += 1
        places[member.path] = counts[member.sitting]
    return places


def folder_of(number: int) -> str:
    """Return the name of the folder of the participant with this number."""
    return f"{number:04}"


def neutral_names(
    members: Sequence[Member], participants: Mapping[str, Participant], shown_as: Mapping[str, str]
) -> list[str]:
    """Return the output of each file, given each label's number or public name."""
    places = _places_in_sittings(members)
    outputs = []
    for member, labels in zip(members, labels_of(members), strict=True):
        participant = participants[member.participant]
        parts = [shown_as[label] for label in labels]
        if member.is_own_participant:
            parts = [f"{participant.number:06}"]
        elif len(member.path.parts) > 1:
            parts.insert(0, folder_of(participant.number))
        if len(parts) < len(member.path.parts):
            parts.append(member.path.stem)
        if member.path in places:
            parts[-1] = f"{places[member.path]:06}-{parts[-1]}"
        outputs.append(participant.fixed_names.get(str(member.path)) or "/".join(parts) + member.path.suffix)
    return outputs
