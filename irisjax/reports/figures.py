"""Figures. They use no pyplot state, so they work without a display.

A path without a suffix is written as both PNG and PDF.
"""

import io
import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import chain, cycle
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import LogFormatter

from irisjax.data.files import atomic_write

Curves = Mapping[str, Sequence[Any]]  # each line's x and y, by its name
DOTS_PER_INCH = 110
PRINTED_DOTS_PER_INCH = 300  # of the pictures in a PDF
TITLE_INCHES = 0.4
PICTURE_INCHES = 2.4
MOST_MARKED_POINTS = 30  # a longer line is marked at intervals
MARK_INTERVAL = 0.2  # of the panel's diagonal
MARKERS = "os^vDPX<>ph*"  # lines differ by these too, in print and where they coincide
NO_METADATA: dict[str, Any] = {".png": {"Software": None}, ".pdf": {"CreationDate": None}}
SETTINGS: Any = {
    "text.parse_math": False,  # a name may hold $
    "axes.formatter.use_mathtext": False,
    "pdf.fonttype": 42,  # TrueType, since publishers refuse the default's Type 3 fonts
}


class ShownFigure(Figure):
    """A figure that a notebook shows, though pyplot does not know it."""

    def _repr_png_(self) -> bytes:
        file = io.BytesIO()
        with matplotlib.rc_context(SETTINGS):
            self.savefig(file, format="png", dpi=DOTS_PER_INCH)
        return file.getvalue()


def save_figure(sheet: Figure, path: Path) -> None:
    """Write a figure, with no date or other trace of this machine."""
    for target in [path] if path.suffix else [path.with_suffix(suffix) for suffix in NO_METADATA]:
        with matplotlib.rc_context(SETTINGS), atomic_write(target) as draft:
            dots = PRINTED_DOTS_PER_INCH if target.suffix == ".pdf" else DOTS_PER_INCH
            sheet.savefig(draft, dpi=dots, metadata=NO_METADATA.get(target.suffix))


@contextmanager
def figure(
    path: Path | None, title: str, rows: int, columns: int, cell: tuple[float, float] = (4.4, 3.4)
) -> Iterator[Any]:
    """Yield a `[rows, columns]` array of axes, each `cell` inches wide and high. Then save the figure, given a path."""
    width, height = cell
    with matplotlib.rc_context(SETTINGS):
        sheet = ShownFigure(figsize=(width * columns, height * rows + TITLE_INCHES), layout="constrained")
        yield sheet.subplots(rows, columns, squeeze=False)
        sheet.suptitle(title, fontsize=10, wrap=True)
    if path is not None:
        save_figure(sheet, path)


def draw_lines(ax: Any, curves: Curves, **settings: Any) -> None:
    """Draw a line for each name. `settings` go to matplotlib's `Axes.set`."""
    for number, (name, (x, y)) in enumerate(curves.items()):
        staggered = (MARK_INTERVAL * number / len(curves), MARK_INTERVAL)
        points = np.isfinite(np.array(y, float)).sum()  # matplotlib cannot space marks along a line of NaN
        marked = None if points < MOST_MARKED_POINTS else staggered
        marker = MARKERS[number % len(MARKERS)]
        ax.plot(x, y, label=name, marker=marker, markevery=marked, markersize=5, fillstyle="none")
    ax.set(**settings)
    for axis in (ax.xaxis, ax.yaxis):
        if axis.get_scale() == "log":  # matplotlib's own labels would be formulas
            axis.set_major_formatter(LogFormatter())
            axis.set_minor_formatter(LogFormatter(minor_thresholds=(2, 0.5)))
    ax.grid(alpha=0.3)
    if len(curves) > 1:
        ax.legend(fontsize=8)


def line_plots(path: Path, title: str, x_label: str, panels: Mapping[str, Curves], **settings: Any) -> None:
    """Save one panel for each quantity, as `draw_lines` draws it."""
    with figure(path, title, 1, len(panels)) as axes:
        for ax, (quantity, curves) in zip(axes.flat, panels.items(), strict=True):
            draw_lines(ax, curves, xlabel=x_label, ylabel=quantity, **settings)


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


def captioned_pictures(path: Path | None, title: str, pictures: Mapping[str, np.ndarray], most_columns: int) -> Figure:
    """Return a figure of square images in [0, 1], each under its name, in as many rows as they need."""
    rows = math.ceil(len(pictures) / most_columns)
    with figure(path, title, rows, math.ceil(len(pictures) / rows), (1.8, 2)) as axes:
        for ax in axes.flat:
            ax.set_axis_off()
        for ax, (name, image) in zip(axes.flat, pictures.items(), strict=False):
            ax.imshow(image, cmap="gray", vmin=0, vmax=1)
            ax.set_title(name, fontsize=9)
    return axes[0, 0].figure


def labelled_scatter(
    path: Path | None, title: str, names: Sequence[str], across: Mapping[str, np.ndarray], up: Mapping[str, np.ndarray]
) -> Figure:
    """Return a figure with a panel for each quantity `across` and each share `up`, which hold a value for each name.

    Points named `family:value` form one line a family.
    """
    families = np.array([name.partition(":")[0] for name in names])
    with figure(path, title, len(up), len(across), (3.4 + 1.8 / len(across), 2.8)) as axes:
        for row, (y_label, y) in zip(axes, up.items(), strict=True):
            for ax, (x_label, x) in zip(row, across.items(), strict=True):
                for family, marker in zip(dict.fromkeys(families), cycle(MARKERS)):
                    points = families == family
                    ax.plot(x[points], y[points], marker=marker, fillstyle="none", label=family)
                ax.set(xlabel=x_label, ylabel=y_label, ylim=(-0.04, 1.04))
                ax.grid(alpha=0.3)
        axes[0, 0].figure.legend(handles=axes[0, 0].lines, fontsize=8, loc="outside right center")
    return axes[0, 0].figure
