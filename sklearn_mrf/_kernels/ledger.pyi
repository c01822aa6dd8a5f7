"""Types of ``ledger.pyx``, which documents each function."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

class Worths:
    def __call__(
        self, node: int, candidates: NDArray[np.int32], linked: NDArray[np.bool_]
    ) -> NDArray[np.float64]: ...

class Ledger:
    def __init__(
        self,
        starts: NDArray[np.int64],
        neighbours: NDArray[np.int32],
        edge_of: NDArray[np.int64],
        ties: NDArray[np.float64],
        linked: NDArray[np.bool_],
        worths: Callable[
            [int, NDArray[np.int32], NDArray[np.bool_]], NDArray[np.float64]
        ],
        hubs: NDArray[np.bool_] | None = None,
    ) -> None: ...
    def search(
        self, prices: Callable[[int], NDArray[np.float64]]
    ) -> NDArray[np.float64]: ...
