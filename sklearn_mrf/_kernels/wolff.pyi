"""Types of ``wolff.pyx``, which documents each function."""

import numpy as np
from numpy.typing import NDArray

def make_streams(seed: int, chains: NDArray[np.int64]) -> NDArray[np.uint64]: ...
def flip_clusters(
    starts: NDArray[np.int64],
    neighbours: NDArray[np.int32],
    bonds: NDArray[np.float64],
    spins: NDArray[np.int8],
    streams: NDArray[np.uint64],
    mean_sizes: NDArray[np.float64],
    n_clusters: int,
    n_flips: int,
    n_threads: int,
) -> None: ...
