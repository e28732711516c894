"""A recogniser of people by how their eyes move, which no redrawing of the pictures can change."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from typing import NamedTuple

import numpy as np

from irisjax.audit.habits import WINDOW_SECONDS
from irisjax.errors import InputError
from irisjax.evaluation.attacks import Attack, evaluate
from irisjax.evaluation.readings import code_name
from irisjax.evaluation.trials import Provenance
from irisjax.eye import Eye
from irisjax.recognition.matchers import Matcher, Place
from irisjax.recognition.vectors import cosine

PROBE_SECONDS = (10, 60)  # how much of a sitting the attacker gets to see, besides all of it
WHOLE_SITTING = "a whole sitting"
PROBES_A_SITTING = 12
MOST_DEVIATIONS = 3.0  # from a feature's mean; an outlier counts as this much
LEAST_DEVIATION = 1e-5  # of a feature that varies at all
SHRINKAGE = 0.1  # of the covariance, towards independent features


class Habits(NamedTuple):
    """One eye in one sitting."""

    source: Provenance
    windows: np.ndarray  # [W, D] from `describe`


def _standardiser(windows: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
    """Return what scales each feature by its mean and deviation in these windows. A missing one becomes the mean."""
    known = np.ma.masked_invalid(windows)
    mean = known.mean(0).filled(0)
    deviation = known.std(0).filled(0)
    scale = np.where(deviation > LEAST_DEVIATION, deviation, np.inf)
    return lambda others: np.nan_to_num((others - mean) / scale).clip(-MOST_DEVIATIONS, MOST_DEVIATIONS)


def _whitening(groups: Sequence[np.ndarray]) -> np.ndarray:
    """Return the `[D, D]` projection that weighs most what varies least among the windows of one eye."""
    residuals = np.concatenate([windows - windows.mean(0) for windows in groups])
    covariance = residuals.T @ residuals / len(residuals)
    variances, axes = np.linalg.eigh((1 - SHRINKAGE) * covariance + SHRINKAGE * np.eye(len(covariance)))
    return axes / np.sqrt(variances)


def _centred(vectors: np.ndarray) -> np.ndarray:
    """Take out what all share, such as the tiredness of a second visit. That needs nobody's name."""
    return vectors - vectors.mean(0)


class _Recogniser(Matcher):
    """Compares runs of windows. A code is a sitting's number, and where among its windows a run starts and ends."""

    places = (Place.OWN,)

    def __init__(self, name: str, sittings: Sequence[Habits]) -> None:
        self.name = name
        self._windows = [sitting.windows for sitting in sittings]

    def codes(self, eyes: Sequence[Eye]) -> np.ndarray:
        raise InputError("movements cannot be read from single pictures")

    def _means(self, codes: np.ndarray, standardise: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
        return np.stack([standardise(self._windows[sitting][start:end]).mean(0) for sitting, start, end in codes])

    def similarity(self, probes: np.ndarray, gallery: np.ndarray) -> tuple[np.ndarray, None]:
        standardise = _standardiser(np.concatenate(self._windows))
        return cosine(self._means(probes, standardise), self._means(gallery, standardise)), None

    def learnt_similarity(self, probes: np.ndarray, gallery: np.ndarray, identities: np.ndarray) -> np.ndarray:
        """Enrol each eye from all windows of its sittings in the gallery, and learn the metric on those alone."""
        eyes, columns = np.unique(identities, return_inverse=True)
        sittings = [np.unique(gallery[identities == eye, 0]) for eye in eyes]
        groups = [np.concatenate([self._windows[sitting] for sitting in own]) for own in sittings]
        standardise = _standardiser(np.concatenate(groups))
        groups = list(map(standardise, groups))
        templates = np.stack([windows.mean(0) for windows in groups])
        whitening = _whitening(groups)
        scores = cosine(_centred(self._means(probes, standardise)) @ whitening, _centred(templates) @ whitening)
        return scores[:, columns]


def _attack(name: str, sittings: Sequence[Habits], length: int) -> list[Attack]:
    """Probe with runs of up to `length` windows, spread evenly over each sitting."""
    codes = []
    for number, sitting in enumerate(sittings):
        last_start = max(len(sitting.windows) - length, 0)
        starts = np.unique(np.linspace(0, last_start, PROBES_A_SITTING).astype(int))
        codes += [(number, start, start + length) for start in starts]
    recogniser = _Recogniser(name, sittings)
    sources = [sittings[number].source for number, _, _ in codes]
    return evaluate([recogniser], sources, None, {code_name(recogniser, Place.OWN): np.array(codes)})


def _alike_in_visits(sittings: Sequence[Habits]) -> list[Habits]:
    """Return equally many sittings of each person, in the order of their names, and as many in all as can be.

    Each round then probes the same visit of everyone. Otherwise a probe would match those who are enrolled with its
    visit's task, which its own person never is, and the attack would fall below chance.
    """
    sittings = sorted(sittings, key=lambda sitting: str(sitting.source.sitting))
    visits: dict[Hashable, list[Hashable]] = defaultdict(list)
    for person, visit in dict.fromkeys((sitting.source.person, sitting.source.sitting) for sitting in sittings):
        visits[person].append(visit)
    counts = sorted((len(own) for own in visits.values() if len(own) > 1), reverse=True)
    _, count = max(((people * count, count) for people, count in enumerate(counts, 1) if people > 1), default=(0, 0))
    kept = {(person, visit) for person, own in visits.items() if len(own) >= count for visit in own[:count]}
    return [sitting for sitting in sittings if (sitting.source.person, sitting.source.sitting) in kept]


def attacks_on_movements(sittings: Sequence[Habits]) -> list[Attack]:
    """Return how well parts of a sitting, and all of it, name its person among the other sittings.

    Each attack is named for what it sees of the sitting. There are none unless two people have two sittings each.
    """
    sittings = _alike_in_visits(sittings)
    if not sittings:
        return []
    lengths = [len(sitting.windows) for sitting in sittings]
    attacks = []
    for seconds in PROBE_SECONDS:
        if seconds // WINDOW_SECONDS < np.median(lengths):
            attacks += _attack(f"{seconds} seconds", sittings, seconds // WINDOW_SECONDS)
    return attacks + _attack(WHOLE_SITTING, sittings, max(lengths))
