"""A fitted network as a table, and as a networkx graph."""

from collections.abc import Hashable, Sequence
from typing import Any

import networkx as nx
import numpy as np
import pandas as pd

from .._utils.types import Bools, Floats, Ints
from ..estimators import weighted_graph
from ..models import Network, nominal_among


def node_index(labels: Sequence[Hashable]) -> pd.Index:
    """Return the index of a table that has one row a node."""
    return pd.Index(list(labels), name="node", tupleize_cols=False)


def on_nodes(network: Network, labels: Sequence[Hashable]) -> Network:
    """Return a network on other nodes, matched by label. Any new one is isolated."""
    if network.labels == labels:
        return network
    position = {label: k for k, label in enumerate(labels)}
    places = np.array([position.get(label, -1) for label in network.labels])
    ends = np.sort(places[network.edges], axis=1)
    order = np.lexsort(ends.T[::-1])
    kept = order[ends[order, 0] >= 0]
    return network._replace(
        labels=tuple(labels),
        edges=ends[kept],
        weights=network.weights[kept],
        nominal=nominal_among(labels, [network]),
        patterns=None,
    )


def pair_table(
    labels: Sequence[Hashable],
    pairs: Ints,
    weights: Floats,
    nominal: Bools | None = None,
) -> pd.DataFrame:
    """Return ``source``, ``target`` and ``weight``, and ``signed`` if it applies."""
    index = pd.Index(list(labels), tupleize_cols=False)
    source = index[pairs[:, 0]]
    target = index[pairs[:, 1]]
    table = pd.DataFrame({"source": source, "target": target, "weight": weights})
    if nominal is not None:
        table["signed"] = ~nominal[pairs].any(axis=1)
    return table


def edge_table(estimator: Any) -> pd.DataFrame:
    """Return the non-zero edges of a network.

    Parameters
    ----------
    estimator : fitted estimator, pipeline or search, or model
        Binary models give their weights, and Gaussian ones partial correlations.
        Mixed ones give sizes on the scale of a partial correlation.

    Returns
    -------
    DataFrame
        With ``source``, ``target`` and ``weight``, in the order of the columns. A mixed
        network also has ``signed``, which is False for an edge to a nominal node: its
        weight is a size, and has no sign.

    Examples
    --------
    >>> from sklearn_mrf import BinaryModel, network
    >>> network.edge_table(BinaryModel([[0, 2], [2, 0]], [0, 0], names=["a", "b"]))
      source target  weight
    0      a      b     2.0
    """
    graph = weighted_graph(estimator)
    return pair_table(graph.labels, graph.edges, graph.weights, graph.nominal)


def to_networkx(estimator: Any) -> nx.Graph:
    """Return a network as a networkx graph, isolated nodes included.

    Parameters
    ----------
    estimator : fitted estimator, pipeline or search, or model
        As in :func:`edge_table`.

    Returns
    -------
    networkx.Graph
        Each edge has a ``weight``, and a ``distance`` of ``1 / |weight|``. In a mixed
        network it also has ``signed``, as in :func:`edge_table`.
    """
    return networkx_graph(weighted_graph(estimator))


def networkx_graph(network: Network) -> nx.Graph:
    """Return the graph that :func:`to_networkx` describes."""
    labels, edges, weights, _, nominal, *_ = network
    graph = nx.Graph()
    graph.add_nodes_from(labels)
    for (i, j), weight in zip(edges.tolist(), weights.tolist(), strict=True):
        graph.add_edge(labels[i], labels[j], weight=weight, distance=1 / abs(weight))
        if nominal is not None:
            graph.edges[labels[i], labels[j]]["signed"] = not (nominal[i] or nominal[j])
    return graph
