import numpy as np

class MixedTree:
    def __init__(
        self,
        starts: np.ndarray,
        neighbours: np.ndarray,
        edge_of: np.ndarray,
        levels: np.ndarray,
        max_cells: float,
    ) -> None: ...
    @property
    def compiled(self) -> bool: ...
    @property
    def width(self) -> int: ...
    @property
    def cells(self) -> float: ...
    @property
    def n_bytes(self) -> float: ...
    def run(
        self,
        own: np.ndarray,
        own_starts: np.ndarray,
        tables: np.ndarray,
        table_starts: np.ndarray,
        *,
        maximise: bool = False,
        states: np.ndarray | None = None,
        seed: int = 0,
        nodes: np.ndarray | None = None,
        pairs: np.ndarray | None = None,
        pair_starts: np.ndarray | None = None,
    ) -> float: ...
