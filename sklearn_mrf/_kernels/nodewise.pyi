"""Types of ``nodewise.pyx``, which documents each function."""

import numpy as np
from numpy.typing import NDArray

class Regression:
    converged: bool
    def __init__(
        self,
        columns: NDArray[np.int8],
        weights: NDArray[np.float64],
        means: NDArray[np.float64],
        factors: NDArray[np.float64],
        tol: float,
    ) -> None: ...
    def start(
        self,
        node: int,
        allowed: NDArray[np.uint8],
        beta: NDArray[np.float64] | None = None,
    ) -> float: ...
    def solve(self, alpha: float) -> tuple[float, int]: ...
    def shrinkage(self) -> float: ...
    @property
    def coefficients(self) -> NDArray[np.float64]: ...
