"""Each pair's partial correlation given all other columns, with its standard error.

Row i of the pilot K comes from the regression of node i on its neighbours. The
de-biased precision is ``K + K' - K S K'``. With all the other columns as neighbours
that is the inverse of S, and Fisher's z has the variance ``1 / (n - p - 1)``.
"""

from functools import partial
from typing import NamedTuple

import numpy as np

from ..._utils.edges import edge_keys, symmetric_matrix
from ..._utils.parallel import short_slices
from ..._utils.types import TINY, Bools, Floats, Ints
from ...inference._gaussian import condition_rows
from .._controls import control_inflation, pair_controls
from .._few_groups import LINEAR
from .._pair_sandwich import PairScores, sandwich_factors, standardised
from .._pairs import (
    DETERMINED,
    LIBERAL_FDR,
    MOST_GIVEN,
    RIDGE,
    PairEstimates,
    affordable,
    common_neighbours,
    gap_inflation,
    on_varying_columns,
    searched_nodes,
    weighted_products,
)
from .._search import GraphSearch
from .._settings import PathSettings
from ._data import Data, GaussianData, Moments
from ._pair_ranges import range_factors, range_inflation
from ._regressions import GaussianRegressions
from ._standardise import standardise_rows
from ._starts import stepwise_fit
from ._stepwise import refit

# At this many rows a column, the saturated model's intervals are 1.7 times as wide as a
# sparse one's. They are exact whatever the graph, which is worth that much.
_ROWS_A_NEIGHBOUR = 1.5
# Covariances from different rows need not fit together, and EM then drifts towards a
# singular matrix. So a pair needs this many more, times the share of rows that lack it.
_MORE_FOR_GAPS = 8.0
# Two columns' means and their correlation cost Fisher's z this many rows.
SPENT_ROWS = 3
# A pair this many standard errors from zero is worth a regression of its own,
_NOTABLE = 2.0
# in stacks of this many cells.
_STACK_CELLS = 2**20
# Below this residual correlation, a score is a plain product to 1% of its variance.
_WEAK = 0.05
# A de-biased correlation can overshoot 1, where Fisher's z is infinite.
_MOST_CORRELATION = 1 - 1e-9


class Completed(NamedTuple):
    """A table's moments and rows, with any gaps filled under a guide."""

    moments: Moments
    #: Which pairs are neighbours in the pilot.
    graph: Bools
    #: Which nodes' neighbours were searched for.
    searched: Bools
    #: None for a published covariance.
    rows: Floats | None
    #: The guide's partial correlations, if there were gaps.
    guide: Floats | None = None


def _partial_correlations(precision: Floats) -> Floats:
    root = np.sqrt(precision.diagonal())
    partials = -precision / root / root[:, None]
    np.fill_diagonal(partials, 0)
    return partials


def _as_it_is(data: Data, pairs: Ints, counts: Floats) -> Completed:
    """Choose the neighbours of a table without gaps."""
    moments = data.first_moments
    linked = affordable(pairs, counts, _ROWS_A_NEIGHBOUR)
    searched = searched_nodes(pairs, linked, data.n_nodes)
    if not linked.all():
        regressions = GaussianRegressions(
            moments.covariance, data.total, names=data.names
        )
        search = GraphSearch(pairs, len(regressions.signatures), LIBERAL_FDR)
        linked |= search(regressions).chosen
    rows = data.rows if isinstance(data, GaussianData) else None
    return Completed(
        moments, symmetric_matrix(pairs, linked, data.n_nodes), searched, rows
    )


def _filled(
    data: GaussianData, pairs: Ints, counts: Floats, n_jobs: int | None
) -> Completed:
    """Choose the neighbours of a table with gaps, and fill it by EM on that graph."""
    p = data.n_nodes
    data = data.without_design()
    settings = PathSettings(fdr=LIBERAL_FDR, n_jobs=n_jobs)
    lacking = 1 - counts[tuple(pairs.T)] / data.total
    linked = affordable(pairs, counts, _ROWS_A_NEIGHBOUR + _MORE_FOR_GAPS * lacking)
    graph = symmetric_matrix(pairs, linked, p)
    guide = None
    if not linked.all():
        allowed = symmetric_matrix(pairs, np.ones(len(pairs), dtype=bool), p)
        guide = stepwise_fit(data, allowed, settings).model
        graph |= allowed & (guide.solution.precision != 0)
    if guide is None or linked.any():
        guide = refit(data, pairs[graph[tuple(pairs.T)]], settings).model
    K = guide.solution.precision
    log_det = guide.solution.log_det
    rows = condition_rows(data.rows, guide.mean, K, log_det, n_jobs=n_jobs).means
    return Completed(
        data.expect(guide, n_jobs),
        graph,
        searched_nodes(pairs, linked, p),
        rows,
        _partial_correlations(K),
    )


