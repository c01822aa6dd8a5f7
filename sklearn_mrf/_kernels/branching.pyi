"""Types of ``branching.pyx``, which documents each function."""

import numpy as np
from numpy.typing import NDArray

def grow(
    links: NDArray[np.float64],
    fields: NDArray[np.float64],
    guesses: NDArray[np.float64],
    size: int,
    seed: int,
) -> tuple[float, NDArray[np.float64], NDArray[np.float64], NDArray[np.float64]]: ...
def flip_ratios(
    fields: NDArray[np.float64],
    links: NDArray[np.float64],
    biases: NDArray[np.float64],
    states: NDArray[np.float64],
) -> NDArray[np.float64]: ...
