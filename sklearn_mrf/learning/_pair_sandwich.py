"""The sandwich variance of each pair on its own, without a matrix of all parameters."""

from abc import ABC, abstractmethod

import numpy as np
from scipy import sparse

from .._utils.types import TINY, Bools, Floats, Ints
from ._design import unit_totals
from ._few_groups import (
    MOST_LEVERAGE,
    Allowances,
    group_degrees,
    group_effects,
    group_loads,
)
from ._pairs import pair_products
from ._rows import WeightedRows

# Scores are taken in blocks of this many cells, which stay in the cache.
_BLOCK_CELLS = 2**16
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
    allowances: Allowances

    @abstractmethod
    def of(self, pairs: Ints) -> Floats:
        """Return the scores, by pair and row. They sum to zero, and are 0 at gaps."""


def _mean_leverage(degrees: Ints, n: float) -> float:
    return min((1 + degrees.mean()) / n, MOST_LEVERAGE)


def _row_leverages(scores: PairScores, data: WeightedRows) -> Floats:
    """Return ``w (1 + x' K x) / n`` for a case of weight w at x.

    ``K x`` holds its residuals. A node with few neighbours counts for that share of
    the columns.
    """
    distances = (scores.cells * scores.residuals) @ (scores.degrees / data.n_nodes)
    weights = data.squared_weights / data.frequencies
    return weights * (1 + distances.clip(0)) / data.total


def group_leverages(
    cells: Floats, residuals: Floats, degrees: Ints, data: WeightedRows
) -> Floats:
    """Return the largest eigenvalue of each group's block of the hat matrix.

    Its cells are ``(1 + x_r' K x_s) w_s / n``. The power method starts at the group's
    mean, which is the answer where groups differ only in their means. What the slopes
    cost every row alike is left to the pair's degrees of freedom.
    """
    cells = cells * (degrees / data.n_nodes)
    vector = np.ones(len(cells))
    for _ in range(_POWER_STEPS):
        vector /= np.sqrt(unit_totals(vector**2, data).clip(TINY))[data.groups]
        of_mean = unit_totals(vector, data)[data.groups]
        of_slopes = unit_totals(vector[:, None] * residuals, data)[data.groups]
        vector = (of_mean + np.einsum("ri,ri->r", cells, of_slopes)) / data.total
    leverages = np.sqrt(unit_totals(vector**2, data))
    return 1 - (1 - leverages) / (1 - _mean_leverage(degrees, data.total))


def _restoring_factors(leverages: Floats, degrees: Ints, n: float) -> Floats:
    """Return the square of ``(1 - mean h) / (1 - h)``, for units of leverage h.

    A fit shrinks a unit's residuals by ``1 - h``, which the jackknife undoes (MacKinnon
    & White 1985). The mean leverage is left to the pair's degrees of freedom.
    """
    return (
        (1 - _mean_leverage(degrees, n)) / (1 - leverages.clip(max=MOST_LEVERAGE))
    ) ** 2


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
        chosen = pairs[at_once]
        for sums, weights in zip(between, data.squared_weights * loads, strict=True):
            sums[at_once] = pair_products(squares, squares, weights, chosen)
        within[at_once] = pair_products(squares, squares, data.frequencies, chosen)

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


def sandwich_factors(
    scores: PairScores, pairs: Ints, data: WeightedRows, counts: Floats
) -> tuple[Floats, float | None]:
    """Return the factors to put on the model's variances, and their degrees of freedom.

    ``counts`` is the weight of the rows that show each pair.
    """
    if data.groups is None:
        return _between_rows(scores, pairs, data, counts), None
    leverages = group_leverages(scores.cells, scores.residuals, scores.degrees, data)
    power, pooling = scores.allowances
    loads = group_loads(leverages, power, data)
    plain, restored = _ratios(scores, pairs, data, counts, loads)
    degrees = group_degrees(data)
    return group_effects(plain, restored, pairs, degrees, pooling), degrees


def standardised(
    cells: Floats, residuals: Floats, seen: Bools, data: WeightedRows
) -> tuple[Floats, Floats]:
    """Return centred cells and residuals in units of the latter, with 0 at gaps."""
    residuals = residuals * seen
    variances = data.frequencies @ residuals**2 / (data.frequencies @ seen).clip(TINY)
    scales = np.sqrt(np.where(variances > 0, variances, 1))
    return cells * seen / scales, residuals / scales
