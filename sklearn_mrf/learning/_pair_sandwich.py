"""The sandwich variance of each pair on its own, without a matrix of all parameters."""

from abc import ABC, abstractmethod

import numpy as np
from scipy import sparse

from .._utils.edges import node_sums
from .._utils.types import TINY, Bools, Floats, Ints
from ._design import effective_units, unit_totals
from ._pairs import weighted_products
from ._rows import WeightedRows

# Scores are taken in blocks of this many cells, which stay in the cache.
_BLOCK_CELLS = 2**16
# A unit that alone decides a regression has a leverage of 1, and no residual.
_MOST_LEVERAGE = 0.75
# One group that dwarfs the rest still leaves Student's t a degree of freedom.
_LEAST_UNITS = 2.0
# A leverage that matters stands well above a group's others, so it is found quickly.
_POWER_STEPS = 3


class PairScores(ABC):
    """What a family supplies: how much each row moves each pair's estimate."""

    #: As `standardised` returns them, with a row for each of the data's.
    cells: Floats
    residuals: Floats
    #: The number of each node's neighbours in the pilot fit.
    degrees: Ints
    #: Which pairs' scores are, near enough, the products of their two residuals.
    is_product: Bools
    #: Whether the model gives scores a variance of 1. If not, their own stands in.
    has_unit_variance: bool

    @abstractmethod
    def of(self, pairs: Ints) -> Floats:
        """Return the scores, by pair and row. They sum to zero, and are 0 at gaps."""


def _row_leverages(scores: PairScores, data: WeightedRows) -> Floats:
    """Return ``w (1 + x' K x) / n`` for a case of weight w at x.

    ``K x`` holds its residuals. A node with few neighbours counts for that share of
    the columns.
    """
    distances = (scores.cells * scores.residuals) @ (scores.degrees / data.n_nodes)
    weights = data.squared_weights / data.frequencies
    return weights * (1 + distances.clip(0)) / data.total


def _group_leverages(scores: PairScores, data: WeightedRows) -> Floats:
    """Return the largest eigenvalue of each group's block of the hat matrix.

    Its cells are ``(1 + x_r' K x_s) w_s / n``. The power method starts at the group's
    mean, which is the answer where groups differ only in their means.
    """
    cells = scores.cells * (scores.degrees / data.n_nodes)
    vector = np.ones(len(cells))
    for _ in range(_POWER_STEPS):
        vector /= np.sqrt(unit_totals(vector**2, data).clip(TINY))[data.groups]
        of_mean = unit_totals(vector, data)[data.groups]
        of_slopes = unit_totals(vector[:, None] * scores.residuals, data)[data.groups]
        vector = (of_mean + np.einsum("ri,ri->r", cells, of_slopes)) / data.total
    return np.sqrt(unit_totals(vector**2, data))


def _restoring_factors(leverages: Floats, degrees: Ints, n: float) -> Floats:
    """Return the square of ``(1 - mean h) / (1 - h)``, for units of leverage h.

    A fit shrinks a unit's residuals by ``1 - h``, which the jackknife undoes (MacKinnon
    & White 1985). The mean leverage is left to the pair's degrees of freedom.
    """
    mean_leverage = min((1 + degrees.mean()) / n, _MOST_LEVERAGE)
    return ((1 - mean_leverage) / (1 - leverages.clip(max=_MOST_LEVERAGE))) ** 2


def _ratios(
    scores: PairScores, pairs: Ints, data: WeightedRows, counts: Floats, loads: Floats
) -> Floats:
    """Return the sum of the units' squared totals, over that of independent cases.

    ``loads`` has rows of factors on the units' squares, and so has the result.
    """
    between = np.empty((len(loads), len(pairs)))
    within = np.empty(len(pairs))

    # Sums of squared products take one matrix product for all pairs.
    at_once = scores.is_product & (data.groups is None)
    if at_once.any():
        squares = scores.residuals**2
        cells = tuple(pairs[at_once].T)
        for sums, weights in zip(between, data.squared_weights * loads, strict=True):
            sums[at_once] = weighted_products(squares, squares, weights)[cells]
        within[at_once] = weighted_products(squares, squares, data.frequencies)[cells]

    rest = np.flatnonzero(~at_once)
    step = max(_BLOCK_CELLS // len(data.rows), 1)
    units = unit_totals(sparse.eye_array(len(data.rows)), data)
    for start in range(0, len(rest), step):
        block = rest[start : start + step]
        values = scores.of(pairs[block])
        between[:, block] = loads @ (units @ values.T) ** 2
        within[block] = values**2 @ data.frequencies
    return between / (counts if scores.has_unit_variance else within).clip(TINY)


def _between_rows(
    scores: PairScores, pairs: Ints, data: WeightedRows, counts: Floats
) -> Floats:
    """Return the sandwich's variances over the model's, for independent rows.

    A ratio below 1 mostly means that the sample lacks the rare rows that make the
    variance, so the model's stands. But where a column's large residuals have small
    weights, as when cases are oversampled, that floor is lower.
    """
    leverages = _row_leverages(scores, data)
    loads = _restoring_factors(leverages, scores.degrees, data.total)
    ratios = _ratios(scores, pairs, data, counts, loads[None])[0]
    squares = scores.residuals**2
    of_columns = (
        data.squared_weights @ squares / (data.frequencies @ squares).clip(TINY)
    )
    floors = np.sqrt(of_columns[pairs].prod(axis=1)).clip(max=1)
    return np.maximum(ratios, floors)


def _between_groups(
    scores: PairScores, pairs: Ints, data: WeightedRows, counts: Floats, n_units: float
) -> Floats:
    """Return the sandwich's variances over the model's, for groups of rows.

    The plain sandwich is right where a group's rows are independent, and the jackknife
    where they move as one. Each pair lies between the two, by the share of its nodes'
    variances that the dependence makes.
    """
    leverages = _group_leverages(scores, data)
    factors = _restoring_factors(leverages, scores.degrees, data.total)
    # The totals sum to zero, which costs them a degree of freedom.
    centring = 1 - 1 / n_units
    loads = np.stack([np.full(len(factors), 1 / centring), factors * centring])
    plain, jackknife = _ratios(scores, pairs, data, counts, loads)

    n_pairs = np.bincount(pairs.ravel(), minlength=data.n_nodes).clip(1)
    of_nodes = node_sums(pairs, plain, data.n_nodes) / n_pairs
    dependent = 1 - 1 / of_nodes[pairs].mean(axis=1).clip(1)
    # That share is itself of shrunken residuals. In simulation, its root makes up.
    return plain + np.sqrt(dependent) * (jackknife - plain).clip(0)


def sandwich_factors(
    scores: PairScores, pairs: Ints, data: WeightedRows, counts: Floats
) -> tuple[Floats, float | None]:
    """Return the factors to put on the model's variances, and their degrees of freedom.

    ``counts`` is the weight of the rows that show each pair.
    """
    if data.groups is None:
        return _between_rows(scores, pairs, data, counts), None
    n_units = max(effective_units(data), _LEAST_UNITS)
    return _between_groups(scores, pairs, data, counts, n_units), n_units - 1


def standardised(
    cells: Floats, residuals: Floats, seen: Bools, data: WeightedRows
) -> tuple[Floats, Floats]:
    """Return centred cells and residuals in units of the latter, with 0 at gaps."""
    residuals = residuals * seen
    variances = data.frequencies @ residuals**2 / (data.frequencies @ seen).clip(TINY)
    scales = np.sqrt(np.where(variances > 0, variances, 1))
    return cells * seen / scales, residuals / scales
