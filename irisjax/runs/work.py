"""The work folder: the one mechanism by which any run resumes.

A run's folder holds its results and `run.json`, which records its settings. Unfinished work lies in a private folder
that only the owner can read. Each piece of it has a name and a key. The key holds all that decides the piece apart
from the settings, such as its inputs' contents, and a piece whose key has changed is removed and computed anew.
A private folder serves one run's folder with one set of settings. Once those are gone, it is emptied.
"""

import json
import logging
import os
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

import filelock
import numpy as np

from irisjax.data.files import DRAFT_PREFIX, OWNER_ONLY, atomic_write, check_local, digest_of, remove, to_json
from irisjax.data.listing import is_litter
from irisjax.data.run_file import FORMAT, SETTINGS_FILE, read_owner, recorded_settings, write_owner, write_settings
from irisjax.data.shared_folder import is_shared
from irisjax.errors import InputError
from irisjax.runs import hosts
from irisjax.runs.migrations import migrate
from irisjax.runs.progress import tracked

log = logging.getLogger(__name__)

LOCK_FILE = "lock"
JSON_ENTRY = "__json__"  # where an archive holds a result that is not a dictionary of arrays
SMALL_PART_ROWS, LARGE_PART_ROWS = 64, 1024
LARGE_TABLE_ROWS = 4096


class Step(NamedTuple):
    """A piece of work. `compute` returns either a dictionary of NumPy arrays or anything that JSON can hold."""

    name: str
    key: object
    compute: Callable[[], Any]


def _store(path: Path, result: Any) -> None:
    holds_arrays = isinstance(result, dict) and all(isinstance(value, np.ndarray) for value in result.values())
    arrays = result if holds_arrays else {JSON_ENTRY: np.array(to_json(result))}
    with atomic_write(path) as draft:
        np.savez(draft, allow_pickle=False, **arrays)


def _load(path: Path) -> Any:
    with np.load(hosts.once_visible(path), allow_pickle=False) as archive:
        return json.loads(archive[JSON_ENTRY].item()) if JSON_ENTRY in archive else dict(archive)


def _join_parts(parts: Sequence[Path], rows: int, path: Path) -> None:
    """Write `.npy` files one below the other, holding only one in memory, and remove them."""
    first = np.load(hosts.once_visible(parts[0]), mmap_mode="r")
    header = np.lib.format.header_data_from_array_1_0(first) | {"shape": (rows, *first.shape[1:])}
    with atomic_write(path) as draft, draft.open("wb") as file:
        np.lib.format.write_array_header_1_0(file, header)
        for part in parts:
            file.write(np.load(hosts.once_visible(part)).tobytes())
    for part in parts:
        part.unlink()


class WorkFolder:
    """A run's folders, as `work_folder` opens them. On several hosts, all must make the same calls in the same order.

    Attributes:
        out: Where the results go.
        private: Where the unfinished work goes.
    """

    def __init__(self, out: Path, private: Path, salt: str) -> None:
        self.out = out
        self.private = private
        self._salt = salt

    def place(self, name: str, key: object, suffix: str = "") -> Path:
        """Return the path for a named piece of work, and remove what was stored under that name with another key.

        The path may be used for a file or a folder, and does not exist unless that work was begun. A slash in the name
        groups pieces, so no name may be the group of another.
        """
        folder = self.private / name
        version = digest_of([self._salt, key])
        folder.mkdir(parents=True, exist_ok=True)
        for entry in folder.iterdir():
            if not entry.name.startswith((version, DRAFT_PREFIX)):
                remove(entry)
        return folder / (version + suffix)

    def remember(self, name: str, key: object, compute: Callable[[], Any]) -> Any:
        """Return the result of a `Step` that every host takes part in, computing it unless it is stored."""
        path = self.place(name, key, ".npz")
        if not hosts.on_leader(path.exists):
            result = compute()
            hosts.on_leader(lambda: _store(path, result))
        return _load(path)

    def remember_each(self, title: str, steps: Sequence[Step]) -> Iterator[Any]:
        """Share the steps among the hosts, compute those that are not stored, and yield all results in order."""
        paths = [self.place(step.name, step.key, ".npz") for step in steps]
        mine = [(step, path) for step, path in hosts.my_share(zip(steps, paths, strict=True)) if not path.exists()]
        for step, path in tracked(mine, title, len(mine)):
            _store(path, step.compute())
        hosts.wait_and_sum()
        return map(_load, paths)

    def remember_rows(
        self, name: str, key: object, items: Sequence[Any], compute: Callable[[Any], Iterable[np.ndarray]]
    ) -> np.ndarray:
        """Return a table with one row for each item, mapped from disk, so that it may be larger than memory.

        `compute` takes a slice of the items and yields their rows. The hosts share the slices.
        """
        path = self.place(name, key, ".npy")
        if not hosts.on_leader(path.exists):
            size = LARGE_PART_ROWS if len(items) > LARGE_TABLE_ROWS else SMALL_PART_ROWS
            parts = {start: path.with_suffix(f".{start}.npy") for start in range(0, len(items), size)}
            mine = [start for start in hosts.my_share(parts) if not parts[start].exists()]
            for start in tracked(mine, name, len(mine)):
                with atomic_write(parts[start]) as draft:
                    np.save(draft, np.stack(list(compute(items[start : start + size]))))
            hosts.on_leader(lambda: _join_parts(list(parts.values()), len(items), path))
        return np.load(hosts.once_visible(path), mmap_mode="r")


