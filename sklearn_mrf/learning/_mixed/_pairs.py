"""The size of every mixed pair, with its error, whether or not it was selected.

Sizes are those of ``V_i^(1/2) W V_j^(1/2)``, for the covariances V that least squares
leave. A pair with a measurement has its size from least squares, and any other from a
pilot's logistic regressions, with least squares if it is strong. Both take all the
neighbours that the rows allow.
"""

from collections.abc import Callable
from functools import partial
from typing import TypeAlias

import numpy as np

from ..._utils.edges import edge_keys
from ..._utils.parallel import blas_threads
from ..._utils.types import TINY, Bools, Floats, Ints
from .._binary import log_odds_ratios
from .._controls import control_inflation, pair_controls
from .._few_groups import group_degrees
from .._gaussian import GaussianData, partial_correlations_of_rows
from .._pairs import (
    LIBERAL_FDR,
    PairEstimates,
    affordable,
    rarest_cells,
    search_inflation,
    searched_nodes,
    shared_counts,
)
from .._settings import PathSettings
from ._canonical import Canonical
from ._data import MixedData
from ._graph import adjacency
from ._one_kind import as_binary, design_of
from ._pair_errors import WITHIN, pair_variances, row_variances
from ._pair_gains import Ellipses
from ._pair_gaps import completed_on
from ._pair_lines import LeastSquares
from ._pair_pilot import Pilot
from ._pair_sizes import SizeEstimator, sizes_of
from ._stepwise import Found, search_rows
from ._terms import Terms

# A logistic regression takes all its neighbours at this many rows for each weight,
_ROWS_A_WEIGHT = 20
# if the regressions' terms are at most so many cells.
_MOST_CELLS = 2 * 10**7
# As in the Gaussian family, least squares need this many rows a feature, and more for
# the share of rows that lack a pair.
_ROWS_A_FEATURE = 1.5
_MORE_FOR_GAPS = 8.0
# A pair has an estimate, its variance, that of all its directions, and their rank.
_N_FIGURES = 4

#: The `to_sizes` of `PairEstimates`.
ToSizes: TypeAlias = Callable[[Floats, float], Floats]


def _is_small(data: MixedData, edges: Ints) -> bool:
    """Return whether a model on some edges is quick to fit to the rows."""
    return len(data.rows) * data.n_features[edges].sum() <= _MOST_CELLS


def _affordable_lines(terms: Terms, pairs: Ints, counts: Floats) -> Bools:
    """Return which pairs have the rows for both ends' allowed neighbours."""
    data = terms.table.observed
    cells = tuple(pairs.T)
    outside = ~adjacency(pairs, data.n_nodes) & ~np.eye(data.n_nodes, dtype=bool)
    n_outside = (outside * terms.widths) @ outside.T.astype(np.float64)
    needed = _ROWS_A_FEATURE + _MORE_FOR_GAPS * (1 - counts[cells] / data.total)
    return counts[cells] >= needed * (terms.widths.sum() - n_outside[cells])


def _by_least_squares(
    found: Found, pairs: Ints, chosen: Bools, counts: Floats, settings: PathSettings
) -> Floats:
    """Return the figures of the chosen pairs, each of which has a measurement."""
    terms = found.terms
    data = terms.table.observed
    given = _affordable_lines(terms, pairs, counts)
    searched = searched_nodes(pairs, given, data.n_nodes)
    if not data.complete:
        # Gaps leave some pairs just short of rows. Completions that lacked those links
        # would blur all the others, so the nodes decide.
        given = ~searched[pairs].any(axis=1) & (counts[tuple(pairs.T)] > 0)
    is_edge = adjacency(found.search.edges, data.n_nodes)[tuple(pairs.T)]
    graph = adjacency(pairs[given | is_edge], data.n_nodes)
    if not data.complete:
        is_edge |= given & chosen & _is_small(data, pairs[given & chosen])
        terms = completed_on(pairs[is_edge], terms, settings)
    ends = pairs[chosen]
    ends = np.where(terms.is_discrete[ends[:, :1]], ends[:, ::-1], ends)
    controls = pair_controls(terms.covariance, terms.widths, graph, pairs, counts)
    lines = LeastSquares(terms, graph, controls)
    z, variances, spreads, ranks = lines(ends, is_edge[chosen])
    partials = np.zeros(len(pairs))
    partials[chosen] = np.tanh(z)
    inflation = control_inflation(controls, pairs, partials, searched, counts)[chosen]
    return np.stack([z, variances * inflation, spreads * inflation, ranks])


