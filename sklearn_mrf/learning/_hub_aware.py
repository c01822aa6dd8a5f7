"""The search of the binary and mixed families, which looks out for strong hubs."""

from copy import copy
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from .._utils.edges import edge_keys
from .._utils.types import Bools, Floats, Ints
from .._utils.wide import at_pairs, graph_of
from ._hubs import AMPLE_ROWS, HubSearch, dependants
from ._near_copies import NearCopies
from ._rivals import least_closeness, rivalled_by_near_copies
from ._rows import WeightedRows
from ._search import GraphSearch, Regressions, Selected, level
from ._stars import LEAST_LEAVES, Stars

# A leaf's hub is among so many of its closest columns.
_N_CLOSEST = 8
# An edge may stand in for a spoke if, beside that, it is worth this share of its price.
_STAND_IN_SHARE = 0.3
# Gaps are filled better from search to search, so hubs get so many tries.
_MOST_TRIES = 3
# A near copy is worth more than this a row, even with half of the cells missing.
_CLOSE_WORTH = 0.1


class HubAwareSearch(GraphSearch):
    """A search that goes over to a `HubSearch` once that bears out its hubs.

    Its first run starts without edges, which shows each column's closest ones.
    ``seen`` is the share of the rows that show each column.
    """

    def __init__(self, pairs: Ints, seen: Floats, fdr: float) -> None:
        super().__init__(pairs, len(seen), fdr)
        self._seen = seen
        self._n_nodes = len(seen)
        self._stars: Stars | None = None
        self._from_hubs: HubSearch | None = None
        self._n_tries = 0

    def __call__(
        self, regressions: Regressions, start: Bools | None = None
    ) -> Selected:
        """Search, and again from the hubs if the graph misses some of their pairs."""
        if self._from_hubs:
            return self._from_hubs(regressions, start)
        is_first = self._stars is None
        if self._stars is None:
            plain, self._stars = self._with_stars(regressions)
        else:
            plain = super().__call__(regressions, start)
        if self._n_tries == _MOST_TRIES or not self._stars.is_hub.any():
            return plain
        graph = graph_of(self._pairs[plain.chosen], self._n_nodes)
        task = regressions, graph, self._stars
        if self._misses_leaves(*task) or self._misses_links(*task):
            self._n_tries += 1
            if is_first and self._stars.is_strong_with_gaps.any():
                # Filled under any other graph, a hub's gaps leave its leaves linked.
                hubs_of = self._stars.close_hubs(self._stars.is_strong_with_gaps)
                return plain.jumping_to(self._start(plain.chosen, hubs_of))
            return self._retried(regressions, plain, self._stars)
        return plain

    def worths(self, regressions: Regressions, chosen: Bools) -> Floats:
        """Return every pair's worth, as the last search judged it."""
        if self._from_hubs:
            return self._from_hubs.worths(regressions, chosen)
        return super().worths(regressions, chosen)

    def rivalled(
        self,
        regressions: Regressions,
        chosen: Bools,
        data: WeightedRows,
        levels: np.ndarray,
        has_twin: Bools,
    ) -> Ints:
        """Return the edges of its graph that near copies of their ends put in doubt.

        ``levels`` are the data's, as `NearCopies` takes them. ``has_twin`` marks the
        columns whose copies were kept out of the search.
        """
        assert self._stars is not None
        edges = self._pairs[chosen]
        # Design effects can shrink a worth by any factor.
        least = _CLOSE_WORTH * data.total if data.independent else self._stars.cost
        close = self._stars.pairs_worth(least)
        if len(edges) == 0 or len(close) == 0:
            return edges[:0]
        rows_a_pair = data.total * self._seen.mean() ** 2
        task = close, levels, data.frequencies, least_closeness(rows_a_pair)
        near = NearCopies.among(*task)
        if not near.closeness.nnz:
            return edges[:0]
        near = replace(near, has_twin=near.has_twin | has_twin)
        graph = graph_of(edges, self._n_nodes)
        is_hub = self._stars.borne_out(graph, self._stars.is_hub)
        allowed = graph_of(self._pairs, self._n_nodes)
        is_rivalled = rivalled_by_near_copies(
            regressions, edges, allowed, near, is_hub, level(data.total, self._fdr)
        )
        if is_rivalled.any():
            is_rivalled |= self._fall_short(regressions, chosen, ~is_rivalled)
        return edges[is_rivalled]

    def _fall_short(
        self, regressions: Regressions, chosen: Bools, is_kept: Bools
    ) -> Bools:
        """Return the edges that miss the higher price of a graph of the kept ones."""
        worths = self.worths(regressions, chosen)[chosen]
        ranked = np.sort(worths[is_kept])[::-1]
        prices = [self.price(regressions, k + 1) for k in range(len(ranked))]
        return worths < ranked[ranked >= prices].min(initial=np.inf)

    def _with_stars(self, regressions: Regressions) -> tuple[Selected, Stars]:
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
        n_edges = min(self._n_nodes, len(self._pairs))
        cost = self.price(regressions, n_edges) if plain.chosen.any() else np.inf
        return plain, Stars(
            partners, first_worths, cost, regressions.n_samples, self._seen
        )

    def _misses_leaves(
        self, regressions: Regressions, graph: sparse.csr_array, stars: Stars
    ) -> bool:
        """Return whether a graph may be wrong to lack some spokes."""
        missed = stars.spokes[~at_pairs(graph, stars.spokes)].tolist()
        if regressions.n_samples <= AMPLE_ROWS:
            return bool(missed)
        for leaf, hub in missed:
            tried = np.union1d(graph[[leaf]].indices, hub).astype(np.int32)
            worths = regressions.worths(leaf, tried, np.ones(len(tried), dtype=bool))
            is_stand_in = worths[tried != hub] < _STAND_IN_SHARE * stars.cost
            if is_stand_in.any() or worths[tried == hub] > stars.cost:
                return True
        return False

    def _misses_links(
        self, regressions: Regressions, graph: sparse.csr_array, stars: Stars
    ) -> bool:
        """Return whether some hub's own leaves hide its link to another hub."""
        first, second = self._pairs.T
        links = self._pairs[stars.is_hub[first] & stars.is_hub[second]]
        if len(links) == 0:
            return False
        is_dependant = dependants(np.transpose(graph.nonzero()), stars.is_hub)
        is_hidden = graph @ is_dependant.astype(np.int64) >= LEAST_LEAVES
        links = links[is_hidden[links].all(axis=1)]
        missed = links[~at_pairs(graph, links)]
        for hub in np.unique(missed[:, 0]).tolist():
            own = graph[[hub]].indices
            given = own[~is_dependant[own]]
            tried = np.union1d(given, missed[missed[:, 0] == hub, 1]).astype(np.int32)
            linked = np.isin(tried, given)
            worths = regressions.worths(hub, tried, linked)
            if worths[~linked].max() > stars.cost:
                return True
        return False

    def _start(self, chosen: Bools, hubs_of: sparse.csr_array) -> Bools:
        """Return a graph with these spokes, and no edges between one hub's leaves."""
        spokes = np.transpose(hubs_of.nonzero()).astype(np.int64)
        first, second = self._pairs[chosen].T
        start = chosen.copy()
        start[chosen] = (hubs_of[first] * hubs_of[second]).sum(axis=1) == 0
        keys = edge_keys(np.sort(spokes), self._n_nodes)
        start[edge_keys(self._pairs, self._n_nodes).searchsorted(keys)] = True
        return start

    def _retried(
        self, regressions: Regressions, plain: Selected, stars: Stars
    ) -> Selected:
        """Return the search from those hubs that it bears out, else the plain one."""
        is_hub = stars.is_hub
        while is_hub.any():
            start = self._start(plain.chosen, stars.close_hubs(is_hub))
            search = HubSearch(self._pairs, is_hub, self._fdr, stars.suspects(is_hub))
            found = search(regressions, start)
            graph = graph_of(self._pairs[found.chosen], self._n_nodes)
            borne_out = stars.borne_out(graph, is_hub)
            if np.array_equal(borne_out, is_hub):
                self._from_hubs = search
                return plain.jumping_to(start).then(found)
            is_hub = borne_out
        return plain
