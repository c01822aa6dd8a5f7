"""The pseudo-likelihood on a dense graph, by tables of sums of weights.

A 0/1 row times a matrix needs no multiplications: each run of a few columns picks one
ready sum, and a run of zeros picks none. That is quicker than BLAS, and in doubles.
"""

import numpy as np

from ..._kernels.logistic import BAND_WIDTH, CodedRows
from ..._utils.edges import edge_keys
from ..._utils.parallel import thread_map
from ..._utils.types import Floats, Ints
from ._data import BinaryData
from ._optimise import Loss

_LONGEST_RUN = 6
# Rough times in nanoseconds, for one node: of a row, of each of its look-ups, and of
# each entry of the table.
_ROW_TIME = 2.5
_LOOKUP_TIME = 0.2
_ENTRY_TIME = 1.0
# A table of this many entries outgrows the cache, which doubles a look-up's time.
_CACHED_ENTRIES = 2000


def _times(data: BinaryData) -> Floats:
    """Return the loss's rough time for runs of 1, 2, ... columns."""
    p = data.n_nodes
    runs = np.arange(1, _LONGEST_RUN + 1)
    n_lookups = p / runs * (1 - (1 - data.means.mean()) ** runs)
    n_entries = p / runs * 2**runs
    lookup_time = _LOOKUP_TIME * (1 + (n_entries / _CACHED_ENTRIES).clip(max=1))
    by_row = _ROW_TIME + lookup_time * n_lookups
    return max(p, BAND_WIDTH) * (len(data.rows) * by_row + _ENTRY_TIME * n_entries)


def lookup_time(data: BinaryData) -> float:
    """Return the loss's rough time, in nanoseconds."""
    return float(_times(data).min())


def lookup_loss(
    data: BinaryData, edges: Ints, fill: Floats | None, n_jobs: int | None
) -> Loss:
    """Return the mean loss. A gap has no term, and stands at ``fill`` in the others."""
    p = data.n_nodes
    run = int(_times(data).argmin()) + 1
    rows = CodedRows(data.rows, data.frequencies / data.total, fill, run)
    forward = edge_keys(edges, p)
    backward = edge_keys(edges[:, ::-1], p)

    def loss(weights: Floats, biases: Floats) -> tuple[float, Floats, Floats]:
        W = np.zeros((p, p))
        W.ravel()[forward] = weights
        W.ravel()[backward] = weights
        d_W = np.empty((p, p))
        d_biases = np.empty(p)

        def terms(first: int) -> float:
            return rows.terms(first, W, biases, d_W, d_biases)

        value = sum(thread_map(terms, range(0, p, BAND_WIDTH), n_jobs))
        return value, d_W.take(forward) + d_W.take(backward), d_biases

    return loss
