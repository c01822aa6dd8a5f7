"""Reading tables and weights, the same way in every estimator."""

import functools
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.utils.validation import validate_data

from .._utils.messages import label, list_nodes, warn
from .._utils.options import check_choice
from .._utils.types import Bools, Floats, Names, Table

Fit = TypeVar("Fit", bound=Callable[..., Any])


def atomic(fit: Fit) -> Fit:
    """Make a fitting method leave its estimator as it was if it fails.

    The method must rebind attributes, never change their values in place.
    """

    @functools.wraps(fit)
    def guarded(self: BaseEstimator, *arguments: Any, **options: Any) -> Any:
        before = dict(vars(self))
        try:
            return fit(self, *arguments, **options)
        except BaseException:
            vars(self).clear()
            vars(self).update(before)
            raise

    return cast(Fit, guarded)


def column_names(estimator: BaseEstimator) -> Names:
    """Return the names seen at fit, or None for a table without any."""
    names = getattr(estimator, "feature_names_in_", None)
    return (
        getattr(estimator, "_numbered_names", None) if names is None else tuple(names)
    )


def read_table(
    estimator: BaseEstimator, X: Table, *, reset: bool, **options: Any
) -> Any:
    """Return ``X`` as numbers, with NaN for missing cells; it may be ``X`` itself.

    The options go to scikit-learn's ``validate_data``. Infinite values are left
    for :func:`refuse_infinite`, since some callers find them at no cost.
    """
    options = {"dtype": "numeric", "ensure_all_finite": False} | options
    # scikit-learn keeps text labels only, but items are often numbered from 1.
    numbered = None
    if (
        isinstance(X, pd.DataFrame)
        and X.columns.dtype.kind in "iu"
        and X.columns.is_unique
    ):
        numbered = tuple(X.columns.tolist())
    if reset:
        estimator._numbered_names = (
            None
            if numbered is None or numbered == tuple(range(len(numbered)))
            else numbered
        )
    elif numbered and estimator._numbered_names not in (None, numbered):
        raise ValueError(
            "The columns' labels differ from those at fit, or are in another order."
        )
    return validate_data(estimator, _without_text(X), reset=reset, **options)


def _without_text(X: Table) -> Table:
    """Convert text and object columns to floats, or name the one that is no number."""
    if hasattr(X, "iter_columns") and not all(t.is_numeric() for t in X.dtypes):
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
    cells[pd.isna(cells) | column.astype(str).str.strip().eq("").to_numpy()] = np.nan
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
        infinite = np.isinf(X.tocoo().data if sparse.issparse(X) else X)
        columns = (
            X.tocoo().col[infinite] if sparse.issparse(X) else infinite.nonzero()[1]
        )
        raise ValueError(
            f"Column {label(columns.min(), names)} contains infinity. Replace it with "
            "a finite value, or with NaN if it is missing."
        )


def read_weights(sample_weight: ArrayLike | None, n_rows: int) -> Floats | None:
    """Return one non-negative frequency a row, or None for unweighted rows."""
    if sample_weight is None:
        return None
    weights = np.array(sample_weight, dtype=np.float64)
    if weights.ndim == 0:
        weights = np.full(n_rows, weights)
    if weights.shape != (n_rows,):
        raise ValueError(
            f"sample_weight needs one value for each of the {n_rows} rows, got shape "
            f"{weights.shape}."
        )
    if not np.isfinite(weights).all() or (weights < 0).any():
        raise ValueError("sample_weight holds frequencies: finite and not negative.")
    if not weights.any():
        raise ValueError("sample_weight is zero for every row; one must be non-zero.")
    return weights


def warn_if_normalised(weights: Floats | None) -> None:
    """Shares make a prior or EBIC treat the whole table as one case."""
    if (
        weights is not None
        and len(weights) > 1
        and abs(weights.sum() - 1) < 1e-6
        and weights.max() < 1
    ):
        warn(
            "sample_weight sums to 1, so the table counts as a single case. Pass"
            " frequencies: multiply the weights by the sample size."
        )


def usable_rows(estimator: BaseEstimator, observed: Bools) -> Bools:
    """Return which rows to learn from, by the estimator's ``missing``."""
    check_choice("missing", estimator.missing, ("em", "drop"))
    if not observed.any(axis=0).all():
        empty = list_nodes(
            np.flatnonzero(~observed.any(axis=0)), column_names(estimator)
        )
        raise ValueError(f"Column {empty} is NaN in every row; drop it.")
    if estimator.missing == "em":
        # A row with no answer has likelihood 1, so it must not count towards n.
        return np.logical_or.reduce(observed, axis=1)
    if not observed.all(axis=1).any():
        raise ValueError(
            "Every row has a NaN, so missing='drop' leaves nothing. Use missing='em'."
        )
    return np.logical_and.reduce(observed, axis=1)
