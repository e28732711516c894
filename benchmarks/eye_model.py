"""The eye model's errors: of amplitude and vergence, in blinks, under slip, against Neon, and for lone pictures."""

import csv
from collections import defaultdict
from fractions import Fraction
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import cv2
import numpy as np
from scipy.spatial.distance import pdist

from benchmarks.common import peer
from benchmarks.parts import run_part
from benchmarks.tracking import angles, error_after_rotation_and_gain, errors_after_rotation, plausible
from irisjax import anonymize, anonymize_frames, load_segmenter, read_video
from irisjax.anonymizer.sitting import measure_video, redraw_eyes
from irisjax.data.datasets import FIRST_UNSEEN_PERSON
from irisjax.data.encoding import video_writer
from irisjax.data.timeline import Stamp
from irisjax.gaze.eye_model import unit
from irisjax.gaze.lone import lone_gaze
from irisjax.gaze.table import DOUBTFUL, GOOD
from irisjax.gaze.tracking import EyeTracker, TrackedFrame
from irisjax.reports.tables import markdown
from irisjax.synth import standard
from irisjax.synth.camera import Camera
from irisjax.synth.pose import Pose
from irisjax.synth.render import CAMERAS, Setup, portrait, pose_of, render
from irisjax.workflows.gaze import write_gaze

RATE = 60  # frames a second
SECONDS = 20
SLIP_SECONDS = {"none": np.inf, "sudden": 0.2, "gradual": SECONDS}  # how long the millimetre of slip takes
NEON_SHAPE = (192, 192)  # of each eye's picture
NEON_FOCAL_LENGTH = 140.7
TARGETS = np.array([(yaw, pitch) for pitch in (-10, 0, 10) for yaw in (-15, -7.5, 0, 7.5, 15)])  # degrees
FIXATION_FRAMES = 6
BLINK_FRAME_SECONDS = Fraction(1, 200)
BLINK_OPENNESS = np.r_[np.linspace(1, 0, 20), np.zeros(10), np.linspace(0, 1, 20)]  # closing, shut and opening
LONE_SETUPS: tuple[Setup, ...] = ("scanner", "headset", "tracker", "any")


def slipping_poses(rng: np.random.Generator, slip_seconds: float) -> list[Pose]:
    """Return fixations within 20 degrees, a changing pupil and blinks, with 1 mm of slip about the middle."""
    angle = rng.uniform(0, 2 * np.pi)
    gaze = target = np.zeros(2)
    poses = []
    for seconds in np.arange(SECONDS * RATE) / RATE:
        if rng.uniform() < 3 / RATE:
            target = rng.uniform(-20, 20, 2)
        gaze = gaze + 0.6 * (target - gaze)
        slip = np.clip(0.5 + (seconds - SECONDS / 2) / slip_seconds, 0, 1)
        openness = np.clip(abs(seconds % 4 - 2.7) / 0.08 - 0.3, 0, 1)
        dilation = 0.36 + 0.06 * np.sin(1.3 * seconds)
        yaw, pitch = gaze
        poses.append(Pose(yaw, pitch, 0.0, dilation, openness, slip=(slip * np.cos(angle), slip * np.sin(angle), 0.0)))
    return poses


def tracked(frames: np.ndarray, times: np.ndarray, focal_length: float) -> list[TrackedFrame]:
    """Return the eye model's results for a video `[T, H, W]`."""
    segmented = [record.frame for record in measure_video(load_segmenter(), zip(frames, times.tolist(), strict=True))]
    tracker = EyeTracker(focal_length)
    tracker.survey(segmented)
    return list(tracker.track(segmented))


def directions(results: list[TrackedFrame], side: int = 0) -> np.ndarray:
    """Return one eye's gaze from rest, `[T, 3]`, with NaN where there is none."""
    movements = [frame.eyes[side].movement for frame in results]
    return np.array([np.full(3, np.nan) if movement is None else movement.from_rest for movement in movements])


def slip_row(peer_python: Path, person: int, kind: str) -> dict[str, Any]:
    """Return the mean errors in degrees after one rotation. pye3d's is the best of its three passes."""
    camera, rng = CAMERAS["tracker"], np.random.default_rng(person)
    poses = slipping_poses(rng, SLIP_SECONDS[kind])
    frames = np.stack([render(person, camera, pose, rng).image for pose in poses])
    times = np.arange(len(poses)) / RATE
    truth = np.array([pose.gaze for pose in poses]) * [1, 1, -1]
    ours = directions(tracked(frames, times, camera.focal_length))
    theirs = peer(peer_python, "pupil_labs.py", frames=frames, times=times, focal_length=camera.focal_length)
    both = np.isfinite(ours[:, 0]) & plausible(theirs["pupils"])
    errors = []
    for mode in ("first", "live", "frozen"):
        solved = both & (theirs[mode][:, 3] > 0)
        errors.append(errors_after_rotation(theirs[mode][solved, :3], truth[solved]).mean())
    return {"slip": kind, "eye model": errors_after_rotation(ours[both], truth[both]).mean(), "pye3d": min(errors)}


