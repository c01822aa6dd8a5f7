"""Matching labelled input, and keys, with the nodes that they name."""

from collections.abc import Hashable, Iterable
from numbers import Real
from typing import Any

import pandas as pd

from .messages import listing
from .types import Names


def is_polars(table: Any) -> bool:
    """Return whether a table is a polars frame, without importing polars."""
    return hasattr(table, "iter_columns")


def as_pandas(table: Any) -> Any:
    """Return a polars frame as a pandas one, and anything else as it is."""
    if not is_polars(table):
        return table
    # polars' own conversion needs pyarrow.
    return pd.DataFrame({column.name: _pandas_column(column) for column in table})


def _pandas_column(column: Any) -> Any:
    kind = type(column.dtype).__name__
    if kind == "Enum":
        levels = column.dtype.categories.to_list()
        return pd.Categorical(column.to_list(), levels, ordered=True)
    if kind == "Categorical":
        return pd.Categorical(column.to_list())
    return column.to_numpy()


def are_positions(labels: Iterable[Hashable]) -> bool:
    """Return whether labels are 0, 1, 2, ..., which pandas gives unlabelled data."""
    return all(isinstance(one, Real) and one == k for k, one in enumerate(labels))


def as_index(labels: Iterable[Hashable]) -> pd.Index:
    """Return labels as an Index, without padding tuples or converting numbers."""
    return pd.Index(list(labels), dtype=object, tupleize_cols=False)


def names_of(*labelled: Any) -> Names:
    """Return the labels of the first frame's columns, or Series, that has its own."""
    for values in map(as_pandas, labelled):
        is_labelled = isinstance(values, pd.DataFrame | pd.Series)
        if is_labelled and not are_positions(values.axes[-1]):
            return tuple(values.axes[-1])
    return None


class NodeKeys:
    """Finds the node behind a key, which is its name or, if that is safe, its position.

    Where a number could be either, as on nodes named 1 to 4, only names count.
    """

    def __init__(self, names: Names) -> None:
        names = () if names is None else names
        self._positions = {name: k for k, name in enumerate(names)}
        #: Whether some name could be taken for another node's position.
        self.numbered = any(
            _looks_like_position(name, k, len(names)) for k, name in enumerate(names)
        )

    def find(self, key: Hashable) -> int | None:
        """Return a key's position, which may be out of range, or None."""
        if key in self._positions:
            return self._positions[key]
        if not self.numbered and isinstance(key, Real) and float(key).is_integer():
            return int(float(key))
        return None

    def describe(self) -> str:
        """Say which keys there are, for an error message."""
        if not self._positions:
            return "the variables have no names, so they are numbered from 0"
        known = f"the variables are {listing(map(repr, self._positions))}"
        return f"{known}, and a number is never a position" if self.numbered else known

    def position(self, key: Hashable, n_nodes: int, what: str) -> int:
        """Return a key's position, or raise an error about ``what`` held it."""
        position = self.find(key)
        if position is None or not 0 <= position < n_nodes:
            raise ValueError(
                f"{what} has {key!r}, which is not one of the {n_nodes} variables:"
                f" {self.describe()}."
            )
        return position


def _looks_like_position(name: Hashable, own: int, n_nodes: int) -> bool:
    # A file's header of item numbers arrives as text, and may count from 1.
    if isinstance(name, str):
        return name.isdecimal() and int(name) <= n_nodes and int(name) != own
    return isinstance(name, Real) and name != own


def aligned(values: Any, names: Names, what: str, axis: int = -1) -> Any:
    """Put one axis of a frame or a Series in the nodes' order; pass anything else on.

    Nodes without names are labelled by their positions.
    """
    values = as_pandas(values)
    if not isinstance(values, pd.DataFrame | pd.Series):
        return values
    labels = list(values.axes[axis])
    wanted = range(len(labels)) if names is None else names
    position = {label: k for k, label in enumerate(labels)}
    if len(labels) == len(wanted) and all(name in position for name in wanted):
        order = [position[name] for name in wanted]
        return values.take(order, axis=axis % values.ndim)
    if names is None or (are_positions(labels) and not NodeKeys(names).numbered):
        return values
    known = set(names)
    absent = listing(repr(name) for name in names if name not in position)
    unknown = listing(repr(label) for label in labels if label not in known)
    raise ValueError(
        f"The labels of {what} must be the variables' names, once each. Missing:"
        f" {absent or 'none'}. Unknown: {unknown or 'none'}. To go by position, pass"
        " an array."
    )


def aligned_matrix(matrix: Any, names: Names, what: str) -> Any:
    """Put both axes of a square frame in the nodes' order; pass anything else on.

    Rows without labels of their own are in the order of the columns.
    """
    matrix = as_pandas(matrix)
    if not isinstance(matrix, pd.DataFrame) or len(matrix) != matrix.shape[1]:
        return matrix
    same_labels = set(matrix.index) == set(matrix.columns)
    if same_labels or not are_positions(matrix.index):
        row_names = names if are_positions(matrix.columns) else list(matrix.columns)
        matrix = aligned(matrix, row_names, f"the rows of {what}", axis=0)
    matrix = matrix.set_axis(matrix.columns, axis=0)
    return aligned(aligned(matrix, names, what), names, what, axis=0)
