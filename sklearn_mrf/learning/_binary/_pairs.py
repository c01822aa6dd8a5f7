"""Each pair's log odds ratio given all other columns, with its standard error.

Given a row's other cells, the pilot model gives a pair's four cells the chances pi. A
row in cell ab gets the weight ``h / pi_ab``, with ``1 / h = sum 1 / pi``. If the pilot
is right, each cell of the weighted 2 x 2 table expects the same total. So the table's
log odds ratio is the pilot's error, and Woolf's formula gives its variance. These are
the weights of the efficient score. Half a case in each cell (Haldane 1956) keeps both
finite under separation, and gives the textbook answer for two columns alone.
"""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product
from typing import NamedTuple, Self

import numpy as np
from scipy import sparse
from scipy.special import expit, gammainc, ndtri, stdtrit

from ..._utils.edges import node_sums, transfer
from ..._utils.progress import progress
from ..._utils.types import MISSING, TINY, Bools, Floats, Ints
from ..._utils.wide import at_pairs, pair_matrix
from ...models import BinaryModel
from .._few_groups import LOGISTIC
from .._pair_sandwich import PairScores, sandwich_factors, standardised
from .._pairs import (
    LIBERAL_FDR,
    PairEstimates,
    affordable,
    common_neighbours_of,
    log_gap_factors,
    on_varying_columns,
    pair_products,
    search_inflation,
    searched_nodes,
)
from .._settings import PathSettings
from .._uncertainty import two_sided_tails
from ._data import BinaryData
from ._missing import completions
from ._pair_bounds import bounding_cases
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
# Where the information changes more slowly than this, Wald's test needs no check.
_LEAST_SLOPE = 0.01
# A likelihood ratio feels that slope most at this share of the way from the estimate.
_WAY_TO_ZERO = 0.25
# Pairs are taken in blocks of this many cells, which stay in the cache.
_BLOCK_CELLS = 2**14
# Rows are taken in slabs of this many cells, which bounds the memory.
_SLAB_CELLS = 2**20
_LEAST_SLAB_ROWS = 128
# The odds of two fields this large still have a finite product.
_MOST_FIELD = 100.0


class _Tables(NamedTuple):
    """The weighted 2 x 2 tables, by cell and pair."""

    totals: Floats
    #: The mean weight of a case in the cell, as the pilot expects it.
    units: Floats
    #: The total that the cell would expect, were the pair not linked.
    unlinked: Floats
    #: The mean square of a case's weight over its squared mean: 1 if all weigh alike.
    unevenness: Floats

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
    def cases(self) -> Floats:
        """The counts for Woolf's sum of 1 / cases.

        The logarithm of a count that is expected far below 1 has a long lower tail. So
        such a count loses what its padding falls short of a half, twice.
        """
        cases = self.totals / self.units.clip(TINY) + 2 * self._padding - _HALF
        return cases.clip(_LEAST_CASES)


def _blank_tables(n_pairs: int) -> Floats:
    return np.zeros((len(_Tables._fields), len(_CELLS), n_pairs))


def _tables_of(sums: Floats, couplings: Floats) -> _Tables:
    totals, squares, expected, cubes = sums
    # In a cell much rarer than the others, the weight scales the chance alone.
    ratios = np.exp(-_SIGNS[:, None] * couplings)
    units = squares / expected.clip(TINY)
    unevenness = cubes / (squares * units).clip(TINY)
    return _Tables(totals, units, expected * ratios, unevenness)


class _Weighed(NamedTuple):
    """What each completed row gives to the tables of some pairs."""

    #: ``h / pi``, by cell, pair and row.
    weights: Floats
    #: h by pair and row, or 0 where the row does not count.
    information: Floats
    #: Whether the row counts and is in the cell, by cell, pair and row.
    is_in: Bools


