"""`irisjax.benchmark`, in memory and with a work folder."""

from dataclasses import replace

import numpy as np
import pytest
from matplotlib.font_manager import FontProperties
from matplotlib.textpath import TextToPath

import irisjax
from irisjax.evaluation.intervals import Estimate
from irisjax.evaluation.report import ClosedSet
from irisjax.recognition.matchers import IrisCode
from irisjax.segmentation.segmenter import Segmenter
from irisjax.workflows.segmented import SegmentedSet
from irisjax.workflows.stores import InMemory
from tests.conftest import person
from tests.two_eyes import write_users_with_two_eyes

PAGE_POINTS = 516  # the width of IEEE's text
COLUMN_GAP_POINTS = 12


@pytest.fixture(scope="module")
def data():
    return {f"p{number}": [person(number, shot).image for shot in range(3)] for number in range(3)}


def paint(eye, grey=120):
    eye.image[eye.iris] = grey  # in place, as a careless method would
    return eye.image


@pytest.fixture(scope="module")
def result(data):
    return irisjax.benchmark([paint, "rubber-sheet"], data, matchers=["iriscode"])


def test_a_plain_function_is_judged_in_memory(result, data):
    original, painted, swapped = result
    assert [report.name for report in result] == ["original", "paint", "rubber-sheet"] and result["paint"] is painted
    assert original.worst.rank1 == 1 and original.utility.psnr == pytest.approx(100) and painted.utility.psnr < 40
    assert swapped.attacks[0].donor_first == 1 and painted.attacks[0].donor_first is None
    assert (data["p0"][0] == person(0).image).all()
    assert str(result).splitlines()[1].split()[:3] == ["original", "1.000", "1.000"]


def test_the_plot_shows_each_methods_figures(result):
    lines = result.plot().axes[0].lines
    expected = [[[report.utility.iou["iris"].value, report.worst_on_texture.rank1]] for report in result]
    assert [line.get_xydata().tolist() for line in lines] == expected


def test_the_latex_table_fits_a_page_and_its_columns_can_be_chosen(result):
    rate = Estimate(0.5, 0.4, 0.6)
    utility = replace(result["paint"].utility, gaze_error=dict.fromkeys(["model", "appearance"], Estimate(19.5, 9, 29)))
    classifiers = dict.fromkeys(["style", "cnn"], ClosedSet(rate, rate))
    widest = replace(result["paint"], name="paper-style-transfer:200", utility=utility, closed_set=classifiers)
    lines = replace(result, reports=(widest,)).latex().splitlines()
    rows = [line[2:-3].split(" & ") for line in lines if line.startswith("{}")]
    font = FontProperties(family="cmr10", size=10)
    widths = [[TextToPath().get_text_width_height_descent(cell, font, False)[0] for cell in row] for row in rows]
    assert len(rows[0]) == 12 and np.max(widths, axis=0).sum() + 11 * COLUMN_GAP_POINTS < PAGE_POINTS
    assert r"{}original & 100.000 & 1.000 \\" in result.latex(["psnr", "texture rank-1"])
    with pytest.raises(irisjax.InputError, match="no 'speed'"):
        result.latex(["speed"])


def test_stored_rows_follow_weights_and_each_picture_is_segmented_once(data, tmp_path, monkeypatch):
    weights = {"grey": 120, "rows": 4}
    segmented = []
    each_eye = Segmenter.__call__

    def counting(self, images):
        segmented.extend(images := list(images))
        return each_eye(self, images)

    monkeypatch.setattr(Segmenter, "__call__", counting)
    rings = irisjax.EmbeddingMatcher(
        lambda eyes: np.array([eye.strip(weights["rows"], 8)[0].ravel() for eye in eyes]), threshold=0.5
    )

    def run():
        segmented.clear()
        methods = {"learnt": lambda eye: paint(eye, weights["grey"]), "fixed": paint}
        return irisjax.benchmark(methods, data, matchers=[rings], work=tmp_path / "work")

    first = run()
    assert len(segmented) == 3 * 9  # the originals, and each method's output
    assert len(list(tmp_path.glob("work/.work/benchmark/treated/*/*.npz"))) == 1  # of the last method alone
    assert run().reports == first.reports and not segmented
    weights["grey"] = 0
    assert run()["learnt"].utility.psnr < first["learnt"].utility.psnr - 3 and len(segmented) == 9
    weights["rows"] = 2
    assert run()["original"].worst.scores != first["original"].worst.scores


