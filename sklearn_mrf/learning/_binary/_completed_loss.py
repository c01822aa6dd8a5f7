"""The pseudo-likelihood of completed rows, on a dense graph.

The completions of a row differ in few cells. So only the first of them enters the
matrix products, and each of the others adds a row of the weights for each such cell.
"""

import numpy as np

from ..._kernels.hidden_cells import copy_residuals
from ..._utils.edges import symmetric_matrix
from ..._utils.parallel import thread_map
from ..._utils.types import Floats, Ints
from ._data import BinaryData
from ._optimise import Loss

# Observed rows are taken in blocks of this many cells, which stay in the cache,
_BLOCK_CELLS = 2**16
# but of enough rows to keep the products efficient.
_LEAST_ROWS = 256


def completed_loss(
    data: BinaryData, origins: Ints, edges: Ints, n_jobs: int | None
) -> Loss:
    """Return the mean negative log pseudo-likelihood."""
    p = data.n_nodes
    order = np.argsort(origins, kind="stable")
    rows = data.rows.take(order, axis=0)
    shares = data.frequencies[order] / data.total
    starts = np.flatnonzero(np.diff(origins[order], prepend=-1, append=-1))
    size = max(_BLOCK_CELLS // p, _LEAST_ROWS)
    blocks = [starts[k : k + size + 1] for k in range(0, len(starts) - 1, size)]
    i, j = edges.T
    forward = i * p + j
    backward = j * p + i

    def loss(weights: Floats, biases: Floats) -> tuple[float, Floats, Floats]:
        W = symmetric_matrix(edges, weights, p)

        def terms(block: Ints) -> tuple[float, Floats, Floats]:
            X = rows.take(block[:-1], axis=0).astype(np.float64)
            value, R, cross = copy_residuals(rows, shares, block, X @ W + biases, W)
            cross += X.T @ R
            return value, cross, R.sum(axis=0)

        parts = thread_map(terms, blocks, n_jobs)
        value, cross, d_biases = next(parts)
        for more_value, more_cross, more_d_biases in parts:
            value += more_value
            cross += more_cross
            d_biases += more_d_biases
        return value, cross.take(forward) + cross.take(backward), d_biases

    return loss
