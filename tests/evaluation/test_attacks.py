import json
from dataclasses import asdict
from math import factorial

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from irisjax.errors import InputError
from irisjax.evaluation.attacks import Attacker, evaluate, evaluate_vectors, worst
from irisjax.evaluation.intervals import mean_interval, share_interval
from irisjax.evaluation.other_people import evaluate_on_other_people
from irisjax.evaluation.readings import code_name
from irisjax.evaluation.significance import naming_p_value, pairs_p_value
from irisjax.evaluation.trials import Provenance, people_tested, plan_trials
from irisjax.recognition.matchers import Place
from irisjax.recognition.scores import equal_error_rate
from irisjax.recognition.vectors import VectorMatcher


def filmed(people, sittings=2, frames=1, eyes="L"):
    grid = np.ndindex(people, sittings, len(eyes), frames)
    return [Provenance(eyes[eye], person, sitting) for person, sitting, eye, _ in grid]


def traits(pictures, key, rng, size=8):
    """A random vector for each value of `key`, repeated for all its pictures."""
    drawn = {}
    return np.array([drawn.setdefault(key(picture), rng.normal(size=size)) for picture in pictures])


def of_person(picture):
    return picture.person


def of_sitting(picture):
    return picture.person, picture.sitting


def by_attacker(attacks):
    return {attack.attacker: attack for attack in attacks}


provenances = st.builds(
    Provenance,
    st.sampled_from("LR"),
    st.integers(0, 3),
    st.integers(0, 7),
    st.sampled_from([None, None, None, "a", "b"]),
)


@given(st.lists(provenances, max_size=40))
def test_no_round_compares_within_a_sitting_or_a_link_and_everyone_is_probed(pictures):
    trials = plan_trials(pictures)
    assert bool(trials.rounds) == (people_tested(pictures) >= 2)
    for probes, gallery in trials.rounds:
        assert set(trials.people[probes]) == set(trials.people[gallery]) == set(range(trials.person_count))
        for probe in (pictures[row] for row in probes):
            own = [pictures[row] for row in gallery if pictures[row].person == probe.person]
            assert probe.identity in {other.identity for other in own}
            assert probe.sitting not in {other.sitting for other in own}
            assert probe.link is None or probe.link not in {other.link for other in own}


def test_what_the_data_cannot_answer_gives_no_attack():
    linked = [picture._replace(link="same key") for picture in filmed(5)]
    other_eye_later = [picture._replace(identity=picture.sitting) for picture in filmed(5)]
    for pictures in (filmed(5, sittings=1, frames=6, eyes="LR"), filmed(1, sittings=4), linked, other_eye_later):
        assert evaluate_vectors("table", pictures, traits(pictures, of_person, np.random.default_rng(0))) == []


def test_a_leak_is_found_by_every_attacker_and_people_are_counted():
    rng, pictures = np.random.default_rng(0), filmed(12, sittings=3, frames=2, eyes="LR")
    person = traits(pictures, of_person, rng)
    attacks = evaluate_vectors("table", pictures, person + 0.01 * rng.normal(size=person.shape), person)
    assert [attack.attacker for attack in attacks] == list(Attacker)
    for attack in attacks:
        assert (attack.people, attack.sittings, attack.probes, attack.chance) == (12, 36, 144, 1 / 12)
        assert attack.rank1 == pytest.approx(1) and attack.eer < 0.01 and attack.p_value < 1e-4
        assert 0.7 < attack.rank1_interval[0] < 0.8  # twelve people, not 144 pictures, are the evidence
        assert sum(attack.scores.genuine) == pytest.approx(1, abs=1e-3)
    assert json.loads(json.dumps(asdict(worst(attacks))))["sees"] == "shape and surroundings"


def test_a_leak_in_nine_pictures_is_significant():
    pictures = filmed(3, sittings=3)
    aware = by_attacker(evaluate_vectors("table", pictures, traits(pictures, of_person, np.random.default_rng(0))))
    ways_to_group = factorial(9) / factorial(3) ** 4
    assert aware[Attacker.AWARE].p_value == pytest.approx(1 / ways_to_group, rel=0.5)


def test_a_new_synthetic_person_for_each_sitting_is_no_finding():
    """Frames of a sitting are alike, galleries are unequal, and every left eye differs from every right one."""
    rng, found = np.random.default_rng(0), {attacker: [] for attacker in Attacker}
    pictures = [
        Provenance(eye, person, sitting)
        for person in range(6)
        for sitting in range(2 + person % 3)
        for eye in "LR" * (1 + person)
    ]
    for _ in range(60):
        side = 2 * traits(pictures, lambda picture: picture.identity, rng)
        treated = traits(pictures, of_sitting, rng) + side + 0.1 * rng.normal(size=side.shape)
        for attack in evaluate_vectors("table", pictures, treated, traits(pictures, of_person, rng) + side):
            found[attack.attacker].append((attack.rank1, attack.eer, attack.p_value))
    for results in found.values():
        rank1, eer, p_value = np.transpose(results)
        assert rank1.mean() == pytest.approx(1 / 6, abs=0.04) and eer.mean() == pytest.approx(0.5, abs=0.04)
        assert np.mean(p_value <= 0.1) <= 0.2


