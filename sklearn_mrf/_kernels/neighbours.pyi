"""Types of ``neighbours.pyx``, which documents each function."""

import numpy as np
from numpy.typing import NDArray

TILE: int
_Side = tuple[NDArray[np.float64], NDArray[np.int64], NDArray[np.float32]]

class Search:
    distances: memoryview
    neighbours: memoryview
    reaches: memoryview
    def __init__(self, queries: _Side, points: _Side, scale: float, k: int) -> None: ...
    def visit(
        self,
        tile: int,
        others: NDArray[np.int64],
        gaps: NDArray[np.float64],
        mirrors: NDArray[np.bool_],
    ) -> None: ...
