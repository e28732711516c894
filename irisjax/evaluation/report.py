"""All that the benchmark finds out about one treatment."""

from dataclasses import asdict, dataclass, field
from typing import Any, NamedTuple

import numpy as np

from irisjax.evaluation.attacks import Attack, worst
from irisjax.evaluation.intervals import Estimate, share_interval
from irisjax.evaluation.utility import Costs, Utility
from irisjax.recognition.matchers import Sees


@dataclass(frozen=True)
class ClosedSet:
    """How one of the papers' classifiers did. Their "FAR" is the share of pictures that it gave the donor's name."""

    accuracy: Estimate
    far: Estimate | None  # None if the donor is nobody in the data set


def closed_set_rates(
    guesses: np.ndarray, truth: np.ndarray, donors: np.ndarray | None, people: np.ndarray
) -> ClosedSet:
    """Rate `[N]` guessed classes against the true ones and the donors'. `people` says whose each picture is."""
    far = None if donors is None else share_interval(guesses == donors, people)
    return ClosedSet(share_interval(guesses == truth, people), far)


class EachPicture(NamedTuple):
    """What a report's means rest on, and the first picture's treated iris as an example."""

    costs: Costs
    gaze_errors: dict[str, np.ndarray]  # in degrees, for each gaze model
    example: np.ndarray


@dataclass(frozen=True)
class Report:
    """Privacy, the risk of impersonation, utility and time.

    Attributes:
        name: The method's.
        attacks: What each matcher achieved, at each place and with each kind of knowledge.
        closed_set: The papers' classifiers, `style` and `cnn`. As there, they cut the iris out with the original's
            mask, unless the method moves the eye.
        closed_set_own_eye: The same, when they segment the treated picture themselves.
        utility: What the method costs.
        seconds_per_image: How long the method took.
        images: How many pictures were scored.
        images_without_an_open_eye: How many were left out.
        each_picture: The costs and gaze errors picture by picture.
    """

    name: str
    attacks: list[Attack]
    closed_set: dict[str, ClosedSet]
    closed_set_own_eye: dict[str, ClosedSet]
    utility: Utility
    seconds_per_image: float
    images: int
    images_without_an_open_eye: int
    each_picture: EachPicture = field(repr=False, compare=False)

    @property
    def worst(self) -> Attack | None:
        """The most successful attack."""
        return worst(self.attacks)

    @property
    def worst_on_texture(self) -> Attack | None:
        """The most successful attack among those that see nothing but the iris's texture."""
        return worst([attack for attack in self.attacks if attack.sees == Sees.TEXTURE])

    @property
    def not_measured(self) -> list[str]:
        """What was not tried, or what the data has no labels for."""
        missing = [] if self.attacks else ["identification"]
        if not self.utility.gaze_error:
            missing.append("gaze")
        return missing + [f"{label} IoU" for label, estimate in self.utility.iou.items() if estimate is None]

    def as_json(self) -> dict[str, Any]:
        """Return the fields and properties, with the worst cases first and without `each_picture`."""
        cases = {"worst": self.worst, "worst_on_texture": self.worst_on_texture}
        leading = {key: None if attack is None else asdict(attack) for key, attack in cases.items()}
        fields = asdict(self)
        del fields["each_picture"]
        return {"name": self.name, **leading, **fields, "not_measured": self.not_measured}
