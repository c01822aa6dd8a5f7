"""Node centrality, as R's qgraph and bootnet define it."""

from collections.abc import Sequence
from typing import Any

import networkx as nx
import pandas as pd

from .._utils.options import check_choice
from ..estimators import weighted_graph
from ..models import Network
from ._tables import networkx_graph


def _strength(graph: nx.Graph) -> list[float]:
    """Return, for each node, ``sum_j |w_ij|``."""
    return [sum(abs(edge["weight"]) for edge in graph[node].values()) for node in graph]


def _expected_influence(graph: nx.Graph) -> list[float]:
    """Return, for each node, ``sum_j w_ij``."""
    return [total for _, total in graph.degree(weight="weight")]


def _closeness(graph: nx.Graph) -> list[float]:
    """Return, for each node, ``1 / sum_j d_ij``, which is 0 if any is unreachable."""
    if len(graph) < 2 or not nx.is_connected(graph):
        return [0.0] * len(graph)
    paths = nx.all_pairs_dijkstra_path_length(graph, weight="distance")
    return [1 / sum(lengths.values()) for _, lengths in paths]


def _betweenness(graph: nx.Graph) -> list[float]:
    """Return how many ordered pairs have a shortest path through each node."""
    shares = nx.betweenness_centrality(graph, normalized=False, weight="distance")
    # networkx counts each pair once, and qgraph once in each direction.
    return [2 * shares[node] for node in graph]


MEASURES = {
    "strength": _strength,
    "expected_influence": _expected_influence,
    "closeness": _closeness,
    "betweenness": _betweenness,
}


def read_measures(measures: Sequence[str] | None) -> list[str]:
    """Return the chosen measures' names; None is all of them."""
    if measures is None:
        return list(MEASURES)
    names = [measures] if isinstance(measures, str) else list(measures)
    for name in names:
        check_choice("measure", name, MEASURES)
    return names


def centrality(estimator: Any, measures: Sequence[str] | None = None) -> pd.DataFrame:
    """Return how central each node of a network is.

    Parameters
    ----------
    estimator : fitted estimator, pipeline or search, or model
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
    return centrality_table(weighted_graph(estimator), read_measures(measures))


def centrality_table(network: Network, measures: list[str]) -> pd.DataFrame:
    """Return the table that :func:`centrality` describes."""
    graph = networkx_graph(network)
    columns = {name: MEASURES[name](graph) for name in measures}
    nodes = pd.Index(list(graph), name="node", tupleize_cols=False)
    return pd.DataFrame(columns, nodes, dtype=float)
