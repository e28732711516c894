"""Pupil Invisible: a video for each eye, in parts, with timestamps in Unix nanoseconds."""

import re

from irisjax.data.trackers import companion, descriptions
from irisjax.data.trackers.clock import COMPANION_CLOCK
from irisjax.data.trackers.tracker import EyeCamera, Size, Tracker

HEAD_MOTION = dict.fromkeys(["gyro_x", "gyro_y", "gyro_z", "accel_x", "accel_y", "accel_z"], "<f4")

TRACKER = Tracker(
    name="Pupil Invisible",
    eye_video=re.compile(r"PI (?P<camera>left|right) v\d ps\d{1,4}"),
    scene_video=re.compile(r"PI world v\d ps\d{1,4}"),
    clock=COMPANION_CLOCK,
    cameras={"left": EyeCamera(("left",)), "right": EyeCamera(("right",))},
    side_files=(
        descriptions.COMPANION_INFO,
        descriptions.COMPANION_WEARER,
        *companion.SHARED_STREAMS,
        companion.stream(f"extimu{companion.PART}", "head motion", HEAD_MOTION, is_head_motion=True),
    ),
    stated_start=descriptions.companion_start,
    scene_size=lambda folder: Size(1088, 1080),
    intrinsics_files={"right": "eye0.intrinsics", "left": "eye1.intrinsics"},
    needs_own_folder=True,  # Pupil Player takes a folder with any CSV file for a download from Pupil Cloud
)
