"""Pupil Mobile: a bare MJPEG stream for each eye, with timestamps in big-endian seconds."""

import re
from pathlib import Path

from irisjax.data.trackers import descriptions, intrinsics
from irisjax.data.trackers.clock import Clock
from irisjax.data.trackers.tracker import EyeCamera, Size, Tracker


def _focal_length(video: Path, size: Size) -> float | None:
    generation = int(video.stem.removeprefix("Pupil Cam")[0])
    return intrinsics.MAKERS_FOCAL_LENGTHS.get(generation, {}).get(size)


TRACKER = Tracker(
    name="Pupil Mobile",
    eye_video=re.compile(r"Pupil Cam\d (?P<camera>ID[01])(_\d{3})?"),
    scene_video=re.compile(r"(Pupil Cam\d ID2|Logitech Webcam C930e)(_\d{3})?"),
    clock=Clock(".time", ">f8"),
    cameras={"ID0": EyeCamera(("right",), upside_down=True), "ID1": EyeCamera(("left",))},
    side_files=(descriptions.MOBILE_INFO,),
    stated_start=descriptions.capture_start,
    focal_length=_focal_length,
    intrinsics_files={"ID0": "eye0.intrinsics", "ID1": "eye1.intrinsics"},
)
