"""What pupil-labs-neon-recording reads from the recording in `folder`. Times are nanoseconds since its start."""

import sys
from pathlib import Path

import numpy as np


def main(given_path: str, found_path: str) -> None:
    del sys.path[0]  # this folder, whose `pupil_labs.py` would hide the package
    from pupil_labs import neon_recording

    folder = str(np.load(given_path)["folder"])
    recording = neon_recording.open(folder)
    start = recording.start_time
    np.savez(
        found_path,
        eye_times=recording.eye.time - start,
        eye_sizes=[frame.gray.shape for frame in recording.eye],
        gaze_times=recording.gaze.time - start,
        gaze=recording.gaze.point,
        gaze_at_eye_frames=recording.gaze.sample(recording.eye.time).point,
        fixations=recording.fixations.mean_gaze_point if list(Path(folder).glob("fixations ps*.raw")) else [],
        worn=recording.worn.worn,
        event_times=recording.events.time - start,
        events=recording.events.event,
        scene_times=recording.scene.time - start,
        scene_size=recording.scene[len(recording.scene) - 1].gray.shape,
        scene_matrix=recording.calibration.scene_camera_matrix,
        eye_focal_length=recording.calibration.left_camera_matrix[0, 0],
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
