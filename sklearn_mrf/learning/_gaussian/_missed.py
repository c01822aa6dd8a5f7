"""Further edges for a model that leaves plainly related columns all but independent.

The search tests a pair given its ends' neighbours. If those nearly determine an end, as
weight and body fat do lean mass, no pair shows a link between two groups of columns,
however strongly the groups correlate. The likelihood shows it: an edge gains at least
the deviance of its two columns' own covariance matrix from their fitted one.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import TypeVar

import numpy as np
from scipy.cluster.hierarchy import DisjointSet
from scipy.sparse.csgraph import connected_components

from ..._utils.types import TINY, Bools, Floats, Ints
from .._learner import Fit
from .._rows import WeightedRows
from .._search import price
from .._settings import PathSettings
from ._data import Data, GaussianData, Normal, PublishedCovariance
from ._solver import NoSolutionError, correlation
from ._standardise import standardise_rows
from ._stepwise import refit

# A miss is plain if it is worth this multiple of the first edge's price,
_PLAIN = 1.5
# and matters if it is this large, as a correlation.
_LEAST_MISS = 0.2
# Its score statistic must reach this share of what its deviance must.
_SCORE_SHARE = 1 / 3
_MOST_ROUNDS = 5
# With more columns a refit is slow, and one round has already joined the graph's parts.
_MOST_REFITTED_NODES = 500
_LARGEST = 1 - 1e-9
# A fit to this tolerance is enough to show a miss.
_ROUGH = 1e-3
# With gaps, each of another family's columns gets this share of its variance as noise.
_ANSWERS_NOISE = 0.01

F = TypeVar("F", bound=Fit[Normal])


def _deviances(observed: Floats, fitted: Floats) -> Floats:
    """Return those of pairs of standardised columns, a row."""
    left = 1 - fitted**2
    return 2 * (1 - observed * fitted) / left - 2 - np.log((1 - observed**2) / left)


def tail_inflation(cells: Floats, weights: Floats) -> Floats:
    """Return by what factor heavy tails may overstate a pair's deviance.

    ``cells`` holds the pair's two columns. ``weights`` holds the rows', and may have a
    line for each of several pairs.
    """
    shares = weights / weights.sum(axis=-1, keepdims=True)

    def mean(values: Floats) -> Floats:
        return (shares * values).sum(axis=-1, keepdims=True)

    x, y = (column - mean(column) for column in cells)
    x, y = (column / np.sqrt(mean(column**2)).clip(TINY) for column in (x, y))
    r = mean(x * y).clip(-_LARGEST, _LARGEST)
    of_sandwich = mean((x * y - r * (x**2 + y**2) / 2) ** 2) / (1 - r**2) ** 2
    # Rare columns that agree in two rows have r near 1, and no spread about it.
    # Their score statistic, n r^2 / E(x^2 y^2), counts just those rows.
    square = (r**2).clip(TINY)
    over_score = mean((x * y) ** 2) * -np.log1p(-square) / square
    # Near copies owe all their spread to a few rows, but their score is sound.
    return of_sandwich.clip(_SCORE_SHARE * over_score, over_score)[..., 0].clip(1)


def _inflation_in(data: GaussianData, pair: Ints) -> Floats:
    cells = data.rows.T[pair]
    is_seen = ~np.isnan(cells).any(axis=0)
    return tail_inflation(cells[:, is_seen], data.frequencies[is_seen])


def plain_misses(
    observed: Floats, n_rows: Floats | float, fit: Normal, n_samples: float, fdr: float
) -> tuple[Ints, Floats]:
    """Return the pairs whose correlations a fit misses, from the worst.

    Also return by what factor each is plain, at its own effective ``n_rows``.
    """
    p = len(observed)
    fitted = correlation(fit.solution.covariance)
    misses = observed - fitted
    is_far = np.abs(misses, out=misses) > _LEAST_MISS
    pairs = np.argwhere(is_far)
    pairs = pairs[(pairs[:, 0] < pairs[:, 1]) & (fit.solution.precision[is_far] == 0)]
    if len(pairs) == 0:
        return pairs, np.zeros(0)
    cells = tuple(pairs.T)
    ends = (one[cells].clip(-_LARGEST, _LARGEST) for one in (observed, fitted))
    worths = np.broadcast_to(n_rows, fitted.shape)[cells] * _deviances(*ends)
    margins = worths / (_PLAIN * price(1, p * (p - 1) // 2, n_samples, fdr))
    order = np.argsort(-margins)[: min((margins > 1).sum(), p)]
    return pairs[order], margins[order]


def _far_apart(pairs: Ints, graph: Bools) -> Ints:
    """Return the first pair within each part of a graph, and those that join parts.

    One edge mends the other misses between the same columns' neighbours.
    """
    n_parts, parts = connected_components(graph)
    joined = DisjointSet(range(n_parts))
    mended = set()
    kept = []
    for pair in pairs:
        first, second = parts[pair]
        if joined.merge(first, second) or (first == second and first not in mended):
            kept.append(pair)
            mended |= {first, second}
    return np.array(kept)


def widened(
    fit: F, missed: Callable[[Normal], Ints], fit_on: Callable[[Bools], Fit[Normal]]
) -> F:
    """Return a fit whose model has edges for the pairs that it missed.

    They are its ``unexplained`` ones, and its network stays as it is.
    """
    added = np.zeros(fit.model.solution.precision.shape, dtype=bool)
    for _ in range(_MOST_ROUNDS if len(added) <= _MOST_REFITTED_NODES else 1):
        pairs = missed(fit.model)
        if len(pairs) == 0:
            break
        graph = np.triu(fit.model.solution.precision != 0, 1)
        cells = tuple(_far_apart(pairs, graph).T)
        graph[cells] = True
        wider = fit_on(graph | graph.T)
        if wider.problem or wider.loss >= fit.loss:
            break
        added[cells] = True
        model = wider.model._replace(network=fit.model.sparse_precision)
        fit = replace(fit, model=model, loss=wider.loss)
    return replace(fit, unexplained=np.argwhere(added))


def _fit_on(data: Data, graph: Bools, settings: PathSettings) -> Fit[Normal]:
    return refit(data, np.argwhere(np.triu(graph, 1)), settings)


def with_missed_pairs(
    fit: Fit[Normal], data: Data, settings: PathSettings
) -> Fit[Normal]:
    """Return `widened` for measurements, unless factors or a scale rule their model."""
    if fit.model.n_factors or fit.weight_scale < 1:
        return fit

    def missed(model: Normal) -> Ints:
        observed = correlation(data.expect(model, settings.n_jobs).covariance)
        n_rows = data.effective_size * data.coverage
        pairs, margins = plain_misses(observed, n_rows, model, data.total, settings.fdr)
        if isinstance(data, GaussianData):
            return pairs[margins > [_inflation_in(data, pair) for pair in pairs]]
        return pairs

    return widened(fit, missed, lambda graph: _fit_on(data, graph, settings))


def misses_of_graph(
    R: Floats, n_rows: Floats | float, graph: Bools, n_samples: float, fdr: float
) -> tuple[Ints, Floats]:
    """Return the `plain_misses` of a graph's fit to some correlations."""
    fit = _fit_on(PublishedCovariance(R, n_samples), graph, PathSettings(tol=_ROUGH))
    return plain_misses(R, n_rows, fit.model, n_samples, fdr)


def missed_edges(numbers: Floats, like: WeightedRows, graph: Bools, fdr: float) -> Ints:
    """Return the edges that a graph would get, were another family's rows normal."""
    rows = GaussianData(
        np.ascontiguousarray(numbers, dtype=np.float64),
        like.weights,
        groups=like.groups,
        sampling=like.sampling,
    )
    settings = PathSettings(fdr=fdr)
    # The floor is that of the constant columns, which are left out.
    table = standardise_rows(rows, True, 1.0)
    columns = np.flatnonzero(~table.constant)
    # Answers can agree in every row that shows both. EM then creeps towards an infinite
    # likelihood, and where it stops would outweigh any edge's gain.
    data = table.data if rows.complete else table.data.lifted(_ANSWERS_NOISE)
    try:
        fit = _fit_on(data, graph[np.ix_(columns, columns)], settings)
        return columns[with_missed_pairs(fit, data, settings).unexplained]
    except NoSolutionError:
        return np.empty((0, 2), dtype=np.int64)
