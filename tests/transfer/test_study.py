"""The study behind `experiments.style_transfer`."""

import numpy as np

import irisjax
from experiments.restyling_study import RestylingStudy
from irisjax.data.datasets import Sample
from tests.conftest import person


def sample(name, eye, gain=1.0):
    image = np.uint8(gain * eye.image)
    return Sample(name, identity=name, person=name, read=lambda: (image, eye.labels), rendered_from=name)


def test_an_identity_that_mixes_two_eyes_is_recognised_by_either():
    shots = [(0, 0), (1, 0), (1, 1)]  # the eye and the shot; the probe is not of the first picture's eye
    samples = [sample(f"user {user}", person(2 * user + eye, shot)) for user in range(3) for eye, shot in shots]
    study = RestylingStudy(samples, segmenter=None)
    [untouched] = study.recognise([irisjax.load_matcher("iriscode")], [probe.eye.image for probe in study.probes])
    assert study.identities == 3 and untouched.rank1 == {"iriscode": 1} and untouched.iris_code_distance < 0.3


def test_of_several_donors_the_least_alike_is_chosen():
    samples = [sample(name, person(0), gain) for name, gain in {"a": 1, "b": 0.95, "c": 0.5}.items()]
    study = RestylingStudy(samples, segmenter=None, draws=16)
    assert [donor.sample.name for donor in study.donors] == ["c", "c", "a"]
