"""The audit's verdict, from what was found."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum

from irisjax.evaluation.attacks import Attack, Attacker
from irisjax.evaluation.audit.irises import SAME_IRIS
from irisjax.recognition.matchers import IrisCode

FALSE_ALARM_RATE = 0.005  # for all the attacks of one audit together
LEAST_GAIN = 0.1  # an attack succeeds if its rank-1 is this far above chance,
LARGEST_EER = 0.35  # or its equal error rate is this low
SCOPES_THAT_LINK = ("eye", "iris")


class Verdict(StrEnum):
    """Whether a folder is fit to hand over."""

    PASS = "pass"
    FAIL = "fail"
    NOT_ENOUGH_EVIDENCE = "not enough evidence"


class Answer(StrEnum):
    """The answer to one of the audit's questions."""

    FOUND = "found"
    NOT_FOUND = "not found"
    CANNOT_TELL = "cannot tell"


class Outcome(StrEnum):
    """How one attack fared."""

    IDENTIFIES = "identifies"
    SLIGHT = "slightly better than guessing"
    GUESSING = "not shown to beat guessing"
    TOO_FEW = "too few to tell"


@dataclass(frozen=True)
class FileResult:
    """What one picture or video of the shared folder showed. Scores are an iris code's, and None if not measured."""

    frames: int = 0
    frames_examined: int = 0  # the rest looked like the frame before, and were compared by pixels alone
    eyes: int = 0  # the open eyes in the originals of the examined frames
    has_original: bool = True
    threshold: float = SAME_IRIS  # the score that counts as a match
    own_score: float | None = None  # the highest against its own original
    averaged_score: float | None = None  # a video's aligned irises, averaged, against the original's average
    any_score: float | None = None  # the highest against any original
    most_like: int | None = None  # that original's number
    iris_copies: int = 0  # examined frames in which pixels of an iris are an original's
    doubtful_copies: int = 0  # examined frames that keep something that may be part of a further iris
    picture_copies: int = 0  # examined frames that are an original's, and in which no eye could be outlined
    surroundings_copies: int = 0  # examined frames that keep the real skin
    first_leak: int | None = None  # the first frame that gives an iris away

    @property
    def highest_score(self) -> float | None:
        """The highest of the three scores."""
        scores = (self.own_score, self.averaged_score, self.any_score)
        return max((score for score in scores if score is not None), default=None)

    @property
    def surely_shows_iris(self) -> bool:
        """Whether an original's iris is in the file, or a copy of a whole picture."""
        return (self.highest_score or 0) >= self.threshold or self.iris_copies > 0 or self.picture_copies > 0

    @property
    def shows_iris(self) -> bool:
        """The same, or whether a doubtful iris shows in most frames that keep the skin. A rarer one is a shadow."""
        return self.surely_shows_iris or self.doubtful_copies > self.surroundings_copies / 2


@dataclass(frozen=True)
class Judgement:
    """The verdict, and the answers that it rests on."""

    verdict: Verdict
    iris: Answer  # is an original's iris in the shared folder?
    linking: Answer  # can a file be tied to its person by anything else in it?
    linking_allowed: bool  # whether the folder was made with a scope that is known to link


def false_alarm_level(attack_count: int) -> float:
    """Return the p-value that each of so many attacks must reach (Bonferroni's correction)."""
    return FALSE_ALARM_RATE / max(attack_count, 1)


def _least_p_value(people: int, sittings: int) -> float:
    """Return the chance of sorting the sittings perfectly into equally large groups, one for each person."""
    arrangements = math.lgamma(sittings + 1) - people * math.lgamma(sittings / people + 1) - math.lgamma(people + 1)
    return math.exp(-arrangements)


def outcome_of(attack: Attack, attack_count: int) -> Outcome:
    """Judge one attack among `attack_count`. It identifies if its gain is both beyond luck and large."""
    level = false_alarm_level(attack_count)
    if attack.p_value <= level:
        is_large = attack.rank1 >= attack.chance + LEAST_GAIN or attack.eer <= LARGEST_EER
        return Outcome.IDENTIFIES if is_large else Outcome.SLIGHT
    return Outcome.TOO_FEW if _least_p_value(attack.people, attack.sittings) > level else Outcome.GUESSING


def seeks_original_iris(attack: Attack) -> bool:
    """Return whether an attack compares iris codes with the originals'. Any other that succeeds shows linking.

    Drawn irises are alike in where the lids and glints cut them, and a network notices that and their lighting too.
    """
    return attack.matcher == IrisCode.name and attack.attacker == Attacker.UNAWARE


def answer_of(outcomes: Sequence[Outcome]) -> Answer:
    """Return what some attacks say together."""
    if Outcome.IDENTIFIES in outcomes:
        return Answer.FOUND
    if all(outcome == Outcome.TOO_FEW for outcome in outcomes):
        return Answer.CANNOT_TELL
    return Answer.NOT_FOUND


def judge(
    files: Sequence[FileResult], attacks: Sequence[Attack], *, scope: str | None, unchecked: int = 0, forbidden: int = 0
) -> Judgement:
    """Return the verdict on a shared folder.

    It fails if an iris is found, if linking is found and the scope is not one that is known to link, or if a file is
    forbidden. Otherwise it passes, provided that something was compared with an original and no file is unchecked.

    Args:
        files: The result for each picture and video.
        attacks: The attempts to identify people across sittings. There are none if the data allows none.
        scope: The scope that the anonymiser recorded, or None for another tool's output.
        unchecked: How many files could be neither checked in full nor recognised as harmless.
        forbidden: How many are a tracker's files that hold what must not be handed over.
    """
    on_iris = [outcome_of(attack, len(attacks)) for attack in attacks if seeks_original_iris(attack)]
    on_links = [outcome_of(attack, len(attacks)) for attack in attacks if not seeks_original_iris(attack)]

    if any(file.shows_iris for file in files) or Outcome.IDENTIFIES in on_iris:
        iris = Answer.FOUND
    elif any(file.has_original and file.frames for file in files):
        iris = Answer.NOT_FOUND
    else:
        iris = Answer.CANNOT_TELL

    keeps_skin = any(file.surroundings_copies for file in files)
    linking = Answer.FOUND if keeps_skin else answer_of(on_links)
    linking_allowed = scope == "iris" if keeps_skin else scope in SCOPES_THAT_LINK

    if iris == Answer.FOUND or forbidden or (linking == Answer.FOUND and not linking_allowed):
        verdict = Verdict.FAIL
    elif iris == Answer.CANNOT_TELL or unchecked:
        verdict = Verdict.NOT_ENOUGH_EVIDENCE
    else:
        verdict = Verdict.PASS
    return Judgement(verdict, iris, linking, linking_allowed)
