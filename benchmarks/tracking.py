"""What outside trackers, pupil-detectors and pye3d, measure on videos before and after anonymising."""

from pathlib import Path
from typing import Any

import cv2
import numpy as np
from scipy.optimize import minimize_scalar
from scipy.signal import find_peaks
from scipy.spatial.transform import Rotation

from benchmarks.common import peer
from irisjax import anonymize_frames, load_segmenter, read_video
from irisjax.anonymizer.table import Scope
from irisjax.cli import run
from irisjax.gaze.eye_fit import guess_focal_length
from irisjax.gaze.eye_model import TOWARDS_CAMERA, length, turned, unit
from irisjax.reports.tables import markdown
from irisjax.synth import standard

LIMBUS_RADII_PER_RADIAN = 1.76  # how far the pupil moves as the eye turns; it only turns pixels into degrees
LEAST_CONFIDENCE = 0.6
LEAST_SACCADE = 0.5  # degrees from one frame to the next
LEAST_GAP_FRAMES = 4

Tracked = dict[str, np.ndarray]  # what peers/pupil_labs.py saves


def plausible(pupils: np.ndarray) -> np.ndarray:
    """Return which of `[T, 5]` detections are confident, round enough and not small. The detector also finds brows."""
    confident = pupils[:, 4] >= LEAST_CONFIDENCE
    major, minor = pupils[:, 2:4].max(1), pupils[:, 2:4].min(1)
    return confident & (major > 0.6 * np.median(major[confident])) & (minor > 0.6 * major)


def second_order_terms(points: np.ndarray) -> np.ndarray:
    """Return `[N, 6]` for `[N, 2]` points."""
    x, y = (points - points.mean(0)).T
    return np.column_stack([np.ones_like(x), x, y, x * x, x * y, y * y])


def calibrated(points: np.ndarray, targets: np.ndarray, used: np.ndarray) -> np.ndarray:
    """Map `[T, 2]` points by the second-order polynomial that fits the `used` ones to their targets, bar outliers."""
    terms = second_order_terms(points)
    fitted = terms @ np.linalg.lstsq(terms[used], targets[used])[0]
    errors = length(fitted - targets)
    used = used & (errors <= 5 * np.median(errors[used]))
    return terms @ np.linalg.lstsq(terms[used], targets[used])[0]


