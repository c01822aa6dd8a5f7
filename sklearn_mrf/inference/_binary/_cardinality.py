"""The cardinality bound on log Z (El Ghaoui & Gueye 2008).

With ``Q = W / 2 + diag(b)``, ``psi_k`` bounds ``x'Qx`` over the states with k ones.
It is a largest eigenvalue, valid for any multipliers ``(v, t)``.
"""

from typing import NamedTuple

import numpy as np
from scipy import linalg, optimize
from scipy.special import gammaln, logsumexp

from ..._utils.options import or_default
from ..._utils.types import Floats
from ...models import BinaryModel
from .._results import LogPartition
from .._settings import Settings
from ._checks import require_small

MAX_NODES = 64
_MAX_ITER = 60
# The largest eigenvalue has kinks, so ever sharper smooth versions are minimised.
_SMOOTHINGS = np.logspace(-1, -6, 6)


class Psi(NamedTuple):
    """The bound on ``x'Qx`` among states with k ones, at some multipliers."""

    exact: float
    #: With a soft maximum of the eigenvalues; the gradients are of this one.
    smooth: float
    d_matrix: Floats
    d_multipliers: Floats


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


def psi(Q: Floats, multipliers: Floats, k: int, basis: Floats, smoothing: float) -> Psi:
    """Return ``t + (k + 1) eigmax(V'MV)``, where V is the ``basis``.

    ``M = [[Q - diag(v), v / 2], [v' / 2, -t]]``.
    """
    v = multipliers[:-1]
    t = multipliers[-1]
    M = np.empty((len(Q) + 1, len(Q) + 1))
    M[:-1, :-1] = Q - np.diag(v)
    M[-1, -1] = -t
    M[:-1, -1] = M[-1, :-1] = v / 2
    values, vectors = np.linalg.eigh(basis.T @ M @ basis)
    shares = np.exp((values - values[-1]) / smoothing)
    exact = t + (k + 1) * values[-1]
    smooth = exact + (k + 1) * smoothing * np.log(shares.sum())
    # An eigenvalue's gradient in M is its eigenvector's outer product.
    vectors = basis @ vectors
    G = (vectors * ((k + 1) * shares / shares.sum())) @ vectors.T
    gradient = np.append(G[:-1, -1] - G.diagonal()[:-1], 1 - G[-1, -1])
    return Psi(exact, smooth, G[:-1, :-1], gradient)


def _least_psi(Q: Floats, k: int, max_iter: int) -> float:
    """Return the lowest psi_k met on the way; every one is a valid bound."""
    basis = subspace(len(Q), k)
    multipliers = first_multipliers(Q, k)
    best = np.inf

    def objective(multipliers: Floats, smoothing: float) -> tuple[float, Floats]:
        nonlocal best
        bound = psi(Q, multipliers, k, basis, smoothing)
        best = min(best, bound.exact)
        return bound.smooth, bound.d_multipliers

    for smoothing in (np.abs(Q).max() or 1.0) * _SMOOTHINGS:
        multipliers = optimize.minimize(
            objective,
            multipliers,
            args=(smoothing,),
            jac=True,
            method="L-BFGS-B",
            options={"maxiter": max_iter, "ftol": 1e-12, "gtol": 1e-7},
        ).x
    return best


def cardinality_log_partition(model: BinaryModel, settings: Settings) -> LogPartition:
    """Return the bound ``log sum_k choose(p, k) exp(psi_k)``."""
    require_small(model, MAX_NODES, "cardinality")
    max_iter = or_default(settings.max_iter, _MAX_ITER)
    p = model.n_nodes
    Q = model.weights.toarray() / 2 + np.diag(model.biases)
    # With no ones or all ones there is a single state, whose score is exact.
    bounds = [0.0, *(_least_psi(Q, k, max_iter) for k in range(1, p)), Q.sum()]
    value = logsumexp(log_binomials(p) + bounds) + model.offset
    return LogPartition(float(value), "upper")
