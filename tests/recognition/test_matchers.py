import importlib
import sys
from dataclasses import replace
from functools import partial
from types import SimpleNamespace

import cv2
import jax
import numpy as np
import pytest

import irisjax
from experiments import distort
from experiments.identity_loss import identity_loss
from irisjax.errors import InputError
from irisjax.evaluation.attacks import evaluate
from irisjax.evaluation.readings import code_name, read_originals, read_treated
from irisjax.evaluation.trials import Provenance
from irisjax.evaluation.utility import measure_costs, summarise_costs
from irisjax.eye import IRIS, Eye
from irisjax.recognition.matchers import IrisCode, Place, Sees, problems, strip_of
from irisjax.recognition.measures import outline_measures
from irisjax.transfer.pipeline import EyeArrays
from irisjax.weights.matchers import MATCHERS, load_matcher, load_matchers
from tests.conftest import person

BLANK = Eye(np.zeros((240, 320), np.uint8), np.zeros((240, 320), np.uint8), None, status="no eye")
USERS_MODULE = """
import numpy as np
import irisjax

def rings():
    embed = lambda eyes: np.array([eye.strip({rows}, 8)[0].ravel() for eye in eyes])
    return irisjax.EmbeddingMatcher(embed, threshold=0.9)

def no_matcher():
    return 3
"""


def shifted(eye, pixels):
    outline = eye.outline._replace(
        pupil=eye.outline.pupil.shifted(pixels, 0), limbus=eye.outline.limbus.shifted(pixels, 0)
    )
    return Eye(np.roll(eye.image, pixels, 1), np.roll(eye.labels, pixels, 1), outline)


@pytest.mark.parametrize("name", ["iriscode", "argus"])
def test_a_turned_eye_matches_and_reports_its_turn(name):
    matcher, eye = load_matcher(name), person(0)
    flat = eye.with_image(np.where(eye.labels == IRIS, 120, eye.image).astype(np.uint8))
    gallery = [distort.warp_eye(eye, distort.rotation(7)), person(1), flat, BLANK]
    (scores,), (turns,) = matcher.compare(matcher.encode([eye]), matcher.encode(gallery))
    assert scores[0] > matcher.threshold > scores[1] > -np.inf == scores[2] == scores[3]
    assert turns[0] == pytest.approx(7, abs=1.5) and np.isnan(turns[2:]).all()
    assert problems(gallery) == [None, None, "too little iris texture is visible", "no single eye was found"]


def test_dim_glints_in_a_dark_picture_are_no_texture_and_make_no_match():
    def dark(eye):
        image = eye.image // 12 + 25
        for offset in (-65, 65):
            cv2.circle(image, (round(eye.outline.pupil.x) + offset, round(eye.outline.pupil.y)), 7, 170, cv2.FILLED)
        return eye.with_image(image)

    strip, valid = strip_of(dark(person(0)))
    assert strip.max() > 0.6 and strip[valid].max() < 0.25
    assert valid.sum() > 0.9 * strip_of(person(0))[1].sum()
    matcher = load_matcher("argus")
    codes = matcher.codes([person(0), dark(person(0)), dark(person(1))])
    scores, _ = matcher.similarity(codes, codes)
    assert scores[1, 0] > matcher.threshold > scores[1, 2]


def test_blocks_of_a_large_gallery_keep_their_order():
    codes = np.random.default_rng(0).integers(0, 2**32, (515, 2, 256), np.uint32)
    scores, _ = IrisCode().similarity(codes[505:], codes)
    assert scores.shape == (10, 515) and scores.argmax(1).tolist() == list(range(505, 515))


def test_a_rotation_of_a_crop_is_clockwise_and_a_perspective_moves_inwards():
    crop = np.random.default_rng(0).random((8, 8), np.float32)
    assert (distort.warp_crop(crop, distort.rotation(90)) == np.rot90(crop, -1)).all()
    corners = cv2.perspectiveTransform(distort.CORNERS[None], distort.perspective(0.5, np.random.default_rng(0)))[0]
    assert ((corners > 0) & (corners < 1) & (np.abs(corners - distort.CORNERS) <= 0.25)).all()


def test_the_registry_names_its_matchers_and_only_three_see_texture_alone(backbone):
    matchers = load_matchers(list(MATCHERS), str(backbone))
    assert [matcher.name for matcher in matchers] == list(MATCHERS)
    assert [matcher.name for matcher in matchers if matcher.sees == Sees.TEXTURE] == [
        "iriscode",
        "argus",
        "tuned-argus",
    ]
    assert matchers[0].version == "iriscode 1"  # as stored galleries have it
    assert load_matcher("style", str(backbone)).version.startswith("style 224 narrow.safetensors ")
    for name, cause in (("outlines", "no threshold"), ("iris", "no such matcher"), ("no_module.f", "imported")):
        with pytest.raises(InputError, match=cause):
            load_matcher(name)


