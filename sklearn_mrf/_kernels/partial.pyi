"""Types of ``partial.pyx``, which documents each function."""

import numpy as np
from numpy.typing import NDArray

def partial_deviances(
    R: NDArray[np.float64],
    node: int,
    candidates: NDArray[np.integer],
    linked: NDArray[np.bool_],
    n_samples: float,
    shares: NDArray[np.float64] | None,
) -> NDArray[np.float64]: ...
