"""What each pair is worth to a binary node, for the graph search.

A pair enters by its score statistic, and stays by its Wald statistic or, where few
cases carry it, by the likelihood ratio. Only rows that show both of its columns count.
"""

import numpy as np

from ..._kernels.stepwise import count_matches
from ..._utils.parallel import short_slices
from ..._utils.types import MISSING, TINY, Bools, Floats
from .._search import Regressions
from ._data import BinaryData
from ._patterns import Nodes, Patterns, PatternTable, Regression
from ._prior import WEAK_PRIOR

# A table of counts has at most this many entries at a time, to stay in the cache.
_BLOCK_ENTRIES = 2**16
# Candidates are copied out of the table when they are under this share of its columns.
_FEW_CANDIDATES = 0.125
# A variance that the neighbours cut to this share is lost in rounding.
_ROUNDING = 1e-11
# Below this relative excess, the Poisson correction is 1 to within rounding.
_LEAST_EXCESS = 1e-4
# Up to this standard error, a weight's Wald statistic is near its likelihood ratio.
_TRUSTED_ERROR = 0.25
# No edge costs half as much, so a Wald statistic beyond this needs no second look,
_BEYOND_DOUBT = 80.0
# if its own rows are at least this share of the regression's.
_NEARLY_ALL = 0.8


def column_signatures(data: BinaryData) -> Floats:
    """Return a number for each column that no order of rows or columns changes."""
    totals = np.zeros(data.n_nodes)
    for part in short_slices(len(data.rows), 1000 * data.n_nodes):
        cells = data.rows[part].astype(np.float64)
        row_marks = 2 + np.sin(cells @ (1 + data.means))
        totals += (row_marks * data.frequencies[part]) @ cells
    return totals / data.total


def _tail_factor(excess: Floats) -> Floats:
    """Return a Poisson count's deviance over its Pearson statistic.

    ``excess`` is u = (observed - expected) / expected, and the ratio is
    ``2 ((1 + u) log(1 + u) - u) / u^2``. A deficit needs no correction.
    """
    u = excess.clip(_LEAST_EXCESS)
    return 2 * ((1 + u) * np.log1p(u) - u) / u**2