def test_an_attacker_who_always_names_the_largest_gallery_is_exactly_at_chance():
    class FavoursTheLast(VectorMatcher):
        def similarity(self, probes, gallery):
            return np.tile(gallery[:, 0], (len(probes), 1)), None

    pictures = [Provenance("L", person, sitting) for person in range(4) for sitting in range(2 + 3 * person)]
    matcher, codes = FavoursTheLast("size"), np.array([[float(picture.person)] for picture in pictures])
    aware = evaluate([matcher], pictures, None, {code_name(matcher, Place.OWN): codes})[0]
    assert (aware.rank1, aware.eer) == pytest.approx((0.25, 0.5))


def test_blank_pictures_are_exactly_at_chance():
    for blank in (0.0, 0.3, np.nan):
        for attack in evaluate_vectors("table", filmed(4, 3), np.full((12, 5), blank), np.ones((12, 5))):
            assert (attack.rank1, attack.eer, attack.p_value) == pytest.approx((0.25, 0.5, 1))


def test_the_learnt_metric_finds_a_trait_that_noise_hides():
    rng, pictures = np.random.default_rng(0), filmed(20, sittings=5)
    exposure = 10 * rng.normal(size=(100, 1))  # shifts all features at once
    vectors = traits(pictures, of_person, rng) + exposure + 0.1 * rng.normal(size=(100, 8))
    attacks = by_attacker(evaluate_vectors("table", pictures, vectors))
    assert attacks[Attacker.AWARE].rank1 < 0.4 and attacks[Attacker.RETRAINED].rank1 > 0.7


def test_a_metric_from_other_people_finds_the_one_measure_that_survives_a_new_sitting():
    rng, pictures = np.random.default_rng(0), filmed(40, frames=3)
    synthetic = traits(pictures, of_sitting, rng, 30) + 0.01 * rng.normal(size=(240, 30))
    survivor = traits(pictures, of_person, rng, 1) + 0.05 * rng.normal(size=(240, 1))
    assert worst(evaluate_vectors("table", pictures, np.hstack([synthetic, survivor]))).eer > 0.4
    (leak,) = evaluate_on_other_people("table", pictures, np.hstack([synthetic, survivor]))
    assert leak.eer < 0.3 and leak.p_value < 0.001 and (leak.people, leak.attacker) == (20, Attacker.RETRAINED)
    (none,) = evaluate_on_other_people("table", pictures, synthetic)
    assert none.p_value > 0.05 and evaluate_on_other_people("table", pictures[:18], synthetic[:18]) == []


def test_rates_agree_with_a_direct_count():
    rng, pictures = np.random.default_rng(1), filmed(40)
    vectors = traits(pictures, of_person, rng) + rng.normal(size=(80, 8))
    (aware,) = evaluate_vectors("table", pictures, vectors)
    scaled = vectors / vectors.std(0)
    scores = -np.linalg.norm(scaled[::2, None] - scaled[1::2], axis=-1)
    hits = [scores.argmax(axis) == np.arange(40) for axis in (0, 1)]
    assert aware.rank1 == pytest.approx(np.mean(hits))
    assert aware.eer == pytest.approx(equal_error_rate(scores.diagonal(), scores[~np.eye(40, dtype=bool)]), abs=0.005)
    assert aware.eer_interval[0] < aware.eer < aware.eer_interval[1]


def test_a_donors_iris_is_taken_for_the_donor():
    rng, pictures, matcher = np.random.default_rng(0), filmed(8), VectorMatcher("iris")
    originals, donors = traits(pictures, of_person, rng), (np.arange(16) + 2) % 16
    treated = {code_name(matcher, Place.OWN): originals[donors]}
    unaware = evaluate([matcher], pictures, {"iris": originals}, treated, donors)[0]
    assert (unaware.rank1, unaware.donor_first, unaware.donor_accepted) == (0, 1, 1)
    with pytest.raises(InputError, match="16 rows for 14"):
        evaluate([matcher], pictures[:14], None, treated)


def test_p_values_are_those_of_all_permutations():
    assert naming_p_value(np.eye(4), np.arange(4)) == pytest.approx(1 / 24, rel=0.5)
    assert naming_p_value(-np.eye(4), np.arange(4)) == 1
    people = np.repeat(np.arange(4), 2)
    same = np.equal.outer(people, people).astype(float)
    assert pairs_p_value(same, people, gallery_is_treated=True) == pytest.approx(1 / 105, rel=0.5)  # 7 * 5 * 3 pairings


def test_more_permutations_give_a_lower_least_p_value():
    pictures = filmed(12, sittings=2)
    vectors = traits(pictures, of_person, np.random.default_rng(0))
    assert [evaluate_vectors("table", pictures, vectors, permutations=n)[0].p_value for n in (250, 1000)] == [
        1 / 251,
        1 / 1001,
    ]


def test_intervals_count_people_and_agree_with_scipy():
    hits = np.arange(30) < 9
    wilson = stats.binomtest(9, 30).proportion_ci(method="wilson")
    independent, repeated = share_interval(hits, range(30)), share_interval(hits.repeat(9), np.arange(30).repeat(9))
    for interval in (independent, repeated):
        assert (interval.low, interval.high) == pytest.approx(wilson, abs=1e-3)
    values = np.random.default_rng(0).normal(size=7)
    interval = mean_interval(np.append(values.repeat(3), np.nan), [*np.arange(7).repeat(3), 0])
    assert (interval.low, interval.high) == pytest.approx(stats.ttest_1samp(values, 0).confidence_interval())
    assert mean_interval(np.full(2, np.nan), [0, 1]) is None
    wide = mean_interval(np.array([0.2, 0.9]), [0, 1], within=(0, 1))
    assert (wide.low, wide.high) == (0, 1)
