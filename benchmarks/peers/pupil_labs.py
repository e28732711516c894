"""pupil-detectors on given frames: centre, axes and confidence of the pupil in each."""

import sys

import numpy as np
from pupil_detectors import Detector2D

if __name__ == "__main__":
    detector = Detector2D({"pupil_size_max": 200})
    found = [detector.detect(np.ascontiguousarray(frame)) for frame in np.load(sys.argv[1])["frames"]]
    np.savez(sys.argv[2], pupils=[[*f["ellipse"]["center"], *f["ellipse"]["axes"], f["confidence"]] for f in found])
