"""Types of ``graph_cut.pyx``, which documents each function."""

import numpy as np
from numpy.typing import NDArray

def source_side(
    edges: NDArray[np.int64], weights: NDArray[np.float64], biases: NDArray[np.float64]
) -> NDArray[np.bool_]: ...

class Expansion:
    def __init__(
        self,
        cell_starts: NDArray[np.int64],
        own: NDArray[np.float64],
        edges: NDArray[np.int64],
        tables: NDArray[np.float64],
        table_starts: NDArray[np.int64],
    ) -> None: ...
    def move(
        self, state: NDArray[np.int32], level: int, flows: NDArray[np.float64]
    ) -> bool: ...
