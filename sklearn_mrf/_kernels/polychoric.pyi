"""Types of ``polychoric.pyx``, which documents each function."""

import numpy as np
from numpy.typing import NDArray

class LatentPairs:
    estimates: NDArray[np.float64]
    steadied: NDArray[np.float64]
    open_ends: NDArray[np.float64]
    variances: NDArray[np.float64]
    def __init__(
        self,
        codes: NDArray[np.int16],
        values: NDArray[np.float64],
        weights: NDArray[np.float64],
        starts: NDArray[np.int64],
        cuts: NDArray[np.float64],
        below: NDArray[np.float64],
    ) -> None: ...
    def estimate(self, wanted: NDArray[np.bool_], with_influence: bool) -> None: ...
    def likelihood_variances(
        self, nulls: NDArray[np.float64]
    ) -> NDArray[np.float64]: ...
    def influences(self, first: int, last: int) -> NDArray[np.float32]: ...
