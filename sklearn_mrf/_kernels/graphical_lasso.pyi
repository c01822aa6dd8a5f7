"""Types of ``graphical_lasso.pyx``, which documents each function."""

import numpy as np
from numpy.typing import NDArray

class Dual:
    least_variance: float
    def __init__(
        self,
        S: NDArray[np.float64],
        penalty: NDArray[np.float64],
        diagonal: NDArray[np.float64],
        W: NDArray[np.float64],
        K: NDArray[np.float64] | None,
    ) -> None: ...
    def sweep(self, tol: float) -> float: ...
    def precision(self) -> NDArray[np.float64]: ...
    def violation(
        self, K: NDArray[np.float64], C: NDArray[np.float64]
    ) -> tuple[float, float]: ...
