"""The spring layout: linked nodes near each other, but apart, and off the edges."""

import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from ..._utils.types import Floats, Ints
from ._geometry import TINY, Box, Points, as_points, as_xy, direction, segment_distance

# A step compares all pairs of nodes, so a large network gets fewer.
_MOST_STEPS = 200
_LEAST_STEPS = 50
_PAIR_BUDGET = 3e7
# So many pairs are compared at a time, which stay in the cache.
_CACHED_PAIRS = 2**15
# Of several random starts, the one that ends with the shortest edges is kept.
_MOST_STARTS = 5
_START_BUDGET = 200
# Weights pull by this power, or many weak edges would blur the clusters.
_CONTRAST = 1.5
# The first step's length, in a layout that starts one wide.
_FIRST_STEP = 0.2
# The pull to the middle on all nodes together, against 1 for the strongest edge. It
# keeps loose parts from drifting off and squeezing the rest.
_GRAVITY = 0.5
# In median distances from the middle, over sqrt(n_nodes).
_WIDEST_BAND = 3.0
# The shorter side is stretched as if it were at least this share of the longer one,
# so that a chain's small wiggles are not blown up.
_LEAST_ASPECT = 0.6
# Evenly spaced in the square, n nodes are 2 / sqrt(n) apart. Asking for a little less
# lets the clusters show.
_SPACING = 1.85
# Many partial moves settle, where whole ones would overshoot.
_SPREAD_STEPS = 60
_SPREAD_RATE = 0.3
# Beyond these sizes no move finds a free place, and the edges bend instead.
_MAX_SHIFTED_NODES = 120
_AVOIDED_EDGES_A_NODE = 4
# In spacings: how far a node should be from an edge, and each round's longest move.
_EDGE_ROOM = 0.45
_REACHES = (0.8, 0.6, 0.4, 0.25, 0.12)
_MOVES = np.append(0, np.outer([0.5, 1], np.exp(2j * np.pi * np.arange(9) / 9)))
# Against 1 for a node that sits on the strongest edge.
_CROWDING_COST = 25.0
_MOVING_COST = 0.25
_WEAK_EDGE_COST = 0.2


def spring_layout(n_nodes: int, pairs: Ints, weights: Floats, seed: int) -> Points:
    """Return positions in the square from -1 to 1. A weight's sign plays no part."""
    pulls = np.abs(weights) / np.abs(weights).max()
    spacing = _SPACING / np.sqrt(n_nodes)
    rng = np.random.default_rng(seed % 2**32)
    springs = pulls**_CONTRAST
    n_starts = int(np.clip(_START_BUDGET / n_nodes, 1, _MOST_STARTS))
    starts = [_settle(n_nodes, pairs, springs, rng) for _ in range(n_starts)]
    spread = [_spread(start, spacing) for start in starts]
    positions = min(spread, key=lambda spots: _tension(spots, pairs, springs))
    if n_nodes > _MAX_SHIFTED_NODES:
        return positions
    strongest = np.argsort(-pulls, kind="stable")[: _AVOIDED_EDGES_A_NODE * n_nodes]
    return _shift_off_edges(positions, pairs[strongest], pulls[strongest], spacing)


def _settle(
    n_nodes: int, pairs: Ints, pulls: Floats, rng: np.random.Generator
) -> Points:
    """Run Fruchterman and Reingold's forces, with steps that shrink to nothing."""
    positions = rng.random(n_nodes) + 1j * rng.random(n_nodes)
    length = 1 / np.sqrt(n_nodes)
    n_steps = int(np.clip(_PAIR_BUDGET / n_nodes**2, _LEAST_STEPS, _MOST_STEPS))
    for step in np.linspace(_FIRST_STEP, 0, n_steps, endpoint=False):
        positions -= positions.mean()
        chords = positions[pairs[:, 1]] - positions[pairs[:, 0]]
        forces = _on_both_ends(pulls * chords * np.abs(chords), pairs, n_nodes)
        forces -= _GRAVITY / n_nodes * positions * np.abs(positions)
        forces += length**3 * _repulsion(positions)
        positions += step * direction(forces)
    return _fill_square(_gather(positions))


