"""Following a pupil from one frame of a video into the next.

The network loses a pupil that is thin or faint, though its edge is still plain in the picture. Such a pupil is followed
from the last frame in which it was measured, for as long as nearly all its edge shows.
"""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from irisjax.eye import IRIS, Eye, Outline, pixel_grid
from irisjax.segmentation.glints import no_glints
from irisjax.segmentation.lids import clear_of
from irisjax.segmentation.pupil import GOOD_SUPPORT, edge_reach, refine_pupils

SIZE_RANGE = (0.75, 1.2)  # of the major axis that the network last measured; a turn of the eye leaves that axis alone
FOLLOWED_CONFIDENCE = 0.3  # at most, since the limbus and the lids are another frame's


def _followed(known: Eye, eye: Eye, measured_major: float) -> Eye:
    """Return the eye as an open one, without glints, if the pupil of `known`, a frame earlier, is still there."""
    if known.outline is None or eye.status == "no eye" or known.box != eye.box:
        return eye
    before, limbus, lids, _ = known.outline
    nothing_hidden = np.full_like(eye.image, IRIS)
    [(pupil, support)] = refine_pupils([eye.image], nothing_hidden, before, edge_reach(before, before.major / 7))
    smallest, largest = SIZE_RANGE
    if support < GOOD_SUPPORT or not smallest < pupil.major / measured_major < largest:
        return eye
    limbus = limbus.shifted(pupil.x - before.x, pupil.y - before.y)
    outline = Outline(pupil, limbus, clear_of(lids, pupil.points()), no_glints())
    labels = np.maximum(eye.labels, outline.labels(*pixel_grid(eye.image.shape)))
    score = min(known.confidence, FOLLOWED_CONFIDENCE)
    return replace(eye, labels=labels, outline=outline, status="open", confidence=score, detection_score=score)


def follow_lost_pupils(frames: Iterable[list[Eye]]) -> Iterator[list[Eye]]:
    """Yield each frame's eyes, open wherever the pupil of the frame before leads into them."""
    previous: dict[int, Eye] = {}  # by the eye's number
    measured_majors: dict[int, float] = {}
    for eyes in frames:
        for number, eye in enumerate(eyes):
            if eye.outline is not None:
                measured_majors[number] = eye.outline.pupil.major
            elif number in measured_majors:
                eyes[number] = _followed(previous[number], eye, measured_majors[number])
            previous[number] = eyes[number]
        yield eyes
