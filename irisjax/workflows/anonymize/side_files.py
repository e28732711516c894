"""Putting a recording's side files beside its redrawn videos."""

import logging
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory
from typing import NamedTuple

from irisjax.data.files import DRAFT_PREFIX, digest_of, file_digest
from irisjax.data.media import VIDEO_SUFFIXES
from irisjax.data.recording_folder import Recording
from irisjax.data.rewriting import (
    drawn_cameras,
    picture_size,
    rewrite_eye_files,
    rewrite_other_files,
    typed_texts,
    write_blank_scene,
)
from irisjax.data.shared_folder import Settings
from irisjax.data.trackers.clock import Scrubbing
from irisjax.data.trackers.tracker import Draft
from irisjax.errors import InputError
from irisjax.runs.inputs import Source
from irisjax.runs.manifest import Entry, Manifest
from irisjax.workflows.anonymize.selection import Selection

log = logging.getLogger(__name__)

EventNames = Mapping[Path, Mapping[str, str]]  # for each recording's folder, what stands for each text of its events


class Recorded(NamedTuple):
    """A recording, and those of its eye videos that a command treats."""

    recording: Recording
    videos: list[Source]

    @property
    def folder(self) -> PurePosixPath:
        """Where its outputs go."""
        return PurePosixPath(self.videos[0].output).parent


def recordings_among(sources: Sequence[Source], selection: Selection) -> dict[str, Recorded]:
    """Return the recordings to which the files belong, by the names of their side files' entries in the manifest."""
    videos = defaultdict(list)
    recordings = {}
    for source in sources:
        if recording := selection.recording_with_eye_video(source.path):
            name = f"{PurePosixPath(source.output).parent}/"
            recordings[name] = recording
            videos[name].append(source)
    return {name: Recorded(recording, videos[name]) for name, recording in recordings.items()}


def event_texts(recording: Recording, private: Path) -> set[str]:
    """Return the texts that people typed into a recording's events and annotations."""
    with TemporaryDirectory(prefix=DRAFT_PREFIX, dir=private) as temporary:
        return typed_texts(recording.folder, recording.tracker, Draft(Path(temporary), Scrubbing(keep_dates=True)))


def _contents_digest(recording: Recording) -> str:
    """Return what changes with the originals of the side files. Of a video, only the size of its frames matters."""
    contents: dict[str, object] = {}
    for path in recording.files():
        with suppress(OSError):
            is_video = path.suffix.lower() in VIDEO_SUFFIXES
            contents[path.relative_to(recording.folder).as_posix()] = (
                picture_size(path) if is_video else file_digest(path)
            )
    return digest_of(contents)


def _write(
    manifest: Manifest, entry: Entry, recorded: Recorded, settings: Settings, event_names: Mapping[str, str]
) -> None:
    """If only eye videos were named, and not their folder, they get no more than their timestamps and intrinsics."""
    recording, videos = recorded
    scrubbing = recording.scrubbing(settings.keep_dates, settings.keep_text, settings.keep_head_motion)
    cameras = drawn_cameras(manifest.out / video.output for video in videos) if settings.scope == "person" else {}
    frame_counts = {source.path: manifest.entries[source.output].frames for source in videos}
    with manifest.drafts([""]) as drafts:
        draft = Draft(drafts[""], scrubbing, cameras, event_names)
        rewrite_eye_files(recording.tracker, frame_counts, draft)
        if videos[0].given.is_folder:
            rewrite_other_files(recording.folder, recording.tracker, draft)
        if videos[0].given.is_folder and recording.is_certain:
            write_blank_scene(recording.folder, recording.tracker, draft)
        read = sorted(original.relative_to(recording.folder).as_posix() for original in draft.used)
        files = {str(recorded.folder / name): draft.folder / name for name in draft.written}
        manifest.publish(entry._replace(failures=list(dict.fromkeys(draft.failures)), read=read), files)


def write_side_files(
    manifest: Manifest, recordings: Mapping[str, Recorded], settings: Settings, event_names: EventNames
) -> tuple[set[Path], int]:
    """Write what goes beside each recording's finished videos. Return the originals read, and how many failed."""
    finished, entries = {}, {}
    for name, (recording, videos) in recordings.items():
        finished[name] = Recorded(recording, [source for source in videos if source.output in manifest.entries])
        decisions = [(manifest.entries[s.output].decided_by, s.given.is_folder) for s in finished[name].videos]
        contents = _contents_digest(recording)
        entries[name] = Entry(name, contents, digest_of([contents, decisions, event_names[recording.folder]]))
    pending = manifest.pending({name: entry.decided_by for name, entry in entries.items()})
    read: set[Path] = set()
    failures: list[str] = []
    for name in sorted(name for name, recorded in finished.items() if recorded.videos):
        try:
            if name in pending:
                _write(manifest, entries[name], finished[name], settings, event_names[finished[name].recording.folder])
            read.update(finished[name].recording.folder / original for original in manifest.entries[name].read)
            failures += manifest.entries[name].failures
        except InputError as error:
            failures.append(str(error))
    for failure in failures:
        log.error("%s", failure)
    return read, len(failures)
