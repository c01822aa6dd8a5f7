"""Types of ``level_propagation.pyx``, which documents each function."""

import numpy as np
from numpy.typing import NDArray

class Propagation:
    contradicted: bool
    def __init__(
        self,
        cell_starts: NDArray[np.int64],
        own: NDArray[np.float64],
        edges: NDArray[np.int64],
        tables: NDArray[np.float64],
        table_starts: NDArray[np.int64],
        arcs: tuple[np.ndarray, np.ndarray, np.ndarray],
    ) -> None: ...
    def run(self, damping: float, max_iter: int, tol: float) -> float: ...
    def beliefs(
        self, pairs: NDArray[np.float64]
    ) -> tuple[NDArray[np.float64], float]: ...