class BinaryRegressions(Regressions):
    """Logistic regressions. ``effects`` holds each pair's design effect."""

    def __init__(self, table: PatternTable) -> None:
        self._table = table
        self.n_samples = table.data.total
        self.names = table.data.names
        self.signatures = column_signatures(table.data)
        self.effects: Floats | float = 1.0

    def worths(self, node: int, candidates: Nodes, linked: Bools) -> Floats:
        patterns, fit = self._table.regress(node, candidates[linked])
        if len(patterns.weights) == 0:
            return np.zeros(len(candidates))
        p = len(self.signatures)
        effects = np.broadcast_to(self.effects, (p, p))[node, candidates]
        inverse = np.linalg.inv(fit.information)
        worths = self._gains(patterns, fit, inverse, candidates)
        seen = self._own_patterns(patterns, node, candidates[linked])
        worths[linked] = _losses(patterns, fit, inverse, seen, effects[linked])
        # Bartlett's correction: in few cases, a deviance outruns its chi-square by
        # n / (n - d - 2), for d other neighbours, as it does in linear regression.
        n_others = linked.sum() - linked
        deflation = (1 - (n_others + 2) / patterns.weights.sum()).clip(0)
        return worths * deflation / effects

    def _own_patterns(self, patterns: Patterns, node: int, neighbours: Nodes) -> Bools:
        """Return, for each neighbour, the patterns that show it and its go-betweens."""
        gaps = patterns.cells[1:] == MISSING
        if stand_ins := self._table.stand_ins:
            go_betweens = stand_ins.go_betweens(node, neighbours.astype(np.int64))
            if go_betweens.any():
                gaps |= go_betweens @ gaps
        return ~gaps

    def _sums(self, patterns: Patterns, terms: Floats, candidates: Nodes) -> Floats:
        """Sum the patterns' terms over each candidate's ones, and over its gaps."""
        data = self._table.data
        rows = data.rows
        wanted: Nodes | slice = candidates
        if len(candidates) < _FEW_CANDIDATES * data.n_nodes:
            rows = np.ascontiguousarray(self._table.columns[candidates].T)
            wanted = slice(None)
        sums = np.zeros((2, len(terms), rows.shape[1]))
        size = max(_BLOCK_ENTRIES // rows.shape[1], 1)
        for first in range(0, len(patterns.weights), size):
            starts = patterns.starts[first : first + size + 1]
            for k, value in enumerate([1] if data.complete else [1, MISSING]):
                table = count_matches(
                    rows, data.frequencies, patterns.order, starts, value
                )
                sums[k] += terms[:, first : first + size] @ table
        return sums[:, :, wanted]

    def _gains(
        self, patterns: Patterns, fit: Regression, inverse: Floats, candidates: Nodes
    ) -> Floats:
        """Return the score statistics, with the tails of rare columns corrected.

        With residuals r, variances v and design Z, a candidate x has the score
        ``U = r'x``, whose variance is ``x'vx - x'vZ (Z'vZ)^-1 Z'vx``.
        """
        chances = patterns.chances(fit)
        variances = chances * (1 - chances)
        terms = np.vstack([patterns.cells[0] - chances, variances * patterns.design])
        on, gaps = self._sums(patterns, terms, candidates)
        # A candidate's gaps take its mean, at which they say nothing about it.
        total = variances @ patterns.weights + TINY
        means = (on[1] / (total - gaps[1]).clip(_ROUNDING * total)).clip(0, 1)
        products = on + means * gaps
        scores = products[0]
        squares = on[1] + means**2 * gaps[1]
        explained = (products[1:] * (inverse @ products[1:])).sum(axis=0)
        spreads = np.maximum(squares - explained, _ROUNDING * squares) + WEAK_PRIOR
        # One case moves the score by about this much, in the direction of its skew.
        node_mean = (variances * chances) @ patterns.weights / total
        jumps = (1 - 2 * node_mean) * (1 - 2 * means)
        steps = scores / spreads
        return scores * steps * _tail_factor(jumps * steps)


def _losses(
    patterns: Patterns, fit: Regression, inverse: Floats, seen: Bools, effects: Floats
) -> Floats:
    """Return the deviance that dropping each neighbour would cost, on its own rows."""
    slopes = slice(1, len(patterns.cells))
    variances = inverse.diagonal()[slopes]
    losses = fit.coefficients[slopes] ** 2 / variances
    shown = seen @ patterns.weights / patterns.weights.sum()
    is_plain = (losses > _BEYOND_DOUBT * effects) & (shown > _NEARLY_ALL)
    is_normal = (variances < _TRUSTED_ERROR**2) & seen.all(axis=1)
    for k in np.flatnonzero(~is_plain & ~is_normal).tolist():
        losses[k] = _loss(patterns, fit, k + 1, seen[k])
    return losses


def _loss(patterns: Patterns, fit: Regression, term: int, seen: Bools) -> float:
    """Return one term's worth on the patterns that show it."""
    terms = np.ones(len(fit.coefficients), dtype=bool)
    if not seen.all():
        fit = patterns.regress(fit.coefficients, terms, seen)
    covariances = np.linalg.inv(fit.information)[term]
    weight = fit.coefficients[term]
    if covariances[term] < _TRUSTED_ERROR**2:
        return weight**2 / covariances[term]
    # Wald statistics collapse under separation, and overstate a few coincidences.
    terms[term] = False
    start = fit.coefficients.copy()
    design_mean = patterns.design[term] @ patterns.weights / patterns.weights.sum()
    start[0] += weight * design_mean
    return max(patterns.regress(start, terms, seen).deviance - fit.deviance, 0)
