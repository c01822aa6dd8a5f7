"""Sorting the columns of any container into numbers and words."""

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from .._utils.labels import as_pandas, is_polars
from .._utils.types import Floats, Table
from ._words import Levels, Words, as_number


@dataclass
class ColumnTypes:
    """What a table's types say beyond its numbers, by the columns' positions."""

    words: dict[int, Words] = field(default_factory=dict)
    #: The two numbers of a boolean column or of an ordered categorical, in order.
    pairs: dict[int, Levels] = field(default_factory=dict)
    #: The unordered categoricals of three or more levels.
    nominal: list[int] = field(default_factory=list)
    #: Each column's own type, unless the table is a numeric array.
    dtypes: list[Any] = field(default_factory=list)
    #: The distinct values of each column whose numbers are text or objects.
    spellings: dict[int, list[Any]] = field(default_factory=dict)


def split_columns(X: Table) -> tuple[Table, ColumnTypes]:
    """Return a table of numbers, with NaN for gaps and for words, and its types.

    A numeric array or sparse matrix is returned as it is.
    """
    if is_polars(X) and not all(dtype.is_numeric() for dtype in X.dtypes):
        X = as_pandas(X)
    X = without_mask(X)
    if isinstance(X, np.ndarray) and X.ndim == 2 and X.dtype.kind in "OUS":
        frame, types = _split_frame(pd.DataFrame(X))
        return frame.to_numpy(np.float64), types
    if isinstance(X, pd.DataFrame):
        return _split_frame(X)
    return X, ColumnTypes()


def without_mask(X: Table) -> Table:
    """Return a list of rows as an array, and a masked array with NaN for its mask."""
    if isinstance(X, list | tuple):
        has_masks = any(isinstance(row, np.ma.MaskedArray) for row in X)
        rows = np.ma.asarray(X) if has_masks else np.asarray(X)
        # Beside text, NumPy would turn True and 0 into text too.
        X = np.array(X, object) if rows.dtype.kind == "U" and not has_masks else rows
    if not np.ma.is_masked(X):
        return X
    if X.dtype.kind != "f":
        X = X.astype(np.float64 if X.dtype.kind in "biu" else object)
    return X.filled(np.nan)


def _split_frame(frame: pd.DataFrame) -> tuple[pd.DataFrame, ColumnTypes]:
    types = ColumnTypes(dtypes=list(frame.dtypes))
    numbers = frame.copy(deep=False)
    for j, dtype in enumerate(types.dtypes):
        if dtype.kind == "b":
            types.pairs[j] = (0, 1)
        elif dtype.kind not in "iufc":
            numbers.isetitem(j, _read_column(frame.iloc[:, j], j, types))
    return numbers, types


def _read_column(column: pd.Series, j: int, types: ColumnTypes) -> Floats:
    """Return column ``j`` as numbers, and enter in ``types`` what it says besides."""
    try:
        places, distinct = pd.factorize(column)
    except TypeError as error:
        raise TypeError(
            f"Column {column.name!r} is not numeric ({error}): each cell of the"
            " argument must be a string or a number."
        ) from None
    values = distinct.tolist()
    numbers = [as_number(value) for value in values]
    categories = declared_levels(column.dtype)
    order = categories if categories and column.cat.ordered else None
    if order is None and len(categories) > 2:
        types.nominal.append(j)

    ordered_numbers = tuple(map(as_number, order or ()))
    if None in numbers or None in ordered_numbers:
        types.words[j] = _words(values, numbers, places, order)
        return np.full(len(column), np.nan)
    types.spellings[j] = values
    if len(ordered_numbers) == 2:
        types.pairs[j] = ordered_numbers
    elif values and all(isinstance(value, bool | np.bool_) for value in values):
        types.pairs[j] = (0, 1)
    # A missing cell's place is -1, which is the NaN at the end.
    return np.array([*numbers, np.nan], dtype=np.float64)[places]


def _is_blank(number: float | None) -> bool:
    return number is not None and math.isnan(number)


def declared_levels(dtype: Any) -> Levels:
    """Return a categorical's declared levels, less any blank; for other types none."""
    if not isinstance(dtype, pd.CategoricalDtype):
        return ()
    levels = dtype.categories.tolist()
    return tuple(level for level in levels if not _is_blank(as_number(level)))


def _words(
    values: list[Any],
    numbers: list[float | None],
    places: np.ndarray,
    order: Levels | None,
) -> Words:
    """Sort a column's distinct values by their counts, and drop the blank ones."""
    counts = np.bincount(places[places >= 0], minlength=len(values))
    commonest_first = np.argsort(-counts, kind="stable")
    kept = [k for k in commonest_first.tolist() if not _is_blank(numbers[k])]
    new_places = np.full(len(values) + 1, -1)
    new_places[kept] = np.arange(len(kept))
    return Words([values[k] for k in kept], new_places[places], order)
