"""Types of ``rbm.pyx``, which documents each function."""

import numpy as np
from numpy.typing import NDArray

def train(
    rows: NDArray[np.floating],
    unobserved: NDArray[np.uint8] | None,
    steps: NDArray[np.float64],
    *,
    W: NDArray[np.floating],
    visible_biases: NDArray[np.floating],
    hidden_biases: NDArray[np.floating],
    chains: NDArray[np.floating],
    visible_centre: NDArray[np.floating],
    hidden_centre: NDArray[np.floating],
    mask: NDArray[np.floating] | None,
    persistent: bool,
    k: int,
    ridge: float,
    positive: bool,
    gain_slope: float,
    max_gain: float,
    bias_gain: float,
    seed: int,
) -> None: ...
def draw(fields: NDArray[np.float32], seed: int) -> None: ...
def softplus_sums(fields: NDArray[np.float32]) -> NDArray[np.float64]: ...
def flip_blocks(
    rows: NDArray[np.float32],
    fields: NDArray[np.float32],
    by_visible: NDArray[np.float32],
    visible_biases: NDArray[np.float32],
    columns: NDArray[np.int64],
    ends: NDArray[np.int64],
    thresholds: NDArray[np.float64],
    free: NDArray[np.uint8] | None = None,
) -> NDArray[np.float64]: ...

class LayerTables:
    def __init__(
        self,
        weights: NDArray[np.float64],
        biases: NDArray[np.float64],
        log_odds: NDArray[np.floating],
    ) -> None: ...

def anneal(
    visible_tables: LayerTables,
    hidden_tables: LayerTables,
    states: NDArray[np.uint8],
    n_visible: int,
    constants: NDArray[np.float64],
    betas: NDArray[np.float64],
    potentials: NDArray[np.float64],
    log_weights: NDArray[np.float64],
    seed: int,
) -> None: ...
