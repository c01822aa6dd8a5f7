"""The log-determinant bound on log Z (Banerjee, El Ghaoui & d'Aspremont 2008)."""

import numpy as np
from scipy import linalg

from ..._utils.types import Floats
from ...models import BinaryModel
from .._checks import require_small
from .._results import LogPartition

MAX_NODES = 2000


def _bound(W: Floats, b: Floats, v: Floats) -> tuple[float, Floats | None]:
    """Return the bound at v, and the Cholesky factor of ``diag(v) - W`` if any."""
    try:
        factor = linalg.cholesky(np.diag(v) - W, lower=True)
    except linalg.LinAlgError:
        return np.inf, None
    white = linalg.solve_triangular(factor, b + v / 2, lower=True)
    gaussian = len(v) * np.log(2 * np.pi) + white @ white
    return gaussian / 2 - np.log(factor.diagonal()).sum() + v.sum() / 24, factor


def logdet_log_partition(
    model: BinaryModel, max_iter: int = 200, tol: float = 1e-10
) -> LogPartition:
    """Minimise the bound by Newton's method. Every iterate is a valid bound."""
    require_small(model, MAX_NODES, "logdet")
    W, b = model.weights.toarray(), model.biases
    v = 3 + np.abs(W).sum(axis=1) + np.abs(b)
    value, factor = _bound(W, b, v)
    gain = np.inf
    for _ in range(max_iter):
        covariance = linalg.cho_solve((factor, True), np.eye(len(v)))
        away = 0.5 - covariance @ (b + v / 2)
        gradient = (1 / 3 - away**2 - covariance.diagonal()) / 2
        hessian = covariance * (covariance / 2 + np.outer(away, away))
        step = np.linalg.solve(hessian, -gradient)
        gain = -gradient @ step
        if gain <= tol * (1 + abs(value)):
            break
        while (trial := _bound(W, b, v + step))[0] > value + gradient @ step / 4:
            step /= 2
        v, (value, factor) = v + step, trial
    converged = bool(gain <= max(tol, 1e-10) * (1 + abs(value)))
    return LogPartition(float(value + model.offset), "upper", converged=converged)
