"""The papers' own figures, which the experiments print beside theirs. None of these was measured here."""

from typing import NamedTuple

STYLE_PAPER = "the style paper's own figures, on OpenEDS with VGG19; they were not measured here"
BENCHMARK_PAPER = "the benchmark paper's Table I, on OpenEDS with VGG19; it was not measured here"
EVALUATIONS_AT_ONCE = 20


def evaluations_of(epochs: int) -> int:
    """Return how often the authors' code evaluates the loss for so many epochs. It stops only between blocks of 20."""
    return epochs + -epochs % EVALUATIONS_AT_ONCE


# The style paper. "After" is at a beta of 1 and 200 epochs.
ACCURACY = {"style": 0.976, "cnn": 0.957}  # Figure 4
FIGURE_7 = {("style", 1e-4, 1): 0.374, ("style", 1e4, 200): 0.053, ("cnn", 1e4, 200): 0.540}  # by kind, beta, epochs
IOU = {
    "before": {"skin": 0.995, "sclera": 0.932, "iris": 0.956, "pupil": 0.945},
    "after": {"skin": 0.995, "sclera": 0.925, "iris": 0.945, "pupil": 0.924},
}  # Table 2
GAZE_ERROR = {"before": {"model": 6.97, "appearance": 3.19}, "after": {"model": 7.02, "appearance": 3.25}}  # Table 3
FAR = {"before": {"cnn": 0.001, "style": 0.0}, "after": {"cnn": 0.011, "style": 0.061}}  # Table 4


class Row(NamedTuple):
    """A row of Table I: the classifiers' accuracy and FAR, each class's IoU, and the gaze errors in degrees."""

    cnn: float
    style: float
    cnn_far: float
    style_far: float
    skin_iou: float
    sclera_iou: float
    iris_iou: float
    pupil_iou: float
    gaze_model: float
    gaze_appearance: float


# The benchmark paper, by the name of our row that does the same. The columns are ours too.
COLUMNS = (
    "accuracy c1",
    "accuracy c2",
    "FAR c1",
    "FAR c2",
    "IoU skin",
    "IoU sclera",
    "IoU iris",
    "IoU pupil",
    "gaze model",
    "gaze appearance",
)
TABLE_1 = {
    "original": Row(0.962, 0.978, 0.001, 0.000, 0.995, 0.932, 0.956, 0.945, 6.970, 3.190),
    "blur:1": Row(0.959, 0.964, 0.001, 0.000, 0.995, 0.932, 0.956, 0.945, 6.970, 3.193),
    "blur:2": Row(0.953, 0.963, 0.001, 0.000, 0.995, 0.932, 0.956, 0.944, 6.971, 3.197),
    "blur:3": Row(0.951, 0.963, 0.001, 0.000, 0.995, 0.932, 0.956, 0.944, 6.970, 3.198),
    "blur:4": Row(0.951, 0.963, 0.001, 0.000, 0.995, 0.932, 0.956, 0.944, 6.971, 3.199),
    "blur:5": Row(0.949, 0.963, 0.001, 0.001, 0.995, 0.932, 0.956, 0.944, 6.970, 3.199),
    "noise:0.01": Row(0.961, 0.975, 0.001, 0.000, 0.995, 0.932, 0.956, 0.945, 6.970, 3.189),
    "noise:0.05": Row(0.950, 0.964, 0.001, 0.002, 0.995, 0.932, 0.956, 0.945, 6.970, 3.192),
    "noise:0.1": Row(0.949, 0.963, 0.002, 0.002, 0.995, 0.932, 0.955, 0.942, 6.970, 3.199),
    "noise:0.2": Row(0.948, 0.963, 0.002, 0.002, 0.995, 0.931, 0.953, 0.936, 6.975, 3.217),
    "noise:0.5": Row(0.948, 0.963, 0.001, 0.000, 0.995, 0.929, 0.947, 0.931, 7.019, 3.259),
    "downsample:1.5": Row(0.831, 0.222, 0.001, 0.006, 0.995, 0.925, 0.944, 0.917, 7.039, 3.425),
    "downsample:2": Row(0.662, 0.150, 0.004, 0.007, 0.995, 0.924, 0.940, 0.903, 7.042, 3.872),
    "downsample:3": Row(0.462, 0.070, 0.006, 0.004, 0.994, 0.923, 0.935, 0.883, 7.053, 4.353),
    "downsample:4": Row(0.344, 0.031, 0.008, 0.006, 0.994, 0.922, 0.932, 0.865, 7.080, 4.854),
    "downsample:5": Row(0.278, 0.026, 0.009, 0.005, 0.994, 0.922, 0.930, 0.850, 7.108, 5.287),
    "rubber-sheet": Row(0.069, 0.025, 0.245, 0.369, 0.994, 0.918, 0.931, 0.897, 7.008, 19.574),
    # Ours are named by their evaluations. The first two are the paper's rows for 1 or 10 epochs, and for 50.
    "paper-style-transfer:20": Row(0.835, 0.175, 0.005, 0.041, 0.995, 0.928, 0.949, 0.933, 7.016, 3.187),
    "paper-style-transfer:60": Row(0.773, 0.112, 0.008, 0.054, 0.995, 0.927, 0.948, 0.930, 6.976, 3.199),
    "paper-style-transfer:100": Row(0.742, 0.093, 0.011, 0.054, 0.995, 0.927, 0.947, 0.928, 6.988, 3.214),
    "paper-style-transfer:200": Row(0.696, 0.064, 0.012, 0.062, 0.995, 0.925, 0.945, 0.924, 7.026, 3.329),
}
