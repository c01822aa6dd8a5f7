"""Types of ``graphical_lasso.pyx``, which documents each function."""

import numpy as np
from numpy.typing import NDArray

def blend(
    near: NDArray[np.float64],
    far: NDArray[np.float64],
    share: float,
    keep_signs: bool,
    dtype: type = ...,
) -> NDArray[np.float64]: ...
def shared_edges(first: NDArray[np.float64], second: NDArray[np.float64]) -> int: ...
def upper_triangle(
    matrix: NDArray[np.float64],
) -> tuple[NDArray[np.float64], NDArray[np.int32], NDArray[np.int32]]: ...
def components(
    S: NDArray[np.float64], penalty: NDArray[np.float64]
) -> NDArray[np.int32]: ...
def thresholded(
    S: NDArray[np.float64],
    penalty: NDArray[np.float64],
    diagonal: NDArray[np.float64],
    dtype: type,
) -> NDArray[np.float64] | None: ...

class Dual:
    W: NDArray[np.float64]
    is_raised: bool
    largest_variance: float
    least_variance: float
    def __init__(
        self,
        S: NDArray[np.float64],
        penalty: NDArray[np.float64],
        diagonal: NDArray[np.float64],
        W: NDArray[np.float64],
        K: NDArray[np.float64] | None,
    ) -> None: ...
    def widen(self) -> None: ...
    def sweep(self, tol: float, overshoot: float = 0) -> float: ...
    def precision(self) -> NDArray[np.float64]: ...
    def violation(
        self, K: NDArray[np.float64], C: NDArray[np.float64]
    ) -> tuple[float, float]: ...
