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
    seed: int,
) -> None: ...
