"""A table whose rows belong to classes, and the fit of one density to one class."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from .._utils.arrays import as_dense
from .._utils.labels import as_index
from .._utils.types import Floats, Ints, Names, Table
from ._weights import Design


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
            return density.fit(self.rows, sample_weight=self.design)
        if self.design.weights is None:
            return density.fit(self.rows)
        return density.fit(self.rows, sample_weight=self.design.weights)


@dataclass(frozen=True, eq=False)
class ClassTable:
    """Dense or CSR rows, with each one's class, numbered from 0, and its frequency."""

    X: Any
    classes: Ints
    design: Design
    names: Names
    #: From rows of ``X`` to a table as the densities take it.
    as_table: Callable[[Any], Table]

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
        rows, borrowed = self._with_every_column(self.X[chosen])
        weights = None if self.weights is None else frequencies[chosen]
        design = self.design.part(chosen, weights)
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
