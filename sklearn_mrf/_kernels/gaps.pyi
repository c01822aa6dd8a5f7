"""Types of ``gaps.pyx``, which documents each function."""

import numpy as np
from numpy.typing import NDArray

def solve_gaps(
    K: NDArray[np.float64],
    unseen: NDArray[np.bool_],
    pull: NDArray[np.float64],
    listed: NDArray[np.int64],
    most: int,
    weights: NDArray[np.float64] | None,
    away: NDArray[np.float64],
    log_dets: NDArray[np.float64],
    variances: NDArray[np.float64] | None,
) -> NDArray[np.float64]: ...
