"""Precisions with which the measurements have a distribution, and the data's variances.

The pseudo-likelihood fits each measurement given the others. Those fits can imply
variances far from the data's, or a matrix K that is not definite. With the edges held,
the likelihood of the measurements given the discrete cells is convex in K's diagonal:

    -2 log L / n = tr(K S) + tr(K^-1 M) - log det K + constant,

M being the covariance of the discrete nodes' pull. Its minimum has a definite K, and
the variances ``diag(K^-1 + K^-1 M K^-1)`` of the data.
"""

import numpy as np
from scipy import linalg, sparse
from scipy.sparse import csgraph

from ..._utils.types import Floats, Ints
from ._basis import spans
from ._space import Space

_TOL = 1e-12
_MAX_ITER = 200
_MOST_HALVINGS = 60
# An indefinite K starts with a least eigenvalue of this share of its diagonal.
_START_MARGIN = 0.05


def _terms(
    links: Floats, pull: Floats, k: Floats
) -> tuple[float, Floats, Floats] | None:
    """Return the loss, K^-1 and K^-1 M K^-1, or None if K is not definite."""
    try:
        factor = linalg.cho_factor(np.diag(k) - links, check_finite=False)
    except linalg.LinAlgError:
        return None
    within = linalg.cho_solve(factor, np.eye(len(k)), check_finite=False)
    log_det = 2 * np.log(factor[0].diagonal()).sum()
    return k.sum() + np.vdot(within, pull) - log_det, within, within @ pull @ within


def _matching_diagonal(
    links: Floats, pull: Floats, k: Floats, tolerance: float
) -> Floats:
    """Return ``k`` if its variances will do, and else Newton's minimum."""
    terms = _terms(links, pull, k)
    if terms is None:
        largest = linalg.eigvalsh(links / np.sqrt(np.outer(k, k)))[-1]
        k = k * (largest + _START_MARGIN)
        terms = _terms(links, pull, k)
    elif np.abs(1 - (terms[1] + terms[2]).diagonal()).max() <= tolerance:
        return k
    for _ in range(_MAX_ITER):
        assert terms is not None
        value, within, between = terms
        slope = 1 - (within + between).diagonal()
        step = -np.linalg.lstsq(within * (within + 2 * between), slope, rcond=None)[0]
        if -slope @ step <= _TOL * max(abs(value), 1):
            break
        for _ in range(_MOST_HALVINGS):
            terms = _terms(links, pull, k + step)
            if terms is not None and terms[0] < value:
                break
            step /= 2
        else:
            break
        k = k + step
    return k


def _block_terms(
    space: Space, W: sparse.csr_array, nodes: Ints
) -> tuple[Floats, Floats]:
    """Return the weights among linked measurements, and the M of their neighbours."""
    basis = space.basis
    rows = W[basis.bounds[nodes]]
    around = np.unique(np.searchsorted(basis.bounds, rows.indices, side="right") - 1)
    discrete = around[space.data.n_levels[around] > 0]
    slopes = rows[:, spans(basis.bounds, discrete)].toarray()
    pull = slopes @ basis.covariance(discrete) @ slopes.T
    return rows[:, basis.bounds[nodes]].toarray(), pull


def with_variances(space: Space, x: Floats, tolerance: float) -> Floats:
    """Return the vector with precisions that give the measurements their variances.

    Linked measurements are left alone if all are within this share of the data's.
    """
    if not len(space.measured):
        return x
    bounds = space.basis.bounds
    cells = tuple(np.array(space.weight_features, dtype=np.int32))
    W = sparse.csr_array((x[space.weight_part], cells), shape=(bounds[-1], bounds[-1]))
    W = (W + W.T).tocsr()
    features = bounds[space.measured]
    n_blocks, block_of = csgraph.connected_components(W[features][:, features])
    x = x.copy()
    precisions = x[space.precision_part]
    for block in range(n_blocks):
        inside = block_of == block
        links, pull = _block_terms(space, W, space.measured[inside])
        precisions[inside] = _matching_diagonal(
            links, pull, precisions[inside], tolerance
        )
    return x
