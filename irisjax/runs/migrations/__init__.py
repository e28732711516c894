"""Bringing the folder of an earlier release to the present format, in one step as it is opened.

Format 1 is that of release 0.2.0, and format 2 that of 0.3.0. Results, models, checkpoints, names and keys are kept,
and caches are computed again. `run.json` is written last, so a step that was killed is taken again.
"""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from irisjax.data.files import digest_of, keep_aside, remove
from irisjax.data.listing import scan
from irisjax.data.run_file import FORMAT, SETTINGS_FILE, recorded_settings, write_owner, write_settings
from irisjax.errors import InputError
from irisjax.runs.migrations.files import migrate_files

# Earlier releases shipped these weights. A run that used them goes on with those that are shipped now.
RETIRED_WEIGHTS = ("UNet dc3e613c0c02503a", "UNet 19d975d61a793f40", "StyleNetwork d4698cf9bac49622")
REPORTS = ("report.json", "results.json")  # of the audit and the experiments, which no later release can make again
REPORT_PARTS = ("*.html", "*.csv", "*.md", "*.tex", "*.png", "stylised", *REPORTS)
CACHES = ("work", "work *", "codes.*", "* head *", "rotation", "perspective", "*.npy", ".work/old")  # of format 1
CHECKPOINTS = "step-[0-9]*"  # of format 1


def _goes_on_as(found: object, wanted: object) -> bool:
    """A network is named by its kind and checksum. A segmenter's name now has the detector's behind it."""
    if isinstance(wanted, str):
        wanted = re.sub(r", Detector \w+$", "", wanted)
    if found in RETIRED_WEIGHTS:
        return re.fullmatch(rf"{str(found).split()[0]} \w+", str(wanted)) is not None
    return found == wanted


def _check_settings(out: Path, found: Mapping[str, object], wanted: Mapping[str, object]) -> None:
    """Compare the settings that both releases have. Training recorded no command, so its settings' names must tell."""
    if "files" in found and "command" not in found and "experiment" not in found:
        if found.keys() - {"files"} - wanted.keys():
            raise InputError(f"{out}: holds the run of another command; choose another folder")
        names = found.keys() & wanted.keys()
    else:
        names = (found.keys() & wanted.keys()) | {"command", "experiment"}
    changed = [name for name in names - {"format"} if not _goes_on_as(found.get(name), wanted.get(name))]
    if changed:
        raise InputError(
            f"{out}: holds a run with other settings ({', '.join(sorted(changed))}); choose another folder"
        )


def _has_changed_since(inputs: Sequence[Path], record: Path) -> bool:
    """A file that is moved into place has a new time of change, and so has the folder of one that is removed."""
    files = [file for path in inputs for file in scan(path).files]
    folders = {file.parent for file in files} - {path.parent for path in inputs}
    return any(path.stat().st_ctime_ns > record.stat().st_ctime_ns for path in (*files, *folders))


def migrate(out: Path, private: Path, wanted: Mapping[str, object], inputs: Sequence[Path], start_anew: bool) -> None:
    """Migrate a run's folders if an earlier release left them. The arguments are those of `work_folder`."""
    found = recorded_settings(out)
    if found.get("format") == FORMAT or start_anew:
        return
    if found:
        _check_settings(out, found, wanted)
    has_new_option = any(wanted[name] for name in wanted.keys() - found.keys())
    migrate_files(out, private, found, inputs, keep_outputs=not has_new_option)
    if not found:
        return
    if any((out / name).exists() for name in REPORTS):
        keep_aside(out, REPORT_PARTS, "an earlier release wrote it")
    if found["format"] == 1 and "files" in found and _has_changed_since(inputs, out / SETTINGS_FILE):
        keep_aside(out, ["metrics.*", "model", CHECKPOINTS], "its data is newer, so training starts again")
    if found["format"] == 1 and found.get("command") in (None, "audit"):
        for path in [path for pattern in CACHES for path in out.glob(pattern)]:
            remove(path)
    write_owner(private, wanted, salt=digest_of(found))
    write_settings(out, wanted)
