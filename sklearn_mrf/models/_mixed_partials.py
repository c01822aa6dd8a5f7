"""The partial correlations of some edges in some rows, given both ends' neighbours."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from .._utils.types import TINY, Bools, Floats, Ints

if TYPE_CHECKING:
    from ._mixed import MixedModel

# A partial correlation is taken from the rows if they have so many for each term.
_ROWS_A_TERM = 5
# Added to each variance, this keeps collinear features invertible.
_RIDGE = 1e-11
# A direction left with less variance than this is determined by the others.
_LEAST_LEFT = 1e-8
# Edges share a covariance matrix of so many features, or twice those of any one.
_SHARED_FEATURES = 64
# Features are spelt out for this many cells at a time, or else this many rows.
_BLOCK_CELLS = 2**17
_LEAST_ROWS = 256


def canonical_cells(covariance: Floats, n_first: int) -> tuple[Floats, Floats, Floats]:
    """Return whiteners of two groups of features, and the correlations they leave.

    The covariances may be stacked. A whitener has a row of zeros for each direction
    that does not vary.
    """
    whiteners = []
    for own in slice(n_first), slice(n_first, None):
        values, vectors = np.linalg.eigh(covariance[..., own, own])
        scales = (values > _LEAST_LEFT) / np.sqrt(values.clip(_LEAST_LEFT))
        whiteners.append(scales[..., None] * vectors.mT)
    first, second = whiteners
    return first, second, first @ covariance[..., :n_first, n_first:] @ second.mT


def _correlations(rows: Floats, weights: Floats, owners: Ints, levels: Ints) -> Floats:
    """Return those of some nodes' marks of these levels, or at level 0 their values."""
    shares = weights / weights.sum()
    is_mark = levels > 0
    centres = np.array([shares @ rows[:, node] for node in owners.tolist()])
    products = np.zeros((len(owners), len(owners)))
    means = np.zeros(len(owners))
    step = max(_BLOCK_CELLS // len(owners), _LEAST_ROWS)
    for start in range(0, len(rows), step):
        part = slice(start, start + step)
        cells = rows[part, owners]
        features = np.where(is_mark, cells == levels, cells - centres)
        means += shares[part] @ features
        features *= np.sqrt(shares[part, None])
        products += features.T @ features
    covariance = products - np.outer(means, means)
    # Rounding leaves a constant feature a little variance.
    varies = covariance.diagonal() > _RIDGE * products.diagonal()
    scales = varies / np.sqrt(covariance.diagonal().clip(TINY))
    return covariance * scales * scales[:, None]


def _groups(
    families: dict[int, Ints], widths: Ints
) -> Iterator[tuple[list[int], Ints]]:
    """Yield the keys of a few families at a time, and all their nodes."""
    keys: list[int] = []
    nodes = np.empty(0, dtype=np.int64)
    for key, family in families.items():
        joined = np.union1d(nodes, family)
        most = max(_SHARED_FEATURES, 2 * widths[family].sum(), widths[nodes].sum())
        if widths[joined].sum() > most:
            yield keys, nodes
            keys, joined = [], family
        keys.append(key)
        nodes = joined
    if keys:
        yield keys, nodes


def partial_sizes(
    model: "MixedModel",
    pairs: Ints,
    is_linear: Bools,
    rows: Floats,
    weights: Floats,
    n_rows: float,
) -> Floats:
    """Return the roots of the summed squares of the partial canonical correlations.

    A node that ``is_linear`` has its value as its one feature. A size is NaN where
    ``n_rows`` are too few, or where the neighbours determine an end.
    """
    widths = np.where(is_linear, 1, model.n_levels - 1)
    starts, neighbours = model._arcs[:2]
    families: dict[int, Ints] = {}
    for k, pair in enumerate(pairs.tolist()):
        family = np.union1d(*(neighbours[starts[i] : starts[i + 1]] for i in pair))
        if _ROWS_A_TERM * widths[family].sum() <= n_rows:
            families[k] = family.astype(np.int64)
    sizes = np.full(len(pairs), np.nan)
    for keys, nodes in _groups(families, widths):
        owners = nodes.repeat(widths[nodes])
        numbers = np.arange(len(owners)) - np.searchsorted(owners, owners) + 1
        matrix = _correlations(rows, weights, owners, numbers * ~is_linear[owners])
        matrix += _RIDGE * np.eye(len(matrix))
        last = None
        for k in keys:
            # In a complete graph all edges have one family.
            if last is None or not np.array_equal(last, families[k]):
                last = families[k]
                inside = np.flatnonzero(np.isin(owners, last))
                precision = np.linalg.inv(matrix[inside[:, None], inside])
            first, second = (np.flatnonzero(owners[inside] == i) for i in pairs[k])
            own = np.append(first, second)
            left = np.linalg.inv(precision[own[:, None], own])
            *_, cells = canonical_cells(left, len(first))
            sizes[k] = np.linalg.norm(cells) or np.nan
    return sizes
