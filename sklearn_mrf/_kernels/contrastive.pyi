"""Types of ``contrastive.pyx``, which documents each function."""

import numpy as np
from numpy.typing import NDArray

BATCH_SIZE: int

def ascend(
    rows: NDArray[np.int8],
    batches: NDArray[np.int64],
    steps: NDArray[np.float64],
    *,
    starts: NDArray[np.int64],
    neighbours: NDArray[np.int32],
    edge_of: NDArray[np.int64],
    pairs: NDArray[np.int64],
    centre: NDArray[np.float64],
    scale: NDArray[np.float64],
    theta: NDArray[np.float64],
    velocity: NDArray[np.float64],
    theta_sum: NDArray[np.float64],
    momentum: float,
    ridge: float,
    positive: bool,
    k: int,
    seed: int,
    n_threads: int,
) -> None: ...
