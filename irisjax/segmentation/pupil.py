"""The pupil's ellipse: first from the labels, then to a fraction of a pixel from the picture's own edge."""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from irisjax.eye import IRIS, PUPIL, SKIN, ellipse_through, window
from irisjax.ops.ellipse import Ellipse, unit_circle
from irisjax.segmentation.contours import HALF_PIXEL, circle_round, labels_beyond, largest_contour, pushed_out, share_of
from irisjax.segmentation.ellipses import LEAST_POINTS, fit_ellipse, fit_ellipses

# The more of the edge is hidden, the more the fit must lean on its first guess.
MOSTLY_SEEN, HALF_SEEN = 0.69, 0.5  # shares of the edge
LOOSE, FIRM, STIFF = 1e-4, 4e-3, 3e-2
LABELS_STIFFNESS = 2e-3
LABELS_TOLERANCE = 0.05  # radii

FEW_RAYS, MANY_RAYS = 64, 256  # few rays on a large, ragged edge would add jitter
MANY_RAYS_FROM_RADIUS = 20  # pixels
STEPS = np.linspace(-1, 1, 17, dtype=np.float32)  # where a ray is sampled, in reaches from the guessed edge
BETWEEN_STEPS = (STEPS[1:] + STEPS[:-1]) / 2
INSIDE_STEP, OUTSIDE_STEP = 2, -3  # where the pupil's and the iris's brightness are read
LEAST_SEEN = 1 / 8  # share of the rays
LEAST_CONTRAST = 1  # grey levels
LEAST_BRIGHT_CONTRAST = 8  # grey levels by which a bright pupil outshines its iris
FAINT_RAY = 0.35  # of the typical contrast
GLINT_RANGE, GLINT_MARGIN = 1.8, 6  # a ray crosses a glint if it spans that many contrasts, plus these grey levels
# An edge that is brighter than the others by this many contrasts, plus these grey levels, is a lid's or a shadow's.
OTHER_EDGE, OTHER_EDGE_MARGIN = 0.2, 2
GOOD_SUPPORT = 0.85


class Pupil(NamedTuple):
    """A pupil's ellipse, and how well the picture agrees with it."""

    ellipse: Ellipse
    support: float  # the share of its visible edge that lies on an edge in the picture


def _pupil_of_labels(labels: np.ndarray, cell: float) -> Ellipse | None:
    """Return the ellipse through those points of the labelled edge that do not border on a lid."""
    edge = largest_contour(labels == PUPIL)
    guess = circle_round(edge)
    seen = labels_beyond(labels, edge, guess, cell) > SKIN
    arcs = pushed_out(edge[seen], guess, HALF_PIXEL)
    if seen.all() and len(arcs) > LEAST_POINTS:
        return ellipse_through(arcs)
    stiffness = LABELS_STIFFNESS if share_of(seen) > MOSTLY_SEEN else STIFF
    return fit_ellipse(arcs, guess, stiffness=stiffness, tolerance=LABELS_TOLERANCE, rounds=2)


def edge_reach(pupil: Ellipse, cell: float) -> float:
    """Return how many pixels the true edge may lie from one found in labels that resolve `cell` pixels."""
    return min(1.5 + 0.7 * cell + 0.07 * pupil.minor, pupil.minor)


def _profiles(images: Sequence[np.ndarray], x: np.ndarray, y: np.ndarray, pupil: Ellipse, reach: float) -> np.ndarray:
    """Return each picture's brightness at the rays' points, smoothed over about the distance between those."""
    rows, columns = window(pupil, images[0].shape, reach + 4)
    x = x - columns.start
    y = y - rows.start
    sigma = max(0.5, reach / 9)
    profiles = []
    for image in images:
        smooth = cv2.GaussianBlur(image[rows, columns].astype(np.float32), (0, 0), sigma)
        profiles.append(cv2.remap(smooth, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE))
    return np.array(profiles)


