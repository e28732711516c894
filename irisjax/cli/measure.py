"""`segment` and `gaze`."""

from typing import Annotated

from tyro.conf import arg

from irisjax.cli.options import Inputs, Layout, Masks, Out, OutTable, SegmenterName
from irisjax.errors import InputError
from irisjax.weights.segmenters import load_segmenter
from irisjax.workflows.options import NO_HINT, Flag


def segment(
    inputs: Inputs,
    out: Out,
    segmenter: SegmenterName = "default",
    layout: Layout = None,
    masks: Masks = None,
    overlays: Flag = False,
) -> int:
    """Write a label map (0 skin, 1 sclera, 2 iris, 3 pupil) for each picture or video, and geometry.csv.

    Example: irisjax segment eyes -o labels --overlays

    Args:
        overlays: Also draw the labels and the geometry over the pictures, in DIR/overlays.
    """
    from irisjax.workflows.segment import segment_files

    return segment_files(inputs, out, load_segmenter(segmenter, layout), masks, overlays)


def gaze(
    inputs: Inputs,
    out: OutTable,
    model: Annotated[str | None, NO_HINT, arg(metavar="NAME|RUN")] = None,
    focal_length: Annotated[float | None, NO_HINT, arg(metavar="PIXELS")] = None,
    segmenter: SegmenterName = "default",
    layout: Layout = None,
    backbone: Annotated[str | None, NO_HINT, arg(metavar="WEIGHTS")] = None,
) -> int:
    """Write each eye's gaze in each frame to a CSV file, with blinks, slip, pupil size and openness.

    Example: irisjax gaze eye0.mp4 -o gaze.csv

    Args:
        model: A folder from `irisjax train gaze` for this camera. The shipped headset-model and headset-appearance
            fit only the rendered headset. By default a geometric model of the eye is used, which needs no training.
        focal_length: The eye camera's focal length. By default it is read from the recording, or guessed.
        backbone: ResNet50's weights, if the model was trained on a file of your own.
    """
    from irisjax.workflows.gaze import write_gaze, write_learnt_gaze

    if model is None:
        if backbone is not None:
            raise InputError("--backbone needs --model")
        return write_gaze(inputs, out, load_segmenter(segmenter, layout), focal_length)
    if focal_length is not None:
        raise InputError("--focal-length is for the eye model, and cannot be given with --model")

    from irisjax.weights.gaze import GazeEstimator

    return write_learnt_gaze(inputs, out, GazeEstimator(model, backbone), load_segmenter(segmenter, layout))
