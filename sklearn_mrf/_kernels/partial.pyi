"""Types of ``partial.pyx``, which documents each function."""

import numpy as np
from numpy.typing import NDArray

from .ledger import Worths

class PartialDeviances(Worths):
    def __init__(
        self,
        R: NDArray[np.float64],
        n_samples: float,
        shares: NDArray[np.float64] | None,
    ) -> None: ...

class ShortlistDeviances(Worths):
    def __init__(
        self, own: list[PartialDeviances], places: NDArray[np.int32], most: Worths
    ) -> None: ...
