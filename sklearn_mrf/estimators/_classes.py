"""A table whose rows belong to classes, and the fit of one density to one class."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from .._utils.arrays import as_dense
from .._utils.labels import as_index
from .._utils.types import Floats, Ints, Names, Table
from ..learning import kish_scaled
from ._weights import Design

# One distinct row is written out as at most this many cases.
_MOST_WRITTEN = 1000


def labelled(X: Any, names: Names) -> Table:
    """Give the densities the columns' names, for their graphs and messages."""
    if names is None:
        return X
    return pd.DataFrame(as_dense(X), columns=as_index(names))


def count_shown(X: Any) -> Ints:
    """Return the number of observed cells in each dense or CSR row."""
    if sparse.issparse(X):
        cells = X.tocoo()
        n_gaps = np.bincount(cells.row[np.isnan(cells.data)], minlength=X.shape[0])
    else:
        n_gaps = np.isnan(X).sum(axis=1)
    return X.shape[1] - n_gaps


def fullness(X: Any) -> Floats:
    """Return the share of the other cells that a row shows beside any one of its own.

    It is 1 for a complete row, and 0 for one with a single cell of several, or none.
    """
    n_shown = count_shown(X)
    n_others = X.shape[1] - 1
    return (n_shown - 1).clip(0) / n_others if n_others else n_shown.astype(np.float64)


class Training(NamedTuple):
    """What one density learns from."""

    rows: Table
    design: Design
    #: The columns that the rows never showed, and took from the whole table.
    borrowed: list[int]

    def fit(self, density: Any) -> Any:
        """Fit any density, even one that takes no weights, if there are none."""
        if hasattr(density, "_for_parts"):
            design = replace(self.design, is_class=True)
            return density.fit(self.rows, sample_weight=design)
        if self.design.weights is None:
            return density.fit(self.rows)
        return density.fit(self.rows, sample_weight=self.design.weights)


class Copies(NamedTuple):
    """The classes whose rows are copies of fewer cases, as after oversampling."""

    classes: Ints
    #: For each row, a number that equal rows share.
    identity: Ints
    #: For each row, the cases that a unit of its frequency is worth.
    worths: Floats

    def as_cases(self, rows: Ints, frequencies: Floats) -> tuple[Ints, Design]:
        """Return a row for each case, whose copies become its sampling weight."""
        _, first, equal = np.unique(
            self.identity[rows], return_index=True, return_inverse=True
        )
        order = np.argsort(first)
        distinct = rows[first[order]]
        totals = np.bincount(equal, frequencies)[order]
        n_cases = np.bincount(equal, frequencies * self.worths[rows])[order]
        # The margin keeps rounding from deciding a half.
        n_cases = np.round(n_cases + 1e-6).clip(1)
        if np.ptp(totals / n_cases) == 0:
            return distinct, Design(n_cases)
        times = n_cases.clip(max=_MOST_WRITTEN).astype(int)
        weights = kish_scaled((totals / times).repeat(times))
        return distinct.repeat(times), Design(weights, sampling=True)


@dataclass(frozen=True, eq=False)
class ClassTable:
    """Dense or CSR rows, with each one's class, numbered from 0, and its frequency."""

    X: Any
    classes: Ints
    design: Design
    names: Names
    #: From rows of ``X`` to a table as the densities take it.
    as_table: Callable[[Any], Table]
    #: The copies that the densities are not to count as cases.
    copies: Copies | None = None

    @property
    def weights(self) -> Floats | None:
        """The weight of each row, or None if there are none."""
        return self.design.weights

    @property
    def frequencies(self) -> Floats:
        """The weight of each row."""
        return np.ones(len(self.classes)) if self.weights is None else self.weights

    def rows(self, index: np.ndarray) -> Table:
        """Return the rows chosen by a mask or by position, as densities take them."""
        return self.as_table(self.X[index])

    def training(self, number: int, frequencies: Floats) -> Training:
        """Return a class's rows, with all of their frequencies or a part of them."""
        chosen = (self.classes == number) & (frequencies > 0)
        index = np.flatnonzero(chosen)
        if self.copies is not None and number in self.copies.classes:
            index, design = self.copies.as_cases(index, frequencies[index])
        else:
            weights = None if self.weights is None else frequencies[chosen]
            design = self.design.part(chosen, weights)
        rows, borrowed = self._with_every_column(self.X[index])
        return Training(self.as_table(rows), design, borrowed)

    def _with_every_column(self, rows: Any) -> tuple[Any, list[int]]:
        """A column that the rows never show borrows values from the whole table."""
        borrowed: list[int] = []
        if not np.isnan(rows.sum()):
            return rows, borrowed
        rows = as_dense(rows)
        for j in np.flatnonzero(np.isnan(rows).all(axis=0)).tolist():
            column = as_dense(self.X[:, [j]])
            pool = np.sort(column[~np.isnan(column)])
            if len(pool):
                # Even quantiles, shuffled so that they are unrelated to other columns.
                places = (np.arange(len(rows)) + 0.5) * len(pool) / len(rows)
                quantiles = pool[places.astype(int)]
                rows[:, j] = np.random.default_rng(j).permutation(quantiles)
                borrowed.append(j)
        return rows, borrowed
