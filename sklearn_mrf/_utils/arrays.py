"""Reading numeric parameters."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import sparse

from .types import Floats


def as_floats(values: Any, copy: bool = True) -> np.ndarray:
    """Return a float array, with NaN for masked cells and for pandas' NA."""
    if isinstance(values, pd.DataFrame | pd.Series):
        values = values.to_numpy(np.float64, na_value=np.nan)
    elif np.ma.is_masked(values):
        values = values.astype(np.float64).filled(np.nan)
    if copy:
        return np.array(values, dtype=np.float64, order="C")
    return np.asarray(values, dtype=np.float64)


def finite_array(values: ArrayLike, name: str, ndim: int) -> Floats:
    """Return a private float copy of a parameter."""
    array = as_floats(values)
    if array.ndim != ndim:
        raise ValueError(f"{name} must have {ndim} dimension(s), got {array.shape}.")
    if not np.isfinite(array).all():
        raise ValueError(f"{name} must be finite, but holds NaN or infinity.")
    return array


def as_dense(matrix: Any) -> Any:
    """Return a sparse matrix as an array, and anything else as it is."""
    return matrix.toarray() if sparse.issparse(matrix) else matrix
