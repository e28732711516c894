"""The benchmark's result, as tables and figures.

The benchmark paper calls the classifier on CNN features c1, and the one on style features c2.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from irisjax.data.files import write_csv, write_text
from irisjax.errors import InputError
from irisjax.evaluation.attacks import Attack, Attacker
from irisjax.evaluation.intervals import Estimate
from irisjax.evaluation.report import Report
from irisjax.evaluation.utility import CLASSES
from irisjax.reports.tables import Cell, Heading, latex, markdown, plain_text

if TYPE_CHECKING:
    from matplotlib.figure import Figure

CLASSIFIERS = {"c1": "cnn", "c2": "style"}
GAZE_HEADINGS = {"model": "m1", "appearance": "m2"}
EXAMPLES_IN_A_ROW = 6
PRIVACY_AXES = {
    "texture rank-1": "rank-1 by iris texture (share)",
    "worst rank-1": "rank-1 by any matcher (share)",
    "accuracy c2": "style accuracy (share)",
}


class Column(NamedTuple):
    """A column's heading in LaTeX, and how its cell is read off a report."""

    heading: Heading
    of: Callable[[Report], Cell]


def rank1_of(attack: Attack | None) -> Estimate | None:
    """Return an attack's rank-1 with its interval."""
    return None if attack is None else Estimate(attack.rank1, *attack.rank1_interval)


def _donor_accepted(report: Report) -> float | None:
    unaware = [attack for attack in report.attacks if attack.attacker == Attacker.UNAWARE]
    return max((attack.donor_accepted for attack in unaware if attack.donor_accepted is not None), default=None)


def _accuracy(kind: str, report: Report) -> Cell:
    return report.closed_set[kind].accuracy if kind in report.closed_set else None


def _own_accuracy(kind: str, report: Report) -> Cell:
    return report.closed_set_own_eye[kind].accuracy if kind in report.closed_set_own_eye else None


def _far(kind: str, report: Report) -> Cell:
    return report.closed_set[kind].far if kind in report.closed_set else None


def _iou(label: str, report: Report) -> Cell:
    return report.utility.iou[label]


def _gaze_error(model: str, report: Report) -> Cell:
    return report.utility.gaze_error.get(model)


def _columns(gaze_models: Sequence[str] = ()) -> dict[str, Column]:
    """Return every column by its name."""
    columns = {
        "worst rank-1": Column(Heading("Rank-1", "any"), lambda report: rank1_of(report.worst)),
        "by": Column(Heading("", "by"), lambda report: report.worst.label if report.worst else None),
        "texture rank-1": Column(Heading("Rank-1", "iris"), lambda report: rank1_of(report.worst_on_texture)),
        "chance": Column(Heading("Rank-1", "chance"), lambda report: report.worst.chance if report.worst else None),
        "donor accepted": Column(Heading("Donor", "accepted"), _donor_accepted),
    }
    rates = [("accuracy", "Accuracy", _accuracy), ("own accuracy", "Own mask", _own_accuracy), ("FAR", "FAR", _far)]
    for name, group, rate in rates:
        for short, kind in CLASSIFIERS.items():
            columns[f"{name} {short}"] = Column(Heading(group, short), partial(rate, kind))
    for label in CLASSES:
        columns[f"IoU {label}"] = Column(Heading("IoU", label), partial(_iou, label))
    for model in (*GAZE_HEADINGS, *gaze_models):
        heading = Heading("Gaze (deg)", GAZE_HEADINGS.get(model, model))
        columns[f"gaze {model}"] = Column(heading, partial(_gaze_error, model))
    return columns | {
        "eye found": Column(Heading("Eye", "found"), lambda report: report.utility.eye_found),
        "pupil shift": Column(Heading("Shift (px)", "pupil"), lambda report: report.utility.pupil_shift),
        "glint shift": Column(Heading("Shift (px)", "glint"), lambda report: report.utility.glint_shift),
        "psnr": Column(Heading("PSNR", "(dB)"), lambda report: report.utility.psnr),
        "ssim": Column(Heading("", "SSIM"), lambda report: report.utility.ssim),
        "ms per image": Column(Heading("Time", "(ms)"), lambda report: 1000 * report.seconds_per_image),
    }


COLUMNS = tuple(_columns())
MAIN_COLUMNS = (
    *("worst rank-1", "texture rank-1", "accuracy c1", "accuracy c2", "FAR c1", "FAR c2"),
    *("IoU sclera", "IoU iris", "IoU pupil"),
)  # with two of gaze, these fit the width of a page


def check_columns(columns: Sequence[str], known: Sequence[str] = COLUMNS) -> None:
    """Raise `InputError` unless each is the name of a column."""
    for column in columns:
        if column not in known:
            raise InputError(f"`columns` has no '{column}'; choose from {', '.join(map(repr, known))}")


def _with_attacks(row: Mapping[str, Cell], report: Report) -> dict[str, Cell]:
    """Return a row and every attack, with a column for each end of an interval."""
    cells = dict(row)
    for attack in report.attacks:
        cells[f"{attack.label}: rank1"] = rank1_of(attack)
        cells[f"{attack.label}: eer"] = Estimate(attack.eer, *attack.eer_interval)
        cells[f"{attack.label}: p"] = attack.p_value
    flat: dict[str, Cell] = {}
    for column, value in cells.items():
        if isinstance(value, Estimate):
            flat |= {column: value.value, f"{column} low": value.low, f"{column} high": value.high}
        else:
            flat[column] = value
    return flat


