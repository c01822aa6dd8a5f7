"""The log-determinant bound on log Z (Banerjee, El Ghaoui & d'Aspremont 2008).

For any v that makes ``K = diag(v) - W`` positive definite, and ``g = b + v / 2``,
``log Z <= (p log 2 pi - logdet K + g' K^-1 g) / 2 + sum(v) / 24``.
"""

import numpy as np
from scipy import linalg

from ..._utils.options import or_default
from ..._utils.types import Floats
from ...models import BinaryModel
from .._results import LogPartition
from .._settings import Settings
from ._checks import require_small

MAX_NODES = 2000
_MAX_ITER = 200
_TOL = 1e-10


def _bound(W: Floats, b: Floats, v: Floats) -> tuple[float, Floats | None]:
    """Return the bound at v, and the Cholesky factor of ``diag(v) - W`` if any."""
    try:
        factor = linalg.cholesky(np.diag(v) - W, lower=True)
    except linalg.LinAlgError:
        return np.inf, None
    white = linalg.solve_triangular(factor, b + v / 2, lower=True)
    gaussian = len(v) * np.log(2 * np.pi) + white @ white
    return gaussian / 2 - np.log(factor.diagonal()).sum() + v.sum() / 24, factor


def logdet_log_partition(model: BinaryModel, settings: Settings) -> LogPartition:
    """Minimise the bound by Newton's method. Every iterate is a valid bound."""
    require_small(model, MAX_NODES, "logdet")
    tol = or_default(settings.tol, _TOL)
    W = model.weights.toarray()
    b = model.biases
    # Diagonal dominance makes the start positive definite.
    v = 3 + np.abs(W).sum(axis=1) + np.abs(b)
    value, factor = _bound(W, b, v)
    gain = np.inf
    for _ in range(or_default(settings.max_iter, _MAX_ITER)):
        covariance = linalg.cho_solve((factor, True), np.eye(len(v)))
        away = 0.5 - covariance @ (b + v / 2)
        gradient = (1 / 3 - away**2 - covariance.diagonal()) / 2
        hessian = covariance * (covariance / 2 + np.outer(away, away))
        step = np.linalg.solve(hessian, -gradient)
        gain = -gradient @ step
        if gain <= tol * (1 + abs(value)):
            break
        # Armijo's rule: halve the step until it gains a quarter of what it promises.
        while (trial := _bound(W, b, v + step))[0] > value + gradient @ step / 4:
            step /= 2
        v = v + step
        value, factor = trial
    converged = bool(gain <= max(tol, _TOL) * (1 + abs(value)))
    return LogPartition(float(value + model.offset), "upper", converged=converged)