def test_a_stored_eye_is_the_segmenters(segmenter):
    samples = irisjax.open_dataset("rendered", people=3, shots=1)
    samples[1] = replace(samples[1], read=lambda: (np.zeros((240, 320), np.uint8), None))
    pictures = SegmentedSet(InMemory(), "eyes", samples, segmenter)
    assert pictures.is_open.tolist() == [True, False, True]
    _, _, expected = segmenter([sample.read()[0] for sample in samples])
    (stored,) = pictures.eyes([2])
    np.testing.assert_equal([stored.labels, stored.outline], [expected.labels, expected.outline])


def test_only_the_scored_pictures_are_treated_and_seeds_and_donors_say_nothing_of_the_person(data):
    calls = []

    def method(eyes, donors, seeds):
        calls.append((eyes, donors, seeds))
        return [eye.image for eye in eyes]

    def whose(eye):
        return next(name for name, images in data.items() if any((eye.image == image).all() for image in images))

    irisjax.benchmark([method], data, matchers=[])
    eyes, donors, seeds = calls[-1]
    assert np.abs(np.diff(seeds)).min() > 1000 and seeds != sorted(seeds)
    assert all(whose(eye) != whose(donor) for eye, donor in zip(eyes, donors, strict=True))
    irisjax.benchmark([method], data, matchers=[], split="held-out", donor=person(9))
    eyes, donors, _ = calls[-1]
    assert list(map(whose, eyes)) == list(data) and all((donor.image == person(9).image).all() for donor in donors)


def test_an_attacker_never_learns_a_users_two_eyes_as_one_iris(tmp_path):
    lessons = []

    class Learner(IrisCode):
        def learnt_similarity(self, probes, gallery, identities):
            scores, _ = self.similarity(gallery, gallery)
            lessons.append((np.equal.outer(identities, identities) == (scores > self.threshold)).all())

    (original,) = irisjax.benchmark([], write_users_with_two_eyes(tmp_path, users=2, pictures=4), matchers=[Learner()])
    assert lessons and all(lessons) and original.worst.eer == 0


def test_a_probe_is_left_out_if_only_the_other_eye_is_enrolled_but_not_for_being_hard(tmp_path):
    samples = irisjax.open_dataset(write_users_with_two_eyes(tmp_path, users=2, pictures=5))
    samples = [replace(sample, split="train" if number % 5 > 2 else "test") for number, sample in enumerate(samples)]
    (original,) = irisjax.benchmark([], samples, matchers=["iriscode"], split="test")  # left, right and left
    assert (original.worst.probes, original.worst.rank1, original.worst.eer) == (4, 1, 0)
    samples[1] = replace(samples[1], read=lambda: (person(9).image, None))
    (original,) = irisjax.benchmark([], samples, matchers=["iriscode"], split="test")
    assert original.worst.probes == 5


def test_gaze_errors_are_against_the_labels(segmenter):
    samples = irisjax.open_dataset("rendered:headset", people=2, shots=2)
    model = irisjax.GazeEstimator("headset-model")
    (report,) = irisjax.benchmark([], samples, matchers=[], gaze_models={"model": model})
    cosines = (model(segmenter([sample.read()[0] for sample in samples])) * [sample.gaze for sample in samples]).sum(1)
    assert report.utility.gaze_error["model"].value == pytest.approx(np.degrees(np.arccos(cosines)).mean(), abs=0.02)
    assert report.not_measured == ["identification"]


@pytest.mark.parametrize(
    ("methods", "options", "cause"),
    [
        ({"floats": lambda eye: eye.image / 255}, {}, "floats: must return one 8-bit"),
        ([paint, paint], {}, "two rows the name 'paint'"),
        ([3], {}, "not a int"),
        ([], {"split": "test"}, "no split 'test'"),
        ([], {"gaze_models": {"model": None}}, "no gaze label"),
    ],
)
def test_wrong_arguments_are_named(data, methods, options, cause):
    with pytest.raises(irisjax.InputError, match=cause):
        irisjax.benchmark(methods, data, matchers=[], **options)
