"""How groups and sampling weights inflate a variance: sandwiches and design effects.

A unit is what was sampled independently: a case, a respondent, or a group of rows.

References
----------
Kish (1965), Survey Sampling. Scott & Holt (1982), The effect of two-stage sampling on
ordinary least squares methods. Rao & Scott (1981), The analysis of categorical data
from complex sample surveys.
"""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from .._utils.parallel import short_slices
from .._utils.types import TINY, Floats, Ints
from .._utils.wide import at_pairs, column_blocks
from ._rows import WeightedRows

# Up to this size, the pairs of a group's rows are cheaper than its p x p matrix.
_SMALL_GROUP = 12
# Squares of products are summed in bands of this many cells, which stay in the cache.
_BAND_CELLS = 2**16
# A sandwich this many standard errors above what its columns predict is believed.
_OUTLYING = 1.0
# Student's t asks for a variance that is larger by ``(z^2 + 1) / 4`` times its relative
# variance. This is that factor at z = 3, near which a search decides.
_STUDENT = 2.5
# A variance below this share of its terms is their rounding error.
_ROUNDING = 1e-9
# Keeps the regressions of `mean_design_effect` defined for collinear columns.
_LEAST_RIDGE = 1e-3
# With more parameters, influences are found in single precision, in half the time.
_MOST_IN_DOUBLE = 500


def _membership(data: WeightedRows) -> sparse.csr_array:
    """Return the units by the rows, holding what each row adds to its unit's total."""
    n_rows = data.rows.shape[0]
    if data.groups is None:
        return sparse.diags_array(np.sqrt(data.squared_weights), format="csr")
    # A group drawn k times is k units, each with 1 / k of its weight.
    loads = data.frequencies / np.sqrt(1 if data.copies is None else data.copies)
    return sparse.csr_array((loads, (data.groups, np.arange(n_rows))))


def unit_totals(scores: Any, data: WeightedRows) -> Any:
    """Return the weighted sum T of the rows' scores in each independent unit.

    ``T.T @ T`` is the sandwich's meat. The scores may be sparse.
    """
    return _membership(data) @ scores


def _whole_units(parts: Iterable[Floats], data: WeightedRows) -> Iterator[Floats]:
    """Yield a few units' totals T at a time, with their weights W as a last column."""
    units = _membership(data).tocsc()
    open_unit = -1
    open_total = np.zeros(1)
    start = 0
    for scores in parts:
        rows = slice(start, start + len(scores))
        start = rows.stop
        touched = np.unique(units.indices[rows])
        with_ones = np.column_stack([scores, np.ones(len(scores))])
        totals = units[:, rows][touched] @ with_ones
        # The last unit of a part may go on in the next.
        if touched[0] == open_unit:
            totals[0] += open_total
        elif open_unit >= 0:
            yield open_total[None]
        yield totals[:-1]
        open_unit = touched[-1]
        open_total = totals[-1]
    yield open_total[None]


def sandwich_variances(
    parts: Iterable[Floats], bread: Floats, data: WeightedRows
) -> Floats:
    """Return the diagonal of ``bread @ meat @ bread``, from the rows' scores.

    The meat is centred. The parts follow the rows, which must be sorted `by_group`.
    Each unit's influence is squared, so the meat is never formed. Its rounding errors
    would be multiplied by the square of the bread, which is vast for collinear columns.
    """
    if len(bread) > _MOST_IN_DOUBLE:
        bread = bread.astype(np.float32)
    sums = np.zeros(len(bread))

    def summed() -> Iterator[Floats]:
        start = 0
        for scores in parts:
            sums[:] += data.frequencies[start : start + len(scores)] @ scores
            start += len(scores)
            yield scores

    squares = np.zeros(len(bread))
    cross = np.zeros(len(bread))
    squared_weights = 0.0
    for totals in _whole_units(summed(), data):
        weights = totals[:, -1]
        influences = (totals[:, :-1].astype(bread.dtype) @ bread).astype(np.float64)
        squares += np.einsum("ua,ua->a", influences, influences)
        cross += weights @ influences
        squared_weights += weights @ weights
    mean = sums / data.total @ bread
    # The sum of (U - W m)^2 over the units, whose influences are U.
    variances = squares - 2 * cross * mean + squared_weights * mean**2
    if not data.independent:
        # The mean was estimated from these few units.
        n_units = effective_units(data)
        variances *= n_units / max(n_units - 1, 1)
    return variances


