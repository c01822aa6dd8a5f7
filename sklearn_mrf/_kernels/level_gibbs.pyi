"""Types of ``level_gibbs.pyx``, which documents each function."""

import numpy as np
from numpy.typing import NDArray

ROW_STRIP: int
ENTRY: np.dtype
ARC: np.dtype
HARD: float

class Sweeper:
    def __init__(
        self,
        cell_starts: NDArray[np.int64],
        own: NDArray[np.float64],
        edges: NDArray[np.int64],
        tables: NDArray[np.float64],
        table_starts: NDArray[np.int64],
        soft: tuple[np.ndarray, ...],
        hard: tuple[np.ndarray, ...],
    ) -> None: ...
    def cool(
        self,
        state: NDArray[np.int32],
        stream: NDArray[np.uint32],
        betas: NDArray[np.float64],
        penalties: NDArray[np.float64],
        order: NDArray[np.int32] | None = None,
    ) -> None: ...
    def count(
        self,
        state: NDArray[np.int32],
        stream: NDArray[np.uint32],
        n_sweeps: int,
        counts: NDArray[np.int32],
        pairs: NDArray[np.float64],
    ) -> None: ...
    def add_pairs(
        self,
        state: NDArray[np.int32],
        weights: NDArray[np.float64],
        pairs: NDArray[np.float64],
    ) -> None: ...
    def totals(self, state: NDArray[np.int32]) -> NDArray[np.float64]: ...
    def anneal(
        self,
        state: NDArray[np.int32],
        stream: NDArray[np.uint32],
        bases: NDArray[np.float32],
        by_cell: NDArray[np.float64],
        constants: NDArray[np.float64],
        betas: NDArray[np.float64],
        penalties: NDArray[np.float64],
        totals: NDArray[np.float64],
        log_weights: NDArray[np.float64],
    ) -> None: ...
