"""Edges between parts of a graph that a search of few rows has left apart.

A pair's worth is measured given its ends' neighbours, which in a strong chain hides
half of it. But if no path joins the ends, the likelihood gains their whole deviance,
given nothing. Left apart, two columns that correlate by 0.8 would be independent.
"""

import numpy as np
from scipy.cluster.hierarchy import DisjointSet
from scipy.sparse.csgraph import connected_components

from ..._utils.types import Bools
from .._search import Regressions, price

# Given its neighbours, each end must still find a bridge worth this share of the first
# edge's price. A stand-in is worth next to nothing to one of them.
_LEAST_SHARE = 1 / 3


def with_bridges(
    regressions: Regressions, graph: Bools, allowed: Bools, fdr: float
) -> Bools:
    """Join a graph's parts by their closest pairs, if those pay the first price."""
    n_parts, parts = connected_components(graph)
    is_open = allowed & (parts[:, None] != parts)
    if not is_open.any():
        return graph
    terms = allowed.sum() // 2, regressions.n_samples, fdr, regressions.few_rows
    cost = price(1, *terms)
    alone = regressions.unlinked_worths(np.zeros_like(graph), is_open)
    alone = (alone + alone.T) / 2
    is_open &= alone > cost
    given = regressions.unlinked_worths(graph, graph | is_open)
    is_open &= np.minimum(given, given.T) > _LEAST_SHARE * cost
    first, second = np.triu(is_open).nonzero()
    joined = DisjointSet(range(n_parts))
    graph = graph.copy()
    for place in np.argsort(-alone[first, second]):
        i, j = first[place], second[place]
        graph[i, j] = graph[j, i] = joined.merge(parts[i], parts[j])
    return graph
