"""What each pair is worth to a binary node, for the graph search.

A pair enters by its score statistic, and stays by its Wald statistic or, where few
cases carry it, by the likelihood ratio. Only rows that show both of its columns count.
"""

import numpy as np
from scipy import sparse

from ..._kernels.binary_worths import gains, losses
from ..._utils.parallel import short_slices
from ..._utils.types import MISSING, Bools, Floats, Ints
from .._prior import WEAK_PRIOR
from .._search import Regressions
from ._data import BinaryData
from ._patterns import Nodes, Patterns, PatternTable, Regression

# Candidates are copied out of the table when they are under this share of its columns.
_FEW_CANDIDATES = 0.125


def column_signatures(data: BinaryData) -> Floats:
    """Return a number for each column that no order of rows or columns changes."""
    totals = np.zeros(data.n_nodes)
    for part in short_slices(len(data.rows), 1000 * data.n_nodes):
        cells = data.rows[part].astype(np.float64)
        row_marks = 2 + np.sin(cells @ (1 + data.means))
        totals += (row_marks * data.frequencies[part]) @ cells
    return totals / data.total


class BinaryRegressions(Regressions):
    """Logistic regressions. ``effects`` holds each pair's design effect."""

    def __init__(self, table: PatternTable) -> None:
        self._table = table
        self.n_samples = table.data.total
        self.names = table.data.names
        self.signatures = column_signatures(table.data)
        self.effects: sparse.csr_array | None = None

    def worths(self, node: int, candidates: Nodes, linked: Bools) -> Floats:
        if len(candidates) == 0:
            return np.zeros(0)
        neighbours = candidates[linked]
        patterns, fit = self._table.regress(node, neighbours)
        if len(patterns.weights) == 0:
            return np.zeros(len(candidates))
        effects = self._effects_of(node, candidates)
        worths = self._gains(patterns, fit, candidates)
        unseen = self._unseen(patterns, node, neighbours)
        doubts = effects[linked]
        if self.hubs is not None and self.hubs[node]:
            # Without doubt, Wald's statistic stands and no refit is needed.
            doubts *= self.hubs[neighbours]
        worths[linked] = losses(patterns, fit, unseen, doubts)
        # Bartlett's correction: in few cases, a deviance outruns its chi-square by
        # n / (n - d - 2), for d other neighbours, as it does in linear regression.
        n_fitted = len(neighbours) + 2 - linked
        deflation = np.maximum(1 - n_fitted / patterns.weights.sum(), 0)
        return worths * deflation / effects

    def worth_beside(self, node: int, end: int, near_copies: Ints) -> float:
        table = self._table
        if table.data.complete:
            return super().worth_beside(node, end, near_copies)
        usable = table.usable(node) & (table.columns[end] != MISSING)
        block = table.columns[[node, end, *near_copies]][:, usable]
        weights = table.frequencies[usable]
        # At its mean, a near copy's gap would make the end seem needed in its place.
        for cells in block[2:]:
            gaps = cells == MISSING
            agreeing = weights @ (cells == block[1])
            opposing = weights @ (cells == 1 - block[1])
            cells[gaps] = block[1, gaps] ^ (opposing > agreeing)
        filled = BinaryData(np.ascontiguousarray(block.T), weights)
        regressions = BinaryRegressions(PatternTable(filled, None))
        worth = regressions.worth_beside(0, 1, np.arange(2, len(block)))
        return float(worth / self._effects_of(node, np.array([end], np.int32)).item())

    def _effects_of(self, node: int, candidates: Nodes) -> Floats:
        if self.effects is None:
            return np.ones(len(candidates))
        own = slice(*self.effects.indptr[node : node + 2])
        return self.effects.data[own][
            self.effects.indices[own].searchsorted(candidates)
        ]

    def _unseen(self, patterns: Patterns, node: int, neighbours: Nodes) -> Bools:
        """Return, for each neighbour, the patterns that lack it or a go-between."""
        gaps = patterns.cells[1:] == MISSING
        if stand_ins := self._table.stand_ins:
            go_betweens = stand_ins.go_betweens(node, neighbours.astype(np.int64))
            if go_betweens.any():
                gaps |= go_betweens @ gaps
        return gaps

    def _gains(self, patterns: Patterns, fit: Regression, candidates: Nodes) -> Floats:
        data = self._table.data
        rows = data.rows
        wanted: Nodes | slice = candidates
        if len(candidates) < _FEW_CANDIDATES * data.n_nodes:
            rows = np.ascontiguousarray(self._table.columns[candidates].T)
            wanted = slice(None)
        frequencies = self._table.frequencies
        return gains(patterns, fit, rows, frequencies, not data.complete, WEAK_PRIOR)[
            wanted
        ]