def test_a_users_matcher_is_versioned_by_its_source(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    versions = set()
    for rows in (4, 16):
        (tmp_path / "my_matcher.py").write_text(USERS_MODULE.format(rows=rows))
        importlib.invalidate_caches()
        monkeypatch.delitem(sys.modules, "my_matcher", raising=False)
        matcher = irisjax.load_matcher("my_matcher.rings")
        templates = matcher.encode([person(0), BLANK])
        assert templates.codes.shape == (2, 8 * rows) and matcher.compare(templates, templates)[0][0, 0] > 0.999
        versions.add(matcher.version)
    assert len(versions) == 2 and matcher.name == "my_matcher.rings"
    with pytest.raises(InputError, match="must return a matcher"):
        load_matcher("my_matcher.no_matcher")


def test_an_iris_is_read_where_it_was_and_where_it_is():
    code, outlines = matchers = load_matchers(["iriscode", "outlines"])
    eye = person(0)
    hidden = Eye(cv2.resize(eye.image, (640, 480)), np.zeros((480, 640), np.uint8), None, status="no eye")
    treated = read_treated(matchers, [eye, eye], [shifted(eye, 30), hidden])
    enrolled = read_originals(matchers, [eye])
    matches = {
        place: (code.similarity(treated[code_name(code, place)], enrolled[code.name])[0] > code.threshold)
        .ravel()
        .tolist()
        for place in Place
    }
    assert matches == {Place.ORIGINAL: [False, True], Place.OWN: [True, True]}
    assert code_name(outlines, Place.ORIGINAL) not in treated  # that would be the original's own outline
    moved, lost = treated[code_name(outlines, Place.OWN)]
    assert moved[0] == pytest.approx(enrolled["outlines"][0, 0] + 30) and np.isnan(lost[0])


def test_the_originals_outline_is_not_lent_to_an_attacker_once_the_eye_has_moved():
    matchers, eyes = load_matchers(["iriscode", "pupil-edge"]), [person(n // 2, n % 2) for n in range(4)]
    pictures = [Provenance("L", n // 2, n) for n in range(4)]

    def attacks_at_original_place(pixels):
        treated = read_treated(matchers, eyes, [shifted(eye, pixels) for eye in eyes])
        attacks = evaluate(matchers, pictures, read_originals(matchers, eyes), treated)
        assert sum(attack.place == Place.OWN for attack in attacks) == 4
        return [(attack.matcher, attack.attacker) for attack in attacks if attack.place == Place.ORIGINAL]

    assert len(attacks_at_original_place(2)) == 4 and attacks_at_original_place(40) == [("iriscode", "unaware")]


def test_tuned_argus_learns_from_the_gallery_alone_and_scores_with_the_result(monkeypatch):
    (tuned,), lessons = load_matchers(["tuned-argus"], retrain_steps=3), []

    def forget_everything(model, strips, identities, recipe):
        lessons.append((len(strips), identities, recipe.steps))
        return SimpleNamespace(model=jax.tree.map(np.zeros_like, model))

    monkeypatch.setattr("irisjax.recognition.argus_training.fit_argus", forget_everything)
    eyes = [person(n // 3, n % 3) for n in range(6)]
    pictures = [Provenance("L", n // 3, n) for n in range(6)]
    (attack,) = evaluate([tuned], pictures, None, read_treated([tuned], eyes, eyes))
    assert lessons == [(4, ["0", "0", "1", "1"], 3)] and (attack.attacker, attack.rank1) == ("retrained", 0.5)


def test_the_identity_term_is_high_for_the_same_iris_and_nil_for_a_strangers():
    eye = person(0)
    original = EyeArrays(eye.image / np.float32(255), eye.iris, eye.outline)
    loss = jax.jit(partial(identity_loss, irisjax.load_argus(), 10))
    assert loss(original.image, original) > 15 and loss(person(1).image / np.float32(255), original) < 2


def test_the_measures_notice_every_part_of_the_geometry():
    eye = person(0)
    pupil, limbus, lids, glints = eye.outline
    changes = {"pupil": pupil.grown(2), "limbus": limbus.shifted(0, 2), "glints": glints + 2}
    others = [replace(eye, outline=eye.outline._replace(**{part: value})) for part, value in changes.items()]
    others += [replace(eye, outline=eye.outline._replace(lids=lids._replace(upper=lids.upper * 0.9)))]
    others += [eye.with_image(eye.image // 2)]
    assert np.isfinite(outline_measures(eye)).all() and outline_measures(BLANK).shape == outline_measures(eye).shape
    assert not any(np.allclose(outline_measures(other), outline_measures(eye)) for other in others)


def test_costs_are_nil_for_an_untouched_eye_and_unknown_for_a_lost_one():
    eye = person(0)
    costs = measure_costs([eye] * 3, [eye, shifted(eye, 3), BLANK], [None, None, eye.labels == IRIS])
    np.testing.assert_allclose(costs.pupil_shift, [0, 3, np.nan], atol=1e-4)
    np.testing.assert_array_equal(costs.iou[[0, 2]], [[1, 1, 1, 1], [np.nan, np.nan, 0, np.nan]])
    assert costs.ssim[0] == pytest.approx(1) and costs.psnr[0] > costs.psnr[1] > costs.psnr[2]
    utility = summarise_costs(costs, {}, ["a", "b", "c"])
    assert (utility.eye_found, utility.pupil_shift) == pytest.approx((2 / 3, 1.5))
    assert utility.iou_against == "the original's segmentation and labels"
