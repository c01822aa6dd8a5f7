"""Types of ``propagation.pyx``, which documents each function."""

import numpy as np
from numpy.typing import NDArray

def propagate(
    edges: NDArray[np.int64],
    couplings: NDArray[np.float64],
    biases: NDArray[np.float64],
    rho: NDArray[np.float64] | None,
    messages: NDArray[np.float64],
    damping: float,
    max_iter: int,
    tol: float,
    n_threads: int,
) -> tuple[NDArray[np.float64], float]: ...
def mean_field(
    starts: NDArray[np.int64],
    neighbours: NDArray[np.int32],
    weights: NDArray[np.float64],
    biases: NDArray[np.float64],
    means: NDArray[np.float64],
    max_iter: int,
    tol: float,
) -> float: ...
