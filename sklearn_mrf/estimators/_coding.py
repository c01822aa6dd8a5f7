"""Translating between a user's two answer codes and 0/1."""

from dataclasses import dataclass
from typing import Any, NoReturn

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.base import BaseEstimator

from .._utils.messages import label
from .._utils.options import check_choice, check_number
from .._utils.types import MISSING, Codes, Floats, Names, Table
from ..learning._binary._data import BinaryData
from ._table import (
    column_names,
    read_table,
    read_weights,
    refuse_infinite,
    usable_rows,
)

_KNOWN = ((0, 1), (-1, 1), (1, 2))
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


def read_binary(estimator: BaseEstimator, X: Table, *, reset: bool) -> Codes:
    """Return a table as 0/1 codes, by the estimator's ``coding`` and ``binarize``.

    With ``reset``, this decides and stores ``coding_``.
    """
    X = read_table(estimator, X, reset=reset, accept_sparse="csr")
    coding = estimator.coding if reset else estimator.coding_
    codes, coding = encode(X, coding, estimator.binarize, column_names(estimator))
    if reset:
        estimator.coding_ = coding
    return codes


def read_training_data(
    estimator: BaseEstimator, X: Table, sample_weight: ArrayLike | None
) -> BinaryData:
    """Return the weighted rows to learn from, by the estimator's ``missing``."""
    check_choice("missing", estimator.missing, ("em", "drop"))
    codes, names = read_binary(estimator, X, reset=True), column_names(estimator)
    data = weighted_rows(codes, sample_weight, names)
    return (
        data
        if data.complete
        else data.take(usable_rows(estimator, data.rows != MISSING))
    )


def weighted_rows(
    codes: Codes, sample_weight: ArrayLike | None, names: Names
) -> BinaryData:
    """Return the rows of positive weight."""
    weights = read_weights(sample_weight, len(codes))
    data = BinaryData(codes, names=names)
    return data if weights is None else data.reweighted(weights)


def encode(
    X: Any, coding: Any, binarize: float | None, names: Names
) -> tuple[Codes, Coding]:
    """Return the codes of a numeric dense or CSR table, and the coding used."""
    if binarize is not None:
        check_number("binarize", binarize, -np.inf)
        refuse_infinite(X, names)
        return _cellwise(X, _threshold, binarize), Coding(0, 1)
    candidates = candidate_codings(coding, X.dtype)
    for candidate in candidates:
        codes = _cellwise(X, _match, candidate)
        if codes.min(initial=0) != _OTHER:
            return codes, candidate
    _refuse(X, candidates, names)


def candidate_codings(coding: Any, dtype: np.dtype) -> list[Coding]:
    """Return the codings that the option allows, the likeliest first."""
    if isinstance(coding, str) and coding == "auto":
        return [
            Coding(*pair) for pair in ([(False, True)] if dtype.kind == "b" else _KNOWN)
        ]
    pair = np.array(list(coding) if np.iterable(coding) else [])
    if (
        pair.shape != (2,)
        or pair.dtype.kind not in "biuf"
        or not abs(np.ptp(pair + 0.0)) > 0
    ):
        raise ValueError(
            f"coding must be 'auto' or two different numbers (off, on), got {coding!r}."
        )
    return [Coding(*pair.tolist())]


def _cellwise(X: Any, convert: Any, setting: Any) -> Codes:
    """Convert each cell, without making a dense float copy of a sparse table."""
    if not sparse.issparse(X):
        return np.ascontiguousarray(convert(X, setting))
    cells = X.tocoo(copy=True)
    cells.sum_duplicates()
    codes = np.full(X.shape, convert(np.zeros(1), setting)[0], dtype=np.int8)
    codes[cells.row, cells.col] = convert(cells.data, setting)
    return codes


def _threshold(values: np.ndarray, threshold: float) -> Codes:
    codes = (values > threshold).view(np.int8)
    codes[np.isnan(values)] = MISSING
    return codes


def _match(values: np.ndarray, coding: Coding) -> Codes:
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
    coding = min(candidates, key=lambda c: (_cellwise(X, _match, c) == _OTHER).sum())
    wrong = _cellwise(X, _match, coding) == _OTHER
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
