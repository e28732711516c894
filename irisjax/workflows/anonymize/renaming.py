"""Giving finished outputs their new names, as when the owner names a label, so that they need not be drawn again."""

import csv
from collections.abc import Sequence
from contextlib import suppress

from irisjax.data.files import csv_rows, file_digest
from irisjax.data.names import Renaming
from irisjax.errors import InputError
from irisjax.runs.inputs import Source
from irisjax.runs.manifest import Entry, Manifest
from irisjax.workflows.anonymize.redrawing import COLUMNS


def _rename(manifest: Manifest, entry: Entry, output: str) -> None:
    rows = manifest.rows_path(output)
    with manifest.rows_path(entry.name).open(encoding="utf-8", newline="") as lines, csv_rows(rows, COLUMNS) as write:
        for row in csv.DictReader(lines, COLUMNS):
            write(row | {"file": output})
    manifest.publish(entry._replace(name=output, rows=file_digest(rows)), {output: manifest.out / entry.name})


def follow_new_names(manifest: Manifest, table: Sequence[Renaming], sources: Sequence[Source]) -> None:
    """Move each sound output that the last run's table has under another name. The loop then judges it as any other."""
    earlier = {(row.original, row.digest): row.output for row in table}
    outputs = {source.output for source in sources}
    for source in sources:
        entry = manifest.entries.get(earlier.get((str(source.relative), source.digest), ""))
        if entry and entry.name not in outputs and source.output not in manifest.entries and manifest.is_intact(entry):
            with suppress(InputError):  # a file is in the way, which the loop names
                _rename(manifest, entry, source.output)
