"""Types of ``junction_tree.pyx``, which documents each function."""

import numpy as np
from numpy.typing import NDArray

class JunctionTree:
    def __init__(
        self,
        starts: NDArray[np.int64],
        neighbours: NDArray[np.int32],
        edge_of: NDArray[np.int64],
        max_entries: float,
    ) -> None: ...
    @property
    def compiled(self) -> bool: ...
    @property
    def width(self) -> int: ...
    @property
    def entries(self) -> float: ...
    @property
    def n_bytes(self) -> float: ...
    def run(
        self,
        weights: NDArray[np.float64],
        biases: NDArray[np.float64],
        *,
        maximise: bool = False,
        nodes: NDArray[np.float64] | None = None,
        edges: NDArray[np.float64] | None = None,
        n_threads: int = 1,
    ) -> tuple[float, NDArray[np.float64]]: ...
    def sample(
        self, chances: NDArray[np.float64], n_samples: int, seed: int, n_threads: int
    ) -> NDArray[np.uint8]: ...
