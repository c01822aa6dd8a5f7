"""Writing a mixed model's states as a table, in the container and types of the user."""

from contextlib import suppress
from dataclasses import dataclass
from importlib import import_module
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype, is_string_dtype

from .._utils.labels import as_pandas, is_polars
from .._utils.types import Bools, Floats, Table
from ._columns import without_mask
from ._variables import Variable, Variables


@dataclass(frozen=True, eq=False)
class Container:
    """What a table is, apart from its cells."""

    #: "pandas", "polars" or "numpy".
    library: str
    #: A pandas frame's labels, or a polars frame's types by name.
    columns: Any = None
    index: pd.Index | None = None

    @classmethod
    def of(cls, X: Table) -> "Container":
        """Return that of a table."""
        if isinstance(X, pd.DataFrame):
            return cls("pandas", X.columns, X.index)
        if is_polars(X):
            return cls("polars", dict(X.schema))
        return cls("numpy")

    def holding(self, columns: list[Any], rounds: bool) -> Table:
        """Return a table of these arrays. ``rounds`` keeps integer columns whole."""
        if self.library == "polars":
            typed = zip(self.columns.items(), columns, strict=True)
            series = [
                _polars_column(name, dtype, column, rounds)
                for (name, dtype), column in typed
            ]
            return import_module("polars").DataFrame(series)
        # Without its dtype, pandas would take a column of objects for one of text.
        cells = {
            j: pd.Series(column, dtype=getattr(column.dtype, "numpy_dtype", None))
            if isinstance(column, pd.arrays.NumpyExtensionArray)
            else pd.Series(column, dtype=column.dtype)
            for j, column in enumerate(columns)
        }
        frame = pd.DataFrame(cells)
        if self.library == "numpy":
            return np.array(frame.to_numpy(), order="C")
        frame.columns = self.columns
        if self.index is not None:
            frame.index = self.index
        return frame


def _polars_column(name: str, dtype: Any, column: Any, rounds: bool) -> Any:
    """Return a polars column, of the given type if that holds the values."""
    polars = import_module("polars")
    series = polars.Series(name, column.tolist(), strict=False)
    if dtype is None or dtype == polars.Null:
        return series
    if series.dtype.is_float() and not dtype.is_float():
        # Integers with gaps were read as floats.
        if not (dtype.is_integer() and (rounds or series.equals(series.round()))):
            return series
        series = series.round()
    with suppress(polars.exceptions.PolarsError):
        return series.cast(dtype)
    return series


def _own_columns(X: Table) -> list[pd.Series]:
    """Return a table's columns, each in its own type."""
    frame = as_pandas(without_mask(X))
    if isinstance(frame, pd.DataFrame):
        return [column for _, column in frame.items()]
    cells = np.asarray(frame)
    cells = cells.astype(object) if cells.dtype.kind in "US" else cells
    native = cells.dtype.newbyteorder("=")
    return [pd.Series(column.astype(native), dtype=native) for column in cells.T]


def _amounts(values: Floats, dtype: Any, rounds: bool) -> Any:
    """Return measurements in a column's type, or as floats if it cannot hold them."""
    if dtype.kind in "iu" and rounds:
        limits = np.iinfo(getattr(dtype, "numpy_dtype", dtype))
        values = values.round().clip(limits.min, np.nextafter(limits.max, 0).round())
    elif dtype.kind != "f":
        return values
    return _cast(values, dtype)


def _cast(values: np.ndarray, dtype: Any) -> Any:
    if isinstance(dtype, np.dtype):
        return values.astype(dtype.newbyteorder("="))
    return pd.array(values, dtype=dtype)


def _labels(values: np.ndarray, dtype: Any) -> Any:
    """Return an array of objects in a column's type, if that holds them as they are."""
    if isinstance(dtype, pd.CategoricalDtype):
        distinct = pd.Index(pd.unique(values), tupleize_cols=False)
        new = distinct[~distinct.isin(dtype.categories)]
        levels = dtype.categories.append(new) if len(new) else dtype.categories
        return pd.Categorical(values, levels, dtype.ordered)
    if dtype.kind == "O" and not isinstance(dtype, np.dtype):
        holds = not is_string_dtype(dtype) or infer_dtype(values) == "string"
        return _cast(values, dtype) if holds else values
    with suppress(TypeError, ValueError, OverflowError):
        if (np.asarray(cast := _cast(values, dtype), dtype=object) == values).all():
            return cast
    # Single precision holds a fraction only roughly.
    is_fraction = dtype.kind == "f" and infer_dtype(values) == "floating"
    return _cast(values, dtype) if is_fraction else values


def _levels(variable: Variable) -> np.ndarray:
    """Return the levels as an array of objects, in which a tuple is one of them."""
    return np.fromiter(variable.levels, dtype=object, count=len(variable.levels))


def _decoded(variable: Variable, states: Floats, rounds: bool) -> Any:
    """Return a column without gaps, in the type that it had at the fit."""
    if variable.is_discrete:
        levels = _labels(_levels(variable), variable.dtype)
        return levels.take(states.astype(np.intp))
    return _amounts(states, variable.dtype, rounds)


def decode(
    variables: Variables, rows: Floats, container: Container, rounds: bool
) -> Table:
    """Return complete states as a table. ``rounds`` keeps integer columns whole."""
    columns = zip(variables.columns, rows.T, strict=True)
    decoded = [_decoded(one, states, rounds) for one, states in columns]
    return container.holding(decoded, rounds)


def fill(
    variables: Variables, X: Table, rows: Floats, gaps: Bools, container: Container
) -> Table:
    """Return the table X with its gaps taken from complete states."""
    columns = []
    for j, own in enumerate(_own_columns(X)):
        variable = variables.columns[j]
        is_as_fitted = variable.is_discrete or own.dtype.kind in "iuf"
        if is_as_fitted and not gaps[:, j].any():
            columns.append(own.array.copy())
        elif not variable.is_discrete:
            columns.append(_amounts(rows[:, j], own.dtype, rounds=True))
        else:
            cells = own.to_numpy(dtype=object, copy=True)
            states = rows[gaps[:, j], j].astype(np.intp)
            cells[gaps[:, j]] = _levels(variable)[states]
            filled = _labels(cells, own.dtype)
            if filled is cells and own.dtype != object:
                # A column of nothing but NaN has floats, whatever it stands for.
                filled = _labels(cells, variable.dtype)
            columns.append(filled)
    return container.holding(columns, rounds=True)
