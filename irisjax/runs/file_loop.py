"""The one loop over files. Its one rule is that a folder mirrors its last command."""

import errno
import logging
import math
import shutil
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import ExitStack, suppress
from pathlib import Path, PurePosixPath
from typing import NamedTuple

import numpy as np

from irisjax.data.encoding import LOSSLESS, video_writer
from irisjax.data.files import Cells, atomic_write, check_local, csv_rows, digest_of, file_digest, read_json, write_json
from irisjax.data.images import mask_path, write_image
from irisjax.data.listing import scan
from irisjax.data.media import probe
from irisjax.data.run_file import SETTINGS_FILE
from irisjax.data.trackers import tracker_of_eye_video
from irisjax.errors import InputError
from irisjax.parallel.cores import chunks, core_count, thread_map
from irisjax.runs import hosts
from irisjax.runs.inputs import Found, Input, Source, any_media, find_files
from irisjax.runs.manifest import LAST_INPUTS, Entry, Manifest
from irisjax.runs.naming import output_names
from irisjax.runs.progress import progress
from irisjax.runs.reading import Advance, Answered
from irisjax.runs.work import WorkFolder, work_folder

log = logging.getLogger(__name__)

FILE_COLUMNS = ("file", "frame", "time")  # which the loop fills in
TABLE_DIGESTS = "table digest"  # of the table that a command last wrote, and of the one before
LARGE_FRAME_PIXELS = 2_000_000  # files of larger frames are treated one at a time, to bound the memory
USUAL_BATCH = 32
DISK_ERRORS = (errno.ENOSPC, errno.EDQUOT, errno.EROFS)  # these stop the run, since every file would meet them


class Result(NamedTuple):
    """What a command makes of one picture or frame."""

    rows: Sequence[Cells]
    images: Sequence[np.ndarray] = ()  # one for each of the command's `folders`


class FileCommand(NamedTuple):
    """What a command does with its files."""

    treat: Callable[[Sequence[Source], Advance], Iterable[Answered[Result]]]  # a batch of pictures, a video or a group
    columns: Sequence[str]
    folders: Sequence[str] = ("",)  # where each image of a result goes, below the run's folder
    wants: Callable[[Input, Path], bool] = any_media
    plan: Callable[[Source], Source] = lambda source: source  # sets a file's `group` and what it `depends_on`
    masks: Path | None = None
    batch: int = USUAL_BATCH  # the most pictures that are treated at once
    threads: int | None = None  # how many batches, videos or groups are treated side by side; by default one a core
    quality: int = LOSSLESS  # x264's constant rate factor


def _digest_or_nothing(path: Path) -> str:
    """A file that cannot be read gets its line when it is treated."""
    with suppress(OSError):
        return file_digest(path)
    return ""


def open_manifest(work: WorkFolder, found: Found, result: Path) -> tuple[Manifest, list[Source]]:
    """Return the manifest and the files to treat. Refuse what would empty `result`, a folder or table, by mistake."""

    def describe(file: tuple[Input, Path]) -> Source:
        given, relative = file
        path = given.path_of(relative)
        return Source(path, given, PurePosixPath(relative.as_posix()), *probe(path), _digest_or_nothing(path))

    def check() -> None:
        inputs = [digest_of(given.absolute) for given in found.inputs]
        earlier = {entry.original for entry in manifest.entries.values() if entry.rows}
        gone = earlier - {source.digest for source in sources} if result.exists() else set()
        last_inputs = work.private / LAST_INPUTS
        if not last_inputs.exists() and result.is_dir() and scan(result).files != [result / SETTINGS_FILE]:
            raise InputError(f"{work.out}: cannot be resumed without {work.private}; choose another folder")
        if gone and found.errors:
            raise InputError(f"{found.errors[0]}, so {result} is left as it is")
        if gone and gone == earlier and set(inputs).isdisjoint(read_json(last_inputs)):
            raise InputError(f"{result}: holds the results of wholly other inputs; remove it or choose another name")
        write_json(last_inputs, inputs)

    manifest = Manifest(work.out, work.private)
    sources = hosts.on_leader(lambda: list(thread_map(describe, found.files)))
    hosts.on_leader(check)
    for error in found.errors if hosts.is_leader() else ():
        log.error("%s", error)
    return manifest, sources


