"""Each pair's log odds ratio given all other columns, with its standard error.

Given a row's other cells, the pilot model gives a pair's four cells the chances pi. A
row in cell ab gets the weight ``h / pi_ab``, with ``1 / h = sum 1 / pi``. If the pilot
is right, each cell of the weighted 2 x 2 table expects the same total. So the table's
log odds ratio is the pilot's error, and Woolf's formula gives its variance. These are
the weights of the efficient score. Half a case in each cell (Haldane 1956) keeps both
finite under separation, and gives the textbook answer for two columns alone.
"""

from itertools import product
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import expit

from ..._utils.edges import symmetric_matrix, transfer
from ..._utils.progress import progress
from ..._utils.types import MISSING, TINY, Bools, Floats, Ints
from ...models import BinaryModel
from .._few_groups import LOGISTIC
from .._pair_sandwich import PairScores, sandwich_factors, standardised
from .._pairs import (
    LIBERAL_FDR,
    PairEstimates,
    affordable,
    common_neighbours,
    gap_inflation,
    on_varying_columns,
    search_inflation,
    searched_nodes,
    shared_counts,
    weighted_products,
)
from .._settings import PathSettings
from ._data import BinaryData
from ._missing import completions
from ._stepwise import pilot_model

#: The values of a pair's two columns in each of its cells,
_CELLS = tuple(product((0, 1), repeat=2))
#: and each cell's sign in the log odds ratio.
_SIGNS = np.array([1, -1, -1, 1])
# With fewer rows a neighbour, a saturated logistic regression nears separation.
_ROWS_A_NEIGHBOUR = 5.0
# Past this many rows times pairs, it takes more than seconds.
_MOST_WORK = 2e8
# Haldane's addition to each cell.
_HALF = 0.5
# An empty cell counts as this many cases, for an interval of about +-4 at 95%.
_LEAST_CASES = 0.25
# Pairs are taken in blocks of this many cells, which stay in the cache.
_BLOCK_CELLS = 2**14
# Rows are taken in slabs of this many cells, which bounds the memory.
_SLAB_CELLS = 2**22
# The odds of two fields this large still have a finite product.
_MOST_FIELD = 100.0


class _Tables(NamedTuple):
    """The weighted 2 x 2 tables, by cell and pair."""

    totals: Floats
    #: The mean weight of a case in the cell, as the pilot expects it.
    units: Floats
    #: The total that the cell would expect, were the pair not linked.
    unlinked: Floats

    @property
    def _padding(self) -> Floats:
        """Half a case, or as much as the cell would expect if that is less.

        More would make two rare columns that never meet look positively linked.
        """
        return np.minimum(self.unlinked / self.units.clip(TINY), _HALF)

    @property
    def padded(self) -> Floats:
        """The totals with their padding."""
        return (self.totals + self.units * self._padding).clip(TINY)

    @property
    def variances(self) -> Floats:
        """Woolf's sum of 1 / cases.

        The logarithm of a count that is expected far below 1 has a long lower tail. So
        such a count loses what its padding falls short of a half, twice.
        """
        cases = self.totals / self.units.clip(TINY) + 2 * self._padding - _HALF
        return (1 / cases.clip(_LEAST_CASES)).sum(axis=0)


def _blank_tables(n_pairs: int) -> Floats:
    return np.zeros((len(_Tables._fields), len(_CELLS), n_pairs))


class _Weighed(NamedTuple):
    """What each completed row gives to the tables of some pairs."""

    #: ``h / pi``, by cell, pair and row.
    weights: Floats
    #: h by pair and row, or 0 where the row does not count.
    information: Floats
    #: Whether the row counts and is in the cell, by cell, pair and row.
    is_in: Bools


