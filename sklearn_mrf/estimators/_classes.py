"""A table whose rows belong to classes, and the fit of one density to one class."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import sparse

from .._utils.arrays import as_dense
from .._utils.labels import as_index
from .._utils.types import Floats, Ints, Names, Table


def labelled(X: Any, names: Names) -> Table:
    """Give the densities the columns' names, for their graphs and messages."""
    if names is None:
        return X
    return pd.DataFrame(as_dense(X), columns=as_index(names))


def read_groups(groups: ArrayLike | None, n_rows: int) -> Ints | None:
    """Return a number for each row's group, whose label may be anything hashable."""
    if groups is None:
        return None
    # A Series keeps a list's tuples whole, and its 1 apart from its "1".
    is_list = isinstance(groups, list | tuple)
    labels = np.asarray(pd.Series(groups, dtype=object) if is_list else groups)
    if labels.shape not in ((n_rows,), (n_rows, 1)):
        raise ValueError(
            f"groups needs one label for each of the {n_rows} rows, got shape"
            f" {labels.shape}."
        )
    numbers = pd.factorize(labels.ravel())[0]
    if (numbers < 0).any():
        raise ValueError(
            f"groups has no label for row {numbers.argmin()}. Give a row that belongs"
            " to no group a label of its own."
        )
    return numbers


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
    weights: Floats | None
    #: The columns that the rows never showed, and took from the whole table.
    borrowed: list[int]

    def fit(self, density: Any) -> Any:
        """Fit any density, even one that takes no weights, if there are none."""
        if self.weights is None:
            return density.fit(self.rows)
        return density.fit(self.rows, sample_weight=self.weights)


@dataclass(frozen=True, eq=False)
class ClassTable:
    """Dense or CSR rows, with each one's class, numbered from 0, and its frequency."""

    X: Any
    classes: Ints
    weights: Floats | None
    names: Names

    @property
    def frequencies(self) -> Floats:
        """The weight of each row."""
        return np.ones(len(self.classes)) if self.weights is None else self.weights

    def rows(self, index: np.ndarray) -> Table:
        """Return the rows chosen by a mask or by position, as densities take them."""
        return labelled(self.X[index], self.names)

    def training(self, number: int, frequencies: Floats) -> Training:
        """Return a class's rows, with all of their frequencies or a part of them."""
        chosen = (self.classes == number) & (frequencies > 0)
        rows, borrowed = self._with_every_column(self.X[chosen])
        weights = None if self.weights is None else frequencies[chosen]
        return Training(labelled(rows, self.names), weights, borrowed)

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
