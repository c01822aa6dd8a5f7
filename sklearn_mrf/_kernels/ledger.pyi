"""Types of ``ledger.pyx``, which documents each function."""

import numpy as np
from numpy.typing import NDArray

class Ledger:
    def __init__(
        self,
        starts: NDArray[np.int64],
        neighbours: NDArray[np.int32],
        edge_of: NDArray[np.int64],
        ties: NDArray[np.float64],
        linked: NDArray[np.bool_],
        frozen: NDArray[np.bool_],
    ) -> None: ...
    def record(self, node: int, deviances: NDArray[np.float64]) -> None: ...
    def best(
        self, adding: bool, least_gain: float
    ) -> tuple[int, int, float] | None: ...
