"""An estimate and an interval for every pair, selected or not, for any family.

Each node is regressed on a generous set of neighbours: all the allowed ones where the
rows suffice, and otherwise those of a liberal search. A pair's weight in that pilot
fit, which may be zero, is then corrected by the association left between its two
residuals. An omitted neighbour biases the result only by the product of two small
errors, so the selection hardly matters.

References
----------
van de Geer, Buhlmann, Ritov & Dezeure (2014), On asymptotically optimal confidence
regions and tests for high-dimensional models. Tchetgen Tchetgen, Robins & Rotnitzky
(2010), On doubly robust estimation in a semiparametric odds ratio model.
"""

from collections.abc import Callable, Hashable, Sequence
from itertools import product
from typing import NamedTuple, TypeAlias

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.special import gammaincinv

from .._utils.parallel import short_slices
from .._utils.types import TINY, Bools, Floats, Ints
from .._utils.wide import at_pairs, is_wide
from ._rows import WeightedRows
from ._uncertainty import length_tests, two_sided_quantile, two_sided_tails, wald_table

#: The pilot's share of false edges. A false neighbour costs one degree of freedom,
#: while an omitted one biases.
LIBERAL_FDR = 0.2
#: A pair's own regression is on at most this many columns.
MOST_GIVEN = 60
#: Added to each variance, this share keeps collinear columns invertible,
RIDGE = 1e-11
#: and a column left with less than this share is determined by the others.
DETERMINED = 1e-6
# At this, the intervals of absent pairs cover about 97% for a nominal 95%.
_MOST_SEARCH_INFLATION = 1.2
#: The logarithm of this many cases is as good as normal.
MANY_CASES = 30
# Without log odds to judge it by, a cell is thin under this many cases.
_FEW_CASES = 10

#: The rows that show i and j, for every pair or for the allowed ones.
Counts: TypeAlias = Floats | sparse.csr_array


class PairEstimates(NamedTuple):
    """What a family supplies, one entry a pair. NaN marks what the rows cannot tell."""

    estimates: Floats
    errors: Floats
    #: Those of the errors, where they rest on few units.
    degrees_of_freedom: float | None = None
    #: Whether both are on the scale of Fisher's ``z = atanh(r)``, for correlations r,
    #: in all pairs or in each.
    fisher: bool | Bools = False
    #: Where an estimate is the length of a vector of weights, their summed variance
    #: over the square of its error. It is 0 for an estimate with a sign.
    dimensions: Floats | None = None
    #: With those, the number of directions over which that variance is spread.
    ranks: Floats | None = None
    #: The largest size that each pair can have.
    limits: Floats | None = None
    #: Where estimates only decide a size, this takes their lower limits, values and
    #: upper limits, and the level's quantile, to those of the sizes. Negative values
    #: are mirrored first.
    to_sizes: Callable[[Floats, float], Floats] | None = None
    #: The statistics of other tests, read as Wald's, which decide if a pair is zero.
    statistics: Floats | None = None
    #: For log odds, the cases on which the lower limits rest, and the upper ones.
    bounding: Floats | None = None
    #: For discrete pairs, this counts the cases in the rarest cell of each one's 2 x 2
    #: table. Only a bootstrap needs them.
    rarest: Callable[[], Floats] | None = None


def _rescale(table: pd.DataFrame, found: PairEstimates, level: float) -> None:
    """Turn estimates and intervals into sizes, and the errors in proportion."""
    assert found.to_sizes is not None
    columns = ["low", "estimate", "high"]
    before = table[columns].to_numpy().T
    is_negative = before[1] < 0
    quantile = two_sided_quantile(level, found.degrees_of_freedom)
    after = found.to_sizes(np.where(is_negative, -before[::-1], before), quantile)
    table[columns] = np.where(is_negative, -after[::-1], after).T
    table["std_error"] *= (after[2] - after[0]) / (before[2] - before[0])


def _defer_to(
    table: pd.DataFrame, statistics: Floats, level: float, degrees: float | None
) -> None:
    """Take some tests' p-values, and move any interval's end that disagrees on 0."""
    sizes, errors, p_values, low, high = (
        table[column].to_numpy()
        for column in ("estimate", "std_error", "p_value", "low", "high")
    )
    known = ~np.isnan(statistics + p_values)
    table["p_value"] = np.where(known, two_sided_tails(statistics, degrees), p_values)
    margins = np.abs(statistics) - two_sided_quantile(level, degrees)
    differs = known & ((margins > 0) != (low * high > 0))
    inner = np.minimum(margins * errors, np.abs(sizes))
    table["low"] = np.where(differs & (sizes >= 0), inner, low)
    table["high"] = np.where(differs & (sizes < 0), -inner, high)


