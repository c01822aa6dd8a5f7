"""Reading a table, the same way in every estimator.

`read_cells` checks the labels and sets the columns of words aside. `read_table` then
reads those as measurements, and ``_coding.py`` reads every column as off and on.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal, NoReturn

import numpy as np
import pandas as pd
from numpy.typing import DTypeLike
from scipy import sparse
from sklearn.utils.validation import validate_data

from .._utils.labels import are_positions, as_index, is_polars
from .._utils.messages import label, list_nodes, listing
from .._utils.types import Bools, Names, Table
from ._base import Estimator
from ._columns import ColumnTypes, split_columns
from ._ticks import TICK_ADVICE
from ._words import Levels, is_word, lookup


@dataclass(frozen=True, eq=False)
class Cells:
    """A table whose words are not yet numbers."""

    #: Dense or CSR, with NaN for missing cells and for words. It may be the input.
    values: Any
    types: ColumnTypes
    names: Names

    def numbers(self, levels: Mapping[int, Levels]) -> Any:
        """Return the table with each word's stand-in, given its column's levels."""
        if not self.types.words:
            return self.values
        values = self.values.copy()
        for j, words in self.types.words.items():
            if j not in levels:
                self.refuse_words(
                    j,
                    "If its words have an order, make it an ordered categorical:"
                    " pandas.Categorical(column, levels, ordered=True). Otherwise use"
                    " MixedMRF, which takes it as it is, or drop it, or recode it as"
                    " numbers",
                )
            translated = lookup(words.values, levels[j])
            if None in translated:
                raise ValueError(
                    f"Column {label(j, self.names)} holds the value"
                    f" {words.values[translated.index(None)]!r}, but reads as coded"
                    f" {'/'.join(map(repr, levels[j]))}. Replace a missing-answer code"
                    " with NaN. For a binary estimator, coding={column: (off, on)}"
                    " gives a column two values of its own."
                )
            values[:, j] = words.numbers(translated)
        return values

    def refuse_words(self, j: int, advice: str) -> NoReturn:
        """Raise an error that names a column of words, with the way out."""
        words = self.types.words[j]
        # Among numbers, the words are what is wrong.
        shown = sorted(words.values, key=is_word, reverse=True)
        if words.third_answers:
            others = listing(map(repr, words.third_answers))
            advice = f"If {others} is no answer, replace it with NaN. {advice}"
        message = (
            f"Column {label(j, self.names)} is not numeric: it holds"
            f" {listing(map(repr, shown))}. {advice}, with NaN for a missing value."
        )
        if words.is_one_word and (words.places < 0).any():
            message += f" {TICK_ADVICE}"
        raise ValueError(message)


def read_cells(
    estimator: Estimator,
    X: Table,
    *,
    reset: bool,
    dtype: DTypeLike | Literal["numeric"] = "numeric",
    accept_sparse: bool = False,
    finite: bool = False,
) -> Cells:
    """Return a table's cells. With ``reset`` keep its labels, or else check them."""
    _refuse_row_or_column(X)
    is_frame = isinstance(X, pd.DataFrame) or is_polars(X)
    labels = tuple(X.columns) if is_frame else None
    # scikit-learn keeps and checks text labels, ignores others, and refuses a mixture.
    is_text = labels is not None and all(type(one) is str for one in labels)
    if reset:
        estimator._other_labels = None if is_text else labels
    elif labels is not None:
        _check_labels(estimator, labels, is_text)
    X, types = split_columns(X)
    if is_frame and not is_text:
        X = X.set_axis(range(X.shape[1]), axis=1)
    values = validate_data(
        estimator,
        X,
        reset=reset,
        dtype=dtype,
        accept_sparse="csr" if accept_sparse else False,
        ensure_all_finite=finite,
    )
    return Cells(values, types, estimator._names)


