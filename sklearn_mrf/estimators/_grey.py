"""Reading the input of a restricted Boltzmann machine: binary, or grey in [0, 1]."""

from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator

from .._utils.types import MISSING, Codes, Names, Table
from ._coding import Coding, NotBinaryError, candidate_codings, encode
from ._table import column_names, read_table

_ROUNDING = 1e-6


def _is_grey(X: Any) -> bool:
    """Whether every value is NaN or in [0, 1], up to the rounding of a scaler."""
    values = X.data if sparse.issparse(X) else X
    low, high = (f.reduce(values, axis=None, initial=0) for f in (np.fmin, np.fmax))
    return bool(low >= -_ROUNDING and high <= 1 + _ROUNDING)


def grey_coding(
    X: Any, coding: Any, binarize: float | None, names: Names
) -> tuple[Codes | None, Coding]:
    """Return the codes, or None if X is on the 0/1 scale already, and the coding."""
    first = candidate_codings(coding, X.dtype)[0]
    if binarize is None and tuple(first) == (0, 1) and _is_grey(X):
        return None, first
    try:
        return encode(X, coding, binarize, names)
    except NotBinaryError as error:
        raise ValueError(
            f"{error.cell}, but values must be binary or lie in [0, 1]. Scale them, for"
            " example with MinMaxScaler(clip=True) or by dividing by 255; or pass"
            " binarize=threshold. Replace a missing-answer code with NaN."
        ) from None


def read_grey(estimator: BaseEstimator, X: Table, *, reset: bool) -> Any:
    """Return a dense or sparse float table in [0, 1], with NaN for missing cells."""
    # Judged before conversion, which makes float32 of small nullable integers too.
    given = getattr(X, "dtypes", [getattr(X, "dtype", None)])
    dtype = np.float32 if {str(t).lower() for t in given} == {"float32"} else np.float64
    X = read_table(estimator, X, reset=reset, accept_sparse="csr")
    coding = estimator.coding if reset else estimator.coding_
    codes, coding = grey_coding(X, coding, estimator.binarize, column_names(estimator))
    if reset:
        estimator.coding_ = coding
    if codes is None:
        return X.astype(dtype, copy=False)
    values = codes.astype(dtype)
    values[codes == MISSING] = np.nan
    return values


def grey_to_codes(X: Any, names: Names) -> Codes:
    """Return the codes of a table on the 0/1 scale that has no grey value."""
    try:
        return encode(X, (0, 1), None, names)[0]
    except NotBinaryError as error:
        raise ValueError(
            f"{error.cell}, and grey values have no likelihood. Pass binarize=0.5, or "
            "round the values first."
        ) from None
