"""The options of MRFClassifier and HarmonicClassifier."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.distance import cdist

from sklearn_mrf import (
    GaussianMRF,
    HarmonicClassifier,
    MRFClassifier,
    RestrictedBoltzmannMachine,
)

from .tables import distance, gaussian_chain, two_clusters

X = gaussian_chain(40)
y = (X[:, 0] > 0.3).astype(int)


@pytest.mark.parametrize("calibrate", [True, False])
def test_priors_shift_the_log_odds(calibrate):
    density = GaussianMRF(method="exact")
    shares = MRFClassifier(density, calibrate=calibrate).fit(X, y)
    given = MRFClassifier(density, calibrate=calibrate, priors=[0.1, 0.9]).fit(X, y)
    shift = given.predict_joint_log_proba(X) - shares.predict_joint_log_proba(X)
    expected = np.log([0.1, 0.9]) - np.log(np.bincount(y) / len(y))
    assert_allclose(np.diff(shift), np.diff(expected).item())


def test_sample_weight_reaches_the_priors_and_the_densities():
    weights = 1 + np.arange(len(X)) % 4
    fit = MRFClassifier(GaussianMRF(method="exact")).fit(X, y, sample_weight=weights)
    assert_allclose(fit.class_prior_, np.bincount(y, weights) / weights.sum())
    for label, density in enumerate(fit.estimators_):
        expected = np.average(X, axis=0, weights=weights * (y == label))
        assert_allclose(density.location_, expected)


def test_random_state_seeds_only_a_density_without_a_seed():
    def weights(outer, inner):
        density = RestrictedBoltzmannMachine(
            1, method="pcd", n_iter=1, random_state=inner
        )
        fit = MRFClassifier(density, random_state=outer).fit(two_clusters(40), y)
        return fit.estimators_[0].components_

    assert distance(weights(1, None), weights(1, None)) == 0
    assert distance(weights(1, None), weights(2, None)) > 0
    assert distance(weights(1, 5), weights(2, 5)) == 0


@pytest.mark.parametrize("metric", ["euclidean", "cityblock", "cosine"])
@pytest.mark.parametrize("n_neighbors", [2, 6])
def test_each_row_links_to_its_nearest_neighbours_by_the_metric(metric, n_neighbors):
    fit = HarmonicClassifier("knn", n_neighbors=n_neighbors, metric=metric).fit(X, y)
    ranks = cdist(X, X, metric).argsort(axis=1).argsort(axis=1)
    near = (ranks > 0) & (ranks <= n_neighbors)
    assert ((fit.graph_.toarray() > 0) == (near | near.T)).all()


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_one_neighbour_predicts_the_nearest_rows_label(metric):
    new = np.random.default_rng(1).normal(size=(50, 5))
    fit = HarmonicClassifier("knn", n_neighbors=1, metric=metric).fit(X, y)
    assert (fit.predict(new) == y[cdist(new, X, metric).argmin(axis=1)]).all()


def test_score_weighs_the_labelled_rows():
    rows = [[0], [1], [9], [10]]
    fit = HarmonicClassifier("knn", n_neighbors=1).fit(rows, [0, -1, -1, 1])
    assert fit.score(rows, [0, 1, -1, 1], sample_weight=[1, 6, 50, 3]) == 0.4
