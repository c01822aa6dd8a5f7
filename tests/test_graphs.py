import networkx as nx
import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from sklearn_mrf import graphs

NAMES = ["a", "b", "c", "d"]
PATH = [[0, 1], [1, 2]]
MATRIX = np.array([[0, 1, 0, 0], [1, 0, 1, 0], [0, 1, 0, 0], [0, 0, 0, 0]])


def named_graph():
    graph = nx.empty_graph(["d", "c", "b", "a"])
    graph.add_edges_from([("c", "b"), ("a", "b")])
    return graph


@pytest.mark.parametrize(
    "graph",
    [
        MATRIX,
        MATRIX.tolist(),
        -0.3 * np.triu(MATRIX) + np.eye(4),
        sparse.csr_matrix(MATRIX),
        sparse.coo_array(MATRIX > 0),
        nx.from_numpy_array(MATRIX),
        named_graph(),
        named_graph().edges(),
        PATH,
        np.array(PATH),
        np.array(PATH, dtype=float),
        {(2, 1), (0, 1), (1, 0)},
        [("b", "a"), ("b", "c")],
        [["b", "a"], ["b", "c"]],
        pd.DataFrame(MATRIX, NAMES, NAMES).loc[list("dbca"), list("cadb")],
        pd.DataFrame({"source": ["a", "c"], "target": ["b", "b"], "weight": 1}),
    ],
)
def test_every_form_gives_the_same_graph(graph):
    assert graphs.edge_list(graph, names=NAMES).tolist() == PATH
    assert (graphs.as_graph(graph, names=NAMES).toarray() == MATRIX).all()


@pytest.mark.parametrize(
    ("graph", "message"),
    [
        (np.ones((3, 3)), "3 nodes, but there are 4"),
        (np.ones((2, 2)), "2 nodes, but there are 4"),
        (nx.path_graph(5), "5 nodes, but there are 4"),
        (nx.path_graph("abcx"), "Not in the graph: 'd'. Only in the graph: 'x'"),
        ([(0, 4)], "node 4"),
        ([(-1, 2)], "node -1"),
        ([("a", "x")], "node 'x'"),
        ([(0, 1, 2)], "list of pairs"),
        (np.ones((4, 3)), "square"),
        (np.full((4, 4), np.nan), "NaN"),
    ],
)
def test_a_wrong_graph_is_named(graph, message):
    with pytest.raises(ValueError, match=message):
        graphs.as_graph(graph, names=NAMES)


def test_grid_matches_networkx():
    expected = nx.to_numpy_array(nx.grid_2d_graph(3, 5))
    assert (graphs.grid(3, 5).toarray() == expected).all()
    assert graphs.complete(5).nnz == 20
    assert graphs.as_graph([], 3).nnz == 0


def test_random_edges_are_new_and_uniform():
    grid = graphs.grid(2, 3)
    draws = [graphs.add_random_edges(grid, 2, random_state=s) for s in range(800)]
    assert all(draw.nnz == grid.nnz + 4 for draw in draws)
    shares = np.mean([draw.toarray() for draw in draws], axis=0)
    absent = ~grid.toarray() & ~np.eye(6, dtype=bool)
    assert np.abs(shares[absent] - 2 / 8).max() < 0.06
    with pytest.raises(ValueError, match="8 pairs are free"):
        graphs.add_random_edges(grid, 9)


@pytest.mark.parametrize("seed", range(5))
def test_moralize_matches_networkx(seed):
    arcs = np.triu(np.random.default_rng(seed).random((9, 9)) < 0.3, 1)
    dag = nx.from_numpy_array(arcs, create_using=nx.DiGraph)
    expected = nx.to_numpy_array(nx.moral_graph(dag), range(9), weight=None)
    assert (graphs.moralize(dag).toarray() == expected).all()
    assert (graphs.moralize(arcs).toarray() == expected).all()


@pytest.mark.parametrize("graph", [[(0, 1), (1, 2), (2, 0)], nx.path_graph(3)])
def test_moralize_needs_a_dag(graph):
    with pytest.raises(ValueError, match="acyclic"):
        graphs.moralize(graph)
