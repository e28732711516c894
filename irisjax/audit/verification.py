"""Proving, from a shared folder alone, that it holds drawings of its table and nothing else."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from irisjax.anonymizer.table import DRAWING
from irisjax.audit.descriptions import check_descriptions, check_owners_files
from irisjax.audit.folder import SharedFolder, folder_digest, list_folder
from irisjax.audit.pictures import check_table_and_pictures
from irisjax.audit.problems import Checked, Finding, Flaw, OwnersFile, Problem
from irisjax.audit.recordings import check_recordings
from irisjax.data.run_file import FORMAT, SETTINGS_FILE, recorded_settings
from irisjax.data.shared_folder import DECLARED_FILE, Settings, is_shared, read_declared, read_settings
from irisjax.errors import InputError

WHOLE_FOLDER = "."


def _check_settings(folder: SharedFolder) -> Iterator[Finding]:
    yield Checked(SETTINGS_FILE, "the anonymiser's settings")  # `read_settings` refuses any other byte


# Which files may be in a shared folder, and who checks each. A check gives a finding for each file that it answers for.
# A file that none answers for is foreign.
CHECKS: tuple[Callable[[SharedFolder], Iterable[Finding]], ...] = (
    _check_settings,  # run.json
    check_table_and_pictures,  # frames.csv, and each picture and video that it names
    check_recordings,  # a tracker's timestamps, gaze, events and so on, and the blank video of its scene
    check_descriptions,  # README.txt, columns.csv and files.csv
    check_owners_files,  # declared.json, and the files that it names
)


@dataclass(frozen=True)
class Verification:
    """What `verify` found.

    Attributes:
        digest: A SHA-256 of all the folder's files and their names.
        settings: What the folder was made with, or None if this release cannot check it.
        checked: The files that hold only what they may.
        problems: All that is wrong, or that could not be checked.
        owners_files: The files that the owner has declared. What they hold is unchecked.
        public_names: The words that the owner chose for folders, files and events. They are unchecked too.
    """

    digest: str
    settings: Settings | None
    checked: list[Checked]
    problems: list[Problem]
    owners_files: Sequence[str] = ()
    public_names: Sequence[str] = ()

    @property
    def verified(self) -> bool:
        """Whether the folder has no problem."""
        return not self.problems


def _why_not_checkable(root: Path) -> Problem | None:
    if not is_shared(root):
        return Problem(WHOLE_FOLDER, Flaw.OTHER_MAKER, "has no run.json of `irisjax anonymize`")
    recorded = recorded_settings(root)
    remedy = "running `irisjax anonymize` again on the originals remakes it"
    if recorded["format"] < FORMAT:
        reason = f"was made by irisjax 0.3.0 or earlier, whose pictures do not follow from their table; {remedy}"
        return Problem(WHOLE_FOLDER, Flaw.OTHER_MAKER, reason)
    try:
        drawing = read_settings(root).drawing
    except InputError:
        return Problem(SETTINGS_FILE, Flaw.EXTRA, "holds something other than the anonymiser's settings")
    try:
        read_declared(root)
    except InputError:
        return Problem(DECLARED_FILE, Flaw.EXTRA, "holds something other than the owner's names and files")
    if drawing != DRAWING:
        reason = f"has version {drawing} of the drawing, and this irisjax has {DRAWING}; use the release that made it"
        return Problem(WHOLE_FOLDER, Flaw.OTHER_MAKER, f"{reason}, or else {remedy}")
    return None


def whole_folder(path: Path) -> Path:
    """Return the folder of `anonymize` in which a path lies, or else the path itself."""
    if not path.exists():
        raise InputError(f"{path}: no such file or folder")
    return path if is_shared(path) else next(filter(is_shared, path.resolve().parents), path)


def verify(folder: Path | str) -> Verification:
    """Check that a folder of `irisjax anonymize` holds drawings of its table, allowed side files, and nothing else.

    It needs no originals and no private folder. Every frame is drawn again, and compared in every pixel.
    """
    root = Path(folder)
    if whole_folder(root) != root:
        raise InputError(f"{root}: lies inside {whole_folder(root)}, which can be verified only as a whole")
    files, problems = list_folder(root) if root.is_dir() else ({root.name: root}, [])
    digest = folder_digest(files)
    if obstacle := _why_not_checkable(root):
        return Verification(digest, None, [], [obstacle])
    shared = SharedFolder(root, read_settings(root), files, read_declared(root))
    findings = [finding for check in CHECKS for finding in check(shared)]
    problems += [finding for finding in findings if isinstance(finding, Problem)]
    foreign = files.keys() - {finding.file for finding in findings}
    reason = "is not described by frames.csv, is no side file that the anonymiser would write, and is not declared"
    problems += [Problem(name, Flaw.FOREIGN, reason) for name in foreign]
    checked = [finding for finding in findings if isinstance(finding, Checked)]
    owners = [finding.file for finding in findings if isinstance(finding, OwnersFile)]
    return Verification(
        digest, shared.settings, sorted(checked), sorted(problems), owners, shared.declared.public_names
    )
