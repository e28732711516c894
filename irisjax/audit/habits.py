"""Describing how an eye moves: where it looks, how it jumps and rests, how it blinks, and how its pupil changes.

A trace is cut into saccades (the eye's jumps), the fixations between them, and blinks. Each of these gets some
measures, and each ten seconds are described by the means of those measures. Places and the pupil's size count from
their medians, since a shared table holds no more.
"""

from typing import NamedTuple

import cv2
import numpy as np

RATE = 200  # samples a second, to which every trace is brought
WINDOW_SECONDS = 10
WINDOW = WINDOW_SECONDS * RATE
FEWEST_SAMPLES = 4 * RATE  # that a window must have measured
LONGEST_GAP_SECONDS = 0.05  # between two samples, for the values between them to be interpolated
LONGEST_BLINK = RATE  # samples; a longer gap is an eye that was lost
LID_MARGIN = 10  # samples on each side of a gap, in which the lid disturbs gaze and pupil
SAMPLE_STEP = 4  # what changes slowly is read at every such sample
SLOWEST_SACCADE = 15.0  # degrees a second
SACCADE_OVER_MEDIAN = 6.0  # in a noisy trace, a saccade is this many times as fast as the median sample
MAIN_SEQUENCE_POWER = 0.6  # peak speed grows as about this power of the amplitude
TINY = 1e-4

# The centres of the histograms' bins.
PLACE_DEGREES = np.linspace(-12, 12, 7)
OFFSET_DEGREES = np.array([-16, -8, -4, -2, -1, -0.5, 0, 0.5, 1, 2, 4, 8, 16])
AMPLITUDE_DEGREES = 2.0 ** np.arange(-2, 6)
FIXATION_SECONDS = 0.05 * 1.5 ** np.arange(10)
BLINK_SECONDS = 0.05 * 1.5 ** np.arange(7)
PUPIL_SHARES = np.linspace(-0.2, 0.2, 5)
PUPIL_SPEEDS = np.array([-0.5, -0.2, -0.08, -0.03, 0, 0.03, 0.08, 0.2])  # shares a second
HARMONICS = 4  # of a direction

# In samples: from a saccade's peak, from a blink's ends, and between the two ends of a step.
SACCADE_OFFSETS = np.array([-4, -3, -2, -1, 1, 2, 3, 4, 5, 6, 8, 10])
BLINK_OFFSETS = np.array([1, 3, 6, 12, 24, 60, 150])
DRIFT_LAGS = (1, 2, 4, 8, 16, 32)
PUPIL_SCALES = (0.5, 1, 2, 4, 8, 16, 32)  # in steps of `SAMPLE_STEP`


class Trace(NamedTuple):
    """One eye in one sitting, at any rate. What was not measured, as in a blink, is NaN."""

    seconds: np.ndarray  # [T]
    gaze: np.ndarray  # [T, 2] yaw and pitch in degrees
    pupil: np.ndarray  # [T] its diameter, in any unit


class Events(NamedTuple):
    """Things that happened, and what was measured of each."""

    samples: np.ndarray  # [N] when, in order
    measures: np.ndarray  # [N, D]


def _events(samples: np.ndarray, *measures: np.ndarray) -> Events:
    return Events(samples, np.column_stack(measures))


def _bins(values: np.ndarray, centres: np.ndarray) -> np.ndarray:
    """Return `[N, bins]`: each value shared between the two bins that are nearest to it."""
    places = np.interp(values, centres, np.arange(len(centres)))
    return np.maximum(1 - np.abs(places[:, None] - np.arange(len(centres))), 0)


def _harmonics(angles: np.ndarray) -> np.ndarray:
    """Return `[N, 2 * HARMONICS]`: the cosine and the sine of each multiple of the angles."""
    turns = np.repeat(np.exp(1j * angles)[:, None], HARMONICS, axis=1)
    return np.cumprod(turns, axis=1).view(float)


