"""The size of every mixed pair, with its error, whether or not it was selected.

Sizes are those of ``V_i^(1/2) W V_j^(1/2)``, for the mean conditional covariances V.
Each node's pilot regression gives one estimate of that block. It is corrected by the
products of the node's residuals with what the other node's regression leaves. A pair's
estimate is the mean of its two.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from ..._kernels.mixed_worths import whiten
from ..._utils.edges import edge_keys
from ..._utils.parallel import blas_threads
from ..._utils.progress import progress
from ..._utils.types import TINY, Bools, Floats, Ints
from .._design import effective_units, unit_totals
from .._few_groups import LOGISTIC, group_degrees, group_effects, group_loads
from .._pair_sandwich import group_leverages
from .._pairs import (
    LIBERAL_FDR,
    PairEstimates,
    affordable,
    search_inflation,
    searched_nodes,
    shared_counts,
)
from .._settings import PathSettings
from ._canonical import Canonical
from ._data import MixedData
from ._graph import adjacency
from ._node_fits import NodeFit, inverse_of, regress
from ._stepwise import search_rows
from ._terms import DETERMINED, Terms

# A pair is given all its neighbours if it has this many rows for each of their weights,
_ROWS_A_WEIGHT = 20
# and the regressions' terms are at most so many cells.
_MOST_CELLS = 2 * 10**7
# The prior precision of the pilot's log odds. It does the work of half a case a cell.
_PRIOR = 0.5
# The observed cells are taken to hold at least this share of a pair's information.
_LEAST_SHARE = 0.05
_LEAST_UNITS = 2.0
# A sandwich below this share of the model's variance lacks the rare rows that make it.
_LEAST_OF_MODEL = 0.85


class _Found(NamedTuple):
    """A pair's size, with three sandwiches and the model's variance in each line."""

    size: float
    of_size: Floats
    #: Summed over the cells of the pair's block.
    of_cells: Floats


# The place in a line of the sandwich between plain rows.
_WITHIN = 2
_UNKNOWN = _Found(np.nan, np.full(4, np.nan), np.full(4, np.nan))


class _Side(NamedTuple):
    """One node's estimate of a block, of shape (its features, the other's)."""

    block: Floats
    #: A row moves it by the outer product of its columns of these two.
    residuals: Floats
    levers: Floats
    #: The covariance of each row of the block, if the regression is true.
    covariance: Floats


class _Pilot:
    """Each node's regression on a generous graph."""

    def __init__(self, terms: Terms, graph: Bools) -> None:
        self._terms = terms
        self._graph = graph
        self._fits = [
            regress(terms, node, np.flatnonzero(row), prior=_PRIOR)
            for node, row in enumerate(progress(graph, "Regressions"))
        ]
        self._neighbours = [np.flatnonzero(row) for row in graph]
        data = terms.table.observed
        self._units = unit_totals(sparse.eye_array(len(data.rows)), data)
        if data.groups is None:
            n_units = max(effective_units(data), _LEAST_UNITS)
            # Each row is a unit, so its total's square is a multiple of its own.
            loads = self._units.diagonal() ** 2 * n_units / (n_units - 1)
            self._loads = np.stack([loads, loads])
        else:
            self._loads = group_loads(self._group_leverages(), LOGISTIC.power, data)

    def _group_leverages(self) -> Floats:
        """Return `group_leverages`, with a column for each feature of each node."""
        table = self._terms.table
        data = table.observed
        cells = []
        residuals = []
        for node, fit in enumerate(self._fits):
            shown = fit.weights > 0
            features = self._terms.of(node)
            centred = features - (features @ fit.weights / fit.total)[:, None]
            cells.append(table.row_means(fit.whitener @ centred * shown))
            residuals.append(table.row_means(fit.whitener @ fit.residuals * shown))
        degrees = np.repeat(self._graph.sum(axis=1), list(map(len, cells)))
        return group_leverages(
            np.vstack(cells).T, np.vstack(residuals).T, degrees, data
        )

    def _block(self, node: int, neighbour: int) -> slice:
        """Return where a neighbour's terms lie in a node's regression."""
        return self._terms.block(self._neighbours[node], neighbour)

    def _others(self, node: int, other: int) -> NodeFit:
        """Return a node's regression without the other."""
        fit = self._fits[node]
        return (
            fit.without(self._block(node, other)) if self._graph[node, other] else fit
        )

    def _side(self, node: int, other: int, left: Floats) -> _Side | None:
        """Return a node's estimate, from what the other's neighbours leave of that."""
        terms = self._terms
        fit = self._fits[node]
        is_linked = self._graph[node, other]
        block = self._block(node, other) if is_linked else None
        left = fit.projected(left * (self._fits[other].weights > 0), block)
        left = whiten((left * fit.loads) @ left.T, DETERMINED * fit.total) @ left
        # In these units of the other node, a natural parameter is a size.
        whitener = self._fits[other].whitener
        rates = (left * fit.loads) @ terms.of(other).T @ whitener.T
        # Skip logic can hide some levels of the other node, or all but one.
        inverse = inverse_of(rates.T @ rates, DETERMINED * fit.total) @ rates.T
        if not inverse.any():
            return None
        levers = np.dot(inverse, left)
        residuals = np.dot(fit.whitener, fit.residuals) * (fit.weights > 0)
        share = 1.0
        if not terms.table.observed.complete:
            moves = (residuals[:, None] * levers).reshape(-1, levers.shape[1])
            share = max(terms.table.information(moves, fit.weights)[0], _LEAST_SHARE)
            levers /= share
        estimate = fit.scores @ levers.T
        if is_linked:
            root = whitener @ self._fits[other].covariance
            estimate += fit.standard_slopes[:, block] @ root.T
        return _Side(estimate, residuals, levers, inverse @ inverse.T / share)

    def _sandwiches(self, moves: Floats) -> Floats:
        """Return the summed variance of some lines' totals, in three ways.

        They are between the units under each of the loads, and between plain rows.
        """
        table = self._terms.table
        means = table.row_means(moves)
        data = table.observed
        means = means - (means @ data.frequencies / data.total)[:, None]
        squares = of_units = np.einsum("lr,lr->r", means, means)
        if data.groups is not None:
            totals = self._units @ means.T
            of_units = np.einsum("ul,ul->u", totals, totals)
        return np.array([*(self._loads @ of_units), squares @ data.frequencies])

    def _moves(self, node: int, side: _Side, direction: Floats, size: float) -> Floats:
        """Return how far each row moves a size, through one node's regression."""
        along = np.dot(direction.T, side.residuals)
        moves = np.einsum("ar,ar->r", along, side.levers)
        # A size grows with V. For a measurement, its slope over V makes up for that.
        if self._fits[node].is_logistic:
            shown = self._fits[node].weights > 0
            growth = np.einsum("ar,ar->r", along, along) - shown
            moves += size * growth / self._fits[node].total
        return moves / 2

    def estimate(self, i: int, j: int) -> _Found:
        """Return a pair's size, and what there is to say of its variance."""
        if min(len(self._fits[i].whitener), len(self._fits[j].whitener)) == 0:
            return _UNKNOWN
        first = self._side(i, j, self._others(j, i).residuals)
        second = self._side(j, i, self._others(i, j).residuals)
        if first is None or second is None:
            return _UNKNOWN
        block = (first.block + second.block.T) / 2
        size = float(np.linalg.norm(block))
        direction = block / size if size else np.full(block.shape, block.size**-0.5)
        moves = self._moves(i, first, direction, size)
        moves += self._moves(j, second, direction.T, size)
        modelled = np.vdot(direction @ first.covariance, direction)
        modelled += np.vdot(second.covariance @ direction, direction)
        of_size = np.append(
            self._sandwiches(moves[None]), modelled / 2 * max(1 - size**2, 0) ** 2
        )
        if block.size == 1:
            return _Found(block.item(), of_size, of_size)
        spread = sum(
            self._sandwiches(residuals * first.levers + levers * second.residuals) / 4
            for residuals, levers in zip(first.residuals, second.levers, strict=True)
        )
        modelled = len(block) * first.covariance.trace()
        modelled += block.shape[1] * second.covariance.trace()
        return _Found(size, of_size, np.append(spread, modelled / 2))


