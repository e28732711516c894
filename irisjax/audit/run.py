"""The audit from end to end: verify, pair with the originals, measure what was lost and what remains, and report."""

import datetime
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

from irisjax.audit.movements import attacks_on_movements
from irisjax.audit.origins import Pair, pair_files, sample_for_linking
from irisjax.audit.page import write_page
from irisjax.audit.recognisers import Findings, attack_pictures
from irisjax.audit.report import JSON_FILE, PAGE_FILE, AuditReport
from irisjax.audit.table import frames_of, lines_by_file
from irisjax.audit.traces import habits_in
from irisjax.audit.usefulness import Shortfall, loss_of, trueness_of
from irisjax.audit.verification import verify, whole_folder
from irisjax.data.files import remove
from irisjax.data.shared_folder import TABLE
from irisjax.errors import InputError, check_range
from irisjax.evaluation.attacks import Attack
from irisjax.runs.work import work_folder
from irisjax.weights.matchers import SHIPPED_MATCHERS, load_matchers
from irisjax.weights.segmenters import load_segmenter

RUN_SETTINGS = {"command": "audit"}  # nothing is kept between audits, so a folder serves again with any options
VGG_MATCHERS = ("style", "cnn", "picture-style")


class Options(NamedTuple):
    """What the user may choose. `irisjax audit --help` explains each."""

    segmenter: str = "default"
    layout: str | None = None
    matchers: Sequence[str] = ()
    vgg: bool = False
    backbone: str | None = None
    retrain_steps: int = 0
    show_eyes: bool = False

    @property
    def further_matchers(self) -> list[str]:
        """The recognisers that were asked for."""
        return [*self.matchers, *(VGG_MATCHERS if self.vgg else ()), *(["tuned-argus"] if self.retrain_steps else ())]


def _losses(table: Path, pairs: Sequence[Pair], scope: str) -> dict[str, Shortfall]:
    by_name = {pair.name: pair for pair in pairs}
    files = ((name, lines) for name, lines in lines_by_file(table) if name in by_name)
    return {name: loss_of(by_name[name], frames_of(name, lines, scope)) for name, lines in files}


def _attacks_on_movements(table: Path, videos: Sequence[Pair], scope: str) -> list[Attack]:
    """Sittings that were drawn as one person still moved each in their own way, so none count as linked."""
    unlinked = [video._replace(source=video.source._replace(link=None)) for video in videos]
    sources = {video.name: video.source for video in sample_for_linking(unlinked, files_a_sitting=len(videos))}
    return attacks_on_movements(list(habits_in(table, sources, scope))) if sources else []


def _report(original: Path, anonymized: Path, options: Options) -> AuditReport:
    segmenter = load_segmenter(options.segmenter, options.layout)
    load = partial(load_matchers, backbone=options.backbone, retrain_steps=options.retrain_steps)
    matchers = load([*SHIPPED_MATCHERS, *options.further_matchers]) if options.further_matchers else []
    root = whole_folder(anonymized)
    if not original.exists():
        raise InputError(f"{original}: no such file or folder")
    verification = verify(root)
    pairing = pair_files(original, anonymized, root, but_not=set(verification.owners_files))
    checked = {file.file for file in verification.checked}
    verified = [pair for pair in pairing.pairs if pair.name in checked]
    losses, trueness, movements = {}, [], []
    if verified and verification.settings:
        losses = _losses(root / TABLE, verified, verification.settings.scope)
        videos = [pair for pair in verified if losses[pair.name].frames > 1]
        trueness = list(trueness_of(videos, segmenter))
        movements = _attacks_on_movements(root / TABLE, videos, verification.settings.scope)

    findings = Findings({}, [])
    if attacked := [pair for pair in pairing.pairs if matchers or pair.name not in checked]:
        matchers = matchers or load(SHIPPED_MATCHERS)
        findings = attack_pictures(attacked, segmenter, matchers)
    tools = [f"segmenter {segmenter.name}", *(matcher.version for matcher in matchers)]
    return AuditReport(
        datetime.date.today().isoformat(), verification, pairing, losses, trueness, findings, movements, tools
    )


def audit(original: Path, anonymized: Path, out: Path, options: Options) -> AuditReport:
    """Audit a folder or file against its originals, write `report.html` and `report.json`, and return the report.

    An earlier report in `out` is removed first, so that it cannot be taken for this run's. No template is written.
    """
    with work_folder(out, RUN_SETTINGS, [original, anonymized]):
        remove(out / PAGE_FILE)
        remove(out / JSON_FILE)
        check_range("retrain_steps", options.retrain_steps, at_least=0)
        report = _report(original, anonymized, options)
        report.write(out / JSON_FILE)
        write_page(out / PAGE_FILE, report, show_originals=options.show_eyes)
    return report
