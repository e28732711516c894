"""`anonymize`."""

from pathlib import Path
from typing import Annotated

from tyro.conf import arg

from irisjax.anonymizer.table import DRAWING, check_scope
from irisjax.cli.options import Inputs, Layout, Out, SegmenterName
from irisjax.data.encoding import LOSSLESS
from irisjax.data.run_file import recorded_settings
from irisjax.data.shared_folder import Settings
from irisjax.errors import InputError
from irisjax.weights.segmenters import load_segmenter
from irisjax.workflows.anonymize.folder import anonymize_files
from irisjax.workflows.anonymize.owners_tables import read_facts
from irisjax.workflows.options import NO_HINT, Flag

SMALL_QUALITY = 14  # x264's constant rate factor


def anonymize(
    inputs: Inputs,
    out: Out,
    scope: Annotated[str | None, NO_HINT, arg(metavar="person|eye")] = None,
    key: Annotated[str | None, NO_HINT, arg(metavar="SECRET")] = None,
    per_participant: Flag = False,
    folders_are_sittings: Flag = False,
    neutral_names: Flag = False,
    no_neutral_names: Flag = False,
    participants: Annotated[Path | None, NO_HINT, arg(metavar="FILE.csv")] = None,
    columns: Annotated[tuple[str, ...], NO_HINT, arg(metavar="NAME...")] = (),
    keep_dates: Flag = False,
    keep_text: Flag = False,
    keep_head_motion: Flag = False,
    small: Flag = False,
    segmenter: SegmenterName = "default",
    layout: Layout = None,
) -> int:
    """Replace the eyes in pictures, videos and trackers' recordings with synthetic ones that move the same way.

    DIR is for others, once `irisjax audit` has passed it. DIR.private, which holds the table of names, is for you
    alone. A picture in which no eye is found comes out black.

    Example: irisjax anonymize recordings -o shared

    Args:
        scope: What is replaced. `person`, the default, keeps only the movements. `eye` keeps the true outlines too,
            which can be linked to the person.
        key: With the same key and account, a file gets the same number and synthetic person in every folder. By
            default they are random.
        per_participant: With --key, draw all of a participant's files as one synthetic person. Each subfolder of
            INPUT is a participant. With several inputs, each input is one.
        folders_are_sittings: The pictures and videos in each folder show one eye in one session, with the camera in
            one place. The differences in gaze and pupil size between them are then kept.
        neutral_names: Number the files and folders. This is the default.
        no_neutral_names: Keep the names of files and folders.
        participants: Your table of participants, whose first column holds the names of their folders.
        columns: Its columns to hand over. They are written to participants.csv, under the new numbers.
        keep_dates: Keep the recordings' real dates. By default each is moved to 1 January 2000.
        keep_text: Keep what people typed into a recording's events and annotations. It may hold names.
        keep_head_motion: Keep a recording's head motion, which can identify people.
        small: Write lossy video, which is about ten times smaller. `irisjax verify` can check it only on a machine
            that encodes exactly as this one does.
    """
    if neutral_names and no_neutral_names:
        raise InputError("give either --neutral-names or --no-neutral-names")
    if columns and participants is None:
        raise InputError("`columns` needs `participants`")
    facts = read_facts(participants, columns) if participants else None
    begun = Settings()._asdict() | recorded_settings(out)  # what the folder was begun with is the default
    scope = scope or begun["scope"]
    check_scope(scope)
    loaded = load_segmenter(segmenter, layout)
    settings = Settings(
        scope=scope,
        segmenter=loaded.name,
        drawing=DRAWING,
        quality=SMALL_QUALITY if small else LOSSLESS,
        per_participant=per_participant,
        folders_are_sittings=folders_are_sittings,
        neutral_names=neutral_names or (begun["neutral_names"] and not no_neutral_names),
        keep_dates=keep_dates,
        keep_text=keep_text,
        keep_head_motion=keep_head_motion,
    )
    return anonymize_files(inputs, out, loaded, settings, key, facts)
