"""Learning with the cardinality bound in place of log Z (El Ghaoui & Gueye 2008)."""

import numpy as np
from numpy.typing import ArrayLike
from scipy import optimize
from scipy.special import logit, logsumexp, softmax

from ..._utils.arrays import finite_array
from ..._utils.edges import symmetric_matrix
from ..._utils.options import check_number
from ..._utils.types import Floats
from ...graphs import edge_list
from ...inference._binary._cardinality import (
    first_multipliers,
    log_binomials,
    psi,
    subspace,
)
from ...models import BinaryModel

MAX_NODES = 30


def cardinality_pseudo_ml(
    X: ArrayLike,
    alpha: float = 0.0,
    *,
    sample_weight: ArrayLike | None = None,
    max_iter: int = 300,
) -> BinaryModel:
    """Maximise the likelihood with the cardinality bound standing in for log Z.

    This is the "pseudo-ML" of Berberidis (2017). **It does not recover structure.**
    The bound is tight where all weights are equal and all biases are equal, and has a
    kink there, at which the optimum typically sits. The result is then a model of the
    rows' sums alone: it recovers their mean and variance, and ``alpha`` shrinks the
    common weight. Use :class:`~sklearn_mrf.IsingStructure` to find edges.

    Parameters
    ----------
    X : array of 0 and 1, shape (n_samples, n_nodes)
        Complete rows, of 2 to 30 columns.
    alpha : float, default=0
        The penalty on ``sum_{i<j} |W_ij|``.
    sample_weight : array of shape (n_samples,), optional
        The rows' frequencies.
    max_iter : int, default=300
        The most iterations at each level of smoothing of the bound.

    Returns
    -------
    BinaryModel
        On the complete graph.
    """
    check_number("alpha", alpha, 0)
    rows, p = finite_array(X, "X", 2), np.shape(X)[1]
    if not np.isin(rows, (0, 1)).all() or not 2 <= p <= MAX_NODES:
        raise ValueError(f"X must hold only 0 and 1, in 2 to {MAX_NODES} columns.")
    weights = (
        np.ones(len(rows))
        if sample_weight is None
        else finite_array(sample_weight, "sample_weight", 1)
    )
    if weights.shape != (len(rows),) or weights.min(initial=0) < 0 or not weights.any():
        raise ValueError(
            "sample_weight needs one non-negative value a row, not all zero."
        )
    if np.ptp(rows[weights > 0].sum(axis=1)) == 0:
        raise ValueError("Every row has the same sum, so the optimum is at infinity.")
    second = (rows.T * weights) @ rows / weights.sum()
    edges, sizes = edge_list(None, p), range(1, p)
    n_edges, bases = len(edges), [subspace(p, k) for k in sizes]

    def unpack(x: Floats) -> tuple[Floats, Floats, Floats]:
        plus, minus, biases, rest = np.split(x, np.cumsum([n_edges, n_edges, p]))
        return plus - minus, biases, rest.reshape(p - 1, p + 1)

    def objective(x: Floats, smoothing: float) -> tuple[float, Floats]:
        W, biases, offsets = unpack(x)
        Q = symmetric_matrix(edges, W / 2, p) + np.diag(biases)
        # Multipliers are measured from the point that follows Q along the kink.
        terms = [
            psi(Q, first_multipliers(Q, k) + offset, k, basis, smoothing)
            for k, offset, basis in zip(sizes, offsets, bases, strict=True)
        ]
        scores = log_binomials(p) + np.array([0, *(term[1] for term in terms), Q.sum()])
        shares = softmax(scores)
        dQ, d_offsets = shares[-1] - second, []
        for k, (_, _, d_matrix, d_multipliers) in zip(sizes, terms, strict=True):
            dQ = dQ + shares[k] * (d_matrix + _through_start(d_multipliers, k))
            d_offsets.append(shares[k] * d_multipliers)
        dW = dQ[tuple(edges.T)]
        value = logsumexp(scores) - (Q * second).sum() + alpha * x[: 2 * n_edges].sum()
        return value, np.concatenate(
            [alpha + dW, alpha - dW, dQ.diagonal(), *d_offsets]
        )

    x = np.zeros(2 * n_edges + p + (p - 1) * (p + 1))
    x[2 * n_edges : 2 * n_edges + p] = logit(second.trace() / p)
    lower = np.where(np.arange(len(x)) < 2 * n_edges, 0, -np.inf)
    for smoothing in np.logspace(-1, -4, 4):
        x = optimize.minimize(
            objective,
            x,
            args=(smoothing,),
            jac=True,
            method="L-BFGS-B",
            bounds=optimize.Bounds(lower, np.inf),
            options={"maxiter": max_iter, "ftol": 1e-13, "gtol": 1e-7},
        ).x
    return BinaryModel.from_edges(
        edges, *unpack(x)[:2], names=getattr(X, "columns", None)
    )


def _through_start(gradient: Floats, k: int) -> Floats:
    """Carry a gradient in the multipliers back through `first_multipliers` to Q."""
    p = len(gradient) - 1
    d_v = gradient[:-1] + gradient[-1] * k / p
    d_common = gradient[-1] * k**2 - d_v.sum()
    return np.diag(d_v) + (1 - np.eye(p)) * d_common / (p * (p - 1))
