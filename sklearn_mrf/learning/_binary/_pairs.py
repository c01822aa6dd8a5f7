"""Each pair's log odds ratio given all other columns, with its standard error."""

import numpy as np
from scipy import sparse
from scipy.special import expit, gammainc, ndtri, stdtrit

from ..._utils.edges import node_sums, transfer
from ..._utils.types import MISSING, TINY, Floats, Ints
from ..._utils.wide import at_pairs, graph_of, pair_matrix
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
    rarest_cells,
    search_inflation,
    searched_nodes,
)
from .._settings import PathSettings
from .._uncertainty import two_sided_tails
from ._data import BinaryData
from ._pair_bounds import bounding_cases
from ._pair_regressions import FreeEnds, determined_nodes
from ._pair_tables import SIGNS, PilotRows
from ._stepwise import joint_pilot, pilot_model

# With fewer rows a neighbour, a saturated logistic regression nears separation.
_ROWS_A_NEIGHBOUR = 5.0
# Past this many rows times pairs, it takes more than seconds.
_MOST_WORK = 2e8
# Where the information changes more slowly than this, Wald's test needs no check.
_LEAST_SLOPE = 0.01
# A likelihood ratio feels that slope most at this share of the way from the estimate.
_WAY_TO_ZERO = 0.25


class _Scores(PairScores):
    """The influence on a log odds ratio, up to a factor for each pair."""

    has_unit_variance = False
    allowances = LOGISTIC

    def __init__(
        self, rows: PilotRows, data: BinaryData, graph: sparse.csr_array, ends: FreeEnds
    ):
        self._rows = rows
        self._graph = graph
        self._ends = ends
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
        self.is_product = ~at_pairs(graph, ends.pairs)

    def of(self, pairs: Ints) -> Floats:
        i, j = pairs.T
        scores = self._columns[i] * self._columns[j]
        linked = at_pairs(self._graph, pairs)
        if linked.any():
            scores[linked] = self._rows.scores(pairs[linked])
        self._ends.replace_scores(scores, pairs)
        seen = self._seen[i] & self._seen[j]
        means = scores @ self._weights / (seen @ self._weights).clip(TINY)
        return scores - means[:, None] * seen


def _gap_inflation(
    model: BinaryModel, rows: PilotRows, data: BinaryData, counts: Floats
) -> Floats:
    """Return the edges' `gap_inflation`, for correlations of ``W_ij sqrt(v_i v_j)``."""
    spreads = np.sqrt(rows.information / rows.weights.sum())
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
    rates = SIGNS[:, None] * (shares * unevenness).clip(max=1)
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
    graph = graph_of(model.edges, p)
    rows = PilotRows.of(model, data, settings)
    is_determined = determined_nodes(rows, data, graph)
    # With gaps the pilot is one model already, and selected rows allow no joint fit.
    if is_determined.any() and data.complete and not settings.min_sum:
        model = joint_pilot(data.without_design(), model, settings)
        rows = PilotRows.of(model, data, settings)

    linked = at_pairs(graph, pairs)
    tables = rows.tables(pairs, linked)
    cases = tables.cases
    variances = (1 / cases).sum(axis=0)
    ends = FreeEnds(rows, graph, is_determined, pairs, variances)
    variances[ends.places] = ends.variances
    searched = searched_nodes(shown, given, data.n_nodes)
    # On few rows Woolf's intervals are cautious already, by about half the allowance.
    variances *= np.sqrt(
        search_inflation(searched, pairs, pair_matrix(pairs, counts, p))
    )
    if not data.complete:
        # Two measures of one loss. The first leaves out that other weights are unknown,
        # and the linear one that a gap in a near copy can void a whole row.
        echoes = tables.echo_inflation
        echoes[ends.places] = 1
        linear = _gap_inflation(model, rows, data, counts[linked])
        variances[linked] *= np.maximum(echoes[linked], linear)
    bounding = bounding_cases(data, rows.on, rows.weights, graph, pairs)
    degrees_of_freedom = None
    if not data.independent:
        scores = _Scores(rows, data, graph, ends)
        factors, degrees_of_freedom = sandwich_factors(scores, pairs, data, counts)
        variances *= factors
        bounding /= factors.clip(1)
        if data.groups is not None:
            # Dependent rows are worth fewer independent ones.
            balanced /= max(np.median(factors), 1)
            # So the half case that removes a logarithm's bias weighs more.
            tables = tables._replace(units=tables.units * factors.clip(1))
    estimates = model._weights_on(pairs) + SIGNS @ np.log(tables.padded)
    estimates[ends.places] = ends.estimates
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
    statistics[ends.places] = (np.abs(estimates) / errors)[ends.places]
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

    def rarest() -> Floats:
        return rarest_cells([data.rows == 0, data.rows == 1], data.frequencies, pairs)

    return on_varying_columns(estimate, pairs, constant)._replace(rarest=rarest)
