"""What an audit found, as `report.json` and as the sentences that the terminal and the page share."""

from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from irisjax.data.files import atomic_write, to_json
from irisjax.evaluation.attacks import Attack
from irisjax.evaluation.audit.examiner import Tally, TracePoint
from irisjax.evaluation.audit.irises import SAME_IRIS
from irisjax.evaluation.audit.pixels import resized
from irisjax.evaluation.audit.verdict import (
    Answer,
    FileResult,
    Judgement,
    Outcome,
    Verdict,
    outcome_of,
    seeks_original_iris,
)

FORMAT = 2
JSON_FILE = "report.json"
PAGE_FILE = "report.html"
OWNER_ONLY = 0o600
SHOWN_PICTURES = 4
SHOWN_SIDE = 400  # pixels


class Note(NamedTuple):
    """A file of the shared folder, and what it is or why it is unchecked."""

    file: str
    note: str


class CheckedFile(NamedTuple):
    """A picture or video of the shared folder. Paths are relative, and for the owner's eyes."""

    number: int
    file: str
    has_neutral_name: bool
    original: str | None
    matched_original: str | None  # the original whose iris it shows
    result: FileResult


def counted(count: int, one: str, several: str | None = None) -> str:
    """Return a number with its noun, as in "1 file" and "2 files"."""
    return f"{count:,} {one if count == 1 else several or one + 's'}"


@dataclass(frozen=True)
class AuditReport:
    """All that an audit found. docs/audit.md describes each field as `report.json` has it."""

    version: str
    judgement: Judgement
    people: int
    sittings: int
    files: list[CheckedFile]
    harmless: list[Note]
    unchecked: list[Note]
    forbidden: list[Note]
    originals_without_output: list[str]
    attacks: list[Attack]
    movements: list[Attack]
    recognisers: dict[str, str]
    anonymizer: dict[str, Any]
    settings: dict[str, Any]

    @property
    def passed(self) -> bool:
        """Whether the verdict is a pass."""
        return self.judgement.verdict == Verdict.PASS

    @property
    def leaking_files(self) -> list[CheckedFile]:
        """The files that give an iris away."""
        return [file for file in self.files if file.result.shows_iris]

    @property
    def files_with_real_skin(self) -> list[CheckedFile]:
        """The files that keep much of an original picture."""
        return [file for file in self.files if file.result.surroundings_copies]

    def outcome(self, attack: Attack) -> Outcome:
        """Return how one of the attacks, or of those on the movements, fared."""
        return outcome_of(attack, len(self.movements if attack in self.movements else self.attacks))

    def _best(self, attacks: list[Attack]) -> Attack | None:
        """Return the strongest of the attacks that identify, or of all if none does."""
        identifying = [attack for attack in attacks if self.outcome(attack) == Outcome.IDENTIFIES]
        testable = [attack for attack in attacks if self.outcome(attack) != Outcome.TOO_FEW]
        candidates = identifying or testable or attacks
        return max(candidates, key=lambda attack: (attack.rank1 - attack.chance, -attack.eer), default=None)

    @property
    def best_on_iris(self) -> Attack | None:
        """The strongest attack that seeks the originals' irises."""
        return self._best([attack for attack in self.attacks if seeks_original_iris(attack)])

    @property
    def best_on_links(self) -> Attack | None:
        """The strongest attack that links by anything else in the pictures or the table."""
        return self._best([attack for attack in self.attacks if not seeks_original_iris(attack)])

    @property
    def best_on_movements(self) -> Attack | None:
        """The strongest attack on the movements."""
        return self._best(self.movements)

    @property
    def headline(self) -> str:
        """The verdict in one sentence."""
        judgement = self.judgement
        if judgement.iris == Answer.FOUND and not self.leaking_files:
            return "Fail: people can still be recognised by their irises."
        if judgement.iris == Answer.FOUND:
            return "Fail: an original iris, or an untreated picture, is still there."
        if self.forbidden:
            return f"Fail: the folder holds {counted(len(self.forbidden), 'file')} that must not be handed over."
        if judgement.verdict == Verdict.FAIL:
            return "Fail: no iris matched, but the files can be linked to the people in them."
        if judgement.iris == Answer.CANNOT_TELL:
            return "Not enough evidence: no file could be compared with its original."
        if judgement.verdict == Verdict.NOT_ENOUGH_EVIDENCE:
            return f"Not enough evidence: {counted(len(self.unchecked), 'file')} could not be checked in full."
        if judgement.linking_allowed:
            scope = self.anonymizer["scope"]
            return f"Pass for the iris only: the scope '{scope}' keeps what can link these files to the people in them."
        if judgement.linking == Answer.CANNOT_TELL:
            return "Pass: no iris matched. Whether the files can be linked to people could not be tested."
        return "Pass: no iris matched, and no recogniser linked the files to the people in them."

    def _rate(self, attack: Attack) -> str:
        return (
            f"The strongest attack ({attack.matcher}, {attack.attacker}) names the right one of {attack.people} people "
            f"in {attack.rank1:.1%} of tries, where guessing gives {attack.chance:.1%}"
        ) + {
            Outcome.IDENTIFIES: f"; its equal error rate is {attack.eer:.1%}. It identifies people.",
            Outcome.SLIGHT: ". It does a little better than guessing, but too little to count as identifying.",
            Outcome.GUESSING: ". Among this many attacks and people, luck can give that.",
            Outcome.TOO_FEW: ". With so few people and sittings, no rate can be told from luck.",
        }[self.outcome(attack)]

    @property
    def threshold(self) -> float:
        """The iris code's score that counted as a match."""
        return max((file.result.threshold for file in self.files), default=SAME_IRIS)

    @property
    def iris_finding(self) -> str:
        """The first finding: is an original's iris in the shared folder?"""
        read = [file for file in self.files if file.result.frames]
        if self.judgement.iris == Answer.CANNOT_TELL:
            return "No file could be compared with its original."
        count = f"{len(self.leaking_files)} of {counted(len(read), 'file')}"
        finding = f"An original's iris or an untreated picture was found in {count}."
        return f"{finding} {self._rate(self.best_on_iris)}" if self.best_on_iris else finding

    @property
    def linking_finding(self) -> str:
        """The second finding: does anything else in the files tie them to their people?"""
        sentences = []
        if self.files_with_real_skin:
            count = counted(len(self.files_with_real_skin), "file")
            sentences.append(f"The real skin and lashes, from which a person can be recognised, are kept in {count}.")
        if self.best_on_links:
            sentences.append(self._rate(self.best_on_links))
        elif self.anonymizer.get("per_participant"):
            sentences.append("Not tested across sittings, since each participant's files are linked on purpose.")
        else:
            sentences.append("Not tested across sittings, which needs two people or more with two sittings each.")
        return " ".join(sentences)

    @property
    def movement_finding(self) -> str:
        """What remains: do the eyes' movements identify?"""
        if self.best_on_movements:
            return self._rate(self.best_on_movements)
        return "Not measured, which needs frames.csv and two people or more with two unlinked videos of 4 seconds each."


