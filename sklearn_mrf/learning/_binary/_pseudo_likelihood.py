"""Maximum pseudo-likelihood (Besag 1977).

The loss is the mean of ``sum_i softplus(z_i) - x_i z_i``, with fields ``z = b + Wx``.
"""

import numpy as np
from scipy import sparse
from scipy.special import expit

from ..._kernels import counts, logistic
from ..._utils.edges import Arcs, neighbourhoods, symmetric_matrix
from ..._utils.parallel import short_slices, thread_map
from ..._utils.types import MISSING, Floats, Ints
from ...models import BinaryModel
from .._learner import Fit
from .._settings import Settings
from ._completed_loss import completed_loss
from ._data import BinaryData
from ._optimise import Loss, minimise

# A node with d neighbours has 2^d patterns, each costing about d + 10 operations.
_MAX_PATTERN_DEGREE = 12
_PATTERN_OVERHEAD = 10
_MAX_PATTERN_WORK = 2e7
# Rows are taken in blocks of this many cells, which stay in the cache,
_BLOCK_CELLS = 2**16
# but of enough rows to keep a dense or a sparse product efficient.
_LEAST_DENSE_ROWS = 256
_LEAST_SPARSE_ROWS = 16
# BLAS is about this many times faster a term than indexing is.
_DENSE_SPEED = 40
# With this field, a cell that is off has no loss and no residual. It stays far from
# underflow, since subnormal numbers are slow.
_SURELY_OFF = -200.0


def pseudo_likelihood_loss(
    data: BinaryData, edges: Ints, n_jobs: int | None = None, fill: Floats | None = None
) -> Loss:
    """Return the mean negative log pseudo-likelihood, in its cheapest form.

    A gap has no term, and stands at ``fill`` in the others, by default at its column's
    mean. That is only a rough guide: consistent fits need EM.
    """
    arcs = neighbourhoods(edges, data.n_nodes)
    degrees = np.diff(arcs.starts)
    if data.complete and degrees.max() <= _MAX_PATTERN_DEGREE:
        pattern_work = (2.0**degrees * (degrees + _PATTERN_OVERHEAD)).sum()
        row_work = max(data.total, len(data.rows)) * data.n_nodes
        if pattern_work < min(row_work, _MAX_PATTERN_WORK):
            return _pattern_loss(data, arcs)
    return _row_loss(data.collapsed(), edges, arcs, n_jobs, fill)


def _pattern_loss(data: BinaryData, arcs: Arcs) -> Loss:
    """A node's term needs only the counts of its neighbourhood's patterns."""
    starts, neighbours, edge_of = arcs
    p = data.n_nodes
    degrees = np.diff(starts)
    n_edges = len(neighbours) // 2
    # Each node leads its own neighbours, so its value is a pattern's lowest bit.
    groups = np.insert(neighbours, starts[:-1], np.arange(p))
    bounds = starts + np.arange(p + 1)
    tables = [
        counts.pattern_counts(
            data.bits,
            len(data.rows),
            bounds[part.start : part.stop + 1],
            groups,
            data.weights,
        )
        for part in short_slices(p, 5 * len(data.rows))
    ]
    off, on = np.concatenate(tables).reshape(-1, 2).T / data.total
    # The design has a row for each node and pattern, with a 1 at each edge that is on.
    n_patterns = 1 << degrees
    node = np.repeat(np.arange(p), n_patterns)
    pattern = np.arange(len(node)) - (np.cumsum(n_patterns) - n_patterns)[node]
    row, bit = np.nonzero(pattern[:, None] >> np.arange(degrees.max()) & 1)
    edge = edge_of[starts[node[row]] + bit]
    design = sparse.csr_array(
        (np.ones(len(row)), (row, edge)), shape=(len(node), n_edges)
    )
    transposed = design.T
    seen = off + on

    def loss(weights: Floats, biases: Floats) -> tuple[float, Floats, Floats]:
        fields = design @ weights + biases[node]
        slope = seen * expit(fields) - on
        value = seen @ np.logaddexp(0, fields) - on @ fields
        return value, transposed @ slope, np.bincount(node, slope)

    return loss


def _row_loss(
    data: BinaryData,
    edges: Ints,
    arcs: Arcs,
    n_jobs: int | None,
    fill: Floats | None = None,
) -> Loss:
    """With residuals R, the weights' gradient is ``X'R + R'X`` on the edges."""
    starts, neighbours, edge_of = arcs
    i, j = edges.T
    p = data.n_nodes
    dense = p * p < _DENSE_SPEED * (len(neighbours) + p)
    if dense and data.origins is not None:
        return completed_loss(data, data.origins, edges, n_jobs)
    size = max(_BLOCK_CELLS // p, _LEAST_DENSE_ROWS if dense else _LEAST_SPARSE_ROWS)
    blocks = [slice(k, k + size) for k in range(0, len(data.rows), size)]
    shares = data.frequencies / data.total
    complete = data.complete
    if fill is None and not complete:
        fill = data.means

    def loss(weights: Floats, biases: Floats) -> tuple[float, Floats, Floats]:
        if dense:
            W = symmetric_matrix(edges, weights, p)
        else:
            W = sparse.csr_array((weights[edge_of], neighbours, starts), shape=(p, p))

        def terms(block: slice) -> tuple[float, Floats, Floats]:
            X = data.rows[block].astype(np.float64)
            targets = X
            if not complete:
                gaps = data.rows[block] == MISSING
                targets = X.clip(0)
                X = np.where(gaps, fill, X)
            R = np.ascontiguousarray(X @ W)
            if not complete:
                R[gaps] = _SURELY_OFF
            # The kernel overwrites the fields with the weighted residuals.
            value = logistic.residuals(R, biases, targets, shares[block])
            return value, X.T @ R if dense else _on_edges(X, R, i, j), R.sum(axis=0)

        parts = thread_map(terms, blocks, n_jobs)
        value, cross, d_biases = next(parts)
        for more_value, more_cross, more_d_biases in parts:
            value += more_value
            cross += more_cross
            d_biases += more_d_biases
        d_weights = cross[i, j] + cross[j, i] if dense else cross
        return value, d_weights, d_biases

    return loss


def _on_edges(X: Floats, R: Floats, i: Ints, j: Ints) -> Floats:
    """Return the cells (i, j) of ``X'R + R'X``, without forming the rest."""
    columns = X.T.copy()
    residuals = R.T.copy()
    forward = np.einsum("er,er->e", columns[i], residuals[j])
    return forward + np.einsum("er,er->e", columns[j], residuals[i])


def pseudo_loss_of(model: BinaryModel, data: BinaryData) -> float:
    """Return a model's mean negative log pseudo-likelihood."""
    loss = pseudo_likelihood_loss(data, model.edges)
    return loss(model.edge_weights, model.biases)[0]


def maximum_pseudo_likelihood(
    data: BinaryData,
    edges: Ints,
    settings: Settings,
    start: BinaryModel | None = None,
    l1: float | Floats = 0.0,
) -> Fit[BinaryModel]:
    """Fit all the nodes' conditionals at once, with one weight an edge."""
    loss = pseudo_likelihood_loss(data, edges, settings.n_jobs)
    return minimise(loss, data, edges, settings, start, l1, uses=2)