def _own_decision(source: Source, command: FileCommand) -> str:
    companions = []
    if command.masks:
        with suppress(InputError):
            companions.append(mask_path(command.masks, Path(source.relative)))
    if tracker := tracker_of_eye_video(source.path):
        companions.append(tracker.clock.path_for(source.path))
    digests = list(filter(None, map(_digest_or_nothing, companions)))
    return digest_of([source.digest, digests, source.depends_on, command.columns])


def _decisions(sources: Sequence[Source], command: FileCommand) -> dict[str, str]:
    """Return a digest of all that decides each output. The files of a group are decided by all of them."""
    own = {source.output: _own_decision(source, command) for source in sources}
    members = defaultdict(list)
    for source in sources:
        if source.group is not None:
            members[source.group].append(own[source.output])
    groups = {group: digest_of(decisions) for group, decisions in members.items()}
    return own | {s.output: digest_of([own[s.output], groups[s.group]]) for s in sources if s.group is not None}


def _write(file: Answered[Result], decided_by: str, command: FileCommand, manifest: Manifest) -> None:
    """Write a file's rows and the drafts of its outputs, and then publish them."""
    name = file.source.output
    statuses: Counter[str] = Counter()
    frames = 0
    with manifest.drafts(str(PurePosixPath(folder, name)) for folder in command.folders) as drafts:
        with ExitStack() as stack:
            write_row = stack.enter_context(csv_rows(manifest.rows_path(name), command.columns))
            paths = list(drafts.values())
            videos = [stack.enter_context(video_writer(p, command.quality)) for p in paths if file.source.is_video]
            for result, timing in file.frames:
                filled: dict[str, object] = {"file": name if paths else name_in_table(file.source)}
                if timing is None:
                    for path, image in zip(paths, result.images, strict=True):
                        write_image(path, image)
                else:
                    filled |= {"frame": frames, "time": timing.seconds}
                    filled |= {} if timing.readable else {"status": "unreadable"}
                    for write_frame, image in zip(videos, result.images, strict=True):
                        write_frame(image, timing.stamp)
                for row in ({**row, **filled} for row in result.rows):
                    statuses[str(row.get("status"))] += 1
                    write_row(row)
                frames += 1
        rows = file_digest(manifest.rows_path(name))
        manifest.publish(Entry(name, file.source.digest, decided_by, {}, rows, frames, statuses, file.failures), drafts)
    for remark in file.remarks:
        log.warning("%s", remark)


def name_in_table(source: Source) -> str:
    """Return how a table calls a file that has no output: its output's folders, and its own name."""
    return str(PurePosixPath(source.output).with_name(source.path.name))


def _jobs(sources: Sequence[Source], pending: set[str], command: FileCommand, threads: int) -> list[list[Source]]:
    """Return this host's work, in the units that one thread treats: a group, a video, or a batch of pictures."""
    units = defaultdict(list)
    for source in sources:
        units[source.group, source.output if source.group is None else None].append(source)
    mine = list(hosts.my_share(unit for unit in units.values() if any(s.output in pending for s in unit)))
    whole = [unit for unit in mine if unit[0].is_video or unit[0].group is not None]
    pictures = [unit[0] for unit in mine if not unit[0].is_video and unit[0].group is None]
    batch = min(command.batch, max(math.ceil(len(pictures) / threads), USUAL_BATCH))  # so that no thread idles
    return whole + list(chunks(pictures, batch))


def _log_eyes_found(entries: Sequence[Entry]) -> None:
    counts = Counter(
        0 if entry.statuses.keys() == {"no eye"} else round(sum(entry.statuses.values()) / entry.frames)
        for entry in entries
    )
    found = [f"{eyes} in {files} file{'s' * (files > 1)}" for eyes, files in counts.most_common()]
    if found:
        log.info("Eyes found: %s.", ", ".join(found))


