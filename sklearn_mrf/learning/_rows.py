"""Weighted rows: the form in which every learner takes its data."""

from abc import ABC, abstractmethod
from dataclasses import KW_ONLY, dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from .._utils.random import epoch_order
from .._utils.types import Bools, Floats, Ints, Names


def kish_scaled(weights: Floats, copies: Floats | None = None) -> Floats:
    """Scale sampling weights to sum to Kish's effective size, (sum w)^2 / sum w^2.

    A row that stands for k ``copies`` of a respondent holds k weights of w / k.
    """
    if not weights.any():
        return weights
    # Dividing first keeps the squares within range.
    shares = weights / weights.max()
    squares = shares**2 if copies is None else shares**2 / copies.clip(1)
    return shares * (shares.sum() / squares.sum())


@dataclass(frozen=True, eq=False)
class WeightedRows(ABC):
    """Rows that each stand for some number of cases.

    Parameters
    ----------
    rows : array of shape (n_rows, n_nodes)
        In the family's own type, with its own mark for an unobserved cell.
    weights : ndarray of shape (n_rows,), optional
        Frequencies, unless ``sampling``. None counts each row once.
    names : sequence, optional
        The columns' names, for messages and for the fitted model.
    groups : ndarray of shape (n_rows,), optional
        Numbers from 0 for the clusters of dependent rows.
    sampling : bool, default=False
        Whether each row is one respondent, with a sampling weight. The weights then
        sum to Kish's effective size.
    copies : ndarray of shape (n_rows,), optional
        How often a resample drew each row's respondent or group. The weights include
        this factor.
    cv : int or bool ndarray of shape (n_rows, n_splits, 2), optional
        The user's number of folds, or whether each row trains and tests in each split.
    """

    rows: Any
    weights: Floats | None = None
    names: Names = None
    _: KW_ONLY
    groups: Ints | None = None
    sampling: bool = False
    copies: Floats | None = None
    cv: int | Bools | None = None

    @property
    @abstractmethod
    def complete(self) -> bool:
        """Whether every cell is observed."""

    @abstractmethod
    def _distinct(self) -> tuple[Ints, Ints]:
        """Return one position for each distinct row, sorted, and each row's number."""

    @property
    def n_nodes(self) -> int:
        """The number of columns."""
        return self.rows.shape[1]

    @cached_property
    def frequencies(self) -> Floats:
        """The weight of each row."""
        return np.ones(self.rows.shape[0]) if self.weights is None else self.weights

    @cached_property
    def total(self) -> float:
        """The sample size: the sum of the weights."""
        return float(self.rows.shape[0] if self.weights is None else self.weights.sum())

    @property
    def independent(self) -> bool:
        """Whether the rows stand for ``total`` independent cases of equal weight."""
        return self.groups is None and not self.sampling

    @cached_property
    def squared_weights(self) -> Floats:
        """The sum of the squared weights of the cases that each row stands for."""
        if not self.sampling:
            return self.frequencies
        return self.frequencies**2 / (1 if self.copies is None else self.copies)

    def without_design(self) -> Self:
        """Return the same weighted rows, as if they were independent cases."""
        return replace(self, groups=None, sampling=False, copies=None, cv=None)

    def _at(self, index: np.ndarray, weights: Floats | None) -> Self:
        """Return some rows, with these weights and their part of the design."""
        groups = None
        if self.groups is not None:
            groups = np.unique(self.groups[index], return_inverse=True)[1]
        copies = None if self.copies is None else self.copies[index]
        if self.sampling and weights is not None:
            weights = kish_scaled(weights, copies)
        cv = self.cv[index] if isinstance(self.cv, np.ndarray) else self.cv
        # For positions, ``take`` is several times faster than indexing.
        can_take = (
            isinstance(self.rows, np.ndarray) and np.asarray(index).dtype.kind == "i"
        )
        rows = self.rows.take(index, axis=0) if can_take else self.rows[index]
        return replace(
            self, rows=rows, weights=weights, groups=groups, copies=copies, cv=cv
        )

    def take(self, index: np.ndarray) -> Self:
        """Return the rows chosen by a mask or by position."""
        return self._at(index, None if self.weights is None else self.weights[index])

    def reweighted(self, weights: Floats) -> Self:
        """Return the rows of positive weight, with these weights."""
        kept = (weights > 0).nonzero()[0]
        return self._at(kept, weights[kept])

    def by_group(self) -> Self:
        """Return the rows with those of each group adjacent."""
        if self.groups is None:
            return self
        return self.take(np.argsort(self.groups, kind="stable"))

    def drawn(self, n_rows: int, rng: np.random.Generator) -> Any:
        """Return rows drawn by weight, the same whatever their order or repetition."""
        first, inverse = self._distinct()
        weights = np.bincount(inverse, self.frequencies)
        return self.rows[first[epoch_order(weights, n_rows, rng)]]

    def collapsed(self) -> Self:
        """Return the sorted distinct rows, each with its total weight.

        Whatever follows then cannot tell a weight from a repeated row. Respondents, and
        rows of different groups or folds, are sorted but stay apart.
        """
        first, inverse = self._distinct()
        strata = [] if self.groups is None else [self.groups]
        if isinstance(self.cv, np.ndarray):
            strata.append(np.unique(self.cv, return_inverse=True, axis=0)[1].ravel())
        for numbers in strata:
            keys = inverse * (numbers.max(initial=0) + 1) + numbers
            _, first, inverse = np.unique(keys, return_index=True, return_inverse=True)
        if self.sampling:
            return self.take(np.lexsort([self.frequencies, inverse]))
        return self._at(first, np.bincount(inverse, self.frequencies))
