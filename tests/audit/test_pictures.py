"""What the audit sees in pictures and videos, without any files."""

import cv2
import numpy as np
import pytest

import irisjax
from irisjax.evaluation.audit.alignment import find_affine
from irisjax.evaluation.audit.comparison import irises_of, seen_in
from irisjax.evaluation.audit.examiner import Examiner, Tally
from irisjax.evaluation.audit.irises import SAME_IRIS, SHORTLIST, Enrolled, OriginalIndex, iris_of_strip, match_scores
from irisjax.evaluation.audit.pixels import thumbnail
from irisjax.evaluation.audit.stretches import FramePair, stretches_of
from irisjax.synth.pose import Pose
from irisjax.synth.render import CAMERAS, render
from tests.conftest import person

SHUT = 2  # the original that shows a closed eye


@pytest.fixture(scope="module")
def originals():
    shut = render(1_000_002, CAMERAS["scanner"], Pose(0, 0, 0, 0.4, 0), np.random.default_rng(0))
    return [person(0).image, person(1).image, shut.image]


@pytest.fixture(scope="module")
def drawn(originals):
    return irisjax.anonymize(originals[0], key="k", scope="eye")


@pytest.fixture(scope="module")
def look_at(segmenter, originals):
    """Return a function from frames, and the number of their original, to the result."""
    enrolled = []
    for number, (image, eyes) in enumerate(zip(originals, segmenter.each_eye(originals), strict=True)):
        enrolled.append(Enrolled(number, 0, thumbnail(image), irises_of(seen_in(image, eyes).open_eyes)))
    examiner = Examiner(segmenter, OriginalIndex(enrolled), lambda file, frame: originals[file])

    def call(frames, number=0, original=None):
        original = originals[number] if original is None else original
        stretches = list(stretches_of(FramePair(original, frame) for frame in frames))
        tally = Tally(has_original=True)
        for look in examiner.examine(stretches, [number] * len(stretches), video=len(frames) > 1):
            tally.add(look)
        return tally.result()

    return call


def turned(image, degrees, scale=1.0):
    return cv2.warpAffine(image, cv2.getRotationMatrix2D((160, 120), degrees, scale), (320, 240))


DISGUISES = {
    "shifted": lambda image: np.roll(image, 23, 1),
    "cropped": lambda image: image[30:200, 60:290].copy(),
    "turned and scaled": lambda image: turned(image, 117, 0.7),
    "mirrored": lambda image: image[:, ::-1].copy(),
    "inverted and upside down": lambda image: 255 - image[::-1],
}


@pytest.mark.parametrize("disguise", DISGUISES)
def test_a_disguised_iris_is_found_in_its_own_file(look_at, originals, disguise):
    assert look_at([DISGUISES[disguise](originals[0])]).own_score >= SAME_IRIS


@pytest.mark.parametrize("disguise", ["shifted", "cropped", "mirrored", "inverted and upside down"])
def test_a_disguised_iris_is_found_in_another_file(look_at, originals, disguise):
    elsewhere = look_at([DISGUISES[disguise](originals[0])], number=1)
    assert elsewhere.most_like == 0 and elsewhere.own_score < SAME_IRIS


@pytest.mark.parametrize("scope", ["person", "eye"])
def test_a_redrawn_eye_shows_no_iris(look_at, originals, scope):
    result = look_at([irisjax.anonymize(originals[0], key="k", scope=scope)])
    assert result.eyes == 1 and not result.shows_iris
    assert result.surroundings_copies == (scope == "iris")


def test_the_same_skin_is_found_under_other_noise(look_at, originals):
    noise = np.random.default_rng(0).normal(0, 12, originals[SHUT].shape)
    noisy = np.clip(np.roll(originals[SHUT], 9, axis=1) + noise, 0, 255).astype(np.uint8)
    assert look_at([noisy], SHUT).surroundings_copies == 1


