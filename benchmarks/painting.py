"""Processor time to draw one frame of a synthetic person, without reading, segmenting or encoding."""

import time
from collections.abc import Sequence

import cv2
import numpy as np

from irisjax.anonymizer.drawing import draw
from irisjax.anonymizer.table import Row, Stage
from irisjax.gaze.table import GOOD, Gaze
from irisjax.parallel import cores
from irisjax.synth.pose import Pose
from irisjax.synth.render import recording


def rows_of(seed: int, shape: tuple[int, int], poses: Sequence[Pose]) -> list[list[Row]]:
    height, width = shape
    stage = Stage("person", seed, "left", 0, width, height, 0, 0, width, height)
    gazes = [Gaze(0, "open", GOOD, pose.yaw, pose.pitch, 0, 0, pose.dilation / 0.38, pose.openness) for pose in poses]
    return [[Row(gaze, stage)] for gaze in gazes]


def milliseconds(shape: tuple[int, int], poses: Sequence[Pose]) -> float:
    rows = rows_of(0, shape, poses)
    next(draw(rows[:1]))
    start = time.process_time()
    for _ in draw(rows):
        pass
    return 1000 * (time.process_time() - start) / len(poses)


def main() -> None:
    cv2.setNumThreads(1)
    cores.WORKERS_PAY_AFTER_SECONDS = np.inf  # so that all the work is this process's
    rng = np.random.default_rng(0)
    at_200_hz = [pose for _, pose in recording(0, 600)]
    restless = [Pose(yaw, pitch) for yaw, pitch in rng.normal(0, 10, (128, 2)).tolist()]
    for height, width in ((192, 192), (480, 640)):
        typical, worst = milliseconds((height, width), at_200_hz), milliseconds((height, width), restless)
        print(f"{width}x{height}: {typical:.2f} ms in a 200 Hz recording, {worst:.2f} ms if the eye never rests")
    seeds = rng.integers(2**48, size=200).tolist()
    start = time.process_time()
    for seed in seeds:
        next(draw(rows_of(seed, (240, 320), [Pose()])))
    print(f"320x240: {1000 * (time.process_time() - start) / len(seeds):.1f} ms for a lone picture of a new person")


if __name__ == "__main__":
    main()
