"""Types of ``gaps.pyx``, which documents each function."""

import numpy as np
from numpy.typing import NDArray

class Precision:
    def __init__(
        self,
        K: NDArray[np.float64],
        covariance: NDArray[np.float64] | None = None,
        log_det_W: float = 0,
    ) -> None: ...

def count_gaps(
    rows: NDArray[np.float64],
) -> tuple[NDArray[np.int64], NDArray[np.int64]]: ...
def solve_gaps(
    rows: NDArray[np.float64],
    mean: NDArray[np.float64],
    model: Precision,
    listed: NDArray[np.int64],
    most: int,
    weights: NDArray[np.float64] | None,
    away: NDArray[np.float64],
    log_dets: NDArray[np.float64],
    variances: NDArray[np.float64] | None,
) -> tuple[NDArray[np.float64], float]: ...
def blind_products(
    rows: NDArray[np.float64],
    mean: NDArray[np.float64],
    model: Precision,
    listed: NDArray[np.int64],
    most: int,
    weights: NDArray[np.float64],
    starts: NDArray[np.int64],
    members: NDArray[np.int64],
) -> NDArray[np.float64]: ...
