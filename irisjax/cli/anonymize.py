"""`anonymize`."""

from typing import Annotated

from tyro.conf import arg

from irisjax.anonymizer.table import Scope
from irisjax.cli.options import Inputs, Out, SegmenterName
from irisjax.errors import InputError
from irisjax.weights.segmenters import load_segmenter
from irisjax.workflows.anonymize.folder import Options, anonymize_files
from irisjax.workflows.options import NO_HINT, Flag


def anonymize(
    inputs: Inputs,
    out: Out,
    scope: Annotated[Scope | None, NO_HINT] = None,
    key: Annotated[str | None, NO_HINT, arg(metavar="SECRET")] = None,
    per_participant: Flag = False,
    folders_are_sittings: Flag = False,
    neutral_names: Flag = False,
    no_neutral_names: Flag = False,
    keep_dates: Flag = False,
    keep_text: Flag = False,
    keep_head_motion: Flag = False,
    small: Flag = False,
    segmenter: SegmenterName = "default",
) -> int:
    """Replace the eyes in pictures, videos and trackers' recordings with synthetic ones that move the same way.

    DIR is ready to hand over. DIR.private, which holds the table of names, is for you alone. A picture in which no
    eye is found comes out black.

    Example: irisjax anonymize recordings -o shared

    Args:
        scope: What is replaced. `person`, the default, keeps only the movements. `eye` keeps the true outlines, and
            `iris` keeps the real skin too; both can be linked to the person.
        key: With the same secret, a file gets the same synthetic person in every run. By default the people are random.
        per_participant: With --key, draw all of a participant's files as one synthetic person. Each subfolder of
            INPUT is a participant. With several inputs, each input is one.
        folders_are_sittings: The pictures in each folder were taken in one session, with the camera in one place.
            Their gaze and pupil size are then kept.
        neutral_names: Number the files and folders. This is the default.
        no_neutral_names: Keep the names of files and folders.
        keep_dates: Keep the recordings' real dates. By default each is moved to 1 January 2000.
        keep_text: Keep what people typed into a recording's events and annotations. It may hold names.
        keep_head_motion: Keep a recording's head motion, which can identify people.
        small: Write lossy video, which is several times smaller.
    """
    if neutral_names and no_neutral_names:
        raise InputError("give either --neutral-names or --no-neutral-names")
    options = Options(
        scope=scope,
        key=key,
        per_participant=per_participant,
        folders_are_sittings=folders_are_sittings,
        neutral_names=neutral_names if neutral_names or no_neutral_names else None,
        keep_dates=keep_dates,
        keep_text=keep_text,
        keep_head_motion=keep_head_motion,
        small=small,
    )
    return anonymize_files(inputs, out, load_segmenter(segmenter), options)
