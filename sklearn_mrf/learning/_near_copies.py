"""Discrete columns that all but repeat each other."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from .._utils.types import MISSING, TINY, Bools, Floats, Ints
from .._utils.wide import graph_of, pair_matrix

#: The least square of Cramer's V between near copies. In a binary pair, V is phi.
NEAR_COPY = 0.5
#: The same between columns that are merely close.
CLOSE = 0.25
# Beside a column that differs in so few rows, a twin may have agreed by chance.
_FEW_ROWS = 8


def _cross_tables(levels: np.ndarray, frequencies: Floats, pairs: Ints) -> Floats:
    """Return each pair's counts, over the rows that show both of its columns."""
    size = int(levels.max()) + 1 - MISSING
    tables = np.empty((len(pairs), size * size))
    for table, pair in zip(tables, pairs, strict=True):
        first, second = levels[pair].astype(np.intp) - MISSING
        table[:] = np.bincount(first * size + second, frequencies, size * size)
    return tables.reshape(-1, size, size)[:, 1:, 1:]


def _squared_v(tables: Floats) -> Floats:
    """Return a square that is 1 only where each column determines the other."""
    first, second = tables.sum(axis=2), tables.sum(axis=1)
    products = first[:, :, None] * second[:, None]
    squares = (tables**2 / products.clip(TINY)).sum(axis=(1, 2)) - 1
    n_levels = np.maximum((first > 0).sum(axis=1), (second > 0).sum(axis=1))
    return squares / (n_levels - 1).clip(1)


def _disagreements(tables: Floats) -> Floats:
    """Return the weight of the rows in which one column's level misleads."""
    errors = [
        (tables.sum(axis) - tables.max(axis, initial=0)).sum(axis=1) for axis in (1, 2)
    ]
    return np.maximum(*errors)


@dataclass(frozen=True, eq=False)
class NearCopies:
    """Each column's near copies. Those that agree with it in every row are twins."""

    #: The square of Cramer's V, where it exceeds ``least`` and the pair are no twins.
    closeness: sparse.csr_array
    least: float
    has_twin: Bools
    #: Which columns differ from a near copy in only a few rows. Any twin of theirs may
    #: agree by chance. Other twins are one variable, entered twice.
    barely_differs: Bools

    @classmethod
    def among(
        cls,
        pairs: Ints,
        levels: np.ndarray,
        frequencies: Floats,
        least: float = NEAR_COPY,
    ) -> Self:
        """Find them among sorted pairs.

        ``levels`` has a row for each column, and only gaps for a measurement.
        """
        p = len(levels)
        pairs = pairs[(levels.max(axis=1) > 0)[pairs].all(axis=1)]
        tables = _cross_tables(levels, frequencies, pairs)
        squares = _squared_v(tables)
        apart = np.where(squares > NEAR_COPY, _disagreements(tables), np.inf)
        twins = pairs[apart == 0]
        is_listed = (squares > least) & (apart > 0)
        # Not every pair was tried, so a twin is as close to others as any of its set.
        _, sets = connected_components(graph_of(twins, p))
        return cls(
            pair_matrix(pairs[is_listed], squares[is_listed], p),
            least,
            np.isin(np.arange(p), twins),
            np.isin(sets, sets[pairs[is_listed & (apart <= _FEW_ROWS)]]),
        )
