"""Types of ``gibbs.pyx``, which documents each function."""

import numpy as np
from numpy.typing import NDArray

N_LANES: int

def aligned_zeros(shape: tuple[int, ...]) -> NDArray[np.float32]: ...
def make_streams(
    seed: int, blocks: NDArray[np.int64], epoch: int = 0
) -> NDArray[np.uint32]: ...

class Sweeper:
    def __init__(
        self,
        starts: NDArray[np.int64],
        neighbours: NDArray[np.int32],
        weights: NDArray[np.float64],
        biases: NDArray[np.float64],
        n_threads: int,
    ) -> None: ...
    def run(
        self, states: NDArray[np.float32], streams: NDArray[np.uint32], n_sweeps: int
    ) -> None: ...
    def count(
        self,
        states: NDArray[np.float32],
        streams: NDArray[np.uint32],
        n_sweeps: int,
        edges: NDArray[np.int64],
        node_counts: NDArray[np.int32],
        edge_counts: NDArray[np.int64],
    ) -> None: ...
    def cool(
        self,
        states: NDArray[np.float32],
        streams: NDArray[np.uint32],
        betas: NDArray[np.float64],
    ) -> None: ...
    def anneal(
        self,
        states: NDArray[np.float32],
        streams: NDArray[np.uint32],
        log_odds: NDArray[np.float32],
        constants: NDArray[np.float64],
        betas: NDArray[np.float64],
        potentials: NDArray[np.float64],
        log_weights: NDArray[np.float64],
    ) -> None: ...
    def bound(
        self, states: NDArray[np.float32], streams: NDArray[np.uint32], n_sweeps: int
    ) -> None: ...
