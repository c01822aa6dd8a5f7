"""Hubs whose leaves a search would link to each other, for any family.

A few strong leaves all but determine their hub, so its regression finds no further leaf
worth anything. That halves a true edge's worth, and two leaves then outbid it. But the
likelihood gains by a leaf what the leaf's own regression does. So where a graph misses
a hub's closest columns, the search is run again from them, and the leaves alone judge.
"""

from copy import copy
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from .._utils.edges import edge_keys
from .._utils.types import Bools, Floats, Ints
from .._utils.wide import at_pairs, pair_matrix
from ._rivals import rivalled_by_near_copies
from ._search import GraphSearch, Regressions, Selected

#: In more rows, stand-ins cannot hide a hub's worth from all of its leaves.
AMPLE_ROWS = 300
# A hub is the closest column to so many others.
_LEAST_LEAVES = 4
# The columns choose again so many times, each time drawn to those with more leaves.
_CHOICES = 3
# A leaf's hub is among so many of its closest columns.
_N_CLOSEST = 8
# An edge may stand in for a spoke if, beside that, it is worth this share of its price.
_STAND_IN_SHARE = 0.3
# Gaps are filled better from search to search, so hubs get so many tries.
_MOST_TRIES = 3
# A hub is borne out if it keeps so many leaves,
_MANY_LEAVES = 12
# or so many that have fewer than so many other edges each. Near copies need fewer.
_PENDANT_LEAVES = 7
_MOST_OTHER_EDGES = 0.5
# A near copy is worth this much a row. In a binary pair, that is the square of phi.
_NEAR_COPY = 0.5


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


def _marking(rows: Ints, columns: Ints, n_nodes: int) -> sparse.csr_array:
    return sparse.csr_array((np.ones(len(rows)), (rows, columns)), (n_nodes, n_nodes))


def _dependants(edges: Ints, is_hub: Bools) -> Bools:
    """Return the nodes that lie on no path between two hubs."""
    p = len(is_hub)
    others = _graph_of(edges[~is_hub[edges].any(axis=1)], p)
    _, parts = connected_components(others)
    arcs = np.vstack([edges, edges[:, ::-1]])
    nodes, hubs = arcs[is_hub[arcs[:, 1]]].T
    touching = np.unique(np.column_stack([parts[nodes], hubs]), axis=0)[:, 0]
    return ~is_hub & (np.bincount(touching, minlength=p) < 2)[parts]


def _borne_out(graph: sparse.csr_array, is_hub: Bools, is_tight: Bools) -> Bools:
    """Return the hubs that account for their leaves.

    In a tight lattice, any column stands in for what a whole region has in common. That
    raises the likelihood as a true hub does, but its few leaves keep their own edges.
    """
    is_other = (~is_hub).astype(np.int64)
    n_leaves = graph @ is_other
    n_other_edges = graph @ (n_leaves * is_other)
    are_pendant = n_other_edges < _MOST_OTHER_EDGES * n_leaves
    if_pendant = np.where(is_tight, _LEAST_LEAVES, _PENDANT_LEAVES)
    return is_hub & (n_leaves >= np.where(are_pendant, if_pendant, _MANY_LEAVES))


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


class _Stars(NamedTuple):
    """The hubs that a table's closest pairs suggest."""

    is_hub: Bools
    #: A row ``(leaf, hub)`` for each leaf,
    spokes: Ints
    #: and for any hub that is among a column's closest.
    near_spokes: Ints
    #: Marks each column's near copies, among its closest.
    near_copies: sparse.csr_array

    @property
    def is_tight(self) -> Bools:
        """Which columns have the near copies to be a hub."""
        return self.near_copies.sum(axis=0) >= _LEAST_LEAVES


