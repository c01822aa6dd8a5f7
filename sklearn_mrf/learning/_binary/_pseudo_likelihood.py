"""Maximum pseudo-likelihood (Besag 1977)."""

import numpy as np
from scipy import sparse
from scipy.special import expit

from ..._kernels import counts, logistic
from ..._utils.edges import Arcs, neighbourhoods, symmetric_matrix
from ..._utils.parallel import short_slices, thread_map
from ..._utils.types import Floats, Ints
from ...models import BinaryModel
from .._fit import Fit
from ._data import BinaryData
from ._optimise import MAX_ITER, TOL, Loss, minimise

_MAX_PATTERN_DEGREE = 12
_BLOCK_CELLS = 2**16
# BLAS is about this many times faster a term than indexing is.
_DENSE_SPEED = 40


def pseudo_likelihood_loss(
    data: BinaryData, edges: Ints, n_jobs: int | None = None
) -> Loss:
    """Return the mean negative log pseudo-likelihood, in its cheapest form."""
    arcs = neighbourhoods(edges, data.n_nodes)
    degrees = np.diff(arcs.starts)
    if degrees.max() <= _MAX_PATTERN_DEGREE:
        cells = (2.0**degrees * (degrees + 10)).sum()
        if cells < min(max(data.total, len(data.rows)) * data.n_nodes, 2e7):
            return _pattern_loss(data, arcs)
    return _row_loss(data.collapsed(), edges, arcs, n_jobs)


def _pattern_loss(data: BinaryData, arcs: Arcs) -> Loss:
    """A node's term needs only the counts of its neighbourhood's patterns."""
    (starts, neighbours, edge_of), p = arcs, data.n_nodes
    degrees, n_edges = np.diff(starts), len(neighbours) // 2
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
    node = np.repeat(np.arange(p), 1 << degrees)
    pattern = np.arange(len(node)) - (np.cumsum(1 << degrees) - (1 << degrees))[node]
    row, bit = np.nonzero(pattern[:, None] >> np.arange(degrees.max()) & 1)
    edge = edge_of[starts[node[row]] + bit]
    design = sparse.csr_array(
        (np.ones(len(row)), (row, edge)), shape=(len(node), n_edges)
    )
    transposed, seen = design.T, off + on

    def loss(weights: Floats, biases: Floats) -> tuple[float, Floats, Floats]:
        fields = design @ weights + biases[node]
        slope = seen * expit(fields) - on
        value = seen @ np.logaddexp(0, fields) - on @ fields
        return value, transposed @ slope, np.bincount(node, slope)

    return loss


def _row_loss(data: BinaryData, edges: Ints, arcs: Arcs, n_jobs: int | None) -> Loss:
    (starts, neighbours, edge_of), p, (i, j) = arcs, data.n_nodes, edges.T
    dense = p * p < _DENSE_SPEED * (len(neighbours) + p)
    size, shares = (
        max(_BLOCK_CELLS // p, 256 if dense else 16),
        data.frequencies / data.total,
    )
    blocks = [slice(k, k + size) for k in range(0, len(data.rows), size)]

    def loss(weights: Floats, biases: Floats) -> tuple[float, Floats, Floats]:
        if dense:
            W = symmetric_matrix(edges, weights, p)
        else:
            W = sparse.csr_array((weights[edge_of], neighbours, starts), shape=(p, p))

        def terms(block: slice) -> tuple[float, Floats, Floats]:
            X = data.rows[block].astype(np.float64)
            R = np.ascontiguousarray(X @ W)
            value = logistic.residuals(R, biases, X, shares[block])
            if dense:
                return value, X.T @ R, R.sum(axis=0)
            x, r = X.T.copy(), R.T.copy()
            pairs = np.einsum("er,er->e", x[i], r[j]) + np.einsum(
                "er,er->e", x[j], r[i]
            )
            return value, pairs, R.sum(axis=0)

        parts = thread_map(terms, blocks, n_jobs)
        value, cross, d_biases = next(parts)
        for more in parts:
            value += more[0]
            cross += more[1]
            d_biases += more[2]
        return value, cross[i, j] + cross[j, i] if dense else cross, d_biases

    return loss


def pseudo_loss_of(model: BinaryModel, data: BinaryData) -> float:
    """Return a model's mean negative log pseudo-likelihood."""
    return pseudo_likelihood_loss(data, model.edges)(model.edge_weights, model.biases)[
        0
    ]


def maximum_pseudo_likelihood(
    data: BinaryData,
    edges: Ints,
    *,
    l2: float = 0.0,
    l1: float | Floats = 0.0,
    positive: bool = False,
    start: BinaryModel | None = None,
    max_iter: int = MAX_ITER,
    tol: float = TOL,
    n_jobs: int | None = None,
) -> Fit[BinaryModel]:
    loss = pseudo_likelihood_loss(data, edges, n_jobs)
    return minimise(
        loss,
        data,
        edges,
        uses=2,
        l2=l2,
        l1=l1,
        positive=positive,
        start=start,
        max_iter=max_iter,
        tol=tol,
    )
