"""The hubs and near copies that each column's closest columns suggest."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from .._utils.types import Bools, Floats, Ints
from ._near_copies import CLOSE, NEAR_COPY

#: A hub is the closest column to so many others.
LEAST_LEAVES = 4
# The columns choose again so many times, each time drawn to those with more leaves.
_CHOICES = 3
# A hub is borne out if it keeps so many leaves, with under so many other edges each,
_MANY_LEAVES = 12
_SPARSE_EDGES = 2.5
# or so many pendant ones, with under so many. Near copies need fewer leaves.
_PENDANT_LEAVES = 7
_PENDANT_EDGES = 0.5
# A column may be a hub's leaf if their pair is worth this share of an edge's price.
_SUSPECT_SHARE = 0.3
# A column all but repeats another to which it is worth this much a row.
_REPEAT = 0.85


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
    leaves = np.flatnonzero(pays & (n_leaves[chosen] >= LEAST_LEAVES))
    return np.column_stack([leaves, chosen[leaves]])


@dataclass(frozen=True, eq=False)
class Stars:
    """Each column's closest partners, a row each, and their worths to it alone."""

    partners: Ints
    worths: Floats
    #: The price of an edge, in a graph with one for each column.
    cost: float
    n_samples: float
    #: The share of the rows that show each column.
    seen: Floats

    @cached_property
    def spokes(self) -> Ints:
        """A row ``(leaf, hub)`` for each leaf."""
        # Otherwise a leaf with fewer gaps would pass for the hub.
        in_full = self.worths / self.seen[self.partners]
        worths = np.where(self.worths > self.cost, in_full, self.worths)
        return spokes_among(self.partners, worths, self.cost)

    @cached_property
    def is_hub(self) -> Bools:
        """Which columns have leaves."""
        return np.isin(np.arange(len(self.partners)), self.spokes[:, 1])

    @cached_property
    def is_strong_with_gaps(self) -> Bools:
        """Which hubs have gaps, and leaves that tell much of those cells."""
        n_close = self._worth_a_row(CLOSE).sum(axis=0)
        return self.is_hub & ~np.isclose(self.seen, 1) & (n_close >= LEAST_LEAVES)

    def pairs_worth(self, least: float) -> Ints:
        """Return the sorted pairs that are worth more than this to either column."""
        nodes, places = (self.worths > least).nonzero()
        pairs = np.column_stack([nodes, self.partners[nodes, places]])
        return np.unique(np.sort(pairs), axis=0)

    def _marking(self, are_marked: Bools) -> sparse.csr_array:
        cells = are_marked.nonzero()[0], self.partners[are_marked]
        shape = (len(are_marked),) * 2
        return sparse.csr_array((np.ones(len(cells[0])), cells), shape)

    def _worth_a_row(self, least: float) -> sparse.csr_array:
        """Mark the partners that are worth more, for each row that shows the pair."""
        shared = self.n_samples * self.seen[:, None] * self.seen[self.partners]
        return self._marking(self.worths > least * shared)

    def close_hubs(self, is_hub: Bools) -> sparse.csr_array:
        """Mark those of some hubs that are worth an edge to each column."""
        return self._marking(is_hub[self.partners] & (self.worths > self.cost))

    def _may_be_spokes(self, is_hub: Bools) -> Bools:
        is_related = self.worths > _SUSPECT_SHARE * self.cost
        return is_related & is_hub[self.partners] & ~is_hub[:, None]

    def suspects(self, is_hub: Bools) -> sparse.csr_array:
        """Mark each leaf's possible hubs, and each hub's leaves that may be shared."""
        # Beside a hub that all but repeats it, no hub would be worth any edge.
        repeats = self._worth_a_row(_REPEAT)
        has_like = (repeats + repeats.T) @ is_hub > 0
        spokes = self._may_be_spokes(is_hub) & ~has_like[self.partners]
        shared = spokes & (spokes.sum(axis=1, keepdims=True) > 1)
        return self._marking(spokes) + self._marking(shared).T

    def borne_out(self, graph: sparse.csr_array, is_hub: Bools) -> Bools:
        """Return those of some hubs that account for their leaves in a graph.

        In a tight lattice, any column stands in for what a region has in common. That
        raises the likelihood as a true hub does, but its few leaves keep their edges.
        """
        is_other = (~is_hub).astype(np.int64)
        n_other_edges = graph @ is_other * is_other

        def count(leaves: sparse.csr_array, most_edges: float) -> Ints:
            counts = leaves @ is_other
            return counts * (leaves @ n_other_edges < most_edges * counts)

        is_tight = self._worth_a_row(NEAR_COPY).sum(axis=0) >= LEAST_LEAVES
        enough = np.where(is_tight, LEAST_LEAVES, _PENDANT_LEAVES)
        # Hubs that share their leaves may explain them all, yet each keep few edges.
        n_explained = count(
            self._marking(self._may_be_spokes(is_hub)).T, _PENDANT_EDGES
        )
        has_many = np.maximum(count(graph, _SPARSE_EDGES), n_explained) >= _MANY_LEAVES
        return is_hub & (has_many | (count(graph, _PENDANT_EDGES) >= enough))
