"""Types of ``logistic.pyx``, which documents each function."""

import numpy as np
from numpy.typing import NDArray

BAND_WIDTH: int

class CodedRows:
    def __init__(
        self,
        rows: NDArray[np.int8],
        weights: NDArray[np.float64],
        fill: NDArray[np.float64] | None,
        run: int,
    ) -> None: ...
    def terms(
        self,
        first: int,
        W: NDArray[np.float64],
        biases: NDArray[np.float64],
        d_W: NDArray[np.float64],
        d_biases: NDArray[np.float64],
    ) -> float: ...

def softplus_sums(fields: NDArray[np.float64]) -> NDArray[np.float64]: ...
