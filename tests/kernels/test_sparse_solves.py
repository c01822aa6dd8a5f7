"""The sparse factor and the multigrid solver, against dense linear algebra."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.sparse import csgraph

from sklearn_mrf import graphs
from sklearn_mrf._utils.cholesky import Cholesky, analyse
from sklearn_mrf._utils.multigrid import Multigrid

N = 529


def links_of(shape, rng):
    """Return one direction of each edge."""
    later = np.repeat(np.arange(1, N), 3)
    if shape == "grid":
        return sparse.triu(graphs.grid(23, 23)).nonzero()
    if shape == "random":
        return later, rng.integers(0, later)
    if shape == "hubs":
        return later, (later * rng.random(len(later)) ** 8).astype(int)
    if shape == "chain":
        return later, later - 1
    if shape == "pieces":
        return later, later // 7 * 7
    # Wider than one supernode may be.
    return np.triu_indices(220, 1)


@pytest.fixture(params=["grid", "random", "hubs", "chain", "pieces", "clique"])
def matrix(request):
    """A Laplacian with weights over four decades, tied down once in each component."""
    rng = np.random.default_rng(0)
    weights = np.zeros((N, N))
    i, j = links_of(request.param, rng)
    weights[i, j] = 10 ** rng.uniform(-2, 2, len(i))
    dense = csgraph.laplacian(weights + weights.T)
    _, component = csgraph.connected_components(sparse.csr_array(dense))
    _, anchors = np.unique(component, return_index=True)
    dense[anchors, anchors] += 1
    return dense


def test_the_factor_matches_the_dense_inverse(matrix):
    factor = Cholesky(analyse(sparse.csr_array(matrix)), 0)
    inverse = np.linalg.inv(matrix)
    assert_allclose(factor.log_determinant, np.linalg.slogdet(matrix)[1])
    cells = matrix.nonzero()
    assert_allclose(factor.inverse_entries(*cells, overwrite=False), inverse[cells])
    for count in (1, N):
        assert_allclose(factor.solve(np.eye(N, count)), inverse[:, :count], atol=1e-10)
    root = factor.colour(np.eye(N))
    assert_allclose(root @ root.T, inverse, atol=1e-10)


@pytest.mark.parametrize("count", [1, 2, 3])
def test_multigrid_matches_the_dense_solve_in_few_steps(matrix, count):
    right = np.random.default_rng(1).standard_normal((N, count))
    right *= [1e150, 0, 1e-150][:count]
    batches = []

    def may_go_on(n_steps):
        batches.append(n_steps)
        return sum(batches) < 100

    found = Multigrid(sparse.csr_array(matrix)).solve(right, may_go_on)
    truth = np.linalg.solve(matrix, right)
    assert (abs(found - truth) <= 1e-9 * abs(truth).max(axis=0)).all()


def test_a_shuffled_tree_gets_an_order_without_fill():
    rng = np.random.default_rng(0)
    nodes = rng.permutation(2000)
    parents = nodes[rng.integers(0, np.arange(1, 2000))]
    tree = sparse.csr_array((np.ones(1999), (nodes[1:], parents)), (2000, 2000))
    upper = analyse(tree + tree.T + sparse.eye_array(2000)).upper
    assert np.diff(upper.indptr).max() == 2
