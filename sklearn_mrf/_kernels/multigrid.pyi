"""Types of ``multigrid.pyx``, which documents each function."""

import numpy as np
from numpy.typing import NDArray

_Starts = NDArray[np.int64]
_Nodes = NDArray[np.int32]
_Floats = NDArray[np.float64]
_Lower = tuple[_Starts, _Nodes, _Floats, _Floats]

def lower_triangle(starts: _Starts, columns: _Nodes, data: _Floats) -> _Lower: ...
def components(starts: _Starts, columns: _Nodes) -> _Nodes: ...
def survey(
    starts: _Starts, columns: _Nodes, data: _Floats, sums: _Floats
) -> _Floats: ...
def pair_up(
    starts: _Starts, columns: _Nodes, data: _Floats, masses: _Floats
) -> tuple[_Nodes, int]: ...
def contract(
    starts: _Starts,
    columns: _Nodes,
    data: _Floats,
    sums: _Floats,
    groups: _Nodes,
    count: int,
) -> _Lower: ...

class Level:
    def __init__(
        self,
        starts: _Starts,
        columns: _Nodes,
        data: _Floats,
        diagonal: _Floats,
        groups: _Nodes | None = None,
        coarser: Level | None = None,
        n_steps: int = 0,
    ) -> None: ...
    def start(self, right: _Floats) -> None: ...
    def advance(self, most_steps: int, tolerance: float) -> bool | None: ...
    @property
    def solution(self) -> _Floats: ...
