"""A rendered Pupil Core recording in which someone looks at nine calibration targets, and then at twelve others."""

from fractions import Fraction
from pathlib import Path

import numpy as np

from irisjax.data.encoding import video_writer
from irisjax.data.files import write_json
from irisjax.data.timeline import Stamp
from irisjax.data.trackers.blank_video import write_blank_video
from irisjax.data.trackers.clock import Scrubbing
from irisjax.data.trackers.intrinsics import write_pinholes
from irisjax.data.trackers.pldata import write_stream
from irisjax.data.trackers.tracker import Draft, Pinhole, Size
from irisjax.synth.pose import Pose
from irisjax.synth.render import CAMERAS, render

START_SECONDS = 5000.0
EYE_RATE = 60
EYE_FRAMES_A_SCENE_FRAME = 2
TARGET_FRAMES = 24
SACCADE_FRAMES = 4
SETTLED_FRAMES = 8  # after a target appears
SCENE = Pinhole(Size(1280, 720), 800.0)
REACH_DEGREES = np.array([16.0, 11.0])  # sideways, and up or down
CALIBRATION_TARGETS = np.array([(x, y) for y in (0, -1, 1) for x in (0, -1, 1)]) * REACH_DEGREES
TEST_TARGETS = 12
CALIBRATION_END_SECONDS = START_SECONDS + len(CALIBRATION_TARGETS) * TARGET_FRAMES / EYE_RATE
# Through a sharper lens, Player's detector sees edges in the iris's relief, and drops a third of some people's frames.
LENS_BLUR_PIXELS = 1.2
EYE_CAMERA = CAMERAS["tracker"]._replace(iris_radius=48, blur=LENS_BLUR_PIXELS)
# The right eye's camera is upside down, and the two look from opposite sides.
EYE_CAMERAS = {"eye0": EYE_CAMERA._replace(roll=180), "eye1": EYE_CAMERA._replace(yaw=-EYE_CAMERA.yaw)}


def gaze_degrees(person: int) -> np.ndarray:
    """Return the yaw and pitch `[T, 2]` in each eye frame."""
    tests = np.random.default_rng(person).uniform(-1, 1, (TEST_TARGETS, 2)) * REACH_DEGREES
    targets = np.concatenate([CALIBRATION_TARGETS, tests])
    earlier = np.concatenate([targets[:1], targets[:-1]])
    progress = np.minimum(np.arange(TARGET_FRAMES) / SACCADE_FRAMES, 1)[None, :, None]
    return (earlier[:, None] + progress * (targets - earlier)[:, None]).reshape(-1, 2)


def scene_direction(yaw: float, pitch: float) -> np.ndarray:
    """Return a direction of gaze in the axes of the scene camera, which faces the other way from an eye's."""
    return Pose(yaw, pitch).gaze * [-1, 1, 1]


def _calibration(degrees: np.ndarray, seconds: np.ndarray) -> dict[str, object]:
    targets = []
    for frame in range(0, len(CALIBRATION_TARGETS) * TARGET_FRAMES, EYE_FRAMES_A_SCENE_FRAME):
        if frame % TARGET_FRAMES >= SETTLED_FRAMES:
            x, y, depth = np.array(SCENE.matrix()) @ scene_direction(*degrees[frame])
            pixel = [float(x / depth), float(y / depth)]
            share = [pixel[0] / SCENE.size.width, 1 - pixel[1] / SCENE.size.height]
            targets.append({"timestamp": float(seconds[frame]), "screen_pos": pixel, "norm_pos": share})
    return {
        "topic": "notify.calibration.setup.v2",
        "subject": "calibration.setup.v2",
        "version": 2,
        "timestamp": CALIBRATION_END_SECONDS,
        "gazer_class_name": "Gazer2D",
        "calib_data": {"ref_list": targets, "pupil_list": []},
    }


def render_recording(folder: Path, person: int) -> None:
    """Write the recording of one rendered person."""
    degrees = gaze_degrees(person)
    seconds = START_SECONDS + np.arange(len(degrees)) / EYE_RATE
    files = Draft(folder, Scrubbing())
    rng = np.random.default_rng(person)
    for name, camera in EYE_CAMERAS.items():
        with video_writer(folder / f"{name}.mp4") as write:
            for frame, (yaw, pitch) in enumerate(degrees):
                write(render(person, camera, Pose(yaw, pitch), rng).image, Stamp(frame, 1, Fraction(1, EYE_RATE)))
        np.save(folder / f"{name}_timestamps.npy", seconds)
        write_pinholes(f"{name}.intrinsics", [Pinhole(Size(*camera.shape[::-1]), camera.focal_length)], files)
    np.save(folder / "world_timestamps.npy", seconds[::EYE_FRAMES_A_SCENE_FRAME])
    with files.open("world.mp4") as file:
        write_blank_video(file, SCENE.size, seconds[::EYE_FRAMES_A_SCENE_FRAME] - START_SECONDS)
    write_pinholes("world.intrinsics", [SCENE], files)
    write_stream("notify", [_calibration(degrees, seconds)], files)
    description = {
        "meta_version": "2.3",
        "min_player_version": "2.0",
        "recording_software_name": "Pupil Capture",
        "recording_software_version": "3.5.1",
        "recording_name": "rendered",
        "recording_uuid": "5f0c2a3e-7d1b-4c58-9a64-0e8b7f6d2c41",
        "system_info": "User: somebody",
        "start_time_synced_s": START_SECONDS,
        "start_time_system_s": 1_700_000_000.25,
        "duration_s": len(degrees) / EYE_RATE,
    }
    write_json(folder / "info.player.json", description)
