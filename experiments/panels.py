"""The heat maps and histograms of `transfer_impact`."""

import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from matplotlib.ticker import MaxNLocator

from irisjax.reports.figures import figure

HISTOGRAM_BINS = 20


class Axis(NamedTuple):
    """The name of a heat map's axis, and the number at each of its cells."""

    name: str
    values: Sequence[float]


def heat_maps(path: Path, title: str, maps: Mapping[str, Any], y: Axis, x: Axis) -> None:
    """Save one panel for each named `[y, x]` array of shares in [0, 1], two in a row."""
    cell = (max(3.6, 0.65 * len(x.values)), max(2.6, 0.4 * len(y.values)))
    with figure(path, title, math.ceil(len(maps) / 2), 2, cell) as axes:
        for ax, (name, shares) in zip(axes.flat, maps.items(), strict=False):
            ax.imshow(shares, vmin=0, vmax=1, cmap="Blues", aspect="auto")
            ax.set(title=name, xlabel=x.name, ylabel=y.name)
            ax.set_xticks(range(len(x.values)), [f"{value:g}" for value in x.values])
            ax.set_yticks(range(len(y.values)), [f"{value:g}" for value in y.values])
            for (row, column), share in np.ndenumerate(shares):
                colour = "white" if share > 0.6 else "black"
                ax.text(column, row, f"{share:.2f}", ha="center", va="center", color=colour)


def histograms(path: Path, title: str, panels: Mapping[str, Mapping[str, np.ndarray]]) -> None:
    """Save one panel for each quantity, with a histogram for each name. NaN is left out, as is a panel of it alone."""
    shown = {}
    for quantity, samples in panels.items():
        known = {name: values[np.isfinite(values)] for name, values in samples.items()}
        if any(map(len, known.values())):
            shown[quantity] = known
    with figure(path, title, 1, max(len(shown), 1), (3.8, 3)) as axes:
        for ax, (quantity, known) in zip(axes.flat, shown.items(), strict=False):
            bins = np.histogram_bin_edges(np.concatenate(list(known.values())), HISTOGRAM_BINS)
            for name, values in known.items():
                ax.hist(values, bins, alpha=0.55, label=name)
            ax.set(xlabel=quantity, ylabel="pictures")
            ax.yaxis.set_major_locator(MaxNLocator(integer=True))
            ax.legend(fontsize=8)
