"""Which of the inputs' files show eyes, and what each of the others is."""

import logging
import mimetypes
import re
from enum import Enum
from functools import lru_cache
from pathlib import Path

from irisjax.data.media import VIDEO_SUFFIXES, is_media
from irisjax.data.recording_folder import Recording, is_scene_video, recording_in
from irisjax.data.trackers import TRACKERS
from irisjax.data.trackers.others import OtherLayout, other_layout
from irisjax.data.trackers.tracker import files_in
from irisjax.errors import InputError
from irisjax.runs.inputs import Input

log = logging.getLogger(__name__)

SCENE_WORDS = re.compile(r"world|scene", re.IGNORECASE)
EXPORTS = "exports"  # where Pupil Player puts copies and renderings of a recording
# Beside a video, such files suggest that an eye tracker wrote the folder.
DATA_SUFFIXES = (
    ".asc",
    ".bin",
    ".csv",
    ".dat",
    ".edf",
    ".gz",
    ".idf",
    ".json",
    ".npy",
    ".raw",
    ".time",
    ".tsv",
    ".xml",
)
OWN_FILES = ("frames.csv", "run.json")
KNOWN_TRACKERS = ", ".join(tracker.name for tracker in TRACKERS)


class FileKind(Enum):
    """What a file is. The value is how the summary calls several."""

    EYES = "pictures and videos of eyes"
    SCENE = "videos of the scene"
    SOUND = "sound recordings"
    EXPORT = "files that a player exported"
    HEAD_MOTION = "files of head motion, which --keep-head-motion keeps"
    RECORDING_PICTURE = "pictures inside recordings"
    RECORDING_DATA = "other files of recordings, which may hold names or the real eye's geometry"
    UNKNOWN_VIDEO = "videos inside recordings that may show an eye"
    UNKNOWN_FORMAT = "pictures and videos in formats that irisjax does not read"
    OTHER = "files that are neither pictures nor videos"


def _unknown_layout(folder: Path) -> OtherLayout | None:
    """Return the layout of a folder that no known tracker wrote, if it can be told. Say if it may be a recording."""
    files = [path for path in files_in(folder) if path.name not in OWN_FILES]
    layout = other_layout([path.name for path in files])
    suffixes = {path.suffix.lower() for path in files}
    if layout:
        eye_video = f"only {layout.eye_video} is treated" if layout.eye_video else "it has no eye video"
        log.warning(
            "%s: looks like %s, which irisjax does not read (it reads %s); %s, and no gaze or timestamps are written",
            folder,
            layout.name,
            KNOWN_TRACKERS,
            eye_video,
        )
    elif suffixes.intersection(VIDEO_SUFFIXES) and suffixes.intersection(DATA_SUFFIXES):
        log.warning(
            "%s: holds videos and data, but is no recording that irisjax reads (%s); "
            "its videos are treated as plain videos, and no gaze or timestamps are written",
            folder,
            KNOWN_TRACKERS,
        )
    return layout


def _is_head_motion(path: Path, recording: Recording) -> bool:
    """Return whether a file is a stream of head motion, or holds the times of one."""
    stream = path.name.removesuffix(recording.tracker.clock.ending)
    names = (path.name, f"{stream}.raw", f"{stream}.pldata")
    patterns = [kind.name for kind in recording.tracker.side_files if kind.is_head_motion]
    return any(re.fullmatch(pattern, name) for pattern in patterns for name in names)


class Selection:
    """Tells the kinds of files apart, and looks at each folder only once."""

    def __init__(self) -> None:
        self._recording_in = lru_cache(None)(recording_in)
        self._unknown_layout = lru_cache(None)(_unknown_layout)

    def recording_with_eye_video(self, path: Path) -> Recording | None:
        """Return the recording of which this file is an eye video, or None."""
        recording = self._recording_in(path.parent) if path.suffix.lower() in VIDEO_SUFFIXES else None
        return recording if recording and path in recording.eye_videos else None

    def wants(self, given: Input, file: Path) -> bool:
        """Return whether a file below an input is to be redrawn."""
        kind = self.kind_of(given, file)
        if kind == FileKind.SCENE and not given.is_folder:
            raise InputError(f"{given.path}: has the name of a tracker's scene video, which is never treated")
        return kind == FileKind.EYES

    def kind_of(self, given: Input, file: Path) -> FileKind:
        """Return what a file below an input is."""
        path = given.path_of(file)
        if not given.is_folder:
            return FileKind.SCENE if is_scene_video(path) else FileKind.EYES
        folders = [given.path / folder for folder in file.parents]
        recordings = [found for found in map(self._recording_in, folders) if found and found.is_certain]
        layouts = [] if recordings else list(filter(None, map(self._unknown_layout, folders)))
        if is_scene_video(path):
            return FileKind.SCENE
        if any(recording.folder / EXPORTS in folders for recording in recordings):
            return FileKind.EXPORT
        if self.recording_with_eye_video(path) or any(path.name == layout.eye_video for layout in layouts):
            return FileKind.EYES
        if any(_is_renamed_eye_video(path, recording) for recording in recordings):
            return FileKind.EYES
        if any(_is_head_motion(path, recording) for recording in recordings):
            return FileKind.HEAD_MOTION
        if layouts and not layouts[0].eye_video and path.suffix.lower() in VIDEO_SUFFIXES:
            return FileKind.SCENE
        return _kind_by_name(path, in_recording=bool(recordings or layouts))


def _is_renamed_eye_video(path: Path, recording: Recording) -> bool:
    """Return whether a video is named like `eye1 (1).mp4`. It is treated as a plain video, without timestamps."""
    is_video = path.suffix.lower() in VIDEO_SUFFIXES
    return is_video and bool(recording.tracker.eye_video.match(path.stem)) and not SCENE_WORDS.search(path.stem)


def _kind_by_name(path: Path, in_recording: bool) -> FileKind:
    media_type = (mimetypes.guess_type(f"file{path.suffix}")[0] or "").partition("/")[0]
    if media_type == "audio" or (in_recording and path.stem.startswith("audio")):
        return FileKind.SOUND
    if in_recording and path.suffix.lower() in VIDEO_SUFFIXES:
        return FileKind.SCENE if SCENE_WORDS.search(path.stem) else FileKind.UNKNOWN_VIDEO
    if in_recording:
        return FileKind.RECORDING_PICTURE if is_media(path) else FileKind.RECORDING_DATA
    if is_media(path):
        return FileKind.EYES
    return FileKind.UNKNOWN_FORMAT if media_type in ("image", "video") else FileKind.OTHER
