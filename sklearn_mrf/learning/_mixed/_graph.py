"""The graph search on a table whose rows are complete, or have been completed."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from ..._utils.edges import symmetric_matrix
from ..._utils.types import Bools, Ints
from .._gaussian import Normal
from .._hub_aware import HubAwareSearch
from .._learner import Fit
from .._search import Selected, price
from ._data import MixedData
from ._narrow_gaps import NONE_NARROWED, Narrowed
from ._regressions import LinearRegressions, MixedRegressions
from ._terms import Terms

# A column is seldom seen beside another if it has under this share of that one's rows.
_SELDOM_SHARE = 0.6
_NO_EDGES = np.empty((0, 2), dtype=np.int64)


def adjacency(edges: Ints, n_nodes: int) -> Bools:
    """Return the matrix that marks some edges."""
    return symmetric_matrix(edges, np.ones(len(edges), dtype=bool), n_nodes)


class Graph(NamedTuple):
    """The edges that a search found, and what else it learnt."""

    edges: Ints
    path: pd.DataFrame | None = None
    weak_variance: float = 0.0
    #: The edges that the model needs, but that may be no direct links.
    undecided: Ints = _NO_EDGES
    #: Those of the edges that join an original to its copy.
    links: Ints = _NO_EDGES
    #: Those that were added for correlations which the search's edges would miss.
    unexplained: Ints = _NO_EDGES
    #: The Gaussian family's fit of the standardised columns, if that searched them.
    normal: Fit[Normal] | None = None

    @property
    def left_out(self) -> Ints:
        """The edges of the model that the network lacks."""
        return np.vstack([self.undecided, self.unexplained])

    def among(self, columns: Ints) -> "Graph":
        """Return it in a larger table, of which these rising columns were searched."""
        return self._replace(
            edges=columns[self.edges],
            undecided=columns[self.undecided],
            unexplained=columns[self.unexplained],
        )


class MixedSearch:
    """Searches among sorted pairs of columns that vary. Each goes on from the last.

    Any ``given`` pairs count as edges whatever the search makes of them.
    """

    def __init__(
        self, data: MixedData, pairs: Ints, fdr: float, given: Bools | None = None
    ) -> None:
        self._data = data
        self._pairs = pairs
        self._n_nodes = data.n_nodes
        self._search = HubAwareSearch(pairs, data.observed / data.total, fdr)
        self._given = np.zeros(len(pairs), dtype=bool) if given is None else given
        self._chosen = np.zeros(len(pairs), dtype=bool)
        self._narrowed = NONE_NARROWED
        self._held = np.zeros(len(pairs), dtype=bool)
        self._selected: Selected | None = None
        self._regressions: MixedRegressions | None = None
        self._fdr = fdr
        #: After `refine`, the worths of the pairs left out, and an edge's price.
        self.absent_worths = np.empty(0)
        self.price = 0.0

    @property
    def edges(self) -> Ints:
        """The pairs that are edges so far."""
        return self._pairs[self._chosen | self._given | self._held]

    def undecided(self, has_twin: Bools) -> Ints:
        """Return those of the edges that are only held, or that near copies rival.

        ``has_twin`` marks the columns whose copies were not searched.
        """
        assert self._regressions is not None
        cells = self._data, self._data.levels, has_twin
        rivalled = self._search.rivalled(self._regressions, self._chosen, *cells)
        return np.vstack([self._pairs[self._held & ~self._chosen], rivalled])

    def hold(self, narrowed: Narrowed) -> None:
        """Keep those pairs in the model and the regressions, whatever their worth."""
        self._narrowed = narrowed
        self._held = adjacency(narrowed.pairs, self._n_nodes)[tuple(self._pairs.T)]

    @property
    def path(self) -> pd.DataFrame | None:
        """The steps so far."""
        return self._selected and self._selected.path

    def _run(self, regressions: LinearRegressions) -> int:
        """Search, and return the number of pairs that changed."""
        found = self._search(regressions, self._chosen)
        n_changed = np.count_nonzero((found.chosen != self._chosen) & ~self._given)
        self._selected = self._selected.then(found) if self._selected else found
        self._chosen = found.chosen
        return int(n_changed)

    def outline(self, terms: Terms) -> None:
        """Find a first graph by least squares, which spares the search most steps."""
        if self._given.all():
            return
        regressions = LinearRegressions(terms)
        if not terms.table.observed.independent:
            empty = adjacency(self._pairs[:0], self._n_nodes)
            regressions.effects = MixedRegressions(terms, empty).effects_on(empty)
        self._run(regressions)

    def link_bypassed(self, terms: Terms) -> None:
        """Link each seldom seen column to the neighbours of its closest one.

        That column has far more rows, so it would stand in for it and keep its edges.
        The next search drops whichever of the two edges is not needed.
        """
        if not self._selected:
            return
        seen = (~np.isnan(terms.table.observed.rows)).mean(axis=0)
        graph = adjacency(self.edges, self._n_nodes)
        closeness = terms.squared_correlations * graph
        closeness *= seen[:, None] < _SELDOM_SHARE * seen
        bypassed = graph[closeness.argmax(axis=1)]
        bypassed[closeness.max(axis=1) == 0] = False
        start = self._chosen | (bypassed | bypassed.T)[tuple(self._pairs.T)]
        self._selected = self._selected.jumping_to(start)
        self._chosen = start

    def refine(self, terms: Terms) -> int:
        """Judge each pair by its nodes' own regressions, and count those that change.

        Any gaps must have been drawn under a model of the present graph.
        """
        if self._given.all():
            return 0
        graph = adjacency(self.edges, self._n_nodes)
        regressions = MixedRegressions(terms, graph, self._regressions)
        regressions.held = adjacency(self._pairs[self._held], self._n_nodes)
        self._regressions = regressions
        if not terms.table.observed.independent:
            regressions.effects = regressions.effects_on(graph)
        if self._held.any():
            regressions.effects *= self._narrowed.inflation(terms, graph)
        n_changed = self._run(regressions)
        worths = (regressions.found + regressions.found.T) / 2
        self.absent_worths = worths[tuple(self._pairs[~self._chosen].T)]
        n_edges = max(len(self.edges), 1)
        self.price = price(n_edges, len(self._pairs), regressions.n_samples, self._fdr)
        return n_changed
