"""The minimum cut against SciPy's, on whole capacities, which leave many ties."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse
from scipy.sparse import csgraph

from sklearn_mrf import datasets, graphs
from sklearn_mrf._kernels.graph_cut import source_side


def smallest_source_side(edges, halves, excess):
    n = len(excess)
    nodes = np.arange(n)
    tails = np.r_[edges[:, 0], edges[:, 1], np.where(excess > 0, n, nodes)]
    heads = np.r_[edges[:, 1], edges[:, 0], np.where(excess > 0, nodes, n + 1)]
    capacities = np.r_[halves, halves, np.abs(excess)]
    cells = tails.astype(np.int32), heads.astype(np.int32)
    network = sparse.csr_array((capacities, cells), shape=(n + 2, n + 2))
    left = network - csgraph.maximum_flow(network, n, n + 1).flow
    return np.isin(nodes, csgraph.breadth_first_order(left > 0, n)[0])


@pytest.mark.parametrize("shape", [(1, 1), (1, 40), (5, 6), (20, 20), (90, 100)])
def test_the_cut_is_the_smallest_minimum_one(shape):
    rng = np.random.default_rng(0)
    n = shape[0] * shape[1]
    for n_extra in (0, n // 10, n // 2):
        graph = graphs.add_random_edges(graphs.grid(*shape), n_extra, random_state=0)
        edges = graphs.edge_list(graph)
        for share_pulled in (0.05, 0.5, 1):
            halves = rng.integers(0, 5, len(edges))
            excess = rng.integers(-9, 10, n) * (rng.random(n) < share_pulled)
            biases = excess - np.bincount(edges.ravel(), halves.repeat(2), n)
            assert_array_equal(
                source_side(edges, 2.0 * halves, biases.astype(float)),
                smallest_source_side(edges, halves, excess),
            )


@pytest.mark.parametrize("shape", [(1, 1), (1, 4), (4, 1), (2, 2), (3, 5)])
def test_an_image_of_any_shape_pays_for_its_boundary(shape):
    rng = np.random.default_rng(0)
    scores = np.asfortranarray(rng.normal(size=shape))
    model = datasets.segmentation_model(scores, 0.7)
    assert_array_equal(model.edges, graphs.edge_list(model.edges, scores.size))
    for labels in rng.random((10, *shape)) < 0.5:
        boundary = np.diff(labels, axis=0).sum() + np.diff(labels, axis=1).sum()
        expected = scores[labels].sum() - 0.7 * boundary
        assert model.log_potential(labels.ravel()) == pytest.approx(expected)
