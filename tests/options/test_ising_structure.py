"""The options of IsingStructure, apart from those that choose its penalty."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.exceptions import ConvergenceWarning

from sklearn_mrf import IsingStructure

from .tables import all_states, binary_chain, distance

PENALISED = ["l1-logistic", "pl", "exact", "glasso"]
X = binary_chain()


def structure(method, alpha=0.01, **options):
    return IsingStructure(method=method, alpha=alpha, **options)


def model_means(fit):
    states = all_states(fit.n_features_in_)
    return np.exp(fit.score_samples(states)) @ states


@pytest.mark.parametrize("alpha", [0.03, "ebic"])
def test_rule_or_adds_the_edges_that_one_regression_finds(alpha):
    rng = np.random.default_rng(0)
    items = rng.random((150, 10)) < rng.beta(2, 2, (150, 1))
    both = structure("l1-logistic", alpha, rule="and").fit(items)
    either = structure("l1-logistic", alpha, rule="or").fit(items)
    assert either.adjacency_.sum() > both.adjacency_.sum() > 0
    assert_allclose(either.weights_[both.adjacency_], both.weights_[both.adjacency_])


@pytest.mark.parametrize("method", PENALISED)
def test_calibrate_matches_the_means_and_keeps_the_edges(method):
    raw = structure(method, calibrate=False).fit(X)
    calibrated = structure(method, calibrate=True).fit(X)
    assert_allclose(model_means(calibrated), X.mean(axis=0), atol=1e-4)
    assert_allclose(calibrated.weights_, raw.weights_)
    assert_allclose(calibrated.intercepts_, raw.biases_)
    # Maximum likelihood matches the means by itself.
    if method != "exact":
        assert distance(model_means(raw), X.mean(axis=0)) > 1e-4


@pytest.mark.parametrize("method", ["stepwise", *PENALISED, "chow-liu"])
def test_graph_forbids_the_strongest_edge(method):
    allowed = [(0, 2), (1, 2), (2, 3)]
    fit = structure(method, graph=allowed).fit(X)
    assert structure(method).fit(X).adjacency_[0, 1]
    assert set(map(tuple, np.argwhere(np.triu(fit.adjacency_)))) <= set(allowed)
    assert fit.adjacency_[1, 2]


@pytest.mark.parametrize("method", PENALISED)
@pytest.mark.parametrize("alpha", [0.002, "ebic"])
def test_a_smaller_tol_comes_closer_to_the_optimum(method, alpha):
    options = {"n_alphas": 4, "min_ratio": 0.1, "gamma": 0, "calibrate": False}
    loose, tight, optimum = (
        structure(method, alpha, tol=tol, **options).fit(X).weights_
        for tol in (1e-2, 1e-7, 1e-9)
    )
    assert distance(tight, optimum) < min(1e-4, distance(loose, optimum) / 10)


@pytest.mark.parametrize("method", ["pl", "exact"])
@pytest.mark.parametrize("max_iter", [1, 2])
def test_max_iter_cuts_each_solve_short(method, max_iter):
    with pytest.warns(ConvergenceWarning, match="max_iter"):
        fit = structure(method, max_iter=max_iter).fit(X)
    assert fit.n_iter_ == max_iter


@pytest.mark.parametrize("alpha", [0.01, "ebic", "cv"])
def test_max_memory_bounds_the_junction_tree(alpha):
    options = {"n_alphas": 3, "min_ratio": 0.1, "n_folds": 2, "random_state": 0}
    assert structure("exact", alpha, max_memory=1e6, **options).fit(X).adjacency_.any()
    with pytest.raises(ValueError, match="too wide"):
        structure("exact", alpha, max_memory=8, **options).fit(X)
