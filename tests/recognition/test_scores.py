import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist
from sklearn.covariance import LedoitWolf
from sklearn.metrics import roc_curve

from irisjax.errors import InputError
from irisjax.recognition import scores, vectors


@given(st.integers(0, 2**32 - 1))
def test_error_rates_agree_with_scikit_learn(seed):
    rng = np.random.default_rng(seed)
    genuine, impostor = rng.normal(1.5, 1, 300), rng.normal(0, 1, 900)
    fmr, found, _ = roc_curve([1] * 300 + [0] * 900, [*genuine, *impostor], drop_intermediate=False)
    assert scores.equal_error_rate(genuine, impostor) == pytest.approx(fmr[np.abs(fmr + found - 1).argmin()], abs=0.004)
    assert scores.fnmr_at(genuine, impostor, 0.0105) == pytest.approx(1 - found[fmr <= 0.0105].max())


def test_failures_count_as_errors_and_ties_as_guesses():
    assert scores.equal_error_rate(np.array([1, 1, 1, -np.inf]), np.zeros(9)) == pytest.approx(0.25)
    assert scores.rank1(np.array([[-np.inf, -np.inf], [1, 1]]), ["a", "b"], ["a", "b"]) == 0.25
    with pytest.raises(InputError):
        scores.equal_error_rate(np.zeros(0), np.zeros(9))


def test_no_picture_is_compared_with_itself():
    matrix, identities = np.array([[9.0, 2, 1], [2, 9, 3], [1, 3, 9]]), ["a", "a", "b"]
    genuine, impostor = scores.pair_scores(matrix, identities)
    assert (genuine.tolist(), sorted(impostor)) == ([2, 2], [1, 1, 3, 3])
    found = scores.search_among(matrix, identities)
    assert (found.genuine.tolist(), found.impostor.tolist(), found.rank1) == ([2, 2], [[1], [3]], 0.5)


def test_a_users_other_eye_is_no_missed_match():
    irises = np.arange(16) // 2
    matrix = np.equal.outer(irises, irises) + 0.1 * np.random.default_rng(0).random((16, 16))
    found = scores.search_among(matrix, irises // 2)
    assert (found.rank1, found.eer) == (1, 0)


@given(st.integers(0, 2**32 - 1))
def test_a_weight_counts_as_a_repeated_probe(seed):
    rng = np.random.default_rng(seed)
    genuine, impostor, times = rng.normal(1, 1, 20), rng.normal(0, 1, (20, 5)), rng.integers(1, 4, 20)
    repeated = scores.equal_error_rate(genuine.repeat(times), impostor.repeat(times, axis=0))
    assert scores.equal_error_rate(genuine, impostor, times / 7) == pytest.approx(repeated)


def test_the_learnt_metric_is_mahalanobis_with_the_covariance_within_an_eye():
    rng, identities = np.random.default_rng(0), np.repeat([7, 3, 5], 6)
    gallery = rng.normal(size=(18, 4)) @ rng.normal(size=(4, 4)) + identities[:, None]
    probes = rng.normal(5, 2, (5, 4))
    means = np.array([gallery[identities == identity].mean(0) for identity in identities])
    spread = (gallery - means).std(0)
    inverse = LedoitWolf(assume_centered=True).fit((gallery - means) / spread).precision_
    expected = -cdist(probes / spread, means / spread, "mahalanobis", VI=inverse)
    np.testing.assert_allclose(vectors.mahalanobis_nearness(probes, gallery, identities), expected, rtol=1e-6)
    assert vectors.mahalanobis_nearness(probes, gallery, np.arange(18)) is None


@pytest.mark.parametrize("learn", [vectors.mahalanobis_nearness, vectors.ridge_scores])
def test_learning_copes_with_more_features_than_pictures(learn):
    rng, identities = np.random.default_rng(0), np.arange(12) // 3
    people = rng.normal(size=(4, 300))
    gallery = people[identities] + 0.5 * rng.normal(size=(12, 300))
    found = learn(people + 0.5 * rng.normal(size=(4, 300)), gallery, identities)
    is_own = identities == np.arange(4)[:, None]
    assert found[is_own].min() > found[~is_own].max()  # one threshold serves all probes
