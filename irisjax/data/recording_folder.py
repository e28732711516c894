"""A tracker's recording folder: which of its files show the eyes, and when it was recorded."""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from irisjax.data.media import VIDEO_SUFFIXES
from irisjax.data.rewriting import picture_size, scene_timestamps
from irisjax.data.trackers import TRACKERS
from irisjax.data.trackers.clock import FIXED_DAY_SECONDS, LONGEST_RECORDING_SECONDS, NANOSECONDS, Scrubbing
from irisjax.data.trackers.descriptions import wall_clock_start
from irisjax.data.trackers.tracker import Tracker, files_in
from irisjax.errors import InputError

OTHER_SCENE_VIDEOS = re.compile(r"scene|scenevideo|fullstream", re.IGNORECASE)  # the last two are Tobii's names


def is_scene_video(path: Path) -> bool:
    """Return whether a file has the name that some tracker gives its video of the scene."""
    patterns = [OTHER_SCENE_VIDEOS, *(tracker.scene_video for tracker in TRACKERS)]
    return path.suffix.lower() in VIDEO_SUFFIXES and any(pattern.fullmatch(path.stem) for pattern in patterns)


@dataclass(frozen=True)
class Recording:
    """A folder that holds some of a tracker's files.

    Attributes:
        eye_videos: All parts of all its eye cameras.
        is_certain: Whether more than a video's name says so. Then its other pictures and videos are not treated.
    """

    folder: Path
    tracker: Tracker
    eye_videos: Sequence[Path]
    is_certain: bool

    def _spans(self, timestamps: Iterable[Path]) -> list[tuple[int, int]]:
        """Return the first and the last nanosecond of each file of frames' times. Damaged files have no say."""
        clock = self.tracker.clock
        spans = []
        for path in timestamps:
            with suppress(InputError):
                ticks = clock.read_frame_times(path)
                if len(sound := ticks[clock.belong_together(ticks)]):
                    spans.append((clock.nanoseconds(sound[0].item()), clock.nanoseconds(sound.max().item())))
        return spans

    @cached_property
    def span_nanoseconds(self) -> tuple[int, int]:
        """When the recording began and ended. The start is as stated, unless another clock timed the frames."""
        stated = self.tracker.stated_start(self.folder)
        eyes = self._spans(map(self.tracker.clock.path_for, self.eye_videos))
        scene = self._spans(scene_timestamps(self.folder, self.tracker))
        if not eyes and not scene:
            return stated or 0, (stated or 0) + LONGEST_RECORDING_SECONDS * NANOSECONDS
        first_frame = min(first for first, _ in eyes or scene)
        last_frame = max(last for _, last in eyes + scene)
        if stated is not None and abs(stated - first_frame) < LONGEST_RECORDING_SECONDS * NANOSECONDS / 2:
            return stated, last_frame
        return first_frame, last_frame

    def scrubbing(self, keep_dates: bool, keep_text: bool = False, keep_head_motion: bool = False) -> Scrubbing:
        """Return how to write the recording's files, with one shift for all so that its streams stay in step."""
        start, end = self.span_nanoseconds
        shift = 0 if keep_dates else FIXED_DAY_SECONDS * NANOSECONDS - start
        length = (end - start) / NANOSECONDS
        return Scrubbing(shift, keep_dates, keep_text, keep_head_motion, length, wall_clock_start(self.folder))

    def focal_length(self, video: Path) -> float | None:
        """Return the focal length in pixels behind one of the eye videos: as recorded, or the makers', or None."""
        size = picture_size(video) if self.is_certain else None
        return self.tracker.focal_length(video, size) if size else None

    def files(self) -> list[Path]:
        """Return the files in the recording's folder, and in those below it from which something is kept."""
        subfolders = sorted({"", *(kind.subfolder for kind in self.tracker.side_files)})
        return [path for subfolder in subfolders for path in files_in(self.folder / subfolder)]


def recording_in(folder: Path) -> Recording | None:
    """Return the recording that a folder holds, even an incomplete one, or None."""
    files = files_in(folder)
    names = {path.name for path in files}
    videos = [path for path in files if path.suffix.lower() in VIDEO_SUFFIXES]
    candidates = []
    for tracker in TRACKERS:
        eyes = [video for video in videos if tracker.eye_video.fullmatch(video.stem)]
        scenes = [video for video in videos if tracker.scene_video.fullmatch(video.stem)]
        has_timestamps = any(tracker.clock.path_for(video).name in names for video in eyes + scenes)
        is_certain = has_timestamps or bool(eyes and scenes) or not names.isdisjoint(tracker.markers)
        if eyes or is_certain:
            candidates.append(Recording(folder, tracker, eyes, is_certain))
    return max(candidates, key=lambda recording: len(recording.eye_videos), default=None)