def _edges(profiles: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return where each ray's edge is, in reaches, and the brightness there.

    The edge is the centroid of the upper half of the ray's steepest rise.
    """
    rises = profiles[:, 1:] - profiles[:, :-1]
    peaks = np.square(np.maximum(rises - 0.5 * rises.max(1, keepdims=True), 0))
    total = peaks.sum(1) + 1e-9
    levels = (peaks * (profiles[:, :-1] + rises / 2)).sum(1)
    return BETWEEN_STEPS @ peaks / total, levels / total


def _median(values: np.ndarray, seen: np.ndarray) -> np.ndarray:
    """Return the median of `[pictures, rays]` over the seen rays, as `[pictures, 1]`."""
    ordered = np.sort(values[:, seen])
    return ordered[:, ordered.shape[1] // 2, None]


def _supported(pupil: Ellipse, points: np.ndarray, clear_rays: float) -> Pupil:
    """Return the pupil with the share of the clear rays whose edge, among the `[2, P]` points, lies on it."""
    tolerance = 0.04 + 0.6 / pupil.minor  # in radii: a share of the radius, and a part of a pixel
    on_ellipse = int(np.count_nonzero(np.abs(pupil.radius_at(*points) - 1) < tolerance))
    return Pupil(pupil, support=on_ellipse / clear_rays)


def refine_pupils(images: Sequence[np.ndarray], labels: np.ndarray, guess: Ellipse, reach: float) -> list[Pupil]:
    """Return, for each of some like pictures, the ellipse through its own edge within `reach` pixels of a guess.

    The edge is sought along rays from the centre, leaving out those that end under a lid or cross a glint. The pupil
    may be darker or brighter than the iris. Where no edge is found, the guess comes back with no support.
    """
    unsupported = Pupil(guess, support=0.0)
    rays = MANY_RAYS if guess.major > MANY_RAYS_FROM_RADIUS else FEW_RAYS
    spokes = np.array(guess.stretch(*unit_circle(rays)))  # [2, rays], from the centre to the edge
    on_edge = (guess.centre[:, None] + spokes).astype(np.float32)
    outwards = (spokes * (reach / np.hypot(*spokes))).astype(np.float32)
    x, y = on_edge[:, None] + outwards[:, None] * STEPS[:, None]
    seen = cv2.remap(labels, x[-2:], y[-2:], cv2.INTER_NEAREST)[0] == IRIS
    if share_of(seen) < LEAST_SEEN:
        return [unsupported] * len(images)

    profiles = _profiles(images, x, y, guess, reach)  # [pictures, steps, rays]
    contrasts = profiles[:, OUTSIDE_STEP] - profiles[:, INSIDE_STEP]
    typical = _median(contrasts, seen)
    if typical[0, 0] < -LEAST_BRIGHT_CONTRAST:
        profiles, contrasts, typical = -profiles, -contrasts, -typical
    steps, levels = _edges(profiles)
    crosses_glint = np.ptp(profiles, axis=1) >= GLINT_RANGE * typical + GLINT_MARGIN
    is_other_edge = levels > _median(levels, seen) + OTHER_EDGE * typical + OTHER_EDGE_MARGIN
    clear = seen & ~crosses_glint & ~is_other_edge
    usable = clear & (contrasts > FAINT_RAY * typical) & (typical >= LEAST_CONTRAST)
    points = on_edge + outwards * steps[:, None]

    shares = usable.sum(1) / rays
    stiffness = np.where(shares > MOSTLY_SEEN, LOOSE, np.where(shares > HALF_SEEN, FIRM, STIFF))
    fits = fit_ellipses(points, usable, guess, stiffness=stiffness, tolerance=0.035 + 0.2 / guess.minor)
    clear_rays = np.maximum(clear.sum(1), LEAST_SEEN * rays).tolist()
    return [
        _supported(fit, points[i][:, usable[i]], clear_rays[i]) if fit else unsupported for i, fit in enumerate(fits)
    ]


def find_pupil(image: np.ndarray, labels: np.ndarray, whole: np.ndarray, cell: float) -> Pupil | None:
    """Return the pupil, or None if no ellipse fits it. `whole` may be the labels, or show what the lids hide too."""
    rough = _pupil_of_labels(whole, cell)
    if rough is None:
        return None
    reach = edge_reach(rough, cell)
    [near] = refine_pupils([image], labels, rough, reach)
    if near.support >= GOOD_SUPPORT:
        return near
    [wide] = refine_pupils([image], labels, near.ellipse, min(2 * reach, near.ellipse.minor))
    [far] = refine_pupils([image], labels, wide.ellipse, reach)
    return far if far.support > near.support else near
