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
from scipy.sparse.csgraph import connected_components, reverse_cuthill_mckee

from .._utils.edges import edge_keys
from .._utils.types import Bools, Floats, Ints
from .._utils.wide import at_pairs, pair_matrix
from ._search import GraphSearch, Regressions, Selected, content_order

#: In more rows, stand-ins cannot hide a hub's worth from all of its leaves.
AMPLE_ROWS = 300
# A hub is the closest column to so many others.
_LEAST_LEAVES = 4
# The columns choose again so many times, each time drawn to those with more leaves.
_CHOICES = 3
# A leaf's hub is among so many of its closest columns.
_N_CLOSEST = 8


def spokes_among(partners: Ints, worths: Floats, cost: float) -> Ints:
    """Return a row ``(leaf, hub)`` for each column whose best partner is a hub.

    As in preferential attachment, a partner's odds grow with its leaves. Otherwise the
    luckiest of many fellow leaves would often beat their hub.
    """
    nodes = np.arange(len(worths))
    n_leaves = np.zeros(len(nodes), dtype=np.intp)
    for _ in range(_CHOICES):
        best = nodes, (worths + 2 * np.log1p(n_leaves)[partners]).argmax(axis=1)
        chosen = np.broadcast_to(partners, worths.shape)[best]
        pays = worths[best] > cost
        n_leaves = np.bincount(chosen[pays], minlength=len(nodes))
    leaves = np.flatnonzero(pays & (n_leaves[chosen] >= _LEAST_LEAVES))
    return np.column_stack([leaves, chosen[leaves]])


def _graph_of(edges: Ints, n_nodes: int) -> sparse.csr_array:
    return pair_matrix(edges, np.ones(len(edges), dtype=bool), n_nodes)


def _dependants(edges: Ints, is_hub: Bools) -> Bools:
    """Return the nodes that lie on no path between two hubs."""
    p = len(is_hub)
    others = _graph_of(edges[~is_hub[edges].any(axis=1)], p)
    _, parts = connected_components(others)
    arcs = np.vstack([edges, edges[:, ::-1]])
    nodes, hubs = arcs[is_hub[arcs[:, 1]]].T
    touching = np.unique(np.column_stack([parts[nodes], hubs]), axis=0)[:, 0]
    return ~is_hub & (np.bincount(touching, minlength=p) < 2)[parts]


class HubSearch(GraphSearch):
    """A search in which hubs judge only each other, and without their own leaves.

    If they ``share_leaves``, every other node is regressed on all of them.
    """

    def __init__(
        self, pairs: Ints, is_hub: Bools, fdr: float, share_leaves: bool = False
    ) -> None:
        super().__init__(pairs, len(is_hub), fdr, is_hub)
        self._is_hub = is_hub
        self._share_leaves = share_leaves

    def _without_dependants(
        self, regressions: Regressions, chosen: Bools
    ) -> Regressions:
        counts = ~_dependants(self._pairs[chosen], self._is_hub)

        def worths(node: int, candidates: NDArray[np.int32], linked: Bools) -> Floats:
            if self._is_hub[node]:
                linked = linked & counts[candidates]
            elif self._share_leaves:
                # Two leaves that miss a hub would otherwise stand in for it.
                linked = linked | self._is_hub[candidates]
            return regressions.worths(node, candidates, linked)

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


