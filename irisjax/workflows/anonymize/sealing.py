"""Making a folder's dates and the order of its entries tell nothing of when each participant was added."""

import logging
import os
from contextlib import suppress
from pathlib import Path

from irisjax.data.run_file import SETTINGS_FILE
from irisjax.data.trackers.clock import FIXED_DAY_SECONDS

log = logging.getLogger(__name__)

TURNING = ".turning-"  # an entry has this before its name for the moment that it takes to enter it again


def finish_turning(out: Path) -> None:
    """Give an entry its name back, if a run was killed in that moment."""
    for path in out.glob(f"{TURNING}*"):
        path.rename(path.with_name(path.name.removeprefix(TURNING)))


def seal(out: Path) -> None:
    """Enter the top's entries again in the order of their names, and date all files and folders to the fixed day.

    Some file systems list entries in the order of their making, and archives keep that order and the dates.
    """
    for path in sorted(path for path in out.glob("[!.]*") if path.name != SETTINGS_FILE):
        with suppress(OSError):  # a bucket renames no folder, and lists by name
            path.rename(out / f"{TURNING}{path.name}").rename(path)
    try:
        for path in (*out.rglob("*"), out):
            if not path.is_symlink():
                os.utime(path, (FIXED_DAY_SECONDS, FIXED_DAY_SECONDS))
    except OSError as error:
        log.warning("%s: its date cannot be set (%s), so the dates tell when it was written", path, error.strerror)
