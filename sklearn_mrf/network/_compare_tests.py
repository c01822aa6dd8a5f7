"""P-values from the permutations of a comparison."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from .._utils.types import Floats, Ints

# Statistics that differ by less than this share, or this amount, are tied.
_ROUNDING = 1e-9
# An edge's tail is this share of its largest differences, and at least so many.
_TAIL_SHARE = 0.02
_LEAST_TAIL = 3


@dataclass(frozen=True, eq=False)
class PermutationTest:
    """One test of a comparison.

    Attributes
    ----------
    statistic : float
        Its value for the groups as they are.
    p_value : float
        ``(1 + k) / (1 + n)``, if k of the n permutations failed or gave as much.
    null_distribution : ndarray
        Its value in each permutation that did not fail.
    """

    statistic: float
    p_value: float
    null_distribution: Floats = field(repr=False)


def _least(observed: Floats) -> Floats:
    """Return the least values that count as being as large as the observed ones."""
    return observed * (1 - _ROUNDING) - _ROUNDING


def _p_values(n_below: ArrayLike, n_permutations: int) -> Floats:
    # Only a smaller value counts against the null, so a failure never lowers p.
    return (1 + n_permutations - np.asarray(n_below)) / (1 + n_permutations)


def global_test(observed: float, null: Floats, n_permutations: int) -> PermutationTest:
    """Return the test of one statistic."""
    n_below = np.sum(null < _least(np.asarray(observed)))
    p_value = _p_values(n_below, n_permutations)
    return PermutationTest(float(observed), float(p_value), null)


def item_tests(
    observed: Floats, null: sparse.csr_array, scales: Floats, n_permutations: int
) -> tuple[Floats, Floats]:
    """Return the p-values of many absolute differences, plain and adjusted.

    ``null`` has a row a permutation. The adjustment is Westfall and Young's step-down
    max-T, of the differences over their ``scales``: each is set against the largest of
    itself and of all those that were observed to be smaller.
    """
    least = _least(observed)
    reaching = null.indices[null.data >= least[null.indices]]
    n_reaching = np.bincount(reaching, minlength=len(observed))
    n_below = np.where(least > 0, null.shape[0] - n_reaching, 0)

    # The items that do not differ have a p-value of 1, and share the last rank.
    differing = np.flatnonzero(least > 0)
    order = differing[np.argsort(-(observed / scales)[differing], kind="stable")]
    ranks = np.full(len(observed), len(order))
    ranks[order] = np.arange(len(order))
    bars = (least / scales)[order]
    n_maxima_below = np.zeros(len(order), dtype=np.int64)
    for start, end in zip(null.indptr[:-1], null.indptr[1:], strict=True):
        items = null.indices[start:end]
        by_rank = np.zeros(len(order) + 1)
        np.maximum.at(by_rank, ranks[items], null.data[start:end] / scales[items])
        maxima = np.maximum.accumulate(by_rank[::-1])[::-1]
        n_maxima_below += maxima[:-1] < bars
    adjusted = np.ones(len(observed))
    adjusted[order] = np.maximum.accumulate(_p_values(n_maxima_below, n_permutations))
    return _p_values(n_below, n_permutations), adjusted


def edge_tests(
    observed: Floats, null: sparse.csr_array, scales: Floats, n_permutations: int
) -> tuple[Floats, Floats]:
    """Return the same by step-down min-p, with NaN for a pair that is not tested.

    A weak edge comes and goes, so its differences are far larger than a strong one's.
    Each is therefore ranked among its own. The groups as they are count as one more
    permutation, which keeps the test exact.
    """
    is_tested = ~np.isnan(observed)
    as_they_are = sparse.csr_array(np.where(is_tested, observed, 0)[None])
    scores = _own_ranks(sparse.vstack([as_they_are, null], format="csr"), scales)
    first = scores[:1].toarray()[0]
    tests = item_tests(first, scores[1:], np.ones(len(first)), n_permutations)
    plain, adjusted = np.where(is_tested, tests, np.nan)
    return plain, adjusted


def _own_ranks(gaps: sparse.csr_array, scales: Floats) -> sparse.csr_array:
    """Return one plus the number of smaller values in each column, or 0 for a zero.

    Many edges share the top rank, so a fraction is added to break their ties.
    """
    n_rows = gaps.shape[0]
    order = np.lexsort((-gaps.data, gaps.indices))
    order = order[_least(gaps.data[order]) > 0]
    ranks = np.zeros(gaps.nnz)
    if len(order):
        rows = np.repeat(np.arange(n_rows), np.diff(gaps.indptr))[order]
        edges = gaps.indices[order]
        values = gaps.data[order]
        places = np.arange(len(order)) - np.searchsorted(edges, edges)
        ends_tie = np.r_[
            (np.diff(edges) > 0) | (values[1:] < _least(values[:-1])), True
        ]
        n_reaching = 1 + places[ends_tie][np.cumsum(ends_tie) - ends_tie]

        # A lost edge stands out by its size, and a steady one beside its own tail.
        sizes = values / scales[edges]
        ratios = sizes / _tails(sizes, edges, places, n_rows)[edges]
        standings = [_standing(one, rows, n_rows) for one in (sizes, ratios)]
        worse, better = np.sort(standings, axis=0)
        fractions = (better + worse / (1 + n_rows)) / (1 + n_rows)
        ranks[order] = 1 + n_rows - n_reaching + fractions
    return sparse.csr_array((ranks, gaps.indices, gaps.indptr), shape=gaps.shape)


def _tails(sizes: Floats, edges: Ints, places: Ints, n_rows: int) -> Floats:
    """Return the mean of each edge's largest values, whose ``places`` count from 0."""
    length = max(_LEAST_TAIL, round(_TAIL_SHARE * n_rows))
    in_tail = places < length
    totals = np.bincount(edges[in_tail], sizes[in_tail])
    # An edge that is seldom found has zeros in its tail, and borrows the others'.
    n_zeros = length - np.bincount(edges[in_tail])
    return (totals + n_zeros * np.median(sizes[in_tail])) / length


def _standing(values: Floats, rows: Ints, n_rows: int) -> Ints:
    """Return how many of the rows' maxima each value reaches."""
    maxima = np.zeros(n_rows)
    np.maximum.at(maxima, rows, values)
    return np.searchsorted(np.sort(_least(maxima)), values)


def node_tests(
    observed: Floats, null: Floats, n_permutations: int
) -> tuple[Floats, Floats]:
    """Return the same for a measure of the nodes, which is NaN where undefined."""
    is_defined = ~np.isnan(observed)
    if not is_defined.any():
        return observed, observed
    # The groups as they are count as one more permutation, which keeps the test exact.
    gaps = np.vstack([observed, null])
    n_defined = np.count_nonzero(~np.isnan(gaps), axis=0)
    gaps = np.nan_to_num(gaps)
    spreads = np.sqrt(np.sum(gaps**2, axis=0) / np.maximum(n_defined, 1))
    # A node that seldom has an edge has almost no spread. Divided by that, its rare
    # differences would set the bar for all the others.
    scales = np.maximum(spreads, spreads[n_defined > 0].mean() or 1.0)
    _, adjusted = item_tests(
        gaps[0], sparse.csr_array(gaps[1:]), scales, n_permutations
    )
    # An undefined value counts against a finding, as a failure does, but only for its
    # own node.
    plain = _p_values(np.sum(null < _least(observed), axis=0), n_permutations)
    plain = np.where(is_defined, plain, np.nan)
    return plain, np.maximum(plain, adjusted)
