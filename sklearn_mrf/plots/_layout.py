"""Placing a network's nodes."""

import networkx as nx
import numpy as np

from .._utils.types import Floats, Ints

_MAX_SPREAD_NODES = 400


def spring_layout(n_nodes: int, edges: Ints, weights: Floats, seed: int) -> Floats:
    """Return positions in [-1, 1], with strongly linked nodes near but apart."""
    if n_nodes < 3 or len(edges) == 0:
        return np.array(list(nx.circular_layout(range(n_nodes)).values()))
    graph = nx.empty_graph(n_nodes)
    pulls = np.abs(weights) / np.abs(weights).max()
    graph.add_weighted_edges_from(zip(*edges.T.tolist(), pulls.tolist(), strict=True))
    # A weak tie to a hub keeps loose parts from drifting off and squeezing the rest.
    graph.add_weighted_edges_from(
        (n_nodes, node, 0.5 / n_nodes) for node in range(n_nodes)
    )
    steps = 500 if n_nodes <= _MAX_SPREAD_NODES else 50
    places = nx.spring_layout(graph, iterations=steps, seed=seed % 2**32)
    positions = _fitted(np.array([places[node] for node in range(n_nodes)]))
    return _spread(positions) if n_nodes <= _MAX_SPREAD_NODES else positions


def _fitted(positions: Floats) -> Floats:
    low, span = positions.min(axis=0), np.ptp(positions, axis=0)
    return (2 * (positions - low) - span) / np.maximum(span, 0.6 * span.max())


def _spread(positions: Floats) -> Floats:
    """Push apart the pairs that are closer than an even spacing allows."""
    room = 1.8 / np.sqrt(len(positions))
    for _ in range(100):
        gaps = positions[:, None] - positions
        distances = np.linalg.norm(gaps, axis=2).clip(1e-9)
        push = (gaps * ((room - distances).clip(0) / distances)[:, :, None]).sum(axis=1)
        positions = _fitted(positions + 0.3 * push)
    return positions
