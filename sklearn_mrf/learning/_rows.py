"""Weighted rows: the form in which every learner takes its data."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from .._utils.random import epoch_order
from .._utils.types import Floats, Ints, Names


@dataclass(frozen=True, eq=False)
class WeightedRows(ABC):
    """Rows that each stand for some number of cases.

    Parameters
    ----------
    rows : array of shape (n_rows, n_nodes)
        In the family's own type, with its own mark for an unobserved cell.
    weights : ndarray of shape (n_rows,), optional
        Frequencies. None counts each row once.
    names : sequence, optional
        The columns' names, for messages and for the fitted model.
    """

    rows: Any
    weights: Floats | None = None
    names: Names = None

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

    def take(self, index: np.ndarray) -> Self:
        """Return the rows chosen by a mask or by position."""
        weights = None if self.weights is None else self.weights[index]
        return replace(self, rows=self.rows[index], weights=weights)

    def reweighted(self, weights: Floats) -> Self:
        """Return the rows of positive weight, with these weights."""
        return replace(self, rows=self.rows[weights > 0], weights=weights[weights > 0])

    def drawn(self, n_rows: int, rng: np.random.Generator) -> Any:
        """Return rows drawn by weight, the same whatever their order or repetition."""
        first, inverse = self._distinct()
        weights = np.bincount(inverse, self.frequencies)
        return self.rows[first[epoch_order(weights, n_rows, rng)]]

    def collapsed(self) -> Self:
        """Return the sorted distinct rows, each with its total weight.

        Whatever follows then cannot tell a weight from a repeated row.
        """
        first, inverse = self._distinct()
        weights = np.bincount(inverse, self.frequencies)
        return replace(self, rows=self.rows[first], weights=weights)
