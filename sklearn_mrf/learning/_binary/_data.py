"""The form in which binary learners take their data."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

from ..._kernels import counts
from ..._utils.parallel import short_slices
from ..._utils.rows import distinct_rows
from ..._utils.types import MISSING, Bools, Codes, Floats, Ints, Names
from ...models import select_names


@dataclass(frozen=True, eq=False)
class BinaryData:
    """Weighted 0/1 rows, and the counts that learners need of them.

    Parameters
    ----------
    rows : C-ordered int8 array of shape (n_rows, n_nodes)
        0 or 1, or -1 for an unobserved cell. Counts need complete rows.
    weights : ndarray of shape (n_rows,), optional
        Positive frequencies. None counts each row once.
    names : sequence, optional
        The columns' names, for messages and for the fitted model.
    coverage : ndarray of shape (n_nodes, n_nodes), optional
        For completed rows, the share of them that really showed each pair.
    """

    rows: Codes
    weights: Floats | None = None
    names: Names = None
    coverage: Floats | None = None

    @property
    def n_nodes(self) -> int:
        """The number of columns."""
        return self.rows.shape[1]

    @cached_property
    def frequencies(self) -> Floats:
        """The weight of each row."""
        return np.ones(len(self.rows)) if self.weights is None else self.weights

    @cached_property
    def total(self) -> float:
        """The sample size: the sum of the weights."""
        return float(len(self.rows) if self.weights is None else self.weights.sum())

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
        return self._totals(self.bits) / self.observed.clip(1e-300)

    @cached_property
    def constant(self) -> Bools:
        """Which columns never show both values."""
        return (self.bits.max(axis=1) == 0) | (self._zero_bits.max(axis=1) == 0)

    def empty_cells(self, pairs: Ints) -> Bools:
        """Return which values no row shows, by ``x_i``, ``x_j`` and the pair."""
        bits, p = np.vstack([self._zero_bits, self.bits]), self.n_nodes
        shifts = [[0, 0], [0, p], [p, 0], [p, p]]
        seen = [counts.pair_counts(bits, pairs + shift, None) for shift in shifts]
        return np.reshape(seen, (2, 2, -1)) == 0

    def informative(self, pairs: Ints) -> Ints:
        """Return the pairs whose columns both vary in the rows that show them both."""
        if self.complete:
            return pairs
        seen = ~self.empty_cells(pairs)
        return pairs[seen.any(axis=0).all(axis=0) & seen.any(axis=1).all(axis=0)]

    def inflation(self, pairs: Ints) -> Floats:
        """Return how many times over completed rows count each pair's evidence."""
        if self.coverage is None:
            return np.ones(len(pairs))
        return 1 / self.coverage[tuple(pairs.T)]

    def pair_means(self, pairs: Ints) -> Floats:
        """Return the mean of ``x_i x_j`` for each pair."""
        pairs = np.ascontiguousarray(pairs)
        result = np.empty(len(pairs))
        for part in short_slices(len(pairs), len(self.rows)):
            result[part] = counts.pair_counts(self.bits, pairs[part], self.weights)
        return result / self.total

    def pair_tables(self, pairs: Ints) -> Floats:
        """Return frequencies indexed by ``x_i``, ``x_j`` and the pair."""
        both, (first, second) = self.pair_means(pairs), self.means[pairs.T]
        tables = np.array(
            [[1 - first - second + both, second - both], [first - both, both]]
        )
        return tables.clip(0)

    def collapsed(self) -> Self:
        """Return the sorted distinct rows, each with its total weight."""
        first, inverse = distinct_rows(self.rows)
        weights = np.bincount(inverse, self.frequencies)
        return replace(self, rows=self.rows[first], weights=weights)

    def select(self, columns: Bools) -> Self:
        """Return the chosen columns. Unnamed ones keep their numbers as names."""
        names = select_names(self.names or range(self.n_nodes), np.flatnonzero(columns))
        rows = np.ascontiguousarray(self.rows[:, columns])
        return replace(self, rows=rows, names=names)

    def covariance(self) -> Floats:
        """Return the columns' covariance matrix, with divisor n."""
        second = np.zeros((self.n_nodes, self.n_nodes))
        for part in short_slices(len(self.rows), 100 * self.n_nodes):
            scaled = self.rows[part] * np.sqrt(self.frequencies[part, None])
            second += scaled.T @ scaled
        return second / self.total - np.outer(self.means, self.means)

    def reweighted(self, weights: Floats) -> Self:
        """Return the rows of positive weight, with these weights."""
        return replace(self, rows=self.rows[weights > 0], weights=weights[weights > 0])

    def take(self, index: np.ndarray) -> Self:
        """Return the rows chosen by a mask or by position."""
        weights = None if self.weights is None else self.weights[index]
        return replace(self, rows=self.rows[index], weights=weights)
