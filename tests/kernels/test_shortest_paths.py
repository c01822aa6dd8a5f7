"""The shortest-path kernel, against networkx."""

import networkx as nx
import numpy as np
import pytest
from numpy.testing import assert_allclose

from sklearn_mrf._kernels.shortest_paths import path_sums

from ..helpers import assert_ctrl_c_ends


def edges_of(graph):
    return np.array(graph.edges, dtype=np.int64).reshape(-1, 2)


@pytest.mark.parametrize("tied", [False, True])
@pytest.mark.parametrize(
    "graph",
    [
        nx.empty_graph(3),
        nx.path_graph(2),
        nx.complete_graph(9),
        nx.convert_node_labels_to_integers(nx.grid_2d_graph(5, 6)),
        nx.gnm_random_graph(40, 30, seed=0),
        nx.gnm_random_graph(40, 150, seed=1),
    ],
)
def test_path_sums(graph, tied):
    rng = np.random.default_rng(0)
    edges = edges_of(graph)
    lengths = rng.uniform(1, 4, len(edges))
    if tied:
        lengths = lengths.round()
    nx.set_edge_attributes(graph, dict(zip(graph.edges, lengths, strict=True)), "d")
    reached = dict(nx.all_pairs_dijkstra_path_length(graph, weight="d"))
    between = nx.betweenness_centrality(graph, normalized=False, weight="d")
    expected = [
        [len(reached[node]), sum(reached[node].values()), 2 * between[node]]
        for node in graph
    ]
    assert_allclose(path_sums(edges, lengths, len(graph)).T, expected, atol=1e-10)


def test_an_edge_that_is_lost_in_rounding():
    edges = edges_of(nx.path_graph(4))
    _, _, betweenness = path_sums(edges, np.array([1e30, 1, 1]), 4)
    assert betweenness.tolist() == [0, 4, 4, 0]


def test_ctrl_c():
    n_nodes = 100_000
    edges = np.column_stack([np.arange(n_nodes - 1), np.arange(1, n_nodes)])
    assert_ctrl_c_ends(lambda: path_sums(edges, np.ones(len(edges)), n_nodes), 0.05)