def _poisson_reaches(bounding: Floats, level: float) -> Floats:
    """Return how far the log of each Poisson mean may lie below that of a few cases."""
    reaches = np.where(bounding == 0, np.inf, 0)
    few = (bounding > 0) & (bounding < MANY_CASES)
    # A row is a case, however little it weighs.
    cases = bounding[few].clip(1)
    reaches[few] = np.log(cases / gammaincinv(cases, (1 - level) / 2))
    return reaches


def are_too_few(cases: Floats, found: PairEstimates, level: float) -> Bools:
    """Return where so many cases bound a pair less closely than its error says."""
    walds = two_sided_quantile(level, found.degrees_of_freedom) * found.errors
    return _poisson_reaches(cases, level) > walds


def thin_pairs(found: PairEstimates, level: float) -> Bools:
    """Return the pairs that rest on a few cases, and those with a cell that does."""
    is_thin = np.zeros((2, len(found.errors)), dtype=bool)
    if found.rarest is None:
        return is_thin
    if found.bounding is None:
        is_thin[:] = (found.rarest() < _FEW_CASES) & ~np.isnan(found.errors)
    else:
        is_thin[0] = are_too_few(found.bounding, found, level).any(axis=0)
        is_thin[1] = are_too_few(found.rarest(), found, level)
    return is_thin


def widen(table: pd.DataFrame, bounding: Floats, level: float) -> None:
    """Move the ends that rest on a few cases out to the limit of a Poisson mean.

    Wald's interval credits a far weight with the information at the estimate, and its
    padding supplies some even without a case. No end crosses zero, as the tests stand.
    """
    reaches = _poisson_reaches(bounding, level)
    sizes, low, high = (table[name].to_numpy() for name in ("estimate", "low", "high"))
    table["low"] = np.where(low < 0, np.minimum(low, sizes - reaches[0]), low)
    table["high"] = np.where(high > 0, np.maximum(high, sizes + reaches[1]), high)


def pair_summary(
    labels: Sequence[Hashable], pairs: Ints, found: PairEstimates, level: float
) -> pd.DataFrame:
    """Return the pairs' Wald tests and intervals, on the scale of their weights."""
    table = wald_table(
        labels, pairs, found.estimates, found.errors, level, found.degrees_of_freedom
    )
    if found.dimensions is not None:
        lengths = found.dimensions > 0
        table.loc[lengths, ["estimate", "p_value", "low", "high"]] = length_tests(
            found.estimates[lengths],
            found.errors[lengths],
            found.dimensions[lengths],
            level,
            found.degrees_of_freedom,
            None if found.ranks is None else found.ranks[lengths],
        )
    if found.statistics is not None:
        _defer_to(table, found.statistics, level, found.degrees_of_freedom)
    if found.bounding is not None:
        widen(table, found.bounding, level)
    if found.to_sizes is not None:
        _rescale(table, found, level)
    if found.limits is not None:
        for column in ("estimate", "low", "high"):
            table[column] = table[column].clip(-found.limits, found.limits)
    if np.any(found.fisher):
        for column in ("estimate", "low", "high"):
            table[column] = np.where(
                found.fisher, np.tanh(table[column]), table[column]
            )
        # The delta method: dr / dz = 1 - r^2.
        table["std_error"] *= np.where(found.fisher, 1 - table["estimate"] ** 2, 1)
    return table


def on_varying_columns(
    estimate: Callable[[Ints], PairEstimates], pairs: Ints, constant: Bools
) -> PairEstimates:
    """Return ``estimate`` of the pairs, renumbered without the constant columns."""
    inside = ~constant[pairs].any(axis=1)
    estimates, errors, statistics = np.full((3, len(pairs)), np.nan)
    if not inside.any():
        return PairEstimates(estimates, errors)
    new_position = np.cumsum(~constant) - 1
    found = estimate(new_position[pairs[inside]])
    estimates[inside] = found.estimates
    errors[inside] = found.errors
    if found.statistics is not None:
        statistics[inside] = found.statistics
        found = found._replace(statistics=statistics)
    if found.bounding is not None:
        bounding = np.full((2, len(pairs)), np.nan)
        bounding[:, inside] = found.bounding
        found = found._replace(bounding=bounding)
    return found._replace(estimates=estimates, errors=errors)


def weighted_products(first: Floats, second: Floats, weights: Floats) -> Floats:
    """Return ``sum_r w_r a_ri b_rj`` for each i and j."""
    result = np.zeros((first.shape[1], second.shape[1]))
    for part in short_slices(len(weights), result.size / 20):
        result += (first[part].T * weights[part]) @ second[part]
    return result


