"""Types of ``counts.pyx``, which documents each function."""

import numpy as np
from numpy.typing import NDArray

def pack_columns(rows: NDArray[np.int8]) -> NDArray[np.uint64]: ...
def pair_counts(
    bits: NDArray[np.uint64],
    pairs: NDArray[np.int64],
    weights: NDArray[np.float64] | None,
) -> NDArray[np.float64]: ...
def add_pair_products(
    bits: NDArray[np.uint64], pairs: NDArray[np.int64], totals: NDArray[np.float64]
) -> None: ...