def _variances(lines: Floats, pairs: Ints, data: MixedData) -> Floats:
    """Return each pair's variance, from its three sandwiches and the model's."""
    plain, restored, within, modelled = lines.T
    least = _LEAST_OF_MODEL * modelled
    known = within > 0
    if data.groups is None or not known.any():
        return np.maximum(plain, least)
    variances = np.maximum(within, least)
    plain, restored = lines[known, :2].T / within[known]
    variances[known] *= group_effects(
        plain, restored, pairs[known], group_degrees(data), LOGISTIC.pooling
    )
    return variances


def _estimates(data: MixedData, pairs: Ints, settings: PathSettings) -> Floats:
    """Return the sizes, their variances, their cells' summed ones, and their ranks."""
    counts = shared_counts(~np.isnan(data.rows), data)
    widths = data.n_features
    needed = _ROWS_A_WEIGHT * widths.mean() * widths[pairs].max(axis=1)
    given = affordable(pairs, counts, needed)
    given &= len(data.rows) * widths[pairs[given]].sum() <= _MOST_CELLS
    found = search_rows(data, pairs, settings, given)
    graph = adjacency(found.search.edges, data.n_nodes)
    pilot = _Pilot(found.terms, graph)
    estimates = [pilot.estimate(i, j) for i, j in progress(pairs.tolist(), "Pairs")]
    sizes, of_sizes, of_cells = map(np.array, zip(*estimates, strict=True))
    variances = _variances(of_sizes, pairs, data)
    spreads = np.maximum(_variances(of_cells, pairs, data), variances)
    ranks = spreads / variances
    if data.groups is not None:
        # Few groups can vary little along one direction by chance, which would pass for
        # more directions than the rows show.
        of_rows = of_cells[:, _WITHIN] / of_sizes[:, _WITHIN].clip(TINY)
        ranks = np.minimum(ranks, of_rows.clip(1))
    figures = np.stack([sizes, variances, spreads, ranks])

    shared = counts[tuple(pairs.T)]
    n_terms = (graph @ widths)[pairs].mean(axis=1)
    freedom = 1 - (n_terms + 1) / shared.clip(TINY)
    inflation = search_inflation(
        searched_nodes(pairs, given, len(graph)), pairs, counts
    )
    # As for binary rows, half of the allowance is enough.
    figures[1:3] *= np.sqrt(inflation) / np.where(freedom > 0, freedom, np.nan)
    figures[:, freedom * shared <= widths[pairs].mean(axis=1)] = np.nan
    return figures


