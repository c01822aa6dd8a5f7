"""Maximum likelihood on a known graph, with columns so correlated that sweeps crawl."""

import networkx as nx
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import signal

from sklearn_mrf import GaussianMRF, graphs
from sklearn_mrf.learning._gaussian._newton import newton_fit


def strong_chain(n, p, correlation):
    shocks = np.random.default_rng(0).standard_normal((n, p))
    shocks[:, 1:] *= np.sqrt(1 - correlation**2)
    return signal.lfilter([1], [1, -correlation], shocks)


@pytest.mark.parametrize(("size", "stride"), [(2, 1), (30, 1), (60, 20), (50, 50)])
def test_a_chordal_graph_gets_its_closed_form(size, stride):
    X = strong_chain(300, 100, 0.99)
    S = np.cov(X.T, bias=True)
    graph = np.zeros(S.shape, dtype=bool)
    # The cliques' inverses, less those of the separators.
    expected = np.zeros(S.shape)
    for first in range(0, 101 - size, stride):
        clique = slice(first, first + size)
        shared = slice(first, first + size - stride if first else 0)
        graph[clique, clique] = True
        expected[clique, clique] += np.linalg.inv(S[clique, clique])
        expected[shared, shared] -= np.linalg.inv(S[shared, shared])
    order = np.random.default_rng(0).permutation(100)
    cells = np.ix_(order, order)
    fit = GaussianMRF("exact", graph=graph[cells]).fit(X[:, order])
    assert fit.n_iter_ == 1
    assert_allclose(fit.precision_, expected[cells], atol=1e-7)


@pytest.mark.parametrize("graph", [graphs.grid(15, 20), nx.cycle_graph(100)])
def test_other_graphs_meet_the_likelihood_equations(graph):
    graph = graphs.as_graph(graph).toarray()
    X = strong_chain(250, len(graph), 0.998)
    K = GaussianMRF("exact", graph=graph).fit(X).precision_
    free = graph | np.eye(len(graph), dtype=bool)
    assert not K[~free].any()
    assert_allclose(np.linalg.inv(K)[free], np.cov(X.T, bias=True)[free], atol=2e-8)


def test_newtons_method_finds_a_fit_only_where_there_is_one():
    free = (graphs.grid(3, 3).toarray() + np.eye(9)) > 0
    X = strong_chain(30, 9, 0.9)
    S = X.T @ X
    solution = newton_fit(S, free, np.zeros((9, 9)), 1e-10)
    assert_allclose(np.linalg.inv(solution.precision)[free], S[free])
    assert newton_fit(np.outer(X[0], X[0]), free, np.eye(9), 1e-3) is None


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("seed", range(6))
def test_nearly_collinear_columns_are_not_refused_as_singular(seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(300, 20))
    for j in range(8, 20):
        terms = X[:, rng.choice(min(j, 14), 3, replace=False)]
        X[:, j] = terms @ rng.choice([-0.75, 0.75], 3) + 0.03 * X[:, j]
    gappy = np.where(rng.random(X.shape) < 0.05, np.nan, X)
    fit = GaussianMRF().fit(gappy)
    assert_allclose(fit.covariance_.diagonal(), X.var(axis=0), rtol=0.1)


@pytest.mark.parametrize("seed", range(4))
def test_newtons_method_fits_a_matrix_of_almost_rank_two(seed):
    rng = np.random.default_rng(seed)
    angles = rng.uniform(0, np.pi, 60)
    S = np.cos(angles[:, None] - angles) + 1e-4 * np.eye(60)
    free = np.triu(rng.random(S.shape) < 0.08, 1)
    free |= free.T | np.eye(60, dtype=bool)
    solution = newton_fit(S, free, np.eye(60), 1e-6)
    assert_allclose(np.linalg.inv(solution.precision)[free], S[free], atol=1e-6)
