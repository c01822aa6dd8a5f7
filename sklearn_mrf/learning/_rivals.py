"""Edges that few rows cannot tell from an edge to a close column, for any family.

Where many columns are nearly alike, a node's regression takes the luckiest of them. Its
worth is large whichever it is, so the level of the tests does not bound such edges.
"""

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.special import expit

from .._utils.types import Bools, Floats, Ints
from ._search import Regressions

#: Edges are set aside if the expected share of stand-ins exceeds this, over fdr.
MATERIAL = 1.5
# Among fewer near copies, as in a chain, the search's own level leaves room for luck.
_MANY_COPIES = 5
# A part of a graph is one of hubs if at most this share of its edges touch none.
_MOST_OTHERS = 0.2


def stand_in_log_odds(
    regressions: Regressions, node: int, end: int, neighbours: Ints, rivals: Ints
) -> float:
    """Return the log odds that a node's neighbour is some rival, and not ``end``."""
    candidates = np.union1d(neighbours, rivals).astype(np.int32)
    is_end = candidates == end
    is_rival = np.isin(candidates, rivals)
    worths = regressions.worths(node, candidates, ~is_rival & ~is_end)
    own = worths[is_end].item()
    if not np.isfinite(own):
        return -np.inf
    return float(np.logaddexp.reduce((worths[is_rival] - own) / 2))


def most_doubtful(chances: Floats, level: float) -> Bools:
    """Return the edges to set aside, for the rest to have at most a mean chance."""
    ranked = np.sort(chances)
    means = ranked.cumsum() / np.arange(1, len(ranked) + 1)
    return chances > ranked[means <= level].max(initial=0)


def _plain_leaves(graph: sparse.csr_array, edges: Ints, is_hub: Bools) -> Ints:
    """Return the leaves of each hub whose part of the graph has few other edges.

    As in preferential attachment, such a hub's odds grow with its leaves. In a lattice
    of near copies, the steadiest column draws leaves too, but leaves many other edges.
    """
    n_parts, parts = connected_components(graph)
    is_other = ~is_hub[edges].any(axis=1)
    n_edges = np.bincount(parts[edges[:, 0]], minlength=n_parts)
    n_others = np.bincount(parts[edges[is_other, 0]], minlength=n_parts)
    is_plain = n_others <= _MOST_OTHERS * n_edges
    return np.diff(graph.indptr) * (is_hub & is_plain[parts])


def rivalled_by_near_copies(
    regressions: Regressions,
    graph: sparse.csr_array,
    edges: Ints,
    near_copies: sparse.csr_array,
    is_hub: Bools,
    fdr: float,
) -> Bools:
    """Return the most doubtful edges, if near copies of their ends rival many."""
    if len(edges) == 0:
        return np.zeros(len(edges), dtype=bool)
    neighbours = np.split(graph.indices, graph.indptr[1:-1])
    alike = np.split(near_copies.indices, near_copies.indptr[1:-1])
    is_crowded = np.diff(near_copies.indptr) >= _MANY_COPIES
    odds = np.full(edges.shape, -np.inf)
    for side, (nodes, ends) in enumerate([edges.T, edges.T[::-1]]):
        # A hub's own regression cannot tell its leaves apart, and need not.
        for k in np.flatnonzero(~is_hub[nodes] & is_crowded[ends]).tolist():
            node, end = int(nodes[k]), int(ends[k])
            rivals = np.setdiff1d(alike[end], [node, *neighbours[node]])
            if len(rivals):
                task = node, end, neighbours[node], rivals
                odds[k, side] = stand_in_log_odds(regressions, *task)
    favours = np.log(_plain_leaves(graph, edges, is_hub).clip(1))[edges].sum(axis=1)
    chances = expit(np.logaddexp(*odds.T) - favours)
    return most_doubtful(chances, fdr) & (chances.mean() > MATERIAL * fdr)