def leak_in(file: CheckedFile) -> str:
    """Return in a few words, without any name, how a file gives an iris away."""
    result = file.result
    where = f", first in frame {result.first_leak}" if result.frames > 1 and result.first_leak is not None else ""
    if (result.own_score or 0) >= result.threshold:
        return f"its iris matches its own original's{where}"
    if (result.any_score or 0) >= result.threshold:
        return f"its iris matches an original's{where}"
    if result.iris_copies:
        return f"pixels of an iris are an original's{where}"
    if result.picture_copies:
        return f"it repeats an original in which no eye could be outlined{where}"
    if (result.averaged_score or 0) >= result.threshold:
        return "the average of its frames matches the original's iris"
    return "it keeps what seems to be part of a further iris"


def write_report(path: Path, report: AuditReport) -> None:
    """Write `report.json`. It names the originals, so only its owner may read it."""
    files = []
    for file in report.files:
        row = {"number": file.number, "file": file.file, "original": file.original}
        row |= {"shows_iris": file.result.shows_iris, "matched_original": file.matched_original}
        measured = asdict(file.result)
        del measured["most_like"], measured["threshold"]
        files.append(row | measured)
    contents = {
        "format": FORMAT,
        "version": report.version,
        **asdict(report.judgement),
        "passed": report.passed,
        "iris_matches": report.judgement.iris == Answer.FOUND,
        "summary": report.headline,
        "people": report.people,
        "sittings": report.sittings,
        "threshold": report.threshold,
        "files": files,
        "harmless": [{"file": file, "kind": kind} for file, kind in report.harmless],
        "unchecked": [{"file": file, "reason": reason} for file, reason in report.unchecked],
        "forbidden": [{"file": file, "reason": reason} for file, reason in report.forbidden],
        "originals_without_output": report.originals_without_output,
        "attacks": [asdict(attack) | {"outcome": report.outcome(attack)} for attack in report.attacks],
        "movements": [asdict(attack) | {"outcome": report.outcome(attack)} for attack in report.movements],
        "anonymizer": report.anonymizer,
        "settings": report.settings,
    }
    with atomic_write(path) as draft:
        draft.touch(OWNER_ONLY)
        draft.write_text(to_json(contents, indent=2) + "\n", encoding="utf-8")


def _shown(image: np.ndarray) -> np.ndarray:
    reduction = max(max(image.shape) / SHOWN_SIDE, 1)
    return resized(image, tuple(max(round(side / reduction), 1) for side in image.shape))


@dataclass
class Exhibits:
    """What the page may show: a few pictures from across the folder, and one video's trace of the pupil.

    Attributes:
        pictures: Each is an original and its output.
    """

    file_count: int
    pictures: list[tuple[np.ndarray, np.ndarray]] = field(default_factory=list)
    trace: list[TracePoint] = field(default_factory=list)

    def offer(self, number: int, tally: Tally) -> None:
        """Take from a file, which is the `number`th from zero, whatever is still wanted."""
        is_due = number * SHOWN_PICTURES >= len(self.pictures) * self.file_count
        if is_due and tally.shots:
            shot = tally.shots[0]
            self.pictures.append((_shown(shot.original.image), _shown(shot.output.image)))
        if len(tally.trace) > len(self.trace):
            self.trace = tally.trace
