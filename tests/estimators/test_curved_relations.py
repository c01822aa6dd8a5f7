"""Skewed measurements, and columns that are functions of others, under defaults."""

import networkx as nx
import numpy as np
import pytest
from sklearn.datasets import load_breast_cancer, load_wine
from statsmodels.datasets import ccard, modechoice

from sklearn_mrf import GaussianMRF, MixedMRF, inference, network

from ..helpers import with_gaps


def normal_chain(n, p, seed, r=0.7):
    R = r ** np.abs(np.subtract.outer(range(p), range(p)))
    return np.random.default_rng(seed).normal(size=(n, p)) @ np.linalg.cholesky(R).T


def with_income(n, seed):
    X = normal_chain(n, 3, seed)
    X[:, 1] = np.exp(X[:, 1])
    return X


def edges_of(fit):
    return np.argwhere(np.triu(fit.adjacency_)).tolist()


@pytest.mark.parametrize(("n", "gaps"), [(500, 0), (5000, 0), (500, 0.1)])
def test_a_skewed_go_between_leaves_no_edge(n, gaps):
    tables = (with_gaps(with_income(n, seed), gaps, seed) for seed in range(10))
    found = [edges_of(GaussianMRF().fit(X)) for X in tables]
    # By chance, about one table in a hundred has the third edge.
    assert found.count([[0, 1], [1, 2]]) >= 9


@pytest.mark.filterwarnings("error")
def test_both_estimators_keep_the_edge_in_their_models():
    X = with_income(1000, 0)
    gaussian, mixed = GaussianMRF().fit(X), MixedMRF().fit(X)
    assert gaussian.undecided_ == mixed.undecided_ == [(0, 2)]
    np.testing.assert_allclose(mixed.weights_, gaussian.partial_correlation_, atol=1e-6)
    assert mixed.score(X) == pytest.approx(gaussian.score(X))
    np.testing.assert_allclose(gaussian.covariance_, np.cov(X.T, ddof=0), rtol=1e-4)
    for fit in gaussian, mixed:
        assert "leaves out 1 selected edge" in network.describe(fit)
        edges = network.bootstrap(fit, X, 5, random_state=0, verbose=0).edges
        assert not (
            (edges["source"] == 0) & (edges["target"] == 2) & (edges["low"] > 0)
        ).any()


def test_discrete_ends_and_an_unevenly_spaced_item():
    X = with_income(2000, 1)
    X[:, 0] = X[:, 0] > 0
    X[:, 2] = np.array([1, 0, 2])[np.digitize(X[:, 2], [-0.5, 0.5])]
    fit = MixedMRF(kinds={2: "nominal"}).fit(X)
    assert (edges_of(fit), fit.undecided_) == ([[0, 1], [1, 2]], [(0, 2)])
    rng = np.random.default_rng(0)
    item = rng.integers(4, size=2000)
    X = 2 * (item == 3)[:, None] + rng.normal(size=(2000, 3))
    X[:, 1] = item
    fit = MixedMRF(kinds={1: "ordinal"}).fit(X)
    assert (edges_of(fit), fit.undecided_) == ([[0, 1], [1, 2]], [(0, 2)])


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_short_lognormal_grids_keep_the_share_of_false_edges():
    grid = nx.to_numpy_array(nx.grid_2d_graph(4, 4))
    root = np.linalg.cholesky(np.linalg.inv(np.eye(16) - 0.28 * grid))
    root /= np.linalg.norm(root, axis=1, keepdims=True)
    tables = np.exp(np.random.default_rng(0).normal(size=(30, 100, 16)) @ root.T)
    found = np.array([GaussianMRF().fit(X).adjacency_ for X in tables])
    n_edges = found.sum(axis=(1, 2)) / 2
    assert n_edges.mean() > 1
    assert np.mean(found[:, grid == 0].sum(axis=1) / 2 / n_edges.clip(1)) <= 0.07


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_strong_edges_of_nearly_uncorrelated_columns_stay():
    X = load_breast_cancer().data
    edges = GaussianMRF().fit(X).adjacency_
    # Texture and symmetry, whose ranks have partial correlations of 0.4 and more.
    assert edges[[1, 1, 8], [8, 28, 21]].all()


def test_real_edges_among_skewed_columns_stay():
    root = np.linalg.cholesky(0.5 + 0.5 * np.eye(4))
    rng = np.random.default_rng(0)
    Z = rng.normal(size=(2000, 4)) @ root.T
    half = np.column_stack([Z[:, :2], np.exp(Z[:, 2:])])
    for X in np.exp(Z), half, rng.exponential(size=Z.shape) @ root.T:
        assert len(edges_of(GaussianMRF().fit(X))) == 6


def test_mild_skew_leaves_the_graph_of_the_covariance_matrix():
    X = load_wine().data
    published = GaussianMRF().fit_covariance(np.cov(X.T), len(X))
    fit = GaussianMRF().fit(X)
    assert (edges_of(fit), fit.undecided_) == (edges_of(published), [])
    assert fit.unexplained_ == []


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("estimator", [GaussianMRF, MixedMRF])
def test_a_monotone_function_is_a_copy(estimator):
    def weights(X):
        table = network.edge_table(estimator().fit(X))
        return table.set_index(["source", "target"])["weight"].to_dict()

    X = ccard.load_pandas().data.rename(columns={"INCOMESQ": "function"})
    alone = weights(X.drop(columns="function"))
    assert ("INCOME", "OWNRENT") in alone
    for column in X["function"], -np.exp(X["INCOME"] / 2).round(2):
        found = weights(X.assign(function=column))
        assert abs(found.pop(("INCOME", "function"))) > 0.7
        assert found == pytest.approx(alone, abs=1e-4)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("estimator", [GaussianMRF, MixedMRF])
def test_a_square_that_a_third_column_needs_is_no_copy(estimator):
    rng = np.random.default_rng(0)
    age = rng.uniform(20, 60, 500)
    wage = rng.normal(size=500) - (age - 40) ** 2 / 100
    assert len(edges_of(estimator().fit(np.column_stack([age, age**2, wage])))) == 3


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_samples_have_the_correlations_of_nearly_dependent_columns():
    X = modechoice.load_pandas().data
    fit = MixedMRF(random_state=0).fit(X)
    draws = inference.sample(fit.model_, 10_000, random_state=0)
    gaps = np.abs(np.corrcoef(np.transpose(draws)) - X.corr().to_numpy())
    assert gaps[fit.adjacency_].max() < 0.05
