"""Types of ``shortest_paths.pyx``, which documents each function."""

import numpy as np
from numpy.typing import NDArray

def path_sums(
    edges: NDArray[np.int64], lengths: NDArray[np.float64], n_nodes: int
) -> NDArray[np.float64]: ...
