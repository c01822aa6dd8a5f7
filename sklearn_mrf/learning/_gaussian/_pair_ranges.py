"""What a pair loses where one column is seen only in a narrow range of the other.

A follow-up that is given only to high scorers has a slope on their score. That slope
rests on the score's spread among them, and so is less precise than their number says.
"""

import numpy as np

from ..._utils.types import TINY, Bools, Floats, Ints
from .._pairs import MOST_GIVEN, RIDGE, weighted_products
from ._data import GaussianData

# A column's mean or mean square differs by so many standard errors in the rows that
# show another, if it has a say in that one's gaps.
_TELLING = 4.0


def _shifts(centred: Floats, seen: Bools, weights: Floats) -> Floats:
    """Return how far each column is unlike itself in the rows that show each (row)."""
    total = weights.sum()
    counts = weights @ seen
    errors = np.sqrt(counts * (1 - counts / total).clip(0))[:, None]
    shifts = np.zeros((seen.shape[1],) * 2)
    for powers in centred, centred**2:
        powers = powers - weights @ powers / total
        powers /= np.sqrt(weights @ powers**2 / total).clip(TINY)
        sums = weighted_products(seen, powers, weights)
        shifts = np.maximum(shifts, np.abs(sums) / errors.clip(1))
    np.fill_diagonal(shifts, 0)
    return shifts


def _residual_variances(S: Floats) -> Floats:
    return 1 / np.linalg.inv(S + RIDGE * np.eye(len(S))).diagonal()


def _predictors(shifts: Floats, is_neighbour: Bools, n_rows: float) -> Ints:
    """Return a column's neighbours and those that tell of its gaps, if it has rows."""
    (columns,) = np.nonzero(is_neighbour | (shifts > _TELLING))
    most = int(min(n_rows / 2, MOST_GIVEN))
    return columns[np.argsort(-shifts[columns], kind="stable")[:most]]


def range_factors(
    data: GaussianData, rows: Floats, S: Floats, graph: Bools, counts: Floats
) -> Floats:
    """Return the factor on the variance of each column's (row's) slope on each other.

    ``rows`` are the completed ones, and ``S`` their expected covariance.
    """
    seen = ~np.isnan(data.rows)
    weights = data.frequencies
    shifts = _shifts(rows - weights @ rows / data.total, seen, weights)
    factors = np.ones(S.shape)
    for node in np.flatnonzero(shifts.max(axis=1) > _TELLING).tolist():
        n_rows = counts[node, node]
        others = _predictors(shifts[node], graph[node] & (counts[node] > 0), n_rows)
        if len(others) == 0:
            continue
        own = seen[:, node]
        within = np.cov(rows[np.ix_(own, others)].T, aweights=weights[own], ddof=0)
        left = _residual_variances(np.atleast_2d(within))
        # A pair's own gaps and degrees of freedom already count in its rows.
        left /= counts[node, others].clip(1) / n_rows * (1 - len(others) / n_rows)
        whole = _residual_variances(S[np.ix_(others, others)])
        factors[node, others] = (whole / left).clip(1)
    return factors


def range_inflation(
    factors: Floats, partials: Floats, counts: Floats, spreads: Floats
) -> Floats:
    """Return the factor on each pair's variance, from those on the slopes'.

    ``spreads`` has the mean square of each column's residuals in the rows that show
    each other one (row), which the sandwich already takes for a longer tail.
    """
    squares = partials**2
    own = (1 + (1 - squares) * (factors - 1)) / spreads.clip(1)
    # A row that lacks u shows the weight of (i, j) only mixed with that of (u, j).
    lacking = 1 - counts / counts.diagonal()[:, None].clip(TINY)
    mixed = counts * ((squares * lacking) @ ((factors - 1) / counts.clip(1)))
    return np.maximum(own, own.T).clip(1) + mixed + mixed.T