def _crossed(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Return the product of each column of one array with each of the other."""
    return np.einsum("na,nb->nab", first, second).reshape(len(first), first.shape[1] * second.shape[1])


def _at(values: np.ndarray, samples: np.ndarray) -> np.ndarray:
    return values.take(samples, axis=0, mode="clip")


def _runs(is_set: np.ndarray) -> np.ndarray:
    """Return `[2, N]`: the first sample of each run of set samples, and the one after its last."""
    return np.flatnonzero(np.diff(is_set, prepend=False, append=False)).reshape(-1, 2).T


def _resampled(seconds: np.ndarray, values: np.ndarray, times: np.ndarray) -> np.ndarray:
    """Return `[T]` values at other times and less their median, with NaN in gaps."""
    is_known = np.isfinite(values)
    if is_known.sum() < 2:
        return np.full(len(times), np.nan)
    longest_gap = max(LONGEST_GAP_SECONDS, 1.5 * float(np.median(np.diff(seconds))))
    seconds = seconds[is_known]
    values = values[is_known] - np.median(values[is_known])
    following = np.searchsorted(seconds, times, side="right").clip(1, len(seconds) - 1)
    in_gap = seconds[following] - seconds[following - 1] > longest_gap
    return np.where(in_gap, np.nan, np.interp(times, seconds, values, left=np.nan, right=np.nan))


def _clear_of_lids(values: np.ndarray) -> np.ndarray:
    near_gap = np.convolve(np.isnan(values), np.ones(2 * LID_MARGIN + 1), "same") > 0
    return np.where(near_gap, np.nan, values)


def _places(gaze: np.ndarray) -> Events:
    samples = np.arange(0, len(gaze), SAMPLE_STEP)
    x, y = gaze[samples].T
    grid = _crossed(_bins(x, PLACE_DEGREES), _bins(y, PLACE_DEGREES))
    return _events(samples, grid, _bins(x, OFFSET_DEGREES), _bins(y, OFFSET_DEGREES))


def _saccades(gaze: np.ndarray, velocity: np.ndarray, starts: np.ndarray, ends: np.ndarray) -> Events:
    """Measure each saccade's size, direction and speed, and the fixation and the saccade before it."""
    speed = np.linalg.norm(velocity, axis=1)
    peaks = np.array([start + speed[start:end].argmax() for start, end in zip(starts, ends, strict=True)], int)
    jumps = _at(gaze, ends) - _at(gaze, starts - 1)
    amplitudes = np.linalg.norm(jumps, axis=1) + TINY
    angles = np.arctan2(jumps[:, 1], jumps[:, 0])
    sizes = _bins(np.log(amplitudes), np.log(AMPLITUDE_DEGREES))
    rough_sizes = _bins(np.log(amplitudes), np.log(AMPLITUDE_DEGREES[1::2]))
    vigour = np.log(speed[peaks]) - MAIN_SEQUENCE_POWER * np.log(amplitudes)
    vigour_by_size = np.where(rough_sizes > 0.5, vigour[:, None], np.nan)
    duration_by_size = np.where(rough_sizes > 0.5, np.log(ends - starts)[:, None], np.nan)
    directions = jumps / amplitudes[:, None]
    vigour_by_direction = np.where(np.hstack([directions, -directions]) > 0.7, vigour[:, None], np.nan)
    around = _at(velocity, peaks[:, None] + SACCADE_OFFSETS) / speed[peaks, None, None]
    profile = np.einsum("nod,nd->no", around, directions).clip(-1, 1)
    rests = np.log((starts - np.roll(ends, 1)).clip(1) / RATE)
    turns = angles - np.roll(angles, 1)
    whereabouts = np.tanh(_at(gaze, starts - 1) / PLACE_DEGREES[-2])
    return _events(
        peaks,
        sizes,
        _crossed(rough_sizes, _harmonics(angles)),
        _crossed(whereabouts, directions),
        _harmonics(turns),
        np.abs(np.log(amplitudes / np.roll(amplitudes, 1))),
        _bins(rests, np.log(FIXATION_SECONDS)),
        np.where(rough_sizes > 0.5, rests[:, None], np.nan),
        np.where(np.roll(rough_sizes, 1, axis=0) > 0.5, rests[:, None], np.nan),
        vigour_by_size,
        duration_by_size,
        vigour_by_direction,
        profile,
    )


def _drift(gaze: np.ndarray, is_still: np.ndarray) -> Events:
    """Measure how far and which way the eye wanders within a fixation, over each of several times."""
    samples = np.arange(0, len(gaze), SAMPLE_STEP)
    breaks = np.cumsum(~is_still)
    measures = []
    for lag in DRIFT_LAGS:
        is_unbroken = is_still[samples] & (_at(breaks, samples + lag) == breaks[samples])
        steps = np.where(is_unbroken[:, None], _at(gaze, samples + lag) - gaze[samples], np.nan)
        measures.append(np.sqrt(np.abs(steps)))
    return _events(samples, *measures, steps)


def _blinks(gaze: np.ndarray, pupil: np.ndarray, starts: np.ndarray, ends: np.ndarray) -> Events:
    """Measure each blink's length, and what the gaze and the pupil do as the lid closes and opens."""
    signals = np.column_stack([np.arcsinh(gaze), pupil])
    before = _at(signals, starts - BLINK_OFFSETS[-2])
    offsets = np.hstack([starts[:, None] - BLINK_OFFSETS[:-2], ends[:, None] + BLINK_OFFSETS])
    changes = np.tanh(_at(signals, offsets) - before[:, None])
    lengths = _bins(np.log((ends - starts) / RATE), np.log(BLINK_SECONDS))
    return _events(starts, lengths, *changes.transpose(2, 0, 1))


def _smoothed(values: np.ndarray, deviation: float) -> np.ndarray:
    """Return `[T]` values under a Gaussian of so many samples. Gaps stay gaps, and do not spread."""
    is_known = np.isfinite(values)
    sums, weights = cv2.GaussianBlur(np.stack([np.nan_to_num(values), is_known]), (0, 1), deviation)
    return np.where(is_known, sums / (weights + TINY**2), np.nan)


def _pupil_changes(pupil: np.ndarray) -> Events:
    """Measure how fast the pupil shrinks and grows, and how it turns from one to the other, at several scales."""
    samples = np.arange(0, len(pupil), SAMPLE_STEP)
    pupil = _smoothed(pupil, SAMPLE_STEP / 2)[samples]
    measures = [_bins(pupil, PUPIL_SHARES)]
    for scale in PUPIL_SCALES:
        speed = np.gradient(_smoothed(pupil, scale)) * RATE / SAMPLE_STEP
        bend = np.gradient(speed) * scale
        phase = np.arctan2(bend, speed)
        measures += [_bins(speed, PUPIL_SPEEDS), np.log(np.hypot(speed, bend) + TINY), _harmonics(phase)]
    return _events(samples, *measures)


def _window_means(events: Events, window_count: int) -> np.ndarray:
    """Return `[windows, D]`: the mean of each measure, or NaN where a window has none."""
    parts = np.split(events.measures, np.searchsorted(events.samples, WINDOW * np.arange(1, window_count)))
    with np.errstate(invalid="ignore"):
        return np.stack([np.nansum(part, axis=0) / np.isfinite(part).sum(0) for part in parts])


def _describe(raw_gaze: np.ndarray, raw_pupil: np.ndarray) -> np.ndarray:
    """Return the vectors of `[T, 2]` gaze and `[T]` pupil sizes at `RATE`."""
    gaze = np.column_stack([_clear_of_lids(axis) for axis in raw_gaze.T])
    velocity = np.gradient(cv2.GaussianBlur(gaze, (1, 3), 0), axis=0) * RATE
    speed = np.linalg.norm(velocity, axis=1)
    usual_speed = np.median(speed[np.isfinite(speed)]) if np.isfinite(speed).any() else 0
    threshold = max(SLOWEST_SACCADE, SACCADE_OVER_MEDIAN * usual_speed)
    saccades = _saccades(gaze, velocity, *_runs(speed > threshold))
    gaps = _runs(np.isnan(raw_gaze[:, 0]))
    blinks = _blinks(raw_gaze, raw_pupil, *gaps[:, gaps[1] - gaps[0] <= LONGEST_BLINK])
    others = [_places(gaze), _drift(gaze, speed <= threshold), _pupil_changes(_clear_of_lids(raw_pupil))]

    measured = np.bincount(np.arange(len(gaze)) // WINDOW, np.isfinite(raw_gaze[:, 0]) | np.isfinite(raw_pupil))
    counts = [np.bincount(events.samples // WINDOW, minlength=len(measured)) for events in (saccades, blinks)]
    rates = np.sqrt(counts / measured.clip(1))
    means = [_window_means(events, len(measured)) for events in (saccades, blinks, *others)]
    return np.hstack([rates.T, *means])[measured >= FEWEST_SAMPLES].astype(np.float32)


def describe(trace: Trace) -> list[np.ndarray]:
    """Return a vector for each ten seconds of a trace that hold enough of it. What a window does not show is NaN."""
    is_timed = np.isfinite(trace.seconds)
    seconds, rows = np.unique(trace.seconds[is_timed], return_index=True)
    steps = np.diff(seconds, prepend=seconds[:1])
    seconds = np.cumsum(np.minimum(steps, WINDOW_SECONDS))  # so that a pause of days takes no memory
    if len(seconds) < 2 or seconds[-1] * RATE < FEWEST_SAMPLES:
        return []
    times = np.arange(0, seconds[-1], 1 / RATE)
    gaze = np.column_stack([_resampled(seconds, axis, times) for axis in trace.gaze[is_timed][rows].T])
    pupil = trace.pupil[is_timed][rows]
    return list(_describe(gaze, _resampled(seconds, np.log(np.where(pupil > 0, pupil, np.nan)), times)))
