"""Where the lids' edges lie on the head, for `N` poses at once. Lengths are in millimetres, in head axes.

A lid is a straight line from corner to corner plus an arch. `u` runs from -1 at one corner to 1 at the other.
"""

import numpy as np

from irisjax.eye import LID_POINTS
from irisjax.synth.anatomy import Anatomy

CORNER_DROP_MM = 0.8  # the corners lie this far below the pupil of an eye at rest
LOWER_RISE_MM = 1.5  # how far the lower lid comes up in a blink

# The share of the pupil's vertical movement that each part follows.
UPPER_FOLLOWS = 0.85
LOWER_FOLLOWS = 0.5
CORNERS_FOLLOW = 0.3
SKEW_FOLLOWS = 0.9  # the cornea lifts the lids where it lies: skew for each half-width that the pupil moves sideways
GREATEST_SKEW = 0.7
FARTHEST_U = 0.8  # nearer to a corner than this, the lids no longer make room for the pupil

SPARING_MARGIN_MM = 0.6  # what lids that spare the pupil leave free round it
USUAL_MARGIN_MM = -0.8  # other open lids may overlap it


def _arch(u: np.ndarray, skew: float | np.ndarray) -> np.ndarray:
    return (1 - u**2) * (1 + skew * u)


def _on_head(anatomy: Anatomy, upper: np.ndarray, lower: np.ndarray) -> np.ndarray:
    """Return `[N, 2, 17, 3]` points from the lids' `y`. The lids curve back round the eyeball."""
    y = np.stack([upper, lower], 1)
    x = np.broadcast_to(anatomy.half_width * LID_POINTS, y.shape)
    z = 11.6 - 0.04 * y**2 - 5.5 * LID_POINTS**2
    return np.stack([x, y, z], -1)


def simple_lids(anatomy: Anatomy, drop: np.ndarray, openness: np.ndarray) -> np.ndarray:
    """Return the upper and lower lid `[N, 2, 17, 3]` of an eye whose corners stay put. They suit small turns only.

    Args:
        anatomy: The person.
        drop: `[N, 1]`, how far the gaze has moved the pupil down.
        openness: `[N, 1]`, as in `Pose`.
    """
    upper_follows, lower_follows = 1.05, 0.3
    at_most_open = np.minimum(openness, 1)
    lower = anatomy.lower_height + lower_follows * drop - LOWER_RISE_MM * (1 - at_most_open)
    gap = np.maximum(lower + anatomy.upper_height - (upper_follows - lower_follows) * drop, 0)
    upper = lower - gap * openness
    upper_skew = anatomy.lower_skew + (anatomy.upper_skew - anatomy.lower_skew) * at_most_open
    chord = anatomy.tilt * anatomy.half_width * LID_POINTS + CORNER_DROP_MM
    return _on_head(
        anatomy,
        upper=chord + (upper - CORNER_DROP_MM) * _arch(LID_POINTS, upper_skew),
        lower=chord + (lower - CORNER_DROP_MM) * _arch(LID_POINTS, anatomy.lower_skew),
    )


def following_lids(anatomy: Anatomy, kept_free: np.ndarray, openness: np.ndarray) -> np.ndarray:
    """Return the upper and lower lid `[N, 2, 17, 3]` of an eye whose lids follow the pupil at any gaze.

    Args:
        anatomy: The person.
        kept_free: `[N, P, 3]`, a ring about the pupil that the open lids must not cross.
        openness: `[N, 1]`, as in `Pose`.
    """
    ring_u = np.clip(kept_free[..., 0] / anatomy.half_width, -FARTHEST_U, FARTHEST_U)
    drop = kept_free[..., 1].mean(1, keepdims=True)
    corner_y = CORNER_DROP_MM + CORNERS_FOLLOW * drop
    slope = anatomy.tilt * anatomy.half_width
    ring_y = kept_free[..., 1] - corner_y - slope * ring_u  # from the line between the corners
    lift = SKEW_FOLLOWS * ring_u.mean(1, keepdims=True)
    upper_skew = np.clip(anatomy.upper_skew + lift, -GREATEST_SKEW, GREATEST_SKEW)
    lower_skew = np.clip(anatomy.lower_skew + lift, -GREATEST_SKEW, GREATEST_SKEW)
    upper_arch, lower_arch = _arch(ring_u, upper_skew), _arch(ring_u, lower_skew)

    # The open lids follow the gaze, and go further where they would cross the ring.
    upper = -anatomy.upper_height + UPPER_FOLLOWS * drop - corner_y
    lower = anatomy.lower_height + LOWER_FOLLOWS * drop - corner_y
    upper = np.minimum(upper, (ring_y / upper_arch).min(1, keepdims=True))
    lower = np.maximum(lower, (ring_y / lower_arch).max(1, keepdims=True))

    if anatomy.spares_pupil:  # once the upper lid has come down to the ring, the lower one comes up to it
        ring_gap = openness * (lower * lower_arch - upper * upper_arch)
        raised = np.minimum(lower, ((ring_y + ring_gap) / lower_arch).min(1, keepdims=True))
        raised = np.maximum(raised, (ring_y / lower_arch).max(1, keepdims=True))
    else:
        raised = lower = lower - LOWER_RISE_MM * np.maximum(1 - 2 * openness, 0)  # in the second half of a blink
    gap = np.maximum(lower * _arch(LID_POINTS, lower_skew) - upper * _arch(LID_POINTS, upper_skew), 0)
    lower_y = corner_y + slope * LID_POINTS + raised * _arch(LID_POINTS, lower_skew)
    return _on_head(anatomy, upper=lower_y - gap * openness, lower=lower_y)
