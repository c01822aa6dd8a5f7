"""The cardinality bound on log Z (El Ghaoui & Gueye 2008).

With ``Q = W / 2 + diag(b)``, ``psi_k`` bounds ``x'Qx`` over the states with k ones.
It is a largest eigenvalue, valid for any multipliers ``(v, t)``.
"""

import numpy as np
from scipy import linalg, optimize
from scipy.special import gammaln, logsumexp

from ..._utils.types import Floats
from ...models import BinaryModel
from .._checks import require_small
from .._results import LogPartition

MAX_NODES = 64


def log_binomials(p: int) -> Floats:
    """Return the log of ``choose(p, k)`` for k from 0 to p."""
    k = np.arange(p + 1)
    return gammaln(p + 1) - gammaln(k + 1) - gammaln(p - k + 1)


def subspace(p: int, k: int) -> Floats:
    """Return an orthonormal basis of the vectors orthogonal to ``(1, ..., 1, -k)``."""
    return linalg.null_space(np.append(np.ones(p), -k)[None])


def first_multipliers(Q: Floats, k: int) -> Floats:
    """Return the ``(v, t)`` that is optimal when weights are equal and biases too."""
    p = len(Q)
    common = (Q.sum() - Q.trace()) / (p * (p - 1))
    v = Q.diagonal() - common
    return np.append(v, common * k**2 + v.mean() * k)


def psi(
    Q: Floats, multipliers: Floats, k: int, basis: Floats, smoothing: float
) -> tuple[float, float, Floats, Floats]:
    """Return psi_k, its smoothed value, and that one's gradients in Q and in (v, t)."""
    v, t = multipliers[:-1], multipliers[-1]
    M = np.empty((len(Q) + 1, len(Q) + 1))
    M[:-1, :-1], M[-1, -1] = Q - np.diag(v), -t
    M[:-1, -1] = M[-1, :-1] = v / 2
    values, vectors = np.linalg.eigh(basis.T @ M @ basis)
    shares = np.exp((values - values[-1]) / smoothing)
    exact = t + (k + 1) * values[-1]
    smooth = exact + (k + 1) * smoothing * np.log(shares.sum())
    vectors = basis @ vectors
    G = (vectors * ((k + 1) * shares / shares.sum())) @ vectors.T
    gradient = np.append(G[:-1, -1] - G.diagonal()[:-1], 1 - G[-1, -1])
    return exact, smooth, G[:-1, :-1], gradient


def _least_psi(Q: Floats, k: int, max_iter: int) -> float:
    basis, multipliers, best = subspace(len(Q), k), first_multipliers(Q, k), np.inf

    def objective(multipliers: Floats, smoothing: float) -> tuple[float, Floats]:
        nonlocal best
        exact, smooth, _, gradient = psi(Q, multipliers, k, basis, smoothing)
        best = min(best, exact)
        return smooth, gradient

    for smoothing in (np.abs(Q).max() or 1.0) * np.logspace(-1, -6, 6):
        multipliers = optimize.minimize(
            objective,
            multipliers,
            args=(smoothing,),
            jac=True,
            method="L-BFGS-B",
            options={"maxiter": max_iter, "ftol": 1e-12, "gtol": 1e-7},
        ).x
    return best


def cardinality_log_partition(model: BinaryModel, max_iter: int = 60) -> LogPartition:
    require_small(model, MAX_NODES, "cardinality")
    p, Q = model.n_nodes, model.weights.toarray() / 2 + np.diag(model.biases)
    bounds = [0.0, *(_least_psi(Q, k, max_iter) for k in range(1, p)), Q.sum()]
    return LogPartition(
        float(logsumexp(log_binomials(p) + bounds) + model.offset), "upper"
    )
