"""Types of ``graph_cut.pyx``, which documents each function."""

import numpy as np
from numpy.typing import NDArray

def source_side(
    starts: NDArray[np.int64],
    heads: NDArray[np.int32],
    reverse: NDArray[np.int64],
    capacities: NDArray[np.float64],
    excess: NDArray[np.float64],
) -> NDArray[np.bool_]: ...
