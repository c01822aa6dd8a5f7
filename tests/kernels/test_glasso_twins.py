"""The graphical lasso's screening, starts and storage, against plain NumPy."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.sparse import csgraph

from sklearn_mrf import graphs
from sklearn_mrf._kernels.graphical_lasso import (
    Dual,
    components,
    thresholded,
    upper_triangle,
)
from sklearn_mrf._kernels.inverse import invert
from sklearn_mrf.learning import graphical_lasso, graphical_lasso_path


def correlations(p):
    return np.corrcoef(np.random.default_rng(p).normal(size=(p, 100)))


@pytest.mark.parametrize("is_matrix", [False, True])
def test_what_lies_beyond_the_penalties(is_matrix):
    S = correlations(301)
    penalty = 0.25 + 0.1 * S**2 if is_matrix else np.array([[0.28]])
    soft = S - S.clip(-penalty, penalty)
    np.fill_diagonal(soft, 1)
    labels = csgraph.connected_components(soft != 0)[1]
    firsts = np.unique(labels, return_index=True)[1]
    assert_array_equal(components(S, penalty), firsts[labels])
    for dtype in (np.float32, np.float64):
        assert_allclose(thresholded(S, penalty, np.ones(301), dtype), soft, atol=1e-7)
    assert thresholded(S, penalty / 100, np.ones(301), np.float64) is None
    upper = sparse.csr_array(upper_triangle(soft), shape=S.shape)
    assert_array_equal(upper.toarray(), np.triu(soft))


@pytest.mark.parametrize("overshoot", [0, 0.2])
def test_batched_sweeps_in_either_precision(overshoot):
    S, alpha = correlations(135), 0.08
    start = (1 - alpha) * S + alpha * np.eye(135)
    double, single = (
        Dual(S, np.array([[alpha]]), np.ones(135), start.astype(dtype), None)
        for dtype in (np.float64, np.float32)
    )
    for _ in range(2):
        assert_allclose(*(d.sweep(1e-9, overshoot) for d in (double, single)), 1e-4)
    single.widen()
    assert_array_equal(single.W, single.W.T)
    assert_allclose(single.W, double.W, atol=2e-6)


@pytest.mark.parametrize(("unit", "tol"), [(1, 1e-11), (1e-8, 1e-4), (1e60, 1e-4)])
def test_single_precision_limits_neither_accuracy_nor_units(unit, tol):
    S, alphas = correlations(140), np.array([0.2, 0.19, 0.18])
    fits = graphical_lasso_path(unit * S, unit * alphas, tol=unit * tol)
    fits.append(graphical_lasso(unit * S, unit * alphas[-1], tol=unit * tol))
    for fit in fits[-2:]:
        K = fit.precision * unit
        gap = np.linalg.inv(K) - S
        limits = alphas[-1] * (1 - np.eye(140))
        assert (np.abs(gap) <= limits + tol).all()
        assert_allclose(gap[K != 0], (limits * np.sign(K))[K != 0], atol=tol, rtol=0)


def test_inverse_of_a_shuffled_grid_with_a_hub():
    graph = graphs.grid(13, 11).toarray()
    graph[7, 8:] = graph[8:, 7] = True
    order = np.random.default_rng(0).permutation(len(graph))
    K = (np.diag(graph.sum(axis=1) + 0.1) - graph)[np.ix_(order, order)]
    C, log_det = invert(K)
    assert_array_equal(C, C.T)
    assert_allclose(C, np.linalg.inv(K))
    assert_allclose(log_det, np.linalg.slogdet(K)[1])