class _Rows:
    """The completed rows, by column, with what the pilot predicts for each cell."""

    def __init__(
        self, model: BinaryModel, data: BinaryData, settings: PathSettings
    ) -> None:
        filled, origins, chances = completions(model, data, settings)
        #: Averages over each observed row's completions.
        self.averages = sparse.csr_array((chances, (origins, np.arange(len(origins)))))
        self.weights = chances * data.frequencies[origins]
        self.on = filled.T.astype(bool, order="C")
        self.seen = (data.rows != MISSING)[origins].T.copy()
        fields = model.weights @ self.on.astype(np.float64) + model.biases[:, None]
        self.fields = fields.clip(-_MOST_FIELD, _MOST_FIELD)
        self._odds = np.exp(self.fields)
        self._couplings = model.weights.toarray()
        #: How many ones each row could lose, and still have been selected.
        self.spare = (data.rows == 1).sum(axis=1)[origins] - (settings.min_sum or 0)

    def _weigh(self, pairs: Ints) -> _Weighed:
        i, j = pairs.T
        first = self.on[i]
        second = self.on[j]
        ratio = np.exp(self._couplings[i, j])[:, None]
        # Each column's odds, were the other one off.
        first_odds = self._odds[i] / np.where(second, ratio, 1)
        second_odds = self._odds[j] / np.where(first, ratio, 1)
        both_odds = first_odds * second_odds * ratio
        odds = np.stack([np.ones(first.shape), second_odds, first_odds, both_odds])
        weights = 1 / odds
        inverse_sum = weights.sum(axis=0)
        weights /= inverse_sum
        # A row tells of an odds ratio only if it could have been in any of the cells.
        counts = self.seen[i] & self.seen[j] & (self.spare - first - second >= 0)
        information = counts / (odds.sum(axis=0) * inverse_sum)
        is_in = np.stack([counts & (first == a) & (second == b) for a, b in _CELLS])
        return _Weighed(weights, information, is_in)

    def _tables_of(self, pairs: Ints, weighed: _Weighed) -> _Tables:
        totals = (weighed.weights * weighed.is_in) @ self.weights
        squares = (weighed.weights * weighed.information) @ self.weights
        expected = weighed.information @ self.weights
        # In a cell much rarer than the others, the weight scales the chance alone.
        ratios = np.exp(-_SIGNS[:, None] * self._couplings[tuple(pairs.T)])
        return _Tables(totals, squares / expected.clip(TINY), expected * ratios)

    def _linked_tables(self, pairs: Ints) -> Floats:
        """Return the tables of any pairs."""
        tables = _blank_tables(len(pairs))
        step = max(_BLOCK_CELLS // len(self.weights), 1)
        for start in progress(range(0, len(pairs), step), "Blocks of pairs"):
            block = slice(start, start + step)
            tables[..., block] = self._tables_of(
                pairs[block], self._weigh(pairs[block])
            )
        return tables

    def _unlinked_sums(self, pairs: Ints, part: slice) -> Floats:
        """Return some rows' sums of the weights, of h times the weights, and of h."""
        sums = _blank_tables(len(pairs))
        weights = self.weights[part]
        # The size of a residual, were the cell off and were it on.
        misses = [expit(sign * self.fields[:, part].T) for sign in (1, -1)]
        seen = self.seen[:, part].T
        hits = [misses[on] * (seen & (on == self.on[:, part].T)) for on in (0, 1)]
        variances = misses[0] * misses[1] * seen
        i, j = pairs.T
        information = weighted_products(variances, variances, weights)[i, j]
        for cell, (a, b) in enumerate(_CELLS):
            counted = weights * (self.spare[part] >= a + b)
            totals = weighted_products(hits[a], hits[b], counted)[i, j]
            first = variances * misses[a]
            second = variances * misses[b]
            squares = weighted_products(first, second, weights)[i, j]
            sums[:, cell] = totals, squares, information
        return sums

    def _unlinked_tables(self, pairs: Ints) -> Floats:
        """Return the tables of pairs that the pilot holds independent.

        Their weights are products of two absolute residuals, and h is the product of
        two variances, so each cell takes a matrix product for all pairs at once.
        """
        tables = _blank_tables(len(pairs))
        if len(pairs) == 0:
            return tables
        step = max(_SLAB_CELLS // len(self.on), 1)
        for start in range(0, len(self.weights), step):
            tables += self._unlinked_sums(pairs, slice(start, start + step))
        _, squares, information = tables
        squares /= information.clip(TINY)
        return tables

    def tables(self, pairs: Ints, linked: Bools) -> _Tables:
        """Return the tables of the pairs, of which some are the pilot's edges."""
        tables = _blank_tables(len(pairs))
        tables[..., linked] = self._linked_tables(pairs[linked])
        tables[..., ~linked] = self._unlinked_tables(pairs[~linked])
        return _Tables(*tables)

    def scores(self, pairs: Ints) -> Floats:
        """Return each observed row's influence on the tables' log odds ratios."""
        weighed = self._weigh(pairs)
        slopes = _SIGNS[:, None] / self._tables_of(pairs, weighed).padded
        scores = np.einsum("cp,cpr->pr", slopes, weighed.weights * weighed.is_in)
        return (self.averages @ scores.T).T


class _Scores(PairScores):
    """The influence on a log odds ratio, up to a factor for each pair."""

    has_unit_variance = False
    allowances = LOGISTIC

    def __init__(self, rows: _Rows, data: BinaryData, graph: Bools, pairs: Ints):
        self._rows = rows
        self._graph = graph
        self._weights = data.frequencies
        self._seen = (data.rows != MISSING).T.copy()
        # A cell on which its row's selection hung has no residual.
        is_free = rows.seen & (rows.spare >= rows.on)
        residuals = rows.averages @ ((rows.on - expit(rows.fields)) * is_free).T
        centred = data.rows - data.means
        self.cells, self.residuals = standardised(
            centred, residuals, self._seen.T, data
        )
        self._columns = self.residuals.T.copy()
        self.degrees = graph.sum(axis=1)
        self.is_product = ~graph[tuple(pairs.T)]

    def of(self, pairs: Ints) -> Floats:
        i, j = pairs.T
        scores = self._columns[i] * self._columns[j]
        linked = self._graph[i, j]
        if linked.any():
            scores[linked] = self._rows.scores(pairs[linked])
        seen = self._seen[i] & self._seen[j]
        means = scores @ self._weights / (seen @ self._weights).clip(TINY)
        return scores - means[:, None] * seen


def _gap_inflation(model: BinaryModel, rows: _Rows, counts: Floats) -> Floats:
    """Return `gap_inflation`, for partial correlations of ``W_ij sqrt(v_i v_j)``."""
    variances = expit(rows.fields) * expit(-rows.fields)
    spreads = np.sqrt(np.average(variances, axis=1, weights=rows.weights))
    return gap_inflation(model.weights.toarray() * np.outer(spreads, spreads), counts)


def _as_fair_coins(counts: Floats, data: BinaryData) -> Floats:
    """Return the rows of fair coins that tell as much as each pair's rarer column."""
    shares = 4 * data.means * (1 - data.means)
    return counts * np.minimum.outer(shares, shares)


def _deflation(graph: Bools, n_rows: Floats) -> Floats:
    """Return ``(n - q) / n`` for each pair that is given q columns.

    A logistic fit's weights and their variances are both too large by its inverse, as
    in `_crowding`. Deflating a weight takes the factor from its variance twice.
    """
    crowding = common_neighbours(graph) / n_rows.clip(TINY)
    return 1 - crowding.clip(max=1 / _ROWS_A_NEIGHBOUR)


def _estimate(data: BinaryData, pairs: Ints, settings: PathSettings) -> PairEstimates:
    """Return the estimates for columns that all vary."""
    counts = shared_counts(data.rows != MISSING, data)
    shown = data.informative(pairs)
    balanced = _as_fair_coins(counts, data)
    given = affordable(shown, balanced, _ROWS_A_NEIGHBOUR)
    if given.sum() * len(data.rows) > _MOST_WORK:
        given[:] = False
    model = pilot_model(data.without_design(), shown, given, settings)
    is_edge = np.ones(len(model.edges), dtype=bool)
    graph = symmetric_matrix(model.edges, is_edge, data.n_nodes)
    rows = _Rows(model, data, settings)

    cells = tuple(pairs.T)
    tables = rows.tables(pairs, graph[cells])
    variances = tables.variances
    searched = searched_nodes(shown, given, data.n_nodes)
    # On few rows Woolf's intervals are cautious already, by about half the allowance.
    variances *= np.sqrt(search_inflation(searched, pairs, counts))
    if not data.complete:
        inflation = _gap_inflation(model, rows, counts)
        variances *= np.where(graph, inflation, 1)[cells]
    degrees_of_freedom = None
    if not data.independent:
        scores = _Scores(rows, data, graph, pairs)
        factors, degrees_of_freedom = sandwich_factors(
            scores, pairs, data, counts[cells]
        )
        variances *= factors
        if data.groups is not None:
            # Dependent rows are worth fewer independent ones.
            balanced /= max(np.median(factors), 1)
            # So the half case that removes a logarithm's bias weighs more.
            tables = tables._replace(units=tables.units * factors.clip(1))
    estimates = model._weights_on(pairs) + _SIGNS @ np.log(tables.padded)
    deflation = _deflation(graph, balanced)[cells]
    estimates *= deflation
    variances *= deflation

    is_shown = transfer(shown, np.ones(len(shown)), pairs, data.n_nodes) > 0
    unknown = ~is_shown | (tables.totals.sum(axis=0) == 0)
    estimates[unknown] = np.nan
    variances[unknown] = np.nan
    return PairEstimates(estimates, np.sqrt(variances), degrees_of_freedom)


def log_odds_ratios(
    data: BinaryData, pairs: Ints, min_sum: int | None, n_jobs: int | None
) -> PairEstimates:
    """Return the log odds ratio of each allowed pair, and its standard error."""
    constant = data.constant
    if min_sum:
        # A column that is always on leaves the others less to reach.
        min_sum = max(min_sum - int(np.count_nonzero(data.means[constant])), 0)
    settings = PathSettings(fdr=LIBERAL_FDR, min_sum=min_sum, n_jobs=n_jobs)

    def estimate(inside: Ints) -> PairEstimates:
        # Sorted rows make the result independent of their order.
        return _estimate(data.select(~constant).collapsed(), inside, settings)

    return on_varying_columns(estimate, pairs, constant)
