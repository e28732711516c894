"""The audit's page: one self-contained HTML file that names no original, and shows only verified pictures."""

import base64
from collections import Counter
from pathlib import Path

import cv2
import jinja2

from irisjax import __version__
from irisjax.audit import recognisers, wording
from irisjax.audit.origins import Pair, frames_at, spread_evenly
from irisjax.audit.problems import MEANINGS
from irisjax.audit.report import FOR_OWNER, AuditReport
from irisjax.data.files import atomic_write

SHOWN_PICTURES = 4
SHOWN_SIDE = 400  # pixels
LISTED_FILES = 20
FOR_ALL = 0o666  # as far as the user's umask allows


def _inline(path: Path, frame: int) -> str:
    """Return a picture, or a frame of a video, as the address of an image. It is empty if that cannot be read."""
    for image in frames_at(path, [frame]):
        scale = min(SHOWN_SIDE / max(image.shape), 1)
        size = [max(round(side * scale), 1) for side in image.shape[::-1]]
        _, png = cv2.imencode(".png", cv2.resize(image, size, interpolation=cv2.INTER_AREA))
        return "data:image/png;base64," + base64.b64encode(png).decode()
    return ""


def _exhibit(report: AuditReport, pair: Pair, show_originals: bool) -> list[str]:
    frame = report.losses[pair.name].frames // 2 if pair.name in report.losses else 0
    return [_inline(path, frame) for path in ([pair.original, pair.output] if show_originals else [pair.output])]


def write_page(path: Path, report: AuditReport, show_originals: bool = False) -> None:
    """Write the page. With `show_originals` it shows real eyes, and is for its owner alone."""
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("irisjax", "audit"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters["percent"] = lambda share: f"{share:.1%}"
    verified = {checked.file for checked in report.verification.checked}
    showable = [pair for pair in report.pairing.pairs if show_originals or pair.name in verified]
    with_black = [(name, loss) for name, loss in report.losses.items() if loss.black]
    text = templates.get_template("page.html").render(
        report=report,
        settings=report.verification.settings,
        version=__version__,
        wording=wording,
        rules=recognisers,
        exhibits=[_exhibit(report, pair, show_originals) for pair in spread_evenly(showable, SHOWN_PICTURES)],
        show_originals=show_originals,
        kinds=Counter(checked.kind for checked in report.verification.checked),
        flaws=Counter(MEANINGS[problem.flaw] for problem in report.verification.problems),
        with_black=len(with_black),
        blackest=sorted(with_black, key=lambda file: -file[1].black / file[1].frames)[:LISTED_FILES],
    )
    with atomic_write(path) as draft:
        draft.touch(FOR_OWNER if show_originals else FOR_ALL)
        draft.write_text(text, encoding="utf-8", errors="replace")