def slip(peer_python: Path, people: int = 3) -> None:
    """Print the errors on rendered videos. `peer_python` has pupil-detectors 2.0.2, pye3d 0.3.2 and NumPy 1."""
    persons = range(FIRST_UNSEEN_PERSON, FIRST_UNSEEN_PERSON + people)
    print(markdown([slip_row(peer_python, person, kind) for kind in SLIP_SECONDS for person in persons]))


def fixations(person: int, camera: Camera) -> dict[str, np.ndarray]:
    """Return the `[N, 2]` yaw and pitch at each of `TARGETS`, in the anonymiser's table and measured in its video."""
    rng = np.random.default_rng([person, int(camera.yaw > 0)])
    order = np.random.default_rng(person).permutation(len(TARGETS))
    poses = [Pose(yaw, pitch) for yaw, pitch in np.repeat(TARGETS[order], FIXATION_FRAMES, axis=0)]
    frames = np.stack([render(person, camera, pose, rng).image for pose in poses])
    results = list(anonymize_frames(frames, key=f"benchmark {person}", rate=30, focal_length=camera.focal_length))
    drawn = np.stack([result.image for result in results])
    again = tracked(drawn, np.arange(len(drawn)) / 30, standard.focal_length(camera.shape))
    readings = {"table": [result.rows[0].gaze for result in results], "video": [frame.gazes[0] for frame in again]}
    found = {}
    for name, gazes in readings.items():
        angles = np.array([(gaze.yaw, gaze.pitch) for gaze in gazes], float).reshape(len(TARGETS), FIXATION_FRAMES, 2)
        found[name] = np.nanmedian(angles, 1)[np.argsort(order)]
    return found


def amplitudes(people: int = 20) -> None:
    """Print the errors of amplitude, and the false vergence, of rendered people whose two eyes move exactly alike.

    Each eye has its own camera, the mirror image of the other's. An eye's amplitude error is the median over all
    pairs of targets that lie 10 degrees apart or more. A person's vergence is the mean size over the targets.
    """
    camera = CAMERAS["tracker"]
    far = pdist(TARGETS) >= 10
    errors: dict[str, list[float]] = defaultdict(list)
    vergences: dict[str, list[float]] = defaultdict(list)
    for person in range(FIRST_UNSEEN_PERSON, FIRST_UNSEEN_PERSON + people):
        left, right = fixations(person, camera), fixations(person, camera._replace(yaw=-camera.yaw))
        for name in left:
            errors[name] += [
                100 * abs(np.median((pdist(eye[name]) / pdist(TARGETS))[far]) - 1) for eye in (left, right)
            ]
            vergence = left[name][:, 0] - right[name][:, 0]
            vergences[name].append(np.abs(vergence - vergence.mean()).mean())
    rows = [
        {
            "read from the": name,
            "amplitude %, median": np.median(errors[name]),
            "worst": max(errors[name]),
            "eyes within 3%": np.mean(np.less(errors[name], 3)),
            "vergence, median": np.median(vergences[name]),
            "its worst": max(vergences[name]),
        }
        for name in errors
    ]
    print(markdown(rows))


def gaze_table(frames: np.ndarray) -> np.ndarray:
    """Return `[T, 4]` from the table that `irisjax gaze` writes for a video: confidence, yaw, pitch and pupil size."""
    with TemporaryDirectory() as folder:
        video, table = Path(folder, "eye.mp4"), Path(folder, "gaze.csv")
        with video_writer(video) as write:
            for number, frame in enumerate(frames):
                write(frame, Stamp(number, 1, BLINK_FRAME_SECONDS))
        write_gaze([video], table, load_segmenter())
        rows = list(csv.DictReader(table.read_text().splitlines()))
    columns = "confidence", "yaw", "pitch", "pupil_size"
    return np.array([[row[column] or "nan" for column in columns] for row in rows], float)


