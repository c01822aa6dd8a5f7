"""Types of ``logistic.pyx``, which documents each function."""

import numpy as np
from numpy.typing import NDArray

def residuals(
    fields: NDArray[np.float64],
    biases: NDArray[np.float64],
    rows: NDArray[np.float64],
    weights: NDArray[np.float64],
) -> float: ...
def softplus_sums(fields: NDArray[np.float64]) -> NDArray[np.float64]: ...
