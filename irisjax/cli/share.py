"""`declare` and `export`."""

from pathlib import Path
from typing import Annotated, Literal

from tyro.conf import Positional, arg

from irisjax.workflows.options import NO_HINT

Shared = Annotated[Positional[Path], arg(metavar="SHARED", help="A folder that irisjax anonymize wrote.")]


def declare(shared: Shared, files: Annotated[Positional[tuple[Path, ...]], NO_HINT, arg(metavar="FILE...")]) -> None:
    """Declare files that you have put into SHARED. The checks then list them as yours, and do not look into them.

    Example: irisjax declare shared shared/README.md shared/stimuli

    Args:
        files: Files or folders in SHARED. Declare a file again after you have changed it.
    """
    from irisjax.workflows.anonymize.declaring import declare_files

    declare_files(shared, files)


def export(
    shared: Shared,
    out: Annotated[Path, arg(aliases=["-o"], metavar="DIR", help="A new folder.")],
    sides: Annotated[tuple[Literal["left", "right"], ...], NO_HINT, arg(metavar="left|right...")] = (),
) -> None:
    """Write each eye's movements, the tracker's gaze, the events and the participants of SHARED as a BIDS data set.

    Example: irisjax export shared -o bids

    Args:
        sides: Which eye a plain video shows, or which eyes, from the picture's left. A tracker's recording tells it.
    """
    from irisjax.workflows.export.bids import export_bids

    export_bids(shared, out, sides)