def test_a_closed_eye_is_compared_by_its_pixels(look_at, originals):
    assert look_at([turned(originals[SHUT], 30)], SHUT).picture_copies == 1
    assert look_at([255 - originals[SHUT]], number=0).picture_copies == 1
    assert not look_at([irisjax.anonymize(originals[SHUT], key="k")], SHUT).shows_iris


def test_confusing_the_segmenter_is_not_privacy(look_at, segmenter):
    eye = person(0)
    hidden = np.where(eye.labels == 2, eye.image, np.random.default_rng(0).integers(0, 256, eye.image.shape, np.uint8))
    assert segmenter([hidden])[0].status != "open"
    assert look_at([hidden]).own_score >= SAME_IRIS


def test_a_second_eye_is_found_even_in_part(look_at, originals, drawn):
    second = person(5).image[:, :170]
    assert look_at([np.hstack([drawn, second])], original=np.hstack([originals[0], second])).shows_iris


def test_a_kept_sliver_of_iris_is_found_by_its_pixels(look_at, originals, drawn):
    output = drawn.copy()
    output[:, :125] = originals[0][:, :125]
    assert look_at([output]).iris_copies == 1


@pytest.mark.parametrize("kind", ["own", "only the iris", "another's"])
def test_one_untreated_frame_among_many_is_found(look_at, originals, drawn, kind):
    leaks = {
        "own": originals[0],
        "only the iris": np.where(person(0).labels == 2, originals[0], drawn),
        "another's": originals[1],
    }
    result = look_at([drawn] * 41 + [leaks[kind]] + [drawn] * 20)
    assert (result.frames, result.first_leak) == (62, 41)
    assert result.frames_examined <= 3


def test_a_frame_that_starts_to_repeat_the_original_ends_a_stretch():
    rng = np.random.default_rng(0)
    original, other = rng.integers(120, 130, (2, 96, 96), np.uint8)
    frames = [other, other, original, original]
    assert [stretch.start for stretch in stretches_of(FramePair(original, frame) for frame in frames)] == [0, 2]


def test_averaging_finds_an_iris_that_no_frame_shows(look_at, originals, drawn):
    noise = np.random.default_rng(0).normal(0, 20, (60, *drawn.shape))
    result = look_at(np.clip(128 + 0.06 * originals[0] + noise, 0, 255).astype(np.uint8))
    assert result.own_score < SAME_IRIS <= result.averaged_score
    assert not look_at([drawn] * 3).shows_iris


def test_the_alignment_is_the_map_that_was_applied(originals):
    affine = np.array([[-0.7, 0.5, 220], [0.5, 0.7, -40]])  # it mirrors
    found = find_affine(originals[0], 255 - cv2.warpAffine(originals[0], affine, (320, 240)))
    corners = np.array([[80, 60, 1], [240, 60, 1], [160, 180, 1]]).T
    np.testing.assert_allclose(found @ corners, affine @ corners, atol=1)
    assert find_affine(originals[0], np.zeros((50, 50), np.uint8)) is None


def textures(count, blur, seed):
    noise = np.random.default_rng(seed).random((count, 32, 256), np.float32)
    return [cv2.GaussianBlur(strip, (0, 0), blur) for strip in noise]


def test_an_iris_is_looked_up_among_more_than_the_shortlist():
    valid = np.ones((32, 256), bool)
    strips = textures(5 * SHORTLIST, 1.5, seed=0)
    index = OriginalIndex(
        [Enrolled(n, 0, np.zeros(1), [iris_of_strip(strip, valid)]) for n, strip in enumerate(strips)]
    )
    for number in (3, 17, 39):
        match = index.best_match(iris_of_strip(1 - np.roll(strips[number][:, ::-1], 101, axis=1), valid))
        assert match.file == number and match.score > 0.85


def test_unrelated_irises_with_few_independent_bits_do_not_match():
    valid = np.ones((32, 256), bool)
    streaks = [np.tile(strip[:1], (32, 1)) for strip in textures(12, 4, seed=1)]  # every ring is the same
    irises = [iris_of_strip(strip, valid) for strip in streaks]
    assert max(max(match_scores(irises[n], irises[n + 1 :])) for n in range(11)) < SAME_IRIS
