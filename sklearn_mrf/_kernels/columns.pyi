"""Types of ``columns.pyx``, which documents each function."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

_Floats = NDArray[np.float64]

def tally(
    rows: ArrayLike, weights: ArrayLike
) -> tuple[_Floats, _Floats, _Floats, _Floats, NDArray[np.bool_]]: ...
def squared_deviations(
    rows: ArrayLike, weights: ArrayLike, centre: _Floats
) -> _Floats: ...
def scatter(rows: ArrayLike, weights: ArrayLike, centre: _Floats) -> _Floats: ...
def standardised(rows: ArrayLike, centre: _Floats, scale: _Floats) -> _Floats: ...
def rescale(
    columns: _Floats, offsets: _Floats, weights: _Floats, targets: _Floats
) -> tuple[_Floats, _Floats]: ...
def gap_residuals(
    rows: _Floats,
    scores: _Floats,
    filled: _Floats,
    variances: _Floats,
    precisions: _Floats,
    spreads: _Floats,
) -> _Floats: ...
def linked_fourths(
    columns: _Floats,
    weights: _Floats,
    first: NDArray[np.int64],
    second: NDArray[np.int64],
    r: _Floats,
) -> _Floats: ...
