"""The manifest: every file that a run has put into its folder, with its digest and what decided it.

A file is listed before it appears, so no interruption leaves one that the next run does not know. Each host appends to
a journal of its own, and the next change to the manifest merges them.
"""

import json
import logging
import os
import shutil
import threading
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from irisjax.data.files import digest_of, draft_in, file_digest, remove, write_text
from irisjax.data.listing import is_litter, some_of
from irisjax.errors import InputError
from irisjax.parallel.cores import thread_map
from irisjax.runs import hosts

log = logging.getLogger(__name__)

JOURNAL = "manifest.jsonl"
LAST_INPUTS = "inputs.json"  # a digest of the path of each of the last command's inputs
ROWS = "rows"
WITHDRAWN = "withdrawn"
NAMED_FILES = 5  # of those that are withdrawn together


class Entry(NamedTuple):
    """Files that were made together."""

    name: str
    original: str = ""  # its digest; empty for a file that is made from the manifest alone, such as the table
    decided_by: str = ""  # a digest of all that decides the files, apart from the settings
    files: Mapping[str, str] = {}  # the digest of each, by its path below the run's folder
    rows: str = ""  # the digest of its rows of the table
    frames: int = 0
    statuses: Mapping[str, int] = {}  # how many rows have each status
    failures: Sequence[str] = ()  # lines about what was lost, which every run repeats
    read: Sequence[str] = ()  # the originals that were read, if there are several


def _holds(path: Path, digest: str) -> bool:
    return path.is_file() and file_digest(path) == digest


class Manifest:
    """The manifest of a run's folder `out`, which lies in its private folder. Only the leading host withdraws."""

    def __init__(self, out: Path, private: Path) -> None:
        self.out = out
        self.private = private
        self.entries: dict[str, Entry] = {}
        self._appending = threading.Lock()
        for journal in sorted(private.glob(f"{JOURNAL}*")):
            for line in journal.read_bytes().splitlines():
                with suppress(ValueError):  # a run was killed while it wrote this line
                    entry = Entry(**json.loads(line))
                    self.entries[entry.name] = entry

    def rows_path(self, name: str) -> Path:
        """Return where an entry's rows of the table lie."""
        return self.private / ROWS / f"{digest_of(name)}.csv"

    def add(self, entry: Entry) -> None:
        """List an entry, on the disk as well."""
        host, _ = hosts.number_and_count()
        with self._appending, (self.private / f"{JOURNAL}{host or ''}").open("a", encoding="utf-8") as journal:
            journal.write(f"\n{json.dumps(entry._asdict())}")
            self.entries[entry.name] = entry

    @contextmanager
    def drafts(self, outputs: Iterable[str]) -> Iterator[dict[str, Path]]:
        """Yield a hidden path for each output. They lie in the run's folder, so they get its group and permissions."""
        drafts = {output: draft_in(self.out, Path(output).suffix) for output in outputs}
        try:
            yield drafts
        finally:
            for draft in drafts.values():
                remove(draft)

    def publish(self, entry: Entry, drafts: Mapping[str, Path]) -> None:
        """List finished drafts under an entry, and then move them to their places, unless a user's file is there."""
        files = {output: file_digest(draft) for output, draft in drafts.items()}
        for output, digest in files.items():
            if os.path.lexists(self.out / output) and not _holds(self.out / output, digest):
                raise InputError(f"{self.out / output}: irisjax did not write this; move it away and run again")
        self.add(entry._replace(files=files))
        for output, draft in drafts.items():
            (self.out / output).parent.mkdir(parents=True, exist_ok=True)
            draft.replace(self.out / output)

    def write(self, output: str, write: Callable[[Path], object]) -> None:
        """Publish one file that is made from the manifest alone. `write` is given the path to write it to."""
        with self.drafts([output]) as drafts:
            write(drafts[output])
            self.publish(Entry(output), drafts)

    def is_intact(self, entry: Entry) -> bool:
        """Return whether an entry's files and rows are as they were written."""
        has_rows = not entry.rows or _holds(self.rows_path(entry.name), entry.rows)
        return has_rows and all(_holds(self.out / output, digest) for output, digest in entry.files.items())

    def keep_only(self, names: Collection[str], reason: str = "no input leads to them any more") -> None:
        """Withdraw all other entries. What is made from the manifest alone is deleted, since each run writes it."""
        others = [entry for name, entry in self.entries.items() if name not in names]
        for entry in others:
            if not entry.original and self.is_intact(entry):
                (self.out / entry.name).unlink()
        self._withdraw([entry for entry in others if not entry.original], "they are not as irisjax wrote them")
        self._withdraw([entry for entry in others if entry.original], reason)

    def pending(self, wanted: Mapping[str, str]) -> set[str]:
        """Return the entries that must be made, given what decides each, and withdraw their present files."""
        listed = [self.entries[name] for name in wanted if name in self.entries]
        current = [entry for entry in listed if entry.decided_by == wanted[entry.name]]
        intact = list(thread_map(self.is_intact, current))
        self._withdraw([entry for entry in listed if entry.decided_by != wanted[entry.name]], "they are out of date")
        self._withdraw(
            [e for e, ok in zip(current, intact, strict=True) if not ok], "they are not as irisjax wrote them"
        )
        return wanted.keys() - self.entries.keys()

    def _withdraw(self, entries: Sequence[Entry], reason: str) -> None:
        if not entries:
            return
        self.move_out([output for entry in entries for output in entry.files], reason)
        for entry in entries:
            self.rows_path(entry.name).unlink(missing_ok=True)
            del self.entries[entry.name]
        write_text(self.private / JOURNAL, "\n".join(json.dumps(entry._asdict()) for entry in self.entries.values()))
        for journal in self.private.glob(f"{JOURNAL}?*"):
            journal.unlink()

    def move_out(self, outputs: Sequence[str], reason: str) -> None:
        """Move files from the run's folder to the private one, name them, and remove the folders that they leave."""
        present = [output for output in outputs if os.path.lexists(self.out / output)]
        for output in present:
            target = self.private / WITHDRAWN / output
            while os.path.lexists(target):
                target = target.with_stem(f"{target.stem}+")
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.move(self.out / output, target)
        if present:
            named = some_of([self.out / output for output in present], NAMED_FILES)
            log.warning("Moved to %s, as %s: %s", self.private / WITHDRAWN, reason, named)
        for folder in sorted({folder for output in outputs for folder in Path(output).parents[:-1]}, reverse=True):
            if all(is_litter(entry.name) for entry in (self.out / folder).glob("*")):
                remove(self.out / folder)
