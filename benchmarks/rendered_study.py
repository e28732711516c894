"""A rendered study: each person comes twice, and sees two conditions, of which one widens the pupil."""

from fractions import Fraction
from pathlib import Path
from typing import NamedTuple

import numpy as np

from irisjax.data.encoding import video_writer
from irisjax.data.files import write_json
from irisjax.data.timeline import Stamp
from irisjax.data.trackers.clock import Scrubbing
from irisjax.data.trackers.pldata import write_stream
from irisjax.data.trackers.tracker import Draft
from irisjax.synth.pose import Pose
from irisjax.synth.render import CAMERAS, render

RATE = 120
TRIALS, TRIAL_SECONDS = 4, 2.0
DILATIONS = {"face": 0.44, "house": 0.36}
PUPIL_FRAMES = 24  # that the pupil takes to follow
VISITS = ("before", "after")
FIXATION_SECONDS = 0.5
SACCADE_SECONDS, SACCADE_SECONDS_A_DEGREE = 0.021, 0.0022  # the usual main sequence
REACH_DEGREES = np.array([12.0, 6.0])
BLINK_SECONDS, SHUT_SHARE = 0.12, 0.3  # of closing, and the share of that for which the eye stays shut
BLINKS = 2
START_SECONDS, WALL_CLOCK_SECONDS = 2294.75, 1_700_000_000.25


class Trace(NamedTuple):
    """One eye in one visit, with each trial's start and condition. What is not measured is NaN."""

    seconds: np.ndarray
    gaze: np.ndarray  # [T, 2], in degrees
    pupil: np.ndarray
    is_shut: np.ndarray
    trials: list[tuple[float, str]]


def _script(person: int, visit: int) -> tuple[Trace, np.ndarray]:
    """Return a visit's true movements, and the lids' openness."""
    rng = np.random.default_rng([person, visit])
    seconds = np.arange(round(TRIALS * TRIAL_SECONDS * RATE)) / RATE
    trials = [(trial * TRIAL_SECONDS, list(DILATIONS)[(person + visit + trial) % 2]) for trial in range(TRIALS)]
    pupil = np.array([DILATIONS[trials[int(time / TRIAL_SECONDS)][1]] for time in seconds])
    pupil = np.convolve(np.pad(pupil, (PUPIL_FRAMES - 1, 0), "edge"), np.full(PUPIL_FRAMES, 1 / PUPIL_FRAMES), "valid")
    starts = np.arange(FIXATION_SECONDS, seconds[-1] - FIXATION_SECONDS / 2, FIXATION_SECONDS)
    blinks = rng.choice(starts[1::3], BLINKS, replace=False)
    gaze = np.zeros((len(seconds), 2))
    for start in np.setdiff1d(starts, blinks):
        step = rng.uniform(-1, 1, 2) * REACH_DEGREES - gaze[-1]
        duration = SACCADE_SECONDS + SACCADE_SECONDS_A_DEGREE * np.linalg.norm(step)
        gaze += np.outer((1 - np.cos(np.pi * np.clip((seconds - start) / duration, 0, 1))) / 2, step)
    openness = np.clip(np.abs(seconds[:, None] - blinks).min(1) / BLINK_SECONDS - SHUT_SHARE, 0, 1)
    return Trace(seconds, gaze, pupil, openness == 0, trials), openness


def render_participant(folder: Path, person: int) -> list[Trace]:
    """Write a person's visits as recordings of Pupil Core with one eye, and return their true movements."""
    traces = []
    for visit, name in enumerate(VISITS):
        trace, openness = _script(person, visit)
        recording = folder / name / f"{folder.name} viewing"
        rng = np.random.default_rng([person, visit])
        with video_writer(recording / "eye1.mp4") as write:
            for frame, (yaw, pitch) in enumerate(trace.gaze):
                pose = Pose(yaw, pitch, dilation=trace.pupil[frame], openness=openness[frame])
                write(render(person, CAMERAS["tracker"], pose, rng).image, Stamp(frame, 1, Fraction(1, RATE)))
        np.save(recording / "eye1_timestamps.npy", START_SECONDS + trace.seconds)
        annotations = [{"topic": "annotation", "timestamp": START_SECONDS + t, "label": c} for t, c in trace.trials]
        write_stream("annotation", annotations, Draft(recording, Scrubbing()))
        times = {"start_time_synced_s": START_SECONDS, "start_time_system_s": WALL_CLOCK_SECONDS}
        write_json(recording / "info.player.json", {**times, "recording_name": folder.name})
        traces.append(trace)
    return traces
