"""Types of ``binary_worths.pyx``, which documents each function."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

def gains(
    patterns: Any,
    fit: Any,
    rows: NDArray[np.int8],
    frequencies: NDArray[np.float64],
    has_gaps: bool,
    prior: float,
) -> NDArray[np.float64]: ...
def losses(
    patterns: Any, fit: Any, unseen: NDArray[np.bool_], effects: NDArray[np.float64]
) -> NDArray[np.float64]: ...
