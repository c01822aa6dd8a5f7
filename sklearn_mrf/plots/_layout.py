"""Placing a network's nodes."""

import networkx as nx
import numpy as np

from .._utils.types import Floats, Ints

# Each step compares all pairs of nodes, so a larger network gets a rough layout only.
_MAX_SPREAD_NODES = 400
_SPRING_STEPS = 500
_ROUGH_SPRING_STEPS = 50
# The hub's pull on all nodes together, against 1 for the strongest edge.
_HUB_PULL = 0.5
# The shorter side is stretched as if it were at least this share of the longer one,
# so that a chain's small wiggles are not blown up.
_LEAST_ASPECT = 0.6
# Evenly spaced in the square, n nodes are 2 / sqrt(n) apart. Asking for a little less
# lets the clusters show.
_SPACING = 1.8
# Many partial moves settle, where whole ones would overshoot.
_SPREAD_STEPS = 100
_SPREAD_RATE = 0.3
# Stands in for a node's zero distance from itself, which is divided by.
_LEAST_DISTANCE = 1e-9


def spring_layout(n_nodes: int, edges: Ints, weights: Floats, seed: int) -> Floats:
    """Return positions in [-1, 1], with strongly linked nodes near but apart."""
    if n_nodes < 3 or len(edges) == 0:
        return np.array(list(nx.circular_layout(range(n_nodes)).values()))
    small = n_nodes <= _MAX_SPREAD_NODES
    steps = _SPRING_STEPS if small else _ROUGH_SPRING_STEPS
    springs = _springs(n_nodes, edges, weights)
    places = nx.spring_layout(springs, iterations=steps, seed=seed % 2**32)
    positions = _fill_square(np.array([places[node] for node in range(n_nodes)]))
    return _spread(positions) if small else positions


def _springs(n_nodes: int, edges: Ints, weights: Floats) -> nx.Graph:
    """Return the graph of attractions, in which a weight's sign plays no part."""
    graph = nx.empty_graph(n_nodes)
    pulls = np.abs(weights) / np.abs(weights).max()
    graph.add_weighted_edges_from(zip(*edges.T.tolist(), pulls.tolist(), strict=True))
    # A weak tie to a hub keeps loose parts from drifting off and squeezing the rest.
    hub = n_nodes
    for node in range(n_nodes):
        graph.add_edge(hub, node, weight=_HUB_PULL / n_nodes)
    return graph


def _fill_square(positions: Floats) -> Floats:
    """Centre the positions, and stretch them towards [-1, 1] on both axes."""
    low = positions.min(axis=0)
    span = np.ptp(positions, axis=0)
    scale = np.maximum(span, _LEAST_ASPECT * span.max())
    return (2 * (positions - low) - span) / scale


def _spread(positions: Floats) -> Floats:
    """Push apart the pairs that are closer than an even spacing allows."""
    room = _SPACING / np.sqrt(len(positions))
    for _ in range(_SPREAD_STEPS):
        gaps = positions[:, None] - positions
        distances = np.linalg.norm(gaps, axis=2).clip(_LEAST_DISTANCE)
        overlaps = (room - distances).clip(0)
        push = (gaps * (overlaps / distances)[:, :, None]).sum(axis=1)
        positions = _fill_square(positions + _SPREAD_RATE * push)
    return positions