def _refuse_row_or_column(X: Table) -> None:
    """Say how to make a table of a Series or a dict, whatever its cells are."""
    if isinstance(X, pd.Series):
        raise ValueError(
            "Expected a 2-dimensional table, but got a Series. Take one row of a frame"
            " as X.iloc[[i]], and one column as X[[name]]."
        )
    # A sparse matrix of the DOK format is a dict too.
    if isinstance(X, dict) and not sparse.issparse(X):
        raise ValueError(
            "Expected a 2-dimensional table, but got a dict. Pass pandas.DataFrame([X])"
            " if it is one row, or pandas.DataFrame(X) if it holds columns."
        )


def _check_labels(estimator: Estimator, labels: tuple[Any, ...], is_text: bool) -> None:
    """Refuse labels that contradict the fit's, where scikit-learn would not notice."""
    seen = estimator._other_labels
    if seen is None:
        positions = tuple(range(len(labels)))
        if is_text or labels == positions:
            return
        seen = estimator._names
        if seen is None:
            # The fit's columns had positions only, which only a shuffle contradicts.
            if set(labels) != set(positions):
                return
            seen = positions
    elif is_text and are_positions(seen):
        return
    # An Index takes NaN, or NaT, as equal to itself.
    if not as_index(labels).equals(as_index(seen)):
        raise ValueError(
            "The columns' labels differ from those at fit, or are in another order."
            f" They were {listing(map(repr, seen))}, and are now"
            f" {listing(map(repr, labels))}."
        )


def read_table(
    estimator: Estimator,
    X: Table,
    *,
    reset: bool,
    dtype: DTypeLike | Literal["numeric"] = "numeric",
    accept_sparse: bool = False,
    finite: bool = False,
) -> Any:
    """Return ``X`` as measurements, dense or CSR, with NaN for missing cells.

    It may be ``X`` itself. Unless ``finite``, infinite values are left for
    :func:`refuse_infinite`, since some callers find them at no cost.
    """
    cells = read_cells(
        estimator,
        X,
        reset=reset,
        dtype=dtype,
        accept_sparse=accept_sparse,
        finite=finite,
    )
    own = {j: words.own_levels() for j, words in cells.types.words.items()}
    levels = {j: found for j, found in own.items() if found is not None}
    # Several spellings of yes and no are still two levels.
    nominal = [j for j in cells.types.nominal if j not in levels]
    if nominal:
        raise ValueError(
            f"Column {list_nodes(nominal, cells.names)} is an unordered categorical,"
            " whose levels are not amounts. Use MixedMRF, which takes it as it is. Or"
            " drop it, or replace it by indicators with pandas.get_dummies(X,"
            " drop_first=True). If its levels do have an order, make it an ordered"
            " categorical."
        )
    if reset:
        estimator._levels = levels
    return cells.numbers(estimator._levels)


def refuse_infinite(X: Any, names: Names) -> None:
    """Raise an error that names the first column with an infinite value."""
    values = X.data if sparse.issparse(X) else X
    if values.dtype.kind == "f" and np.isinf(values).any():
        # CSR holds each stored cell's column in its indices.
        infinite = np.isinf(values)
        columns = X.indices[infinite] if sparse.issparse(X) else infinite.nonzero()[1]
        raise ValueError(
            f"Column {label(columns.min(), names)} contains infinity. Replace it with "
            "a finite value, or with NaN if it is missing."
        )


def informative_rows(observed: Bools, missing: str) -> Bools:
    """Return which rows to learn from: the complete ones, or for EM all but blank ones.

    A row with no answer has likelihood 1, so it must not count towards n.
    """
    combine = np.logical_and if missing == "drop" else np.logical_or
    return combine.reduce(observed, axis=1)


def usable_rows(observed: Bools, missing: str, names: Names) -> Bools:
    """Return the same of a whole table, which must show every column in some row."""
    never_seen = np.flatnonzero(~observed.any(axis=0))
    if len(never_seen):
        columns = list_nodes(never_seen, names)
        raise ValueError(f"Column {columns} is NaN in every row; drop it.")
    kept = informative_rows(observed, missing)
    if not kept.any():
        raise ValueError(
            "Every row has a NaN, so missing='drop' leaves nothing. Use missing='em'."
        )
    return kept
