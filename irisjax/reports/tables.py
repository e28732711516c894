"""Tables as Markdown, LaTeX and plain text. A table is a list of rows, and the first row's keys are its columns."""

from collections.abc import Mapping, Sequence
from itertools import groupby
from typing import Any, NamedTuple

from irisjax.evaluation.intervals import Estimate

Cell = Estimate | float | str | None
Rows = Sequence[Mapping[str, Any]]
MARKDOWN_ESCAPES = str.maketrans({"|": "\\|", "<": "&lt;", "\n": " "})
LATEX_ESCAPES = str.maketrans(
    {character: f"\\{character}" for character in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "\n": " "}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}"}
)


class Heading(NamedTuple):
    """A column's heading in two lines. Neighbours with the same group share its line."""

    group: str
    name: str


def _cell(value: Any) -> str:
    if value is None:
        return "-"
    if isinstance(value, Estimate):
        interval = "" if value.low is None else f" ({value.low:.3f} to {value.high:.3f})"
        return f"{value.value:.3f}{interval}"
    return f"{value:.3f}" if isinstance(value, float) else str(value)


def _lines(rows: Rows) -> list[list[str]]:
    """Return the heading's cells and then each row's, as text."""
    columns = list(rows[0])
    lines = [columns]
    for row in rows:
        lines.append([_cell(row.get(column)) for column in columns])
    return lines


def markdown(rows: Rows) -> str:
    """Return the table as Markdown. Floats get three decimals, an `Estimate` its interval, and None a dash."""
    heading, *body = _lines(rows)
    text = ""
    for line in (heading, ["---"] * len(heading), *body):
        text += f"| {' | '.join(cell.translate(MARKDOWN_ESCAPES) for cell in line)} |\n"
    return text


def _latex_line(cells: Sequence[str]) -> str:
    # The braces keep a row that starts with a bracket or a star from being read as an option of the line break.
    return "{}" + " & ".join(cell.translate(LATEX_ESCAPES) for cell in cells) + r" \\"


def _latex_groups(groups: Sequence[str]) -> list[str]:
    """Return the line that names each run of equal groups, and the rules under it."""
    cells = []
    rules = []
    first = 1
    for group, members in groupby(groups):
        count = len(list(members))
        name = group.translate(LATEX_ESCAPES)
        cells.append(rf"\multicolumn{{{count}}}{{c}}{{{name}}}" if count > 1 else name)
        if group:
            rules.append(rf"\cmidrule(lr){{{first}-{first + count - 1}}}")
        first += count
    return [" & ".join(cells) + r" \\", " ".join(rules)] if rules else []


def latex(rows: Rows, headings: Mapping[str, Heading] | None = None) -> str:
    """Return the table as a LaTeX `tabular`, which needs the package booktabs. `headings` replace columns' names."""
    columns, *body = _lines(rows)
    groups, names = zip(*((headings or {}).get(column, Heading("", column)) for column in columns), strict=True)
    begin = r"\begin{tabular}{@{}l" + "r" * (len(columns) - 1) + "@{}}"
    head = [begin, r"\toprule", *_latex_groups(groups), _latex_line(names), r"\midrule"]
    return "\n".join([*head, *map(_latex_line, body), r"\bottomrule", r"\end{tabular}", ""])


def plain_text(rows: Rows) -> str:
    """Return the table with its columns aligned, for a terminal."""
    lines = _lines(rows)
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return "".join("  ".join(map(str.ljust, line, widths)).rstrip() + "\n" for line in lines)
