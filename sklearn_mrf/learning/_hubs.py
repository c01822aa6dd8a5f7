"""Hubs whose leaves a search would link to each other, for any family.

A few strong leaves all but determine their hub, so its regression finds no further leaf
worth anything. That halves a true edge's worth, and two leaves then outbid it. But the
likelihood gains by a leaf what the leaf's own regression does. So where a graph misses
a hub's closest columns, the search is run again from them, and the leaves alone judge.
"""

from copy import copy

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from .._utils.types import Bools, Floats, Ints
from .._utils.wide import graph_of
from ._search import GraphSearch, Regressions, Selected

#: In more rows, stand-ins cannot hide a hub's worth from all of its leaves.
AMPLE_ROWS = 300


def dependants(edges: Ints, is_hub: Bools) -> Bools:
    """Return the nodes that lie on no path between two hubs."""
    p = len(is_hub)
    others = graph_of(edges[~is_hub[edges].any(axis=1)], p)
    _, parts = connected_components(others)
    arcs = np.vstack([edges, edges[:, ::-1]])
    nodes, hubs = arcs[is_hub[arcs[:, 1]]].T
    touching = np.unique(np.column_stack([parts[nodes], hubs]), axis=0)[:, 0]
    return ~is_hub & (np.bincount(touching, minlength=p) < 2)[parts]


class HubSearch(GraphSearch):
    """A search in which hubs judge only each other, and without their own leaves.

    Each row of ``suspects`` marks columns that always stay in that node's regression.
    """

    def __init__(
        self, pairs: Ints, is_hub: Bools, fdr: float, suspects: sparse.csr_array
    ) -> None:
        super().__init__(pairs, len(is_hub), fdr, is_hub)
        self._is_hub = is_hub
        self._suspects = np.split(suspects.indices, suspects.indptr[1:-1])

    def _without_dependants(
        self, regressions: Regressions, chosen: Bools
    ) -> Regressions:
        is_hub = self._is_hub
        regressions = copy(regressions)
        regressions.hubs = is_hub
        counts = ~dependants(self._pairs[chosen], is_hub)
        first_leaves: dict[int, Bools] = {}
        known: dict[tuple[int, bytes], Floats] = {}

        def worths(node: int, candidates: NDArray[np.int32], linked: Bools) -> Floats:
            # Two leaves that miss a hub would otherwise stand in for it.
            held = (candidates[:, None] == self._suspects[node]).any(axis=1)
            if not is_hub[node]:
                return regressions.worths(node, candidates, linked | held)
            # A hub's regression is costly, so it keeps the leaves that it started with.
            leaves = first_leaves.setdefault(node, linked & counts[candidates] | held)
            given = np.where(is_hub[candidates], linked, leaves)
            if (key := (node, given.tobytes())) not in known:
                known[key] = np.array(regressions.worths(node, candidates, given))
            return known[key]

        own = copy(regressions)
        own.worths = worths
        return own

    def __call__(
        self, regressions: Regressions, start: Bools | None = None
    ) -> Selected:
        """Search twice, since the first search shows which nodes join two hubs."""
        assert start is not None
        first = super().__call__(self._without_dependants(regressions, start), start)
        own = self._without_dependants(regressions, first.chosen)
        return first.then(super().__call__(own, first.chosen))