@dataclass(frozen=True, eq=False, repr=False)
class BenchmarkResult:
    """A report on the untouched pictures, `result["original"]`, and one for each method. It prints as a table.

    Attributes:
        reports: In the methods' order.
        donor_example: The iris of the donor of the picture that each report has as its example.
    """

    reports: tuple[Report, ...]
    donor_example: np.ndarray = field(repr=False)

    def __iter__(self) -> Iterator[Report]:
        return iter(self.reports)

    def __getitem__(self, name: str) -> Report:
        return {report.name: report for report in self.reports}[name]

    def __repr__(self) -> str:
        return f"{plain_text(self.rows(intervals=False))}{self.notes}"

    def _repr_markdown_(self) -> str:
        return f"{markdown(self.rows())}\n{self.notes}"

    @property
    def _gaze_models(self) -> list[str]:
        return list(self.reports[0].utility.gaze_error)

    @property
    def notes(self) -> str:
        """The sentences that go under a table."""
        first = self.reports[0]
        notes = f"{first.images} pictures were scored, and {first.images_without_an_open_eye} had no open eye."
        if first.worst is not None:
            notes += f" Guessing gives a rank-1 of {first.worst.chance:.3f}."
        notes += f" IoU is against {first.utility.iou_against}."
        if first.not_measured:
            notes += f" Not measured: {', '.join(first.not_measured)}."
        return notes

    def rows(self, columns: Sequence[str] = (), *, intervals: bool = True) -> list[dict[str, Cell]]:
        """Return a row for each report, with the named columns, or else the main ones that were measured.

        With `intervals`, a figure that has a 95% interval is an `Estimate`.
        """
        known = _columns(self._gaze_models)
        check_columns(columns, list(known))
        if not columns:
            main = (*MAIN_COLUMNS, *(f"gaze {model}" for model in self._gaze_models))
            columns = [name for name in main if any(known[name].of(report) is not None for report in self.reports)]
        rows = []
        for report in self.reports:
            row: dict[str, Cell] = {"method": report.name}
            for name in columns:
                cell = known[name].of(report)
                row[name] = cell.value if isinstance(cell, Estimate) and not intervals else cell
            rows.append(row)
        return rows

    def latex(self, columns: Sequence[str] = (), *, intervals: bool = False) -> str:
        """Return `rows` as a LaTeX `tabular`, which needs the package booktabs. By default it fits a page's width."""
        headings = {name: column.heading for name, column in _columns(self._gaze_models).items()}
        return latex(self.rows(columns, intervals=intervals), headings | {"method": Heading("", "Method")})

    def with_gaze_of(self, other: "BenchmarkResult") -> "BenchmarkResult":
        """Return this result with the gaze errors of the same methods on another data set."""
        reports = []
        for report in self.reports:
            on_gaze = other[report.name]
            utility = replace(report.utility, gaze_error=on_gaze.utility.gaze_error)
            each_picture = report.each_picture._replace(gaze_errors=on_gaze.each_picture.gaze_errors)
            reports.append(replace(report, utility=utility, each_picture=each_picture))
        return replace(self, reports=tuple(reports))

    def plot(self, path: str | Path | None = None, title: str = "Privacy against utility") -> "Figure":
        """Return a figure of each method's privacy against its utility. A path without a suffix gets PNG and PDF."""
        from irisjax.reports.figures import labelled_scatter

        utilities = {"IoU iris": "IoU of the iris"}
        utilities |= {f"gaze {model}": f"gaze error, {model} (degrees)" for model in self._gaze_models}
        rows = self.rows([*utilities, *PRIVACY_AXES], intervals=False)

        def measured(labels: Mapping[str, str]) -> dict[str, np.ndarray]:
            values = {label: np.array([row[column] for row in rows], float) for column, label in labels.items()}
            return {label: column for label, column in values.items() if np.isfinite(column).any()}

        across = measured(utilities)
        up = measured(PRIVACY_AXES)
        if not across or not up:
            raise InputError("a plot needs both privacy and utility, and this result lacks one of them")
        names = [report.name for report in self.reports]
        return labelled_scatter(None if path is None else Path(path), title, names, across, up)

    def plot_examples(self, path: str | Path | None = None, title: str = "") -> "Figure":
        """Return a figure of one iris, its donor, and what each method makes of it, at the method's last strength."""
        from irisjax.reports.figures import captioned_pictures

        original, *treated = self.reports
        last_of_each = {report.name.partition(":")[0]: report for report in treated}
        crops = {original.name: original.each_picture.example, "donor": self.donor_example}
        crops |= {report.name: report.each_picture.example for report in last_of_each.values()}
        return captioned_pictures(None if path is None else Path(path), title, crops, EXAMPLES_IN_A_ROW)

    def save(self, folder: str | Path, title: str = "Benchmark", columns: Sequence[str] = ()) -> None:
        """Write `table.md` with every column, `table.tex` with `columns`, and `table.csv` with every attack too."""
        out = Path(folder)
        rows = self.rows(list(_columns(self._gaze_models)))
        csv_rows = list(map(_with_attacks, rows, self.reports))
        write_csv(out / "table.csv", list(dict.fromkeys(name for row in csv_rows for name in row)), csv_rows)
        intervals = "In brackets are 95% intervals over people."
        write_text(out / "table.md", f"# {title}\n\n{markdown(rows)}\n{intervals} {self.notes}\n")
        write_text(out / "table.tex", f"% {' '.join(title.split())}\n% {self.notes}\n{self.latex(columns)}")