def mirror(manifest: Manifest, sources: Sequence[Source], command: FileCommand, also: Iterable[str] = ()) -> int:
    """Make a folder hold the outputs of these sources, and nothing else that it listed but the entries `also`.

    A file that fails gets one line, and the others go on. Returns how many have no output, or only part of one.
    """
    decisions = hosts.on_leader(lambda: _decisions(sources, command))
    hosts.on_leader(lambda: manifest.keep_only({*decisions, *also}))
    pending = hosts.on_leader(lambda: manifest.pending(decisions))
    manifest.entries = hosts.on_leader(lambda: manifest.entries)

    def run(job: Sequence[Source], advance: Advance) -> None:
        for file in (file for file in command.treat(job, advance) if file.source.output in pending):
            target = manifest.out / file.source.output
            try:
                _write(file, decisions[file.source.output], command, manifest)
            except InputError as error:
                log.error("%s", error)
            except OSError as error:
                if error.errno in DISK_ERRORS:
                    raise OSError(error.errno, error.strerror, str(target)) from error
                log.error("%s: cannot be written (%s)", target, error.strerror)

    threads = command.threads or core_count()
    jobs = _jobs(sources, pending, command, threads)
    with progress("files", sum(map(len, jobs))) as advance:
        for large, pool in ((False, ThreadPoolExecutor(threads)), (True, ThreadPoolExecutor(1))):
            chosen = [job for job in jobs if (max(source.pixels for source in job) > LARGE_FRAME_PIXELS) == large]
            try:
                for future in as_completed([pool.submit(run, job, advance) for job in chosen]):
                    future.result()
            except Exception:  # an interrupt, which is no Exception, must not wait for a long video
                pool.shutdown(cancel_futures=True)
                raise
            pool.shutdown()
    for entries in hosts.gather({name: manifest.entries[name] for name in pending & manifest.entries.keys()}):
        manifest.entries |= entries
    finished = [manifest.entries[name] for name in decisions if name in manifest.entries]
    for line in (line for entry in finished for line in entry.failures if hosts.is_leader()):
        log.error("%s", line)
    if "eye" in command.columns and "status" in command.columns and hosts.is_leader():
        _log_eyes_found(finished)
    return len(decisions) - sum(not entry.failures for entry in finished)


def write_table(manifest: Manifest, columns: Sequence[str], path: Path) -> None:
    """Put the rows of all finished files together, in the order of their names, holding none in memory."""
    names = [PurePosixPath(name) for name, entry in manifest.entries.items() if entry.rows]
    with path.open("wb") as table:
        table.write(f"{','.join(columns)}\r\n".encode())
        for name in sorted(names, key=lambda name: (name.parent.parts, name.name)):
            with hosts.once_visible(manifest.rows_path(str(name))).open("rb") as rows:
                shutil.copyfileobj(rows, table)


def _run(work: WorkFolder, found: Found, command: FileCommand, result: Path) -> tuple[Manifest, int]:
    manifest, sources = open_manifest(work, found, result)
    names = output_names(sources, reserved=[SETTINGS_FILE, *filter(None, command.folders)])
    planned = [command.plan(source._replace(output=name)) for source, name in zip(sources, names, strict=True)]
    return manifest, len(found.errors) + mirror(manifest, planned, command)


def run_to_folder(
    inputs: Sequence[Path],
    out: Path,
    settings: Mapping[str, object],
    command: FileCommand,
    table: str,
    also_read: Path | None = None,
) -> int:
    """Treat the inputs' files into a folder with a table of that name, and return how many failed."""
    if command.masks and not command.masks.is_dir():
        raise InputError(f"{command.masks}: no such folder of masks")
    found = find_files(inputs, command.wants)
    with work_folder(out, settings, [*inputs, command.masks, also_read]) as work:
        manifest, failures = _run(work, found, command, out)
        hosts.on_leader(lambda: manifest.write(table, lambda path: write_table(manifest, command.columns, path)))
    return failures


def check_table(table: Path) -> Path:
    """Refuse a table's path unless it is free or holds what irisjax wrote there. Return its hidden work folder."""
    check_local(table)
    if table.is_dir() or table.suffix.lower() != ".csv":
        raise InputError(f"{table}: the output must be a .csv file")
    folder = table.with_name(f".{table.name}.work")
    record = folder / TABLE_DIGESTS
    if table.exists() and not (record.is_file() and file_digest(table) in record.read_text().split()):
        raise InputError(f"{table}: exists, and is not as irisjax wrote it; remove it or choose another name")
    return folder


def run_to_table(inputs: Sequence[Path], table: Path, settings: Mapping[str, object], command: FileCommand) -> int:
    """Write a table of the inputs' files, and return how many failed. Other settings replace an earlier table."""
    folder = check_table(table)
    found = find_files(inputs, command.wants)

    def publish() -> None:
        with atomic_write(table) as draft:
            write_table(manifest, command.columns, draft)
            (folder / TABLE_DIGESTS).write_text(f"{file_digest(draft)} {_digest_or_nothing(table)}")

    with work_folder(folder, settings, start_anew=True) as work:
        manifest, failures = _run(work, found, command._replace(folders=()), table)
        hosts.on_leader(publish)
    return failures
