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
from ..._utils.types import TINY, Bools, Floats, Ints
from .._design import effective_units, unit_totals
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
from ._regressions import MixedRegressions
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
            for node, row in enumerate(graph)
        ]
        data = terms.table.observed
        self._units = unit_totals(sparse.eye_array(len(data.rows)), data)
        self._floors = np.full(graph.shape, _LEAST_OF_MODEL)
        if data.groups is not None:
            # A fit absorbs a group that holds most of a rare level, which hides that
            # group from the sandwich. The design effects pool the pairs.
            self._floors = MixedRegressions(terms, graph).effects_on(graph)
        self.n_units = max(effective_units(data), _LEAST_UNITS)

    def _block(self, node: int, neighbour: int) -> slice:
        """Return where a neighbour's terms lie in a node's regression."""
        return self._terms.block(np.flatnonzero(self._graph[node]), neighbour)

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
        block = self._block(node, other)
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

    def _sandwich(self, moves: Floats) -> float:
        """Return the summed variance of the totals of some lines."""
        table = self._terms.table
        means = table.row_means(moves)
        means = (
            means - (means @ table.observed.frequencies / table.observed.total)[:, None]
        )
        totals = self._units @ means.T
        return float(np.vdot(totals, totals)) * self.n_units / (self.n_units - 1)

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

    def estimate(self, i: int, j: int) -> tuple[float, float, float]:
        """Return a size, its variance, and the summed variance of the block's cells."""
        if min(len(self._fits[i].whitener), len(self._fits[j].whitener)) == 0:
            return np.nan, np.nan, np.nan
        first = self._side(i, j, self._others(j, i).residuals)
        second = self._side(j, i, self._others(i, j).residuals)
        if first is None or second is None:
            return np.nan, np.nan, np.nan
        block = (first.block + second.block.T) / 2
        size = float(np.linalg.norm(block))
        direction = block / size if size else np.full(block.shape, block.size**-0.5)
        moves = self._moves(i, first, direction, size)
        moves += self._moves(j, second, direction.T, size)
        modelled = np.vdot(direction @ first.covariance, direction)
        modelled += np.vdot(second.covariance @ direction, direction)
        least = self._floors[i, j] * modelled / 2 * max(1 - size**2, 0) ** 2
        variance = max(self._sandwich(moves[None]), least)
        if block.size == 1:
            return block.item(), variance, variance
        spread = sum(
            self._sandwich(residuals * first.levers + levers * second.residuals) / 4
            for residuals, levers in zip(first.residuals, second.levers, strict=True)
        )
        modelled = len(block) * first.covariance.trace()
        modelled += block.shape[1] * second.covariance.trace()
        return size, variance, max(spread, self._floors[i, j] * modelled / 2, variance)


def _estimates(data: MixedData, pairs: Ints, settings: PathSettings) -> Floats:
    """Return the three figures of `_Pilot.estimate` for the pairs, a line each."""
    counts = shared_counts(~np.isnan(data.rows), data)
    widths = data.n_features
    needed = _ROWS_A_WEIGHT * widths.mean() * widths[pairs].max(axis=1)
    given = affordable(pairs, counts, needed)
    given &= len(data.rows) * widths[pairs[given]].sum() <= _MOST_CELLS
    found = search_rows(data, pairs, settings, given)
    graph = adjacency(found.search.edges, data.n_nodes)
    pilot = _Pilot(found.terms, graph)
    figures = np.array([pilot.estimate(i, j) for i, j in pairs.tolist()]).T

    shared = counts[tuple(pairs.T)]
    n_terms = (graph @ widths)[pairs].mean(axis=1)
    freedom = 1 - (n_terms + 1) / shared.clip(TINY)
    inflation = search_inflation(
        searched_nodes(pairs, given, len(graph)), pairs, counts
    )
    # As for binary rows, half of the allowance is enough.
    figures[1:] *= np.sqrt(inflation) / np.where(freedom > 0, freedom, np.nan)
    figures[:, freedom * shared <= widths[pairs].mean(axis=1)] = np.nan
    return figures


def pair_sizes(data: MixedData, pairs: Ints, settings: PathSettings) -> PairEstimates:
    """Return the sizes of some sorted pairs, with a sign unless a node is nominal."""
    canonical = Canonical(data)
    moved = canonical.pairs(pairs)
    figures = np.full((3, len(pairs)), np.nan)
    if len(moved):
        liberal = settings.amended(fdr=LIBERAL_FDR, keeps_path=False)
        with blas_threads(1):
            found = _estimates(canonical.data, moved, liberal)
        found[0] *= canonical.signs[moved].prod(axis=1)
        keys = edge_keys(np.sort(canonical.columns[moved], axis=1), data.n_nodes)
        figures[:, np.searchsorted(edge_keys(pairs, data.n_nodes), keys)] = found
    sizes: Floats = figures[0]
    variances, spreads = figures[1:]
    is_nominal = np.array([kind == "nominal" for kind in data.kinds])
    unsigned = is_nominal[pairs[:, 0]] | is_nominal[pairs[:, 1]]
    return PairEstimates(
        np.where(unsigned, np.abs(sizes), sizes),
        np.sqrt(variances),
        None if data.groups is None else max(effective_units(data), _LEAST_UNITS) - 1,
        dimensions=np.where(unsigned, spreads / variances, 0),
    )