def pair_sizes(data: MixedData, pairs: Ints, settings: PathSettings) -> PairEstimates:
    """Return the sizes of some sorted pairs, with a sign unless a node is nominal."""
    canonical = Canonical(data)
    moved = canonical.pairs(pairs)
    figures = np.full((4, len(pairs)), np.nan)
    if len(moved):
        liberal = settings.amended(fdr=LIBERAL_FDR, keeps_path=False)
        with blas_threads(1):
            found = _estimates(canonical.data, moved, liberal)
        found[0] *= canonical.signs[moved].prod(axis=1)
        keys = edge_keys(np.sort(canonical.columns[moved], axis=1), data.n_nodes)
        figures[:, np.searchsorted(edge_keys(pairs, data.n_nodes), keys)] = found
    sizes: Floats = figures[0]
    variances, spreads, ranks = figures[1:]
    is_nominal = np.array([kind == "nominal" for kind in data.kinds])
    unsigned = is_nominal[pairs[:, 0]] | is_nominal[pairs[:, 1]]
    return PairEstimates(
        np.where(unsigned, np.abs(sizes), sizes),
        np.sqrt(variances),
        None if data.groups is None else group_degrees(data),
        dimensions=np.where(unsigned, spreads / variances, 0),
        ranks=ranks,
    )