def blinks(people: int = 20) -> None:
    """Print the largest false movement in each blink of a rendered eye that holds still, with the camera turned 4 ways.

    Each person looks at all of `TARGETS`, and blinks while looking at the last.
    """
    worst = defaultdict(list)
    for person in range(FIRST_UNSEEN_PERSON, FIRST_UNSEEN_PERSON + people):
        rng = np.random.default_rng(person)
        poses = [Pose(yaw, pitch) for yaw, pitch in np.repeat(rng.permutation(TARGETS), FIXATION_FRAMES, axis=0)]
        poses += [poses[-1]._replace(openness=openness) for openness in BLINK_OPENNESS]
        frames = np.stack([render(person, CAMERAS["tracker"], pose, rng).image for pose in poses])
        for quarter_turns in range(4):
            table = gaze_table(np.rot90(frames, quarter_turns, (1, 2)).copy())
            before, during = np.split(table, [-len(BLINK_OPENNESS)])
            _, *steady_gaze, steady_size = np.nanmedian(before[-FIXATION_FRAMES:], 0)
            for least in (GOOD, DOUBTFUL):
                kept = during[during[:, 0] >= least]
                degrees = np.linalg.norm(kept[:, 1:3] - steady_gaze, axis=1).max(initial=0)
                percent = 100 * np.abs(kept[:, 3] / steady_size - 1).max(initial=0)
                worst[least].append((degrees, percent, len(kept)))
    rows = []
    for least, values in worst.items():
        degrees, percent, counts = np.transpose(values)
        row = {"confidence from": least, f"frames of {len(BLINK_OPENNESS)}, median": np.median(counts)}
        row |= {"degrees, median": np.median(degrees), "worst degrees": degrees.max()}
        rows.append(row | {"pupil size %, median": np.median(percent), "worst %": percent.max()})
    print(markdown(rows))


def neons_gaze(recording: Path, times: np.ndarray) -> np.ndarray:
    """Return Neon's own gaze at these nanoseconds as `[T, 3]` directions, through its scene camera's calibration."""
    calibration = np.frombuffer((recording / "calibration.bin").read_bytes(), "<f8", count=17, offset=7)
    pixels = np.fromfile(recording / "gaze_200hz.raw", "<f4").reshape(-1, 1, 2)
    points = cv2.undistortPoints(pixels, calibration[:9].reshape(3, 3), calibration[9:])[:, 0]
    own_times = np.fromfile(recording / "gaze_200hz.time", "<i8")
    x, y = (np.interp(times - times[0], own_times - times[0], axis, np.nan, np.nan) for axis in points.T)
    return unit(np.column_stack([-x, y, -np.ones_like(x)]))  # the eye cameras look back at the wearer


def neon(recording: Path) -> None:
    """Print the degrees between Neon's gaze and the eye model's mean of both eyes, before and after anonymising."""
    videos = sorted(recording.glob("Neon Sensor Module v1 ps*.mp4"))
    frames = np.stack([frame for video in videos for frame, _ in read_video(video)])
    times = np.concatenate([np.fromfile(video.with_suffix(".time"), "<i8") for video in videos])
    truth = neons_gaze(recording, times)
    rows = []
    drawn = np.asarray(anonymize(frames, key="benchmark"))
    for name, video, focal_length in (
        ("original", frames, NEON_FOCAL_LENGTH),
        ("anonymised", drawn, standard.focal_length(NEON_SHAPE)),
    ):
        results = tracked(video, (times - times[0]) / 1e9, focal_length)
        gaze = unit(directions(results, 0) + directions(results, 1))
        both = np.isfinite(gaze[:, 0] + truth[:, 0])
        errors = errors_after_rotation(gaze[both], truth[both])
        with_gain, gain = error_after_rotation_and_gain(gaze[both], truth[both])
        row = {"video": name, "frames": int(both.sum()), "after a rotation": np.median(errors)}
        rows.append(row | {"its 95%": np.quantile(errors, 0.95), "and a gain": with_gain, "gain": gain})
    print(markdown(rows))


def lone(pictures: int = 100) -> None:
    """Print the median degrees from a rendered picture's true gaze to the estimate, and to the gaze that is drawn."""
    segmenter = load_segmenter()
    rows = []
    for setup in LONE_SETUPS:
        persons = range(FIRST_UNSEEN_PERSON, FIRST_UNSEEN_PERSON + pictures)
        truths, estimates, drawn = [], [], []
        for person, eye in zip(persons, segmenter(portrait(person, 0, setup).image for person in persons), strict=True):
            if eye.outline is None:
                continue
            coarse = redraw_eyes([eye], person).rows[0].gaze
            truths.append(pose_of(person, 0, setup).gaze)
            estimates.append(Pose(*lone_gaze(eye.outline, eye.image.shape)).gaze)
            drawn.append(Pose(coarse.yaw or 0.0, coarse.pitch or 0.0).gaze)
        truth = np.array(truths)
        rows.append(
            {
                "camera": setup,
                "always straight ahead": np.median(angles(Pose().gaze, truth)),
                "estimated": np.median(angles(np.array(estimates), truth)),
                "drawn": np.median(angles(np.array(drawn), truth)),
                "drawn, after one rotation": np.median(errors_after_rotation(np.array(drawn), truth)),
            }
        )
    print(markdown(rows))


if __name__ == "__main__":
    run_part(amplitudes, blinks, slip, neon, lone)
