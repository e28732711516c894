"""The audit's page: one self-contained HTML file, with no original's name in it."""

import base64
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import cv2
import jinja2
import numpy as np

from irisjax.data.files import atomic_write
from irisjax.evaluation.attacks import Attack
from irisjax.evaluation.audit import verdict
from irisjax.evaluation.audit.examiner import TracePoint
from irisjax.reports.audit_report import OWNER_ONLY, AuditReport, Exhibits, counted, leak_in

CHART_WIDTH = 400  # the charts are SVG, in units of their own
CHART_HEIGHT = 120
SCORE_RANGE = (0.5, 1.0)
SCORE_BINS = 50
LISTED_FILES = 20
LEAST_TRACE_POINTS = 3
LEAST_TRACE_PIXELS = 0.5  # a pupil that moves less than this is drawn as still
READABLE_BY_ALL = 0o666  # as far as the user's umask allows


class Chart(NamedTuple):
    """Two lines, as the `points` of SVG polylines, with the values at the ends of the horizontal axis."""

    first: str
    second: str
    left: float
    right: float


def _polyline(across: np.ndarray, up: np.ndarray) -> str:
    """Return SVG's `points` for coordinates from 0 to 1."""
    return " ".join(f"{x * CHART_WIDTH:.1f},{(1 - y) * CHART_HEIGHT:.1f}" for x, y in zip(across, up, strict=True))


def _bars(heights: np.ndarray) -> str:
    """Return the outline of a histogram whose heights lie from 0 to 1."""
    edges = np.linspace(0, 1, len(heights) + 1)
    return _polyline(np.repeat(edges, 2), np.pad(np.repeat(heights, 2), 1))


def _score_chart(attack: Attack) -> Chart:
    genuine, impostor = np.array(attack.scores.genuine), np.array(attack.scores.impostor)
    highest = max(genuine.max(), impostor.max())
    return Chart(_bars(genuine / highest), _bars(impostor / highest), attack.scores.edges[0], attack.scores.edges[-1])


def _file_chart(scores: Sequence[float], threshold: float) -> Chart | None:
    if not scores:
        return None
    counts, _ = np.histogram(np.clip(scores, *SCORE_RANGE), SCORE_BINS, SCORE_RANGE)
    across = np.interp(threshold, SCORE_RANGE, (0, 1))
    return Chart(_bars(counts / counts.max()), _polyline(np.full(2, across), np.array([0, 1])), *SCORE_RANGE)


def _trace_charts(trace: Sequence[TracePoint]) -> dict[str, Chart]:
    """Return the pupil's place against time. Each line has its own scale, so it tells no size and no position."""
    if len(trace) < LEAST_TRACE_POINTS:
        return {}
    seconds, before, after = (np.array(column) for column in zip(*trace, strict=True))
    duration = float(np.ptp(seconds))
    across = (seconds - seconds.min()) / (duration or 1)
    charts = {}
    for axis, title in enumerate(("Left and right", "Up and down")):
        lines = []
        for places in (before[:, axis], after[:, axis]):
            low, high = np.quantile(places, [0.05, 0.95])
            up = 0.5 - 0.6 * (places - (low + high) / 2) / max(high - low, LEAST_TRACE_PIXELS)
            # A point stands for its whole stretch of frames, so the line runs level until the next.
            lines.append(_polyline(np.repeat(across, 2)[1:], np.repeat(up.clip(0, 1), 2)[:-1]))
        charts[title] = Chart(lines[1], lines[0], 0, duration)
    return charts


def _png(image: np.ndarray) -> str:
    return "data:image/png;base64," + base64.b64encode(cv2.imencode(".png", image)[1]).decode()


def write_page(path: Path, report: AuditReport, exhibits: Exhibits, show_originals: bool = False) -> None:
    """Write the page. It shows real eyes only with `show_originals`, and is then for its owner alone.

    Outputs are shown only where the audit has vouched for them, since any other may be a real eye.
    """
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("irisjax", "reports"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters["percent"] = lambda share: f"{share:.1%}"
    templates.filters["score"] = lambda value: "none" if value is None else f"{value:.2f}"
    templates.filters["png"] = _png
    templates.globals |= {"counted": counted, "leak_in": leak_in, "score_chart": _score_chart, "rules": verdict}
    outputs_are_safe = report.passed and not report.files_with_real_skin
    scores = [file.result.highest_score for file in report.files if file.result.highest_score is not None]
    by_risk = sorted(report.files, key=lambda file: (not file.result.shows_iris, -(file.result.highest_score or 0)))
    text = templates.get_template("audit.html").render(
        report=report,
        pictures=exhibits.pictures if show_originals or outputs_are_safe else [],
        show_originals=show_originals,
        traces=_trace_charts(exhibits.trace),
        file_chart=_file_chart(scores, report.threshold),
        highest_score=max(scores, default=None),
        listed=by_risk[:LISTED_FILES],
        harmless=Counter(entry.note for entry in report.harmless),
        unchecked=Counter(entry.note for entry in report.unchecked),
        forbidden=Counter(entry.note for entry in report.forbidden),
        width=CHART_WIDTH,
        height=CHART_HEIGHT,
    )
    with atomic_write(path) as draft:
        draft.touch(OWNER_ONLY if show_originals else READABLE_BY_ALL)
        draft.write_text(text, encoding="utf-8", errors="replace")
