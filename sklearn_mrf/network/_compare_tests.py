"""P-values from the permutations of a comparison."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from .._utils.types import Floats

# Statistics that differ by less than this share, or this amount, are tied.
_ROUNDING = 1e-9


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


def node_tests(
    observed: Floats, null: Floats, n_permutations: int
) -> tuple[Floats, Floats]:
    """Return the same for a measure of the nodes, which is NaN where undefined."""
    is_defined = ~np.isnan(observed)
    plain = np.full(len(observed), np.nan)
    adjusted = plain.copy()
    if not is_defined.any():
        return plain, adjusted
    observed = observed[is_defined]
    null = null[:, is_defined]
    # The groups as they are count as one more permutation, which keeps the test exact.
    spreads = np.sqrt(np.nanmean(np.vstack([observed, null]) ** 2, axis=0))
    # A node that seldom has an edge has almost no spread. Divided by that, its rare
    # differences would set the bar for all the others.
    scales = np.maximum(spreads, spreads.mean() or 1.0)
    # An undefined value counts against a finding, as a failure does.
    gaps = sparse.csr_array(np.where(np.isnan(null), np.inf, null))
    tests = item_tests(observed, gaps, scales, n_permutations)
    plain[is_defined], adjusted[is_defined] = tests
    return plain, adjusted