class HubAwareSearch(GraphSearch):
    """A search that goes over to a `HubSearch` once that has found a better graph.

    Its first run must start without edges, which shows each column's closest ones.
    """

    def __init__(self, pairs: Ints, n_nodes: int, fdr: float) -> None:
        super().__init__(pairs, n_nodes, fdr)
        self._n_nodes = n_nodes
        self._from_hubs: HubSearch | None = None
        #: The rows ``(leaf, hub)``, and those for which a search from hubs has failed.
        self._spokes: Ints | None = None
        self._was_tried = np.zeros(0, dtype=bool)

    def __call__(
        self, regressions: Regressions, start: Bools | None = None
    ) -> Selected:
        """Search, and again from the hubs if the graph misses some of their leaves."""
        if self._from_hubs:
            return self._from_hubs(regressions, start)
        if self._spokes is None:
            plain = self._noting_spokes(regressions)
        else:
            plain = super().__call__(regressions, start)
        if not self._misses_leaves(regressions, plain.chosen):
            return plain
        return self._retried(regressions, plain)

    def worths(self, regressions: Regressions, chosen: Bools) -> Floats:
        """Return every pair's worth, as the last search judged it."""
        return (self._from_hubs or super()).worths(regressions, chosen)

    def _cost(self, regressions: Regressions) -> float:
        """Return the price of an edge, in a graph with one for each column."""
        return self.price(regressions, min(self._n_nodes, len(self._pairs)))

    def _noting_spokes(self, regressions: Regressions) -> Selected:
        """Search from no edges, and read the spokes off each node's first worths."""
        partners = np.zeros((self._n_nodes, _N_CLOSEST), dtype=np.int64)
        first_worths = np.full(partners.shape, -np.inf)
        unseen = set(range(self._n_nodes))

        def worths(node: int, candidates: NDArray[np.int32], linked: Bools) -> Floats:
            found = regressions.worths(node, candidates, linked)
            if node in unseen:
                unseen.remove(node)
                best = np.argsort(-found, kind="stable")[:_N_CLOSEST]
                partners[node, : len(best)] = candidates[best]
                first_worths[node, : len(best)] = found[best]
            return found

        noting = copy(regressions)
        noting.worths = worths
        plain = super().__call__(noting)
        cost = self._cost(regressions) if plain.chosen.any() else np.inf
        self._spokes = spokes_among(partners, first_worths, cost)
        self._was_tried = np.zeros(len(self._spokes), dtype=bool)
        return plain

    def _misses_leaves(self, regressions: Regressions, chosen: Bools) -> bool:
        """Return whether a graph may be wrong to lack some spoke not yet tried."""
        assert self._spokes is not None
        if self._was_tried.all():
            return False
        graph = _graph_of(self._pairs[chosen], self._n_nodes)
        is_missed = ~at_pairs(graph, self._spokes) & ~self._was_tried
        self._was_tried |= is_missed
        if regressions.n_samples <= AMPLE_ROWS:
            return bool(is_missed.any())
        for leaf, hub in self._spokes[is_missed].tolist():
            tried = np.union1d(graph[[leaf]].indices, hub).astype(np.int32)
            [worth] = regressions.worths(leaf, tried, tried != hub)[tried == hub]
            if worth > self._cost(regressions):
                return True
        return False

    def _retried(self, regressions: Regressions, plain: Selected) -> Selected:
        """Return the search from the hubs if it is clearly better, else the plain."""
        assert self._spokes is not None
        leaves, hubs = self._spokes.T
        # A column that is no leaf gets a label of its own.
        stars = np.arange(self._n_nodes) + self._n_nodes
        stars[leaves] = hubs
        start = plain.chosen.copy()
        start[start] = np.not_equal(*stars[self._pairs[start].T])
        keys = edge_keys(np.sort(self._spokes), self._n_nodes)
        start[edge_keys(self._pairs, self._n_nodes).searchsorted(keys)] = True
        is_hub = np.isin(np.arange(self._n_nodes), hubs)
        search = HubSearch(self._pairs, is_hub, self._fdr)
        found = search(regressions, start)
        n_more = found.chosen.sum() - plain.chosen.sum()
        order = content_order(regressions.signatures, regressions.names)
        changed = order[np.isin(order, self._pairs[plain.chosen != found.chosen])]
        if len(changed) == 0:
            return plain
        gain = self._deviance(regressions, plain.chosen, changed)
        gain -= self._deviance(regressions, found.chosen, changed)
        if gain <= (n_more + 1) * self._cost(regressions):
            return plain
        self._from_hubs = search
        return plain.jumping_to(start).then(found)

    def _deviance(self, regressions: Regressions, chosen: Bools, nodes: Ints) -> float:
        """Return that of some nodes given the rest, by the chain rule along a graph.

        Each is regressed on its earlier neighbours, in an order that suits a tree. The
        pseudo-likelihood would credit a determined hub with half its leaves' gain.
        """
        graph = _graph_of(self._pairs[chosen], self._n_nodes)
        inside = graph[nodes][:, nodes].sorted_indices()
        order = nodes[reverse_cuthill_mckee(inside, symmetric_mode=True)[::-1]]
        is_given = ~np.isin(np.arange(self._n_nodes), nodes)
        deviance = 0.0
        for node in order.tolist():
            neighbours = graph[[node]].indices
            deviance += regressions.deviance(node, neighbours[is_given[neighbours]])
            is_given[node] = True
        return deviance