def pair_products(
    first: Floats, second: Floats, weights: Floats, pairs: Ints
) -> Floats:
    """Return those sums for some pairs (i, j)."""
    if not is_wide(pairs, first.shape[1]):
        return at_pairs(weighted_products(first, second, weights), pairs)
    result = np.empty(len(pairs))
    for part in short_slices(len(pairs), 1000 * len(weights)):
        i, j = pairs[part].T
        result[part] = weights @ (first[:, i] * second[:, j])
    return result


def rarest_cells(levels: Sequence[Bools], weights: Floats, pairs: Ints) -> Floats:
    """Return the cases in each pair's rarest cell, given where each level is seen."""
    cells = product(levels, levels)
    return np.min([pair_products(*cell, weights, pairs) for cell in cells], axis=0)


def shared_counts(seen: Bools, data: WeightedRows) -> Floats:
    """Return the weight of the rows that show both columns, for each i and j."""
    if seen.all():
        return np.full((data.n_nodes, data.n_nodes), data.total)
    indicators = seen.astype(np.float64)
    return weighted_products(indicators, indicators, data.frequencies)


def affordable(pairs: Ints, counts: Counts, rows_a_neighbour: float | Floats) -> Bools:
    """Return which pairs have the rows to be given all their allowed neighbours."""
    degrees = np.bincount(pairs.ravel(), minlength=counts.shape[0])
    # The mean costs a row too.
    needed = rows_a_neighbour * (degrees[pairs].max(axis=1) + 1)
    return at_pairs(counts, pairs) >= needed


def searched_nodes(pairs: Ints, is_affordable: Bools, n_nodes: int) -> Bools:
    """Return the nodes most of whose allowed pairs are left to the search."""
    left = np.bincount(pairs[~is_affordable].ravel(), minlength=n_nodes)
    return 2 * left > np.bincount(pairs.ravel(), minlength=n_nodes)


def search_inflation(searched: Bools, pairs: Ints, counts: Counts) -> Floats:
    """Return the factor on each variance for what the search may have got wrong.

    Among d candidates, the search cannot tell a neighbour worth ``2 log d`` from the
    best of the noise. Omitting the one, or taking the other, misjudges a node's
    residual variance by that over n. Simulation, not theory, made it an allowance.
    """
    degrees = np.bincount(pairs.ravel(), minlength=len(searched))
    undetected = np.where(searched, 2 * np.log(degrees.clip(1)), 0)
    shares = undetected[pairs].sum(axis=1) / at_pairs(counts, pairs).clip(1)
    return np.minimum(1 + shares, _MOST_SEARCH_INFLATION)


def common_neighbours(graph: Bools) -> Floats:
    """Return the neighbours that i and j share: the degrees of freedom that they lose.

    With residual projections M, the product of two independent residuals has a
    variance of ``tr(M_i M_j) / (tr M_i tr M_j)``, which is about ``1 / (n - shared)``.
    """
    indicators = graph.astype(np.float32)
    return (indicators @ indicators).astype(np.float64)


def common_neighbours_of(graph: sparse.csr_array, pairs: Ints) -> Floats:
    """Return the `common_neighbours` of some pairs."""
    if not is_wide(pairs, graph.shape[0]):
        return at_pairs(common_neighbours(graph.toarray()), pairs)
    # Going through the end with fewer neighbours keeps a hub cheap.
    order = np.diff(graph.indptr)[pairs].argsort(axis=1)
    fewer, more = np.take_along_axis(pairs, order, axis=1).T
    pair, neighbour = graph[fewer].nonzero()
    is_shared = at_pairs(graph, np.column_stack([more[pair], neighbour]))
    return np.bincount(pair, is_shared, len(pairs)).astype(np.float64)


def gap_inflation(partials: Floats, counts: Floats) -> Floats:
    """Return by how much gaps in their neighbours inflate each pair's variance.

    A row that lacks u shows the weight of (i, j) only mixed with that of (u, j). If u
    has a partial correlation r with i, and is missing from a share f of the rows that
    show i, untangling the two costs a factor of ``1 + r^2 f / (1 - f)``.
    """
    log_factors = log_gap_factors(partials, counts, counts.diagonal()[:, None])
    # A pair's own gaps already count in its number of rows.
    of_others = log_factors.sum(axis=1, keepdims=True) - log_factors
    return np.exp((of_others + of_others.T).clip(0))


def log_gap_factors(partials: Floats, counts: Floats, own_counts: Floats) -> Floats:
    """Return the logarithms of those factors, given the rows that show i itself."""
    odds = own_counts / counts.clip(TINY) - 1
    # An estimate's square exceeds r^2 by its variance, which the pair's degrees of
    # freedom already pay for.
    by_chance = np.log1p(odds / counts.clip(1))
    return np.where(partials == 0, 0, np.log1p(partials**2 * odds) - by_chance)
