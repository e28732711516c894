"""`verify` and `audit`."""

import fnmatch
import os
import shlex
from collections.abc import Iterable, Sequence
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING, Annotated

from tyro.conf import Positional, arg

from irisjax.audit.problems import Flaw, Problem
from irisjax.audit.wording import PSEUDONYMOUS, counted, risks_chosen
from irisjax.cli.options import Backbone, Layout, SegmenterName
from irisjax.data.files import DRAFT_PREFIX
from irisjax.data.listing import LITTER
from irisjax.workflows.options import NO_HINT, Flag

if TYPE_CHECKING:
    from irisjax.audit.verification import Verification

LISTED = 20  # files of each kind that are named in the terminal


def _print_some(lines: Iterable[str]) -> None:
    """Print lines that hold files' names, in which a stranger may have put codes that a terminal would obey."""
    lines = list(lines)
    for line in lines[:LISTED]:
        print("".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in line))
    if len(lines) > LISTED:
        print(f"and {len(lines) - LISTED:,} more")


def _removal_of_litter(folder: Path, litter: Sequence[Problem]) -> str:
    """Return a command that removes the litter. It names only kinds of file, never a name that the folder gave."""
    names = {PurePosixPath(problem.file).name for problem in litter}
    kinds = [kind for kind in (*LITTER, "._*", f"{DRAFT_PREFIX}*") if fnmatch.filter(names, kind)]
    if os.name == "nt":
        quoted = str(folder.absolute()).replace("'", "''")
        found = f"Get-ChildItem -LiteralPath '{quoted}' -Recurse -Force"
        wanted = " -or ".join(f"$_.Name -like '{kind}'" for kind in kinds)
        return f"{found} | Where-Object {{ {wanted} }} | Remove-Item -Recurse -Force"
    wanted = " -o ".join(f"-name '{kind}'" for kind in kinds)
    return f"find {shlex.quote(f'{folder.absolute()}/')} \\( {wanted} \\) -prune -exec rm -r {{}} +"


def _print_exceptions(folder: Path, found: "Verification") -> None:
    """Print all that is wrong, unchecked, or kept by the owner's choice."""
    for flaw in Flaw:
        _print_some(f"{folder / problem.file}: {problem.reason}" for problem in found.problems if problem.flaw == flaw)
    if litter := [problem for problem in found.problems if problem.flaw == Flaw.LITTER]:
        print(f"To remove the litter, run: {_removal_of_litter(folder, litter)}")
    _print_some(f"{folder / name}: is the owner's own, and is not checked" for name in found.owners_files)
    if found.public_names:
        print(f"The owner chose these names, which are not checked: {', '.join(found.public_names)}")
    _print_some(risks_chosen(found.settings) if found.settings else ())


def verify(shared: Annotated[Positional[Path], arg(metavar="SHARED")]) -> int:
    """Check that SHARED holds drawings of its table and nothing else. It needs no originals.

    Example: irisjax verify shared

    Args:
        shared: A folder that irisjax anonymize wrote.
    """
    from irisjax.audit.verification import verify

    found = verify(shared)
    if found.verified:
        files = counted(len(found.checked), "file")
        print(f"Verified: the {files} that irisjax wrote are drawings of frames.csv or hold only their allowed fields.")
        print(PSEUDONYMOUS)
    else:
        print(f"Not verified: {counted(len(found.problems), 'problem')}.")
    _print_exceptions(shared, found)
    print(f"Digest: {found.digest}")
    return len(found.problems)


def audit(
    original: Annotated[Positional[Path], arg(metavar="ORIGINAL")],
    anonymized: Annotated[Positional[Path], arg(metavar="ANONYMIZED")],
    out: Annotated[Path, arg(aliases=["-o"], metavar="DIR")],
    segmenter: SegmenterName = "default",
    layout: Layout = None,
    matchers: Annotated[tuple[str, ...], NO_HINT, arg(metavar="NAME...")] = (),
    vgg: Flag = False,
    backbone: Backbone = None,
    retrain_steps: int = 0,
    show_eyes: Flag = False,
) -> int:
    """Verify ANONYMIZED, compare it with ORIGINAL, and write a page for an ethics board. Only a pass exits with 0.

    Example: irisjax audit recordings shared -o audit

    Args:
        original: A file or a folder, best with one folder in it for each person.
        anonymized: The file or folder to be handed over. Another tool's output can fail, and cannot pass.
        out: A folder for the report: a new one, or that of an earlier audit, whose report is replaced.
        matchers: Further recognisers to try: names, folders of a trained Argus, or your own module.function.
        vgg: Also try the slow recognisers that use VGG, whose weights --backbone chooses.
        retrain_steps: Also retrain the network Argus on the anonymised irises, for this many steps (try 40).
        show_eyes: Put original eyes in the page, which must then not be shared.
    """
    from irisjax.audit.report import PAGE_FILE, Verdict
    from irisjax.audit.run import Options, audit
    from irisjax.audit.verification import whole_folder

    report = audit(
        original, anonymized, out, Options(segmenter, layout, matchers, vgg, backbone, retrain_steps, show_eyes)
    )
    print(report.headline)
    _print_exceptions(whole_folder(anonymized), report.verification)
    _print_some(f"the iris matches its original's: {name}" for name in report.files_with_iris)
    _print_some(f"no original: {name}" for name in report.pairing.outputs_without_original)
    if report.verification.settings and report.pairing.outputs_without_original:
        print("Originals are found by their contents, through the private folder that lies beside the shared one.")
    _print_some(f"no output: {name}" for name in report.pairing.originals_without_output)
    print(f"What was lost: {report.loss_finding}")
    if report.findings.iris_scores:
        print(f"Pictures: {report.picture_finding}")
    if report.movements:
        print(f"What remains: {report.movement_finding}")
    print(f"Open {out / PAGE_FILE}")
    return int(report.verdict != Verdict.PASS)
