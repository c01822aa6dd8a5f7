"""Types of ``noisy.pyx``, which documents each function."""

import numpy as np
from numpy.typing import NDArray

from .ledger import Worths

class NoisyDeviances(Worths):
    def __init__(
        self,
        R: NDArray[np.float64],
        noise: NDArray[np.float64],
        n_samples: float,
        shares: NDArray[np.float64],
    ) -> None: ...
    def regression(
        self, node: int, neighbours: NDArray[np.int32]
    ) -> tuple[NDArray[np.float64], NDArray[np.float64], NDArray[np.float64]]: ...
