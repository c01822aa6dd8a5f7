"""What the pairs without an edge add to a prediction.

In a real table many pairs are related too weakly to be told from noise one by one.
Their worths then run above a chi-square's, and by how much gives the variance of their
weights (empirical Bayes). A model that predicts cells has those weights at their
posterior means. They are small, so one Newton step from the sparse fit finds them.
"""

import math

import numpy as np
from scipy import linalg
from scipy.optimize import brentq
from scipy.sparse.linalg import LinearOperator, cg
from scipy.special import chdtr, softmax

from ..._utils.types import Bools, Floats, Ints
from ...models import MixedModel
from ._data import MixedData
from ._graph import adjacency
from ._terms import Terms

# The mean worth must exceed that of noise by so many standard errors.
_LEAST_Z = 3.0
# The prior precision of a table's cells, which keeps a rare level's weights small too.
_CELL_PRIOR = 4.0
# With more levels than this, a model of all pairs makes predictions slow.
_MOST_LEVELS = 1000
_BLOCK_CELLS = 2**17
_TOL = 1e-3
_MAX_STEPS = 200


def weak_variance(worths: Floats, price: float) -> float:
    """Return the variance of absent pairs' weights, in squared standard errors.

    Their worths are taken as a multiple of a chi-square, cut off at the price. The
    answer is 0 unless they are clearly larger than noise.
    """
    worths = worths[np.isfinite(worths)].clip(0, price)
    if len(worths) == 0:
        return 0.0

    def excess(multiple: float) -> float:
        cut = price / multiple
        return worths.mean() - multiple * chdtr(3, cut) / chdtr(1, cut)

    if excess(1) <= _LEAST_Z * math.sqrt(2 / len(worths)):
        return 0.0
    most = max(price, 1)
    return (most if excess(most) >= 0 else brentq(excess, 1, most)) - 1


def _dense_tables(model: MixedModel, spans: list[slice]) -> Floats:
    """Return all tables in one symmetric matrix, laid out as ``own`` is."""
    tables = np.zeros((len(model.own), len(model.own)))
    for (i, j), first in zip(model.edges.tolist(), model.table_starts, strict=True):
        block = tables[spans[i], spans[j]]
        block[:] = model.tables[first : first + block.size].reshape(block.shape)
    return tables + tables.T


def _expected(
    model: MixedModel, tables: Floats, data: MixedData, rows: slice
) -> Floats:
    """Return the chances and means of complete rows' cells, a column a row."""
    cells = data.rows[rows].T
    is_measured = (data.n_levels == 0).repeat(data.widths)
    levels = np.arange(data.starts[-1]) - data.starts[:-1].repeat(data.widths)
    states = cells.repeat(data.widths, axis=0)
    states[~is_measured] = states[~is_measured] == levels[~is_measured, None]
    fields = model.own[:, None] + tables @ states
    fields[is_measured] /= model.precisions[data.continuous, None]
    for node in data.discrete.tolist():
        own = slice(*data.starts[node : node + 2])
        fields[own] = softmax(fields[own], axis=0)
    return fields


def _moments(model: MixedModel, tables: Floats, terms: Terms) -> tuple[Floats, Floats]:
    """Return the residuals' mean products with the features, and with themselves."""
    data = terms.data
    features = terms.level_features
    size = features.shape[1]
    origin = terms.level_centres @ features
    products = np.zeros((size, size))
    squares = np.zeros((size, size))
    step = max(_BLOCK_CELLS // len(features), 1)
    for first in range(0, len(data.rows), step):
        rows = slice(first, first + step)
        seen = terms.of_all(rows).T
        residuals = seen + origin - _expected(model, tables, data, rows).T @ features
        weighted = residuals.T * (data.frequencies[rows] / data.total)
        products += weighted @ seen
        squares += weighted @ residuals
    return products, squares


def _newton_step(
    model: MixedModel, tables: Floats, terms: Terms, allowed: Bools, variance: float
) -> Floats:
    """Return the change in the weights between all features, as a symmetric matrix."""
    nodes = np.arange(len(allowed)).repeat(terms.widths)
    between = np.ix_(nodes, nodes)
    is_free = allowed[between]
    is_weak = is_free & ~adjacency(model.edges, len(allowed))[between]
    products, squares = _moments(model, tables, terms)
    V = squares * (nodes[:, None] == nodes)
    cells = terms.cell_squares(np.arange(len(allowed)))[1:, 1:]

    def curvature(vector: Floats) -> Floats:
        step = vector.reshape(V.shape)
        prior = V @ step @ V / variance
        prior += cells @ step @ cells * (_CELL_PRIOR / terms.data.total)
        half = is_free * (V @ step @ terms.covariance) + is_weak * prior
        return (half + half.T).ravel()

    gradient = is_weak * (products + products.T)
    operator = LinearOperator((V.size, V.size), curvature, dtype=np.float64)
    step = cg(operator, gradient.ravel(), rtol=_TOL, maxiter=_MAX_STEPS)[0]
    return step.reshape(V.shape)


def with_weak_pairs(
    model: MixedModel, terms: Terms, pairs: Ints, variance: float
) -> MixedModel | None:
    """Return a model with small weights on all the pairs, or None if that has no use.

    ``terms`` are those of the complete rows of the fit, and ``variance`` is their
    `weak_variance`.
    """
    data = terms.data
    if variance == 0 or data.starts[-1] > _MOST_LEVELS:
        return None
    pairs = pairs[~data.constant[pairs].any(axis=1)]
    features = terms.level_features
    spans = [slice(*data.starts[node : node + 2]) for node in range(data.n_nodes)]
    tables = _dense_tables(model, spans)
    step = _newton_step(model, tables, terms, adjacency(pairs, data.n_nodes), variance)
    change = features @ step @ features.T
    own = model.own - change @ terms.level_centres
    tables += change
    measured = data.starts[data.continuous]
    links = np.triu(tables[np.ix_(measured, measured)], 1)
    try:
        linalg.cholesky(np.diag(model.precisions[data.continuous]) - links)
    except linalg.LinAlgError:
        return None
    flat = np.concatenate(
        [tables[spans[i], spans[j]].ravel() for i, j in pairs.tolist()]
    )
    return MixedModel(
        model.n_levels,
        own,
        pairs,
        flat,
        precisions=model.precisions,
        kinds=model.kinds,
        categories=model.categories,
        names=model.names,
    )
