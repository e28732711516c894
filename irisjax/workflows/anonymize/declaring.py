"""The files by which a shared folder explains itself, and those that its owner adds and answers for."""

import logging
import os
from collections.abc import Sequence
from pathlib import Path

from irisjax.data.files import atomic_write, file_digest
from irisjax.data.listing import scan
from irisjax.data.names import private_folder
from irisjax.data.run_file import SETTINGS_FILE
from irisjax.data.shared_folder import (
    DECLARED_FILE,
    PARTICIPANTS,
    TABLE,
    Declared,
    Settings,
    declared_bytes,
    read_declared,
    read_settings,
)
from irisjax.errors import InputError
from irisjax.reports.shared_folder import descriptions
from irisjax.runs.manifest import Manifest
from irisjax.runs.work import work_folder
from irisjax.workflows.anonymize.sealing import seal

log = logging.getLogger(__name__)


def _publish(manifest: Manifest, declared: Declared) -> None:
    """The private folder keeps the record, since each run writes the shared one anew."""
    with atomic_write(manifest.private / DECLARED_FILE) as draft:
        draft.write_bytes(declared_bytes(declared))
    if table := manifest.entries.get(PARTICIPANTS):
        declared = declared._replace(files={**declared.files, **table.files})
    manifest.write(DECLARED_FILE, lambda path: path.write_bytes(declared_bytes(declared)))


def describe(manifest: Manifest, settings: Settings, public_names: Sequence[str]) -> None:
    """Write the README, the dictionary of columns, the list of files and the owner's declarations."""
    present = {
        name: digest
        for name, digest in read_declared(manifest.private).files.items()
        if (manifest.out / name).is_file()
    }
    declared = Declared(public_names=public_names, files=present)
    _publish(manifest, declared)
    for name, contents in descriptions(manifest.out / TABLE, settings, declared.release).items():
        manifest.write(name, lambda path, contents=contents: path.write_bytes(contents))  # type: ignore[misc]


def declare_files(out: Path, paths: Sequence[Path]) -> None:
    """Declare files, or all below some folders, that the owner has put into a shared folder."""
    settings = read_settings(out)
    private = private_folder(out)
    if not (private / DECLARED_FILE).is_file() or not (out / DECLARED_FILE).is_file():
        raise InputError(f"{out}: only its owner can declare files, once `irisjax anonymize` has finished it")
    with work_folder(out, settings._asdict(), private=private):
        manifest = Manifest(out, private)
        ours = {SETTINGS_FILE, *(name for entry in manifest.entries.values() for name in entry.files)}
        added: dict[str, str] = {}
        for path in paths:
            files, errors = scan(path)
            if errors:
                raise errors[0]
            if not Path(os.path.realpath(path)).is_relative_to(out.resolve()):
                raise InputError(f"{path}: does not lie in {out}; copy it there first")
            names = {file.resolve().relative_to(out.resolve()).as_posix(): file for file in files}
            if names.keys() <= ours:
                raise InputError(f"{path}: is nothing that you added")
            added |= {name: file_digest(file) for name, file in names.items() if name not in ours}
        declared = read_declared(private)
        manifest.keep_only(manifest.entries.keys() - {DECLARED_FILE})
        _publish(manifest, declared._replace(files={**declared.files, **added}))
        seal(out)
    log.info("Declared as yours, and not checked by irisjax: %s", ", ".join(added))
