"""Sparse Gaussian models that are large enough to be solved by iteration."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse, stats
from scipy.sparse import csgraph
from scipy.sparse.linalg import spsolve

from sklearn_mrf import GaussianModel, HarmonicClassifier, graphs, inference
from sklearn_mrf._utils import cholesky

SIDE = 40
N = SIDE**2
GRID = sparse.csr_array(graphs.grid(SIDE, SIDE), dtype=float)
LAPLACIAN = sparse.csr_array(csgraph.laplacian(GRID))
IDENTITY = sparse.eye_array(N)
EVIDENCE = {0: 1.0, 777: -2.0, N - 1: 3.0}


def rescaled(scales):
    return sparse.diags_array(scales) @ LAPLACIAN @ sparse.diags_array(scales)


PRECISIONS = {
    "laplacian": LAPLACIAN,
    "signed": rescaled(np.random.default_rng(0).choice([-1.0, 1], N)),
    "in many units": rescaled(10 ** np.random.default_rng(0).uniform(-3, 3, N)),
    "smooth": (LAPLACIAN + IDENTITY) @ (LAPLACIAN + IDENTITY),
    "thin plate": LAPLACIAN @ LAPLACIAN,
}


@pytest.fixture
def no_room(monkeypatch):
    """Make every factor of these models too large."""
    monkeypatch.setattr(cholesky, "_MAX_ENTRIES", 5 * N)


@pytest.mark.parametrize("name", PRECISIONS)
def test_the_mean_solves_the_system(name):
    K = sparse.csr_array(PRECISIONS[name])
    free = np.setdiff1d(np.arange(N), list(EVIDENCE))
    pull = K[free][:, list(EVIDENCE)] @ np.array(list(EVIDENCE.values()))
    truth = spsolve(K[free][:, free], -pull)
    found = inference.marginals(GaussianModel(K), EVIDENCE).nodes[free]
    assert_allclose(found, truth, rtol=1e-7, atol=1e-9)


def test_a_weakly_tied_half_follows_its_ties():
    """Residuals are tiny from the start, so they cannot say when to stop."""
    ties = sparse.coo_array(([1e-9, 3e-9], ([0, 1], [N, N + 5])), (2 * N, 2 * N))
    graph = sparse.block_diag([GRID, GRID]) + ties + ties.T
    model = GaussianModel(csgraph.laplacian(graph))
    found = inference.marginals(model, {0: 0.0, 1: 1.0}).nodes
    assert_allclose(found[N:], 0.75, atol=1e-4)


@pytest.mark.parametrize(
    "K", [LAPLACIAN, LAPLACIAN - 1e-3 * IDENTITY, PRECISIONS["in many units"]]
)
def test_an_improper_model_is_refused_without_evidence(K):
    with pytest.raises(ValueError, match="not positive definite"):
        inference.marginals(GaussianModel(K))


def test_a_stored_zero_ties_nothing_down():
    K = sparse.block_diag([LAPLACIAN, [[1.0]]], format="coo")
    cells = np.append(K.row, [0, N]), np.append(K.col, [N, 0])
    model = GaussianModel(sparse.csr_array((np.append(K.data, [0, 0]), cells)))
    with pytest.raises(ValueError, match="not positive definite"):
        inference.marginals(model)


def test_deviations_of_a_long_brownian_bridge():
    n = 60_000
    model = GaussianModel(csgraph.laplacian(graphs.grid(1, n + 1).astype(float)))
    found = inference.marginals(model, {0: 0.0, n: 0.0}, return_std=True)
    t = np.arange(n + 1.0)
    assert_allclose(found.std**2, t * (n - t) / n, rtol=1e-6)
    assert_allclose(found.edges, t[:-1] * (n - t[1:]) / n, rtol=1e-6)


def test_without_room_for_a_factor_means_are_still_found(no_room):
    model = GaussianModel(PRECISIONS["smooth"])
    means = inference.marginals(model, EVIDENCE).nodes
    assert_allclose(np.delete(model.precision @ means, list(EVIDENCE)), 0, atol=1e-8)
    with pytest.raises(ValueError, match=r"1597 unobserved nodes.*limit of 4 GiB"):
        inference.marginals(model, EVIDENCE, return_std=True)
    with pytest.raises(ValueError, match="not positive definite"):
        inference.marginals(GaussianModel(LAPLACIAN - 0.1 * IDENTITY))


def test_without_room_for_a_factor_samples_are_still_exact(no_room):
    K = PRECISIONS["signed"] + sparse.diags_array(np.linspace(0, 4, N))
    draws = inference.sample(GaussianModel(K), 200, random_state=0)
    # Each node's x_i (K x)_i has mean 1, and x'Kx is chi-squared.
    terms = draws * (draws @ K)
    assert stats.kstest(terms.sum(axis=1), "chi2", (N,)).pvalue > 1e-3
    assert_allclose(terms.reshape(200, 4, -1).mean(axis=(0, 2)), 1, atol=0.03)


def test_many_classes_on_a_shuffled_graph():
    n = 150**2
    order = np.random.default_rng(0).permutation(n)
    graph = sparse.csr_array(graphs.grid(150, 150), dtype=float)[order][:, order]
    labels = np.where(np.arange(n) < 600, np.arange(n) % 6, -1)
    chances = HarmonicClassifier("precomputed").fit(graph, labels).label_distributions_
    assert_allclose(chances[:600], np.eye(6)[labels[:600]])
    assert_allclose((csgraph.laplacian(graph) @ chances)[600:], 0, atol=1e-9)