def angles(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Return the degrees between `[N, 3]` unit vectors."""
    return np.degrees(2 * np.arcsin(np.minimum(length(first - second) / 2, 1)))


def errors_after_rotation(gaze: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """Return the degrees between `[N, 3]` directions after the one rotation that brings them closest."""
    rotation = Rotation.align_vectors(truth, gaze)[0]
    errors = angles(rotation.apply(gaze), truth)
    rotation = Rotation.align_vectors(truth, gaze, weights=1 / (errors + np.median(errors)))[0]
    return angles(rotation.apply(gaze), truth)


def error_after_rotation_and_gain(gaze: np.ndarray, truth: np.ndarray) -> tuple[float, float]:
    """Return the median degrees between `[N, 3]` directions after the best rotation and gain, and that gain."""
    centred = turned(gaze, unit(np.median(gaze, 0)), TOWARDS_CAMERA)
    tilt = np.arccos(np.clip(-centred[:, 2:], -1, 1))

    def error(gain: float) -> float:
        scaled = np.hstack([unit(centred[:, :2]) * np.sin(gain * tilt), -np.cos(gain * tilt)])
        return float(np.median(errors_after_rotation(scaled, truth)))

    best = minimize_scalar(error, bounds=(0.3, 3), method="bounded")
    return float(best.fun), float(best.x)


def peak_speed_error(old: np.ndarray, new: np.ndarray, found: np.ndarray) -> tuple[int, float]:
    """Return the number of saccades in `[T, 2]` degrees, and the median share by which their peak speeds differ.

    Speed is taken over five frames, as by Engbert and Kliegl (2003). All five must have a pupil.
    """

    def speeds(trace: np.ndarray) -> np.ndarray:
        trace = np.where(found[:, None], trace, np.nan)
        return length(trace[4:] + trace[3:-1] - trace[1:-3] - trace[:-4]) / 6

    old_speed, new_speed = speeds(old), speeds(new)
    peaks, _ = find_peaks(np.nan_to_num(old_speed), height=LEAST_SACCADE, distance=5)
    errors = [abs(np.nanmax(new_speed[peak - 1 : peak + 2]) / old_speed[peak] - 1) for peak in peaks]
    return len(peaks), float(np.median(errors)) if errors else np.nan


def jitter(trace: np.ndarray, found: np.ndarray) -> float:
    """Return the median error of a point of `[T, 2]` degrees, if all its roughness from frame to frame is noise."""
    bends = np.diff(np.where(found[:, None], trace, np.nan), 2, axis=0)
    return float(np.nanmedian(length(bends))) / 6**0.5


def size_error(old: np.ndarray, new: np.ndarray) -> float:
    """Return the median share by which two series of sizes differ, each over its own median."""
    ratio = new / old
    return float(np.median(np.abs(ratio / np.median(ratio) - 1)))


def gaps(found: np.ndarray) -> np.ndarray:
    """Return the first and last frame of each long run without a pupil, `[N, 2]`."""
    runs = np.flatnonzero(np.diff(np.r_[1, found, 1])).reshape(-1, 2)
    return runs[runs[:, 1] - runs[:, 0] >= LEAST_GAP_FRAMES] - [0, 1]


def blink_errors(was_found: np.ndarray, is_found: np.ndarray) -> list[list[int]]:
    """Return, for each gap in the output, by how many frames its ends lie after those of the nearest gap before."""
    before = gaps(was_found)
    if not len(before):
        return []
    return [(gap - before[np.abs(before - gap).sum(1).argmin()]).tolist() for gap in gaps(is_found)]


def compare(old: Tracked, new: Tracked, limbus_radius: float) -> dict[str, Any]:
    """Return one row of the table."""
    was_found, is_found = plausible(old["pupils"]), plausible(new["pupils"])
    both = was_found & is_found
    old_gaze = np.degrees(old["pupils"][:, :2] / (LIMBUS_RADII_PER_RADIAN * limbus_radius))
    new_gaze = calibrated(new["pupils"][:, :2], old_gaze, both)
    errors = length(new_gaze - old_gaze)[both]
    saccades, speed_error = peak_speed_error(old_gaze, new_gaze, both)
    row = {
        "pupils": int(was_found.sum()),
        "found again %": 100 * is_found[was_found].mean(),
        "gaze median": np.median(errors),
        "gaze 95%": np.quantile(errors, 0.95),
        "jitter before": jitter(old_gaze, both),
        "jitter after": jitter(new_gaze, both),
        "saccades": saccades,
        "peak speed %": 100 * speed_error,
        "2D size %": 100 * size_error(old["pupils"][both, 2:4].max(1), new["pupils"][both, 2:4].max(1)),
    }
    for mode in ("live", "frozen"):
        solved = both & (old[mode][:, 3] > 0) & (new[mode][:, 3] > 0)
        row[f"pye3d {mode}"], _ = error_after_rotation_and_gain(new[mode][solved, :3], old[mode][solved, :3])
    row["pye3d live, against the original's frozen"], _ = error_after_rotation_and_gain(
        new["live"][solved, :3], old["frozen"][solved, :3]
    )
    row["pye3d, live against frozen"], _ = error_after_rotation_and_gain(
        old["live"][solved, :3], old["frozen"][solved, :3]
    )
    row["3D size %"] = 100 * size_error(old["frozen"][solved, 3], new["frozen"][solved, 3])
    return row | {"gaps before": len(gaps(was_found)), "their ends, frames": blink_errors(was_found, is_found)}


def moved_by_half_a_pixel(frames: np.ndarray) -> np.ndarray:
    """Return `[T, H, W]` frames that show the very same eye. What the trackers then differ by is their own error."""
    shift = np.array([[1, 0, 0.5], [0, 1, 0.5]])
    size = frames.shape[:0:-1]
    return np.stack([cv2.warpAffine(frame, shift, size, borderMode=cv2.BORDER_REPLICATE) for frame in frames])


def main(
    videos: tuple[Path, ...],
    peer_python: Path,
    scope: Scope = "person",
    people: int = 3,
    focal_length: float | None = None,
    control: bool = False,
) -> None:
    """Print a row for each eye of each video, redrawn as several synthetic `people`. Gaze errors are in degrees.

    Args:
        videos: Of one eye, or of two side by side.
        peer_python: The interpreter of an environment with pupil-detectors 2.0.2, pye3d 0.3.2 and NumPy 1.
        scope: The anonymiser's.
        people: Results vary with the synthetic person.
        focal_length: The videos', in pixels. By default pye3d is given the eye model's guess.
        control: Add a row for the original against itself, moved by half a pixel.
    """
    rows = []
    for video in videos:
        frames = np.stack([frame for frame, _ in read_video(video)])
        times = np.array([stamp.seconds for _, stamp in read_video(video)])
        rate = 1 / float(np.median(np.diff(times)))
        outputs = []
        for person in range(people):
            results = anonymize_frames(
                frames, scope=scope, key="benchmark", name=str(person), rate=rate, focal_length=focal_length
            )
            outputs.append(np.stack([result.image for result in results]))
        sampled = list(load_segmenter().each_eye(frames[:: len(frames) // 50], video=True))
        eye_count = len(sampled[-1])
        for side, before in enumerate(np.split(frames, eye_count, axis=2)):
            outlines = [eyes[side].outline for eyes in sampled if len(eyes) == eye_count]
            limbus_radius = float(np.median([outline.limbus.major for outline in outlines if outline]))
            old_focal_length = focal_length or guess_focal_length(limbus_radius)
            new_focal_length = standard.focal_length(before.shape[1:]) if scope == "person" else old_focal_length
            old = peer(peer_python, "pupil_labs.py", frames=before, times=times, focal_length=old_focal_length)
            for output in outputs:
                after = np.split(output, eye_count, axis=2)[side]
                new = peer(peer_python, "pupil_labs.py", frames=after, times=times, focal_length=new_focal_length)
                rows.append({"video": video.name, "eye": side, **compare(old, new, limbus_radius)})
            if control:
                moved = moved_by_half_a_pixel(before)
                new = peer(peer_python, "pupil_labs.py", frames=moved, times=times, focal_length=old_focal_length)
                rows.append({"video": f"{video.name}, moved", "eye": side, **compare(old, new, limbus_radius)})
    print(markdown(rows))


if __name__ == "__main__":
    run(main)
