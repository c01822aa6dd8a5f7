"""Reading tables and weights, the same way in every estimator."""

from typing import Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import DTypeLike
from scipy import sparse
from sklearn.utils.validation import validate_data

from .._utils.messages import label, list_nodes
from .._utils.types import Bools, Floats, Names, Table
from ._base import Estimator


def read_table(
    estimator: Estimator,
    X: Table,
    *,
    reset: bool,
    dtype: DTypeLike | Literal["numeric"] = "numeric",
    accept_sparse: bool = False,
    finite: bool = False,
) -> Any:
    """Return ``X`` as numbers, dense or CSR, with NaN for missing cells.

    It may be ``X`` itself. Unless ``finite``, infinite values are left for
    :func:`refuse_infinite`, since some callers find them at no cost.
    """
    _check_numbered_names(estimator, X, reset)
    return validate_data(
        estimator,
        _without_text(X),
        reset=reset,
        dtype=dtype,
        accept_sparse="csr" if accept_sparse else False,
        ensure_all_finite=finite,
    )


def _check_numbered_names(estimator: Estimator, X: Table, reset: bool) -> None:
    """scikit-learn keeps text labels only, but items are often numbered from 1."""
    labels = X.columns if isinstance(X, pd.DataFrame) else pd.Index([])
    numbered = None
    if labels.dtype.kind in "iu" and labels.is_unique:
        numbered = tuple(labels.tolist())
    if reset:
        are_positions = numbered == tuple(range(len(labels)))
        estimator._numbered_names = None if are_positions else numbered
    elif numbered and estimator._numbered_names not in (None, numbered):
        raise ValueError(
            "The columns' labels differ from those at fit, or are in another order."
        )


def _without_text(X: Table) -> Table:
    """Convert text and object columns to floats, or name the one that is no number."""
    is_polars = hasattr(X, "iter_columns")
    if is_polars and not all(t.is_numeric() for t in X.dtypes):
        X = pd.DataFrame({column.name: column.to_numpy() for column in X})
    if isinstance(X, list | tuple):
        X = np.asarray(X)
    if isinstance(X, np.ndarray) and X.ndim == 2 and X.dtype.kind in "OUS":
        return _without_text(pd.DataFrame(X)).to_numpy(np.float64)
    if not isinstance(X, pd.DataFrame):
        return X
    numeric = [pd.api.types.is_numeric_dtype(dtype) for dtype in X.dtypes]
    if all(numeric):
        return X
    X = X.copy(deep=False)
    for k in np.flatnonzero(np.logical_not(numeric)):
        X.isetitem(int(k), _as_numbers(X.iloc[:, k]))
    return X


def _as_numbers(column: pd.Series) -> Floats:
    cells = column.to_numpy(dtype=object, copy=True)
    blank = column.astype(str).str.strip().eq("").to_numpy()
    cells[pd.isna(cells) | blank] = np.nan
    try:
        return cells.astype(np.float64)
    except (TypeError, ValueError) as error:
        raise type(error)(
            f"Column {column.name!r} is not numeric ({error}). Drop it, or recode it "
            "as numbers, with NaN for a missing value."
        ) from None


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
