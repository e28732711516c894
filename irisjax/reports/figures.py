"""Figures. They use no pyplot state, so they work without a display.

A path without a suffix is written as both PNG and PDF.
"""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

import matplotlib
import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import LogFormatter

from irisjax.data.files import atomic_write

Curves = Mapping[str, Sequence[Any]]  # each line's x and y, by its name
DOTS_PER_INCH = 110
TITLE_INCHES = 0.4
PICTURE_INCHES = 2.4
MOST_MARKED_POINTS = 30  # a longer line has no dots
HISTOGRAM_BINS = 20
NO_METADATA: dict[str, Any] = {".png": {"Software": None}, ".pdf": {"CreationDate": None}}
SETTINGS: Any = {
    "text.parse_math": False,  # a name may hold $
    "axes.formatter.use_mathtext": False,
    "pdf.fonttype": 42,  # TrueType, since publishers refuse the default's Type 3 fonts
}


class Axis(NamedTuple):
    """The name of a heat map's axis, and the number at each of its cells."""

    name: str
    values: Sequence[float]


def save_figure(sheet: Figure, path: Path) -> None:
    """Write a figure, with no date or other trace of this machine."""
    for target in [path] if path.suffix else [path.with_suffix(suffix) for suffix in NO_METADATA]:
        with matplotlib.rc_context(SETTINGS), atomic_write(target) as draft:
            sheet.savefig(draft, dpi=DOTS_PER_INCH, metadata=NO_METADATA.get(target.suffix))


@contextmanager
def figure(
    path: Path | None, title: str, rows: int, columns: int, cell: tuple[float, float] = (4.4, 3.4)
) -> Iterator[Any]:
    """Yield a `[rows, columns]` array of axes, each `cell` inches wide and high. Then save the figure, given a path."""
    width, height = cell
    with matplotlib.rc_context(SETTINGS):
        sheet = Figure(figsize=(width * columns, height * rows + TITLE_INCHES), layout="constrained")
        yield sheet.subplots(rows, columns, squeeze=False)
        sheet.suptitle(title, fontsize=10, wrap=True)
    if path is not None:
        save_figure(sheet, path)


def line_plots(path: Path, title: str, x_label: str, panels: Mapping[str, Curves], **settings: Any) -> None:
    """Save one panel for each quantity, with a line for each name. `settings` go to matplotlib's `Axes.set`."""
    with figure(path, title, 1, len(panels)) as axes:
        for ax, (quantity, curves) in zip(axes.flat, panels.items(), strict=True):
            for name, (x, y) in curves.items():
                ax.plot(x, y, label=name, marker="." if len(x) < MOST_MARKED_POINTS else None)
            ax.set(xlabel=x_label, ylabel=quantity, **settings)
            for axis in (ax.xaxis, ax.yaxis):
                if axis.get_scale() == "log":  # matplotlib's own labels would be formulas
                    axis.set_major_formatter(LogFormatter())
                    axis.set_minor_formatter(LogFormatter(minor_thresholds=(2, 0.5)))
            ax.grid(alpha=0.3)
            if len(curves) > 1:
                ax.legend(fontsize=8)


def picture_grid(path: Path, title: str, rows: Sequence[Sequence[np.ndarray]], headings: Sequence[str]) -> None:
    """Save rows of grey images, 8-bit or in [0, 1], under one heading for each column."""
    height, width = rows[0][0].shape[:2]
    cell = (PICTURE_INCHES, PICTURE_INCHES * height / width + 0.12)
    with figure(path, title, len(rows), len(headings), cell) as axes:
        for ax, image in zip(axes.flat, chain.from_iterable(rows), strict=True):
            ax.imshow(image, cmap="gray", vmin=0, vmax=255 if image.dtype == np.uint8 else 1)
            ax.set_axis_off()
        for ax, heading in zip(axes[0], headings, strict=True):
            ax.set_title(heading, fontsize=9)


def heat_maps(path: Path, title: str, maps: Mapping[str, Any], y: Axis, x: Axis) -> None:
    """Save one panel for each named `[y, x]` array of shares in [0, 1]."""
    with figure(path, title, 1, len(maps), (max(3.6, 0.65 * len(x.values)), 4)) as axes:
        for ax, (name, shares) in zip(axes.flat, maps.items(), strict=True):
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
            ax.set(xlabel=quantity, ylabel="images")
            ax.legend(fontsize=8)


def labelled_scatter(
    path: Path, title: str, y_label: str, panels: Mapping[str, Mapping[str, tuple[float, float]]]
) -> None:
    """Save one panel for each quantity on x, with shares on y. Points named `family:value` form one line a family."""
    with figure(path, title, 1, len(panels), (5, 4.2)) as axes:
        for ax, (quantity, points) in zip(axes.flat, panels.items(), strict=True):
            families: dict[str, list[tuple[float, float]]] = {}
            for name, point in points.items():
                family, _, _ = name.partition(":")
                families.setdefault(family, []).append(point)
            for family, line in families.items():
                ax.plot(*np.transpose(line), marker="o", alpha=0.75, label=family)
            ax.set(xlabel=quantity, ylabel=y_label, ylim=(-0.04, 1.04))
            ax.grid(alpha=0.3)
        if axes[0, 0].lines:
            axes[0, 0].legend(fontsize=8, loc="center left")
