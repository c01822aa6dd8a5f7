"""Types of ``nodewise.pyx``, which documents each function."""

import numpy as np
from numpy.typing import NDArray

class Regression:
    converged: bool
    def __init__(
        self,
        bits: NDArray[np.uint64],
        weights: NDArray[np.float64],
        n_rows: int,
        starts: NDArray[np.int64],
        ones: NDArray[np.int32],
        columns: NDArray[np.int32],
        means: NDArray[np.float64],
        factors: NDArray[np.float64],
        tol: float,
    ) -> None: ...
    def start(
        self,
        beta: NDArray[np.float64] | None = None,
    ) -> float: ...
    def solve(self, alpha: float) -> tuple[float, int]: ...
    def shrinkage(self) -> float: ...
    @property
    def coefficients(self) -> NDArray[np.float64]: ...

class Conditionals:
    n_cases: NDArray[np.int64]
    def __init__(
        self,
        bits: NDArray[np.uint64],
        weights: NDArray[np.float64],
        n_rows: int,
        starts: NDArray[np.int64],
        terms: NDArray[np.int32],
        has_gaps: bool,
        most: int,
    ) -> None: ...
    def terms(
        self,
        first: int,
        last: int,
        beta: NDArray[np.float64],
        gradient: NDArray[np.float64],
    ) -> float: ...
    def hessian(
        self,
        node: int,
        beta: NDArray[np.float64],
        centres: NDArray[np.float64],
        out: NDArray[np.float64],
    ) -> None: ...

class Blocks:
    def __init__(
        self,
        starts: NDArray[np.int64],
        variables: NDArray[np.int64],
        cells: NDArray[np.float64],
    ) -> None: ...
    def times(self, x: NDArray[np.float64]) -> NDArray[np.float64]: ...
    def local_inverses(
        self, diagonal: NDArray[np.float64], is_free: NDArray[np.uint8]
    ) -> Blocks: ...
