"""Node centrality, as R's qgraph and bootnet define it."""

from collections.abc import Sequence
from typing import Any

import networkx as nx
import pandas as pd

from .._utils.options import check_choice
from ._tables import to_networkx


def _strength(graph: nx.Graph) -> list[float]:
    return [sum(abs(edge["weight"]) for edge in graph[node].values()) for node in graph]


def _expected_influence(graph: nx.Graph) -> list[float]:
    return [total for _, total in graph.degree(weight="weight")]


def _closeness(graph: nx.Graph) -> list[float]:
    if len(graph) < 2 or not nx.is_connected(graph):
        return [0.0] * len(graph)
    paths = nx.all_pairs_dijkstra_path_length(graph, weight="distance")
    return [1 / sum(lengths.values()) for _, lengths in paths]


def _betweenness(graph: nx.Graph) -> list[float]:
    shares = nx.betweenness_centrality(graph, normalized=False, weight="distance")
    return [2 * shares[node] for node in graph]


MEASURES = {
    "strength": _strength,
    "expected_influence": _expected_influence,
    "closeness": _closeness,
    "betweenness": _betweenness,
}


def read_measures(measures: Sequence[str] | None) -> list[str]:
    """Return the chosen measures' names; None is all of them."""
    names = (
        list(MEASURES)
        if measures is None
        else [measures]
        if isinstance(measures, str)
        else list(measures)
    )
    for name in names:
        check_choice("measure", name, MEASURES)
    return names


def centrality(estimator: Any, measures: Sequence[str] | None = None) -> pd.DataFrame:
    """Return how central each node of a network is.

    Parameters
    ----------
    estimator : fitted estimator or model
        As in :func:`edge_table`.
    measures : sequence of str, optional
        By default all four. ``"strength"`` is a node's sum of ``|w|``, and
        ``"expected_influence"`` its sum of w. With ``1 / |w|`` as distance,
        ``"closeness"`` is one over its summed distances to the others, which is zero
        throughout a disconnected graph, and ``"betweenness"`` counts the ordered
        pairs whose shortest path crosses it.

    Returns
    -------
    DataFrame
        One row a node, and one column a measure.
    """
    graph = to_networkx(estimator)
    columns = {name: MEASURES[name](graph) for name in read_measures(measures)}
    return pd.DataFrame(
        columns, pd.Index(list(graph), name="node", tupleize_cols=False), dtype=float
    )