def _by_logistic_fits(
    found: Found, pairs: Ints, counts: Floats, inflation: Floats
) -> tuple[Floats, ToSizes]:
    """Return the figures of discrete pairs' blocks, and what makes sizes of them."""
    data = found.terms.table.observed
    widths = data.n_features
    graph = adjacency(found.search.edges, data.n_nodes)
    lines, batches = SizeEstimator(Pilot(found.terms, graph))(pairs)
    of_lengths, of_cells = lines.of_lengths, lines.of_cells
    variances = pair_variances(of_lengths, pairs, data)
    spreads = np.maximum(pair_variances(of_cells, pairs, data), variances)
    # A length may vary less than the cells do across it, which adds no directions.
    ranks = np.minimum(spreads / variances, widths[pairs].prod(axis=1))
    if data.groups is not None:
        # Few groups can vary little along one direction by chance, which would pass for
        # more directions than the rows show.
        of_rows = of_cells[:, WITHIN] / of_lengths[:, WITHIN].clip(TINY)
        ranks = np.minimum(ranks, of_rows.clip(1))
    figures = np.stack([lines.lengths, variances, spreads, ranks])

    shared = counts[tuple(pairs.T)]
    n_terms = (graph @ widths)[pairs].mean(axis=1)
    freedom = 1 - (n_terms + 1) / shared.clip(TINY)
    # As for binary rows, half of the allowance is enough.
    allowance = np.sqrt(inflation) / np.where(freedom > 0, freedom, np.nan)
    figures[1:3] *= allowance
    figures[:, freedom * shared <= widths[pairs].mean(axis=1)] = np.nan

    of_parts = lines.of_parts.swapaxes(0, 1)
    errors = np.sqrt([allowance * pair_variances(own, pairs, data) for own in of_parts])
    both = row_variances(of_parts, data) * row_variances(of_lengths, data)
    correlations = (lines.products.T / np.sqrt(both.clip(TINY))).clip(-1, 1)
    ellipses = Ellipses(errors, correlations, lines.angles, lines.largest)
    return figures, partial(sizes_of, batches, ellipses)


def _estimates(
    data: MixedData, pairs: Ints, settings: PathSettings
) -> tuple[Floats, ToSizes | None]:
    """Return the pairs' figures, and what makes sizes of the discrete ones."""
    counts = shared_counts(~np.isnan(data.rows), data)
    widths = data.n_features
    needed = _ROWS_A_WEIGHT * widths.mean() * widths[pairs].max(axis=1)
    given = affordable(pairs, counts, needed)
    given &= _is_small(data, pairs[given])
    found = search_rows(data, pairs, settings, given)
    figures = np.empty((_N_FIGURES, len(pairs)))
    is_discrete = data.n_levels[pairs].min(axis=1) > 0
    to_sizes = None
    if is_discrete.any():
        searched = searched_nodes(pairs, given, data.n_nodes)
        inflation = search_inflation(searched, pairs, counts)[is_discrete]
        figures[:, is_discrete], to_sizes = _by_logistic_fits(
            found, pairs[is_discrete], counts, inflation
        )
    if not is_discrete.all():
        figures[:, ~is_discrete] = _by_least_squares(
            found, pairs, ~is_discrete, counts, settings
        )
    return figures, to_sizes


def _among(places: Ints, to_sizes: ToSizes, limits: Floats, quantile: float) -> Floats:
    """Make sizes of the limits of the pairs in some places."""
    sizes = limits.copy()
    sizes[:, places] = to_sizes(limits[:, places], quantile)
    return sizes


def _ising_statistics(
    data: MixedData, pairs: Ints, settings: PathSettings
) -> Floats | None:
    """Return the binary family's tests, if the table is one of its own."""
    if (data.n_levels[~data.constant] != 2).any():
        return None
    return log_odds_ratios(as_binary(data), pairs, None, settings.n_jobs).statistics


def _rarest(data: MixedData, pairs: Ints) -> Floats:
    """Return the `rarest_cells` of the columns in which most cases share a level.

    All their other levels count as one. Any other pair has no such cell.
    """
    usual = np.full(data.n_nodes, np.nan)
    for node in data.discrete.tolist():
        counts = data.level_counts[data.starts[node] : data.starts[node + 1]]
        if 2 * counts.max() >= counts.sum():
            usual[node] = counts.argmax()
    distances = np.abs(data.rows - usual)
    rarest = rarest_cells([distances == 0, distances > 0], data.frequencies, pairs)
    return np.where(np.isnan(usual[pairs]).any(axis=1), np.inf, rarest)


def pair_sizes(data: MixedData, pairs: Ints, settings: PathSettings) -> PairEstimates:
    """Return the sizes of some sorted pairs, with a sign unless a node is nominal."""
    if data.constant[data.discrete].all():
        table = GaussianData(data.rows, **design_of(data))
        return partial_correlations_of_rows(table, pairs, settings.n_jobs)
    canonical = Canonical(data)
    moved = canonical.pairs(pairs)
    figures = np.full((_N_FIGURES, len(pairs)), np.nan)
    is_discrete = data.n_levels[pairs].min(axis=1) > 0
    to_sizes = None
    if len(moved):
        liberal = settings.amended(fdr=LIBERAL_FDR, keeps_path=False)
        with blas_threads(1):
            found, to_sizes = _estimates(canonical.data, moved, liberal)
        found[0] *= canonical.signs[moved].prod(axis=1)
        keys = edge_keys(np.sort(canonical.columns[moved], axis=1), data.n_nodes)
        places = np.searchsorted(edge_keys(pairs, data.n_nodes), keys)
        figures[:, places] = found
        if to_sizes is not None:
            to_sizes = partial(_among, places[is_discrete[places]], to_sizes)
    sizes: Floats = figures[0]
    variances, spreads, ranks = figures[1:]
    is_nominal = np.array([kind == "nominal" for kind in data.kinds])
    unsigned = is_nominal[pairs[:, 0]] | is_nominal[pairs[:, 1]]
    n_correlations = data.n_features[pairs].min(axis=1)
    return PairEstimates(
        np.where(unsigned, np.abs(sizes), sizes),
        np.sqrt(variances),
        None if data.groups is None else group_degrees(data),
        fisher=~is_discrete,
        dimensions=np.where(unsigned, spreads / variances, 0),
        ranks=ranks,
        to_sizes=to_sizes,
        limits=np.where(is_discrete, np.sqrt(n_correlations), np.inf),
        statistics=_ising_statistics(data, pairs, settings),
        rarest=partial(_rarest, data, pairs),
    )
