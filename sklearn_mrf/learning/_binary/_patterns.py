"""Unpenalised logistic regressions of a node, on its neighbours' distinct patterns."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from ..._kernels.stepwise import fit_logistic, group_rows
from ..._utils.types import MISSING, TINY, Bools, Codes, Floats, Ints
from ._data import BinaryData
from ._prior import WEAK_PRIOR
from ._stand_ins import StandIns

Nodes = NDArray[np.int32]

# It keeps the intercept finite where the rows of a regression show one outcome.
_INTERCEPT_PRIOR = 1e-6
# Gaps tell of the outcome if their chi-square with it is beyond this, the upper 1%.
_TELLING = 6.6


class Regression(NamedTuple):
    """The optimum under the weak prior. The intercept comes first."""

    #: With the prior's penalty.
    deviance: float
    coefficients: Floats
    information: Floats


class Patterns(NamedTuple):
    """A node's rows, grouped by their cells in it and its neighbours."""

    #: Pattern g has the rows ``order[starts[g]:starts[g + 1]]``.
    order: Ints
    starts: Ints
    weights: Floats
    #: A column a pattern, with the node's cell and then its neighbours'.
    cells: Codes
    #: Likewise, with a one for the intercept, and a column's mean at its gaps. Any
    #: further terms mark the gaps of a neighbour.
    design: Floats
    #: What the stand-ins add to each pattern's log-odds. It is not fitted.
    offsets: Floats

    def regress(self, start: Floats, terms: Bools, kept: Bools) -> Regression:
        """Fit some of the design's terms, on some of the patterns."""
        design = self.design
        if not (terms.all() and kept.all()):
            design = design[terms].compress(kept, axis=1)
        ridges = np.full(len(design), WEAK_PRIOR)
        ridges[0] = _INTERCEPT_PRIOR
        offsets = self.offsets[kept]
        outcomes = self.cells[0, kept]
        weights = self.weights[kept]
        fit = fit_logistic(design, offsets, outcomes, weights, ridges, start[terms])
        return Regression(*fit)

    def chances(self, fit: Regression) -> Floats:
        """Return the fitted chance that the node is on, in each pattern."""
        return expit(self.offsets + fit.coefficients @ self.design)


def _telling_gaps(cells: Codes, weights: Floats) -> Bools:
    """Return the gaps of those neighbours whose absence goes with the node's value.

    Selection on the outcome moves only a logistic regression's intercept, so such gaps
    get an intercept of their own.
    """
    gaps = cells[1:] == MISSING
    total = weights.sum() + TINY
    mean = cells[0] @ weights / total
    shares = gaps @ weights / total
    scores = gaps @ (weights * (cells[0] - mean))
    variances = total * mean * (1 - mean) * shares * (1 - shares)
    return gaps[scores**2 > _TELLING * variances + TINY]


class PatternTable:
    """One table, laid out for the regression of any node on any others.

    A node's regression takes the rows that show it. With ``min_sum``, it takes those in
    which the other columns alone reach that sum: they were kept whatever its own value.
    """

    def __init__(self, data: BinaryData, min_sum: int | None) -> None:
        self.data = data
        self.columns = np.ascontiguousarray(data.rows.T)
        #: Without them, a gap in a neighbour is just its column's mean.
        self.stand_ins: StandIns | None = None
        # Neighbouring rows of one weight are counted faster.
        self._by_weight = np.argsort(data.frequencies, kind="stable")
        self._surplus = None
        if min_sum:
            self._surplus = np.count_nonzero(data.rows == 1, axis=1) - min_sum
        self._last: list[dict[int, float]] = [{} for _ in range(data.n_nodes)]

    def _usable(self, node: int) -> Bools:
        usable = self.columns[node] != MISSING
        if self._surplus is not None:
            usable &= self._surplus >= self.columns[node]
        return usable

    def _group(self, node: int, block: Codes) -> tuple[Ints, Ints]:
        listed = self._by_weight
        if self.data.complete and self._surplus is None:
            return group_rows(block, listed)
        listed = listed[self._usable(node)[listed]]
        if self.stand_ins is None:
            return group_rows(block, listed)
        # A stand-in depends on the whole row, which is then a pattern by itself.
        is_lone = (block.min(axis=0) == MISSING)[listed]
        order, starts = group_rows(block, listed[~is_lone])
        lone_ends = np.arange(len(order), len(listed)) + 1
        return np.append(order, listed[is_lone]), np.append(starts, lone_ends)

    def _patterns(self, nodes: Ints) -> Patterns:
        block = self.columns[nodes]
        order, starts = self._group(nodes[0], block)
        firsts = order[starts[:-1]]
        cells = block.take(firsts, axis=1)
        design = np.ones(cells.shape)
        means = self.data.means[nodes[1:]]
        design[1:] = np.where(cells[1:] == MISSING, means[:, None], cells[1:])
        offsets = np.zeros(len(firsts))
        if self.stand_ins is not None:
            offsets = self.stand_ins.offsets(nodes, firsts, cells, means)
        if self.data.weights is None:
            weights = np.diff(starts).astype(np.float64)
        else:
            weights = np.add.reduceat(self.data.weights[order], starts[:-1])
        if self.stand_ins is not None:
            design = np.vstack([design, _telling_gaps(cells, weights)])
        return Patterns(order, starts, weights, cells, design, offsets)

    def regress(self, node: int, neighbours: Nodes) -> tuple[Patterns, Regression]:
        """Fit a node on its neighbours, starting from its last fit."""
        nodes = np.append(node, neighbours)
        patterns = self._patterns(nodes)
        # The intercept is kept under the node's own number.
        keys = nodes.tolist()
        start = np.zeros(len(patterns.design))
        start[: len(keys)] = [self._last[node].get(key, 0.0) for key in keys]
        every_term = np.ones(len(start), dtype=bool)
        every_pattern = np.ones(len(patterns.weights), dtype=bool)
        fit = patterns.regress(start, every_term, every_pattern)
        self._last[node] = dict(zip(keys, fit.coefficients.tolist(), strict=False))
        return patterns, fit
