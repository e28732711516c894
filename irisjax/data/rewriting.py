"""Writing a recording's side files anew: timestamps, intrinsics, each tracker's streams, and the scene's stand-in."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path

import av
import numpy as np

from irisjax.data.images import check_size
from irisjax.data.media import VIDEO_SUFFIXES
from irisjax.data.trackers import camera_of, intrinsics
from irisjax.data.trackers.blank_video import write_blank_video
from irisjax.data.trackers.tracker import Draft, Pinhole, Size, Tracker, files_in
from irisjax.errors import InputError
from irisjax.synth import standard

INVENTED_SCENE_RATE = 30  # frames a second
FEWEST_INVENTED_FRAMES = 2


def picture_size(video: Path) -> Size | None:
    """Return the size of a video's frames as its header gives it, or None if it is damaged."""
    with suppress(av.FFmpegError, OSError, IndexError, UnicodeDecodeError), av.open(str(video.absolute())) as box:
        codec = box.streams.video[0].codec_context
        if codec is not None and codec.width and codec.height:
            return Size(codec.width, codec.height)
    return None


def drawn_cameras(outputs: Iterable[Path]) -> dict[str, list[Pinhole]]:
    """Return the standard camera, under which the scope `person` draws, at the size of each of a camera's parts."""
    cameras = defaultdict(list)
    for video in sorted(outputs):
        if size := picture_size(video):
            cameras[camera_of(video)].append(Pinhole(size, standard.focal_length((size.height, size.width))))
    return cameras


def scene_timestamps(folder: Path, tracker: Tracker) -> list[Path]:
    """Return the files that hold the times of the scene's frames."""
    ending = tracker.clock.ending
    files = [path for path in files_in(folder) if path.name.endswith(ending)]
    return [path for path in files if tracker.scene_video.fullmatch(path.name.removesuffix(ending))]


def _rewrite_timestamps(original: Path, tracker: Tracker, draft: Draft, count: int | None = None) -> None:
    ticks = tracker.clock.read_frame_times(original)[:count]
    draft.write(original.name, tracker.clock.to_bytes(draft.scrubbing.moved(ticks)))


def _write_eye_intrinsics(video: Path, videos: Iterable[Path], tracker: Tracker, draft: Draft) -> None:
    """Describe a video's camera at the size of each of its parts. Without this, Pupil Player assumes a wrong one."""
    camera = camera_of(video)
    original = video.with_name(tracker.intrinsics_files[camera])
    if original.is_file():
        with draft.step(original, intrinsics.DESCRIPTION):
            intrinsics.rewrite_intrinsics(original, draft)
    pinholes = list(draft.drawn_cameras.get(camera, ()))
    if not pinholes and original.name not in draft.written:
        for part in videos:
            size = picture_size(part) if camera_of(part) == camera else None
            if size and (focal_length := tracker.focal_length(part, size)):
                pinholes.append(Pinhole(size, focal_length))
    if pinholes:
        with draft.step(original, intrinsics.DESCRIPTION):
            intrinsics.write_pinholes(original.name, pinholes, draft)


def rewrite_eye_files(tracker: Tracker, frame_counts: Mapping[Path, int | None], draft: Draft) -> None:
    """Write the timestamps and intrinsics of eye videos. Each has the number of frames that were drawn, or None."""
    timed_parts: dict[str, Path] = {}
    for video, frame_count in frame_counts.items():
        original = tracker.clock.path_for(video)
        if original.is_file():
            with draft.step(original, "timestamps"), suppress(InputError):  # reading the video has named the damage
                _rewrite_timestamps(original, tracker, draft, frame_count)
                timed_parts.setdefault(camera_of(video), video)
    for camera, video in timed_parts.items():
        if camera in tracker.intrinsics_files:
            _write_eye_intrinsics(video, frame_counts, tracker, draft)


def rewrite_other_files(folder: Path, tracker: Tracker, draft: Draft) -> None:
    """Write the scene's timestamps, and what is kept of the tracker's side files."""
    for original in scene_timestamps(folder, tracker):
        with draft.step(original, "timestamps"):
            _rewrite_timestamps(original, tracker, draft)
    for kind in tracker.side_files:
        if kind.is_head_motion and not draft.scrubbing.keep_head_motion:
            continue
        for original in kind.originals_in(folder):
            with draft.step(original, kind.description):
                kind.rewrite(original, draft)


def typed_texts(folder: Path, tracker: Tracker, draft: Draft) -> set[str]:
    """Return the texts of a recording's events, by writing the files that hold them into a draft for that alone."""
    for kind in (kind for kind in tracker.side_files if kind.holds_typed_text):
        for original in kind.originals_in(folder):
            with draft.step(original, kind.description):
                kind.rewrite(original, draft)
    return draft.typed


def _invent_scene_timestamps(name: str, tracker: Tracker, draft: Draft) -> None:
    """Write timestamps for a scene that was never recorded, for as long as the eyes were."""
    clock = tracker.clock
    eye_files = [
        path for path in files_in(draft.folder) if tracker.eye_video.fullmatch(path.name.removesuffix(clock.ending))
    ]
    ticks = np.concatenate([np.empty(0, clock.dtype), *map(clock.read, eye_files)])
    ticks = ticks[clock.belong_together(ticks)]
    if len(ticks):
        step = clock.ticks_per_second / INVENTED_SCENE_RATE
        count = max(int(np.ptp(ticks) / step) + 1, FEWEST_INVENTED_FRAMES)
        invented = ticks.min() + (np.arange(count) * step).astype(clock.dtype)
        draft.write(clock.path_for(Path(name)).name, clock.to_bytes(invented))


def _elapsed_seconds(timestamps: Path, tracker: Tracker) -> np.ndarray:
    """Return each frame's time since the first, with a stray time set between its neighbours."""
    ticks = tracker.clock.read(timestamps)
    sound = np.flatnonzero(tracker.clock.belong_together(ticks))
    if not len(sound):
        return np.empty(0)
    elapsed = (ticks[sound] - ticks[sound[0]]) / tracker.clock.ticks_per_second
    return np.interp(np.arange(len(ticks)), sound, elapsed)


def write_blank_scene(folder: Path, tracker: Tracker, draft: Draft) -> None:
    """Write a blank video for each part of the scene, once the draft holds the timestamps.

    If the folder has some scene videos, the same parts get a stand-in. If they were all taken out, every part does.
    """
    videos = [path for path in files_in(folder) if path.suffix.lower() in VIDEO_SUFFIXES]
    scenes = {path.stem: path for path in videos if tracker.scene_video.fullmatch(path.stem)}
    if tracker.required_scene and not scene_timestamps(draft.folder, tracker):
        with draft.step(folder, "timestamps"):
            _invent_scene_timestamps(tracker.required_scene, tracker, draft)
    timestamps = {
        path.name.removesuffix(tracker.clock.ending): path for path in scene_timestamps(draft.folder, tracker)
    }
    size = next(filter(None, map(picture_size, scenes.values())), None) or tracker.scene_size(folder)
    for stem in sorted(timestamps.keys() & scenes.keys() or timestamps):
        seconds = _elapsed_seconds(timestamps[stem], tracker)
        with draft.step(folder, "a blank video of the scene"):
            check_size(folder / stem, size.width, size.height)
            if len(seconds):
                with draft.open(f"{stem}.mp4") as file:
                    write_blank_video(file, size, seconds)
