"""A few rows that between them lie near every cluster of a table."""

import numpy as np

from .._utils.arrays import as_dense
from .._utils.types import Floats
from ._rows import WeightedRows

# A cluster of 2% of the rows is all but sure to be among this many.
N_CANDIDATES = 256
# Half are drawn by weight, for tight clusters, and half for being far from the others.
_N_LANDMARKS = 32


def drawn_rows(data: WeightedRows, n_rows: int, rng: np.random.Generator) -> np.ndarray:
    """Return 0/1 rows drawn by weight. Gaps and grey cells are drawn by their means."""
    rows = as_dense(data.drawn(n_rows, rng))
    # A gap is -1 among codes, and NaN among floats.
    seen = rows >= 0
    chances: Floats = np.where(seen, rows, 0).astype(np.float32)
    means = chances.sum(axis=0) / seen.sum(axis=0).clip(1)
    noise = rng.random(rows.shape, dtype=np.float32)
    return (noise < np.where(seen, chances, means)).view(np.uint8)


def landmarks(data: WeightedRows, rng: np.random.Generator) -> np.ndarray:
    """Return a few 0/1 rows, typical and outlying."""
    rows = drawn_rows(data, N_CANDIDATES, rng)
    cells = rows.astype(np.float32)
    products = cells @ cells.T
    distances = products.diagonal()[:, None] + products.diagonal() - 2 * products
    chosen = list(range(_N_LANDMARKS // 2))
    nearest = distances[chosen].min(axis=0)
    while len(chosen) < _N_LANDMARKS and nearest.any():
        chosen.append(int(nearest.argmax()))
        nearest = np.minimum(nearest, distances[chosen[-1]])
    return rows[chosen]
