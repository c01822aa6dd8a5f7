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

class GapChains:
    def __init__(
        self,
        starts: NDArray[np.int64],
        neighbours: NDArray[np.int32],
        correlations: NDArray[np.float64],
        shares: NDArray[np.float64],
    ) -> None: ...
    def carried(
        self, node: int, ends: NDArray[np.int64], longest: int
    ) -> NDArray[np.float64]: ...
