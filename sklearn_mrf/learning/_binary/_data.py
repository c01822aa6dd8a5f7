"""The form in which binary learners take their data."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from ..._kernels import counts
from ..._utils.edges import transfer
from ..._utils.parallel import short_slices
from ..._utils.rows import distinct_rows
from ..._utils.types import MISSING, TINY, Bools, Floats, Ints
from ...models import select_names
from .._rows import WeightedRows

# BLAS is about this many times faster a pair than counting weighted bits is.
_DENSE_SPEED = 16


class Coverage(NamedTuple):
    """Sorted pairs of columns, and the share of the rows that showed each."""

    pairs: Ints
    shares: Floats


@dataclass(frozen=True, eq=False)
class BinaryData(WeightedRows):
    """Weighted 0/1 rows, and the counts that learners need of them.

    The rows are a C-ordered int8 array, with -1 for an unobserved cell, and their
    weights are positive. The counts of pairs need complete rows.
    """

    #: For completed rows, the share of them that really showed each pair.
    coverage: Coverage | None = None

    def _distinct(self) -> tuple[Ints, Ints]:
        return distinct_rows(self.rows)

    @cached_property
    def complete(self) -> bool:
        """Whether every cell is observed."""
        return bool(self.rows.min(initial=0) != MISSING)

    @cached_property
    def bits(self) -> NDArray[np.uint64]:
        """One bit string a column."""
        return counts.pack_columns(self.rows)

    @cached_property
    def _zero_bits(self) -> NDArray[np.uint64]:
        return counts.pack_columns((self.rows == 0).view(np.int8))

    def _totals(self, bits: NDArray[np.uint64]) -> Floats:
        """Return the weight of each string's ones: its overlap with itself."""
        pairs = np.repeat(np.arange(self.n_nodes), 2).reshape(-1, 2)
        return counts.pair_counts(bits, pairs, self.weights)

    @cached_property
    def observed(self) -> Floats:
        """The weight of the rows in which each column is observed."""
        if self.complete:
            return np.full(self.n_nodes, self.total)
        return self._totals(self.bits | self._zero_bits)

    @cached_property
    def means(self) -> Floats:
        """The share of ones among each column's observed cells."""
        return self._totals(self.bits) / self.observed.clip(TINY)

    @cached_property
    def constant(self) -> Bools:
        """Which columns never show both values."""
        return (self.bits.max(axis=1) == 0) | (self._zero_bits.max(axis=1) == 0)

    def empty_cells(self, pairs: Ints) -> Bools:
        """Return which values no row shows, by ``x_i``, ``x_j`` and the pair."""
        return self._cell_counts(pairs, None) == 0

    def _cell_counts(self, pairs: Ints, weights: Floats | None) -> Floats:
        # Column i's zeros are string i, and its ones are string p + i.
        bits = np.vstack([self._zero_bits, self.bits])
        p = self.n_nodes
        shifts = [[0, 0], [0, p], [p, 0], [p, p]]
        seen = [counts.pair_counts(bits, pairs + shift, weights) for shift in shifts]
        return np.reshape(seen, (2, 2, -1))

    def informative(self, pairs: Ints) -> Ints:
        """Return the pairs whose columns both vary in the rows that show them both."""
        if self.complete:
            return pairs
        seen = ~self.empty_cells(pairs)
        first_varies = seen.any(axis=1).all(axis=0)
        second_varies = seen.any(axis=0).all(axis=0)
        return pairs[first_varies & second_varies]

    def inverse_coverage(self, pairs: Ints) -> Floats:
        """Return 1 / (share of the rows that observed both columns), for each pair."""
        if self.coverage is None:
            return np.ones(len(pairs))
        return 1 / transfer(*self.coverage, pairs, self.n_nodes)

    def pair_means(self, pairs: Ints) -> Floats:
        """Return the mean of ``x_i x_j`` for each pair."""
        if self.weights is not None and self.is_dense(pairs):
            return self._second_moments()[tuple(pairs.T)]
        pairs = np.ascontiguousarray(pairs)
        result = np.empty(len(pairs))
        for part in short_slices(len(pairs), len(self.rows)):
            result[part] = counts.pair_counts(self.bits, pairs[part], self.weights)
        return result / self.total

    def is_dense(self, pairs: Ints) -> bool:
        """Return whether pairs are so many that a p x p product is the quicker way."""
        return _DENSE_SPEED * len(pairs) > self.n_nodes**2

    def pair_covariances(self, pairs: Ints) -> Floats:
        """Return the covariance of each pair, with divisor n."""
        if self.is_dense(pairs):
            return self.covariance()[tuple(pairs.T)]
        return self.pair_means(pairs) - self.means[pairs].prod(axis=1)

    def seen_tables(self, pairs: Ints) -> Floats:
        """Return the weight of the rows that show ``x_i``, ``x_j``, for each pair."""
        # Rows of weight 1 are counted 64 at a time.
        is_plain = (self.frequencies == 1).all()
        result = np.empty((2, 2, len(pairs)))
        for part in short_slices(len(pairs), len(self.rows)):
            weights = None if is_plain else self.weights
            result[..., part] = self._cell_counts(pairs[part], weights)
        return result

    def pair_tables(self, pairs: Ints) -> Floats:
        """Return frequencies indexed by ``x_i``, ``x_j`` and the pair."""
        both = self.pair_means(pairs)
        first, second = self.means[pairs.T]
        neither = 1 - first - second + both
        return np.array([[neither, second - both], [first - both, both]]).clip(0)

    def select(self, columns: Bools) -> Self:
        """Return the chosen columns. Unnamed ones keep their numbers as names."""
        names = select_names(self.names or range(self.n_nodes), np.flatnonzero(columns))
        rows = np.ascontiguousarray(self.rows[:, columns])
        return replace(self, rows=rows, names=names)

    def covariance(self) -> Floats:
        """Return the columns' covariance matrix, with divisor n."""
        return self._second_moments() - np.outer(self.means, self.means)

    def _second_moments(self) -> Floats:
        second = np.zeros((self.n_nodes, self.n_nodes))
        for part in short_slices(len(self.rows), 100 * self.n_nodes):
            scaled = (self.rows[part] == 1) * np.sqrt(self.frequencies[part, None])
            second += scaled.T @ scaled
        return second / self.total