def _ridged(S: Floats) -> Floats:
    return S + np.diag(RIDGE * S.diagonal())


def _nodewise_precision(S: Floats, graph: Bools) -> Floats:
    """Return a row ``(1, -slopes) / residual variance`` for each node's regression."""
    p = len(S)
    ridged = _ridged(S)
    K = np.zeros((p, p))
    # A node's row is its column in the inverse for itself and its neighbours, so nodes
    # with the same such family share one inverse.
    families = graph | np.eye(p, dtype=bool)
    _, family_of = np.unique(np.packbits(families, axis=1), return_inverse=True, axis=0)
    for family in range(family_of.max() + 1):
        nodes = np.flatnonzero(family_of == family)
        members = np.flatnonzero(families[nodes[0]])
        units = members[:, None] == nodes
        columns = np.linalg.solve(ridged[np.ix_(members, members)], units)
        K[np.ix_(nodes, members)] = columns.T
    return K


def _determined(table: Completed, K: Floats) -> Bools:
    """Return the columns that others determine, so that no residual is left of them."""
    variances = np.abs(1 / K.diagonal())
    if table.rows is not None and table.guide is not None:
        # EM only creeps towards a variance of zero, which the rows show at once.
        variances = (table.rows @ K.T * variances).var(axis=0)
    return variances < DETERMINED * table.moments.covariance.diagonal()


def _debiased(S: Floats, K: Floats) -> Floats:
    """Return the partial correlations of ``K + K' - K S K'``."""
    precision = K + K.T - K @ S @ K.T
    # Least squares leave the diagonal as it is, but for rounding.
    np.fill_diagonal(precision, K.diagonal())
    return _partial_correlations(precision)