class HubAwareSearch(GraphSearch):
    """A search that goes over to a `HubSearch` once that bears out its hubs.

    Its first run starts without edges, which shows each column's closest ones.
    """

    def __init__(self, pairs: Ints, n_nodes: int, fdr: float) -> None:
        super().__init__(pairs, n_nodes, fdr)
        self._n_nodes = n_nodes
        self._stars: _Stars | None = None
        self._from_hubs: HubSearch | None = None
        self._n_tries = 0

    def __call__(
        self, regressions: Regressions, start: Bools | None = None
    ) -> Selected:
        """Search, and again from the hubs if the graph misses some of their pairs."""
        if self._from_hubs:
            return self._from_hubs(regressions, start)
        if self._stars is None:
            plain, self._stars = self._with_stars(regressions)
        else:
            plain = super().__call__(regressions, start)
        if self._n_tries == _MOST_TRIES or not self._stars.is_hub.any():
            return plain
        graph = _graph_of(self._pairs[plain.chosen], self._n_nodes)
        task = regressions, graph, self._stars
        if self._misses_leaves(*task) or self._misses_links(*task):
            self._n_tries += 1
            return self._retried(regressions, plain, self._stars)
        return plain

    def worths(self, regressions: Regressions, chosen: Bools) -> Floats:
        """Return every pair's worth, as the last search judged it."""
        if self._from_hubs:
            return self._from_hubs.worths(regressions, chosen)
        return super().worths(regressions, chosen)

    def rivalled(self, regressions: Regressions, chosen: Bools) -> Ints:
        """Return the edges of its graph that near copies of their ends put in doubt."""
        assert self._stars is not None
        edges = self._pairs[chosen]
        if not self._stars.near_copies.nnz:
            return edges[:0]
        graph = _graph_of(edges, self._n_nodes)
        is_hub = _borne_out(graph, self._stars.is_hub, self._stars.is_tight)
        task = edges, self._stars.near_copies, is_hub, self._fdr
        return edges[rivalled_by_near_copies(regressions, *task)]

    def _cost(self, regressions: Regressions) -> float:
        """Return the price of an edge, in a graph with one for each column."""
        return self.price(regressions, min(self._n_nodes, len(self._pairs)))

    def _with_stars(self, regressions: Regressions) -> tuple[Selected, _Stars]:
        """Search from no edges, and read the stars off each node's first worths."""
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
        spokes = spokes_among(partners, first_worths, cost)
        is_hub = np.isin(np.arange(self._n_nodes), spokes[:, 1])
        near = np.nonzero(is_hub[partners] & (first_worths > cost))
        near_spokes = np.column_stack([near[0], partners[near]])
        alike = np.nonzero(first_worths > _NEAR_COPY * regressions.n_samples)
        near_copies = _marking(alike[0], partners[alike], self._n_nodes)
        return plain, _Stars(is_hub, spokes, near_spokes, near_copies)

    def _misses_leaves(
        self, regressions: Regressions, graph: sparse.csr_array, stars: _Stars
    ) -> bool:
        """Return whether a graph may be wrong to lack some spokes."""
        missed = stars.spokes[~at_pairs(graph, stars.spokes)].tolist()
        if regressions.n_samples <= AMPLE_ROWS:
            return bool(missed)
        cost = self._cost(regressions)
        for leaf, hub in missed:
            tried = np.union1d(graph[[leaf]].indices, hub).astype(np.int32)
            worths = regressions.worths(leaf, tried, np.ones(len(tried), dtype=bool))
            is_stand_in = worths[tried != hub] < _STAND_IN_SHARE * cost
            if is_stand_in.any() or worths[tried == hub] > cost:
                return True
        return False

    def _misses_links(
        self, regressions: Regressions, graph: sparse.csr_array, stars: _Stars
    ) -> bool:
        """Return whether some hub's own leaves hide its link to another hub."""
        first, second = self._pairs.T
        links = self._pairs[stars.is_hub[first] & stars.is_hub[second]]
        if len(links) == 0:
            return False
        is_dependant = _dependants(np.transpose(graph.nonzero()), stars.is_hub)
        is_hidden = graph @ is_dependant.astype(np.int64) >= _LEAST_LEAVES
        links = links[is_hidden[links].all(axis=1)]
        missed = links[~at_pairs(graph, links)]
        for hub in np.unique(missed[:, 0]).tolist():
            own = graph[[hub]].indices
            given = own[~is_dependant[own]]
            tried = np.union1d(given, missed[missed[:, 0] == hub, 1]).astype(np.int32)
            linked = np.isin(tried, given)
            worths = regressions.worths(hub, tried, linked)
            if worths[~linked].max() > self._cost(regressions):
                return True
        return False

    def _start(self, chosen: Bools, spokes: Ints) -> Bools:
        """Return a graph with these spokes, and no edges between one hub's leaves."""
        hubs_of = _marking(spokes[:, 0], spokes[:, 1], self._n_nodes)
        first, second = self._pairs[chosen].T
        start = chosen.copy()
        start[chosen] = (hubs_of[first] * hubs_of[second]).sum(axis=1) == 0
        keys = edge_keys(np.sort(spokes), self._n_nodes)
        start[edge_keys(self._pairs, self._n_nodes).searchsorted(keys)] = True
        return start

    def _retried(
        self, regressions: Regressions, plain: Selected, stars: _Stars
    ) -> Selected:
        """Return the search from those hubs that it bears out, else the plain one."""
        is_hub = stars.is_hub
        while is_hub.any():
            spokes = stars.near_spokes[is_hub[stars.near_spokes[:, 1]]]
            start = self._start(plain.chosen, spokes)
            search = HubSearch(self._pairs, is_hub, self._fdr)
            found = search(regressions, start)
            graph = _graph_of(self._pairs[found.chosen], self._n_nodes)
            borne_out = _borne_out(graph, is_hub, stars.is_tight)
            if np.array_equal(borne_out, is_hub):
                self._from_hubs = search
                return plain.jumping_to(start).then(found)
            is_hub = borne_out
        return plain