def effective_units(data: WeightedRows) -> float:
    """Return the number of equal units that would estimate a variance as well.

    It is Satterthwaite's ``(sum v)^2 / sum v^2``, for units of variance v. One less is
    the degrees of freedom of a sandwich.
    """
    if data.independent:
        return data.total
    variances = data.squared_weights
    copies = np.ones(len(variances)) if data.copies is None else data.copies
    if data.groups is not None:
        variances = np.bincount(data.groups, variances)
        copies = np.bincount(data.groups, copies) / np.bincount(data.groups)
    return float(variances.sum() ** 2 / (variances**2 / copies).sum())


def _gram(rows: Floats, weights: Floats) -> Floats:
    """Return the weighted sum of ``x x'``, by a symmetric product."""
    scaled = rows * np.sqrt(weights)[:, None]
    return scaled.T @ scaled


def _pairs_of_rows(members: Ints, starts: Ints, sizes: Ints) -> Ints:
    """Return each pair of different rows that share one of some groups."""
    pairs = [np.empty((0, 2), dtype=int)]
    for size in np.unique(sizes):
        places = np.column_stack(np.triu_indices(size, 1))
        pairs.append((starts[sizes == size, None, None] + places).reshape(-1, 2))
    return members[np.concatenate(pairs)]


def _squared_totals(residuals: Floats, units: sparse.csr_array) -> Floats:
    """Return the sum over units of ``(sum_i w_i r_ia r_ib)^2``, for each a and b."""
    p = residuals.shape[1]
    scaled = residuals * np.sqrt(units.sum(axis=0))[:, None]
    sizes = np.diff(units.indptr)
    starts = units.indptr[:-1]
    is_small = sizes <= _SMALL_GROUP

    # Multiplied out, a square has a term for each row and two for each pair of rows.
    squares = scaled[units.indices[np.repeat(is_small, sizes)]] ** 2
    result = squares.T @ squares
    pairs = _pairs_of_rows(units.indices, starts[is_small], sizes[is_small])
    for part in short_slices(len(pairs), 100 * p):
        products = scaled[pairs[part, 0]] * scaled[pairs[part, 1]]
        result += 2 * (products.T @ products)

    large = zip(starts[~is_small], sizes[~is_small], strict=True)
    blocks = [scaled[units.indices[start : start + size]] for start, size in large]
    height = max(_BAND_CELLS // p, 1)
    for top in range(0, p, height):
        band = slice(top, top + height)
        for block in blocks:
            totals = block[:, band].T @ block[:, top:]
            result[band, top:] += np.square(totals, out=totals)
    return np.triu(result) + np.triu(result, 1).T


def _sandwich_effects(residuals: Floats, data: WeightedRows, n_units: float) -> Floats:
    """Return each pair's variance between units, over that between independent rows."""
    units = _membership(data)
    unit_weights = units.sum(axis=1)
    means = _gram(residuals, data.frequencies) / data.total
    # The sum of (T - W m)^2, for a unit's total T and weight W, and the mean product m.
    between = _squared_totals(residuals, units)
    between -= 2 * means * _gram(residuals, units.T @ unit_weights)
    between += means**2 * (unit_weights @ unit_weights)
    within = _gram(residuals**2, data.frequencies) - data.total * means**2
    # Both were centred on an estimate, which costs each a degree of freedom.
    between *= n_units / max(n_units - 1, 1)
    within *= data.total / max(data.total - 1, 1)
    varies = within > _ROUNDING * data.total * means**2
    return np.divide(between, within, out=np.ones_like(within), where=varies)


class _Predicted(NamedTuple):
    """The design effects that follow from each column alone. They add up."""

    #: Of the weights, were the rows independent.
    of_weights: Floats
    #: Scott & Holt's ``(m - 1) rho_a rho_b``, for groups of m rows.
    of_groups: Floats


def _predicted_effects(
    residuals: Floats, data: WeightedRows, n_units: float
) -> _Predicted:
    """Return the effects for independent columns whose rows are alike within groups."""
    squares = residuals**2
    plain = data.frequencies @ squares
    plain[plain == 0] = np.inf
    own = data.squared_weights @ squares
    own_weight = data.squared_weights.sum()
    weighting = np.where(own > 0, own / plain, 1) * np.sqrt(data.total / own_weight)
    of_weights = np.outer(weighting, weighting)

    # What pairs of different rows add to a unit's squared total.
    units = _membership(data)
    shared = ((units @ residuals) ** 2).sum(axis=0) - own
    shared_weight = (units.sum(axis=1) ** 2).sum() - own_weight
    if shared_weight <= _ROUNDING * own_weight:
        return _Predicted(of_weights, np.zeros_like(of_weights))
    correlations = (shared / shared_weight) / (plain / data.total)
    n_others = shared_weight / data.total * n_units / max(n_units - 1, 1)
    of_groups = n_others * np.outer(correlations, correlations).clip(0)
    return _Predicted(of_weights, of_groups)


def design_effects(residuals: Floats, data: WeightedRows) -> Floats | float:
    """Return how far the design inflates the variance of each sum of residual products.

    The yardstick is ``data.total`` independent rows. ``residuals`` has a row for each
    of the data's, with 0 or NaN at gaps.

    A pair's own sandwich is right on average, but noisy where units are few. So it is
    shrunk towards what its columns' intraclass correlations predict, as far as the
    other pairs bear that prediction out.
    """
    if data.independent:
        return 1.0
    residuals = np.nan_to_num(np.asarray(residuals, dtype=np.float64))
    p = residuals.shape[1]
    spreads = np.sqrt(data.frequencies @ residuals**2 / data.total)
    varies = spreads > 0
    if varies.sum() < 2:
        return np.ones((p, p))
    residuals /= np.where(varies, spreads, 1)
    n_units = effective_units(data)
    of_weights, of_groups = _predicted_effects(residuals, data, n_units)
    predicted = of_weights + of_groups
    ratios = _sandwich_effects(residuals, data, n_units) / predicted
    # A variance from d normal totals has a relative variance of 2 / d. It is twice that
    # where the totals are products of two groups' means.
    noise = 2 * (1 + (of_groups / predicted) ** 2) / max(n_units - 1, 1)
    is_pair = np.triu(np.outer(varies, varies), 1)
    effects = predicted * _shrunk(ratios, noise, is_pair)
    # Groups can lower a variance, but seldom by enough to tell from chance.
    return effects if data.groups is None else np.maximum(effects, of_weights)


def pair_design_effects(residuals: Floats, data: WeightedRows, pairs: Ints) -> Floats:
    """Return the `design_effects` of some pairs, in a design that has any."""
    effects = np.empty(len(pairs))
    for columns, served in column_blocks(pairs, residuals.shape[1]):
        block = np.asarray(design_effects(residuals[:, columns], data))
        effects[served] = at_pairs(block, np.searchsorted(columns, pairs[served]))
    return effects


def _shrunk(ratios: Floats, noise: Floats, is_pair: np.ndarray) -> Floats:
    """Return empirical Bayes estimates, from ratios with this relative variance."""
    centre = max(ratios[is_pair].mean(), _ROUNDING)
    excess = ratios / centre - 1
    spread = max(np.mean(excess[is_pair] ** 2 - noise[is_pair]), 0)
    trust = spread / (spread + noise * (1 + spread))
    # One pair with random slopes does not show in the spread of thousands.
    squared_z = np.log1p(excess.clip(0)) ** 2 / noise
    alone = 1 - _OUTLYING**2 / squared_z.clip(_OUTLYING**2)
    shrunk = centre * (1 + np.maximum(trust, alone) * excess)
    # As far as a pair stands alone, its variance rests on few units.
    return shrunk * (1 + _STUDENT * alone * noise)


def mean_design_effect(cells: Floats, data: WeightedRows) -> float:
    """Return one design effect for all pairs, given the cells with NaN at gaps.

    It is ``sum d^2 / sum d``, as in Rao & Scott's second-order correction, since the
    pairs with large effects are the ones that would turn into false edges.
    """
    p = cells.shape[1]
    if data.groups is None or p < 2:
        return 1.0
    seen = ~np.isnan(cells)
    means = (
        data.frequencies @ np.nan_to_num(cells) / (data.frequencies @ seen).clip(TINY)
    )
    scores = np.where(seen, cells - means, 0)
    scores /= np.sqrt(data.frequencies @ scores**2 / data.total).clip(TINY)
    # Column a of Z K is proportional to its residual on the others.
    correlations = _gram(scores, data.frequencies) / data.total
    ridge = max(p / data.total, _LEAST_RIDGE)
    residuals = np.linalg.solve(correlations + ridge * np.eye(p), scores.T).T
    effects = np.asarray(design_effects(residuals * seen, data))[np.triu_indices(p, 1)]
    return float(effects @ effects / effects.sum())
