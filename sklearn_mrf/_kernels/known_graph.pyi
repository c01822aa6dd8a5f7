"""Types of ``known_graph.pyx``, which documents each function."""

import numpy as np
from numpy.typing import NDArray

def peel(
    graph: NDArray[np.bool_], largest_clique: int
) -> tuple[NDArray[np.int64], NDArray[np.bool_]]: ...
def put_back(
    S: NDArray[np.float64],
    graph: NDArray[np.bool_],
    peeled: NDArray[np.int64],
    K: NDArray[np.float64],
    W: NDArray[np.float64],
    singular: float,
) -> float: ...

class Completion:
    def __init__(self, graph: NDArray[np.bool_]) -> None: ...
    def solve(
        self,
        S: NDArray[np.float64],
        start: NDArray[np.float64],
        tol: float,
        max_iter: int,
        singular: float,
    ) -> tuple[NDArray[np.float64], NDArray[np.float64], float, float, int] | None: ...
