"""The layout of a picture or a video: one tile for each of its eyes, in reading order."""

import itertools
import math
from collections.abc import Sequence
from statistics import multimode
from typing import NamedTuple

import numpy as np

from irisjax.segmentation.detection import SURE_SCORE, Spot
from irisjax.segmentation.windows import VIEW_RADII, Window

SMALLEST_IRIS = 0.05  # its radius, in shorter sides of a camera's view
SEAM_CLEARANCE = 0.5  # iris radii between an iris's centre and the next view
WINDOW_RADII = 8  # the side of a window about an iris that has no view of its own
UNSEEN_ODDS = 0.03  # of an eye where the detector saw none
LEAST_PRESENCE = 0.15  # a video has as many eyes as this share of its frames with an eye show
LEAST_FRAMES = 2  # since one frame may err

# What a layout costs, in the units of the detector's scores:
EYE_COST = 2.5  # for each eye
ASPECT_COST = 6  # for each unit of the logarithm of the views' aspect, beyond the usual
EMPTY_VIEW_COST = 3.5
LOOSE_COST = 1.5  # for each eye, if they lie in no grid
USUAL_ASPECT = 4 / 3
MOST_DOUBTFUL_EYES = 12

Grid = tuple[int, int]


class Tile(NamedTuple):
    """The part of a picture that belongs to one eye."""

    window: Window
    about_eye: Window | None  # the part of the window that shows the eye, if the detector saw one
    odds: float = 1.0  # from 0 to 1: by this factor, the detector's doubt lowers the odds of an eye


Layout = tuple[Tile, ...]


def _fits(spots: Sequence[Spot], views: Sequence[Window]) -> bool:
    """Return whether each iris has a view to itself, is clear of the other views, and is large enough in its own."""
    taken = set()
    for spot in spots:
        touched = [view for view in views if view.distance_to(spot.x, spot.y) < SEAM_CLEARANCE * spot.radius]
        if len(touched) != 1 or spot.radius < SMALLEST_IRIS * min(touched[0].width, touched[0].height):
            return False
        taken.update(touched)
    return len(taken) == len(spots)


def _cheapest(whole: Window, spots: Sequence[Spot]) -> tuple[float, Grid | None]:
    """Return the lowest cost of a layout of these eyes, and its grid if it has one."""
    most = len(spots) + len(spots) // 3
    choices: list[tuple[float, Grid | None]] = [(LOOSE_COST * len(spots), None)]
    for rows, columns in itertools.product(range(1, most + 1), repeat=2):
        if len(spots) <= rows * columns <= most and _fits(spots, whole.grid(rows, columns)):
            excess = abs(math.log(whole.width / columns * rows / whole.height)) - math.log(USUAL_ASPECT)
            cost = ASPECT_COST * max(excess, 0) + EMPTY_VIEW_COST * (rows * columns - len(spots))
            choices.append((cost, (rows, columns)))
    return min(choices, key=lambda choice: choice[0])


def likely_spots(shape: tuple[int, ...], spots: Sequence[Spot]) -> Sequence[Spot]:
    """Return those of a picture's spots, given the surest first, whose scores outweigh the cost of their layout most.

    So a faint eye counts if it completes a row of views, and a knot of lashes does not split a close-up.
    """
    if len(spots) <= 1:
        return spots
    sure = max(sum(spot.score > 2 * SURE_SCORE for spot in spots), 1)

    def gain(chosen: Sequence[Spot]) -> float:
        cost, _ = _cheapest(Window.whole(shape), chosen)
        return sum(spot.score - EYE_COST for spot in chosen) - cost

    return max((spots[:count] for count in range(sure, min(sure + MOST_DOUBTFUL_EYES, len(spots)) + 1)), key=gain)


def _own_window(whole: Window, spot: Spot, others: Sequence[Spot]) -> Window:
    """Return a window about the eye that stops halfway to each of the others."""
    left, top, right, bottom = whole
    for other in others:
        middle_x = round((spot.x + other.x) / 2)
        middle_y = round((spot.y + other.y) / 2)
        if abs(other.x - spot.x) >= abs(other.y - spot.y):
            left, right = (left, min(right, middle_x)) if other.x > spot.x else (max(left, middle_x), right)
        else:
            top, bottom = (top, min(bottom, middle_y)) if other.y > spot.y else (max(top, middle_y), bottom)
    return Window(left, top, right, bottom).around(spot.x, spot.y, WINDOW_RADII * spot.radius + spot.travel)


def _own_windows(whole: Window, spots: Sequence[Spot]) -> list[Window]:
    row_height = WINDOW_RADII * max(spot.radius for spot in spots) / 2
    top = min(spot.y for spot in spots)
    ordered = sorted(spots, key=lambda spot: ((spot.y - top) // row_height, spot.x))
    windows = [_own_window(whole, spot, [other for other in spots if other is not spot]) for spot in ordered]
    return [window for window in windows if window.width > 0 and window.height > 0]


def _tile(window: Window, spots: Sequence[Spot], sure: float = SURE_SCORE) -> Tile:
    spot = min(spots, key=lambda spot: window.distance_to(spot.x, spot.y), default=None)
    if spot is None or window.distance_to(spot.x, spot.y) >= SEAM_CLEARANCE * spot.radius:
        return Tile(window, None, UNSEEN_ODDS)
    side = max(VIEW_RADII * spot.radius, (VIEW_RADII - 1) * spot.radius + spot.travel)
    return Tile(window, window.around(spot.x, spot.y, side), max(math.exp(min(spot.score - sure, 0)), UNSEEN_ODDS))


def layout_of(shape: tuple[int, ...], spots: Sequence[Spot], grid: Grid | None = None) -> Layout:
    """Return the stated grid, equal views if the eyes lie in a grid, or else a window about each eye.

    A picture without an eye is one tile.
    """
    whole = Window.whole(shape)
    if grid is not None:
        return tuple(_tile(window, spots)._replace(odds=1.0) for window in whole.grid(*grid))
    if not spots:
        return (_tile(whole, spots),)
    _, grid = _cheapest(whole, spots)
    windows = whole.grid(*grid) if grid else _own_windows(whole, spots)
    sure = EYE_COST if grid and len(windows) > 1 else SURE_SCORE  # the views of a grid vouch for each other
    return tuple(_tile(window, spots, sure) for window in windows or [whole])


def _number_of_eyes(counts: Sequence[int]) -> int:
    """Return the most eyes that a video's frames show often, given each one's number. Failing that, the commonest."""
    often = max(LEAST_PRESENCE * len(counts), LEAST_FRAMES)
    usual = [count for count in counts if counts.count(count) >= often]
    return max(usual or multimode(counts))


def steady_spots(frames: Sequence[Sequence[Spot]]) -> list[Spot]:
    """Return a video's eyes, each with how far it travels, given the eyes of some of its frames."""
    seen = [spots for spots in frames if spots]
    if not seen:
        return []
    count = _number_of_eyes(list(map(len, seen)))
    full = [spots for spots in seen if len(spots) == count]
    clearest = max(full, key=lambda spots: min(spot.score for spot in spots))
    steady = []
    for eye in clearest:
        track = np.array([min(spots, key=eye.distance_to) for spots in full])
        low, high = np.quantile(track[:, :2], [0.03, 0.97], axis=0, method="nearest")
        x, y = ((low + high) / 2).tolist()
        radius, score = np.median(track[:, 2:4], axis=0).tolist()
        steady.append(Spot(x, y, radius, score, travel=float(max(high - low))))
    return steady