@dataclass(frozen=True, eq=False)
class _Rows:
    """The completed rows, by column, with what the pilot predicts for each cell."""

    model: BinaryModel
    on: Bools
    seen: Bools
    weights: Floats
    #: How many ones each row could lose, and still have been selected.
    spare: Ints
    #: Averages over each observed row's completions.
    averages: sparse.csr_array

    @classmethod
    def of(cls, model: BinaryModel, data: BinaryData, settings: PathSettings) -> Self:
        filled, origins, chances = completions(model, data, settings)
        return cls(
            model,
            filled.T.astype(bool, order="C"),
            (data.rows != MISSING)[origins].T.copy(),
            chances * data.frequencies[origins],
            (data.rows == 1).sum(axis=1)[origins] - (settings.min_sum or 0),
            sparse.csr_array((chances, (origins, np.arange(len(origins))))),
        )

    @cached_property
    def fields(self) -> Floats:
        """Each cell's log-odds. Floats are large, so ask `slabs` where that will do."""
        fields = self.model.weights @ self.on.astype(np.float64)
        fields += self.model.biases[:, None]
        return fields.clip(-_MOST_FIELD, _MOST_FIELD, out=fields)

    @cached_property
    def _odds(self) -> Floats:
        return np.exp(self.fields)

    @property
    def _slab_height(self) -> int:
        return max(_SLAB_CELLS // len(self.on), _LEAST_SLAB_ROWS)

    def slabs(self) -> Iterator[Self]:
        """Yield the rows a few at a time, for sums over them."""
        step = self._slab_height
        for start in range(0, len(self.weights), step):
            part = slice(start, start + step)
            yield replace(
                self,
                on=self.on[:, part],
                seen=self.seen[:, part],
                weights=self.weights[part],
                spare=self.spare[part],
            )

    def _weigh(self, pairs: Ints, couplings: Floats) -> _Weighed:
        i, j = pairs.T
        first = self.on[i]
        second = self.on[j]
        ratio = np.exp(couplings)[:, None]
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

    def _sums_of(self, weighed: _Weighed) -> Floats:
        """Return the rows' sums of the weights w, of ``h w``, of h and of ``h w^2``."""
        sums = _blank_tables(len(weighed.information))
        sums[0] = (weighed.weights * weighed.is_in) @ self.weights
        terms = weighed.weights * weighed.information
        sums[1] = terms @ self.weights
        sums[2] = weighed.information @ self.weights
        terms *= weighed.weights
        sums[3] = terms @ self.weights
        return sums

    def _linked_sums(self, pairs: Ints, couplings: Floats) -> Floats:
        """Return those sums for any pairs."""
        sums = _blank_tables(len(pairs))
        step = max(_BLOCK_CELLS // len(self.weights), 1)
        for start in progress(range(0, len(pairs), step), "Blocks of pairs"):
            block = slice(start, start + step)
            sums[..., block] = self._sums_of(
                self._weigh(pairs[block], couplings[block])
            )
        return sums

    def _add_unlinked_sums(self, sums: Floats, pairs: Ints) -> None:
        """Add them for pairs that the pilot holds independent.

        Their weights are products of two absolute residuals, and h is the product of
        two variances, so each cell takes a matrix product for all pairs at once.
        """
        # The size of a residual, were the cell off and were it on.
        misses = [expit(sign * self.fields.T) for sign in (1, -1)]
        hits = [misses[on] * (self.seen & (on == self.on)).T for on in (0, 1)]
        variances = misses[0] * misses[1] * self.seen.T
        information = pair_products(variances, variances, self.weights, pairs)
        for cell, (a, b) in enumerate(_CELLS):
            counted = self.weights * (self.spare >= a + b)
            totals = pair_products(hits[a], hits[b], counted, pairs)
            first = variances * misses[a]
            second = variances * misses[b]
            squares = pair_products(first, second, self.weights, pairs)
            first *= misses[a]
            second *= misses[b]
            cubes = pair_products(first, second, self.weights, pairs)
            for kind, terms in enumerate([totals, squares, information, cubes]):
                sums[kind, cell] += terms

    def tables(self, pairs: Ints, linked: Bools) -> _Tables:
        """Return the tables of the pairs, of which some are the pilot's edges."""
        couplings = self.model._weights_on(pairs)
        sums = _blank_tables(len(pairs))
        of_linked = sums[..., linked]
        slabs: Iterable[_Rows] = self.slabs()
        if len(self.weights) > self._slab_height:
            n_slabs = math.ceil(len(self.weights) / self._slab_height)
            slabs = progress(slabs, "Slabs of rows", n_slabs)
        for slab in slabs:
            of_linked += slab._linked_sums(pairs[linked], couplings[linked])
            if not linked.all():
                # Taking all pairs is faster than picking some out.
                slab._add_unlinked_sums(sums, pairs)
        sums[..., linked] = of_linked
        return _tables_of(sums, couplings)

    def scores(self, pairs: Ints) -> Floats:
        """Return each observed row's influence on the tables' log odds ratios."""
        couplings = at_pairs(self.model.weights, pairs)
        weighed = self._weigh(pairs, couplings)
        slopes = _SIGNS[:, None] / _tables_of(self._sums_of(weighed), couplings).padded
        scores = np.einsum("cp,cpr->pr", slopes, weighed.weights * weighed.is_in)
        return (self.averages @ scores.T).T


class _Scores(PairScores):
    """The influence on a log odds ratio, up to a factor for each pair."""

    has_unit_variance = False
    allowances = LOGISTIC

    def __init__(
        self, rows: _Rows, data: BinaryData, graph: sparse.csr_array, pairs: Ints
    ):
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
        self.is_product = ~at_pairs(graph, pairs)

    def of(self, pairs: Ints) -> Floats:
        i, j = pairs.T
        scores = self._columns[i] * self._columns[j]
        linked = at_pairs(self._graph, pairs)
        if linked.any():
            scores[linked] = self._rows.scores(pairs[linked])
        seen = self._seen[i] & self._seen[j]
        means = scores @ self._weights / (seen @ self._weights).clip(TINY)
        return scores - means[:, None] * seen


def _gap_inflation(
    model: BinaryModel, rows: _Rows, data: BinaryData, counts: Floats
) -> Floats:
    """Return the edges' `gap_inflation`, for correlations of ``W_ij sqrt(v_i v_j)``."""
    variances = sum(
        (expit(slab.fields) * expit(-slab.fields)) @ slab.weights
        for slab in rows.slabs()
    )
    spreads = np.sqrt(variances / rows.weights.sum())
    edges = model.edges
    partials = model.edge_weights * spreads[edges].prod(axis=1)
    at_ends = log_gap_factors(partials[:, None], counts[:, None], data.observed[edges])
    of_others = node_sums(edges, at_ends, data.n_nodes)[edges] - at_ends
    return np.exp(of_others.sum(axis=1).clip(0))


def _shared_counts(data: BinaryData, pairs: Ints) -> Floats:
    """Return the weight of the rows that show each pair."""
    if data.complete:
        return np.full(len(pairs), data.total)
    seen = data.rows != MISSING
    return pair_products(seen, seen, data.frequencies, pairs)


def _deflation(graph: sparse.csr_array, pairs: Ints, n_rows: Floats) -> Floats:
    """Return ``(n - q) / n`` for each pair that is given q columns.

    A logistic fit's weights and their variances are both too large by its inverse, as
    in `_crowding`. Deflating a weight takes the factor from its variance twice.
    """
    crowding = common_neighbours_of(graph, pairs) / n_rows.clip(TINY)
    return 1 - crowding.clip(max=1 / _ROWS_A_NEIGHBOUR)


def _growth(cases: Floats, unevenness: Floats) -> tuple[Floats, Floats]:
    """Return how fast the log odds ratio moves each log count, and the log information.

    The margins stay, so the rarest cell moves most. A cell with uneven weights is rare
    in some rows and common in others, and moves faster than its cases suggest.
    """
    shares = 1 / cases
    shares /= shares.sum(axis=0)
    # No count changes faster than the odds ratio.
    rates = _SIGNS[:, None] * (shares * unevenness).clip(max=1)
    return rates, (shares * rates).sum(axis=0)


def _statistics(
    estimates: Floats,
    errors: Floats,
    cases: Floats,
    unevenness: Floats,
    degrees: float | None,
) -> Floats:
    """Return the sizes of Wald's statistics, lowered where they rest on a few cases.

    Wald's test credits zero with the information at the estimate, which a case or two
    in a cell that expects none make far too much. The pair then behaves as the Poisson
    count that has its information and slope, and no p-value may be below that count's
    tail. One tail is enough, since such a count can hardly err the other way.
    """
    statistics = np.abs(estimates) / errors
    rates, slopes = _growth(cases, unevenness)
    few = np.flatnonzero(slopes * np.sign(estimates) > _LEAST_SLOPE)
    nearer = cases[:, few] * np.exp(-_WAY_TO_ZERO * estimates[few] * rates[:, few])
    _, slopes = _growth(nearer, unevenness[:, few])
    slopes = (slopes * np.sign(estimates[few])).clip(_LEAST_SLOPE)
    counts = (slopes * errors[few]) ** -2
    tails = gammainc(counts.clip(1), counts * np.exp(-slopes * np.abs(estimates[few])))
    binds = tails > two_sided_tails(statistics[few], degrees)
    halves = tails[binds] / 2
    lowered = ndtri(halves) if degrees is None else stdtrit(degrees, halves)
    statistics[few[binds]] = -lowered
    return statistics


def _estimate(data: BinaryData, pairs: Ints, settings: PathSettings) -> PairEstimates:
    """Return the estimates for columns that all vary."""
    p = data.n_nodes
    counts = _shared_counts(data, pairs)
    shown = data.informative(pairs)
    # The rows of fair coins that tell as much as each pair's rarer column.
    balanced = counts * (4 * data.means * (1 - data.means))[pairs].min(axis=1)
    given = affordable(shown, pair_matrix(pairs, balanced, p), _ROWS_A_NEIGHBOUR)
    if given.sum() * len(data.rows) > _MOST_WORK:
        given[:] = False
    model = pilot_model(data.without_design(), shown, given, settings)
    is_edge = np.ones(len(model.edges), dtype=bool)
    graph = pair_matrix(model.edges, is_edge, p)
    rows = _Rows.of(model, data, settings)

    linked = at_pairs(graph, pairs)
    tables = rows.tables(pairs, linked)
    cases = tables.cases
    variances = (1 / cases).sum(axis=0)
    searched = searched_nodes(shown, given, data.n_nodes)
    # On few rows Woolf's intervals are cautious already, by about half the allowance.
    variances *= np.sqrt(
        search_inflation(searched, pairs, pair_matrix(pairs, counts, p))
    )
    if not data.complete:
        variances[linked] *= _gap_inflation(model, rows, data, counts[linked])
    bounding = bounding_cases(data, rows.on, rows.weights, graph, pairs)
    degrees_of_freedom = None
    if not data.independent:
        scores = _Scores(rows, data, graph, pairs)
        factors, degrees_of_freedom = sandwich_factors(scores, pairs, data, counts)
        variances *= factors
        bounding /= factors.clip(1)
        if data.groups is not None:
            # Dependent rows are worth fewer independent ones.
            balanced /= max(np.median(factors), 1)
            # So the half case that removes a logarithm's bias weighs more.
            tables = tables._replace(units=tables.units * factors.clip(1))
    estimates = model._weights_on(pairs) + _SIGNS @ np.log(tables.padded)
    deflation = _deflation(graph, pairs, balanced)
    estimates *= deflation
    variances *= deflation

    is_shown = transfer(shown, np.ones(len(shown)), pairs, data.n_nodes) > 0
    unknown = ~is_shown | (tables.totals.sum(axis=0) == 0)
    estimates[unknown] = np.nan
    variances[unknown] = np.nan
    errors = np.sqrt(variances)
    statistics = _statistics(
        estimates, errors, cases, tables.unevenness, degrees_of_freedom
    )
    return PairEstimates(
        estimates, errors, degrees_of_freedom, statistics=statistics, bounding=bounding
    )


def log_odds_ratios(
    data: BinaryData, pairs: Ints, min_sum: int | None, n_jobs: int | None
) -> PairEstimates:
    """Return the log odds ratio of each allowed pair, its standard error and test."""
    constant = data.constant
    if min_sum:
        # A column that is always on leaves the others less to reach.
        min_sum = max(min_sum - int(np.count_nonzero(data.means[constant])), 0)
    settings = PathSettings(fdr=LIBERAL_FDR, min_sum=min_sum, n_jobs=n_jobs)

    def estimate(inside: Ints) -> PairEstimates:
        # Sorted rows make the result independent of their order.
        return _estimate(data.select(~constant).collapsed(), inside, settings)

    return on_varying_columns(estimate, pairs, constant)
