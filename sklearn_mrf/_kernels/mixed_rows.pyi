import numpy as np

class MixedRows:
    def __init__(
        self,
        starts: np.ndarray,
        neighbours: np.ndarray,
        edge_of: np.ndarray,
        n_levels: np.ndarray,
        own: np.ndarray,
        own_starts: np.ndarray,
        precisions: np.ndarray,
        tables: np.ndarray,
        table_starts: np.ndarray,
        max_cells: float,
        n_particles: int,
        seed: int,
    ) -> None: ...
    def log_masses(self, rows: np.ndarray) -> np.ndarray: ...
    def conditionals(
        self,
        rows: np.ndarray,
        means: np.ndarray,
        variances: np.ndarray,
        gaps_only: bool,
    ) -> None: ...
    def draw(
        self, rows: np.ndarray, draws: np.ndarray, streams: np.ndarray
    ) -> None: ...
