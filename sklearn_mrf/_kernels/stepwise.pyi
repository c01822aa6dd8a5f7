"""Types of ``stepwise.pyx``, which documents each function."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

def group_rows(
    columns: NDArray[np.int8], listed: NDArray[np.int64]
) -> tuple[NDArray[np.int64], NDArray[np.int64]]: ...
def describe_patterns(
    columns: NDArray[np.int8],
    order: NDArray[np.int64],
    starts: NDArray[np.int64],
    frequencies: NDArray[np.float64],
    means: NDArray[np.float64],
) -> tuple[NDArray[np.float64], NDArray[np.int8], NDArray[np.float64]]: ...
def fit_logistic(
    design: NDArray[np.float64],
    offsets: NDArray[np.float64],
    outcomes: NDArray[np.int8],
    weights: NDArray[np.float64],
    ridges: NDArray[np.float64],
    start: ArrayLike,
) -> tuple[float, NDArray[np.float64], NDArray[np.float64]]: ...
