"""Types of ``persistent.pyx``, which documents each function."""

import numpy as np
from numpy.typing import NDArray

def sweep(
    starts: NDArray[np.int64],
    neighbours: NDArray[np.int32],
    weights: NDArray[np.float32],
    biases: NDArray[np.float32],
    states: NDArray[np.float32],
    streams: NDArray[np.uint32],
    held: NDArray[np.uint16],
    bits: NDArray[np.uint16],
    n_threads: int,
) -> None: ...
