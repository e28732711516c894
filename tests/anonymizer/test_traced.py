"""The scope `eye`, on arrays."""

from dataclasses import replace

import cv2
import numpy as np
import pytest

import irisjax
from irisjax.anonymizer.sitting import redraw_eyes
from irisjax.anonymizer.sketch import sketch
from irisjax.eye import IRIS
from irisjax.synth.landmarks import scaled_ellipse
from irisjax.synth.pose import Pose
from irisjax.synth.render import CAMERAS, render
from tests.anonymizer.sittings import drawn
from tests.conftest import person
from tests.gaze.exact import exact_eyes, looking_round, without_outline


def posed(seed=0, **pose):
    return render(1_000_001, CAMERAS["tracker"], Pose(**pose), np.random.default_rng(seed))


def test_no_source_texture_reaches_the_scope_eye():
    """With the geometry given, two pictures that share only their parts' brightness give the same bytes."""
    eye, rng = person(0), np.random.default_rng(0)
    eye = replace(eye, outline=eye.outline._replace(glints=np.zeros((0, 3))))
    flat = np.array([180, 210, 120, 10], np.uint8)[eye.labels]
    marked = flat.copy()
    marks = rng.random(flat.shape) < 0.15
    marks[::10, ::10] = False  # the skin's brightness is a mean over these
    marked[marks] = rng.integers(0, 256, marks.sum())
    first, second = (redraw_eyes([eye.with_image(image)], 7, "eye") for image in (flat, marked))
    assert first.rows == second.rows and (first.image == second.image).all()


def test_the_iris_goes_and_the_pupil_stays(segmenter):
    eyes, matcher = [person(number) for number in range(4)], irisjax.load_matcher()
    images = [irisjax.anonymize(eye.image, scope="eye", key="k", name=str(n)) for n, eye in enumerate(eyes)]
    treated = [eye.with_image(image) for eye, image in zip(eyes, images, strict=True)]
    scores, _ = matcher.compare(matcher.encode(treated), matcher.encode(eyes))
    assert np.isfinite(scores).all() and scores.diagonal().max() < matcher.threshold
    for eye, found, image in zip(eyes, segmenter(images), images, strict=True):
        np.testing.assert_allclose(found.open_outline.pupil[:4], eye.open_outline.pupil[:4], atol=0.6)
        assert np.mean(image[eye.labels == IRIS] == eye.image[eye.labels == IRIS]) < 0.1


def test_only_corneal_glints_are_kept():
    eye = posed()
    pupil, limbus, lids, _ = eye.outline
    upper, _ = lids.points()
    on_lid = upper[np.argmin(abs(upper[:, 0] - limbus.x))] + [0, 2]
    spots = np.array([[pupil.x + 3, pupil.y + 4, 1.5], [*on_lid, 1.5], [limbus.x - 1.3 * limbus.major, limbus.y, 1.5]])
    kept = sketch(replace(eye, outline=eye.outline._replace(glints=spots))).glints
    np.testing.assert_array_equal(kept[:, :2], spots[:1, :2])


def test_one_of_many_lights_is_kept_beside_a_lid_if_it_is_like_the_others():
    eye = posed()
    pupil, limbus, lids, _ = eye.outline
    _, lower = lids.points()
    x, y = lower[np.argmin(abs(lower[:, 0] - limbus.x))]
    spots = np.array([[pupil.x + 5, pupil.y, 2], [pupil.x - 5, pupil.y, 2], [x, y - 3, 2], [x + 5, y - 3, 1]])
    kept = sketch(replace(eye, outline=eye.outline._replace(glints=spots))).glints
    np.testing.assert_array_equal(kept[:, :2], spots[:3, :2])


def test_no_frame_comes_out_untreated():
    saccade = cv2.blur(posed(yaw=10).image, (9, 1))
    glare, scene = np.full((192, 192), 255, np.uint8), np.random.default_rng(0).integers(0, 256, (192, 192), np.uint8)
    frames = [*(posed(openness=openness).image for openness in (1, 0.55, 0.3, 0)), saccade, glare, scene]
    results = list(irisjax.anonymize_frames(frames, scope="eye", live=True))
    assert [result.eyes[0].status for result in results][3:] == ["closed", "open", "no eye", "no eye"]
    assert results[3].image.min() > 0 and not results[5].image.any() and not results[6].image.any()
    for frame, result in zip(frames, results, strict=True):
        assert np.mean((result.image == frame)[85:125, 75:115]) < 0.3


def test_video_does_not_flicker_or_delay_the_pupil(segmenter):
    eyes = [posed(seed) for seed in range(8)] + [posed(yaw=15, dilation=0.41)] * 2
    frames = irisjax.anonymize(np.stack([eye.image for eye in eyes]), scope="eye", key="k")
    assert np.abs(np.diff(frames[:8].astype(int), axis=0)).mean() < 0.5
    for before, after in zip(segmenter([eye.image for eye in eyes]), segmenter(frames), strict=True):
        np.testing.assert_allclose(after.open_outline.pupil.centre, before.open_outline.pupil.centre, atol=0.2)


def test_the_limbus_has_one_size_for_a_whole_sitting():
    eyes = exact_eyes([Pose()] * 30)
    for number in range(5, 10):
        outline = eyes[number].outline
        eyes[number] = replace(eyes[number], outline=outline._replace(limbus=scaled_ellipse(outline.limbus, 1.3)))
    radii = [result.rows[0].figure.limbus.major for result in drawn(eyes, scope="eye")]
    assert radii == pytest.approx([eyes[0].outline.limbus.major] * 30, rel=0.01)


def test_an_unmeasured_eye_gets_lids_only_in_a_blink():
    eyes = exact_eyes(looking_round(20))
    wide, narrow = (without_outline(eye, "unmeasured") for eye in exact_eyes([Pose(), Pose(openness=0.3)]))
    *_, lost, _, blinking = drawn([*eyes, wide, eyes[0], narrow], scope="eye")
    assert not lost.image.any() and blinking.image.min() > 20


def test_each_eye_is_drawn_in_its_own_window():
    eye = posed()
    result = redraw_eyes([replace(eye, origin=(0, 8)), replace(eye, origin=(208, 0))], 7, "eye")
    assert result.image.shape == (200, 400) and not result.image[:, 192:208].any()
    for each, row in zip(result.eyes, result.rows, strict=True):
        np.testing.assert_allclose(row.figure.pupil.centre, eye.outline.pupil.centre + each.origin, atol=0.001)
        x, y = np.rint(row.figure.pupil.centre).astype(int)
        assert 0 < result.image[y - 4, x] < 25
    assert (result.eyes[0].image != result.eyes[1].image).mean() > 0.3
