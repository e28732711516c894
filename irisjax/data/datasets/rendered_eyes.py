"""Rendered people as a data set."""

from functools import lru_cache, partial

from irisjax import __version__
from irisjax.data.datasets.samples import ImageAndMask, Sample
from irisjax.errors import check_range
from irisjax.synth.render import Setup, portrait, pose_of

FIRST_UNSEEN_PERSON = 1_000_000  # the shipped weights learnt from rendered people below this


@lru_cache(128)  # an evaluation reads each picture many times
def _render(person: int, shot: int, setup: Setup) -> ImageAndMask:
    eye = portrait(person, shot, setup)
    return eye.image, eye.labels


def rendered(people: int, shots: int, setup: Setup = "scanner", first: int = FIRST_UNSEEN_PERSON) -> list[Sample]:
    """Return `shots` samples each of `people` rendered people, who are numbered from `first`."""
    check_range("people", people, at_least=1, at_most=FIRST_UNSEEN_PERSON)
    check_range("shots", shots, at_least=1)
    samples = []
    for person in range(first, first + people):
        for shot in range(shots):
            sample = Sample(
                name=f"{person}/{shot:03}",
                identity=str(person),
                person=str(person),
                read=partial(_render, person, shot, setup),
                gaze=pose_of(person, shot, setup).gaze,
                rendered_from=f"{__version__} {setup} {person} {shot}",  # a release may render differently
            )
            samples.append(sample)
    return samples
