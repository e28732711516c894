"""The anonymiser after the segmenter."""

from irisjax.anonymizer.drawing import draw
from irisjax.anonymizer.sitting import Measured, Sitting
from irisjax.anonymizer.sketch import sketch
from irisjax.gaze.observed import SegmentedFrame


def rows_of(eyes, seed=1, scope="person", mount=None, live=False):
    """The rows of a video of one eye, at 30 frames a second."""
    records = [
        Measured(SegmentedFrame(eye.image.shape, [eye], number / 30), [sketch(eye)] if scope == "eye" else [])
        for number, eye in enumerate(eyes)
    ]
    return list(Sitting(seed, scope).rows("", records, mount, live=live))


def drawn(eyes, **options):
    return list(draw(rows_of(eyes, **options)))
