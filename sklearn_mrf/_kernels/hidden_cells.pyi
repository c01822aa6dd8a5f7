"""Types of ``hidden_cells.pyx``, which documents each function."""

import numpy as np
from numpy.typing import NDArray

class RowSolver:
    def __init__(
        self,
        starts: NDArray[np.int64],
        neighbours: NDArray[np.int32],
        edge_of: NDArray[np.int64],
        weights: NDArray[np.float64],
        biases: NDArray[np.float64],
        max_entries: float,
    ) -> None: ...
    def expect(
        self,
        rows: NDArray[np.int8],
        means: NDArray[np.float64] | None = None,
        frequencies: NDArray[np.float64] | None = None,
        edge_sums: NDArray[np.float64] | None = None,
    ) -> NDArray[np.float64]: ...
    def cavity(self, rows: NDArray[np.int8]) -> NDArray[np.float64]: ...
    def complete(
        self, rows: NDArray[np.int8], seeds: NDArray[np.uint64], draws: NDArray[np.int8]
    ) -> None: ...