def _given_controls(S: Floats, pairs: Ints, given: Bools) -> Floats:
    """Return the partial correlation of each pair, given its row of other columns."""
    partials = np.empty(len(pairs))
    sizes = given.sum(axis=1)
    for size in np.unique(sizes):
        alike = np.flatnonzero(sizes == size)
        for stack in np.array_split(alike, 1 + len(alike) * size**2 // _STACK_CELLS):
            others = given[stack].nonzero()[1].reshape(len(stack), size)
            members = np.hstack([pairs[stack], others])
            blocks = S[members[:, :, None], members[:, None, :]]
            blocks *= 1 + RIDGE * np.eye(size + 2)
            K = np.linalg.solve(blocks, np.eye(size + 2, 2))
            partials[stack] = -K[:, 0, 1] / np.sqrt(np.abs(K[:, 0, 0] * K[:, 1, 1]))
    return partials


def _given_both_families(S: Floats, graph: Bools, pairs: Ints) -> Floats:
    """Return the partial correlation of each pair, given both nodes' neighbours."""
    partials = np.empty(len(pairs))
    for part in short_slices(len(pairs), 100 * len(S), label="Pairs"):
        ends = pairs[part]
        given = graph[ends[:, 0]] | graph[ends[:, 1]]
        np.put_along_axis(given, ends, False, axis=1)
        partials[part] = _given_controls(S, ends, given)
    return partials


def _conditioned(
    S: Floats, K: Floats, graph: Bools, pairs: Ints, counts: Floats
) -> tuple[Floats, Floats]:
    """Return each pair's partial correlation, and the number of columns it is given.

    De-biasing takes matrix products alone, but is right only to first order. So a
    notable pair is conditioned on the union of its nodes' neighbours instead.
    """
    cells = tuple(pairs.T)
    partials = _debiased(S, K)[cells]
    n_given = common_neighbours(graph)[cells]
    n_either = graph.sum(axis=1)[pairs].sum(axis=1) - 2 * graph[cells] - n_given
    notable = graph[cells] | (np.abs(partials) * np.sqrt(counts) > _NOTABLE)
    # Where both nodes have the same neighbours, the two ways agree.
    notable &= (n_given < n_either) & (n_either <= np.minimum(counts / 2, MOST_GIVEN))
    partials[notable] = _given_both_families(S, graph, pairs[notable])
    return partials, np.where(notable, n_either, n_given)


class ResidualScores(PairScores):
    """The influence on Fisher's z, which has a variance of 1 for normal rows.

    For standardised residuals a and b of correlation c, it is
    ``(a b - c (a^2 + b^2) / 2) / (1 - c^2)``.
    """

    has_unit_variance = True
    allowances = LINEAR

    def __init__(
        self, data: GaussianData, table: Completed, K: Floats, pairs: Ints
    ) -> None:
        assert table.rows is not None
        seen = ~np.isnan(data.rows)
        weights = data.frequencies
        centred = table.rows - table.moments.mean
        residuals = centred @ K.T / K.diagonal()
        self.cells, self.residuals = standardised(centred, residuals, seen, data)
        self.degrees = table.graph.sum(axis=1)

        products = weighted_products(self.residuals, self.residuals, weights)
        squares = weighted_products(self.residuals**2, seen, weights)
        correlations = 2 * products / (squares + squares.T).clip(TINY)
        self._correlations = correlations.clip(-_MOST_CORRELATION, _MOST_CORRELATION)
        self.is_product = np.abs(correlations[tuple(pairs.T)]) < _WEAK
        self._columns = self.residuals.T.copy()
        self._seen = None if data.complete else seen.T.copy()

    def of(self, pairs: Ints) -> Floats:
        i, j = pairs.T
        c = self._correlations[i, j][:, None]
        first = self._columns[i]
        second = self._columns[j]
        scores = first * second - c / 2 * (first**2 + second**2)
        scores /= 1 - c**2
        if self._seen is not None:
            scores *= self._seen[i] & self._seen[j]
        return scores


def _counts(data: Data) -> Floats:
    """Return the rows that show each pair, or 0 where they are too few to tell."""
    return np.broadcast_to(data.total * data.coverage, (data.n_nodes, data.n_nodes))


def case_weight(data: Data) -> float:
    """Return what a degree of freedom costs of the effective size: a mean weight."""
    if isinstance(data, GaussianData) and data.sampling:
        return data.total / len(data.rows)
    return 1.0


def _for_narrow_ranges(
    data: GaussianData, table: Completed, residuals: Floats
) -> Floats:
    """Return each pair's `range_inflation`."""
    assert table.rows is not None
    assert table.guide is not None
    counts = _counts(data)
    S = table.moments.covariance
    factors = range_factors(data, table.rows, S, table.graph, counts)
    if (factors == 1).all():
        return factors
    squares = weighted_products(~np.isnan(data.rows), residuals**2, data.frequencies)
    return range_inflation(factors, table.guide, counts, squares / counts.clip(1))


def partial_correlations(data: Data, pairs: Ints, n_jobs: int | None) -> PairEstimates:
    """Return Fisher's z of each allowed pair, and its standard error."""
    counts = _counts(data)
    cells = tuple(pairs.T)
    shown = pairs[counts[cells] > 0]
    if isinstance(data, GaussianData) and not data.complete:
        table = _filled(data, shown, counts, n_jobs)
    else:
        table = _as_it_is(data, shown, counts)
    S = table.moments.covariance
    K = _nodewise_precision(S, table.graph)
    determined = _determined(table, K)
    K[determined] = np.eye(len(K))[determined]

    partials, n_given = _conditioned(S, K, table.graph, pairs, counts[cells])
    widths = np.ones(len(S), dtype=np.int64)
    if controls := pair_controls(S, widths, table.graph, shown, counts):
        ends, given = np.array([*controls]), np.array([*controls.values()])
        at = edge_keys(pairs, len(S)).searchsorted(edge_keys(ends, len(S)))
        partials[at], n_given[at] = _given_controls(S, ends, given), given.sum(axis=1)
    n_rows = counts[cells] - (n_given + SPENT_ROWS) * case_weight(data)
    known = (n_rows > 0) & ~determined[pairs].any(axis=1)
    variances = 1 / np.where(known, n_rows, np.nan)
    variances *= control_inflation(controls, pairs, partials, table.searched, counts)
    if table.guide is not None:
        # The filled cells only echo the guide, and so dilute what the others correct.
        shares = np.where(known, counts[cells] / data.total, 1)
        partials = table.guide[cells] + (partials - table.guide[cells]) / shares
        inflation = gap_inflation(table.guide, counts)
        variances *= np.where(table.graph, inflation, 1)[cells]

    degrees_of_freedom = None
    if isinstance(data, GaussianData):
        scores = ResidualScores(data, table, K, pairs)
        factors, degrees_of_freedom = sandwich_factors(
            scores, pairs, data, counts[cells]
        )
        variances *= factors
        if not data.complete:
            variances *= _for_narrow_ranges(data, table, scores.residuals)[cells]
    z = np.arctanh(partials.clip(-_MOST_CORRELATION, _MOST_CORRELATION))
    z[~known] = np.nan
    return PairEstimates(z, np.sqrt(variances), degrees_of_freedom, fisher=True)


def partial_correlations_of_rows(
    data: GaussianData, pairs: Ints, n_jobs: int | None
) -> PairEstimates:
    """Return `partial_correlations` of rows in any units, with any constant columns."""
    # Only constant columns get this floor, and they are left out.
    table = standardise_rows(data, unit_variance=True, floors=1.0)
    estimate = partial(partial_correlations, table.data, n_jobs=n_jobs)
    return on_varying_columns(estimate, pairs, table.constant)