def _gather(positions: Points) -> Points:
    """Close any wide, empty band between the middle and the loose parts round it."""
    positions = positions - positions.mean()
    radii = np.abs(positions)
    order = np.argsort(radii)
    widest = _WIDEST_BAND * np.median(radii) / np.sqrt(len(radii))
    radii[order] = np.minimum(np.diff(radii[order], prepend=0), widest).cumsum()
    return radii * direction(positions)


def _tension(positions: Points, pairs: Ints, springs: Floats) -> float:
    """Return how long the edges are for the layout's size."""
    lengths = np.abs(positions[pairs[:, 0]] - positions[pairs[:, 1]])
    return float(springs @ lengths**2 / positions.var())


def _repulsion(positions: Points) -> Points:
    """Return the sum of the pushes on each node, which fall as one over distance."""
    xy = as_xy(positions)
    pushes = np.empty_like(positions)
    n_rows = max(_CACHED_PAIRS // len(xy), 1)
    for first in range(0, len(xy), n_rows):
        part = slice(first, first + n_rows)
        closeness = cdist(xy[part], xy, "sqeuclidean")
        closeness += TINY
        np.reciprocal(closeness, out=closeness)
        np.fill_diagonal(closeness[:, part], 0)
        pushes[part] = positions[part] * closeness.sum(axis=1)
        pushes[part] -= as_points(closeness @ xy)
    return pushes


def _on_both_ends(forces: Points, pairs: Ints, n_nodes: int) -> Points:
    """Sum forces on the pairs' first nodes, and their opposites on the second."""
    total = np.zeros(n_nodes, dtype=np.complex128)
    np.add.at(total, pairs[:, 0], forces)
    np.subtract.at(total, pairs[:, 1], forces)
    return total


def _fill_square(positions: Points) -> Points:
    """Centre the positions, and stretch them towards [-1, 1] on both axes."""
    box = Box.around(positions)
    span = np.array([box.width, box.height])
    scale = np.maximum(span, _LEAST_ASPECT * span.max())
    return as_points(2 * as_xy(positions - box.centre) / scale)


def _spread(positions: Points, spacing: float) -> Points:
    """Push apart the pairs that are closer than an even spacing allows."""
    for _ in range(_SPREAD_STEPS):
        close = KDTree(as_xy(positions)).query_pairs(spacing, output_type="ndarray")
        gaps = positions[close[:, 0]] - positions[close[:, 1]]
        pushes = _on_both_ends(spacing * direction(gaps) - gaps, close, len(positions))
        moved = as_xy(positions + _SPREAD_RATE * pushes)
        positions = as_points(moved.clip(-1, 1))
    return positions


def _shift_off_edges(
    positions: Points, pairs: Ints, pulls: Floats, spacing: float
) -> Points:
    """Move one node at a time to the nearby spot where edges and nodes meet least."""
    home = positions / spacing
    positions = home.copy()
    costs = _WEAK_EDGE_COST + pulls
    for reach in _REACHES:
        for node in range(len(positions)):
            spots = as_xy(positions[node] + reach * _MOVES)
            spots = as_points(spots.clip(-1 / spacing, 1 / spacing))
            cost = _contact(spots, node, positions, pairs, costs)
            cost += _MOVING_COST * np.abs(spots - home[node]) ** 2
            positions[node] = spots[cost.argmin()]
    return _fill_square(positions)


def _contact(
    spots: Points, node: int, positions: Points, pairs: Ints, costs: Floats
) -> Floats:
    """Return how much a node at each spot, and its edges, would touch the others."""
    own = (pairs == node).any(axis=1)
    spots = spots[:, None]
    to_edges = segment_distance(spots, *positions[pairs[~own]].T)
    cost = _shortfall(to_edges, _EDGE_ROOM) @ costs[~own]

    neighbours = pairs[own].sum(axis=1) - node
    from_own = segment_distance(positions[:, None, None], spots, positions[neighbours])
    from_own[node] = np.inf
    from_own[neighbours, :, np.arange(len(neighbours))] = np.inf
    cost += _shortfall(from_own, _EDGE_ROOM).sum(axis=0) @ costs[own]

    to_nodes = np.abs(spots - np.delete(positions, node))
    return cost + _CROWDING_COST * _shortfall(to_nodes, 1).sum(axis=1)


def _shortfall(distances: Floats, wanted: float) -> Floats:
    return np.maximum(1 - distances / wanted, 0) ** 2
