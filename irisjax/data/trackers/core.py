"""Pupil Core: a video for each eye, with timestamps in seconds.

Since Capture 1.16 a recording has `info.player.json`, and before that `info.csv`. Before 1.8 all streams lay in one
file, `pupil_data`; they are written as the newer streams.
"""

import re
from collections.abc import Callable, Iterable
from pathlib import Path

from irisjax.data.trackers import core_streams, descriptions, intrinsics, pldata
from irisjax.data.trackers.clock import CORE_CLOCK
from irisjax.data.trackers.tracker import Draft, EyeCamera, SideFile, Size, Tracker

WriteStream = Callable[[str, Iterable[pldata.Datum], Draft], None]

MAPPINGS_FOLDER = "offline_data/gaze-mappings"
USUAL_SCENE = Size(1280, 720)
ASSUMED_EYE_CAMERAS = intrinsics.MAKERS_FOCAL_LENGTHS[1] | intrinsics.MAKERS_FOCAL_LENGTHS[2]  # as Player assumes
OLD_STREAMS: dict[str, tuple[str, WriteStream]] = {
    "gaze_positions": ("gaze", core_streams.write_gaze),
    "fixations": ("fixations", core_streams.write_fixations),
    "blinks": ("blinks", core_streams.write_blinks),
    "notifications": ("notify", core_streams.write_notifications),
}


def _stream(name: str, description: str, write: WriteStream, **traits: bool) -> SideFile:
    def rewrite(original: Path, draft: Draft) -> None:
        draft.used.add(CORE_CLOCK.path_for(original))
        write(original.stem, pldata.read_stream(original, draft), draft)

    return SideFile(rf"({name})\.pldata", description, rewrite, "", **traits)


def _rewrite_old_streams(original: Path, draft: Draft) -> None:
    if "gaze.pldata" in draft.written:
        return  # Player has converted the file, and left it lying
    for old_name, entries in pldata.read_old_streams(original, draft):
        if old_name in OLD_STREAMS:
            name, write = OLD_STREAMS[old_name]
            write(name, entries, draft)


def _rewrite_mapping(original: Path, draft: Draft) -> None:
    """Write gaze that was computed in Player. A number replaces its name, which holds typed text and an identifier."""
    number = GAZE_MAPPINGS.originals_in(original.parents[2]).index(original) + 1
    draft.used.add(CORE_CLOCK.path_for(original))
    core_streams.write_gaze(f"{MAPPINGS_FOLDER}/gaze_{number:03}", pldata.read_stream(original, draft), draft)


def _scene_size(folder: Path) -> Size:
    resolution = str(descriptions.stated(folder / "info.csv").get("World Camera Resolution"))
    if match := re.fullmatch(r"([1-9]\d{1,3})x([1-9]\d{1,3})", resolution):
        return Size(int(match[1]), int(match[2]))
    return next(iter(intrinsics.recorded_cameras(folder / "world.intrinsics")), USUAL_SCENE)


def _focal_length(video: Path, size: Size) -> float | None:
    camera = video.stem.partition("_")[0]
    recorded = intrinsics.recorded_focal_length(video.with_name(f"{camera}.intrinsics"), size)
    return recorded or ASSUMED_EYE_CAMERAS.get(size)


GAZE_MAPPINGS = SideFile(r".+\.pldata", "gaze in the scene", _rewrite_mapping, MAPPINGS_FOLDER)
TRACKER = Tracker(
    name="Pupil Core",
    eye_video=re.compile(r"(?P<camera>eye[01])(_\d{3})?"),
    scene_video=re.compile(r"world(_\d{3})?"),
    clock=CORE_CLOCK,
    cameras={"eye0": EyeCamera(("right",), upside_down=True), "eye1": EyeCamera(("left",))},
    side_files=(
        descriptions.PLAYER_INFO,
        descriptions.CAPTURE_INFO,
        intrinsics.SCENE_INTRINSICS,
        _stream("gaze", "gaze in the scene", core_streams.write_gaze),
        GAZE_MAPPINGS,
        _stream("fixations", "fixations", core_streams.write_fixations),
        _stream("blinks", "blinks", core_streams.write_blinks),
        _stream("annotation|annotation_player", "annotations", core_streams.write_annotations, holds_typed_text=True),
        SideFile(r"reference_locations\.msgpack", "calibration targets", core_streams.rewrite_targets, "offline_data"),
        _stream("notify", "calibration targets", core_streams.write_notifications, holds_typed_text=True),
        _stream("odometry", "head motion", core_streams.write_odometry, is_head_motion=True),
        SideFile("pupil_data", "gaze and events", _rewrite_old_streams, holds_typed_text=True),
    ),
    stated_start=descriptions.capture_start,
    scene_size=_scene_size,
    focal_length=_focal_length,
    intrinsics_files={"eye0": "eye0.intrinsics", "eye1": "eye1.intrinsics"},
    markers=("info.player.json",),
    stores_full_range=True,
)
