"""Types of ``inverse.pyx``, which documents each function."""

import numpy as np
from numpy.typing import NDArray

def invert(matrix: NDArray[np.float64]) -> tuple[NDArray[np.float64], float] | None: ...
def invert_dense(
    matrix: NDArray[np.float64],
) -> tuple[NDArray[np.float64], float] | None: ...
