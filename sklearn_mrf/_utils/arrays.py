"""Reading numeric parameters."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from .types import Floats


def finite_array(values: ArrayLike, name: str, ndim: int) -> Floats:
    """Return a private float copy of a parameter."""
    array = np.array(values, dtype=np.float64, order="C")
    if array.ndim != ndim:
        raise ValueError(f"{name} must have {ndim} dimension(s), got {array.shape}.")
    if not np.isfinite(array).all():
        raise ValueError(f"{name} must be finite, but holds NaN or infinity.")
    return array


def as_dense(matrix: Any) -> Any:
    """Return a sparse matrix as an array, and anything else as it is."""
    return matrix.toarray() if sparse.issparse(matrix) else matrix
