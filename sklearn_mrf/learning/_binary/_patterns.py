"""Unpenalised logistic regressions of a node, on its neighbours' distinct patterns."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from ..._kernels.stepwise import describe_patterns, fit_logistic, group_rows
from ..._utils.types import MISSING, TINY, Bools, Codes, Floats, Ints
from .._prior import WEAK_PRIOR
from ._data import BinaryData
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

    @property
    def ridges(self) -> Floats:
        """The prior's precision for each term."""
        return np.array([_INTERCEPT_PRIOR] + [WEAK_PRIOR] * (len(self.design) - 1))

    def regress(self, start: list[float]) -> Regression:
        """Fit the node on the design."""
        problem = self.design, self.offsets, self.cells[0], self.weights, self.ridges
        return Regression(*fit_logistic(*problem, start))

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
        self.frequencies = np.ascontiguousarray(data.frequencies, dtype=np.float64)
        self._surplus = None
        if min_sum:
            self._surplus = np.count_nonzero(data.rows == 1, axis=1) - min_sum
        self._last: list[dict[int, float]] = [{} for _ in range(data.n_nodes)]

    def usable(self, node: int) -> Bools:
        """Return the rows that a node's regression takes."""
        usable = self.columns[node] != MISSING
        if self._surplus is not None:
            usable &= self._surplus >= self.columns[node]
        return usable

    def _group(self, node: int, block: Codes) -> tuple[Ints, Ints]:
        listed = self._by_weight
        if self.data.complete and self._surplus is None:
            return group_rows(block, listed)
        listed = listed[self.usable(node)[listed]]
        if self.stand_ins is None:
            return group_rows(block, listed)
        # A stand-in depends on the whole row, which is then a pattern by itself.
        is_lone = (block.min(axis=0) == MISSING)[listed]
        order, starts = group_rows(block, listed[~is_lone])
        lone_ends = np.arange(len(order), len(listed)) + 1
        return np.concatenate([order, listed[is_lone]]), np.concatenate(
            [starts, lone_ends]
        )

    def _patterns(self, nodes: Ints) -> Patterns:
        block = self.columns.take(nodes, axis=0)
        order, starts = self._group(nodes[0], block)
        means = self.data.means[nodes]
        weights, cells, design = describe_patterns(
            block, order, starts, self.frequencies, means
        )
        if self.stand_ins is None:
            offsets = np.zeros(len(weights))
        else:
            firsts = order[starts[:-1]]
            offsets = self.stand_ins.offsets(nodes, firsts, cells, means[1:])
            design = np.concatenate([design, _telling_gaps(cells, weights)])
        return Patterns(order, starts, weights, cells, design, offsets)

    def regress(self, node: int, neighbours: Nodes) -> tuple[Patterns, Regression]:
        """Fit a node on its neighbours, starting from its last fit."""
        # The intercept is kept under the node's own number.
        keys = [node, *neighbours.tolist()]
        patterns = self._patterns(np.array(keys))
        last = self._last[node]
        start = [last.get(key, 0.0) for key in keys]
        fit = patterns.regress(start + [0.0] * (len(patterns.design) - len(keys)))
        self._last[node] = dict(zip(keys, fit.coefficients.tolist(), strict=False))
        return patterns, fit
