"""What an audit found, the verdict that follows, and `report.json`."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from enum import StrEnum
from pathlib import Path

from irisjax import __version__
from irisjax.audit.origins import Pair, Pairing
from irisjax.audit.problems import FAULTS, Flaw
from irisjax.audit.recognisers import SAME_IRIS, Findings, identifies
from irisjax.audit.usefulness import Shortfall, Trueness
from irisjax.audit.verification import Verification
from irisjax.audit.wording import counted
from irisjax.data.files import atomic_write, to_json
from irisjax.evaluation.attacks import Attack, Attacker, worst
from irisjax.recognition.matchers import IrisCode

FORMAT = 3
JSON_FILE = "report.json"
PAGE_FILE = "report.html"
FOR_OWNER = 0o600


class Verdict(StrEnum):
    """Whether a folder is fit to hand over."""

    PASS = "pass"
    FAIL = "fail"
    NOT_ENOUGH_EVIDENCE = "not enough evidence"


def _strongest(attacks: list[Attack]) -> Attack | None:
    """Return the strongest of the attacks that identify, or of all if none does."""
    return worst([attack for attack in attacks if identifies(attack, len(attacks))] or attacks)


def _rate(attack: Attack, attack_count: int) -> str:
    rate = f"names the right one of {attack.people} people in {attack.rank1:.1%} of tries"
    luck = (
        "That identifies people."
        if identifies(attack, attack_count)
        else "Luck can give that, or it is too little to count."
    )
    return f"{rate}, where guessing gives {attack.chance:.1%}. {luck}"


@dataclass(frozen=True)
class AuditReport:
    """All that an audit found.

    Attributes:
        losses: For each verified file that has an original, by its name.
        findings: Of the attacks on the pictures, which run where verification proves nothing or the user asks.
        movements: The attacks on the movements, which never decide the verdict.
        tools: The versions of the segmenter and the recognisers.
    """

    date: str
    verification: Verification
    pairing: Pairing
    losses: Mapping[str, Shortfall]
    trueness: list[Trueness]
    findings: Findings
    movements: list[Attack]
    tools: list[str]

    @property
    def people(self) -> int:
        """How many people the folders tell apart."""
        return len({pair.source.person for pair in self.pairing.pairs})

    @property
    def sittings(self) -> int:
        """How many sittings they have."""
        return len({(pair.source.person, pair.source.sitting) for pair in self.pairing.pairs})

    @property
    def total_loss(self) -> Shortfall:
        """The sums over all files."""
        return Shortfall(*map(sum, zip(Shortfall(0, 0, 0, 0, 0), *self.losses.values(), strict=True)))

    @property
    def files_with_iris(self) -> list[str]:
        """The names of the outputs whose iris matches their original's."""
        return [name for name, score in self.findings.iris_scores.items() if score >= SAME_IRIS]

    def _judgement(self) -> tuple[Verdict, str]:
        problems = self.verification.problems
        if not problems and self.pairing.outputs_without_original:
            count = counted(len(self.pairing.outputs_without_original), "file")
            return Verdict.NOT_ENOUGH_EVIDENCE, f"the folder is verified, but no original was found for {count}"
        if not problems and not self.pairing.pairs:
            return Verdict.NOT_ENOUGH_EVIDENCE, "the folder holds no picture or video"
        if not problems and (owners := self.verification.owners_files):
            count = counted(len(owners), "file")
            return Verdict.PASS, f"the folder is verified, apart from {count} that the owner added and answers for"
        if not problems:
            return Verdict.PASS, "every picture is a drawing of the folder's table, and no file holds more than it may"
        if faults := [problem for problem in problems if problem.flaw in FAULTS]:
            return Verdict.FAIL, f"the folder is not as the anonymiser writes it, in {counted(len(faults), 'file')}"
        attacks = self.findings.attacks
        successes = {(attack.matcher, attack.attacker) for attack in attacks if identifies(attack, len(attacks))}
        if self.files_with_iris or (IrisCode.name, Attacker.UNAWARE) in successes:
            return Verdict.FAIL, "an original iris is still there"
        if successes and self.verification.settings is None:
            return Verdict.FAIL, "the files can be linked to the people in them"
        if all(problem.flaw == Flaw.LITTER for problem in problems):
            return Verdict.NOT_ENOUGH_EVIDENCE, "the folder holds litter, which must be removed"
        return Verdict.NOT_ENOUGH_EVIDENCE, "no leak was found, but the folder cannot be verified"

    @property
    def verdict(self) -> Verdict:
        """Only a verified folder passes."""
        return self._judgement()[0]

    @property
    def headline(self) -> str:
        """The verdict in one sentence."""
        verdict, reason = self._judgement()
        return f"{verdict.capitalize()}: {reason}."

    @property
    def loss_finding(self) -> str:
        """How much is missing or black."""
        total = self.total_loss
        lacking = sum(max(loss.original_frames - loss.frames, 0) for loss in self.losses.values())
        sentences = [f"Of {counted(total.frames, 'frame')}, {total.black:,} came out black."] if self.losses else []
        if lacking:
            sentences.append(f"The originals have {counted(lacking, 'frame')} more than their outputs.")
        missing = len(self.pairing.originals_without_output)
        sentences.append(
            f"There is no output for {counted(missing, 'original')}." if missing else "Every original has an output."
        )
        if left_out := self.pairing.left_out:
            sentences.append(f"That leaves aside {counted(len(left_out), 'file')} in folders that show no eye.")
        return " ".join(sentences)

    @property
    def picture_finding(self) -> str:
        """What the attacks on the pictures achieved."""
        compared = counted(len(self.findings.iris_scores), "file")
        iris = f"The iris matches the original's in {len(self.files_with_iris):,} of the {compared} compared."
        if attack := _strongest(self.findings.attacks):
            rate = _rate(attack, len(self.findings.attacks))
            return f"{iris} The strongest attack ({attack.matcher}, {attack.attacker}) {rate}"
        return f"{iris} Linking was not tested, which needs two people with two sittings each in pictures of one size."

    @property
    def movement_finding(self) -> str:
        """What remains: whether the eyes' movements identify."""
        if attack := _strongest(self.movements):
            return f"Given {attack.matcher}, a recogniser of movements {_rate(attack, len(self.movements))}"
        return "The movements were not tested, which needs two people with two sittings of video each, of 4 seconds."

    def _file_row(self, pair: Pair) -> dict[str, object]:
        score = self.findings.iris_scores.get(pair.name)
        loss = self.losses[pair.name]._asdict() if pair.name in self.losses else dict.fromkeys(Shortfall._fields)
        iris = {"own_score": score, "shows_iris": (score or 0) >= SAME_IRIS}
        return {"file": pair.name, "original": pair.original_name, **loss, **iris}

    def write(self, path: Path) -> None:
        """Write `report.json`. It names the originals, so only its owner may read it."""
        settings = self.verification.settings
        contents = {
            "format": FORMAT,
            "version": __version__,
            "date": self.date,
            "digest": self.verification.digest,
            "verdict": self.verdict,
            "passed": self.verdict == Verdict.PASS,
            "summary": self.headline,
            "verified": self.verification.verified,
            "problems": [problem._asdict() for problem in self.verification.problems],
            "checked": [checked._asdict() for checked in self.verification.checked],
            "owners_files": self.verification.owners_files,
            "public_names": self.verification.public_names,
            "people": self.people,
            "sittings": self.sittings,
            "threshold": SAME_IRIS,
            "files": list(map(self._file_row, self.pairing.pairs)),
            "outputs_without_original": self.pairing.outputs_without_original,
            "originals_without_output": self.pairing.originals_without_output,
            "left_out": self.pairing.left_out,
            "trueness": [trueness._asdict() for trueness in self.trueness],
            "attacks": _attack_rows(self.findings.attacks),
            "movements": _attack_rows(self.movements),
            "anonymizer": settings._asdict() if settings else {},
            "tools": self.tools,
        }
        with atomic_write(path) as draft:
            draft.touch(FOR_OWNER)
            draft.write_text(to_json(contents, indent=2) + "\n", encoding="utf-8")


def _attack_rows(attacks: list[Attack]) -> list[dict[str, object]]:
    return [asdict(attack) | {"identifies": identifies(attack, len(attacks))} for attack in attacks]
