"""The audit's self-contained HTML page."""

import base64
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import cv2
import jinja2
import numpy as np

from irisjax.data.files import write_text


def write_page(path: Path, report: Mapping[str, Any], pairs: Sequence[tuple[np.ndarray, np.ndarray]]) -> None:
    """`pairs` are original and treated pictures to show; they are real eyes, so pass none by default."""
    pages = jinja2.Environment(loader=jinja2.PackageLoader("irisjax", "reports"), autoescape=True)
    pages.filters["percent"] = lambda share: f"{100 * share:.1f}%"
    pages.filters["figure"] = lambda value: "not measured" if value is None else f"{value:.2f}"
    pictures = [base64.b64encode(cv2.imencode(".png", np.hstack(pair))[1]).decode() for pair in pairs]
    write_text(path, pages.get_template("audit.html").render(report, pictures=pictures))
