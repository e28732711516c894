"""`audit`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

from tyro.conf import Positional, arg

from irisjax.cli.options import Backbone, SegmenterName
from irisjax.workflows.options import NO_HINT, Flag

LISTED = 20  # files of each kind that are named in the terminal


def _print_some(lines: Sequence[str]) -> None:
    for line in lines[:LISTED]:
        print(line.encode(errors="backslashreplace").decode())  # a name need not be valid UTF-8
    if len(lines) > LISTED:
        print(f"and {len(lines) - LISTED} more, which report.json names")


def audit(
    original: Annotated[Positional[Path], arg(metavar="ORIGINAL")],
    anonymized: Annotated[Positional[Path], arg(metavar="ANONYMIZED")],
    out: Annotated[Path, arg(aliases=["-o"], metavar="DIR")],
    segmenter: SegmenterName = "default",
    matchers: Annotated[tuple[str, ...], NO_HINT, arg(metavar="NAME...")] = (),
    vgg: Flag = False,
    backbone: Backbone = None,
    retrain_steps: int = 0,
    show_eyes: Flag = False,
) -> int:
    """Check that ANONYMIZED, from any tool, gives away nobody in ORIGINAL. Only a pass exits with 0.

    Example: irisjax audit recordings shared -o audit

    Args:
        original: A file or a folder, best with one folder in it for each person.
        anonymized: The file or folder to be handed over.
        out: A folder for the report: a new one, or that of an earlier audit, whose report is replaced.
        matchers: Further recognisers to try: names, folders of a trained Argus, or your own module.function.
        vgg: Also try the slow recognisers that use VGG, whose weights --backbone chooses.
        retrain_steps: Also retrain the network Argus on the anonymised irises, for this many steps (try 40).
        show_eyes: Put original eyes in the page, which must then not be shared.
    """
    from irisjax.reports.audit_report import PAGE_FILE, leak_in
    from irisjax.workflows.audit.run import AuditOptions, audit

    options = AuditOptions(
        segmenter=segmenter,
        matchers=matchers,
        vgg=vgg,
        backbone=backbone,
        retrain_steps=retrain_steps,
        show_eyes=show_eyes,
    )
    report = audit(original, anonymized, out, options)
    print(report.headline)
    print(f"Iris: {report.iris_finding}")
    print(f"Linking: {report.linking_finding}")
    if report.movements:
        print(f"Eye movements, which do not decide the verdict: {report.movement_finding}")
    _print_some([f"file {file.number}, {file.file}: {leak_in(file)}" for file in report.leaking_files])
    _print_some([f"must not be handed over: {file}: {reason}" for file, reason in report.forbidden])
    _print_some([f"unchecked: {file}: {reason}" for file, reason in report.unchecked])
    _print_some([f"no output: {file}" for file in report.originals_without_output])
    _print_some([f"Open {out / PAGE_FILE}"])
    return 0 if report.passed else 1
