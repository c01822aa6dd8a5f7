"""Translating between a user's two answer codes and 0/1."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, NoReturn

import numpy as np
from scipy import sparse

from .._utils.messages import label
from .._utils.options import check_number
from .._utils.types import MISSING, Codes, Floats, Names
from ._table import refuse_infinite

# What coding="auto" tries, in order; so a table of only ones reads as 0/1.
_KNOWN = ((0, 1), (-1, 1), (1, 2))
# The code of a cell that is neither off, on nor missing.
_OTHER = -2


class NotBinaryError(ValueError):
    """A table has a third value, which ``cell`` names."""

    cell: str


@dataclass(frozen=True)
class Coding:
    """The values that stand for off and on. It unpacks as ``(off, on)``."""

    off: Any
    on: Any

    def __iter__(self) -> Any:
        return iter((self.off, self.on))

    def decode(self, states: np.ndarray) -> np.ndarray:
        """Return 0/1 states in this coding: booleans if it is, else floats."""
        kind = bool if isinstance(self.on, bool) else np.float64
        return np.where(states == 1, self.on, self.off).astype(kind, copy=False)

    def expectation(self, probabilities: Floats) -> Floats:
        """Return the mean, in this coding, of cells that are on with these chances."""
        return (1 - probabilities) * self.off + probabilities * self.on


def encode(
    X: Any, coding: Any, binarize: float | None, names: Names
) -> tuple[Codes, Coding]:
    """Return the codes of a numeric dense or CSR table, and the coding used."""
    if binarize is not None:
        check_number("binarize", binarize, -np.inf)
        refuse_infinite(X, names)
        return _cellwise(X, partial(_threshold, binarize)), Coding(0, 1)
    candidates = candidate_codings(coding, X.dtype)
    for candidate in candidates:
        codes = _cellwise(X, partial(_match, candidate))
        if codes.min(initial=0) != _OTHER:
            return codes, candidate
    _refuse(X, candidates, names)


def candidate_codings(coding: Any, dtype: np.dtype) -> list[Coding]:
    """Return the codings that the option allows, the likeliest first."""
    if isinstance(coding, str) and coding == "auto":
        pairs = [(False, True)] if dtype.kind == "b" else _KNOWN
        return [Coding(*pair) for pair in pairs]
    pair = np.array(list(coding) if np.iterable(coding) else [])
    two_numbers = pair.shape == (2,) and pair.dtype.kind in "biuf"
    # Written so that NaN fails too.
    if not (two_numbers and np.ptp(pair.astype(float)) > 0):
        raise ValueError(
            f"coding must be 'auto' or two different numbers (off, on), got {coding!r}."
        )
    return [Coding(*pair.tolist())]


def _cellwise(X: Any, convert: Callable[[np.ndarray], Codes]) -> Codes:
    """Convert each cell, without making a dense float copy of a sparse table."""
    if not sparse.issparse(X):
        return np.ascontiguousarray(convert(X))
    cells = X.tocoo(copy=True)
    cells.sum_duplicates()
    codes = np.full(X.shape, convert(np.zeros(1))[0], dtype=np.int8)
    codes[cells.row, cells.col] = convert(cells.data)
    return codes


def _threshold(threshold: float, values: np.ndarray) -> Codes:
    codes = (values > threshold).view(np.int8)
    codes[np.isnan(values)] = MISSING
    return codes


def _match(coding: Coding, values: np.ndarray) -> Codes:
    on = values == coding.on
    known = values == coding.off
    known |= on
    codes = on.view(np.int8)
    if not known.all():
        codes[~known] = np.where(np.isnan(values[~known]), MISSING, _OTHER)
    return codes


def _refuse(X: Any, candidates: list[Coding], names: Names) -> NoReturn:
    """Name a cell that breaks the coding which fits most of the table."""
    refuse_infinite(X, names)

    def misfits(coding: Coding) -> np.ndarray:
        return _cellwise(X, partial(_match, coding)) == _OTHER

    coding = min(candidates, key=lambda candidate: misfits(candidate).sum())
    wrong = misfits(coding)
    column = int(wrong.any(axis=0).argmax())
    value = X[int(wrong[:, column].argmax()), column]
    cell = f"Column {label(column, names)} holds the value {value:.15g}"
    error = NotBinaryError(
        f"{cell}, but the table must be binary and reads as coded"
        f" {coding.off}/{coding.on}. Replace a missing-answer code with NaN, pass"
        " coding=(off, on) for two other codes, or pass binarize=threshold to split"
        " continuous values."
    )
    error.cell = cell
    raise error
