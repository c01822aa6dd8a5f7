"""Translating between each column's two answers and 0/1."""

from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Self, TypeAlias

import numpy as np
from scipy import sparse

from .._utils.types import MISSING, Codes, Floats, Names
from ._table import Cells
from ._words import Levels, is_word, stand_ins

#: The code of a cell that is neither off, on nor missing.
OTHER = -2
# A sparse table is written out as one byte a cell.
_MAX_SPARSE_CELLS = 10**10


@dataclass(frozen=True)
class Coding:
    """The values that stand for off and on. It unpacks as ``(off, on)``.

    Where the columns differ, each of the two is a tuple with one value a column.
    ``pair(column)`` is one column's pair in either case.
    """

    off: Any
    on: Any
    #: The columns' names or positions, or nothing if all have the same pair.
    columns: tuple[Hashable, ...] = ()

    @classmethod
    def of_columns(cls, pairs: Sequence[Levels], names: Names) -> Self:
        """Return the coding with these pairs, one a column."""
        if len(set(pairs)) == 1:
            return cls(*pairs[0])
        off, on = zip(*pairs, strict=True)
        return cls(off, on, tuple(names or range(len(pairs))))

    def __iter__(self) -> Iterator[Any]:
        return iter((self.off, self.on))

    def pair(self, column: Hashable) -> Levels:
        """Return the ``(off, on)`` of the column with this name."""
        return self.as_option()[column] if self.columns else (self.off, self.on)

    def __repr__(self) -> str:
        if self.columns:
            return f"Coding({self.as_option()!r})"
        return f"Coding(off={self.off!r}, on={self.on!r})"

    @property
    def pairs(self) -> list[Levels]:
        """One pair a column, or the one pair of them all."""
        if self.columns:
            return list(zip(self.off, self.on, strict=True))
        return [(self.off, self.on)]

    def as_option(self) -> Any:
        """Return the value of ``coding`` that asks for this: a pair, or a dict."""
        if self.columns:
            return dict(zip(self.columns, self.pairs, strict=True))
        return self.off, self.on

    def stand_ins(self) -> tuple[Any, Any]:
        """Return the numbers for off and on: two scalars, or two arrays."""
        if not self.columns:
            off, on = stand_ins((self.off, self.on))
            return off, on
        numbers = {pair: stand_ins(pair) for pair in set(self.pairs)}
        off, on = np.array([numbers[pair] for pair in self.pairs], dtype=np.float64).T
        return off, on

    def numbers(self, cells: Cells) -> Any:
        """Return a table with each word's stand-in."""
        pairs = self.pairs
        levels = {j: pairs[j if self.columns else 0] for j in cells.types.words}
        return cells.numbers(levels)

    def decode(self, states: np.ndarray) -> np.ndarray:
        """Return 0/1 states in this coding: as objects if it has words, else floats.

        A table of booleans gives booleans.
        """
        kind: type = bool if isinstance(self.on, bool) else np.float64
        if any(is_word(value) for pair in set(self.pairs) for value in pair):
            kind = object
        off, on = np.array(self.pairs, dtype=kind).T
        return np.where(states == 1, on, off)

    def expectation(self, probabilities: Floats) -> Floats:
        """Return the mean, as a number, of cells that are on with these chances."""
        off, on = self.stand_ins()
        return (1 - probabilities) * off + probabilities * on


#: What the option ``coding`` takes.
CodingOption: TypeAlias = str | Sequence[Any] | Mapping[Any, Sequence[Any]] | Coding


def match(X: Any, coding: Coding) -> Codes:
    """Return the codes of a numeric dense or CSR table, with OTHER for a misfit."""
    off, on = coding.stand_ins()
    if coding.columns and X.dtype.kind == "f":
        # 0.1 in single precision is another number than in double.
        off = off.astype(X.dtype)
        on = on.astype(X.dtype)
    return _cellwise(X, _match, off, on)


def threshold(X: Any, limit: float) -> Codes:
    """Return the codes of a table whose cells are on where they exceed a limit."""
    return _cellwise(X, partial(_threshold, limit))


def _cellwise(X: Any, convert: Callable[..., Codes], *by_column: Any) -> Codes:
    """Convert each cell, without making a dense float copy of a sparse table.

    ``convert`` also gets each of ``by_column``: a scalar, or one value a column.
    """
    if not sparse.issparse(X):
        return np.ascontiguousarray(convert(X, *by_column))
    n_rows, n_columns = map(int, X.shape)
    if n_rows * n_columns > _MAX_SPARSE_CELLS:
        raise ValueError(
            f"A sparse table takes a byte for each cell, and is limited to"
            f" {_MAX_SPARSE_CELLS:.0e} cells. X has {n_rows} x {n_columns}. Drop the"
            " rarest columns, or pass fewer rows at a time."
        )
    cells = X.tocoo(copy=True)
    cells.sum_duplicates()
    zeros = convert(np.zeros(X.shape[1]), *by_column)
    codes = np.tile(zeros, (X.shape[0], 1))
    by_cell = [one[cells.col] if np.ndim(one) else one for one in by_column]
    codes[cells.row, cells.col] = convert(cells.data, *by_cell)
    return codes


def _threshold(limit: float, values: np.ndarray) -> Codes:
    codes = (values > limit).view(np.int8)
    codes[np.isnan(values)] = MISSING
    return codes


def _match(values: np.ndarray, off: Any, on: Any) -> Codes:
    is_on = values == on
    known = values == off
    known |= is_on
    codes = is_on.view(np.int8)
    if not known.all():
        codes[~known] = np.where(np.isnan(values[~known]), MISSING, OTHER)
    return codes