def _empty(private: Path, but: Collection[str]) -> None:
    for entry in private.iterdir():
        if entry.name not in (LOCK_FILE, *but):
            remove(entry)


def _check_place(folder: Path, inputs: Iterable[Path]) -> None:
    resolved = Path(os.path.realpath(folder))
    if shared := next(filter(is_shared, resolved.parents), None):
        raise InputError(f"{folder}: lies inside {shared}, which is to be handed over; choose another folder")
    for path in inputs:
        source = Path(os.path.realpath(path))
        if resolved.is_relative_to(source):
            raise InputError(f"{folder}: the output lies inside the input {path}; choose another folder")
        if source.is_relative_to(resolved):
            raise InputError(f"{folder}: the output holds the input {path}; choose another folder")


def _check_is_free(folder: Path, but: Path | None = None) -> None:
    for entry in folder.iterdir() if folder.exists() else ():
        if entry != but and not entry.name.startswith(DRAFT_PREFIX) and not is_litter(entry.name):
            raise InputError(f"{folder}: holds files that no irisjax run wrote, such as {entry.name}; choose another")


def _lock(out: Path, private: Path, held: ExitStack) -> None:
    """Make the private folder, and lock it until `held` closes."""
    private.mkdir(OWNER_ONLY, parents=True, exist_ok=True)
    with suppress(OSError):
        private.chmod(OWNER_ONLY)
    if os.name == "posix" and private.stat().st_mode & 0o777 != OWNER_ONLY:
        log.warning("%s: this file system cannot make it private, so see to it that others cannot read it", private)
    try:
        held.enter_context(filelock.FileLock(private / LOCK_FILE, blocking=False, fallback_to_soft=False))
    except filelock.Timeout as error:
        raise InputError(f"{out}: another irisjax run is working in this folder") from error
    except (OSError, NotImplementedError):
        log.warning("%s: this file system has no locks, so start no second run in it", out)
    for draft in [*out.rglob(f"{DRAFT_PREFIX}*"), *private.rglob(f"{DRAFT_PREFIX}*")]:  # a killed run left these
        remove(draft)


@contextmanager
def work_folder(
    out: Path,
    settings: Mapping[str, object],
    inputs: Iterable[Path | None] = (),
    private: Path | None = None,
    lasting: Collection[str] = (),
    start_anew: bool = False,
) -> Iterator[WorkFolder]:
    """Open a run's folder, bring it to the present format, and lock it against a second run.

    Args:
        out: A folder that is new, or empty, or was left by a run with the same settings.
        settings: What the user chose. It goes to `run.json`, so it must name no path of the user's.
        inputs: Files and folders that the run reads. The output may neither hold one nor lie inside one.
        private: Where to keep unfinished work, by default the hidden folder `.work` in the output.
        lasting: The files of the private folder that outlast the run's folder.
        start_anew: Whether the work of a run with other settings is dropped, where it would be refused.
    """
    check_local(out)
    private = private or out / ".work"
    paths = [path for path in inputs if path is not None]
    wanted = json.loads(to_json({"format": FORMAT, **settings}))

    def take(held: ExitStack) -> str:
        _check_place(out, paths)
        _check_place(private, paths)
        if not recorded_settings(out):
            _check_is_free(out, but=private)
            if not (private / SETTINGS_FILE).exists() and not (private / LOCK_FILE).exists():
                _check_is_free(private)
        _lock(out, private, held)
        migrate(out, private, wanted, paths, start_anew)
        found = recorded_settings(out)
        changed = sorted(name for name in wanted.keys() | found.keys() if wanted.get(name) != found.get(name))
        if found and changed and not start_anew:
            raise InputError(f"{out}: holds a run with other settings ({', '.join(changed)}); choose another folder")
        owner = read_owner(private)
        if changed or owner is None or owner.settings != wanted:
            _empty(private, but=[SETTINGS_FILE, *lasting])
            owner = write_owner(private, wanted)
            write_settings(out, wanted)
        return owner.salt

    with ExitStack() as held:
        yield WorkFolder(out, private, hosts.on_leader(lambda: take(held)))
